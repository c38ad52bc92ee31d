/* Strided windows on device buffers. A view owns nothing, and making one moves no data. */
#ifndef REFOLD_KERNELS_OPENCL_VIEW_H
#define REFOLD_KERNELS_OPENCL_VIEW_H

#include "op/geometry.h"

/* Zeroed, it is absent. */
typedef struct View {
    Tensor tensor; /* the type, the dims and the Buffer */
    int64_t offset, strides[MAX_RANK];
} View;

/* A dense view; an absent one for NULL. */
View view_of(const Tensor *tensor);

static inline bool view_is_present(View view)
{
    return tensor_is_present(&view.tensor);
}

/* The view must be dense. */
View view_reshape(View view, const int64_t *dims, int rank);
#define VIEW_AS(view, ...) \
    view_reshape(view, (const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* A dense view as [outer, length, inner]. */
View view_split(View view, AxisSplit split);

/* Only the first element. */
View view_as_scalar(View view);

View view_slice(View view, int axis, int64_t start, int64_t length);
/* One position along |axis|, which goes. */
View view_select(View view, int axis, int64_t position);
/* A new axis of length 1. */
View view_insert_axis(View view, int axis);
View view_swap_axes(View view, int first, int second);
View view_permute(View view, const int64_t *permutation);

/* Adds trailing axes of length 1, so that in broadcasting to |rank| axes its own start at |axis|. */
View view_anchor(View view, int axis, int rank);

/* The elements of a dense view of any shape, as a vector that runs along |axis| in broadcasting to |rank| axes. */
View view_along(View view, int axis, int rank);

/* The stride along |axis| of a shape of |rank| axes that the view is broadcast to. */
int64_t view_broadcast_stride(const View *view, int axis, int rank);

/* Whether the view is dense and starts its buffer. */
bool view_is_whole(const View *view);

/* The elements from the view's first to its last, for strides that are not negative. */
int64_t view_extent(const View *view);

/* The unsigned integer type of that width, or |dtype| if there is none. */
DType bits_type(DType dtype);

/* The same bits as unsigned integers, for moving elements of any type. */
View view_as_bits(View view);

#endif
