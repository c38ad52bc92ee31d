/* Describes a Conv or a ConvTranspose as sweeps, and packs their weights. */
#include <string.h>

#include "kernels/cpu/fast/images/sweep.h"

enum {
    CHANNELS_TOGETHER = 16 /* packed at a time, so that whole cache lines of each filter are used */
};

/* Where a sweep's weights lie among those of the operator. Filter f of a group is at
 * (f % period) * filter_stride + f / period, since a sweep may take a row of taps as further filters. */
typedef struct WeightView {
    const LooseFloat *data;
    int64_t period, channels;
    int64_t group_stride, filter_stride, channel_stride, tap_row_stride, tap_stride;
} WeightView;

typedef struct Packing {
    const Sweep *sweep;
    WeightView view;
    float *packed;
} Packing;

/* |to| is the filter's column in a panel. */
static void pack_filter(const Packing *packing, const LooseFloat *from, int64_t channels, float *to, int64_t width)
{
    const WeightView view = packing->view;
    for (int64_t row = 0; row < packing->sweep->y.taps; row++) {
        for (int64_t tap = 0; tap < packing->sweep->x.taps; tap++, to += view.channels * width) {
            const LooseFloat *weights = from + row * view.tap_row_stride + tap * view.tap_stride;
            for (int64_t channel = 0; channel < channels; channel++)
                to[channel * width] = weights[channel * view.channel_stride];
        }
    }
}

static void pack_panels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Packing *packing = context;
    const WeightView *view = &packing->view;
    for (int64_t index = begin; index < end; index++) {
        Panel panel = panel_at(&packing->sweep->panels, index);
        float *to = packing->packed + panel.offset;
        if (panel.filters < panel.width)
            memset(to, 0, (size_t)(panel.width * packing->sweep->panels.depth) * sizeof(float));
        for (int64_t channel = 0; channel < view->channels; channel += CHANNELS_TOGETHER) {
            const LooseFloat *from = view->data + panel.group * view->group_stride + channel * view->channel_stride;
            for (int64_t i = 0, filter = panel.first; i < panel.filters; i++, filter++)
                pack_filter(packing, from + filter % view->period * view->filter_stride + filter / view->period,
                            smaller(CHANNELS_TOGETHER, view->channels - channel), to + channel * panel.width + i,
                            panel.width);
        }
    }
}

static void pack_sweep(const Layer *layer, const Sweep *sweep, WeightView view, float *packed)
{
    Packing packing = {sweep, view, packed};
    parallel_ranges(layer->call->threads, sweep->panels.count, sweep->panels.floats / sweep->panels.count, pack_panels,
                    &packing);
}

static SweepAxis conv_axis(const ImageAxis *axis)
{
    return (SweepAxis){
        .positions = axis->output,
        .taps = axis->kernel,
        .input = axis->input,
        .first_input = -axis->pad_begin,
        .input_step = axis->stride,
        .tap_step = axis->dilation,
        .output = axis->output,
        .output_step = 1,
    };
}

void run_direct_conv(const Layer *layer, int64_t first, int64_t end)
{
    int64_t groups = layer->call->op->conv.group;
    int64_t channels = layer->channels / groups;
    int64_t filters = layer->filters / groups;
    int64_t taps = layer->y.kernel * layer->x.kernel;
    Sweep sweep = {
        .y = conv_axis(&layer->y),
        .x = conv_axis(&layer->x),
        .first_image = first,
        .image_end = end,
        .panels = panels_describe(layer->loops, groups, filters, taps * channels),
        .bias = layer->bias,
    };
    if (!layer->packed[WEIGHTS_DIRECT]) {
        float *packed = arena_buffer(layer->packing_arena, (size_t)sweep.panels.floats * sizeof(float));
        WeightView view = {
            .data = layer->weights,
            .period = filters,
            .channels = channels,
            .group_stride = filters * channels * taps,
            .filter_stride = channels * taps,
            .channel_stride = taps,
            .tap_row_stride = layer->x.kernel,
            .tap_stride = 1,
        };
        pack_sweep(layer, &sweep, view, packed);
        layer->packed[WEIGHTS_DIRECT] = packed;
    }
    sweep.weights = layer->packed[WEIGHTS_DIRECT];
    sweep_run(layer, &sweep);
}

/* The outputs of a ConvTranspose that tap |phase| reaches, and so does every strideth tap after it. */
static SweepAxis phase_axis(const ImageAxis *axis, int64_t phase)
{
    int64_t first_input = divide_up(axis->pad_begin - phase, axis->stride);
    int64_t first_output = first_input * axis->stride + phase - axis->pad_begin;
    return (SweepAxis){
        .positions = divide_up(axis->output - first_output, axis->stride),
        .taps = divide_up(axis->kernel - phase, axis->stride),
        .input = axis->input,
        .first_input = first_input,
        .input_step = 1,
        .tap_step = -1,
        .output = axis->output,
        .first_output = first_output,
        .output_step = axis->stride,
    };
}

/* Where the taps along a row neither overlap nor leave gaps, they are like more filters of one wider pixel. */
static bool widens_pixels(const Layer *layer)
{
    const ImageAxis *x = &layer->x;
    return layer->call->op->conv.group == 1 && x->kernel == x->stride && x->pad_begin == 0 &&
           x->output == x->input * x->stride;
}

static const LooseFloat *repeated_bias(const Layer *layer, int64_t repeats)
{
    if (!layer->bias)
        return NULL;
    size_t bytes = (size_t)layer->filters * sizeof(float);
    char *bias = arena_buffer(layer->call->scratch, (size_t)repeats * bytes);
    for (int64_t i = 0; i < repeats; i++)
        memcpy(bias + (size_t)i * bytes, layer->bias, bytes);
    return (const LooseFloat *)bias;
}

static WeightView phase_weights(const Layer *layer, int64_t y_phase, int64_t x_phase)
{
    int64_t groups = layer->call->op->conv.group;
    int64_t channels = layer->channels / groups;
    int64_t filters = layer->filters / groups;
    int64_t taps = layer->y.kernel * layer->x.kernel;
    return (WeightView){
        .data = layer->weights + y_phase * layer->x.kernel + x_phase,
        .period = filters,
        .channels = channels,
        .group_stride = channels * filters * taps,
        .filter_stride = taps,
        .channel_stride = filters * taps,
        .tap_row_stride = layer->y.stride * layer->x.kernel,
        .tap_stride = layer->x.stride,
    };
}

void run_direct_conv_transpose(const Layer *layer)
{
    int64_t groups = layer->call->op->conv.group;
    int64_t channels = layer->channels / groups;
    int64_t widening = widens_pixels(layer) ? layer->x.kernel : 1;
    int64_t filters = layer->filters / groups * widening;
    ImageAxis x = layer->x;
    if (widening > 1)
        x = (ImageAxis){.input = x.input, .output = x.input, .kernel = 1, .stride = 1, .dilation = 1};
    int64_t floats = panels_describe(layer->loops, groups, filters, layer->y.kernel * x.kernel * channels).floats;
    float *unfilled =
        layer->packed[WEIGHTS_DIRECT] ? NULL : arena_buffer(layer->packing_arena, (size_t)floats * sizeof(float));
    const float *packed = unfilled ? unfilled : layer->packed[WEIGHTS_DIRECT];

    Sweep sweep = {.image_end = layer->images, .weights = packed, .bias = repeated_bias(layer, widening)};
    for (int64_t phase = 0; phase < layer->y.stride * x.stride; phase++) {
        sweep.y = phase_axis(&layer->y, phase / x.stride);
        sweep.x = phase_axis(&x, phase % x.stride);
        sweep.panels = panels_describe(layer->loops, groups, filters, sweep.y.taps * sweep.x.taps * channels);
        if (unfilled)
            pack_sweep(layer, &sweep, phase_weights(layer, phase / x.stride, phase % x.stride),
                       unfilled + (sweep.weights - packed));
        sweep_run(layer, &sweep);
        sweep.weights += sweep.panels.floats;
    }
    layer->packed[WEIGHTS_DIRECT] = packed;
}
