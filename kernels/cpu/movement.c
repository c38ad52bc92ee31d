/* Operators that rearrange elements in a pattern that their shapes and parameters fix. */
#include <string.h>

#include "kernels/cpu/general.h"

Status run_strided_copy(const KernelCall *call)
{
    Walk walk = movement_walk(call->op, call->inputs, call->input_count, &call->outputs[0]);
    copy_walk(call, &walk, &call->inputs[0], &call->outputs[0]);
    return STATUS_OK;
}

Status run_slice_assign(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    copy_span(whole_span(output), whole_span(&call->inputs[SLICE_X]));
    Walk walk = movement_walk(call->op, call->inputs, call->input_count, output);
    for (Cursor at = cursor_start(&walk, 0, walk_count(&walk), INT64_MAX); at.count; cursor_advance(&at))
        copy_span(cursor_span(&at, 0, output), cursor_span(&at, 1, &call->inputs[SLICE_ASSIGNED]));
    return STATUS_OK;
}

enum {
    BYTES_TOGETHER = 16 << 10 /* of the whole, which stay in the cache while each part has its turn */
};

/* Each part is a band of columns of the whole, when all are seen as matrices with the same rows. */
typedef struct Bands {
    const Tensor *whole, *parts;
    int count;
    int64_t rows, row_bytes;
    bool into_whole;
} Bands;

static void copy_band(const Bands *bands, const Tensor *part, int64_t column, int64_t begin, int64_t end)
{
    const int64_t size = dtype_size(part->dtype);
    const int64_t bytes = (int64_t)tensor_bytes(part) / bands->rows;
    if (bytes == size) { /* one strided copy instead of a call for each element */
        Span in_whole = {bands->whole, (begin * bands->row_bytes + column) / size, bands->row_bytes / size,
                         end - begin};
        Span in_part = {part, begin, 1, end - begin};
        copy_span(bands->into_whole ? in_whole : in_part, bands->into_whole ? in_part : in_whole);
        return;
    }
    for (int64_t row = begin; row < end && bytes; row++) {
        char *in_whole = (char *)bands->whole->data + row * bands->row_bytes + column;
        char *in_part = (char *)part->data + row * bytes;
        memcpy(bands->into_whole ? in_whole : in_part, bands->into_whole ? in_part : in_whole, (size_t)bytes);
    }
}

static void copy_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Bands *bands = context;
    int64_t together = divide_up(BYTES_TOGETHER, bands->row_bytes);
    for (int64_t first = begin; first < end; first += together) {
        int64_t column = 0;
        for (const Tensor *part = bands->parts; part < bands->parts + bands->count; part++) {
            copy_band(bands, part, column, first, smaller(first + together, end));
            column += (int64_t)tensor_bytes(part) / bands->rows;
        }
    }
}

static void copy_bands(const KernelCall *call, const Tensor *whole, int64_t axis, const Tensor *parts, int count)
{
    AxisSplit split = split_at_axis(whole, axis);
    int64_t width = split.length * split.inner;
    Bands bands = {whole, parts, count, split.outer, width * dtype_size(whole->dtype), whole == call->outputs};
    parallel_ranges(call->threads, bands.rows, width, copy_rows, &bands);
}

Status run_concat(const KernelCall *call)
{
    copy_bands(call, &call->outputs[0], call->op->along.axis, call->inputs, call->input_count);
    return STATUS_OK;
}

Status run_split(const KernelCall *call)
{
    copy_bands(call, &call->inputs[SPLIT_X], call->op->split.axis, call->outputs, call->output_count);
    return STATUS_OK;
}

Status run_pad(const KernelCall *call)
{
    const Tensor *x = &call->inputs[PAD_X];
    const Tensor *output = &call->outputs[0];
    int64_t before[MAX_RANK];
    int64_t after[MAX_RANK];
    pad_amounts(call->inputs, call->input_count, before, after);
    AxisMap maps[MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (!before[axis] && !after[axis])
            continue;
        int64_t *sources = ARENA_ARRAY(call->scratch, int64_t, output->dims[axis]);
        if (!pad_sources(call->op->pad.mode, x->dims[axis], before[axis], after[axis], sources))
            return FAIL(call->diag, STATUS_REJECTED, "axis %d has no elements to pad with", axis);
        maps[axis] = (AxisMap){sources, output->dims[axis]};
    }
    const Tensor *fill = call_input(call, PAD_VALUE); /* before opset 11 it is float32, whatever x is */
    if (fill && fill->dtype != x->dtype && !(dtype_is_computable(fill->dtype) && dtype_is_computable(x->dtype)))
        return FAIL(call->diag, STATUS_REJECTED, "the value is %s, not %s", dtype_name(fill->dtype),
                    dtype_name(x->dtype));
    copy_mapped(call, x, maps, fill && tensor_count(fill) ? converted(call, fill, x->dtype).data : NULL, output);
    return STATUS_OK;
}

Status run_trilu(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int64_t height = output->dims[output->rank - 2];
    int64_t width = output->dims[output->rank - 1];
    int64_t diagonal = call_input(call, TRILU_K) ? tensor_get_int(&call->inputs[TRILU_K], 0) : 0;
    diagonal = smaller(larger(diagonal, -height), width);
    bool upper = call->op->trilu.upper;
    copy_span(whole_span(output), whole_span(&call->inputs[TRILU_X]));
    for (int64_t row = 0, rows = tensor_span(output, 0, output->rank - 1); row < rows; row++) {
        int64_t border = smaller(larger(row % height + diagonal + !upper, 0), width);
        zero_span(upper ? (Span){output, row * width, 1, border}
                        : (Span){output, row * width + border, 1, width - border});
    }
    return STATUS_OK;
}

Status run_reverse_sequence(const KernelCall *call)
{
    const Tensor *x = &call->inputs[REVERSE_SEQUENCE_X];
    AxisSplit batch = split_at_axis(x, call->op->reverse_sequence.batch_axis);
    AxisSplit time = split_at_axis(x, call->op->reverse_sequence.time_axis);
    int64_t item = tensor_span(x, 2, x->rank);
    const int64_t *lengths;
    TRY(load_lengths(call, REVERSE_SEQUENCE_LENGTHS, batch.length, time.length, &lengths));
    for (int64_t row = 0; row < batch.length; row++) {
        for (int64_t step = 0; step < time.length; step++) {
            int64_t source = step < lengths[row] ? lengths[row] - 1 - step : step;
            copy_span((Span){call->outputs, row * batch.inner + step * time.inner, 1, item},
                      (Span){x, row * batch.inner + source * time.inner, 1, item});
        }
    }
    return STATUS_OK;
}
