/* The normalizations. */
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/rows.h"

static const char *const INVERSE_DEVIATION = "1 / sqrt(total / count + epsilon)";

/* The output takes the shape of x. Scale and bias may be absent. */
static void write_normalized(Job *job, const Rows *rows, View scale, View bias)
{
    Formula *formula = rows->formula;
    Term y = COMPUTE(formula, rows->deviation.dtype, "$0 * $1", rows->deviation, rows->factor);
    if (view_is_present(scale))
        y = COMPUTE(formula, y.dtype, "$0 * $1", y, formula_read(formula, scale));
    if (view_is_present(bias))
        y = COMPUTE(formula, y.dtype, "$0 + $1", y, formula_read(formula, bias));
    write_rows(rows, y, view_reshape(job_output(job, 0), formula->shape.dims, formula->shape.rank));
}

static View per_channel(Job *job, View vector)
{
    int rank = job->call->inputs[NORM_X].rank;
    return rank < 2 ? view_as_scalar(vector) : view_along(vector, 1, rank);
}

static Term channel_factor(Formula *formula, View scale, View variance)
{
    Job *job = formula->job;
    DType dtype = working_type(job->call->inputs[NORM_X].dtype);
    Term numerator = formula_read(formula, scale);
    Term spread = formula_read(formula, variance);
    Term epsilon = formula_float(formula, dtype, job->op->norm.epsilon);
    return COMPUTE(formula, dtype, "$0 / sqrt($1 + $2)", numerator, spread, epsilon);
}

/* An interpreted formula would take the root again for each element. */
static Term read_channel_factor(Formula *formula)
{
    Job *job = formula->job;
    View scale = job_input(job, NORM_SCALE);
    View variance = job_input(job, NORM_VARIANCE);
    if (!job->device->prefers_general)
        return channel_factor(formula, per_channel(job, scale), per_channel(job, variance));
    scale = view_along(scale, 0, 1);
    variance = view_along(variance, 0, 1);
    Formula *by_channel = formula_begin(job, &variance.tensor);
    View factors = formula_evaluate(by_channel, channel_factor(by_channel, scale, variance));
    return formula_read(formula, per_channel(job, factors));
}

void queue_batch_norm(Job *job)
{
    View x = job_input(job, NORM_X);
    Formula *formula = formula_begin(job, &x.tensor);
    Term factor = read_channel_factor(formula);
    Term element = formula_read(formula, x);
    Term y = COMPUTE(formula, factor.dtype, "$0 - $1", element,
                     formula_read(formula, per_channel(job, job_input(job, NORM_MEAN))));
    y = COMPUTE(formula, y.dtype, "$0 * $1", y, factor);
    y = COMPUTE(formula, y.dtype, "$0 + $1", y, formula_read(formula, per_channel(job, job_input(job, NORM_BIAS))));
    formula_write(formula, apply_fusion(formula, y), job_output(job, 0));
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
    Rows rows = measure_rows(
        job, x, (RowMeasure){2, x.tensor.rank, CENTRE_MEAN, SUMMAND_SQUARE, INVERSE_DEVIATION, job->op->norm.epsilon});
    write_normalized(job, &rows, per_group(job_input(job, NORM_SCALE), groups),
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
    Centre centre = job->op->kind == OP_LAYER_NORM ? CENTRE_MEAN : CENTRE_ZERO;
    RowMeasure measure = {axis, x.tensor.rank, centre, SUMMAND_SQUARE, INVERSE_DEVIATION, job->op->norm.epsilon};
    measure.stores_statistics =
        call_output(job->call, LAYER_NORM_OUT_MEAN) || call_output(job->call, LAYER_NORM_OUT_INVERSE_DEVIATION);
    Rows rows = measure_rows(job, x, measure);
    if (call_output(job->call, 0))
        write_normalized(job, &rows, layer_weights(job, NORM_SCALE, axis), layer_weights(job, NORM_BIAS, axis));
    copy_statistic(job, rows.centres, LAYER_NORM_OUT_MEAN);
    copy_statistic(job, rows.factors, LAYER_NORM_OUT_INVERSE_DEVIATION);
}

void queue_lp_norm(Job *job)
{
    View x = job_input(job, 0);
    x = view_split(x, split_at_axis(&x.tensor, job->op->norm.axis));
    bool is_euclidean = job->op->norm.p == 2;
    job_require(job, is_euclidean || job->op->norm.p == 1, "this norm");
    RowMeasure measure = {1, 2, CENTRE_ZERO, is_euclidean ? SUMMAND_SQUARE : SUMMAND_MAGNITUDE,
                          is_euclidean ? "total == 0 ? 0 : 1 / sqrt(total)" : "total == 0 ? 0 : 1 / total"};
    Rows rows = measure_rows(job, x, measure);
    write_normalized(job, &rows, (View){0}, (View){0});
}
