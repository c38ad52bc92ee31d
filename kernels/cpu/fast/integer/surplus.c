#include "kernels/cpu/fast/integer/surplus.h"

enum {
    LARGEST_PAIR = INT16_MAX / HIGHEST_LEVEL
};

typedef struct Halving {
    const LevelPanels *panels;
    Surplus *surpluses;
    int64_t step_bytes;
} Halving;

static bool may_saturate(const int8_t *weights, int64_t count)
{
    int too_large = 0;
    for (int64_t i = 0; i < count; i += 2) {
        int pair = weights[i] + weights[i + 1];
        too_large |= (pair > LARGEST_PAIR) | (pair < -LARGEST_PAIR);
    }
    return too_large;
}

static void halve(int8_t *restrict weights, int8_t *restrict rest, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        rest[i] = (int8_t)(weights[i] / 2);
        weights[i] = (int8_t)(weights[i] - rest[i]);
    }
}

/* Only counts the steps while a surplus has no room. */
static void halve_panels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Halving *halving = context;
    const int64_t size = halving->step_bytes;
    for (int64_t index = begin; index < end; index++) {
        Surplus *surplus = &halving->surpluses[index];
        int8_t *panel = (int8_t *)halving->panels->data + index * halving->panels->panel_bytes;
        int64_t found = 0;
        for (int64_t step = 0; step * size < halving->panels->panel_bytes; step++) {
            if (!may_saturate(panel + step * size, size))
                continue;
            if (surplus->panel) {
                surplus->steps[found] = step;
                halve(panel + step * size, (int8_t *)surplus->panel + found * size, size);
            }
            found++;
        }
        surplus->count = found;
    }
}

const Surplus *take_surplus(Arena *arena, Threads *threads, const LevelPanels *panels, int64_t count, int64_t width)
{
    Halving halving = {panels, ARENA_ARRAY(arena, Surplus, count), width * QUAD};
    parallel_ranges(threads, count, panels->panel_bytes, halve_panels, &halving);
    for (Surplus *surplus = halving.surpluses; surplus < halving.surpluses + count; surplus++) {
        if (surplus->count == 0)
            continue;
        surplus->steps = ARENA_ARRAY(arena, int64_t, surplus->count);
        surplus->panel = arena_buffer(arena, (size_t)(surplus->count * halving.step_bytes));
    }
    parallel_ranges(threads, count, panels->panel_bytes, halve_panels, &halving);
    return halving.surpluses;
}
