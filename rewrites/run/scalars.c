#include "rewrites/run/scalars.h"

#include <math.h>

#include "exec/exec.h"
#include "rewrites/shared/match.h"

enum {
    MAX_SCALAR_NODES = 16,
    MAX_SCALAR_OPERANDS = 2,
    MAX_SCALAR_BYTES = 16,
};

#define LARGEST_MODERATE_FACTOR 0x1p24

static bool read_contents(Specializer *s, const Value *value, Tensor *result)
{
    Dim element = dim_simplify(s->analysis->dims, value->meta.contents[0]);
    int64_t ones[MAX_RANK];
    for (int axis = 0; axis < value->meta.rank; axis++)
        ones[axis] = 1;
    *result = tensor_allocate(s->scratch, value->meta.dtype, ones, value->meta.rank);
    tensor_set_int(result, 0, element.offset);
    return dim_is_constant(element);
}

/* |budget| is how many more nodes it may run. */
static bool evaluate(Specializer *s, const Value *value, int *budget, Tensor *result)
{
    if (!has_shape(value) || meta_constant_count(&value->meta) != 1 || !dtype_is_computable(value->meta.dtype))
        return false;
    if (value->constant) {
        *result = *value->constant;
        return !value->overwritten;
    }
    if (value->meta.contents)
        return read_contents(s, value, result);
    const Node *node = value->producer;
    if (!node_may_be_specialized(node) || node->input_count > MAX_SCALAR_OPERANDS || --*budget < 0)
        return false;
    if (!node_has_trait(node, OP_ELEMENTWISE | OP_BROADCASTING | OP_VIEW))
        return false;
    int count = node->input_count;
    Tensor operands[MAX_SCALAR_OPERANDS];
    for (int i = 0; i < count; i++) {
        if (!evaluate(s, node_input(node, i), budget, &operands[i]))
            return false;
    }
    Diag ignored;
    return exec_evaluate(s->scratch, &ignored, &node->op, operands, count, result, 1, MAX_SCALAR_BYTES) == STATUS_OK;
}

bool known_scalar(Specializer *s, const Value *value, double *number)
{
    int budget = MAX_SCALAR_NODES;
    Tensor scalar;
    if (!evaluate(s, value, &budget, &scalar))
        return false;
    *number = tensor_get_float(&scalar, 0);
    return true;
}

Value *scaled_operand(Specializer *s, const Node *node, double *factor)
{
    OpKind kind = node->op.kind;
    if (kind == OP_SCALE && node->op.scale.bias == 0) {
        *factor = node->op.scale.factor;
        return node_input(node, 0);
    }
    for (int index = 0; (kind == OP_MUL || kind == OP_DIV) && index < (kind == OP_MUL ? 2 : 1); index++) {
        Value *x = node_input(node, index);
        const Value *scalar = node_input(node, 1 - index);
        double number;
        if (has_shape(x) && known_scalar(s, scalar, &number) && scalar->meta.rank <= x->meta.rank && number != 0) {
            *factor = kind == OP_MUL ? number : 1 / number;
            return x;
        }
    }
    return NULL;
}

bool is_moderate_factor(double factor)
{
    return fabs(factor) <= LARGEST_MODERATE_FACTOR && fabs(factor) >= 1 / LARGEST_MODERATE_FACTOR;
}
