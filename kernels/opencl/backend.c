/* The Backend that the executor sees. */
#include <stdlib.h>
#include <string.h>

#include "kernels/opencl/buffers.h"
#include "kernels/opencl/cache.h"
#include "kernels/opencl/interpret.h"
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/workloads.h"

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
    if (fault < 0 || fault / FAULT_COUNT >= OP_COUNT || fault % FAULT_COUNT == FAULT_NONE)
        return FAIL(diag, STATUS_DEVICE, "%s returns corrupt memory; update the driver or use the CPU", backend->name);
    return FAIL(diag, STATUS_REJECTED, "%s met %s", op_name((OpKind)(fault / FAULT_COUNT)),
                fault % FAULT_COUNT == FAULT_INDEX ? "an index that is out of range" : "an integer division by zero");
}

typedef struct Connection {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
} Connection;

static cl_int open_connection(void *arguments)
{
    Connection *connection = arguments;
    cl_int error = CL_SUCCESS;
    driver_begin_exclusive();
    connection->context = clCreateContext(NULL, 1, &connection->id, NULL, NULL, &error);
    if (error == CL_SUCCESS)
        connection->queue = clCreateCommandQueue(connection->context, connection->id, 0, &error);
    driver_end_exclusive();
    return error;
}

static cl_int close_connection(void *arguments)
{
    const Connection *connection = arguments;
    if (connection->queue)
        clFinish(connection->queue);
    driver_begin_exclusive();
    if (connection->queue)
        clReleaseCommandQueue(connection->queue);
    if (connection->context)
        clReleaseContext(connection->context);
    driver_end_exclusive();
    return CL_SUCCESS;
}

static void close_device(void *resource)
{
    Device *device = resource;
    if (device->queue)
        driver_post(device->driver, device_drain(device));
    buffers_close(device);
    Connection connection = {device->id, device->context, device->queue};
    driver_post(device->driver, (Task){"close", close_connection, &connection, sizeof connection});
}

static Status connect_device(Device *device, Diag *diag)
{
    TRY(driver_open(device->arena, diag, device->backend.name, &device->driver));
    arena_defer(device->arena, close_device, device);
    Connection connection = {device->id};
    Status status = driver_call(
        device->driver, diag, (Task){"create a context and a queue", open_connection, &connection, sizeof connection});
    device->context = connection.context;
    device->queue = connection.queue;
    TRY(status);

    void *fault = NULL;
    TRY(buffer_allocate(&device->backend, diag, sizeof(cl_int), &fault));
    device->fault = fault;
    return clear_fault(device, diag);
}

void opencl_watch(Backend *backend, Progress progress)
{
    driver_watch(device_of(backend)->driver, progress);
}

void opencl_allow_tuning(Backend *backend)
{
    device_of(backend)->tuning.is_on = true;
}

void opencl_prefer_general(Backend *backend)
{
    Device *device = device_of(backend);
    const char *specialize = getenv("REFOLD_OPENCL_SPECIALIZE");
    device->prefers_general = !specialize || strcmp(specialize, "1") != 0;
    Diag unheard; /* a failure shows when the kernel is needed */
    if (device->prefers_general)
        job_run(device, &(KernelCall){.diag = &unheard}, false, interpreter_prepare);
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
    device->most_general_work = (int64_t)device->compute_units * GENERAL_WORK_PER_UNIT;
    TRY(connect_device(device, diag));
    *backend = &device->backend;
    return STATUS_OK;
}
