/* The general kernels, which cover every type and option, and what they use of each other. */
#ifndef REFOLD_KERNELS_CPU_GENERAL_H
#define REFOLD_KERNELS_CPU_GENERAL_H

#include "kernels/cpu/loops.h"

typedef Status Kernel(const KernelCall *call);

#define CPU(kernel, types) Kernel kernel;
#include "op/defs/all.def"

/* Runs another operator as a step of |call|. |output| has its shape and room, and overlaps no input. */
Status run_nested(const KernelCall *call, Op op, const Tensor *inputs, int input_count, const Tensor *output);

static inline Tensor scratch_tensor(const KernelCall *call, DType dtype, const int64_t *dims, int rank)
{
    return tensor_allocate(call->scratch, dtype, dims, rank);
}

/* Gives an output of an OP_DATA_SIZED operator |length| as its open dim, and room. NULL when it is absent. */
const Tensor *size_output(const KernelCall *call, int index, int64_t length);

/* The lengths of |count| sequences, in scratch; each is |most| when the operand is absent, and may not be more. */
Status load_lengths(const KernelCall *call, int operand, int64_t count, int64_t most, const int64_t **lengths);

/* The same elements under another shape. */
static inline Tensor reshaped(const Tensor *tensor, const int64_t *dims, int rank)
{
    Tensor view = tensor_describe(tensor->dtype, dims, rank);
    view.data = tensor->data;
    return view;
}

/* A vector, shaped to broadcast along the axis that |trailing| others follow. */
static inline Tensor along_axis(const Tensor *vector, int trailing)
{
    int64_t dims[MAX_RANK] = {tensor_count(vector)};
    for (int axis = 1; axis <= trailing; axis++)
        dims[axis] = 1;
    return reshaped(vector, dims, trailing + 1);
}

static inline Tensor scratch_scalar(const KernelCall *call, DType dtype, double value)
{
    Tensor scalar = scratch_tensor(call, dtype, NULL, 0);
    tensor_set_float(&scalar, 0, value);
    return scalar;
}

/* The byte-sized type that holds an integer type narrower than a byte; any other type as it is. */
DType unpacked_type(DType dtype);

/* Cast between tensors of one shape, computable or packed. */
void convert(const KernelCall *call, const Tensor *x, const Tensor *output);
/* |x| itself if it has that type, or else a copy in scratch. */
Tensor converted(const KernelCall *call, const Tensor *x, DType dtype);

/* An elementwise function of one float, in place. */
void apply_unary(const Op *op, double *values, int64_t count);

/* Sets left[i * left_step] to the result for it and right[i], for each i in turn; a step of 0 folds |right|. */
typedef void Combiner(Block *left, int64_t left_step, const Block *right, int64_t count);

/* For a broadcasting operator with two operands. NULL when it has no meaning in that lane. */
Combiner *find_combiner(OpKind kind, Lane lane);

/* For arithmetic that cannot fail. The operands broadcast to |output|, which may be one of them. */
void combine(const KernelCall *call, OpKind kind, Tensor a, Tensor b, const Tensor *output);

/* Sets each element of |target| to the result for it and that of |operand|. */
void combine_spans(OpKind kind, Span target, Span operand);

/* Reduces over the axes whose bits are set. |output| may be of another type. */
void reduce(const KernelCall *call, OpKind kind, const Tensor *x, uint32_t axes, const Tensor *output);

/* Element (i, j) is at offset + i * row_stride + j * column_stride. */
typedef struct Submatrix {
    const Tensor *tensor;
    int64_t offset, row_stride, column_stride;
} Submatrix;

/* Sets the m-by-n |c|, whose rows are dense, to a * b. All have one type, except that float32 factors that hold
 * integers within [-255, 255] may have an int32 product, which is exact. */
void matrix_product(const KernelCall *call, int64_t m, int64_t n, int64_t k, Submatrix a, Submatrix b, Submatrix c);

/* MatMul, and the call's convolution without its bias, with types as for matrix_product(). |params| may be NULL. */
void batched_product(const KernelCall *call, const MatMulParams *params, const Tensor *a, const Tensor *b,
                     const Tensor *output);
void convolve(const KernelCall *call, const Tensor *x, const Tensor *weights, const Tensor *output);

#endif
