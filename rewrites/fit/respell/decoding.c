/* Operators that turn a model's scores into its answer: detections, and sequences of tags. */
#include <math.h>

#include "rewrites/fit/respell/respell.h"

static Value *whole_number(Expander *e, int64_t number)
{
    return literal_number(e, DTYPE_I64, (double)number);
}

static Value *take(Expander *e, Value *x, int64_t axis, Value *index)
{
    return APPLY(e, op_along(OP_GATHER, axis), x, index);
}

/* Gives the next state and, if the loop has one, a row of its second result. The values in a body have no metas yet. */
typedef void Step(Expander *body, Value *const *outer, Value *trip, Value *state, Value *results[2]);

/* A loop with one state, whose results are the last state and the rows of all trips. */
static Value **repeat(Expander *e, Value *trips, Value *state, Step *step, Value *const *outer, bool has_rows)
{
    Fitting *fitting = respelling_fitting(e);
    Value *operands[] = {trips, literal_number(e, DTYPE_BOOL, 1), state}, *inputs[COUNT_OF(operands)];
    Node *loop = node_create((Node *)respelled_node(e), &PLAIN(OP_LOOP), operands, COUNT_OF(operands), 1 + has_rows);
    Graph *graph = node_add_body(loop);
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = graph_add_input(graph, fitting_new_name(fitting));
    Expander *body = expander_create(fitting->arena, graph, fitting_namer(fitting));
    Value *results[3] = {APPLY(body, PLAIN(OP_IDENTITY), inputs[LOOP_CONDITION])};
    step(body, outer, inputs[LOOP_TRIPS], inputs[LOOP_CARRIED], &results[1]);
    graph_set_outputs(graph, results, 2 + has_rows);
    for (int i = 0; i < loop->output_count; i++)
        node_add_output(loop, i, fitting_new_name(fitting));
    analysis_infer_node(fitting->analysis, loop);
    return loop->outputs;
}

/* ---- Suppression by class ---- */

/* |scores| where they are among the |count| highest along the last axis, and else minus infinity. Of equal ones the
 * first wins. */
static Value *keep_highest(Expander *e, Value *scores, int64_t count)
{
    Value *kept = PAIR(e, OP_MIN, size_along(e, scores, -1), INT_VECTOR(e, count));
    Value **best = apply_op(e, (Op){OP_TOP_K, .top_k = {-1, true, true}}, (Value *[]){scores, kept}, 2, 2);
    Value *none = PAIR(e, OP_CONSTANT_OF_SHAPE, apply_shape(e, scores), scalar_like(e, -INFINITY, scores));
    return APPLY(e, ((Op){OP_SCATTER_ELEMENTS, .scatter = {-1}}), none, best[TOP_K_OUT_INDICES], best[TOP_K_OUT]);
}

/* These two give rows of sample, class and box, in that order and then by falling score. */

/* A box with its corners the wrong way round overlaps nothing, where NonMaxSuppression would turn it. */
static Value *suppress_areas(Expander *e, Value *scores)
{
    const MulticlassNmsParams *params = &e->op->multiclass_nms;
    Value *boxes = e->inputs[NMS_BOXES], *low = slice_between(e, boxes, 2, 0, 2);
    boxes = JOIN(e, 2, low, PAIR(e, OP_MAX, low, slice_between(e, boxes, 2, 2, 4)));
    if (params->nms_top_k >= 0)
        scores = keep_highest(e, scores, params->nms_top_k);
    return APPLY(e, PLAIN(OP_NON_MAX_SUPPRESSION), boxes, scores,
                 INT_VECTOR(e, params->keep_top_k >= 0 ? params->keep_top_k : INT32_MAX),
                 scalar_like(e, params->nms_threshold, scores), scalar_like(e, params->score_threshold, scores));
}

enum {
    LOW_CORNERS, /* [samples, classes, candidates, 2] */
    HIGH_CORNERS,
    AREAS,
    PLACES,
    OVERLAP_THRESHOLD
};

static Value *count_pixels(Expander *e, Value *low, Value *high)
{
    Value *sides = PAIR(e, OP_ADD, PAIR(e, OP_SUB, high, low), literal_number(e, DTYPE_F32, 1));
    sides = WHERE(e, PAIR(e, OP_LESS, high, low), literal_number(e, DTYPE_F32, 0), sides);
    return PAIR(e, OP_MUL, take(e, sides, 3, whole_number(e, 0)), take(e, sides, 3, whole_number(e, 1)));
}

static void suppress_later_ones(Expander *e, Value *const *outer, Value *trip, Value *is_left, Value *results[2])
{
    Value *place = add_unit_axes(e, trip, 0, 1);
    Value *shared = count_pixels(e, PAIR(e, OP_MAX, outer[LOW_CORNERS], take(e, outer[LOW_CORNERS], 2, place)),
                                 PAIR(e, OP_MIN, outer[HIGH_CORNERS], take(e, outer[HIGH_CORNERS], 2, place)));
    Value *both = PAIR(e, OP_SUB, PAIR(e, OP_ADD, outer[AREAS], take(e, outer[AREAS], 2, place)), shared);
    Value *overlaps = PAIR(e, OP_GREATER, PAIR(e, OP_DIV, shared, both), outer[OVERLAP_THRESHOLD]);
    Value *yields = PAIR(e, OP_AND, PAIR(e, OP_GREATER, outer[PLACES], trip), take(e, is_left, 2, place));
    results[0] = PAIR(e, OP_AND, is_left, APPLY(e, PLAIN(OP_NOT), PAIR(e, OP_AND, overlaps, yields)));
}

/* Where corners name pixels, a box is one larger but reaches no further. NonMaxSuppression has no such boxes, so a loop
 * takes the candidates of all classes in turn. */
static Value *suppress_pixels(Expander *e, Value *scores)
{
    const MulticlassNmsParams *params = &e->op->multiclass_nms;
    Value *threshold = scalar_like(e, params->score_threshold, scores);
    Value *counts =
        reduce_along(e, OP_REDUCE_SUM, cast_to(e, PAIR(e, OP_GREATER, scores, threshold), DTYPE_I64), 2, false);
    counts = JOIN(e, 0, PAIR(e, OP_RESHAPE, counts, INT_VECTOR(e, -1)), INT_VECTOR(e, 0));
    Value *most = reduce_along(e, OP_REDUCE_MAX, counts, 0, true);
    if (params->nms_top_k >= 0)
        most = PAIR(e, OP_MIN, most, INT_VECTOR(e, params->nms_top_k));
    Value **best = apply_op(e, (Op){OP_TOP_K, .top_k = {-1, true, true}}, (Value *[]){scores, most}, 2, 2);
    Value *samples = add_unit_axes(e, count_up_to(e, size_along(e, scores, 0)), 1, 2);
    Value *rows = PAIR(e, OP_ADD, best[TOP_K_OUT_INDICES], PAIR(e, OP_MUL, samples, size_along(e, scores, 2)));
    Value *boxes = take(e, APPLY(e, op_along(OP_FLATTEN, 2), e->inputs[NMS_BOXES]), 0, rows);
    Value *low = slice_between(e, boxes, 3, 0, 2), *high = slice_between(e, boxes, 3, 2, 4);
    Value *outer[] = {low, high, count_pixels(e, low, high), count_up_to(e, most),
                      scalar_like(e, params->nms_threshold, scores)};
    Value *is_left = repeat(e, PAIR(e, OP_SQUEEZE, most, INT_VECTOR(e, 0)),
                            PAIR(e, OP_GREATER, best[TOP_K_OUT], threshold), suppress_later_ones, outer, false)[0];
    Value *found = APPLY(e, TRANSPOSE(e, 1, 0), APPLY(e, PLAIN(OP_NON_ZERO), is_left));
    Value *indices = add_unit_axes(e, PAIR(e, OP_GATHER_ND, best[TOP_K_OUT_INDICES], found), 1, 1);
    return JOIN(e, 1, slice_between(e, found, 1, 0, 2), indices);
}

static Value *suppress_in_each_class(Expander *e)
{
    const MulticlassNmsParams *params = &e->op->multiclass_nms;
    Value *scores = e->inputs[NMS_SCORES];
    if (params->background_label >= 0) {
        Value *classes = add_unit_axes(e, count_up_to(e, size_along(e, scores, 1)), 1, 1);
        scores = WHERE(e, PAIR(e, OP_EQUAL, classes, whole_number(e, params->background_label)),
                       scalar_like(e, -INFINITY, scores), scores);
    }
    return params->normalized ? suppress_areas(e, scores) : suppress_pixels(e, scores);
}

/* A matrix with a row for each sample, which says whether each detection is of it. */
static Value *mark_samples(Expander *e, Value *found)
{
    Value *samples = add_unit_axes(e, count_up_to(e, size_along(e, e->inputs[NMS_SCORES], 0)), 1, 1);
    return PAIR(e, OP_EQUAL, samples, take(e, found, 1, whole_number(e, 0)));
}

static Value *keep_best_of_each_sample(Expander *e, Value *found)
{
    Value *scores = PAIR(e, OP_GATHER_ND, e->inputs[NMS_SCORES], found), *none = scalar_like(e, -INFINITY, scores);
    Value *best = keep_highest(e, WHERE(e, mark_samples(e, found), scores, none), e->op->multiclass_nms.keep_top_k);
    Value *marks = reduce_along(e, OP_REDUCE_SUM, cast_to(e, PAIR(e, OP_GREATER, best, none), DTYPE_I32), 0, false);
    Op compress = {OP_COMPRESS, .optional_axis = {.has_axis = true}};
    return APPLY(e, compress, found, cast_to(e, marks, DTYPE_BOOL));
}

static bool multiclass_nms(Expander *e)
{
    const MulticlassNmsParams *params = &e->op->multiclass_nms;
    Value *boxes = e->inputs[NMS_BOXES], *scores = e->inputs[NMS_SCORES];
    bool decays = params->nms_eta < 1 && params->nms_threshold > 0.5F;
    if (decays || !(params->nms_threshold >= 0 && params->nms_threshold <= 1) || scores->meta.dtype != DTYPE_F32)
        return false;
    Value *found = suppress_in_each_class(e);
    if (params->keep_top_k >= 0)
        found = keep_best_of_each_sample(e, found);
    Value *labels = cast_to(e, slice_between(e, found, 1, 1, 2), DTYPE_F32);
    Value *confidences = add_unit_axes(e, PAIR(e, OP_GATHER_ND, scores, found), 1, 1);
    Value *corners = PAIR(e, OP_GATHER_ND, boxes, take(e, found, 1, INT_VECTOR(e, 0, 2)));
    Value *first_boxes = PAIR(e, OP_MUL, slice_between(e, found, 1, 0, 1), size_along(e, scores, 2));
    set_output(e, NMS_OUT, JOIN(e, 1, labels, confidences, corners));
    set_output(e, NMS_OUT_INDICES, PAIR(e, OP_ADD, first_boxes, slice_between(e, found, 1, 2, 3)));
    set_output(e, NMS_OUT_COUNTS,
               reduce_along(e, OP_REDUCE_SUM, cast_to(e, mark_samples(e, found), DTYPE_I32), 1, false));
    return true;
}

/* ---- The best path through tags ---- */

enum {
    EMISSIONS,
    TRANSITIONS,
    LENGTHS, /* as a column */
    TAGS
};

/* The state is the score of the best path to each tag, and the row has the tag before. In the first trip, and past the
 * end of its sequence, a path stays where it is. */
static void extend_paths(Expander *e, Value *const *outer, Value *trip, Value *scores, Value *results[2])
{
    Value *totals = PAIR(e, OP_ADD, add_unit_axes(e, scores, 2, 1), outer[TRANSITIONS]);
    Value *extended =
        PAIR(e, OP_ADD, reduce_along(e, OP_REDUCE_MAX, totals, 1, false), take(e, outer[EMISSIONS], 1, trip));
    Value *moves =
        PAIR(e, OP_AND, PAIR(e, OP_GREATER, trip, whole_number(e, 0)), PAIR(e, OP_LESS, trip, outer[LENGTHS]));
    results[0] = WHERE(e, moves, extended, scores);
    results[1] = WHERE(e, moves, APPLY(e, ((Op){OP_ARG_MAX, .arg = {1}}), totals), outer[TAGS]);
}

static void trace_back(Expander *e, Value *const *history, Value *trip, Value *tags, Value *results[2])
{
    Value *earlier = take(e, history[0], 0, PAIR(e, OP_SUB, whole_number(e, -1), trip));
    results[0] = APPLY(e, op_along(OP_GATHER_ELEMENTS, 1), earlier, tags);
    results[1] = PAIR(e, OP_SQUEEZE, tags, INT_VECTOR(e, 1));
}

static bool viterbi(Expander *e)
{
    Value *emissions = e->inputs[VITERBI_EMISSIONS], *transitions = e->inputs[VITERBI_TRANSITIONS];
    Value *lengths = cast_to(e, e->inputs[VITERBI_LENGTHS], DTYPE_I64), *column = add_unit_axes(e, lengths, 1, 1);
    Value *longest = reduce_along(e, OP_REDUCE_MAX, JOIN(e, 0, lengths, INT_VECTOR(e, 0)), 0, true);
    Value *trips = PAIR(e, OP_SQUEEZE, PAIR(e, OP_MAX, longest, INT_VECTOR(e, 1)), INT_VECTOR(e, 0));
    Value *scores = take(e, emissions, 1, whole_number(e, 0));
    if (e->op->viterbi.has_boundary_tags)
        scores = PAIR(e, OP_ADD, scores, take(e, transitions, 0, whole_number(e, -1)));
    Value *outer[] = {emissions, transitions, column, count_up_to(e, size_along(e, emissions, 2))};
    Value **forward = repeat(e, trips, scores, extend_paths, outer, true);
    scores = forward[0];
    if (e->op->viterbi.has_boundary_tags)
        scores = WHERE(e, PAIR(e, OP_GREATER, column, whole_number(e, 0)),
                       PAIR(e, OP_ADD, scores, take(e, transitions, 0, whole_number(e, -2))), scores);
    set_output(e, VITERBI_OUT, reduce_along(e, OP_REDUCE_MAX, scores, 1, false));

    Value *last_tags = APPLY(e, ((Op){OP_ARG_MAX, .arg = {1, .keepdims = true}}), scores);
    Value *backwards = repeat(e, trips, last_tags, trace_back, &forward[1], true)[1];
    Value *steps = count_up_to(e, longest);
    Value *paths = APPLY(e, TRANSPOSE(e, 1, 0), take(e, backwards, 0, PAIR(e, OP_SUB, whole_number(e, -1), steps)));
    set_output(e, VITERBI_OUT_PATHS, WHERE(e, PAIR(e, OP_LESS, steps, column), paths, whole_number(e, 0)));
    return true;
}

const Respelling decoding_respellings[] = {
    {OP_MULTICLASS_NMS, multiclass_nms},
    {OP_VITERBI, viterbi},
    {0},
};
