/* Growing arrays in an arena. A zeroed vector is empty. Pushing may move the items. */
#ifndef REFOLD_BASE_VECTOR_H
#define REFOLD_BASE_VECTOR_H

#include "base/arena.h"

#define VECTOR(Type)            \
    struct {                    \
        Type *items;            \
        size_t count, capacity; \
    }

#define VECTOR_PUSH(arena, vector, ...)                                                                                \
    do {                                                                                                               \
        (vector)->items =                                                                                              \
            vector_reserve(arena, (vector)->items, (vector)->count + 1, &(vector)->capacity, sizeof *(vector)->items); \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                                              \
        (vector)->count++;                                                                                             \
    } while (0)

/* Returns |items|, or a larger copy with room for |need| items whose new part is zeroed. */
void *vector_reserve(Arena *arena, void *items, size_t need, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

typedef VECTOR(const char *) Strings;

#endif
