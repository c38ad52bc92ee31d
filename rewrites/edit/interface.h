/* Changes to a model's interface that the user asks for, made before the passes. Each marks the model as rewritten.
 * A request that does not fit the model is STATUS_BAD_USAGE. */
#ifndef REFOLD_REWRITES_EDIT_INTERFACE_H
#define REFOLD_REWRITES_EDIT_INTERFACE_H

#include "graph/graph.h"

/* A dim of size -1 becomes dynamic under its name, or stays as it was when it has none and was dynamic. */
Status interface_set_input_shape(Diag *diag, Model *model, const char *name, const DeclaredDim *dims, int rank);

/* |input| must be declared with that axis. The dim's name is borrowed. */
void interface_set_input_dim(Model *model, Value *input, int axis, DeclaredDim dim);

/* Fixes every input dim of that name. */
Status interface_set_dim(Diag *diag, Model *model, const char *name, int64_t size);

/* Fixes every input dim whose name is a formula over those in |sizes|, which maps names to int64_t. */
void interface_set_derived_dims(Model *model, const NameMap *sizes);

/* Ends the cuts and renames: the format takes them over, or refuses. */
Status interface_settle(Diag *diag, Model *model);

#endif
