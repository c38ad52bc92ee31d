#include "kernels/opencl/window.h"

static WindowAxis describe_axis(Job *job, const WindowGeometry *geometry, int axis)
{
    WindowAxis described = {
        .input = job_int(job, geometry->input[axis]),
        .output = job_divisor(job, geometry->output[axis]),
        .taps = job_divisor(job, geometry->kernel[axis]),
        .stride = job_int(job, geometry->strides[axis]),
        .dilation = job_int(job, geometry->dilations[axis]),
        .pad_begin = job_int(job, geometry->pads_begin[axis]),
        .pad_end = job_int(job, geometry->pads_end[axis]),
    };
    /* Their sum bounds every coordinate that a kernel forms. */
    int64_t travel = (int64_t)described.output.value * described.stride;
    int64_t reach = (int64_t)described.taps.value * described.dilation;
    job_int(job, travel + reach + described.input + described.pad_begin + described.pad_end);
    return described;
}

WindowArguments window_arguments(Job *job, const WindowGeometry *geometry)
{
    job_require(job, geometry->rank <= SPATIAL_AXES, "this many spatial axes");
    const Divisor one = job_divisor(job, 1);
    const WindowAxis absent = {.input = 1, .output = one, .taps = one, .stride = 1, .dilation = 1};
    WindowArguments window = {.rank = geometry->rank};
    for (int i = 0; i < SPATIAL_AXES; i++) {
        int axis = geometry->rank - SPATIAL_AXES + i;
        window.axes[i] = axis < 0 ? absent : describe_axis(job, geometry, axis);
    }
    return window;
}
