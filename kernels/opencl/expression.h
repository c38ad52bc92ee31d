/* Translates the expressions of formulas into bytecode, so that an operator is written once, in OpenCL C. */
#ifndef REFOLD_KERNELS_OPENCL_EXPRESSION_H
#define REFOLD_KERNELS_OPENCL_EXPRESSION_H

#include "kernels/opencl/bytecode.h"

/* $0 to $9 in |expression| are |terms|, and $T is |type|. |code| fails on what it cannot hold: doubles, rare functions,
 * and a function that may report a fault in one arm of a conditional. */
Register translate_expression(Bytecode *code, const char *expression, const Register *terms, DType type);

#endif
