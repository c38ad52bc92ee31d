#include "exec/timing.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

static OpProfile *profile_entry(Machine *machine, const char *type)
{
    ExecStats *stats = machine->stats;
    size_t index = 0;
    while (index < stats->profile.count && strcmp(stats->profile.items[index].type, type) != 0)
        index++;
    if (index == stats->profile.count)
        VECTOR_PUSH(machine->run_arena, &stats->profile, (OpProfile){.type = type});
    return &stats->profile.items[index];
}

static const char *print_shapes(Arena *arena, Live *const *lives, int count)
{
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++) {
        text_append(&text, i ? ", " : "");
        if (!lives[i])
            text_append(&text, "none");
        else if (lives[i]->is_sequence)
            text_printf(&text, "a sequence of %" PRId64, lives[i]->item_count);
        else
            tensor_print_type(&text, &lives[i]->shape);
    }
    return text_string(&text);
}

void timing_record(Machine *machine, const Operation *operation, double start_ms)
{
    double ms = now_ms() - start_ms;
    OpProfile *entry = profile_entry(machine, operation->node->type);
    entry->calls++;
    entry->ms += ms;
    if (!machine->options.trace || machine->stats->events.count == MAX_TRACE_EVENTS)
        return;
    StepEvent event = {
        .node = operation->node,
        .input_shapes = print_shapes(machine->run_arena, operation->inputs, operation->input_count),
        .output_shapes = print_shapes(machine->run_arena, operation->outputs, operation->output_count),
        .start_ms = start_ms,
        .ms = ms,
    };
    VECTOR_PUSH(machine->run_arena, &machine->stats->events, event);
}
