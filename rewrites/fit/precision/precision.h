/* --dtype: converts a folded model between float32 and float16. Its inputs and outputs keep their types. */
#ifndef REFOLD_REWRITES_FIT_PRECISION_PRECISION_H
#define REFOLD_REWRITES_FIT_PRECISION_PRECISION_H

#include "passes/passes.h"

/* Runs versions of the model on inputs for which the original's outputs are known. */
typedef struct Referee {
    size_t sample_count;    /* 0 when nothing can be run */
    const bool *is_extreme; /* by sample: it only has to pass, since real data is seldom like it */
    double tolerance;
    /* |error| is relative to the outputs' scale, and |work| is in about nanoseconds. |magnitudes| may be NULL; it goes
     * by value, and each entry is raised to the largest finite magnitude that the value had, or to 0. */
    Status (*run)(void *context, const Model *model, size_t sample, double *magnitudes, double *error, double *work);
    void *context;
} Referee;

typedef struct PrecisionOptions {
    DType float_type;
    Referee referee;
    const char *folder; /* in which converted weights may wait for the writer; with NULL they wait in memory */
    const PassOptions *folding;
} PrecisionOptions;

/* Adds to the notes in |result|, which lives in |arena|. No fold may follow, since it would not know what must stay. */
Status fit_precision(Arena *arena, Diag *diag, Model *model, const PrecisionOptions *options, PassResult *result);

#endif
