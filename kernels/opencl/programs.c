#include "kernels/opencl/programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/opencl/cache.h"

enum {
    LOG_SIZE = 600
};

/* A program and its kernel, made from source or from a binary. */
typedef struct Build {
    cl_context context;
    cl_device_id id;
    bool is_binary;
    size_t options_at, code_at, code_size;
    cl_program handle;
    cl_kernel kernel;
    char log[LOG_SIZE];
    char bytes[]; /* the kernel's name, the options and the code */
} Build;

typedef struct Binary {
    cl_program handle;
    size_t size;
    unsigned char bytes[];
} Binary;

const char *program_text(const Device *device, const DeviceProgram *program)
{
    const char *parts[] = {
        program->definitions, arguments_h, common_h, functions_h, formula_h, window_h, product_h, factors_h,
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
    driver_begin_exclusive();
    if (program->kernel)
        clReleaseKernel(program->kernel);
    clReleaseProgram(program->handle);
    driver_end_exclusive();
    return CL_SUCCESS;
}

static void release_program(void *resource)
{
    DeviceProgram *program = resource;
    if (program->handle)
        driver_post(program->driver, (Task){"free a kernel", release_handles, program, sizeof *program});
    program->kernel = NULL;
    program->handle = NULL;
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

static cl_int run_build(void *arguments)
{
    Build *build = arguments;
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
        build->kernel = clCreateKernel(build->handle, build->bytes, &error);
    else if (error == CL_BUILD_PROGRAM_FAILURE)
        read_log(build);
    driver_end_exclusive();
    return error;
}

static Build *describe_build(const Device *device, const DeviceProgram *program, const void *code, size_t size)
{
    size_t options_at = strlen(program->source.name) + 1;
    size_t code_at = options_at + strlen(device->build_options) + 1;
    Build *build = arena_alloc(device->scratch, sizeof *build + code_at + size, 1);
    *build = (Build){device->context, device->id, .options_at = options_at, .code_at = code_at, .code_size = size};
    memcpy(build->bytes, program->source.name, options_at);
    memcpy(build->bytes + options_at, device->build_options, code_at - options_at);
    memcpy(build->bytes + code_at, code, size);
    return build;
}

static Status try_build(const Device *device, Diag *diag, Build *build, DeviceProgram *program, cl_int *error)
{
    Task task = {"compile a kernel", run_build, build, sizeof *build + build->code_at + build->code_size};
    Status status = driver_try(device->driver, diag, task, error);
    program->handle = build->handle;
    program->kernel = build->kernel;
    return status;
}

/* Leaves |program| without a kernel if the cache has none that the driver takes. */
static Status load_cached(Device *device, Diag *diag, DeviceProgram *program)
{
    MappedFile binary;
    if (!device->cache_folder ||
        !cache_load(device->scratch, device->cache_folder, cache_key(device, program), &binary))
        return STATUS_OK;
    Build *build = describe_build(device, program, binary.bytes, binary.size);
    build->is_binary = true;
    cl_int error = CL_SUCCESS;
    TRY(try_build(device, diag, build, program, &error));
    if (error == CL_SUCCESS)
        device->programs_loaded++;
    else
        release_program(program);
    return STATUS_OK;
}

static Status compile(Device *device, Diag *diag, DeviceProgram *program)
{
    const char *text = program_text(device, program);
    Build *build = describe_build(device, program, text, strlen(text) + 1);
    cl_int error = CL_SUCCESS;
    TRY(try_build(device, diag, build, program, &error));
    if (error == CL_BUILD_PROGRAM_FAILURE)
        return FAIL(diag, STATUS_DEVICE, "cannot compile the kernel %s on %s; update the driver or use the CPU: %s",
                    program->source.name, device->backend.name, build->log[0] ? build->log : "it gives no reason");
    TRY(driver_check(device->driver, diag, error, "compile a kernel"));
    device->programs_compiled++;
    program->awaits_caching = device->cache_folder != NULL;
    return STATUS_OK;
}

static bool same_program(const void *item, const void *key)
{
    const DeviceProgram *a = item, *b = key;
    return a->source.text == b->source.text && strcmp(a->definitions, b->definitions) == 0;
}

Status program_get(Device *device, Diag *diag, KernelSource source, const char *definitions, DeviceProgram **program)
{
    DeviceProgram wanted = {source, definitions, .driver = device->driver};
    uint64_t hash = hash_bytes((uintptr_t)source.text, definitions, strlen(definitions));
    *program = table_find(&device->programs, hash, same_program, &wanted);
    if (*program)
        return STATUS_OK;

    wanted.definitions = arena_strdup(device->arena, definitions);
    *program = arena_copy(device->arena, &wanted, sizeof wanted);
    arena_defer(device->arena, release_program, *program);
    TRY(load_cached(device, diag, *program));
    if (!(*program)->kernel)
        TRY(compile(device, diag, *program));
    table_insert(device->arena, &device->programs, hash, *program);
    return STATUS_OK;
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
    if (!program->awaits_caching)
        return STATUS_OK;
    program->awaits_caching = false;
    TRY(driver_call(device->driver, diag, device_drain(device)));
    Binary header = {program->handle};
    cl_int error = CL_SUCCESS;
    TRY(driver_try(device->driver, diag, (Task){"read a kernel", read_binary, &header, sizeof header}, &error));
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
