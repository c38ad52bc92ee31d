/* The operators on packed weights in plain ones, for fitting. Each weight goes through a DequantizeLinear, which is
 * never folded, so it stays packed in the file. */
#include "op/packed.h"

#include <float.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

/* The levels in the bytes of the last axis, as floats. */
static Value *unpack(Expander *e, Value *bytes, int64_t bits)
{
    Op widen = {OP_DEQUANTIZE, .quantize = {.axis = 1}};
    Value *floats = APPLY(e, widen, bytes, literal_number(e, DTYPE_F32, 1));
    int64_t parts = 8 / bits;
    if (parts == 1)
        return floats;
    Tensor *shifts = ARENA_NEW(e->arena, Tensor);
    *shifts = tensor_allocate(e->arena, DTYPE_F32, &parts, 1);
    for (int i = 0; i < parts; i++)
        tensor_set_float(shifts, i, 1.0 / (1 << (i * bits)));
    Value *shifted = APPLY(e, PLAIN(OP_FLOOR), MUL(e, UNSQUEEZE(e, floats, -1), literal_tensor(e, shifts)));
    Value *range = literal_number(e, DTYPE_F32, 1 << bits);
    Value *levels = SUB(e, shifted, MUL(e, APPLY(e, PLAIN(OP_FLOOR), DIV(e, shifted, range)), range));
    return RESHAPE(e, levels, dims_between(e, bytes, 0, -1), MUL(e, dim_along(e, bytes, -1), INT_VECTOR(e, parts)));
}

static Value *middle_level(Expander *e, int64_t bits)
{
    return literal_number(e, DTYPE_F32, 1 << (bits - 1));
}

/* |groups| says for each level along the last axis which scale and zero point it has. |zeros| may be NULL. */
static Value *scale_by_groups(Expander *e, Value *levels, Value *scales, Value *zeros, Value *groups, int64_t bits)
{
    Op spread = op_along(OP_GATHER, -1);
    Value *centered = SUB(e, levels, zeros ? APPLY(e, spread, zeros, groups) : middle_level(e, bits));
    return MUL(e, centered, APPLY(e, spread, scales, groups));
}

/* As floats [columns, blocks], or NULL. */
static Value *column_zeros(Expander *e, PackedColumn column)
{
    const NBitsParams *params = &e->op->nbits;
    Value *zeros = input_at(e, NBITS_ZEROS);
    if (!zeros)
        return NULL;
    if (dtype_is_float(e->known[NBITS_ZEROS].dtype))
        return RESHAPE(e, as_floats(e, zeros), INT_VECTOR(e, params->columns, column.blocks));
    Value *levels = unpack(e, RESHAPE(e, zeros, INT_VECTOR(e, params->columns, column.zero_bytes)), params->bits);
    return slice_front(e, levels, 1, INT_VECTOR(e, column.blocks));
}

/* As floats [columns, depth]. */
static Value *unpacked_weights(Expander *e, PackedColumn column)
{
    const NBitsParams *params = &e->op->nbits;
    Value *depth = INT_VECTOR(e, params->depth);
    Value *bytes = RESHAPE(e, e->inputs[NBITS_WEIGHTS], INT_VECTOR(e, params->columns, column.weight_bytes));
    Value *levels = unpack(e, bytes, params->bits);
    Value *scales = RESHAPE(e, as_floats(e, e->inputs[NBITS_SCALES]), INT_VECTOR(e, params->columns, column.blocks));
    Value *zeros = column_zeros(e, column);
    if (input_at(e, NBITS_GROUPS))
        return scale_by_groups(e, slice_front(e, levels, 1, depth), scales, zeros,
                               slice_front(e, e->inputs[NBITS_GROUPS], 0, depth), params->bits);
    Value *blocks = RESHAPE(e, levels, INT_VECTOR(e, params->columns, column.blocks, params->block_size));
    Value *centered = SUB(e, blocks, zeros ? UNSQUEEZE(e, zeros, 2) : middle_level(e, params->bits));
    Value *weights = MUL(e, centered, UNSQUEEZE(e, scales, 2));
    Value *padded = RESHAPE(e, weights, INT_VECTOR(e, params->columns, column.blocks * params->block_size));
    return slice_front(e, padded, 1, depth);
}

/* Each block of |a| at the nearest of the 8-bit levels that span it. */
static Value *round_blocks(Expander *e, Value *a, int64_t blocks)
{
    const NBitsParams *params = &e->op->nbits;
    int64_t padded_depth = blocks * params->block_size;
    Value *rows = span_between(e, a, 0, -1);
    Value *x = RESHAPE(e, a, rows, INT_VECTOR(e, params->depth));
    x = APPLY(e, PLAIN(OP_PAD), x, INT_VECTOR(e, 0, 0, 0, padded_depth - params->depth));
    x = RESHAPE(e, x, rows, INT_VECTOR(e, blocks, params->block_size));
    Op extreme = {OP_REDUCE_MAX, .reduce = {.keepdims = true}};
    Value *largest = APPLY(e, extreme, APPLY(e, PLAIN(OP_ABS), x), INT_VECTOR(e, 2));
    Value *limit = literal_number(e, DTYPE_F32, INT8_LIMIT);
    Value *has_inverse = LESS(e, literal_number(e, DTYPE_F32, INT8_LIMIT / FLT_MAX), largest); /* that is finite */
    Value *inverse = WHERE(e, has_inverse, DIV(e, limit, largest), literal_number(e, DTYPE_F32, 0));
    x = MUL(e, APPLY(e, PLAIN(OP_ROUND), MUL(e, x, inverse)), DIV(e, largest, limit));
    x = slice_front(e, RESHAPE(e, x, rows, INT_VECTOR(e, padded_depth)), 1, INT_VECTOR(e, params->depth));
    return APPLY(e, op_reshape(), x, apply_shape(e, a));
}

static bool is_packing(int64_t bits, int64_t block_size)
{
    return (bits == 2 || bits == 4 || bits == 8) && block_size > 0 && block_size <= INT32_MAX;
}

static bool packed_product(Expander *e)
{
    const NBitsParams *params = &e->op->nbits;
    DType zeros = input_at(e, NBITS_ZEROS) ? e->known[NBITS_ZEROS].dtype : DTYPE_UNKNOWN;
    if (!is_packing(params->bits, params->block_size) || params->depth < 1 || params->depth > INT32_MAX ||
        (input_at(e, NBITS_ZEROS) && zeros == DTYPE_UNKNOWN))
        return false;
    /* Beside groups ONNX Runtime's CPU provider ignores packed zero points, and with 2 bits the groups too. */
    if (input_at(e, NBITS_GROUPS) && (zeros == DTYPE_U8 || params->bits == 2))
        return false;
    PackedColumn column = packed_column(params);
    Value *a = as_floats(e, e->inputs[NBITS_A]);
    if (rounds_activations(e->op, zeros, input_at(e, NBITS_GROUPS)))
        a = round_blocks(e, a, column.blocks);
    Value *y = APPLY(e, PLAIN(OP_MATMUL), a, APPLY(e, TRANSPOSE(e, 1, 0), unpacked_weights(e, column)));
    y = APPLY(e, PLAIN(OP_CAST_LIKE), y, e->inputs[NBITS_A]);
    return give_result(e, plus_optional(e, y, input_at(e, NBITS_BIAS)));
}

/* Unpacks only the rows that are looked up. */
static Value *gather_from_bytes(Expander *e, Value *indices)
{
    const GatherBlocksParams *params = &e->op->gather_blocks;
    Op lookup = op_along(OP_GATHER, params->gather_axis);
    Value *levels = unpack(e, APPLY(e, lookup, e->inputs[GATHER_BLOCKS_TABLE], indices), params->bits);
    Value *scales = as_floats(e, APPLY(e, lookup, e->inputs[GATHER_BLOCKS_SCALES], indices));
    Value *zeros = input_at(e, GATHER_BLOCKS_ZEROS);
    if (zeros)
        zeros = unpack(e, APPLY(e, lookup, zeros, indices), params->bits);
    Value *groups = DIV(e, count_below(e, dim_along(e, levels, -1)), INT_VECTOR(e, params->block_size));
    Value *y = scale_by_groups(e, levels, scales, zeros, groups, params->bits);
    return APPLY(e, PLAIN(OP_CAST_LIKE), y, e->inputs[GATHER_BLOCKS_SCALES]);
}

/* No standard operator gathers 4-bit elements. */
static Value *gather_from_nibbles(Expander *e, Value *indices)
{
    const GatherBlocksParams *params = &e->op->gather_blocks;
    Op dequantize = {OP_DEQUANTIZE, .quantize = {params->quantize_axis, params->block_size}};
    Value *table = APPLY(e, dequantize, e->inputs[GATHER_BLOCKS_TABLE], e->inputs[GATHER_BLOCKS_SCALES],
                         input_at(e, GATHER_BLOCKS_ZEROS));
    return APPLY(e, op_along(OP_GATHER, params->gather_axis), table, indices);
}

static bool gather_blocks(Expander *e)
{
    const GatherBlocksParams *params = &e->op->gather_blocks;
    KnownOperand table = e->known[GATHER_BLOCKS_TABLE];
    if (!is_packing(params->bits, params->block_size) || params->gather_axis < -table.rank ||
        params->gather_axis >= table.rank)
        return false;
    int trailing = table.rank - 1 - axis_index(params->gather_axis, table.rank);
    bool has_blocks_last = params->quantize_axis == -1 || params->quantize_axis == table.rank - 1;
    bool has_bytes = table.dtype == DTYPE_U8 && has_blocks_last && trailing > 0;
    if (!has_bytes && table.dtype != DTYPE_U4 && table.dtype != DTYPE_I4)
        return false;
    Value *indices = as_longs(e, e->inputs[GATHER_BLOCKS_INDICES]);
    Value *length = dim_along(e, e->inputs[GATHER_BLOCKS_TABLE], params->gather_axis);
    length = APPLY(e, PLAIN(OP_SQUEEZE), length, INT_VECTOR(e, 0));
    Value *lowest = SUB(e, literal_number(e, DTYPE_I64, -1), length);
    Value *is_inside = APPLY(e, PLAIN(OP_AND), LESS(e, lowest, indices), LESS(e, indices, length));
    indices = WHERE(e, is_inside, indices, literal_number(e, DTYPE_I64, 0));
    Value *y = has_bytes ? gather_from_bytes(e, indices) : gather_from_nibbles(e, indices);
    for (int i = 0; i < trailing; i++)
        is_inside = UNSQUEEZE(e, is_inside, -1);
    return give_result(e, WHERE(e, is_inside, y, number_like(e, 0, y)));
}

const Expansion packed_expansions[] = {
    {.kind = OP_MATMUL_NBITS, .build = packed_product},
    {.kind = OP_MATMUL_NBITS_INT8, .build = packed_product},
    {.kind = OP_GATHER_BLOCKS, .build = gather_blocks},
    {0},
};
