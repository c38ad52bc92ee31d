/* Operands for which runtimes give different results. Folding such a node would pick one of them, so it stays. */
#ifndef REFOLD_PASSES_DISPUTES_H
#define REFOLD_PASSES_DISPUTES_H

#include "op/op.h"
#include "tensor/tensor.h"

bool runtimes_disagree(const Op *op, const Tensor *operands, int count);

#endif
