/* Operators that work on each element, with or without broadcasting. */
#include "infer/rules.h"

Status infer_elementwise(Infer *in, const Op *op, Meta *out)
{
    if (op_has_trait(op->kind, OP_PREDICATE))
        out->dtype = DTYPE_BOOL;
    for (int i = 1; i < in->input_count; i++)
        TRY(infer_expect_count(in, i, DIM_ONE));
    return infer_copy_shape(out, in->inputs[0]);
}

Status infer_cast(Infer *in, const Op *op, Meta *out)
{
    out->dtype = op->cast.to;
    return infer_copy_shape(out, in->inputs[0]);
}

Status infer_cast_like(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = in->inputs[CAST_LIKE_TARGET]->dtype;
    return infer_copy_shape(out, in->inputs[CAST_LIKE_X]);
}

Status infer_dropout(Infer *in, const Op *op, Meta *out)
{
    infer_set_type(in, DROPOUT_OUT_MASK, DTYPE_BOOL);
    if (in->output_count > DROPOUT_OUT_MASK)
        TRY(infer_copy_shape(&out[DROPOUT_OUT_MASK], in->inputs[DROPOUT_X]));
    return infer_elementwise(in, op, out);
}

static DType broadcast_type(const Infer *in, const Op *op)
{
    if (op_has_trait(op->kind, OP_PREDICATE))
        return DTYPE_BOOL;
    if (op->kind == OP_POW)
        return in->inputs[POW_BASE]->dtype;
    DType dtype = DTYPE_UNKNOWN;
    for (int i = op->kind == OP_WHERE ? WHERE_TRUE : 0; i < in->input_count; i++) {
        DType own = in->inputs[i] ? in->inputs[i]->dtype : DTYPE_UNKNOWN;
        if (own != DTYPE_UNKNOWN && dtype != DTYPE_UNKNOWN && own != dtype)
            return DTYPE_UNKNOWN; /* a runtime that accepts this promotes them in its own way */
        dtype = own == DTYPE_UNKNOWN ? dtype : own;
    }
    return dtype;
}

/* Axes of |lower| that reach past the end of |shape| must be 1. */
static Status broadcast_anchored(Infer *in, Shape *shape, const Meta *lower, int64_t anchor)
{
    int first = shape->rank;
    if (anchor != shape->rank)
        TRY(infer_axis(in, anchor, shape->rank, &first));
    for (int i = 0; i < lower->rank; i++) {
        if (first + i < shape->rank)
            TRY(infer_broadcast(in, shape->dims[first + i], lower->dims[i], &shape->dims[first + i]));
        else
            TRY(infer_expect(in, REQUIRE_EQUAL, lower->dims[i], DIM_ONE, "a dim past the other operand's end and 1"));
    }
    return STATUS_OK;
}

Status infer_broadcasting(Infer *in, const Op *op, Meta *out)
{
    out->dtype = broadcast_type(in, op);
    const Meta *highest = in->inputs[0];
    if (!highest->ranked)
        return STATUS_OK;
    for (int i = 1; i < in->input_count; i++) {
        const Meta *operand = in->inputs[i] ? in->inputs[i] : highest;
        if (!operand->ranked)
            return STATUS_OK;
        if (operand->rank > highest->rank)
            highest = operand;
    }
    Shape shape = meta_shape(highest);
    for (int i = 0; i < in->input_count; i++) {
        const Meta *operand = in->inputs[i];
        if (!operand || operand == highest)
            continue;
        if (op->broadcast.anchored && operand->rank < shape.rank)
            TRY(broadcast_anchored(in, &shape, operand, op->broadcast.axis));
        else
            TRY(infer_broadcast_into(in, &shape, operand->dims, operand->rank));
    }
    return infer_set_shape(in, out, &shape);
}

Status infer_bit_cast(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[ANY_X];
    out->dtype = op->cast.to;
    if (x->dtype != DTYPE_UNKNOWN && dtype_bits(x->dtype) != dtype_bits(out->dtype))
        return REFUSE(in, "%s and %s differ in size", dtype_name(x->dtype), dtype_name(out->dtype));
    return infer_copy_shape(out, x);
}
