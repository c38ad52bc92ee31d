/* A formula as OpenCL C, for a kernel that is specialized to it. */
#ifndef REFOLD_KERNELS_OPENCL_FORMULA_TEXT_H
#define REFOLD_KERNELS_OPENCL_FORMULA_TEXT_H

#include "kernels/opencl/formula.h"

/* The body of the macro FORMULA: a statement for each term, and one that returns |result|. */
const char *formula_text(const Formula *formula, Term result);

#endif
