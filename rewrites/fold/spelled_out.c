/* Operators that an exporter spelled out although the model's opset has them. Each use removes nodes. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"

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

static Outcome fuse_gelu(Rewriter *rw, Node *root)
{
    for (int i = 0; i < 2; i++) {
        const Node *inner = producer_of_kind(node_input(root, i), OP_MUL);
        Value *x =
            inner ? gelu_input((Value *[]){node_input(inner, 0), node_input(inner, 1), node_input(root, 1 - i)}) : NULL;
        if (x && have_same_shape(rw, x, root->outputs[0]))
            return replace_if_cheaper(rw, draft(rw, &(Op){.kind = OP_GELU}, OPERANDS(x)));
    }
    return OUTCOME_DECLINED;
}

const Rule rule_fuse_gelu = {
    .name = "fuse-gelu",
    .summary = "Turns GELU spelled with Erf into Gelu, where the opset has it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_MUL},
    .apply = fuse_gelu,
};

/* x, if |value| is the mean of x along its last axis, which it keeps. */
static Value *row_mean_input(const Value *value)
{
    const Node *mean = producer_of_kind(value, OP_REDUCE_MEAN);
    Integers axes;
    if (!mean || !mean->op.reduce.keepdims || !has_shape(value) ||
        !constant_integers(node_input(mean, REDUCE_AXES), &axes))
        return NULL;
    return axes.count == 1 && (axes.items[0] == -1 || axes.items[0] == value->meta.rank - 1)
               ? node_input(mean, REDUCE_X)
               : NULL;
}

static const Value *squared_input(const Value *value)
{
    const Node *product = producer_of_kind(value, OP_MUL);
    if (product && node_input(product, 0) == node_input(product, 1))
        return node_input(product, 0);
    const Node *power = producer_of_kind(value, OP_POW);
    return power && is_filled_with(node_input(power, POW_EXPONENT), 2) ? node_input(power, POW_BASE) : NULL;
}

/* Whether |value| is sqrt(mean(x * x) + epsilon) along the last axis. */
static bool is_root_mean_square(const Value *value, const Value *x, double *epsilon)
{
    const Node *square_root = producer_of_kind(value, OP_SQRT);
    const Node *sum = square_root ? producer_of_kind(node_input(square_root, 0), OP_ADD) : NULL;
    for (int i = 0; sum && i < 2; i++)
        if (constant_number(node_input(sum, i), epsilon) && squared_input(row_mean_input(node_input(sum, 1 - i))) == x)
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

/* x, if |node| divides x by its root mean square. */
static Value *rms_normalized_input(const Node *node, double *epsilon)
{
    if (node->op.kind == OP_DIV)
        return is_root_mean_square(node_input(node, 1), node_input(node, 0), epsilon) ? node_input(node, 0) : NULL;
    for (int i = 0; i < 2; i++)
        if (is_root_mean_square(inverted_input(node_input(node, 1 - i)), node_input(node, i), epsilon))
            return node_input(node, i);
    return NULL;
}

/* The scale starts as ones; fuse-affine then folds the model's own scale and bias into it. */
static Outcome fuse_normalization(Rewriter *rw, Node *root)
{
    double epsilon = 0;
    Value *x = rms_normalized_input(root, &epsilon);
    if (!x || x->meta.dtype != DTYPE_F32 || !have_same_shape(rw, x, root->outputs[0]) || x->meta.rank == 0)
        return OUTCOME_DECLINED;
    Op op = {.kind = OP_RMS_NORM, .norm = {.axis = -1, .epsilon = (float)epsilon}};
    const Node *centring = producer_of_kind(x, OP_SUB);
    if (centring && !centring->op.broadcast.anchored &&
        row_mean_input(node_input(centring, 1)) == node_input(centring, 0)) {
        op.kind = OP_LAYER_NORM;
        x = node_input(centring, 0);
    }
    Dim width = dim_simplify(rewriter_dims(rw), root->outputs[0]->meta.dims[root->outputs[0]->meta.rank - 1]);
    if (!dim_is_constant(width) || width.offset < 1 || width.offset > UINT16_MAX)
        return decline(rw, "the rows have no fixed width");
    Tensor ones = tensor_allocate(rewriter_scratch(rw), DTYPE_F32, &width.offset, 1);
    for (int64_t i = 0; i < width.offset; i++)
        tensor_set_float(&ones, i, 1);
    return replace_if_cheaper(rw, draft(rw, &op, OPERANDS(x, draft_copied_constant(rw, &ones))));
}

const Rule rule_fuse_normalization = {
    .name = "fuse-normalization",
    .summary = "Turns a spelled-out layer or RMS normalization into that operator, where the opset has it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_DIV, OP_MUL},
    .apply = fuse_normalization,
};
