#include "rewrites/shared/spellings.h"

#include <math.h>

#include "rewrites/shared/match.h"
#include "rewrites/shared/reduction.h"

enum {
    GELU_FACTORS = 3
};

/* Whether |value| is one number that is |number| to the precision of its type. */
static bool is_about(const Value *value, double number)
{
    double own = 0;
    double precision = value && dtype_size(value->meta.dtype) < 4 ? 1e-3 : 1e-6;
    return constant_number(value, &own) && fabs(own - number) <= precision * fabs(number);
}

/* x, if |value| is the result of a node of that kind on x and |number|. */
static Value *operand_beside(const Value *value, OpKind kind, double number)
{
    const Node *node = producer_of_kind(value, kind);
    if (!node || node->input_count != 2)
        return NULL;
    if (is_about(node_input(node, 1), number))
        return node_input(node, 0);
    return node_has_trait(node, OP_COMMUTATIVE) && is_about(node_input(node, 0), number) ? node_input(node, 1) : NULL;
}

/* x, if |value| is 1 + erf(x / sqrt(2)). */
static Value *gelu_gate_input(const Value *value)
{
    const Node *erf = producer_of_kind(operand_beside(value, OP_ADD, 1), OP_ERF);
    if (!erf)
        return NULL;
    Value *x = operand_beside(node_input(erf, 0), OP_DIV, M_SQRT2);
    return x ? x : operand_beside(node_input(erf, 0), OP_MUL, M_SQRT1_2);
}

/* x, if the factors are x, 0.5 and the gate of x in any order. */
static Value *gelu_input(Value *const *factors)
{
    for (int gate = 0; gate < GELU_FACTORS; gate++) {
        Value *x = gelu_gate_input(factors[gate]);
        const Value *first = factors[(gate + 1) % GELU_FACTORS];
        const Value *second = factors[(gate + 2) % GELU_FACTORS];
        if (x && ((first == x && is_about(second, 0.5)) || (second == x && is_about(first, 0.5))))
            return x;
    }
    return NULL;
}

Value *spelled_gelu_input(const Node *product)
{
    for (int i = 0; i < 2; i++) {
        const Node *inner = producer_of_kind(node_input(product, i), OP_MUL);
        if (!inner)
            continue;
        Value *x = gelu_input((Value *[]){node_input(inner, 0), node_input(inner, 1), node_input(product, 1 - i)});
        if (x)
            return x;
    }
    return NULL;
}

/* x, if |value| is the mean of x along all the axes from |first| on, which it keeps. */
static Value *row_mean_input(const Value *value, int first)
{
    const Node *mean = producer_of_kind(value, OP_REDUCE_MEAN);
    bool reduced[MAX_RANK];
    if (!is_reduction(mean) || !mean->op.reduce.keepdims || !read_reduced_axes(mean, reduced))
        return NULL;
    Value *x = node_input(mean, REDUCE_X);
    for (int axis = 0; axis < x->meta.rank; axis++)
        if (reduced[axis] != (axis >= first))
            return NULL;
    return x;
}

static const Value *squared_input(const Value *value)
{
    const Node *product = producer_of_kind(value, OP_MUL);
    if (product && node_input(product, 0) == node_input(product, 1))
        return node_input(product, 0);
    const Node *power = producer_of_kind(value, OP_POW);
    return power && is_filled_with(node_input(power, POW_EXPONENT), 2) ? node_input(power, POW_BASE) : NULL;
}

/* Whether |value| is sqrt(mean(x * x) + epsilon) along the axes from |first| on. */
static bool is_root_mean_square(const Value *value, const Value *x, int first, double *epsilon)
{
    const Node *square_root = producer_of_kind(value, OP_SQRT);
    const Node *sum = square_root ? producer_of_kind(node_input(square_root, 0), OP_ADD) : NULL;
    for (int i = 0; sum && i < 2; i++)
        if (constant_number(node_input(sum, i), epsilon) &&
            squared_input(row_mean_input(node_input(sum, 1 - i), first)) == x)
            return *epsilon > 0;
    return false;
}

/* d, if |value| is 1 / d. */
static const Value *inverted_input(const Value *value)
{
    const Node *node = producer_of(value);
    if (node && node->op.kind == OP_RECIPROCAL)
        return node_input(node, 0);
    return node && node->op.kind == OP_DIV && is_filled_with(node_input(node, 0), 1) ? node_input(node, 1) : NULL;
}

Value *rms_normalized_input(const Node *node, int first, double *epsilon)
{
    if (node->op.kind == OP_DIV)
        return is_root_mean_square(node_input(node, 1), node_input(node, 0), first, epsilon) ? node_input(node, 0)
                                                                                             : NULL;
    for (int i = 0; i < 2; i++)
        if (is_root_mean_square(inverted_input(node_input(node, 1 - i)), node_input(node, i), first, epsilon))
            return node_input(node, i);
    return NULL;
}

Value *centred_input(const Value *value, int first)
{
    const Node *centring = producer_of_kind(value, OP_SUB);
    if (!centring || centring->op.broadcast.anchored)
        return NULL;
    return row_mean_input(node_input(centring, 1), first) == node_input(centring, 0) ? node_input(centring, 0) : NULL;
}
