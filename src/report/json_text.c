#include "report/json_text.h"

static void release_json(void *json)
{
    json_decref(json);
}

json_t *json_owned_by(Arena *arena, json_t *json)
{
    arena_defer(arena, release_json, json);
    return json;
}

bool text_append_json(Text *text, Arena *scratch, const json_t *json, size_t flags)
{
    size_t size = json ? json_dumpb(json, NULL, 0, flags) : 0;
    char *bytes = arena_buffer(scratch, size);
    if (!size || json_dumpb(json, bytes, size, flags) != size)
        return false;
    text_append_bytes(text, bytes, size);
    return true;
}
