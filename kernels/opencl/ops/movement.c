/* Operators that copy elements by position. They look only at an element's width. */
#include "kernels/opencl/ops/ops.h"

/* Operand |operand| of a walk, within the buffer of |tensor|. */
static View walk_view(Job *job, const Walk *walk, int operand, View tensor)
{
    if (!job_require(job, walk->rank <= MAX_RANK, "this many separate axes"))
        return view_as_scalar(tensor);
    View view = view_reshape(tensor, walk->dims, walk->rank);
    view.offset = walk->starts[operand];
    for (int axis = 0; axis < walk->rank; axis++)
        view.strides[axis] = walk->strides[operand][axis];
    return view;
}

static Walk walk_of(const Job *job)
{
    return movement_walk(job->op, job->call->inputs, job->call->input_count, &job->call->outputs[0]);
}

void queue_rearrangement(Job *job)
{
    Walk walk = walk_of(job);
    View source = walk_view(job, &walk, 0, job_input(job, 0));
    copy_view(job, source, view_reshape(job_output(job, 0), source.tensor.dims, source.tensor.rank));
}

void queue_slice_assign(Job *job)
{
    Walk walk = walk_of(job);
    View y = job_output(job, 0);
    copy_view(job, job_input(job, SLICE_X), y);
    copy_view(job, walk_view(job, &walk, 1, job_input(job, SLICE_ASSIGNED)), walk_view(job, &walk, 0, y));
}

/* Also Stack. */
void queue_concat(Job *job)
{
    View y = job_output(job, 0);
    AxisSplit split = split_at_axis(&y.tensor, job->op->along.axis);
    View rows = VIEW_AS(y, split.outer, split.length * split.inner);
    int64_t start = 0;
    for (int i = 0; i < job->call->input_count; i++) {
        int64_t width = tensor_count(&job->call->inputs[i]) / split.outer;
        copy_view(job, VIEW_AS(job_input(job, i), split.outer, width), view_slice(rows, 1, start, width));
        start += width;
    }
}

void queue_split(Job *job)
{
    View x = job_input(job, SPLIT_X);
    int axis = axis_index(job->op->split.axis, x.tensor.rank);
    int64_t start = 0;
    for (int i = 0; i < job->call->output_count; i++) {
        View part = job_output(job, i);
        if (!job_require(job, view_is_present(part), "a split with an absent output"))
            return;
        copy_view(job, view_slice(x, axis, start, part.tensor.dims[axis]), part);
        start += part.tensor.dims[axis];
    }
}

static void fill_padding(Job *job, View y)
{
    View value = job_input(job, PAD_VALUE);
    if (!view_is_present(value) || !tensor_count(&value.tensor)) {
        uint64_t zero[2] = {0};
        value = job_upload(job, &(Tensor){.dtype = y.tensor.dtype, .data = zero});
    }
    copy_view(job, view_as_scalar(value), y);
}

static void pad_with_constant(Job *job, View x, const int64_t *before, View y)
{
    fill_padding(job, y);
    for (int axis = 0; axis < x.tensor.rank; axis++) {
        int64_t skipped = larger(-before[axis], 0);
        int64_t start = before[axis] + skipped;
        int64_t length = smaller(x.tensor.dims[axis] - skipped, y.tensor.dims[axis] - start);
        if (length <= 0)
            return;
        x = view_slice(x, axis, skipped, length);
        y = view_slice(y, axis, start, length);
    }
    copy_view(job, x, y);
}

void queue_pad(Job *job)
{
    View x = job_input(job, PAD_X);
    View y = job_output(job, 0);
    int64_t before[MAX_RANK], after[MAX_RANK];
    pad_amounts(job->call->inputs, job->call->input_count, before, after);
    int last_padded = -1;
    for (int axis = 0; axis < x.tensor.rank; axis++)
        if (before[axis] || after[axis])
            last_padded = axis;
    if (job->op->pad.mode == PAD_CONSTANT || last_padded < 0) {
        pad_with_constant(job, x, before, y);
        return;
    }
    for (int axis = 0; axis <= last_padded; axis++) {
        if (!before[axis] && !after[axis])
            continue;
        int64_t count = y.tensor.dims[axis];
        int64_t *sources = ARENA_ARRAY(job->scratch, int64_t, count);
        job_require(job, pad_sources(job->op->pad.mode, x.tensor.dims[axis], before[axis], after[axis], sources),
                    "padding with nothing to repeat");
        x = gather_by_table(job, x, axis, sources, count, axis == last_padded ? y : (View){0});
    }
}

void queue_trilu(Job *job)
{
    View y = view_as_bits(job_output(job, 0));
    View k = job_input(job, TRILU_K);
    Formula *formula = formula_begin(job, &y.tensor);
    Term x = formula_read(formula, view_as_bits(job_input(job, TRILU_X)));
    Term row = formula_position(formula, y.tensor.rank - 2);
    Term column = formula_position(formula, y.tensor.rank - 1);
    Term diagonal = view_is_present(k) ? formula_read(formula, view_as_scalar(k)) : formula_int(formula, DTYPE_I64, 0);
    const char *expression =
        job->op->trilu.upper ? "$2 - $1 >= (long)$3 ? $0 : ($T)0" : "$2 - $1 <= (long)$3 ? $0 : ($T)0";
    formula_write(formula, COMPUTE(formula, x.dtype, expression, x, row, column, diagonal), y);
}

Term read_checked_length(Formula *formula, View lengths, int64_t longest)
{
    Term length = formula_read(formula, lengths);
    Term limit = formula_int(formula, DTYPE_I32, longest);
    return COMPUTE(formula, DTYPE_I32, "$0 < 0 || $0 > $1 ? report(FAULT, FAULT_INDEX) : $0", length, limit);
}

void queue_reverse_sequence(Job *job)
{
    View x = view_as_bits(job_input(job, REVERSE_SEQUENCE_X));
    View y = view_as_bits(job_output(job, 0));
    int rank = x.tensor.rank;
    int time_axis = axis_index(job->op->reverse_sequence.time_axis, rank);
    View lengths = view_along(job_input(job, REVERSE_SEQUENCE_LENGTHS),
                              axis_index(job->op->reverse_sequence.batch_axis, rank), rank);
    Formula *formula = formula_begin(job, &y.tensor);
    Term length = read_checked_length(formula, lengths, x.tensor.dims[time_axis]);
    Term time = formula_position(formula, time_axis);
    Term stride = formula_int(formula, DTYPE_I32, x.strides[time_axis]);
    Term first = formula_address(formula, view_slice(x, time_axis, 0, 1));
    Term address = COMPUTE(formula, DTYPE_I32, "$0 + ($1 < $2 ? $2 - 1 - $1 : $1) * $3", first, time, length, stride);
    formula_write(formula, formula_read_at(formula, x, address), y);
}
