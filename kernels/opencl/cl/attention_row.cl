/* Attention for few queries on a GPU. A group takes one row. Its teams share out the keys, each with a Softmax of its
 * own, and meet at the end. The members of a team read a key or a value side by side. */
#define PART_STRIDE (TEAM + 1) /* odd, to keep neighbours on different banks */

/* The member's share of the products with TEAM keys from |first| on. Keys past the last repeat it. */
INLINE void multiply_keys(const AttentionArguments *attention, global const X_STORED *query,
                          global const X_STORED *keys, int first, int member, local float *parts)
{
    float sums[TEAM];
    UNROLL
    for (int i = 0; i < TEAM; i++)
        sums[i] = 0;
    for (int depth = member; depth < attention->width && first < attention->keys; depth += TEAM) {
        const float factor = X_LOAD(query[depth * attention->query_column]) * attention->query_scale;
        UNROLL
        for (int i = 0; i < TEAM; i++) {
            const int key = min(first + i, attention->keys - 1);
            sums[i] = fma(factor, X_LOAD(keys[key * attention->key_row + depth * attention->key_column]), sums[i]);
        }
    }
    UNROLL
    for (int i = 0; i < TEAM; i++)
        parts[i * PART_STRIDE + member] = sums[i];
}

INLINE void mix_values(const AttentionArguments *attention, global const X_STORED *values, int first, int column,
                       local const float *weights, float *sums)
{
    for (int i = 0; i < min(TEAM, attention->keys - first); i++) {
        UNROLL
        for (int j = 0; j < VALUE_LANES; j++) {
            const int at = min(column + j * TEAM, attention->value_width - 1) * attention->value_column;
            sums[j] = fma(weights[i], X_LOAD(values[(first + i) * attention->value_row + at]), sums[j]);
        }
    }
}

KERNEL attention_row(ATTENTION_PARAMETERS)
{
    local float parts[GROUP_SIZE * PART_STRIDE], scores[GROUP_SIZE], weights[GROUP_SIZE];
    const int item = get_local_id(0), member = MEMBER, leader = item - member;
    int row = group_index();
    const int first_column = split_off(&row, attention.column_tiles) * VALUE_COLUMNS;
    global const X_STORED *query = queries + address_of(&formula, row, QUERY_ADDRESS);
    global const X_STORED *own_keys = keys + address_of(&formula, row, KEY_ADDRESS);
    global const X_STORED *own_values = values + address_of(&formula, row, VALUE_ADDRESS);

    float largest = -INFINITY, total = 0, sums[VALUE_LANES];
    UNROLL
    for (int j = 0; j < VALUE_LANES; j++)
        sums[j] = 0;
    int first = 0;
    do {
        multiply_keys(&attention, query, own_keys, first + leader, member, parts + leader * PART_STRIDE);
        barrier(CLK_LOCAL_MEM_FENCE);
        float product = 0;
        for (int i = 0; i < TEAM; i++)
            product += parts[item * PART_STRIDE + i];
        const Cursor cursor = locate(&formula, row);
        scores[item] =
            first + item < attention.keys ? score_of(THE_FORMULA, &cursor, product, first + item) : -INFINITY;
        barrier(CLK_LOCAL_MEM_FENCE);
        const float before = largest;
        for (int i = 0; i < TEAM; i++)
            largest = fmax(largest, scores[leader + i]);
        const float shift = SOFTMAX_SHIFT(largest), decay = exp(before - shift);
        weights[item] = exp(scores[item] - shift);
        total = fma(total, decay, weights[item]);
        UNROLL
        for (int j = 0; j < VALUE_LANES; j++)
            sums[j] *= decay;
        barrier(CLK_LOCAL_MEM_FENCE);
        mix_values(&attention, own_values, first + leader, first_column + member, weights + leader, sums);
        first += GROUP_SIZE;
    } while (first < attention.keys);

    scores[item] = largest;
    barrier(CLK_LOCAL_MEM_FENCE);
    float overall = -INFINITY;
    for (int team = 0; team < TEAMS; team++)
        overall = fmax(overall, scores[team * TEAM]);
    const float share = exp(largest - SOFTMAX_SHIFT(overall));
    weights[item] = total * share;
    UNROLL
    for (int j = 0; j < VALUE_LANES; j++)
        parts[TEAM_INDEX * VALUE_COLUMNS + j * TEAM + member] = sums[j] * share;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int column = item; column < VALUE_COLUMNS; column += GROUP_SIZE) {
        float sum = 0, all_weights = 0;
        for (int team = 0; team < TEAMS; team++)
            sum += parts[team * VALUE_COLUMNS + column];
        for (int i = 0; i < GROUP_SIZE; i++)
            all_weights += weights[i];
        finish_row(&attention, values, THE_FORMULA, row, &sum, all_weights, first_column + column, 0, 1);
    }
}
