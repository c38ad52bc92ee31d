/* What lies behind the values of a store. Private to store.c and store_sequences.c. */
#ifndef REFOLD_EXEC_STORAGE_H
#define REFOLD_EXEC_STORAGE_H

#include "exec/pool.h"
#include "exec/store.h"

typedef struct Storage {
    size_t size;
    int64_t charge; /* what it counts towards the limit: nothing when borrowed */
    void *host;     /* borrowed, or in |block|; NULL while the elements are only on the device */
    PoolBlock *block;
    const void *borrowed;
    void *device;
    int64_t item_count;   /* the references that it holds, for sequences that each see the first so many */
    PoolBlock *described; /* a Tensor on the host for each of the first |described_count| items, or NULL */
    int64_t described_count;
    int64_t references;
    struct Storage *next_idle, *next_made;
} Storage;

struct Store {
    Arena *arena;
    Backend *device;
    Pool *pool;
    const MappedFiles *files; /* may be NULL */
    bool keeps_copies;        /* of weights, so that their pages in the file are not needed again */
    bool drops_after_use;
    int64_t bytes, max_bytes, runs;
    Live *idle_lives;
    Storage *idle_storages, *all_storages;
};

/* It counts towards the store's limit, and has no memory yet. */
Status storage_create(Store *store, Diag *diag, size_t size, Storage **out);
void storage_add_host_memory(Store *store, Storage *storage);

Live *live_create(Store *store, const Tensor *shape, Storage *storage);

#endif
