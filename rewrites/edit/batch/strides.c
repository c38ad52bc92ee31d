/* Follows the strides of indices through the arithmetic that makes them, and proves that indices are not negative. */
#include "rewrites/edit/batch/mapping.h"

enum {
    MAX_SIGN_DEPTH = 12 /* of nodes that lead to an index */
};

static bool never_negative(Mapping *m, const Value *value, int depth);

static bool operands_never_negative(Mapping *m, const Node *node, int count, int depth)
{
    for (int i = 0; i < count; i++)
        if (!never_negative(m, node_input(node, i), depth + 1))
            return false;
    return true;
}

static bool elements_never_negative(Mapping *m, const Meta *meta)
{
    if (meta->dtype == DTYPE_BOOL)
        return true;
    if (!meta->contents && !(meta->constant && dtype_is_integer(meta->dtype)))
        return false;
    for (int64_t i = 0; i < meta_constant_count(meta); i++) {
        int64_t lowest =
            meta->contents ? dim_bounds(m->dims, meta->contents[i]).low : tensor_get_int(meta->constant, i);
        if (lowest < 0)
            return false;
    }
    return true;
}

static bool never_negative(Mapping *m, const Value *value, int depth)
{
    const Meta *meta = &value->meta;
    const Node *node = value->producer;
    if (elements_never_negative(m, meta))
        return true;
    if (!node || !dtype_is_integer(meta->dtype) || depth == MAX_SIGN_DEPTH)
        return false;
    OpKind kind = node->op.kind;
    if (kind == OP_ARG_MAX || kind == OP_ARG_MIN || (kind == OP_TOP_K && value == node->outputs[TOP_K_OUT_INDICES]))
        return true;
    if (kind == OP_RANGE)
        return never_negative(m, node_input(node, RANGE_START), depth + 1) &&
               never_negative(m, node_input(node, RANGE_DELTA), depth + 1);
    /* Indices fit in 31 bits, as the dims that they are for do. */
    if (meta->dtype != DTYPE_I32 && meta->dtype != DTYPE_I64)
        return false;
    if (kind == OP_CAST || node_has_trait(node, OP_VIEW | OP_COPIES_ONE))
        return operands_never_negative(m, node, 1, depth);
    return (kind == OP_ADD || kind == OP_MUL || kind == OP_DIV || kind == OP_MOD || kind == OP_CONCAT) &&
           operands_never_negative(m, node, node->input_count, depth);
}

bool is_never_negative(Mapping *m, const Value *value)
{
    return never_negative(m, value, 0);
}

static Dim last_dim(Mapping *m, const Value *value)
{
    Shape shape = old_shape(m, value);
    return shape.rank ? shape.dims[shape.rank - 1] : DIM_ONE;
}

bool keeps_strides(Mapping *m, const Node *node, const Strides *strides)
{
    return !strides || strides->count == 1 || dim_is(last_dim(m, node->outputs[0]), strides->count);
}

static const Strides *strides_of(const Batched *operand)
{
    return operand ? operand->strides : NULL;
}

static Dim stride_at(const Strides *strides, int64_t position)
{
    return strides ? strides->items[strides->count == 1 ? 0 : position] : DIM_ZERO;
}

static bool concatenate_strides(Mapping *m, const Node *node, const Batched *const *operands, Strides *strides)
{
    int64_t axis = node->op.along.axis;
    if (axis != -1 && axis != node->outputs[0]->meta.rank - 1)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        Dim length = last_dim(m, node_input(node, i));
        if (!dim_is_constant(length) || length.offset > MAX_RANK - strides->count)
            return false;
        for (int64_t position = 0; position < length.offset; position++)
            strides->items[strides->count++] = stride_at(strides_of(operands[i]), position);
    }
    return true;
}

/* For an Add or a Mul of which one operand has strides. */
static bool combine_strides(Mapping *m, const Node *node, const Batched *const *operands, Strides *strides)
{
    int strided = strides_of(operands[BINARY_A]) ? BINARY_A : BINARY_B;
    const Value *other = node_input(node, 1 - strided);
    *strides = *operands[strided]->strides;
    if (strides_of(operands[1 - strided]) || node->op.broadcast.anchored || !is_never_negative(m, other))
        return false;
    if (node->op.kind == OP_ADD)
        return true;
    if (!other->meta.contents || meta_constant_count(&other->meta) != 1 || batched_of(m, other))
        return false;
    for (int i = 0; i < strides->count; i++)
        strides->items[i] = dim_mul(m->dims, strides->items[i], other->meta.contents[0]);
    return true;
}

bool derive_strides(Mapping *m, const Node *node, const Batched *const *operands, const Strides **strides)
{
    bool has_any = false;
    for (int i = 0; i < node->input_count; i++)
        has_any |= strides_of(operands[i]) != NULL;
    if (!has_any)
        return true;
    OpKind kind = node->op.kind;
    DType dtype = node->outputs[0] ? node->outputs[0]->meta.dtype : DTYPE_UNKNOWN;
    Strides *derived = ARENA_NEW(m->arena, Strides);
    bool follows = dtype == DTYPE_I32 || dtype == DTYPE_I64;
    if (follows && kind == OP_CONCAT) {
        follows = concatenate_strides(m, node, operands, derived);
    } else if (follows && (kind == OP_ADD || kind == OP_MUL)) {
        follows = combine_strides(m, node, operands, derived);
    } else if (follows && strides_of(operands[0])) {
        *derived = *operands[0]->strides;
        follows = kind == OP_CAST || kind == OP_EXPAND || (derived->count == 1 && node_has_trait(node, OP_COPIES_ONE));
        for (int i = 1; i < node->input_count; i++)
            follows &= !strides_of(operands[i]);
    } else {
        follows = false;
    }
    *strides = derived;
    if (follows && keeps_strides(m, node, derived))
        return true;
    return refuse_batch(m, DEPENDS_ON_POSITION);
}
