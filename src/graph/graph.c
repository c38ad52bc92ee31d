#include "graph/graph.h"

/* Room between the orders of neighbours, so that most insertions renumber nothing. */
#define ORDER_STEP ((uint64_t)1 << 32)

static Node *allocate_node(Model *model, const Op *op)
{
    Node *node = ARENA_NEW(model->arena, Node);
    node->op = *op;
    node->name = "";
    node->type = op_name(op->kind);
    node->id = model->node_count++;
    return node;
}

static Graph *create_graph(Model *model, Node *owner)
{
    Graph *graph = ARENA_NEW(model->arena, Graph);
    graph->model = model;
    graph->owner = owner;
    graph->first = graph->result = allocate_node(model, &(Op){.kind = OP_RESULT});
    graph->result->graph = graph;
    graph->result->order = UINT64_MAX;
    return graph;
}

Model *model_create(Arena *arena, Target read_as, const char *path)
{
    Model *model = ARENA_NEW(arena, Model);
    *model = (Model){
        .arena = arena, .read_as = read_as, .target = read_as, .path = arena_strdup(arena, path), .description = ""};
    model->graph = create_graph(model, NULL);
    return model;
}

Graph *node_add_body(Node *owner)
{
    Model *model = owner->graph->model;
    Graph **bodies = ARENA_ARRAY(model->arena, Graph *, owner->body_count + 1);
    for (int i = 0; i < owner->body_count; i++)
        bodies[i] = owner->bodies[i];
    Graph *body = create_graph(model, owner);
    bodies[owner->body_count++] = body;
    owner->bodies = bodies;
    return body;
}

static Value *create_value(Graph *graph, ValueKind kind, const char *name, const Tensor *constant)
{
    Value *value = ARENA_NEW(graph->model->arena, Value);
    *value = (Value){.name = name, .kind = kind, .graph = graph, .constant = constant};
    value->id = graph->model->value_count++;
    return value;
}

Value *graph_add_input(Graph *graph, const char *name)
{
    Value *value = create_value(graph, VALUE_INPUT, name, NULL);
    VECTOR_PUSH(graph->model->arena, &graph->inputs, value);
    return value;
}

Value *graph_add_constant(Graph *graph, const char *name, const Tensor *tensor)
{
    Value *value = create_value(graph, VALUE_CONSTANT, name, tensor);
    VECTOR_PUSH(graph->model->arena, &graph->constants, value);
    return value;
}

Value *graph_add_literal(Graph *graph, const Tensor *tensor)
{
    return create_value(graph, VALUE_LITERAL, NULL, tensor);
}

void node_set_input(Node *node, int index, Value *value)
{
    Use *use = &node->inputs[index];
    node->settled_version = 0;
    if (use->value) {
        *(use->previous ? &use->previous->next : &use->value->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
        use->value->use_count--;
    }
    *use = (Use){.value = value, .node = node};
    if (value) {
        use->next = value->uses;
        if (use->next)
            use->next->previous = use;
        value->uses = use;
        value->use_count++;
    }
}

static void release_inputs(Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        node_set_input(node, i, NULL);
}

static void set_inputs(Node *node, Value *const *inputs, int count)
{
    Use *uses = ARENA_ARRAY(node->graph->model->arena, Use, count);
    release_inputs(node);
    node->inputs = uses;
    node->input_count = count;
    for (int i = 0; i < count; i++)
        node_set_input(node, i, inputs[i]);
}

void graph_set_outputs(Graph *graph, Value *const *outputs, int count)
{
    set_inputs(graph->result, outputs, count);
}

/* Gives |node| an order between its neighbours'. When they leave no room, a run of successors is spread out; the run
 * grows until it is sparse, which keeps the amortized cost logarithmic. */
static void assign_order(Node *node)
{
    uint64_t low = node->previous ? node->previous->order : 0;
    uint64_t count = 1;
    Node *end = node->next;
    while (end->next && end->order - low <= (count + 1) * (count + 1)) {
        end = end->next;
        count++;
    }
    uint64_t step = (end->order - low) / (count + 1);
    if (step > ORDER_STEP)
        step = ORDER_STEP;
    for (; node != end; node = node->next)
        node->order = low += step;
}

static void link_node(Node *node, Node *before)
{
    node->graph = before->graph;
    node->next = before;
    node->previous = before->previous;
    *(node->previous ? &node->previous->next : &node->graph->first) = node;
    before->previous = node;
    assign_order(node);
}

/* Leaves node->next as it was, so that a walk can go on from a removed node. */
static void unlink_node(Node *node)
{
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    node->next->previous = node->previous;
    node->graph = NULL;
}

Node *node_create(Node *before, const Op *op, Value *const *inputs, int input_count, int output_count)
{
    Model *model = before->graph->model;
    Node *node = allocate_node(model, op);
    node->outputs = ARENA_ARRAY(model->arena, Value *, output_count);
    node->output_count = output_count;
    link_node(node, before);
    set_inputs(node, inputs, input_count);
    return node;
}

Value *node_add_output(Node *node, int index, const char *name)
{
    Value *value = create_value(node->graph, VALUE_RESULT, name, NULL);
    value->producer = node;
    node->outputs[index] = value;
    return value;
}

void value_store_meta(Value *value, Meta meta)
{
    if (meta_identical(&value->meta, &meta))
        return;
    value->meta = meta;
    if (value->producer)
        value->producer->settled_version = 0;
    FOR_EACH_USE (use, value)
        use->node->settled_version = 0;
}

void node_move(Node *node, Node *before)
{
    unlink_node(node);
    link_node(node, before);
    node->settled_version = 0;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->graph = node->graph;
}

void node_remove(Node *node)
{
    for (int i = 0; i < node->body_count; i++) {
        Graph *body = node->bodies[i];
        while (body->first != body->result)
            node_remove(body->first);
        release_inputs(body->result);
    }
    release_inputs(node);
    unlink_node(node);
}

const Tensor *model_int_tensor(Model *model, DType dtype, int rank, const int64_t *items, int count)
{
    Tensor *tensor = ARENA_NEW(model->arena, Tensor);
    *tensor = tensor_describe(dtype, &(int64_t){count}, rank);
    tensor->data = arena_alloc(model->arena, (size_t)count, (size_t)dtype_size(dtype));
    for (int i = 0; i < count; i++)
        tensor_set_int(tensor, i, items[i]);
    return tensor;
}

bool value_is_visible(const Value *value, const Node *node)
{
    if (value->kind == VALUE_LITERAL)
        return true;
    while (node && node->graph != value->graph)
        node = node->graph->owner;
    if (!node || !value->producer)
        return node != NULL;
    return value->producer->graph && value->producer->order < node->order;
}

const char *node_label(const Node *node)
{
    const Value *output = node_output(node, 0);
    return node->name[0] || !output ? node->name : output->name;
}

void graph_walk(Graph *graph, void (*visit)(void *context, Node *node), void *context)
{
    FOR_EACH_NODE (node, graph) {
        visit(context, node);
        for (int i = 0; i < node->body_count; i++)
            graph_walk(node->bodies[i], visit, context);
    }
}

void graph_walk_values(Graph *graph, void (*visit)(void *context, Value *value), void *context)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        visit(context, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->constants.count; i++)
        visit(context, graph->constants.items[i]);
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->body_count; i++)
            graph_walk_values(node->bodies[i], visit, context);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] && node->outputs[i]->name)
                visit(context, node->outputs[i]);
    }
}
