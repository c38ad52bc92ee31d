#include "kernels/opencl/view.h"

View view_of(const Tensor *tensor)
{
    View view = {0};
    if (tensor) {
        view.tensor = *tensor;
        dense_strides(tensor, view.strides);
    }
    return view;
}

View view_reshape(View view, const int64_t *dims, int rank)
{
    view.tensor.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        view.tensor.dims[axis] = dims[axis];
    dense_strides(&view.tensor, view.strides);
    return view;
}

View view_split(View view, AxisSplit split)
{
    return VIEW_AS(view, split.outer, split.length, split.inner);
}

View view_as_scalar(View view)
{
    view.tensor.rank = 0;
    return view;
}

View view_slice(View view, int axis, int64_t start, int64_t length)
{
    view.offset += start * view.strides[axis];
    view.tensor.dims[axis] = length;
    return view;
}

View view_select(View view, int axis, int64_t position)
{
    view.offset += position * view.strides[axis];
    view.tensor.rank--;
    for (int i = axis; i < view.tensor.rank; i++) {
        view.tensor.dims[i] = view.tensor.dims[i + 1];
        view.strides[i] = view.strides[i + 1];
    }
    return view;
}

View view_insert_axis(View view, int axis)
{
    for (int i = view.tensor.rank++; i > axis; i--) {
        view.tensor.dims[i] = view.tensor.dims[i - 1];
        view.strides[i] = view.strides[i - 1];
    }
    view.tensor.dims[axis] = 1;
    view.strides[axis] = 0;
    return view;
}

View view_swap_axes(View view, int first, int second)
{
    int64_t permutation[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        permutation[axis] = axis;
    permutation[first] = second;
    permutation[second] = first;
    return view_permute(view, permutation);
}

View view_permute(View view, const int64_t *permutation)
{
    View permuted = view;
    for (int axis = 0; axis < view.tensor.rank; axis++) {
        permuted.tensor.dims[axis] = view.tensor.dims[permutation[axis]];
        permuted.strides[axis] = view.strides[permutation[axis]];
    }
    return permuted;
}

/* Paddle lets an anchored operand overhang the shape with axes of length 1. */
View view_anchor(View view, int axis, int rank)
{
    while (axis + view.tensor.rank < rank)
        view = view_insert_axis(view, view.tensor.rank);
    view.tensor.rank = rank - axis;
    return view;
}

View view_along(View view, int axis, int rank)
{
    return view_anchor(VIEW_AS(view, tensor_count(&view.tensor)), axis, rank);
}

int64_t view_broadcast_stride(const View *view, int axis, int rank)
{
    int own = axis - (rank - view->tensor.rank);
    return own < 0 || view->tensor.dims[own] == 1 ? 0 : view->strides[own];
}

bool view_is_whole(const View *view)
{
    View dense = view_of(&view->tensor);
    for (int axis = 0; axis < view->tensor.rank; axis++)
        if (view->tensor.dims[axis] != 1 && view->strides[axis] != dense.strides[axis])
            return false;
    return view->offset == 0;
}

int64_t view_extent(const View *view)
{
    int64_t extent = 1;
    for (int axis = 0; axis < view->tensor.rank; axis++)
        extent += (view->tensor.dims[axis] - 1) * view->strides[axis];
    return tensor_count(&view->tensor) ? extent : 0;
}

DType bits_type(DType dtype)
{
    static const DType by_size[] = {[1] = DTYPE_U8, [2] = DTYPE_U16, [4] = DTYPE_U32, [8] = DTYPE_U64};
    size_t size = (size_t)dtype_size(dtype);
    return size && size < COUNT_OF(by_size) ? by_size[size] : dtype;
}

View view_as_bits(View view)
{
    view.tensor.dtype = bits_type(view.tensor.dtype);
    return view;
}
