/* A run of the first model, with the values kept that the second is compared with. */
#ifndef REFOLD_VERIFY_RECORDING_H
#define REFOLD_VERIFY_RECORDING_H

#include "verify/pairing.h"
#include "verify/runner.h"
#include "verify/stand_in.h"

/* What a value held on one occasion. */
typedef struct Record {
    Datum datum;
    Rounding rounding; /* in a full recording */
    struct Record *next;
} Record;

/* A value on which the models disagree. */
typedef struct Mismatch {
    const Value *value; /* of the second model; NULL when there is none */
    const char *detail; /* "at [0,3]: 0.25, then 1.5" */
} Mismatch;

typedef struct RecordOptions {
    const Pairing *pairing;
    bool full;  /* keep every paired value, not just those that are needed */
    bool exact; /* for the values that the second model has as constants */
} RecordOptions;

typedef struct Recording {
    RecordOptions options;
    Datum *outputs;   /* NULL when the run failed */
    Record **records; /* by value id, the first occasion */
    /* In a full recording: the float operands of operators that a rounding error can tip over. */
    VECTOR(const Record *) brinks;
    bool complete; /* nothing was left out for want of memory */
    StandInLog stand_ins;
    /* How the values that the second model has as constants compared. Where they were close, the run went on with the
     * constants. */
    Agreement constants;
    Mismatch wrong_constant;
} Recording;

/* Fails as executor_run() does. */
Status recording_make(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, RecordOptions options,
                      Recording *recording);

/* Whether some reader of |value| turns a tiny change in it into a step. */
bool value_is_brink(const Value *value);

#endif
