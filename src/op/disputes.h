/* Where runtimes give different results for one node. Computing such a node, or relying on its shape, would pick one of
 * them, so inference, constant folding and the writers all ask here. */
#ifndef REFOLD_OP_DISPUTES_H
#define REFOLD_OP_DISPUTES_H

#include "op/op.h"
#include "tensor/tensor.h"

/* Some runtimes reduce integers, and raise them to powers, in doubles. Only smaller results are the same in all. */
#define EXACT_IN_DOUBLE ((int64_t)1 << 53)

/* About the shape or the elements of a result. Every case below is part of this answer. */
bool runtimes_disagree(const Op *op, const Tensor *operands, int count);

/* The cases that concern a shape, for those who know less than all the operands. */

/* The output's length along spatial |axis| of a pool or a ConvTranspose. |kernel| is negative when it is unknown. */
bool window_length_is_disputed(const Op *op, int axis, int64_t kernel);

/* Whether ONNX's own inference may give a pool another shape than runtimes do, as it does before opset 22. */
bool pool_overhang_is_disputed(const Op *op);

bool slice_length_is_disputed(int64_t end, int64_t step);
bool range_length_is_disputed(DType dtype, double start, double limit, double step);

/* For a Squeeze whose list of axes is present and empty. */
bool empty_squeeze_is_disputed(const Op *op);

/* The number of rows in the result of a NonZero. */
bool non_zero_rows_are_disputed(int rank);

#endif
