#include "op/expansions/heads.h"

#include <float.h>

#include "op/expansions/steps.h"

int64_t head_count_attribute(Expander *e, const char *name)
{
    int64_t count = int_attribute(e, name, 0);
    return count > 0 && count <= INT32_MAX ? count : 0;
}

Value *split_heads(Expander *e, Value *tokens, int64_t heads)
{
    Value *count = INT_VECTOR(e, heads);
    Value *split = RESHAPE(e, tokens, dims_between(e, tokens, 0, 2), count, DIV(e, dim_along(e, tokens, 2), count));
    return APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), split);
}

/* The heads of |x| that share a head of |shared| are further rows of one product, so nothing is repeated. |x| has a row
 * for each of |query|. It is never measured itself, since a run need not store it. */
static Value *grouped_product(Expander *e, Value *x, Value *shared, Value *query, int64_t shared_heads)
{
    Value *groups = INT_VECTOR(e, shared_heads);
    Value *rows = MUL(e, DIV(e, dim_along(e, query, 1), groups), dim_along(e, query, 2));
    Value *grouped = RESHAPE(e, x, dim_along(e, query, 0), groups, rows, dim_along(e, shared, 2));
    Value *product = APPLY(e, PLAIN(OP_MATMUL), grouped, shared);
    return RESHAPE(e, product, dims_between(e, query, 0, 3), dim_along(e, shared, 3));
}

Value *score_keys(Expander *e, Value *query, Value *key, int64_t key_heads)
{
    Value *columns = APPLY(e, TRANSPOSE(e, 0, 1, 3, 2), as_floats(e, key));
    Value *scores = grouped_product(e, as_floats(e, query), columns, query, key_heads);
    double scale = float_attribute(e, "scale", 0);
    if (scale != 0)
        return MUL(e, scores, literal_number(e, DTYPE_F32, scale));
    return DIV(e, scores, APPLY(e, PLAIN(OP_SQRT), as_floats(e, dim_along(e, query, 3))));
}

Value *keep_scores(Expander *e, Value *scores, Value *is_visible)
{
    return WHERE(e, is_visible, scores, literal_number(e, DTYPE_F32, -FLT_MAX));
}

Value *score_weights(Expander *e, Value *scores)
{
    return APPLY(e, ((Op){OP_SOFTMAX, .softmax = {.axis = -1}}), scores);
}

Value *mix_values(Expander *e, Value *weights, Value *value, Value *query, int64_t key_heads)
{
    Value *mixed =
        APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), grouped_product(e, weights, as_floats(e, value), query, key_heads));
    Value *width = MUL(e, dim_along(e, query, 1), dim_along(e, value, 3));
    Value *tokens = RESHAPE(e, mixed, dim_along(e, query, 0), dim_along(e, query, 2), width);
    return APPLY(e, PLAIN(OP_CAST_LIKE), tokens, query);
}

Value *rotate_pairs(Expander *e, Value *x, Value *cosines, Value *sines, bool interleaved)
{
    Value *pairs = dim_along(e, cosines, -1);
    Value *end = ADD(e, pairs, pairs);
    Value *last = INT_VECTOR(e, -1);
    Value *step = INT_VECTOR(e, interleaved ? 2 : 1);
    Value *first = APPLY(e, PLAIN(OP_SLICE), x, INT_VECTOR(e, 0), interleaved ? end : pairs, last, step);
    Value *second = APPLY(e, PLAIN(OP_SLICE), x, interleaved ? INT_VECTOR(e, 1) : pairs, end, last, step);
    Value *new_first = SUB(e, MUL(e, first, cosines), MUL(e, second, sines));
    Value *new_second = ADD(e, MUL(e, second, cosines), MUL(e, first, sines));
    Value *rest = slice_along(e, x, -1, end, INT_VECTOR(e, INT64_MAX));
    Value *turned = interleaved ? CONCAT(e, -1, UNSQUEEZE(e, new_first, -1), UNSQUEEZE(e, new_second, -1))
                                : CONCAT(e, -1, new_first, new_second);
    Value *whole = CONCAT(e, -1, RESHAPE(e, turned, dims_between(e, x, 0, -1), end), rest);
    return APPLY(e, op_reshape(), whole, apply_shape(e, x));
}
