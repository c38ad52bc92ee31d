#include "rewrites/edit/cuts.h"

#include "base/map.h"
#include "infer/analysis.h"
#include "passes/rewriter.h"

typedef struct Cutter {
    Arena *arena;
    Diag *diag;
    Model *model;
    NameMap values; /* by name, those of the main graph before those of bodies */
} Cutter;

static void index_value(void *context, Value *value)
{
    Cutter *cutter = context;
    if (!value->graph->owner || !name_map_get(&cutter->values, value->name))
        name_map_set(cutter->arena, &cutter->values, value->name, value);
}

typedef struct Listing {
    Arena *arena;
    Strings names;
} Listing;

static void list_value(void *context, Value *value)
{
    Listing *listing = context;
    VECTOR_PUSH(listing->arena, &listing->names, value->name);
}

Strings cuts_possible(Arena *arena, const Model *model)
{
    Listing listing = {arena};
    for (int i = 0; i < graph_output_count(model->graph); i++)
        list_value(&listing, graph_output(model->graph, i));
    graph_walk_values(model->graph, list_value, &listing);
    return listing.names;
}

static bool is_among(const Values *values, const Value *value)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i] == value)
            return true;
    return false;
}

static Status find_values(const Cutter *cutter, const Strings *names, Values *values)
{
    const char *path = cutter->model->path;
    for (size_t i = 0; i < names->count; i++) {
        Value *value = name_map_get(&cutter->values, names->items[i]);
        if (!value)
            return FAIL(cutter->diag, STATUS_BAD_USAGE, "%s: no tensor is named '%s'", path, names->items[i]);
        if (value->graph->owner)
            return FAIL(cutter->diag, STATUS_BAD_USAGE, "%s: '%s' exists only within %s '%s', so cut outside that",
                        path, value->name, value->graph->owner->type, node_label(value->graph->owner));
        if (!is_among(values, value))
            VECTOR_PUSH(cutter->arena, values, value);
    }
    return STATUS_OK;
}

/* Says whether one of |wanted| was no output before. */
static bool keep_outputs(const Cutter *cutter, const Values *wanted)
{
    Graph *graph = cutter->model->graph;
    Values kept = {0};
    for (int i = 0; i < graph_output_count(graph); i++)
        if (is_among(wanted, graph_output(graph, i)))
            VECTOR_PUSH(cutter->arena, &kept, graph_output(graph, i));
    size_t former = kept.count;
    for (size_t i = 0; i < wanted->count; i++)
        if (!is_among(&kept, wanted->items[i]))
            VECTOR_PUSH(cutter->arena, &kept, wanted->items[i]);
    graph_set_outputs(graph, kept.items, (int)kept.count);
    return kept.count > former;
}

/* What the file says of a tensor serves only where nothing is inferred. Its sizes never do: they may be stale. */
static const Declared *declare_inferred(Model *model, const DimStore *store, const Value *value)
{
    const Meta *meta = &value->meta;
    Declared *declared = ARENA_NEW(model->arena, Declared);
    *declared = (Declared){meta->kind, meta->dtype, meta->ranked, meta->rank};
    if (!meta->ranked && value->declared) {
        declared->ranked = value->declared->ranked;
        declared->rank = value->declared->rank;
    }
    declared->dims = ARENA_ARRAY(model->arena, DeclaredDim, declared->rank);
    for (int axis = 0; axis < declared->rank; axis++) {
        declared->dims[axis].size = meta->ranked && dim_is_constant(meta->dims[axis]) ? meta->dims[axis].offset : -1;
        if (!meta->ranked || dim_is_constant(meta->dims[axis]))
            continue;
        Text name = {.arena = model->arena};
        dim_print(&name, store, meta->dims[axis]);
        declared->dims[axis].name = text_string(&name);
    }
    return declared;
}

static const char *unused_name(Cutter *cutter, const char *stem)
{
    Model *model = cutter->model;
    if (model->target.format->fresh_name)
        return model->target.format->fresh_name(model);
    do
        stem = arena_printf(model->arena, "%s_unread", stem);
    while (name_map_get(&cutter->values, stem));
    return stem;
}

/* The node that made |value| may have to stay for its other outputs. */
static void turn_into_input(Cutter *cutter, Value *value)
{
    Node *producer = value->producer;
    for (int i = 0; i < producer->output_count; i++) {
        if (producer->outputs[i] != value)
            continue;
        Value *unread = node_add_output(producer, i, unused_name(cutter, value->name));
        unread->constant = value->constant;
        index_value(cutter, unread);
    }
    value->kind = VALUE_INPUT;
    value->producer = NULL;
    value->constant = NULL;
    VECTOR_PUSH(cutter->model->arena, &value->graph->inputs, value);
}

/* The shapes are those of ordinary runs, as `inspect` shows them. */
static Status cut_inputs(Cutter *cutter, const Values *values)
{
    Model *model = cutter->model;
    AnalysisOptions options = {.trust_dim_names = true, .ordinary_sizes = true, .learn_facts = true};
    Analysis *analysis = analysis_create(arena_create(model->arena), model, options);
    analysis_run(analysis);
    for (size_t i = 0; i < values->count; i++) {
        Value *value = values->items[i];
        if (value->kind == VALUE_INPUT)
            continue;
        if (!value->producer || value->producer->implicit)
            return FAIL(cutter->diag, STATUS_BAD_USAGE, "%s: no node computes '%s', so it cannot become an input",
                        model->path, value->name);
        if (value->meta.dtype == DTYPE_UNKNOWN ||
            (value->meta.kind != TYPE_TENSOR && value->meta.kind != TYPE_SEQUENCE))
            return FAIL(cutter->diag, STATUS_BAD_USAGE,
                        "%s: the type of '%s' is not known, so it cannot become an input", model->path, value->name);
        value->declared = declare_inferred(model, analysis->dims, value);
        turn_into_input(cutter, value);
    }
    return STATUS_OK;
}

static void remove_unread_nodes(Graph *graph)
{
    for (Node *node = graph->result->previous; node; node = node->previous)
        if (!node->has_effect && !node_is_read(node))
            node_remove(node);
}

static Status remove_unread_inputs(const Cutter *cutter, const Values *cut)
{
    Values *inputs = &cutter->model->graph->inputs;
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        Value *input = inputs->items[i];
        if (!input->uses && is_among(cut, input))
            return FAIL(cutter->diag, STATUS_BAD_USAGE, "%s: after the cuts no output depends on '%s'",
                        cutter->model->path, input->name);
        if (input->uses)
            inputs->items[kept++] = input;
    }
    inputs->count = kept;
    return STATUS_OK;
}

static Status cut(Cutter *cutter, const Strings *input_names, const Strings *output_names)
{
    Values inputs = {0}, outputs = {0};
    graph_walk_values(cutter->model->graph, index_value, cutter);
    TRY(find_values(cutter, input_names, &inputs));
    TRY(find_values(cutter, output_names, &outputs));
    if (inputs.count)
        TRY(cut_inputs(cutter, &inputs));
    bool ends_inside = outputs.count && keep_outputs(cutter, &outputs);
    if (inputs.count || ends_inside)
        remove_unread_nodes(cutter->model->graph);
    return inputs.count ? remove_unread_inputs(cutter, &inputs) : STATUS_OK;
}

Status cuts_make(Diag *diag, Model *model, const Strings *inputs, const Strings *outputs)
{
    Cutter cutter = {arena_create(model->arena), diag, model};
    model->rewritten = true;
    Status status = cut(&cutter, inputs, outputs);
    arena_destroy(cutter.arena);
    return status;
}
