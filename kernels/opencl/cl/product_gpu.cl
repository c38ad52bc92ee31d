/* The matrix product for GPUs.
 *
 * A work-group computes a tile of TILE_ROWS by TILE_COLUMNS sums. Each work-item holds OWN_ROWS by OWN_COLUMNS of them
 * in registers, as squares of RUN by RUN. The work-items that cover the tile once are a team. A group of SPLIT teams
 * splits the depth: team t takes the depths that leave the remainder t, and the teams' sums are added in order.
 *
 * Slabs of a and b, SLAB_DEPTH deep, pass through two buffers in local memory: while one is multiplied, the next slab
 * is on its way from global memory into registers, so that one barrier for each slab is enough. slabs.h moves them. */
#define ROW_RUNS (OWN_ROWS / RUN)
#define COLUMN_RUNS (OWN_COLUMNS / RUN)
#define SQUARES (ROW_RUNS * COLUMN_RUNS)
#define TEAM_ROWS (TILE_ROWS / OWN_ROWS)
#define TEAM_COLUMNS (TILE_COLUMNS / OWN_COLUMNS)
#define TEAM (TEAM_ROWS * TEAM_COLUMNS)
#define SPLIT (GROUP_SIZE / TEAM)

typedef PASTE(SUM, RUN) SumRun;
#define TO_SUMS PASTE(convert_, PASTE(SUM, RUN))

/* A team's squares of one index cover a block of the tile. Finished sums pass through local memory a block at a time,
 * so that the epilogue's accesses are coalesced. */
#define BLOCK_ROWS (TEAM_ROWS * RUN)
#define BLOCK_COLUMNS (TEAM_COLUMNS * RUN)
#define BLOCK (BLOCK_ROWS * BLOCK_COLUMNS)
#define LINES_AT_ONCE (GROUP_SIZE / BLOCK_COLUMNS)
#define RESULTS_AT_ONCE SMALLER(BLOCK / GROUP_SIZE, 8)

#define SHARED_BYTES LARGER(2 * SLAB * sizeof(FACTOR), SPLIT * BLOCK * sizeof(SUM))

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

/* Evaluates all before it stores any, so that the epilogue's reads are in flight together. Past the last line it
 * evaluates its first again: another work-item's sum may still be changing. */
INLINE void write_results(local const SUM *staged, local const RowShifts *shifts, const Cursor *column, int first_line,
                          int lines, FORMULA_REFERENCE)
{
    RESULT_VALUE results[RESULTS_AT_ONCE];
    UNROLL
    for (int i = 0; i < RESULTS_AT_ONCE; i++) {
        int line = first_line + i * LINES_AT_ONCE;
        line = line < lines ? line : first_line;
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
