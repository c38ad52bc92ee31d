#include "rewrites/fit/fitting.h"

#include <stdarg.h>
#include <stdio.h>

Fitting fitting_start(Arena *result_arena, Diag *diag, Model *model, const PassOptions *folding, PassResult *result)
{
    return (Fitting){.arena = arena_create(model->arena),
                     .diag = diag,
                     .model = model,
                     .folding = folding,
                     .result = result,
                     .result_arena = result_arena};
}

Status fitting_fold(Fitting *fitting)
{
    fitting_reserve_names(fitting);
    return passes_run(fitting->result_arena, fitting->diag, fitting->model, fitting->folding, fitting->result);
}

/* Nodes that are to be kept stay pinned from the first time. */
Status fitting_fold_again(Fitting *fitting)
{
    PassOptions options = *fitting->folding;
    options.keep_nodes = (Strings){0};
    options.taken_names = &fitting->names;
    fitting_reserve_names(fitting);
    PassResult later;
    TRY(passes_run(fitting->result_arena, fitting->diag, fitting->model, &options, &later));
    pass_result_append(fitting->result_arena, fitting->result, &later, options.rules);
    return STATUS_OK;
}

Analysis *fitting_analyze(Fitting *fitting)
{
    if (fitting->analysis)
        arena_destroy(fitting->analysis->arena);
    AnalysisOptions options = {
        .strict = fitting->folding->strict, .trust_dim_names = fitting->folding->trust_dim_names, .learn_facts = true};
    fitting->analysis = analysis_create(arena_create(fitting->model->arena), fitting->model, options);
    analysis_run(fitting->analysis);
    fitting->model->dims = fitting->analysis->dims;
    return fitting->analysis;
}

static void reserve_name(void *context, Value *value)
{
    Fitting *fitting = context;
    name_map_set(fitting->arena, &fitting->names, value->name, value);
}

void fitting_reserve_names(Fitting *fitting)
{
    graph_walk_values(fitting->model->graph, reserve_name, fitting);
}

const char *fitting_new_name(Fitting *fitting)
{
    Model *model = fitting->model;
    if (model->target.format->fresh_name)
        return model->target.format->fresh_name(model);
    const char *name;
    do
        name = arena_printf(model->arena, "fitted_%d", fitting->name_count++);
    while (name_map_get(&fitting->names, name));
    return name;
}

static const char *next_name(void *fitting)
{
    return fitting_new_name(fitting);
}

Namer fitting_namer(Fitting *fitting)
{
    return (Namer){next_name, fitting};
}

const char *fitting_name_after(Fitting *fitting, const char *stem)
{
    const char *name;
    do
        name = arena_printf(fitting->model->arena, "%s_fitted_%d", stem, fitting->name_count++);
    while (name_map_get(&fitting->names, name));
    return name;
}

void fitting_note(Fitting *fitting, const char *format, ...)
{
    char sentence[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(fitting->result_arena, &fitting->result->fitting_notes, arena_strdup(fitting->result_arena, sentence));
}

const char *list_node_types(Arena *arena, const Nodes *nodes)
{
    Text text = {.arena = arena};
    NameMap listed = {0};
    for (size_t i = 0; i < nodes->count; i++) {
        Node *node = nodes->items[i];
        const char *type = node->type ? node->type : op_name(node->op.kind);
        if (!name_map_get(&listed, type))
            text_printf(&text, "%s%s", i ? ", " : "", type);
        name_map_set(arena, &listed, type, node);
    }
    return text_string(&text);
}

/* An expansion is not written while its call is. A local function is, and gets fitted once it has been inlined. */
static void find_misfits(Arena *arena, const Graph *graph, Nodes *misfits)
{
    FOR_EACH_NODE (node, graph) {
        size_t earlier = misfits->count;
        bool is_call = node->op.kind == OP_CALL;
        for (int i = 0; i < node->body_count && (!is_call || node->op.call.may_inline); i++)
            find_misfits(arena, node->bodies[i], misfits);
        bool holds_misfit = is_call && misfits->count > earlier;
        if (holds_misfit)
            misfits->count = earlier;
        if (holds_misfit || !target_allows(arena, node))
            VECTOR_PUSH(arena, misfits, node);
    }
}

Nodes fitting_find_misfits(Fitting *fitting)
{
    Nodes misfits = {0};
    find_misfits(fitting->arena, fitting->model->graph, &misfits);
    return misfits;
}
