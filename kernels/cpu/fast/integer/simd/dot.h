/* Exact sums of products of 8-bit levels, in each 32-bit lane. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_DOT_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_DOT_H

#include "kernels/cpu/fast/integer/simd/bytes.h"

typedef int16_t Shorts __attribute__((vector_size(WIDTH)));

/* The sum plus the products of the two signed halves of each lane. */
INLINE Bits dot_pairs(Bits sum, Bits a, Bits b)
{
#if defined(__AVX512VNNI__)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); /* GCC 12 copies the sums around the intrinsics */
    return sum;
#elif LANES == 16
    return sum + (Bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif LANES == 8
    return sum + (Bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__aarch64__)
    int32x4_t low = vmull_s16(vget_low_s16((Shorts)a), vget_low_s16((Shorts)b));
    return sum + (Bits)vpaddq_s32(low, vmull_high_s16((Shorts)a, (Shorts)b));
#else
    return sum + (Bits)(((Ints)(a << 16) >> 16) * ((Ints)(b << 16) >> 16) + ((Ints)a >> 16) * ((Ints)b >> 16));
#endif
}

INLINE Bits add_halves(Bits sum, Bits pairs)
{
    return dot_pairs(sum, pairs, (Bits)(1 + (Shorts){0}));
}

/* A quad of levels in each lane, in the form that dot() takes: first unsigned ones, from which it subtracts
 * LEVEL_OFFSET, and then signed ones. A tile of a product keeps DOT_ROWS * DOT_VECTORS sums in registers. */
#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define DOT_ROWS 6
#define DOT_VECTORS 4
#ifdef __aarch64__
#define LEVEL_OFFSET SIGN_FLIP
#else
#define LEVEL_OFFSET 0
#endif

typedef Bits Quads;

INLINE Quads unsigned_quads(Bits levels)
{
    return levels ^ (LEVEL_OFFSET * 0x01010101U);
}

INLINE Quads signed_quads(Bits levels)
{
    return levels;
}

INLINE Bits dot(Bits sum, Quads a, Quads b)
{
#ifdef __aarch64__
    return (Bits)vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b);
#else
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#endif
}

#else
#define DOT_ROWS 4
#define DOT_VECTORS (LANES == 8 ? 2 : 4)
#define LEVEL_OFFSET 0

/* As 16-bit numbers, because x86's older product of bytes saturates. */
typedef struct Quads {
    Bits even, odd;
} Quads;

typedef uint16_t UnsignedShorts __attribute__((vector_size(WIDTH)));

INLINE Quads unsigned_quads(Bits levels)
{
    return (Quads){levels & 0x00FF00FFU, (Bits)((UnsignedShorts)levels >> 8)};
}

INLINE Quads signed_quads(Bits levels)
{
    return (Quads){(Bits)((Shorts)((UnsignedShorts)levels << 8) >> 8), (Bits)((Shorts)levels >> 8)};
}

INLINE Bits dot(Bits sum, Quads a, Quads b)
{
    return bits_in_register(dot_pairs(dot_pairs(sum, a.even, b.even), a.odd, b.odd));
}
#endif

/* As dot(), for signed levels of which no two neighbours add up to more than 128, either way. */
#if defined(NATIVE) && !defined(__AVX512VNNI__)
#define SATURATES true

INLINE Shorts pair_products(Bits a, Bits b)
{
#if LANES == 16
    return (Shorts)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
#else
    return (Shorts)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
#endif
}

INLINE Bits dot_moderate(Bits sum, Bits a, Bits b)
{
    return bits_in_register(add_halves(sum, (Bits)pair_products(a, b)));
}
#else
#define SATURATES false

INLINE Bits dot_moderate(Bits sum, Bits a, Bits b)
{
    return dot(sum, unsigned_quads(a), signed_quads(b));
}
#endif

/* Two dot()s, of the low and the high halves of the bytes in |words| with signed levels. */
INLINE Bits dot_nibbles(Bits sum, Bits words, Bits for_low, Bits for_high)
{
    Bits low = words & 0x0F0F0F0FU;
    Bits high = words >> 4 & 0x0F0F0F0FU;
#if SATURATES /* but not on such small levels */
    return add_halves(sum, (Bits)(pair_products(low, for_low) + pair_products(high, for_high)));
#else
    return dot(dot(sum, unsigned_quads(low), signed_quads(for_low)), unsigned_quads(high), signed_quads(for_high));
#endif
}

#endif
