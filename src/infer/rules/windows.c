/* Convolutions and pools. */
#include "infer/rules.h"
#include "op/optional.h"

/* A window along one spatial axis. */
typedef struct WindowAxis {
    Dim stride;
    Dim reach; /* from its first tap to its last */
    Dim pad_begin, pads;
} WindowAxis;

/* An empty list always passes. */
static Status check_list(Infer *in, const char *name, IntList list, int count, int64_t least)
{
    if (list.count && list.count != count)
        return REFUSE(in, "there are %d %s, not %d", list.count, name, count);
    for (int i = 0; i < list.count; i++)
        if (list.items[i] < least || list.items[i] > INT32_MAX)
            return REFUSE(in, "the %s are out of range", name);
    return STATUS_OK;
}

static Status check_window(Infer *in, const Window *window, int spatial_rank)
{
    if (spatial_rank < 1)
        return REFUSE(in, "the input has no spatial axes");
    TRY(check_list(in, "kernel sizes", window->kernel, spatial_rank, 1));
    TRY(check_list(in, "strides", window->strides, spatial_rank, 1));
    TRY(check_list(in, "dilations", window->dilations, spatial_rank, 1));
    return check_list(in, "pads", window->pads, 2 * spatial_rank, 0);
}

static WindowAxis window_axis(Infer *in, const Window *window, int spatial_rank, int axis, Dim kernel)
{
    Dim dilation = dim_constant(item_or(window->dilations, axis, 1));
    WindowAxis result = {
        .stride = dim_constant(item_or(window->strides, axis, 1)),
        .reach = dim_add(in->dims, dim_mul(in->dims, dim_sub(in->dims, kernel, DIM_ONE), dilation), DIM_ONE),
    };
    if (window->auto_pad == AUTO_PAD_NONE) {
        result.pad_begin = dim_constant(item_or(window->pads, axis, 0));
        result.pads = dim_constant(result.pad_begin.offset + item_or(window->pads, spatial_rank + axis, 0));
    }
    return result;
}

static bool pads_to_same(const Window *window)
{
    return window->auto_pad == AUTO_PAD_SAME_UPPER || window->auto_pad == AUTO_PAD_SAME_LOWER;
}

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

/* How many windows fit along |dim|. Unlike for Conv, ONNX Runtime does not insist that one does. */
static Status expect_windows(Infer *in, WindowAxis window, Dim dim, Dim *count)
{
    Dim padded = dim_add(in->dims, dim, window.pads);
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, window.reach, padded, "the window and the padded image"));
    *count = infer_ceil_div(in, dim_add(in->dims, dim_sub(in->dims, padded, window.reach), DIM_ONE), window.stride);
    return STATUS_OK;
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

static Status count_blocks(Infer *in, const Window *window, DimList image, DimList block, Dim *count)
{
    *count = DIM_ONE;
    for (int axis = 0; axis < image.count; axis++) {
        TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ONE, block.items[axis], "1 and the block's size"));
        Dim along;
        TRY(expect_windows(in, window_axis(in, window, image.count, axis, block.items[axis]), image.items[axis],
                           &along));
        *count = dim_mul(in->dims, *count, along);
    }
    return STATUS_OK;
}

Status infer_col2im(Infer *in, const Op *op, Meta *out)
{
    DimList image, block;
    if (!infer_elements(in, COL2IM_IMAGE, &image) || !infer_elements(in, COL2IM_BLOCK, &block))
        return STATUS_OK;
    if (image.count != block.count)
        return REFUSE(in, "the image has %d axes and the block %d", image.count, block.count);
    const Dim *x;
    Dim blocks;
    TRY(check_window(in, &op->pool.window, image.count));
    TRY(infer_ranked(in, COL2IM_X, 3, &x));
    TRY(count_blocks(in, &op->pool.window, image, block, &blocks));
    TRY(infer_expect(in, REQUIRE_EQUAL, x[2], blocks, "the columns and the blocks"));
    Dim taps = dim_product(in->dims, block.items, block.count);
    TRY(infer_expect(in, REQUIRE_DIVISIBLE, x[1], taps, "the rows and the block's elements"));
    Shape shape = *SHAPE(x[0], infer_proves_at_least(in, taps, 1) ? dim_floor_div(in->dims, x[1], taps) : DIM_UNKNOWN);
    shape_append(&shape, image.items, image.count);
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
    TRY(check_list(in, "output sizes", params->output_shape, listed, 0));
    TRY(check_list(in, "output paddings", params->output_padding, conv.rank - 2, 0));
    TRY(infer_require(in, REQUIRE_EQUAL, conv.x[1], conv.weights[0], "the channels of the input and the weights"));
    Shape shape = {conv.rank, {conv.x[0], dim_mul(in->dims, conv.weights[1], conv.groups)}};
    for (int axis = 2; axis < conv.rank; axis++)
        TRY(transposed_length(in, op, &conv, axis, &shape.dims[axis]));
    TRY(infer_expect_count(in, CONV_BIAS, shape.dims[1]));
    return infer_set_shape(in, out, &shape);
}

/* Runtimes pool an input that is shorter than the window, and round towards zero in doing so. */
static Dim pooled_length(Infer *in, const PoolParams *params, WindowAxis window, Dim dim)
{
    DimStore *dims = in->dims;
    if (pads_to_same(&params->window))
        return infer_ceil_div(in, dim, window.stride);
    Dim padded = dim_add(dims, dim, window.pads);
    Dim slack = dim_sub(dims, padded, window.reach);
    infer_recommend(in, REQUIRE_LESS_EQUAL, window.reach, padded);
    if (params->ceil_mode && !params->keeps_overhang) {
        Dim length = dim_add(dims, infer_ceil_div(in, slack, window.stride), DIM_ONE);
        Dim starts = infer_ceil_div(in, dim_add(dims, dim, window.pad_begin), window.stride);
        return dim_max(dims, dim_min(dims, length, starts), dim_sub(dims, length, DIM_ONE));
    }
    if (params->ceil_mode)
        slack = dim_add(dims, slack, dim_constant(window.stride.offset - 1));
    return dim_add(dims, dim_trunc_div(dims, slack, window.stride), DIM_ONE);
}

/* There is nothing to pool in an empty image, though there may be no images. */
static Status expect_filled_images(Infer *in, const Dim *x, int rank)
{
    for (int axis = 2; axis < rank && !dim_is(x[0], 0); axis++)
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, x[axis], "1 and the input's size"));
    return STATUS_OK;
}

static Status read_pool_input(Infer *in, const Window *window, const Dim **x)
{
    TRY(check_window(in, window, window->kernel.count));
    TRY(infer_ranked(in, 0, window->kernel.count + 2, x));
    return expect_filled_images(in, *x, window->kernel.count + 2);
}

Status infer_pool(Infer *in, const Op *op, Meta *out)
{
    const Window *window = &op->pool.window;
    const Dim *x;
    infer_set_type(in, POOL_OUT_INDICES, DTYPE_I64);
    if (op->kind == OP_LP_POOL && op->pool.p < 1)
        return REFUSE(in, "p is not positive");
    TRY(read_pool_input(in, window, &x));
    Shape shape = *SHAPE(x[0], x[1]);
    for (int axis = 0; axis < window->kernel.count; axis++) {
        WindowAxis along =
            window_axis(in, window, window->kernel.count, axis, dim_constant(window->kernel.items[axis]));
        Dim length = pooled_length(in, &op->pool, along, x[axis + 2]);
        shape_push(&shape, infer_unless_disputed(in, window_length_is_disputed(op, axis, -1), length));
    }
    TRY(infer_set_output(in, POOL_OUT_INDICES, DTYPE_I64, &shape));
    return infer_set_shape(in, out, &shape);
}

Status infer_global_pool(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    const Meta *x = in->inputs[0];
    if (!x->ranked)
        return STATUS_OK;
    if (x->rank < 2)
        return REFUSE(in, "the input has no channel axis");
    TRY(expect_filled_images(in, x->dims, x->rank));
    Shape shape = meta_shape(x);
    for (int axis = 2; axis < x->rank; axis++)
        shape.dims[axis] = DIM_ONE;
    return infer_set_shape(in, out, &shape);
}

Status infer_adaptive_pool(Infer *in, const Op *op, Meta *out)
{
    IntList sizes = op->pool.window.kernel;
    const Dim *x;
    TRY(read_pool_input(in, &op->pool.window, &x));
    Shape shape = *SHAPE(x[0], x[1]);
    for (int axis = 0; axis < sizes.count; axis++)
        shape_push(&shape, dim_constant(sizes.items[axis]));
    return infer_set_shape(in, out, &shape);
}
