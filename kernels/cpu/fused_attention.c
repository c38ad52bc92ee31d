/* FusedAttention, one row of scores at a time. */
#include <math.h>

#include "kernels/cpu/general.h"
#include "op/attention.h"

typedef struct QueryRow {
    const KernelCall *call;
    const AttentionGeometry *geometry;
    int64_t matrix, query;
} QueryRow;

static double element(const QueryRow *at, int operand, const Stack *stack, int64_t row, int64_t column)
{
    int64_t offset = stack_offset(at->geometry, stack, at->matrix) + row * stack->row + column * stack->column;
    return tensor_get_float(&at->call->inputs[operand], offset);
}

static double rounded(DType dtype, double value)
{
    double room;
    Tensor scalar = {.dtype = dtype, .data = &room};
    tensor_set_float(&scalar, 0, value);
    return tensor_get_float(&scalar, 0);
}

/* The sum with a mask is rounded, since a large mask must swallow the score as it does in a tensor. */
static double masked(const QueryRow *at, int64_t key, double score)
{
    const FusedAttentionParams *params = &at->call->op->fused_attention;
    DType score_type = params->has_half_scores ? DTYPE_F16 : at->call->inputs[FUSED_QUERY].dtype;
    for (int i = 0; i < ATTENTION_MASKS; i++) {
        const Tensor *mask = call_input(at->call, FUSED_FIRST_MASK + i);
        if (!mask)
            continue;
        double entry = element(at, FUSED_FIRST_MASK + i, &at->geometry->masks[i], at->query, key);
        if (mask->dtype != DTYPE_BOOL)
            score = rounded(score_type, score + entry);
        else if ((entry != 0) == (params->inverted_masks >> i & 1))
            score = params->hidden_score;
    }
    return score;
}

static double score_key(const QueryRow *at, int64_t key)
{
    const FusedAttentionParams *params = &at->call->op->fused_attention;
    const AttentionGeometry *geometry = at->geometry;
    double score = 0;
    for (int64_t i = 0; i < geometry->width; i++)
        score += element(at, FUSED_QUERY, &geometry->query, at->query, i) * params->query_scale *
                 element(at, FUSED_KEY, &geometry->key, key, i);
    score *= params->scale;
    return masked(at, key, params->softcap > 0 ? params->softcap * tanh(score / params->softcap) : score);
}

static void weigh_keys(const QueryRow *at, double *weights)
{
    int64_t keys = at->geometry->keys;
    double largest = -INFINITY;
    for (int64_t key = 0; key < keys; key++) {
        weights[key] = score_key(at, key);
        largest = fmax(largest, weights[key]);
    }
    double total = 0;
    for (int64_t key = 0; key < keys; key++) {
        weights[key] = exp(weights[key] - largest);
        total += weights[key];
    }
    for (int64_t key = 0; key < keys; key++)
        weights[key] = isnan(total) && at->call->op->fused_attention.zeroes_nan ? 0 : weights[key] / total;
}

static void mix_values(const QueryRow *at, const double *weights)
{
    const AttentionGeometry *geometry = at->geometry;
    int64_t start = stack_offset(geometry, &geometry->output, at->matrix) + at->query * geometry->output.row;
    for (int64_t i = 0; i < geometry->value_width; i++) {
        double sum = 0;
        for (int64_t key = 0; key < geometry->keys; key++)
            sum += weights[key] * element(at, FUSED_VALUE, &geometry->value, key, i);
        tensor_set_float(&at->call->outputs[0], start + i * geometry->output.column, sum);
    }
}

Status run_fused_attention(const KernelCall *call)
{
    AttentionGeometry geometry =
        fused_attention_geometry(&call->op->fused_attention, call->inputs, call->input_count, &call->outputs[0]);
    double *weights = scratch_tensor(call, DTYPE_F64, &geometry.keys, 1).data;
    for (QueryRow at = {call, &geometry}; at.matrix < stack_count(&geometry); at.matrix++) {
        for (at.query = 0; at.query < geometry.queries; at.query++) {
            weigh_keys(&at, weights);
            mix_values(&at, weights);
        }
    }
    return STATUS_OK;
}
