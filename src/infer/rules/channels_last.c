/* A channels-last operator has the rule of the ordinary one, between two changes of order. */
#include "op/channels_last.h"
#include "infer/rules.h"

Status infer_with_channels_last(Infer *in, InferRule *rule, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[0];
    if (!x->ranked)
        return STATUS_OK;
    if (x->rank < 3)
        return REFUSE(in, "the input has no spatial axes");
    Dim *dims = ARENA_ARRAY(in->scratch, Dim, x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = x->dims[channels_last_axis(axis, x->rank)];
    Meta ordinary_x = {TYPE_TENSOR, x->dtype, true, x->rank, dims};

    in->inputs[0] = &ordinary_x;
    Status status = rule(in, op, out);
    in->inputs[0] = x;
    if (status != STATUS_OK || !out->ranked)
        return status;

    Shape shape = {.rank = out->rank};
    for (int axis = 0; axis < out->rank; axis++)
        shape.dims[channels_last_axis(axis, out->rank)] = out->dims[axis];
    return infer_set_shape(in, out, &shape);
}

static Status apply_declared_rule(Infer *in, const Op *op, Meta *out)
{
    (void)out;
    return infer_apply_rule(in, op);
}

Status infer_channels_last(Infer *in, const Op *op, Meta *out)
{
    Op ordinary = channels_first_op(op);
    return infer_with_channels_last(in, apply_declared_rule, &ordinary, out);
}
