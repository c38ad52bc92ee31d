#include "kernels/opencl/dispatch.h"

#include <string.h>

enum {
    LAUNCHES_PER_DRAIN = 256, /* so that a long queue is not taken for a device that hangs */
    SLICES_PER_DRAIN = 16,
    ARGUMENT_ALIGNMENT = 16,
};

/* A slice of a launch. cl/common.h explains its offsets. */
typedef struct Dispatch {
    cl_command_queue queue;
    cl_kernel kernel;
    size_t offsets[2], global[2], local[2];
    size_t argument_count;
    size_t sizes[]; /* of the arguments, whose bytes follow */
} Dispatch;

/* A kernel that needs many registers may take smaller groups than its device does. */
static Status check_group_size(Job *job, const DeviceProgram *program)
{
    if (program->largest_group >= (size_t)job->group_size)
        return STATUS_OK;
    *job->groups_too_large = true;
    return FAIL(job->diag, STATUS_DEVICE, "%s allows a kernel only %zu work-items in a group, and refold needs %d",
                job->device->backend.name, program->largest_group, job->group_size);
}

static size_t padded(size_t size)
{
    return (size_t)round_up((int64_t)size, ARGUMENT_ALIGNMENT);
}

static size_t first_argument_offset(size_t argument_count)
{
    return padded(sizeof(Dispatch) + argument_count * sizeof(size_t));
}

/* A slice is flushed, or the driver might send it to the device in one batch with the next. */
static cl_int run_dispatch(void *arguments)
{
    const Dispatch *dispatch = arguments;
    const char *bytes = (const char *)arguments + first_argument_offset(dispatch->argument_count);
    for (cl_uint i = 0; i < dispatch->argument_count; bytes += padded(dispatch->sizes[i++])) {
        cl_int error = clSetKernelArg(dispatch->kernel, i, dispatch->sizes[i], bytes);
        if (error != CL_SUCCESS)
            return error;
    }
    bool is_slice = dispatch->offsets[1] != 0;
    cl_int error = clEnqueueNDRangeKernel(dispatch->queue, dispatch->kernel, is_slice ? 2 : 1, dispatch->offsets,
                                          dispatch->global, dispatch->local, 0, NULL, NULL);
    return is_slice && error == CL_SUCCESS ? clFlush(dispatch->queue) : error;
}

/* For the groups from |first| up to |end|, of |groups| in all. */
static Task describe_slice(const Launch *launch, cl_kernel kernel, int64_t first, int64_t end, int64_t groups)
{
    const Job *job = launch->job;
    const Argument *arguments = launch->arguments.items;
    size_t count = launch->arguments.count;
    size_t size = first_argument_offset(count);
    for (size_t i = 0; i < count; i++)
        size += padded(arguments[i].size);
    size_t local = (size_t)job->group_size;
    size_t global = (size_t)(end - first) * local;
    Dispatch *dispatch = arena_alloc(job->scratch, size, 1);
    *dispatch = (Dispatch){
        .queue = job->device->queue,
        .kernel = kernel,
        .offsets = {(size_t)first * local, (size_t)groups * local - global},
        .global = {global, 1},
        .local = {local, 1},
        .argument_count = count,
    };
    char *bytes = (char *)dispatch + first_argument_offset(count);
    for (size_t i = 0; i < count; bytes += padded(arguments[i++].size)) {
        dispatch->sizes[i] = arguments[i].size;
        memcpy(bytes, arguments[i].bytes, arguments[i].size);
    }
    return (Task){"launch a kernel", run_dispatch, dispatch, size, .needs_earlier = true};
}

int64_t count_slices(const Device *device, int64_t parts, int64_t part_cost)
{
    if (device->variant == VARIANT_CPU)
        return 1;
    int64_t parts_that_fit = device->slice_cost / larger(part_cost, 1);
    return divide_up(parts, larger(parts_that_fit, device->compute_units));
}

Status dispatch_kernel(const Launch *launch, const DeviceProgram *program, int64_t groups, int64_t group_cost)
{
    Job *job = launch->job;
    Device *device = job->device;
    TRY(check_group_size(job, program));
    int64_t slices = count_slices(device, groups, group_cost);
    for (int64_t i = 0; i < slices; i++) {
        int64_t first = groups * i / slices;
        int64_t end = groups * (i + 1) / slices;
        driver_post(device->driver, describe_slice(launch, program->kernel, first, end, groups));
        if (++device->launches % (slices > 1 ? SLICES_PER_DRAIN : LAUNCHES_PER_DRAIN) == 0)
            TRY(driver_call(device->driver, job->diag, device_drain(device)));
    }
    return STATUS_OK;
}
