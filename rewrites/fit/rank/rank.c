/* --max-rank. New nodes are built beside the old ones, and take their place only once every node has been lowered. */
#include "op/rounding.h"
#include "rewrites/fit/rank/lowering.h"
#include "rewrites/shared/rewiring.h"

typedef void Lower(Lowering *l);

static Lower *const lowerings[OP_COUNT] = {
    [OP_RESHAPE] = lower_reshape,
    [OP_TRANSPOSE] = lower_transpose,
    [OP_SHAPE] = lower_measure,
    [OP_SIZE] = lower_measure,
    [OP_CONSTANT_OF_SHAPE] = lower_fill,
    [OP_EXPAND] = lower_expand,
    [OP_TILE] = lower_tile,
    [OP_PAD] = lower_pad,
    [OP_SLICE] = lower_slice,
    [OP_CAST_LIKE] = lower_elementwise,
    [OP_DROPOUT] = lower_elementwise,
    [OP_DYNAMIC_QUANTIZE] = lower_elementwise,
    [OP_MATMUL] = lower_matmul,
    [OP_MATMUL_INTEGER] = lower_matmul,
    [OP_EINSUM] = lower_einsum,
    [OP_ARG_MAX] = lower_along_axis,
    [OP_ARG_MIN] = lower_along_axis,
    [OP_TOP_K] = lower_along_axis,
    [OP_CUM_SUM] = lower_along_axis,
    [OP_CUM_PROD] = lower_along_axis,
    [OP_SOFTMAX] = lower_along_axis,
    [OP_LOG_SOFTMAX] = lower_along_axis,
    [OP_HARDMAX] = lower_along_axis,
    [OP_LP_NORM] = lower_along_axis,
    [OP_LAYER_NORM] = lower_along_axis,
    [OP_RMS_NORM] = lower_along_axis,
    [OP_BATCH_NORM] = lower_channels,
    [OP_INSTANCE_NORM] = lower_channels,
    [OP_GROUP_NORM] = lower_channels,
    [OP_GLOBAL_AVERAGE_POOL] = lower_channels,
    [OP_GLOBAL_MAX_POOL] = lower_channels,
    [OP_QUANTIZE] = lower_quantization,
    [OP_DEQUANTIZE] = lower_quantization,
    [OP_CONCAT] = lower_concat,
    [OP_STACK] = lower_concat,
    [OP_SPLIT] = lower_split,
    [OP_GATHER] = lower_gather,
    [OP_GATHER_ELEMENTS] = lower_by_elements,
    [OP_SCATTER_ELEMENTS] = lower_by_elements,
    [OP_GATHER_ND] = lower_by_coordinates,
    [OP_SCATTER_ND] = lower_by_coordinates,
    [OP_ONE_HOT] = lower_one_hot,
};

static Lower *lowering_of(OpKind kind)
{
    if (lowerings[kind])
        return lowerings[kind];
    if (op_has_trait(kind, OP_VIEW))
        return lower_view;
    if (op_has_trait(kind, OP_ELEMENTWISE))
        return lower_elementwise;
    if (op_has_trait(kind, OP_BROADCASTING))
        return lower_broadcast;
    if (op_has_trait(kind, OP_MAPS_MATRICES))
        return lower_matrices;
    return op_has_trait(kind, OP_REDUCES) ? lower_reduce : NULL;
}

/* Where inference finds no rank, as behind an unknown operator, the file may declare one. */
static int rank_of(const Value *value)
{
    if (value && value->meta.ranked)
        return value->meta.rank;
    bool is_declared = value && value->declared && value->producer && value->producer->op.kind == OP_OPAQUE;
    return is_declared ? value->declared->rank : 0;
}

static int higher(int a, int b)
{
    return a > b ? a : b;
}

static int highest_in_interface(const Graph *graph)
{
    int highest = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        highest = higher(highest, rank_of(graph->inputs.items[i]));
    for (int i = 0; i < graph_output_count(graph); i++)
        highest = higher(highest, rank_of(graph_output(graph, i)));
    return highest;
}

/* Inference may leave these ranks open, since a run without trips can give another. */
static int highest_stacked(const Node *loop)
{
    const Graph *body = loop->bodies[0];
    int highest = 0;
    for (int i = higher(loop->input_count - LOOP_CARRIED, 0); 1 + i < graph_output_count(body); i++)
        if (node_output(loop, i))
            highest = higher(highest, rank_of(graph_output(body, 1 + i)) + 1);
    return highest;
}

static bool keeps_bodies_as_read(const Node *node)
{
    return node->op.kind == OP_CALL || node->op.kind == OP_OPAQUE;
}

/* Counts the bodies that cannot be lowered too, except an expansion, which is not written. */
static int highest_rank(const Node *node)
{
    int highest = node->op.kind == OP_LOOP ? highest_stacked(node) : 0;
    for (int i = 0; i < node->input_count; i++)
        highest = higher(highest, rank_of(node_input(node, i)));
    for (int i = 0; i < node->output_count; i++)
        highest = higher(highest, rank_of(node->outputs[i]));
    if (node->op.kind == OP_CALL && !node->op.call.may_inline)
        return highest;
    for (int i = 0; i < node->body_count; i++) {
        highest = higher(highest, highest_in_interface(node->bodies[i]));
        if (keeps_bodies_as_read(node))
            FOR_EACH_NODE (inner, node->bodies[i])
                highest = higher(highest, highest_rank(inner));
    }
    return highest;
}

static bool is_plain_tensor(const Value *value)
{
    return !value || (value->meta.kind == TYPE_TENSOR && value->meta.ranked && !value->overwritten);
}

static bool can_lower(const Node *node)
{
    bool can = lowering_of(node->op.kind) && !node->has_effect && node_output(node, 0);
    const Value *x = node_input(node, 0);
    bool needs_no_rank = node->op.kind == OP_RESHAPE && x->meta.kind == TYPE_TENSOR && !x->overwritten && !rank_of(x);
    for (int i = needs_no_rank ? 1 : 0; i < node->input_count; i++)
        can &= is_plain_tensor(node_input(node, i));
    for (int i = 0; i < node->output_count; i++)
        can &= is_plain_tensor(node->outputs[i]);
    return can;
}

static bool may_round_differently(const Node *node)
{
    return !op_never_rounds(&node->op) && !node_has_trait(node, OP_ELEMENTWISE | OP_BROADCASTING | OP_READS_SHAPE);
}

typedef struct Pass {
    Lowering lowering;
    uint32_t first_new_node;
    Nodes lowered;
    Nodes blockers;
} Pass;

static void lower_node(Pass *pass, Node *node)
{
    Lowering *l = &pass->lowering;
    l->root = node;
    l->failed = node->op.kind == OP_CONSTANT ? !node->outputs[0]->constant : !can_lower(node);
    if (!l->failed && node->op.kind != OP_CONSTANT)
        lowering_of(node->op.kind)(l);
    Nodes *list = l->failed ? &pass->blockers : &pass->lowered;
    VECTOR_PUSH(l->arena, list, node);
}

static bool is_written_as_read(const Graph *graph)
{
    for (; graph->owner; graph = graph->owner->graph)
        if (keeps_bodies_as_read(graph->owner))
            return true;
    return false;
}

/* Runs inside the inference of a body, so that the facts of that body hold. */
static void lower_graph(void *context, Graph *graph)
{
    Pass *pass = context;
    FOR_EACH_NODE (node, graph) {
        if (node->id >= pass->first_new_node)
            continue;
        analysis_infer_node(pass->lowering.fitting->analysis, node);
        if (highest_rank(node) > pass->lowering.max_rank && !is_written_as_read(graph))
            lower_node(pass, node);
    }
}

static void remove_unread_new_nodes(const Pass *pass, Graph *graph)
{
    for (Node *node = graph->result->previous; node; node = node->previous) {
        bool is_needed = node->id < pass->first_new_node || node_is_read(node);
        for (int i = 0; i < node->body_count; i++)
            remove_unread_new_nodes(pass, node->bodies[i]);
        if (!is_needed)
            node_remove(node);
    }
}

/* Lets the node before |identity| make its output, so that the value keeps its name. */
static void skip_identity(const Pass *pass, Node *identity)
{
    Value *view = node_input(identity, 0);
    Node *maker = view->producer;
    if (!maker || maker->id < pass->first_new_node || maker->graph != identity->graph || view->use_count > 1 ||
        !view->created)
        return;
    replace_output(maker, view, identity->outputs[0]);
    if (!maker->name[0])
        maker->name = identity->name;
    node_remove(identity);
}

static void commit(Pass *pass)
{
    Lowering *l = &pass->lowering;
    for (size_t i = 0; i < l->takeovers.count; i++) {
        Takeover takeover = l->takeovers.items[i];
        if (takeover.value == takeover.value->producer->outputs[0])
            takeover.node->name = takeover.value->producer->name;
        takeover.value->created = false;
        replace_output(takeover.node, takeover.node->outputs[0], takeover.value);
    }
    for (size_t i = 0; i < pass->lowered.count; i++) {
        l->fitting->result->converted |= may_round_differently(pass->lowered.items[i]);
        node_remove(pass->lowered.items[i]);
    }
    remove_unread_new_nodes(pass, l->fitting->model->graph);
    for (size_t i = 0; i < l->takeovers.count; i++)
        if (l->takeovers.items[i].node->graph)
            skip_identity(pass, l->takeovers.items[i].node);
}

/* Lowers all nodes and returns none, or changes nothing and returns those that stand in the way. */
static Nodes try_lowering(Fitting *fitting)
{
    Model *model = fitting->model;
    Analysis *analysis = fitting_analyze(fitting);
    Arena *arena = fitting->arena;
    Pass pass = {{fitting, arena, analysis->dims, model->target.max_rank}, model->node_count};
    pass.lowering.held = ARENA_ARRAY(arena, Held *, model->value_count);
    analysis->visit_body = lower_graph;
    analysis->context = &pass;
    lower_graph(&pass, model->graph);
    analysis->visit_body = NULL;
    if (pass.blockers.count || highest_in_interface(model->graph) > model->target.max_rank)
        remove_unread_new_nodes(&pass, model->graph);
    else
        commit(&pass);
    return pass.blockers;
}

/* An operator that cannot be lowered may be made of some that can. Says whether one was taken apart. */
static bool expand_blockers(Fitting *fitting, const Nodes *blockers)
{
    bool expanded = false;
    for (size_t i = 0; i < blockers->count; i++)
        expanded |= !blockers->items[i]->has_effect && fitting_expand(fitting, blockers->items[i]);
    if (!expanded)
        return false;
    Target *target = &fitting->model->target;
    fitting->result->converted = true;
    target->max_rank = 0;
    fit_operators(fitting);
    target->max_rank = fitting->goal.max_rank;
    return true;
}

static bool merge_around_bodies(Fitting *fitting, const Nodes *blockers)
{
    bool merged = false;
    for (size_t i = 0; i < blockers->count; i++)
        merged |= merge_at_boundaries(fitting, blockers->items[i]);
    return merged;
}

static void print_high_value(Text *text, const char *role, const Value *value, int max_rank)
{
    if (rank_of(value) > max_rank)
        text_printf(text, "%s%s '%s'", text->length ? ", " : "", role, value->name);
}

static Status refuse(Fitting *fitting, const Nodes *blockers)
{
    const Graph *graph = fitting->model->graph;
    int max_rank = fitting->goal.max_rank;
    int nearest = highest_in_interface(graph);
    for (size_t i = 0; i < blockers->count; i++)
        nearest = higher(nearest, highest_rank(blockers->items[i]));
    Text obstacles = {.arena = fitting->arena};
    text_append(&obstacles, list_node_types(fitting->arena, blockers));
    for (size_t i = 0; i < graph->inputs.count; i++)
        print_high_value(&obstacles, "input", graph->inputs.items[i], max_rank);
    for (int i = 0; i < graph_output_count(graph); i++)
        print_high_value(&obstacles, "output", graph_output(graph, i), max_rank);
    return FAIL(fitting->diag, STATUS_UNSUPPORTED,
                "%s: the nearest rank that works is --max-rank %d, because these cannot be lowered to %d: %s",
                fitting->model->path, nearest, max_rank, text_string(&obstacles));
}

static void find_unranked(void *context, Node *node)
{
    const Value **found = context;
    for (int i = 0; !*found && i < node->output_count && !is_written_as_read(node->graph); i++) {
        const Value *value = node->outputs[i];
        if (value && value->uses && !value->meta.ranked && value->meta.kind != TYPE_SEQUENCE && !rank_of(value))
            *found = value;
    }
}

Status fit_rank(Fitting *fitting)
{
    Nodes blockers = try_lowering(fitting);
    while (expand_blockers(fitting, &blockers) || merge_around_bodies(fitting, &blockers))
        blockers = try_lowering(fitting);
    if (blockers.count || highest_in_interface(fitting->model->graph) > fitting->goal.max_rank)
        return refuse(fitting, &blockers);
    const Value *unranked = NULL;
    graph_walk(fitting->model->graph, find_unranked, (void *)&unranked);
    if (unranked)
        fitting_note(fitting, "tensors whose rank only a run tells, such as '%s', were left as they are",
                     unranked->name);
    return STATUS_OK;
}
