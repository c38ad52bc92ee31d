/* One run of the rules over one model. */
#ifndef REFOLD_PASSES_DRIVER_H
#define REFOLD_PASSES_DRIVER_H

#include "passes/passes.h"

/* |result| lives in |result_arena|. */
Status driver_run(Arena *result_arena, Diag *diag, Model *model, const PassOptions *options, PassResult *result);

#endif
