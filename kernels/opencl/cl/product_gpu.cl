/* The matrix product for GPUs.
 *
 * A work-group computes a tile of TILE_ROWS by TILE_COLUMNS sums. Each of its 16 by 16 work-items holds up to 8 by 8 of
 * them in registers, as runs of RUN adjacent rows or columns. Slabs of a and b, SLAB_DEPTH deep, pass through two
 * buffers in local memory: while one is multiplied, the next slab is on its way from global memory into registers, so
 * that one barrier for each slab is enough. */
#define SIDE 16
#define OWN_ROWS (TILE_ROWS / SIDE)
#define ROW_RUNS (OWN_ROWS / RUN)
#define COLUMN_RUNS (TILE_COLUMNS / SIDE / RUN)

typedef PASTE(SUM, RUN) Run;

/* Four more elements in each line put a warp's transposing stores into 32 different banks. */
#define A_LINE (TILE_ROWS + 4)
#define B_LINE (TILE_COLUMNS + 4)
#define A_SLAB (SLAB_DEPTH * A_LINE)
#define SLAB (SLAB_DEPTH * (A_LINE + B_LINE))

/* A group fetches a slab in patches of one element for each work-item. */
#define PATCH_WIDTH 32
#define PATCH_DEPTH (GROUP_SIZE / PATCH_WIDTH)
#define A_PATCHES (TILE_ROWS / PATCH_WIDTH)
#define B_PATCHES (TILE_COLUMNS / PATCH_WIDTH)
#define LAYERS (SLAB_DEPTH / PATCH_DEPTH)

/* Tiles are handed out in bands of this many rows of tiles, so that those that run together share cache lines. */
#define BAND 8

/* Finished sums pass through local memory this many rows at a time, so that the epilogue's accesses are coalesced. */
#define STAGED_ROWS 16
#define ROWS_AT_ONCE (GROUP_SIZE / TILE_COLUMNS)

typedef struct Tile {
    int batch, first_row, first_column;
} Tile;

INLINE Tile find_tile(const ProductArguments *product)
{
    int row_tiles = (product->rows + TILE_ROWS - 1) / TILE_ROWS;
    int column_tiles = (product->columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int batch = group_index();
    int band = split_off_by(&batch, row_tiles * column_tiles);
    int column = split_off_by(&band, BAND * column_tiles);
    int row = band * BAND + split_off_by(&column, min(row_tiles - band * BAND, BAND));
    Tile tile = {batch, row * TILE_ROWS, column * TILE_COLUMNS};
    return tile;
}

/* A tile's rows and columns past the product's end repeat the last. Their sums are computed, and then dropped. */
INLINE int product_row(const ProductArguments *product, Tile tile, int row)
{
    return min(tile.first_row + row, product->rows - 1);
}

INLINE int product_column(const ProductArguments *product, Tile tile, int column)
{
    return min(tile.first_column + column, product->columns - 1);
}

/* An element of a slab: its row of a or column of b, and its depth. */
typedef struct Slot {
    int across, depth;
} Slot;

/* This work-item's element of a patch. Neighbours fetch along the operand's contiguous axis. */
INLINE Slot own_slot(int layer, int patch, bool along_depth)
{
    uint item = get_local_id(0);
    Slot slot;
    slot.across = patch * PATCH_WIDTH + (along_depth ? item / PATCH_DEPTH : item % PATCH_WIDTH);
    slot.depth = layer * PATCH_DEPTH + (along_depth ? item % PATCH_DEPTH : item / PATCH_WIDTH);
    return slot;
}

/* A work-item's part in moving slabs. */
typedef struct Loader {
    int a_rows[A_PATCHES];
    Shift b_columns[B_PATCHES];
    SUM a_values[LAYERS][A_PATCHES], b_values[LAYERS][B_PATCHES];
} Loader;

INLINE void start_loader(Loader *loader, const ProductArguments *product, Tile tile)
{
    Starts starts = batch_starts(product, tile.batch);
    UNROLL
    for (int i = 0; i < A_PATCHES; i++)
        loader->a_rows[i] =
            starts.a + product_row(product, tile, own_slot(0, i, A_ALONG_DEPTH).across) * product->a_row;
    UNROLL
    for (int i = 0; i < B_PATCHES; i++) {
        int column = product_column(product, tile, own_slot(0, i, B_ALONG_DEPTH).across);
        loader->b_columns[i] = column_shift(product, column);
        loader->b_columns[i].w += starts.b;
    }
}

/* Past the last depth, a is -0 and b is 0, whose product changes no sum. */
INLINE void fetch_slab(Loader *loader, const ProductArguments *product, global const A_STORED *a,
                       global const B_STORED *b, int first_depth)
{
    UNROLL
    for (int layer = 0; layer < LAYERS; layer++) {
        int a_depth = first_depth + own_slot(layer, 0, A_ALONG_DEPTH).depth;
        uint a_shift = (uint)a_depth * (A_ALONG_DEPTH ? 1 : product->a_depth);
        UNROLL
        for (int i = 0; i < A_PATCHES; i++)
            loader->a_values[layer][i] =
                a_depth < product->depth ? (SUM)A_LOAD(a[(int)(loader->a_rows[i] + a_shift)]) : -(SUM)0;

        int b_depth = first_depth + own_slot(layer, 0, B_ALONG_DEPTH).depth;
        Shift b_shift = depth_shift(product, b_depth);
        UNROLL
        for (int i = 0; i < B_PATCHES; i++)
            loader->b_values[layer][i] = read_b_if(b_depth < product->depth, product, b, loader->b_columns[i], b_shift);
    }
}

INLINE void deposit_slab(const Loader *loader, local SUM *slab)
{
    Slot a_slot = own_slot(0, 0, A_ALONG_DEPTH), b_slot = own_slot(0, 0, B_ALONG_DEPTH);
    local SUM *a_place = slab + a_slot.depth * A_LINE + a_slot.across;
    local SUM *b_place = slab + A_SLAB + b_slot.depth * B_LINE + b_slot.across;
    UNROLL
    for (int layer = 0; layer < LAYERS; layer++) {
        UNROLL
        for (int i = 0; i < A_PATCHES; i++)
            a_place[layer * PATCH_DEPTH * A_LINE + i * PATCH_WIDTH] = loader->a_values[layer][i];
        UNROLL
        for (int i = 0; i < B_PATCHES; i++)
            b_place[layer * PATCH_DEPTH * B_LINE + i * PATCH_WIDTH] = loader->b_values[layer][i];
    }
}

/* Where this work-item's first run is among those of a tile; the next is SIDE further. A warp covers 4 by 8 work-items,
 * so that each of its reads of local memory is at most 128 distinct bytes. */
INLINE uint first_row_run(void)
{
    uint item = get_local_id(0);
    return item / 64 * 4 + item / 8 % 4;
}

INLINE uint first_column_run(void)
{
    uint item = get_local_id(0);
    return item / 32 % 2 * 8 + item % 8;
}

INLINE SUM element_of(Run run, int index)
{
#if RUN == 2
    return index == 0 ? run.x : run.y;
#else
    return index == 0 ? run.x : index == 1 ? run.y : index == 2 ? run.z : run.w;
#endif
}

INLINE void multiply_slab(local const Run *slab, Run sums[OWN_ROWS][COLUMN_RUNS])
{
    local const Run *rows = slab + first_row_run(), *columns = slab + A_SLAB / RUN + first_column_run();
    UNROLL
    for (int k = 0; k < SLAB_DEPTH; k++) {
        UNROLL
        for (int row = 0; row < OWN_ROWS; row++) {
            Run factor = (Run)element_of(rows[k * A_LINE / RUN + row / RUN * SIDE], row % RUN);
            UNROLL
            for (int j = 0; j < COLUMN_RUNS; j++)
                sums[row][j] = MULTIPLY_ADD(factor, columns[k * B_LINE / RUN + j * SIDE], sums[row][j]);
        }
    }
}

INLINE void stage_rows(Run sums[OWN_ROWS][COLUMN_RUNS], int first_row, local Run *staged)
{
    UNROLL
    for (int row = 0; row < OWN_ROWS; row++) {
        uint line = (first_row_run() + row / RUN * SIDE) * RUN + row % RUN - first_row;
        UNROLL
        for (int j = 0; j < COLUMN_RUNS; j++)
            if (line < STAGED_ROWS)
                staged[line * (B_LINE / RUN) + first_column_run() + j * SIDE] = sums[row][j];
    }
}

/* What a row adds to the address of each of the epilogue's operands; its column gives the rest. */
typedef int RowShifts[OPERAND_COUNT];

INLINE void find_row_shifts(const ProductArguments *product, Tile tile, const FormulaArguments *formula,
                            local RowShifts *shifts)
{
    int row = get_local_id(0);
    if (row >= TILE_ROWS)
        return;
    Cursor cursor = locate(formula, sum_index(product, tile.batch, product_row(product, tile, row), 0));
    UNROLL
    for (int i = 0; i < OPERAND_COUNT; i++)
        shifts[row][i] = cursor.addresses[i] - formula->places[i].offset;
}

/* Evaluates all before it stores any, so that the epilogue's reads are in flight together. */
INLINE void write_rows(local const SUM *staged, local const RowShifts *shifts, const Cursor *column, int rows,
                       FORMULA_REFERENCE)
{
    uint across = get_local_id(0) % TILE_COLUMNS, first_line = get_local_id(0) / TILE_COLUMNS;
    RESULT_VALUE results[STAGED_ROWS / ROWS_AT_ONCE];
    UNROLL
    for (int i = 0; i < STAGED_ROWS / ROWS_AT_ONCE; i++) {
        int line = first_line + i * ROWS_AT_ONCE;
        Cursor cursor = *column;
        UNROLL
        for (int operand = 0; operand < OPERAND_COUNT; operand++)
            cursor.addresses[operand] += shifts[line][operand];
        results[i] = evaluate(THIS_FORMULA, &cursor, 0, staged[line * B_LINE + across]);
    }
    UNROLL
    for (int i = 0; i < STAGED_ROWS / ROWS_AT_ONCE; i++) {
        int line = first_line + i * ROWS_AT_ONCE;
        if (line < rows)
            y[column->addresses[0] + shifts[line][0]] = Y_STORE(results[i]);
    }
}

/* With restrict factors, NVIDIA's compiler would move their reads past the barrier, and leave them no time to arrive.
 */
KERNEL product_gpu(const ProductArguments product, global const A_STORED *a, global const B_STORED *b,
                   FORMULA_PARAMETERS)
{
    local Run slabs[2 * SLAB / RUN];
    local RowShifts row_shifts[TILE_ROWS];
    Run sums[OWN_ROWS][COLUMN_RUNS];
    UNROLL
    for (int i = 0; i < OWN_ROWS * COLUMN_RUNS; i++)
        sums[i / COLUMN_RUNS][i % COLUMN_RUNS] = 0;

    Tile tile = find_tile(&product);
    Loader loader;
    start_loader(&loader, &product, tile);
    fetch_slab(&loader, &product, a, b, 0);
    find_row_shifts(&product, tile, &formula, row_shifts);
    int done = 0;
    do {
        local Run *slab = slabs + (done & SLAB_DEPTH ? SLAB / RUN : 0);
        deposit_slab(&loader, (local SUM *)slab);
        done += SLAB_DEPTH;
        fetch_slab(&loader, &product, a, b, done);
        barrier(CLK_LOCAL_MEM_FENCE);
        multiply_slab(slab, sums);
    } while (done < product.depth);

    int across = get_local_id(0) % TILE_COLUMNS;
    Cursor column = locate(&formula, sum_index(&product, 0, 0, product_column(&product, tile, across)));
    int rows = tile.first_column + across < product.columns ? product.rows - tile.first_row : 0;
    _Pragma("unroll 1")
    for (int row = 0; row < TILE_ROWS; row += STAGED_ROWS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        stage_rows(sums, row, slabs);
        barrier(CLK_LOCAL_MEM_FENCE);
        write_rows((local const SUM *)slabs, row_shifts + row, &column, rows - row, THE_FORMULA);
    }
}
