/* How operators treat rounding: which of them round as each runtime likes, and which turn a last bit into a step. */
#ifndef REFOLD_OP_ROUNDING_H
#define REFOLD_OP_ROUNDING_H

#include "op/op.h"
#include "tensor/tensor.h"

/* What a rounding error in a float operand can do, from harmless to worst. */
typedef enum Sensitivity {
    SENSITIVITY_NONE,   /* it passes on an error of about that size */
    SENSITIVITY_GRID,   /* it may move an element to the next number of a narrower float type */
    SENSITIVITY_REMOTE, /* it may reach an unknown operator, or a ranking behind a half-precision layer */
    SENSITIVITY_TIES,   /* it may rank two nearly equal elements the other way, as ArgMax does */
    SENSITIVITY_STEP,   /* it may move an element by a whole step, as Floor or a comparison does */
} Sensitivity;

Sensitivity op_sensitivity(const Op *op, int operand);

/* Whether each element of the result is copied, chosen or whole, so that nothing is rounded. */
bool op_never_rounds(const Op *op);

/* Whether every runtime gives exactly |result| as the first output for these operands. */
bool result_is_reproducible(const Op *op, const Tensor *operands, int count, const Tensor *result);

#endif
