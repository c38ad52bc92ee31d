/* A product on its way to one of its kernels. Only the files that launch those need this. */
#ifndef REFOLD_KERNELS_OPENCL_PRODUCT_LAUNCH_H
#define REFOLD_KERNELS_OPENCL_PRODUCT_LAUNCH_H

#include "kernels/opencl/product.h"

typedef struct Product {
    ProductArguments arguments;
    View a, b;
    bool has_windows;
    Formula *epilogue;
    Term result;
    View destination;
    const Coding *coding; /* may be NULL */
} Product;

/* Integers are summed without a sign, where they wrap. */
DType sum_type(DType factors);

/* A launch in the epilogue's job, with what cl/product.h needs: PRODUCT_PARAMETERS. */
Launch begin_product(const Product *product, KernelSource source);

/* The same product in |job|, with an epilogue that only stores each sum in |sums|. */
Product without_epilogue(Job *job, const Product *product, View sums);

/* Chooses among the CPU kernels, which leave the epilogue to the caller. |sums| is whole. */
void launch_on_cpu(Product *product, View sums);

/* Chooses among the GPU kernels, which all run the epilogue themselves. */
void launch_on_gpu(Product *product);

#endif
