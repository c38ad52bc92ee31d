#include "rewrites/shared/reduction.h"

static bool is_arg(const Node *node)
{
    return node->op.kind == OP_ARG_MAX || node->op.kind == OP_ARG_MIN;
}

bool is_reduction(const Node *node)
{
    return node && (node_has_trait(node, OP_REDUCES) || is_arg(node)) && has_shape(node_input(node, 0));
}

bool keeps_reduced_dims(const Node *node)
{
    return is_arg(node) ? node->op.arg.keepdims : node->op.reduce.keepdims;
}

bool read_reduced_axes(const Node *node, bool *reduced)
{
    int rank = node_input(node, REDUCE_X)->meta.rank;
    Integers axes = {0};
    if (is_arg(node))
        axes = (Integers){1, {node->op.arg.axis}};
    else if (node_input(node, REDUCE_AXES) && !constant_integers(node_input(node, REDUCE_AXES), &axes))
        return false;
    if (axes.count == 0 && node->op.reduce.noop_with_empty_axes)
        return false;
    for (int i = 0; i < rank; i++)
        reduced[i] = axes.count == 0;
    for (int i = 0; i < axes.count; i++) {
        if (!resolve_axis(&axes.items[i], rank))
            return false;
        reduced[axes.items[i]] = true;
    }
    return true;
}

Value *draft_reduction(Rewriter *rw, Node *node, Value *x, const Integers *axes, bool keepdims)
{
    Op op = node->op;
    if (is_arg(node)) {
        op.arg.axis = axes->items[0];
        op.arg.keepdims = keepdims;
        return draft_successor(rw, &op, OPERANDS(x), node);
    }
    op.reduce = (ReduceParams){.keepdims = keepdims};
    return draft_successor(rw, &op, OPERANDS(x, draft_vector(rw, axes->items, axes->count)), node);
}
