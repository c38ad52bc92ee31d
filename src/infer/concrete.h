/* The infer-meta rules applied to concrete tensors, for the executor and for constant folding. */
#ifndef REFOLD_INFER_CONCRETE_H
#define REFOLD_INFER_CONCRETE_H

#include "op/op.h"
#include "tensor/tensor.h"

/* Sets the type and shape of each output, with no data. Only sizing operands (op_is_sizing_operand) need data.
 *
 * This is the one check before a kernel runs: after STATUS_OK the operands' number, types, ranks and dims and the
 * parameters agree with each other and the outputs' sizes do not overflow, so that a kernel has only element values,
 * such as indices, left to check. STATUS_REJECTED says why the operator cannot run on these inputs. For an operator
 * that is OP_DATA_SIZED, dims that only the kernel can tell are -1. Control flow, sequences, Constant and opaque
 * operators give STATUS_UNSUPPORTED. */
Status infer_concrete(Arena *scratch, Diag *diag, const Op *op, const Tensor *inputs, int input_count, Tensor *outputs,
                      int output_count);

#endif
