#include "kernels/opencl/buffers.h"

#include <stdio.h>
#include <string.h>

enum {
    SMALLEST_BUFFER = 256,
    CLASSES_PER_DOUBLING = 4,
    MAX_UPLOAD_BYTES = 2 << 20, /* of copies that wait in the queue */
    SPARE_SHARE = 8,            /* spare buffers may hold one part in this many of the device's memory */
};

static size_t class_capacity(int size_class)
{
    size_t step = (size_t)(SMALLEST_BUFFER / CLASSES_PER_DOUBLING) << (size_class / CLASSES_PER_DOUBLING);
    return step * (size_t)(CLASSES_PER_DOUBLING + size_class % CLASSES_PER_DOUBLING);
}

static int class_of(size_t size)
{
    int size_class = 0;
    while (class_capacity(size_class) < size)
        size_class++;
    return size_class;
}

static void push(Buffer **list, Buffer *buffer)
{
    buffer->next_spare = *list;
    *list = buffer;
}

static Buffer *pop(Buffer **list)
{
    Buffer *buffer = *list;
    *list = buffer->next_spare;
    return buffer;
}

static void drop_spares(BufferPool *pool)
{
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        while (pool->spare[size_class]) {
            Buffer *buffer = pop(&pool->spare[size_class]);
            clReleaseMemObject(buffer->memory);
            buffer->memory = NULL;
            push(&pool->vacant, buffer);
        }
    }
    pool->spare_bytes = 0;
}

static cl_int create_buffer(Device *device, size_t capacity, void **created)
{
    BufferPool *pool = &device->pool;
    if (!pool->vacant) {
        Buffer *record = ARENA_NEW(device->arena, Buffer);
        VECTOR_PUSH(device->arena, &pool->all, record);
        push(&pool->vacant, record);
    }
    cl_int error = CL_SUCCESS;
    pool->vacant->capacity = capacity;
    pool->vacant->memory = clCreateBuffer(device->context, CL_MEM_READ_WRITE, capacity, NULL, &error);
    if (error == CL_SUCCESS)
        *created = pop(&pool->vacant);
    return error;
}

static Status allocation_status(const Device *device, Diag *diag, cl_int error, size_t size)
{
    char action[64];
    snprintf(action, sizeof action, "allocate %zu bytes", size);
    return device_check(device, diag, error, action);
}

/* The queue runs in order, so work that still uses a spare buffer ends before its next owner's begins. */
Status buffer_allocate(Backend *backend, Diag *diag, size_t size, void **buffer)
{
    Device *device = device_of(backend);
    BufferPool *pool = &device->pool;
    if (size > device->max_buffer_bytes)
        return allocation_status(device, diag, CL_INVALID_BUFFER_SIZE, size);

    int size_class = class_of(size);
    if (pool->spare[size_class]) {
        pool->spare_bytes -= pool->spare[size_class]->capacity;
        *buffer = pop(&pool->spare[size_class]);
        return STATUS_OK;
    }
    if (pool->spare_bytes > device->memory_bytes / SPARE_SHARE)
        drop_spares(pool);
    size_t capacity = class_capacity(size_class);
    if (capacity > device->max_buffer_bytes)
        capacity = device->max_buffer_bytes;
    if (create_buffer(device, capacity, buffer) == CL_SUCCESS)
        return STATUS_OK;
    drop_spares(pool);
    clFinish(device->queue);
    return allocation_status(device, diag, create_buffer(device, capacity, buffer), size);
}

void buffer_release(Backend *backend, void *buffer)
{
    BufferPool *pool = &device_of(backend)->pool;
    Buffer *spare = buffer;
    if (!spare)
        return;
    push(&pool->spare[class_of(spare->capacity)], spare);
    pool->spare_bytes += spare->capacity;
}

/* Small writes are copied and queued. A large one waits instead, which also keeps the host from running ahead with
 * a copy of every weight in a model. */
Status buffer_upload(Backend *backend, Diag *diag, void *buffer, const void *host, size_t size)
{
    if (!size)
        return STATUS_OK;
    Device *device = device_of(backend);
    BufferPool *pool = &device->pool;
    bool waits = pool->upload_bytes + size > MAX_UPLOAD_BYTES;
    if (!waits) {
        if (!pool->uploads)
            pool->uploads = arena_buffer(device->arena, MAX_UPLOAD_BYTES);
        host = memcpy(pool->uploads + pool->upload_bytes, host, size);
        pool->upload_bytes += size;
    }
    cl_int error = clEnqueueWriteBuffer(device->queue, ((Buffer *)buffer)->memory, waits, 0, size, host, 0, NULL, NULL);
    TRY(device_check(device, diag, error, "write a tensor"));
    if (waits)
        pool->upload_bytes = 0;
    return STATUS_OK;
}

Status buffer_download(Backend *backend, Diag *diag, void *host, void *buffer, size_t size)
{
    if (!size)
        return STATUS_OK;
    Device *device = device_of(backend);
    cl_int error =
        clEnqueueReadBuffer(device->queue, ((Buffer *)buffer)->memory, CL_TRUE, 0, size, host, 0, NULL, NULL);
    TRY(device_check(device, diag, error, "read a result"));
    device->pool.upload_bytes = 0; /* every write before the read has ended */
    return STATUS_OK;
}

void buffers_close(Device *device)
{
    for (size_t i = 0; i < device->pool.all.count; i++)
        if (device->pool.all.items[i]->memory)
            clReleaseMemObject(device->pool.all.items[i]->memory);
}
