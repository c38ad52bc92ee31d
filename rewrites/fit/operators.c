/* One sweep replaces each node that the target does not allow, and then in turn the nodes that replace it. */
#include <string.h>

#include "rewrites/fit/respell/respell.h"
#include "rewrites/shared/rewiring.h"

enum {
    /* Each replacement leaves simpler nodes, so this is never reached; it turns a mistake in one into a refusal. */
    MAX_GENERATIONS = 32
};

/* The node that another replaces, perhaps through several steps. */
typedef struct Lineage {
    Node *ancestor; /* NULL for a node that was there before */
    int generation;
} Lineage;

typedef struct Sweep {
    Fitting *fitting;
    Arena *scratch;
    VECTOR(Lineage) lineages; /* by node id */
    Nodes replaced, unmatched_when_empty, foreign;
} Sweep;

static Lineage *lineage_of(Sweep *sweep, const Node *node)
{
    sweep->lineages.items = vector_reserve(sweep->fitting->arena, sweep->lineages.items, (size_t)node->id + 1,
                                           &sweep->lineages.capacity, sizeof(Lineage));
    return &sweep->lineages.items[node->id];
}

static Node *ancestor_of(Sweep *sweep, Node *node)
{
    Node *ancestor = lineage_of(sweep, node)->ancestor;
    return ancestor ? ancestor : node;
}

/* The body's values keep their names, which the original has too. */
static void inline_body(Fitting *fitting, Node *call)
{
    Graph *body = call->bodies[0];
    for (size_t i = 0; i < body->inputs.count; i++)
        redirect_readers(body->inputs.items[i], node_input(call, (int)i));
    Value **results = ARENA_ARRAY(fitting->arena, Value *, call->output_count);
    bool *is_own = ARENA_ARRAY(fitting->arena, bool, call->output_count);
    for (int i = 0; i < call->output_count; i++) {
        results[i] = graph_output(body, i);
        is_own[i] = results[i]->graph == body;
    }
    graph_set_outputs(body, NULL, 0);
    while (body->first != body->result)
        node_move(body->first, call);
    hand_over_outputs(call, results, is_own);
}

static bool respell(Sweep *sweep, Node *node, const Respelling *list)
{
    for (const Respelling *row = list; row->build; row++) {
        bool misses_empty = false;
        if ((row->kind != ANY_KIND && row->kind != node->op.kind) ||
            !respell_node(sweep->fitting, node, row->build, &misses_empty))
            continue;
        if (misses_empty)
            VECTOR_PUSH(sweep->fitting->arena, &sweep->unmatched_when_empty, ancestor_of(sweep, node));
        return true;
    }
    return false;
}

static bool use_expansion(Fitting *fitting, Node *node)
{
    Op op = node->op;
    Composite composite = {expansion_of_kind(op.kind), &op};
    if (!composite.expansion || !call_expand(fitting->arena, node, &composite, fitting_namer(fitting)))
        return false;
    node->composite = NULL;
    inline_body(fitting, node);
    return true;
}

bool fitting_expand(Fitting *fitting, Node *node)
{
    if (node->op.kind == OP_CALL)
        inline_body(fitting, node);
    else if (!use_expansion(fitting, node))
        return false;
    node_remove(node);
    return true;
}

/* Puts other nodes before |node| and gives them its readers. With |is_spelled|, the target has the operator, and only
 * its tensors or its body do not fit. */
static bool replace_node(Sweep *sweep, Node *node, bool is_spelled)
{
    static const Respelling *const lists[] = {
        loose_form_respellings, pool_respellings,      decoding_respellings,   operand_respellings,
        view_respellings,       movement_respellings,  arithmetic_respellings, reduction_respellings,
        layer_respellings,      attention_respellings, product_respellings,    quantization_respellings,
        sampling_respellings,
    };
    if (node->op.kind == OP_CALL) {
        inline_body(sweep->fitting, node);
        return true;
    }
    if (node->body_count || node_has_trait(node, OP_IMPURE) || node->op.kind == OP_CONSTANT)
        return false;
    bool may_respell = !is_spelled || node->op.kind == OP_CAST_LIKE; /* whose second operand may be the misfit */
    for (size_t i = 0; i < COUNT_OF(lists) && may_respell; i++)
        if (respell(sweep, node, lists[i]))
            return true;
    return use_expansion(sweep->fitting, node) || (!is_spelled && respell(sweep, node, type_respellings));
}

/* An expansion is not written while its call is, but a local function is. */
static bool holds_misfit(Arena *scratch, const Node *node)
{
    for (int i = 0; i < node->body_count && !node->composite; i++)
        FOR_EACH_NODE (inner, node->bodies[i])
            if (!target_allows(scratch, inner) || holds_misfit(scratch, inner))
                return true;
    return false;
}

/* Says whether |node| was replaced. One that the user wants kept is not. */
static bool fit_node(Sweep *sweep, Node *node)
{
    Arena *arena = sweep->fitting->arena;
    arena_clear(sweep->scratch);
    const char *type = target_spell_node(sweep->scratch, node);
    bool is_function = node->op.kind == OP_CALL && node->op.call.may_inline;
    if (type && target_allows_tensors(node) && !(is_function && holds_misfit(sweep->scratch, node))) {
        node->type = type;
        if (node->op.kind == OP_OPAQUE && strchr(type, '.'))
            VECTOR_PUSH(arena, &sweep->foreign, node);
        return false;
    }
    Lineage lineage = {ancestor_of(sweep, node), lineage_of(sweep, node)->generation + 1};
    uint32_t first_new = sweep->fitting->model->node_count;
    const Node *before = node->previous;
    bool is_kept = node->pinned && node->has_effect;
    if (is_kept || lineage.generation > MAX_GENERATIONS || !replace_node(sweep, node, type != NULL))
        return false;
    for (Node *made = node->previous; made != before; made = made->previous)
        if (made->id >= first_new)
            *lineage_of(sweep, made) = lineage;
    if (lineage.ancestor == node && node->source)
        VECTOR_PUSH(arena, &sweep->replaced, node);
    sweep->fitting->result->converted = sweep->fitting->has_changed = true;
    node_remove(node);
    return true;
}

/* The bodies of a node are swept while it is inferred, when the facts that hold in them are known. */
static void sweep_graph(void *context, Graph *graph)
{
    Sweep *sweep = context;
    for (Node *node = graph->first; node != graph->result;) {
        const Node *before = node->previous;
        analysis_infer_node(sweep->fitting->analysis, node);
        if (fit_node(sweep, node))
            node = before ? before->next : graph->first;
        else
            node = node->next;
    }
}

static void report_empty_tensors(Fitting *fitting, const Nodes *nodes)
{
    bool is_listed[OP_COUNT] = {0};
    for (size_t i = 0; i < nodes->count; i++) {
        OpKind kind = nodes->items[i]->op.kind;
        if (!is_listed[kind])
            VECTOR_PUSH(fitting->result_arena, &fitting->result->unmatched_when_empty, (int)kind);
        is_listed[kind] = true;
    }
    fitting_note(fitting, "the result may fail or differ where an empty tensor reaches %s, first at '%s': %s",
                 list_node_types(fitting->arena, nodes), node_label(nodes->items[0]),
                 fitting->model->read_as.format == fitting->model->target.format
                     ? "in this opset a 0 in a Reshape's target is no size"
                     : "the formats differ on a 0 in a Reshape's target");
}

static Sweep sweep_model(Fitting *fitting)
{
    Sweep sweep = {fitting, arena_create(fitting->arena)};
    Analysis *analysis = fitting_analyze(fitting);
    analysis->visit_body = sweep_graph;
    analysis->context = &sweep;
    sweep_graph(&sweep, fitting->model->graph);
    analysis->visit_body = NULL;
    analysis->context = NULL;
    arena_destroy(sweep.scratch);
    if (sweep.unmatched_when_empty.count)
        report_empty_tensors(fitting, &sweep.unmatched_when_empty);
    return sweep;
}

void fit_operators(Fitting *fitting)
{
    sweep_model(fitting);
}

Status fit_opset(Fitting *fitting)
{
    Sweep sweep = sweep_model(fitting);
    if (sweep.replaced.count)
        fitting_note(fitting, "written anew for opset %d: %s", fitting->goal.opset,
                     list_node_types(fitting->arena, &sweep.replaced));
    if (sweep.foreign.count)
        fitting_note(fitting, "left as they are, since no opset has them: %s",
                     list_node_types(fitting->arena, &sweep.foreign));
    return STATUS_OK;
}
