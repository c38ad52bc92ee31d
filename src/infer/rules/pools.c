/* Pools, and Col2Im, which adds up what such windows hold. */
#include "infer/rules/windows.h"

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
