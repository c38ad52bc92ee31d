/* The part of an image that a window covers. */
#ifndef REFOLD_KERNELS_CPU_EXTENT_H
#define REFOLD_KERNELS_CPU_EXTENT_H

#include "op/geometry.h"

typedef struct ImageAxis {
    int64_t input, output, kernel, stride, dilation, pad_begin;
} ImageAxis;

/* Axis -1 is the single row of an image that has one spatial axis. */
static inline ImageAxis image_axis(const WindowGeometry *window, int axis)
{
    if (axis < 0)
        return (ImageAxis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
    return (ImageAxis){
        .input = window->input[axis],
        .output = window->output[axis],
        .kernel = window->kernel[axis],
        .stride = window->strides[axis],
        .dilation = window->dilations[axis],
        .pad_begin = window->pads_begin[axis],
    };
}

/* Along one axis. */
typedef struct Extent {
    int64_t first, count; /* within the input */
    int64_t skipped;      /* taps that fall before it */
    int64_t divisor;      /* what an average counts */
} Extent;

/* How many taps from |start| on lie before |end|. */
static inline int64_t taps_before(const WindowGeometry *window, int axis, int64_t start, int64_t end)
{
    return end > start ? smaller((end - start - 1) / window->dilations[axis] + 1, window->kernel[axis]) : 0;
}

/* Axis -1 is as for image_axis(). */
static inline Extent window_extent(const WindowGeometry *window, int axis, int64_t position, bool counts_padding)
{
    if (axis < 0)
        return (Extent){.count = 1, .divisor = 1};
    int64_t start = position * window->strides[axis] - window->pads_begin[axis];
    int64_t skipped = taps_before(window, axis, start, 0);
    int64_t count = taps_before(window, axis, start, window->input[axis]) - skipped;
    int64_t end = window->input[axis] + window->pads_end[axis];
    return (Extent){
        .first = count ? start + skipped * window->dilations[axis] : 0,
        .count = count,
        .skipped = count ? skipped : 0,
        .divisor = counts_padding ? taps_before(window, axis, start, end) : count,
    };
}

#endif
