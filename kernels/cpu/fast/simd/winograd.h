/* The transforms of Winograd's F(2x2, 3x3), with one tile in each lane. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_WINOGRAD_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_WINOGRAD_H

#include "kernels/cpu/fast/simd/vec.h"

/* Along one axis of a 4-by-4 tile, in place. */
INLINE void spread_line(Vec *line, int stride)
{
    Vec a = line[0];
    Vec b = line[stride];
    Vec c = line[2 * stride];
    Vec d = line[3 * stride];
    line[0] = a - c;
    line[stride] = b + c;
    line[2 * stride] = c - b;
    line[3 * stride] = b - d;
}

/* Leaves the two results in the first two places. */
INLINE void gather_line(Vec *line, int stride)
{
    Vec a = line[0];
    Vec b = line[stride];
    Vec c = line[2 * stride];
    Vec d = line[3 * stride];
    line[0] = a + b + c;
    line[stride] = b - c - d;
}

static void winograd_spread(const Patches *tiles, int64_t rows, float *points, int64_t point_stride)
{
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < tiles->width; column += LANES) {
            const float *corner = tiles->data + row * tiles->row_stride + column;
            Vec tile[WINOGRAD_POINTS];
            UNROLLED
            for (int i = 0; i < WINOGRAD_POINTS; i++)
                tile[i] = load(corner + tiles->tap_offsets[i]);
            UNROLLED
            for (int i = 0; i < 4; i++)
                spread_line(tile + i, 4);
            UNROLLED
            for (int i = 0; i < 4; i++)
                spread_line(tile + 4 * i, 1);
            float *to = points + row * tiles->width + column;
            UNROLLED
            for (int i = 0; i < WINOGRAD_POINTS; i++)
                store(to + i * point_stride, tile[i]);
        }
    }
}

INLINE void store_interleaved(float *to, Vec even, Vec odd, int64_t count)
{
    store_up_to(to, interleave(even, odd, 0), count);
    if (count > LANES)
        store_up_to(to + LANES, interleave(even, odd, LANES / 2), count - LANES);
}

static void winograd_gather(const float *points, int64_t point_stride, float bias, const Tile *pixels)
{
    const Tile out = *pixels;
    for (int64_t row = 0; row < out.rows; row += 2, points += divide_up(out.columns, 2)) {
        for (int64_t column = 0; column < out.columns; column += 2 * LANES) {
            Vec tile[WINOGRAD_POINTS];
            UNROLLED
            for (int i = 0; i < WINOGRAD_POINTS; i++)
                tile[i] = load(points + i * point_stride + column / 2);
            UNROLLED
            for (int i = 0; i < 4; i++)
                gather_line(tile + i, 4);
            gather_line(tile, 1);
            gather_line(tile + 4, 1);
            float *to = out.data + row * out.row_stride + column;
            store_interleaved(to, tile[0] + bias, tile[1] + bias, out.columns - column);
            if (row + 1 < out.rows)
                store_interleaved(to + out.row_stride, tile[4] + bias, tile[5] + bias, out.columns - column);
        }
    }
}

#endif
