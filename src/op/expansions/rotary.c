/* ONNX Runtime's RotaryEmbedding. */
#include "op/expansion.h"
#include "op/expansions/heads.h"
#include "op/expansions/steps.h"

enum {
    TURNED_X,
    TURNED_COSINES, /* [batch or 1, length, pairs] */
    TURNED_SINES
};

static Value *rotate_beside(Expander *e, Value *x, Value *const *turned, int64_t head_axis)
{
    return rotate_pairs(e, x, UNSQUEEZE(e, turned[TURNED_COSINES], head_axis),
                        UNSQUEEZE(e, turned[TURNED_SINES], head_axis), int_attribute(e, "interleaved", 0) == 1);
}

static Value *rotate_heads(Expander *e, Value *const *turned)
{
    return rotate_beside(e, turned[TURNED_X], turned, 1);
}

/* Unless a part of each head turns, the angles tell the size of a head. */
static Value *rotate_tokens(Expander *e, Value *const *turned)
{
    Value *x = turned[TURNED_X];
    Value *width = dim_along(e, x, 2);
    Value *size = MUL(e, dim_along(e, turned[TURNED_COSINES], 2), INT_VECTOR(e, 2));
    if (int_attribute(e, "rotary_embedding_dim", 0))
        size = DIV(e, width, INT_VECTOR(e, head_count_attribute(e, "num_heads")));
    Value *heads = RESHAPE(e, x, dims_between(e, x, 0, 2), DIV(e, width, size), size);
    return APPLY(e, op_reshape(), rotate_beside(e, heads, turned, 2), apply_shape(e, x));
}

/* However wide the table is, a row has one angle for each pair that turns. */
static Value *look_up_angles(Expander *e, Value *table, Value *positions, int64_t rotated)
{
    if (rotated) {
        Value *rows = dim_along(e, table, 0);
        Value *pairs = INT_VECTOR(e, rotated / 2);
        Value *flat = RESHAPE(e, table, span_between(e, table, 0, 2));
        table = RESHAPE(e, slice_front(e, flat, 0, MUL(e, rows, pairs)), rows, pairs);
    }
    return APPLY(e, op_along(OP_GATHER, 0), table, positions);
}

static bool rotary_embedding(Expander *e)
{
    enum {
        X,
        POSITIONS, /* [batch, length], or only the first one */
        COSINES,
        SINES
    };
    int64_t rotated = int_attribute(e, "rotary_embedding_dim", 0);
    int64_t heads = head_count_attribute(e, "num_heads");
    if (rotated < 0 || rotated % 2 || (rotated && !heads) || float_attribute(e, "scale", 1) != 1 ||
        int_attribute(e, "is_packed_batching", 0))
        return false;
    Value *x = e->inputs[X];
    Value *given = e->inputs[POSITIONS];
    Value *is_first_only = as_longs(e, APPLY(e, PLAIN(OP_NOT), has_rank(e, given, 2)));
    Value *steps = MUL(e, count_below(e, dim_along(e, x, -2)), is_first_only);
    given = RESHAPE(e, given, span_between(e, given, 0, -1), span_between(e, given, -1, INT64_MAX));
    Value *positions = ADD(e, as_longs(e, given), steps);
    Value *turned[] = {x, look_up_angles(e, e->inputs[COSINES], positions, rotated),
                       look_up_angles(e, e->inputs[SINES], positions, rotated)};
    return give_result(e, apply_choice(e, has_rank(e, x, 4), rotate_heads, rotate_tokens, turned));
}

const Expansion rotary_expansions[] = {
    {"com.microsoft.RotaryEmbedding", rotary_embedding},
    {0},
};
