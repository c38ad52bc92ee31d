/* The common windows of a sliding convolution. A strip is a few neighbours in a row, which share their loads. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_STRIPS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_STRIPS_H

#include "kernels/cpu/fast/simd/images/finish.h"

enum {
    STRIP_PIXELS = 8,     /* or one fewer, where that wastes less */
    STRIP_CHANNELS = 128, /* so that the rows that a strip reads are still in the first-level cache for the next row */
    MAX_HELD_TAPS = 7,    /* whose weights are in registers at one time */
    MAX_STRIP_TAPS = 55,  /* so that each column of a strip has a bit in an int64 */
    ANY_TAPS = 0,
};

typedef struct Strip {
    const Region *region; /* gives its image and its rows */
    int64_t column, pixels;
    int64_t channel, channel_end;
    int64_t inside; /* a bit for each column that it reads, set if that is within the image */
} Strip;

/* The constants for which a kernel is compiled. */
typedef struct StripForm {
    int taps, stride, pixels;
    bool mixes_groups;
} StripForm;

/* Taps that follow each other in a row of the kernel. */
typedef struct TapRow {
    int64_t from, inside; /* where the first column would be in the input, and the bits from that one on */
    const float *weights;
    Mask sources; /* where groups are mixed, the lane that each lane reads */
} TapRow;

INLINE int64_t output_place(const Slide *slide, int64_t image, int64_t row, int64_t column)
{
    return ((image * slide->y.output + row) * slide->x.output + column) * slide->channels;
}

INLINE int64_t input_place(const Slide *slide, int64_t image, int64_t row, int64_t column)
{
    return ((image * slide->y.input + row) * slide->x.input + column) * slide->channels;
}

INLINE void weigh_taps(const Slide *slide, TapRow row, Vec *sums, const int taps, const StripForm form)
{
    const float *input = slide->input;
    const int64_t channels = slide->channels;
    const int64_t inside = hide_origin(row.inside);
    Vec factors[MAX_HELD_TAPS];
    UNROLLED
    for (int tap = 0; tap < taps; tap++)
        factors[tap] = in_register(load(row.weights + tap * slide->weight_stride));
    ALL_UNROLLED
    for (int column = 0; column < (form.pixels - 1) * form.stride + taps;
         column++, row.from = hide_origin(row.from + channels)) {
        if (__builtin_expect(!(inside & 1 << column), 0))
            continue;
        Vec value = load(input + row.from);
        value = in_register(form.mixes_groups ? permute(value, row.sources) : value);
        UNROLLED
        for (int tap = 0; tap < taps; tap++) {
            const int pixel = (column - tap) / form.stride;
            if (column >= tap && (column - tap) % form.stride == 0 && pixel < form.pixels)
                sums[pixel] = fused(value, factors[tap], sums[pixel]);
        }
    }
}

INLINE TapRow skip_taps(const Slide *slide, TapRow row, int taps)
{
    return (TapRow){row.from + taps * slide->channels, row.inside >> taps, row.weights + taps * slide->weight_stride};
}

/* Adds one row of the kernel. */
INLINE void weigh_row(const Slide *slide, TapRow row, Vec *sums, const StripForm form)
{
    if (form.mixes_groups) {
        row.sources = lane_numbers() & -(int32_t)slide->group_width;
        for (int64_t member = 0; member < slide->group_width; member++, row.sources += 1) {
            weigh_taps(slide, row, sums, form.taps, form);
            row.weights += form.taps * slide->weight_stride;
        }
    } else if (form.taps == ANY_TAPS) {
        int64_t left = slide->x.kernel;
        for (; left >= 4; left -= 4, row = skip_taps(slide, row, 4))
            weigh_taps(slide, row, sums, 4, form);
        for (; left > 0; left--, row = skip_taps(slide, row, 1))
            weigh_taps(slide, row, sums, 1, form);
    } else {
        weigh_taps(slide, row, sums, form.taps, form);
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
        for (int i = 0; i < pixels; i++, from = hide_origin(from + channels)) {
            if (i < count)
                sums[i] += load(residual + from);
        }
    }
    activate(&slide->finish, sums, pixels);
    UNROLLED
    for (int i = 0; i < pixels; i++, to = hide_origin(to + channels)) {
        if (__builtin_expect(i < count, 1))
            store(output + to, sums[i]);
    }
}

/* The last vector of a pixel overlaps the one before it, so that every one is whole. */
SPECIALIZED void weigh_strip(const Slide *slide, const Strip *strip, const StripForm form)
{
    const Region *region = strip->region;
    const int64_t corner = input_place(slide, region->image, 0, strip->column * form.stride - slide->x.pad_begin);
    const int64_t input_row = slide->x.input * slide->channels;
    const int64_t input_step = slide->y.dilation * input_row;
    const int64_t weight_step = slide->group_width * slide->x.kernel * slide->weight_stride;
    int64_t to = output_place(slide, region->image, region->row, strip->column);
    for (int64_t row = region->row; row < region->row_end; row++, to += slide->x.output * slide->channels) {
        const Extent *rows = &slide->rows[row];
        for (int64_t next = strip->channel; next < strip->channel_end; next += LANES) {
            const int64_t channel = smaller(next, slide->channels - LANES);
            int64_t from = corner + rows->first * input_row + channel;
            int64_t weight = rows->skipped * weight_step + channel;
            Vec sums[STRIP_PIXELS];
            UNROLLED
            for (int i = 0; i < form.pixels; i++)
                sums[i] = load(slide->bias + channel);
            for (int64_t y = rows->count; y > 0; y--, from += input_step, weight += weight_step)
                weigh_row(slide, (TapRow){from, strip->inside, slide->weights + weight}, sums, form);
            store_strip(slide, to + channel, strip->pixels, sums, form.pixels);
        }
    }
}

typedef void StripKernel(const Slide *slide, const Strip *strip);

/* Their names, taps and strides, and whether they mix groups. The first that fits is taken. */
#define STRIP_FORMS(X)            \
    X(three, 3, 1, false)         \
    X(three_strided, 3, 2, false) \
    X(five, 5, 1, false)          \
    X(five_strided, 5, 2, false)  \
    X(seven, 7, 1, false)         \
    X(any, ANY_TAPS, 1, false)    \
    X(grouped, 3, 1, true)        \
    X(grouped_strided, 3, 2, true)

#define DEFINE_STRIP_KERNELS(name, taps, stride, mixes_groups)                                \
    static void long_strip_##name(const Slide *slide, const Strip *strip)                     \
    {                                                                                         \
        weigh_strip(slide, strip, (StripForm){taps, stride, STRIP_PIXELS, mixes_groups});     \
    }                                                                                         \
    static void short_strip_##name(const Slide *slide, const Strip *strip)                    \
    {                                                                                         \
        weigh_strip(slide, strip, (StripForm){taps, stride, STRIP_PIXELS - 1, mixes_groups}); \
    }
STRIP_FORMS(DEFINE_STRIP_KERNELS)

typedef struct StripKernels {
    int taps, stride;
    bool mixes_groups;
    StripKernel *long_strip, *short_strip;
} StripKernels;

#define STRIP_KERNEL_ENTRY(name, taps, stride, mixes_groups) \
    {taps, stride, mixes_groups, long_strip_##name, short_strip_##name},
static const StripKernels strip_kernels[] = {STRIP_FORMS(STRIP_KERNEL_ENTRY)};

/* NULL if there are none for this window. Groups must not straddle two vectors. */
static const StripKernels *find_strip_kernels(const ImageAxis *x, int64_t channels, int64_t group_width)
{
    if (x->dilation != 1 || x->kernel > MAX_STRIP_TAPS || channels < LANES || LANES / 2 % group_width != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(strip_kernels); i++) {
        const StripKernels *kernels = &strip_kernels[i];
        if ((kernels->taps == x->kernel || kernels->taps == ANY_TAPS) && kernels->stride == x->stride &&
            kernels->mixes_groups == (group_width > 1))
            return kernels;
    }
    return NULL;
}

static bool slides_groups(const ImageAxis *x, int64_t channels, int64_t group_width)
{
    return find_strip_kernels(x, channels, group_width) != NULL;
}

static int64_t columns_inside(const ImageAxis *x, int64_t column, int64_t pixels)
{
    int64_t start = column * x->stride - x->pad_begin;
    int64_t span = (pixels - 1) * x->stride + x->kernel;
    int64_t begin = smaller(larger(-start, 0), span);
    int64_t end = smaller(larger(x->input - start, begin), span);
    return (INT64_C(1) << end) - (INT64_C(1) << begin);
}

/* Returns false, having done nothing, for a window that has no such kernel. */
static bool slide_by_strips(const Slide *slide, const Region *region)
{
    const StripKernels *kernels = find_strip_kernels(&slide->x, slide->channels, slide->group_width);
    if (!kernels)
        return false;
    int64_t columns = region->column_end - region->column;
    int64_t length = larger(divide_up(columns, divide_up(columns, STRIP_PIXELS)), STRIP_PIXELS - 1);
    StripKernel *kernel = length == STRIP_PIXELS ? kernels->long_strip : kernels->short_strip;
    Strip strip = {region};
    for (strip.column = region->column; strip.column < region->column_end; strip.column += length) {
        strip.pixels = smaller(length, region->column_end - strip.column);
        strip.inside = columns_inside(&slide->x, strip.column, strip.pixels);
        for (strip.channel = region->channel; strip.channel < region->channel_end; strip.channel += STRIP_CHANNELS) {
            strip.channel_end = smaller(strip.channel + STRIP_CHANNELS, region->channel_end);
            kernel(slide, &strip);
        }
    }
    return true;
}

#endif
