/* Finds sizes that meet the conditions of an input space, close to those wished for. */
#ifndef REFOLD_INPUTS_SOLVER_H
#define REFOLD_INPUTS_SOLVER_H

#include "inputs/wish.h"

/* Returns NULL when a bounded search finds none. Conditions that do not follow from the unknowns are ignored. */
Sizes solver_solve(Arena *arena, const InputSpace *space, Wish wish);

#endif
