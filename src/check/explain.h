/* Puts a condition on sizes into words, with sizes that break it. */
#ifndef REFOLD_CHECK_EXPLAIN_H
#define REFOLD_CHECK_EXPLAIN_H

#include "check/result.h"
#include "inputs/space.h"

/* Both fill the severity, kind, message and failing sizes of |finding|, with strings in |arena|. */

/* For what a view requires. Failing sizes pass every earlier node. */
void explain_constraint(Arena *arena, const InputSpace *space, const Constraint *constraint, Finding *finding);

/* For a dynamic dim that the whole graph confines to one size or to multiples. Returns the first node that objects to
 * the failing size, or NULL when the dim is not confined in that way. */
const Node *explain_unknown(Arena *arena, const InputSpace *space, int unknown, Finding *finding);

#endif
