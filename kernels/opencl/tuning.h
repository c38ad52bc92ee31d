/* Chooses among launches that give the same bits, by timing them on the device. */
#ifndef REFOLD_KERNELS_OPENCL_TUNING_H
#define REFOLD_KERNELS_OPENCL_TUNING_H

#include "kernels/opencl/job.h"

typedef struct Contest {
    const char *description; /* of the work and the candidates; equal ones share their winner */
    int candidates;
    /* Queues a candidate that many times. It may write only to temporaries of |trial|. */
    void (*queue)(Job *trial, const void *context, int candidate, int times);
    const void *context;
} Contest;

/* The winner, from memory, from the cache folder or by timing now; 0 once the device's time for that is spent. A
 * candidate that fails only loses. */
int fastest_candidate(Job *job, const Contest *contest);

#endif
