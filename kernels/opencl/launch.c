#include "kernels/opencl/launch.h"

#include "kernels/opencl/dispatch.h"
#include "kernels/opencl/programs.h"

enum {
    GROUPS_PER_UNIT = 16,
    CPU_GROUP_COST = 1 << 15, /* less work than this is not worth waking a thread for */
    MOST_ITEM_GROUPS = (INT32_MAX - MAX_ELEMENTS) / MAX_GROUP_SIZE, /* so that FOR_EACH_ITEM can step past its end */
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
    launch_define_number(&launch, "GROUP_SIZE", job->group_size);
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
    if (job_is_live(launch->job))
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
    launch->argument_bytes += (size_t)round_up((int64_t)size, sizeof(cl_ulong));
}

void launch_add_buffer(Launch *launch, View view)
{
    if (job_is_live(launch->job))
        launch_add_value(launch, (const void *)&((const Buffer *)view.tensor.data)->memory, sizeof(cl_mem));
    else
        launch->argument_bytes += sizeof(cl_ulong);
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

void launch_prepare(const Launch *launch)
{
    program_prepare(launch->job->device, launch->source, text_string(&launch->definitions));
}

static Status enqueue(const Launch *launch, int64_t groups, int64_t group_cost)
{
    Device *device = launch->job->device;
    Diag *diag = launch->job->diag;
    DeviceProgram *program = NULL;
    TRY(program_get(device, diag, launch->source, text_string(&launch->definitions), &program));
    TRY(dispatch_kernel(launch, program, groups, group_cost));
    return program_launched(device, diag, program);
}

void launch_groups(Launch *launch, int64_t groups, int64_t group_cost)
{
    Job *job = launch->job;
    job_require(job, launch->argument_bytes <= job->device->max_argument_bytes, "this many operands");
    if (groups > 0 && job_is_live(job))
        job->status = enqueue(launch, groups, group_cost);
}

void launch_items(Launch *launch, int64_t count, int64_t cost)
{
    const Device *device = launch->job->device;
    cost = smaller(larger(cost, 1), MAX_ELEMENTS);
    int64_t per_group = device->variant == VARIANT_GPU ? launch->job->group_size : divide_up(CPU_GROUP_COST, cost);
    int64_t wanted = divide_up(count, per_group);
    int64_t slices = count_slices(device, wanted, per_group * cost);
    int64_t groups = smaller(wanted, smaller(slices * device->compute_units * GROUPS_PER_UNIT, MOST_ITEM_GROUPS));
    launch_groups(launch, groups, divide_up(count, larger(groups, 1)) * cost);
}

LaneArguments lane_arguments(Job *job, AxisSplit split)
{
    return (LaneArguments){job_int(job, split.outer * split.inner), job_int(job, split.length),
                           job_int(job, split.inner)};
}
