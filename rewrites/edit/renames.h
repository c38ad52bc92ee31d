/* New names for a model's inputs, outputs and dims. interface_settle() must follow. */
#ifndef REFOLD_REWRITES_EDIT_RENAMES_H
#define REFOLD_REWRITES_EDIT_RENAMES_H

#include "graph/graph.h"

/* |new_names| maps old names to new ones, and must last as long as the model. All change at once, so two may swap. Two
 * dims may get one name; a tensor that would get another's is STATUS_BAD_USAGE. */
Status renames_make(Diag *diag, Model *model, const NameMap *new_names);

#endif
