/* Finding devices, reading their limits, and wording their errors. */
#include "kernels/opencl/device.h"

#include <string.h>

#include "kernels/opencl/cl/arguments.h"

typedef VECTOR(cl_device_id) DeviceIds;

/* For the properties that are unsigned integers, of either width. 0 when the driver does not say. */
static cl_ulong device_number(cl_device_id id, cl_device_info property)
{
    cl_ulong value = 0;
    clGetDeviceInfo(id, property, sizeof value, &value, NULL);
    return value;
}

static const char *device_text(Arena *arena, cl_device_id id, cl_device_info property)
{
    size_t size = 0;
    clGetDeviceInfo(id, property, 0, NULL, &size);
    char *text = ARENA_ARRAY(arena, char, size + 1);
    clGetDeviceInfo(id, property, size, text, NULL);
    return text;
}

static const char *platform_name(Arena *arena, cl_device_id id)
{
    cl_platform_id platform = NULL;
    char name[256] = "";
    clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    return arena_strdup(arena, name);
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

static void add_devices(Arena *arena, cl_platform_id platform, bool gpus, DeviceIds *found)
{
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count) != CL_SUCCESS)
        return;
    cl_device_id *ids = ARENA_ARRAY(arena, cl_device_id, count);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids, NULL) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count; i++)
        if (is_gpu(ids[i]) == gpus && is_usable(ids[i]))
            VECTOR_PUSH(arena, found, ids[i]);
}

static DeviceIds find_devices(Arena *arena)
{
    DeviceIds found = {0};
    cl_uint count = 0;
    if (clGetPlatformIDs(0, NULL, &count) != CL_SUCCESS)
        return found;
    cl_platform_id *platforms = ARENA_ARRAY(arena, cl_platform_id, count);
    if (clGetPlatformIDs(count, platforms, NULL) != CL_SUCCESS)
        return found;
    for (cl_uint i = 0; i < count; i++)
        add_devices(arena, platforms[i], true, &found);
    for (cl_uint i = 0; i < count; i++)
        add_devices(arena, platforms[i], false, &found);
    return found;
}

static DeviceInfo describe(Arena *arena, cl_device_id id)
{
    const char *other_type = device_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU ? "cpu" : "other";
    return (DeviceInfo){
        .name = device_text(arena, id, CL_DEVICE_NAME),
        .platform = platform_name(arena, id),
        .driver = device_text(arena, id, CL_DRIVER_VERSION),
        .type = is_gpu(id) ? "gpu" : other_type,
        .compute_units = (int)device_number(id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .memory_bytes = (int64_t)device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE),
    };
}

DeviceList opencl_devices(Arena *arena)
{
    DeviceIds ids = find_devices(arena);
    DeviceList list = {0};
    for (size_t i = 0; i < ids.count; i++)
        VECTOR_PUSH(arena, &list, describe(arena, ids.items[i]));
    return list;
}

/* A CPU's local memory is no faster than the rest, and its barriers are slow. */
static Variant choose_variant(cl_device_id id)
{
    bool suits_tiles = (is_gpu(id) || device_number(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL) &&
                       device_number(id, CL_DEVICE_LOCAL_MEM_SIZE) >= LOCAL_BYTES &&
                       device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= GROUP_SIZE;
    return suits_tiles ? VARIANT_GPU : VARIANT_CPU;
}

/* Warnings are off because some drivers print them. With 128 registers, two groups of product_gpu share a unit. */
static const char *build_options(Arena *arena, cl_device_id id)
{
    bool can_round = device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    bool is_nvidia = strstr(device_text(arena, id, CL_DEVICE_EXTENSIONS), "cl_nv_compiler_options");
    return arena_printf(arena, "-cl-std=CL1.2 -w%s%s", can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
                        is_nvidia ? " -cl-nv-maxrregcount=128" : "");
}

Status device_select(Device *device, Diag *diag, int index)
{
    DeviceIds ids = find_devices(device->scratch);
    if (!ids.count)
        return FAIL(diag, STATUS_DEVICE,
                    "no OpenCL device was found; install your GPU's OpenCL driver or PoCL (pocl-opencl-icd, which "
                    "needs a writable ~/.cache or POCL_CACHE_DIR), or use the CPU");
    if (index < 0 || (size_t)index >= ids.count)
        return FAIL(diag, STATUS_DEVICE,
                    "there is no OpenCL device %d, as the last is %zu; 'refold devices' lists them", index,
                    ids.count - 1);

    cl_device_id id = ids.items[index];
    DeviceInfo info = describe(device->arena, id);
    device->id = id;
    device->backend.name = info.name;
    device->identity = arena_printf(device->arena, "%s\n%s\n%s\n%s", info.platform, info.name, info.driver,
                                    device_text(device->scratch, id, CL_DEVICE_VERSION));
    device->variant = choose_variant(id);
    device->compute_units = info.compute_units;
    device->memory_bytes = (size_t)info.memory_bytes;
    device->max_buffer_bytes = device_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    device->has_double = device_number(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    device->build_options = build_options(device->arena, id);
    return STATUS_OK;
}

static const char *error_meaning(cl_int error)
{
    switch (error) {
    case CL_DEVICE_NOT_AVAILABLE:
        return "the device is not available";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        return "the device is out of memory";
    case CL_OUT_OF_RESOURCES:
        return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY:
        return "the driver is out of host memory";
    case CL_INVALID_BUFFER_SIZE:
        return "the device allows no buffer of that size";
    case CL_INVALID_WORK_GROUP_SIZE:
        return "the device allows no work-group of that size";
    default:
        return "the driver refused";
    }
}

Status device_check(const Device *device, Diag *diag, cl_int error, const char *action)
{
    if (error == CL_SUCCESS)
        return STATUS_OK;
    return FAIL(diag, STATUS_DEVICE, "cannot %s on %s: %s (OpenCL error %d)", action, device->backend.name,
                error_meaning(error), error);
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
