#include "rewrites/shared/scaling.h"

#include <math.h>

#include "rewrites/shared/match.h"

enum {
    GELU_DEPTH = 3 /* from its last product back to its Erf or Tanh */
};

#define LARGEST_FACTOR 0x1p20

static bool comes_from_gate(const Value *value, int depth)
{
    const Node *node = value->producer;
    if (!node || depth == 0)
        return false;
    if (node->op.kind == OP_ERF || node->op.kind == OP_TANH)
        return depth < GELU_DEPTH;
    bool is_arithmetic = node->op.kind == OP_MUL || node->op.kind == OP_ADD;
    return is_arithmetic &&
           (comes_from_gate(node_input(node, 0), depth - 1) || comes_from_gate(node_input(node, 1), depth - 1));
}

bool read_scaling(const Node *node, Scaling *scaling)
{
    if (!node || (node->op.kind != OP_MUL && node->op.kind != OP_DIV) || node->op.broadcast.anchored)
        return false;
    int index = node->op.kind == OP_DIV || node_input(node, 1)->constant;
    *scaling =
        (Scaling){node_input(node, 1 - index), node_input(node, index)->constant, index, node->op.kind == OP_DIV};
    const Tensor *factors = scaling->factors;
    if (!factors || (factors->dtype != DTYPE_F32 && factors->dtype != DTYPE_F64) || tensor_count(factors) == 0)
        return false;
    for (int64_t i = 0; i < tensor_count(factors); i++) {
        double magnitude = fabs(tensor_get_float(factors, i));
        if (!(magnitude >= 1 / LARGEST_FACTOR && magnitude <= LARGEST_FACTOR))
            return false;
    }
    return !(scaling_factor(scaling, 0) == 0.5 && comes_from_gate(scaling->x, GELU_DEPTH));
}

bool read_uniform_scaling(const Node *node, Scaling *scaling)
{
    for (int i = 0; node && i < node->input_count && i < 2; i++) {
        const Tensor *constant = node_input(node, i) ? node_input(node, i)->constant : NULL;
        if (constant && tensor_count(constant) != 1)
            return false;
    }
    return read_scaling(node, scaling);
}

double scaling_factor(const Scaling *scaling, int64_t index)
{
    double factor = tensor_get_float(scaling->factors, index);
    return scaling->divides ? 1 / factor : factor;
}
