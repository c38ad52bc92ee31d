#include "kernels/cpu/fast/image.h"

#include <string.h>

enum {
    MAX_GROWTH = 8, /* of each axis, beyond the free amounts */
    FREE_GROWTH = 256,
    FREE_FLOATS = 1 << 24,
    MAX_PARAMETER = 1 << 24, /* keeps the arithmetic here far from overflow */
};

static bool describe_axis(const WindowGeometry *window, int axis, StagedAxis *out)
{
    *out = (StagedAxis){
        .input = window->input[axis],
        .output = window->output[axis],
        .kernel = window->kernel[axis],
        .stride = window->strides[axis],
        .dilation = window->dilations[axis],
        .pad_begin = window->pads_begin[axis],
        .pad_end = window->pads_end[axis],
    };
    if (larger(larger(out->kernel, out->stride), larger(out->dilation, out->pad_begin)) > MAX_PARAMETER)
        return false;
    int64_t last_tap = (out->kernel - 1) * out->dilation;
    out->phases = smaller(out->stride, last_tap + 1);
    out->length = out->output + last_tap / out->stride;
    return out->pad_begin >= 0 && out->length <= (MAX_GROWTH * out->input + FREE_GROWTH) / out->phases;
}

ImageLayout image_layout(StagedAxis y, StagedAxis x)
{
    return (ImageLayout){y, x, y.phases * y.length * x.phases * x.length, y.kernel * x.kernel};
}

bool image_describe(const KernelCall *call, ImageLayout *out)
{
    const Tensor *x = &call->inputs[0];
    if (x->rank < 3 || x->rank > 4 || tensor_count(x) == 0)
        return false;
    WindowGeometry window = window_geometry(call->op, x, call_input(call, CONV_WEIGHTS), &call->outputs[0]);
    out->y = (StagedAxis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1, .phases = 1, .length = 1};
    if (window.kernel_size == 0 || !describe_axis(&window, window.rank - 1, &out->x) ||
        (window.rank == 2 && !describe_axis(&window, 0, &out->y)))
        return false;
    *out = image_layout(out->y, out->x);
    return out->size <= (MAX_GROWTH * MAX_GROWTH * tensor_count(x) + FREE_FLOATS) / (x->dims[0] * x->dims[1]);
}

static int64_t staged_offset(const ImageLayout *layout, int64_t y_phase, int64_t x_phase, int64_t y, int64_t x)
{
    return ((y_phase * layout->x.phases + x_phase) * layout->y.length + y) * layout->x.length + x;
}

Patches image_patches(Arena *arena, const ImageLayout *layout, int64_t planes)
{
    const StagedAxis *y = &layout->y;
    const StagedAxis *x = &layout->x;
    int64_t *offsets = arena_buffer(arena, (size_t)(planes * layout->taps) * sizeof *offsets);
    for (int64_t tap = 0; tap < layout->taps; tap++) {
        int64_t down = tap / x->kernel * y->dilation;
        int64_t across = tap % x->kernel * x->dilation;
        offsets[tap] =
            staged_offset(layout, down % y->stride, across % x->stride, down / y->stride, across / x->stride);
    }
    for (int64_t tap = layout->taps; tap < planes * layout->taps; tap++)
        offsets[tap] = offsets[tap - layout->taps] + layout->size;
    return (Patches){.tap_offsets = offsets, .width = x->output, .row_stride = x->length};
}

/* The positions of one phase that hold pixels and not padding. */
typedef struct PixelRun {
    int64_t first, count, first_pixel;
} PixelRun;

static PixelRun pixels_of_phase(const StagedAxis *axis, int64_t phase)
{
    int64_t first = divide_up(larger(axis->pad_begin - phase, 0), axis->stride);
    int64_t end = divide_up(larger(axis->pad_begin + axis->input - phase, 0), axis->stride);
    return (PixelRun){first, smaller(end, axis->length) - first, first * axis->stride + phase - axis->pad_begin};
}

void image_stage_plane(const ImageLayout *layout, const float *plane, float *staged)
{
    const StagedAxis *y = &layout->y;
    const StagedAxis *x = &layout->x;
    for (int64_t y_phase = 0; y_phase < y->phases; y_phase++) {
        PixelRun rows = pixels_of_phase(y, y_phase);
        for (int64_t x_phase = 0; x_phase < x->phases && rows.count > 0; x_phase++) {
            PixelRun columns = pixels_of_phase(x, x_phase);
            if (columns.count <= 0)
                continue;
            Matrix from = {plane + rows.first_pixel * x->input + columns.first_pixel, y->stride * x->input, x->stride};
            Tile to = {staged + staged_offset(layout, y_phase, x_phase, rows.first, columns.first), x->length,
                       rows.count, columns.count};
            copy_matrix(&from, &to);
        }
    }
}

typedef struct StagingWork {
    const ImageLayout *layout;
    const float *planes;
    float *staged;
} StagingWork;

static void stage_planes(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const StagingWork *work = context;
    const ImageLayout *layout = work->layout;
    for (int64_t plane = begin; plane < end; plane++) {
        float *staged = work->staged + plane * layout->size;
        memset(staged, 0, (size_t)layout->size * sizeof(float));
        image_stage_plane(layout, work->planes + plane * layout->y.input * layout->x.input, staged);
    }
}

const float *image_stage_all(const KernelCall *call, const ImageLayout *layout)
{
    const Tensor *x = &call->inputs[0];
    int64_t planes = x->dims[0] * x->dims[1];
    float *staged = arena_buffer(call->scratch, (size_t)(planes * layout->size + OVERRUN) * sizeof(float));
    fill_floats(staged + planes * layout->size, OVERRUN, 0);
    StagingWork work = {layout, x->data, staged};
    parallel_ranges(call->threads, planes, layout->size, stage_planes, &work);
    return staged;
}

void fill_floats(float *to, int64_t count, float value)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = value;
}
