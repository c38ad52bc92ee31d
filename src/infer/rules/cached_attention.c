/* CachedAttention. */
#include "infer/rules.h"

static bool is_head_count(int64_t count)
{
    return count >= 1 && count <= INT32_MAX;
}

static Status check_form(Infer *in, const CachedAttentionParams *params)
{
    static const int pairs[][2] = {
        {CACHED_KEY, CACHED_VALUE}, {CACHED_PAST_KEY, CACHED_PAST_VALUE}, {CACHED_COSINES, CACHED_SINES}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (!infer_input(in, pairs[i][0]) != !infer_input(in, pairs[i][1]))
            return REFUSE(in, "operands %d and %d must come together", pairs[i][0], pairs[i][1]);
    }
    if (in->output_count <= CACHED_OUT_VALUE)
        return REFUSE(in, "the present cache is left out");
    if (!is_head_count(params->heads) || !is_head_count(params->key_heads) || params->heads % params->key_heads)
        return REFUSE(in, "the heads cannot be grouped");
    return STATUS_OK;
}

/* |cache| is the shape of the present. */
static Status check_added_tokens(Infer *in, const Shape *cache, Dim queries)
{
    Dim added = queries;
    if (infer_input(in, CACHED_KEY)) {
        const Dim *key;
        TRY(infer_ranked(in, CACHED_KEY, 3, &key));
        added = key[1];
        const Shape *tokens = SHAPE(cache->dims[0], added, dim_mul(in->dims, cache->dims[1], cache->dims[3]));
        TRY(infer_expect_shape(in, CACHED_KEY, tokens));
        TRY(infer_expect_shape(in, CACHED_VALUE, tokens));
    }
    return infer_expect(in, REQUIRE_LESS_EQUAL, added, cache->dims[2], "the new tokens and the total length");
}

/* Sets the slots of |cache| to those of the past. */
static Status read_past(Infer *in, Shape *cache)
{
    if (!infer_input(in, CACHED_PAST_KEY))
        return STATUS_OK;
    const Dim *past;
    TRY(infer_ranked(in, CACHED_PAST_KEY, 4, &past));
    cache->dims[2] = past[2];
    TRY(infer_expect_shape(in, CACHED_PAST_KEY, cache));
    return infer_expect_shape(in, CACHED_PAST_VALUE, cache);
}

static Status check_angles(Infer *in, Dim head_size)
{
    if (!infer_input(in, CACHED_COSINES))
        return STATUS_OK;
    const Dim *angles;
    TRY(infer_ranked(in, CACHED_COSINES, 2, &angles));
    TRY(infer_expect_shape(in, CACHED_SINES, SHAPE(angles[0], angles[1])));
    return infer_expect(in, REQUIRE_LESS_EQUAL, angles[1], dim_floor_div(in->dims, head_size, dim_constant(2)),
                        "the angles and the pairs of a head");
}

Status infer_cached_attention(Infer *in, const Op *op, Meta *out)
{
    const CachedAttentionParams *params = &op->cached_attention;
    TRY(check_form(in, params));
    const Dim *query;
    TRY(infer_ranked(in, CACHED_QUERY, 3, &query));
    Dim heads = dim_constant(params->heads + (infer_input(in, CACHED_KEY) ? 0 : 2 * params->key_heads));
    TRY(infer_expect(in, REQUIRE_DIVISIBLE, query[2], heads, "the hidden size and the heads"));
    Dim size = dim_floor_div(in->dims, query[2], heads);
    TRY(check_angles(in, size));
    TRY(infer_expect_count(in, CACHED_LAST_POSITIONS, query[0]));
    TRY(infer_expect_count(in, CACHED_TOTAL_LENGTH, DIM_ONE));

    Shape cache = *SHAPE(query[0], dim_constant(params->key_heads), DIM_ZERO, size);
    TRY(read_past(in, &cache));
    if (meta_constant_count(in->inputs[CACHED_TOTAL_LENGTH]) == 1) {
        cache.dims[2] = dim_max(in->dims, cache.dims[2], infer_element(in, CACHED_TOTAL_LENGTH, 0));
        TRY(check_added_tokens(in, &cache, query[1]));
    } else {
        cache.dims[2] = DIM_UNKNOWN;
    }
    TRY(infer_set_output(in, CACHED_OUT_KEY, out->dtype, &cache));
    TRY(infer_set_output(in, CACHED_OUT_VALUE, out->dtype, &cache));
    return infer_set_shape(in, out, SHAPE(query[0], query[1], dim_mul(in->dims, dim_constant(params->heads), size)));
}
