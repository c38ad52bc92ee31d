/* A few trials are always run: distinct sizes, sizes of 1, each branch, each empty dim, other defaults, unequal dims of
 * one name. More follow for as long as they are cheap. Cost is estimated, never timed, so that the same models always
 * get the same trials.
 *
 * Dims of one name are first taken as one unknown, which finds the sizes that a model is meant for at once. They are
 * told apart afterwards. */
#include "verify/trial_plan.h"

#include "inputs/namesakes.h"
#include "inputs/stacked_types.h"
#include "verify/trial_kinds.h"

enum {
    RANK_VARIANTS = 3
};

static bool draws_counts(const InputSpace *space)
{
    for (int i = 0; i < space->input_count; i++) {
        const InputSlot *slot = &space->inputs[i];
        if (slot->role.kind == ROLE_COUNT && !slot->meta.contents && !(slot->given && slot->given->has_data))
            return true;
    }
    return false;
}

/* Counts that are too many to solve for, such as the sides of each image of a batch, get one value for all. */
static void try_uniform_counts(TrialPlan *plan)
{
    static const int64_t counts[] = {2, 4, 1};
    SizeSearch *search = plan->search;
    for (size_t i = 0; i < COUNT_OF(counts) && !search->anchors.count; i++) {
        search->tried = (Table){0};
        search->style = (DrawStyle){.counts = counts[i]};
        if (!search_pursue(search, wish_uniform(plan->arena, plan->space, 1), EFFORT_FULL))
            search->style = (DrawStyle){0};
    }
}

static bool find_anchor(TrialPlan *plan)
{
    Arena *arena = plan->arena;
    SizeSearch *search = plan->search;
    const InputSpace *space = plan->space;
    const Wish wishes[] = {wish_distinct(arena, space, true), wish_distinct(arena, space, false),
                           wish_uniform(arena, space, 2), wish_hinted(space, wish_uniform(arena, space, 1))};
    for (size_t i = 0; i < COUNT_OF(wishes) && !search->anchors.count; i++)
        search_pursue(search, wishes[i], EFFORT_BRIEF);
    for (size_t i = 0; i < COUNT_OF(wishes) && !search->anchors.count; i++)
        search_pursue(search, wishes[i], EFFORT_FULL);
    if (draws_counts(space))
        try_uniform_counts(plan);
    plan->anchor = search->anchors.count ? search->anchors.items[0] : NULL;
    return plan->anchor;
}

/* Empty inputs tell little, so they count alone only where it is proved that no others run. */
static bool settle_for_empty_inputs(TrialPlan *plan)
{
    if (!prove_only_empty_inputs_run(plan->arena, plan->first, premises_of(plan)))
        return false;
    try_each_size_at(plan, wish_distinct(plan->arena, plan->space, false).sizes, 0, false);
    try_each_size_at(plan, wish_uniform(plan->arena, plan->space, 1).sizes, 0, false);
    return plan->search->verdict == TRIAL_AGREED;
}

/* A stand-in of the wrong shape can stop the first model on every input. The passes keep names, so the values up to
 * that point can still be compared. */
static bool settle_for_prefix(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    Comparer *comparer = search->comparer;
    comparer->accepts_prefix = comparer->options->passes;
    if (!comparer->accepts_prefix)
        return false;
    comparer->refusal = (Refusal){0};
    const Wish wishes[] = {wish_distinct(plan->arena, plan->space, true), wish_uniform(plan->arena, plan->space, 1)};
    bool agreed = false;
    for (size_t i = 0; i < COUNT_OF(wishes) && comparer->accepts_prefix; i++) {
        Sizes sizes = solver_solve(plan->arena, plan->space, wishes[i]);
        agreed |= sizes && search_try(search, sizes, search->style);
    }
    return agreed;
}

/* False when no sizes were found at which the first model runs. */
static bool run_trials(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    const Comparer *comparer = search->comparer;
    search_enter(search, plan->space);
    plan->spare_work = usual_spare_work(plan);
    Wish ones = wish_uniform(plan->arena, plan->space, 1);
    /* Where the passes only removed nodes, there is nothing that other sizes could show. */
    bool only_removed = comparer->options->passes && !comparer->pairing->changed_count && !comparer->options->samples;
    if (only_removed && search_pursue(search, ones, EFFORT_NONE))
        return true;
    if (!find_anchor(plan))
        return false;
    try_hinted_sizes(plan);
    try_other_scales(plan);
    search_pursue(search, ones, EFFORT_BRIEF);
    try_computed_zero(plan, ones);
    pursue_goals(plan, plan->space);
    pursue_goals_of_second(plan);
    try_each_size_at(plan, plan->anchor, 0, false);
    if (plan->may_override)
        override_defaults(plan);
    use_spare_work(plan);
    try_around_constants(plan);
    settle_open_questions(plan);
    return true;
}

/* Goes on with an unknown for each dim. |has_run| and the result tell whether the first model has run. */
static bool tell_namesakes_apart(TrialPlan *plan, bool has_run)
{
    SizeSearch *search = plan->search;
    if (search_is_done(search) || (has_run && !plan->anchor))
        return has_run;
    SpaceOptions options = plan->space->options;
    options.joins_names = false;
    plan->space = space_create(plan->arena, plan->first, options);
    if (has_run) {
        search_refine(search, plan->space);
        plan->anchor = search->anchors.items[0];
    } else if (!run_trials(plan)) {
        return false;
    }
    if (!plan->anchor)
        return true;
    try_unequal_namesakes(plan);
    pursue_goals(plan, plan->space);
    pursue_goals_of_second(plan);
    return true;
}

/* The conditions behind an open shape are missing, and a guess at it may bring them out. */
static bool run_with_guessed_shapes(TrialPlan *plan)
{
    SpaceOptions options = plan->space->options;
    if (search_is_done(plan->search) || !plan->space->analysis->could_guess)
        return false;
    options.guesses_shapes = true;
    plan->space = space_create(plan->arena, plan->first, options);
    search_enter(plan->search, plan->space);
    if (search_pursue(plan->search, wish_distinct(plan->arena, plan->space, true), EFFORT_NONE) && run_trials(plan))
        return true;
    options.guesses_shapes = false;
    plan->space = space_create(plan->arena, plan->first, options);
    search_enter(plan->search, plan->space);
    return false;
}

static Status run_with_ranks(TrialPlan *plan, int rank_choice, bool *has_run)
{
    const VerifyOptions *options = plan->search->comparer->options;
    plan->space = space_create(plan->arena, plan->first,
                               (SpaceOptions){&options->given, .joins_names = true, .rank_choice = rank_choice});
    Status joinable = space_check_given_names(plan->search->diag, plan->space);
    if (options->trust_dim_names)
        TRY(joinable);
    *has_run = joinable == STATUS_OK && (run_trials(plan) || run_with_guessed_shapes(plan));
    if (!options->trust_dim_names && has_namesake_dims(plan->arena, plan->first))
        *has_run = tell_namesakes_apart(plan, *has_run);
    if (!*has_run && !plan->space->chose_ranks && !search_is_done(plan->search))
        *has_run = settle_for_empty_inputs(plan) || settle_for_prefix(plan);
    if (*has_run)
        note_unreachable_nodes(plan);
    return STATUS_OK;
}

Status trial_plan_run(SizeSearch *search, Model *first, Model *second, bool may_override)
{
    declare_stacked_types(search->arena, first, DTYPE_F32);
    declare_stacked_types(search->arena, second, DTYPE_F32);
    bool has_other_ranks = true;
    for (int choice = 0, explored = 0; has_other_ranks && choice < RANK_CHOICES && explored < RANK_VARIANTS; choice++) {
        TrialPlan plan = {arena_create(search->arena), search, first, second, may_override};
        bool has_run;
        TRY(run_with_ranks(&plan, choice, &has_run));
        explored += has_run;
        has_other_ranks = plan.space->chose_ranks && !search_is_done(search) && search->work < PERSISTENT_WORK;
        arena_destroy(plan.arena);
    }
    return search->status;
}
