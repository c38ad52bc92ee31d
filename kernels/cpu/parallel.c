#include "kernels/cpu/parallel.h"

enum {
    ELEMENTS_PER_TASK = 16384, /* below this, handing work to another core costs more than it saves */
    TASKS_PER_THREAD = 4,
};

typedef struct Ranges {
    int64_t count, length;
    RangeTask *task;
    const void *context;
} Ranges;

static void run_range(void *context, int64_t index, int worker)
{
    const Ranges *ranges = context;
    int64_t begin = index * ranges->length;
    ranges->task(ranges->context, begin, smaller(begin + ranges->length, ranges->count), worker);
}

void parallel_ranges(Threads *threads, int64_t count, int64_t cost, RangeTask *task, const void *context)
{
    int64_t shortest = divide_up(ELEMENTS_PER_TASK, larger(cost, 1));
    int64_t even = divide_up(count, threads_count(threads) * TASKS_PER_THREAD);
    Ranges ranges = {.count = count, .length = larger(shortest, even), .task = task, .context = context};
    threads_for(threads, divide_up(count, ranges.length), run_range, &ranges);
}

Workspaces workspaces_create(Arena *scratch, const Threads *threads, int64_t floats)
{
    int64_t stride = round_up(floats, CACHE_LINE_FLOATS);
    return (Workspaces){arena_buffer(scratch, (size_t)(stride * threads_count(threads)) * sizeof(float)), stride};
}
