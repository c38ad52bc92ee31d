/* The sequences of a store, and values that may be one. A sequence and those that were appended from it share one list
 * of items. */
#include "exec/storage.h"

/* Of all the items in |storage|. */
static Live *new_sequence(Store *store, DType dtype, Storage *storage)
{
    Live *sequence = live_create(store, &(Tensor){.dtype = dtype}, storage);
    sequence->is_sequence = true;
    sequence->items = (Live **)storage->host;
    sequence->item_count = storage->item_count;
    return sequence;
}

static Status new_item_storage(Store *store, Diag *diag, int64_t count, int64_t room, Storage **out)
{
    TRY(storage_create(store, diag, (size_t)room * sizeof(Live *), out));
    storage_add_host_memory(store, *out);
    (*out)->item_count = count;
    return STATUS_OK;
}

Status live_sequence(Store *store, Diag *diag, DType dtype, int64_t count, Live **out)
{
    Storage *storage;
    TRY(new_item_storage(store, diag, count, count, &storage));
    *out = new_sequence(store, dtype, storage);
    return STATUS_OK;
}

Status live_append(Store *store, Diag *diag, const Live *sequence, Live *item, Live **out)
{
    int64_t count = sequence->item_count;
    Storage *storage = sequence->storage;
    bool next_place_is_free = storage->item_count == count && (size_t)count < storage->size / sizeof(Live *);
    if (!next_place_is_free) {
        TRY(new_item_storage(store, diag, count, 2 * count + 1, &storage));
        for (int64_t i = 0; i < count; i++)
            ((Live **)storage->host)[i] = live_retain(sequence->items[i]);
    }
    ((Live **)storage->host)[storage->item_count++] = live_retain(item);
    *out = new_sequence(store, sequence->shape.dtype, storage);
    return STATUS_OK;
}

/* The descriptions stay with the items, so that looking at a growing sequence again and again costs little. */
static Status describe_items(Store *store, Diag *diag, const Live *sequence, const Tensor **out)
{
    Storage *storage = sequence->storage;
    if (!storage->described)
        storage->described = pool_take(store->pool, storage->size / sizeof(Live *) * sizeof(Tensor));
    Tensor *items = storage->described->data;
    for (; storage->described_count < sequence->item_count; storage->described_count++) {
        int64_t i = storage->described_count;
        TRY(live_read(store, diag, sequence->items[i], PLACE_HOST_UNALIGNED, &items[i]));
    }
    *out = items;
    return STATUS_OK;
}

Status live_to_datum(Store *store, Diag *diag, const Live *live, Datum *out)
{
    *out = (Datum){0};
    if (!live)
        return STATUS_OK;
    if (!live->is_sequence)
        return live_read(store, diag, live, PLACE_HOST_UNALIGNED, &out->tensor);
    *out = (Datum){.tensor = live->shape, .is_sequence = true, .item_count = live->item_count};
    return describe_items(store, diag, live, &out->items);
}

Status live_from_datum(Store *store, Diag *diag, const Datum *datum, Live **out)
{
    *out = NULL;
    if (!datum->is_sequence)
        return tensor_is_present(&datum->tensor) ? live_copy(store, diag, &datum->tensor, out) : STATUS_OK;
    TRY(live_sequence(store, diag, datum->tensor.dtype, datum->item_count, out));
    for (int64_t i = 0; i < datum->item_count; i++)
        TRY(live_copy(store, diag, &datum->items[i], &(*out)->items[i]));
    return STATUS_OK;
}
