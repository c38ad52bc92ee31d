/* Products of a few rows with packed weights, as in decoding. Their time goes into reading the weights once. */
#ifndef REFOLD_KERNELS_CPU_FAST_FEW_ROWS_H
#define REFOLD_KERNELS_CPU_FAST_FEW_ROWS_H

#include "kernels/cpu/fast/product.h"

bool has_few_rows(const Product *product);

/* |packed| is all of b in blocks of |block_depth| rows, each block panel by panel. */
void few_rows_run(const Simd *simd, Threads *threads, const Product *product, const float *packed, int64_t block_depth);

#endif
