/* The matrix product for CPU devices. A work-item packs a slab of b into panels that stay in its cache, and passes
 * blocks of rows of a over them with the sums in vector registers. */
#define SLAB_DEPTH 128

/* Where the columns of a panel lie in b. */
typedef struct Panel {
    uint16 addresses;
    int16 slices, rows, columns;
    int step; /* between the addresses, if it is 1 or 2 throughout; otherwise 0 */
} Panel;

/* Lanes past the last column repeat it, but do not count against the step. */
INLINE Panel locate_panel(const ProductArguments *product, int first)
{
    uint addresses[LANES];
    int slices[LANES], rows[LANES], columns[LANES];
    bool adjacent = true, alternate = true;
    KEEP_ROLLED
    for (int lane = 0; lane < LANES; lane++) {
        bool is_past = first + lane >= product->columns;
        Shift shift = column_shift(product, is_past ? product->columns - 1 : first + lane);
        addresses[lane] = shift.w;
        slices[lane] = shift.z;
        rows[lane] = shift.y;
        columns[lane] = shift.x;
        adjacent &= is_past || shift.w == addresses[0] + lane;
        alternate &= is_past || shift.w == addresses[0] + 2 * lane;
    }
    Panel panel = {vload16(0, addresses), vload16(0, slices), vload16(0, rows), vload16(0, columns),
                   adjacent ? 1 : 2 * alternate};
    return panel;
}

/* Negative in the lanes that a tap takes outside the image. */
INLINE int16 margin(int16 corners, int tap, const WindowAxis *axis)
{
    return (corners + tap) | (axis->input - 1 - tap - corners);
}

INLINE int16 lanes_inside(const ProductArguments *product, const Panel *panel, Point tap)
{
    const WindowAxis *axes = product->window.axes;
    if (!HAS_WINDOWS)
        return -1;
    int16 margins = margin(panel->columns, tap.x, &axes[2]) | margin(panel->rows, tap.y, &axes[1]);
    return ~(HAS_SLICES ? margins | margin(panel->slices, tap.z, &axes[0]) : margins) >> 31;
}

/* Whole vectors are read wherever they lie within b, and the padding is masked afterwards. */
INLINE Lanes read_panel(const ProductArguments *product, global const B_STORED *b, const Panel *panel, Shift depth)
{
    int16 inside = lanes_inside(product, panel, as_int4(depth).xyz);
    uint first = panel->addresses.s0 + depth.w;
    bool fits = (ulong)first + panel->step * LANES <= (ulong)product->b_count;
    Lanes lanes = 0;
    if (panel->step == 1 && fits) {
        lanes = read_lanes(b + first, 1);
    } else if (panel->step == 2 && fits) {
        lanes = read_lanes(b + first, 2);
    } else if (product->b_count) {
        uint addresses[LANES];
        SUM values[LANES];
        vstore16((panel->addresses + depth.w) & as_uint16(inside), 0, addresses);
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = B_LOAD(b[addresses[lane]]);
        lanes = vload16(0, values);
    }
    return PASTE(convert_, MASK)(inside) ? lanes : 0;
}

#if PACKED_BITS

#define LEVELS_IN_WORD (32 / PACKED_BITS)

/* A word of a column lies within one block, which is whole even where the depth ends within it. */
INLINE void unpack_panel(const ProductArguments *product, global const uint *words CODE_PARAMETERS, int first_column,
                         int first_depth, int depth, Lanes *packed)
{
    KEEP_ROLLED
    for (int k = 0; k < depth; k += LEVELS_IN_WORD) {
        int block = (first_depth + k) >> product->block_shift;
        uint levels[LANES];
        float zeros[LANES], steps[LANES];
        KEEP_ROLLED
        for (int lane = 0; lane < LANES; lane++) {
            int column = min(first_column + lane, product->columns - 1);
            levels[lane] = words[(uint)(column * product->b_column + first_depth + k) / LEVELS_IN_WORD];
            zeros[lane] = zero_of_block(product THE_CODES, column, block);
            steps[lane] = scale_of_block(product THE_CODES, column, block);
        }
        UNROLL
        for (int i = 0; i < LEVELS_IN_WORD; i++) {
            uint16 level = vload16(0, levels) >> (i * PACKED_BITS) & ((1 << PACKED_BITS) - 1);
            packed[k + i] = (convert_float16(as_int16(level)) - vload16(0, zeros)) * vload16(0, steps);
        }
    }
}

#endif

/* Adds the products of a block of rows of a with a packed panel to their sums. */
INLINE void multiply_block(const ProductArguments *product, global const A_STORED *a, const Lanes *packed, int depth,
                           Lanes *sums, bool is_first)
{
    Lanes block[CPU_BLOCK_ROWS];
    UNROLL
    for (int row = 0; row < CPU_BLOCK_ROWS; row++)
        block[row] = is_first ? 0 : sums[row * PANELS];
    const long a_row = product->a_row, a_depth = product->a_depth;
    KEEP_ROLLED
    for (int k = 0; k < depth; k++, a += a_depth) {
        UNROLL
        for (int row = 0; row < CPU_BLOCK_ROWS; row++)
            block[row] = MULTIPLY_ADD((Lanes)(SUM)A_LOAD(a[row * a_row]), packed[k], block[row]);
    }
    UNROLL
    for (int row = 0; row < CPU_BLOCK_ROWS; row++)
        sums[row * PANELS] = block[row];
}

/* A single row has too few sums to hide their latency, so it takes all panels at once. */
INLINE void multiply_row(const ProductArguments *product, global const A_STORED *a, const Lanes *slab, int depth,
                         Lanes *sums, bool is_first)
{
    Lanes row[PANELS];
    UNROLL
    for (int panel = 0; panel < PANELS; panel++)
        row[panel] = is_first ? 0 : sums[panel];
    KEEP_ROLLED
    for (int k = 0; k < depth; k++) {
        Lanes factor = (Lanes)(SUM)A_LOAD(a[k * product->a_depth]);
        UNROLL
        for (int panel = 0; panel < PANELS; panel++)
            row[panel] = MULTIPLY_ADD(factor, slab[panel * SLAB_DEPTH + k], row[panel]);
    }
    UNROLL
    for (int panel = 0; panel < PANELS; panel++)
        sums[panel] = row[panel];
}

typedef struct Tile {
    int batch, first_row, rows, first_column, columns;
    Panel panels[PANELS];
} Tile;

INLINE void fill_slab(const ProductArguments *product, global const B_STORED *b CODE_PARAMETERS, const Tile *tile,
                      int b_start, int first_depth, int depth, Lanes *slab)
{
#if PACKED_BITS
    KEEP_ROLLED
    for (int panel = 0; panel < PANELS; panel++)
        unpack_panel(product, (global const uint *)b THE_CODES, tile->first_column + panel * LANES, first_depth, depth,
                     slab + panel * SLAB_DEPTH);
#else
    for (int k = 0; k < depth; k++) {
        Shift shift = depth_shift(product, first_depth + k);
        shift.w += b_start;
        KEEP_ROLLED
        for (int panel = 0; panel < PANELS; panel++)
            slab[panel * SLAB_DEPTH + k] =
                panel * LANES < tile->columns ? read_panel(product, b, &tile->panels[panel], shift) : 0;
    }
#endif
}

OUT_OF_LINE void sum_tile(const ProductArguments *product, global const A_STORED *a,
                          global const B_STORED *b CODE_PARAMETERS, const Tile *tile, Lanes *sums)
{
    Starts starts = batch_starts(product, tile->batch);
    int panel_count = (tile->columns + LANES - 1) / LANES;
    for (int done = 0; done == 0 || done < product->depth; done += SLAB_DEPTH) {
        Lanes slab[PANELS * SLAB_DEPTH];
        int depth = min(product->depth - done, SLAB_DEPTH);
        fill_slab(product, b THE_CODES, tile, starts.b, done, depth, slab);
        global const A_STORED *rows = a + starts.a + tile->first_row * product->a_row + done * product->a_depth;
        int row = 0;
        for (; row + CPU_BLOCK_ROWS <= tile->rows; row += CPU_BLOCK_ROWS)
            for (int panel = 0; panel < panel_count; panel++)
                multiply_block(product, rows + row * product->a_row, slab + panel * SLAB_DEPTH, depth,
                               sums + row * PANELS + panel, done == 0);
        for (; row < tile->rows; row++)
            multiply_row(product, rows + row * product->a_row, slab, depth, sums + row * PANELS, done == 0);
    }
}

/* The columns may belong to several images. */
OUT_OF_LINE void write_tile(const ProductArguments *product, const Tile *tile, const SUM *sums, global SUM *y)
{
    for (int done = 0; done < tile->columns;) {
        int image = tile->first_column + done;
        int length = min(tile->columns - done, product->pixels.value - split_off(&image, product->pixels));
        int first = sum_index(product, tile->batch, tile->first_row, tile->first_column + done);
        write_sums(sums + done, tile->rows, length, y + first, product->pixels.value);
        done += length;
    }
}

/* Consecutive tiles have the same columns, so that the groups of a convolution share their panels' places. */
KERNEL product_cpu(PRODUCT_PARAMETERS, global SUM *restrict y)
{
    int row_tiles = (product.rows + product.tile_rows - 1) / product.tile_rows;
    int strips = (product.columns + CPU_TILE_COLUMNS - 1) / CPU_TILE_COLUMNS;
    Tile tile;
    tile.first_column = -1;
    FOR_EACH_ITEM (index, strips * product.batches.count * row_tiles) {
        int strip = index;
        tile.first_row = split_off_by(&strip, row_tiles) * product.tile_rows;
        tile.rows = min(product.rows - tile.first_row, product.tile_rows);
        tile.batch = split_off_by(&strip, product.batches.count);
        int first_column = strip * CPU_TILE_COLUMNS;
        if (first_column != tile.first_column) {
            tile.first_column = first_column;
            tile.columns = min(product.columns - first_column, CPU_TILE_COLUMNS);
            KEEP_ROLLED
            for (int panel = 0; panel * LANES < tile.columns; panel++)
                tile.panels[panel] = locate_panel(&product, first_column + panel * LANES);
        }

        Lanes sums[CPU_TILE_ROWS * PANELS];
        sum_tile(&product, a, b THE_CODES, &tile, sums);
        write_tile(&product, &tile, (const SUM *)sums, y);
    }
}
