/* Vectors of 8-bit levels and of their 32-bit sums. With dot.h, the only file here that knows instruction sets. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_BYTES_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_BYTES_H

#include "kernels/cpu/fast/integer/simd/loops.h"
#include "kernels/cpu/fast/simd/vec.h"

/* With a sanitizer's checks, the unrolled loops would take five times as long to compile. */
#ifdef __SANITIZE_ADDRESS__
#undef INLINE
#undef UNROLLED
#define INLINE static inline
#define UNROLLED
#endif

#if LANES == 16
#define FLOAT_LOOPS simd_avx512
#elif LANES == 8
#define FLOAT_LOOPS simd_avx2
#else
#define FLOAT_LOOPS simd_portable
#endif

enum {
    PARTS = 4, /* vectors of sums for one of levels */
    WIDTH = PARTS * LANES,
    BEYOND_LEVELS = 1024, /* steps that saturate whatever the zero point is */
};

typedef uint8_t Bytes __attribute__((vector_size(WIDTH)));
typedef Mask Ints;
typedef uint32_t LooseBits __attribute__((vector_size(WIDTH), aligned(1), may_alias));

/* Sums are kept as Bits, so that they may wrap around. */
INLINE Bits load_bits(const void *from)
{
    return *(const LooseBits *)from;
}

INLINE void store_bits(void *to, Bits value)
{
    *(LooseBits *)to = value;
}

/* Keeps the compiler from moving later arithmetic in front of what made |value|, which costs registers or shuffles. */
INLINE Bits bits_in_register(Bits value)
{
#ifdef NATIVE
    __asm__("" : "+v"(value));
#endif
    return value;
}

INLINE Bits repeat_quad(const void *from)
{
    uint32_t quad;
    memcpy(&quad, from, sizeof quad);
    return bits_in_register(quad + (Bits){0});
}

INLINE Vec to_floats(Bits value)
{
    return __builtin_convertvector((Ints)value, Vec);
}

/* Lane i gets lane i ^ distance. */
INLINE Bits swap_lanes(Bits x, int distance)
{
    Bits swapped = {0};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        swapped[lane] = x[lane ^ distance];
    return swapped;
}

/* These two take any positive count, and touch at most one vector. Bytes that are not read are 0. */
INLINE Bytes load_bytes(const uint8_t *from, int64_t count)
{
    if (count >= WIDTH)
        return (Bytes)load_bits(from);
#if LANES == 16
    return (Bytes)_mm512_maskz_loadu_epi8((1ULL << count) - 1, from);
#else
    Bytes part = {0};
    memcpy(&part, from, (size_t)count);
    return part;
#endif
}

INLINE void store_bytes(uint8_t *to, Bytes value, int64_t count)
{
    if (count >= WIDTH) {
        store_bits(to, (Bits)value);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_epi8(to, (1ULL << count) - 1, (__m512i)value);
#else
    uint8_t part[WIDTH];
    store_bits(part, (Bits)value);
    memcpy(to, part, (size_t)count);
#endif
}

/* One unsigned byte for each lane. */
INLINE Bits load_levels(const uint8_t *from)
{
#if LANES == 16
    return (Bits)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif LANES == 8
    return (Bits)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#elif defined(__aarch64__)
    return (Bits)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((uint8x16_t)repeat_quad(from)))));
#else
    return (Bits){from[0], from[1], from[2], from[3]};
#endif
}

INLINE void widen(Bytes levels, Bits parts[PARTS])
{
    uint8_t bytes[WIDTH];
    store_bits(bytes, (Bits)levels);
    UNROLLED
    for (int part = 0; part < PARTS; part++)
        parts[part] = load_levels(bytes + part * LANES);
}

/* Saturates to unsigned levels. */
INLINE Bytes narrow(const Ints parts[PARTS])
{
#if LANES == 16
    __m512i mixed = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)parts[0], (__m512i)parts[1]),
                                        _mm512_packs_epi32((__m512i)parts[2], (__m512i)parts[3]));
    return (Bytes)_mm512_permutexvar_epi32((__m512i)(Ints){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
                                           mixed);
#elif LANES == 8
    __m256i mixed = _mm256_packus_epi16(_mm256_packs_epi32((__m256i)parts[0], (__m256i)parts[1]),
                                        _mm256_packs_epi32((__m256i)parts[2], (__m256i)parts[3]));
    return (Bytes)_mm256_permutevar8x32_epi32(mixed, (__m256i)(Ints){0, 4, 1, 5, 2, 6, 3, 7});
#elif defined(__aarch64__)
    return vcombine_u8(vqmovun_s16(vcombine_s16(vqmovn_s32(parts[0]), vqmovn_s32(parts[1]))),
                       vqmovun_s16(vcombine_s16(vqmovn_s32(parts[2]), vqmovn_s32(parts[3]))));
#else
    Bytes levels = {0};
    for (int i = 0; i < WIDTH; i++)
        levels[i] = (uint8_t)larger(0, smaller(parts[i / LANES][i % LANES], HIGHEST_LEVEL));
    return levels;
#endif
}

/* As clamp(), but NaN becomes |low|. */
INLINE Vec saturate(Vec x, float low, float high)
{
    return at_most(at_least(splat(low), x), splat(high));
}

/* The nearest integer, with ties to even. Past BEYOND_LEVELS it only keeps its sign, and NaN counts as negative. */
INLINE Ints nearest(Vec x)
{
#if LANES == 16
    return (Ints)_mm512_cvtps_epi32(at_most(x, splat(BEYOND_LEVELS)));
#elif LANES == 8
    return (Ints)_mm256_cvtps_epi32(at_most(x, splat(BEYOND_LEVELS)));
#else
    return __builtin_convertvector(saturate(x, -BEYOND_LEVELS, BEYOND_LEVELS) + ROUNDER - ROUNDER, Ints);
#endif
}

INLINE bool any_above(Vec x, float limit)
{
#if LANES == 16
    return _mm512_cmp_ps_mask(x, splat(limit), _CMP_GT_OQ) != 0;
#elif LANES == 8
    return _mm256_movemask_ps((Vec)(x > limit)) != 0;
#else
    return any_lane(x > limit);
#endif
}

/* The level in the low |bits| of each lane. */
INLINE Vec low_level(Bits words, int bits)
{
#if LANES == 16
    if (bits == 4)
        return _mm512_permutexvar_ps((__m512i)words, (Vec){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
#endif
    return to_floats(words & ((1U << bits) - 1));
}

#if LANES == 16
/* The table is read as 128 pairs of levels. */
INLINE __m512i look_up_low_bytes(const uint8_t *table, __m512i indices)
{
    const __m512i *quarters = (const void *)table;
    __m512i pair = _mm512_srli_epi16(indices, 1);
    __m512i low = _mm512_permutex2var_epi16(_mm512_loadu_si512(quarters), pair, _mm512_loadu_si512(quarters + 1));
    __m512i high = _mm512_permutex2var_epi16(_mm512_loadu_si512(quarters + 2), pair, _mm512_loadu_si512(quarters + 3));
    __m512i both = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, _mm512_set1_epi16(0x80)), low, high);
    return _mm512_mask_srli_epi16(both, _mm512_test_epi16_mask(indices, _mm512_set1_epi16(1)), both, 8);
}
#endif

/* Up to one vector of levels. */
INLINE void look_up_bytes(const uint8_t *table, const uint8_t *from, uint8_t *to, int64_t count)
{
#if LANES == 16
    __m512i indices = (__m512i)load_bytes(from, count);
    __m512i even = look_up_low_bytes(table, indices);
    __m512i odd = _mm512_slli_epi16(look_up_low_bytes(table, _mm512_srli_epi16(indices, 8)), 8);
    store_bytes(to, (Bytes)_mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAAULL, even, odd), count);
#elif defined(__aarch64__)
    Bytes indices = load_bytes(from, count);
    Bytes levels = {0};
    UNROLLED
    for (int first = 0; first < LEVEL_COUNT; first += 64)
        levels = vqtbx4q_u8(levels, vld1q_u8_x4(table + first), indices - (uint8_t)first);
    store_bytes(to, levels, count);
#else
    for (int64_t i = 0, end = smaller(count, WIDTH); i < end; i++)
        to[i] = table[from[i]];
#endif
}

#endif
