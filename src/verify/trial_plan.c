/* A few trials are always run: distinct sizes, sizes of 1, each branch, each empty dim, other defaults, unequal dims of
 * one name. More follow for as long as they are cheap. Cost is estimated, never timed, so that the same models always
 * get the same trials.
 *
 * Dims of one name are first taken as one unknown, which finds the sizes that a model is meant for at once. They are
 * told apart afterwards. */
#include "verify/trial_plan.h"

#include <string.h>

#include "inputs/namesakes.h"
#include "inputs/stacked_types.h"
#include "verify/threshold_trials.h"

enum {
    MAX_GOAL_TRIALS = 32,
    MAX_HELD_UNKNOWNS = 8, /* that are made 0, and 1, each in turn */
    RANDOM_TRIALS = 6,
    PERSISTENT_TRIALS = 24, /* when a branch on the data was missed, or a value differs that the outputs do not show */
    RANK_VARIANTS = 3,
};

/* In the units of Runner.work. The passes prove what they do. Of another tool's result nothing is known, nor of a
 * conversion that the samples are to guide. */
#define SPARE_WORK_AFTER_PASSES 4e7
#define SPARE_WORK_OTHERWISE 4e8
#define PERSISTENT_WORK 2e9
#define EXTRA_SHARE 0.25 /* of the spare work, that unequal dims and thresholds each get on top of it */

/* The trials for one choice of ranks. */
typedef struct TrialPlan {
    Arena *arena;
    SizeSearch *search;
    Model *first, *second;
    bool may_override;
    const InputSpace *space;
    Sizes anchor;       /* the first sizes at which the models agreed */
    SizesList branches; /* further ones, which were chosen to meet a goal */
    double spare_work;
} TrialPlan;

static double usual_spare_work(const TrialPlan *plan)
{
    const VerifyOptions *options = plan->search->comparer->options;
    return options->passes && !options->samples ? SPARE_WORK_AFTER_PASSES : SPARE_WORK_OTHERWISE;
}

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

static bool spend(TrialPlan *plan, const int64_t *sizes)
{
    double work = search_predict_work(plan->search, sizes);
    if (work > plan->spare_work)
        return false;
    plan->spare_work -= work;
    return true;
}

/* Outputs that are flat or not finite may come alive at another scale. */
static void enliven_outputs(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    int output_count = graph_output_count(plan->space->model->graph);
    for (int range = FLOATS_LARGE; range <= FLOATS_SMALL && search->telling_count < output_count; range++) {
        int telling = search->telling_count;
        DrawStyle style = {.floats = (FloatRange)range, .integers = search->style.integers};
        if (range == FLOATS_SMALL && style.integers == INTEGERS_VARIED)
            style.integers = INTEGERS_BINARY;
        if (!telling || spend(plan, plan->anchor))
            search_try(search, plan->anchor, style);
        if (search->telling_count > telling)
            search->style = style;
    }
}

/* In the functions about goals, |home| is the space that has them, which may be the second model's. */
static bool is_met(const TrialPlan *plan, const InputSpace *home, const Clause *goal, Sizes scratch)
{
    for (size_t i = 0; i < plan->search->anchors.count; i++) {
        const int64_t *sizes = plan->search->anchors.items[i];
        if (home != plan->space) {
            space_transfer(plan->space, sizes, home, scratch);
            sizes = scratch;
        }
        space_bind(home, sizes);
        if (clause_holds(home->analysis->dims, goal, home->symbols))
            return true;
    }
    return false;
}

/* An input such as a sample rate is there to be set, so some sizes must suit each of its values. */
static Effort effort_for(const InputSpace *home, const Clause *goal)
{
    int a = space_unknown_of(home, goal->test.a);
    int b = space_unknown_of(home, goal->test.b);
    bool tests_element =
        (a >= 0 && home->unknowns.items[a].is_element) || (b >= 0 && home->unknowns.items[b].is_element);
    return tests_element ? EFFORT_FULL : EFFORT_BRIEF;
}

static bool pursue_goal(TrialPlan *plan, const InputSpace *home, const Clause *goal, Wish wish, Effort effort)
{
    if (home == plan->space) {
        wish.goal = goal;
        return search_pursue(plan->search, wish, effort);
    }
    Wish theirs = wish_uniform(plan->arena, home, 2);
    theirs.goal = goal;
    space_transfer(plan->space, wish.sizes, home, theirs.sizes);
    Sizes found = solver_solve(plan->arena, home, theirs);
    if (found)
        space_transfer(home, found, plan->space, wish.sizes);
    return found && search_pursue(plan->search, wish, effort);
}

static void pursue_goals(TrialPlan *plan, const InputSpace *home)
{
    Arena *arena = plan->arena;
    SizeSearch *search = plan->search;
    Sizes scratch = ARENA_ARRAY(arena, int64_t, home->unknowns.count);
    int pursued = 0;
    for (size_t i = 0; i < home->conditions.goals.count; i++) {
        const Clause *goal = home->conditions.goals.items[i];
        if (is_met(plan, home, goal, scratch))
            continue;
        if (pursued++ == MAX_GOAL_TRIALS)
            return;
        size_t known = search->anchors.count;
        if (!pursue_goal(plan, home, goal, wish_near(arena, plan->space, plan->anchor), EFFORT_NONE))
            pursue_goal(plan, home, goal, wish_uniform(arena, plan->space, 2), effort_for(home, goal));
        if (search->anchors.count > known)
            VECTOR_PUSH(arena, &plan->branches, search->anchors.items[known]);
    }
}

static bool has_changed_decision(const Pairing *pairing, const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        if (pairing->kinships[node->id] == KIN_CHANGED &&
            (node->op.kind == OP_IF || node_has_trait(node, OP_PREDICATE)))
            return true;
        for (int i = 0; i < node->body_count; i++)
            if (has_changed_decision(pairing, node->bodies[i]))
                return true;
    }
    return false;
}

/* The second model may single out sizes that mean nothing to the first. */
static void pursue_goals_of_second(TrialPlan *plan)
{
    Model *second = plan->second;
    if (search_is_done(plan->search) || !has_changed_decision(plan->search->comparer->pairing, second->graph))
        return;
    Arena *scratch = arena_create(plan->arena);
    pursue_goals(plan, space_create(scratch, second, plan->space->options));
    arena_destroy(scratch);
}

/* Whether an unknown is a dim or a count that we may choose, as against a switch such as a sample rate. */
static bool is_free_size(const InputSpace *space, int index)
{
    const Unknown *unknown = &space->unknowns.items[index];
    return !unknown->is_given &&
           (!unknown->is_element || unknown->is_occurrence || space->inputs[unknown->input].role.kind == ROLE_COUNT);
}

static Wish wish_holding(const TrialPlan *plan, const int64_t *sizes, int unknown, int64_t size)
{
    Wish wish = wish_near(plan->arena, plan->space, sizes);
    wish.held = unknown;
    wish.sizes[unknown] = size;
    return wish;
}

/* A computed 0 in a Reshape target copies a dim, so the model may run where the conditions say that it does not. */
static void try_computed_zero(TrialPlan *plan, Wish wish)
{
    const InputSpace *space = plan->space;
    wish.ignores_reshapes = true;
    wish.quick = true;
    Sizes sizes = space->conditions.target_entries.count ? solver_solve(plan->arena, space, wish) : NULL;
    if (!sizes)
        return;
    space_bind(space, sizes);
    bool has_zero = false;
    for (size_t i = 0; i < space->conditions.target_entries.count; i++)
        has_zero |= space_evaluate(space, space->conditions.target_entries.items[i], 1) == 0;
    if (has_zero)
        search_try_new(plan->search, sizes);
}

/* Gives each free size in turn that value. */
static void try_each_at(TrialPlan *plan, const int64_t *anchor, int64_t size, bool is_optional)
{
    for (int i = 0, held = 0; i < (int)plan->space->unknowns.count && held < MAX_HELD_UNKNOWNS; i++) {
        if (!is_free_size(plan->space, i) || anchor[i] == size)
            continue;
        held++;
        Wish wish = wish_holding(plan, anchor, i, size);
        if ((!is_optional || spend(plan, wish.sizes)) && !search_pursue(plan->search, wish, EFFORT_BRIEF))
            try_computed_zero(plan, wish);
    }
}

static void override_defaults(TrialPlan *plan)
{
    const InputSpace *space = plan->space;
    bool has_default = false;
    for (int i = 0; i < space->input_count; i++)
        has_default |= space->inputs[i].value->fallback && !space->inputs[i].given;
    if (!has_default)
        return;
    DrawStyle style = plan->search->style;
    style.overrides = OVERRIDE_ALL;
    bool agreed = search_try(plan->search, plan->anchor, style);
    /* A drawn shape or axis may well be the default's. */
    for (int i = 0; i < RANDOM_TRIALS && spend(plan, plan->anchor); i++)
        agreed |= search_try(plan->search, plan->anchor, style);
    style.overrides = OVERRIDE_FLOATS;
    if (!agreed)
        search_try(plan->search, plan->anchor, style);
}

static void try_if_cheap(TrialPlan *plan, Wish wish, DrawStyle style)
{
    if (search_is_done(plan->search) || search_predict_work(plan->search, wish.sizes) > plan->spare_work)
        return;
    Sizes sizes = solver_solve(plan->arena, plan->space, wish);
    if (sizes && spend(plan, sizes))
        search_try(plan->search, sizes, style);
}

/* Starts from the sizes of an earlier trial, which keeps its branches. Every third round changes only the data. */
static void try_at_random(TrialPlan *plan, int round)
{
    const SizeSearch *search = plan->search;
    const InputSpace *space = plan->space;
    Wish wish = wish_near(plan->arena, space, search->anchors.items[(size_t)round % search->anchors.count]);
    for (int i = 0; i < (int)space->unknowns.count && round % 3 != 2; i++) {
        /* Sizes that were equal may have to be, so in some rounds they stay so. */
        Random random = {hash_mix((uint64_t)round, (uint64_t)(round % 3 ? i : wish.sizes[i]))};
        if (is_free_size(space, i))
            wish.sizes[i] = random_between(&random, 1, 4 + 2 * space->unknowns.items[i].ample);
    }
    DrawStyle style = search->style;
    style.floats = (FloatRange)((round + 1) % FLOAT_RANGES);
    style.from_the_end = round % 2 == 0;
    try_if_cheap(plan, wish, style);
}

/* Past the bounds at which a Slice clamps or a position table ends. */
static void try_large_sizes(TrialPlan *plan)
{
    static const int64_t large_sizes[] = {19, 67, 259};
    for (size_t step = 0; step < COUNT_OF(large_sizes); step++)
        for (int i = 0; i < (int)plan->space->unknowns.count && i < MAX_HELD_UNKNOWNS; i++)
            if (is_free_size(plan->space, i) && !plan->space->unknowns.items[i].is_element &&
                plan->anchor[i] < large_sizes[step])
                try_if_cheap(plan, wish_holding(plan, plan->anchor, i, large_sizes[step]), plan->search->style);
}

static bool has_met_hints(const TrialPlan *plan)
{
    for (size_t i = 0; i < plan->search->anchors.count; i++) {
        const int64_t *sizes = plan->search->anchors.items[i];
        Wish hinted = wish_hinted(plan->space, wish_near(plan->arena, plan->space, sizes));
        if (memcmp(hinted.sizes, sizes, plan->space->unknowns.count * sizeof *sizes) == 0)
            return true;
    }
    return false;
}

/* The model is meant for them, so they are tried whatever they cost. The other dims are 1 where that is enough. */
static void try_hinted_sizes(TrialPlan *plan)
{
    const Wish others[] = {wish_uniform(plan->arena, plan->space, 1),
                           wish_near(plan->arena, plan->space, plan->anchor)};
    for (size_t i = 0; i < COUNT_OF(others) && !has_met_hints(plan); i++)
        search_pursue(plan->search, wish_hinted(plan->space, others[i]), EFFORT_BRIEF);
}

static void use_spare_work(TrialPlan *plan)
{
    const SizeSearch *search = plan->search;
    try_each_at(plan, plan->anchor, 1, true);
    for (size_t i = 0; i < plan->branches.count; i++) {
        try_each_at(plan, plan->branches.items[i], 0, true);
        try_each_at(plan, plan->branches.items[i], 1, true);
    }
    for (int round = 0; round < RANDOM_TRIALS; round++)
        try_at_random(plan, round);
    if (!search->comparer->options->passes)
        try_large_sizes(plan);
}

static void try_around_constants(TrialPlan *plan)
{
    const Comparer *comparer = plan->search->comparer;
    bool after_passes = comparer->options->passes;
    ThresholdBudget budget = {after_passes ? EXTRA_SHARE * SPARE_WORK_AFTER_PASSES : PERSISTENT_WORK};
    budget.shared = !after_passes || comparer_coverage(comparer).missed ? usual_spare_work(plan) : 0;
    threshold_trials_run(plan->arena, plan->search, plan->second, budget);
}

static Premises premises_of(const TrialPlan *plan)
{
    const VerifyOptions *options = plan->search->comparer->options;
    return (Premises){&options->given, options->trust_dim_names, options->strict, .run_succeeds = true};
}

/* Whether some changed node has not run, and is not proved unreachable either. */
static bool misses_nodes(const TrialPlan *plan)
{
    Comparer *comparer = plan->search->comparer;
    if (!comparer->unreachable && comparer_coverage(comparer).missed)
        comparer->unreachable = coverage_prove_unreachable(comparer->arena, comparer->pairing, plan->first,
                                                           plan->second, premises_of(plan));
    return comparer_coverage(comparer).missed;
}

static void settle_open_questions(TrialPlan *plan)
{
    const SizeSearch *search = plan->search;
    plan->spare_work = PERSISTENT_WORK;
    for (int round = RANDOM_TRIALS; round < RANDOM_TRIALS + PERSISTENT_TRIALS && !search_is_done(search); round++) {
        if (!misses_nodes(plan) && !search->suspicious)
            return;
        try_at_random(plan, round);
    }
}

/* Each pair of dims that may differ does so in some trial. It does so in the other ways too while that is cheap. */
static void try_unequal_namesakes(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    SizesList candidates = namesakes_find_unequal(plan->arena, plan->space, plan->anchor);
    plan->spare_work = EXTRA_SHARE * usual_spare_work(plan);
    for (size_t i = 0; i < candidates.count; i++) {
        Sizes sizes = candidates.items[i];
        if (namesakes_newly_differ(plan->space, sizes, &search->anchors) || spend(plan, sizes))
            search_try_new(search, sizes);
    }
}

/* Empty inputs tell little, so they count alone only where it is proved that no others run. */
static bool settle_for_empty_inputs(TrialPlan *plan)
{
    if (!prove_only_empty_inputs_run(plan->arena, plan->first, premises_of(plan)))
        return false;
    try_each_at(plan, wish_distinct(plan->arena, plan->space, false).sizes, 0, false);
    try_each_at(plan, wish_uniform(plan->arena, plan->space, 1).sizes, 0, false);
    return plan->search->verdict == TRIAL_AGREED;
}

/* A stand-in of the wrong shape can stop the first model on every input. The passes keep names, so the values up to
 * that point can still be compared. */
static bool settle_for_prefix(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    search->comparer->accepts_prefix = search->comparer->options->passes;
    if (search->comparer->accepts_prefix)
        search->comparer->refusal = (Refusal){0};
    const Wish wishes[] = {wish_distinct(plan->arena, plan->space, true), wish_uniform(plan->arena, plan->space, 1)};
    bool agreed = false;
    for (size_t i = 0; i < COUNT_OF(wishes) && search->comparer->accepts_prefix; i++) {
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
    enliven_outputs(plan);
    search_pursue(search, ones, EFFORT_BRIEF);
    try_computed_zero(plan, ones);
    pursue_goals(plan, plan->space);
    pursue_goals_of_second(plan);
    try_each_at(plan, plan->anchor, 0, false);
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
        misses_nodes(plan);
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
