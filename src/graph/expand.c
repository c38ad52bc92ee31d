#include "graph/expand.h"

typedef struct GraphExpander {
    Expander base;
    Graph *graph;
    Namer namer;
} GraphExpander;

static const char *next_name(const Expander *e)
{
    const Namer *namer = &((const GraphExpander *)e)->namer;
    return namer->next(namer->context);
}

static Value **add_node(Expander *e, const Op *op, Value *const *inputs, int input_count, int output_count)
{
    Node *node = node_create(((GraphExpander *)e)->graph->result, op, inputs, input_count, output_count);
    for (int i = 0; i < output_count; i++)
        node_add_output(node, i, next_name(e));
    return node->outputs;
}

static Value *add_literal(Expander *e, const Tensor *tensor)
{
    return graph_add_literal(((GraphExpander *)e)->graph, tensor);
}

static Value *add_choice(Expander *e, Value *condition, Branch *const branches[2], Value *const *values)
{
    Value *result = APPLY(e, PLAIN(OP_IF), condition);
    for (int i = 0; i < 2; i++) {
        GraphExpander inner = *(GraphExpander *)e;
        inner.graph = node_add_body(result->producer);
        graph_set_outputs(inner.graph, (Value *[]){branches[i](&inner.base, values)}, 1);
    }
    return result;
}

Expander *expander_create(Arena *scratch, Graph *graph, Namer namer)
{
    static const ExpanderSink sink = {add_node, add_literal, add_choice};
    GraphExpander *expander = ARENA_NEW(scratch, GraphExpander);
    *expander = (GraphExpander){{.arena = graph->model->arena, .sink = &sink}, graph, namer};
    return &expander->base;
}

Expander *call_open_body(Arena *scratch, Node *call, Namer namer)
{
    Graph *body = node_add_body(call);
    Expander *e = expander_create(scratch, body, namer);
    e->input_count = call->input_count;
    e->output_count = call->output_count;
    e->inputs = ARENA_ARRAY(scratch, Value *, e->input_count);
    e->known = ARENA_ARRAY(scratch, KnownOperand, e->input_count);
    e->outputs = ARENA_ARRAY(scratch, Value *, e->output_count);
    for (int i = 0; i < e->input_count; i++) {
        Value *input = graph_add_input(body, next_name(e));
        const Value *operand = node_input(call, i);
        e->inputs[i] = operand ? input : NULL;
        if (operand)
            e->known[i] = (KnownOperand){operand->meta.dtype, operand->meta.ranked ? operand->meta.rank : -1};
    }
    return e;
}

/* A body has a result even for an output that is absent. */
void call_close_body(Expander *e)
{
    for (int i = 0; i < e->output_count; i++)
        if (!e->outputs[i])
            e->outputs[i] = APPLY(e, PLAIN(OP_IDENTITY), literal_number(e, DTYPE_F32, 0));
    graph_set_outputs(((GraphExpander *)e)->graph, e->outputs, e->output_count);
}

static void remove_unread_nodes(Graph *graph)
{
    for (Node *node = graph->result->previous; node; node = node->previous) {
        bool is_read = false;
        for (int i = 0; i < node->output_count; i++)
            is_read |= node->outputs[i]->uses != NULL;
        if (!is_read)
            node_remove(node);
    }
}

bool call_expand(Arena *scratch, Node *call, const Composite *composite, Namer namer)
{
    Expander *e = call_open_body(scratch, call, namer);
    e->op = composite->op;
    e->attributes = composite->attributes;
    e->is_read = ARENA_ARRAY(scratch, bool, e->attributes.count);
    bool is_covered = composite->expansion->build(e);
    for (size_t i = 0; i < e->attributes.count; i++)
        is_covered &= e->is_read[i] || composite->ignores_unread;
    for (int i = 0; i < e->output_count; i++) {
        if (call->outputs[i])
            is_covered &= e->outputs[i] != NULL;
        else
            e->outputs[i] = NULL;
    }
    if (!is_covered) {
        call->body_count = 0;
        return false;
    }
    call_close_body(e);
    remove_unread_nodes(call->bodies[0]);
    call->composite = composite;
    return true;
}

bool node_is_in_expansion(const Node *node)
{
    for (const Node *owner = node->graph->owner; owner; owner = owner->graph->owner)
        if (owner->composite)
            return true;
    return false;
}
