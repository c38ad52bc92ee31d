/* The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3). The points of the first are 0, 1, -1 and infinity. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_WINOGRAD_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_WINOGRAD_H

#include "kernels/cpu/fast/simd/images/finish.h"

#define NEAR_SQUARED (WINOGRAD_NEAR * WINOGRAD_NEAR)
#define FAR_SQUARED (WINOGRAD_FAR * WINOGRAD_FAR)
#define OVERFLOWS_IF_HUGE 0x1p80F /* as a factor of 2^48 or more */

INLINE Vec add_multiple(Vec sum, float factor, Vec term)
{
    return fused(splat(factor), term, sum);
}

/* Along one axis. A point weighs the pixels by the coefficients of the polynomial that is 0 at all the other points. */
INLINE void transform_input_line(const Vec *d, Vec *points, const int size)
{
    if (size == 2) {
        points[0] = d[0] - d[2];
        points[1] = d[2] + d[1];
        points[2] = d[2] - d[1];
        points[3] = d[3] - d[1];
        return;
    }
    Vec near_even = add_multiple(d[4], -FAR_SQUARED, d[2]);
    Vec near_odd = add_multiple(d[3], -FAR_SQUARED, d[1]);
    Vec far_even = add_multiple(d[4], -NEAR_SQUARED, d[2]);
    Vec far_odd = add_multiple(d[3], -NEAR_SQUARED, d[1]);
    points[0] = add_multiple(near_even, -NEAR_SQUARED, add_multiple(d[2], -FAR_SQUARED, d[0]));
    points[1] = add_multiple(near_even, WINOGRAD_NEAR, near_odd);
    points[2] = add_multiple(near_even, -WINOGRAD_NEAR, near_odd);
    points[3] = add_multiple(far_even, WINOGRAD_FAR, far_odd);
    points[4] = add_multiple(far_even, -WINOGRAD_FAR, far_odd);
    points[5] = add_multiple(add_multiple(d[5], -FAR_SQUARED, d[3]), -NEAR_SQUARED, near_odd);
}

/* Along one axis. Pixel i weighs each point by its ith power. */
INLINE void transform_output_line(const Vec *m, Vec *pixels, const int size)
{
    Vec near_sum = m[1] + m[2];
    Vec near_difference = m[1] - m[2];
    if (size == 2) {
        pixels[0] = m[0] + near_sum;
        pixels[1] = m[3] + near_difference;
        return;
    }
    Vec far_sum = m[3] + m[4];
    Vec far_difference = m[3] - m[4];
    pixels[0] = m[0] + near_sum + far_sum;
    pixels[1] = add_multiple(WINOGRAD_NEAR * near_difference, WINOGRAD_FAR, far_difference);
    pixels[2] = add_multiple(NEAR_SQUARED * near_sum, FAR_SQUARED, far_sum);
    pixels[3] = add_multiple(add_multiple(m[5], NEAR_SQUARED * WINOGRAD_NEAR, near_difference),
                             FAR_SQUARED * WINOGRAD_FAR, far_difference);
}

INLINE void transform_input_vector(const float *const *pixels, int64_t channel, int64_t lanes, float *points,
                                   int64_t point_stride, const int size)
{
    const int side = size + WINOGRAD_OVERLAP;
    Vec rows[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIDE];
    Vec line[WINOGRAD_MAX_SIDE];
    UNROLLED
    for (int y = 0; y < side; y++) {
        UNROLLED
        for (int x = 0; x < side; x++)
            line[x] = load_up_to(pixels[y * side + x] + channel, lanes);
        transform_input_line(line, rows[y], size);
    }
    float *to = points + channel;
    UNROLLED
    for (int x = 0; x < side; x++) {
        Vec column[WINOGRAD_MAX_SIDE];
        UNROLLED
        for (int y = 0; y < side; y++)
            line[y] = rows[y][x];
        transform_input_line(line, column, size);
        UNROLLED
        for (int y = 0; y < side; y++)
            store(to + (x * side + y) * point_stride, column[y]);
    }
}

INLINE void transform_input_tile(const float *const *pixels, int64_t channels, float *points, int64_t point_stride,
                                 const int size)
{
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES)
        transform_input_vector(pixels, channel, LANES, points, point_stride, size);
    if (channel < channels)
        transform_input_vector(pixels, channel, (channels - channel) & (LANES - 1), points, point_stride, size);
}

/* Points are numbered column by column. */
static void winograd_transform_input(int size, const float *const *pixels, int64_t channels, float *points,
                                     int64_t point_stride)
{
    if (size == 2)
        transform_input_tile(pixels, channels, points, point_stride, 2);
    else
        transform_input_tile(pixels, channels, points, point_stride, 4);
}

/* Returns 0 in the lanes where all the pixels are moderate, and NaN in the others. */
INLINE Vec store_row(const WinogradSums *sums, int64_t place, int64_t lanes, Vec *pixels, const int size)
{
    Vec check = {0};
    UNROLLED
    for (int x = 0; x < size; x++) {
        if (x >= sums->columns)
            break;
        check = add_multiple(check, 0, pixels[x] * OVERFLOWS_IF_HUGE);
        if (sums->finish->residual)
            pixels[x] += load_first(sums->finish->residual + place + x * sums->column_stride, lanes);
    }
    activate(sums->finish, pixels, size);
    UNROLLED
    for (int x = 0; x < size; x++) {
        if (x < sums->columns)
            store_first(sums->output + place + x * sums->column_stride, pixels[x], lanes);
    }
    return check;
}

INLINE bool transform_output_tile(const WinogradSums *shared, const int size)
{
    const WinogradSums sums = *shared;
    const int side = size + WINOGRAD_OVERLAP;
    Vec check = {0};
    for (int64_t filter = 0; filter < sums.filters; filter += LANES) {
        const int64_t lanes = smaller(sums.filters - filter, LANES);
        const Vec bias = sums.bias ? load_first(sums.bias + filter, lanes) : (Vec){0};
        Vec columns[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIDE - WINOGRAD_OVERLAP];
        Vec line[WINOGRAD_MAX_SIDE];
        UNROLLED
        for (int x = 0; x < side; x++) {
            UNROLLED
            for (int y = 0; y < side; y++)
                line[y] = load(sums.points + (x * side + y) * sums.point_stride + filter);
            transform_output_line(line, columns[x], size);
        }
        for (int y = 0; y < sums.rows; y++) {
            Vec pixels[WINOGRAD_MAX_SIDE - WINOGRAD_OVERLAP];
            UNROLLED
            for (int x = 0; x < side; x++)
                line[x] = columns[x][y];
            transform_output_line(line, pixels, size);
            UNROLLED
            for (int x = 0; x < size; x++)
                pixels[x] += bias;
            check += store_row(&sums, sums.place + y * sums.row_stride + filter, lanes, pixels, size);
        }
    }
    return !any_lane(is_nan(check));
}

static bool winograd_transform_output(const WinogradSums *sums)
{
    return sums->size == 2 ? transform_output_tile(sums, 2) : transform_output_tile(sums, 4);
}

#endif
