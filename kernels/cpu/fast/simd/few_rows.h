/* Products with so few rows that one panel has too few sums to keep the processor busy. Several panels are then read
 * side by side, which also keeps more requests to memory in flight. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_FEW_ROWS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_FEW_ROWS_H

#include "kernels/cpu/fast/simd/products.h"

enum {
    ROWS_TIMES_PANELS = 4, /* whose sums fit in the registers */
    MOST_VECTORS = ROWS_TIMES_PANELS * TILE_VECTORS,
};

/* Whole panels from |column| on. |rows| and |panels| are constants, so that the sums stay in registers. */
INLINE void multiply_panels(const Block *block, int64_t column, const int rows, const int panels)
{
    const int vectors = panels * TILE_VECTORS;
    const Matrix a = block->a;
    float *c = block->c.data + column;
    Vec sums[MOST_VECTORS];
    UNROLLED
    for (int n = 0; n < rows * vectors; n++)
        sums[n] = block->continues ? load(c + n / vectors * block->c.row_stride + n % vectors * LANES) : (Vec){0};
    const float *b = block->panels + column / PANEL_WIDTH * block->panel_stride;
    for (int64_t p = 0; p < block->depth; p++, b += PANEL_WIDTH) {
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            Vec weights = load(b + j / TILE_VECTORS * block->panel_stride + j % TILE_VECTORS * LANES);
            UNROLLED
            for (int i = 0; i < rows; i++) {
                Vec factor = splat(a.data[i * a.row_stride + p * a.column_stride]);
                sums[i * vectors + j] = fused(factor, weights, sums[i * vectors + j]);
            }
        }
    }
    UNROLLED
    for (int n = 0; n < rows * vectors; n++)
        store(c + n / vectors * block->c.row_stride + n % vectors * LANES, sums[n]);
}

static void multiply_few_rows(const Block *block)
{
    const int64_t columns = block->c.columns;
    int64_t column = 0;
    for (; block->c.rows == 1 && columns - column >= 4 * PANEL_WIDTH; column += 4 * PANEL_WIDTH)
        multiply_panels(block, column, 1, 4);
    for (; block->c.rows == 1 && columns - column >= 2 * PANEL_WIDTH; column += 2 * PANEL_WIDTH)
        multiply_panels(block, column, 1, 2);
    for (; block->c.rows == 2 && columns - column >= 2 * PANEL_WIDTH; column += 2 * PANEL_WIDTH)
        multiply_panels(block, column, 2, 2);
    if (column == columns)
        return;
    Block rest = *block;
    rest.panels += column / PANEL_WIDTH * block->panel_stride;
    rest.c.data += column;
    rest.c.columns -= column;
    multiply(&rest);
}

#endif
