#include "kernels/cpu/fast/planes/windows.h"

#include <math.h>

#include "kernels/cpu/fast/chain.h"

typedef struct PlaneWork {
    const Simd *simd;
    const KernelCall *call;
    const PlaneLayout *layout;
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
    const PlaneLayout *layout = work->layout;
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
            planes_stage_one(layout, (const float *)x->data + plane / multiplier * input_size, staged);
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

static void run_planes(PlaneWork *work, Chain *chain, Term *result)
{
    const KernelCall *call = work->call;
    const Tensor *y = &call->outputs[0];
    work->patches = planes_patches(call->scratch, work->layout, 1);
    work->staged = workspaces_create(call->scratch, call->threads, work->layout->size + OVERRUN);
    if (chain_finish(chain, result, 2))
        work->epilogue = chain;
    parallel_ranges(call->threads, y->dims[0] * y->dims[1], 4 * work->layout->size, slide_over_planes, work);
    if (!work->epilogue)
        chain_run(chain);
}

void run_depthwise(const Simd *simd, const KernelCall *call, const PlaneLayout *layout)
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
    run_planes(&work, chain, chain_input(chain, &call->outputs[0]));
}

/* What each pixel of an average is divided by. */
static Tensor window_sizes(const KernelCall *call, const PlaneLayout *layout)
{
    const Tensor *y = &call->outputs[0];
    const WindowGeometry *window = &layout->window;
    bool with_padding = call->op->pool.count_include_pad;
    Tensor sizes = tensor_allocate(call->scratch, DTYPE_F32, y->dims + 2, y->rank - 2);
    float *size = sizes.data;
    for (int64_t row = 0; row < layout->y.output; row++) {
        int64_t height = window_extent(window, window->rank - 2, row, with_padding).divisor;
        for (int64_t column = 0; column < layout->x.output; column++)
            *size++ = (float)(height * window_extent(window, window->rank - 1, column, with_padding).divisor);
    }
    return sizes;
}

static bool every_window_has_pixels(const WindowGeometry *window)
{
    for (int axis = 0; axis < window->rank; axis++) {
        for (int64_t position = 0; position < window->output[axis]; position++) {
            if (window_extent(window, axis, position, false).count == 0)
                return false;
        }
    }
    return true;
}

static bool accepts_pool(const KernelCall *call)
{
    PlaneLayout layout;
    return !call_output(call, POOL_OUT_INDICES) && planes_describe(call, &layout) &&
           every_window_has_pixels(&layout.window);
}

static void run_pool(const Simd *simd, const KernelCall *call)
{
    PlaneLayout layout;
    planes_describe(call, &layout);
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
    run_planes(&work, chain, result);
}

const FastKernel fast_pool = {.accepts = accepts_pool, .run = run_pool};
