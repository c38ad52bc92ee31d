/* Sequences and optional values. A sequence has a shape only when all its tensors have that same shape. */
#include "infer/rules.h"

static bool proves_same_shape(Infer *in, const Meta *a, const Meta *b)
{
    bool same = a->ranked && b->ranked && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = infer_proves_equal(in, a->dims[axis], b->dims[axis]);
    return same;
}

Status infer_sequence_empty(Infer *in, const Op *op, Meta *out)
{
    (void)in;
    *out = (Meta){.kind = TYPE_SEQUENCE, .dtype = op->cast.to};
    return STATUS_OK;
}

/* Also serves SequenceInsert, whose first two operands supply the tensors. */
Status infer_sequence_construct(Infer *in, const Op *op, Meta *out)
{
    int count = op->kind == OP_SEQUENCE_INSERT ? INSERT_ITEM + 1 : in->input_count;
    out->kind = TYPE_SEQUENCE;
    out->dtype = in->inputs[count - 1]->dtype;
    for (int i = 1; i < count; i++)
        if (!proves_same_shape(in, in->inputs[0], in->inputs[i]))
            return STATUS_OK;
    return infer_copy_shape(out, in->inputs[0]);
}

Status infer_sequence_erase(Infer *in, const Op *op, Meta *out)
{
    out->kind = TYPE_SEQUENCE;
    return infer_sequence_at(in, op, out);
}

Status infer_sequence_at(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    return infer_copy_shape(out, in->inputs[SEQUENCE_X]);
}

Status infer_sequence_length(Infer *in, const Op *op, Meta *out)
{
    return infer_size(in, op, out);
}

/* The length that all parts have, or DIM_UNKNOWN. */
static Dim common_part_length(Infer *in, Dim whole)
{
    DimList sizes;
    if (!infer_elements(in, SPLIT_TO_SEQUENCE_SIZES, &sizes) || sizes.count == 0)
        return DIM_UNKNOWN;
    Dim first = sizes.items[0];
    Dim parts;
    bool common = in->inputs[SPLIT_TO_SEQUENCE_SIZES]->rank > 0 || dim_exact_div(in->dims, whole, first, &parts);
    for (int i = 1; i < sizes.count; i++)
        common &= infer_proves_equal(in, first, sizes.items[i]);
    return common ? first : DIM_UNKNOWN;
}

Status infer_split_to_sequence(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[SPLIT_TO_SEQUENCE_X];
    out->kind = TYPE_SEQUENCE;
    if (!x->ranked)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, op->sequence.axis, x->rank, &axis));
    Dim length = infer_input(in, SPLIT_TO_SEQUENCE_SIZES) ? common_part_length(in, x->dims[axis]) : DIM_ONE;
    /* ONNX Runtime heeds keepdims beside a scalar size too. */
    if (dim_identical(length, DIM_UNKNOWN) || (infer_input(in, SPLIT_TO_SEQUENCE_SIZES) && !op->sequence.keepdims))
        return STATUS_OK;
    Shape shape = {0};
    shape_append(&shape, x->dims, axis);
    shape_append(&shape, &length, op->sequence.keepdims ? 1 : 0);
    shape_append(&shape, x->dims + axis + 1, x->rank - axis - 1);
    return infer_set_shape(in, out, &shape);
}

Status infer_concat_from_sequence(Infer *in, const Op *op, Meta *out)
{
    const Meta *items = in->inputs[SEQUENCE_X];
    if (!items->ranked)
        return STATUS_OK;
    int axis;
    int added = op->sequence.new_axis ? 1 : 0;
    TRY(infer_axis(in, op->sequence.axis, items->rank + added, &axis));
    Shape shape = {0};
    shape_append(&shape, items->dims, axis);
    shape_push(&shape, DIM_UNKNOWN);
    shape_append(&shape, items->dims + axis + 1 - added, items->rank + added - axis - 1);
    return infer_set_shape(in, out, &shape);
}

Status infer_optional(Infer *in, const Op *op, Meta *out)
{
    (void)in;
    (void)op;
    out->kind = TYPE_OTHER;
    return STATUS_OK;
}

Status infer_optional_has(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = DTYPE_BOOL;
    return infer_set_shape(in, out, SCALAR_SHAPE);
}

/* It also takes a tensor or a sequence as it is. Of an optional value only the element type is followed. */
Status infer_optional_get(Infer *in, const Op *op, Meta *out)
{
    if (in->inputs[ANY_X]->kind != TYPE_OTHER)
        return infer_identity(in, op, out);
    out->kind = TYPE_UNKNOWN;
    return STATUS_OK;
}
