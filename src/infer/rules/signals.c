/* Fourier transforms, windows and mel filters. */
#include "infer/rules.h"

/* The number in an operand that has just one. */
static Status read_number(Infer *in, int operand, Dim *number)
{
    TRY(infer_expect_count(in, operand, DIM_ONE));
    *number = meta_constant_count(in->inputs[operand]) == 1 ? infer_element(in, operand, 0) : DIM_UNKNOWN;
    return STATUS_OK;
}

/* Of a transform of that length. */
static Dim count_bins(Infer *in, Dim length, bool onesided)
{
    if (!onesided || dim_is_unknown(length))
        return length;
    return dim_add(in->dims, dim_floor_div(in->dims, length, dim_constant(2)), DIM_ONE);
}

static Status expect_real_or_complex(Infer *in, Dim parts)
{
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, parts, "1 and the parts of a number"));
    return infer_expect(in, REQUIRE_LESS_EQUAL, parts, dim_constant(2), "the parts of a number and 2");
}

static Status transformed_length(Infer *in, const FourierParams *params, Dim dim, Dim *result)
{
    Dim length = dim;
    if (infer_input(in, DFT_LENGTH))
        TRY(read_number(in, DFT_LENGTH, &length));
    else if (params->inverse && params->onesided)
        length = dim_mul(in->dims, dim_sub(in->dims, dim, DIM_ONE), dim_constant(2));
    if (!dim_is_unknown(length) && (infer_input(in, DFT_LENGTH) || params->onesided))
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, length, "1 and the transform's length"));
    *result = count_bins(in, length, params->onesided && !params->inverse);
    return STATUS_OK;
}

Status infer_dft(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[DFT_X];
    if (!x->ranked)
        return STATUS_OK;
    if (x->rank < 2)
        return REFUSE(in, "the input has no signal axis");
    TRY(expect_real_or_complex(in, x->dims[x->rank - 1]));
    Dim given_axis = dim_constant(-2);
    if (infer_input(in, DFT_AXIS))
        TRY(read_number(in, DFT_AXIS, &given_axis));
    Shape shape = shape_unknown(x->rank);
    if (!dim_is_unknown(given_axis) && dim_is_constant(given_axis)) {
        int axis;
        TRY(infer_axis(in, given_axis.offset, x->rank, &axis));
        if (axis == x->rank - 1)
            return REFUSE(in, "the last axis holds the parts of a number, not a signal");
        shape = meta_shape(x);
        TRY(transformed_length(in, &op->fourier, x->dims[axis], &shape.dims[axis]));
    }
    shape.dims[x->rank - 1] = dim_constant(op->fourier.inverse && op->fourier.onesided ? 1 : 2);
    return infer_set_shape(in, out, &shape);
}

static Status read_frame_length(Infer *in, Dim signal_length, Dim *length)
{
    const Meta *window = infer_input(in, STFT_WINDOW);
    *length = signal_length;
    if (window && window->ranked && window->rank != 1)
        return REFUSE(in, "the window is not a vector");
    if (window)
        *length = window->ranked ? window->dims[0] : DIM_UNKNOWN;
    if (infer_input(in, STFT_LENGTH))
        TRY(read_number(in, STFT_LENGTH, length));
    if (dim_is_unknown(*length))
        return STATUS_OK;
    TRY(infer_expect_shape(in, STFT_WINDOW, SHAPE(*length)));
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, *length, "1 and the frame's length"));
    return infer_require(in, REQUIRE_LESS_EQUAL, *length, signal_length, "the lengths of a frame and the signal");
}

Status infer_stft(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[STFT_SIGNAL];
    if (!x->ranked)
        return infer_set_shape(in, out, SHAPE(DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN, dim_constant(2)));
    if (x->rank != 2 && x->rank != 3)
        return REFUSE(in, "the signal has %d axes", x->rank);
    if (x->rank == 3)
        TRY(expect_real_or_complex(in, x->dims[2]));
    Dim length, step, frames = DIM_UNKNOWN;
    TRY(read_frame_length(in, x->dims[1], &length));
    TRY(read_number(in, STFT_STEP, &step));
    if (!dim_is_unknown(step))
        TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ONE, step, "1 and the step"));
    if (!dim_is_unknown(step) && !dim_is_unknown(length) && infer_proves_at_least(in, step, 1))
        frames = dim_add(in->dims, dim_floor_div(in->dims, dim_sub(in->dims, x->dims[1], length), step), DIM_ONE);
    Dim bins = count_bins(in, length, op->fourier.onesided);
    return infer_set_shape(in, out, SHAPE(x->dims[0], frames, bins, dim_constant(2)));
}

Status infer_cosine_window(Infer *in, const Op *op, Meta *out)
{
    Dim size;
    out->dtype = op->cosine_window.dtype;
    TRY(read_number(in, COSINE_WINDOW_SIZE, &size));
    return infer_set_shape(in, out, SHAPE(size));
}

Status infer_mel_weights(Infer *in, const Op *op, Meta *out)
{
    Dim bands, length;
    out->dtype = op->cast.to;
    TRY(read_number(in, MEL_BANDS, &bands));
    TRY(read_number(in, MEL_DFT_LENGTH, &length));
    for (int i = MEL_SAMPLE_RATE; i <= MEL_HIGHEST; i++)
        TRY(infer_expect_count(in, i, DIM_ONE));
    if (!dim_is_unknown(length))
        TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ZERO, length, "0 and the transform's length"));
    return infer_set_shape(in, out, SHAPE(count_bins(in, length, true), bands));
}
