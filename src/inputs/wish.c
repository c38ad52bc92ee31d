#include "inputs/wish.h"

static Wish wish_create(Arena *arena, const InputSpace *space)
{
    return (Wish){.sizes = ARENA_ARRAY(arena, int64_t, space->unknowns.count), .held = -1};
}

Wish wish_uniform(Arena *arena, const InputSpace *space, int64_t size)
{
    Wish wish = wish_create(arena, space);
    for (size_t i = 0; i < space->unknowns.count; i++)
        wish.sizes[i] = space->unknowns.items[i].is_given ? space->unknowns.items[i].given : size;
    return wish;
}

Wish wish_distinct(Arena *arena, const InputSpace *space, bool ample)
{
    static const int64_t sizes[] = {2, 3, 5, 7, 4, 6};
    Wish wish = wish_create(arena, space);
    wish.distinct = true;
    for (size_t i = 0; i < space->unknowns.count; i++) {
        const Unknown *unknown = &space->unknowns.items[i];
        int64_t least = ample ? unknown->ample : 2;
        if (unknown->is_given)
            wish.sizes[i] = unknown->given;
        else if (unknown->namesake >= 0)
            wish.sizes[i] = wish.sizes[unknown->namesake];
        else
            wish.sizes[i] = least - 1 + (sizes[i % COUNT_OF(sizes)] - 1) * (least / 2);
    }
    return wish;
}

Wish wish_near(Arena *arena, const InputSpace *space, const int64_t *sizes)
{
    return (Wish){sizes_copy(arena, space, sizes), .held = -1};
}

Wish wish_hinted(const InputSpace *space, Wish wish)
{
    for (size_t i = 0; i < space->unknowns.count; i++)
        if (space->unknowns.items[i].hint && !space->unknowns.items[i].is_given)
            wish.sizes[i] = space->unknowns.items[i].hint;
    return wish;
}
