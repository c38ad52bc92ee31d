#include "kernels/cpu/fast/attention/cache.h"

#include <math.h>

#include "kernels/cpu/fast/attention/work.h"

enum {
    QUERY_BLOCK = 64 /* causal queries are taken in blocks, each of which skips the keys after it */
};

/* Some adjacent queries of a sample. */
typedef struct Queries {
    int64_t sample, first, count;
    TokenCounts tokens;
} Queries;

/* |tokens| is [batch, tokens, heads times size]. */
static Stack token_stack(const Tensor *tokens, const Queries *queries, int64_t group_size, int64_t size)
{
    int64_t width = tokens->dims[2];
    Stack stack = {.offset = (queries->sample * tokens->dims[1] + queries->first) * width, .row = width, .column = 1};
    stack.axes[MEMBER_AXIS] = size;
    stack.axes[MEMBER_AXIS - 1] = group_size * size;
    return stack;
}

static Stack cache_stack(const Tensor *cache, int64_t sample, int64_t first_slot)
{
    int64_t size = cache->dims[3];
    int64_t head = cache->dims[2] * size;
    Stack stack = {.offset = sample * cache->dims[1] * head + first_slot * size, .row = size, .column = 1};
    stack.axes[MEMBER_AXIS - 1] = head;
    return stack;
}

/* Covers all that any of the queries sees, and is never empty. */
static KeyRange keys_in_sight(const CachedAttentionParams *params, const Queries *queries)
{
    int64_t length = queries->tokens.length;
    if (!params->is_causal)
        return (KeyRange){0, length};
    int64_t position = queries->tokens.before_queries + queries->first;
    int64_t oldest = params->window > 0 ? larger(position + 1 - params->window, 0) : 0;
    return (KeyRange){smaller(oldest, length - 1), smaller(position + queries->count, length)};
}

static AttentionGeometry cache_geometry(const KernelCall *call, const Queries *queries, KeyRange keys)
{
    const CachedAttentionParams *params = &call->op->cached_attention;
    const Tensor *cache = &call->outputs[CACHED_OUT_KEY];
    int64_t group_size = params->heads / params->key_heads;
    int64_t size = cache->dims[3];
    Stack slots = cache_stack(cache, queries->sample, keys.begin);
    return (AttentionGeometry){
        .dims = {1, 1, 1, params->key_heads, group_size},
        .queries = queries->count,
        .keys = keys.end - keys.begin,
        .width = size,
        .value_width = size,
        .query = token_stack(&call->inputs[CACHED_QUERY], queries, group_size, size),
        .key = slots,
        .value = slots,
        .output = token_stack(&call->outputs[CACHED_OUT], queries, group_size, size),
    };
}

static void attend_to_cache(const KernelCall *call, const Queries *queries)
{
    const CachedAttentionParams *params = &call->op->cached_attention;
    KeyRange keys = keys_in_sight(params, queries);
    AttentionWork work = {
        .simd = simd_variant(0),
        .geometry = cache_geometry(call, queries, keys),
        .key = call->outputs[CACHED_OUT_KEY].data,
        .value = call->outputs[CACHED_OUT_VALUE].data,
    };
    float scale = params->scale != 0 ? params->scale : 1 / sqrtf((float)work.geometry.width);
    work.scoring = (FusedAttentionParams){.query_scale = 1, .scale = scale, .softcap = params->softcap};
    if (params->is_causal && queries->count > 1) {
        work.sight = (Sight){
            .keys = work.geometry.keys,
            .first_query = queries->tokens.before_queries + queries->first - keys.begin,
            .before = params->window > 0 ? params->window - 1 : NO_WINDOW,
            .after = 0,
        };
        work.masks[work.mask_count++] = (ScoreMask){MASK_OF_OPERATOR};
    }
    attend(call, &work);
}

void attend_to_caches(const KernelCall *call, const Tensor *queries, const TokenCounts *samples)
{
    int64_t batch = queries->dims[0];
    int64_t count = queries->dims[1];
    int64_t block = call->op->cached_attention.is_causal ? QUERY_BLOCK : count;
    bool is_repeated = batch > 1 || count > block;
    KernelCall part = *call;
    part.inputs = queries;
    part.input_count = 1;
    part.scratch = is_repeated ? arena_create(call->scratch) : call->scratch;
    for (int64_t sample = 0; sample < batch; sample++) {
        for (int64_t first = 0; first < count; first += block) {
            attend_to_cache(&part, &(Queries){sample, first, smaller(block, count - first), samples[sample]});
            if (is_repeated)
                arena_recycle(part.scratch);
        }
    }
}
