/* What constant folding and the executor share in running one operator. */
#ifndef REFOLD_EXEC_EVALUATE_H
#define REFOLD_EXEC_EVALUATE_H

#include "kernels/kernel.h"

/* Whether the operator is Shape or Size, which need no kernel and no elements. */
bool measures_operand(const Op *op);

/* Fills the output of such an operator. */
void measure_operand(const Op *op, const Tensor *x, const Tensor *output);

/* Whether the CPU kernel reads that operand at any alignment. */
bool reads_unaligned(const Op *op, const Tensor *input, int index);

/* False when all the call's outputs are empty. */
bool call_has_work(const KernelCall *call);

#endif
