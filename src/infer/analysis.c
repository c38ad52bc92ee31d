#include "infer/analysis.h"

#include "infer/control.h"

static void clear_values(const Values *values)
{
    for (size_t i = 0; i < values->count; i++)
        values->items[i]->meta = (Meta){0};
}

static void clear_node(void *context, Node *node)
{
    (void)context;
    node->settled_version = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i))
            node_input(node, i)->meta = (Meta){0};
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->meta = (Meta){0};
    for (int i = 0; i < node->body_count; i++) {
        clear_values(&node->bodies[i]->inputs);
        clear_values(&node->bodies[i]->constants);
        clear_node(NULL, node->bodies[i]->result);
    }
}

void describe_constants(Analysis *analysis, Graph *graph)
{
    for (size_t i = 0; i < graph->constants.count; i++)
        analysis_describe_constant(analysis, graph->constants.items[i]);
}

Analysis *analysis_create(Arena *arena, Model *model, AnalysisOptions options)
{
    Analysis *analysis = ARENA_NEW(arena, Analysis);
    *analysis = (Analysis){.arena = arena, .model = model, .options = options, .dims = dim_store_create(arena)};
    analysis->state = ARENA_NEW(arena, AnalysisState);
    analysis->state->scratch = arena_create(arena);
    clear_values(&model->graph->inputs);
    clear_values(&model->graph->constants);
    clear_node(NULL, model->graph->result);
    graph_walk(model->graph, clear_node, NULL);
    describe_model_inputs(analysis);
    analysis->varying = dim_symbol(analysis->dims, "varying", (Bounds){0, INT64_MAX});
    describe_constants(analysis, model->graph);
    return analysis;
}

void infer_nodes(Analysis *analysis, Graph *graph)
{
    FOR_EACH_NODE (node, graph)
        analysis_infer_node(analysis, node);
}

void analysis_run(Analysis *analysis)
{
    infer_nodes(analysis, analysis->model->graph);
}

const Meta *read_meta(Analysis *analysis, Arena *arena, Value *value)
{
    if (!value)
        return NULL;
    if (value->meta.kind == TYPE_UNKNOWN && (value->kind == VALUE_CONSTANT || value->kind == VALUE_LITERAL))
        analysis_describe_constant(analysis, value);
    Meta meta = meta_simplified(analysis, arena, &value->meta);
    return arena_copy(arena, &meta, sizeof meta);
}

static Status infer_outputs(Infer *in, const Op *op)
{
    if (op->kind == OP_OPAQUE || op_has_trait(op->kind, OP_CONTROL))
        return infer_control(in, op, in->outputs);
    TRY(infer_apply_rule(in, op));
    infer_contents(in, op);
    return STATUS_OK;
}

/* Where inference finds no type, the declared one serves: unlike shapes, runtimes check it. */
static void store_output(Analysis *analysis, Value *value, Meta meta, Status status)
{
    if (status != STATUS_OK)
        meta = (Meta){.kind = meta.kind, .dtype = meta.dtype};
    if (value->declared && meta.dtype == DTYPE_UNKNOWN)
        meta.dtype = value->declared->dtype;
    if (value->declared && meta.kind == TYPE_UNKNOWN)
        meta.kind = value->declared->kind;
    meta.constant = NULL;
    value_set_meta(analysis, value, meta);
}

static bool infer_anew(Analysis *analysis, Node *node)
{
    AnalysisState *state = analysis->state;
    Diag diag;
    Arena *scratch = node->body_count ? arena_create(analysis->arena) : state->scratch;
    Infer in = {
        .scratch = scratch,
        .dims = analysis->dims,
        .diag = &diag,
        .inputs = ARENA_ARRAY(scratch, const Meta *, node->input_count),
        .outputs = ARENA_ARRAY(scratch, Meta, node->output_count),
        .input_count = node->input_count,
        .output_count = node->output_count,
        .analysis = analysis,
        .node = node,
    };
    for (int i = 0; i < node->input_count; i++)
        in.inputs[i] = read_meta(analysis, scratch, node_input(node, i));
    Status status = infer_outputs(&in, &node->op);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            store_output(analysis, node->outputs[i], in.outputs[i], status);
    if (scratch == state->scratch)
        arena_clear(scratch);
    else
        arena_destroy(scratch);

    if (status != STATUS_REJECTED)
        return true;
    state->failed = true;
    if (analysis->options.record_requirements && !state->muted)
        VECTOR_PUSH(analysis->arena, &analysis->rejections,
                    (Rejection){node, arena_strdup(analysis->arena, diag.message)});
    return false;
}

/* Whether inferring |node| depends on nothing but its operands' metas and the facts, and does nothing but set metas
 * and learn facts. It need then not be repeated until one of those changes. */
static bool can_settle(const Analysis *analysis, const Node *node)
{
    return node->body_count == 0 && analysis->options.learn_facts && !analysis->options.record_requirements &&
           !analysis->state->guesses;
}

bool analysis_infer_node(Analysis *analysis, Node *node)
{
    analysis->state->nodes_looked_at += analysis->state->looking_ahead;
    if (node->op.kind == OP_CONSTANT && node_output(node, 0)) {
        analysis_describe_constant(analysis, node->outputs[0]);
        return true;
    }
    uint64_t version = dim_facts_version(analysis->dims);
    if (can_settle(analysis, node) && node->settled_version == version)
        return true;
    bool runs = infer_anew(analysis, node);
    bool is_settled = runs && can_settle(analysis, node) && dim_facts_version(analysis->dims) == version;
    node->settled_version = is_settled ? version : 0;
    return runs;
}

bool analysis_infer_draft(Analysis *analysis, Node *node)
{
    AnalysisState *state = analysis->state;
    bool failed = state->failed;
    bool learn_facts = analysis->options.learn_facts;
    analysis->options.learn_facts = false;
    state->drafting = true;
    bool runs = analysis_infer_node(analysis, node);
    state->drafting = false;
    analysis->options.learn_facts = learn_facts;
    state->failed = failed;
    return runs;
}
