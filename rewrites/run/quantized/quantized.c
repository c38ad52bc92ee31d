/* Runs the float operators of a quantized model on its 8-bit levels, and joins integer products with what scales them.
 * The results are those of the float operators but for rounding, which can choose the next level. */
#include "rewrites/run/quantized/levels.h"

static void specialize_product(Specializer *s, Node *node)
{
    switch (node->op.kind) {
    case OP_MATMUL:
    case OP_GEMM:
    case OP_CONV:
        specialize_float_product(s, node);
        break;
    case OP_MATMUL_INTEGER:
    case OP_CONV_INTEGER:
    case OP_QLINEAR_MATMUL:
    case OP_QLINEAR_CONV:
        specialize_integer_product(s, node);
        break;
    case OP_MATMUL_NBITS:
    case OP_MATMUL_NBITS_INT8:
        specialize_packed_product(s, node);
        break;
    default:
        break;
    }
}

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
