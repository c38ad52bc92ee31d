/* Computes given dims at run time in the fewest nodes, from the shapes and shape vectors that precede the root. */
#ifndef REFOLD_REWRITES_SHAPE_VECTOR_H
#define REFOLD_REWRITES_SHAPE_VECTOR_H

#include "passes/rewriter.h"

typedef enum Reuse {
    REUSE_ANY,    /* a value that exists costs nothing */
    REUSE_SHARED, /* one with a single reader counts as a node, since it may go with the root */
} Reuse;

/* An existing vector that holds |elements|, or NULL. */
Value *find_shape_vector(Rewriter *rw, DType dtype, const Shape *elements);

/* NULL when some element is no dim of an earlier tensor and no element of an earlier value. */
Value *draft_shape_vector(Rewriter *rw, DType dtype, const Shape *elements, Reuse reuse);
Value *draft_shape_scalar(Rewriter *rw, DType dtype, Dim element, Reuse reuse);

#endif
