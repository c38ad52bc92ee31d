/* Fitting: replaces the nodes that a model's target does not allow. Unlike a fold it may grow the graph, and it can be
 * naive, because folding runs after it. */
#ifndef REFOLD_REWRITES_FIT_FIT_H
#define REFOLD_REWRITES_FIT_FIT_H

#include "graph/graph.h"

/* Does nothing when the target is what the model was read as. STATUS_UNSUPPORTED names each type of node that stands in
 * the way; the model is then good for nothing. */
Status fit_to_target(Diag *diag, Model *model);

#endif
