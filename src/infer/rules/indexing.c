/* Gathers and scatters. */
#include "infer/rules.h"

/* Not every runtime looks at the indices when there is nothing to copy. */
static Status check_indices(Infer *in, const Meta *indices, Dim dim, bool copies)
{
    if (infer_proves_at_least(in, infer_count(in, indices), 1))
        TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ONE, dim, "1 and the dim to gather from"));
    InferCondition *check = copies ? infer_require : infer_expect;
    for (int64_t i = 0; indices->contents && i < meta_constant_count(indices); i++) {
        Dim index = indices->contents[i];
        TRY(check(in, REQUIRE_LESS_EQUAL, index, dim_sub(in->dims, dim, DIM_ONE), "an index and the last one"));
        TRY(check(in, REQUIRE_LESS_EQUAL, dim_sub(in->dims, DIM_ZERO, dim), index, "the lowest index and an index"));
    }
    return STATUS_OK;
}

Status infer_gather(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[GATHER_X];
    const Meta *indices = in->inputs[GATHER_INDICES];
    if (!x->ranked || !indices->ranked)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, op->along.axis, x->rank, &axis));
    Shape shape = {0};
    shape_append(&shape, x->dims, axis);
    shape_append(&shape, indices->dims, indices->rank);
    shape_append(&shape, x->dims + axis + 1, x->rank - axis - 1);
    TRY(infer_set_shape(in, out, &shape));
    return check_indices(in, indices, x->dims[axis], infer_proves_at_least(in, infer_count(in, out), 1));
}

/* Off the axis, each index addresses the element at its own position. */
static Status check_element_indices(Infer *in, int64_t along)
{
    const Meta *x = in->inputs[GATHER_X];
    if (!x->ranked)
        return STATUS_OK;
    int axis;
    const Dim *indices;
    TRY(infer_axis(in, along, x->rank, &axis));
    TRY(infer_ranked(in, GATHER_INDICES, x->rank, &indices));
    for (int i = 0; i < x->rank; i++)
        if (i != axis)
            TRY(infer_expect(in, REQUIRE_LESS_EQUAL, indices[i], x->dims[i], "the dims of the indices and the data"));
    return STATUS_OK;
}

Status infer_gather_elements(Infer *in, const Op *op, Meta *out)
{
    TRY(check_element_indices(in, op->along.axis));
    return infer_copy_shape(out, in->inputs[GATHER_ELEMENTS_INDICES]);
}

Status infer_scatter_elements(Infer *in, const Op *op, Meta *out)
{
    TRY(check_element_indices(in, op->scatter.axis));
    if (in->inputs[SCATTER_INDICES]->ranked) {
        Shape indices = meta_shape(in->inputs[SCATTER_INDICES]);
        TRY(infer_expect_shape(in, SCATTER_UPDATES, &indices));
    }
    return infer_copy_shape(out, in->inputs[SCATTER_X]);
}

/* The shape of what tuples of indices address. Its rank is -1 when it is unknown. */
static Status addressed_shape(Infer *in, int64_t batch_dims, Shape *shape)
{
    const Meta *x = in->inputs[GATHER_X];
    const Meta *indices = in->inputs[GATHER_INDICES];
    shape->rank = -1;
    if (!x->ranked || !indices->ranked)
        return STATUS_OK;
    if (batch_dims < 0 || batch_dims >= indices->rank || batch_dims > x->rank)
        return REFUSE(in, "the indices have too few axes");
    Dim length = indices->dims[indices->rank - 1];
    TRY(infer_require(in, REQUIRE_LESS_EQUAL, length, dim_constant(x->rank - batch_dims),
                      "the length of an index and the data's rank"));
    for (int axis = 0; axis < batch_dims; axis++)
        TRY(infer_expect(in, REQUIRE_EQUAL, x->dims[axis], indices->dims[axis], "the batch dims"));
    if (!dim_is_constant(length))
        return STATUS_OK;
    int addressed = (int)(batch_dims + length.offset);
    shape->rank = 0;
    shape_append(shape, indices->dims, indices->rank - 1);
    shape_append(shape, x->dims + addressed, x->rank - addressed);
    return STATUS_OK;
}

Status infer_gather_nd(Infer *in, const Op *op, Meta *out)
{
    Shape shape;
    TRY(addressed_shape(in, op->gather_nd.batch_dims, &shape));
    return shape.rank < 0 ? STATUS_OK : infer_set_shape(in, out, &shape);
}

Status infer_scatter_nd(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    Shape updates;
    TRY(addressed_shape(in, 0, &updates));
    if (updates.rank >= 0)
        TRY(infer_expect_shape(in, SCATTER_ND_UPDATES, &updates));
    return infer_copy_shape(out, in->inputs[SCATTER_ND_X]);
}
