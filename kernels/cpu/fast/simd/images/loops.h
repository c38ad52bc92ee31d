/* The inner loops for images that have their channels last. A vector holds neighbouring channels of one pixel. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_LOOPS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_LOOPS_H

#include "kernels/cpu/extent.h"
#include "kernels/cpu/fast/matrix.h"

typedef enum Activation {
    ACTIVATION_NONE,
    ACTIVATION_CLAMP, /* between the two parameters */
    ACTIVATION_GATE,  /* x times its HardSigmoid, whose alpha and beta are the parameters */
} Activation;

/* What happens to a convolution's sums before they leave the registers, in this order. */
typedef struct Finish {
    const float *residual; /* is added; it has the shape of the output, or is NULL */
    Activation activation;
    float parameters[2];
    bool rescales;
    float scale, shift;
} Finish;

/* Floats that will be needed soon. */
typedef struct Upcoming {
    const float *data;
    int64_t count;
} Upcoming;

/* Multiplies pixels by a panel of filters. Each pixel's factors lie in |runs| runs of |length| floats, and each sum is
 * one chain of fused multiply-adds in their order. */
typedef struct PixelProduct {
    int64_t pixels, filters;
    const float *const *sources; /* run r of pixel p starts |offset| floats after sources[r * source_stride + p] */
    int64_t source_stride, offset, runs, length;
    const float *weights; /* a row for each factor, of |filters| rounded up to whole vectors */
    float *output;
    const int64_t *places; /* pixel p starts |first_filter| floats after output + places[p] */
    int64_t first_filter;
    bool continues;         /* from the sums in the output */
    const LooseFloat *bias; /* otherwise from this, or from 0 if it is NULL */
    const Finish *finish;   /* may be NULL */
    Upcoming upcoming;      /* is brought into the cache on the way */
} PixelProduct;

typedef enum WindowKind {
    WINDOW_WEIGHS, /* a convolution */
    WINDOW_AVERAGES,
    WINDOW_TAKES_MAX,
} WindowKind;

/* Windows that slide over each channel of an image, or each small group of them, by itself. */
typedef struct Slide {
    WindowKind kind;
    ImageAxis y, x;
    const Extent *rows, *columns; /* by position in the output */
    int64_t channels;
    const float *input;
    float *output;
    int64_t group_width;  /* channels that a convolution mixes */
    const float *weights; /* a row of |weight_stride| floats for each of those and each tap */
    int64_t weight_stride;
    const LooseFloat *bias;
    Finish finish;
} Slide;

typedef struct Region {
    int64_t image, row, row_end, column, column_end, channel, channel_end;
} Region;

enum {
    WINOGRAD_OVERLAP = 2, /* a tile of the input is this much wider than its tile of the output */
    WINOGRAD_MAX_SIDE = 6,
};

/* The larger tile interpolates at 0, infinity, and these two with both signs. They are exact in binary, and round
 * several times less than the usual 1 and 2. */
#define WINOGRAD_NEAR 0.625F
#define WINOGRAD_FAR 1.5F

/* A tile of the output, 2 or 4 pixels on a side, and the sums at its points. */
typedef struct WinogradSums {
    int size, rows, columns; /* the last two are within the image */
    const float *points;     /* the filters of each lie together, in whole vectors */
    int64_t point_stride, filters;
    float *output;
    int64_t place, row_stride, column_stride; /* of the first filter in the output */
    const LooseFloat *bias;                   /* may be NULL */
    const Finish *finish;
} WinogradSums;

typedef struct ImageLoops {
    int lanes;
    int panel_vectors;                 /* the most that a panel of filters may have */
    const struct ImageLoops *narrower; /* gives the same bits with fewer lanes; may be NULL */
    void (*multiply)(const PixelProduct *product);
    void (*slide)(const Slide *slide, const Region *region);
    /* Whether slide() takes a convolution whose groups have this width, which is more than 1. */
    bool (*slides_groups)(const ImageAxis *x, int64_t channels, int64_t group_width);
    /* Sets |sums|, in whole vectors, to the total of |count| pixels that follow each other. Where |centers| is not
     * NULL, it is the total of their squared distances from that pixel. */
    void (*add_pixels)(const float *pixels, int64_t count, int64_t channels, const float *centers, float *sums);
    /* From the pixels of an input tile, row by row, to its points, whose channels are written in whole vectors. */
    void (*winograd_transform_input)(int size, const float *const *pixels, int64_t channels, float *points,
                                     int64_t point_stride);
    /* Returns whether all the pixels were moderate before they were finished: numbers below 2^48 in size. */
    bool (*winograd_transform_output)(const WinogradSums *sums);
} ImageLoops;

extern const ImageLoops simd_portable_images, simd_avx2_images, simd_avx512_images;

#define IMAGE_LOOPS_NAME(variant) variant##_images
#define IMAGE_LOOPS_OF(variant) IMAGE_LOOPS_NAME(variant)

#endif
