/* Tries sizes by inference on concrete shapes, which sees what the symbolic conditions miss: past an If, for one. */
#ifndef REFOLD_VERIFY_REPAIR_H
#define REFOLD_VERIFY_REPAIR_H

#include "verify/solver.h"

/* The first node that inference shows to fail at |sizes|, with its reason in |arena|; |node| is NULL when none does.
 * Overwrites the model's metas. */
Rejection repair_probe(Arena *arena, const InputSpace *space, const int64_t *sizes);

/* Changes |sizes| until no node is rejected, keeping what |wish| holds fixed and its goal. Each probe takes the number
 * of nodes from |budget|. False when it runs out or no change helps. */
bool repair_sizes(Arena *arena, const InputSpace *space, const Wish *wish, Sizes sizes, int64_t *budget);

#endif
