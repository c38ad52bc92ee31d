/* Operators that change the length of some axes and treat all the others alike: Concat, Slice, Pad, Gather by a vector,
 * and MatMul by a matrix. Any layout that keeps those axes whole suits them. */
#ifndef REFOLD_REWRITES_RESIZING_H
#define REFOLD_REWRITES_RESIZING_H

#include "rewrites/shared/match.h"

/* The axes that |node| works along, not negative; false for any other operator. Its operands must have shapes. */
bool read_resized_axes(const Node *node, Integers *axes);

/* Changes |op| and |operands|, copies of the node's, to work along |moved| of a tensor of |rank| in place of |axes|. */
void move_resized_axes(Rewriter *rw, const Integers *axes, const Integers *moved, int rank, Op *op, Value **operands);

#endif
