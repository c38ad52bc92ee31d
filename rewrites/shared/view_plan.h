/* The view planner: spells "the elements of x, in order, under this shape". The caller vouches that the shape has as
 * many elements as x. Every spelling is right for every size; NULL means that there is none of the kind asked for. */
#ifndef REFOLD_REWRITES_VIEW_PLAN_H
#define REFOLD_REWRITES_VIEW_PLAN_H

#include "passes/rewriter.h"

/* x itself, a constant, or one node without a computed operand. The rank of x may be unknown. */
Value *draft_constant_view(Rewriter *rw, Value *x, const Shape *to);

/* Two such nodes. */
Value *draft_view_pair(Rewriter *rw, Value *x, const Shape *to);

/* One Reshape whose target is gathered from shapes that are at hand. */
Value *draft_computed_view(Rewriter *rw, Value *x, const Shape *to);

/* ONNX Runtime's optimizer turns the only computed entry of a target into -1, which fails beside a 0 that copies an
 * empty dim. The axis of such a 0, whose dim should be computed instead, or -1. */
int find_fragile_zero(Rewriter *rw, const Value *x, ReshapeZero zero, const Shape *target);

/* The first of the constant and the computed spelling that exists. NULL for x gives NULL. */
Value *draft_view(Rewriter *rw, Value *x, const Shape *to);

/* Whether output 0 of |node| is its first operand's elements in order: a view, or a copy that moves nothing. */
bool node_keeps_order(Rewriter *rw, const Node *node);

#endif
