/* The matrix product behind MatMul, the convolutions and the recurrent operators. Each sum is one chain of fused
 * multiply-adds in order of depth, in every kernel, so its bits do not depend on the other rows and columns. */
#ifndef REFOLD_KERNELS_OPENCL_PRODUCT_H
#define REFOLD_KERNELS_OPENCL_PRODUCT_H

#include "kernels/opencl/formula.h"

/* The first term of a formula that is passed to the functions below: the sum. |factors| is their element type. */
Term product_sum(Formula *epilogue, DType factors);

/* Multiplies a [..., m, k] by b [..., k, n], whose batch axes broadcast. The sums are the elements of |epilogue| in
 * order, so that its last axes span exactly the n columns. Its |result| goes to |destination|. */
void product_of_matrices(View a, View b, Formula *epilogue, Term result, View destination);

/* The same for the convolution of dense images [N, C, ...] with dense filters [M, C / groups, ...]. */
void product_of_windows(View images, View filters, const WindowGeometry *geometry, Formula *epilogue, Term result,
                        View destination);

enum {
    WINDOW_COST = 16 /* of finding an output's window, for launch_items() */
};

/* Refuses more than SPATIAL_AXES axes. */
WindowArguments window_arguments(Job *job, const WindowGeometry *geometry);

#endif
