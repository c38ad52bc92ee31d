/* The matrix product behind MatMul, Gemm and Conv. Each element is one chain of fused multiply-adds in the order of k,
 * so how the work is cut up never changes a bit. */
#ifndef REFOLD_KERNELS_CPU_FAST_PRODUCT_H
#define REFOLD_KERNELS_CPU_FAST_PRODUCT_H

#include "kernels/cpu/fast/chain.h"

/* For each step of |batches|, c = a b. Its three operands are offsets into a, b and |row_starts|. */
typedef struct Product {
    int64_t depth;
    Matrix a, b;
    Patches patches; /* stands for b when it has data */
    Tile c;
    int64_t c_batch_stride;
    const float *row_starts; /* may be NULL */
    Walk batches;
    WeightCache *cache;    /* for a b that all batches share; may be NULL */
    const Chain *epilogue; /* is applied to each finished part of c; may be NULL */
} Product;

void product_run(const Simd *simd, Threads *threads, Arena *scratch, const Product *product);

#endif
