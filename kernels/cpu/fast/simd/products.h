/* The core of the matrix product: packing the right factor into panels, and multiplying tiles held in registers. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_PRODUCTS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_PRODUCTS_H

#include "kernels/cpu/fast/simd/vec.h"

enum {
    PANEL_WIDTH = TILE_VECTORS * LANES,
    ROWS_PACKED_TOGETHER = 8,
    IS_WIDE_TILE = PANEL_WIDTH > CACHE_LINE_FLOATS,
};

INLINE void pack_row(float *to, const LooseFloat *from, int64_t count)
{
    UNROLLED
    for (int at = 0; at < PANEL_WIDTH; at += LANES)
        store(to + at, at < count ? load_up_to(from + at, count - at) : (Vec){0});
}

static void pack_rows(const Matrix *b, int64_t depth, int64_t columns, float *panels)
{
    const Matrix source = *b;
    for (int64_t first = 0; first < depth; first += ROWS_PACKED_TOGETHER) {
        int64_t end = smaller(depth, first + ROWS_PACKED_TOGETHER);
        for (int64_t column = 0; column < columns; column += PANEL_WIDTH) {
            for (int64_t row = first; row < end; row++) {
                float *to = panels + column * depth + row * PANEL_WIDTH;
                const LooseFloat *from = source.data + row * source.row_stride + column;
                if (columns - column >= PANEL_WIDTH)
                    pack_row(to, from, PANEL_WIDTH);
                else
                    pack_row(to, from, columns - column);
            }
        }
    }
}

/* Each image row that a panel touches is copied at full width. What runs over is overwritten by the next copy. */
static void pack_patches(const Patches *b, int64_t depth, int64_t first_column, int64_t columns, float *panels)
{
    const Patches image = *b;
    for (int64_t done = 0; done < columns; done += PANEL_WIDTH) {
        const float *starts[PANEL_WIDTH];
        int64_t places[PANEL_WIDTH];
        int pieces = 0;
        int64_t y = (first_column + done) / image.width;
        int64_t x = (first_column + done) % image.width;
        for (int64_t place = 0; place < smaller(PANEL_WIDTH, columns - done); place += image.width - x, x = 0, y++) {
            starts[pieces] = image.data + y * image.row_stride + x;
            places[pieces++] = place;
        }
        for (int64_t row = 0; row < depth; row++, panels += PANEL_WIDTH) {
            int64_t offset = image.tap_offsets[row];
            for (int piece = 0; piece < pieces; piece++)
                pack_row(panels + places[piece], starts[piece] + offset, PANEL_WIDTH);
        }
    }
}

/* Rows that a tile brings into the cache for a later one. A wide tile has so many that a burst of requests would stall
 * the processor, so it asks for one line of each row at a time. A narrow one asks for all before it starts. */
typedef struct Prefetch {
    const LooseFloat *data;
    int64_t row_stride, rows, columns;
} Prefetch;

typedef struct TilePrefetches {
    Prefetch a, c, upcoming; /* named as in Block */
} TilePrefetches;

INLINE void fetch_column(const Prefetch *prefetch, int64_t column)
{
    for (int64_t row = 0; row < prefetch->rows && column < prefetch->columns; row++)
        __builtin_prefetch(prefetch->data + row * prefetch->row_stride + column, 0, 2);
}

INLINE void fetch_whole(const Prefetch *prefetch)
{
    for (int64_t row = 0; row < prefetch->rows; row++) {
        for (int64_t column = 0; column < prefetch->columns; column += CACHE_LINE_FLOATS)
            __builtin_prefetch(prefetch->data + row * prefetch->row_stride + column, 0, 2);
    }
}

/* The tile at (row, column) of a block. |rows| and |vectors| are constants, so that the sums stay in registers. */
INLINE void multiply_tile(const Block *block, const TilePrefetches *prefetches, int64_t row, int64_t column,
                          const int rows, const int vectors)
{
    const int64_t width = block->c.columns - column;
    const int64_t c_stride = block->c.row_stride;
    float *c = block->c.data + row * c_stride + column;
    const LooseFloat *a[TILE_ROWS];
    Vec sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        a[i] = block->a.data + (row + i) * block->a.row_stride;
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            if (block->continues)
                sums[i][j] = load_up_to(c + i * c_stride + j * LANES, j + 1 < vectors ? LANES : width - j * LANES);
            else
                sums[i][j] = splat(block->row_starts ? block->row_starts[row + i] : 0);
        }
    }
    const float *b = block->panels + column / PANEL_WIDTH * block->panel_stride;
    const int64_t a_step = block->a.column_stride;
    const bool has_prefetches = IS_WIDE_TILE && prefetches;
    const int64_t stretch = has_prefetches ? CACHE_LINE_FLOATS : block->depth;
    for (int64_t done = 0, p = 0; done < block->depth; done += stretch) {
        if (has_prefetches) {
            fetch_column(&prefetches->a, done);
            fetch_column(&prefetches->c, done);
            fetch_column(&prefetches->upcoming, done);
        }
        const float *b_end = b + smaller(stretch, block->depth - done) * PANEL_WIDTH;
        _Pragma("GCC unroll 2") for (; b != b_end; b += PANEL_WIDTH, p += a_step)
        {
            UNROLLED
            for (int i = 0; i < rows; i++) {
                UNROLLED
                for (int j = 0; j < vectors; j++)
                    sums[i][j] = fused(splat(a[i][p]), load(b + j * LANES), sums[i][j]);
            }
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            store_up_to(c + i * c_stride + j * LANES, sums[i][j], j + 1 < vectors ? LANES : width - j * LANES);
    }
}

INLINE void multiply_tile_of_rows(const Block *block, const TilePrefetches *prefetches, int64_t row, int64_t column,
                                  const int rows)
{
    int64_t width = block->c.columns - column;
    if (width > PANEL_WIDTH - LANES)
        multiply_tile(block, prefetches, row, column, rows, TILE_VECTORS);
    else if (width <= LANES)
        multiply_tile(block, prefetches, row, column, rows, 1);
    else if (TILE_VECTORS > 2 && width <= 2 * LANES)
        multiply_tile(block, prefetches, row, column, rows, 2);
    else if (TILE_VECTORS > 2)
        multiply_tile(block, prefetches, row, column, rows, TILE_VECTORS - 1);
}

static __attribute__((noinline)) void multiply_any_tile(const Block *block, const TilePrefetches *prefetches,
                                                        int64_t row, int64_t column, int rows)
{
    switch (rows) {
    case 1:
        multiply_tile_of_rows(block, prefetches, row, column, 1);
        break;
    case 2:
        multiply_tile_of_rows(block, prefetches, row, column, 2);
        break;
    case 3:
        multiply_tile_of_rows(block, prefetches, row, column, 3);
        break;
    case 4:
        multiply_tile_of_rows(block, prefetches, row, column, 4);
        break;
    case 5:
        multiply_tile_of_rows(block, prefetches, row, column, 5);
        break;
    default:
        multiply_tile_of_rows(block, prefetches, row, column, TILE_ROWS);
    }
}

/* A tile of one or two rows would wait on its own sums, so the last two tiles share the rows. */
INLINE int rows_of_next_tile(int64_t left)
{
    return (int)(left > TILE_ROWS && left < TILE_ROWS + 4 ? (left + 1) / 2 : smaller(left, TILE_ROWS));
}

/* The tiles of a strip share the rows of the next strip of a, and each fetches the part of c below its own. */
static void multiply(const Block *block)
{
    int64_t panels = divide_up(block->c.columns, PANEL_WIDTH);
    int64_t rows_per_tile = divide_up(TILE_ROWS, panels);
    int64_t upcoming_rows = block->depth > 0 ? block->upcoming_count / block->depth : 0;
    int64_t share = divide_up(upcoming_rows, divide_up(block->c.rows, TILE_ROWS) * panels);
    int64_t fetched = 0;
    bool has_prefetches = block->rows_ahead > 0 || upcoming_rows > 0;
    for (int64_t row = 0; row < block->c.rows;) {
        int rows = rows_of_next_tile(block->c.rows - row);
        int64_t below = row + rows;
        int64_t next_row = below;
        int64_t end = smaller(below + TILE_ROWS, block->rows_ahead);
        for (int64_t column = 0; column < block->c.columns; column += PANEL_WIDTH) {
            TilePrefetches prefetches = {0};
            if (next_row < end)
                prefetches.a = (Prefetch){block->a.data + next_row * block->a.row_stride, block->a.row_stride,
                                          smaller(rows_per_tile, end - next_row), block->depth};
            if (below < end)
                prefetches.c = (Prefetch){block->c.data + below * block->c.row_stride + column, block->c.row_stride,
                                          end - below, smaller(PANEL_WIDTH, block->c.columns - column)};
            if (fetched < upcoming_rows)
                prefetches.upcoming = (Prefetch){block->upcoming + fetched * block->depth, block->depth,
                                                 smaller(share, upcoming_rows - fetched), block->depth};
            if (!IS_WIDE_TILE) { /* its part of c is too little to be worth it */
                fetch_whole(&prefetches.a);
                fetch_whole(&prefetches.upcoming);
            }
            multiply_any_tile(block, has_prefetches ? &prefetches : NULL, row, column, rows);
            next_row += rows_per_tile;
            fetched += share;
        }
        row = below;
    }
}

#endif
