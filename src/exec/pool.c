#include "exec/pool.h"

#include <sanitizer/asan_interface.h>

enum {
    SMALLEST_SIZE = 64,
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = 56 * CLASSES_PER_DOUBLING, /* reaches past any size that tensor_checked_size() allows */
    FIRST_LARGE_CLASS = 6 * CLASSES_PER_DOUBLING,
};

struct Pool {
    Arena *arena;
    PoolBlock *idle[CLASS_COUNT];
    size_t idle_bytes, idle_limit; /* of large blocks */
};

static size_t class_size(int size_class)
{
    size_t base = (size_t)SMALLEST_SIZE << (size_class / CLASSES_PER_DOUBLING);
    return base + base / CLASSES_PER_DOUBLING * (size_t)(size_class % CLASSES_PER_DOUBLING);
}

static int class_for(size_t size)
{
    int size_class = 0;
    while (class_size(size_class + CLASSES_PER_DOUBLING) < size)
        size_class += CLASSES_PER_DOUBLING;
    while (class_size(size_class) < size)
        size_class++;
    return size_class;
}

Pool *pool_create(Arena *arena, size_t idle_limit)
{
    Pool *pool = ARENA_NEW(arena, Pool);
    pool->arena = arena;
    pool->idle_limit = idle_limit;
    return pool;
}

/* Accepts a block of up to twice the size. */
static PoolBlock *take_idle(Pool *pool, int wanted)
{
    for (int size_class = wanted; size_class <= wanted + CLASSES_PER_DOUBLING; size_class++) {
        PoolBlock *block = pool->idle[size_class];
        if (!block)
            continue;
        pool->idle[size_class] = block->next_idle;
        if (block->owner)
            pool->idle_bytes -= class_size(size_class);
        return block;
    }
    return NULL;
}

static PoolBlock *make_block(Pool *pool, int size_class)
{
    Arena *owner = size_class >= FIRST_LARGE_CLASS ? arena_create(pool->arena) : NULL;
    Arena *arena = owner ? owner : pool->arena;
    PoolBlock *block = ARENA_NEW(arena, PoolBlock);
    *block = (PoolBlock){.data = arena_buffer(arena, class_size(size_class)), .owner = owner, .size_class = size_class};
    ASAN_POISON_MEMORY_REGION(block->data, class_size(size_class));
    return block;
}

PoolBlock *pool_take(Pool *pool, size_t size)
{
    int size_class = class_for(size);
    PoolBlock *block = take_idle(pool, size_class);
    if (!block)
        block = make_block(pool, size_class);
    ASAN_UNPOISON_MEMORY_REGION(block->data, size);
    return block;
}

static void free_idle_blocks(Pool *pool)
{
    for (int size_class = FIRST_LARGE_CLASS; size_class < CLASS_COUNT; size_class++) {
        while (pool->idle[size_class]) {
            PoolBlock *block = pool->idle[size_class];
            pool->idle[size_class] = block->next_idle;
            arena_destroy(block->owner);
        }
    }
    pool->idle_bytes = 0;
}

void pool_give_back(Pool *pool, PoolBlock *block)
{
    size_t size = class_size(block->size_class);
    ASAN_POISON_MEMORY_REGION(block->data, size);
    block->next_idle = pool->idle[block->size_class];
    pool->idle[block->size_class] = block;
    if (block->owner)
        pool->idle_bytes += size;
    if (pool->idle_bytes > pool->idle_limit)
        free_idle_blocks(pool);
}
