/* The Backend that the executor sees. */
#include "kernels/opencl/buffers.h"
#include "kernels/opencl/cache.h"
#include "kernels/opencl/ops/ops.h"

static bool supports(Backend *backend, const KernelCall *call)
{
    return job_run(device_of(backend), call, true, queue_function(call->op->kind)) == STATUS_OK;
}

static Status run(Backend *backend, const KernelCall *call)
{
    return job_run(device_of(backend), call, false, queue_function(call->op->kind));
}

bool opencl_has_kernel(OpKind kind)
{
    return queue_function(kind) != NULL;
}

static Status clear_fault(Device *device, Diag *diag)
{
    cl_int none = FAULT_NONE;
    return buffer_upload(&device->backend, diag, device->fault, &none, sizeof none);
}

static Status finish(Backend *backend, Diag *diag)
{
    Device *device = device_of(backend);
    cl_int fault = FAULT_NONE;
    TRY(buffer_download(backend, diag, &fault, device->fault, sizeof fault));
    if (fault == FAULT_NONE)
        return STATUS_OK;
    TRY(clear_fault(device, diag));
    return FAIL(diag, STATUS_REJECTED, "%s met %s", op_name((OpKind)(fault / FAULT_COUNT)),
                fault % FAULT_COUNT == FAULT_INDEX ? "an index that is out of range" : "an integer division by zero");
}

static void close_device(void *resource)
{
    Device *device = resource;
    if (device->queue) {
        clFinish(device->queue);
        clReleaseCommandQueue(device->queue);
    }
    buffers_close(device);
    if (device->context)
        clReleaseContext(device->context);
}

static Status connect_device(Device *device, Diag *diag)
{
    cl_int error = CL_SUCCESS;
    arena_defer(device->arena, close_device, device);
    device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &error);
    TRY(device_check(device, diag, error, "create a context"));
    device->queue = clCreateCommandQueue(device->context, device->id, 0, &error);
    TRY(device_check(device, diag, error, "create a queue"));

    void *fault = NULL;
    TRY(buffer_allocate(&device->backend, diag, sizeof(cl_int), &fault));
    device->fault = fault;
    return clear_fault(device, diag);
}

Status opencl_open(Arena *arena, Diag *diag, int index, Backend **backend)
{
    Device *device = ARENA_NEW(arena, Device);
    device->backend = (Backend){
        .supports = supports,
        .fuses = supports,
        .run = run,
        .allocate = buffer_allocate,
        .release = buffer_release,
        .upload = buffer_upload,
        .download = buffer_download,
        .finish = finish,
    };
    device->arena = arena;
    device->scratch = arena_create(arena);
    device->cache_folder = cache_default_folder(arena);
    TRY(device_select(device, diag, index));
    TRY(connect_device(device, diag));
    *backend = &device->backend;
    return STATUS_OK;
}
