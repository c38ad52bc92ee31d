/* A trial runs one set of inputs through both models: on each backend, and each device against the CPU. */
#ifndef REFOLD_VERIFY_TRIAL_H
#define REFOLD_VERIFY_TRIAL_H

#include "verify/coverage.h"
#include "verify/replay.h"
#include "verify/verify.h"

typedef struct RunnerPair {
    Runner *first, *second;
} RunnerPair;

/* The furthest that the first model got in a run that it refused. */
typedef struct Refusal {
    const Node *node;
    const Value *stand_in; /* see stand_in_nearest() */
    int64_t steps;
} Refusal;

/* Runs the trials of one pair of models, and holds what they have in common. */
typedef struct Comparer {
    Arena *arena;
    Arena *result_arena;
    const VerifyOptions *options;
    VerifyResult *result;
    const Pairing *pairing;
    const Pairing *self_pairing; /* of the first model with itself; made when needed */
    const bool *unreachable;     /* see coverage_prove_unreachable(); made when needed */
    const int *input_sources;    /* see matching_create() */
    RunnerPair *runners;         /* parallel to result->backends; the CPU's comes first */
    /* A run of the first model that fails after a stand-in counts, as far as it got. No output is compared then. */
    bool accepts_prefix;
    bool excuses_unstable_inputs; /* in the trial under way; see half_effects.h */
    double former_rounding_error; /* the largest that excuse_lost_rounding() let pass */
    Refusal refusal;
    struct BatchTrial *batch;   /* the samples of the trial under way, if the batch is dynamic */
    const Node *blind_stand_in; /* on the CPU, in any trial; see Replay */
    const char *excused_output; /* the first that was out of tolerance, and how, where rounding explained it */
} Comparer;

typedef enum TrialVerdict {
    TRIAL_AGREED,
    TRIAL_DIFFERED,    /* result->difference says how */
    TRIAL_INVALID,     /* the first model does not take these inputs */
    TRIAL_UNSUPPORTED, /* one of the models cannot be run at all, or not within the limits */
} TrialVerdict;

typedef struct Trial {
    TrialVerdict verdict;
    const char *reason;   /* for invalid and unsupported */
    const Datum *outputs; /* of the first model, when they agreed; NULL for a prefix */
    bool suspicious;      /* the outputs agreed, but a value of the same name and shape did not */
    double work;          /* see Runner */
} Trial;

/* Starts the reports of the backends in |result|, whose strings go to |result_arena|. */
Comparer *comparer_create(Arena *arena, Arena *result_arena, const Pairing *pairing, const int *input_sources,
                          const VerifyOptions *options, VerifyResult *result);

/* |inputs| are the first model's. |trial| lives in |arena|. Fails only as verify_models() does. */
Status comparer_run_trial(Comparer *comparer, Arena *arena, Diag *diag, const Datum *inputs, Trial *trial);

/* Over the trials so far. */
Coverage comparer_coverage(const Comparer *comparer);

#endif
