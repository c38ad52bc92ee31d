/* Depthwise convolutions and pools. Taps that fall in the padding are left out. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_WINDOWS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_WINDOWS_H

#include <float.h>

#include "kernels/cpu/fast/simd/images/finish.h"

enum {
    STRIP_PIXELS = 8, /* neighbours in a row, which share their loads; 7 where that wastes less */
    MAX_STRIP_TAPS = 7,
    STRIP_CHANNELS = 128, /* so that the rows that a strip reads are still in the first-level cache for the next row */
    PIXEL_VECTORS = 4,    /* of one pixel, computed together where there are no strips */
};

INLINE int64_t output_place(const Slide *slide, int64_t image, int64_t row, int64_t column)
{
    return ((image * slide->y.output + row) * slide->x.output + column) * slide->channels;
}

INLINE int64_t input_place(const Slide *slide, int64_t image, int64_t row, int64_t column)
{
    return ((image * slide->y.input + row) * slide->x.input + column) * slide->channels;
}

/* ---- Any window, a pixel at a time ---- */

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
            int64_t channel = 0;
            for (; channel + PIXEL_VECTORS * LANES <= slide->channels; channel += PIXEL_VECTORS * LANES)
                compute_channels(slide, &window, channel, LANES, kind, PIXEL_VECTORS);
            for (; channel < slide->channels; channel += LANES)
                compute_channels(slide, &window, channel, smaller(slide->channels - channel, LANES), kind, 1);
        }
    }
}

/* ---- The common depthwise windows, a strip at a time ---- */

typedef struct Strip {
    const Region *region; /* gives its image and its rows */
    int64_t column, pixels;
    int64_t channel, channel_end;
    int64_t inside; /* a bit for each column that it reads, set if that is within the image */
} Strip;

/* Adds the taps of one row of the kernel. |from| is where the strip's first column would be. */
INLINE void weigh_row(const Slide *slide, int64_t from, int64_t inside, const float *weights, Vec *sums, const int taps,
                      const int stride, const int pixels)
{
    const float *input = slide->input;
    const int64_t channels = slide->channels;
    Vec factors[MAX_STRIP_TAPS];
    UNROLLED
    for (int tap = 0; tap < taps; tap++, weights += slide->weight_stride)
        factors[tap] = in_register(load(weights));
    ALL_UNROLLED
    for (int column = 0; column < (pixels - 1) * stride + taps; column++, from = opaque(from + channels)) {
        if (__builtin_expect(!(inside & 1 << column), 0))
            continue;
        Vec value = in_register(load(input + from));
        UNROLLED
        for (int tap = 0; tap < taps; tap++) {
            const int pixel = (column - tap) / stride;
            if (column >= tap && (column - tap) % stride == 0 && pixel < pixels)
                sums[pixel] = fused(value, factors[tap], sums[pixel]);
        }
    }
}

INLINE void store_strip(const Slide *slide, int64_t to, int64_t count, Vec *sums, const int pixels)
{
    const int64_t channels = slide->channels;
    const float *residual = slide->finish.residual;
    float *output = slide->output;
    if (residual) {
        int64_t from = to;
        UNROLLED
        for (int i = 0; i < pixels; i++, from = opaque(from + channels)) {
            if (i < count)
                sums[i] += load(residual + from);
        }
    }
    activate(&slide->finish, sums, pixels);
    UNROLLED
    for (int i = 0; i < pixels; i++, to = opaque(to + channels)) {
        if (__builtin_expect(i < count, 1))
            store(output + to, sums[i]);
    }
}

/* The last vector of a pixel overlaps the one before it, so that every one is whole. */
INLINE void weigh_strip(const Slide *slide, const Strip *strip, const int taps, const int stride, const int pixels)
{
    const Region *region = strip->region;
    const int64_t corner = input_place(slide, region->image, 0, strip->column * stride - slide->x.pad_begin);
    const int64_t input_row = slide->x.input * slide->channels;
    const int64_t input_step = slide->y.dilation * input_row;
    const int64_t weight_step = taps * slide->weight_stride;
    int64_t to = output_place(slide, region->image, region->row, strip->column);
    for (int64_t row = region->row; row < region->row_end; row++, to += slide->x.output * slide->channels) {
        const Extent *rows = &slide->rows[row];
        for (int64_t next = strip->channel; next < strip->channel_end; next += LANES) {
            const int64_t channel = smaller(next, slide->channels - LANES);
            int64_t from = corner + rows->first * input_row + channel;
            int64_t weight = rows->skipped * weight_step + channel;
            Vec sums[STRIP_PIXELS];
            UNROLLED
            for (int i = 0; i < pixels; i++)
                sums[i] = load(slide->bias + channel);
            for (int64_t y = rows->count; y > 0; y--, from += input_step, weight += weight_step)
                weigh_row(slide, from, opaque(strip->inside), slide->weights + weight, sums, taps, stride, pixels);
            store_strip(slide, to + channel, strip->pixels, sums, pixels);
        }
    }
}

typedef void StripKernel(const Slide *slide, const Strip *strip);

#define STRIP_SHAPES(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

#define DEFINE_STRIP_KERNELS(taps, stride)                                                         \
    static void long_strip_##taps##_##stride(const Slide *slide, const Strip *strip)  \
    {                                                                                              \
        weigh_strip(slide, strip, taps, stride, STRIP_PIXELS);                                \
    }                                                                                              \
    static void short_strip_##taps##_##stride(const Slide *slide, const Strip *strip) \
    {                                                                                              \
        weigh_strip(slide, strip, taps, stride, STRIP_PIXELS - 1);                            \
    }
STRIP_SHAPES(DEFINE_STRIP_KERNELS)

/* NULL if there is none for this shape of window. */
static StripKernel *find_strip_kernel(const Slide *slide, int64_t pixels)
{
    if (slide->x.dilation != 1 || slide->channels < LANES)
        return NULL;
#define MATCH_STRIP_KERNEL(taps, step)                      \
    if (slide->x.kernel == taps && slide->x.stride == step) \
        return pixels == STRIP_PIXELS ? long_strip_##taps##_##step : short_strip_##taps##_##step;
    STRIP_SHAPES(MATCH_STRIP_KERNEL)
    return NULL;
}

static int64_t columns_inside(const ImageAxis *x, int64_t column, int64_t pixels)
{
    int64_t start = column * x->stride - x->pad_begin;
    int64_t span = (pixels - 1) * x->stride + x->kernel;
    int64_t begin = smaller(larger(-start, 0), span);
    int64_t end = smaller(larger(x->input - start, begin), span);
    return (INT64_C(1) << end) - (INT64_C(1) << begin);
}

static void slide_depthwise(const Slide *slide, const Region *region)
{
    int64_t columns = region->column_end - region->column;
    int64_t length = larger(divide_up(columns, divide_up(columns, STRIP_PIXELS)), STRIP_PIXELS - 1);
    StripKernel *kernel = find_strip_kernel(slide, length);
    if (!kernel) {
        slide_by_pixels(slide, region, WINDOW_WEIGHS);
        return;
    }
    Strip strip = {region};
    for (strip.column = region->column; strip.column < region->column_end; strip.column += length) {
        strip.pixels = smaller(length, region->column_end - strip.column);
        strip.inside = columns_inside(&slide->x, strip.column, strip.pixels);
        for (strip.channel = 0; strip.channel < slide->channels; strip.channel += STRIP_CHANNELS) {
            strip.channel_end = smaller(strip.channel + STRIP_CHANNELS, slide->channels);
            kernel(slide, &strip);
        }
    }
}

static void slide_windows(const Slide *shared, const Region *region)
{
    const Slide slide = *shared; /* stores cannot change a copy, so its fields may stay in registers */
    if (slide.kind == WINDOW_WEIGHS)
        slide_depthwise(shared, region);
    else if (slide.kind == WINDOW_AVERAGES)
        slide_by_pixels(&slide, region, WINDOW_AVERAGES);
    else
        slide_by_pixels(&slide, region, WINDOW_TAKES_MAX);
}

/* Four pixels at a time, so that memory is read in order and few additions wait on each other. */
static void add_pixels(const float *pixels, int64_t count, int64_t channels, float *sums)
{
    memset(sums, 0, (size_t)divide_up(channels, LANES) * sizeof(Vec));
    for (; count > 0; count -= count >= 4 ? 4 : 1) {
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            const float *from = pixels + channel;
            int64_t lanes = smaller(channels - channel, LANES);
            Vec sum = load_first(from, lanes);
            if (count >= 4)
                sum = (sum + load_first(from + channels, lanes)) +
                      (load_first(from + 2 * channels, lanes) + load_first(from + 3 * channels, lanes));
            store(sums + channel, load(sums + channel) + sum);
        }
        pixels += count >= 4 ? 4 * channels : channels;
    }
}

#endif
