/* Puts the nodes of a body in the place of its owner. */
#include "passes/state.h"

static void move_constants(Rewriter *rw, Graph *body)
{
    Graph *main_graph = rw->model->graph;
    for (size_t i = 0; i < body->constants.count; i++) {
        Value *constant = body->constants.items[i];
        constant->graph = main_graph;
        value_notes(rw, constant)->moved = true;
        value_notes(rw, constant)->known_as_unique = false;
        VECTOR_PUSH(rw->model->arena, &main_graph->constants, constant);
    }
    body->constants.count = 0;
}

static void move_nodes(Rewriter *rw, Graph *body)
{
    Node *const before_first = rw->root->previous;
    while (body->first != body->result) {
        Node *node = body->first;
        node_move(node, rw->root);
        node->rule = rw->rule->name;
        node_notes(rw, node)->moved = true;
        for (int i = 0; i < node->output_count; i++) {
            if (node->outputs[i]) {
                value_notes(rw, node->outputs[i])->moved = true;
                value_notes(rw, node->outputs[i])->known_as_unique = false;
            }
        }
    }
    /* The sweep goes back to take them in order. */
    rw->cursor = before_first ? before_first->next : rw->root->graph->first;
}

static bool can_inline(const Rewriter *rw, const Graph *body)
{
    const Node *root = rw->root;
    if (graph_output_count(body) < root->output_count || !node_is_read(root))
        return false;
    for (size_t i = 0; i < body->inputs.count; i++)
        if (!node_input(root, (int)i) && body->inputs.items[i]->use_count > 0)
            return false;
    for (int i = 0; i < root->output_count; i++) {
        Value *value = graph_output(body, i);
        if (root->outputs[i] && (!value || value->overwritten || !can_spell(rw, &(Op){.kind = OP_IDENTITY}, &value, 1)))
            return false;
    }
    return true;
}

Outcome replace_with_body(Rewriter *rw, Graph *body)
{
    Node *root = rw->root;
    if (!can_inline(rw, body))
        return decline(rw, "its results cannot be handed over");
    for (size_t i = 0; i < body->inputs.count; i++) {
        const Value *input = body->inputs.items[i];
        while (input->uses)
            set_operand(rw, input->uses->node, use_index(input->uses), node_input(root, (int)i));
    }
    move_constants(rw, body);
    move_nodes(rw, body);

    Value **results = ARENA_ARRAY(rw->scratch, Value *, root->output_count);
    for (int i = 0; i < root->output_count; i++)
        results[i] = graph_output(body, i);
    /* No constant is new, so the budget has no say, and past this point there is no way back. */
    int64_t budget = rw->growth_budget;
    rw->growth_budget = INT64_MAX;
    Outcome outcome = replace_values(rw, root->outputs, results, root->output_count, DEMAND_NOTHING);
    rw->growth_budget = budget;
    return outcome;
}
