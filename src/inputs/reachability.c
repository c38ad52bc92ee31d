#include "inputs/reachability.h"

#include "infer/analysis.h"

enum {
    PASSES = 2 /* facts also flow backwards */
};

typedef struct Prover {
    Analysis *analysis;
    uint8_t *closed;
} Prover;

static bool is_complete(const GivenInput *given)
{
    for (int axis = 0; axis < given->tensor.rank; axis++)
        if (given->tensor.dims[axis] < 0)
            return false;
    return true;
}

static Analysis *analyze_under(Arena *arena, Model *model, Premises premises)
{
    const Values *inputs = &model->graph->inputs;
    const Tensor **tensors = ARENA_ARRAY(arena, const Tensor *, inputs->count);
    for (size_t i = 0; i < inputs->count; i++) {
        const GivenInput *given = given_find(premises.given, inputs->items[i]->name);
        const Declared *declared = inputs->items[i]->declared;
        if (!given || !is_complete(given) || !declared || declared->ranked || declared->kind != TYPE_TENSOR)
            continue;
        Tensor tensor = given->tensor;
        tensor.dtype = declared->dtype;
        tensors[i] = arena_copy(arena, &tensor, sizeof tensor);
    }
    AnalysisOptions options = {.strict = premises.strict,
                               .trust_dim_names = premises.trust_dim_names,
                               .learn_facts = premises.run_succeeds,
                               .inputs = tensors};
    Analysis *analysis = analysis_create(arena, model, options);
    for (size_t i = 0; i < inputs->count; i++) {
        const GivenInput *given = given_find(premises.given, inputs->items[i]->name);
        const Meta *meta = &inputs->items[i]->meta;
        if (!given || !meta->ranked || meta->rank != given->tensor.rank)
            continue;
        for (int axis = 0; axis < meta->rank; axis++)
            if (given->tensor.dims[axis] >= 0)
                dim_assume_equal(analysis->dims, meta->dims[axis], dim_constant(given->tensor.dims[axis]));
        bool has_elements = given->has_data && meta->contents && meta->dtype == given->tensor.dtype &&
                            meta_constant_count(meta) == tensor_count(&given->tensor);
        for (int64_t j = 0; has_elements && j < meta_constant_count(meta); j++)
            dim_assume_equal(analysis->dims, meta->contents[j], dim_constant(tensor_get_int(&given->tensor, j)));
    }
    return analysis;
}

/* Whether a scalar operand is above 0. */
static Truth is_positive(const Prover *prover, const Node *node, int operand)
{
    const Value *value = node_input(node, operand);
    if (!value || !value->meta.contents || meta_constant_count(&value->meta) != 1)
        return TRUTH_UNKNOWN;
    return dim_less_equal(prover->analysis->dims, dim_constant(1), value->meta.contents[0]);
}

static bool is_closed(const Prover *prover, const Node *node, int body)
{
    if (node->op.kind == OP_OPAQUE)
        return false;
    if (prover->analysis->options.learn_facts && node->bodies[body]->never_runs)
        return true;
    if (node->op.kind == OP_IF)
        return is_positive(prover, node, IF_CONDITION) == (body == 0 ? TRUTH_NO : TRUTH_YES);
    return node->op.kind == OP_LOOP &&
           (is_positive(prover, node, LOOP_TRIPS) == TRUTH_NO || is_positive(prover, node, LOOP_CONDITION) == TRUTH_NO);
}

/* The bodies of calls share the scope of the caller, and are not visited on their own. */
static void note_closed_bodies(Prover *prover, const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        for (int body = 0; body < node->body_count && body < 2; body++)
            prover->closed[node->id] |= (uint8_t)(is_closed(prover, node, body) << body);
        if (node->op.kind == OP_CALL && node->body_count)
            note_closed_bodies(prover, node->bodies[0]);
    }
}

/* What a graph's nodes teach holds only until its scope ends. */
static void visit_graph(void *context, Graph *graph)
{
    Prover *prover = context;
    FOR_EACH_NODE (node, graph)
        analysis_infer_node(prover->analysis, node);
    note_closed_bodies(prover, graph);
}

const uint8_t *prove_closed_bodies(Arena *arena, Model *model, Premises premises)
{
    Prover prover = {analyze_under(arena, model, premises), ARENA_ARRAY(arena, uint8_t, model->node_count)};
    prover.analysis->visit_body = visit_graph;
    prover.analysis->context = &prover;
    for (int pass = 0; pass < PASSES; pass++)
        visit_graph(&prover, model->graph);
    return prover.closed;
}

bool prove_only_empty_inputs_run(Arena *arena, Model *model, Premises premises)
{
    Analysis *analysis = analyze_under(arena, model, premises);
    for (SymbolId symbol = 0; symbol < analysis->input_symbol_count; symbol++)
        dim_assume_less_equal(analysis->dims, dim_constant(1), dim_of_symbol(analysis->dims, symbol));
    for (int pass = 0; pass < PASSES; pass++)
        FOR_EACH_NODE (node, model->graph)
            if (!analysis_infer_node(analysis, node))
                return true;
    return false;
}
