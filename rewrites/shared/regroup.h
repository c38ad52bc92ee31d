/* Where the axes of a tensor end up when a view gives it another shape. */
#ifndef REFOLD_REWRITES_REGROUP_H
#define REFOLD_REWRITES_REGROUP_H

#include "passes/rewriter.h"

/* Finds the cut in |to| that has as many elements before it, and after it, as the cut before |axis| has in |from|.
 * Dims of 1 at the cut come before it. */
bool regroup_cut(Rewriter *rw, const Shape *from, int axis, const Shape *to, int *cut);

/* Finds the axis of |to| that is |axis| of |from|, neither split nor merged. */
bool regroup_axis(Rewriter *rw, const Shape *from, int axis, const Shape *to, int *found);

/* Each dim of |part| is that of |from| or 1, as in an operand that is broadcast to |from|. Finds the view of it that is
 * broadcast to |to| in the same way. */
bool regroup_part(Rewriter *rw, const Shape *from, const Shape *part, const Shape *to, Shape *found);

#endif
