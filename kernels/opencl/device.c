/* Finding devices and reading their limits, once for the process. */
#include "kernels/opencl/device.h"

#include <CL/cl_ext.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/opencl/cl/arguments.h"
#include "op/geometry.h"

enum {
    MOST_PLATFORMS = 32,
    MOST_DEVICES = 128,
    MOST_AXES = 16,
    TEXT_SIZE = 256,
    SLICE_COST_PER_UNIT = 1 << 29, /* a few tenths of a second on a slow GPU; a display's watchdog allows two seconds */
};

typedef struct Facts {
    cl_device_id id;
    char name[TEXT_SIZE], platform[TEXT_SIZE], driver[TEXT_SIZE], version[TEXT_SIZE];
    const char *type;
    int compute_units, largest_gpu_group;
    size_t memory_bytes, max_buffer_bytes, max_argument_bytes;
    bool suits_gpu_kernels, is_too_old, has_double, has_half, can_round, is_nvidia;
} Facts;

typedef enum Preference {
    PREFERENCE_GPU,
    PREFERENCE_OTHER,
    PREFERENCE_TOO_OLD,
} Preference;

/* Written by one driver thread, and read once |is_complete| is set. */
static struct {
    Facts devices[MOST_DEVICES];
    size_t count;
    atomic_bool is_complete;
} found;

/* For the properties that are unsigned integers, of either width. 0 when the driver does not say. */
static cl_ulong device_number(cl_device_id id, cl_device_info property)
{
    cl_ulong value = 0;
    clGetDeviceInfo(id, property, sizeof value, &value, NULL);
    return value;
}

/* Returns a string to free, or NULL. */
static char *ask_for_text(cl_device_id id, cl_device_info property)
{
    size_t size = 0;
    clGetDeviceInfo(id, property, 0, NULL, &size);
    char *text = calloc(size + 1, 1);
    if (text)
        clGetDeviceInfo(id, property, size, text, NULL);
    return text;
}

static void copy_text(cl_device_id id, cl_device_info property, char result[TEXT_SIZE])
{
    char *text = ask_for_text(id, property);
    snprintf(result, TEXT_SIZE, "%s", text ? text : "");
    free(text);
}

static bool text_contains(cl_device_id id, cl_device_info property, const char *part)
{
    char *text = ask_for_text(id, property);
    bool contains = text && strstr(text, part);
    free(text);
    return contains;
}

static bool is_gpu(cl_device_id id)
{
    return device_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
}

static bool is_usable(cl_device_id id)
{
    return device_number(id, CL_DEVICE_AVAILABLE) && device_number(id, CL_DEVICE_COMPILER_AVAILABLE) &&
           device_number(id, CL_DEVICE_ENDIAN_LITTLE);
}

/* The largest group that the GPU kernels can have, or 0 if they do not fit the device. */
static int largest_gpu_group(cl_device_id id)
{
    if (device_number(id, CL_DEVICE_LOCAL_MEM_SIZE) < LOCAL_BYTES)
        return 0;
    size_t along_axes[MOST_AXES] = {0};
    clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof along_axes, along_axes, NULL);
    for (int size = MAX_GROUP_SIZE; size >= MIN_GROUP_SIZE; size /= 2)
        if ((size_t)size <= device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) && (size_t)size <= along_axes[0])
            return size;
    return 0;
}

/* Without subnormal numbers, every product below 6e-5 would be lost. */
static bool has_half(cl_device_id id)
{
    const cl_ulong needed = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    return text_contains(id, CL_DEVICE_EXTENSIONS, "cl_khr_fp16") &&
           (device_number(id, CL_DEVICE_HALF_FP_CONFIG) & needed) == needed;
}

static bool is_too_old(cl_device_id id)
{
    return text_contains(id, CL_DEVICE_VERSION, "OpenCL 1.0") || text_contains(id, CL_DEVICE_VERSION, "OpenCL 1.1") ||
           text_contains(id, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.0") ||
           text_contains(id, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1");
}

static Preference preference_of(cl_device_id id)
{
    if (is_too_old(id))
        return PREFERENCE_TOO_OLD;
    return is_gpu(id) ? PREFERENCE_GPU : PREFERENCE_OTHER;
}

static void gather_facts(cl_platform_id platform, cl_device_id id, Facts *facts)
{
    const char *other_type = device_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU ? "cpu" : "other";
    *facts = (Facts){
        .id = id,
        .type = is_gpu(id) ? "gpu" : other_type,
        .largest_gpu_group = largest_gpu_group(id),
        /* A CPU's local memory is no faster than the rest, and its barriers are slow. */
        .suits_gpu_kernels = is_gpu(id) || device_number(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
        .max_argument_bytes = device_number(id, CL_DEVICE_MAX_PARAMETER_SIZE),
        .compute_units = (int)device_number(id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .memory_bytes = device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .max_buffer_bytes = device_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .is_too_old = is_too_old(id),
        .has_double = device_number(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .has_half = has_half(id),
        .can_round = device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .is_nvidia = text_contains(id, CL_DEVICE_EXTENSIONS, "cl_nv_compiler_options"),
    };
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, TEXT_SIZE - 1, facts->platform, NULL);
    copy_text(id, CL_DEVICE_NAME, facts->name);
    copy_text(id, CL_DRIVER_VERSION, facts->driver);
    copy_text(id, CL_DEVICE_VERSION, facts->version);
}

static void add_devices(cl_platform_id platform, Preference preference)
{
    cl_device_id ids[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MOST_DEVICES && found.count < MOST_DEVICES; i++)
        if (preference_of(ids[i]) == preference && is_usable(ids[i]))
            gather_facts(platform, ids[i], &found.devices[found.count++]);
}

/* Drivers start up here, and PoCL crashes when two threads do that at once. */
static cl_int discover(void *arguments)
{
    (void)arguments;
    driver_begin_exclusive();
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (found.is_complete || clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS)
        count = 0;
    for (Preference preference = PREFERENCE_GPU; preference <= PREFERENCE_TOO_OLD; preference++)
        for (cl_uint i = 0; i < count && i < MOST_PLATFORMS; i++)
            add_devices(platforms[i], preference);
    found.is_complete = true;
    driver_end_exclusive();
    return CL_SUCCESS;
}

static Status find_devices(Arena *parent, Diag *diag)
{
    if (found.is_complete)
        return STATUS_OK;
    Arena *arena = arena_create(parent);
    Driver *driver = NULL;
    Status status = driver_open(arena, diag, "the OpenCL driver", &driver);
    if (status == STATUS_OK)
        status = driver_call(driver, diag, (Task){"list the devices", discover});
    arena_destroy(arena);
    return status;
}

DeviceList opencl_devices(Arena *arena)
{
    Diag diag;
    DeviceList list = {0};
    if (find_devices(arena, &diag) != STATUS_OK)
        return (DeviceList){.failure = arena_strdup(arena, diag.message)};
    for (size_t i = 0; i < found.count; i++) {
        const Facts *facts = &found.devices[i];
        DeviceInfo info = {facts->name, facts->platform,      facts->driver,
                           facts->type, facts->compute_units, (int64_t)facts->memory_bytes};
        VECTOR_PUSH(arena, &list, info);
    }
    return list;
}

/* Warnings are off because some drivers print them. With 128 registers, two groups of product_gpu share a unit. */
static const char *build_options(Arena *arena, const Facts *facts)
{
    return arena_printf(arena, "-cl-std=CL1.2 -w%s%s",
                        facts->can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
                        facts->is_nvidia ? " -cl-nv-maxrregcount=128" : "");
}

/* The group size that REFOLD_OPENCL_KERNELS asks for, which is left alone if that is unset. */
static Status read_wanted_group_size(Diag *diag, int *size)
{
    static const struct {
        const char *name;
        int size;
    } choices[] = {{"cpu", 1}, {"gpu", MAX_GROUP_SIZE}, {"gpu128", 128}, {"gpu64", 64}};
    const char *wanted = getenv("REFOLD_OPENCL_KERNELS");
    if (!wanted || !*wanted)
        return STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (strcmp(wanted, choices[i].name) == 0) {
            *size = choices[i].size;
            return STATUS_OK;
        }
    }
    return FAIL(diag, STATUS_DEVICE, "REFOLD_OPENCL_KERNELS is '%s', but must be cpu, gpu, gpu128 or gpu64", wanted);
}

static Status choose_variant(Device *device, Diag *diag, const Facts *facts)
{
    int size = facts->suits_gpu_kernels && facts->largest_gpu_group ? MAX_GROUP_SIZE : 1;
    TRY(read_wanted_group_size(diag, &size));
    if (size > 1 && !facts->largest_gpu_group)
        return FAIL(diag, STATUS_DEVICE, "%s is too small for the GPU kernels; unset REFOLD_OPENCL_KERNELS",
                    facts->name);
    device->variant = size > 1 ? VARIANT_GPU : VARIANT_CPU;
    device->group_size = size > 1 ? (int)smaller(size, facts->largest_gpu_group) : 1;
    return STATUS_OK;
}

Status device_select(Device *device, Diag *diag, int index)
{
    TRY(find_devices(device->scratch, diag));
    if (!found.count)
        return FAIL(diag, STATUS_DEVICE,
                    "no OpenCL device was found; install your GPU's OpenCL driver or PoCL (pocl-opencl-icd, which "
                    "needs a writable ~/.cache or POCL_CACHE_DIR), or use the CPU");
    if (index < 0 || (size_t)index >= found.count)
        return FAIL(diag, STATUS_DEVICE,
                    "there is no OpenCL device %d, as the last is %zu; 'refold devices' lists them", index,
                    found.count - 1);
    const Facts *facts = &found.devices[index];
    if (facts->is_too_old)
        return FAIL(diag, STATUS_DEVICE,
                    "%s is too old (%s): refold needs OpenCL C 1.2; update the driver or use the CPU", facts->name,
                    facts->version);

    device->id = facts->id;
    device->backend.name = facts->name;
    device->identity =
        arena_printf(device->arena, "%s\n%s\n%s\n%s", facts->platform, facts->name, facts->driver, facts->version);
    device->compute_units = (int)larger(facts->compute_units, 1);
    device->slice_cost = (int64_t)device->compute_units * SLICE_COST_PER_UNIT;
    device->max_argument_bytes = facts->max_argument_bytes;
    device->memory_bytes = facts->memory_bytes;
    device->max_buffer_bytes = facts->max_buffer_bytes;
    device->has_double = facts->has_double;
    device->has_half = facts->has_half;
    device->build_options = build_options(device->arena, facts);
    return choose_variant(device, diag, facts);
}

static cl_int drain(void *queue)
{
    return clFinish(*(cl_command_queue *)queue);
}

Task device_drain(Device *device)
{
    return (Task){"finish the work", drain, (void *)&device->queue, sizeof(cl_command_queue)};
}

#ifdef __SANITIZE_ADDRESS__
/* PoCL's compiler leaks. Oclgrind does not, so the tests under it still find a leaked buffer or program. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libLLVM\nleak:libclang-cpp\nleak:libpocl\n";
}

/* Keeps the list of suppressed leaks off standard error. */
__attribute__((visibility("default"))) const char *__lsan_default_options(void);

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
#endif
