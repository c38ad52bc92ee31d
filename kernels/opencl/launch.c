#include "kernels/opencl/launch.h"

#include <string.h>

#include "kernels/opencl/programs.h"

enum {
    GROUPS_PER_UNIT = 16,
    CPU_GROUP_COST = 1 << 15, /* less work than this is not worth waking a thread for */
    LAUNCHES_PER_DRAIN = 256, /* so that a long queue is not taken for a device that hangs */
    ARGUMENT_ALIGNMENT = 16,
};

typedef struct Dispatch {
    cl_command_queue queue;
    cl_kernel kernel;
    size_t global, local, argument_count;
    size_t sizes[]; /* of the arguments, whose bytes follow */
} Dispatch;

static const DeviceType device_types[DTYPE_COUNT] = {
    [DTYPE_F16] = {"ushort", "float", "load_f16", "store_f16"},
    [DTYPE_BF16] = {"ushort", "float", "load_bf16", "store_bf16"},
    [DTYPE_F32] = {"float", "float", "", "(float)"},
    [DTYPE_F64] = {"double", "double", "", "(double)"},
    [DTYPE_BOOL] = {"uchar", "uchar", "(uchar)!!", "(uchar)(bool)"},
    [DTYPE_I8] = {"char", "char", "", "(char)"},
    [DTYPE_U8] = {"uchar", "uchar", "", "(uchar)"},
    [DTYPE_I16] = {"short", "short", "", "(short)"},
    [DTYPE_U16] = {"ushort", "ushort", "", "(ushort)"},
    [DTYPE_I32] = {"int", "int", "", "(int)"},
    [DTYPE_U32] = {"uint", "uint", "", "(uint)"},
    [DTYPE_I64] = {"long", "long", "", "(long)"},
    [DTYPE_U64] = {"ulong", "ulong", "", "(ulong)"},
    [DTYPE_C128] = {"ulong2", "ulong2", "", "(ulong2)"}, /* only moved */
};

const DeviceType *device_type(Job *job, DType dtype)
{
    bool is_known = device_types[dtype].stored && (dtype != DTYPE_F64 || job->device->has_double);
    return &device_types[job_require(job, is_known, "this element type") ? dtype : DTYPE_F32];
}

DType working_type(DType dtype)
{
    return dtype == DTYPE_F16 || dtype == DTYPE_BF16 ? DTYPE_F32 : dtype;
}

Launch launch_begin(Job *job, KernelSource source)
{
    Launch launch = {job, source, {.arena = job->scratch}};
    launch_define_flag(&launch, "ON_GPU", job->device->variant == VARIANT_GPU);
    launch_define_flag(&launch, "HAS_DOUBLE", job->device->has_double);
    return launch;
}

static void define(Launch *launch, const char *prefix, const char *suffix, const char *value)
{
    const char *parts[] = {"#define ", prefix, suffix, " ", value, "\n"};
    for (size_t i = 0; i < COUNT_OF(parts) && job_is_live(launch->job); i++)
        text_append(&launch->definitions, parts[i]);
}

void launch_define(Launch *launch, const char *name, const char *value)
{
    define(launch, name, "", value);
}

void launch_define_flag(Launch *launch, const char *name, bool value)
{
    launch_define(launch, name, value ? "1" : "0");
}

void launch_define_number(Launch *launch, const char *name, int value)
{
    launch_define(launch, name, arena_printf(launch->job->scratch, "%d", value));
}

static void define_type(Launch *launch, const char *prefix, DType dtype)
{
    const DeviceType *type = device_type(launch->job, dtype);
    define(launch, prefix, "_STORED", type->stored);
    define(launch, prefix, "_VALUE", type->value);
    define(launch, prefix, "_LOAD", type->load);
    define(launch, prefix, "_STORE", type->store);
}

void launch_add_value(Launch *launch, const void *bytes, size_t size)
{
    Arena *scratch = launch->job->scratch;
    VECTOR_PUSH(scratch, &launch->arguments, (Argument){arena_copy(scratch, bytes, size), size});
}

void launch_add_buffer(Launch *launch, View view)
{
    if (job_is_live(launch->job))
        launch_add_value(launch, (const void *)&((const Buffer *)view.tensor.data)->memory, sizeof(cl_mem));
}

void launch_add_tensor(Launch *launch, const char *prefix, View view)
{
    define_type(launch, prefix, view.tensor.dtype);
    launch_add_buffer(launch, view);
}

void launch_add_fault(Launch *launch)
{
    cl_int first_code = (cl_int)launch->job->op->kind * FAULT_COUNT;
    launch_add_buffer(launch, (View){.tensor.data = launch->job->device->fault});
    launch_add_value(launch, &first_code, sizeof first_code);
}

static size_t padded(size_t size)
{
    return size + -size % ARGUMENT_ALIGNMENT;
}

static size_t first_argument_offset(size_t argument_count)
{
    return padded(sizeof(Dispatch) + argument_count * sizeof(size_t));
}

static cl_int run_dispatch(void *arguments)
{
    const Dispatch *dispatch = arguments;
    const char *bytes = (const char *)arguments + first_argument_offset(dispatch->argument_count);
    for (cl_uint i = 0; i < dispatch->argument_count; bytes += padded(dispatch->sizes[i++])) {
        cl_int error = clSetKernelArg(dispatch->kernel, i, dispatch->sizes[i], bytes);
        if (error != CL_SUCCESS)
            return error;
    }
    return clEnqueueNDRangeKernel(dispatch->queue, dispatch->kernel, 1, NULL, &dispatch->global, &dispatch->local, 0,
                                  NULL, NULL);
}

static Task describe_dispatch(const Launch *launch, cl_kernel kernel, size_t groups)
{
    const Device *device = launch->job->device;
    const Argument *arguments = launch->arguments.items;
    size_t count = launch->arguments.count;
    size_t size = first_argument_offset(count);
    for (size_t i = 0; i < count; i++)
        size += padded(arguments[i].size);
    Dispatch *dispatch = arena_alloc(launch->job->scratch, size, 1);
    size_t local = device->variant == VARIANT_GPU ? GROUP_SIZE : 1;
    *dispatch = (Dispatch){device->queue, kernel, groups * local, local, count};
    char *bytes = (char *)dispatch + first_argument_offset(count);
    for (size_t i = 0; i < count; bytes += padded(arguments[i++].size)) {
        dispatch->sizes[i] = arguments[i].size;
        memcpy(bytes, arguments[i].bytes, arguments[i].size);
    }
    return (Task){"launch a kernel", run_dispatch, dispatch, size};
}

static Status enqueue(const Launch *launch, size_t groups)
{
    Device *device = launch->job->device;
    Diag *diag = launch->job->diag;
    DeviceProgram *program = NULL;
    TRY(program_get(device, diag, launch->source, text_string(&launch->definitions), &program));
    driver_post(device->driver, describe_dispatch(launch, program->kernel, groups));
    if (++device->launches % LAUNCHES_PER_DRAIN == 0)
        TRY(driver_call(device->driver, diag, device_drain(device)));
    return program_launched(device, diag, program);
}

void launch_groups(Launch *launch, int64_t groups)
{
    if (groups > 0 && job_is_live(launch->job))
        launch->job->status = enqueue(launch, (size_t)groups);
}

void launch_items(Launch *launch, int64_t count, int64_t cost)
{
    const Device *device = launch->job->device;
    int64_t per_group = device->variant == VARIANT_GPU ? GROUP_SIZE : divide_up(CPU_GROUP_COST, larger(cost, 1));
    int64_t wanted = divide_up(count, per_group);
    int64_t most = (int64_t)device->compute_units * GROUPS_PER_UNIT;
    launch_groups(launch, smaller(wanted, most));
}

void launch_lanes(Launch *launch, AxisSplit split)
{
    Job *job = launch->job;
    LaneArguments shape = {job_int(job, split.outer * split.inner), job_int(job, split.length),
                           job_int(job, split.inner)};
    launch_add_value(launch, &shape, sizeof shape);
    launch_items(launch, shape.lanes, shape.length);
}
