/* Attention for many queries on a GPU. A group takes TEAM_ROWS rows for each of its teams, and goes through the keys a
 * tile at a time, rescaling its sums whenever a larger score turns up. In local memory a team's rows lie side by side,
 * to be read together. Each loop with a barrier runs at least once, or PoCL would copy all that follows it. */
#define TEAM_ROWS ATTENTION_TEAM_ROWS
#define KEY_LANES 4
#define KEY_TILE (KEY_LANES * TEAM)

/* These strides keep the members of a team on different banks. */
#define TEAM_STRIDE ((TEAMS + 1) * TEAM_ROWS)
#define KEY_STRIDE (KEY_TILE + 1)
#define STAGED_FLOATS (TEAM * (VALUE_COLUMNS > KEY_STRIDE ? VALUE_COLUMNS : KEY_STRIDE))

#define FOR_EACH_BELOW(index, count) \
    UNROLL                           \
    for (int index = 0; index < (count); index++)

INLINE void store_rows(local float *to, const float *rows)
{
    FOR_EACH_BELOW (row, TEAM_ROWS)
        to[row] = rows[row];
}

INLINE void stage_queries(const AttentionArguments *attention, global const X_STORED *queries, const int *starts,
                          int depth, local float *to)
{
    float rows[TEAM_ROWS];
    FOR_EACH_BELOW (row, TEAM_ROWS) {
        const int at = starts[row] + depth * attention->query_column;
        rows[row] = depth < attention->width ? X_LOAD(queries[at]) * attention->query_scale : 0;
    }
    store_rows(to, rows);
}

INLINE void stage_keys(const AttentionArguments *attention, global const X_STORED *keys, int first, int depth,
                       local float *staged)
{
    UNROLL
    for (int i = 0; i < KEY_TILE / TEAMS; i++) {
        const int key = TEAM_INDEX + i * TEAMS;
        const bool exists = first + key < attention->keys && depth < attention->width;
        staged[MEMBER * KEY_STRIDE + key] =
            exists ? X_LOAD(keys[(first + key) * attention->key_row + depth * attention->key_column]) : 0;
    }
}

INLINE void stage_values(const AttentionArguments *attention, global const X_STORED *values, int first,
                         int first_column, local float *staged)
{
    for (int key = TEAM_INDEX; key < TEAM; key += TEAMS) {
        UNROLL
        for (int j = 0; j < VALUE_LANES; j++) {
            const int column = first_column + j * TEAM + MEMBER;
            const bool exists = first + key < attention->keys && column < attention->value_width;
            staged[key * VALUE_COLUMNS + j * TEAM + MEMBER] =
                exists ? X_LOAD(values[(first + key) * attention->value_row + column * attention->value_column]) : 0;
        }
    }
}

/* Adds TEAM products to each of sums[row * lanes + lane]. */
INLINE void add_products(local const float *left, local const float *right, int right_stride, float *sums,
                         const int lanes)
{
    _Pragma("unroll 2") /* more would spill registers */
    for (int i = 0; i < TEAM; i++) {
        FOR_EACH_BELOW (lane, lanes) {
            const float factor = right[i * right_stride + lane * TEAM + MEMBER];
            FOR_EACH_BELOW (row, TEAM_ROWS)
                sums[row * lanes + lane] = fma(left[i * TEAM_STRIDE + row], factor, sums[row * lanes + lane]);
        }
    }
}

/* Turns the products of one row into scores, and returns the largest. */
INLINE float score_row(FORMULA_REFERENCE, int row, int first, int count, float *scores)
{
    const Cursor cursor = locate(formula, row);
    float largest = -INFINITY;
    FOR_EACH_BELOW (lane, KEY_LANES) {
        const int key = first + lane * TEAM + MEMBER;
        scores[lane] = key < count ? score_of(THIS_FORMULA, &cursor, scores[lane], key) : -INFINITY;
        largest = fmax(largest, scores[lane]);
    }
    return largest;
}

/* Turns the scores of a row into weights, and rescales what it has so far. |peaks| are from each member. */
INLINE void advance_row(local const float *peaks, int row, float *scores, float *largest, float *total, float *sums)
{
    const float before = *largest;
    KEEP_ROLLED
    for (int i = 0; i < TEAM; i++)
        *largest = fmax(*largest, peaks[i * TEAM_STRIDE + row]);
    const float shift = SOFTMAX_SHIFT(*largest), decay = exp(before - shift);
    *total *= decay;
    FOR_EACH_BELOW (lane, VALUE_LANES)
        sums[lane] *= decay;
    FOR_EACH_BELOW (lane, KEY_LANES) {
        scores[lane] = exp(scores[lane] - shift);
        *total += scores[lane];
    }
}

KERNEL attention_gpu(ATTENTION_PARAMETERS)
{
    local float by_member[TEAM * TEAM_STRIDE] __attribute__((aligned(16)));
    local float by_key[KEY_TILE * TEAM_STRIDE] __attribute__((aligned(16)));
    local float staged[STAGED_FLOATS];
    local float *const teammates = by_member + TEAM_INDEX * TEAM_ROWS, *const weights = by_key + TEAM_INDEX * TEAM_ROWS;
    int rest = group_index();
    const int first_column = split_off(&rest, attention.column_tiles) * VALUE_COLUMNS;
    const int place = (split_off(&rest, attention.row_tiles) * TEAMS + TEAM_INDEX) * TEAM_ROWS;
    const int first_row = rest * attention.rows + place, last_row = (rest + 1) * attention.rows - 1;
    global const X_STORED *own_keys = keys + address_of(&formula, last_row, KEY_ADDRESS);
    global const X_STORED *own_values = values + address_of(&formula, last_row, VALUE_ADDRESS);

    int query_starts[TEAM_ROWS];
    float largest[TEAM_ROWS], totals[TEAM_ROWS], sums[TEAM_ROWS * VALUE_LANES];
    FOR_EACH_BELOW (row, TEAM_ROWS) {
        query_starts[row] = address_of(&formula, min(first_row + row, last_row), QUERY_ADDRESS);
        largest[row] = -INFINITY;
        totals[row] = 0;
    }
    FOR_EACH_BELOW (i, TEAM_ROWS * VALUE_LANES)
        sums[i] = 0;

    int first = 0;
    do {
        float scores[TEAM_ROWS * KEY_LANES], rows[TEAM_ROWS];
        FOR_EACH_BELOW (i, TEAM_ROWS * KEY_LANES)
            scores[i] = 0;
        int depth = 0;
        do {
            stage_queries(&attention, queries, query_starts, depth + MEMBER, &teammates[MEMBER * TEAM_STRIDE]);
            stage_keys(&attention, own_keys, first, depth + MEMBER, staged);
            barrier(CLK_LOCAL_MEM_FENCE);
            add_products(teammates, staged, KEY_STRIDE, scores, KEY_LANES);
            barrier(CLK_LOCAL_MEM_FENCE);
            depth += TEAM;
        } while (depth < attention.width);

        FOR_EACH_BELOW (row, TEAM_ROWS)
            rows[row] =
                score_row(THE_FORMULA, min(first_row + row, last_row), first, attention.keys, scores + row * KEY_LANES);
        store_rows(&teammates[MEMBER * TEAM_STRIDE], rows);
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_BELOW (row, TEAM_ROWS)
            advance_row(teammates, row, scores + row * KEY_LANES, &largest[row], &totals[row],
                        sums + row * VALUE_LANES);
        FOR_EACH_BELOW (lane, KEY_LANES) {
            FOR_EACH_BELOW (row, TEAM_ROWS)
                rows[row] = scores[row * KEY_LANES + lane];
            store_rows(&weights[(lane * TEAM + MEMBER) * TEAM_STRIDE], rows);
        }

        int done = 0;
        do {
            stage_values(&attention, own_values, first + done, first_column, staged);
            barrier(CLK_LOCAL_MEM_FENCE);
            add_products(weights + done * TEAM_STRIDE, staged, VALUE_COLUMNS, sums, VALUE_LANES);
            barrier(CLK_LOCAL_MEM_FENCE);
            done += TEAM;
        } while (done < min(KEY_TILE, attention.keys - first));
        first += KEY_TILE;
    } while (first < attention.keys);

    store_rows(&teammates[MEMBER * TEAM_STRIDE], totals);
    barrier(CLK_LOCAL_MEM_FENCE);
    /* The sums move up a row after each trip, since registers take only constant subscripts. */
    KEEP_ROLLED
    for (int row = 0; row < min(TEAM_ROWS, attention.rows - place); row++) {
        float total = 0;
        for (int i = 0; i < TEAM; i++)
            total += teammates[i * TEAM_STRIDE + row];
        finish_row(&attention, values, THE_FORMULA, first_row + row, sums, total, first_column + MEMBER, TEAM,
                   VALUE_LANES);
        FOR_EACH_BELOW (i, (TEAM_ROWS - 1) * VALUE_LANES)
            sums[i] = sums[i + VALUE_LANES];
    }
}
