/* Puts the nodes of a body that is sure to run in the place of its owner, where a plan can fuse them. */
#include "rewrites/run/specializer.h"

static void note_drawing(void *context, Node *node)
{
    *(bool *)context |= node_has_trait(node, OP_DRAWS);
}

/* A random node's stream is named after the output that it leaves its body through. */
static bool draws_numbers(Graph *body)
{
    bool draws = false;
    graph_walk(body, note_drawing, &draws);
    return draws;
}

static bool can_inline(const Node *owner, Graph *body, int argument_count)
{
    if (!node_may_be_specialized(owner) || body->inputs.count != (size_t)argument_count ||
        graph_output_count(body) != owner->output_count)
        return false;
    for (int i = 0; i < argument_count; i++)
        if (!node_input(owner, i) && body->inputs.items[i]->uses)
            return false;
    for (int i = 0; i < owner->output_count; i++)
        if (owner->outputs[i] && (!graph_output(body, i) || graph_output(body, i)->overwritten))
            return false;
    return !draws_numbers(body);
}

/* Nodes that were inlined into the body before already lead to a former node of it. */
static void note_owner(Node *node, Node *owner)
{
    while (node->inlined_from && node->inlined_from != owner)
        node = node->inlined_from;
    node->inlined_from = owner;
}

static void inline_body(Specializer *s, Node *owner, Graph *body)
{
    Graph *graph = owner->graph;
    for (size_t i = 0; i < body->inputs.count; i++) {
        const Value *input = body->inputs.items[i];
        while (input->uses)
            node_set_input(input->uses->node, use_index(input->uses), node_input(owner, (int)i));
    }
    for (size_t i = 0; i < body->constants.count; i++) {
        body->constants.items[i]->graph = graph;
        VECTOR_PUSH(s->model->arena, &graph->constants, body->constants.items[i]);
    }
    while (body->first != body->result) {
        note_owner(body->first, owner);
        node_move(body->first, owner);
    }
    for (int i = 0; i < owner->output_count; i++)
        if (owner->outputs[i])
            specializer_replace(s, owner->outputs[i], graph_output(body, i));
    node_remove(owner);
    s->is_edited = true;
}

/* Innermost first. |choose| gives the body to inline, or NULL. */
static void inline_within(Specializer *s, Graph *graph, Graph *(*choose)(const Node *node))
{
    for (Node *node = graph->first; node->next; node = node->next) {
        for (int i = 0; i < node->body_count; i++)
            inline_within(s, node->bodies[i], choose);
        Graph *body = choose(node);
        if (body)
            inline_body(s, node, body);
    }
}

static Graph *called_body(const Node *node)
{
    bool is_call = node->op.kind == OP_CALL && node->body_count == 1;
    return is_call && can_inline(node, node->bodies[0], node->input_count) ? node->bodies[0] : NULL;
}

static Graph *decided_branch(const Node *node)
{
    const Value *condition = node->op.kind == OP_IF && node->body_count == 2 ? node_input(node, IF_CONDITION) : NULL;
    if (!condition || !condition->meta.contents || meta_constant_count(&condition->meta) != 1 ||
        !dim_is_constant(condition->meta.contents[0]))
        return NULL;
    Graph *branch = node->bodies[dim_is(condition->meta.contents[0], 0) ? 1 : 0];
    return can_inline(node, branch, 0) ? branch : NULL;
}

void inline_calls(Specializer *s)
{
    inline_within(s, s->model->graph, called_body);
}

void inline_decided_branches(Specializer *s)
{
    inline_within(s, s->model->graph, decided_branch);
}
