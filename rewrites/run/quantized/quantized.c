/* Runs the float operators of a quantized model on its 8-bit levels, and joins integer products with what scales them.
 * The results are those of the float operators but for rounding, which can choose the next level. */
#include "rewrites/run/quantized/levels.h"

static void specialize_node(void *context, Node *node)
{
    /* A node that an earlier group took in has lost its readers. */
    if (!node_may_be_specialized(node) || !node_output(node, 0) || !node->outputs[0]->uses)
        return;
    if (node_has_trait(node, OP_CONTRACTS))
        specialize_product(context, node);
    else
        specialize_levelwise(context, node);
}

void specialize_quantized(Specializer *s)
{
    if (s->is_on_cpu)
        graph_walk(s->model->graph, specialize_node, s);
}
