#include "exec/pool.h"

#include <sanitizer/asan_interface.h>

enum {
    SMALLEST_SIZE_BITS = 6,
    SMALLEST_SIZE = 1 << SMALLEST_SIZE_BITS,
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = 56 * CLASSES_PER_DOUBLING,      /* reaches past any size that tensor_checked_size() allows */
    FIRST_LARGE_CLASS = 6 * CLASSES_PER_DOUBLING, /* smaller blocks last as long as the pool */
};

struct Pool {
    Arena *arena;
    PoolBlock *idle[CLASS_COUNT];
    PoolBlock *spare;              /* those without data */
    size_t idle_bytes, idle_limit; /* of large blocks */
};

static size_t class_size(int size_class)
{
    size_t base = (size_t)SMALLEST_SIZE << (size_class / CLASSES_PER_DOUBLING);
    return base + base / CLASSES_PER_DOUBLING * (size_t)(size_class % CLASSES_PER_DOUBLING);
}

static int class_for(size_t size)
{
    int highest_bit = 63 - __builtin_clzll(size | SMALLEST_SIZE);
    int size_class = (highest_bit - SMALLEST_SIZE_BITS) * CLASSES_PER_DOUBLING;
    while (class_size(size_class) < size)
        size_class++;
    return size_class;
}

static bool is_large(int size_class)
{
    return size_class >= FIRST_LARGE_CLASS;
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
        if (is_large(size_class))
            pool->idle_bytes -= class_size(size_class);
        return block;
    }
    return NULL;
}

static PoolBlock *make_block(Pool *pool, int size_class)
{
    size_t size = class_size(size_class);
    void *data = is_large(size_class) ? movable_create(pool->arena, size) : arena_buffer(pool->arena, size);
    PoolBlock *block = pool->spare ? pool->spare : ARENA_NEW(pool->arena, PoolBlock);
    pool->spare = block->next_idle;
    *block = (PoolBlock){.data = data, .size_class = size_class};
    ASAN_POISON_MEMORY_REGION(data, size);
    return block;
}

PoolBlock *pool_take(Pool *pool, size_t size)
{
    int size_class = class_for(size);
    PoolBlock *block = take_idle(pool, size_class);
    if (!block)
        block = make_block(pool, size_class);
    block->was_used = true;
    ASAN_UNPOISON_MEMORY_REGION(block->data, size);
    return block;
}

static void make_spare(Pool *pool, PoolBlock *block)
{
    block->next_idle = pool->spare;
    pool->spare = block;
}

bool pool_part_with(Pool *pool, PoolBlock *block)
{
    if (!is_large(block->size_class))
        return false;
    make_spare(pool, block);
    return true;
}

static void free_large_blocks(Pool *pool, bool keeps_used)
{
    for (int size_class = FIRST_LARGE_CLASS; size_class < CLASS_COUNT; size_class++) {
        PoolBlock **link = &pool->idle[size_class];
        while (*link) {
            PoolBlock *block = *link;
            if (keeps_used && block->was_used) {
                block->was_used = false;
                link = &block->next_idle;
                continue;
            }
            *link = block->next_idle;
            pool->idle_bytes -= class_size(size_class);
            movable_free(block->data);
            make_spare(pool, block);
        }
    }
}

void pool_free_idle(Pool *pool)
{
    free_large_blocks(pool, false);
}

void pool_free_stale(Pool *pool)
{
    free_large_blocks(pool, true);
}

void pool_give_back(Pool *pool, PoolBlock *block)
{
    size_t size = class_size(block->size_class);
    ASAN_POISON_MEMORY_REGION(block->data, size);
    block->next_idle = pool->idle[block->size_class];
    pool->idle[block->size_class] = block;
    if (is_large(block->size_class))
        pool->idle_bytes += size;
    if (pool->idle_bytes > pool->idle_limit)
        pool_free_idle(pool);
}
