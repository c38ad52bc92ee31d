/* Operators that work along axes. Paddle lets a scalar have an axis 0 or -1 here. */
#include "infer/rules.h"

static int axis_count(const Meta *x)
{
    return x->rank ? x->rank : 1;
}

static Status set_reduced_shape(Infer *in, AxisSet reduced, bool keepdims, Meta *out)
{
    const Meta *x = in->inputs[0];
    Shape shape = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (keepdims || !axis_set_has(reduced, axis))
            shape_push(&shape, axis_set_has(reduced, axis) ? DIM_ONE : x->dims[axis]);
    return infer_set_shape(in, out, &shape);
}

Status infer_reduce(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[REDUCE_X];
    const ReduceParams *params = &op->reduce;
    IntList axes;
    bool known = infer_constants(in, REDUCE_AXES, &axes);
    if (axes.count == 0 && params->noop_with_empty_axes)
        return infer_copy_shape(out, x);
    if (!x->ranked)
        return axes.count == 0 && !params->keepdims ? infer_set_shape(in, out, SCALAR_SHAPE) : STATUS_OK;
    if (!known) {
        Shape shape = shape_unknown(params->keepdims ? x->rank : x->rank - 1);
        return params->keepdims || axes.count == 1 ? infer_set_shape(in, out, &shape) : STATUS_OK;
    }
    AxisSet reduced = ~0U;
    if (axes.count)
        TRY(infer_axis_set(in, axes, axis_count(x), &reduced));
    return set_reduced_shape(in, reduced, params->keepdims, out);
}

Status infer_arg(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[0];
    out->dtype = DTYPE_I64;
    if (!x->ranked)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, op->arg.axis, axis_count(x), &axis));
    if (x->rank)
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, x->dims[axis], "1 and the dim to choose from"));
    return set_reduced_shape(in, 1U << axis, op->arg.keepdims, out);
}

Status infer_top_k(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[TOP_K_X];
    infer_set_type(in, TOP_K_OUT_INDICES, DTYPE_I64);
    TRY(infer_expect_count(in, TOP_K_COUNT, DIM_ONE));
    if (!x->ranked || !in->inputs[TOP_K_COUNT]->ranked || meta_constant_count(in->inputs[TOP_K_COUNT]) != 1)
        return STATUS_OK;
    if (x->rank == 0)
        return REFUSE(in, "the input is a scalar");
    int axis;
    TRY(infer_axis(in, op->top_k.axis, x->rank, &axis));
    Shape shape = meta_shape(x);
    shape.dims[axis] = infer_element(in, TOP_K_COUNT, 0);
    TRY(infer_require(in, REQUIRE_LESS_EQUAL, shape.dims[axis], x->dims[axis], "k and the dim to choose from"));
    TRY(infer_set_output(in, TOP_K_OUT_INDICES, DTYPE_I64, &shape));
    return infer_set_shape(in, out, &shape);
}

Status infer_cumulate(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    TRY(infer_expect_count(in, CUMULATE_AXIS, DIM_ONE));
    return infer_copy_shape(out, in->inputs[CUMULATE_X]);
}

Status infer_softmax(Infer *in, const Op *op, Meta *out)
{
    int axis;
    if (in->inputs[0]->ranked)
        TRY(infer_axis(in, op->softmax.axis, axis_count(in->inputs[0]), &axis));
    return infer_copy_shape(out, in->inputs[0]);
}
