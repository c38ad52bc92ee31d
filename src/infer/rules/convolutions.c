/* Convolutions: plain, deformable and transposed. */
#include "infer/rules/windows.h"
#include "op/optional.h"

/* The dims of a convolution's input and weights, which have one rank. It is 0 when neither tells it. */
typedef struct ConvOperands {
    int rank;
    const Dim *x, *weights;
    Dim groups;
} ConvOperands;

static Status read_conv_operands(Infer *in, const ConvParams *params, int weights, ConvOperands *conv)
{
    const Meta *ranked = in->inputs[weights]->ranked ? in->inputs[weights] : in->inputs[CONV_X];
    *conv = (ConvOperands){.groups = dim_constant(params->group)};
    if (!ranked->ranked)
        return STATUS_OK;
    if (params->group < 1)
        return REFUSE(in, "there are no groups");
    TRY(check_window(in, &params->window, ranked->rank - 2));
    TRY(infer_ranked(in, CONV_X, ranked->rank, &conv->x));
    TRY(infer_ranked(in, weights, ranked->rank, &conv->weights));
    TRY(infer_expect(in, REQUIRE_DIVISIBLE, conv->weights[0], conv->groups, "the weights and the groups"));
    for (int axis = 2; axis < ranked->rank; axis++) {
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, conv->weights[axis], "1 and the kernel's size"));
        if (params->window.kernel.count)
            TRY(infer_require(in, REQUIRE_EQUAL, dim_constant(params->window.kernel.items[axis - 2]),
                              conv->weights[axis], "the stated kernel and the weights"));
    }
    conv->rank = ranked->rank;
    return STATUS_OK;
}

Status infer_convolution(Infer *in, const ConvParams *params, int weights, Meta *out)
{
    DimStore *dims = in->dims;
    ConvOperands conv;
    TRY(read_conv_operands(in, params, weights, &conv));
    if (!conv.rank)
        return STATUS_OK;
    TRY(infer_require(in, REQUIRE_EQUAL, conv.x[1], dim_mul(dims, conv.weights[1], conv.groups),
                      "the channels of the input and the weights"));
    Shape shape = *SHAPE(conv.x[0], conv.weights[0]);
    for (int axis = 2; axis < conv.rank; axis++) {
        WindowAxis window = window_axis(in, &params->window, conv.rank - 2, axis - 2, conv.weights[axis]);
        Dim starts = conv.x[axis];
        if (!pads_to_same(&params->window)) {
            Dim padded = dim_add(dims, conv.x[axis], window.pads);
            TRY(infer_require(in, REQUIRE_LESS_EQUAL, window.reach, padded, "the kernel and the padded input"));
            starts = dim_add(dims, dim_sub(dims, padded, window.reach), DIM_ONE);
        }
        shape_push(&shape, infer_ceil_div(in, starts, window.stride));
    }
    return infer_set_shape(in, out, &shape);
}

Status infer_conv(Infer *in, const Op *op, Meta *out)
{
    if (out->dtype == DTYPE_UNKNOWN)
        out->dtype = in->inputs[CONV_WEIGHTS]->dtype;
    TRY(infer_convolution(in, &op->conv, CONV_WEIGHTS, out));
    return out->ranked ? infer_expect_count(in, CONV_BIAS, out->dims[1]) : STATUS_OK;
}

/* Each position of the output has its offsets, so they tell its size. */
Status infer_deform_conv(Infer *in, const Op *op, Meta *out)
{
    DimStore *dims = in->dims;
    ConvOperands conv;
    if (op->conv.offset_group < 1)
        return REFUSE(in, "there are no groups of offsets");
    TRY(read_conv_operands(in, &op->conv, DEFORM_WEIGHTS, &conv));
    if (!conv.rank)
        return STATUS_OK;
    const Dim *offsets;
    Dim groups = dim_constant(op->conv.offset_group);
    TRY(infer_ranked(in, DEFORM_OFFSETS, conv.rank, &offsets));
    TRY(infer_expect(in, REQUIRE_EQUAL, conv.x[1], dim_mul(dims, conv.weights[1], conv.groups),
                     "the channels of the input and the weights"));
    TRY(infer_expect(in, REQUIRE_DIVISIBLE, conv.x[1], groups, "the channels and the groups of offsets"));
    Shape per_tap = {conv.rank, {conv.x[0], dim_mul(dims, groups, dim_product(dims, conv.weights + 2, conv.rank - 2))}};
    for (int axis = 2; axis < conv.rank; axis++) {
        WindowAxis window = window_axis(in, &op->conv.window, conv.rank - 2, axis - 2, conv.weights[axis]);
        TRY(expect_windows(in, window, conv.x[axis], &per_tap.dims[axis]));
    }
    TRY(infer_expect_shape(in, DEFORM_MASK, &per_tap));
    per_tap.dims[1] = dim_mul(dims, per_tap.dims[1], dim_constant(conv.rank - 2));
    TRY(infer_expect_shape(in, DEFORM_OFFSETS, &per_tap));
    TRY(infer_expect_count(in, DEFORM_BIAS, conv.weights[0]));
    Shape shape = *SHAPE(conv.x[0], conv.weights[0]);
    shape_append(&shape, offsets + 2, conv.rank - 2);
    return infer_set_shape(in, out, &shape);
}

static Status transposed_length(Infer *in, const Op *op, const ConvOperands *conv, int axis, Dim *length)
{
    const ConvParams *params = &op->conv;
    int64_t kernel = dim_is_constant(conv->weights[axis]) ? conv->weights[axis].offset : -1;
    DimStore *dims = in->dims;
    WindowAxis window = window_axis(in, &params->window, conv->rank - 2, axis - 2, conv->weights[axis]);
    Dim overlap = dim_sub(dims, window.reach, window.stride);
    overlap = dim_add(dims, overlap, dim_constant(item_or(params->output_padding, axis - 2, 0)));
    Dim stretched = dim_mul(dims, conv->x[axis], window.stride);
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, stretched, dim_constant(BEYOND_ANY_SIZE), "the strided input's sizes"));
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, window.reach, dim_constant(BEYOND_ANY_SIZE), "the kernel's sizes"));
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, conv->x[axis], "1 and the input's size"));
    if (params->output_shape.count)
        *length = dim_constant(params->output_shape.items[params->output_shape.count - conv->rank + axis]);
    else if (pads_to_same(&params->window))
        *length = infer_unless_disputed(in, window_length_is_disputed(op, axis - 2, kernel), stretched);
    else
        *length = dim_add(dims, stretched, dim_sub(dims, overlap, window.pads));
    return STATUS_OK;
}

Status infer_conv_transpose(Infer *in, const Op *op, Meta *out)
{
    const ConvParams *params = &op->conv;
    ConvOperands conv;
    TRY(read_conv_operands(in, params, CONV_WEIGHTS, &conv));
    if (!conv.rank)
        return STATUS_OK;
    int listed = params->output_shape.count == conv.rank ? conv.rank : conv.rank - 2;
    TRY(check_window_list(in, "output sizes", params->output_shape, listed, 0));
    TRY(check_window_list(in, "output paddings", params->output_padding, conv.rank - 2, 0));
    TRY(infer_require(in, REQUIRE_EQUAL, conv.x[1], conv.weights[0], "the channels of the input and the weights"));
    Shape shape = {conv.rank, {conv.x[0], dim_mul(in->dims, conv.weights[1], conv.groups)}};
    for (int axis = 2; axis < conv.rank; axis++)
        TRY(transposed_length(in, op, &conv, axis, &shape.dims[axis]));
    TRY(infer_expect_count(in, CONV_BIAS, shape.dims[1]));
    return infer_set_shape(in, out, &shape);
}
