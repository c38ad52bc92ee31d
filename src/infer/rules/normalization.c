/* Normalizations, which keep their input's shape. */
#include "infer/rules.h"

static Status check_has_channels(Infer *in)
{
    const Meta *x = in->inputs[0];
    return x->ranked && x->rank < 2 ? REFUSE(in, "the input has no channel axis") : STATUS_OK;
}

Status infer_channel_norm(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    const Meta *x = in->inputs[NORM_X];
    TRY(check_has_channels(in));
    for (int i = NORM_SCALE; x->ranked && i < in->input_count; i++)
        TRY(infer_expect_count(in, i, x->dims[1]));
    return infer_copy_shape(out, x);
}

Status infer_group_norm(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[NORM_X];
    Dim groups = dim_constant(op->norm.num_groups);
    TRY(check_has_channels(in));
    if (groups.offset < 1)
        return REFUSE(in, "there are no groups");
    if (x->ranked)
        TRY(infer_expect(in, REQUIRE_DIVISIBLE, x->dims[1], groups, "the channels and the groups"));
    for (int i = NORM_SCALE; x->ranked && i <= NORM_BIAS; i++)
        if (meta_constant_count(in->inputs[i]) != groups.offset)
            TRY(infer_expect_count(in, i, x->dims[1]));
    return infer_copy_shape(out, x);
}

Status infer_layer_norm(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[NORM_X];
    if (op->kind == OP_RMS_NORM)
        out->dtype = in->inputs[NORM_SCALE]->dtype;
    infer_set_type(in, LAYER_NORM_OUT_MEAN, DTYPE_F32);
    infer_set_type(in, LAYER_NORM_OUT_INVERSE_DEVIATION, DTYPE_F32);
    if (!x->ranked)
        return STATUS_OK;
    int first;
    TRY(infer_axis(in, op->norm.axis, x->rank, &first));
    Shape statistics = meta_shape(x);
    for (int axis = first; axis < x->rank; axis++)
        statistics.dims[axis] = DIM_ONE;
    for (int i = NORM_SCALE; i <= NORM_BIAS; i++) {
        if (op->norm.flat_weights)
            TRY(infer_expect_count(in, i, dim_product(in->dims, x->dims + first, x->rank - first)));
        else
            TRY(infer_expect_stretch(in, i, x->dims, x->rank));
    }
    TRY(infer_set_output(in, LAYER_NORM_OUT_MEAN, DTYPE_F32, &statistics));
    TRY(infer_set_output(in, LAYER_NORM_OUT_INVERSE_DEVIATION, DTYPE_F32, &statistics));
    return infer_copy_shape(out, x);
}

Status infer_lp_norm(Infer *in, const Op *op, Meta *out)
{
    int axis;
    if (op->norm.p != 1 && op->norm.p != 2)
        return REFUSE(in, "p is neither 1 nor 2");
    if (in->inputs[0]->ranked)
        TRY(infer_axis(in, op->norm.axis, in->inputs[0]->rank, &axis));
    return infer_copy_shape(out, in->inputs[0]);
}

Status infer_lrn(Infer *in, const Op *op, Meta *out)
{
    TRY(check_has_channels(in));
    if (op->lrn.size < 1 || op->lrn.size > INT32_MAX)
        return REFUSE(in, "the size is out of range");
    return infer_copy_shape(out, in->inputs[0]);
}
