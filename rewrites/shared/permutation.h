/* Permutations of axes, as Transpose means them: axis i of the result is axis axes[i] of the operand. */
#ifndef REFOLD_REWRITES_PERMUTATION_H
#define REFOLD_REWRITES_PERMUTATION_H

#include "passes/rewriter.h"

typedef struct Permutation {
    int rank;
    int64_t axes[MAX_RANK];
} Permutation;

/* False when the Transpose reverses an unknown number of axes. */
bool read_permutation(const Node *transpose, Permutation *permutation);

/* Whether |node| is a Transpose of three or more axes that moves only the first, to the end or just before the last.
 * ONNX Runtime crashes on one that reaches a MatMul of unequal ranks through a Cast. */
bool moves_first_axis_back(const Node *node);

Shape shape_permuted(const Shape *shape, const Permutation *permutation);

/* x transposed: x itself, a constant, or a Transpose, which starts from the operand of one that made x.
 * NULL for x gives NULL. */
Value *draft_transpose(Rewriter *rw, Value *x, const Permutation *permutation);

#endif
