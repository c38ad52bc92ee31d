/* Windows that never mix channels: depthwise convolution and pooling. */
#ifndef REFOLD_KERNELS_CPU_FAST_PLANEWISE_H
#define REFOLD_KERNELS_CPU_FAST_PLANEWISE_H

#include "kernels/cpu/fast/image.h"

/* For a Conv with one input channel in each group. */
void run_depthwise(const Simd *simd, const KernelCall *call, const ImageLayout *layout);

#endif
