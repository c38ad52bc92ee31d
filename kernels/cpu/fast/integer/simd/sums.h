/* The 32-bit sums of products and convolutions. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_SUMS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_SUMS_H

#include "kernels/cpu/fast/integer/simd/dot.h"

/* The part of a block whose sums are in registers. Its sizes are constants once all is inlined. */
typedef struct SumTile {
    int64_t row, column;
    int rows, vectors;
    const uint8_t *levels[DOT_ROWS];
    Bits sums[DOT_ROWS][DOT_VECTORS];
} SumTile;

INLINE void add_step(SumTile *tile, int64_t offset, const uint8_t *weights)
{
    Bits columns[DOT_VECTORS];
    UNROLLED
    for (int v = 0; v < tile->vectors; v++)
        columns[v] = bits_in_register(load_bits(weights + v * LANES * QUAD));
    UNROLLED
    for (int r = 0; r < tile->rows; r++) {
        Bits row = repeat_quad(tile->levels[r] + offset);
        UNROLLED
        for (int v = 0; v < tile->vectors; v++)
            tile->sums[r][v] = dot_moderate(tile->sums[r][v], row, columns[v]);
    }
}

INLINE void add_products(const LevelBlock *block, SumTile *tile)
{
    const int64_t stride = block->upcoming_stride;
    const uint8_t *weights = block->panel + tile->column * QUAD;
    const uint8_t *upcoming = block->upcoming + tile->row / DOT_ROWS * block->steps * stride;
    const int64_t *step = block->step_offsets;
    const int64_t *end = step + block->steps;
    do {
        add_step(tile, *step, weights);
        weights += WIDTH * QUAD;
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += stride;
    } while (++step != end);
#if SATURATES
    const Surplus surplus = block->surplus;
    for (int64_t i = 0; i < surplus.count; i++)
        add_step(tile, block->step_offsets[surplus.steps[i]], surplus.panel + (i * WIDTH + tile->column) * QUAD);
#endif
}

INLINE void add_depthwise_products(const LevelBlock *block, SumTile *tile)
{
    for (int64_t step = 0; step < block->steps; step++) {
        UNROLLED
        for (int v = 0; v < tile->vectors; v++) {
            int64_t column = tile->column + v * LANES;
            Bits weights = load_levels(block->panel + step * WIDTH + column) - load_bits(block->zeros + column);
            int64_t at = block->step_offsets[step] + column;
            UNROLLED
            for (int r = 0; r < tile->rows; r++)
                tile->sums[r][v] = dot_pairs(tile->sums[r][v], load_levels(tile->levels[r] + at), weights);
        }
    }
}

INLINE void sum_tile(const LevelBlock *block, bool is_depthwise, int64_t row, int rows, int64_t column, int vectors)
{
    SumTile tile;
    tile.row = row;
    tile.column = column;
    tile.rows = rows;
    tile.vectors = vectors;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        tile.levels[r] = block->levels + block->row_offsets[row + r];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            tile.sums[r][v] = load_bits(block->starts + column + v * LANES);
    }
    if (is_depthwise)
        add_depthwise_products(block, &tile);
    else
        add_products(block, &tile);
    int32_t *corner = block->sums + row * WIDTH + column;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            store_bits(corner + r * WIDTH + v * LANES, tile.sums[r][v]);
    }
}

INLINE void sum_strip(const LevelBlock *block, bool is_depthwise, int64_t column, int vectors)
{
    int64_t row = 0;
    for (; row + DOT_ROWS <= block->rows; row += DOT_ROWS)
        sum_tile(block, is_depthwise, row, DOT_ROWS, column, vectors);
    for (; row + 2 <= block->rows; row += 2)
        sum_tile(block, is_depthwise, row, 2, column, vectors);
    if (row < block->rows)
        sum_tile(block, is_depthwise, row, 1, column, vectors);
}

INLINE void sum_block(const LevelBlock *block, bool is_depthwise)
{
    for (int64_t column = 0; column < block->columns; column += DOT_VECTORS * LANES) {
        int64_t vectors = divide_up(block->columns - column, LANES);
        if (vectors >= DOT_VECTORS)
            sum_strip(block, is_depthwise, column, DOT_VECTORS);
        else if (vectors == 1 || DOT_VECTORS == 2)
            sum_strip(block, is_depthwise, column, 1);
        else if (vectors == 2)
            sum_strip(block, is_depthwise, column, 2);
        else
            sum_strip(block, is_depthwise, column, DOT_VECTORS - 1);
    }
}

static void multiply(const LevelBlock *block)
{
    sum_block(block, false);
}

static void multiply_depthwise(const LevelBlock *block)
{
    sum_block(block, true);
}

static void sum_rows(const LevelRuns *given, const int64_t *row_offsets, int64_t rows, uint32_t *sums)
{
    const LevelRuns runs = *given;
    for (int64_t row = 0; row < rows; row++) {
        Bits totals = {0};
        for (int64_t run = 0; run < runs.count; run++) {
            const uint8_t *levels = runs.levels + row_offsets[row] + runs.offsets[run];
            for (int64_t i = 0; i < runs.length; i += WIDTH) {
                Bits quads = (Bits)load_bytes(levels + i, runs.length - i);
                totals = add_halves(totals, (quads & 0x00FF00FFU) + (quads >> 8 & 0x00FF00FFU));
            }
        }
        UNROLLED
        for (int distance = 1; distance < LANES; distance *= 2)
            totals += swap_lanes(totals, distance);
        sums[row] = totals[0];
    }
}

static void subtract_zeros(const LevelBlock *block, const uint32_t *row_sums)
{
    for (int64_t column = 0; column < block->columns; column += LANES) {
        Bits zeros = load_bits(block->zeros + column);
        int32_t *sums = block->sums + column;
        for (int64_t row = 0, rows = block->rows; row < rows; row++, sums += WIDTH)
            store_bits(sums, load_bits(sums) - row_sums[row] * zeros);
    }
}

static void sum_columns(const LevelMatrix *x, uint8_t flip, int64_t rows, int64_t columns, int32_t *sums)
{
    Bits totals[PARTS] = {0};
    for (int64_t row = 0; row < rows; row++) {
        Bits parts[PARTS];
        widen(load_bytes(x->data + row * x->row_stride, columns) ^ flip, parts);
        UNROLLED
        for (int part = 0; part < PARTS; part++)
            totals[part] += parts[part];
    }
    memcpy(sums, totals, sizeof totals);
}

#endif
