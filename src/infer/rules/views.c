/* The views other than Reshape. */
#include "infer/rules.h"

Status infer_identity(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->kind = in->inputs[0]->kind;
    return infer_copy_shape(out, in->inputs[0]);
}

/* Drops those of |candidates| that are 1. While one of them may or may not be, even the rank is unknown. */
static Status drop_unit_axes(Infer *in, const Meta *x, AxisSet candidates, Meta *out)
{
    Shape kept = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        Truth drop = axis_set_has(candidates, axis) ? dim_equal(in->dims, x->dims[axis], DIM_ONE) : TRUTH_NO;
        if (drop == TRUTH_UNKNOWN && !infer_guess_at_least(in, x->dims[axis], 2))
            return STATUS_OK;
        if (drop != TRUTH_YES)
            shape_push(&kept, x->dims[axis]);
    }
    return infer_set_shape(in, out, &kept);
}

Status infer_squeeze(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[SQUEEZE_X];
    bool lenient = op->squeeze.lenient;
    IntList axes;
    if (!x->ranked)
        return STATUS_OK;
    if (!infer_constants(in, SQUEEZE_AXES, &axes)) {
        Shape shape = shape_unknown(x->rank - 1);
        return axes.count == 1 && !lenient ? infer_set_shape(in, out, &shape) : STATUS_OK;
    }
    if (axes.count == 0) {
        TRY(drop_unit_axes(in, x, ~0U, out));
        bool disputed =
            in->analysis && empty_squeeze_is_disputed(op) && infer_input(in, SQUEEZE_AXES) && out->rank != x->rank;
        return disputed ? infer_copy_shape(out, &(Meta){0}) : STATUS_OK;
    }

    AxisSet listed;
    TRY(infer_axis_set(in, axes, lenient && x->rank == 0 ? 1 : x->rank, &listed));
    if (lenient)
        return drop_unit_axes(in, x, listed, out);
    Shape kept = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis_set_has(listed, axis))
            TRY(infer_require(in, REQUIRE_EQUAL, x->dims[axis], DIM_ONE, "a squeezed dim and 1"));
        else
            shape_push(&kept, x->dims[axis]);
    }
    return infer_set_shape(in, out, &kept);
}

/* Where the new axes end up when each is inserted in turn. */
static Status sequential_axes(Infer *in, IntList axes, int rank, AxisSet *inserted)
{
    *inserted = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis;
        TRY(infer_axis(in, axes.items[i], rank + i + 1, &axis));
        AxisSet before = *inserted & ((1U << axis) - 1);
        *inserted = before | 1U << axis | (*inserted ^ before) << 1;
    }
    return STATUS_OK;
}

Status infer_unsqueeze(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[UNSQUEEZE_X];
    IntList axes;
    bool known = infer_constants(in, UNSQUEEZE_AXES, &axes);
    if (!x->ranked || axes.count < 0)
        return STATUS_OK;
    Shape shape = shape_unknown(x->rank + axes.count);
    if (!known || shape.rank > MAX_RANK)
        return infer_set_shape(in, out, &shape);

    AxisSet inserted;
    TRY(op->unsqueeze.sequential ? sequential_axes(in, axes, x->rank, &inserted)
                                 : infer_axis_set(in, axes, shape.rank, &inserted));
    if (__builtin_popcount(inserted) != axes.count)
        return REJECT(in, "an axis is listed twice");
    for (int axis = 0, taken = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis_set_has(inserted, axis) ? DIM_ONE : x->dims[taken++];
    return infer_set_shape(in, out, &shape);
}

Status infer_flatten(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[0];
    int64_t axis = op->along.axis;
    if (!x->ranked)
        return infer_set_shape(in, out, SHAPE(axis == 0 ? DIM_ONE : DIM_UNKNOWN, DIM_UNKNOWN));
    int split = x->rank;
    if (axis != x->rank)
        TRY(infer_axis(in, axis, x->rank, &split));
    Shape shape = meta_shape(x);
    Dim rows = dim_product(in->dims, shape.dims, split);
    Dim columns = dim_product(in->dims, shape.dims + split, x->rank - split);
    return infer_set_shape(in, out, SHAPE(rows, columns));
}

Status infer_merge_axes(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[0];
    if (!x->ranked)
        return STATUS_OK;
    if (x->rank == 0)
        return infer_set_shape(in, out, SHAPE(DIM_ONE));
    int first, last;
    TRY(infer_axis(in, op->merge_axes.first, x->rank, &first));
    TRY(infer_axis(in, op->merge_axes.last, x->rank, &last));
    if (first > last)
        return REJECT(in, "the first axis to merge, %d, comes after the last, %d", first, last);
    Shape shape = {0};
    shape_append(&shape, x->dims, first);
    shape_push(&shape, dim_product(in->dims, x->dims + first, last - first + 1));
    shape_append(&shape, x->dims + last + 1, x->rank - last - 1);
    return infer_set_shape(in, out, &shape);
}
