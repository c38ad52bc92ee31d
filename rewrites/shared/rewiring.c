#include "rewrites/shared/rewiring.h"

bool is_returned(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (use->node->op.kind == OP_RESULT)
            return true;
    return false;
}

void redirect_readers(const Value *from, Value *to)
{
    while (from->uses)
        node_set_input(from->uses->node, use_index(from->uses), to);
}

void replace_output(Node *node, const Value *former, Value *value)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] == former)
            node->outputs[i] = value;
    value->producer = node;
}
