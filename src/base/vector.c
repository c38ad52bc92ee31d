#include "base/vector.h"

#include <string.h>

void *vector_reserve(Arena *arena, void *items, size_t need, size_t *capacity, size_t item_size)
{
    if (items && need <= *capacity)
        return items;
    size_t grown = *capacity ? 2 * *capacity : 4;
    if (grown < need)
        grown = need;
    void *larger = arena_alloc(arena, grown, item_size);
    if (items)
        memcpy(larger, items, *capacity * item_size);
    *capacity = grown;
    return larger;
}
