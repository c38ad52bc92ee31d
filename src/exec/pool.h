/* Host memory for tensors. A block that is given back serves the next request of about its size, while it is still in
 * the processor's cache and without new page faults. */
#ifndef REFOLD_EXEC_POOL_H
#define REFOLD_EXEC_POOL_H

#include "base/arena.h"

typedef struct Pool Pool;

typedef struct PoolBlock {
    void *data;   /* aligned to 64 bytes */
    Arena *owner; /* NULL for a small block, which lasts as long as the pool */
    int size_class;
    struct PoolBlock *next_idle;
} PoolBlock;

/* Past |idle_limit| bytes, unused blocks go back to the system. All blocks go with |arena|. */
Pool *pool_create(Arena *arena, size_t idle_limit);
PoolBlock *pool_take(Pool *pool, size_t size);
void pool_give_back(Pool *pool, PoolBlock *block);

#endif
