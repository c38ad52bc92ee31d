/* Operators that pick elements by their order. */
#include "kernels/cpu/ranking.h"

#include "kernels/cpu/general.h"

static bool is_better(const Ranking *ranking, int64_t a, int64_t b)
{
    return ranking->keys[a] != ranking->keys[b] ? ranking->keys[a] > ranking->keys[b] : a < b;
}

static void sift_down(Ranking *ranking, int64_t slot)
{
    int64_t *heap = ranking->indices;
    int64_t sinking = heap[slot];
    for (int64_t child = 2 * slot + 1; child < ranking->count; child = 2 * slot + 1) {
        if (child + 1 < ranking->count && is_better(ranking, heap[child + 1], heap[child]))
            child++;
        if (is_better(ranking, sinking, heap[child]))
            break;
        heap[slot] = heap[child];
        slot = child;
    }
    heap[slot] = sinking;
}

void ranking_start(Ranking *ranking)
{
    for (int64_t slot = ranking->count / 2 - 1; slot >= 0; slot--)
        sift_down(ranking, slot);
}

int64_t ranking_take(Ranking *ranking)
{
    int64_t best = ranking->indices[0];
    ranking->indices[0] = ranking->indices[--ranking->count];
    sift_down(ranking, 0);
    return best;
}

/* Works on each line of x, given as keys of which the greatest is the best. */
typedef struct Picker {
    const KernelCall *call;
    AxisSplit split;
    bool smallest;
    void (*pick)(const struct Picker *picker, int64_t line, Ranking candidates);
    uint64_t *keys;
    int64_t *indices; /* uninitialized */
} Picker;

static void pick_range(const void *context, int64_t begin, int64_t end, int worker)
{
    const Picker *picker = context;
    int64_t length = picker->split.length;
    uint64_t *keys = picker->keys + worker * length;
    for (int64_t line = begin; line < end; line++) {
        load_keys(line_span(&picker->call->inputs[0], picker->split, line), keys);
        for (int64_t i = 0; picker->smallest && i < length; i++)
            keys[i] = ~keys[i];
        picker->pick(picker, line, (Ranking){keys, picker->indices + worker * length, length});
    }
}

static Status pick_in_lines(Picker picker)
{
    if (picker.split.length == 0)
        return FAIL(picker.call->diag, STATUS_REJECTED, "the axis has no elements to choose from");
    picker.keys = worker_buffers(picker.call, picker.split.length, sizeof(uint64_t));
    picker.indices = worker_buffers(picker.call, picker.split.length, sizeof(int64_t));
    parallel_ranges(picker.call->threads, picker.split.outer * picker.split.inner, picker.split.length, pick_range,
                    &picker);
    return STATUS_OK;
}

static int64_t find_best(Ranking candidates, bool prefers_last)
{
    int64_t best = 0;
    for (int64_t i = 1; i < candidates.count; i++)
        if (candidates.keys[i] > candidates.keys[best] || (prefers_last && candidates.keys[i] == candidates.keys[best]))
            best = i;
    return best;
}

static void pick_index(const Picker *picker, int64_t line, Ranking candidates)
{
    tensor_set_int(picker->call->outputs, line, find_best(candidates, picker->call->op->arg.select_last_index));
}

Status run_arg(const KernelCall *call)
{
    AxisSplit split = split_at_axis(&call->inputs[0], call->op->arg.axis);
    return pick_in_lines((Picker){call, split, call->op->kind == OP_ARG_MIN, pick_index});
}

static void mark_best(const Picker *picker, int64_t line, Ranking candidates)
{
    Span result = line_span(picker->call->outputs, picker->split, line);
    zero_span(result);
    tensor_set_int(result.tensor, result.offset + find_best(candidates, false) * result.stride, 1);
}

Status run_hardmax(const KernelCall *call)
{
    return pick_in_lines((Picker){call, softmax_split(&call->op->softmax, &call->inputs[0]), false, mark_best});
}

/* Always sorted, which is one of the orders that an unsorted result may have. */
static void pick_top(const Picker *picker, int64_t line, Ranking candidates)
{
    const KernelCall *call = picker->call;
    Span source = line_span(&call->inputs[TOP_K_X], picker->split, line);
    Span result = line_span(&call->outputs[0], split_at_axis(&call->outputs[0], call->op->top_k.axis), line);
    const Tensor *indices = call_output(call, TOP_K_OUT_INDICES);
    for (int64_t i = 0; i < candidates.count; i++)
        candidates.indices[i] = i;
    ranking_start(&candidates);
    for (int64_t i = 0; i < result.count; i++) {
        int64_t best = ranking_take(&candidates);
        int64_t place = result.offset + i * result.stride;
        copy_span((Span){result.tensor, place, 1, 1},
                  (Span){source.tensor, source.offset + best * source.stride, 1, 1});
        if (indices)
            tensor_set_int(indices, place, best);
    }
}

Status run_top_k(const KernelCall *call)
{
    const TopKParams *params = &call->op->top_k;
    return pick_in_lines(
        (Picker){call, split_at_axis(&call->inputs[TOP_K_X], params->axis), !params->largest, pick_top});
}
