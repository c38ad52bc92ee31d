/* Sequences and optional values. A sequence has a shape when its tensors have one rank. Along an axis on which they may
 * differ, it has the analysis's |varying|, which must not become the dim of any tensor. */
#include "infer/rules.h"

/* What holds for a ranked tensor, or for each tensor of a ranked sequence. */
static Shape item_shape(const Infer *in, const Meta *meta)
{
    Shape shape = meta_shape(meta);
    for (int axis = 0; axis < shape.rank; axis++)
        if (dim_identical(shape.dims[axis], in->analysis->varying))
            shape.dims[axis] = DIM_UNKNOWN;
    return shape;
}

/* Unlike infer_set_shape(), it requires nothing of the dims, since a sequence may be empty. */
static Status set_item_shape(Infer *in, Meta *out, const Shape *shape)
{
    out->ranked = true;
    out->rank = shape->rank;
    out->dims = arena_copy(in->scratch, shape->dims, (size_t)shape->rank * sizeof(Dim));
    return STATUS_OK;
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
    for (int i = 0; i < count; i++)
        if (!in->inputs[i]->ranked || in->inputs[i]->rank != in->inputs[0]->rank)
            return STATUS_OK;
    Shape common = item_shape(in, in->inputs[0]);
    for (int i = 1; i < count; i++)
        for (int axis = 0; axis < common.rank; axis++)
            if (!dim_is_unknown(common.dims[axis]) &&
                !infer_proves_equal(in, common.dims[axis], in->inputs[i]->dims[axis]))
                common.dims[axis] = DIM_UNKNOWN;
    return set_item_shape(in, out, &common);
}

Status infer_sequence_erase(Infer *in, const Op *op, Meta *out)
{
    out->kind = TYPE_SEQUENCE;
    return infer_sequence_at(in, op, out);
}

Status infer_sequence_at(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    if (!in->inputs[SEQUENCE_X]->ranked)
        return STATUS_OK;
    Shape shape = item_shape(in, in->inputs[SEQUENCE_X]);
    return set_item_shape(in, out, &shape);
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
    const Meta *sizes = infer_input(in, SPLIT_TO_SEQUENCE_SIZES);
    Dim length = sizes ? common_part_length(in, x->dims[axis]) : DIM_ONE;
    /* ONNX Runtime heeds keepdims beside a scalar size too. */
    if (sizes && !op->sequence.keepdims && !(sizes->ranked && sizes->rank == 1))
        return STATUS_OK;
    Shape shape = {0};
    shape_append(&shape, x->dims, axis);
    shape_append(&shape, &length, sizes || op->sequence.keepdims ? 1 : 0);
    shape_append(&shape, x->dims + axis + 1, x->rank - axis - 1);
    return infer_set_shape(in, out, &shape);
}

Status infer_concat_from_sequence(Infer *in, const Op *op, Meta *out)
{
    if (!in->inputs[SEQUENCE_X]->ranked)
        return STATUS_OK;
    Shape items = item_shape(in, in->inputs[SEQUENCE_X]);
    int axis;
    int added = op->sequence.new_axis ? 1 : 0;
    TRY(infer_axis(in, op->sequence.axis, items.rank + added, &axis));
    Shape shape = {0};
    shape_append(&shape, items.dims, axis);
    shape_push(&shape, DIM_UNKNOWN);
    shape_append(&shape, items.dims + axis + 1 - added, items.rank + added - axis - 1);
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
