/* Folds a model and fits it to a target. Fitting replaces the nodes that the target does not allow. Unlike a fold it
 * may grow the graph, and it can be naive, because folding runs after each fitting pass. */
#ifndef REFOLD_REWRITES_FIT_FIT_H
#define REFOLD_REWRITES_FIT_FIT_H

#include "passes/passes.h"

/* What the user asks of the result. A member that is zero asks nothing. */
typedef struct FitOptions {
    int opset;
    int max_rank;
} FitOptions;

/* With nothing asked this is passes_run(). |result| tells of all the folds and of the fitting. STATUS_UNSUPPORTED names
 * each type of node that stands in the way; the model is then good for nothing. */
Status fold_and_fit(Arena *arena, Diag *diag, Model *model, const PassOptions *folding, const FitOptions *goal,
                    PassResult *result);

#endif
