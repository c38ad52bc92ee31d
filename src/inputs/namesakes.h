/* Unequal sizes for input dims that share a name, which no runtime forbids. */
#ifndef REFOLD_INPUTS_NAMESAKES_H
#define REFOLD_INPUTS_NAMESAKES_H

#include "inputs/space.h"

bool has_namesake_dims(Arena *arena, const Model *model);

/* Sizes near |base| that meet the conditions of |space| and in which some namesakes differ. In the first, as many do
 * as can. In each of the others one pair does in one way: one is larger, or 1 so that it broadcasts, or 0. */
SizesList namesakes_find_unequal(Arena *arena, const InputSpace *space, const int64_t *base);

/* Whether two namesakes differ in |sizes|, neither being 0, that are equal in each of |known|. */
bool namesakes_newly_differ(const InputSpace *space, const int64_t *sizes, const SizesList *known);

#endif
