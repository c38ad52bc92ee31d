#include "verify/size_search.h"

#include <math.h>
#include <string.h>

#include "verify/batch_trial.h"

enum {
    REDRAWS = 8, /* of integers that the model refused */
    BRIEF_REPAIR_RUNS = 16,
    BRIEF_REPAIR_GROWTH = 4,
};

#define BRIEF_REPAIR_WORK 4e7
#define MAX_TRIAL_WORK 6e10

SizeSearch search_create(Arena *arena, Diag *diag, Comparer *comparer)
{
    bool *telling = ARENA_ARRAY(arena, bool, graph_output_count(comparer->pairing->first->graph));
    return (SizeSearch){arena, diag, comparer, .verdict = TRIAL_INVALID, .telling = telling};
}

void search_enter(SizeSearch *search, const InputSpace *space)
{
    search->space = space;
    search->anchors.count = 0;
    search->tried = (Table){0};
    const VerifyOptions *options = search->comparer->options;
    search->repairer = repairer_create(search->arena, space,
                                       (ExecOptions){.threads = options->threads, .progress = options->progress});
}

void search_refine(SizeSearch *search, const InputSpace *space)
{
    for (size_t i = 0; i < search->anchors.count; i++) {
        Sizes sizes = wish_uniform(search->arena, space, 1).sizes;
        space_transfer(search->space, search->anchors.items[i], space, sizes);
        search->anchors.items[i] = sizes;
    }
    size_t count = search->anchors.count;
    search_enter(search, space);
    search->anchors.count = count;
}

bool search_is_done(const SizeSearch *search)
{
    return search->status != STATUS_OK || search->verdict == TRIAL_DIFFERED || search->verdict == TRIAL_UNSUPPORTED;
}

/* Smaller inputs save little: the weights are read and the nodes are run all the same. */
double search_predict_work(const SizeSearch *search, const int64_t *sizes)
{
    double ratio = search->work > 0 ? space_count_elements(search->space, sizes) / search->elements : 1;
    return search->work * (ratio > 1 ? ratio : (1 + ratio) / 2);
}

static const char *describe_trial(const SizeSearch *search, const int64_t *sizes, DrawStyle style, const Datum *inputs)
{
    static const char *const float_names[FLOAT_RANGES] = {"", ", large values", ", positive values", ", small values",
                                                          ", negative values"};
    Arena *arena = search->comparer->result_arena;
    const InputSpace *space = search->space;
    const char *what = space->chose_ranks || !space->unknowns.count ? inputs_print(search->arena, space->model, inputs)
                                                                    : sizes_print(search->arena, space, sizes);
    if (style.threshold != 0)
        return arena_printf(arena, "%s, values around %g", what, style.threshold);
    return arena_printf(arena, "%s%s%s", what, float_names[style.floats], style.overrides ? ", other defaults" : "");
}

static void note_agreement(SizeSearch *search, Sizes sizes, const Trial *trial)
{
    const InputSpace *space = search->space;
    search->verdict = TRIAL_AGREED;
    search->suspicious |= trial->suspicious;
    for (int i = 0; trial->outputs && i < graph_output_count(space->model->graph); i++) {
        if (!search->telling[i] && !datum_is_flat(&trial->outputs[i])) {
            search->telling[i] = true;
            search->telling_count++;
        }
    }
    if (search->work == 0) {
        search->work = trial->work + 1;
        search->elements = space_count_elements(space, sizes);
    }
    bool is_empty = false;
    for (size_t i = 0; i < space->unknowns.count; i++)
        is_empty |= sizes[i] == 0 && !space->unknowns.items[i].is_element && !space->unknowns.items[i].is_given;
    if (!is_empty)
        VECTOR_PUSH(search->arena, &search->anchors, sizes_copy(search->arena, space, sizes));
}

bool search_try(SizeSearch *search, Sizes sizes, DrawStyle style)
{
    VerifyResult *result = search->comparer->result;
    if (search_is_done(search))
        return false;
    Arena *arena = arena_create(search->arena);
    Datum *inputs = ARENA_ARRAY(arena, Datum, search->space->input_count);
    Trial trial = {TRIAL_INVALID, "the inputs would take too much memory"};
    style.seed = search->draws++;
    if (draw_inputs(arena, search->space, sizes, style, inputs)) {
        if (search->comparer->options->batch_axes)
            search->comparer->batch = batch_trial_draw(arena, search->comparer, search->space, sizes, style, inputs);
        search->status = comparer_run_trial(search->comparer, arena, search->diag, inputs, &trial);
    }
    bool agreed = search->status == STATUS_OK && trial.verdict == TRIAL_AGREED;
    Samples *samples = search->comparer->options->samples;
    if (agreed && samples && trial.outputs)
        samples->list.items[samples->list.count - 1].is_extreme = style.floats == FLOATS_LARGE || style.threshold != 0;
    if (agreed) {
        note_agreement(search, sizes, &trial);
        VECTOR_PUSH(search->comparer->result_arena, &result->trials, describe_trial(search, sizes, style, inputs));
    } else if (search->status == STATUS_OK && (trial.verdict != TRIAL_INVALID || !search->reason)) {
        if (trial.reason)
            search->reason = arena_printf(search->arena, "with %s: %s",
                                          inputs_print(arena, search->space->model, inputs), trial.reason);
        if (trial.verdict != TRIAL_INVALID)
            search->verdict = trial.verdict;
    }
    arena_destroy(arena);
    return agreed;
}

static bool draws_integers(const InputSpace *space)
{
    for (int i = 0; i < space->input_count; i++) {
        const InputSlot *slot = &space->inputs[i];
        if (!(slot->given && slot->given->has_data) && !slot->value->fallback &&
            (!dtype_is_float(slot->meta.dtype) || slot->role.kind != ROLE_DATA))
            return true;
    }
    return false;
}

/* In case the elements are at fault, and not the sizes. */
static bool redraw(SizeSearch *search, Sizes sizes)
{
    DrawStyle style = search->style;
    int redraws = draws_integers(search->space) ? REDRAWS : 0;
    for (int i = 0; i < redraws; i++) {
        style.integers = (IntegerRange)((i + 1) % INTEGER_RANGES);
        style.floats = i < INTEGER_RANGES ? search->style.floats : FLOATS_POSITIVE;
        if (search_try(search, sizes, style)) {
            search->style = style;
            return true;
        }
    }
    style.floats = FLOATS_POSITIVE;
    if (redraws || !search_try(search, sizes, style))
        return false;
    search->style = style;
    return true;
}

static bool is_new(SizeSearch *search, const int64_t *sizes, uint64_t salt)
{
    uint64_t hash = hash_bytes(salt, sizes, search->space->unknowns.count * sizeof *sizes);
    return hash_is_new(search->arena, &search->tried, hash);
}

bool search_try_new(SizeSearch *search, Sizes sizes)
{
    return is_new(search, sizes, 0) && search_try(search, sizes, search->style);
}

bool search_has_anchor(const SizeSearch *search, const int64_t *sizes)
{
    for (size_t i = 0; i < search->anchors.count; i++)
        if (memcmp(search->anchors.items[i], sizes, search->space->unknowns.count * sizeof *sizes) == 0)
            return true;
    return false;
}

static bool repair(SizeSearch *search, const Wish *wish, Sizes sizes, Effort effort)
{
    /* Once the models have been compared, other sizes are worth little more than another trial. */
    Allowance brief = {BRIEF_REPAIR_RUNS, search->work > 0 ? 2 * search->work + BRIEF_REPAIR_WORK : INFINITY,
                       BRIEF_REPAIR_GROWTH};
    Status status = repair_sizes(&search->repairer, search->diag, wish, search->style,
                                 effort == EFFORT_BRIEF ? brief : full_allowance, sizes);
    if (status_is_fatal(status))
        search->status = status;
    return status == STATUS_OK;
}

bool search_pursue(SizeSearch *search, Wish wish, Effort effort)
{
    const InputSpace *space = search->space;
    Sizes sizes = search_is_done(search) ? NULL : solver_solve(search->arena, space, wish);
    if (!sizes && effort == EFFORT_FULL && !wish.goal && !search_is_done(search))
        sizes = sizes_copy(search->arena, space, wish.sizes);
    if (!sizes)
        return false;
    if (search_predict_work(search, sizes) > MAX_TRIAL_WORK + search->work)
        return false;
    if (search_has_anchor(search, sizes) || search_try_new(search, sizes))
        return true;
    if (effort == EFFORT_NONE || search_is_done(search) || !is_new(search, sizes, effort))
        return false;
    if (effort == EFFORT_FULL && redraw(search, sizes))
        return true;
    if (repair(search, &wish, sizes, effort))
        return search_has_anchor(search, sizes) || search_try_new(search, sizes);
    return effort == EFFORT_FULL && is_new(search, sizes, effort) && redraw(search, sizes);
}
