/* What the attention kernels share. Their formula has an element for each query. It finds the query's matrices, and
 * makes a score of the product and the number of the key, which it gets as its sum. */
#ifdef VALUE_LANES

#define ATTENTION_PARAMETERS                                                                         \
    const AttentionArguments attention, global const X_STORED *queries, global const X_STORED *keys, \
        global const X_STORED *values, FORMULA_PARAMETERS

#define TEAM ATTENTION_TEAM
#define TEAMS (GROUP_SIZE / TEAM)
#define VALUE_COLUMNS (VALUE_LANES * TEAM)

/* Intel's vectorizer miscompiles these if they are computed as size_t. */
#define TEAM_INDEX ((int)get_local_id(0) / TEAM)
#define MEMBER ((int)get_local_id(0) & (TEAM - 1))

INLINE int address_of(const FormulaArguments *formula, int row, int operand)
{
    const Cursor cursor = locate(formula, row);
    return cursor.addresses[operand];
}

INLINE float score_of(FORMULA_REFERENCE, const Cursor *cursor, float product, int key)
{
    return evaluate(THIS_FORMULA, cursor, 0, (int2)(as_int(product), key));
}

/* What a row's scores are taken relative to. Later keys may be visible even if none has been so far. */
#define SOFTMAX_SHIFT(largest) ((largest) == -INFINITY ? 0 : (largest))

/* For a row whose Softmax is NaN, or has no keys. */
INLINE bool has_zero_weights(const AttentionArguments *attention, FORMULA_REFERENCE, int row)
{
    if (attention->nan_rows != NAN_ROWS_ZERO_IF_HIDDEN)
        return attention->nan_rows == NAN_ROWS_ZERO || attention->keys == 0;
    const Cursor cursor = locate(formula, row);
    bool is_hidden = true;
    KEEP_ROLLED
    for (int key = 0; key < attention->keys && is_hidden; key++)
        is_hidden = score_of(THIS_FORMULA, &cursor, 0, key) == -INFINITY;
    return is_hidden;
}

/* A weight of 0 still turns an infinite value into NaN. Some compilers would drop a product with 0. */
INLINE float mix_with_zero_weights(const AttentionArguments *attention, global const X_STORED *column)
{
    uint largest = 0;
    KEEP_ROLLED
    for (int key = 0; key < attention->keys; key++)
        largest = max(largest, as_uint(X_LOAD(column[key * attention->value_row])) << 1);
    return largest < as_uint(INFINITY) << 1 ? 0 : NAN;
}

/* Writes |count| results of a row, |step| columns apart from |column| on, as far as it has columns. */
OUT_OF_LINE void finish_row(const AttentionArguments *attention, global const X_STORED *values, FORMULA_REFERENCE,
                            int row, const float *sums, float total, int column, int step, int count)
{
    const Cursor cursor = locate(formula, row);
    const bool is_zero = !(total > 0) && has_zero_weights(attention, THIS_FORMULA, row);
#if ON_GPU
    UNROLL
#endif
    for (int i = 0; i < count; i++, column += step) {
        if (column >= attention->value_width)
            continue;
        global const X_STORED *source = values + cursor.addresses[VALUE_ADDRESS] + column * attention->value_column;
        float result = is_zero ? mix_with_zero_weights(attention, source) : sums[i] / total;
        y[cursor.addresses[0] + column * attention->output_column] = Y_STORE(result);
    }
}

#endif
