/* Attention and FusedAttention: how each makes a score of a product. */
#include "kernels/opencl/attention.h"

#include "kernels/opencl/ops/ops.h"

static Term scaled(Formula *formula, Term product, double scale)
{
    return COMPUTE(formula, product.dtype, "$0 * $1", product, formula_float(formula, product.dtype, scale));
}

static Term capped(Formula *formula, Term score, double cap)
{
    if (!(cap > 0))
        return score;
    return COMPUTE(formula, score.dtype, "$1 * tanh_$T($0 / $1)", score, formula_float(formula, score.dtype, cap));
}

/* ---- FusedAttention ---- */

static Term score_with_masks(const Attention *attention, Formula *formula, Term product, Term key)
{
    const FusedAttentionParams *params = &attention->job->op->fused_attention;
    DType dtype = product.dtype;
    Term score = capped(formula, scaled(formula, product, params->scale), params->softcap);
    for (int i = 0; i < ATTENTION_MASKS; i++) {
        const Tensor *mask = call_input(attention->job->call, FUSED_FIRST_MASK + i);
        if (!mask)
            continue;
        Term entry = read_mask(attention, formula, mask, &attention->geometry.masks[i], key);
        if (mask->dtype == DTYPE_BOOL)
            score = COMPUTE(formula, dtype, params->inverted_masks >> i & 1 ? "$1 ? $2 : $0" : "$1 ? $0 : $2", score,
                            entry, formula_float(formula, dtype, params->hidden_score));
        else
            score = COMPUTE(formula, params->has_half_scores ? DTYPE_F16 : dtype, "$0 + $1", score, entry);
    }
    return COMPUTE(formula, dtype, "$0", score);
}

void queue_fused_attention(Job *job)
{
    const KernelCall *call = job->call;
    const FusedAttentionParams *params = &job->op->fused_attention;
    write_attention(&(Attention){
        .job = job,
        .geometry = fused_attention_geometry(params, call->inputs, call->input_count, &call->outputs[0]),
        .query = call->inputs[FUSED_QUERY],
        .key = call->inputs[FUSED_KEY],
        .value = call->inputs[FUSED_VALUE],
        .output = call->outputs[0],
        .query_scale = params->query_scale,
        .score = score_with_masks,
        .nan_rows = params->zeroes_nan ? NAN_ROWS_ZERO : NAN_ROWS_STAY,
    });
}

/* ---- Attention ---- */

static Term scaled_score(const Attention *attention, Formula *formula, Term product, Term key)
{
    (void)key;
    return scaled(formula, product, attention_scale(&attention->job->op->attention, attention->geometry.width));
}

static Term capped_score(const Attention *attention, Formula *formula, Term product, Term key)
{
    return capped(formula, scaled_score(attention, formula, product, key), attention->job->op->attention.softcap);
}

/* As visible_keys() says. */
static Term is_visible(Formula *formula, const Sight *sight, Term key)
{
    Term end = formula_int(formula, DTYPE_I64, sight->keys);
    Term position = COMPUTE(formula, DTYPE_I64, "$0 + $1", formula_position(formula, QUERY_AXIS),
                            formula_int(formula, DTYPE_I64, sight->first_query));
    if (sight->lengths) {
        View lengths = view_along(view_of(sight->lengths), MEMBER_AXIS - 2, SCORES_RANK);
        Term length = COMPUTE(formula, DTYPE_I64, "$0 > 0 ? $0 : 0", formula_read(formula, lengths));
        end = COMPUTE(formula, DTYPE_I64, "$0 < $1 ? $0 : $1", end, length);
        position = sight->follows_lengths ? COMPUTE(formula, DTYPE_I64, "$0 + $1", position, length) : position;
    }
    Term before = formula_int(formula, DTYPE_I64, sight->before == NO_WINDOW ? INT64_MAX : sight->before);
    Term after = formula_int(formula, DTYPE_I64, sight->after == NO_WINDOW ? INT64_MAX : sight->after);
    return COMPUTE(formula, DTYPE_BOOL, "$0 < $1 && $2 - $0 <= $3 && $0 - $2 <= $4", key, end, position, before, after);
}

static Term masked_score(const Attention *attention, Formula *formula, Term product, Term key)
{
    const KernelCall *call = attention->job->call;
    Sight sight = attention_sight(&call->op->attention, call->inputs, call->input_count);
    const Tensor *mask = call_input(call, ATTENTION_MASK);
    DType dtype = product.dtype;
    Term bias = formula_float(formula, dtype, 0);
    if (mask && sight.keys > 0) {
        Term last = formula_int(formula, DTYPE_I32, sight.keys - 1);
        Term covered = COMPUTE(formula, DTYPE_I32, "$0 < $1 ? $0 : $1", key, last);
        Term entry = read_mask(attention, formula, mask, &attention->geometry.masks[0], covered);
        bias = COMPUTE(formula, dtype, mask->dtype == DTYPE_BOOL ? "$0 ? 0 : -INFINITY" : "$0", entry);
    }
    Term score = capped_score(attention, formula, product, key);
    return COMPUTE(formula, dtype, "$0 + ($1 ? $2 : -INFINITY)", score, is_visible(formula, &sight, key), bias);
}

/* The keys or the values after those of the past, which also go to the output with the operand's number. */
static Tensor join_past(Job *job, int operand, int past_operand)
{
    View added = job_input(job, operand);
    View past = job_input(job, past_operand);
    View joined = job_output(job, operand);
    if (!view_is_present(past) && !view_is_present(joined))
        return added.tensor;
    if (added.tensor.rank == 3) {
        int64_t heads = job->op->attention.kv_num_heads;
        const int64_t *dims = job->call->inputs[operand].dims;
        added = view_swap_axes(VIEW_AS(added, dims[0], dims[1], heads, dims[2] / heads), 1, 2);
    }
    int64_t kept = view_is_present(past) ? past.tensor.dims[2] : 0;
    if (!view_is_present(joined))
        joined = job_temporary_along(job, added.tensor.dtype, &added.tensor, 2, kept + added.tensor.dims[2]);
    if (kept > 0)
        copy_view(job, past, view_slice(joined, 2, 0, kept));
    copy_view(job, added, view_slice(joined, 2, kept, added.tensor.dims[2]));
    return joined.tensor;
}

/* qk_matmul_output_mode counts these stages, and then the weights. */
static void attend_and_report(const Attention *attention, View report)
{
    static Scorer *const stages[] = {scaled_score, capped_score, masked_score};
    Job *job = attention->job;
    int64_t stage = job->op->attention.qk_matmul_output_mode;
    if (!job_require(job, stage >= 0 && stage <= (int64_t)COUNT_OF(stages), "this qk_matmul_output_mode"))
        return;
    View products = multiply_queries(attention);
    View weights = job_temporary(job, attention->value.dtype, &products.tensor);
    weigh_scores(attention, score_products(attention, products, masked_score), weights);
    copy_view(job, stage < (int64_t)COUNT_OF(stages) ? score_products(attention, products, stages[stage]) : weights,
              view_reshape(report, products.tensor.dims, SCORES_RANK));
    if (tensor_count(&attention->output) > 0)
        apply_weights(attention, weights);
}

void queue_attention(Job *job)
{
    const KernelCall *call = job->call;
    if (!job_require(job, call_output(call, ATTENTION_OUT) != NULL, "an Attention without its first output"))
        return;
    Attention attention = {
        .job = job,
        .query = call->inputs[ATTENTION_QUERY],
        .key = join_past(job, ATTENTION_KEY, ATTENTION_PAST_KEY),
        .value = join_past(job, ATTENTION_VALUE, ATTENTION_PAST_VALUE),
        .output = call->outputs[ATTENTION_OUT],
        .query_scale = 1,
        .score = masked_score,
        .nan_rows = NAN_ROWS_ZERO_IF_HIDDEN,
    };
    attention.geometry = attention_geometry(&job->op->attention, &attention.query, &attention.key, &attention.value,
                                            call_input(call, ATTENTION_MASK), &attention.output);
    View report = job_output(job, ATTENTION_OUT_SCORES);
    if (view_is_present(report) && tensor_count(&report.tensor) > 0)
        attend_and_report(&attention, report);
    else
        write_attention(&attention);
}
