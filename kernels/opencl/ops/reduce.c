/* Reductions, and the operators that are made of them: ArgMax, Hardmax and Softmax. */
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/rows.h"

typedef struct Reducer {
    Combiner combiner;
    const char *float_element, *integer_element; /* NULL where the type has no kernel */
    const char *finish;
} Reducer;

static const Reducer reducers[OP_COUNT] = {
    [OP_REDUCE_SUM] = {COMBINE_SUM, "$0", "$0"},
    [OP_REDUCE_MEAN] = {COMBINE_SUM, "$0", "$0", "count ? total / count : 0"},
    [OP_REDUCE_MAX] = {COMBINE_MAX, "$0", "$0"},
    [OP_REDUCE_MIN] = {COMBINE_MIN, "$0", "$0"},
    [OP_REDUCE_PROD] = {COMBINE_PRODUCT, "$0", "$0"},
    [OP_REDUCE_L1] = {COMBINE_SUM, "fabs($0)", "abs($0)"},
    [OP_REDUCE_L2] = {COMBINE_SUM, "$0 * $0", NULL, "sqrt(total)"},
    [OP_REDUCE_SUM_SQUARE] = {COMBINE_SUM, "$0 * $0", "(ulong)$0 * (ulong)$0"},
    [OP_REDUCE_LOG_SUM] = {COMBINE_SUM, "$0", NULL, "log(total)"},
    [OP_GLOBAL_MAX_POOL] = {COMBINE_MAX, "$0", "$0"},
    [OP_GLOBAL_AVERAGE_POOL] = {COMBINE_SUM, "$0", NULL, "count ? total / count : 0"},
};

static View log_of_exponentials(Job *job, View x, View peak, uint32_t axes)
{
    job_require(job, dtype_is_float(x.tensor.dtype), "this element type");
    Formula *formula = formula_begin(job, &x.tensor);
    Term element = formula_read(formula, x);
    Term largest = formula_read(formula, peak);
    return fold_evaluate(formula, COMPUTE(formula, largest.dtype, "exp($0 - $1)", element, largest),
                         (Fold){COMBINE_SUM, axes, "log(total)"});
}

static void log_sum_exp(Job *job, View x, uint32_t axes, View y)
{
    View peak = fold_view(job, x, (Fold){COMBINE_MAX, axes, "isinf(total) ? 0 : total"});
    View logarithm = log_of_exponentials(job, x, peak, axes);
    Formula *formula = formula_begin(job, &peak.tensor);
    Term largest = formula_read(formula, peak);
    Term rest = formula_read(formula, logarithm);
    formula_write(formula, COMPUTE(formula, largest.dtype, "$0 + $1", largest, rest),
                  view_reshape(y, peak.tensor.dims, peak.tensor.rank));
}

static DType total_type(Combiner combiner, DType dtype)
{
    if (dtype_is_float(dtype) || combiner == COMBINE_MAX || combiner == COMBINE_MIN)
        return working_type(dtype);
    return dtype_is_unsigned(dtype) ? DTYPE_U64 : DTYPE_I64;
}

void queue_reduction(Job *job)
{
    View x = job_input(job, 0);
    View y = job_output(job, 0);
    uint32_t axes = reduced_axes(job->op, job->call->inputs, job->call->input_count);
    if (job->op->kind == OP_REDUCE_LOG_SUM_EXP) {
        log_sum_exp(job, x, axes, y);
        return;
    }
    const Reducer *reducer = &reducers[job->op->kind];
    bool is_float = dtype_is_float(x.tensor.dtype);
    const char *expression = is_float ? reducer->float_element : reducer->integer_element;
    if (!job_require(job, expression && dtype_is_computable(x.tensor.dtype), "this operator on this element type"))
        return;
    Formula *formula = formula_begin(job, &x.tensor);
    Term element =
        COMPUTE(formula, total_type(reducer->combiner, x.tensor.dtype), expression, formula_read(formula, x));
    fold_write(formula, element, (Fold){reducer->combiner, axes, reducer->finish}, y);
}

/* The middle axis of a view from view_split(). */
enum {
    ALONG = 1,
    ALONG_BIT = 1U << ALONG
};

/* The first or last position of the extreme element of each lane. A NaN is more extreme than any number. */
static void find_extreme(Job *job, View lanes, Combiner extreme, bool takes_last, View positions)
{
    job_require(job, lanes.tensor.dims[ALONG] > 0, "an empty axis");
    View best = fold_view(job, lanes, (Fold){extreme, ALONG_BIT});
    Formula *formula = formula_begin(job, &lanes.tensor);
    Term element = formula_read(formula, lanes);
    Term wanted = formula_read(formula, best);
    Term position = formula_position(formula, ALONG);
    const char *candidate = takes_last ? "$0 == $1 || $0 != $0 ? $2 : -1" : "$0 == $1 || $0 != $0 ? $2 : INT_MAX";
    fold_write(formula, COMPUTE(formula, DTYPE_I32, candidate, element, wanted, position),
               (Fold){takes_last ? COMBINE_MAX : COMBINE_MIN, ALONG_BIT}, positions);
}

void queue_arg_extreme(Job *job)
{
    View x = job_input(job, 0);
    find_extreme(job, view_split(x, split_at_axis(&x.tensor, job->op->arg.axis)),
                 job->op->kind == OP_ARG_MAX ? COMBINE_MAX : COMBINE_MIN, job->op->arg.select_last_index,
                 job_output(job, 0));
}

void queue_hardmax(Job *job)
{
    AxisSplit split = softmax_split(&job->op->softmax, call_input(job->call, 0));
    View x = view_split(job_input(job, 0), split);
    View positions = job_temporary_along(job, DTYPE_I32, &x.tensor, ALONG, 1);
    find_extreme(job, x, COMBINE_MAX, false, positions);
    Formula *formula = formula_begin(job, &x.tensor);
    Term chosen = formula_read(formula, positions);
    Term position = formula_position(formula, ALONG);
    formula_write(formula, COMPUTE(formula, x.tensor.dtype, "$0 == $1", chosen, position),
                  view_split(job_output(job, 0), split));
}

/* Also LogSoftmax. */
void queue_softmax(Job *job)
{
    View x = job_input(job, 0);
    int axis = axis_index(job->op->softmax.axis, x.tensor.rank);
    int end = job->op->softmax.spans_rest || x.tensor.rank == 0 ? x.tensor.rank : axis + 1;
    bool is_log = job->op->kind == OP_LOG_SOFTMAX;
    Rows rows = measure_rows(
        job, x, (RowMeasure){axis, end, CENTRE_MAX, SUMMAND_EXPONENTIAL, is_log ? "log(total)" : "1 / total"});
    Term result =
        COMPUTE(rows.formula, rows.factor.dtype, is_log ? "$0 - $1" : "exp($0) * $1", rows.deviation, rows.factor);
    write_rows(&rows, apply_fusion(rows.formula, result), job_output(job, 0));
}
