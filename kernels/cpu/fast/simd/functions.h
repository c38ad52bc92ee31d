/* Transcendental functions of a vector, within a few units in the last place. The coefficients are minimax fits of the
 * relative error, highest power first. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_FUNCTIONS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_FUNCTIONS_H

#include "base/status.h"
#include "kernels/cpu/fast/simd/vec.h"

INLINE Vec polynomial(Vec x, const float *coefficients, int count)
{
    Vec sum = splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}

/* exp(x) is the result times 2 to the n. |*bits| gets n + |bias| in its lowest ones. */
INLINE Vec exp_fraction(Vec x, float bias, Bits *bits)
{
    static const float series[] = {0.00139012944F, 0.00836316217F, 0.0416668542F, 0.166665778F, 0.5F, 1, 1};
    Vec shifted = fused(x, splat((float)M_LOG2E), splat(ROUNDER + bias));
    Vec exponent = shifted - (ROUNDER + bias);
    Vec rest = fused(exponent, splat(-0.693359375F), x); /* ln 2 in two parts, the first exact */
    *bits = (Bits)shifted;
    return polynomial(fused(exponent, splat(2.12194440e-4F), rest), series, COUNT_OF(series));
}

/* Two factors of half the exponent each reach subnormal numbers and infinity. Each has a float's bias of 127. */
INLINE Vec vec_exp(Vec x)
{
    Bits bits;
    Vec fraction = exp_fraction(clamp(x, -110, 89), 254, &bits);
    Bits biased = bits & 0x1ff;
    Bits half = biased >> 1;
    return fraction * (Vec)(half << 23) * (Vec)((biased - half) << 23);
}

/* Gives 0 for nearly all that would be subnormal, on which some processors are very slow. */
INLINE Vec vec_exp_of_nonpositive(Vec x)
{
    Bits bits;
    Vec fraction = exp_fraction(at_least(x, splat(-88)), 127, &bits);
    return fraction * (Vec)(bits << 23);
}

/* x P(x^2) / Q(x^2), for an odd function that is 1 from |limit| on. */
INLINE Vec saturating_ratio(Vec x, float limit, const float *above, const float *below, int count)
{
    Vec square = x * x;
    Vec ratio = x * polynomial(square, above, count) / polynomial(square, below, count);
    return clamp(pick(square >= limit * limit, x, ratio), -1, 1);
}

INLINE Vec vec_erf(Vec x)
{
    static const float above[] = {2.05008587e-06F, 0.000284883427F, 0.00376564008F,
                                  0.0527487956F,   0.190406978F,    1.12837911F};
    static const float below[] = {3.80917372e-05F, 0.00116254145F, 0.0149692632F, 0.11410933F, 0.502076507F, 1};
    return saturating_ratio(x, 3.92F, above, below, COUNT_OF(above));
}

INLINE Vec vec_tanh(Vec x)
{
    static const float above[] = {1.33368872e-08F, 2.05963061e-05F, 0.00349481311F, 0.13380374F, 1};
    static const float below[] = {7.76929994e-07F, 0.000328436639F, 0.0258740354F, 0.46713689F, 1};
    return saturating_ratio(x, 9.01F, above, below, COUNT_OF(above));
}

INLINE Vec vec_sigmoid(Vec x)
{
    return 1 / (1 + vec_exp(-x));
}

#endif
