/* The steps of a Finish after its residual. They give the bits that the operators give by themselves. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_FINISH_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_FINISH_H

#include "kernels/cpu/fast/simd/images/loops.h"
#include "kernels/cpu/fast/simd/vec.h"

#define ALL_UNROLLED _Pragma("GCC unroll 32")

/* A function that is compiled anew for each set of its constants. With a sanitizer's checks that takes long, and gains
 * little. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SPECIALIZED static __attribute__((noinline))
#undef UNROLLED
#undef ALL_UNROLLED
#define UNROLLED
#define ALL_UNROLLED
#else
#define SPECIALIZED INLINE
#endif

INLINE void activate(const Finish *finish, Vec *sums, const int count)
{
    const float first = finish->parameters[0];
    const float second = finish->parameters[1];
    if (finish->activation == ACTIVATION_CLAMP) {
        ALL_UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = clamp(sums[i], first, second);
    } else if (finish->activation == ACTIVATION_GATE) {
        ALL_UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] *= clamp(sums[i] * first + second, 0, 1);
    }
    if (finish->rescales) {
        ALL_UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = sums[i] * finish->scale + finish->shift;
    }
}

#endif
