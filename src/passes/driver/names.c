/* Names for what rules made or moved. They are given last, because most new values are soon replaced again.
 * No name of the original is ever given to a different tensor: verification compares values by name. */
#include <string.h>

#include "passes/state.h"

typedef struct NameUse {
    int count;       /* of the values or nodes that have or had the name */
    int last_suffix; /* that was tried on it as a stem */
} NameUse;

typedef struct Naming {
    Rewriter *rw;
    NameMap values, nodes;
    Values pending_values;
    Nodes pending_nodes;
} Naming;

static void collect_name(void *context, Value *value)
{
    Rewriter *rw = context;
    VECTOR_PUSH(rw->arena, &rw->original_names, value->name);
}

void names_collect(Rewriter *rw)
{
    graph_walk_values(rw->model->graph, collect_name, rw);
}

static NameUse *name_use(Arena *arena, NameMap *names, const char *name)
{
    NameUse *use = name_map_get(names, name);
    if (!use) {
        use = ARENA_NEW(arena, NameUse);
        name_map_set(arena, names, name, use);
    }
    return use;
}

static const char *fresh_name(Rewriter *rw, NameMap *names, const char *stem)
{
    NameUse *use = name_use(rw->arena, names, stem);
    const NameMap *taken = rw->options->taken_names;
    const char *name = NULL;
    do
        name = arena_printf(rw->model->arena, "%s_%d", stem, ++use->last_suffix);
    while (name_map_get(names, name) || (taken && name_map_get(taken, name)));
    name_use(rw->arena, names, name)->count++;
    return name;
}

static void find_pending_value(void *context, Value *value)
{
    Naming *naming = context;
    const ValueNotes *notes = value_notes(naming->rw, value);
    if ((notes->borrows_name || notes->moved) && (value->use_count > 0 || value->producer))
        VECTOR_PUSH(naming->rw->arena, &naming->pending_values, value);
}

static bool ends_in_number(const char *name)
{
    const char *underscore = strrchr(name, '_');
    return underscore && strspn(underscore + 1, "0123456789") == strlen(underscore + 1);
}

/* Only those that a pending value has, or that fresh_name() could make: a large graph has far more. */
static void count_original_names(Naming *naming)
{
    Rewriter *rw = naming->rw;
    for (size_t i = 0; i < naming->pending_values.count; i++)
        name_use(rw->arena, &naming->values, naming->pending_values.items[i]->name);
    for (size_t i = 0; naming->pending_values.count && i < rw->original_names.count; i++) {
        const char *name = rw->original_names.items[i];
        if (ends_in_number(name) || name_map_get(&naming->values, name))
            name_use(rw->arena, &naming->values, name)->count++;
    }
}

static void name_values(Naming *naming)
{
    Rewriter *rw = naming->rw;
    graph_walk_values(rw->model->graph, find_pending_value, naming);
    count_original_names(naming);
    for (size_t i = 0; i < naming->pending_values.count; i++) {
        Value *value = naming->pending_values.items[i];
        if (!value_notes(rw, value)->borrows_name && name_use(rw->arena, &naming->values, value->name)->count <= 1)
            continue;
        if (value->producer && rw->model->target.format->fresh_name)
            value->name = rw->model->target.format->fresh_name(rw->model);
        else
            value->name = fresh_name(rw, &naming->values, value->name);
    }
}

static void find_pending_node(void *context, Node *node)
{
    Naming *naming = context;
    if (node->name[0] && node_notes(naming->rw, node)->moved)
        VECTOR_PUSH(naming->rw->arena, &naming->pending_nodes, node);
}

static void count_node_name(void *context, Node *node)
{
    Naming *naming = context;
    name_use(naming->rw->arena, &naming->nodes, node->name)->count++;
}

/* Runtimes refuse two nodes of one name in a graph. */
static void name_nodes(Naming *naming)
{
    Rewriter *rw = naming->rw;
    graph_walk(rw->model->graph, find_pending_node, naming);
    if (naming->pending_nodes.count)
        graph_walk(rw->model->graph, count_node_name, naming);
    for (size_t i = 0; i < naming->pending_nodes.count; i++) {
        Node *node = naming->pending_nodes.items[i];
        if (name_use(rw->arena, &naming->nodes, node->name)->count-- > 1)
            node->name = fresh_name(rw, &naming->nodes, node->name);
    }
}

/* These would keep the names that they borrowed, and the model may yet be verified or folded again as it is. */
static void drop_unread_new_constants(Values *constants)
{
    size_t kept = 0;
    for (size_t i = 0; i < constants->count; i++)
        if (constants->items[i]->use_count > 0 || !constants->items[i]->created)
            constants->items[kept++] = constants->items[i];
    constants->count = kept;
}

void names_assign(Rewriter *rw)
{
    drop_unread_new_constants(&rw->model->graph->constants);
    Naming naming = {.rw = rw};
    name_values(&naming);
    name_nodes(&naming);
}
