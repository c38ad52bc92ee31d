#include "formats/paddle/source.h"

const char *source_make_name(Arena *arena, PaddleSource *source, const char *stem, Variable *variable)
{
    const char *name;
    do
        name = arena_printf(arena, "%s.%u_%08x", stem, ++source->name_count, source->stamp);
    while (name_map_get(&source->variables, name));
    if (variable)
        name_map_set(arena, &source->variables, name, variable);
    return name;
}
