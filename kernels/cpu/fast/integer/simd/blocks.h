/* Products with the weights of a MatMulNBits, which are unpacked in registers. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_BLOCKS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_BLOCKS_H

#include <float.h>

#include "kernels/cpu/fast/integer/simd/dot.h"
#include "op/packed.h"

enum {
    PANEL_ROW_BYTES = WIDTH * sizeof(uint32_t),
    PACKED_ROWS = LANES == 8 ? 2 : 4, /* of activations, for which a weight is unpacked once */
    PREFETCH_BYTES = 4096,
    FLOAT_PANEL_WIDTH = TILE_VECTORS * LANES,
};

/* What the loops over a panel are compiled for. */
typedef struct BlockFormat {
    int bits;
    bool has_zeros;
} BlockFormat;

#define WITH_CONSTANT_FORMAT(panel, function, ...)                 \
    do {                                                           \
        if ((panel)->bits == 4 && (panel)->has_zeros)              \
            function((BlockFormat){4, true}, panel, __VA_ARGS__);  \
        else if ((panel)->bits == 4)                               \
            function((BlockFormat){4, false}, panel, __VA_ARGS__); \
        else if ((panel)->has_zeros)                               \
            function((BlockFormat){8, true}, panel, __VA_ARGS__);  \
        else                                                       \
            function((BlockFormat){8, false}, panel, __VA_ARGS__); \
    } while (0)

INLINE Bits load_panel_part(const uint8_t *row, int part)
{
    return load_bits(row + part * sizeof(Bits));
}

INLINE Vec block_zeros(BlockFormat format, const BlockPanel *panel, const uint8_t *block, int part)
{
    return format.has_zeros ? (Vec)load_panel_part(block + PANEL_ROW_BYTES, part) : splat(panel->default_zero);
}

INLINE const uint8_t *block_words(BlockFormat format, const uint8_t *block)
{
    return block + (1 + format.has_zeros) * PANEL_ROW_BYTES;
}

INLINE Bits load_words(const uint8_t *row, int part)
{
    __builtin_prefetch(row + part * sizeof(Bits) + PREFETCH_BYTES);
    return load_panel_part(row, part);
}

/* Level |index| of each word, less its zero point and times its scale. A power of two times a scale is exact, so
 * without zero points one operation rounds as the two would. */
INLINE Vec unpack_weights(BlockFormat format, Bits words, int index, Vec zeros, Vec scales)
{
    Vec levels = low_level(words >> (index % QUAD * 8 + index / QUAD * 4), format.bits);
    return format.has_zeros ? (levels - zeros) * scales : fused(levels, scales, -zeros * scales);
}

INLINE void store_sums(Vec sums[PACKED_ROWS][PARTS], int64_t first_row, int rows, const Tile *out)
{
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int part = 0; part < PARTS; part++)
            if (part * LANES < out->columns)
                store_up_to(out->data + (first_row + r) * out->row_stride + part * LANES, sums[r][part],
                            out->columns - part * LANES);
    }
}

/* The rows of |a| are padded with zeros to whole words. */
INLINE void multiply_packed_tile(BlockFormat format, const BlockPanel *panel, const float *a, int64_t first_row,
                                 int rows, const Tile *out)
{
    const int word_levels = WORD_BITS / format.bits;
    const int64_t depth = panel->depth;
    Vec sums[PACKED_ROWS][PARTS] = {0};
    a += first_row * depth;
    const uint8_t *block = panel->data;
    for (int64_t k = 0; k < depth; block += panel->block_bytes) {
        Vec scales[PARTS];
        Vec zeros[PARTS];
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            scales[part] = (Vec)load_words(block, part);
            zeros[part] = block_zeros(format, panel, block, part);
        }
        const uint8_t *row = block_words(format, block);
        for (int64_t end = smaller(k + panel->block_size, depth); k < end; k += word_levels, row += PANEL_ROW_BYTES) {
            Bits words[PARTS];
            UNROLLED
            for (int part = 0; part < PARTS; part++)
                words[part] = load_words(row, part);
            UNROLLED
            for (int index = 0; index < word_levels; index++) {
                UNROLLED
                for (int part = 0; part < PARTS; part++) {
                    Vec weights = unpack_weights(format, words[part], index, zeros[part], scales[part]);
                    UNROLLED
                    for (int r = 0; r < rows; r++)
                        sums[r][part] = fused(splat(a[r * depth + k + index]), weights, sums[r][part]);
                }
            }
        }
    }
    store_sums(sums, first_row, rows, out);
}

INLINE void multiply_packed_rows(BlockFormat format, const BlockPanel *panel, const float *a, const Tile *out)
{
    int64_t row = 0;
    for (; row + 2 <= out->rows; row += 2)
        multiply_packed_tile(format, panel, a, row, 2, out);
    if (row < out->rows)
        multiply_packed_tile(format, panel, a, row, 1, out);
}

static void multiply_packed(const float *a, const BlockPanel *panel, const Tile *out)
{
    WITH_CONSTANT_FORMAT(panel, multiply_packed_rows, a, out);
}

INLINE void unpack_rows(BlockFormat format, const BlockPanel *panel, int64_t first, int64_t depth, float *floats)
{
    const int word_levels = WORD_BITS / format.bits;
    const int block_shift = __builtin_ctzll((uint64_t)panel->block_size);
    for (int64_t k = first; k < first + depth; k += word_levels) {
        const uint8_t *block = panel->data + (k >> block_shift) * panel->block_bytes;
        const uint8_t *row = block_words(format, block) + (k & (panel->block_size - 1)) / word_levels * PANEL_ROW_BYTES;
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            Bits words = load_words(row, part);
            Vec scales = (Vec)load_panel_part(block, part);
            Vec zeros = block_zeros(format, panel, block, part);
            float *to = floats + (part / TILE_VECTORS * depth + k - first) * FLOAT_PANEL_WIDTH;
            to += part % TILE_VECTORS * LANES;
            UNROLLED
            for (int index = 0; index < word_levels; index++)
                store(to + index * FLOAT_PANEL_WIDTH, unpack_weights(format, words, index, zeros, scales));
        }
    }
}

static void unpack(const BlockPanel *panel, int64_t first, int64_t depth, float *floats)
{
    WITH_CONSTANT_FORMAT(panel, unpack_rows, first, depth, floats);
}

/* NaN if there is one. */
INLINE float largest_magnitude(const float *x, int64_t count)
{
    Vec largest = {0};
    for (int64_t i = 0; i < count; i += LANES)
        largest = nan_max(largest, magnitude(load_up_to(x + i, count - i)));
    UNROLLED
    for (int distance = 1; distance < LANES; distance *= 2)
        largest = nan_max(largest, (Vec)swap_lanes((Bits)largest, distance));
    return largest[0];
}

/* Returns the sum of the levels, which are written in whole vectors. */
INLINE float round_block(const float *x, int64_t count, float inverse, int8_t *levels)
{
    Bits sums = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        Ints rounded = nearest(load_up_to(x + i, count - i) * inverse);
        Bytes bytes = narrow((Ints[PARTS]){rounded + SIGN_FLIP}) ^ SIGN_FLIP;
        memcpy(levels + i, &bytes, LANES);
        sums += (Bits)rounded;
    }
    UNROLLED
    for (int distance = 1; distance < LANES; distance *= 2)
        sums += swap_lanes(sums, distance);
    return to_floats(sums)[0];
}

/* A block so small that the inverse of its step would overflow becomes zeros. One that is not finite gives NaN. */
static void round_row(const float *a, int64_t depth, int64_t block_size, const RoundedRows *rows)
{
    const RoundedRows out = *rows;
    memset(out.levels + depth, 0, (size_t)(out.blocks * block_size - depth));
    for (int64_t block = 0, k = 0; k < depth; block++, k += block_size)
        out.steps[block] = largest_magnitude(a + k, smaller(block_size, depth - k));
    for (int64_t block = 0, k = 0; k < depth; block++, k += block_size) {
        float largest = out.steps[block];
        float inverse = largest > INT8_LIMIT / FLT_MAX ? INT8_LIMIT / largest : 0;
        out.sums[block] = round_block(a + k, smaller(block_size, depth - k), inverse, out.levels + k);
        out.steps[block] = isinf(largest) ? NAN : largest / INT8_LIMIT;
    }
}

/* The sums over one block, for |rows| rows of levels that are |stride| apart. */
INLINE void dot_block(BlockFormat format, const uint8_t *row, int64_t block_size, const int8_t *levels, int64_t stride,
                      int rows, Bits dots[PACKED_ROWS][PARTS])
{
    for (int64_t k = 0; k < block_size; k += WORD_BITS / format.bits, row += PANEL_ROW_BYTES) {
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            Bits words = load_words(row, part);
            UNROLLED
            for (int r = 0; r < rows; r++) {
                const int8_t *quad = levels + r * stride + k;
                if (format.bits == 4)
                    dots[r][part] = dot_nibbles(dots[r][part], words, repeat_quad(quad), repeat_quad(quad + QUAD));
                else
                    dots[r][part] = dot(dots[r][part], unsigned_quads(words), signed_quads(repeat_quad(quad)));
            }
        }
    }
}

INLINE void multiply_rounded_tile(BlockFormat format, const BlockPanel *panel, const RoundedRows *a, int64_t first_row,
                                  int rows, const Tile *out)
{
    Vec sums[PACKED_ROWS][PARTS] = {0};
    for (int64_t index = 0; index < a->blocks; index++) {
        const uint8_t *block = panel->data + index * panel->block_bytes;
        const int64_t at = first_row * a->blocks + index;
        Bits dots[PACKED_ROWS][PARTS] = {0};
        dot_block(format, block_words(format, block), panel->block_size, a->levels + at * panel->block_size,
                  a->blocks * panel->block_size, rows, dots);
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            Vec scales = (Vec)load_words(block, part);
            Vec offsets = LEVEL_OFFSET - block_zeros(format, panel, block, part);
            UNROLLED
            for (int r = 0; r < rows; r++) {
                Vec centered = fused(offsets, splat(a->sums[at + r * a->blocks]), to_floats(dots[r][part]));
                sums[r][part] = fused(centered, scales * a->steps[at + r * a->blocks], sums[r][part]);
            }
        }
    }
    store_sums(sums, first_row, rows, out);
}

INLINE void multiply_rounded_rows(BlockFormat format, const BlockPanel *panel, const RoundedRows *a, const Tile *out)
{
    int64_t row = 0;
    for (; row + PACKED_ROWS <= out->rows; row += PACKED_ROWS)
        multiply_rounded_tile(format, panel, a, row, PACKED_ROWS, out);
    for (; row < out->rows; row++)
        multiply_rounded_tile(format, panel, a, row, 1, out);
}

static void multiply_rounded(const RoundedRows *a, const BlockPanel *panel, const Tile *out)
{
    WITH_CONSTANT_FORMAT(panel, multiply_rounded_rows, a, out);
}

#endif
