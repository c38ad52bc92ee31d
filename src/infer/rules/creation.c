/* Operators that make a tensor from sizes, or sizes from a tensor. */
#include <math.h>

#include "infer/rules.h"
#include "op/geometry.h"

Status infer_shape(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[0];
    int begin, end;
    shape_op_range(&op->shape, x->rank, &begin, &end);
    out->dtype = op->shape.dtype == DTYPE_UNKNOWN ? DTYPE_I64 : op->shape.dtype;
    return infer_set_shape(in, out, SHAPE(x->ranked ? dim_constant(end - begin) : DIM_UNKNOWN));
}

Status infer_size(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = DTYPE_I64;
    return infer_set_shape(in, out, SCALAR_SHAPE);
}

Status infer_pack(Infer *in, const Op *op, Meta *out)
{
    out->dtype = op->cast.to;
    for (int i = 0; i < in->input_count; i++)
        TRY(infer_expect_count(in, i, DIM_ONE));
    return infer_set_shape(in, out, SHAPE(dim_constant(in->input_count)));
}

static Status shape_from_operand(Infer *in, int operand, Meta *out)
{
    DimList sizes;
    if (!infer_elements(in, operand, &sizes))
        return STATUS_OK;
    Shape shape = {0};
    shape_append(&shape, sizes.items, sizes.count);
    return infer_set_shape(in, out, &shape);
}

Status infer_constant_of_shape(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = in->inputs[FILL_VALUE]->dtype;
    TRY(infer_expect_count(in, FILL_VALUE, DIM_ONE));
    return shape_from_operand(in, FILL_SHAPE, out);
}

static Status float_range_length(Infer *in, Dim *length)
{
    double values[RANGE_DELTA + 1];
    for (int i = RANGE_START; i <= RANGE_DELTA; i++) {
        if (!in->inputs[i]->constant)
            return STATUS_OK;
        values[i] = tensor_get_float(in->inputs[i]->constant, 0);
    }
    double steps = ceil((values[RANGE_LIMIT] - values[RANGE_START]) / values[RANGE_DELTA]);
    if (values[RANGE_DELTA] == 0 || !(steps < (double)BEYOND_ANY_SIZE))
        return REFUSE(in, "the range has no end");
    bool disputed = range_length_is_disputed(in->inputs[RANGE_START]->dtype, values[RANGE_START], values[RANGE_LIMIT],
                                             values[RANGE_DELTA]);
    *length = infer_unless_disputed(in, disputed, dim_constant(steps > 0 ? (int64_t)steps : 0));
    return STATUS_OK;
}

static Status integer_range_length(Infer *in, Dim *length)
{
    Dim span = dim_sub(in->dims, infer_element(in, RANGE_LIMIT, 0), infer_element(in, RANGE_START, 0));
    Dim step = infer_element(in, RANGE_DELTA, 0);
    if (dim_is(step, 0))
        return REJECT(in, "the step is 0");
    Bounds range = dim_bounds(in->dims, step);
    if (range.low < 0 && range.high > 0)
        return STATUS_OK;
    if (range.low < 0) {
        span = dim_sub(in->dims, DIM_ZERO, span);
        step = dim_sub(in->dims, DIM_ZERO, step);
    }
    *length = dim_max(in->dims, infer_ceil_div(in, span, step), DIM_ZERO);
    return STATUS_OK;
}

Status infer_range(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    bool scalars = true;
    for (int i = RANGE_START; i <= RANGE_DELTA; i++) {
        TRY(infer_expect_count(in, i, DIM_ONE));
        scalars &= meta_constant_count(in->inputs[i]) == 1 && in->inputs[i]->dtype == out->dtype;
    }
    Dim length = DIM_UNKNOWN;
    if (scalars && dtype_is_float(out->dtype))
        TRY(float_range_length(in, &length));
    else if (scalars && dtype_is_integer(out->dtype))
        TRY(integer_range_length(in, &length));
    return infer_set_shape(in, out, SHAPE(length));
}

Status infer_eye_like(Infer *in, const Op *op, Meta *out)
{
    if (op->eye.dtype != DTYPE_UNKNOWN)
        out->dtype = op->eye.dtype;
    const Dim *x;
    TRY(infer_ranked(in, 0, 2, &x));
    return infer_set_shape(in, out, SHAPE(x[0], x[1]));
}

Status infer_one_hot(Infer *in, const Op *op, Meta *out)
{
    const Meta *indices = in->inputs[ONE_HOT_INDICES];
    const Meta *depth = in->inputs[ONE_HOT_DEPTH];
    out->dtype = in->inputs[ONE_HOT_VALUES]->dtype;
    TRY(infer_expect_count(in, ONE_HOT_DEPTH, DIM_ONE));
    TRY(infer_expect_count(in, ONE_HOT_VALUES, dim_constant(2)));
    if (!indices->ranked)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, op->along.axis, indices->rank + 1, &axis));
    bool known = meta_constant_count(depth) == 1 && (depth->constant || depth->contents);
    Shape shape = {0};
    shape_append(&shape, indices->dims, axis);
    shape_push(&shape, known ? infer_element(in, ONE_HOT_DEPTH, 0) : DIM_UNKNOWN);
    shape_append(&shape, indices->dims + axis, indices->rank - axis);
    return infer_set_shape(in, out, &shape);
}

Status infer_random(Infer *in, const Op *op, Meta *out)
{
    out->dtype = op->random.dtype;
    return shape_from_operand(in, RANDOM_DIMS, out);
}

Status infer_random_like(Infer *in, const Op *op, Meta *out)
{
    if (op->random.dtype != DTYPE_UNKNOWN)
        out->dtype = op->random.dtype;
    return infer_copy_shape(out, in->inputs[0]);
}

Status infer_multinomial(Infer *in, const Op *op, Meta *out)
{
    const Dim *logits;
    out->dtype = op->random.dtype;
    TRY(infer_ranked(in, REAL_X, 2, &logits));
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, logits[1], "1 and the number of classes"));
    return infer_set_shape(in, out, SHAPE(logits[0], dim_constant(op->random.sample_size)));
}
