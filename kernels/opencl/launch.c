#include "kernels/opencl/launch.h"

#include "kernels/opencl/programs.h"

enum {
    GROUPS_PER_UNIT = 16,
    CPU_GROUP_COST = 1 << 15, /* less work than this is not worth waking a thread for */
};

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

static Status enqueue(const Launch *launch, size_t groups)
{
    Device *device = launch->job->device;
    Diag *diag = launch->job->diag;
    Program *program = NULL;
    TRY(program_get(device, diag, launch->source, text_string(&launch->definitions), &program));
    for (cl_uint i = 0; i < launch->arguments.count; i++) {
        Argument argument = launch->arguments.items[i];
        TRY(device_check(device, diag, clSetKernelArg(program->kernel, i, argument.size, argument.bytes),
                         "pass an argument"));
    }
    size_t local = device->variant == VARIANT_GPU ? GROUP_SIZE : 1;
    size_t global = groups * local;
    cl_int error = clEnqueueNDRangeKernel(device->queue, program->kernel, 1, NULL, &global, &local, 0, NULL, NULL);
    TRY(device_check(device, diag, error, "launch a kernel"));
    program_launched(device, program);
    return STATUS_OK;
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
