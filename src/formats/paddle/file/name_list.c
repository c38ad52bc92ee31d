#include "formats/paddle/file/name_list.h"

#include <string.h>

static const char *next_name(const char *names)
{
    names += strcspn(names, " ");
    return *names ? names + 1 : names;
}

bool name_in(const char *name, const char *names)
{
    size_t length = strlen(name);
    for (; names && *names; names = next_name(names))
        if (strcspn(names, " ") == length && !strncmp(name, names, length))
            return true;
    return false;
}

const char *name_at(Arena *arena, const char *names, int index)
{
    for (; *names && index > 0; index--)
        names = next_name(names);
    return *names ? arena_printf(arena, "%.*s", (int)strcspn(names, " "), names) : NULL;
}
