/* What constant folding and the executor share in running one operator. */
#ifndef REFOLD_EXEC_EVALUATE_H
#define REFOLD_EXEC_EVALUATE_H

#include "kernels/kernel.h"

/* Fills the output of an OP_MEASURES operator, which needs no kernel and no elements. */
void measure_operand(const Op *op, const Tensor *x, const Tensor *output);

/* Whether the CPU kernel reads that operand at any alignment. */
bool reads_unaligned(const Op *op, const Tensor *input, int index);

/* Whether, at these shapes, |op| gives the elements of its first operand unchanged and in order. */
bool acts_as_view(const Op *op, const Tensor *operand, const Tensor *output);

/* False when all the call's outputs are empty. */
bool call_has_work(const KernelCall *call);

#endif
