#include "verify/matching.h"

#include <string.h>

#include "base/map.h"

static void object(Matching *matching, const char *name, const char *objection)
{
    if (matching->objection)
        return;
    matching->name = name;
    matching->objection = objection;
}

static const char *output_name(const Graph *graph, int index)
{
    const Value *output = index < graph_output_count(graph) ? graph_output(graph, index) : NULL;
    return output ? output->name : NULL;
}

static void match_outputs(Arena *arena, const Graph *first, const Graph *second, Matching *matching)
{
    for (int i = 0; i < graph_output_count(first) || i < graph_output_count(second); i++) {
        const char *a = output_name(first, i);
        const char *b = output_name(second, i);
        if (!a || !b)
            object(matching, a ? a : b,
                   arena_printf(arena, "only the %s model has output '%s'", a ? "first" : "second",
                                a   ? a
                                : b ? b
                                    : ""));
        else if (strcmp(a, b) != 0)
            object(matching, a, arena_printf(arena, "output %d is named '%s', then '%s'", i, a, b));
    }
}

static void match_inputs(Arena *arena, const Values *first, const Values *second, bool exact, Matching *matching)
{
    NameMap positions = {0};
    bool *kept = ARENA_ARRAY(arena, bool, first->count);
    for (size_t i = 0; i < first->count; i++)
        name_map_set(arena, &positions, first->items[i]->name, &kept[i]);
    for (size_t i = 0; i < second->count; i++) {
        const char *name = second->items[i]->name;
        bool *position = name_map_get(&positions, name);
        int source = position ? (int)(position - kept) : -1;
        matching->input_sources[i] = source;
        if (position)
            *position = true;
        if (!position && (exact || !second->items[i]->fallback))
            object(matching, name, arena_printf(arena, "only the second model has input '%s'", name));
        else if (position && first->items[source]->fallback && !second->items[i]->fallback)
            object(matching, name, arena_printf(arena, "input '%s' has a default in the first model only", name));
        else if (exact && source != (int)i)
            object(matching, name, arena_printf(arena, "input '%s' has moved", name));
    }
    for (size_t i = 0; i < first->count; i++) {
        const Value *input = first->items[i];
        if (kept[i])
            continue;
        if (exact || (input->use_count && !input->fallback))
            object(matching, input->name, arena_printf(arena, "only the first model has input '%s'", input->name));
        matching->froze_defaults |= input->fallback != NULL;
        VECTOR_PUSH(arena, &matching->dropped_inputs, input->name);
    }
}

Matching matching_create(Arena *arena, const Model *first, const Model *second, bool exact)
{
    Matching matching = {.input_sources = ARENA_ARRAY(arena, int, second->graph->inputs.count)};
    match_inputs(arena, &first->graph->inputs, &second->graph->inputs, exact, &matching);
    match_outputs(arena, first->graph, second->graph, &matching);
    return matching;
}
