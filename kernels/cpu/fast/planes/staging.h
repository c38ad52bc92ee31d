/* Rearranges a plane of a channels-first image, so that each tap of a window reads neighbouring output pixels from
 * neighbouring floats. The plane is padded, and split into a smaller plane for each remainder that a stride leaves. */
#ifndef REFOLD_KERNELS_CPU_FAST_PLANES_STAGING_H
#define REFOLD_KERNELS_CPU_FAST_PLANES_STAGING_H

#include "kernels/cpu/extent.h"
#include "kernels/cpu/fast/kernels.h"

/* The smaller planes along one axis, and the extent of each. */
typedef struct Phases {
    int64_t count, length;
} Phases;

/* A one-dimensional window has a y axis of length 1. */
typedef struct PlaneLayout {
    WindowGeometry window;
    ImageAxis y, x;
    Phases y_phases, x_phases;
    int64_t size; /* floats in a staged plane */
    int64_t taps;
} PlaneLayout;

/* For Conv and the pools. False for three axes or more, and where padding would dwarf the image. */
bool planes_describe(const KernelCall *call, PlaneLayout *out);

/* The windows over |planes| staged planes that follow each other, without data. */
Patches planes_patches(Arena *arena, const PlaneLayout *layout, int64_t planes);

/* Writes the pixels, and leaves the padding as it is. */
void planes_stage_one(const PlaneLayout *layout, const float *plane, float *staged);

/* Every plane of the call's first operand, padded with zeros, in its scratch memory. */
const float *planes_stage_all(const KernelCall *call, const PlaneLayout *layout);

#endif
