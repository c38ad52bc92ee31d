#include "passes/passes.h"

#include <string.h>

#include "passes/assumptions.h"
#include "passes/driver.h"

typedef struct Keeping {
    const char *label;
    bool found;
} Keeping;

static void keep_if_labelled(void *context, Node *node)
{
    Keeping *keeping = context;
    if (strcmp(node_label(node), keeping->label) == 0)
        node->pinned = node->has_effect = keeping->found = true;
}

static Status keep_nodes(Diag *diag, Model *model, const Strings *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        Keeping keeping = {labels->items[i], false};
        graph_walk(model->graph, keep_if_labelled, &keeping);
        if (!keeping.found)
            return FAIL(diag, STATUS_BAD_USAGE, "%s: there is no node named '%s' to keep", model->path, keeping.label);
    }
    return STATUS_OK;
}

Status passes_rewrite(Passes *passes, Diag *diag, const PassOptions *options)
{
    Model *model = passes->model;
    *passes->result = (PassResult){0};
    TRY(keep_nodes(diag, model, &options->keep_nodes));
    if (options->rules.count == 0 && !model->rewritten)
        return STATUS_OK;
    TRY(trials_start(passes->scratch, diag, model, options, &passes->trials));
    return driver_run(diag, model, (Run){.options = options, .result_arena = passes->arena, .result = passes->result});
}

Status passes_finish(Passes *passes, Diag *diag)
{
    PassResult *result = passes->result;
    Status status = STATUS_OK;
    if (result->fired.count > 0)
        status = trials_finish(passes->arena, diag, passes->trials, passes->model, &result->assumed_names);
    arena_clear(passes->scratch);
    return status;
}

Status passes_run(Arena *arena, Diag *diag, Model *model, const PassOptions *options, PassResult *result)
{
    Passes passes = {.model = model, .result = result, .arena = arena, .scratch = arena_create(model->arena)};
    TRY(passes_rewrite(&passes, diag, options));
    return passes_finish(&passes, diag);
}
