/* A few trials are always run: distinct sizes, sizes of 1, each branch, each empty dim, other defaults. More follow for
 * as long as they are cheap. Cost is estimated, never timed, so that the same models always get the same trials. */
#include "verify/campaign.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "verify/coverage.h"
#include "verify/draw.h"
#include "verify/repair.h"

enum {
    MAX_GOAL_TRIALS = 32,
    MAX_HELD_UNKNOWNS = 8, /* that are made 0, and 1, each in turn */
    RANDOM_TRIALS = 6,
    PERSISTENT_TRIALS = 24, /* when a branch on the data was missed, or a value differs that the outputs do not show */
    REDRAWS = 8,            /* of integers that the model refused */
    BRIEF_REPAIR_RUNS = 16,
    BRIEF_REPAIR_GROWTH = 4,
    FULL_REPAIR_RUNS = 1000,
    RANK_VARIANTS = 3,
};

/* In the units of Recording.work. The passes prove what they do; of another tool's result nothing is known. */
#define SPARE_WORK_AFTER_PASSES 4e7
#define SPARE_WORK_OTHERWISE 4e8
#define PERSISTENT_WORK 2e9
#define MAX_TRIAL_WORK 6e10

/* How hard to try when the first model refuses the sizes. */
typedef enum Effort {
    EFFORT_NONE,
    EFFORT_BRIEF,
    EFFORT_FULL
} Effort;

typedef struct Campaign {
    Arena *arena;
    Diag *diag;
    Judge *judge;
    CampaignSummary *summary;
    Status status;
    DrawStyle style; /* the last that served well */
    uint64_t draws;
    double repair_budget;
    double spare_work;
    double work, elements; /* of the first trial that agreed */
    bool suspicious;
    bool last_told; /* the last trial made some output telling for the first time */
    /* For the current choice of ranks. */
    const InputSpace *space;
    VECTOR(Sizes) anchors;  /* sizes without a 0 at which the models agreed */
    VECTOR(Sizes) branches; /* those of them that were chosen to meet a goal */
    Table tried;
} Campaign;

static bool is_over(const Campaign *campaign)
{
    TrialVerdict verdict = campaign->summary->verdict;
    return campaign->status != STATUS_OK || verdict == TRIAL_DIFFERED || verdict == TRIAL_UNSUPPORTED;
}

/* Smaller inputs save little: the weights are read and the nodes are run all the same. */
static double predict_work(const Campaign *campaign, const int64_t *sizes)
{
    double ratio = campaign->work > 0 ? space_count_elements(campaign->space, sizes) / campaign->elements : 1;
    return campaign->work * (ratio > 1 ? ratio : (1 + ratio) / 2);
}

static const char *describe_trial(const Campaign *campaign, const int64_t *sizes, DrawStyle style, const Datum *inputs)
{
    static const char *const float_names[FLOAT_RANGES] = {"", ", large values", ", positive values", ", small values",
                                                          ", negative values"};
    Arena *arena = campaign->judge->result_arena;
    const InputSpace *space = campaign->space;
    const char *what = space->chose_ranks || !space->unknowns.count
                           ? inputs_print(campaign->arena, space->model, inputs)
                           : sizes_print(campaign->arena, space, sizes);
    return arena_printf(arena, "%s%s%s", what, float_names[style.floats], style.overrides ? ", other defaults" : "");
}

static void note_agreement(Campaign *campaign, Sizes sizes, const Trial *trial)
{
    const InputSpace *space = campaign->space;
    campaign->summary->verdict = TRIAL_AGREED;
    campaign->suspicious |= trial->suspicious;
    for (int i = 0; i < graph_output_count(space->model->graph); i++) {
        if (!campaign->summary->telling[i] && !datum_is_flat(&trial->outputs[i]))
            campaign->summary->telling[i] = campaign->last_told = true;
    }
    if (campaign->work == 0) {
        campaign->work = trial->work + 1;
        campaign->elements = space_count_elements(space, sizes);
    }
    bool is_empty = false;
    for (size_t i = 0; i < space->unknowns.count; i++)
        is_empty |= sizes[i] == 0 && !space->unknowns.items[i].is_element && !space->unknowns.items[i].is_given;
    if (!is_empty)
        VECTOR_PUSH(campaign->arena, &campaign->anchors, sizes_copy(campaign->arena, space, sizes));
}

/* Whether the models ran and agreed. */
static bool run_trial(Campaign *campaign, Sizes sizes, DrawStyle style)
{
    CampaignSummary *summary = campaign->summary;
    VerifyResult *result = campaign->judge->result;
    if (is_over(campaign))
        return false;
    Arena *arena = arena_create(campaign->arena);
    Datum *inputs = ARENA_ARRAY(arena, Datum, campaign->space->input_count);
    Trial trial = {TRIAL_INVALID, "the inputs would take too much memory"};
    style.seed = campaign->draws++;
    campaign->last_told = false;
    if (draw_inputs(arena, campaign->space, sizes, style, inputs))
        campaign->status = judge_trial(campaign->judge, arena, campaign->diag, inputs, &trial);
    bool agreed = campaign->status == STATUS_OK && trial.verdict == TRIAL_AGREED;
    if (agreed) {
        note_agreement(campaign, sizes, &trial);
        VECTOR_PUSH(campaign->judge->result_arena, &result->trials, describe_trial(campaign, sizes, style, inputs));
    } else if (campaign->status == STATUS_OK && (trial.verdict != TRIAL_INVALID || !summary->reason)) {
        if (trial.reason)
            summary->reason = arena_printf(campaign->arena, "with %s: %s",
                                           inputs_print(arena, campaign->space->model, inputs), trial.reason);
        if (trial.verdict != TRIAL_INVALID)
            summary->verdict = trial.verdict;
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
static bool redraw(Campaign *campaign, Sizes sizes)
{
    DrawStyle style = campaign->style;
    int redraws = draws_integers(campaign->space) ? REDRAWS : 0;
    for (int i = 0; i < redraws; i++) {
        style.integers = (IntegerRange)((i + 1) % INTEGER_RANGES);
        style.floats = i < INTEGER_RANGES ? campaign->style.floats : FLOATS_POSITIVE;
        if (run_trial(campaign, sizes, style)) {
            campaign->style = style;
            return true;
        }
    }
    style.floats = FLOATS_POSITIVE;
    if (redraws || !run_trial(campaign, sizes, style))
        return false;
    campaign->style = style;
    return true;
}

static bool is_new(Campaign *campaign, const int64_t *sizes, uint64_t salt)
{
    uint64_t hash = hash_bytes(salt, sizes, campaign->space->unknowns.count * sizeof *sizes);
    return hash_is_new(campaign->arena, &campaign->tried, hash);
}

static bool run_if_new(Campaign *campaign, Sizes sizes)
{
    return is_new(campaign, sizes, 0) && run_trial(campaign, sizes, campaign->style);
}

static bool was_agreed(const Campaign *campaign, const int64_t *sizes)
{
    for (size_t i = 0; i < campaign->anchors.count; i++)
        if (memcmp(campaign->anchors.items[i], sizes, campaign->space->unknowns.count * sizeof *sizes) == 0)
            return true;
    return false;
}

static bool repair(Campaign *campaign, const Wish *wish, Sizes sizes, Effort effort)
{
    Mender mender = {campaign->space,
                     campaign->judge->benches[0].first,
                     campaign->style,
                     campaign->repair_budget,
                     effort == EFFORT_BRIEF ? BRIEF_REPAIR_RUNS : FULL_REPAIR_RUNS,
                     effort == EFFORT_BRIEF ? BRIEF_REPAIR_GROWTH : INFINITY};
    /* Once the models have been compared, other sizes are worth little more than another trial. */
    if (effort == EFFORT_BRIEF && campaign->work > 0)
        mender.budget = fmin(mender.budget, 2 * campaign->work + SPARE_WORK_AFTER_PASSES);
    double allowance = mender.budget;
    Status status = repair_sizes(campaign->arena, campaign->diag, &mender, wish, sizes);
    campaign->repair_budget -= allowance - mender.budget;
    if (status_is_fatal(status))
        campaign->status = status;
    return status == STATUS_OK;
}

/* Runs a trial at sizes near the wish, unless they have been tried. */
static bool pursue(Campaign *campaign, Wish wish, Effort effort)
{
    const InputSpace *space = campaign->space;
    Sizes sizes = is_over(campaign) ? NULL : solver_solve(campaign->arena, space, wish);
    if (!sizes && effort == EFFORT_FULL && !wish.goal && !is_over(campaign))
        sizes = sizes_copy(campaign->arena, space, wish.sizes);
    if (!sizes)
        return false;
    if (predict_work(campaign, sizes) > MAX_TRIAL_WORK + campaign->work) {
        campaign->summary->skipped_goal |= wish.goal != NULL;
        return false;
    }
    if (was_agreed(campaign, sizes) || run_if_new(campaign, sizes))
        return true;
    if (effort == EFFORT_NONE || is_over(campaign) || !is_new(campaign, sizes, effort))
        return false;
    if (effort == EFFORT_FULL && redraw(campaign, sizes))
        return true;
    if (repair(campaign, &wish, sizes, effort))
        return was_agreed(campaign, sizes) || run_if_new(campaign, sizes);
    return effort == EFFORT_FULL && is_new(campaign, sizes, effort) && redraw(campaign, sizes);
}

static Wish wish_near(const Campaign *campaign, const int64_t *sizes)
{
    return (Wish){sizes_copy(campaign->arena, campaign->space, sizes), .held = -1};
}

static Wish wish_holding(const Campaign *campaign, const int64_t *sizes, int unknown, int64_t size)
{
    Wish wish = wish_near(campaign, sizes);
    wish.held = unknown;
    wish.sizes[unknown] = size;
    return wish;
}

static Wish wish_hinted(const Campaign *campaign, Wish wish)
{
    for (size_t i = 0; i < campaign->space->unknowns.count; i++)
        if (campaign->space->unknowns.items[i].hint)
            wish.sizes[i] = campaign->space->unknowns.items[i].hint;
    return wish;
}

static bool find_anchor(Campaign *campaign)
{
    Arena *arena = campaign->arena;
    const InputSpace *space = campaign->space;
    const Wish wishes[] = {wish_distinct(arena, space, true), wish_distinct(arena, space, false),
                           wish_uniform(arena, space, 2), wish_hinted(campaign, wish_uniform(arena, space, 1))};
    for (size_t i = 0; i < COUNT_OF(wishes) && !campaign->anchors.count; i++)
        pursue(campaign, wishes[i], EFFORT_BRIEF);
    for (size_t i = 0; i < COUNT_OF(wishes) && !campaign->anchors.count; i++)
        pursue(campaign, wishes[i], EFFORT_FULL);
    return campaign->anchors.count > 0;
}

static bool spend(Campaign *campaign, const int64_t *sizes)
{
    double work = predict_work(campaign, sizes);
    if (work > campaign->spare_work)
        return false;
    campaign->spare_work -= work;
    return true;
}

static int count_telling(const Campaign *campaign)
{
    int count = 0;
    for (int i = 0; i < graph_output_count(campaign->space->model->graph); i++)
        count += campaign->summary->telling[i];
    return count;
}

/* Outputs that are flat or not finite may come alive at another scale. */
static void enliven_outputs(Campaign *campaign)
{
    Sizes sizes = campaign->anchors.items[0];
    int output_count = graph_output_count(campaign->space->model->graph);
    for (int range = FLOATS_LARGE; range <= FLOATS_SMALL && count_telling(campaign) < output_count; range++) {
        DrawStyle style = {.floats = (FloatRange)range, .integers = campaign->style.integers};
        if (range == FLOATS_SMALL && style.integers == INTEGERS_VARIED)
            style.integers = INTEGERS_BINARY;
        if ((!count_telling(campaign) || spend(campaign, sizes)) && run_trial(campaign, sizes, style) &&
            campaign->last_told)
            campaign->style = style;
    }
}

static bool is_met(const Campaign *campaign, const InputSpace *space, const Clause *goal, Sizes scratch)
{
    for (size_t i = 0; i < campaign->anchors.count; i++) {
        if (space != campaign->space)
            space_transfer(campaign->space, campaign->anchors.items[i], space, scratch);
        space_bind(space, space == campaign->space ? campaign->anchors.items[i] : scratch);
        if (clause_holds(space->analysis->dims, goal, space->symbols))
            return true;
    }
    return false;
}

/* An input such as a sample rate is there to be set, so some sizes must suit each of its values. */
static bool tests_element(const InputSpace *space, const Clause *goal)
{
    int a = space_unknown_of(space, goal->test.a);
    int b = space_unknown_of(space, goal->test.b);
    return (a >= 0 && space->unknowns.items[a].is_element) || (b >= 0 && space->unknowns.items[b].is_element);
}

/* |space| is that of either model. */
static void pursue_goal(Campaign *campaign, const InputSpace *space, const Clause *goal)
{
    Arena *arena = campaign->arena;
    Wish starts[] = {wish_near(campaign, campaign->anchors.items[0]), wish_uniform(arena, campaign->space, 2)};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        Wish wish = starts[i];
        if (space == campaign->space) {
            wish.goal = goal;
        } else {
            Wish theirs = wish_uniform(arena, space, 2);
            theirs.goal = goal;
            space_transfer(campaign->space, wish.sizes, space, theirs.sizes);
            Sizes found = solver_solve(arena, space, theirs);
            if (!found)
                return;
            space_transfer(space, found, campaign->space, wish.sizes);
        }
        if (pursue(campaign, wish, !i ? EFFORT_NONE : tests_element(space, goal) ? EFFORT_FULL : EFFORT_BRIEF))
            return;
    }
}

static void pursue_goals(Campaign *campaign, const InputSpace *space)
{
    Sizes scratch = ARENA_ARRAY(campaign->arena, int64_t, space->unknowns.count);
    int pursued = 0;
    for (size_t i = 0; i < space->conditions.goals.count; i++) {
        const Clause *goal = space->conditions.goals.items[i];
        if (is_met(campaign, space, goal, scratch))
            continue;
        if (pursued++ == MAX_GOAL_TRIALS) {
            campaign->summary->skipped_goal = true;
            return;
        }
        size_t known = campaign->anchors.count;
        pursue_goal(campaign, space, goal);
        if (campaign->anchors.count > known)
            VECTOR_PUSH(campaign->arena, &campaign->branches, campaign->anchors.items[known]);
    }
}

static void find_new_decision(void *context, Node *node)
{
    const Pairing **pairing = context;
    if (*pairing && (*pairing)->kinships[node->id] == KIN_CHANGED &&
        (node->op.kind == OP_IF || node_has_trait(node, OP_PREDICATE)))
        *pairing = NULL;
}

/* The second model may single out sizes that mean nothing to the first. */
static void pursue_goals_of_second(Campaign *campaign, Model *second)
{
    const Pairing *undecided = campaign->judge->pairing;
    graph_walk(second->graph, find_new_decision, &undecided);
    if (undecided || is_over(campaign))
        return;
    Arena *scratch = arena_create(campaign->arena);
    pursue_goals(campaign, space_create(scratch, second, campaign->space->options));
    arena_destroy(scratch);
}

/* Gives each dim and each count in turn that size. */
static void try_each_at(Campaign *campaign, const int64_t *anchor, int64_t size, bool is_optional)
{
    const InputSpace *space = campaign->space;
    for (int i = 0, held = 0; i < (int)space->unknowns.count && held < MAX_HELD_UNKNOWNS; i++) {
        const Unknown *unknown = &space->unknowns.items[i];
        bool is_size = !unknown->is_element || space->inputs[unknown->input].role.kind == ROLE_COUNT;
        if (unknown->is_given || !is_size || anchor[i] == size)
            continue;
        held++;
        Wish wish = wish_holding(campaign, anchor, i, size);
        if (!is_optional || spend(campaign, wish.sizes))
            pursue(campaign, wish, EFFORT_BRIEF);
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
    Sizes sizes = campaign->anchors.items[0];
    DrawStyle style = campaign->style;
    style.overrides = OVERRIDE_ALL;
    bool agreed = run_trial(campaign, sizes, style);
    /* A drawn shape or axis may well be the default's. */
    for (int i = 0; i < RANDOM_TRIALS && spend(campaign, sizes); i++)
        agreed |= run_trial(campaign, sizes, style);
    style.overrides = OVERRIDE_FLOATS;
    if (!agreed)
        run_trial(campaign, sizes, style);
}

static void try_if_cheap(Campaign *campaign, Wish wish, DrawStyle style)
{
    Sizes sizes = is_over(campaign) ? NULL : solver_solve(campaign->arena, campaign->space, wish);
    if (sizes && spend(campaign, sizes))
        run_trial(campaign, sizes, style);
}

/* Mixes the sizes of earlier trials, which keeps their branches, with other sizes and other data. */
static void try_at_random(Campaign *campaign, int round)
{
    const InputSpace *space = campaign->space;
    Wish wish = wish_near(campaign, campaign->anchors.items[(size_t)round % campaign->anchors.count]);
    for (size_t i = 0; i < space->unknowns.count && round % 3 != 2; i++) {
        const Unknown *unknown = &space->unknowns.items[i];
        /* Sizes that were equal may have to be, so they mostly stay so. */
        Random random = {hash_mix((uint64_t)round, round % 3 ? i : (uint64_t)wish.sizes[i])};
        if (!unknown->is_element || space->inputs[unknown->input].role.kind == ROLE_COUNT)
            wish.sizes[i] = random_between(&random, 1, 4 + 2 * unknown->ample);
    }
    DrawStyle style = campaign->style;
    style.floats = (FloatRange)((round + 1) % FLOAT_RANGES);
    style.from_the_end = round % 2 == 0;
    try_if_cheap(campaign, wish, style);
}

/* Past the bounds at which a Slice clamps or a position table ends. */
static void try_large_sizes(Campaign *campaign)
{
    static const int64_t large_sizes[] = {19, 67, 259};
    const InputSpace *space = campaign->space;
    const int64_t *anchor = campaign->anchors.items[0];
    for (size_t step = 0; step < COUNT_OF(large_sizes); step++)
        for (int i = 0; i < (int)space->unknowns.count && i < MAX_HELD_UNKNOWNS; i++)
            if (!space->unknowns.items[i].is_given && !space->unknowns.items[i].is_element &&
                anchor[i] < large_sizes[step] && predict_work(campaign, anchor) < campaign->spare_work)
                try_if_cheap(campaign, wish_holding(campaign, anchor, i, large_sizes[step]), campaign->style);
}

static bool has_open_questions(const Campaign *campaign)
{
    const Judge *judge = campaign->judge;
    return campaign->suspicious ||
           coverage_measure(campaign->arena, judge->pairing, judge->benches[0].second->reached).missed;
}

static void use_spare_work(Campaign *campaign)
{
    try_each_at(campaign, campaign->anchors.items[0], 1, true);
    for (size_t i = 0; i < campaign->branches.count; i++) {
        try_each_at(campaign, campaign->branches.items[i], 0, true);
        try_each_at(campaign, campaign->branches.items[i], 1, true);
    }
    int round = 0;
    for (; round < RANDOM_TRIALS; round++)
        try_at_random(campaign, round);
    Wish hinted = wish_hinted(campaign, wish_near(campaign, campaign->anchors.items[0]));
    if (!was_agreed(campaign, hinted.sizes))
        try_if_cheap(campaign, hinted, campaign->style);
    if (!campaign->judge->options->passes)
        try_large_sizes(campaign);
    campaign->spare_work += PERSISTENT_WORK;
    for (; round < RANDOM_TRIALS + PERSISTENT_TRIALS && !is_over(campaign) && has_open_questions(campaign); round++)
        try_at_random(campaign, round);
    campaign->spare_work = campaign->spare_work > PERSISTENT_WORK ? campaign->spare_work - PERSISTENT_WORK : 0;
}

/* Two given dims of one name that differ break the first assumption. */
static Status check_named_dims(Diag *diag, const InputSpace *space)
{
    for (int i = 0; i < space->input_count; i++) {
        const InputSlot *slot = &space->inputs[i];
        for (int axis = 0; slot->given && axis < slot->meta.rank; axis++) {
            int index = space_unknown_of(space, slot->meta.dims[axis]);
            const Unknown *unknown = index >= 0 ? &space->unknowns.items[index] : NULL;
            int64_t size = slot->given->tensor.dims[axis];
            if (unknown && size >= 0 && size != unknown->given)
                return FAIL(diag, STATUS_BAD_USAGE,
                            "%s: dim '%s' is given as %" PRId64 " and, in input '%s', as %" PRId64
                            "; --strict lets dims of one name differ",
                            space->model->path, unknown->name, unknown->given, slot->value->name, size);
        }
    }
    return STATUS_OK;
}

/* Where the passes only removed nodes, there is nothing that other sizes could show. */
static bool confirm_unchanged(Campaign *campaign)
{
    const Judge *judge = campaign->judge;
    return judge->options->passes && !judge->pairing->changed_count &&
           pursue(campaign, wish_uniform(campaign->arena, campaign->space, 1), EFFORT_NONE);
}

static void explore(Campaign *campaign, Model *second, bool may_override)
{
    enliven_outputs(campaign);
    pursue(campaign, wish_uniform(campaign->arena, campaign->space, 1), EFFORT_BRIEF);
    pursue_goals(campaign, campaign->space);
    pursue_goals_of_second(campaign, second);
    try_each_at(campaign, campaign->anchors.items[0], 0, false);
    if (may_override)
        override_defaults(campaign);
    use_spare_work(campaign);
}

Status campaign_run(Arena *arena, Diag *diag, Judge *judge, Model *first, Model *second, bool may_override,
                    CampaignSummary *summary)
{
    const VerifyOptions *options = judge->options;
    *summary = (CampaignSummary){TRIAL_INVALID, .telling = ARENA_ARRAY(arena, bool, graph_output_count(first->graph))};
    Campaign campaign = {arena, diag, judge, summary};
    campaign.spare_work = options->passes ? SPARE_WORK_AFTER_PASSES : SPARE_WORK_OTHERWISE;
    for (int choice = 0, explored = 0; choice < RANK_CHOICES && explored < RANK_VARIANTS; choice++) {
        Arena *scratch = arena_create(arena);
        campaign.space = space_create(scratch, first, (SpaceOptions){&options->given, options->strict, choice});
        campaign.anchors.count = campaign.branches.count = 0;
        campaign.tried = (Table){0};
        campaign.repair_budget = repair_budget(first);
        TRY(check_named_dims(diag, campaign.space));
        if (!confirm_unchanged(&campaign) && find_anchor(&campaign)) {
            explore(&campaign, second, may_override);
            explored++;
        }
        bool has_other_ranks = campaign.space->chose_ranks;
        arena_destroy(scratch);
        if (!has_other_ranks || is_over(&campaign) || campaign.work > PERSISTENT_WORK)
            break;
    }
    return campaign.status;
}
