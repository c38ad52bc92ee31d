/* What the kernels for channels-last images share. An image with one spatial axis has a single row. */
#ifndef REFOLD_KERNELS_CPU_FAST_IMAGES_LAYER_H
#define REFOLD_KERNELS_CPU_FAST_IMAGES_LAYER_H

#include "kernels/cpu/fast/chain.h"
#include "kernels/cpu/fast/simd/images/loops.h"

/* The forms in which a convolution keeps its weights, each made when a size of image first calls for it. */
typedef enum WeightForm {
    WEIGHTS_DIRECT,
    WEIGHTS_SMALL_TILES,
    WEIGHTS_LARGE_TILES,
    WEIGHT_FORM_COUNT
} WeightForm;

/* A call of a convolution or a pool. */
typedef struct Layer {
    const KernelCall *call;
    const ImageLoops *loops;
    WindowGeometry window;
    ImageAxis y, x;
    int64_t images, channels, filters; /* of all groups */
    const float *input;
    float *output;

    /* Of a convolution. */
    const LooseFloat *weights, *bias; /* the bias may be NULL */
    Arena *packing_arena;
    const float **packed; /* by WeightForm */
    Finish finish;
    const Chain *epilogue; /* for a fusion that |finish| cannot do; its rows are the pixels. May be NULL. */
} Layer;

/* Whether each thread takes its own pixels, and so finds them in its cache in the next layer. Where there are few, it
 * takes its own channels instead, and reads only their weights. */
static inline bool suits_sharing_by_pixels(int64_t pixels, const Threads *threads)
{
    const int64_t min_pixels_per_thread = 64;
    return pixels >= min_pixels_per_thread * threads_count(threads);
}

/* Whether the call's images have one or two spatial axes, and pixels. */
bool layer_is_planar(const KernelCall *call);
/* Sets the fields that pools have too. */
Layer layer_describe(const Simd *simd, const KernelCall *call);

/* Whether a Finish can do all of the call's fusion, if any. Otherwise |out| does nothing. */
bool finish_from_fusion(const KernelCall *call, Finish *out);

/* The extent of the window at each position of the output, along an axis of |window| or, for -1, the single row. */
const Extent *layer_extents(const Layer *layer, int axis, bool counts_padding);

/* For a depthwise convolution, and some with narrow groups. */
bool layer_suits_sliding(const Layer *layer);
void run_sliding_conv(const Layer *layer);

/* Convolves the images from |first| up to |end|. */
void run_direct_conv(const Layer *layer, int64_t first, int64_t end);
/* It leaves the epilogue to its caller. */
void run_direct_conv_transpose(const Layer *layer);

/* The side of the output's tiles, or 0 where a direct convolution is faster. */
int winograd_tile_size(const Layer *layer);
void run_winograd(const Layer *layer, int size);

#endif
