/* The same operator, with its operands in the form that the target wants. */
#include "op/operands.h"
#include "rewrites/fit/respell/respell.h"

/* An older opset has as attributes what a newer one computes. */
static bool known_sizes_as_constants(Expander *e)
{
    bool changed = false;
    for (int i = 0; i < e->input_count; i++) {
        const Value *operand = e->inputs[i];
        IntList list;
        if (!operand || operand->constant || !op_is_sizing_operand(e->op->kind, i) ||
            operand->meta.dtype != DTYPE_I64 || operand->meta.rank != 1 || !read_known_list(e, operand, &list))
            continue;
        e->inputs[i] = literal_ints(e, list.items, list.count);
        changed = true;
    }
    return changed && apply_again(e, *e->op);
}

static bool sizes_as_int64(Expander *e)
{
    bool changed = false;
    for (int i = 0; i < e->input_count; i++) {
        Value *operand = e->inputs[i];
        if (!operand || !op_is_sizing_operand(e->op->kind, i) || op_operand(e->op->kind, i)->types != TYPES_INTEGER ||
            !dtype_is_integer(operand->meta.dtype) || operand->meta.dtype == DTYPE_I64)
            continue;
        e->inputs[i] = cast_to(e, operand, DTYPE_I64);
        changed = true;
    }
    return changed && apply_again(e, *e->op);
}

static bool cast_operands(Expander *e, int first, int last, DType dtype)
{
    bool changed = false;
    for (int i = first; i <= last && dtype != DTYPE_UNKNOWN; i++) {
        Value *operand = input_at(e, i);
        if (operand && operand->meta.dtype != dtype) {
            e->inputs[i] = cast_to(e, operand, dtype);
            changed = true;
        }
    }
    return changed && apply_again(e, *e->op);
}

/* These two were float attributes. */
static bool clip_bounds_of_its_type(Expander *e)
{
    return cast_operands(e, CLIP_MIN, CLIP_MAX, e->inputs[CLIP_X]->meta.dtype);
}

static bool pad_value_of_its_type(Expander *e)
{
    return cast_operands(e, PAD_VALUE, PAD_VALUE, e->inputs[PAD_X]->meta.dtype);
}

static bool gather_by_int64(Expander *e)
{
    return cast_operands(e, GATHER_ND_INDICES, GATHER_ND_INDICES, DTYPE_I64);
}

static bool scatter_by_int64(Expander *e)
{
    return cast_operands(e, SCATTER_ND_INDICES, SCATTER_ND_INDICES, DTYPE_I64);
}

static bool has_double(const Expander *e)
{
    for (int i = 0; i < e->input_count; i++)
        if (e->inputs[i]->meta.dtype == DTYPE_F64)
            return true;
    return false;
}

static bool batch_norm_of_one_type(Expander *e)
{
    return cast_operands(e, NORM_X, NORM_VARIANCE, has_double(e) ? DTYPE_F64 : DTYPE_F32);
}

/* Runtimes raise integers to powers in doubles too. */
static bool power_of_one_type(Expander *e)
{
    bool is_whole = dtype_is_integer(e->inputs[POW_BASE]->meta.dtype);
    return cast_operands(e, POW_BASE, POW_EXPONENT, is_whole || has_double(e) ? DTYPE_F64 : DTYPE_F32);
}

/* Before opset 20 the axis that is left out is another. */
static bool transform_with_its_axis(Expander *e)
{
    if (input_at(e, DFT_AXIS))
        return false;
    set_operand_at(e, DFT_AXIS, literal_number(e, DTYPE_I64, -2));
    return apply_again(e, *e->op);
}

static bool cast_to_known_type(Expander *e)
{
    DType dtype = e->inputs[CAST_LIKE_TARGET]->meta.dtype;
    return dtype != DTYPE_UNKNOWN && give(e, cast_to(e, e->inputs[CAST_LIKE_X], dtype));
}

/* Before opset 18, the operators for optional values take nothing else. */
static bool is_never_empty(const Value *value)
{
    return value && (value->meta.kind == TYPE_TENSOR || value->meta.kind == TYPE_SEQUENCE);
}

static bool element_of_plain_value(Expander *e)
{
    return is_never_empty(e->inputs[ANY_X]) && give(e, e->inputs[ANY_X]);
}

static bool presence_of_plain_value(Expander *e)
{
    const Value *x = input_at(e, OPTIONAL_X);
    return (!x || is_never_empty(x)) && give(e, literal_number(e, DTYPE_BOOL, x != NULL));
}

const Respelling operand_respellings[] = {
    {OP_CAST_LIKE, cast_to_known_type},
    {ANY_KIND, known_sizes_as_constants},
    {ANY_KIND, sizes_as_int64},
    {OP_CLIP, clip_bounds_of_its_type},
    {OP_PAD, pad_value_of_its_type},
    {OP_BATCH_NORM, batch_norm_of_one_type},
    {OP_POW, power_of_one_type},
    {OP_DFT, transform_with_its_axis},
    {OP_GATHER_ND, gather_by_int64},
    {OP_SCATTER_ND, scatter_by_int64},
    {OP_OPTIONAL_GET, element_of_plain_value},
    {OP_OPTIONAL_HAS, presence_of_plain_value},
    {0},
};
