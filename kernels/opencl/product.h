/* The matrix product behind MatMul, the convolutions and the recurrent operators.
 *
 * On a CPU device, and on any that prefers general kernels, each sum is one chain of fused multiply-adds in order of
 * depth, so its bits do not depend on the other rows and columns. Otherwise they follow from the shape and the device.
 */
#ifndef REFOLD_KERNELS_OPENCL_PRODUCT_H
#define REFOLD_KERNELS_OPENCL_PRODUCT_H

#include "kernels/opencl/formula.h"

/* The first term of a formula that is passed to the functions below: the sum. |factors| is their element type. */
Term product_sum(Formula *epilogue, DType factors);

/* Multiplies a [..., m, k] by b [..., k, n], whose batch axes broadcast. The sums are the elements of |epilogue| in
 * order, so that its last axes span exactly the n columns. Its |result| goes to |destination|. */
void product_of_matrices(View a, View b, Formula *epilogue, Term result, View destination);

/* How to read factors that are quantized. An absent zero point is 0, or for packed levels the middle one. */
typedef struct Coding {
    /* For factors of bytes: one zero point, or one for each row of a or column of b. */
    View a_zeros, b_zeros;
    /* If not 0, a holds floats, and b the levels of a MatMulNBits: its buffer holds bytes, but its dims and strides
     * count levels. |scales| and |b_zeros| are then that operator's, by column and block. */
    int bits;
    int64_t block_size;
    View scales;
} Coding;

/* Whether the products of this job take a Coding of packed levels, or of bytes. Otherwise the caller decodes the
 * factors and passes NULL, which spares a verification the programs. */
bool product_decodes_levels(const Job *job);
bool product_decodes_bytes(const Job *job);

void product_of_coded_matrices(View a, View b, const Coding *coding, Formula *epilogue, Term result, View destination);

/* The same for the convolution of dense images [N, C, ...] with dense filters [M, C / groups, ...]. The filters are a,
 * and the images b. */
void product_of_windows(View images, View filters, const Coding *coding, const WindowGeometry *geometry,
                        Formula *epilogue, Term result, View destination);

#endif
