#include "graph/clone.h"

/* Gives |copy|, which is new and unread, all that |value| has beside its place in the graph. */
static void mirror(Value **copies, Value *copy, const Value *value)
{
    Value place = *copy;
    *copy = *value;
    copy->graph = place.graph;
    copy->producer = place.producer;
    copy->uses = NULL;
    copy->use_count = 0;
    copies[value->id] = copy;
}

static Value **copy_operands(Value **copies, Graph *graph, const Node *node)
{
    Value **operands = ARENA_ARRAY(graph->model->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node_input(node, i);
        if (value && !copies[value->id])
            mirror(copies, graph_add_literal(graph, value->constant), value);
        operands[i] = value ? copies[value->id] : NULL;
    }
    return operands;
}

static void copy_graph(Value **copies, Graph *copy, const Graph *graph);

static void copy_node(Value **copies, Graph *graph, const Node *node)
{
    Value **operands = copy_operands(copies, graph, node);
    Node *copy = node_create(graph->result, &node->op, operands, node->input_count, node->output_count);
    copy->id = node->id;
    copy->name = node->name;
    copy->type = node->type;
    copy->attribute_hash = node->attribute_hash;
    copy->attribute_count = node->attribute_count;
    copy->pinned = node->pinned;
    copy->has_effect = node->has_effect;
    copy->implicit = node->implicit;
    copy->source = node->source;
    copy->composite = node->composite;
    for (int i = 0; i < node->body_count; i++)
        copy_graph(copies, node_add_body(copy), node->bodies[i]);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            mirror(copies, node_add_output(copy, i, NULL), node->outputs[i]);
}

static void copy_graph(Value **copies, Graph *copy, const Graph *graph)
{
    copy->source = graph->source;
    copy->result->id = graph->result->id;
    for (size_t i = 0; i < graph->inputs.count; i++)
        mirror(copies, graph_add_input(copy, NULL), graph->inputs.items[i]);
    for (size_t i = 0; i < graph->constants.count; i++)
        if (graph->constants.items[i]->uses)
            mirror(copies, graph_add_constant(copy, NULL, NULL), graph->constants.items[i]);
    FOR_EACH_NODE (node, graph)
        copy_node(copies, copy, node);
    graph_set_outputs(copy, copy_operands(copies, copy, graph->result), graph_output_count(graph));
}

Model *model_clone(Arena *arena, const Model *model)
{
    Model *clone = model_create(arena, model->read_as, model->path);
    Graph *graph = clone->graph;
    copy_graph(ARENA_ARRAY(arena, Value *, model->value_count), graph, model->graph);
    *clone = *model;
    clone->arena = arena;
    clone->graph = graph;
    return clone;
}
