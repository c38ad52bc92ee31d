/* The operators, by family. Each function queues the work of job->op, or refuses it. */
#ifndef REFOLD_KERNELS_OPENCL_OPS_OPS_H
#define REFOLD_KERNELS_OPENCL_OPS_OPS_H

#include "kernels/opencl/formula.h"

/* NULL for an operator without kernels. */
QueueFunction queue_function(OpKind kind);

/* elementwise.c */
bool has_expression(OpKind kind);
void queue_elementwise(Job *job);
void queue_variadic(Job *job);

/* An elementwise or broadcasting operator on MAX_STEP_OPERANDS terms, of which some may be absent. */
Term apply_operator(Formula *formula, const Op *op, DType dtype, const Term *operands);

/* Puts the steps that are fused into the job's call after |result|, the operator's own. */
Term apply_fusion(Formula *formula, Term result);

/* generate.c */
void queue_constant_of_shape(Job *job);
void queue_range(Job *job);
void queue_eye_like(Job *job);
void queue_one_hot(Job *job);

/* movement.c */
void queue_rearrangement(Job *job);
void queue_slice_assign(Job *job);
void queue_concat(Job *job);
void queue_split(Job *job);
void queue_pad(Job *job);
void queue_trilu(Job *job);
void queue_reverse_sequence(Job *job);

/* indexing.c */
void queue_gather(Job *job);
void queue_gather_elements(Job *job);
void queue_gather_nd(Job *job);
void queue_scatter_elements(Job *job);
void queue_scatter_nd(Job *job);

/* Gathers along an axis of a dense view, with |count| valid indices that are on the host. The result goes to |output|
 * if that is present, and otherwise to a temporary. */
View gather_by_table(Job *job, View x, int axis, int64_t *indices, int64_t count, View output);

/* reduce.c */
void queue_reduction(Job *job);
void queue_arg_extreme(Job *job);
void queue_softmax(Job *job);
void queue_hardmax(Job *job);
void queue_cumulate(Job *job);
void queue_top_k(Job *job);

/* normalize.c */
void queue_batch_norm(Job *job);
void queue_group_norm(Job *job);
void queue_layer_norm(Job *job);
void queue_lp_norm(Job *job);
void queue_mean_variance_norm(Job *job);

/* matmul.c */
void queue_matmul(Job *job);
void queue_gemm(Job *job);
void queue_einsum(Job *job);

/* A vector becomes one row of a left factor, or one column of a right one. */
View as_matrix(View factor, bool is_right);

/* conv.c */
void queue_conv(Job *job);
void queue_conv_transpose(Job *job);

/* pool.c */
void queue_pool(Job *job);
void queue_lrn(Job *job);

/* resize.c */
void queue_resize(Job *job);

/* recurrent.c */
void queue_recurrent(Job *job);

/* quantize.c */
void queue_quantize(Job *job);
void queue_dequantize(Job *job);
void queue_dynamic_quantize(Job *job);
void queue_integer_matmul(Job *job);
void queue_integer_conv(Job *job);

#endif
