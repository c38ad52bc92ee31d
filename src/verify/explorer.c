#include "verify/explorer.h"

#include <math.h>
#include <string.h>

enum {
    REDRAWS = 8, /* of integers that the model refused */
    BRIEF_REPAIR_RUNS = 16,
    BRIEF_REPAIR_GROWTH = 4,
};

#define BRIEF_REPAIR_WORK 4e7
#define MAX_TRIAL_WORK 6e10

Explorer explorer_create(Arena *arena, Diag *diag, Comparer *comparer)
{
    bool *telling = ARENA_ARRAY(arena, bool, graph_output_count(comparer->pairing->first->graph));
    return (Explorer){arena, diag, comparer, .verdict = TRIAL_INVALID, .telling = telling};
}

void explorer_enter(Explorer *explorer, const InputSpace *space)
{
    explorer->space = space;
    explorer->anchors.count = 0;
    explorer->tried = (Table){0};
    const VerifyOptions *options = explorer->comparer->options;
    explorer->mender = mender_create(explorer->arena, space,
                                     (ExecOptions){.threads = options->threads, .progress = options->progress});
}

void explorer_refine(Explorer *explorer, const InputSpace *space)
{
    for (size_t i = 0; i < explorer->anchors.count; i++) {
        Sizes sizes = wish_uniform(explorer->arena, space, 1).sizes;
        space_transfer(explorer->space, explorer->anchors.items[i], space, sizes);
        explorer->anchors.items[i] = sizes;
    }
    size_t count = explorer->anchors.count;
    explorer_enter(explorer, space);
    explorer->anchors.count = count;
}

bool explorer_is_done(const Explorer *explorer)
{
    return explorer->status != STATUS_OK || explorer->verdict == TRIAL_DIFFERED ||
           explorer->verdict == TRIAL_UNSUPPORTED;
}

/* Smaller inputs save little: the weights are read and the nodes are run all the same. */
double explorer_predict_work(const Explorer *explorer, const int64_t *sizes)
{
    double ratio = explorer->work > 0 ? space_count_elements(explorer->space, sizes) / explorer->elements : 1;
    return explorer->work * (ratio > 1 ? ratio : (1 + ratio) / 2);
}

static const char *describe_trial(const Explorer *explorer, const int64_t *sizes, DrawStyle style, const Datum *inputs)
{
    static const char *const float_names[FLOAT_RANGES] = {"", ", large values", ", positive values", ", small values",
                                                          ", negative values"};
    Arena *arena = explorer->comparer->result_arena;
    const InputSpace *space = explorer->space;
    const char *what = space->chose_ranks || !space->unknowns.count
                           ? inputs_print(explorer->arena, space->model, inputs)
                           : sizes_print(explorer->arena, space, sizes);
    if (style.threshold != 0)
        return arena_printf(arena, "%s, values around %g", what, style.threshold);
    return arena_printf(arena, "%s%s%s", what, float_names[style.floats], style.overrides ? ", other defaults" : "");
}

static void note_agreement(Explorer *explorer, Sizes sizes, const Trial *trial)
{
    const InputSpace *space = explorer->space;
    explorer->verdict = TRIAL_AGREED;
    explorer->suspicious |= trial->suspicious;
    for (int i = 0; trial->outputs && i < graph_output_count(space->model->graph); i++) {
        if (!explorer->telling[i] && !datum_is_flat(&trial->outputs[i])) {
            explorer->telling[i] = true;
            explorer->telling_count++;
        }
    }
    if (explorer->work == 0) {
        explorer->work = trial->work + 1;
        explorer->elements = space_count_elements(space, sizes);
    }
    bool is_empty = false;
    for (size_t i = 0; i < space->unknowns.count; i++)
        is_empty |= sizes[i] == 0 && !space->unknowns.items[i].is_element && !space->unknowns.items[i].is_given;
    if (!is_empty)
        VECTOR_PUSH(explorer->arena, &explorer->anchors, sizes_copy(explorer->arena, space, sizes));
}

bool explorer_try(Explorer *explorer, Sizes sizes, DrawStyle style)
{
    VerifyResult *result = explorer->comparer->result;
    if (explorer_is_done(explorer))
        return false;
    Arena *arena = arena_create(explorer->arena);
    Datum *inputs = ARENA_ARRAY(arena, Datum, explorer->space->input_count);
    Trial trial = {TRIAL_INVALID, "the inputs would take too much memory"};
    style.seed = explorer->draws++;
    if (draw_inputs(arena, explorer->space, sizes, style, inputs))
        explorer->status = comparer_run_trial(explorer->comparer, arena, explorer->diag, inputs, &trial);
    bool agreed = explorer->status == STATUS_OK && trial.verdict == TRIAL_AGREED;
    if (agreed) {
        note_agreement(explorer, sizes, &trial);
        VECTOR_PUSH(explorer->comparer->result_arena, &result->trials, describe_trial(explorer, sizes, style, inputs));
    } else if (explorer->status == STATUS_OK && (trial.verdict != TRIAL_INVALID || !explorer->reason)) {
        if (trial.reason)
            explorer->reason = arena_printf(explorer->arena, "with %s: %s",
                                            inputs_print(arena, explorer->space->model, inputs), trial.reason);
        if (trial.verdict != TRIAL_INVALID)
            explorer->verdict = trial.verdict;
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
static bool redraw(Explorer *explorer, Sizes sizes)
{
    DrawStyle style = explorer->style;
    int redraws = draws_integers(explorer->space) ? REDRAWS : 0;
    for (int i = 0; i < redraws; i++) {
        style.integers = (IntegerRange)((i + 1) % INTEGER_RANGES);
        style.floats = i < INTEGER_RANGES ? explorer->style.floats : FLOATS_POSITIVE;
        if (explorer_try(explorer, sizes, style)) {
            explorer->style = style;
            return true;
        }
    }
    style.floats = FLOATS_POSITIVE;
    if (redraws || !explorer_try(explorer, sizes, style))
        return false;
    explorer->style = style;
    return true;
}

static bool is_new(Explorer *explorer, const int64_t *sizes, uint64_t salt)
{
    uint64_t hash = hash_bytes(salt, sizes, explorer->space->unknowns.count * sizeof *sizes);
    return hash_is_new(explorer->arena, &explorer->tried, hash);
}

bool explorer_try_new(Explorer *explorer, Sizes sizes)
{
    return is_new(explorer, sizes, 0) && explorer_try(explorer, sizes, explorer->style);
}

bool explorer_has_anchor(const Explorer *explorer, const int64_t *sizes)
{
    for (size_t i = 0; i < explorer->anchors.count; i++)
        if (memcmp(explorer->anchors.items[i], sizes, explorer->space->unknowns.count * sizeof *sizes) == 0)
            return true;
    return false;
}

static bool repair(Explorer *explorer, const Wish *wish, Sizes sizes, Effort effort)
{
    /* Once the models have been compared, other sizes are worth little more than another trial. */
    Allowance brief = {BRIEF_REPAIR_RUNS, explorer->work > 0 ? 2 * explorer->work + BRIEF_REPAIR_WORK : INFINITY,
                       BRIEF_REPAIR_GROWTH};
    Status status = repair_sizes(&explorer->mender, explorer->diag, wish, explorer->style,
                                 effort == EFFORT_BRIEF ? brief : full_allowance, sizes);
    if (status_is_fatal(status))
        explorer->status = status;
    return status == STATUS_OK;
}

bool explorer_pursue(Explorer *explorer, Wish wish, Effort effort)
{
    const InputSpace *space = explorer->space;
    Sizes sizes = explorer_is_done(explorer) ? NULL : solver_solve(explorer->arena, space, wish);
    if (!sizes && effort == EFFORT_FULL && !wish.goal && !explorer_is_done(explorer))
        sizes = sizes_copy(explorer->arena, space, wish.sizes);
    if (!sizes)
        return false;
    if (explorer_predict_work(explorer, sizes) > MAX_TRIAL_WORK + explorer->work)
        return false;
    if (explorer_has_anchor(explorer, sizes) || explorer_try_new(explorer, sizes))
        return true;
    if (effort == EFFORT_NONE || explorer_is_done(explorer) || !is_new(explorer, sizes, effort))
        return false;
    if (effort == EFFORT_FULL && redraw(explorer, sizes))
        return true;
    if (repair(explorer, &wish, sizes, effort))
        return explorer_has_anchor(explorer, sizes) || explorer_try_new(explorer, sizes);
    return effort == EFFORT_FULL && is_new(explorer, sizes, effort) && redraw(explorer, sizes);
}
