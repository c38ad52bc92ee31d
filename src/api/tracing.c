#include "api/tracing.h"

#include "api/model.h"
#include "report/trace.h"

#define MICROSECONDS_PER_MS 1e3

static Status open_file(const Call *call, const char *path, Staging **staging)
{
    if (stamps_find(&call->model->files, path))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is part of the model; give the trace a name of its own", path);
    if (path_is_folder(path))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is a folder; name a file such as trace.json", path);
    return staging_open(call->scratch, call->diag, path_folder(call->scratch, path), call->progress, staging);
}

Status trace_open(const Call *call, Staging **staging)
{
    *staging = NULL;
    if (call->options->trace_path)
        TRY_AT(call->diag, open_file(call, call->options->trace_path, staging), "--trace");
    return STATUS_OK;
}

/* The node as the user's model has it. */
static const Node *outermost(const Node *node)
{
    while (node->inlined_from)
        node = node->inlined_from;
    return node;
}

Status trace_write(const Call *call, Staging *staging, const ExecStats *stats)
{
    TraceEvent *events = ARENA_ARRAY(call->scratch, TraceEvent, stats->events.count);
    for (size_t i = 0; i < stats->events.count; i++) {
        const StepEvent *step = &stats->events.items[i];
        events[i] = (TraceEvent){
            .type = step->node->type,
            .node = node_label(outermost(step->node)),
            .inputs = step->input_shapes,
            .outputs = step->output_shapes,
            .start = (step->start_ms - stats->events.items[0].start_ms) * MICROSECONDS_PER_MS,
            .duration = step->ms * MICROSECONDS_PER_MS,
        };
    }
    Text text = {.arena = call->scratch};
    StagedFile *file;
    TRY(trace_print(&text, call->diag, events, stats->events.count));
    TRY(staging_add(staging, call->diag, path_name(call->options->trace_path), NULL, &file));
    staged_file_write(file, text.bytes, text.length);
    return staged_file_close(call->diag, file);
}
