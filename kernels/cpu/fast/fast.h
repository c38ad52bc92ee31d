/* Vectorized, threaded float32 kernels for the operators on which models spend their time. */
#ifndef REFOLD_KERNELS_CPU_FAST_FAST_H
#define REFOLD_KERNELS_CPU_FAST_FAST_H

#include "kernels/cpu/fast/matrix.h"
#include "kernels/kernel.h"

/* Whether a fast kernel covers |call|, with its fusion if it has one. Only sizing operands need data. */
bool fast_accepts(const KernelCall *call);

/* Runs |call| and returns true, or touches nothing and returns false when no fast kernel covers it. */
bool fast_run(const KernelCall *call);

/* The same for a channels-last MaxPool of int8 or uint8. */
bool fast_byte_max_pool(const KernelCall *call);

/* Sets c[i * c_stride + j] to the product of the m-by-k |a| and the k-by-n |b|; any size may be 0. Each element is one
 * chain of fused multiply-adds in the order of k. It gives back what it takes from |scratch|, so a loop may call it,
 * but a task of threads_for() may not. */
void fast_sgemm(Threads *threads, Arena *scratch, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c,
                int64_t c_stride);

#endif
