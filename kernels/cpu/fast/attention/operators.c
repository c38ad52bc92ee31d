/* Attention and FusedAttention, without storing the scores. */
#include <string.h>

#include "kernels/cpu/fast/attention/work.h"

static bool is_mask_type(const Tensor *mask)
{
    return !mask || mask->dtype == DTYPE_F32 || mask->dtype == DTYPE_BOOL;
}

static bool has_queries_and_keys(const KernelCall *call)
{
    return tensor_count(&call->inputs[0]) > 0 && tensor_count(&call->inputs[1]) > 0 &&
           tensor_count(&call->inputs[2]) > 0;
}

/* ---- FusedAttention ---- */

static bool accepts_fused_attention(const KernelCall *call)
{
    for (int i = FUSED_FIRST_MASK; i < call->input_count; i++) {
        if (!is_mask_type(call_input(call, i)))
            return false;
    }
    IntList axes = call->op->fused_attention.output_axes;
    bool has_dense_rows = axes.count == 0 || axis_index(axes.items[axes.count - 1], axes.count) == axes.count - 1;
    return has_dense_rows && has_queries_and_keys(call);
}

static void run_fused_attention(const Simd *simd, const KernelCall *call)
{
    const FusedAttentionParams *params = &call->op->fused_attention;
    AttentionWork work = {
        .simd = simd,
        .geometry = fused_attention_geometry(params, call->inputs, call->input_count, &call->outputs[0]),
        .scoring = *params,
        .key = call->inputs[FUSED_KEY].data,
        .value = call->inputs[FUSED_VALUE].data,
    };
    for (int i = 0; i < ATTENTION_MASKS; i++) {
        const Tensor *mask = call_input(call, FUSED_FIRST_MASK + i);
        MaskKind hiding = params->inverted_masks >> i & 1 ? MASK_HIDES_TRUE : MASK_HIDES_FALSE;
        if (mask)
            work.masks[work.mask_count++] =
                (ScoreMask){mask->dtype == DTYPE_BOOL ? hiding : MASK_ADDS, mask, work.geometry.masks[i]};
    }
    attend(call, &work);
}

const FastKernel fast_fused_attention = {
    .accepts = accepts_fused_attention, .run = run_fused_attention, .checks_types = true};

/* ---- Attention ---- */

static bool accepts_attention(const KernelCall *call)
{
    return !call_output(call, ATTENTION_OUT_SCORES) && is_mask_type(call_input(call, ATTENTION_MASK)) &&
           has_queries_and_keys(call);
}

/* The keys or the values after those of the past, which also go to the output with the operand's number. */
static Tensor join_past(const KernelCall *call, int operand, int past_operand)
{
    const Tensor *added = &call->inputs[operand];
    const Tensor *past = call_input(call, past_operand);
    const Tensor *present = call_output(call, operand);
    if (!past && !present)
        return *added;
    int64_t heads = added->rank == 4 ? added->dims[1] : call->op->attention.kv_num_heads;
    int64_t length = added->dims[added->rank - 2];
    int64_t width = tensor_span(added, 1, added->rank) / heads / length;
    int64_t kept = past ? past->dims[2] : 0;
    Tensor joined = present ? *present
                            : tensor_allocate(call->scratch, DTYPE_F32,
                                              (int64_t[]){added->dims[0], heads, kept + length, width}, 4);
    for (int64_t i = 0; i < added->dims[0] * heads; i++) {
        float *to = (float *)joined.data + i * (kept + length) * width;
        if (kept > 0)
            memcpy(to, (const float *)past->data + i * kept * width, (size_t)(kept * width) * sizeof(float));
        Matrix from = {(const float *)added->data + i * length * width, width, 1};
        if (added->rank == 3)
            from = (Matrix){(const float *)added->data + (i / heads * length * heads + i % heads) * width,
                            heads * width, 1};
        copy_matrix(&from, &(Tile){to + kept * width, width, length, width});
    }
    return joined;
}

static void run_attention(const Simd *simd, const KernelCall *call)
{
    const AttentionParams *params = &call->op->attention;
    const Tensor *mask = call_input(call, ATTENTION_MASK);
    Tensor key = join_past(call, ATTENTION_KEY, ATTENTION_PAST_KEY);
    Tensor value = join_past(call, ATTENTION_VALUE, ATTENTION_PAST_VALUE);
    AttentionWork work = {
        .simd = simd,
        .geometry = attention_geometry(params, &call->inputs[ATTENTION_QUERY], &key, &value, mask, &call->outputs[0]),
        .sight = attention_sight(params, call->inputs, call->input_count),
        .key = key.data,
        .value = value.data,
    };
    work.scoring = (FusedAttentionParams){
        .query_scale = 1, .scale = (float)attention_scale(params, work.geometry.width), .softcap = params->softcap};
    if (mask || work.sight.lengths || work.sight.before != NO_WINDOW || work.sight.after != NO_WINDOW)
        work.masks[work.mask_count++] = (ScoreMask){MASK_OF_OPERATOR, mask, work.geometry.masks[0]};
    attend(call, &work);
}

const FastKernel fast_attention = {.accepts = accepts_attention, .run = run_attention, .checks_types = true};
