#include "rewrites/run/specializer.h"

#include "passes/rewriter.h"

void specializer_analyze(Specializer *s)
{
    if (!s->is_edited)
        return;
    specializer_remove_unread(s);
    if (s->analysis)
        arena_destroy(s->analysis->arena);
    s->analysis = analysis_create(arena_create(s->model->arena), s->model, (AnalysisOptions){.learn_facts = true});
    /* The second round has the facts that later nodes gave. */
    analysis_run(s->analysis);
    s->never_runs = false;
    FOR_EACH_NODE (node, s->model->graph)
        s->never_runs |= !analysis_infer_node(s->analysis, node);
    s->is_edited = false;
}

bool node_may_be_specialized(const Node *node)
{
    return node && node->op.kind != OP_RESULT && node_is_replaceable(node);
}

Node *specializer_add_node(Specializer *s, Node *before, const Node *ancestor, const Op *op, Value *const *inputs,
                           int input_count, int output_count)
{
    Node *node = node_create(before, op, inputs, input_count, output_count);
    node->name = node_label(ancestor);
    node->inlined_from = ancestor->inlined_from;
    for (int i = 0; i < output_count; i++)
        node_add_output(node, i, arena_printf(s->model->arena, "%s#%u", node->name, s->model->value_count));
    if (s->analysis)
        (void)analysis_infer_draft(s->analysis, node);
    s->is_edited = true;
    return node;
}

Value *specializer_add_constant(Specializer *s, const Tensor *tensor)
{
    Value *value = graph_add_literal(s->model->graph, arena_copy(s->model->arena, tensor, sizeof *tensor));
    if (s->analysis)
        analysis_describe_constant(s->analysis, value);
    return value;
}

/* A loop that makes no trip takes the type of a stacked output from what its body declares. */
static Value *declare_like(Specializer *s, Node *before, Value *value, const Value *like)
{
    Node *copy = node_create(before, &(Op){.kind = OP_IDENTITY}, &value, 1, 1);
    Value *result = node_add_output(copy, 0, like->name);
    result->declared = like->declared;
    if (s->analysis)
        (void)analysis_infer_draft(s->analysis, copy);
    return result;
}

void specializer_replace(Specializer *s, Value *from, Value *to)
{
    while (from->uses) {
        Node *reader = from->uses->node;
        int index = use_index(from->uses);
        bool leaves_body = reader->op.kind == OP_RESULT && reader->graph->owner;
        node_set_input(reader, index, leaves_body && from->declared ? declare_like(s, reader, to, from) : to);
    }
    s->is_edited = true;
}

Node *sole_specializable_reader(const Value *value)
{
    Node *reader = value && value->use_count == 1 ? value->uses->node : NULL;
    return reader && node_may_be_specialized(reader) && reader->graph == value->graph ? reader : NULL;
}

/* Random nodes stay, since namesakes take turns at one stream. */
static bool is_needed(const Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->uses)
            return true;
    return node->has_effect || node_has_trait(node, OP_DRAWS);
}

static bool remove_unread(Graph *graph)
{
    bool removed = false;
    for (Node *node = graph->result->previous; node; node = node->previous) {
        if (!is_needed(node)) {
            node_remove(node);
            removed = true;
            continue;
        }
        for (int i = 0; i < node->body_count; i++)
            removed |= remove_unread(node->bodies[i]);
    }
    return removed;
}

void specializer_remove_unread(Specializer *s)
{
    s->is_edited |= remove_unread(s->model->graph);
}
