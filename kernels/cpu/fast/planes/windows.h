/* Windows that never mix channels: depthwise convolution and pooling. */
#ifndef REFOLD_KERNELS_CPU_FAST_PLANES_WINDOWS_H
#define REFOLD_KERNELS_CPU_FAST_PLANES_WINDOWS_H

#include "kernels/cpu/fast/planes/staging.h"

/* For a Conv with one input channel in each group. */
void run_depthwise(const Simd *simd, const KernelCall *call, const PlaneLayout *layout);

#endif
