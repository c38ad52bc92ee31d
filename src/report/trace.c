#include "report/trace.h"

#include "report/json_text.h"

enum {
    SIGNIFICANT_DIGITS = 12
};

/* JSON holds only valid UTF-8, which a model's names need not be. */
static const char *escaped(Arena *arena, const char *string)
{
    Text text = {.arena = arena};
    text_append_escaped(&text, string);
    return text_string(&text);
}

/* One at a time, since jansson takes some twenty times the size of the text. */
static bool print_event(Text *text, Arena *scratch, const TraceEvent *event)
{
    const char *type = escaped(scratch, event->type);
    const char *node = escaped(scratch, event->node);
    json_t *json = json_pack("{s:s, s:s, s:i, s:i, s:f, s:f, s:{s:s, s:s, s:s}}", "name", type, "ph", "X", "pid", 1,
                             "tid", 1, "ts", event->start, "dur", event->duration, "args", "node", node, "inputs",
                             event->inputs, "outputs", event->outputs);
    return text_append_json(text, scratch, json_owned_by(scratch, json), JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
}

Status trace_print(Text *text, Diag *diag, const TraceEvent *events, size_t count)
{
    Arena *scratch = arena_create(text->arena);
    text_append(text, "{\"traceEvents\": [");
    for (size_t i = 0; i < count; i++) {
        text_append(text, i ? ",\n" : "\n");
        if (!print_event(text, scratch, &events[i]))
            return FAIL(diag, STATUS_NO_MEMORY, "out of memory");
        arena_clear(scratch);
    }
    text_append(text, "\n]}\n");
    arena_destroy(scratch);
    return STATUS_OK;
}
