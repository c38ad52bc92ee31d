/* The operators, and what they use of each other. Each function queues the work of job->op, or refuses it. */
#ifndef REFOLD_KERNELS_OPENCL_OPS_OPS_H
#define REFOLD_KERNELS_OPENCL_OPS_OPS_H

#include "kernels/opencl/formula.h"

#define OPENCL(function) void function(Job *job);
#include "op/defs/all.def"

/* NULL for an operator without kernels. */
QueueFunction queue_function(OpKind kind);

/* An elementwise or broadcasting operator on MAX_STEP_OPERANDS terms, of which some may be absent. */
Term apply_operator(Formula *formula, const Op *op, DType dtype, const Term *operands);

/* Puts the steps that are fused into the job's call after |result|, the operator's own. */
Term apply_fusion(Formula *formula, Term result);

/* Gathers along an axis of a dense view, with |count| valid indices that are on the host. The result goes to |output|
 * if that is present, and otherwise to a temporary. */
View gather_by_table(Job *job, View x, int axis, int64_t *indices, int64_t count, View output);

/* The positions of the |count| largest or smallest elements in each lane of a whole view from view_split(), best first.
 * NaN is the largest value, and of equal values the earlier comes first. */
View best_positions(Job *job, View lanes, int64_t count, bool largest);

/* A length as an i32. One that is negative or above |longest| is reported as a bad index, and gives 0. */
Term read_checked_length(Formula *formula, View lengths, int64_t longest);

/* A vector becomes one row of a left factor, or one column of a right one. */
View as_matrix(View factor, bool is_right);

#endif
