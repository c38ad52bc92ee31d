/* The matrix product for CPU devices. A work-item packs a slab of b into panels that stay in its cache, and passes
 * blocks of rows of a over them with the sums in vector registers. */
#define LANES 16
#define PANELS (CPU_TILE_COLUMNS / LANES)
#define SLAB_DEPTH 128

typedef PASTE(SUM, LANES) Lanes;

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
    for (int lane = 0; lane < LANES; lane++) {
        bool is_past = first + lane >= product->columns;
        Shift shift = column_shift(product, is_past ? product->columns - 1 : first + lane);
        addresses[lane] = shift.address;
        slices[lane] = shift.point.slice;
        rows[lane] = shift.point.row;
        columns[lane] = shift.point.column;
        adjacent &= is_past || shift.address == addresses[0] + lane;
        alternate &= is_past || shift.address == addresses[0] + 2 * lane;
    }
    Panel panel = {vload16(0, addresses), vload16(0, slices), vload16(0, rows), vload16(0, columns),
                   adjacent ? 1 : 2 * alternate};
    return panel;
}

INLINE int16 lanes_inside(const ProductArguments *product, const Panel *panel, Point tap)
{
    const WindowAxis *axes = product->window.axes;
    if (!HAS_WINDOWS)
        return -1;
    int16 inside = (as_uint16(panel->columns + tap.column) < (uint)axes[2].input) &
                   (as_uint16(panel->rows + tap.row) < (uint)axes[1].input);
    return HAS_SLICES ? inside & (as_uint16(panel->slices + tap.slice) < (uint)axes[0].input) : inside;
}

INLINE Lanes read_adjacent(global const B_STORED *b)
{
    SUM values[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = B_LOAD(b[lane]);
    return vload16(0, values);
}

/* Whole vectors are read wherever they lie within b, and the padding is masked afterwards. */
INLINE Lanes read_panel(const ProductArguments *product, global const B_STORED *b, const Panel *panel, Shift depth)
{
    int16 inside = lanes_inside(product, panel, depth.point);
    uint first = panel->addresses.s0 + depth.address;
    bool fits = (ulong)first + panel->step * LANES <= (ulong)product->b_count;
    Lanes lanes;
    if (panel->step == 1 && fits) {
        lanes = read_adjacent(b + first);
    } else if (panel->step == 2 && fits) {
        lanes = (Lanes)(read_adjacent(b + first).even, read_adjacent(b + first + LANES).even);
    } else {
        uint addresses[LANES];
        SUM values[LANES];
        vstore16((panel->addresses + depth.address) & as_uint16(inside), 0, addresses);
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = product->b_count ? B_LOAD(b[addresses[lane]]) : 0;
        lanes = vload16(0, values);
    }
    return PASTE(convert_, MASK)(inside) ? lanes : 0;
}

/* Adds the products of |count| rows of a with a packed panel to their sums. */
INLINE void multiply_block(const ProductArguments *product, global const A_STORED *a, const Lanes *packed, int depth,
                           Lanes *sums, bool starts, const int count)
{
    Lanes block[CPU_BLOCK_ROWS];
    UNROLL
    for (int row = 0; row < count; row++)
        block[row] = starts ? 0 : sums[row * PANELS];
    const long a_row = product->a_row, a_depth = product->a_depth;
    _Pragma("unroll 2")
    for (int k = 0; k < depth; k++, a += a_depth) {
        UNROLL
        for (int row = 0; row < count; row++)
            block[row] = MULTIPLY_ADD((Lanes)(SUM)A_LOAD(a[row * a_row]), packed[k], block[row]);
    }
    UNROLL
    for (int row = 0; row < count; row++)
        sums[row * PANELS] = block[row];
}

/* A single row has too few sums to hide their latency, so it takes all panels at once. */
INLINE void multiply_row(const ProductArguments *product, global const A_STORED *a, const Lanes *slab, int depth,
                         Lanes *sums, bool starts)
{
    Lanes row[PANELS];
    UNROLL
    for (int panel = 0; panel < PANELS; panel++)
        row[panel] = starts ? 0 : sums[panel];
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

INLINE void sum_tile(const ProductArguments *product, global const A_STORED *a, global const B_STORED *b,
                     const Tile *tile, Lanes *sums)
{
    int starts[2];
    grid_locate(&product->batches, product->places, 2, tile->batch, starts);
    int panel_count = (tile->columns + LANES - 1) / LANES;
    for (int done = 0; done == 0 || done < product->depth; done += SLAB_DEPTH) {
        Lanes slab[PANELS * SLAB_DEPTH];
        int depth = min(product->depth - done, SLAB_DEPTH);
        for (int k = 0; k < depth; k++) {
            Shift shift = depth_shift(product, done + k);
            shift.address += starts[1];
            for (int panel = 0; panel < PANELS; panel++)
                slab[panel * SLAB_DEPTH + k] =
                    panel < panel_count ? read_panel(product, b, &tile->panels[panel], shift) : 0;
        }
        global const A_STORED *rows = a + starts[0] + tile->first_row * product->a_row + done * product->a_depth;
        int row = 0;
        for (; row + CPU_BLOCK_ROWS <= tile->rows; row += CPU_BLOCK_ROWS)
            for (int panel = 0; panel < panel_count; panel++)
                multiply_block(product, rows + row * product->a_row, slab + panel * SLAB_DEPTH, depth,
                               sums + row * PANELS + panel, done == 0, CPU_BLOCK_ROWS);
        for (; row < tile->rows; row++)
            multiply_row(product, rows + row * product->a_row, slab, depth, sums + row * PANELS, done == 0);
    }
}

INLINE void write_tile(const ProductArguments *product, const Tile *tile, const Lanes *sums, FORMULA_REFERENCE)
{
    for (int done = 0; done < tile->columns;) {
        int image = tile->first_column + done;
        int length = min(tile->columns - done, product->pixels.value - split_off(&image, product->pixels));
        int first = sum_index(product, tile->batch, tile->first_row, tile->first_column + done);
        for (int row = 0; row < tile->rows; row++)
            write_run(THIS_FORMULA, first + row * product->pixels.value, length,
                      (const SUM *)(sums + row * PANELS) + done);
        done += length;
    }
}

/* Consecutive tiles have the same columns, so that the groups of a convolution share their panels' places. */
KERNEL product_cpu(PRODUCT_PARAMETERS, FORMULA_PARAMETERS)
{
    int row_tiles = (product.rows + product.tile_rows - 1) / product.tile_rows;
    int strip_tiles = row_tiles * product.batches.count;
    int strips = (product.columns + CPU_TILE_COLUMNS - 1) / CPU_TILE_COLUMNS;
    Tile tile;
    tile.first_column = -1;
    FOR_EACH_ITEM (index, strips * strip_tiles) {
        int first_column = index / strip_tiles * CPU_TILE_COLUMNS;
        if (first_column != tile.first_column) {
            tile.first_column = first_column;
            tile.columns = min(product.columns - first_column, CPU_TILE_COLUMNS);
            for (int panel = 0; panel * LANES < tile.columns; panel++)
                tile.panels[panel] = locate_panel(&product, first_column + panel * LANES);
        }
        tile.batch = index % strip_tiles / row_tiles;
        tile.first_row = index % row_tiles * product.tile_rows;
        tile.rows = min(product.rows - tile.first_row, product.tile_rows);

        Lanes sums[CPU_TILE_ROWS * PANELS];
        sum_tile(&product, a, b, &tile, sums);
        write_tile(&product, &tile, sums, THE_FORMULA);
    }
}
