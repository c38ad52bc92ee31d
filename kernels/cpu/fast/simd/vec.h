/* Vectors of floats: the only file that knows instruction sets. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_VEC_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_VEC_H

#include <math.h>
#include <string.h>

#include "kernels/cpu/fast/simd/simd.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* A tile of a product keeps TILE_ROWS * TILE_VECTORS sums in registers. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#define TILE_VECTORS 4
#define NATIVE(name) _mm512_##name##_ps
#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define LANES 8
#define TILE_VECTORS 2
#define NATIVE(name) _mm256_##name##_ps
#else
#ifdef __aarch64__
#include <arm_neon.h>
#endif
#define LANES 4
#define TILE_VECTORS 4
#endif

/* A small number plus this is rounded to an integer, which the sum has in its lowest bits. */
#define ROUNDER 0x1.8p23F

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef float LooseVec __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

INLINE Vec splat(float value)
{
    return value - (Vec){0}; /* unlike a sum, this keeps the sign of a zero */
}

INLINE Vec load(const LooseFloat *from)
{
    return *(const LooseVec *)from;
}

INLINE void store(float *to, Vec value)
{
    *(LooseVec *)to = value;
}

INLINE Vec pick(Mask condition, Vec yes, Vec no)
{
    return (Vec)((condition & (Mask)yes) | (~condition & (Mask)no));
}

INLINE bool any_lane(Mask condition)
{
    int32_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= condition[lane];
    return any != 0;
}

INLINE Mask lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Mask lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

INLINE Mask first_lanes(int64_t count)
{
    return lane_numbers() < (int32_t)count;
}

/* Reads fewer than LANES floats. The other lanes are 0. */
INLINE Vec load_part(const LooseFloat *from, int64_t count)
{
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif LANES == 8
    return _mm256_maskload_ps((const void *)from, (__m256i)first_lanes(count));
#else
    return (Vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

/* Writes fewer than LANES floats. Masked stores are slow on some processors, so it writes pieces of fixed sizes. */
INLINE void store_part(float *to, Vec value, int64_t count)
{
    float lanes[LANES];
    store(lanes, value);
    const float *from = lanes;
    UNROLLED
    for (int piece = LANES / 2; piece > 0; piece /= 2) {
        if (count & piece) {
            memcpy(to, from, (size_t)piece * sizeof(float));
            to += piece;
            from += piece;
        }
    }
}

/* These two take any positive count, and touch at most one vector. */
INLINE Vec load_up_to(const LooseFloat *from, int64_t count)
{
    return count >= LANES ? load(from) : load_part(from, count);
}

INLINE void store_up_to(float *to, Vec value, int64_t count)
{
    if (count >= LANES)
        store(to, value);
    else
        store_part(to, value, count);
}

/* The same two for |count| from 1 to LANES, without a branch where the processor has masks. */
INLINE Vec load_first(const LooseFloat *from, int64_t count)
{
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#else
    return load_up_to(from, count);
#endif
}

INLINE void store_first(float *to, Vec value, int64_t count)
{
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#else
    store_up_to(to, value, count);
#endif
}

/* Lane i is lane sources[i] of |value|. */
INLINE Vec permute(Vec value, Mask sources)
{
#if LANES == 16
    return _mm512_permutexvar_ps((__m512i)sources, value);
#elif LANES == 8
    return _mm256_permutevar8x32_ps(value, (__m256i)sources);
#else
    return (Vec){value[sources[0]], value[sources[1]], value[sources[2]], value[sources[3]]};
#endif
}

/* Keeps the compiler from loading |value| again for each use. */
INLINE Vec in_register(Vec value)
{
#ifdef NATIVE
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* Hides where |value| comes from. Otherwise the compiler works out all that follows from it before a loop, and then
 * has no registers to keep that in. */
INLINE int64_t hide_origin(int64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

/* a[first], b[first], a[first + 1], b[first + 1] and so on. |first| is 0 or LANES / 2. */
INLINE Vec interleave(Vec a, Vec b, int first)
{
#if LANES == 16
    const Mask sources = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)(sources + first), b);
#elif LANES == 8
    Vec low = _mm256_unpacklo_ps(a, b);
    Vec high = _mm256_unpackhi_ps(a, b);
    return first ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20);
#else
    return (Vec){a[first], b[first], a[first + 1], b[first + 1]};
#endif
}

/* a * b + c, rounded once. */
INLINE Vec fused(Vec a, Vec b, Vec c)
{
#ifdef NATIVE
    return NATIVE(fmadd)(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return (Vec){fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]), fmaf(a[3], b[3], c[3])};
#endif
}

INLINE Vec magnitude(Vec x)
{
    return (Vec)((Bits)x & INT32_MAX);
}

INLINE Vec square_root(Vec x)
{
#ifdef NATIVE
    return NATIVE(sqrt)(x);
#else
    return (Vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

/* These two give |x| when either argument is NaN. */
INLINE Vec at_least(Vec x, Vec low)
{
#ifdef NATIVE
    return NATIVE(max)(low, x);
#else
    return pick(low > x, low, x);
#endif
}

INLINE Vec at_most(Vec x, Vec high)
{
#ifdef NATIVE
    return NATIVE(min)(high, x);
#else
    return pick(high < x, high, x);
#endif
}

INLINE Vec clamp(Vec x, float low, float high)
{
    return at_most(at_least(x, splat(low)), splat(high));
}

INLINE Mask is_nan(Vec x)
{
    return x != x; /* NOLINT(misc-redundant-expression) */
}

/* NaN when either is. */
INLINE Vec nan_max(Vec a, Vec b)
{
    return (Vec)((Mask)at_least(a, b) | is_nan(b));
}

#endif
