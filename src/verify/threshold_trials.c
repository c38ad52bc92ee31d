#include "verify/threshold_trials.h"

#include <math.h>

#include "inputs/thresholds.h"

enum {
    MAX_THRESHOLD_TRIALS = 24,
    LARGEST_HALF_THRESHOLD = 256, /* sums and squares of larger data overflow in any float16 model */
};

/* The thresholds of both models, and what is left to spend on them. */
typedef struct ThresholdTrials {
    Arena *arena;
    SizeSearch *search;
    Thresholds models[2];
    Sizes base; /* small sizes that the first model accepts */
    double spare_work;
    int left;
} ThresholdTrials;

static bool spend(ThresholdTrials *trials, double work)
{
    if (work > trials->spare_work)
        return false;
    trials->spare_work -= work;
    trials->left--;
    return true;
}

static void try_size_threshold(ThresholdTrials *trials, const InputSpace *home, const Threshold *threshold,
                               int64_t target)
{
    Arena *arena = trials->arena;
    const InputSpace *space = trials->search->space;
    Sizes base = wish_uniform(arena, home, 1).sizes;
    space_transfer(space, trials->base, home, base);
    Sizes reached = threshold_reach(arena, home, threshold, target, base);
    if (!reached)
        return;
    Wish wish = wish_near(arena, space, trials->base);
    wish.quick = true;
    space_transfer(home, reached, space, wish.sizes);
    Sizes sizes = solver_solve(arena, space, wish);
    if (!sizes || search_has_anchor(trials->search, sizes))
        return;
    double work = fmax(search_predict_work(trials->search, sizes), thresholds_count_computed(trials->models, sizes));
    if (spend(trials, work))
        search_try_new(trials->search, sizes);
}

static void try_value_threshold(ThresholdTrials *trials, double value)
{
    const VerifyOptions *options = trials->search->comparer->options;
    if ((options->float_type == DTYPE_F16 || options->samples) && fabs(value) > LARGEST_HALF_THRESHOLD)
        return;
    DrawStyle style = trials->search->style;
    style.threshold = value;
    Sizes sizes = trials->search->anchors.items[0];
    if (spend(trials, search_predict_work(trials->search, sizes)))
        search_try(trials->search, sizes, style);
}

/* Sizes go just past each threshold, then well past it, then onto it. Values go onto it, then well past it. */
static void try_thresholds(ThresholdTrials *trials, bool shared)
{
    static const struct {
        int64_t factor, offset;
    } rounds[] = {{1, 1}, {2, 1}, {1, 0}};
    trials->left = MAX_THRESHOLD_TRIALS;
    for (size_t round = 0; round < COUNT_OF(rounds); round++) {
        for (int model = 0; model < 2; model++) {
            const Thresholds *own = &trials->models[model];
            for (size_t i = 0; i < own->found.count && trials->left && !search_is_done(trials->search); i++) {
                const Threshold *threshold = &own->found.items[i];
                if (thresholds_include(&trials->models[!model], threshold) != shared || (shared && model))
                    continue;
                int64_t target = (int64_t)threshold->value * rounds[round].factor + rounds[round].offset;
                if (threshold->on_size)
                    try_size_threshold(trials, own->space, threshold, target);
                else if (rounds[round].offset)
                    try_value_threshold(trials, threshold->value * (double)rounds[round].factor);
            }
        }
    }
}

static Sizes smallest_anchor(const SizeSearch *search)
{
    Sizes smallest = search->anchors.items[0];
    for (size_t i = 1; i < search->anchors.count; i++)
        if (space_count_elements(search->space, search->anchors.items[i]) <
            space_count_elements(search->space, smallest))
            smallest = search->anchors.items[i];
    return smallest;
}

/* A constant that only one of the models holds is the likeliest place for them to part. */
void threshold_trials_run(Arena *arena, SizeSearch *search, Model *second, ThresholdBudget budget)
{
    if (search_is_done(search))
        return;
    ThresholdTrials trials = {arena, search, .base = smallest_anchor(search), .spare_work = budget.total};
    trials.models[0] = thresholds_collect(arena, search->space);
    trials.models[1] = thresholds_collect(arena, space_create(arena, second, search->space->options));
    try_thresholds(&trials, false);
    trials.spare_work = fmin(trials.spare_work, budget.shared);
    if (trials.spare_work > 0)
        try_thresholds(&trials, true);
}
