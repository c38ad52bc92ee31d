/* A few trials are always run: distinct sizes, sizes of 1, each branch, each empty dim, other defaults, unequal dims of
 * one name. More follow for as long as they are cheap. Cost is estimated, never timed, so that the same models always
 * get the same trials.
 *
 * Dims of one name are first taken as one unknown, which finds the sizes that a model is meant for at once. They are
 * told apart afterwards. */
#include "verify/campaign.h"

#include <math.h>

#include "verify/namesakes.h"
#include "verify/stacked_types.h"
#include "verify/thresholds.h"

enum {
    MAX_GOAL_TRIALS = 32,
    MAX_HELD_UNKNOWNS = 8, /* that are made 0, and 1, each in turn */
    RANDOM_TRIALS = 6,
    PERSISTENT_TRIALS = 24, /* when a branch on the data was missed, or a value differs that the outputs do not show */
    RANK_VARIANTS = 3,
    MAX_THRESHOLD_TRIALS = 24,
};

/* In the units of Runner.work. The passes prove what they do; of another tool's result nothing is known. */
#define SPARE_WORK_AFTER_PASSES 4e7
#define SPARE_WORK_OTHERWISE 4e8
#define PERSISTENT_WORK 2e9
#define EXTRA_SHARE 0.25 /* of the spare work, that unequal dims and thresholds each get on top of it */

/* The trials for one choice of ranks. */
typedef struct Campaign {
    Arena *arena;
    Explorer *explorer;
    Model *first, *second;
    bool may_override;
    const InputSpace *space;
    Sizes anchor;       /* the first sizes at which the models agreed */
    SizesList branches; /* further ones, which were chosen to meet a goal */
    double spare_work;
} Campaign;

static double usual_spare_work(const Campaign *campaign)
{
    return campaign->explorer->comparer->options->passes ? SPARE_WORK_AFTER_PASSES : SPARE_WORK_OTHERWISE;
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
static void try_uniform_counts(Campaign *campaign)
{
    static const int64_t counts[] = {2, 4, 1};
    Explorer *explorer = campaign->explorer;
    for (size_t i = 0; i < COUNT_OF(counts) && !explorer->anchors.count; i++) {
        explorer->tried = (Table){0};
        explorer->style = (DrawStyle){.counts = counts[i]};
        if (!explorer_pursue(explorer, wish_uniform(campaign->arena, campaign->space, 1), EFFORT_FULL))
            explorer->style = (DrawStyle){0};
    }
}

static bool find_anchor(Campaign *campaign)
{
    Arena *arena = campaign->arena;
    Explorer *explorer = campaign->explorer;
    const InputSpace *space = campaign->space;
    const Wish wishes[] = {wish_distinct(arena, space, true), wish_distinct(arena, space, false),
                           wish_uniform(arena, space, 2), wish_hinted(space, wish_uniform(arena, space, 1))};
    for (size_t i = 0; i < COUNT_OF(wishes) && !explorer->anchors.count; i++)
        explorer_pursue(explorer, wishes[i], EFFORT_BRIEF);
    for (size_t i = 0; i < COUNT_OF(wishes) && !explorer->anchors.count; i++)
        explorer_pursue(explorer, wishes[i], EFFORT_FULL);
    if (draws_counts(space))
        try_uniform_counts(campaign);
    campaign->anchor = explorer->anchors.count ? explorer->anchors.items[0] : NULL;
    return campaign->anchor;
}

static bool spend(Campaign *campaign, const int64_t *sizes)
{
    double work = explorer_predict_work(campaign->explorer, sizes);
    if (work > campaign->spare_work)
        return false;
    campaign->spare_work -= work;
    return true;
}

/* Outputs that are flat or not finite may come alive at another scale. */
static void enliven_outputs(Campaign *campaign)
{
    Explorer *explorer = campaign->explorer;
    int output_count = graph_output_count(campaign->space->model->graph);
    for (int range = FLOATS_LARGE; range <= FLOATS_SMALL && explorer->telling_count < output_count; range++) {
        int telling = explorer->telling_count;
        DrawStyle style = {.floats = (FloatRange)range, .integers = explorer->style.integers};
        if (range == FLOATS_SMALL && style.integers == INTEGERS_VARIED)
            style.integers = INTEGERS_BINARY;
        if (!telling || spend(campaign, campaign->anchor))
            explorer_try(explorer, campaign->anchor, style);
        if (explorer->telling_count > telling)
            explorer->style = style;
    }
}

/* In the functions about goals, |home| is the space that has them, which may be the second model's. */
static bool is_met(const Campaign *campaign, const InputSpace *home, const Clause *goal, Sizes scratch)
{
    for (size_t i = 0; i < campaign->explorer->anchors.count; i++) {
        const int64_t *sizes = campaign->explorer->anchors.items[i];
        if (home != campaign->space) {
            space_transfer(campaign->space, sizes, home, scratch);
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

static bool pursue_goal(Campaign *campaign, const InputSpace *home, const Clause *goal, Wish wish, Effort effort)
{
    if (home == campaign->space) {
        wish.goal = goal;
        return explorer_pursue(campaign->explorer, wish, effort);
    }
    Wish theirs = wish_uniform(campaign->arena, home, 2);
    theirs.goal = goal;
    space_transfer(campaign->space, wish.sizes, home, theirs.sizes);
    Sizes found = solver_solve(campaign->arena, home, theirs);
    if (found)
        space_transfer(home, found, campaign->space, wish.sizes);
    return found && explorer_pursue(campaign->explorer, wish, effort);
}

static void pursue_goals(Campaign *campaign, const InputSpace *home)
{
    Arena *arena = campaign->arena;
    Explorer *explorer = campaign->explorer;
    Sizes scratch = ARENA_ARRAY(arena, int64_t, home->unknowns.count);
    int pursued = 0;
    for (size_t i = 0; i < home->conditions.goals.count; i++) {
        const Clause *goal = home->conditions.goals.items[i];
        if (is_met(campaign, home, goal, scratch))
            continue;
        if (pursued++ == MAX_GOAL_TRIALS)
            return;
        size_t known = explorer->anchors.count;
        if (!pursue_goal(campaign, home, goal, wish_near(arena, campaign->space, campaign->anchor), EFFORT_NONE))
            pursue_goal(campaign, home, goal, wish_uniform(arena, campaign->space, 2), effort_for(home, goal));
        if (explorer->anchors.count > known)
            VECTOR_PUSH(arena, &campaign->branches, explorer->anchors.items[known]);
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
static void pursue_goals_of_second(Campaign *campaign)
{
    Model *second = campaign->second;
    if (explorer_is_done(campaign->explorer) ||
        !has_changed_decision(campaign->explorer->comparer->pairing, second->graph))
        return;
    Arena *scratch = arena_create(campaign->arena);
    pursue_goals(campaign, space_create(scratch, second, campaign->space->options));
    arena_destroy(scratch);
}

/* Whether an unknown is a dim or a count that we may choose, as against a switch such as a sample rate. */
static bool is_free_size(const InputSpace *space, int index)
{
    const Unknown *unknown = &space->unknowns.items[index];
    return !unknown->is_given &&
           (!unknown->is_element || unknown->is_occurrence || space->inputs[unknown->input].role.kind == ROLE_COUNT);
}

static Wish wish_holding(const Campaign *campaign, const int64_t *sizes, int unknown, int64_t size)
{
    Wish wish = wish_near(campaign->arena, campaign->space, sizes);
    wish.held = unknown;
    wish.sizes[unknown] = size;
    return wish;
}

/* A computed 0 in a Reshape target copies a dim, so the model may run where the conditions say that it does not. */
static void try_computed_zero(Campaign *campaign, Wish wish)
{
    const InputSpace *space = campaign->space;
    wish.ignores_reshapes = true;
    wish.quick = true;
    Sizes sizes = space->conditions.target_entries.count ? solver_solve(campaign->arena, space, wish) : NULL;
    if (!sizes)
        return;
    space_bind(space, sizes);
    bool has_zero = false;
    for (size_t i = 0; i < space->conditions.target_entries.count; i++)
        has_zero |= space_evaluate(space, space->conditions.target_entries.items[i], 1) == 0;
    if (has_zero)
        explorer_try_new(campaign->explorer, sizes);
}

/* Gives each free size in turn that value. */
static void try_each_at(Campaign *campaign, const int64_t *anchor, int64_t size, bool is_optional)
{
    for (int i = 0, held = 0; i < (int)campaign->space->unknowns.count && held < MAX_HELD_UNKNOWNS; i++) {
        if (!is_free_size(campaign->space, i) || anchor[i] == size)
            continue;
        held++;
        Wish wish = wish_holding(campaign, anchor, i, size);
        if ((!is_optional || spend(campaign, wish.sizes)) && !explorer_pursue(campaign->explorer, wish, EFFORT_BRIEF))
            try_computed_zero(campaign, wish);
    }
}

static void override_defaults(Campaign *campaign)
{
    const InputSpace *space = campaign->space;
    bool has_default = false;
    for (int i = 0; i < space->input_count; i++)
        has_default |= space->inputs[i].value->fallback && !space->inputs[i].given;
    if (!has_default)
        return;
    DrawStyle style = campaign->explorer->style;
    style.overrides = OVERRIDE_ALL;
    bool agreed = explorer_try(campaign->explorer, campaign->anchor, style);
    /* A drawn shape or axis may well be the default's. */
    for (int i = 0; i < RANDOM_TRIALS && spend(campaign, campaign->anchor); i++)
        agreed |= explorer_try(campaign->explorer, campaign->anchor, style);
    style.overrides = OVERRIDE_FLOATS;
    if (!agreed)
        explorer_try(campaign->explorer, campaign->anchor, style);
}

static void try_if_cheap(Campaign *campaign, Wish wish, DrawStyle style)
{
    if (explorer_is_done(campaign->explorer) ||
        explorer_predict_work(campaign->explorer, wish.sizes) > campaign->spare_work)
        return;
    Sizes sizes = solver_solve(campaign->arena, campaign->space, wish);
    if (sizes && spend(campaign, sizes))
        explorer_try(campaign->explorer, sizes, style);
}

/* Starts from the sizes of an earlier trial, which keeps its branches. Every third round changes only the data. */
static void try_at_random(Campaign *campaign, int round)
{
    const Explorer *explorer = campaign->explorer;
    const InputSpace *space = campaign->space;
    Wish wish = wish_near(campaign->arena, space, explorer->anchors.items[(size_t)round % explorer->anchors.count]);
    for (int i = 0; i < (int)space->unknowns.count && round % 3 != 2; i++) {
        /* Sizes that were equal may have to be, so in some rounds they stay so. */
        Random random = {hash_mix((uint64_t)round, (uint64_t)(round % 3 ? i : wish.sizes[i]))};
        if (is_free_size(space, i))
            wish.sizes[i] = random_between(&random, 1, 4 + 2 * space->unknowns.items[i].ample);
    }
    DrawStyle style = explorer->style;
    style.floats = (FloatRange)((round + 1) % FLOAT_RANGES);
    style.from_the_end = round % 2 == 0;
    try_if_cheap(campaign, wish, style);
}

/* Past the bounds at which a Slice clamps or a position table ends. */
static void try_large_sizes(Campaign *campaign)
{
    static const int64_t large_sizes[] = {19, 67, 259};
    for (size_t step = 0; step < COUNT_OF(large_sizes); step++)
        for (int i = 0; i < (int)campaign->space->unknowns.count && i < MAX_HELD_UNKNOWNS; i++)
            if (is_free_size(campaign->space, i) && !campaign->space->unknowns.items[i].is_element &&
                campaign->anchor[i] < large_sizes[step])
                try_if_cheap(campaign, wish_holding(campaign, campaign->anchor, i, large_sizes[step]),
                             campaign->explorer->style);
}

static void use_spare_work(Campaign *campaign)
{
    const Explorer *explorer = campaign->explorer;
    try_each_at(campaign, campaign->anchor, 1, true);
    for (size_t i = 0; i < campaign->branches.count; i++) {
        try_each_at(campaign, campaign->branches.items[i], 0, true);
        try_each_at(campaign, campaign->branches.items[i], 1, true);
    }
    for (int round = 0; round < RANDOM_TRIALS; round++)
        try_at_random(campaign, round);
    Wish hinted = wish_hinted(campaign->space, wish_near(campaign->arena, campaign->space, campaign->anchor));
    if (!explorer_has_anchor(explorer, hinted.sizes))
        try_if_cheap(campaign, hinted, explorer->style);
    if (!explorer->comparer->options->passes)
        try_large_sizes(campaign);
}

/* The thresholds of both models, and what is left to spend on them. */
typedef struct ThresholdTrials {
    Thresholds models[2];
    Sizes base; /* small sizes that the first model accepts */
    int left;
} ThresholdTrials;

static void try_size_threshold(Campaign *campaign, ThresholdTrials *trials, const InputSpace *home,
                               const Threshold *threshold, int64_t target)
{
    Arena *arena = campaign->arena;
    const InputSpace *space = campaign->space;
    Sizes base = wish_uniform(arena, home, 1).sizes;
    space_transfer(space, trials->base, home, base);
    Sizes reached = threshold_reach(arena, home, threshold, target, base);
    if (!reached)
        return;
    Wish wish = wish_near(arena, space, trials->base);
    wish.quick = true;
    space_transfer(home, reached, space, wish.sizes);
    Sizes sizes = solver_solve(arena, space, wish);
    if (!sizes || explorer_has_anchor(campaign->explorer, sizes))
        return;
    double work =
        fmax(explorer_predict_work(campaign->explorer, sizes), thresholds_count_computed(trials->models, sizes));
    if (work > campaign->spare_work)
        return;
    campaign->spare_work -= work;
    trials->left--;
    explorer_try_new(campaign->explorer, sizes);
}

static void try_value_threshold(Campaign *campaign, ThresholdTrials *trials, double value)
{
    DrawStyle style = campaign->explorer->style;
    style.threshold = value;
    if (!spend(campaign, campaign->anchor))
        return;
    trials->left--;
    explorer_try(campaign->explorer, campaign->anchor, style);
}

/* Sizes go just past each threshold, then well past it, then onto it. Values go onto it, then well past it. */
static void try_thresholds(Campaign *campaign, ThresholdTrials *trials, bool shared)
{
    static const struct {
        int64_t factor, offset;
    } rounds[] = {{1, 1}, {2, 1}, {1, 0}};
    trials->left = MAX_THRESHOLD_TRIALS;
    for (size_t round = 0; round < COUNT_OF(rounds); round++) {
        for (int model = 0; model < 2; model++) {
            const Thresholds *own = &trials->models[model];
            for (size_t i = 0; i < own->found.count && trials->left && !explorer_is_done(campaign->explorer); i++) {
                const Threshold *threshold = &own->found.items[i];
                if (thresholds_include(&trials->models[!model], threshold) != shared || (shared && model))
                    continue;
                int64_t target = (int64_t)threshold->value * rounds[round].factor + rounds[round].offset;
                if (threshold->on_size)
                    try_size_threshold(campaign, trials, own->space, threshold, target);
                else if (rounds[round].offset)
                    try_value_threshold(campaign, trials, threshold->value * (double)rounds[round].factor);
            }
        }
    }
}

static Sizes smallest_anchor(const Campaign *campaign)
{
    const SizesList *anchors = &campaign->explorer->anchors;
    Sizes smallest = campaign->anchor;
    for (size_t i = 0; i < anchors->count; i++)
        if (space_count_elements(campaign->space, anchors->items[i]) < space_count_elements(campaign->space, smallest))
            smallest = anchors->items[i];
    return smallest;
}

/* A constant that only one of the models holds is the likeliest place for them to part. The first model's metas must
 * still be those of the space. */
static void try_around_constants(Campaign *campaign)
{
    const Comparer *comparer = campaign->explorer->comparer;
    ThresholdTrials trials = {{thresholds_collect(campaign->arena, campaign->space)}, smallest_anchor(campaign)};
    if (explorer_is_done(campaign->explorer))
        return;
    trials.models[1] =
        thresholds_collect(campaign->arena, space_create(campaign->arena, campaign->second, campaign->space->options));
    campaign->spare_work = comparer->options->passes ? EXTRA_SHARE * SPARE_WORK_AFTER_PASSES : PERSISTENT_WORK;
    try_thresholds(campaign, &trials, false);
    campaign->spare_work = fmin(campaign->spare_work, usual_spare_work(campaign));
    if (!comparer->options->passes || comparer_coverage(comparer).missed)
        try_thresholds(campaign, &trials, true);
}

/* Whether some changed node has not run, and is not proved unreachable either. */
static bool misses_nodes(const Campaign *campaign)
{
    Comparer *comparer = campaign->explorer->comparer;
    if (!comparer->unreachable && comparer_coverage(comparer).missed)
        comparer->unreachable =
            coverage_prove_unreachable(comparer->arena, comparer->pairing, campaign->first, campaign->second,
                                       &comparer->options->given, comparer->options->trust_dim_names);
    return comparer_coverage(comparer).missed;
}

static void settle_open_questions(Campaign *campaign)
{
    const Explorer *explorer = campaign->explorer;
    campaign->spare_work = PERSISTENT_WORK;
    for (int round = RANDOM_TRIALS; round < RANDOM_TRIALS + PERSISTENT_TRIALS && !explorer_is_done(explorer); round++) {
        if (!misses_nodes(campaign) && !explorer->suspicious)
            return;
        try_at_random(campaign, round);
    }
}

/* Each pair of dims that may differ does so in some trial. It does so in the other ways too while that is cheap. */
static void try_unequal_namesakes(Campaign *campaign)
{
    Explorer *explorer = campaign->explorer;
    SizesList candidates = namesakes_find_unequal(campaign->arena, campaign->space, campaign->anchor);
    campaign->spare_work = EXTRA_SHARE * usual_spare_work(campaign);
    for (size_t i = 0; i < candidates.count; i++) {
        Sizes sizes = candidates.items[i];
        if (namesakes_newly_differ(campaign->space, sizes, &explorer->anchors) || spend(campaign, sizes))
            explorer_try_new(explorer, sizes);
    }
}

/* Empty inputs tell little, so they count alone only where it is proved that no others run. */
static bool settle_for_empty_inputs(Campaign *campaign)
{
    const VerifyOptions *options = campaign->explorer->comparer->options;
    if (!prove_only_empty_inputs_run(campaign->arena, campaign->first,
                                     (Premises){&options->given, options->trust_dim_names, true}))
        return false;
    try_each_at(campaign, wish_distinct(campaign->arena, campaign->space, false).sizes, 0, false);
    try_each_at(campaign, wish_uniform(campaign->arena, campaign->space, 1).sizes, 0, false);
    return campaign->explorer->verdict == TRIAL_AGREED;
}

/* A stand-in of the wrong shape can stop the first model on every input. The passes keep names, so the values up to
 * that point can still be compared. */
static bool settle_for_prefix(Campaign *campaign)
{
    Explorer *explorer = campaign->explorer;
    explorer->comparer->accepts_prefix = explorer->comparer->options->passes;
    const Wish wishes[] = {wish_distinct(campaign->arena, campaign->space, true),
                           wish_uniform(campaign->arena, campaign->space, 1)};
    bool agreed = false;
    for (size_t i = 0; i < COUNT_OF(wishes) && explorer->comparer->accepts_prefix; i++) {
        Sizes sizes = solver_solve(campaign->arena, campaign->space, wishes[i]);
        agreed |= sizes && explorer_try(explorer, sizes, explorer->style);
    }
    return agreed;
}

/* False when no sizes were found at which the first model runs. */
static bool explore(Campaign *campaign)
{
    Explorer *explorer = campaign->explorer;
    const Comparer *comparer = explorer->comparer;
    explorer_enter(explorer, campaign->space);
    campaign->spare_work = usual_spare_work(campaign);
    Wish ones = wish_uniform(campaign->arena, campaign->space, 1);
    /* Where the passes only removed nodes, there is nothing that other sizes could show. */
    if (comparer->options->passes && !comparer->pairing->changed_count && explorer_pursue(explorer, ones, EFFORT_NONE))
        return true;
    if (!find_anchor(campaign))
        return false;
    enliven_outputs(campaign);
    explorer_pursue(explorer, ones, EFFORT_BRIEF);
    try_computed_zero(campaign, ones);
    pursue_goals(campaign, campaign->space);
    pursue_goals_of_second(campaign);
    try_each_at(campaign, campaign->anchor, 0, false);
    if (campaign->may_override)
        override_defaults(campaign);
    use_spare_work(campaign);
    try_around_constants(campaign);
    settle_open_questions(campaign);
    return true;
}

/* Goes on with an unknown for each dim. |has_run| and the result tell whether the first model has run. */
static bool explore_namesakes(Campaign *campaign, bool has_run)
{
    Explorer *explorer = campaign->explorer;
    if (explorer_is_done(explorer) || (has_run && !campaign->anchor))
        return has_run;
    SpaceOptions options = campaign->space->options;
    options.joins_names = false;
    campaign->space = space_create(campaign->arena, campaign->first, options);
    if (has_run) {
        explorer_refine(explorer, campaign->space);
        campaign->anchor = explorer->anchors.items[0];
    } else if (!explore(campaign)) {
        return false;
    }
    if (!campaign->anchor)
        return true;
    try_unequal_namesakes(campaign);
    pursue_goals(campaign, campaign->space);
    pursue_goals_of_second(campaign);
    return true;
}

static Status explore_ranks(Campaign *campaign, int rank_choice, bool *has_run)
{
    const VerifyOptions *options = campaign->explorer->comparer->options;
    campaign->space = space_create(campaign->arena, campaign->first,
                                   (SpaceOptions){&options->given, .joins_names = true, .rank_choice = rank_choice});
    Status joinable = space_check_given_names(campaign->explorer->diag, campaign->space);
    if (options->trust_dim_names)
        TRY(joinable);
    *has_run = joinable == STATUS_OK && explore(campaign);
    if (!options->trust_dim_names && has_namesake_dims(campaign->arena, campaign->first))
        *has_run = explore_namesakes(campaign, *has_run);
    if (!*has_run && !campaign->space->chose_ranks && !explorer_is_done(campaign->explorer))
        *has_run = settle_for_empty_inputs(campaign) || settle_for_prefix(campaign);
    if (*has_run)
        misses_nodes(campaign);
    return STATUS_OK;
}

Status campaign_run(Explorer *explorer, Model *first, Model *second, bool may_override)
{
    declare_stacked_types(explorer->arena, first, DTYPE_F32);
    declare_stacked_types(explorer->arena, second, DTYPE_F32);
    bool has_other_ranks = true;
    for (int choice = 0, explored = 0; has_other_ranks && choice < RANK_CHOICES && explored < RANK_VARIANTS; choice++) {
        Campaign campaign = {arena_create(explorer->arena), explorer, first, second, may_override};
        bool has_run;
        TRY(explore_ranks(&campaign, choice, &has_run));
        explored += has_run;
        has_other_ranks =
            campaign.space->chose_ranks && !explorer_is_done(explorer) && explorer->work < PERSISTENT_WORK;
        arena_destroy(campaign.arena);
    }
    return explorer->status;
}
