/* Attention for CPU devices. A work-item takes a tile of rows, and goes through the keys a block at a time, rescaling
 * its sums whenever a larger score turns up. Both products run on private copies, BLOCK_ROWS rows at a time. */
#define BLOCK_ROWS 6
#define KEY_LANES 4
#define KEY_BLOCK (KEY_LANES * TEAM)
#define SLAB_DEPTH 128

/* Adds a times b to c, whose rows are padded to whole blocks. */
OUT_OF_LINE void add_product(const float *a, int a_stride, const float *b, float *c, int columns, int rows, int depth)
{
    for (int row = 0; row < rows; row += BLOCK_ROWS) {
        KEEP_ROLLED
        for (int column = 0; column < columns; column += TEAM) {
            float16 sums[BLOCK_ROWS];
            UNROLL
            for (int i = 0; i < BLOCK_ROWS; i++)
                sums[i] = vload16(0, c + (row + i) * columns + column);
            for (int k = 0; k < depth; k++) {
                const float16 factors = vload16(0, b + k * columns + column);
                UNROLL
                for (int i = 0; i < BLOCK_ROWS; i++)
                    sums[i] = fma(a[(row + i) * a_stride + k], factors, sums[i]);
            }
            UNROLL
            for (int i = 0; i < BLOCK_ROWS; i++)
                vstore16(sums[i], 0, c + (row + i) * columns + column);
        }
    }
}

INLINE void clear_floats(float *to, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = 0;
}

OUT_OF_LINE void copy_run(global const X_STORED *from, int step, int count, float factor, float *to)
{
    VECTOR_LOOP
    for (int i = 0; i < count; i++)
        to[i] = X_LOAD(from[i * step]) * factor;
}

/* Turns the products of a row into weights, and returns by how much its earlier ones shrink. */
INLINE float weigh_row(FORMULA_REFERENCE, int row, int first, int count, float *scores, float *largest, float16 *total)
{
    const Cursor cursor = locate(formula, row);
    VECTOR_LOOP
    for (int key = 0; key < count; key++)
        scores[key] = score_of(THIS_FORMULA, &cursor, scores[key], first + key);
    for (int key = count; key < KEY_BLOCK; key++)
        scores[key] = -INFINITY;
    const float before = *largest;
    float16 peaks = before;
    for (int j = 0; j < KEY_LANES; j++)
        peaks = vload16(j, scores) > peaks ? vload16(j, scores) : peaks;
    float lanes[TEAM];
    vstore16(peaks, 0, lanes);
    for (int lane = 0; lane < TEAM; lane++)
        *largest = lanes[lane] > *largest ? lanes[lane] : *largest;
    const float shift = SOFTMAX_SHIFT(*largest), decay = before == *largest ? 1 : exp(before - shift);
    *total *= decay;
    for (int j = 0; j < KEY_LANES; j++) {
        const float16 weights = exp(vload16(j, scores) - shift);
        vstore16(weights, j, scores);
        *total += weights;
    }
    return decay;
}

INLINE float add_lanes(float16 vector)
{
    float lanes[TEAM], total = 0;
    vstore16(vector, 0, lanes);
    for (int lane = 0; lane < TEAM; lane++)
        total += lanes[lane];
    return total;
}

/* What a work-item keeps of its tile. */
typedef struct QueryTile {
    float16 totals[CPU_QUERY_TILE];
    float queries[CPU_QUERY_TILE * SLAB_DEPTH], staged[KEY_BLOCK * SLAB_DEPTH];
    float scores[CPU_QUERY_TILE * KEY_BLOCK], sums[CPU_QUERY_TILE * VALUE_COLUMNS], largest[CPU_QUERY_TILE];
    int first_row, rows, padded_rows, columns;
} QueryTile;

/* Queries that fit one slab are copied only for the first block of keys. */
OUT_OF_LINE void multiply_keys(const AttentionArguments *attention, const FormulaArguments *formula,
                               global const X_STORED *queries, global const X_STORED *keys, int first, int count,
                               QueryTile *tile)
{
    clear_floats(tile->scores, tile->padded_rows * KEY_BLOCK);
    for (int start = 0; start < attention->width; start += SLAB_DEPTH) {
        const int depth = min(SLAB_DEPTH, attention->width - start);
        for (int row = 0; row < tile->rows && (first == 0 || attention->width > SLAB_DEPTH); row++) {
            const int at = address_of(formula, tile->first_row + row, QUERY_ADDRESS) + start * attention->query_column;
            copy_run(queries + at, attention->query_column, depth, attention->query_scale,
                     tile->queries + row * SLAB_DEPTH);
        }
        for (int k = 0; k < depth; k++) {
            const int at = first * attention->key_row + (start + k) * attention->key_column;
            copy_run(keys + at, attention->key_row, count, 1, tile->staged + k * KEY_BLOCK);
            clear_floats(tile->staged + k * KEY_BLOCK + count, KEY_BLOCK - count);
        }
        add_product(tile->queries, SLAB_DEPTH, tile->staged, tile->scores, KEY_BLOCK, tile->rows, depth);
    }
}

OUT_OF_LINE void add_values(const AttentionArguments *attention, global const X_STORED *values, int first, int count,
                            QueryTile *tile)
{
    for (int key = 0; key < count; key++) {
        float *copy = tile->staged + key * VALUE_COLUMNS;
        copy_run(values + (first + key) * attention->value_row, attention->value_column, tile->columns, 1, copy);
        clear_floats(copy + tile->columns, VALUE_COLUMNS - tile->columns);
    }
    add_product(tile->scores, KEY_BLOCK, tile->staged, tile->sums, VALUE_COLUMNS, tile->rows, count);
}

OUT_OF_LINE void clear_tile(QueryTile *tile)
{
    tile->padded_rows = min(CPU_QUERY_TILE, tile->rows + BLOCK_ROWS - 1);
    clear_floats(tile->queries + tile->rows * SLAB_DEPTH, (tile->padded_rows - tile->rows) * SLAB_DEPTH);
    clear_floats(tile->sums, tile->padded_rows * VALUE_COLUMNS);
    for (int row = 0; row < tile->rows; row++) {
        tile->largest[row] = -INFINITY;
        tile->totals[row] = 0;
    }
}

OUT_OF_LINE void weigh_tile(FORMULA_REFERENCE, int first, int count, QueryTile *tile)
{
    for (int row = 0; row < tile->rows; row++) {
        const float decay = weigh_row(THIS_FORMULA, tile->first_row + row, first, count, tile->scores + row * KEY_BLOCK,
                                      &tile->largest[row], &tile->totals[row]);
        for (int j = row * VALUE_LANES; j < (row + 1) * VALUE_LANES; j++)
            vstore16(vload16(j, tile->sums) * decay, j, tile->sums);
    }
}

KERNEL attention_cpu(ATTENTION_PARAMETERS)
{
    QueryTile tile;
    FOR_EACH_ITEM (index, attention.tiles) {
        int rest = index;
        const int first_column = split_off(&rest, attention.column_tiles) * VALUE_COLUMNS;
        const int place = split_off(&rest, attention.row_tiles) * CPU_QUERY_TILE;
        tile.first_row = rest * attention.rows + place;
        tile.rows = min(CPU_QUERY_TILE, attention.rows - place);
        tile.columns = min(VALUE_COLUMNS, attention.value_width - first_column);
        clear_tile(&tile);
        global const X_STORED *own_keys = keys + address_of(&formula, tile.first_row, KEY_ADDRESS);
        global const X_STORED *own_values =
            values + address_of(&formula, tile.first_row, VALUE_ADDRESS) + first_column * attention.value_column;
        for (int first = 0; first < attention.keys; first += KEY_BLOCK) {
            const int count = min(KEY_BLOCK, attention.keys - first);
            multiply_keys(&attention, &formula, queries, own_keys, first, count, &tile);
            weigh_tile(THE_FORMULA, first, count, &tile);
            add_values(&attention, own_values, first, count, &tile);
        }
        for (int row = 0; row < tile.rows; row++)
            finish_row(&attention, values, THE_FORMULA, tile.first_row + row, tile.sums + row * VALUE_COLUMNS,
                       add_lanes(tile.totals[row]), first_column, 1, tile.columns);
    }
}
