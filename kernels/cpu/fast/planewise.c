#include "kernels/cpu/fast/planewise.h"

#include <math.h>

#include "kernels/cpu/fast/chain.h"

typedef struct PlaneWork {
    const Simd *simd;
    const KernelCall *call;
    const ImageLayout *layout;
    const float *weights;  /* NULL to take the maximum */
    int64_t weight_stride; /* between channels */
    const float *bias;     /* may be NULL */
    const Chain *epilogue; /* may be NULL */
    Patches patches;
    Workspaces staged;
} PlaneWork;

static void slide_over_planes(const void *context, int64_t begin, int64_t end, int worker)
{
    const PlaneWork *work = context;
    const ImageLayout *layout = work->layout;
    const Tensor *x = &work->call->inputs[0];
    const Tensor *y = &work->call->outputs[0];
    int64_t input_size = layout->y.input * layout->x.input;
    int64_t output_size = layout->y.output * layout->x.output;
    int64_t channels = y->dims[1];
    int64_t multiplier = channels / x->dims[1];
    float *staged = workspace(work->staged, worker);
    fill_floats(staged, layout->size + OVERRUN, work->weights ? 0 : -INFINITY);
    Patches image = work->patches;
    image.data = staged;
    for (int64_t plane = begin; plane < end; plane++) {
        int64_t channel = plane % channels;
        if (plane == begin || plane % multiplier == 0)
            image_stage_plane(layout, (const float *)x->data + plane / multiplier * input_size, staged);
        Tile out = {(float *)y->data + plane * output_size, layout->x.output, layout->y.output, layout->x.output};
        if (work->weights)
            work->simd->weigh_windows(&image, work->weights + channel * work->weight_stride, layout->taps,
                                      work->bias ? work->bias[channel] : 0, &out);
        else
            work->simd->max_windows(&image, layout->taps, &out);
        if (work->epilogue)
            chain_apply(work->epilogue, plane, 1, 0, output_size);
    }
}

static void run_job(PlaneWork *work, Chain *chain, Term *result)
{
    const KernelCall *call = work->call;
    const Tensor *y = &call->outputs[0];
    work->patches = image_patches(call->scratch, work->layout, 1);
    work->staged = workspaces_create(call->scratch, call->threads, work->layout->size + OVERRUN);
    if (chain_finish(chain, result, 2))
        work->epilogue = chain;
    parallel_ranges(call->threads, y->dims[0] * y->dims[1], 4 * work->layout->size, slide_over_planes, work);
    if (!work->epilogue)
        chain_run(chain);
}

void run_depthwise(const Simd *simd, const KernelCall *call, const ImageLayout *layout)
{
    PlaneWork work = {
        .simd = simd,
        .call = call,
        .layout = layout,
        .weights = call->inputs[CONV_WEIGHTS].data,
        .weight_stride = layout->taps,
        .bias = call_input(call, CONV_BIAS) ? call->inputs[CONV_BIAS].data : NULL,
    };
    Chain *chain = chain_create(simd, call);
    run_job(&work, chain, chain_input(chain, &call->outputs[0]));
}

static int64_t taps_counted(const StagedAxis *axis, int64_t position, bool with_padding)
{
    int64_t low = with_padding ? -axis->pad_begin : 0;
    int64_t high = axis->input + (with_padding ? axis->pad_end : 0);
    int64_t count = 0;
    for (int64_t tap = 0; tap < axis->kernel; tap++) {
        int64_t pixel = position * axis->stride - axis->pad_begin + tap * axis->dilation;
        count += pixel >= low && pixel < high;
    }
    return count;
}

/* What each pixel of an average is divided by. */
static Tensor window_sizes(const KernelCall *call, const ImageLayout *layout)
{
    const Tensor *y = &call->outputs[0];
    bool with_padding = call->op->pool.count_include_pad;
    Tensor sizes = tensor_allocate(call->scratch, DTYPE_F32, y->dims + 2, y->rank - 2);
    float *size = sizes.data;
    for (int64_t row = 0; row < layout->y.output; row++) {
        int64_t height = taps_counted(&layout->y, row, with_padding);
        for (int64_t column = 0; column < layout->x.output; column++)
            *size++ = (float)(height * taps_counted(&layout->x, column, with_padding));
    }
    return sizes;
}

static bool every_window_has_pixels(const StagedAxis *axis)
{
    for (int64_t position = 0; position < axis->output; position++) {
        if (taps_counted(axis, position, false) == 0)
            return false;
    }
    return true;
}

static bool accepts_pool(const KernelCall *call)
{
    ImageLayout layout;
    return !call_output(call, POOL_OUT_INDICES) && image_describe(call, &layout) &&
           every_window_has_pixels(&layout.y) && every_window_has_pixels(&layout.x);
}

static void run_pool(const Simd *simd, const KernelCall *call)
{
    ImageLayout layout;
    image_describe(call, &layout);
    PlaneWork work = {.simd = simd, .call = call, .layout = &layout};
    Chain *chain = chain_create(simd, call);
    Term *result = chain_input(chain, &call->outputs[0]);
    if (call->op->kind == OP_AVERAGE_POOL) {
        float *ones = arena_buffer(call->scratch, (size_t)layout.taps * sizeof *ones);
        fill_floats(ones, layout.taps, 1);
        work.weights = ones;
        Tensor sizes = window_sizes(call, &layout);
        result = chain_map(chain, MAP_DIV, result, chain_input(chain, &sizes), NULL);
    }
    run_job(&work, chain, result);
}

const FastKernel fast_pool = {.accepts = accepts_pool, .run = run_pool};
