/* Inlining a body, and finding out whether one can ever be taken. */
#include "passes/state.h"

enum {
    LOOKAHEAD = 256 /* nodes after an If that are searched for a failure */
};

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

typedef struct SavedMeta {
    Value *value;
    Meta meta;
} SavedMeta;

typedef struct Trial {
    Arena *arena;
    VECTOR(SavedMeta) saved;
} Trial;

static void save_meta(Trial *trial, Value *value)
{
    if (value)
        VECTOR_PUSH(trial->arena, &trial->saved, (SavedMeta){value, value->meta});
}

static void save_metas(void *context, Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        save_meta(context, node->outputs[i]);
    for (int i = 0; i < node->body_count; i++)
        for (size_t j = 0; j < node->bodies[i]->inputs.count; j++)
            save_meta(context, node->bodies[i]->inputs.items[j]);
}

/* Infers |node| in a way that can be undone. */
static bool can_run(Rewriter *rw, Trial *trial, Node *node)
{
    save_metas(trial, node);
    for (int i = 0; i < node->body_count; i++)
        graph_walk(node->bodies[i], save_metas, trial);
    return analysis_infer_node(rw->analysis, node);
}

static bool trial_fails(Rewriter *rw, Trial *trial, const Graph *branch)
{
    Node *root = rw->root;
    FOR_EACH_NODE (node, branch)
        if (!can_run(rw, trial, node))
            return true;
    for (int i = 0; i < root->output_count && i < graph_output_count(branch); i++) {
        save_meta(trial, root->outputs[i]);
        if (root->outputs[i] && graph_output(branch, i))
            root->outputs[i]->meta = graph_output(branch, i)->meta;
    }
    for (Node *node = root->next; node->next && trial->saved.count < LOOKAHEAD; node = node->next)
        if (!can_run(rw, trial, node))
            return true;
    return false;
}

bool branch_leads_to_failure(Rewriter *rw, int branch)
{
    Analysis *analysis = rw->analysis;
    void (*visit_body)(void *, Graph *) = analysis->visit_body;
    analysis->visit_body = NULL;
    dim_scope_enter(analysis->dims);

    Trial trial = {.arena = rw->scratch};
    bool fails = trial_fails(rw, &trial, rw->root->bodies[branch]);
    for (size_t i = trial.saved.count; i-- > 0;)
        trial.saved.items[i].value->meta = trial.saved.items[i].meta;

    dim_scope_leave(analysis->dims);
    analysis->visit_body = visit_body;
    return fails;
}
