/* The host's side of cl/factors.h: how a GPU kernel can read the factors of a product. */
#ifndef REFOLD_KERNELS_OPENCL_FACTORS_H
#define REFOLD_KERNELS_OPENCL_FACTORS_H

#include "kernels/opencl/product_launch.h"

enum {
    VECTOR_WIDTH = 4
};

/* One read takes |width| adjacent elements: along the depth, or else across the rows of a or the columns of b. */
typedef struct Reading {
    int width;
    bool along_depth;
} Reading;

/* Along the contiguous axis, with a width of |wanted| if every such read is aligned and whole, and otherwise of 1. */
Reading reading_of_a(const Product *product, int wanted);
Reading reading_of_b(const Product *product, int wanted);

/* What holds an element once it is read: f16 if the kernel multiplies |in_half|. */
DType factor_type(const Product *product, bool in_half);

/* A launch with FACTOR_PARAMETERS and FORMULA_PARAMETERS. */
Launch begin_gpu_product(const Product *product, KernelSource source, Reading a, Reading b, bool in_half);

#endif
