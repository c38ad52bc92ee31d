/* Trials that vary the sizes or the data of one in which the models agreed. */
#include <string.h>

#include "inputs/namesakes.h"
#include "verify/threshold_trials.h"
#include "verify/trial_kinds.h"

enum {
    MAX_HELD_UNKNOWNS = 8, /* that are made 0, and 1, each in turn */
    RANDOM_TRIALS = 6,
    PERSISTENT_TRIALS = 24, /* when a branch on the data was missed, or a value differs that the outputs do not show */
};

double usual_spare_work(const TrialPlan *plan)
{
    const VerifyOptions *options = plan->search->comparer->options;
    return options->passes && !options->samples ? SPARE_WORK_AFTER_PASSES : SPARE_WORK_OTHERWISE;
}

static bool spend_spare_work(TrialPlan *plan, const int64_t *sizes)
{
    double work = search_predict_work(plan->search, sizes);
    if (work > plan->spare_work)
        return false;
    plan->spare_work -= work;
    return true;
}

/* Outputs that are flat or not finite may come alive at another scale. */
void try_other_scales(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    int output_count = graph_output_count(plan->space->model->graph);
    for (int range = FLOATS_LARGE; range <= FLOATS_SMALL && search->telling_count < output_count; range++) {
        int telling = search->telling_count;
        DrawStyle style = {.floats = (FloatRange)range, .integers = search->style.integers};
        if (range == FLOATS_SMALL && style.integers == INTEGERS_VARIED)
            style.integers = INTEGERS_BINARY;
        if (!telling || spend_spare_work(plan, plan->anchor))
            search_try(search, plan->anchor, style);
        if (search->telling_count > telling)
            search->style = style;
    }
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
void try_computed_zero(TrialPlan *plan, Wish wish)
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

void try_each_size_at(TrialPlan *plan, const int64_t *anchor, int64_t size, bool is_optional)
{
    for (int i = 0, held = 0; i < (int)plan->space->unknowns.count && held < MAX_HELD_UNKNOWNS; i++) {
        if (!is_free_size(plan->space, i) || anchor[i] == size)
            continue;
        held++;
        Wish wish = wish_holding(plan, anchor, i, size);
        if ((!is_optional || spend_spare_work(plan, wish.sizes)) && !search_pursue(plan->search, wish, EFFORT_BRIEF))
            try_computed_zero(plan, wish);
    }
}

void override_defaults(TrialPlan *plan)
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
    for (int i = 0; i < RANDOM_TRIALS && spend_spare_work(plan, plan->anchor); i++)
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
    if (sizes && spend_spare_work(plan, sizes))
        search_try(plan->search, sizes, style);
}

static FloatRange floats_of_round(int round)
{
    return (FloatRange)((round + 1) % FLOAT_RANGES);
}

/* Starts from the sizes of an earlier trial, which keeps its branches. The rounds take turns: sizes that were equal
 * stay so, as they may have to; each size changes by itself; only the data changes. */
static void try_at_random(TrialPlan *plan, int round)
{
    const SizeSearch *search = plan->search;
    const InputSpace *space = plan->space;
    Wish wish = wish_near(plan->arena, space, search->anchors.items[(size_t)round % search->anchors.count]);
    bool keeps_equal_sizes = round % 3 == 0;
    bool keeps_sizes = round % 3 == 2;
    for (int i = 0; i < (int)space->unknowns.count && !keeps_sizes; i++) {
        Random random = {hash_mix((uint64_t)round, (uint64_t)(keeps_equal_sizes ? wish.sizes[i] : i))};
        if (is_free_size(space, i))
            wish.sizes[i] = random_between(&random, 1, 4 + 2 * space->unknowns.items[i].ample);
    }
    DrawStyle style = search->style;
    style.floats = floats_of_round(round);
    style.from_the_end = round % 2 == 0;
    try_if_cheap(plan, wish, style);
}

/* Past the bounds at which a Slice clamps, a position table ends or a sum overflows in float16. */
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
void try_hinted_sizes(TrialPlan *plan)
{
    const Wish others[] = {wish_uniform(plan->arena, plan->space, 1),
                           wish_near(plan->arena, plan->space, plan->anchor)};
    for (size_t i = 0; i < COUNT_OF(others) && !has_met_hints(plan); i++)
        search_pursue(plan->search, wish_hinted(plan->space, others[i]), EFFORT_BRIEF);
}

void use_spare_work(TrialPlan *plan)
{
    try_each_size_at(plan, plan->anchor, 1, true);
    for (size_t i = 0; i < plan->branches.count; i++) {
        try_each_size_at(plan, plan->branches.items[i], 0, true);
        try_each_size_at(plan, plan->branches.items[i], 1, true);
    }
    for (int round = 0; round < RANDOM_TRIALS; round++)
        try_at_random(plan, round);
    const VerifyOptions *options = plan->search->comparer->options;
    bool guides_narrowing = options->samples && !options->samples->excuses_overflow;
    if (!options->passes || guides_narrowing)
        try_large_sizes(plan);
}

void try_around_constants(TrialPlan *plan)
{
    const Comparer *comparer = plan->search->comparer;
    bool after_passes = comparer->options->passes;
    ThresholdBudget budget = {after_passes ? EXTRA_SHARE * SPARE_WORK_AFTER_PASSES : PERSISTENT_WORK};
    budget.shared = !after_passes || comparer_coverage(comparer).missed ? usual_spare_work(plan) : 0;
    threshold_trials_run(plan->arena, plan->search, plan->second, budget);
}

Premises premises_of(const TrialPlan *plan)
{
    const VerifyOptions *options = plan->search->comparer->options;
    return (Premises){&options->given, options->trust_dim_names, options->strict, .run_succeeds = true};
}

void note_unreachable_nodes(const TrialPlan *plan)
{
    Comparer *comparer = plan->search->comparer;
    if (!comparer->unreachable && comparer_coverage(comparer).missed)
        comparer->unreachable = coverage_prove_unreachable(comparer->arena, comparer->pairing, plan->first,
                                                           plan->second, premises_of(plan));
}

void settle_open_questions(TrialPlan *plan)
{
    const SizeSearch *search = plan->search;
    Comparer *comparer = search->comparer;
    plan->spare_work = PERSISTENT_WORK;
    for (int round = RANDOM_TRIALS; round < RANDOM_TRIALS + PERSISTENT_TRIALS && !search_is_done(search); round++) {
        note_unreachable_nodes(plan);
        bool all_have_run = !comparer_coverage(comparer).missed;
        if (all_have_run && !search->suspicious)
            return;
        /* These inputs go beyond those that a conversion is measured on. The usual trials have no such excuse. */
        comparer->excuses_unstable_inputs =
            all_have_run && comparer->options->float_type == DTYPE_F16 && floats_of_round(round) == FLOATS_LARGE;
        try_at_random(plan, round);
        comparer->excuses_unstable_inputs = false;
    }
}

/* Each pair of dims that may differ does so in some trial. It does so in the other ways too while that is cheap. */
void try_unequal_namesakes(TrialPlan *plan)
{
    SizeSearch *search = plan->search;
    SizesList candidates = namesakes_find_unequal(plan->arena, plan->space, plan->anchor);
    plan->spare_work = EXTRA_SHARE * usual_spare_work(plan);
    for (size_t i = 0; i < candidates.count; i++) {
        Sizes sizes = candidates.items[i];
        if (namesakes_newly_differ(plan->space, sizes, &search->anchors) || spend_spare_work(plan, sizes))
            search_try_new(search, sizes);
    }
}
