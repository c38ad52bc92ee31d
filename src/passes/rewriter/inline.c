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
}

/* How a body lines up with its owner. */
typedef struct Binding {
    Value *const *arguments; /* for each input of the body */
    int first_result;        /* the output of the body that is the owner's first */
    int first_stacked;       /* from this output on, the owner stacks what the body gives */
} Binding;

static const Op add_trip_axis = {.kind = OP_UNSQUEEZE};

static bool can_hand_over(Rewriter *rw, Value *value, bool is_stacked)
{
    if (!value || value->overwritten || !can_spell(rw, &(Op){.kind = OP_IDENTITY}, &value, 1))
        return false;
    return !is_stacked || (value->meta.ranked && value->meta.rank < MAX_RANK &&
                           can_spell(rw, &add_trip_axis, OPERANDS(value, draft_vector(rw, &(int64_t){0}, 1))));
}

static bool can_inline(Rewriter *rw, const Graph *body, Binding binding)
{
    const Node *root = rw->root;
    if (graph_output_count(body) < binding.first_result + root->output_count || !node_is_read(root))
        return false;
    for (size_t i = 0; i < body->inputs.count; i++)
        if (!binding.arguments[i] && body->inputs.items[i]->use_count > 0)
            return false;
    for (int i = 0; i < root->output_count; i++)
        if (root->outputs[i] &&
            !can_hand_over(rw, graph_output(body, binding.first_result + i), i >= binding.first_stacked))
            return false;
    return true;
}

static Outcome inline_body(Rewriter *rw, Graph *body, Binding binding)
{
    Node *root = rw->root;
    if (!can_inline(rw, body, binding))
        return decline(rw, "its results cannot be handed over");
    for (size_t i = 0; i < body->inputs.count; i++) {
        const Value *input = body->inputs.items[i];
        while (input->uses)
            set_operand(rw, input->uses->node, use_index(input->uses), binding.arguments[i]);
    }
    /* The root's outputs have their ranks already, whether those were known or not. */
    int highest_rank = rw->highest_rank;
    rw->highest_rank = MAX_RANK;
    move_constants(rw, body);
    Node *const before_first = root->previous;
    move_nodes(rw, body);

    Value **results = ARENA_ARRAY(rw->scratch, Value *, root->output_count);
    for (int i = 0; i < root->output_count; i++) {
        results[i] = graph_output(body, binding.first_result + i);
        if (i >= binding.first_stacked && root->outputs[i] && root->outputs[i]->use_count > 0)
            results[i] = draft(rw, &add_trip_axis, OPERANDS(results[i], draft_vector(rw, &(int64_t){0}, 1)));
    }
    /* The sweep goes back to take the nodes in order. */
    rw->cursor = before_first ? before_first->next : root->graph->first;
    /* No large constant is new, so the budget has no say, and past this point there is no way back. */
    int64_t budget = rw->growth_budget;
    rw->growth_budget = INT64_MAX;
    Outcome outcome = replace_values(rw, root->outputs, results, root->output_count, DEMAND_NOTHING);
    rw->growth_budget = budget;
    rw->highest_rank = highest_rank;
    return outcome;
}

Outcome replace_with_body(Rewriter *rw, Graph *body)
{
    Value **arguments = ARENA_ARRAY(rw->scratch, Value *, body->inputs.count);
    for (size_t i = 0; i < body->inputs.count; i++)
        arguments[i] = node_input(rw->root, (int)i);
    return inline_body(rw, body, (Binding){arguments, 0, rw->root->output_count});
}

Outcome replace_with_trip(Rewriter *rw, Value *const *arguments)
{
    return inline_body(rw, rw->root->bodies[0], (Binding){arguments, 1, rw->root->input_count - LOOP_CARRIED});
}
