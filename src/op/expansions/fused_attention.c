/* ONNX Runtime's attention over padded batches. */
#include "op/expansion.h"
#include "op/expansions/heads.h"
#include "op/expansions/steps.h"

typedef struct Attending {
    int64_t heads;
    Value *query, *key, *value;                 /* as heads; attend() puts the past in front of the last two */
    Value *past_key, *past_value, *mask, *bias; /* may be NULL */
} Attending;

/* ---- Padding masks. Each form becomes bools that broadcast to the scores, true for the keys that count. ---- */

enum {
    FORM_MASK,
    FORM_QUERY,
    FORM_KEY
};

/* For each sample where its keys end, and then perhaps for each where they start. */
static Value *keys_within_bounds(Expander *e, Value *const *form)
{
    Value *bounds = form[FORM_MASK];
    Value *batch = dim_along(e, form[FORM_QUERY], 0);
    Value *twice = ADD(e, batch, batch);
    Value *ends = slice_front(e, bounds, 0, batch);
    Value *has_starts = as_longs(e, APPLY(e, PLAIN(OP_EQUAL), dim_along(e, bounds, 0), twice));
    Value *starts = MUL(e, slice_along(e, CONCAT(e, 0, bounds, ends), 0, batch, twice), has_starts);
    Value *by_sample = CONCAT(e, 0, batch, INT_VECTOR(e, 1, 1, 1));
    Value *keys = count_below(e, dim_along(e, form[FORM_KEY], 2));
    Value *is_early = LESS(e, keys, RESHAPE(e, starts, by_sample));
    return APPLY(e, PLAIN(OP_AND), APPLY(e, PLAIN(OP_NOT), is_early), LESS(e, keys, RESHAPE(e, ends, by_sample)));
}

/* [batch, keys] or [batch, queries, keys]. */
static Value *flags_by_key(Expander *e, Value *const *form)
{
    Value *mask = form[FORM_MASK];
    return RESHAPE(e, mask, dim_along(e, mask, 0), INT_VECTOR(e, 1), span_between(e, mask, 1, -1),
                   dim_along(e, mask, -1));
}

/* [batch, 1, most, most], of which the rows of the newest tokens apply. */
static Value *flags_by_position(Expander *e, Value *const *form)
{
    Value *keys = dim_along(e, form[FORM_KEY], 2);
    Value *past = SUB(e, keys, dim_along(e, form[FORM_QUERY], 2));
    return slice_front(e, slice_along(e, form[FORM_MASK], 2, past, keys), 3, keys);
}

static Value *keys_with_flags(Expander *e, Value *const *form)
{
    Value *flags = apply_choice(e, has_rank(e, form[FORM_MASK], 4), flags_by_position, flags_by_key, form);
    return LESS(e, literal_number(e, DTYPE_I64, 0), flags);
}

static Value *lower_padding(Expander *e, Value *scores, const Attending *parts, double penalty)
{
    Value *form[] = {as_longs(e, parts->mask), parts->query, parts->key};
    Value *counts = apply_choice(e, has_rank(e, parts->mask, 1), keys_within_bounds, keys_with_flags, form);
    return ADD(e, scores, WHERE(e, counts, literal_number(e, DTYPE_F32, 0), literal_number(e, DTYPE_F32, penalty)));
}

/* ---- Attention ---- */

/* The last query sees every key, even where the keys outnumber the queries. */
static Value *hide_later_keys(Expander *e, Value *scores, const Attending *parts, Value *past_length)
{
    Value *queries = dim_along(e, parts->query, 2);
    Value *keys = dim_along(e, parts->key, 2);
    Value *counts = ADD(e, count_below(e, queries), INT_VECTOR(e, 1));
    Value *ends = WHERE(e, LESS(e, counts, queries), ADD(e, counts, past_length), keys);
    return keep_scores(e, scores, LESS(e, count_below(e, keys), UNSQUEEZE(e, ends, 1)));
}

static void attend(Expander *e, Attending *parts)
{
    Value *past_length = INT_VECTOR(e, 0);
    if (parts->past_key) {
        past_length = dim_along(e, parts->past_key, 2);
        parts->key = CONCAT(e, 2, parts->past_key, parts->key);
        parts->value = CONCAT(e, 2, parts->past_value, parts->value);
    }
    Value *scores = score_keys(e, parts->query, parts->key, parts->heads);
    double penalty = float_attribute(e, "mask_filter_value", -10000);
    if (parts->bias)
        scores = ADD(e, scores, as_floats(e, parts->bias));
    if (parts->mask)
        scores = lower_padding(e, scores, parts, penalty);
    if (int_attribute(e, "unidirectional", 0) == 1)
        scores = hide_later_keys(e, scores, parts, past_length);
    set_output(e, 0, mix_values(e, score_weights(e, scores), parts->value, parts->query, parts->heads));
}

/* Where the query, the key and the value end in a projection. */
static bool read_part_ends(Expander *e, Value *projection, Value *ends[3])
{
    IntList sizes = ints_attribute(e, "qkv_hidden_sizes", (IntList){0});
    if (sizes.count != 0 && sizes.count != 3)
        return false;
    Value *third = DIV(e, dim_along(e, projection, 2), INT_VECTOR(e, 3));
    for (int i = 0; i < 3; i++)
        ends[i] = plus_optional(e, sizes.count ? INT_VECTOR(e, sizes.items[i]) : third, i ? ends[i - 1] : NULL);
    return true;
}

/* The past, and the present that is output 1, hold the keys and then the values along a first axis. */
static bool attend_to_projection(Expander *e, Value *projection, Value *past, Attending *parts)
{
    Value *ends[3];
    parts->heads = head_count_attribute(e, "num_heads");
    int_attribute(e, "rotary_embedding_dim", 0); /* means nothing without do_rotary */
    if (!parts->heads || int_attribute(e, "do_rotary", 0) || int_attribute(e, "past_present_share_buffer", 0) ||
        !read_part_ends(e, projection, ends))
        return false;
    parts->query = split_heads(e, slice_front(e, projection, 2, ends[0]), parts->heads);
    parts->key = split_heads(e, slice_along(e, projection, 2, ends[0], ends[1]), parts->heads);
    parts->value = split_heads(e, slice_along(e, projection, 2, ends[1], ends[2]), parts->heads);
    if (past) {
        parts->past_key = APPLY(e, op_along(OP_GATHER, 0), past, literal_number(e, DTYPE_I64, 0));
        parts->past_value = APPLY(e, op_along(OP_GATHER, 0), past, literal_number(e, DTYPE_I64, 1));
    }
    attend(e, parts);
    set_output(e, 1, CONCAT(e, 0, UNSQUEEZE(e, parts->key, 0), UNSQUEEZE(e, parts->value, 0)));
    return true;
}

static bool attention(Expander *e)
{
    enum {
        X,
        WEIGHTS,
        BIAS,
        MASK,
        PAST,
        SCORE_BIAS,
        PAST_LENGTH
    };
    Value *projection =
        plus_optional(e, APPLY(e, PLAIN(OP_MATMUL), e->inputs[X], e->inputs[WEIGHTS]), input_at(e, BIAS));
    Attending parts = {.mask = input_at(e, MASK), .bias = input_at(e, SCORE_BIAS)};
    return !input_at(e, PAST_LENGTH) && attend_to_projection(e, projection, input_at(e, PAST), &parts);
}

static bool quantized_attention(Expander *e)
{
    enum {
        X,
        WEIGHTS,
        BIAS,
        X_SCALE,
        WEIGHT_SCALE,
        MASK,
        X_ZERO,
        WEIGHT_ZERO,
        PAST
    };
    Value *scale = MUL(e, as_floats(e, e->inputs[X_SCALE]), as_floats(e, e->inputs[WEIGHT_SCALE]));
    Value *product = scaled_integer_product(e, e->inputs[X], e->inputs[WEIGHTS], input_at(e, X_ZERO),
                                            input_at(e, WEIGHT_ZERO), scale);
    Value *projection = ADD(e, APPLY(e, PLAIN(OP_CAST_LIKE), product, e->inputs[BIAS]), e->inputs[BIAS]);
    return attend_to_projection(e, projection, input_at(e, PAST), &(Attending){.mask = input_at(e, MASK)});
}

enum {
    PART_TENSOR,
    PART_BIAS /* may be NULL */
};

static Value *heads_of_tokens(Expander *e, Value *const *part)
{
    return split_heads(e, plus_optional(e, part[PART_TENSOR], part[PART_BIAS]), head_count_attribute(e, "num_heads"));
}

/* The keys and values of a cross-attention, which had their bias when they were made. */
static Value *heads_as_given(Expander *e, Value *const *part)
{
    return APPLY(e, PLAIN(OP_IDENTITY), part[PART_TENSOR]);
}

static Value *heads_of_either(Expander *e, Value *x, Value *bias)
{
    return apply_choice(e, has_rank(e, x, 4), heads_as_given, heads_of_tokens, (Value *[]){x, bias});
}

static bool multi_head_attention(Expander *e)
{
    enum {
        QUERY,
        KEY,
        VALUE,
        BIAS,
        MASK,
        SCORE_BIAS,
        PAST_KEY,
        PAST_VALUE,
        PAST_LENGTH
    };
    Attending parts = {head_count_attribute(e, "num_heads"), .past_key = input_at(e, PAST_KEY),
                       .past_value = input_at(e, PAST_VALUE), .mask = input_at(e, MASK),
                       .bias = input_at(e, SCORE_BIAS)};
    if (!parts.heads || has_inputs_from(e, PAST_LENGTH) || !parts.past_key != !parts.past_value)
        return false;
    Value *biases[3] = {0};
    if (input_at(e, BIAS)) {
        Value *width = dim_along(e, e->inputs[QUERY], 2);
        Value *twice = ADD(e, width, width);
        biases[QUERY] = slice_front(e, e->inputs[BIAS], 0, width);
        biases[KEY] = slice_along(e, e->inputs[BIAS], 0, width, twice);
        biases[VALUE] = slice_along(e, e->inputs[BIAS], 0, twice, INT_VECTOR(e, INT64_MAX));
    }
    parts.query = heads_of_tokens(e, (Value *[]){e->inputs[QUERY], biases[QUERY]});
    parts.key = heads_of_either(e, e->inputs[KEY], biases[KEY]);
    parts.value = heads_of_either(e, e->inputs[VALUE], biases[VALUE]);
    attend(e, &parts);
    set_output(e, 1, parts.key);
    set_output(e, 2, parts.value);
    return true;
}

const Expansion fused_attention_expansions[] = {
    {"com.microsoft.Attention", attention},
    {"com.microsoft.QAttention", quantized_attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {0},
};
