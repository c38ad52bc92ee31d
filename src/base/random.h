/* Seeded random numbers (SplitMix64), the same on every platform. Start as (Random){seed}. */
#ifndef REFOLD_BASE_RANDOM_H
#define REFOLD_BASE_RANDOM_H

#include <stdint.h>

typedef struct Random {
    uint64_t state;
} Random;

static inline uint64_t random_next(Random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* In [low, high], which must not be all of int64. */
static inline int64_t random_between(Random *random, int64_t low, int64_t high)
{
    return (int64_t)((uint64_t)low + random_next(random) % ((uint64_t)high - (uint64_t)low + 1));
}

/* In [0, 1). */
static inline double random_unit(Random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

#endif
