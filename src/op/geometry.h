/* Where the elements of an operator's operands lie: the index arithmetic that kernels on every backend share.
 *
 * Operands and outputs have passed infer_concrete(), and only sizing operands need data. |inputs| has |input_count|
 * entries, with absent operands zeroed. Strides and offsets count elements. */
#ifndef REFOLD_OP_GEOMETRY_H
#define REFOLD_OP_GEOMETRY_H

#include "base/integers.h"
#include "op/op.h"
#include "tensor/tensor.h"

/* A scalar's axis -1 is 0. */
static inline int axis_index(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + (rank ? rank : 1) : axis);
}

/* Where a Slice's start or end lies on an axis: a negative one counts from the back, and all are clamped to
 * [0, dim] going forwards and to [-1, dim - 1] going backwards. Inference does the same with symbolic dims. */
int64_t slice_bound(int64_t bound, int64_t dim, bool forwards);

/* The axes from *begin up to *end are those that a Shape reads. */
void shape_op_range(const ShapeParams *params, int rank, int *begin, int *end);

/* A tensor seen as [outer, length, inner]. */
typedef struct AxisSplit {
    int64_t outer, length, inner;
} AxisSplit;

AxisSplit split_at_axis(const Tensor *tensor, int64_t axis);

/* Of Softmax, LogSoftmax and Hardmax. */
AxisSplit softmax_split(const SoftmaxParams *params, const Tensor *x);

void dense_strides(const Tensor *tensor, int64_t strides[MAX_RANK]);

enum {
    WALK_OPERANDS = 3,
    MAX_WALK_RANK = 2 * MAX_RANK,
};

/* A row-major visit of |dims|, in which operand k is read at starts[k] + sum of index[i] * strides[k][i].
 * It has at least one dim, and as few as possible. */
typedef struct Walk {
    int rank;
    int64_t dims[MAX_WALK_RANK];
    int64_t strides[WALK_OPERANDS][MAX_WALK_RANK];
    int64_t starts[WALK_OPERANDS];
} Walk;

/* Visits one element. */
#define WALK_START ((Walk){.rank = 1, .dims = {1}})

/* Adds an innermost dim. It joins the one before it if every operand allows that. */
void walk_append(Walk *walk, int64_t dim, int64_t stride0, int64_t stride1, int64_t stride2);
int64_t walk_count(const Walk *walk);
/* Where each operand is read at step |index|, which is below walk_count(). */
void walk_offsets(const Walk *walk, int64_t index, int64_t offsets[WALK_OPERANDS]);

/* Visits |output| in order, reading up to WALK_OPERANDS inputs broadcast to it. |params| may be NULL. */
Walk broadcast_walk(const BroadcastParams *params, const Tensor *inputs, int input_count, const Tensor *output);

/* Visits the output of Transpose, Slice, Expand, Tile, DepthToSpace or SpaceToDepth in order; operand 0 reads x. For
 * SliceAssign it visits the assigned part, with operand 0 in x or the output, and operand 1 in the value. */
Walk movement_walk(const Op *op, const Tensor *inputs, int input_count, const Tensor *output);

/* What a Pad adds before each axis of x; negative where it crops. |after| is the same for the ends. */
void pad_amounts(const Tensor *inputs, int input_count, int64_t before[MAX_RANK], int64_t after[MAX_RANK]);

/* Sets, for each position of a padded axis, the one that it copies, or -1 for the constant. Negative pads crop first.
 * False when nothing is left to repeat. */
bool pad_sources(PadMode mode, int64_t dim, int64_t before, int64_t after, int64_t *sources);

/* A bit for each axis of x that a reduction or a global pool sums over. */
uint32_t reduced_axes(const Op *op, const Tensor *inputs, int input_count);

/* Output element i covers the elements of x at offset i of |kept| plus each offset of |reduced|, both as operand 0. */
typedef struct Reduction {
    Walk kept, reduced;
} Reduction;

Reduction reduction_geometry(const Tensor *x, uint32_t axes);

/* The output is dense [batches, m, n]. Element (i, j) of a batch sums a[i * a_row + p * a_depth] times
 * b[p * b_depth + j * b_column] over p below k, after the offsets of operands 0 and 1 of |batches|. */
typedef struct MatMulGeometry {
    int64_t m, n, k;
    int64_t a_row, a_depth, b_depth, b_column;
    Walk batches;
} MatMulGeometry;

/* For MatMul, Gemm and the integer products, which pass NULL for |params|. */
MatMulGeometry matmul_geometry(const MatMulParams *params, const Tensor *a, const Tensor *b);

/* Over the spatial axes only. Tap t of output o reads input o * stride - pad_begin + t * dilation. For ConvTranspose,
 * that formula leads from an input to the output that it adds to. */
typedef struct WindowGeometry {
    int rank;
    int64_t input[MAX_RANK], output[MAX_RANK], kernel[MAX_RANK];
    int64_t strides[MAX_RANK], dilations[MAX_RANK], pads_begin[MAX_RANK], pads_end[MAX_RANK];
    int64_t input_size, output_size, kernel_size; /* products over the axes */
} WindowGeometry;

/* For the convolutions, MaxPool, AveragePool and LpPool. Only a convolution needs |weights|. */
WindowGeometry window_geometry(const Op *op, const Tensor *x, const Tensor *weights, const Tensor *output);

/* The bin, before it is rounded down, of corner |index| of a MelWeightMatrix's triangles. Its operands need data. */
double mel_corner(const Tensor *inputs, int64_t index);

#endif
