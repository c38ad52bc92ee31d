/* ONNX Runtime's attention for decoders. Each sample fills its own length of a cache that may have spare room. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "op/expansion.h"
#include "op/expansions/heads.h"
#include "op/expansions/steps.h"

enum {
    QUERY, /* followed by the key and the value, when those are absent */
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS, /* by sample */
    TOTAL_LENGTH,   /* of the longest sample */
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    HEAD_SINKS,
    FIRST_UNCOVERED
};

typedef struct Decoding {
    int64_t heads, key_heads;
    bool is_causal;
    int64_t window;             /* how many keys a causal query sees; negative for all */
    Value *query, *key, *value; /* the new tokens, as heads */
    Value *total, *is_first_step;
    /* Each is [batch, 1, 1]: how many tokens a sample has in all, and before its new queries and its new keys. */
    Value *lengths, *before_queries, *before_keys;
} Decoding;

static void split_new_tokens(Expander *e, Decoding *step)
{
    if (input_at(e, KEY)) {
        step->query = split_heads(e, e->inputs[QUERY], step->heads);
        step->key = split_heads(e, e->inputs[KEY], step->key_heads);
        step->value = split_heads(e, e->inputs[VALUE], step->key_heads);
        return;
    }
    Value *all = split_heads(e, e->inputs[QUERY], step->heads + 2 * step->key_heads);
    Value *keys = INT_VECTOR(e, step->heads);
    Value *values = INT_VECTOR(e, step->heads + step->key_heads);
    step->query = slice_front(e, all, 1, keys);
    step->key = slice_along(e, all, 1, keys, values);
    step->value = slice_along(e, all, 1, values, INT_VECTOR(e, INT64_MAX));
}

/* How many tokens come before the |count| newest. Lengths that the runtime refuses are cut to what the past holds. */
static Value *tokens_before(Expander *e, const Decoding *step, Value *count)
{
    Value *zero = INT_VECTOR(e, 0);
    Value *most = input_at(e, PAST_KEY) ? dim_along(e, e->inputs[PAST_KEY], 2) : zero;
    Value *before = SUB(e, step->lengths, count);
    before = WHERE(e, LESS(e, before, zero), zero, before);
    return WHERE(e, LESS(e, most, before), most, before);
}

static void locate_new_tokens(Expander *e, Decoding *step)
{
    Value *one = INT_VECTOR(e, 1);
    Value *queries = dim_along(e, step->query, 2);
    step->total = RESHAPE(e, as_longs(e, e->inputs[TOTAL_LENGTH]), one);
    step->is_first_step = APPLY(e, PLAIN(OP_EQUAL), step->total, queries);
    Value *last = RESHAPE(e, as_longs(e, e->inputs[LAST_POSITIONS]), dim_along(e, step->query, 0), one, one);
    step->lengths = ADD(e, last, one);
    step->before_queries = tokens_before(e, step, queries);
    step->before_keys = tokens_before(e, step, dim_along(e, step->key, 2));
}

static Value *rotate_new_tokens(Expander *e, const Decoding *step, Value *x, bool interleaved)
{
    Value *length = dim_along(e, x, 2);
    Value *steps = count_below(e, length);
    Value *positions = ADD(e, step->before_queries, steps);
    if (input_at(e, POSITIONS)) { /* the first step counts on from the very first of them */
        Value *one = INT_VECTOR(e, 1);
        Value *given = UNSQUEEZE(e, slice_front(e, e->inputs[POSITIONS], 1, length), 1);
        Value *first = slice_front(e, slice_front(e, given, 0, one), 2, one);
        positions = WHERE(e, step->is_first_step, ADD(e, first, steps), given);
    }
    Op lookup = op_along(OP_GATHER, 0);
    return rotate_pairs(e, x, APPLY(e, lookup, e->inputs[COSINES], positions),
                        APPLY(e, lookup, e->inputs[SINES], positions), interleaved);
}

/* The past, the new tokens and one token of zeros are rows to pick from. This gives the row for each slot of the
 * present, as [batch, key heads, slots]. */
static Value *rows_of_present(Expander *e, const Decoding *step)
{
    Value *past = input_at(e, PAST_KEY) ? dim_along(e, e->inputs[PAST_KEY], 2) : INT_VECTOR(e, 0);
    Value *added = dim_along(e, step->key, 2);
    Value *spare = ADD(e, past, added);
    Op largest = {OP_REDUCE_MAX, .reduce = {.keepdims = true}};
    Value *slots = count_below(e, APPLY(e, largest, CONCAT(e, 0, past, step->total)));
    Value *among_new = SUB(e, slots, step->before_keys);
    Value *later = WHERE(e, LESS(e, among_new, added), ADD(e, among_new, past), spare);
    Value *rows = WHERE(e, LESS(e, slots, step->before_keys), slots, later);
    Value *caches = count_below(e, span_between(e, step->key, 0, 2));
    Value *starts = MUL(e, caches, ADD(e, spare, INT_VECTOR(e, 1)));
    return ADD(e, RESHAPE(e, starts, dims_between(e, step->key, 0, 2), INT_VECTOR(e, 1)), rows);
}

static Value *extend_cache(Expander *e, Value *past, Value *added, Value *rows)
{
    Value *padded = APPLY(e, PLAIN(OP_PAD), added, INT_VECTOR(e, 0, 0, 0, 0, 0, 0, 1, 0));
    Value *all = past ? CONCAT(e, 2, past, padded) : padded;
    return APPLY(e, op_along(OP_GATHER, 0), RESHAPE(e, all, span_between(e, all, 0, 3), dim_along(e, all, 3)), rows);
}

/* As [batch, 1, queries]. */
static Value *query_positions(Expander *e, const Decoding *step)
{
    return ADD(e, step->before_queries, count_below(e, dim_along(e, step->query, 2)));
}

static Value *visible_keys(Expander *e, const Decoding *step, Value *key)
{
    Value *keys = count_below(e, dim_along(e, key, 2));
    Value *is_filled = LESS(e, keys, UNSQUEEZE(e, step->lengths, 3));
    if (!step->is_causal)
        return is_filled;
    Value *ages = SUB(e, UNSQUEEZE(e, query_positions(e, step), 3), keys);
    Value *is_visible = APPLY(e, PLAIN(OP_AND), is_filled, LESS(e, INT_VECTOR(e, -1), ages));
    if (step->window < 0)
        return is_visible;
    return APPLY(e, PLAIN(OP_AND), is_visible, LESS(e, ages, INT_VECTOR(e, step->window)));
}

/* The padding of a prompt may lie so far behind its last key that the window holds none. Such tokens are zeros. */
static Value *clear_tokens_without_keys(Expander *e, const Decoding *step, Value *tokens)
{
    if (!step->is_causal || step->window < 0)
        return tokens;
    Value *past_the_end = SUB(e, APPLY(e, TRANSPOSE(e, 0, 2, 1), query_positions(e, step)), step->lengths);
    return WHERE(e, LESS(e, past_the_end, INT_VECTOR(e, step->window - 1)), tokens, number_like(e, 0, tokens));
}

/* Zeros for each head of a query whose |bias| is the lowest float or less for every key that it sees. The runtime does
 * that only for causal attention without a cap, to more than one token in all. */
static Value *clear_heads_without_keys(Expander *e, const Decoding *step, Value *tokens, Value *bias, Value *is_visible)
{
    Op largest = {OP_REDUCE_MAX, .reduce = {.keepdims = true}};
    Value *highest = APPLY(e, largest, keep_scores(e, bias, is_visible), INT_VECTOR(e, 3));
    Value *sees_none = LESS(e, highest, literal_number(e, DTYPE_F32, nextafterf(-FLT_MAX, 0)));
    Value *is_cleared = APPLY(e, PLAIN(OP_AND), sees_none, LESS(e, INT_VECTOR(e, 1), step->total));
    Value *heads =
        RESHAPE(e, tokens, dims_between(e, tokens, 0, 2), INT_VECTOR(e, step->heads), dim_along(e, step->query, 3));
    heads = WHERE(e, APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), is_cleared), number_like(e, 0, tokens), heads);
    return APPLY(e, op_reshape(), heads, apply_shape(e, tokens));
}

/* A sink is one more score in each row, which takes a share of the weight and has no value. */
static Value *weights_beside_sinks(Expander *e, Value *scores)
{
    bool is_smooth = int_attribute(e, "smooth_softmax", 0) == 1;
    if (!is_smooth && !input_at(e, HEAD_SINKS))
        return score_weights(e, scores);
    Value *sinks = input_at(e, HEAD_SINKS) ? UNSQUEEZE(e, as_floats(e, e->inputs[HEAD_SINKS]), 1, 2)
                                           : literal_number(e, DTYPE_F32, 0);
    sinks = APPLY(e, PLAIN(OP_EXPAND), sinks, CONCAT(e, 0, dims_between(e, scores, 0, 3), INT_VECTOR(e, 1)));
    return slice_front(e, score_weights(e, CONCAT(e, 3, scores, sinks)), 3, dim_along(e, scores, 3));
}

static Value *attend_to_cache(Expander *e, const Decoding *step, Value *key, Value *value)
{
    Value *bias = input_at(e, SCORE_BIAS);
    if (bias) { /* it does not span the cache's spare room */
        key = slice_front(e, key, 2, step->total);
        value = slice_front(e, value, 2, step->total);
        bias = as_floats(e, slice_front(e, bias, 3, step->total));
    }
    Value *scores = score_keys(e, step->query, key, step->key_heads);
    double cap = float_attribute(e, "softcap", 0);
    if (cap > 0) {
        Value *limit = literal_number(e, DTYPE_F32, cap);
        scores = MUL(e, APPLY(e, PLAIN(OP_TANH), DIV(e, scores, limit)), limit);
    }
    Value *is_visible = visible_keys(e, step, key);
    if (bias) /* a hidden key must stay below even the lowest bias */
        scores = WHERE(e, is_visible, ADD(e, scores, bias), literal_number(e, DTYPE_F32, -INFINITY));
    else
        scores = keep_scores(e, scores, is_visible);
    Value *tokens = mix_values(e, weights_beside_sinks(e, scores), value, step->query, step->key_heads);
    if (bias && step->is_causal && cap <= 0)
        tokens = clear_heads_without_keys(e, step, tokens, bias, is_visible);
    return clear_tokens_without_keys(e, step, tokens);
}

static bool has_plain_cache(Expander *e)
{
    int_attribute(e, "kv_cache_bit_width", 0); /* these two concern operands that are not covered */
    float_attribute(e, "qk_norm_epsilon", 0);
    return strcmp(text_attribute(e, "k_quant_type", "NONE"), "NONE") == 0 &&
           strcmp(text_attribute(e, "v_quant_type", "NONE"), "NONE") == 0 &&
           !int_attribute(e, "sliding_window_cache", 0) && !has_inputs_from(e, FIRST_UNCOVERED);
}

static bool group_query_attention(Expander *e)
{
    Decoding step = {
        .heads = head_count_attribute(e, "num_heads"),
        .key_heads = head_count_attribute(e, "kv_num_heads"),
        .is_causal = int_attribute(e, "causal", 1) != 0,
        .window = int_attribute(e, "local_window_size", -1),
    };
    bool rotates = int_attribute(e, "do_rotary", 0) == 1;
    bool interleaved = int_attribute(e, "rotary_interleaved", 0) == 1;
    bool has_operands = input_at(e, LAST_POSITIONS) && input_at(e, TOTAL_LENGTH) &&
                        !input_at(e, KEY) == !input_at(e, VALUE) &&
                        !input_at(e, PAST_KEY) == !input_at(e, PAST_VALUE) &&
                        (!rotates || (input_at(e, COSINES) && input_at(e, SINES)));
    if (!step.heads || !step.key_heads || step.heads % step.key_heads || !has_operands || !has_plain_cache(e) ||
        int_attribute(e, "qk_output", 0) || step.window == 0)
        return false;
    split_new_tokens(e, &step);
    locate_new_tokens(e, &step);
    if (rotates) {
        step.query = rotate_new_tokens(e, &step, step.query, interleaved);
        step.key = rotate_new_tokens(e, &step, step.key, interleaved);
    }
    Value *rows = rows_of_present(e, &step);
    Value *key = extend_cache(e, input_at(e, PAST_KEY), step.key, rows);
    Value *value = extend_cache(e, input_at(e, PAST_VALUE), step.value, rows);
    set_output(e, 1, key);
    set_output(e, 2, value);
    return give_result(e, attend_to_cache(e, &step, key, value));
}

const Expansion group_query_expansions[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {0},
};
