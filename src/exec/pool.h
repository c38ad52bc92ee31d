/* Host memory for tensors. A block that is given back serves the next request of about its size, while it is still in
 * the processor's cache and without new page faults. */
#ifndef REFOLD_EXEC_POOL_H
#define REFOLD_EXEC_POOL_H

#include "base/arena.h"

typedef struct Pool Pool;

typedef struct PoolBlock {
    void *data; /* aligned to 64 bytes */
    int size_class;
    bool was_used; /* since the last pool_free_stale() */
    struct PoolBlock *next_idle;
} PoolBlock;

/* Past |idle_limit| bytes, unused blocks go back to the system. All blocks go with |arena|. */
Pool *pool_create(Arena *arena, size_t idle_limit);
PoolBlock *pool_take(Pool *pool, size_t size);
void pool_give_back(Pool *pool, PoolBlock *block);

/* Ends a block whose data, a movable buffer, the caller keeps. False, with nothing done, for a small block. */
bool pool_part_with(Pool *pool, PoolBlock *block);

/* These give large blocks back to the system: all that are idle, or those that have been since the last call. */
void pool_free_idle(Pool *pool);
void pool_free_stale(Pool *pool);

#endif
