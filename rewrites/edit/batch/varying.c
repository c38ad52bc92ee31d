/* Which values depend on the samples' data. This is settled before any node is mapped, since a Loop must know it of
 * the values that it carries. */
#include "rewrites/edit/batch/mapping.h"

bool value_varies(Mapping *m, const Value *value)
{
    return value && (mapped_value(m, value)->varies || mapped_value(m, value)->batched);
}

/* Says whether the mark is new. */
static bool mark(Mapping *m, const Value *value, bool is_varying)
{
    bool is_new = value && is_varying && !value_varies(m, value);
    if (is_new)
        mapped_value(m, value)->varies = true;
    return is_new;
}

bool reads_varying(Mapping *m, const Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (value_varies(m, node_input(node, i)))
            return true;
    for (int i = 0; i < node->body_count; i++)
        for (const Node *inner = node->bodies[i]->first; inner; inner = inner->next)
            if (reads_varying(m, inner))
                return true;
    return false;
}

int loop_carried_count(const Node *loop)
{
    return (int)loop->bodies[0]->inputs.count - LOOP_CARRIED;
}

bool is_plain_loop(const Node *node)
{
    int carried = loop_carried_count(node);
    bool has_initial_values = carried == 0 || node->input_count >= LOOP_CARRIED + carried;
    return carried >= 0 && has_initial_values && node->output_count >= carried &&
           graph_output_count(node->bodies[0]) > node->output_count;
}

static void mark_loop(Mapping *m, const Node *node)
{
    Graph *body = node->bodies[0];
    Value **carried = body->inputs.items + LOOP_CARRIED;
    for (int i = 0; i < loop_carried_count(node); i++)
        mark(m, carried[i], value_varies(m, node_input(node, LOOP_CARRIED + i)));
    for (bool changed = true; changed;) {
        mark_varying(m, body);
        changed = false;
        for (int i = 0; i < loop_carried_count(node); i++)
            changed |= mark(m, carried[i], value_varies(m, graph_output(body, i + 1)));
    }
    for (int i = 0; i < node->output_count; i++)
        mark(m, node->outputs[i],
             value_varies(m, i < loop_carried_count(node) ? carried[i] : graph_output(body, i + 1)));
}

static void mark_branches(Mapping *m, const Node *node)
{
    for (int branch = 0; branch < node->body_count; branch++) {
        mark_varying(m, node->bodies[branch]);
        for (int i = 0; i < node->output_count; i++)
            mark(m, node->outputs[i], value_varies(m, node_input(node->bodies[branch]->result, i)));
    }
}

static bool reads_varying_elements(Mapping *m, const Node *node)
{
    if (node->op.kind == OP_CAST_LIKE)
        return value_varies(m, node_input(node, CAST_LIKE_X));
    return !node_has_trait(node, OP_MEASURES) && reads_varying(m, node);
}

void mark_varying(Mapping *m, Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        if (node->op.kind == OP_IF)
            mark_branches(m, node);
        else if (node->op.kind == OP_LOOP && is_plain_loop(node))
            mark_loop(m, node);
        else if (reads_varying_elements(m, node))
            for (int i = 0; i < node->output_count; i++)
                mark(m, node->outputs[i], true);
    }
}
