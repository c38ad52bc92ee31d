/* Operators that keep some elements, so that the data decides the size of the result. */
#include <stdlib.h>

#include "kernels/cpu/general.h"

/* The flat positions of the elements that are not zero. */
static AxisMap find_true(const KernelCall *call, const Tensor *x)
{
    const uint8_t *flags = converted(call, x, DTYPE_BOOL).data;
    int64_t size = tensor_count(x);
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++)
        count += flags[i] != 0;
    int64_t *positions = ARENA_ARRAY(call->scratch, int64_t, count);
    for (int64_t i = 0, found = 0; i < size; i++)
        if (flags[i])
            positions[found++] = i;
    return (AxisMap){positions, count};
}

Status run_non_zero(const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    AxisMap found = find_true(call, x);
    const Tensor *output = size_output(call, 0, found.length);
    int64_t *coordinates = output->data;
    for (int axis = 0; axis < output->dims[0]; axis++) {
        AxisSplit split = split_at_axis(x, axis);
        for (int64_t i = 0; i < found.length; i++)
            coordinates[axis * found.length + i] = found.sources[i] / split.inner % split.length;
    }
    return STATUS_OK;
}

/* Operand 0 as [outer, length, inner]. */
static Tensor around_axis(const KernelCall *call)
{
    const OptionalAxisParams *params = &call->op->optional_axis;
    const Tensor *x = &call->inputs[0];
    AxisSplit split = params->has_axis ? split_at_axis(x, params->axis) : (AxisSplit){1, tensor_count(x), 1};
    return reshaped(x, (int64_t[]){split.outer, split.length, split.inner}, 3);
}

static void keep_slices(const KernelCall *call, const Tensor *x, AxisMap kept)
{
    copy_mapped(call, x, (AxisMap[MAX_RANK]){[1] = kept}, NULL, size_output(call, 0, kept.length));
}

/* A condition that is longer than the axis is cut short. */
Status run_compress(const KernelCall *call)
{
    Tensor x = around_axis(call);
    Tensor condition = reshaped(&call->inputs[COMPRESS_CONDITION],
                                (int64_t[]){smaller(tensor_count(&call->inputs[COMPRESS_CONDITION]), x.dims[1])}, 1);
    keep_slices(call, &x, find_true(call, &condition));
    return STATUS_OK;
}

typedef struct Slice {
    const uint64_t *keys;
    int64_t key_count, position;
} Slice;

static int compare_contents(const Slice *a, const Slice *b)
{
    for (int64_t i = 0; i < a->key_count; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static int compare_slices(const void *left, const void *right)
{
    const Slice *a = left;
    const Slice *b = right;
    int order = compare_contents(a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

/* By contents, and equal ones by position. */
static const Slice *sort_slices(Arena *arena, const Tensor *x)
{
    int64_t length = x->dims[1];
    int64_t inner = x->dims[2];
    int64_t size = x->dims[0] * inner;
    Slice *slices = ARENA_ARRAY(arena, Slice, length);
    uint64_t *keys = ARENA_ARRAY(arena, uint64_t, length * size);
    for (int64_t i = 0; i < length; i++) {
        slices[i] = (Slice){keys + i * size, size, i};
        for (int64_t outer = 0; outer * inner < size; outer++)
            load_keys((Span){x, (outer * length + i) * inner, 1, inner}, keys + i * size + outer * inner);
    }
    qsort(slices, (size_t)length, sizeof(Slice), compare_slices);
    return slices;
}

static void output_integers(const KernelCall *call, int index, const int64_t *values, int64_t count)
{
    if (call_output(call, index))
        store_integers(whole_span(size_output(call, index, count)), values);
}

Status run_unique(const KernelCall *call)
{
    Tensor x = around_axis(call);
    int64_t length = x.dims[1];
    const Slice *sorted = sort_slices(call->scratch, &x);
    int64_t *first_equal = ARENA_ARRAY(call->scratch, int64_t, length); /* by position */
    for (int64_t i = 0; i < length; i++) {
        bool repeats = i > 0 && compare_contents(&sorted[i - 1], &sorted[i]) == 0;
        first_equal[sorted[i].position] = repeats ? first_equal[sorted[i - 1].position] : sorted[i].position;
    }
    int64_t *firsts = ARENA_ARRAY(call->scratch, int64_t, length);
    int64_t *inverse = ARENA_ARRAY(call->scratch, int64_t, length);
    int64_t *counts = ARENA_ARRAY(call->scratch, int64_t, length);
    int64_t unique = 0;
    for (int64_t i = 0; i < length; i++) {
        int64_t position = call->op->optional_axis.sorted ? sorted[i].position : i;
        if (first_equal[position] == position) {
            inverse[position] = unique;
            firsts[unique++] = position;
        }
        inverse[position] = inverse[first_equal[position]];
        counts[inverse[position]]++;
    }
    keep_slices(call, &x, (AxisMap){firsts, unique});
    output_integers(call, UNIQUE_OUT_FIRSTS, firsts, unique);
    output_integers(call, UNIQUE_OUT_INVERSE, inverse, length);
    output_integers(call, UNIQUE_OUT_COUNTS, counts, unique);
    return STATUS_OK;
}
