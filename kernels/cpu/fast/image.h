/* Rearranges a plane of an image so that each tap of a window reads neighbouring output pixels from neighbouring
 * floats. The plane is padded, and split into one smaller plane for each remainder that a stride leaves. */
#ifndef REFOLD_KERNELS_CPU_FAST_IMAGE_H
#define REFOLD_KERNELS_CPU_FAST_IMAGE_H

#include "kernels/cpu/fast/kernels.h"

typedef struct StagedAxis {
    int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;
    int64_t phases, length; /* the smaller planes along this axis, and the extent of each */
} StagedAxis;

/* A one-dimensional window has a y axis of length 1. */
typedef struct ImageLayout {
    StagedAxis y, x;
    int64_t size; /* floats in a staged plane */
    int64_t taps;
} ImageLayout;

ImageLayout image_layout(StagedAxis y, StagedAxis x);

/* For Conv and the pools. False for three axes or more, and where padding would dwarf the image. */
bool image_describe(const KernelCall *call, ImageLayout *out);

/* The windows over |planes| staged planes that follow each other, without data. */
Patches image_patches(Arena *arena, const ImageLayout *layout, int64_t planes);

/* Writes the pixels, and leaves the padding as it is. */
void image_stage_plane(const ImageLayout *layout, const float *plane, float *staged);

/* Every plane of the call's first operand, padded with zeros, in its scratch memory. */
const float *image_stage_all(const KernelCall *call, const ImageLayout *layout);

void fill_floats(float *to, int64_t count, float value);

#endif
