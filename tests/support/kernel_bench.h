/* What the tests of the fast CPU kernels draw their seeded cases with. */
#ifndef REFOLD_TESTS_SUPPORT_KERNEL_BENCH_H
#define REFOLD_TESTS_SUPPORT_KERNEL_BENCH_H

#include "base/random.h"
#include "base/threads.h"

typedef struct Bench {
    Arena *arena;
    Threads *threads;
    Random random;
    int compared;
} Bench;

static inline Bench bench_create(Arena *arena, uint64_t seed)
{
    return (Bench){.arena = arena_create(arena), .threads = threads_create(arena, 3), .random = {seed}};
}

static inline int64_t between(Bench *bench, int64_t low, int64_t high)
{
    return random_between(&bench->random, low, high);
}

/* A list of sizes, and its length. */
#define DIMS(...) (const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__}))

#endif
