/* Takes candidates from the best down, without sorting those that are never asked for. */
#ifndef REFOLD_KERNELS_CPU_RANKING_H
#define REFOLD_KERNELS_CPU_RANKING_H

#include <stdint.h>

/* A binary heap of indices into |keys|. The greatest key is the best, and among equal ones the lowest index. */
typedef struct Ranking {
    const uint64_t *keys;
    int64_t *indices;
    int64_t count;
} Ranking;

/* Call once, after filling in the fields. */
void ranking_start(Ranking *ranking);

/* Removes the best index and returns it. There must be one. */
int64_t ranking_take(Ranking *ranking);

#endif
