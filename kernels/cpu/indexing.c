/* Operands that name positions: gathers, scatters and sequence lengths. */
#include <inttypes.h>

#include "kernels/cpu/general.h"

static int64_t *load_indices(const KernelCall *call)
{
    Span all = whole_span(&call->inputs[GATHER_INDICES]);
    int64_t *indices = arena_buffer(call->scratch, (size_t)all.count * sizeof(int64_t));
    load_integers(all, indices);
    return indices;
}

/* Makes |index| count from the front. */
static Status check_index(Diag *diag, int64_t length, int64_t *index)
{
    if (*index < -length || *index >= length)
        return FAIL(diag, STATUS_REJECTED, "index %" PRId64 " is out of range for an axis of %" PRId64, *index, length);
    if (*index < 0)
        *index += length;
    return STATUS_OK;
}

Status load_lengths(const KernelCall *call, int operand, int64_t count, int64_t most, const int64_t **lengths)
{
    int64_t *loaded = ARENA_ARRAY(call->scratch, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        loaded[i] = call_input(call, operand) ? tensor_get_int(&call->inputs[operand], i) : most;
        if (loaded[i] < 0 || loaded[i] > most)
            return FAIL(call->diag, STATUS_REJECTED, "sequence length %" PRId64 " is not within 0 to %" PRId64,
                        loaded[i], most);
    }
    *lengths = loaded;
    return STATUS_OK;
}

Status run_gather(const KernelCall *call)
{
    const Tensor *x = &call->inputs[GATHER_X];
    int axis = axis_index(call->op->along.axis, x->rank);
    int64_t *indices = load_indices(call);
    AxisMap maps[MAX_RANK] = {0};
    maps[axis] = (AxisMap){indices, tensor_count(&call->inputs[GATHER_INDICES])};
    for (int64_t i = 0; i < maps[axis].length; i++)
        TRY(check_index(call->diag, x->dims[axis], &indices[i]));
    copy_mapped(call, x, maps, NULL, &call->outputs[0]);
    return STATUS_OK;
}

/* The parts of x that the indices name, in order. Part i is |length| elements from element starts[i] * length. */
typedef struct Parts {
    int64_t *starts;
    int64_t count, length;
} Parts;

static Status locate_elements(const KernelCall *call, int64_t listed_axis, Parts *parts)
{
    const Tensor *x = &call->inputs[GATHER_X];
    const Tensor *indices = &call->inputs[GATHER_INDICES];
    int axis = axis_index(listed_axis, x->rank);
    int64_t strides[MAX_RANK];
    dense_strides(x, strides);
    *parts = (Parts){load_indices(call), tensor_count(indices), 1};
    Walk walk = WALK_START;
    for (int i = 0; i < x->rank; i++) {
        if (i != axis && indices->dims[i] > x->dims[i] && parts->count)
            return FAIL(call->diag, STATUS_REJECTED, "the indices are longer than the data along axis %d", i);
        walk_append(&walk, indices->dims[i], i == axis ? 0 : strides[i], 0, 0);
    }
    for (Cursor at = cursor_start(&walk, 0, parts->count, INT64_MAX); at.count; cursor_advance(&at)) {
        Span run = cursor_span(&at, 0, x);
        for (int64_t i = 0; i < at.count; i++) {
            int64_t *start = &parts->starts[at.index + i];
            TRY(check_index(call->diag, x->dims[axis], start));
            *start = run.offset + i * run.stride + *start * strides[axis];
        }
    }
    return STATUS_OK;
}

static Status locate_slices(const KernelCall *call, int batch_dims, Parts *parts)
{
    const Tensor *x = &call->inputs[GATHER_X];
    const Tensor *indices = &call->inputs[GATHER_INDICES];
    int depth = (int)indices->dims[indices->rank - 1];
    int64_t *tuples = load_indices(call);
    int64_t per_batch = tensor_span(indices, batch_dims, indices->rank - 1);
    parts->count = tensor_span(indices, 0, indices->rank - 1);
    parts->length = tensor_span(x, batch_dims + depth, x->rank);
    parts->starts = ARENA_ARRAY(call->scratch, int64_t, parts->count);
    for (int64_t i = 0; i < parts->count; i++) {
        parts->starts[i] = i / per_batch;
        for (int j = 0; j < depth; j++) {
            TRY(check_index(call->diag, x->dims[batch_dims + j], &tuples[i * depth + j]));
            parts->starts[i] = parts->starts[i] * x->dims[batch_dims + j] + tuples[i * depth + j];
        }
    }
    return STATUS_OK;
}

static void gather_parts(const KernelCall *call, const Parts *parts)
{
    const Tensor *x = &call->inputs[GATHER_X];
    Tensor table = reshaped(x, (int64_t[]){tensor_count(x) / parts->length, parts->length}, 2);
    copy_mapped(call, &table, (AxisMap[MAX_RANK]){{parts->starts, parts->count}}, NULL, &call->outputs[0]);
}

/* In order, so that the last of several updates to one element wins. */
static void scatter_parts(const KernelCall *call, const Parts *parts)
{
    static const OpKind reductions[] = {
        [SCATTER_ADD] = OP_ADD, [SCATTER_MUL] = OP_MUL, [SCATTER_MAX] = OP_MAX, [SCATTER_MIN] = OP_MIN};
    ScatterReduction reduction = call->op->scatter.reduction;
    copy_span(whole_span(&call->outputs[0]), whole_span(&call->inputs[SCATTER_X]));
    for (int64_t i = 0; i < parts->count; i++) {
        Span target = {&call->outputs[0], parts->starts[i] * parts->length, 1, parts->length};
        Span update = {&call->inputs[SCATTER_UPDATES], i * parts->length, 1, parts->length};
        if (reduction == SCATTER_REPLACE)
            copy_span(target, update);
        else
            combine_spans(reductions[reduction], target, update);
    }
}

Status run_gather_elements(const KernelCall *call)
{
    Parts parts;
    TRY(locate_elements(call, call->op->along.axis, &parts));
    gather_parts(call, &parts);
    return STATUS_OK;
}

Status run_gather_nd(const KernelCall *call)
{
    Parts parts;
    TRY(locate_slices(call, (int)call->op->gather_nd.batch_dims, &parts));
    gather_parts(call, &parts);
    return STATUS_OK;
}

Status run_scatter_elements(const KernelCall *call)
{
    Parts parts;
    TRY(locate_elements(call, call->op->scatter.axis, &parts));
    scatter_parts(call, &parts);
    return STATUS_OK;
}

Status run_scatter_nd(const KernelCall *call)
{
    Parts parts;
    TRY(locate_slices(call, 0, &parts));
    scatter_parts(call, &parts);
    return STATUS_OK;
}
