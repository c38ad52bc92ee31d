/* Any window of a pool or a depthwise convolution, a pixel at a time. Taps that fall in the padding are left out. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_WINDOWS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_WINDOWS_H

#include <float.h>

#include "kernels/cpu/fast/simd/images/strips.h"

enum {
    PIXEL_VECTORS = 4, /* of one pixel that are computed together */
    ADDED_PIXELS = 8,
};

typedef struct PixelWindow {
    Extent rows, columns;
    int64_t from, to; /* its first tap in the input, and its place in the output */
} PixelWindow;

INLINE void combine_taps(const Slide *slide, const PixelWindow *window, int64_t channel, int64_t lanes, Vec *results,
                         const WindowKind kind, const int vectors)
{
    for (int64_t y = 0; y < window->rows.count; y++) {
        int64_t from = window->from + y * slide->y.dilation * slide->x.input * slide->channels + channel;
        int64_t tap =
            kind == WINDOW_WEIGHS ? (window->rows.skipped + y) * slide->x.kernel + window->columns.skipped : 0;
        for (int64_t x = 0; x < window->columns.count; x++, tap++) {
            const float *pixel = slide->input + from + x * slide->x.dilation * slide->channels;
            UNROLLED
            for (int j = 0; j < vectors; j++) {
                Vec value = vectors > 1 ? load(pixel + j * LANES) : load_first(pixel, lanes);
                if (kind == WINDOW_WEIGHS)
                    results[j] = fused(value, load(slide->weights + tap * slide->weight_stride + channel + j * LANES),
                                       results[j]);
                else
                    results[j] = kind == WINDOW_TAKES_MAX ? nan_max(results[j], value) : results[j] + value;
            }
        }
    }
}

/* Several whole vectors, or |lanes| of one. A window that lies wholly in the padding has the lowest finite number as
 * its maximum, and 0 as its average. */
INLINE void compute_channels(const Slide *slide, const PixelWindow *window, int64_t channel, int64_t lanes,
                             const WindowKind kind, const int vectors)
{
    const float lowest = window->rows.count && window->columns.count ? -INFINITY : -FLT_MAX;
    Vec results[PIXEL_VECTORS];
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        if (kind == WINDOW_WEIGHS)
            results[j] = load_first(slide->bias + channel + j * LANES, lanes);
        else
            results[j] = splat(kind == WINDOW_TAKES_MAX ? lowest : 0);
    }
    combine_taps(slide, window, channel, lanes, results, kind, vectors);
    const float divisor = (float)window->rows.divisor * (float)window->columns.divisor;
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        if (kind == WINDOW_AVERAGES && divisor != 0)
            results[j] /= divisor;
        if (kind == WINDOW_WEIGHS && slide->finish.residual)
            results[j] += load_first(slide->finish.residual + window->to + channel + j * LANES, lanes);
    }
    if (kind == WINDOW_WEIGHS)
        activate(&slide->finish, results, vectors);
    UNROLLED
    for (int j = 0; j < vectors; j++)
        store_first(slide->output + window->to + channel + j * LANES, results[j], lanes);
}

INLINE void slide_by_pixels(const Slide *slide, const Region *region, const WindowKind kind)
{
    for (int64_t row = region->row; row < region->row_end; row++) {
        for (int64_t column = region->column; column < region->column_end; column++) {
            PixelWindow window = {slide->rows[row], slide->columns[column]};
            window.from = input_place(slide, region->image, window.rows.first, window.columns.first);
            window.to = output_place(slide, region->image, row, column);
            int64_t channel = region->channel;
            for (; channel + PIXEL_VECTORS * LANES <= region->channel_end; channel += PIXEL_VECTORS * LANES)
                compute_channels(slide, &window, channel, LANES, kind, PIXEL_VECTORS);
            for (; channel < region->channel_end; channel += LANES)
                compute_channels(slide, &window, channel, smaller(region->channel_end - channel, LANES), kind, 1);
        }
    }
}

static void slide_windows(const Slide *shared, const Region *region)
{
    const Slide slide = *shared; /* stores cannot change a copy, so its fields may stay in registers */
    if (slide.kind == WINDOW_WEIGHS && slide_by_strips(shared, region))
        return;
    if (slide.kind == WINDOW_WEIGHS)
        slide_by_pixels(&slide, region, WINDOW_WEIGHS);
    else if (slide.kind == WINDOW_AVERAGES)
        slide_by_pixels(&slide, region, WINDOW_AVERAGES);
    else
        slide_by_pixels(&slide, region, WINDOW_TAKES_MAX);
}

/* Several pixels at a time, so that memory is read in order and few additions wait on each other. */
INLINE void add_next_pixels(const float *pixels, int64_t channels, const float *centers, float *sums, const int count)
{
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        const int64_t lanes = smaller(channels - channel, LANES);
        Vec sum = {0};
        UNROLLED
        for (int i = 0; i < count; i++) {
            Vec term = load_first(pixels + i * channels + channel, lanes);
            if (centers) {
                term -= load_first(centers + channel, lanes);
                term *= term;
            }
            sum += term;
        }
        store(sums + channel, load(sums + channel) + sum);
    }
}

static void add_pixels(const float *pixels, int64_t count, int64_t channels, const float *centers, float *sums)
{
    memset(sums, 0, (size_t)divide_up(channels, LANES) * sizeof(Vec));
    for (; count >= ADDED_PIXELS; count -= ADDED_PIXELS, pixels += ADDED_PIXELS * channels) {
        if (centers)
            add_next_pixels(pixels, channels, centers, sums, ADDED_PIXELS);
        else
            add_next_pixels(pixels, channels, NULL, sums, ADDED_PIXELS);
    }
    for (; count > 0; count--, pixels += channels)
        add_next_pixels(pixels, channels, centers, sums, 1);
}

#endif
