/* Operators whose outputs' sizes depend on the data. */
#include "infer/rules.h"

static void assume_at_most(Infer *in, Dim size, Dim limit)
{
    if (in->analysis && in->analysis->options.learn_facts && !dim_is_unknown(size))
        dim_assume_less_equal(in->dims, size, limit);
}

Status infer_non_zero(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    const Meta *x = in->inputs[0];
    out->dtype = DTYPE_I64;
    Dim rank = infer_unless_disputed(in, !x->ranked || non_zero_rows_are_disputed(x->rank), dim_constant(x->rank));
    Dim found = infer_output_symbol(in, 1);
    if (x->ranked)
        assume_at_most(in, found, infer_count(in, x));
    return infer_set_shape(in, out, SHAPE(rank, found));
}

/* The input's shape, or that of a vector, with a new size along the axis. |length| is the old one. */
static Status select_along(Infer *in, const OptionalAxisParams *params, Meta *out, Dim *length, Dim *selected)
{
    const Meta *x = in->inputs[0];
    int axis = 0;
    *length = *selected = DIM_UNKNOWN;
    if (!x->ranked)
        return params->has_axis ? STATUS_OK : infer_set_shape(in, out, SHAPE(DIM_UNKNOWN));
    Shape shape = meta_shape(x);
    if (params->has_axis)
        TRY(infer_axis(in, params->axis, x->rank, &axis));
    else
        shape = (Shape){1, {infer_count(in, x)}};
    *length = shape.dims[axis];
    *selected = shape.dims[axis] = infer_output_symbol(in, axis);
    assume_at_most(in, *selected, *length);
    return infer_set_shape(in, out, &shape);
}

Status infer_compress(Infer *in, const Op *op, Meta *out)
{
    Dim length, selected;
    return select_along(in, &op->optional_axis, out, &length, &selected);
}

Status infer_unique(Infer *in, const Op *op, Meta *out)
{
    Dim length, selected;
    for (int i = UNIQUE_OUT_FIRSTS; i < in->output_count; i++)
        infer_set_type(in, i, DTYPE_I64);
    TRY(select_along(in, &op->optional_axis, out, &length, &selected));
    TRY(infer_set_output(in, UNIQUE_OUT_FIRSTS, DTYPE_I64, SHAPE(selected)));
    TRY(infer_set_output(in, UNIQUE_OUT_INVERSE, DTYPE_I64, SHAPE(length)));
    return infer_set_output(in, UNIQUE_OUT_COUNTS, DTYPE_I64, SHAPE(selected));
}

/* Boxes are [batch, count, 4] and scores [batch, classes, count]. */
static Status check_detections(Infer *in, Dim *batch)
{
    const Dim *scores;
    TRY(infer_ranked(in, NMS_SCORES, 3, &scores));
    *batch = scores[0];
    return infer_expect_shape(in, NMS_BOXES, SHAPE(scores[0], scores[2], dim_constant(4)));
}

Status infer_non_max_suppression(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    Dim batch;
    out->dtype = DTYPE_I64;
    TRY(check_detections(in, &batch));
    for (int i = NMS_MOST_KEPT; i <= NMS_SCORE_THRESHOLD; i++)
        TRY(infer_expect_count(in, i, DIM_ONE));
    return infer_set_shape(in, out, SHAPE(DIM_UNKNOWN, dim_constant(3)));
}

Status infer_multiclass_nms(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    Dim batch;
    infer_set_type(in, NMS_OUT_INDICES, DTYPE_I32);
    infer_set_type(in, NMS_OUT_COUNTS, DTYPE_I32);
    TRY(check_detections(in, &batch));
    TRY(infer_set_output(in, NMS_OUT_INDICES, DTYPE_I32, SHAPE(DIM_UNKNOWN, DIM_ONE)));
    TRY(infer_set_output(in, NMS_OUT_COUNTS, DTYPE_I32, SHAPE(batch)));
    return infer_set_shape(in, out, SHAPE(DIM_UNKNOWN, dim_constant(6)));
}

Status infer_viterbi(Infer *in, const Op *op, Meta *out)
{
    const Dim *x;
    infer_set_type(in, VITERBI_OUT_PATHS, DTYPE_I64);
    TRY(infer_ranked(in, VITERBI_EMISSIONS, 3, &x));
    Dim fewest_tags = dim_constant(op->viterbi.has_boundary_tags ? 2 : 1);
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, fewest_tags, x[2], "the tags needed and the tags given"));
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, x[1], "1 and the length"));
    TRY(infer_expect_shape(in, VITERBI_TRANSITIONS, SHAPE(x[2], x[2])));
    TRY(infer_expect_count(in, VITERBI_LENGTHS, x[0]));
    TRY(infer_set_output(in, VITERBI_OUT_PATHS, DTYPE_I64, SHAPE(x[0], DIM_UNKNOWN)));
    return infer_set_shape(in, out, SHAPE(x[0]));
}
