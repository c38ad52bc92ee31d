/* Non-maximum suppression, in float32 as the runtimes do it, since a last bit can decide a comparison. */
#include <math.h>
#include <stdlib.h>

#include "base/vector.h"
#include "kernels/cpu/general.h"
#include "kernels/cpu/ranking.h"

typedef struct Box {
    float low[2], high[2];
} Box;

typedef struct Detection {
    int64_t sample, label, box;
    float score;
} Detection;

typedef struct Suppressor {
    Arena *arena;
    Tensor scores; /* [samples, labels, boxes] */
    const Box *boxes;
    int64_t most_candidates, most_kept; /* for one label of one sample */
    bool has_score_threshold;
    float score_threshold, overlap_threshold;
    float decay;  /* of an overlap threshold above one half, for each box that is kept */
    float margin; /* 1 where corners name pixels, so that both belong to the box */
    uint64_t *keys;
    int64_t *candidates;
    VECTOR(Detection) kept;
} Suppressor;

/* 0 when the corners are the wrong way round. */
static float box_area(Box box, float margin)
{
    if (box.high[0] < box.low[0] || box.high[1] < box.low[1])
        return 0;
    return (box.high[0] - box.low[0] + margin) * (box.high[1] - box.low[1] + margin);
}

static float overlap(const Box *a, const Box *b, float margin)
{
    Box common;
    for (int axis = 0; axis < 2; axis++) {
        common.low[axis] = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        common.high[axis] = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
    }
    float shared = box_area(common, margin);
    return shared > 0 ? shared / (box_area(*a, margin) + box_area(*b, margin) - shared) : 0;
}

static Suppressor start_suppressor(const KernelCall *call)
{
    Suppressor state = {call->scratch,
                        converted(call, &call->inputs[NMS_SCORES], DTYPE_F32),
                        converted(call, &call->inputs[NMS_BOXES], DTYPE_F32).data,
                        INT64_MAX,
                        INT64_MAX,
                        .decay = 1};
    if (tensor_count(&state.scores) == 0) /* the other dims may still be huge */
        state.scores = (Tensor){DTYPE_F32, 3};
    state.keys = ARENA_ARRAY(call->scratch, uint64_t, state.scores.dims[2]);
    state.candidates = ARENA_ARRAY(call->scratch, int64_t, state.scores.dims[2]);
    return state;
}

/* Appends what is kept of one label, from the highest score down. */
static void suppress(Suppressor *state, int64_t sample, int64_t label)
{
    int64_t count = state->scores.dims[2];
    int64_t offset = (sample * state->scores.dims[1] + label) * count;
    const float *scores = (const float *)state->scores.data + offset;
    const Box *boxes = state->boxes + sample * count;
    load_keys((Span){&state->scores, offset, 1, count}, state->keys);
    Ranking ranking = {state->keys, state->candidates};
    for (int64_t box = 0; box < count; box++)
        if (!state->has_score_threshold || scores[box] > state->score_threshold)
            ranking.indices[ranking.count++] = box;
    ranking_start(&ranking);
    size_t first = state->kept.count;
    float threshold = state->overlap_threshold;
    int64_t tries = smaller(ranking.count, state->most_candidates);
    for (; tries > 0 && (int64_t)(state->kept.count - first) < state->most_kept; tries--) {
        int64_t box = ranking_take(&ranking);
        bool is_covered = false;
        for (size_t i = first; i < state->kept.count && !is_covered; i++)
            is_covered = overlap(&boxes[box], &boxes[state->kept.items[i].box], state->margin) > threshold;
        if (is_covered)
            continue;
        VECTOR_PUSH(state->arena, &state->kept, (Detection){sample, label, box, scores[box]});
        if (threshold > 0.5F)
            threshold *= state->decay;
    }
}

/* ONNX gives any two opposite corners, or a centre and a size. */
static const Box *order_corners(const KernelCall *call, const Box *given)
{
    int64_t count = tensor_count(&call->inputs[NMS_BOXES]) / 4;
    bool centered = call->op->suppression.center_point_box;
    Box *boxes = ARENA_ARRAY(call->scratch, Box, count);
    for (int64_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 2; axis++) {
            float first = given[i].low[axis];
            float second = given[i].high[axis];
            boxes[i].low[axis] = centered ? first - second / 2 : fminf(first, second);
            boxes[i].high[axis] = centered ? first + second / 2 : fmaxf(first, second);
        }
    }
    return boxes;
}

static bool has_element(const KernelCall *call, int operand)
{
    return call_input(call, operand) && tensor_count(&call->inputs[operand]) > 0;
}

Status run_non_max_suppression(const KernelCall *call)
{
    Suppressor state = start_suppressor(call);
    state.boxes = order_corners(call, state.boxes);
    state.most_kept = has_element(call, NMS_MOST_KEPT) ? tensor_get_int(&call->inputs[NMS_MOST_KEPT], 0) : 0;
    state.overlap_threshold =
        has_element(call, NMS_OVERLAP_THRESHOLD) ? (float)tensor_get_float(&call->inputs[NMS_OVERLAP_THRESHOLD], 0) : 0;
    state.has_score_threshold = has_element(call, NMS_SCORE_THRESHOLD);
    state.score_threshold =
        has_element(call, NMS_SCORE_THRESHOLD) ? (float)tensor_get_float(&call->inputs[NMS_SCORE_THRESHOLD], 0) : 0;
    if (!(state.overlap_threshold >= 0 && state.overlap_threshold <= 1))
        return FAIL(call->diag, STATUS_REJECTED, "the overlap threshold is not within 0 to 1");
    for (int64_t sample = 0; sample < state.scores.dims[0]; sample++)
        for (int64_t label = 0; label < state.scores.dims[1]; label++)
            suppress(&state, sample, label);
    int64_t *rows = size_output(call, 0, (int64_t)state.kept.count)->data;
    for (size_t i = 0; i < state.kept.count; i++) {
        rows[3 * i] = state.kept.items[i].sample;
        rows[3 * i + 1] = state.kept.items[i].label;
        rows[3 * i + 2] = state.kept.items[i].box;
    }
    return STATUS_OK;
}

static int compare_scores(const Detection *a, const Detection *b)
{
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->label != b->label ? (a->label > b->label) - (a->label < b->label) : (a->box > b->box) - (a->box < b->box);
}

static int by_score(const void *left, const void *right)
{
    return compare_scores(left, right);
}

static int by_label(const void *left, const void *right)
{
    const Detection *a = left;
    const Detection *b = right;
    return a->label != b->label ? (a->label > b->label) - (a->label < b->label) : compare_scores(a, b);
}

/* Keeps the |most| best detections from |first| on, still in the order of their labels. */
static void keep_best(Suppressor *state, size_t first, int64_t most)
{
    if (most < 0 || state->kept.count - first <= (size_t)most)
        return;
    qsort(state->kept.items + first, state->kept.count - first, sizeof(Detection), by_score);
    qsort(state->kept.items + first, (size_t)most, sizeof(Detection), by_label);
    state->kept.count = first + (size_t)most;
}

static void output_detections(const KernelCall *call, const Suppressor *state)
{
    int64_t count = (int64_t)state->kept.count;
    const Tensor *rows = size_output(call, 0, count);
    const Tensor *indices = size_output(call, NMS_OUT_INDICES, count);
    for (int64_t i = 0; i < count; i++) {
        const Detection *found = &state->kept.items[i];
        int64_t index = found->sample * state->scores.dims[2] + found->box;
        double row[6] = {(double)found->label, found->score};
        load_reals((Span){&call->inputs[NMS_BOXES], 4 * index, 1, 4}, row + 2);
        store_reals((Span){rows, 6 * i, 1, 6}, row);
        if (indices)
            tensor_set_int(indices, i, index);
    }
}

Status run_multiclass_nms(const KernelCall *call)
{
    const MulticlassNmsParams *params = &call->op->multiclass_nms;
    Suppressor state = start_suppressor(call);
    state.most_candidates = params->nms_top_k < 0 ? INT64_MAX : params->nms_top_k;
    state.has_score_threshold = true;
    state.score_threshold = params->score_threshold;
    state.overlap_threshold = params->nms_threshold;
    state.decay = fminf(params->nms_eta, 1);
    state.margin = params->normalized ? 0 : 1;
    const Tensor *counts = size_output(call, NMS_OUT_COUNTS, call->inputs[NMS_SCORES].dims[0]);
    if (counts)
        zero_span(whole_span(counts));
    for (int64_t sample = 0; sample < state.scores.dims[0]; sample++) {
        size_t first = state.kept.count;
        for (int64_t label = 0; label < state.scores.dims[1]; label++)
            if (label != params->background_label)
                suppress(&state, sample, label);
        keep_best(&state, first, params->keep_top_k);
        if (counts)
            tensor_set_int(counts, sample, (int64_t)(state.kept.count - first));
    }
    output_detections(call, &state);
    return STATUS_OK;
}
