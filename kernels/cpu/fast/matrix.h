/* A strided view of floats. */
#ifndef REFOLD_KERNELS_CPU_FAST_MATRIX_H
#define REFOLD_KERNELS_CPU_FAST_MATRIX_H

#include <stdint.h>

/* A float in a mapped file. */
typedef float LooseFloat __attribute__((aligned(1), may_alias));

/* Element (i, j) is data[i * row_stride + j * column_stride]. */
typedef struct Matrix {
    const LooseFloat *data;
    int64_t row_stride, column_stride;
} Matrix;

#endif
