/* Expansions cast freely, because they do not know their operands' types. */
#include "rewrites/run/building.h"

static void settle_cast(void *specializer, Node *node)
{
    Specializer *s = specializer;
    if ((node->op.kind != OP_CAST && node->op.kind != OP_CAST_LIKE) || !node_may_be_specialized(node))
        return;
    Value *x = node_input(node, 0);
    Value *y = node_output(node, 0);
    if (!x || !y || x->meta.kind != TYPE_TENSOR || !dtype_is_computable(y->meta.dtype))
        return;
    if (x->meta.dtype == y->meta.dtype)
        specializer_replace(s, y, x);
    else if (node->op.kind == OP_CAST_LIKE)
        replace_by(s, node, &(Op){OP_CAST, .cast = {y->meta.dtype}}, &x, 1);
}

/* Drops the casts that change nothing, and frees the others from the tensor that only gave their type. */
void settle_casts(Specializer *s)
{
    graph_walk(s->model->graph, settle_cast, s);
}
