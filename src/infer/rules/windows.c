#include "infer/rules/windows.h"

#include "op/optional.h"

Status check_window_list(Infer *in, const char *name, IntList list, int count, int64_t least)
{
    if (list.count && list.count != count)
        return REFUSE(in, "there are %d %s, not %d", list.count, name, count);
    for (int i = 0; i < list.count; i++)
        if (list.items[i] < least || list.items[i] > INT32_MAX)
            return REFUSE(in, "the %s are out of range", name);
    return STATUS_OK;
}

Status check_window(Infer *in, const Window *window, int spatial_rank)
{
    if (spatial_rank < 1)
        return REFUSE(in, "the input has no spatial axes");
    TRY(check_window_list(in, "kernel sizes", window->kernel, spatial_rank, 1));
    TRY(check_window_list(in, "strides", window->strides, spatial_rank, 1));
    TRY(check_window_list(in, "dilations", window->dilations, spatial_rank, 1));
    return check_window_list(in, "pads", window->pads, 2 * spatial_rank, 0);
}

WindowAxis window_axis(Infer *in, const Window *window, int spatial_rank, int axis, Dim kernel)
{
    Dim dilation = dim_constant(item_or(window->dilations, axis, 1));
    WindowAxis result = {
        .stride = dim_constant(item_or(window->strides, axis, 1)),
        .reach = dim_add(in->dims, dim_mul(in->dims, dim_sub(in->dims, kernel, DIM_ONE), dilation), DIM_ONE),
    };
    if (window->auto_pad == AUTO_PAD_NONE) {
        result.pad_begin = dim_constant(item_or(window->pads, axis, 0));
        result.pads = dim_constant(result.pad_begin.offset + item_or(window->pads, spatial_rank + axis, 0));
    }
    return result;
}

bool pads_to_same(const Window *window)
{
    return window->auto_pad == AUTO_PAD_SAME_UPPER || window->auto_pad == AUTO_PAD_SAME_LOWER;
}

Status expect_windows(Infer *in, WindowAxis window, Dim dim, Dim *count)
{
    Dim padded = dim_add(in->dims, dim, window.pads);
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, window.reach, padded, "the window and the padded image"));
    *count = infer_ceil_div(in, dim_add(in->dims, dim_sub(in->dims, padded, window.reach), DIM_ONE), window.stride);
    return STATUS_OK;
}
