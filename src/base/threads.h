/* A pool of worker threads for data-parallel loops. */
#ifndef REFOLD_BASE_THREADS_H
#define REFOLD_BASE_THREADS_H

#include <stdint.h>

#include "base/arena.h"

typedef struct Threads Threads;

/* |count| includes the calling thread; 0 means one for each core that the process may use. Workers start at the
 * first loop that needs them and end with the arena. If the system refuses some, the rest do the work. */
Threads *threads_create(Arena *arena, int count);

/* 1 for NULL. */
int threads_count(const Threads *threads);

/* Calls task(context, index, worker) for each index in [0, count) and waits. |worker| is below threads_count(),
 * and no two running tasks share one. With NULL for |threads| the caller does it all. Tasks neither allocate nor nest.
 * Each worker starts on its own stretch of the indices, so a loop that is cut like the last finds its data cached. */
void threads_for(Threads *threads, int64_t count, void (*task)(void *context, int64_t index, int worker),
                 void *context);

#endif
