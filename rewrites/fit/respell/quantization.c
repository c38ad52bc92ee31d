/* Quantizing and dequantizing. The operator stays where it can, since runtimes match it; else it becomes arithmetic. */
#include "rewrites/fit/respell/respell.h"

static bool is_packed_integer(DType dtype)
{
    return dtype == DTYPE_I4 || dtype == DTYPE_U4 || dtype == DTYPE_I2 || dtype == DTYPE_U2;
}

/* The file gets the same bytes under the type uint8, and nodes take them apart. */
static Value *unpack(Expander *e, const Tensor *packed)
{
    Fitting *fitting = respelling_fitting(e);
    Tensor bytes = {DTYPE_U8, 2, {(int64_t)tensor_bytes(packed), 1}, packed->data};
    Value *stored = graph_add_constant(fitting->model->graph, fitting_new_name(fitting),
                                       arena_copy(e->arena, &bytes, sizeof bytes));
    analysis_describe_constant(fitting->analysis, stored);

    int bits = dtype_bits(packed->dtype);
    const int64_t units[] = {1, 1 << bits, 1 << 2 * bits, 1 << 3 * bits};
    Value *shifted = PAIR(e, OP_DIV, cast_to(e, stored, DTYPE_I32),
                          literal_tensor(e, model_int_tensor(fitting->model, DTYPE_I32, 1, units, 8 / bits)));
    bool is_signed = packed->dtype == DTYPE_I4 || packed->dtype == DTYPE_I2;
    Value *range = literal_number(e, DTYPE_I32, 1 << bits), *half = literal_number(e, DTYPE_I32, 1 << (bits - 1));
    Value *elements = is_signed ? PAIR(e, OP_SUB, PAIR(e, OP_MOD, PAIR(e, OP_ADD, shifted, half), range), half)
                                : PAIR(e, OP_MOD, shifted, range);
    elements = PAIR(e, OP_RESHAPE, cast_to(e, elements, is_signed ? DTYPE_I8 : DTYPE_U8), INT_VECTOR(e, -1));
    elements = slice_between(e, elements, 0, 0, tensor_count(packed));
    return APPLY(e, op_reshape(), elements, literal_ints(e, packed->dims, packed->rank));
}

static bool with_unpacked_constants(Expander *e)
{
    bool changed = false;
    for (int i = 0; i < e->input_count; i++) {
        const Value *operand = e->inputs[i];
        if (!operand || !is_packed_integer(operand->meta.dtype))
            continue;
        if (!operand->constant)
            return false;
        e->inputs[i] = unpack(e, operand->constant);
        changed = true;
    }
    return changed && apply_again(e, *e->op);
}

static bool is_half(const Value *value)
{
    return value && dtype_is_float(value->meta.dtype) && dtype_size(value->meta.dtype) == 2;
}

static bool with_float_scales(Expander *e)
{
    bool changed = false;
    for (int i = 0; i < e->input_count; i++) {
        changed |= is_half(e->inputs[i]);
        e->inputs[i] = widen_half(e, e->inputs[i]);
    }
    return changed && apply_again(e, *e->op);
}

static DType output_type(const Expander *e)
{
    return respelled_node(e)->outputs[0]->meta.dtype;
}

static bool has_one_scale(const Expander *e)
{
    return meta_constant_count(&e->inputs[QUANTIZE_SCALE]->meta) == 1;
}

/* One scale needs no axis, and a zero point tells the type. */
static bool without_needless_parameters(Expander *e)
{
    Op op = *e->op;
    if (has_one_scale(e))
        op.quantize = (QuantizeParams){.axis = 1};
    op.quantize.output_dtype = DTYPE_UNKNOWN;
    if (op_equal(&op, e->op) || !dtype_is_computable(output_type(e)))
        return false;
    if (op.kind == OP_QUANTIZE && !input_at(e, QUANTIZE_ZERO) && output_type(e) != DTYPE_U8)
        set_operand_at(e, QUANTIZE_ZERO,
                       PAIR(e, OP_CONSTANT_OF_SHAPE, apply_shape(e, e->inputs[QUANTIZE_SCALE]),
                            literal_number(e, output_type(e), 0)));
    return apply_again(e, op);
}

/* The scale or the zero point as floats that broadcast over x. */
static Value *spread(Expander *e, int operand)
{
    Value *x = e->inputs[QUANTIZE_X], *parameter = cast_to(e, e->inputs[operand], DTYPE_F32);
    const QuantizeParams *params = &e->op->quantize;
    if (has_one_scale(e))
        return PAIR(e, OP_RESHAPE, parameter, literal_ints(e, NULL, 0));
    int axis = resolved_axis(x, params->axis);
    if (!params->block_size)
        return add_unit_axes(e, parameter, 1, x->meta.rank - 1 - axis);
    Value *blocks = PAIR(e, OP_DIV, count_up_to(e, size_along(e, x, axis)), INT_VECTOR(e, params->block_size));
    return APPLY(e, op_along(OP_GATHER, axis), parameter, blocks);
}

static bool can_spread(const Expander *e)
{
    const Meta *scale = &e->inputs[QUANTIZE_SCALE]->meta;
    return dtype_is_computable(scale->dtype) &&
           (has_one_scale(e) || (scale->ranked && resolved_axis(e->inputs[QUANTIZE_X], e->op->quantize.axis) >= 0));
}

static bool dequantize_by_arithmetic(Expander *e)
{
    if (!dtype_is_integer(e->inputs[DEQUANTIZE_X]->meta.dtype) || !can_spread(e))
        return false;
    Value *x = cast_to(e, e->inputs[DEQUANTIZE_X], DTYPE_F32);
    if (input_at(e, DEQUANTIZE_ZERO))
        x = PAIR(e, OP_SUB, x, spread(e, DEQUANTIZE_ZERO));
    return give(e, PAIR(e, OP_MUL, x, spread(e, DEQUANTIZE_SCALE)));
}

static bool quantize_by_arithmetic(Expander *e)
{
    DType dtype = output_type(e);
    if (!dtype_is_integer(dtype) || dtype_size(dtype) > 2 || !can_spread(e))
        return false;
    Value *x = cast_to(e, e->inputs[QUANTIZE_X], DTYPE_F32);
    x = APPLY(e, PLAIN(OP_ROUND), PAIR(e, OP_DIV, x, spread(e, QUANTIZE_SCALE)));
    if (input_at(e, QUANTIZE_ZERO))
        x = PAIR(e, OP_ADD, x, spread(e, QUANTIZE_ZERO));
    return give(e, APPLY(e, PLAIN(OP_CLIP), x, scalar_like(e, (double)dtype_lowest(dtype), x),
                         scalar_like(e, (double)dtype_highest(dtype), x)));
}

const Respelling quantization_respellings[] = {
    {OP_CAST, with_unpacked_constants},
    {OP_DEQUANTIZE, with_unpacked_constants},
    {OP_DEQUANTIZE, without_needless_parameters},
    {OP_DEQUANTIZE, with_float_scales},
    {OP_DEQUANTIZE, dequantize_by_arithmetic},
    {OP_QUANTIZE, without_needless_parameters},
    {OP_QUANTIZE, with_float_scales},
    {OP_QUANTIZE, quantize_by_arithmetic},
    {OP_QLINEAR_MATMUL, with_float_scales},
    {0},
};
