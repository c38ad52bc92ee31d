/* A run of the first model, with the values kept that the second is compared with. */
#ifndef REFOLD_VERIFY_RECORDING_H
#define REFOLD_VERIFY_RECORDING_H

#include "inputs/runner.h"
#include "passes/result.h"
#include "verify/pairing.h"
#include "verify/stand_in_replay.h"

/* What a value held on one occasion. */
typedef struct Snapshot {
    Datum datum;
    Rounding rounding; /* unless the recording is brief */
    bool feeds_step;   /* likewise; see value_feeds_step() */
    struct Snapshot *next;
} Snapshot;

/* A value on which the models disagree. */
typedef struct Mismatch {
    const Value *value; /* of the second model; NULL when there is none */
    const char *detail; /* "at [0,3]: 0.25, then 1.5" */
    bool out_of_range;  /* one of the models may have overflowed on the way */
} Mismatch;

/* What the second model is compared with, and where it goes on from the first model's data. */
typedef enum RecordingMode {
    RECORD_BRIEF, /* the values at the edges of what changed; each model keeps its own data */
    RECORD_LOCAL, /* every paired value, and from each, so that errors do not add up */
    RECORD_DRIFT, /* every paired value, but only at steps and overflows, so that errors add up and tip nothing over */
} RecordingMode;

typedef struct RecordingOptions {
    const Pairing *pairing;
    RecordingMode mode;
    bool exact;
    ChannelCheck channels;    /* at the outputs */
    const PassResult *passes; /* may be NULL */
    DType float_type;         /* as in VerifyOptions */
} RecordingOptions;

typedef struct Recording {
    RecordingOptions options;
    Datum *outputs;       /* NULL when the run failed */
    Snapshot **snapshots; /* by value id, the first occasion */
    /* Unless it is brief: the float operands of operators that a rounding error can tip over, and the coarsest float
     * type in the run. */
    VECTOR(const Snapshot *) step_operands;
    DType coarsest_type;
    bool complete;           /* nothing was left out for want of memory */
    bool is_outside_promise; /* an empty tensor came where a conversion has said that it may not match */
    StandInLog stand_ins;
    /* How the values that the second model has as constants compared, and whether the run went on with all of those. */
    Agreement constants;
    bool adopted_constants;
    Mismatch wrong_constant;
} Recording;

/* Fails as executor_run() does. */
Status recording_make(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, RecordingOptions options,
                      Recording *recording);

/* Whether a conversion promises nothing for the inputs on which this node of the first model gives an empty tensor. */
bool is_unmatched_when_empty(const PassResult *passes, const Node *node);

/* For a value of the first model, to which rounding may have done that. */
Tolerance recording_tolerance(const Recording *recording, Rounding rounding);

#endif
