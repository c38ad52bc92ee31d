/* Operators that rearrange elements in a pattern that their shapes and parameters fix. */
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

/* A part is a band of columns of the whole, when both are seen as matrices with the same rows. */
typedef struct Band {
    const Tensor *whole, *part;
    int64_t rows, whole_width, first, width;
    bool into_whole;
} Band;

static void copy_band_span(const Band *band, Span in_whole, Span in_part)
{
    if (band->into_whole)
        copy_span(in_whole, in_part);
    else
        copy_span(in_part, in_whole);
}

static void copy_band_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Band *band = context;
    Span in_whole = {band->whole, begin * band->whole_width + band->first, 1, band->width};
    Span in_part = {band->part, begin * band->width, 1, band->width};
    if (band->width == 1) { /* one strided copy instead of a call for each element */
        copy_band_span(band, (Span){band->whole, in_whole.offset, band->whole_width, end - begin},
                       (Span){band->part, begin, 1, end - begin});
        return;
    }
    for (int64_t row = begin; row < end; row++) {
        copy_band_span(band, in_whole, in_part);
        in_whole.offset += band->whole_width;
        in_part.offset += band->width;
    }
}

static void copy_bands(const KernelCall *call, const Tensor *whole, int64_t axis, const Tensor *parts, int count)
{
    AxisSplit split = split_at_axis(whole, axis);
    Band band = {.whole = whole, .rows = split.outer, .whole_width = split.length * split.inner};
    band.into_whole = whole == call->outputs;
    for (int i = 0; i < count; i++) {
        band.part = &parts[i];
        band.width = tensor_count(band.part) / band.rows;
        if (band.width)
            parallel_ranges(call->threads, band.rows, band.width, copy_band_rows, &band);
        band.first += band.width;
    }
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
