/* One run of the rules over one model. */
#ifndef REFOLD_PASSES_DRIVER_H
#define REFOLD_PASSES_DRIVER_H

#include "passes/passes.h"

typedef struct Run {
    const PassOptions *options;
    const char *separate_name; /* see AnalysisOptions */
    Arena *result_arena;
    PassResult *result; /* NULL for a trial, which leaves the model fit only to be compared */
} Run;

Status driver_run(Diag *diag, Model *model, Run run);

#endif
