/* Vectorized, threaded float32 kernels for the operators on which models spend their time. */
#ifndef REFOLD_KERNELS_CPU_FAST_FAST_H
#define REFOLD_KERNELS_CPU_FAST_FAST_H

#include "kernels/kernel.h"

/* Runs |call| and returns true, or touches nothing and returns false when no fast kernel covers it. */
bool fast_run(const KernelCall *call);

/* Element (i, j) is data[i * row_stride + j * column_stride]. */
typedef struct Matrix {
    const float *data;
    int64_t row_stride, column_stride;
} Matrix;

/* Sets c[i * c_stride + j] to the product of the m-by-k |a| and the k-by-n |b|; any size may be 0. Each element is one
 * chain of fused multiply-adds in the order of k. It gives back what it takes from |scratch|, so a loop may call it,
 * but a task of threads_for() may not. */
void fast_sgemm(Threads *threads, Arena *scratch, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c,
                int64_t c_stride);

#endif
