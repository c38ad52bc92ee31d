#include "rewrites/fit/fitting.h"

/* Puts a node in the place of one output of |former|. */
static void take_over_output(Node *former, int index, Op op, Value *input)
{
    Node *node = node_create(former, &op, &input, 1, 1);
    node->outputs[0] = former->outputs[index];
    node->outputs[0]->producer = node;
}

/* ---- The ways to replace a node. Each is false, with the node still in place, when it does not apply. ---- */

static bool inline_body(Fitting *fitting, Node *call)
{
    (void)fitting;
    if (call->op.kind != OP_CALL)
        return false;
    Graph *body = call->bodies[0];
    for (size_t i = 0; i < body->inputs.count; i++)
        for (const Value *input = body->inputs.items[i]; input->uses;)
            node_set_input(input->uses->node, use_index(input->uses), node_input(call, (int)i));
    while (body->first != body->result)
        node_move(body->first, call);
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            take_over_output(call, i, PLAIN(OP_IDENTITY), graph_output(body, i));
    return true;
}

static bool use_expansion(Fitting *fitting, Node *node)
{
    Op op = node->op;
    Composite composite = {expansion_of_kind(op.kind), &op};
    if (!composite.expansion || !call_expand(fitting->arena, node, &composite, fitting_namer(fitting)))
        return false;
    node->op = PLAIN(OP_CALL);
    node->composite = NULL;
    return inline_body(fitting, node);
}

static bool cast_to_known_type(Fitting *fitting, Node *node)
{
    (void)fitting;
    DType dtype = node->op.kind == OP_CAST_LIKE ? node_input(node, CAST_LIKE_TARGET)->meta.dtype : DTYPE_UNKNOWN;
    if (dtype != DTYPE_UNKNOWN)
        take_over_output(node, 0, op_cast(dtype), node_input(node, CAST_LIKE_X));
    return dtype != DTYPE_UNKNOWN;
}

bool fitting_expand(Fitting *fitting, Node *node)
{
    if (!inline_body(fitting, node) && !use_expansion(fitting, node))
        return false;
    node_remove(node);
    return true;
}

/* Each must leave only simpler nodes, so that fitting ends. */
static bool (*const replacements[])(Fitting *fitting, Node *node) = {inline_body, use_expansion, cast_to_known_type};

/* Says whether a node was replaced. */
static bool fit_once(Fitting *fitting)
{
    fitting_analyze(fitting);
    Nodes misfits = fitting_find_misfits(fitting);
    bool changed = false;
    for (size_t i = 0; i < misfits.count; i++) {
        Node *node = misfits.items[i];
        for (size_t k = 0; node->graph && k < COUNT_OF(replacements); k++)
            if (replacements[k](fitting, node))
                node_remove(node);
        changed |= !node->graph;
    }
    return changed;
}

Status fit_operators(Fitting *fitting)
{
    while (fit_once(fitting))
        fitting->result->converted = true;
    return STATUS_OK;
}
