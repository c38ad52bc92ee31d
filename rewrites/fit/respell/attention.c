/* Attention and rotary embeddings. Halves are computed as floats. */
#include <math.h>

#include "rewrites/fit/respell/respell.h"

/* From [batch, sequence, hidden] to [batch, sequence, heads, size]. */
static Value *split_hidden(Expander *e, Value *x, int64_t heads)
{
    Value *count = INT_VECTOR(e, heads);
    return PAIR(e, OP_RESHAPE, x, JOIN(e, 0, INT_VECTOR(e, 0, 0), count, PAIR(e, OP_DIV, size_along(e, x, 2), count)));
}

static Value *merge_hidden(Expander *e, Value *x)
{
    Value *hidden = PAIR(e, OP_MUL, size_along(e, x, 2), size_along(e, x, 3));
    return PAIR(e, OP_RESHAPE, x, JOIN(e, 0, INT_VECTOR(e, 0, 0), hidden));
}

/* An operand as [batch, heads, sequence, size]. */
static Value *by_heads(Expander *e, int operand, int64_t heads)
{
    Value *x = e->inputs[operand];
    return x->meta.rank == 4 ? x : APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), split_hidden(e, x, heads));
}

/* The keys or the values, after those of the past. They are also the output with the operand's number. */
static Value *join_past(Expander *e, int operand, int past)
{
    Value *x = by_heads(e, operand, e->op->attention.kv_num_heads);
    if (input_at(e, past))
        x = JOIN(e, 2, e->inputs[past], x);
    set_output(e, operand, x);
    return widen_half(e, x);
}

/* The query heads that share a head of |b| become further rows, so that nothing is repeated. */
static Value *multiply_by_heads(Expander *e, Value *a, Value *b)
{
    bool is_ranked = a->meta.ranked && b->meta.ranked;
    if (known_size(e, b, 1) == 1 ||
        (is_ranked && dim_equal(respelling_dims(e), a->meta.dims[1], b->meta.dims[1]) == TRUTH_YES))
        return PAIR(e, OP_MATMUL, a, b);
    Value *batch = size_along(e, a, 0), *heads = size_along(e, a, 1), *rows = size_along(e, a, 2);
    Value *groups = size_along(e, b, 1);
    Value *shared_rows = PAIR(e, OP_MUL, PAIR(e, OP_DIV, heads, groups), rows);
    Value *grouped = APPLY(e, op_reshape(), a, JOIN(e, 0, batch, groups, shared_rows, size_along(e, a, 3)));
    return APPLY(e, op_reshape(), PAIR(e, OP_MATMUL, grouped, b), JOIN(e, 0, batch, heads, rows, size_along(e, b, 3)));
}

/* What the mask adds to the scores. One that is too short hides the keys that it lacks. */
static Value *bias_of_mask(Expander *e, Value *scores, Value *hidden)
{
    Value *mask = input_at(e, ATTENTION_MASK);
    if (!mask)
        return NULL;
    Value *bias = mask->meta.dtype == DTYPE_BOOL ? WHERE(e, mask, scalar_like(e, 0, scores), hidden)
                                                 : APPLY(e, PLAIN(OP_CAST_LIKE), mask, scores);
    int last = mask->meta.rank - 1;
    if (scores->meta.ranked && dim_equal(respelling_dims(e), mask->meta.dims[last], scores->meta.dims[3]) == TRUTH_YES)
        return bias;
    const int64_t zeros[2 * MAX_RANK] = {0};
    Value *lacking = PAIR(e, OP_SUB, size_along(e, scores, 3), size_along(e, mask, last));
    return APPLY(e, PLAIN(OP_PAD), bias, JOIN(e, 0, literal_ints(e, zeros, 2 * last + 1), lacking), hidden);
}

static Value *either(Expander *e, Value *a, Value *b)
{
    return a ? PAIR(e, OP_OR, a, b) : b;
}

static int64_t window_size(bool is_given, int64_t size)
{
    return is_given && size >= 0 ? size : -1;
}

/* The queries come after the past, or end where the valid keys do. NULL when no key is hidden for its position. */
static Value *bias_of_positions(Expander *e, Value *scores, Value *hidden)
{
    const AttentionParams *params = &e->op->attention;
    int64_t left = window_size(params->has_left_window, params->left_window_size);
    int64_t right = params->is_causal ? 0 : window_size(params->has_right_window, params->right_window_size);
    Value *past = input_at(e, ATTENTION_PAST_KEY), *lengths = input_at(e, ATTENTION_KEY_LENGTHS);
    Value *keys = count_up_to(e, size_along(e, scores, 3)), *is_hidden = NULL;
    Value *queries = add_unit_axes(e, count_up_to(e, size_along(e, scores, 2)), 1, 1);
    if (lengths) {
        lengths = add_unit_axes(e, cast_to(e, lengths, DTYPE_I64), 1, 3);
        is_hidden = PAIR(e, OP_GREATER_OR_EQUAL, keys, lengths);
    }
    if (past || lengths)
        queries = PAIR(e, OP_ADD, queries,
                       past ? size_along(e, past, 2) : PAIR(e, OP_SUB, lengths, size_along(e, scores, 2)));
    if (right >= 0)
        is_hidden = either(e, is_hidden, PAIR(e, OP_GREATER, PAIR(e, OP_SUB, keys, INT_VECTOR(e, right)), queries));
    if (left >= 0)
        is_hidden = either(e, is_hidden, PAIR(e, OP_GREATER, PAIR(e, OP_SUB, queries, keys), INT_VECTOR(e, left)));
    return is_hidden ? WHERE(e, is_hidden, hidden, scalar_like(e, 0, scores)) : NULL;
}

static Value *scaled_scores(Expander *e, Value *queries, Value *keys)
{
    Value *products = multiply_by_heads(e, queries, APPLY(e, TRANSPOSE(e, 0, 1, 3, 2), keys));
    if (e->op->attention.has_scale)
        return PAIR(e, OP_MUL, products, scalar_like(e, e->op->attention.scale, products));
    Value *size = APPLY(e, PLAIN(OP_CAST_LIKE), size_along(e, queries, 3), products);
    return PAIR(e, OP_DIV, products, APPLY(e, PLAIN(OP_SQRT), size));
}

static bool has_attention_ranks(const Expander *e)
{
    const AttentionParams *params = &e->op->attention;
    const Value *mask = input_at(e, ATTENTION_MASK);
    int rank = e->inputs[ATTENTION_QUERY]->meta.rank;
    for (int i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++)
        if (!e->inputs[i]->meta.ranked || e->inputs[i]->meta.rank != rank)
            return false;
    return (rank == 4 || (rank == 3 && params->q_num_heads > 0 && params->kv_num_heads > 0)) &&
           (!mask || (resolved_axis(mask, -1) >= 0 && mask->meta.dtype != DTYPE_UNKNOWN));
}

static bool attention(Expander *e)
{
    enum {
        SCALED,
        CAPPED,
        MASKED,
        WEIGHTS,
        STAGE_COUNT
    };
    const AttentionParams *params = &e->op->attention;
    if (!has_attention_ranks(e) || params->qk_matmul_output_mode < 0 || params->qk_matmul_output_mode >= STAGE_COUNT)
        return false;
    Value *queries = widen_half(e, by_heads(e, ATTENTION_QUERY, params->q_num_heads));
    Value *keys = join_past(e, ATTENTION_KEY, ATTENTION_PAST_KEY);
    Value *values = join_past(e, ATTENTION_VALUE, ATTENTION_PAST_VALUE);
    Value *stages[STAGE_COUNT];
    Value *scores = stages[SCALED] = scaled_scores(e, queries, keys);
    if (params->softcap > 0) {
        Value *cap = scalar_like(e, params->softcap, scores);
        scores = PAIR(e, OP_MUL, APPLY(e, PLAIN(OP_TANH), PAIR(e, OP_DIV, scores, cap)), cap);
    }
    stages[CAPPED] = scores;
    Value *hidden = scalar_like(e, -INFINITY, scores);
    Value *bias = bias_of_mask(e, scores, hidden), *positional = bias_of_positions(e, scores, hidden);
    if (positional)
        bias = bias ? PAIR(e, OP_ADD, bias, positional) : positional;
    stages[MASKED] = bias ? PAIR(e, OP_ADD, scores, bias) : scores;
    stages[WEIGHTS] = APPLY(e, ((Op){OP_SOFTMAX, .softmax = {-1}}), stages[MASKED]);
    if (bias && (input_at(e, ATTENTION_MASK) || input_at(e, ATTENTION_KEY_LENGTHS) || params->has_left_window)) {
        Value *sees_nothing = PAIR(e, OP_EQUAL, reduce_along(e, OP_REDUCE_MAX, bias, -1, true), hidden);
        stages[WEIGHTS] = WHERE(e, sees_nothing, scalar_like(e, 0, scores), stages[WEIGHTS]);
    }
    set_output(e, ATTENTION_OUT_SCORES, stages[params->qk_matmul_output_mode]);
    Value *y = multiply_by_heads(e, stages[WEIGHTS], APPLY(e, PLAIN(OP_CAST_LIKE), values, scores));
    bool keeps_heads = e->inputs[ATTENTION_QUERY]->meta.rank == 4;
    return give(e, keeps_heads ? y : merge_hidden(e, APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), y)));
}

/* The cosines or the sines, with a unit axis for the heads. */
static Value *angles(Expander *e, int operand, int heads_axis)
{
    Value *table = e->inputs[operand], *positions = input_at(e, ROTARY_POSITIONS);
    if (positions)
        table = APPLY(e, op_along(OP_GATHER, 0), table, positions);
    return widen_half(e, add_unit_axes(e, table, heads_axis, 1));
}

static Value *every_other(Expander *e, Value *x, int64_t start, int64_t end)
{
    return APPLY(e, PLAIN(OP_SLICE), x, INT_VECTOR(e, start), INT_VECTOR(e, end), INT_VECTOR(e, 3), INT_VECTOR(e, 2));
}

static Value *interleave_halves(Expander *e, Value *x, int64_t count)
{
    int64_t *order = ARENA_ARRAY(respelling_fitting(e)->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        order[i] = i / 2 + i % 2 * (count / 2);
    return APPLY(e, op_along(OP_GATHER, 3), x, literal_ints(e, order, (int)count));
}

static bool rotary_embedding(Expander *e)
{
    const RotaryParams *params = &e->op->rotary;
    Value *x = widen_half(e, e->inputs[ROTARY_X]);
    bool has_heads = x->meta.rank == 4;
    if (!x->meta.ranked || (!has_heads && (x->meta.rank != 3 || params->num_heads < 1)))
        return false;
    x = has_heads ? x : split_hidden(e, x, params->num_heads);
    int64_t size = known_size(e, x, 3);
    int64_t rotated = params->rotary_embedding_dim ? params->rotary_embedding_dim : size;
    if (rotated < 0)
        rotated = 2 * known_size(e, e->inputs[ROTARY_COSINES], -1);
    if (rotated < 1 || rotated > UINT16_MAX)
        return false;
    Value *first = params->interleaved ? every_other(e, x, 0, rotated) : slice_between(e, x, 3, 0, rotated / 2);
    Value *second = params->interleaved ? every_other(e, x, 1, rotated) : slice_between(e, x, 3, rotated / 2, rotated);
    Value *cosines = angles(e, ROTARY_COSINES, has_heads ? 1 : 2), *sines = angles(e, ROTARY_SINES, has_heads ? 1 : 2);
    Value *real = PAIR(e, OP_SUB, PAIR(e, OP_MUL, first, cosines), PAIR(e, OP_MUL, second, sines));
    Value *imaginary = PAIR(e, OP_ADD, PAIR(e, OP_MUL, first, sines), PAIR(e, OP_MUL, second, cosines));
    Value *y = JOIN(e, 3, real, imaginary);
    if (params->interleaved)
        y = interleave_halves(e, y, rotated);
    if (params->rotary_embedding_dim && rotated != size)
        y = JOIN(e, 3, y, slice_between(e, x, 3, rotated, INT64_MAX));
    return give(e, has_heads ? y : merge_hidden(e, y));
}

const Respelling attention_respellings[] = {
    {OP_ATTENTION, attention},
    {OP_ROTARY_EMBEDDING, rotary_embedding},
    {0},
};
