/* Windows that slide over one plane: depthwise convolution and pooling. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_WINDOWS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_WINDOWS_H

#include "kernels/cpu/fast/simd/vec.h"

enum {
    WINDOW_VECTORS = 8 /* independent sums, enough to hide the latency of each */
};

/* One vector of output pixels. */
typedef struct VectorPlace {
    int64_t row, column;
} VectorPlace;

INLINE VectorPlace next_place(VectorPlace place, int64_t columns)
{
    return place.column + LANES < columns ? (VectorPlace){place.row, place.column + LANES}
                                          : (VectorPlace){place.row + 1, 0};
}

INLINE void slide(const Patches *image, bool takes_max, const float *weights, int64_t taps, float start, Tile out)
{
    for (VectorPlace place = {0, 0}; place.row < out.rows;) {
        const float *corners[WINDOW_VECTORS];
        Vec results[WINDOW_VECTORS];
        VectorPlace ahead = place;
        UNROLLED
        for (int k = 0; k < WINDOW_VECTORS; k++) {
            corners[k] = image->data + (ahead.row < out.rows ? ahead.row * image->row_stride + ahead.column : 0);
            results[k] = splat(start);
            ahead = next_place(ahead, out.columns);
        }
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t offset = image->tap_offsets[tap];
            UNROLLED
            for (int k = 0; k < WINDOW_VECTORS; k++) {
                Vec pixels = load(corners[k] + offset);
                results[k] = takes_max ? nan_max(results[k], pixels) : fused(splat(weights[tap]), pixels, results[k]);
            }
        }
        UNROLLED
        for (int k = 0; k < WINDOW_VECTORS; k++) {
            if (place.row < out.rows)
                store_up_to(out.data + place.row * out.row_stride + place.column, results[k],
                            out.columns - place.column);
            place = next_place(place, out.columns);
        }
    }
}

static void weigh_windows(const Patches *image, const float *weights, int64_t taps, float start, const Tile *out)
{
    slide(image, false, weights, taps, start, *out);
}

static void max_windows(const Patches *image, int64_t taps, const Tile *out)
{
    slide(image, true, NULL, taps, -INFINITY, *out);
}

#endif
