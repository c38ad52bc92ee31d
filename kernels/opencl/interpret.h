/* Runs formulas by one general kernel, which saves compiling a program for each. */
#ifndef REFOLD_KERNELS_OPENCL_INTERPRET_H
#define REFOLD_KERNELS_OPENCL_INTERPRET_H

#include "kernels/opencl/formula.h"

/* Starts to build that kernel, and does not wait for it. */
void interpreter_prepare(Job *job);

/* As formula_write(), in a live job. Does nothing and returns false if the formula needs a kernel of its own, or has by
 * now earned one. */
bool interpret_formula(Formula *formula, Term result, View destination);

#endif
