/* The fast kernels, and what they share. A kernel is only asked about float32 outputs that are not empty. */
#ifndef REFOLD_KERNELS_CPU_FAST_KERNELS_H
#define REFOLD_KERNELS_CPU_FAST_KERNELS_H

#include "kernels/cpu/fast/fast.h"
#include "kernels/cpu/fast/simd/simd.h"

typedef struct FastKernel {
    bool (*accepts)(const KernelCall *call); /* NULL for always */
    void (*run)(const Simd *simd, const KernelCall *call);
    bool fuses;
    bool checks_types; /* in accepts(); otherwise it gets only float32 operands */
} FastKernel;

extern const FastKernel fast_elementwise, fast_batch_norm, fast_matmul, fast_conv, fast_pool;
extern const FastKernel fast_softmax, fast_reduce, fast_layer_norm, fast_group_norm, fast_transpose;
extern const FastKernel fast_attention, fast_fused_attention;
extern const FastKernel fast_channels_last_conv, fast_channels_last_pool, fast_channels_last_mean;
extern const FastKernel fast_channels_last_group_norm;

/* As fast_run(), with a chosen instruction set. */
bool fast_run_variant(const Simd *simd, const KernelCall *call);

/* Fills |to| from |from|, which may have any strides. It keeps every bit, so it also serves for other 4-byte types. */
void copy_matrix(const Matrix *from, const Tile *to);
void fill_floats(float *to, int64_t count, float value);

/* A normalization's scale or bias for one channel. |weights| has an element for each channel or for each group. */
static inline const float *channel_weight(const Tensor *weights, int64_t channel, int64_t channels)
{
    return (const float *)weights->data + channel / (channels / tensor_count(weights));
}

static inline Matrix matrix_at(Matrix matrix, int64_t row, int64_t column)
{
    matrix.data += row * matrix.row_stride + column * matrix.column_stride;
    return matrix;
}

#endif
