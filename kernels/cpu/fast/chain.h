/* A chain of elementwise operators, run on pieces small enough that no intermediate result leaves the cache.
 * It is the kernel of a lone elementwise operator, and the epilogue of a product. */
#ifndef REFOLD_KERNELS_CPU_FAST_CHAIN_H
#define REFOLD_KERNELS_CPU_FAST_CHAIN_H

#include "kernels/cpu/fast/kernels.h"

typedef struct Chain Chain;

/* An input of a chain, or the result of one of its steps. */
typedef struct Term Term;

/* Whether an operator with that many operands and a result of that type can be a step. */
bool chain_accepts_op(const Op *op, int operand_count, DType result);
bool chain_accepts_fusion(const Fusion *fusion);

/* The last step writes the call's output. The chain lives in the call's scratch memory. */
Chain *chain_create(const Simd *simd, const KernelCall *call);

/* |tensor| is float32 or bool, and broadcasts to the output with its first axis at |first_axis|. */
Term *chain_input_at(Chain *chain, const Tensor *tensor, int first_axis);
Term *chain_input(Chain *chain, const Tensor *tensor);
Term *chain_scalar(Chain *chain, float value);

Term *chain_map(Chain *chain, MapKind kind, Term *x, Term *y, Term *z);
/* Absent operands are NULL. */
Term *chain_op(Chain *chain, const Op *op, Term *const operands[MAX_STEP_OPERANDS]);
/* chain_finish() calls this. */
void chain_append_fusion(Chain *chain, const Fusion *fusion, Term *first_result);

/* Appends the call's fusion, if any, to |result|, and ends the building. Returns whether chain_apply() can be used,
 * which sees the output as a matrix whose columns are the axes from |column_axis| on. */
bool chain_finish(Chain *chain, Term *result, int column_axis);

/* Computes a part of the output. A chain without steps does nothing, here and below. */
void chain_apply(const Chain *chain, int64_t row, int64_t rows, int64_t column, int64_t columns);

/* Computes all of it, on the call's threads. */
void chain_run(Chain *chain);

#endif
