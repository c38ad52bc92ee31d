/* Convolution as a product of the weights with patches that are never written out in full. */
#include "kernels/cpu/fast/planes/windows.h"
#include "kernels/cpu/fast/product.h"

static bool is_pointwise(const ImageAxis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->input == axis->output;
}

static void run_as_product(const Simd *simd, const KernelCall *call, const PlaneLayout *layout)
{
    const Tensor *x = &call->inputs[CONV_X];
    const Tensor *weights = &call->inputs[CONV_WEIGHTS];
    const Tensor *y = &call->outputs[0];
    int64_t groups = call->op->conv.group;
    int64_t channels = weights->dims[1];
    int64_t filters = weights->dims[0] / groups;
    int64_t depth = channels * layout->taps;
    int64_t pixels = tensor_span(y, 2, y->rank);
    Product product = {
        .depth = depth,
        .a = {weights->data, depth, 1},
        .c = {y->data, pixels, filters, pixels},
        .c_batch_stride = filters * pixels,
        .row_starts = call_input(call, CONV_BIAS) ? call->inputs[CONV_BIAS].data : NULL,
        .batches = WALK_START,
    };
    const float *images =
        is_pointwise(&layout->y) && is_pointwise(&layout->x) ? x->data : planes_stage_all(call, layout);
    if (layout->taps == 1) {
        product.b = (Matrix){images, pixels, 1};
    } else {
        product.patches = planes_patches(call->scratch, layout, channels);
        product.patches.data = images;
    }
    walk_append(&product.batches, x->dims[0], 0, x->dims[1] * layout->size, 0);
    walk_append(&product.batches, groups, filters * depth, channels * layout->size, filters);

    Chain *chain = chain_create(simd, call);
    if (chain_finish(chain, chain_input(chain, y), 2))
        product.epilogue = chain;
    product_run(simd, call->threads, call->scratch, &product);
    if (!product.epilogue)
        chain_run(chain);
}

static bool accepts_conv(const KernelCall *call)
{
    PlaneLayout layout;
    return planes_describe(call, &layout);
}

static void run_conv(const Simd *simd, const KernelCall *call)
{
    PlaneLayout layout;
    planes_describe(call, &layout);
    const Tensor *weights = &call->inputs[CONV_WEIGHTS];
    if (weights->dims[1] == 1 && weights->dims[0] / call->op->conv.group < TILE_ROWS)
        run_depthwise(simd, call, &layout);
    else
        run_as_product(simd, call, &layout);
}

const FastKernel fast_conv = {.accepts = accepts_conv, .run = run_conv, .fuses = true};
