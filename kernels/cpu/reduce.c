/* Reductions and running totals. Each output folds its elements in row-major order, whichever way the loops run. */
#include <math.h>

#include "kernels/cpu/general.h"

typedef struct Recipe {
    OpKind fold;
    OpKind first, last; /* functions of each element and of the total; OP_OPAQUE for none */
    bool squares, averages;
} Recipe;

static const Recipe recipes[OP_COUNT] = {
    [OP_REDUCE_SUM] = {OP_ADD},
    [OP_REDUCE_MEAN] = {OP_ADD, .averages = true},
    [OP_REDUCE_MAX] = {OP_MAX},
    [OP_REDUCE_MIN] = {OP_MIN},
    [OP_REDUCE_PROD] = {OP_MUL},
    [OP_REDUCE_L1] = {OP_ADD, .first = OP_ABS},
    [OP_REDUCE_L2] = {OP_ADD, .last = OP_SQRT, .squares = true},
    [OP_REDUCE_SUM_SQUARE] = {OP_ADD, .squares = true},
    [OP_REDUCE_LOG_SUM] = {OP_ADD, .last = OP_LOG},
    [OP_REDUCE_LOG_SUM_EXP] = {OP_REDUCE_LOG_SUM_EXP},
    [OP_GLOBAL_MAX_POOL] = {OP_MAX},
    [OP_GLOBAL_AVERAGE_POOL] = {OP_ADD, .averages = true},
    [OP_CUM_SUM] = {OP_ADD},
    [OP_CUM_PROD] = {OP_MUL},
};

/* The total of no elements. */
static void start_totals(Block *totals, int64_t count, OpKind fold, Lane lane, DType dtype)
{
    double real = fold == OP_MUL;
    int64_t integer = fold == OP_MUL;
    if (fold == OP_MAX || fold == OP_REDUCE_LOG_SUM_EXP) {
        real = -INFINITY;
        integer = lane == LANE_INTEGER ? dtype_lowest(dtype) : 0;
    } else if (fold == OP_MIN) {
        real = INFINITY;
        integer = lane == LANE_INTEGER ? dtype_highest(dtype) : -1;
    }
    for (int64_t i = 0; i < count; i++) {
        if (lane == LANE_REAL)
            totals->reals[i] = real;
        else
            totals->integers[i] = integer;
    }
}

typedef struct Reducer {
    Recipe recipe;
    Reduction geometry;
    const Tensor *x, *output;
    int64_t length; /* elements for each output */
    Lane lane;
} Reducer;

static void fold_span(const Reducer *reducer, Block *totals, int64_t step, Span span)
{
    Block terms;
    block_load(&terms, reducer->lane, span);
    if (reducer->recipe.squares) {
        Block factors;
        block_load(&factors, reducer->lane, span);
        find_combiner(OP_MUL, reducer->lane)(&terms, 1, &factors, span.count);
    }
    find_combiner(reducer->recipe.fold, reducer->lane)(totals, step, &terms, span.count);
}

static void finish_totals(const Reducer *reducer, Block *totals, Span results)
{
    if (reducer->recipe.averages && reducer->length) { /* ONNX Runtime takes the mean of nothing as 0 */
        int64_t length = reducer->length;
        Block divisors;
        block_load(&divisors, reducer->lane, (Span){&(Tensor){DTYPE_I64, .data = &length}, 0, 0, results.count});
        find_combiner(OP_DIV, reducer->lane)(totals, 1, &divisors, results.count);
    }
    if (reducer->recipe.last)
        apply_unary(&(Op){.kind = reducer->recipe.last}, totals->reals, results.count);
    block_store(totals, reducer->lane, results);
}

/* Where the last axis is reduced, one output at a time takes runs along it. Otherwise a run of outputs advances
 * together. */
static void reduce_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Reducer *reducer = context;
    const Walk *reduced = &reducer->geometry.reduced;
    bool along_rows = reduced->strides[0][reduced->rank - 1] == 1;
    Cursor kept = cursor_start(&reducer->geometry.kept, begin, end, along_rows ? 1 : BLOCK_SIZE);
    for (; kept.count; cursor_advance(&kept)) {
        Block totals;
        start_totals(&totals, kept.count, reducer->recipe.fold, reducer->lane, reducer->x->dtype);
        Cursor at = cursor_start(reduced, 0, reducer->length, along_rows ? BLOCK_SIZE : 1);
        for (; at.count; cursor_advance(&at)) {
            Span span = cursor_span(along_rows ? &at : &kept, 0, reducer->x);
            span.offset = kept.offsets[0] + at.offsets[0];
            fold_span(reducer, &totals, !along_rows, span);
        }
        finish_totals(reducer, &totals, cursor_dense_span(&kept, reducer->output));
    }
}

void reduce(const KernelCall *call, OpKind kind, const Tensor *x, uint32_t axes, const Tensor *output)
{
    Reducer reducer = {recipes[kind], reduction_geometry(x, axes), x, output, .lane = lane_of(x->dtype)};
    reducer.length = walk_count(&reducer.geometry.reduced);
    if (reducer.recipe.last || !find_combiner(reducer.recipe.fold, reducer.lane))
        reducer.lane = LANE_REAL;
    parallel_ranges(call->threads, tensor_count(output), smaller(reducer.length, BLOCK_SIZE), reduce_range, &reducer);
}

Status run_reduce(const KernelCall *call)
{
    Tensor x = call->inputs[0];
    OpKind first = recipes[call->op->kind].first;
    if (first) {
        x = scratch_tensor(call, x.dtype, x.dims, x.rank);
        TRY(run_nested(call, (Op){.kind = first}, call->inputs, 1, &x));
    }
    reduce(call, call->op->kind, &x, reduced_axes(call->op, call->inputs, call->input_count), &call->outputs[0]);
    return STATUS_OK;
}

/* Runs along the axis with |lines|, a span of the first elements of as many lines. */
static void cumulate_lines(const KernelCall *call, AxisSplit split, Span lines)
{
    const CumulateParams *params = &call->op->cumulate;
    OpKind fold = recipes[call->op->kind].fold;
    Lane lane = lane_of(lines.tensor->dtype);
    Block totals;
    start_totals(&totals, lines.count, fold, lane, lines.tensor->dtype);
    for (int64_t step = 0; step < split.length; step++) {
        Span at = lines;
        at.offset += (params->reverse ? split.length - 1 - step : step) * split.inner;
        Block terms;
        block_load(&terms, lane, at);
        at.tensor = &call->outputs[0];
        if (params->exclusive)
            block_store(&totals, lane, at);
        find_combiner(fold, lane)(&totals, 1, &terms, at.count);
        if (!params->exclusive)
            block_store(&totals, lane, at);
    }
}

Status run_cumulate(const KernelCall *call)
{
    const Tensor *x = &call->inputs[CUMULATE_X];
    int64_t axis = tensor_get_int(&call->inputs[CUMULATE_AXIS], 0);
    int64_t rank = larger(x->rank, 1);
    if (axis < -rank || axis >= rank)
        return FAIL(call->diag, STATUS_REJECTED, "the axis is out of range for rank %d", x->rank);
    AxisSplit split = split_at_axis(x, axis);
    Walk lines = WALK_START;
    walk_append(&lines, split.outer, split.length * split.inner, 0, 0);
    walk_append(&lines, split.inner, 1, 0, 0);
    for (Cursor at = cursor_start(&lines, 0, walk_count(&lines), BLOCK_SIZE); at.count; cursor_advance(&at))
        cumulate_lines(call, split, cursor_span(&at, 0, x));
    return STATUS_OK;
}

static void accumulate_logs(const LineMap *map, int64_t index, const double *line, double *result)
{
    (void)index;
    double sum = -INFINITY;
    for (int64_t i = 0; i < map->split.length; i++) {
        double gap = sum == line[i] ? 0 : -fabs(sum - line[i]); /* equal infinities have no difference */
        result[i] = sum = fmax(sum, line[i]) + log1p(exp(gap));
    }
}

Status run_log_cum_sum_exp(const KernelCall *call)
{
    const Tensor *x = &call->inputs[REAL_X];
    AxisSplit split = softmax_split(&call->op->softmax, x);
    map_lines(call, (LineMap){x, &call->outputs[0], split, split.length, accumulate_logs});
    return STATUS_OK;
}
