/* After no trip, the stacked outputs of a Loop or a Scan have the types that its body declares. */
#ifndef REFOLD_INPUTS_STACKED_TYPES_H
#define REFOLD_INPUTS_STACKED_TYPES_H

#include "graph/graph.h"

/* Declares those that the file leaves out as they are inferred, which a runtime does on loading. |otherwise| is the
 * type of one that cannot be inferred, or DTYPE_UNKNOWN. May overwrite the metas, with ones that live in |arena|. */
void declare_stacked_types(Arena *arena, Model *model, DType otherwise);

#endif
