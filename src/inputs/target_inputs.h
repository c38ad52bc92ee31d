/* Inputs whose elements end up in Reshape targets, as the sides of a grid of patches do. */
#ifndef REFOLD_INPUTS_TARGET_INPUTS_H
#define REFOLD_INPUTS_TARGET_INPUTS_H

#include "infer/analysis.h"

/* Inference cannot follow an entry that may be 0 or -1. This narrows |analysis|, which has run and recorded its
 * requirements, to the runs in which such entries are sizes, and records that as requirements too. */
void take_target_inputs_as_sizes(Analysis *analysis);

#endif
