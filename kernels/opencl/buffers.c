#include "kernels/opencl/buffers.h"

#include <stdio.h>
#include <string.h>

enum {
    SMALLEST_BUFFER = 256,
    CLASSES_PER_DOUBLING = 4,
    SPARE_SHARE = 8, /* spare buffers may hold one part in this many of the device's memory */
};

typedef struct Creation {
    cl_context context;
    size_t capacity;
    cl_mem memory;
} Creation;

typedef struct Transfer {
    cl_command_queue queue;
    cl_mem memory;
    size_t offset, size;
    void *host; /* in the transfer area */
} Transfer;

static cl_int create_memory(void *arguments)
{
    Creation *creation = arguments;
    cl_int error = CL_SUCCESS;
    creation->memory = clCreateBuffer(creation->context, CL_MEM_READ_WRITE, creation->capacity, NULL, &error);
    return error;
}

static cl_int release_memory(void *memory)
{
    return clReleaseMemObject(*(cl_mem *)memory);
}

static cl_int write_memory(void *arguments)
{
    const Transfer *piece = arguments;
    return clEnqueueWriteBuffer(piece->queue, piece->memory, CL_FALSE, piece->offset, piece->size, piece->host, 0, NULL,
                                NULL);
}

static cl_int read_memory(void *arguments)
{
    const Transfer *piece = arguments;
    return clEnqueueReadBuffer(piece->queue, piece->memory, CL_TRUE, piece->offset, piece->size, piece->host, 0, NULL,
                               NULL);
}

static void give_back(Device *device, Buffer *buffer)
{
    driver_post(device->driver, (Task){"free memory", release_memory, (void *)&buffer->memory, sizeof(cl_mem)});
    buffer->memory = NULL;
}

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

static void drop_spares(Device *device)
{
    BufferPool *pool = &device->pool;
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        while (pool->spare[size_class]) {
            Buffer *buffer = pop(&pool->spare[size_class]);
            give_back(device, buffer);
            push(&pool->vacant, buffer);
        }
    }
    pool->spare_bytes = 0;
}

/* The driver's refusal goes to |error|. */
static Status create_buffer(Device *device, Diag *diag, size_t capacity, void **created, cl_int *error)
{
    BufferPool *pool = &device->pool;
    if (!pool->vacant) {
        Buffer *record = ARENA_NEW(device->arena, Buffer);
        VECTOR_PUSH(device->arena, &pool->all, record);
        push(&pool->vacant, record);
    }
    Creation creation = {device->context, capacity};
    Status status =
        driver_try(device->driver, diag, (Task){"allocate memory", create_memory, &creation, sizeof creation}, error);
    pool->vacant->capacity = capacity;
    pool->vacant->memory = creation.memory;
    if (status == STATUS_OK && *error == CL_SUCCESS)
        *created = pop(&pool->vacant);
    else if (creation.memory)
        give_back(device, pool->vacant);
    return status;
}

static Status allocation_status(const Device *device, Diag *diag, cl_int error, size_t size)
{
    char action[64];
    snprintf(action, sizeof action, "allocate %zu bytes", size);
    return driver_check(device->driver, diag, error, action);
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
        drop_spares(device);
    size_t capacity = class_capacity(size_class);
    if (capacity > device->max_buffer_bytes)
        capacity = device->max_buffer_bytes;
    cl_int error = CL_SUCCESS;
    TRY(create_buffer(device, diag, capacity, buffer, &error));
    if (error == CL_SUCCESS)
        return STATUS_OK;
    drop_spares(device);
    driver_post(device->driver, device_drain(device));
    TRY(create_buffer(device, diag, capacity, buffer, &error));
    return allocation_status(device, diag, error, size);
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

static Transfer next_piece(Device *device, const Buffer *buffer, size_t offset, size_t size)
{
    size_t rest = size - offset;
    return (Transfer){device->queue, buffer->memory, offset, rest < TRANSFER_BYTES ? rest : TRANSFER_BYTES,
                      driver_transfer_area(device->driver)};
}

/* Writes are copied and queued. Waiting when the transfer area is full also keeps the host from running ahead. */
Status buffer_upload(Backend *backend, Diag *diag, void *buffer, const void *host, size_t size)
{
    Device *device = device_of(backend);
    BufferPool *pool = &device->pool;
    for (size_t done = 0; done < size; done += TRANSFER_BYTES) {
        Transfer piece = next_piece(device, buffer, done, size);
        if (pool->upload_bytes + piece.size > TRANSFER_BYTES) {
            TRY(driver_call(device->driver, diag, device_drain(device)));
            pool->upload_bytes = 0;
        }
        piece.host = memcpy((char *)piece.host + pool->upload_bytes, (const char *)host + done, piece.size);
        pool->upload_bytes += piece.size;
        driver_post(device->driver, (Task){"write a tensor", write_memory, &piece, sizeof piece});
    }
    return STATUS_OK;
}

/* Every write ends before a later read begins, so the read has the transfer area to itself. */
Status buffer_download(Backend *backend, Diag *diag, void *host, void *buffer, size_t size)
{
    Device *device = device_of(backend);
    for (size_t done = 0; done < size; done += TRANSFER_BYTES) {
        Transfer piece = next_piece(device, buffer, done, size);
        TRY(driver_call(device->driver, diag, (Task){"read a result", read_memory, &piece, sizeof piece}));
        memcpy((char *)host + done, piece.host, piece.size);
        device->pool.upload_bytes = 0;
    }
    return STATUS_OK;
}

void buffers_close(Device *device)
{
    for (size_t i = 0; i < device->pool.all.count; i++)
        if (device->pool.all.items[i]->memory)
            give_back(device, device->pool.all.items[i]);
}
