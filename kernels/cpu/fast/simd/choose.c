#include "kernels/cpu/fast/simd/simd.h"

#include <stddef.h>

const Simd *simd_variant(int index)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && index-- == 0)
        return &simd_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && index-- == 0)
        return &simd_avx2;
#endif
    return index == 0 ? &simd_portable : NULL;
}
