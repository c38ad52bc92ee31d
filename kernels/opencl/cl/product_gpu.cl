/* The matrix product for GPUs.
 *
 * A work-group computes a tile of TILE_ROWS by TILE_COLUMNS sums. Each work-item holds OWN_ROWS by OWN_COLUMNS of them
 * in registers, as squares of RUN by RUN. The work-items that cover the tile once are a team. A group of SPLIT teams
 * splits the depth: team t takes the depths that leave the remainder t, and the teams' sums are added in order.
 *
 * Slabs of a and b, SLAB_DEPTH deep, pass through two buffers in local memory: while one is multiplied, the next slab
 * is on its way from global memory into registers, so that one barrier for each slab is enough. */
#define RUN 4
#define ROW_RUNS (OWN_ROWS / RUN)
#define COLUMN_RUNS (OWN_COLUMNS / RUN)
#define SQUARES (ROW_RUNS * COLUMN_RUNS)
#define TEAM_ROWS (TILE_ROWS / OWN_ROWS)
#define TEAM_COLUMNS (TILE_COLUMNS / OWN_COLUMNS)
#define TEAM (TEAM_ROWS * TEAM_COLUMNS)
#define SPLIT (GROUP_SIZE / TEAM)

#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

typedef PASTE(SUM, RUN) SumRun;
typedef PASTE(FACTOR, RUN) FactorRun;
#define TO_SUMS PASTE(convert_, PASTE(SUM, RUN))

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

/* A team's squares of one index cover a block of the tile. Finished sums pass through local memory a block at a time,
 * so that the epilogue's accesses are coalesced. */
#define BLOCK_ROWS (TEAM_ROWS * RUN)
#define BLOCK_COLUMNS (TEAM_COLUMNS * RUN)
#define BLOCK (BLOCK_ROWS * BLOCK_COLUMNS)
#define LINES_AT_ONCE (GROUP_SIZE / BLOCK_COLUMNS)
#define RESULTS_AT_ONCE SMALLER(BLOCK / GROUP_SIZE, 8)

#define SHARED_BYTES LARGER(2 * SLAB * sizeof(FACTOR), SPLIT * BLOCK * sizeof(SUM))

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

/* A slab has a line for each depth. A loop up to |width| would not be unrolled in time to keep |values| in registers.
 */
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

/* A work-item's team, and its row and column in that. A warp is at most 8 work-items wide, so that each of its reads of
 * local memory is of few distinct bytes. */
#define WARP_COLUMNS SMALLER(TEAM_COLUMNS, 8)

INLINE uint own_team(void)
{
    return (uint)get_local_id(0) / TEAM;
}

INLINE uint row_in_team(void)
{
    return (uint)get_local_id(0) / WARP_COLUMNS % TEAM_ROWS;
}

INLINE uint column_in_team(void)
{
    uint member = (uint)get_local_id(0) % TEAM;
    return member / (WARP_COLUMNS * TEAM_ROWS) * WARP_COLUMNS + member % WARP_COLUMNS;
}

#if IN_HALF
typedef half4 WorkingRun;
#define TO_WORKING
#else
typedef SumRun WorkingRun;
#define TO_WORKING TO_SUMS
#endif

INLINE void multiply_slab(local const FactorRun *slab, WorkingRun sums[SQUARES][RUN])
{
    local const FactorRun *a_runs = slab + own_team() * (A_LINE / RUN) + row_in_team();
    local const FactorRun *b_runs = slab + A_SLAB / RUN + own_team() * (B_LINE / RUN) + column_in_team();
    UNROLL
    for (int k = 0; k < SLAB_DEPTH; k += SPLIT) {
        UNROLL
        for (int i = 0; i < SQUARES; i++) {
            WorkingRun rows = TO_WORKING(a_runs[k * A_LINE / RUN + i / COLUMN_RUNS * TEAM_ROWS]);
            WorkingRun columns = TO_WORKING(b_runs[k * B_LINE / RUN + i % COLUMN_RUNS * TEAM_COLUMNS]);
            sums[i][0] = MULTIPLY_ADD(rows.xxxx, columns, sums[i][0]);
            sums[i][1] = MULTIPLY_ADD(rows.yyyy, columns, sums[i][1]);
            sums[i][2] = MULTIPLY_ADD(rows.zzzz, columns, sums[i][2]);
            sums[i][3] = MULTIPLY_ADD(rows.wwww, columns, sums[i][3]);
        }
    }
}

#define FOR_EACH_RUN(square, row)                    \
    UNROLL                                           \
    for (int square = 0; square < SQUARES; square++) \
        UNROLL                                       \
    for (int row = 0; row < RUN; row++)

/* Only the products of one slab are summed in half, so that the error does not grow with the depth. */
INLINE void add_slab(local const FactorRun *slab, SumRun sums[SQUARES][RUN])
{
#if IN_HALF
    WorkingRun parts[SQUARES][RUN];
    FOR_EACH_RUN (square, row)
        parts[square][row] = 0;
    multiply_slab(slab, parts);
    FOR_EACH_RUN (square, row)
        sums[square][row] += TO_SUMS(parts[square][row]);
#else
    multiply_slab(slab, sums);
#endif
}

/* Stages the first square, and moves the others up: registers cannot have a subscript that varies. */
INLINE void stage_next_block(SumRun sums[SQUARES][RUN], local SumRun *staged)
{
    staged += (own_team() * BLOCK_ROWS + row_in_team() * RUN) * TEAM_COLUMNS + column_in_team();
    FOR_EACH_RUN (square, row) {
        if (square == 0)
            staged[row * TEAM_COLUMNS] = sums[0][row];
        if (square + 1 < SQUARES)
            sums[square][row] = sums[square + 1][row];
    }
}

#if IN_HALF

/* A part in half may overflow where the whole sum does not, so what is not finite is summed again in float. */
INLINE void redo_overflows(FACTOR_REFERENCE, int batch, int first_row, int first_column, local SUM *staged)
{
    Starts starts = batch_starts(product, batch);
    _Pragma("unroll 1")
    for (uint i = get_local_id(0); i < BLOCK; i += GROUP_SIZE) {
        int row = first_row + i / BLOCK_COLUMNS, column = first_column + i % BLOCK_COLUMNS;
        if (isfinite(staged[i]) || row >= product->rows || column >= product->columns)
            continue;
        SUM sum = 0;
        for (int depth = 0; depth < product->depth; depth++) {
            Shift place = column_shift(product, column) + depth_shift(product, depth);
            SUM left = A_LOAD(a[starts.a + row * product->a_row + depth * product->a_depth]);
            sum = fma(left, is_in_image(product, place) ? B_LOAD(b[starts.b + place.w]) : 0, sum);
        }
        staged[i] = sum;
    }
}

#endif

/* What a row adds to the address of each of the epilogue's operands; its column gives the rest. */
typedef int RowShifts[OPERAND_COUNT];

INLINE void find_row_shifts(const ProductArguments *product, const Tile *tile, const FormulaArguments *formula,
                            local RowShifts *shifts)
{
    int line = get_local_id(0);
    if (line >= TILE_ROWS)
        return;
    Cursor cursor = locate(formula, sum_index(product, tile->batch, min(tile->first_row + line, product->rows - 1), 0));
    UNROLL
    for (int i = 0; i < OPERAND_COUNT; i++)
        shifts[line][i] = cursor.addresses[i] - formula->places[i].offset;
}

INLINE SUM sum_of_teams(local const SUM *staged)
{
    SUM sum = staged[0];
    UNROLL
    for (int team = 1; team < SPLIT; team++)
        sum += staged[team * BLOCK];
    return sum;
}

/* Evaluates all before it stores any, so that the epilogue's reads are in flight together. */
INLINE void write_results(local const SUM *staged, local const RowShifts *shifts, const Cursor *column, int first_line,
                          int lines, FORMULA_REFERENCE)
{
    RESULT_VALUE results[RESULTS_AT_ONCE];
    UNROLL
    for (int i = 0; i < RESULTS_AT_ONCE; i++) {
        int line = min(first_line + i * LINES_AT_ONCE, lines - 1);
        Cursor cursor;
        UNROLL
        for (int operand = 0; operand < OPERAND_COUNT; operand++)
            cursor.addresses[operand] = column->addresses[operand] + shifts[line][operand];
        results[i] = evaluate(THIS_FORMULA, &cursor, 0, sum_of_teams(staged + line * BLOCK_COLUMNS));
    }
    UNROLL
    for (int i = 0; i < RESULTS_AT_ONCE; i++) {
        int line = first_line + i * LINES_AT_ONCE;
        if (line < lines)
            y[column->addresses[0] + shifts[line][0]] = Y_STORE(results[i]);
    }
}

INLINE void write_block(const ProductArguments *product, int first_row, int first_column, local const SUM *staged,
                        local const RowShifts *shifts, FORMULA_REFERENCE)
{
    int across = (uint)get_local_id(0) % BLOCK_COLUMNS;
    Cursor column = locate(formula, sum_index(product, 0, 0, min(first_column + across, product->columns - 1)));
    int lines = first_column + across < product->columns ? min(product->rows - first_row, BLOCK_ROWS) : 0;
    _Pragma("unroll 1")
    for (int line = (uint)get_local_id(0) / BLOCK_COLUMNS; line < lines; line += RESULTS_AT_ONCE * LINES_AT_ONCE)
        write_results(staged + across, shifts, &column, line, lines, THIS_FORMULA);
}

KERNEL product_gpu(FACTOR_PARAMETERS, FORMULA_PARAMETERS)
{
    local SumRun shared[SHARED_BYTES / sizeof(SumRun)]; /* the slabs, and later the staged sums */
    local RowShifts row_shifts[TILE_ROWS];
    SumRun sums[SQUARES][RUN];
    FOR_EACH_RUN (square, row)
        sums[square][row] = 0;

    Tile tile;
    Loader loader;
    find_tile(&product, &tile);
    start_loader(&product, &tile, &loader);
    fetch_slab(THE_FACTORS, &tile, 0, &loader);
    find_row_shifts(&product, &tile, &formula, row_shifts);
    int done = 0;
    do {
        local FACTOR *slab = (local FACTOR *)shared + (done & SLAB_DEPTH ? SLAB : 0);
        deposit_slab(&loader, slab);
        done += SLAB_DEPTH;
        fetch_slab(THE_FACTORS, &tile, done, &loader);
        barrier(CLK_LOCAL_MEM_FENCE);
        add_slab((local const FactorRun *)slab, sums);
    } while (done < product.depth);

    _Pragma("unroll 1")
    for (uint block = 0; block < SQUARES; block++) {
        int line = block / COLUMN_RUNS * BLOCK_ROWS;
        int first_column = tile.first_column + block % COLUMN_RUNS * BLOCK_COLUMNS;
        barrier(CLK_LOCAL_MEM_FENCE);
        stage_next_block(sums, shared);
        barrier(CLK_LOCAL_MEM_FENCE);
#if IN_HALF
        redo_overflows(THE_FACTORS, tile.batch, tile.first_row + line, first_column, (local SUM *)shared);
#endif
        write_block(&product, tile.first_row + line, first_column, (local const SUM *)shared, row_shifts + line,
                    THE_FORMULA);
    }
}
