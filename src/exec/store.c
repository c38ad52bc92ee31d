#include "exec/store.h"

#include <inttypes.h>
#include <string.h>

#include "exec/storage.h"

#define IDLE_BYTES ((size_t)384 << 20)
#define IDLE_BYTES_WITH_PLAN ((size_t)4 << 30)
/* Mapping a weight again costs about as much as reading it, so only models larger than this give their pages back. */
#define RESIDENT_WEIGHT_BYTES ((size_t)1 << 30)

enum {
    LEAST_DROPPED_BYTES = 1 << 14, /* a smaller weight shares its pages with others */
    RUNS_PER_SWEEP = 16,
};

static size_t total_size(const MappedFiles *files)
{
    size_t size = 0;
    for (size_t i = 0; i < files->count; i++)
        size += files->items[i].size;
    return size;
}

Store *store_create(Arena *arena, const ExecOptions *options, const MappedFiles *files)
{
    Store *store = ARENA_NEW(arena, Store);
    store->arena = arena;
    store->device = options->device;
    store->pool = pool_create(arena, options->plan ? IDLE_BYTES_WITH_PLAN : IDLE_BYTES);
    store->files = files;
    store->keeps_copies = options->plan;
    store->drops_after_use = files && total_size(files) > RESIDENT_WEIGHT_BYTES;
    store->max_bytes = options->max_bytes ? options->max_bytes : INT64_MAX;
    return store;
}

static void release_device_copy(Store *store, Storage *storage)
{
    if (storage->device)
        store->device->release(store->device, storage->device);
    storage->device = NULL;
}

void store_abandon(Store *store)
{
    for (Storage *storage = store->all_storages; storage; storage = storage->next_made)
        release_device_copy(store, storage);
}

void store_free_idle(Store *store)
{
    pool_free_idle(store->pool);
}

void store_end_run(Store *store)
{
    if (++store->runs % RUNS_PER_SWEEP == 0)
        pool_free_stale(store->pool);
}

static void drop_pages(const Store *store, const Storage *storage)
{
    if (store->files && storage->borrowed && storage->size >= LEAST_DROPPED_BYTES)
        file_drop_pages(store->files, storage->borrowed, storage->size);
}

void live_drop_pages(Store *store, const Live *live)
{
    if (live)
        drop_pages(store, live->storage);
}

static Storage *new_storage(Store *store, size_t size)
{
    Storage *storage = store->idle_storages;
    if (storage) {
        store->idle_storages = storage->next_idle;
    } else {
        storage = ARENA_NEW(store->arena, Storage);
        storage->next_made = store->all_storages;
        store->all_storages = storage;
    }
    *storage = (Storage){.size = size, .next_made = storage->next_made};
    return storage;
}

Status storage_create(Store *store, Diag *diag, size_t size, Storage **out)
{
    if ((int64_t)size > store->max_bytes - store->bytes)
        return FAIL(diag, STATUS_LIMIT, "the live values would take more than %" PRId64 " bytes", store->max_bytes);
    *out = new_storage(store, size);
    (*out)->charge = (int64_t)size;
    store->bytes += (int64_t)size;
    return STATUS_OK;
}

static void release_storage(Store *store, Storage *storage)
{
    if (--storage->references)
        return;
    for (int64_t i = 0; i < storage->item_count; i++)
        live_release(store, ((Live **)storage->host)[i]);
    release_device_copy(store, storage);
    if (storage->block)
        pool_give_back(store->pool, storage->block);
    if (storage->described)
        pool_give_back(store->pool, storage->described);
    if (store->drops_after_use)
        drop_pages(store, storage);
    store->bytes -= storage->charge;
    storage->next_idle = store->idle_storages;
    store->idle_storages = storage;
}

void storage_add_host_memory(Store *store, Storage *storage)
{
    storage->block = pool_take(store->pool, storage->size);
    storage->host = storage->block->data;
}

static Status add_device_memory(Store *store, Diag *diag, Storage *storage)
{
    void *buffer;
    TRY(store->device->allocate(store->device, diag, storage->size ? storage->size : 1, &buffer));
    storage->device = buffer;
    return STATUS_OK;
}

Live *live_create(Store *store, const Tensor *shape, Storage *storage)
{
    Live *live = store->idle_lives;
    if (live)
        store->idle_lives = live->next_idle;
    else
        live = ARENA_NEW(store->arena, Live);
    *live = (Live){.shape = *shape, .storage = storage, .references = 1};
    live->shape.data = NULL;
    storage->references++;
    return live;
}

Live *live_borrow(Store *store, const Tensor *tensor)
{
    Storage *storage = new_storage(store, tensor_bytes(tensor));
    if (storage->size)
        storage->borrowed = storage->host = tensor->data;
    else
        storage_add_host_memory(store, storage);
    return live_create(store, tensor, storage);
}

Status live_allocate(Store *store, Diag *diag, Place place, Tensor *tensor, Live **out)
{
    Storage *storage;
    TRY(storage_create(store, diag, tensor_bytes(tensor), &storage));
    if (place == PLACE_DEVICE)
        TRY(add_device_memory(store, diag, storage));
    else
        storage_add_host_memory(store, storage);
    tensor->data = place == PLACE_DEVICE ? storage->device : storage->host;
    *out = live_create(store, tensor, storage);
    return STATUS_OK;
}

Status live_copy(Store *store, Diag *diag, const Tensor *tensor, Live **out)
{
    Tensor copy = *tensor;
    TRY(live_allocate(store, diag, PLACE_HOST, &copy, out));
    if (tensor_bytes(tensor))
        memcpy(copy.data, tensor->data, tensor_bytes(tensor));
    return STATUS_OK;
}

Status live_scalar(Store *store, Diag *diag, DType dtype, int rank, int64_t value, Live **out)
{
    Tensor tensor = {.dtype = dtype, .rank = rank, .dims = {1}};
    TRY(live_allocate(store, diag, PLACE_HOST, &tensor, out));
    tensor_set_int(&tensor, 0, value);
    (*out)->is_shape_data = true;
    return STATUS_OK;
}

Live *live_view(Store *store, const Live *source, const Tensor *shape)
{
    Live *view = live_create(store, shape, source->storage);
    view->is_shape_data = source->is_shape_data;
    return view;
}

Live *live_retain(Live *live)
{
    if (live)
        live->references++;
    return live;
}

void live_release(Store *store, Live *live)
{
    if (!live || --live->references)
        return;
    release_storage(store, live->storage);
    live->next_idle = store->idle_lives;
    store->idle_lives = live;
}

static Status bring_to_device(Store *store, Diag *diag, Storage *storage)
{
    if (storage->device)
        return STATUS_OK;
    TRY(add_device_memory(store, diag, storage));
    if (!storage->size)
        return STATUS_OK;
    TRY(store->device->upload(store->device, diag, storage->device, storage->host, storage->size));
    if (store->keeps_copies)
        drop_pages(store, storage);
    return STATUS_OK;
}

static Status bring_to_host(Store *store, Diag *diag, Storage *storage, size_t alignment)
{
    const void *borrowed = storage->host;
    if (borrowed && (uintptr_t)borrowed % alignment == 0)
        return STATUS_OK;
    storage_add_host_memory(store, storage);
    if (borrowed)
        memcpy(storage->host, borrowed, storage->size);
    else if (storage->size)
        TRY(store->device->download(store->device, diag, storage->host, storage->device, storage->size));
    if (store->keeps_copies)
        drop_pages(store, storage);
    return STATUS_OK;
}

Status live_read(Store *store, Diag *diag, const Live *live, Place place, Tensor *out)
{
    Storage *storage = live->storage;
    size_t element_size = (size_t)dtype_size(live->shape.dtype);
    if (place == PLACE_DEVICE)
        TRY(bring_to_device(store, diag, storage));
    else
        TRY(bring_to_host(store, diag, storage, place == PLACE_HOST && element_size ? element_size : 1));
    *out = live->shape;
    out->data = place == PLACE_DEVICE ? storage->device : storage->host;
    return STATUS_OK;
}

Status live_read_scalar(Store *store, Diag *diag, const Live *live, const char *role, int64_t *out)
{
    if (!live || live->is_sequence || tensor_count(&live->shape) != 1 || !dtype_is_computable(live->shape.dtype))
        return FAIL(diag, STATUS_REJECTED, "the %s is not a single number", role);
    Tensor tensor;
    TRY(live_read(store, diag, live, PLACE_HOST_UNALIGNED, &tensor));
    *out = tensor_get_int(&tensor, 0);
    return STATUS_OK;
}

bool live_is_same_on_host(const Live *a, const Live *b)
{
    const Storage *first = a->storage;
    const Storage *second = b->storage;
    return a->shape.dtype == b->shape.dtype && tensor_same_shape(&a->shape, &b->shape) && first->host && second->host &&
           memcmp(first->host, second->host, first->size) == 0;
}

Status live_export(Store *store, Diag *diag, Live *live, Arena *results, Tensor *out)
{
    Storage *storage = live->storage;
    TRY(live_read(store, diag, live, PLACE_HOST_UNALIGNED, out));
    bool is_last_owner = live->references == 1 && storage->references == 1 && storage->block;
    if (is_last_owner && pool_part_with(store->pool, storage->block)) {
        movable_move(out->data, results);
        storage->block = NULL;
    } else {
        out->data = memcpy(movable_create(results, storage->size), out->data, storage->size);
    }
    live_release(store, live);
    return STATUS_OK;
}
