/* Ending or beginning a model at any tensor of its main graph. A request that does not fit the model is
 * STATUS_BAD_USAGE. interface_settle() must follow. */
#ifndef REFOLD_REWRITES_EDIT_CUTS_H
#define REFOLD_REWRITES_EDIT_CUTS_H

#include "graph/graph.h"

/* The names of the tensors at which the model can be cut. */
Strings cuts_possible(Arena *arena, const Model *model);

/* |outputs|, unless that is empty, become the only outputs: first those that were outputs, in the model's order.
 * |inputs| become inputs after the others, with their inferred types and shapes, and inputs that nothing needs go. */
Status cuts_make(Diag *diag, Model *model, const Strings *inputs, const Strings *outputs);

#endif
