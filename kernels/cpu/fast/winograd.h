/* A 3-by-3 convolution by Winograd's F(2x2, 3x3): 16 products of transformed filters and tiles, which take 4/9 of the
 * multiplications. Its rounding differs from the direct sum's, and an infinite pixel may give NaN. */
#ifndef REFOLD_KERNELS_CPU_FAST_WINOGRAD_H
#define REFOLD_KERNELS_CPU_FAST_WINOGRAD_H

#include "kernels/cpu/fast/image.h"

/* It pays only for many channels, and where the transformed filters can be kept. */
bool winograd_suits(const KernelCall *call, const ImageLayout *layout);

void winograd_run(const Simd *simd, const KernelCall *call, const ImageLayout *layout);

#endif
