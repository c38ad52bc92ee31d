/* Convolution as a product of the weights with patches that are never written out in full. */
#include <string.h>

#include "kernels/cpu/fast/planewise.h"
#include "kernels/cpu/fast/product.h"

typedef struct StagingJob {
    const ImageLayout *layout;
    const float *planes;
    float *staged;
} StagingJob;

static void stage_planes(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const StagingJob *job = context;
    const ImageLayout *layout = job->layout;
    for (int64_t plane = begin; plane < end; plane++) {
        float *staged = job->staged + plane * layout->size;
        memset(staged, 0, (size_t)layout->size * sizeof(float));
        stage_plane(layout, job->planes + plane * layout->y.input * layout->x.input, staged);
    }
}

static const float *stage_images(const KernelCall *call, const ImageLayout *layout)
{
    const Tensor *x = &call->inputs[0];
    int64_t planes = x->dims[0] * x->dims[1];
    float *staged = arena_buffer(call->scratch, (size_t)(planes * layout->size + OVERRUN) * sizeof(float));
    fill_floats(staged + planes * layout->size, OVERRUN, 0);
    StagingJob job = {layout, x->data, staged};
    parallel_ranges(call->threads, planes, layout->size, stage_planes, &job);
    return staged;
}

static bool is_pointwise(const StagedAxis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->input == axis->output;
}

static void run_as_product(const Simd *simd, const KernelCall *call, const ImageLayout *layout)
{
    const Tensor *x = &call->inputs[0], *weights = &call->inputs[1], *y = &call->outputs[0];
    int64_t groups = call->op->conv.group, channels = weights->dims[1], filters = weights->dims[0] / groups;
    int64_t depth = channels * layout->taps, pixels = tensor_span(y, 2, y->rank);
    Product product = {
        .depth = depth,
        .a = {weights->data, depth, 1},
        .a_is_cold = true,
        .c = {y->data, pixels, filters, pixels},
        .row_starts = call_input(call, 2) ? call->inputs[2].data : NULL,
        .batches = WALK_START,
    };
    const float *images = is_pointwise(&layout->y) && is_pointwise(&layout->x) ? x->data : stage_images(call, layout);
    if (layout->taps == 1) {
        product.b = (Matrix){images, pixels, 1};
    } else {
        product.patches = image_patches(call->scratch, layout, channels);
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
    ImageLayout layout;
    return image_describe(call, &layout);
}

static void run_conv(const Simd *simd, const KernelCall *call)
{
    ImageLayout layout;
    image_describe(call, &layout);
    const Tensor *weights = &call->inputs[1];
    if (weights->dims[1] == 1 && weights->dims[0] / call->op->conv.group < TILE_ROWS)
        run_depthwise(simd, call, &layout);
    else
        run_as_product(simd, call, &layout);
}

const FastKernel fast_conv = {.accepts = accepts_conv, .run = run_conv, .fuses = true};
