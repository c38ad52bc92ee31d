#include "rewrites/fit/fit.h"

#include "base/map.h"
#include "graph/expand.h"
#include "infer/analysis.h"

typedef struct Fitter {
    Arena *arena;
    Model *model;
    NameMap names; /* of the model's values */
    int name_count;
    Nodes misfits;
} Fitter;

static void note_name(void *context, Value *value)
{
    Fitter *fitter = context;
    name_map_set(fitter->arena, &fitter->names, value->name, value);
}

static const char *unused_name(void *context)
{
    Fitter *fitter = context;
    const char *name;
    do
        name = arena_printf(fitter->model->arena, "fitted_%d", fitter->name_count++);
    while (name_map_get(&fitter->names, name));
    return name;
}

/* Puts a node in the place of one output of |former|. */
static void take_over_output(Node *former, int index, Op op, Value *input)
{
    Node *node = node_create(former, &op, &input, 1, 1);
    node->outputs[0] = former->outputs[index];
    node->outputs[0]->producer = node;
}

/* ---- The ways to replace a node. Each is false, with the node still in place, when it does not apply. ---- */

static bool inline_body(Fitter *fitter, Node *call)
{
    (void)fitter;
    if (call->op.kind != OP_CALL)
        return false;
    Graph *body = call->bodies[0];
    for (size_t i = 0; i < body->inputs.count; i++)
        for (const Value *input = body->inputs.items[i]; input->uses;)
            node_set_input(input->uses->node, use_index(input->uses), node_input(call, (int)i));
    while (body->first != body->result)
        node_move(body->first, call);
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            take_over_output(call, i, PLAIN(OP_IDENTITY), graph_output(body, i));
    return true;
}

static bool use_expansion(Fitter *fitter, Node *node)
{
    Op op = node->op;
    Composite composite = {expansion_of_kind(op.kind), &op};
    if (!composite.expansion || !call_expand(fitter->arena, node, &composite, (Namer){unused_name, fitter}))
        return false;
    node->op = PLAIN(OP_CALL);
    node->composite = NULL;
    return inline_body(fitter, node);
}

static bool cast_to_known_type(Fitter *fitter, Node *node)
{
    (void)fitter;
    DType dtype = node->op.kind == OP_CAST_LIKE ? node_input(node, CAST_LIKE_TARGET)->meta.dtype : DTYPE_UNKNOWN;
    if (dtype != DTYPE_UNKNOWN)
        take_over_output(node, 0, op_cast(dtype), node_input(node, CAST_LIKE_X));
    return dtype != DTYPE_UNKNOWN;
}

/* Each must leave only simpler nodes, so that fitting ends. */
static bool (*const replacements[])(Fitter *fitter, Node *node) = {inline_body, use_expansion, cast_to_known_type};

/* ---- The driver ---- */

/* An expansion is not written while its call is. A local function is, and gets fitted once it has been inlined. */
static void find_misfits(Fitter *fitter, const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        size_t earlier = fitter->misfits.count;
        bool is_call = node->op.kind == OP_CALL;
        for (int i = 0; i < node->body_count && (!is_call || node->op.call.may_inline); i++)
            find_misfits(fitter, node->bodies[i]);
        bool holds_misfit = is_call && fitter->misfits.count > earlier;
        if (holds_misfit)
            fitter->misfits.count = earlier;
        if (holds_misfit || !target_allows(fitter->arena, node))
            VECTOR_PUSH(fitter->arena, &fitter->misfits, node);
    }
}

/* Says whether a node was replaced. */
static bool fit_once(Fitter *fitter)
{
    Analysis *analysis = analysis_create(arena_create(fitter->model->arena), fitter->model, (AnalysisOptions){0});
    analysis_run(analysis);
    fitter->model->dims = analysis->dims;
    fitter->misfits.count = 0;
    find_misfits(fitter, fitter->model->graph);
    bool changed = false;
    for (size_t i = 0; i < fitter->misfits.count; i++) {
        Node *node = fitter->misfits.items[i];
        for (size_t k = 0; node->graph && k < COUNT_OF(replacements); k++)
            if (replacements[k](fitter, node))
                node_remove(node);
        changed |= !node->graph;
    }
    return changed;
}

static Status refuse_misfits(Diag *diag, const Fitter *fitter)
{
    Text types = {.arena = fitter->arena};
    NameMap listed = {0};
    for (size_t i = 0; i < fitter->misfits.count; i++) {
        Node *node = fitter->misfits.items[i];
        if (!name_map_get(&listed, node->type))
            text_printf(&types, "%s%s", i ? ", " : "", node->type);
        name_map_set(fitter->arena, &listed, node->type, node);
    }
    return FAIL(diag, STATUS_UNSUPPORTED, "%s: the target cannot hold these operators as they are used: %s",
                fitter->model->path, text_string(&types));
}

Status fit_to_target(Diag *diag, Model *model)
{
    if (target_keeps_records(model) && !model->target.max_rank && model->target.float_type == DTYPE_UNKNOWN)
        return STATUS_OK;
    Fitter fitter = {arena_create(model->arena), model};
    graph_walk_values(model->graph, note_name, &fitter);
    model->rewritten = true;
    while (fit_once(&fitter))
        continue;
    Status status = fitter.misfits.count ? refuse_misfits(diag, &fitter) : STATUS_OK;
    arena_destroy(fitter.arena);
    return status;
}
