#include "kernels/cpu/fast/integer/simd/loops.h"

#include <stddef.h>

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

const IntegerLoops *integer_variant(int index)
{
#if defined(__x86_64__)
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
    if (has_avx512 && __builtin_cpu_supports("avx512vnni") && index-- == 0)
        return &integer_vnni;
    if (has_avx512 && index-- == 0)
        return &integer_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && index-- == 0)
        return &integer_avx2;
#elif defined(__aarch64__)
    if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) && index-- == 0)
        return &integer_dotprod;
#endif
    return index == 0 ? &integer_portable : NULL;
}
