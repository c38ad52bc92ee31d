/* The matrix product for GPUs.
 *
 * A work-group computes a tile of up to 128 by 128 sums, and each of its 16 by 16 work-items holds up to 8 by 8 of them
 * in registers, as quads of four adjacent rows or columns that lie GPU_TILE_STEP apart. Slabs of a and b pass through
 * two buffers in local memory: while one is multiplied, the next slab is on its way from global memory into registers,
 * so that one barrier for each slab is enough. */
#define TILE_ROWS (ROW_QUADS * GPU_TILE_STEP)
#define TILE_COLUMNS (COLUMN_QUADS * GPU_TILE_STEP)
#define SIDE 16
#define SLAB_DEPTH 8
#define A_LOADS (TILE_ROWS * SLAB_DEPTH / GROUP_SIZE)
#define B_LOADS (TILE_COLUMNS * SLAB_DEPTH / GROUP_SIZE)

/* Four more elements in each line put a warp's transposing stores into 32 different banks. */
#define A_LINE (TILE_ROWS + 4)
#define B_LINE (TILE_COLUMNS + 4)
#define A_SLAB (SLAB_DEPTH * A_LINE)
#define B_SLAB (SLAB_DEPTH * B_LINE)

/* Tiles are handed out in bands of this many rows of tiles, so that those that run together share cache lines. */
#define BAND 8

typedef PASTE(SUM, 4) Quad;

/* An element of a slab: its row of a or column of b, and its depth. */
typedef struct Slot {
    int across, depth;
} Slot;

/* The |load|th element that this work-item fetches. Neighbours fetch along the operand's contiguous axis. */
INLINE Slot slot_of(uint load, uint width, bool along_depth)
{
    uint item = get_local_id(0);
    Slot slot;
    slot.across = along_depth ? item / SLAB_DEPTH + load * (GROUP_SIZE / SLAB_DEPTH) : item % width;
    slot.depth = along_depth ? item % SLAB_DEPTH : item / width + load * (GROUP_SIZE / width);
    return slot;
}

typedef struct Tile {
    int batch, first_row, first_column;
} Tile;

INLINE Tile find_tile(const ProductArguments *product)
{
    int row_tiles = (product->rows + TILE_ROWS - 1) / TILE_ROWS;
    int column_tiles = (product->columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int batch = get_group_id(0);
    int band = split_off_by(&batch, row_tiles * column_tiles);
    int column = split_off_by(&band, BAND * column_tiles);
    int row = band * BAND + split_off_by(&column, min(row_tiles - band * BAND, BAND));
    Tile tile = {batch, row * TILE_ROWS, column * TILE_COLUMNS};
    return tile;
}

/* A work-item's part in moving slabs. Rows and columns past the end repeat the last, and their sums are dropped. */
typedef struct Loader {
    int a_rows[A_LOADS];
    Shift b_columns[B_LOADS];
    SUM a_values[A_LOADS], b_values[B_LOADS];
} Loader;

INLINE void start_loader(Loader *loader, const ProductArguments *product, Tile tile)
{
    Starts starts = batch_starts(product, tile.batch);
    UNROLL
    for (int i = 0; i < A_LOADS; i++) {
        int row = tile.first_row + slot_of(i, TILE_ROWS, A_ALONG_DEPTH).across;
        loader->a_rows[i] = starts.a + min(row, product->rows - 1) * product->a_row;
    }
    UNROLL
    for (int i = 0; i < B_LOADS; i++) {
        int column = tile.first_column + slot_of(i, TILE_COLUMNS, B_ALONG_DEPTH).across;
        loader->b_columns[i] = column_shift(product, min(column, product->columns - 1));
        loader->b_columns[i].address += starts.b;
    }
}

/* Past the last depth, a is -0 and b is 0, whose product changes no sum. */
INLINE void fetch_slab(Loader *loader, const ProductArguments *product, global const A_STORED *a,
                       global const B_STORED *b, int first_depth)
{
    UNROLL
    for (int i = 0; i < A_LOADS; i++) {
        int depth = first_depth + slot_of(i, TILE_ROWS, A_ALONG_DEPTH).depth;
        int step = A_ALONG_DEPTH ? 1 : product->a_depth;
        loader->a_values[i] = depth < product->depth ? (SUM)A_LOAD(a[loader->a_rows[i] + depth * step]) : -(SUM)0;
    }
    UNROLL
    for (int i = 0; i < B_LOADS; i++) {
        int depth = first_depth + slot_of(i, TILE_COLUMNS, B_ALONG_DEPTH).depth;
        loader->b_values[i] =
            depth < product->depth ? read_b(product, b, loader->b_columns[i], depth_shift(product, depth)) : 0;
    }
}

INLINE void deposit_slab(const Loader *loader, local SUM *slab)
{
    UNROLL
    for (int i = 0; i < A_LOADS; i++) {
        Slot slot = slot_of(i, TILE_ROWS, A_ALONG_DEPTH);
        slab[slot.depth * A_LINE + slot.across] = loader->a_values[i];
    }
    UNROLL
    for (int i = 0; i < B_LOADS; i++) {
        Slot slot = slot_of(i, TILE_COLUMNS, B_ALONG_DEPTH);
        slab[A_SLAB + slot.depth * B_LINE + slot.across] = loader->b_values[i];
    }
}

/* A warp covers 4 by 8 work-items, so that each of its reads of local memory is at most 128 distinct bytes. */
INLINE int own_row(void)
{
    return get_local_id(0) / 64 * 4 + get_local_id(0) / 8 % 4;
}

INLINE int own_column(void)
{
    return get_local_id(0) / 32 % 2 * 8 + get_local_id(0) % 8;
}

INLINE void multiply_slab(local const Quad *slab, Quad sums[4 * ROW_QUADS][COLUMN_QUADS])
{
    UNROLL
    for (int k = 0; k < SLAB_DEPTH; k++) {
        UNROLL
        for (int i = 0; i < ROW_QUADS; i++) {
            Quad rows = slab[k * A_LINE / 4 + i * SIDE + own_row()];
            UNROLL
            for (int j = 0; j < COLUMN_QUADS; j++) {
                Quad columns = slab[(A_SLAB + k * B_LINE) / 4 + j * SIDE + own_column()];
                sums[4 * i][j] = MULTIPLY_ADD((Quad)rows.x, columns, sums[4 * i][j]);
                sums[4 * i + 1][j] = MULTIPLY_ADD((Quad)rows.y, columns, sums[4 * i + 1][j]);
                sums[4 * i + 2][j] = MULTIPLY_ADD((Quad)rows.z, columns, sums[4 * i + 2][j]);
                sums[4 * i + 3][j] = MULTIPLY_ADD((Quad)rows.w, columns, sums[4 * i + 3][j]);
            }
        }
    }
}

/* Moves the other rows up, since registers have no variable subscripts. */
INLINE void stage_first_row(Quad sums[4 * ROW_QUADS][COLUMN_QUADS], local Quad *staged)
{
    UNROLL
    for (int j = 0; j < COLUMN_QUADS; j++) {
        staged[own_row() * B_LINE / 4 + j * SIDE + own_column()] = sums[0][j];
        UNROLL
        for (int i = 1; i < 4 * ROW_QUADS; i++)
            sums[i - 1][j] = sums[i][j];
    }
}

/* Writes SIDE rows of the tile, four apart from |first_row|, from local memory, so that stores are coalesced. */
INLINE void write_rows(const ProductArguments *product, Tile tile, int first_row, local const SUM *staged,
                       FORMULA_REFERENCE)
{
    int across = get_local_id(0) % TILE_COLUMNS, column = tile.first_column + across;
    _Pragma("unroll 1")
    for (int line = get_local_id(0) / TILE_COLUMNS; line < SIDE; line += GROUP_SIZE / TILE_COLUMNS) {
        int row = first_row + 4 * line;
        if (row < product->rows && column < product->columns)
            write_element(THIS_FORMULA, sum_index(product, tile.batch, row, column), staged[line * B_LINE + across]);
    }
}

KERNEL product_gpu(PRODUCT_PARAMETERS, FORMULA_PARAMETERS)
{
    local Quad slabs[2 * (A_SLAB + B_SLAB) / 4];
    Quad sums[4 * ROW_QUADS][COLUMN_QUADS];
    UNROLL
    for (int i = 0; i < 4 * ROW_QUADS * COLUMN_QUADS; i++)
        sums[i / COLUMN_QUADS][i % COLUMN_QUADS] = 0;

    Tile tile = find_tile(&product);
    Loader loader;
    start_loader(&loader, &product, tile);
    fetch_slab(&loader, &product, a, b, 0);
    int done = 0;
    do {
        local Quad *slab = slabs + (done & SLAB_DEPTH ? (A_SLAB + B_SLAB) / 4 : 0);
        deposit_slab(&loader, (local SUM *)slab);
        barrier(CLK_LOCAL_MEM_FENCE);
        done += SLAB_DEPTH;
        fetch_slab(&loader, &product, a, b, done);
        multiply_slab(slab, sums);
    } while (done < product.depth);

    _Pragma("unroll 1")
    for (int row = 0; row < 4 * ROW_QUADS; row++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        stage_first_row(sums, slabs);
        barrier(CLK_LOCAL_MEM_FENCE);
        write_rows(&product, tile, tile.first_row + row / 4 * GPU_TILE_STEP + row % 4, (local const SUM *)slabs,
                   THE_FORMULA);
    }
}
