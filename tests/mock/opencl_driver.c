/* An OpenCL driver that computes nothing and goes wrong on request. Every buffer reads as zeros.
 *
 *   MOCK_FAILS=FUNCTION:CODE   that function returns the error
 *   MOCK_HANGS=FUNCTION        that function never returns
 *   MOCK_VERSION=1.1           the version that the device claims
 *   MOCK_DEVICE_GROUP=128      the largest work-group of the device, instead of 1
 *   MOCK_KERNEL_GROUP=64       that of each kernel, instead of the device's; a larger launch fails
 *   MOCK_LARGEST_BUFFER=4096   in bytes; a larger one fails
 *   MOCK_READS=255             the byte that every buffer is full of
 *   MOCK_TELLS_LAUNCHES=1      prints a line to stderr for each launch
 *
 * Like PoCL, it crashes when two threads start it at once, and hangs in a process that was forked after that. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <CL/cl_icd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    START_UP_MICROSECONDS = 20000,
    MEMORY_BYTES = 1 << 30,
};

typedef struct Object {
    const cl_icd_dispatch *dispatch;
} Object;

static const cl_icd_dispatch dispatch;
static Object object = {&dispatch}; /* stands for every handle */
static _Atomic pid_t first_process;

static size_t setting(const char *name, size_t usual)
{
    const char *text = getenv(name);
    return text ? strtoul(text, NULL, 10) : usual;
}

static size_t device_group_size(void)
{
    return setting("MOCK_DEVICE_GROUP", 1);
}

static size_t kernel_group_size(void)
{
    return setting("MOCK_KERNEL_GROUP", device_group_size());
}

static size_t largest_buffer(void)
{
    return setting("MOCK_LARGEST_BUFFER", MEMORY_BYTES);
}

static cl_int enter(const char *function)
{
    const char *hangs = getenv("MOCK_HANGS"), *fails = getenv("MOCK_FAILS");
    while ((hangs && strcmp(hangs, function) == 0) || (first_process && first_process != getpid()))
        pause();
    size_t length = strlen(function);
    bool is_meant = fails && strncmp(fails, function, length) == 0 && fails[length] == ':';
    return is_meant ? (cl_int)strtol(fails + length + 1, NULL, 10) : CL_SUCCESS;
}

static void *create(const char *function, cl_int *error)
{
    cl_int outcome = enter(function);
    if (error)
        *error = outcome;
    return outcome == CL_SUCCESS ? &object : NULL;
}

static cl_int answer(const void *value, size_t size, size_t room, void *result, size_t *result_size)
{
    if (result_size)
        *result_size = size;
    if (result)
        memcpy(result, value, size < room ? size : room);
    return CL_SUCCESS;
}

static cl_int answer_text(const char *text, size_t room, void *result, size_t *result_size)
{
    return answer(text, strlen(text) + 1, room, result, result_size);
}

// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter): the signatures are OpenCL's
#pragma GCC diagnostic ignored "-Wunused-parameter"

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info name, size_t room, void *result, size_t *size)
{
    if (name == CL_PLATFORM_EXTENSIONS)
        return answer_text("cl_khr_icd", room, result, size);
    return answer_text(name == CL_PLATFORM_VERSION ? "OpenCL 1.2" : "Mock", room, result, size);
}

static cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
                             cl_uint *count)
{
    static atomic_int starting;
    if (ids && !first_process) {
        if (starting++)
            abort();
        usleep(START_UP_MICROSECONDS);
        first_process = getpid();
    }
    if (count)
        *count = 1;
    if (ids)
        ids[0] = (cl_device_id)&object;
    return enter("clGetDeviceIDs");
}

static cl_int get_device_info(cl_device_id id, cl_device_info name, size_t room, void *result, size_t *size)
{
    const char *version = getenv("MOCK_VERSION");
    char text[64];
    cl_ulong number = 1;
    switch (name) {
    case CL_DEVICE_NAME:
    case CL_DRIVER_VERSION:
    case CL_DEVICE_EXTENSIONS:
        return answer_text("Mock device", room, result, size);
    case CL_DEVICE_VERSION:
    case CL_DEVICE_OPENCL_C_VERSION:
        (void)snprintf(text, sizeof text, "OpenCL %s%s", name == CL_DEVICE_VERSION ? "" : "C ",
                       version ? version : "1.2");
        return answer_text(text, room, result, size);
    case CL_DEVICE_TYPE:
        number = CL_DEVICE_TYPE_GPU;
        break;
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_LOCAL_MEM_SIZE:
        number = MEMORY_BYTES;
        break;
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        number = largest_buffer();
        break;
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        number = device_group_size();
        break;
    case CL_DEVICE_MAX_PARAMETER_SIZE:
        number = 1024;
        break;
    default:
        break;
    }
    return answer(&number, sizeof number, room, result, size);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *), void *user, cl_int *error)
{
    return create("clCreateContext", error);
}

static cl_command_queue create_queue(cl_context context, cl_device_id id, cl_command_queue_properties properties,
                                     cl_int *error)
{
    return create("clCreateCommandQueue", error);
}

/* The first buffer of a device is a single int, and memory runs out only for tensors. */
static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error)
{
    if (size > largest_buffer()) {
        *error = CL_INVALID_BUFFER_SIZE;
        return NULL;
    }
    return create(size > 256 ? "clCreateBuffer" : "", error);
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts, const size_t *sizes,
                                 cl_int *error)
{
    return create("clCreateProgramWithSource", error);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
                            void (*notify)(cl_program, void *), void *user)
{
    return enter("clBuildProgram");
}

static cl_int get_build_info(cl_program program, cl_device_id id, cl_program_build_info name, size_t room, void *result,
                             size_t *size)
{
    return answer_text("the mock's log", room, result, size);
}

static cl_int get_program_info(cl_program program, cl_program_info name, size_t room, void *result, size_t *size)
{
    return CL_INVALID_VALUE; /* so nothing is cached */
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error)
{
    return create("clCreateKernel", error);
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info name, size_t room,
                             void *result, size_t *size)
{
    size_t largest = kernel_group_size();
    return answer(&largest, sizeof largest, room, result, size);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    return enter("clSetKernelArg");
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint count, const cl_event *events, cl_event *event)
{
    if (setting("MOCK_TELLS_LAUNCHES", 0))
        fputs("launch\n", stderr);
    return local[0] > kernel_group_size() ? CL_INVALID_WORK_GROUP_SIZE : enter("clEnqueueNDRangeKernel");
}

static cl_int write_buffer(cl_command_queue queue, cl_mem memory, cl_bool blocks, size_t offset, size_t size,
                           const void *host, cl_uint count, const cl_event *events, cl_event *event)
{
    return enter("clEnqueueWriteBuffer");
}

static cl_int read_buffer(cl_command_queue queue, cl_mem memory, cl_bool blocks, size_t offset, size_t size, void *host,
                          cl_uint count, const cl_event *events, cl_event *event)
{
    memset(host, (int)setting("MOCK_READS", 0), size);
    return enter("clEnqueueReadBuffer");
}

static cl_int flush(cl_command_queue queue)
{
    return enter("clFlush");
}

static cl_int finish(cl_command_queue queue)
{
    return enter("clFinish");
}

static cl_int release_context(cl_context context)
{
    return enter("clReleaseContext");
}

static cl_int release_queue(cl_command_queue queue)
{
    return CL_SUCCESS;
}

static cl_int release_memory(cl_mem memory)
{
    return CL_SUCCESS;
}

static cl_int release_program(cl_program program)
{
    return CL_SUCCESS;
}

static cl_int release_kernel(cl_kernel kernel)
{
    return CL_SUCCESS;
}

static const cl_icd_dispatch dispatch = {
    .clGetPlatformInfo = get_platform_info,
    .clGetDeviceIDs = get_device_ids,
    .clGetDeviceInfo = get_device_info,
    .clCreateContext = create_context,
    .clCreateCommandQueue = create_queue,
    .clCreateBuffer = create_buffer,
    .clCreateProgramWithSource = create_program,
    .clBuildProgram = build_program,
    .clGetProgramBuildInfo = get_build_info,
    .clGetProgramInfo = get_program_info,
    .clCreateKernel = create_kernel,
    .clGetKernelWorkGroupInfo = get_group_info,
    .clSetKernelArg = set_argument,
    .clEnqueueNDRangeKernel = launch,
    .clEnqueueWriteBuffer = write_buffer,
    .clEnqueueReadBuffer = read_buffer,
    .clFlush = flush,
    .clFinish = finish,
    .clReleaseContext = release_context,
    .clReleaseCommandQueue = release_queue,
    .clReleaseMemObject = release_memory,
    .clReleaseProgram = release_program,
    .clReleaseKernel = release_kernel,
};

static cl_int get_platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    if (count)
        *count = 1;
    if (platforms)
        platforms[0] = (cl_platform_id)&object;
    return CL_SUCCESS;
}

/* The loader finds all else from here. */
EXPORTED void *clGetExtensionFunctionAddress(const char *name)
{
    if (strcmp(name, "clGetPlatformInfo") == 0)
        return (void *)get_platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)get_platform_ids : NULL;
}
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
