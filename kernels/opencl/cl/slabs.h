/* How a group of product_gpu finds its tile, and moves slabs of a and b into local memory, if this is that kernel. */
#ifdef TILE_ROWS

#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

/* Local memory is read in runs of this many adjacent rows or columns. */
#define RUN 4
typedef PASTE(FACTOR, RUN) FactorRun;

/* The padding puts a warp's transposing stores into different banks. */
#define A_LINE (TILE_ROWS + SLAB_PADDING)
#define B_LINE (TILE_COLUMNS + SLAB_PADDING)
#define A_SLAB (SLAB_DEPTH * A_LINE)
#define SLAB (SLAB_DEPTH * (A_LINE + B_LINE))

/* A group fetches a slab in patches of one read for each work-item, which are at least STRETCH deep. */
#define STRETCH 8
#define A_PATCH_WIDTH SMALLER(TILE_ROWS, GROUP_SIZE / STRETCH * A_WIDTH)
#define B_PATCH_WIDTH SMALLER(TILE_COLUMNS, GROUP_SIZE / STRETCH * B_WIDTH)
#define A_PATCH_DEPTH (GROUP_SIZE * A_WIDTH / A_PATCH_WIDTH)
#define B_PATCH_DEPTH (GROUP_SIZE * B_WIDTH / B_PATCH_WIDTH)
#define A_PATCHES (TILE_ROWS / A_PATCH_WIDTH)
#define B_PATCHES (TILE_COLUMNS / B_PATCH_WIDTH)
#define A_LAYERS (SLAB_DEPTH / A_PATCH_DEPTH)
#define B_LAYERS (SLAB_DEPTH / B_PATCH_DEPTH)

/* Tiles are handed out in bands of this many rows of tiles, so that those that run together share cache lines. */
#define BAND 8

typedef struct Tile {
    int batch, first_row, first_column;
} Tile;

INLINE void find_tile(const ProductArguments *product, Tile *tile)
{
    int row_tiles = (product->rows + TILE_ROWS - 1) / TILE_ROWS;
    int column_tiles = (product->columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int batch = group_index();
    int band = split_off_by(&batch, row_tiles * column_tiles);
    int column = split_off_by(&band, BAND * column_tiles);
    int row = band * BAND + split_off_by(&column, min(row_tiles - band * BAND, BAND));
    tile->batch = batch;
    tile->first_row = row * TILE_ROWS;
    tile->first_column = column * TILE_COLUMNS;
}

/* Where this work-item reads in a patch: at row or column x, and depth y. Neighbours read along the contiguous axis. */
INLINE int2 own_slot(bool along_depth, uint read_width, uint patch_width)
{
    uint first = get_local_id(0) * read_width;
    if (!along_depth)
        return (int2)((int)(first % patch_width), (int)(first / patch_width));
    uint stretch = first / STRETCH;
    return (int2)((int)(stretch % patch_width), (int)(stretch / patch_width * STRETCH + first % STRETCH));
}

#define A_SLOT own_slot(A_ALONG_DEPTH, A_WIDTH, A_PATCH_WIDTH)
#define B_SLOT own_slot(B_ALONG_DEPTH, B_WIDTH, B_PATCH_WIDTH)

/* A tile's rows and columns past the product's end repeat the last read. Their sums are computed, and then dropped. */
INLINE int row_to_read(const ProductArguments *product, const Tile *tile, int patch)
{
    return min(tile->first_row + patch * A_PATCH_WIDTH + A_SLOT.x, product->rows - (A_ALONG_DEPTH ? 1 : A_WIDTH));
}

INLINE int column_to_read(const ProductArguments *product, const Tile *tile, int patch)
{
    return min(tile->first_column + patch * B_PATCH_WIDTH + B_SLOT.x, product->columns - (B_ALONG_DEPTH ? 1 : B_WIDTH));
}

/* A work-item's part in moving slabs. */
typedef struct Loader {
    Shift b_columns[B_PATCHES];
    int a_rows[A_PATCHES];
    FACTOR a_values[A_LAYERS][A_PATCHES][A_WIDTH], b_values[B_LAYERS][B_PATCHES][B_WIDTH];
} Loader;

INLINE void start_loader(const ProductArguments *product, const Tile *tile, Loader *loader)
{
    Starts starts = batch_starts(product, tile->batch);
    UNROLL
    for (int i = 0; i < A_PATCHES; i++)
        loader->a_rows[i] = starts.a + row_to_read(product, tile, i) * product->a_row;
    UNROLL
    for (int i = 0; i < B_PATCHES; i++)
        loader->b_columns[i] = column_shift(product, column_to_read(product, tile, i)) + (Shift)(0, 0, 0, starts.b);
}

INLINE void fetch_slab(FACTOR_REFERENCE, const Tile *tile, int first_depth, Loader *loader)
{
    UNROLL
    for (int layer = 0; layer < A_LAYERS; layer++) {
        int depth = first_depth + layer * A_PATCH_DEPTH + A_SLOT.y;
        uint shift = (uint)depth * (A_ALONG_DEPTH ? 1 : product->a_depth);
        UNROLL
        for (int i = 0; i < A_PATCHES; i++)
            read_a(THESE_FACTORS, depth < product->depth, loader->a_rows[i] + shift, tile->batch,
                   row_to_read(product, tile, i), loader->a_values[layer][i]);
    }
    UNROLL
    for (int layer = 0; layer < B_LAYERS; layer++) {
        int depth = first_depth + layer * B_PATCH_DEPTH + B_SLOT.y;
        Shift shift = depth_shift(product, depth);
        UNROLL
        for (int i = 0; i < B_PATCHES; i++)
            read_b(THESE_FACTORS, depth < product->depth, loader->b_columns[i] + shift,
                   column_to_read(product, tile, i), depth, loader->b_values[layer][i]);
    }
}

/* A slab has a line for each depth. A loop up to |width| would be unrolled too late to keep |values| in registers. */
INLINE void deposit_read(const FACTOR *values, int width, bool along_depth, local FACTOR *place, int line)
{
    if (width == RUN && !along_depth) {
        *(local FactorRun *)place = vload4(0, values);
        return;
    }
    UNROLL
    for (int i = 0; i < RUN; i++)
        if (i < width)
            place[i * line] = values[i];
}

INLINE void deposit_slab(const Loader *loader, local FACTOR *slab)
{
    local FACTOR *a_place = slab + A_SLOT.y * A_LINE + A_SLOT.x;
    UNROLL
    for (int layer = 0; layer < A_LAYERS; layer++) {
        UNROLL
        for (int i = 0; i < A_PATCHES; i++)
            deposit_read(loader->a_values[layer][i], A_WIDTH, A_ALONG_DEPTH,
                         a_place + layer * A_PATCH_DEPTH * A_LINE + i * A_PATCH_WIDTH, A_LINE);
    }
    local FACTOR *b_place = slab + A_SLAB + B_SLOT.y * B_LINE + B_SLOT.x;
    UNROLL
    for (int layer = 0; layer < B_LAYERS; layer++) {
        UNROLL
        for (int i = 0; i < B_PATCHES; i++)
            deposit_read(loader->b_values[layer][i], B_WIDTH, B_ALONG_DEPTH,
                         b_place + layer * B_PATCH_DEPTH * B_LINE + i * B_PATCH_WIDTH, B_LINE);
    }
}

#endif
