/* Normalizations: statistics by folds, then one formula. */
#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"

static const char *const INVERSE_DEVIATION = "1 / sqrt(total / count + epsilon)";

/* x is normalized as (x - mean) * factor. The mean may be absent. */
typedef struct Statistics {
    View mean, factor;
} Statistics;

static Term read_centred(Formula *formula, View x, View mean)
{
    job_require(formula->job, dtype_is_float(x.tensor.dtype), "this element type");
    Term element = formula_read(formula, x);
    DType dtype = working_type(x.tensor.dtype);
    return view_is_present(mean) ? COMPUTE(formula, dtype, "$0 - $1", element, formula_read(formula, mean))
                                 : COMPUTE(formula, dtype, "$0", element);
}

/* |finish| turns the sum of squared deviations into the factor. */
static Statistics measure(Job *job, View x, uint32_t axes, bool centres, const char *finish, float epsilon)
{
    Statistics statistics = {0};
    if (centres)
        statistics.mean = fold_view(job, x, (Fold){COMBINE_SUM, axes, "total / count"});
    Formula *formula = formula_begin(job, &x.tensor);
    Term deviation = read_centred(formula, x, statistics.mean);
    statistics.factor = fold_evaluate(formula, COMPUTE(formula, deviation.dtype, "$0 * $0", deviation),
                                      (Fold){COMBINE_SUM, axes, finish, epsilon});
    return statistics;
}

/* The output takes the shape of x. Scale and bias may be absent. */
static void write_normalized(Job *job, View x, Statistics statistics, View scale, View bias)
{
    Formula *formula = formula_begin(job, &x.tensor);
    Term y = read_centred(formula, x, statistics.mean);
    y = COMPUTE(formula, y.dtype, "$0 * $1", y, formula_read(formula, statistics.factor));
    if (view_is_present(scale))
        y = COMPUTE(formula, y.dtype, "$0 * $1", y, formula_read(formula, scale));
    if (view_is_present(bias))
        y = COMPUTE(formula, y.dtype, "$0 + $1", y, formula_read(formula, bias));
    if (job->op->kind == OP_BATCH_NORM)
        y = apply_fusion(formula, y);
    formula_write(formula, y, view_reshape(job_output(job, 0), x.tensor.dims, x.tensor.rank));
}

static View per_channel(Job *job, View vector)
{
    int rank = job->call->inputs[NORM_X].rank;
    return rank < 2 ? view_as_scalar(vector) : view_anchor(vector, 1, rank);
}

void queue_batch_norm(Job *job)
{
    View x = job_input(job, NORM_X), variance = job_input(job, NORM_VARIANCE);
    DType dtype = working_type(x.tensor.dtype);
    Formula *formula = formula_begin(job, &variance.tensor);
    Term scale = formula_read(formula, job_input(job, NORM_SCALE)), spread = formula_read(formula, variance);
    Term epsilon = formula_float(formula, dtype, job->op->norm.epsilon);
    View factor = formula_evaluate(formula, COMPUTE(formula, dtype, "$0 / sqrt($1 + $2)", scale, spread, epsilon));
    Statistics statistics = {per_channel(job, job_input(job, NORM_MEAN)), per_channel(job, factor)};
    write_normalized(job, x, statistics, (View){0}, per_channel(job, job_input(job, NORM_BIAS)));
}

static View per_group(View weights, int64_t groups)
{
    return view_is_present(weights) ? VIEW_AS(weights, groups, tensor_count(&weights.tensor) / groups, 1) : weights;
}

/* Also InstanceNormalization, where each channel is a group. */
void queue_group_norm(Job *job)
{
    View x = job_input(job, NORM_X);
    AxisSplit split = split_at_axis(&x.tensor, 1);
    int64_t groups = job->op->kind == OP_GROUP_NORM ? job->op->norm.num_groups : split.length;
    x = VIEW_AS(x, split.outer, groups, split.length / groups, split.inner);
    Statistics statistics = measure(job, x, 1U << 2 | 1U << 3, true, INVERSE_DEVIATION, job->op->norm.epsilon);
    write_normalized(job, x, statistics, per_group(job_input(job, NORM_SCALE), groups),
                     per_group(job_input(job, NORM_BIAS), groups));
}

static View layer_weights(Job *job, int operand, int axis)
{
    const Tensor *x = call_input(job->call, NORM_X);
    View weights = job_input(job, operand);
    bool is_flat = view_is_present(weights) && job->op->norm.flat_weights;
    return is_flat ? view_reshape(weights, x->dims + axis, x->rank - axis) : weights;
}

static void copy_statistic(Job *job, View statistic, int output)
{
    View y = job_output(job, output);
    if (view_is_present(y))
        copy_view(job, statistic, view_reshape(y, statistic.tensor.dims, statistic.tensor.rank));
}

/* Also RMSNormalization. */
void queue_layer_norm(Job *job)
{
    View x = job_input(job, NORM_X);
    int axis = axis_index(job->op->norm.axis, x.tensor.rank);
    uint32_t axes = (1U << x.tensor.rank) - (1U << axis);
    bool centres = job->op->kind == OP_LAYER_NORM;
    Statistics statistics = measure(job, x, axes, centres, INVERSE_DEVIATION, job->op->norm.epsilon);
    if (call_output(job->call, 0))
        write_normalized(job, x, statistics, layer_weights(job, NORM_SCALE, axis), layer_weights(job, NORM_BIAS, axis));
    copy_statistic(job, statistics.mean, LAYER_NORM_OUT_MEAN);
    copy_statistic(job, statistics.factor, LAYER_NORM_OUT_INVERSE_DEVIATION);
}

void queue_lp_norm(Job *job)
{
    View x = job_input(job, 0);
    x = view_split(x, split_at_axis(&x.tensor, job->op->norm.axis));
    bool is_euclidean = job->op->norm.p == 2;
    job_require(job, is_euclidean || job->op->norm.p == 1, "this norm");
    Formula *formula = formula_begin(job, &x.tensor);
    Term element = read_centred(formula, x, (View){0});
    Fold fold = {COMBINE_SUM, 1U << 1,
                 is_euclidean ? "total == 0 ? 0 : 1 / sqrt(total)" : "total == 0 ? 0 : 1 / total"};
    View factor =
        fold_evaluate(formula, COMPUTE(formula, element.dtype, is_euclidean ? "$0 * $0" : "fabs($0)", element), fold);
    write_normalized(job, x, (Statistics){.factor = factor}, (View){0}, (View){0});
}
