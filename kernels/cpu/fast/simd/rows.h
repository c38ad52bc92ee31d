/* Sums, maxima and normalizations of a contiguous row. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_ROWS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_ROWS_H

#include "kernels/cpu/fast/simd/maps.h"

enum {
    SUMS_IN_FLIGHT = 4,
    SUM_STRETCH = 2048, /* elements summed in float before the total, a double, takes them */
};

INLINE float add_lanes(Vec x)
{
    float lanes[LANES];
    store(lanes, x);
    UNROLLED
    for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLLED
        for (int i = 0; i < half; i++)
            lanes[i] += lanes[i + half];
    }
    return lanes[0];
}

INLINE Vec summand(Vec x, bool squared, float center)
{
    return squared ? (x - center) * (x - center) : x;
}

INLINE double sum_terms(const float *x, int64_t count, bool squared, float center)
{
    double total = 0;
    for (int64_t i = 0; i < count;) {
        int64_t end = count - i < SUM_STRETCH ? count : i + SUM_STRETCH;
        Vec sums[SUMS_IN_FLIGHT] = {{0}};
        for (; i + SUMS_IN_FLIGHT * LANES <= end; i += SUMS_IN_FLIGHT * LANES) {
            UNROLLED
            for (int k = 0; k < SUMS_IN_FLIGHT; k++)
                sums[k] += summand(load(x + i + k * LANES), squared, center);
        }
        for (; i < end; i += LANES)
            sums[0] += pick(first_lanes(end - i), summand(load_up_to(x + i, end - i), squared, center), (Vec){0});
        total += add_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    return total;
}

static double row_sum(const float *x, int64_t count)
{
    return sum_terms(x, count, false, 0);
}

static double row_sum_squared_distances(const float *x, int64_t count, float center)
{
    return sum_terms(x, count, true, center);
}

static float row_max(const float *x, int64_t count)
{
    Vec best = splat(-INFINITY);
    Mask any_nan = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        Vec next = count - i >= LANES ? load(x + i) : pick(first_lanes(count - i), load_part(x + i, count - i), best);
        best = at_least(best, next);
        any_nan |= is_nan(next);
    }
    if (any_lane(any_nan))
        return NAN;
    float result = best[0];
    UNROLLED
    for (int lane = 1; lane < LANES; lane++)
        result = best[lane] > result ? best[lane] : result;
    return result;
}

static void row_normalize(const Normalization *how, const float *x, float *y, int64_t count)
{
    const float mean = how->mean;
    const float factor = how->factor;
    Vec repeated[2];
    Cursor scale = cursor_on_row(&how->scale, 0, &repeated[0]);
    Cursor bias = cursor_on_row(&how->bias, 0, &repeated[1]);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(y + i, (load(x + i) - mean) * factor * cursor_next(&scale) + cursor_next(&bias));
    int64_t rest = count - i;
    if (rest)
        store_part(y + i,
                   (load_part(x + i, rest) - mean) * factor * load_part(scale.at, rest) + load_part(bias.at, rest),
                   rest);
}

static void row_softmax(const float *x, float *y, int64_t count)
{
    float largest = row_max(x, count);
    for (int64_t i = 0; i < count; i += LANES)
        store_up_to(y + i, vec_exp(load_up_to(x + i, count - i) - largest), count - i);
    float factor = (float)(1 / row_sum(y, count));
    for (int64_t i = 0; i < count; i += LANES)
        store_up_to(y + i, load_up_to(y + i, count - i) * factor, count - i);
}

#endif
