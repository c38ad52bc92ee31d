/* Reductions, ArgMax and ArgMin, seen alike. */
#ifndef REFOLD_REWRITES_REDUCTION_H
#define REFOLD_REWRITES_REDUCTION_H

#include "rewrites/shared/match.h"

/* Whether |node|, which may be NULL, is one of them, on an operand of known rank. */
bool is_reduction(const Node *node);

bool keeps_reduced_dims(const Node *node);

/* Sets a flag for each axis of the operand. False when the axes are not known, or there are none. */
bool read_reduced_axes(const Node *node, bool *reduced);

/* The operator of |node| along other axes of another operand. */
Value *draft_reduction(Rewriter *rw, Node *node, Value *x, const Integers *axes, bool keepdims);

#endif
