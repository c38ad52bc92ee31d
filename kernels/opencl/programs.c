#include "kernels/opencl/programs.h"

#include <string.h>

#include "kernels/opencl/cache.h"

static const char *program_text(const Device *device, const Program *program)
{
    const char *parts[] = {program->definitions, arguments_h, common_h, functions_h, formula_h, window_h, product_h,
                           program->source.text};
    Text text = {.arena = device->scratch};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        text_append(&text, parts[i]);
    return text_string(&text);
}

static const char *cache_key(const Device *device, const Program *program)
{
    return arena_printf(device->scratch, "%s\n%s\n%s", device->identity, device->build_options,
                        program_text(device, program));
}

static void release_program(void *resource)
{
    Program *program = resource;
    if (program->kernel)
        clReleaseKernel(program->kernel);
    if (program->handle)
        clReleaseProgram(program->handle);
    program->kernel = NULL;
    program->handle = NULL;
}

static cl_int build(const Device *device, Program *program)
{
    cl_int error = clBuildProgram(program->handle, 1, &device->id, device->build_options, NULL, NULL);
    if (error == CL_SUCCESS)
        program->kernel = clCreateKernel(program->handle, program->source.name, &error);
    return error;
}

static bool load_cached(Device *device, Program *program)
{
    MappedFile binary;
    if (!device->cache_folder ||
        !cache_load(device->scratch, device->cache_folder, cache_key(device, program), &binary))
        return false;
    program->handle =
        clCreateProgramWithBinary(device->context, 1, &device->id, &binary.size, &binary.bytes, NULL, NULL);
    if (!program->handle || build(device, program) != CL_SUCCESS) {
        release_program(program);
        return false;
    }
    device->programs_loaded++;
    return true;
}

static const char *build_log(const Device *device, const Program *program)
{
    size_t size = 0;
    clGetProgramBuildInfo(program->handle, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = ARENA_ARRAY(device->scratch, char, size + 1);
    clGetProgramBuildInfo(program->handle, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

static Status compile(Device *device, Diag *diag, Program *program)
{
    const char *text = program_text(device, program);
    cl_int error = CL_SUCCESS;
    program->handle = clCreateProgramWithSource(device->context, 1, &text, NULL, &error);
    if (error == CL_SUCCESS)
        error = build(device, program);
    if (error == CL_BUILD_PROGRAM_FAILURE)
        return FAIL(diag, STATUS_DEVICE, "cannot compile the kernel %s on %s; update the driver or use the CPU: %.600s",
                    program->source.name, device->backend.name, build_log(device, program));
    TRY(device_check(device, diag, error, "compile a kernel"));
    device->programs_compiled++;
    program->awaits_caching = device->cache_folder != NULL;
    return STATUS_OK;
}

static bool same_program(const void *item, const void *key)
{
    const Program *a = item, *b = key;
    return a->source.text == b->source.text && strcmp(a->definitions, b->definitions) == 0;
}

Status program_get(Device *device, Diag *diag, KernelSource source, const char *definitions, Program **program)
{
    Program wanted = {source, definitions};
    uint64_t hash = hash_bytes((uintptr_t)source.text, definitions, strlen(definitions));
    *program = table_find(&device->programs, hash, same_program, &wanted);
    if (*program)
        return STATUS_OK;

    wanted.definitions = arena_strdup(device->arena, definitions);
    *program = arena_copy(device->arena, &wanted, sizeof wanted);
    arena_defer(device->arena, release_program, *program);
    if (!load_cached(device, *program))
        TRY(compile(device, diag, *program));
    table_insert(device->arena, &device->programs, hash, *program);
    return STATUS_OK;
}

void program_launched(Device *device, Program *program)
{
    if (!program->awaits_caching)
        return;
    program->awaits_caching = false;
    size_t size = 0;
    if (clFinish(device->queue) != CL_SUCCESS ||
        clGetProgramInfo(program->handle, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS || !size)
        return;
    void *binary = arena_alloc(device->scratch, size, 1);
    if (clGetProgramInfo(program->handle, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary, NULL) == CL_SUCCESS)
        cache_store(device->scratch, device->cache_folder, cache_key(device, program), binary, size);
}
