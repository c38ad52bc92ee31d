#include "kernels/cpu/fast/planes/staging.h"

#include <string.h>

enum {
    MAX_GROWTH = 8, /* of each axis, beyond the free amounts */
    FREE_GROWTH = 256,
    FREE_FLOATS = 1 << 24,
    MAX_PARAMETER = 1 << 24, /* keeps the arithmetic here far from overflow */
};

static bool find_phases(const ImageAxis *axis, Phases *out)
{
    if (larger(larger(axis->kernel, axis->stride), larger(axis->dilation, axis->pad_begin)) > MAX_PARAMETER)
        return false;
    int64_t last_tap = (axis->kernel - 1) * axis->dilation;
    out->count = smaller(axis->stride, last_tap + 1);
    out->length = axis->output + last_tap / axis->stride;
    return axis->pad_begin >= 0 && out->length <= (MAX_GROWTH * axis->input + FREE_GROWTH) / out->count;
}

bool planes_describe(const KernelCall *call, PlaneLayout *out)
{
    const Tensor *x = &call->inputs[0];
    if (x->rank < 3 || x->rank > 4 || tensor_count(x) == 0)
        return false;
    out->window = window_geometry(call->op, x, call_input(call, CONV_WEIGHTS), &call->outputs[0]);
    out->y = image_axis(&out->window, out->window.rank - 2);
    out->x = image_axis(&out->window, out->window.rank - 1);
    if (out->window.kernel_size == 0 || !find_phases(&out->y, &out->y_phases) || !find_phases(&out->x, &out->x_phases))
        return false;
    out->size = out->y_phases.count * out->y_phases.length * out->x_phases.count * out->x_phases.length;
    out->taps = out->y.kernel * out->x.kernel;
    return out->size <= (MAX_GROWTH * MAX_GROWTH * tensor_count(x) + FREE_FLOATS) / (x->dims[0] * x->dims[1]);
}

static int64_t staged_offset(const PlaneLayout *layout, int64_t y_phase, int64_t x_phase, int64_t y, int64_t x)
{
    int64_t small_plane = y_phase * layout->x_phases.count + x_phase;
    return (small_plane * layout->y_phases.length + y) * layout->x_phases.length + x;
}

Patches planes_patches(Arena *arena, const PlaneLayout *layout, int64_t planes)
{
    const ImageAxis *y = &layout->y;
    const ImageAxis *x = &layout->x;
    int64_t *offsets = arena_buffer(arena, (size_t)(planes * layout->taps) * sizeof *offsets);
    for (int64_t tap = 0; tap < layout->taps; tap++) {
        int64_t down = tap / x->kernel * y->dilation;
        int64_t across = tap % x->kernel * x->dilation;
        offsets[tap] =
            staged_offset(layout, down % y->stride, across % x->stride, down / y->stride, across / x->stride);
    }
    for (int64_t tap = layout->taps; tap < planes * layout->taps; tap++)
        offsets[tap] = offsets[tap - layout->taps] + layout->size;
    return (Patches){.tap_offsets = offsets, .width = x->output, .row_stride = layout->x_phases.length};
}

/* The positions of one phase that hold pixels and not padding. */
typedef struct PixelRun {
    int64_t first, count, first_pixel;
} PixelRun;

static PixelRun pixels_of_phase(const ImageAxis *axis, Phases phases, int64_t phase)
{
    int64_t first = divide_up(larger(axis->pad_begin - phase, 0), axis->stride);
    int64_t end = divide_up(larger(axis->pad_begin + axis->input - phase, 0), axis->stride);
    return (PixelRun){first, smaller(end, phases.length) - first, first * axis->stride + phase - axis->pad_begin};
}

void planes_stage_one(const PlaneLayout *layout, const float *plane, float *staged)
{
    const ImageAxis *y = &layout->y;
    const ImageAxis *x = &layout->x;
    for (int64_t y_phase = 0; y_phase < layout->y_phases.count; y_phase++) {
        PixelRun rows = pixels_of_phase(y, layout->y_phases, y_phase);
        for (int64_t x_phase = 0; x_phase < layout->x_phases.count && rows.count > 0; x_phase++) {
            PixelRun columns = pixels_of_phase(x, layout->x_phases, x_phase);
            if (columns.count <= 0)
                continue;
            Matrix from = {plane + rows.first_pixel * x->input + columns.first_pixel, y->stride * x->input, x->stride};
            Tile to = {staged + staged_offset(layout, y_phase, x_phase, rows.first, columns.first),
                       layout->x_phases.length, rows.count, columns.count};
            copy_matrix(&from, &to);
        }
    }
}

typedef struct StagingWork {
    const PlaneLayout *layout;
    const float *planes;
    float *staged;
} StagingWork;

static void stage_planes(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const StagingWork *work = context;
    const PlaneLayout *layout = work->layout;
    for (int64_t plane = begin; plane < end; plane++) {
        float *staged = work->staged + plane * layout->size;
        memset(staged, 0, (size_t)layout->size * sizeof(float));
        planes_stage_one(layout, work->planes + plane * layout->y.input * layout->x.input, staged);
    }
}

const float *planes_stage_all(const KernelCall *call, const PlaneLayout *layout)
{
    const Tensor *x = &call->inputs[0];
    int64_t planes = x->dims[0] * x->dims[1];
    float *staged = arena_buffer(call->scratch, (size_t)(planes * layout->size + OVERRUN) * sizeof(float));
    fill_floats(staged + planes * layout->size, OVERRUN, 0);
    StagingWork work = {layout, x->data, staged};
    parallel_ranges(call->threads, planes, layout->size, stage_planes, &work);
    return staged;
}
