#include "kernels/opencl/programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/opencl/cache.h"

enum {
    LOG_SIZE = 600
};

static const char COMPILING[] = "compiling OpenCL kernels";

/* A program and its kernel, made from source or from a binary. */
typedef struct Build {
    cl_context context;
    cl_device_id id;
    bool is_binary;
    size_t options_at, code_at, code_size;
    cl_program handle;
    cl_kernel kernel;
    size_t largest_group;
    cl_int error;
    char log[LOG_SIZE];
    char bytes[]; /* the kernel's name, the options and the code */
} Build;

typedef struct Binary {
    cl_program handle;
    size_t size;
    unsigned char bytes[];
} Binary;

static const char *program_text(const Device *device, const DeviceProgram *program)
{
    const char *parts[] = {program->definitions,
                           arguments_h,
                           instructions_h,
                           common_h,
                           functions_h,
                           formula_h,
                           window_h,
                           product_h,
                           factors_h,
                           slabs_h,
                           attention_h,
                           program->source.text};
    Text text = {.arena = device->scratch};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        text_append(&text, parts[i]);
    return text_string(&text);
}

static const char *cache_key(const Device *device, const DeviceProgram *program)
{
    return arena_printf(device->scratch, "%s\n%s\n%s", device->identity, device->build_options,
                        program_text(device, program));
}

static cl_int release_handles(void *arguments)
{
    const DeviceProgram *program = arguments;
    cl_program handle = program->build ? program->build->handle : program->handle;
    cl_kernel kernel = program->build ? program->build->kernel : program->kernel;
    driver_begin_exclusive();
    if (kernel)
        clReleaseKernel(kernel);
    if (handle)
        clReleaseProgram(handle);
    driver_end_exclusive();
    free(program->build);
    return CL_SUCCESS;
}

static void release_program(void *resource)
{
    DeviceProgram *program = resource;
    if (program->handle || program->build)
        driver_post(program->driver, (Task){"free a kernel", release_handles, program, sizeof *program});
    program->kernel = NULL;
    program->handle = NULL;
    program->build = NULL;
}

static void read_log(Build *build)
{
    size_t size = 0;
    clGetProgramBuildInfo(build->handle, build->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log && clGetProgramBuildInfo(build->handle, build->id, CL_PROGRAM_BUILD_LOG, size, log, NULL) == CL_SUCCESS)
        snprintf(build->log, sizeof build->log, "%s", log);
    free(log);
}

static cl_int create_kernel(Build *build)
{
    cl_int error = CL_SUCCESS;
    build->kernel = clCreateKernel(build->handle, build->bytes, &error);
    if (error != CL_SUCCESS)
        return error;
    return clGetKernelWorkGroupInfo(build->kernel, build->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof build->largest_group,
                                    &build->largest_group, NULL);
}

static cl_int run_build(void *arguments)
{
    Build *build = *(Build **)arguments;
    const char *text = build->bytes + build->code_at;
    const unsigned char *binary = (const unsigned char *)text;
    cl_int error = CL_SUCCESS;
    driver_begin_exclusive();
    build->handle = build->is_binary ? clCreateProgramWithBinary(build->context, 1, &build->id, &build->code_size,
                                                                 &binary, NULL, &error)
                                     : clCreateProgramWithSource(build->context, 1, &text, NULL, &error);
    if (error == CL_SUCCESS)
        error = clBuildProgram(build->handle, 1, &build->id, build->bytes + build->options_at, NULL, NULL);
    if (error == CL_SUCCESS)
        error = create_kernel(build);
    else if (error == CL_BUILD_PROGRAM_FAILURE)
        read_log(build);
    driver_end_exclusive();
    build->error = error;
    return CL_SUCCESS;
}

/* Leaves |program| without a build if memory runs out. */
static void start_build(const Device *device, DeviceProgram *program, const void *code, size_t size, bool is_binary)
{
    size_t options_at = strlen(program->source.name) + 1;
    size_t code_at = options_at + strlen(device->build_options) + 1;
    Build *build = malloc(sizeof *build + code_at + size);
    if (!build)
        return;
    *build = (Build){device->context, device->id, is_binary, options_at, code_at, size};
    memcpy(build->bytes, program->source.name, options_at);
    memcpy(build->bytes + options_at, device->build_options, code_at - options_at);
    memcpy(build->bytes + code_at, code, size);
    program->build = build;
    driver_post(device->driver, (Task){"compile a kernel", run_build, (void *)&build, sizeof(Build *), COMPILING});
}

static void start_compiling(const Device *device, DeviceProgram *program)
{
    const char *text = program_text(device, program);
    start_build(device, program, text, strlen(text) + 1, false);
}

static void start_loading_or_compiling(const Device *device, DeviceProgram *program)
{
    MappedFile binary;
    if (device->cache_folder && cache_load(device->scratch, device->cache_folder, cache_key(device, program), &binary))
        start_build(device, program, binary.bytes, binary.size, true);
    else
        start_compiling(device, program);
}

/* PoCL generates a kernel's code a second time in order to export it, and has a cache of its own. */
static bool is_worth_caching(const Device *device)
{
    return device->cache_folder &&
           !(device->prefers_general && strstr(device->identity, "Portable Computing Language"));
}

/* Leaves |program| without a kernel if the driver did not take a cached binary. */
static Status finish_build(Device *device, Diag *diag, DeviceProgram *program)
{
    Build *build = program->build;
    if (!build)
        return FAIL(diag, STATUS_NO_MEMORY, "out of memory");
    TRY(driver_catch_up(device->driver, diag, "compile a kernel"));
    if (build->is_binary && build->error != CL_SUCCESS) {
        release_program(program);
        return STATUS_OK;
    }
    if (build->error == CL_BUILD_PROGRAM_FAILURE)
        return FAIL(diag, STATUS_DEVICE, "cannot compile the kernel %s on %s; update the driver or use the CPU: %s",
                    program->source.name, device->backend.name, build->log[0] ? build->log : "it gives no reason");
    TRY(driver_check(device->driver, diag, build->error, "compile a kernel"));
    device->programs_loaded += build->is_binary;
    device->programs_compiled += !build->is_binary;
    program->is_newly_compiled = !build->is_binary;
    program->handle = build->handle;
    program->kernel = build->kernel;
    program->largest_group = build->largest_group;
    program->build = NULL;
    free(build);
    return STATUS_OK;
}

static bool same_program(const void *item, const void *key)
{
    const DeviceProgram *a = item, *b = key;
    return a->source.text == b->source.text && strcmp(a->definitions, b->definitions) == 0;
}

DeviceProgram *program_prepare(Device *device, KernelSource source, const char *definitions)
{
    DeviceProgram wanted = {source, definitions, .driver = device->driver};
    uint64_t hash = hash_bytes((uintptr_t)source.text, definitions, strlen(definitions));
    DeviceProgram *program = table_find(&device->programs, hash, same_program, &wanted);
    if (!program) {
        wanted.definitions = arena_strdup(device->arena, definitions);
        program = arena_copy(device->arena, &wanted, sizeof wanted);
        arena_defer(device->arena, release_program, program);
        table_insert(device->arena, &device->programs, hash, program);
    }
    if (!program->kernel && !program->build)
        start_loading_or_compiling(device, program);
    return program;
}

static Status await_kernel(Device *device, Diag *diag, DeviceProgram *program)
{
    TRY(finish_build(device, diag, program));
    if (program->kernel)
        return STATUS_OK;
    start_compiling(device, program);
    return finish_build(device, diag, program);
}

Status program_get(Device *device, Diag *diag, KernelSource source, const char *definitions, DeviceProgram **program)
{
    *program = program_prepare(device, source, definitions);
    Status status = (*program)->kernel ? STATUS_OK : await_kernel(device, diag, *program);
    if (status != STATUS_OK)
        release_program(*program);
    return status;
}

/* Asks for the size if there is none yet, and else for the bytes. */
static cl_int read_binary(void *arguments)
{
    Binary *binary = arguments;
    unsigned char *bytes = binary->bytes;
    driver_begin_exclusive();
    cl_int error = binary->size
                       ? clGetProgramInfo(binary->handle, CL_PROGRAM_BINARIES, sizeof bytes, (void *)&bytes, NULL)
                       : clGetProgramInfo(binary->handle, CL_PROGRAM_BINARY_SIZES, sizeof(size_t), &binary->size, NULL);
    driver_end_exclusive();
    return error;
}

Status program_launched(Device *device, Diag *diag, DeviceProgram *program)
{
    if (!program->is_newly_compiled)
        return STATUS_OK;
    program->is_newly_compiled = false;
    Task drain = device_drain(device);
    drain.stage = COMPILING;
    TRY(driver_call(device->driver, diag, drain));
    if (!is_worth_caching(device))
        return STATUS_OK;
    Binary header = {program->handle};
    cl_int error = CL_SUCCESS;
    TRY(driver_try(device->driver, diag, (Task){"read a kernel", read_binary, &header, sizeof header, COMPILING},
                   &error));
    if (error != CL_SUCCESS || !header.size)
        return STATUS_OK;
    Binary *binary = arena_alloc(device->scratch, sizeof header + header.size, 1);
    *binary = header;
    TRY(driver_try(device->driver, diag, (Task){"read a kernel", read_binary, binary, sizeof header + header.size},
                   &error));
    if (error == CL_SUCCESS)
        cache_store(device->scratch, device->cache_folder, cache_key(device, program), binary->bytes, binary->size);
    return STATUS_OK;
}
