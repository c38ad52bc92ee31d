/* Sharing a loop among threads, for the general kernels and the fast ones. */
#ifndef REFOLD_KERNELS_CPU_PARALLEL_H
#define REFOLD_KERNELS_CPU_PARALLEL_H

#include "base/threads.h"
#include "op/geometry.h"

enum {
    CACHE_LINE_FLOATS = 16
};

/* Where part |index| starts when |count| items are shared evenly among |parts|. */
static inline int64_t share_start(int64_t count, int64_t parts, int64_t index)
{
    return index * (count / parts) + smaller(index, count % parts);
}

typedef void RangeTask(const void *context, int64_t begin, int64_t end, int worker);

/* Calls task() for ranges that cover [0, count), on as many threads as the work is worth. |cost| is roughly the number
 * of elements that one item touches. */
void parallel_ranges(Threads *threads, int64_t count, int64_t cost, RangeTask *task, const void *context);

/* Equal stretches of scratch memory, one for each worker, on cache lines of their own. */
typedef struct Workspaces {
    float *data;
    int64_t stride;
} Workspaces;

Workspaces workspaces_create(Arena *scratch, const Threads *threads, int64_t floats);

static inline float *workspace(Workspaces spaces, int worker)
{
    return spaces.data + worker * spaces.stride;
}

#endif
