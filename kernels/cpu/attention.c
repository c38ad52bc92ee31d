/* Attention. */
#include <math.h>
#include <string.h>

#include "kernels/cpu/general.h"
#include "op/attention.h"

/* The values of qk_matmul_output_mode. */
typedef enum Stage {
    STAGE_SCALED,
    STAGE_CAPPED,
    STAGE_MASKED,
    STAGE_SOFTMAX
} Stage;

/* Between [batch, sequence, heads, size] and [batch, heads, sequence, size]. */
static Status swap_middle_axes(const KernelCall *call, const Tensor *x, const Tensor *output)
{
    static const int64_t perm[] = {0, 2, 1, 3};
    Tensor swapped = reshaped(output, (int64_t[]){x->dims[0], x->dims[2], x->dims[1], x->dims[3]}, 4);
    return run_nested(call, (Op){OP_TRANSPOSE, .transpose = {{perm, 4}}}, x, 1, &swapped);
}

/* An operand as [batch, heads, sequence, size]. */
static Status split_heads(const KernelCall *call, int operand, int64_t heads, Tensor *result)
{
    const Tensor *x = &call->inputs[operand];
    *result = *x;
    if (x->rank == 4)
        return STATUS_OK;
    Tensor view = reshaped(x, (int64_t[]){x->dims[0], x->dims[1], heads, x->dims[2] / heads}, 4);
    *result = scratch_tensor(call, x->dtype, (int64_t[]){view.dims[0], heads, view.dims[1], view.dims[3]}, 4);
    return swap_middle_axes(call, &view, result);
}

/* The keys or the values after those of the past, which also go to the output with the operand's number. */
static Status join_past(const KernelCall *call, int operand, int past_operand, Tensor *result)
{
    TRY(split_heads(call, operand, call->op->attention.kv_num_heads, result));
    const Tensor *past = call_input(call, past_operand);
    const Tensor *present = call_output(call, operand);
    if (!past && !present)
        return STATUS_OK;
    Tensor parts[] = {*result, *result};
    if (past) {
        parts[0] = *past;
        result->dims[2] += past->dims[2];
    }
    *result = present ? *present : scratch_tensor(call, result->dtype, result->dims, 4);
    return run_nested(call, (Op){OP_CONCAT, .along = {2}}, parts, past ? 2 : 1, result);
}

typedef struct Scoring {
    const KernelCall *call;
    double scale;
    Sight sight;
    Walk mask_rows;     /* from a row of scores to the row of the mask */
    bool *sees_nothing; /* for each row, whether the masks hide every key */
} Scoring;

static void report_stage(const KernelCall *call, Stage stage, int64_t first, int64_t count, const double *scores)
{
    if (call_output(call, ATTENTION_OUT_SCORES) && call->op->attention.qk_matmul_output_mode == stage)
        store_reals((Span){&call->outputs[ATTENTION_OUT_SCORES], first, 1, count}, scores);
}

/* Sets what the masks add to a row. A mask that is too short hides the keys that it lacks. */
static void load_bias(const Scoring *scoring, const Tensor *scores, int64_t row, double *bias)
{
    const Tensor *mask = call_input(scoring->call, ATTENTION_MASK);
    KeyRange visible = visible_keys(&scoring->sight, row / tensor_span(scores, 1, 3), row % scores->dims[2]);
    if (mask) {
        int64_t offsets[WALK_OPERANDS];
        walk_offsets(&scoring->mask_rows, row, offsets);
        int64_t width = mask->dims[mask->rank - 1];
        load_reals((Span){mask, offsets[0] * width, 1, visible.end}, bias);
    }
    bool mask_is_bool = mask && mask->dtype == DTYPE_BOOL;
    for (int64_t key = 0; key < scores->dims[3]; key++) {
        if (key < visible.begin || key >= visible.end || (mask_is_bool && bias[key] == 0))
            bias[key] = -INFINITY;
        else if (!mask || mask_is_bool)
            bias[key] = 0;
    }
}

static double capped(double score, double cap)
{
    return cap > 0 ? cap * tanh(score / cap) : score;
}

/* The cap comes before the masks, which it would otherwise make finite. */
static void score_row(const LineMap *map, int64_t row, const double *products, double *scores)
{
    const Scoring *scoring = map->context;
    int64_t keys = map->split.length;
    double cap = scoring->call->op->attention.softcap;
    for (int64_t key = 0; key < keys; key++)
        scores[key] = products[key] * scoring->scale;
    report_stage(scoring->call, STAGE_SCALED, row * keys, keys, scores);
    for (int64_t key = 0; key < keys; key++)
        scores[key] = capped(scores[key], cap);
    report_stage(scoring->call, STAGE_CAPPED, row * keys, keys, scores);
    load_bias(scoring, map->x, row, scores);
    bool sees_nothing = true;
    for (int64_t key = 0; key < keys; key++) {
        sees_nothing &= scores[key] == -INFINITY;
        scores[key] += capped(products[key] * scoring->scale, cap);
    }
    scoring->sees_nothing[row] = sees_nothing;
    report_stage(scoring->call, STAGE_MASKED, row * keys, keys, scores);
}

/* Turns the products of queries and keys into the weights of the values. A row that sees no key gets zeros. */
static Status weigh(const KernelCall *call, int64_t head_size, const Tensor *scores, Tensor *weights)
{
    const AttentionParams *params = &call->op->attention;
    bool is_reported = call_output(call, ATTENTION_OUT_SCORES) && params->qk_matmul_output_mode == STAGE_SOFTMAX;
    *weights = is_reported ? call->outputs[ATTENTION_OUT_SCORES] : scratch_tensor(call, scores->dtype, scores->dims, 4);
    if (tensor_count(scores) == 0) /* there may be very many empty rows */
        return STATUS_OK;
    Tensor rows = scratch_tensor(call, DTYPE_BOOL, scores->dims, 3);
    Scoring scoring = {call, attention_scale(params, head_size),
                       attention_sight(params, call->inputs, call->input_count), .sees_nothing = rows.data};
    const Tensor *mask = call_input(call, ATTENTION_MASK);
    if (mask) {
        Tensor mask_rows = reshaped(mask, mask->dims, mask->rank - 1);
        scoring.mask_rows = broadcast_walk(NULL, &mask_rows, 1, &rows);
    }
    map_lines(call, (LineMap){scores, scores, split_at_axis(scores, 3), scores->dims[3], score_row, &scoring});
    TRY(run_nested(call, (Op){OP_SOFTMAX, .softmax = {3}}, scores, 1, weights));
    size_t row_size = tensor_bytes(weights) / (size_t)tensor_count(&rows);
    for (int64_t row = 0; row < tensor_count(&rows); row++)
        if (scoring.sees_nothing[row])
            memset((char *)weights->data + (size_t)row * row_size, 0, row_size);
    return STATUS_OK;
}

/* The query heads that share a head of keys and values are further rows of its product. */
static Status multiply_by_heads(const KernelCall *call, const Tensor *a, const Tensor *b, bool transpose_b,
                                const Tensor *output)
{
    if (tensor_count(output) == 0)
        return STATUS_OK;
    int64_t dims[] = {a->dims[0], b->dims[1], a->dims[1] / b->dims[1] * a->dims[2], a->dims[3]};
    Tensor factors[] = {reshaped(a, dims, 4), converted(call, b, a->dtype)};
    dims[3] = output->dims[3];
    Tensor product = reshaped(output, dims, 4);
    return run_nested(call, (Op){OP_MATMUL, .matmul = {.transpose_b = transpose_b}}, factors, 2, &product);
}

Status run_attention(const KernelCall *call)
{
    if (call->op->attention.qk_matmul_output_mode < 0 || call->op->attention.qk_matmul_output_mode > STAGE_SOFTMAX)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for this qk_matmul_output_mode");
    Tensor queries;
    Tensor keys;
    Tensor values;
    TRY(split_heads(call, ATTENTION_QUERY, call->op->attention.q_num_heads, &queries));
    TRY(join_past(call, ATTENTION_KEY, ATTENTION_PAST_KEY, &keys));
    TRY(join_past(call, ATTENTION_VALUE, ATTENTION_PAST_VALUE, &values));
    int64_t dims[] = {queries.dims[0], queries.dims[1], queries.dims[2], keys.dims[2]};
    Tensor scores = scratch_tensor(call, queries.dtype, dims, 4);
    TRY(multiply_by_heads(call, &queries, &keys, true, &scores));
    Tensor weights;
    TRY(weigh(call, queries.dims[3], &scores, &weights));
    const Tensor *output = &call->outputs[0];
    if (output->rank == 4)
        return multiply_by_heads(call, &weights, &values, false, output);
    dims[3] = values.dims[3];
    Tensor heads = scratch_tensor(call, output->dtype, dims, 4);
    TRY(multiply_by_heads(call, &weights, &values, false, &heads));
    return swap_middle_axes(call, &heads, output);
}
