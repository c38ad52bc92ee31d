/* CachedAttention. It writes the present cache in one pass, and the fast attention kernel then reads only the slots
 * that the queries see. */
#include <inttypes.h>
#include <string.h>

#include "kernels/cpu/fast/attention/cache.h"
#include "kernels/cpu/general.h"

enum {
    KEYS,
    VALUES,
    CACHES
};

/* The new queries, keys or values. The heads of a token are adjacent. */
typedef struct Tokens {
    const Tensor *tensor;
    int64_t first_head;
} Tokens;

typedef struct Decoding {
    const KernelCall *call;
    const CachedAttentionParams *params;
    int64_t batch, size, past_slots, slots;
    Tokens queries, added[CACHES];
    const Tensor *cosines, *sines; /* or NULL */
    const Tensor *present;         /* by cache */
    Tensor rotated_queries;
    TokenCounts *samples;
} Decoding;

static int64_t token_count(Tokens tokens)
{
    return tokens.tensor->dims[1];
}

static const float *head_of_token(const Decoding *step, Tokens tokens, int64_t sample, int64_t token, int64_t head)
{
    return (const float *)tokens.tensor->data + (sample * token_count(tokens) + token) * tokens.tensor->dims[2] +
           (tokens.first_head + head) * step->size;
}

static Decoding describe_step(const KernelCall *call)
{
    const CachedAttentionParams *params = &call->op->cached_attention;
    const Tensor *query = &call->inputs[CACHED_QUERY];
    const Tensor *past = call_input(call, CACHED_PAST_KEY);
    Decoding step = {
        .call = call,
        .params = params,
        .batch = query->dims[0],
        .size = call->outputs[CACHED_OUT].dims[2] / params->heads,
        .past_slots = past ? past->dims[2] : 0,
        .slots = call->outputs[CACHED_OUT_KEY].dims[2],
        .queries = {query},
        .added = {{query, params->heads}, {query, params->heads + params->key_heads}},
        .cosines = call_input(call, CACHED_COSINES),
        .sines = call_input(call, CACHED_SINES),
        .present = &call->outputs[CACHED_OUT_KEY],
    };
    for (int cache = 0; call_input(call, CACHED_KEY) && cache < CACHES; cache++)
        step.added[cache] = (Tokens){&call->inputs[CACHED_KEY + cache]};
    return step;
}

static Status count_tokens(const Decoding *step, int64_t last, TokenCounts *out)
{
    Diag *diag = step->call->diag;
    if (last < 0 || last >= step->slots)
        return FAIL(diag, STATUS_REJECTED, "seqlens_k has %" PRId64 ", which is outside a cache of %" PRId64 " tokens",
                    last, step->slots);
    int64_t queries = token_count(step->queries);
    int64_t keys = token_count(step->added[KEYS]);
    bool is_first_step = tensor_get_int(&step->call->inputs[CACHED_TOTAL_LENGTH], 0) == queries;
    if (is_first_step && last >= queries)
        return FAIL(diag, STATUS_REJECTED, "seqlens_k has %" PRId64 ", which is outside a prompt of %" PRId64 " tokens",
                    last, queries);
    *out = (TokenCounts){last + 1, larger(last + 1 - queries, 0), larger(last + 1 - keys, 0)};
    int64_t before = larger(out->before_queries, out->before_keys);
    if (before > step->past_slots)
        return FAIL(diag, STATUS_REJECTED,
                    "seqlens_k has %" PRId64 ", which needs a past of %" PRId64 " tokens, not %" PRId64, last, before,
                    step->past_slots);
    int64_t positions = out->before_queries + larger(queries, keys);
    if (step->cosines && positions > step->cosines->dims[0])
        return FAIL(diag, STATUS_REJECTED, "the cosines and sines cover %" PRId64 " positions, not %" PRId64,
                    step->cosines->dims[0], positions);
    return STATUS_OK;
}

static void copy_floats(float *to, const float *from, int64_t count)
{
    memcpy(to, from, (size_t)count * sizeof(float));
}

static void rotate_head(const Decoding *step, int64_t position, const float *x, float *restrict y)
{
    int64_t pairs = step->cosines->dims[1];
    const float *cosines = (const float *)step->cosines->data + position * pairs;
    const float *sines = (const float *)step->sines->data + position * pairs;
    if (step->params->interleaved) {
        for (int64_t i = 0; i < pairs; i++) {
            y[2 * i] = x[2 * i] * cosines[i] - x[2 * i + 1] * sines[i];
            y[2 * i + 1] = x[2 * i + 1] * cosines[i] + x[2 * i] * sines[i];
        }
    } else {
        for (int64_t i = 0; i < pairs; i++)
            y[i] = x[i] * cosines[i] - x[pairs + i] * sines[i];
        for (int64_t i = 0; i < pairs; i++)
            y[pairs + i] = x[pairs + i] * cosines[i] + x[i] * sines[i];
    }
    copy_floats(y + 2 * pairs, x + 2 * pairs, step->size - 2 * pairs);
}

static void rotate_queries(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Decoding *step = context;
    for (int64_t row = begin; row < end; row++) {
        int64_t sample = row / token_count(step->queries);
        int64_t token = row % token_count(step->queries);
        float *rotated = (float *)step->rotated_queries.data + row * step->rotated_queries.dims[2];
        for (int64_t head = 0; head < step->params->heads; head++)
            rotate_head(step, step->samples[sample].before_queries + token,
                        head_of_token(step, step->queries, sample, token, head), rotated + head * step->size);
    }
}

/* |group| counts the key heads of all samples. */
static void extend_cache(const Decoding *step, int cache, int64_t group)
{
    int64_t sample = group / step->params->key_heads;
    const TokenCounts *at = &step->samples[sample];
    int64_t added = token_count(step->added[cache]);
    float *slot = (float *)step->present[cache].data + group * step->slots * step->size;
    if (at->before_keys > 0) {
        const float *past = step->call->inputs[CACHED_PAST_KEY + cache].data;
        copy_floats(slot, past + group * step->past_slots * step->size, at->before_keys * step->size);
        slot += at->before_keys * step->size;
    }
    for (int64_t token = 0; token < added; token++, slot += step->size) {
        const float *head = head_of_token(step, step->added[cache], sample, token, group % step->params->key_heads);
        if (cache == KEYS && step->cosines)
            rotate_head(step, at->before_queries + token, head, slot);
        else
            copy_floats(slot, head, step->size);
    }
    memset(slot, 0, (size_t)((step->slots - at->before_keys - added) * step->size) * sizeof(float));
}

static void extend_caches(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (int64_t i = begin; i < end; i++)
        extend_cache(context, (int)(i % CACHES), i / CACHES);
}

Status run_cached_attention(const KernelCall *call)
{
    const Tensor *output = &call->outputs[CACHED_OUT];
    if (output->dtype != DTYPE_F32)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s elements", dtype_name(output->dtype));
    Decoding step = describe_step(call);
    step.samples = ARENA_ARRAY(call->scratch, TokenCounts, step.batch);
    for (int64_t i = 0; i < step.batch; i++)
        TRY(count_tokens(&step, tensor_get_int(&call->inputs[CACHED_LAST_POSITIONS], i), &step.samples[i]));
    parallel_ranges(call->threads, step.batch * step.params->key_heads * CACHES, step.slots * step.size, extend_caches,
                    &step);
    if (step.cosines) {
        step.rotated_queries = scratch_tensor(call, DTYPE_F32, output->dims, output->rank);
        parallel_ranges(call->threads, step.batch * output->dims[1], output->dims[2], rotate_queries, &step);
    }
    attend_to_caches(call, step.cosines ? &step.rotated_queries : step.queries.tensor, step.samples);
    return STATUS_OK;
}
