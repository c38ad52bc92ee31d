#include "rewrites/edit/renames.h"

typedef struct Renamer {
    Model *model;
    const NameMap *new_names;
    NameMap renamed; /* the values, by their new names */
    const char *clash;
} Renamer;

static void rename_dims(void *context, Value *value)
{
    const Renamer *renamer = context;
    const Declared *former = value->declared;
    if (!former || !former->ranked)
        return;
    Arena *arena = renamer->model->arena;
    Declared *declared = arena_copy(arena, former, sizeof *former);
    declared->dims = arena_copy(arena, former->dims, (size_t)former->rank * sizeof *former->dims);
    for (int axis = 0; axis < declared->rank; axis++) {
        const char *name = former->dims[axis].name ? name_map_get(renamer->new_names, former->dims[axis].name) : NULL;
        if (name)
            declared->dims[axis].name = name;
    }
    value->declared = declared;
}

static void rename_value(Renamer *renamer, Value *value)
{
    Model *model = renamer->model;
    const char *name = name_map_get(renamer->new_names, value->name);
    if (!name || name_map_get(&renamer->renamed, value->name) == value)
        return;
    name_map_set(model->arena, &model->former_names, name, (void *)value->name);
    name_map_set(model->arena, &renamer->renamed, name, value);
    value->name = name;
}

static void find_clash(void *context, Value *value)
{
    Renamer *renamer = context;
    const Value *holder = name_map_get(&renamer->renamed, value->name);
    if (holder && holder != value)
        renamer->clash = value->name;
}

Status renames_make(Diag *diag, Model *model, const NameMap *new_names)
{
    Renamer renamer = {model, new_names};
    Graph *graph = model->graph;
    model->rewritten = true;
    model->new_dim_names = new_names;
    graph_walk_values(graph, rename_dims, &renamer);
    for (size_t i = 0; i < graph->inputs.count; i++)
        rename_value(&renamer, graph->inputs.items[i]);
    for (int i = 0; i < graph_output_count(graph); i++)
        rename_value(&renamer, graph_output(graph, i));
    graph_walk_values(graph, find_clash, &renamer);
    if (renamer.clash)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: two tensors would be named '%s'", model->path, renamer.clash);
    return STATUS_OK;
}
