/* Finds the nodes that lose too much in float16, by converting a stretch of the model at a time. The errors of separate
 * stretches are mostly independent, so their squares add up. */
#include <math.h>

#include "graph/clone.h"
#include "rewrites/fit/precision/conversion.h"

/* Shares of the tolerance. The rest is for runtimes that round elsewhere, and for inputs that were not tried. */
#define NEEDED_SHARE 0.7
#define WANTED_SHARE 0.25
#define EXTREME_SHARE 0.9 /* on extreme samples, for the sake of smaller weights */

#define SPARE_WEIGHTS 0.15  /* the share of the weights that may stay for the sake of what is only wanted */
#define ROUND_MARGIN 0.8    /* of what is aimed at, so that one round mostly does */
#define ROUND_WORK 4e9      /* of the runs in one round, in about nanoseconds */
#define HOPELESS_ERROR 1e3  /* stands for all that are larger */
#define BYTES_PER_NODE 4096 /* what keeping a node costs beside its weights */

enum {
    LEAST_RUNS = 24, /* in one round */
    MOST_RUNS = 400,
};

typedef struct Stretch {
    size_t begin, end; /* among the nodes that are still to be converted */
    double error;      /* when it alone is; 0 once it stays */
} Stretch;

typedef struct Round {
    Conversion *conversion;
    Arena *arena;
    double spare_bytes; /* of weights that may yet stay for what is only wanted */
    size_t sample;      /* the worst */
    double error, work;
    Nodes nodes;
    VECTOR(Stretch) stretches;
} Round;

static Model *converted_clone(const Conversion *conversion, Arena *arena, const Stay *stays)
{
    Model *clone = model_clone(arena, conversion->model);
    retype_model(conversion, clone, stays);
    return clone;
}

static Status find_worst_sample(Round *round, const Stay *stays)
{
    const Referee *referee = &round->conversion->options->referee;
    const Model *model = converted_clone(round->conversion, round->arena, stays);
    for (size_t sample = 0; sample < referee->sample_count; sample++) {
        double error, work;
        TRY(referee->run(referee->context, model, sample, NULL, &error, &work));
        bool counts = !referee->is_extreme[sample] || error > referee->tolerance * NEEDED_SHARE;
        if (counts && error > round->error) {
            round->sample = sample;
            round->error = fmin(error, HOPELESS_ERROR);
            round->work = work;
        }
    }
    return STATUS_OK;
}

static Status measure_stretch(const Round *round, Stretch *stretch)
{
    const Conversion *conversion = round->conversion;
    const Referee *referee = &conversion->options->referee;
    Arena *arena = arena_create(round->arena);
    Stay *stays = ARENA_ARRAY(arena, Stay, conversion->model->node_count);
    for (size_t i = 0; i < conversion->model->node_count; i++)
        stays[i] = STAY_BETWEEN;
    for (size_t i = stretch->begin; i < stretch->end; i++)
        stays[round->nodes.items[i]->id] = STAY_NOT;
    TRY(referee->run(referee->context, converted_clone(conversion, arena, stays), round->sample, NULL, &stretch->error,
                     &(double){0}));
    stretch->error = fmin(stretch->error, HOPELESS_ERROR);
    arena_destroy(arena);
    return STATUS_OK;
}

/* Of the stretches that have at least that many nodes. */
static double joint_error(const Round *round, size_t least_length)
{
    double squares = 0;
    for (size_t i = 0; i < round->stretches.count; i++) {
        const Stretch *stretch = &round->stretches.items[i];
        squares += stretch->end - stretch->begin >= least_length ? stretch->error * stretch->error : 0;
    }
    return sqrt(squares);
}

static Status halve_worst_stretch(Round *round)
{
    Stretch *worst = NULL;
    for (size_t i = 0; i < round->stretches.count; i++) {
        Stretch *stretch = &round->stretches.items[i];
        if (stretch->end - stretch->begin > 1 && (!worst || stretch->error > worst->error))
            worst = stretch;
    }
    if (!worst)
        return STATUS_OK;
    Stretch second = {(worst->begin + worst->end) / 2, worst->end};
    worst->end = second.begin;
    TRY(measure_stretch(round, worst));
    TRY(measure_stretch(round, &second));
    VECTOR_PUSH(round->arena, &round->stretches, second);
    return STATUS_OK;
}

static double bytes_of_stretch(const Round *round, const Stretch *stretch)
{
    double bytes = 0;
    for (size_t i = stretch->begin; i < stretch->end; i++)
        bytes += (double)weight_bytes(round->conversion, round->nodes.items[i]);
    return bytes;
}

/* Keeps the one that removes the most error for its size. Unless it |is_needed|, there may be none to spare. */
static bool keep_best_stretch(Round *round, bool is_needed)
{
    Stretch *best = is_needed ? round->stretches.items : NULL;
    double best_gain = 0;
    for (size_t i = 0; i < round->stretches.count; i++) {
        Stretch *stretch = &round->stretches.items[i];
        double bytes = bytes_of_stretch(round, stretch);
        double gain =
            stretch->error * stretch->error / (bytes + BYTES_PER_NODE * (double)(stretch->end - stretch->begin));
        if (gain > best_gain && (is_needed || bytes <= fmax(round->spare_bytes, 0))) {
            best_gain = gain;
            best = stretch;
        }
    }
    if (!best)
        return false;
    for (size_t i = best->begin; i < best->end; i++)
        round->conversion->stays[round->nodes.items[i]->id] = STAY_INACCURATE;
    round->spare_bytes -= bytes_of_stretch(round, best);
    best->error = 0;
    return true;
}

/* Says whether a node was kept, as one is whenever the error is above what is needed. */
static Status keep_culprits(Round *round, bool *has_kept)
{
    double tolerance = round->conversion->options->referee.tolerance;
    VECTOR_PUSH(round->arena, &round->stretches, (Stretch){0, round->nodes.count, round->error});
    int runs = (int)fmin(fmax(ROUND_WORK / (round->work + 1), LEAST_RUNS), MOST_RUNS);
    for (; runs > 0 && joint_error(round, 2) > tolerance * WANTED_SHARE / 2; runs -= 2)
        TRY(halve_worst_stretch(round));
    /* The parts may add up to less than the whole. */
    double scale = tolerance * ROUND_MARGIN * fmin(1, fmax(joint_error(round, 1) / round->error, 0.5));
    *has_kept = keep_best_stretch(round, round->error > tolerance * NEEDED_SHARE);
    double share = round->conversion->options->referee.is_extreme[round->sample] ? NEEDED_SHARE : WANTED_SHARE;
    for (bool goes_on = *has_kept; goes_on && joint_error(round, 1) > scale * share;)
        goes_on = keep_best_stretch(round, joint_error(round, 1) > scale * NEEDED_SHARE);
    return STATUS_OK;
}

/* The node with the most weights among those that stay by measure and have not been tried, or NULL. */
static const Node *heaviest_kept(const Conversion *conversion, const bool *was_tried)
{
    const Node *heaviest = NULL;
    size_t most = LEAST_WEIGHT_BYTES - 1;
    for (size_t i = 0; i < conversion->nodes.count; i++) {
        const Node *node = conversion->nodes.items[i];
        if (stays_by_measure(conversion, node) && !was_tried[node->id] && weight_bytes(conversion, node) > most) {
            heaviest = node;
            most = weight_bytes(conversion, node);
        }
    }
    return heaviest;
}

static Status try_all_samples(const Conversion *conversion, bool *passes)
{
    const Referee *referee = &conversion->options->referee;
    Arena *arena = arena_create(conversion->arena);
    const Model *model = converted_clone(conversion, arena, place_casts(conversion, arena));
    *passes = true;
    for (size_t sample = 0; *passes && sample < referee->sample_count; sample++) {
        double error;
        TRY(referee->run(referee->context, model, sample, NULL, &error, &(double){0}));
        *passes = error <= referee->tolerance * (referee->is_extreme[sample] ? EXTREME_SHARE : NEEDED_SHARE);
    }
    arena_destroy(arena);
    return STATUS_OK;
}

Status keep_visible_ties(Conversion *conversion)
{
    bool passes;
    TRY(try_all_samples(conversion, &passes));
    if (!passes)
        keep_before_steps(conversion, true);
    return STATUS_OK;
}

/* Often it is the rounding of a layer's input or output that does the harm, and not that of its weights. */
static Status narrow_kept_weights(Conversion *conversion, double excess_bytes)
{
    bool *was_tried = ARENA_ARRAY(conversion->arena, bool, conversion->model->node_count);
    for (int tries = 0; excess_bytes > 0 && tries < LEAST_RUNS; tries++) {
        const Node *node = heaviest_kept(conversion, was_tried);
        if (!node)
            break;
        was_tried[node->id] = true;
        Stay former = conversion->stays[node->id];
        conversion->stays[node->id] = STAY_BUT_WEIGHTS;
        bool passes;
        TRY(try_all_samples(conversion, &passes));
        if (passes)
            excess_bytes -= (double)weight_bytes(conversion, node);
        else
            conversion->stays[node->id] = former;
    }
    return STATUS_OK;
}

Status keep_inaccurate(Conversion *conversion)
{
    double wanted = conversion->options->referee.tolerance * WANTED_SHARE;
    double spare_bytes = 0;
    for (size_t i = 0; i < conversion->nodes.count; i++) {
        const Node *node = conversion->nodes.items[i];
        double share = stays_by_measure(conversion, node) ? SPARE_WEIGHTS - 1 : SPARE_WEIGHTS;
        spare_bytes += share * (double)weight_bytes(conversion, node);
    }
    for (bool has_kept = true; has_kept;) {
        Round round = {conversion, arena_create(conversion->arena), spare_bytes};
        const Stay *stays = place_casts(conversion, round.arena);
        for (size_t i = 0; i < conversion->nodes.count; i++)
            if (stays[conversion->nodes.items[i]->id] == STAY_NOT)
                VECTOR_PUSH(round.arena, &round.nodes, conversion->nodes.items[i]);
        if (round.nodes.count)
            TRY(find_worst_sample(&round, stays));
        has_kept = false;
        if (round.error > wanted)
            TRY(keep_culprits(&round, &has_kept));
        spare_bytes = round.spare_bytes;
        arena_destroy(round.arena);
    }
    return narrow_kept_weights(conversion, -spare_bytes);
}
