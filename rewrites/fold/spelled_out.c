/* Operators that an exporter spelled out although the model's opset has them. Each use removes nodes. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/reduction.h"

enum {
    GELU_FACTORS = 3,
    FIRST_SPATIAL_AXIS = 2,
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

/* x, if |node| divides x by its root mean square. */
static Value *rms_normalized_input(const Node *node, int first, double *epsilon)
{
    if (node->op.kind == OP_DIV)
        return is_root_mean_square(node_input(node, 1), node_input(node, 0), first, epsilon) ? node_input(node, 0)
                                                                                             : NULL;
    for (int i = 0; i < 2; i++)
        if (is_root_mean_square(inverted_input(node_input(node, 1 - i)), node_input(node, i), first, epsilon))
            return node_input(node, i);
    return NULL;
}

/* x, if |value| is x less its mean along the axes from |first| on. */
static Value *centred_input(const Value *value, int first)
{
    const Node *centring = producer_of_kind(value, OP_SUB);
    if (!centring || centring->op.broadcast.anchored)
        return NULL;
    return row_mean_input(node_input(centring, 1), first) == node_input(centring, 0) ? node_input(centring, 0) : NULL;
}

static bool is_modest(Dim dim)
{
    return dim_is_constant(dim) && dim.offset >= 1 && dim.offset <= UINT16_MAX;
}

static Value *draft_filled(Rewriter *rw, Dim length, double number)
{
    Tensor vector = tensor_allocate(rewriter_scratch(rw), DTYPE_F32, &length.offset, 1);
    for (int64_t i = 0; i < length.offset; i++)
        tensor_set_float(&vector, i, number);
    return draft_copied_constant(rw, &vector);
}

/* The scale starts as ones, and the model's own scale and bias are folded into it later. */
static Outcome fuse_row_norm(Rewriter *rw, const Node *root, Value *x, double epsilon)
{
    int last = x->meta.rank - 1;
    Value *uncentred = centred_input(x, last);
    Op op = {.kind = uncentred ? OP_LAYER_NORM : OP_RMS_NORM, .norm = {.axis = -1, .epsilon = (float)epsilon}};
    Dim width = shape_of(rw, root->outputs[0]).dims[last];
    if (!is_modest(width))
        return decline(rw, "the rows have no fixed width");
    return replace_if_cheaper(rw, draft(rw, &op, OPERANDS(uncentred ? uncentred : x, draft_filled(rw, width, 1))));
}

/* Rows of a fixed width are a layer normalization, which runtimes recognize even where the opset lacks it. */
static Outcome fuse_instance_norm(Rewriter *rw, const Node *root, const Value *centred, double epsilon)
{
    Value *x = centred_input(centred, FIRST_SPATIAL_AXIS);
    Shape shape = shape_of(rw, root->outputs[0]);
    if (!x || !is_modest(shape.dims[1]) || (shape.rank == 3 && dim_is_constant(shape.dims[2])))
        return OUTCOME_DECLINED;
    for (int axis = FIRST_SPATIAL_AXIS; axis < shape.rank; axis++)
        if (!dim_is_at_least(rw, shape.dims[axis], 1))
            return decline(rw, "ONNX Runtime crashes on normalizing empty channels");
    Op op = {.kind = OP_INSTANCE_NORM, .norm = {.epsilon = (float)epsilon}};
    Value *scale = draft_filled(rw, shape.dims[1], 1);
    return replace_if_cheaper(rw, draft(rw, &op, OPERANDS(x, scale, draft_filled(rw, shape.dims[1], 0))));
}

/* A scale that is no constant takes the place of the ones. */
static Outcome adopt_scale(Rewriter *rw, const Node *root)
{
    for (int i = 0; i < 2 && root->op.kind == OP_MUL; i++) {
        Node *norm = sole_producer(node_input(root, i));
        Value *scale = node_input(root, 1 - i);
        if (!norm || (norm->op.kind != OP_LAYER_NORM && norm->op.kind != OP_RMS_NORM) || scale->constant ||
            node_input(norm, NORM_BIAS) || norm->op.norm.flat_weights)
            continue;
        const Value *ones = node_input(norm, NORM_SCALE);
        if (is_filled_with(ones, 1) && have_same_shape(rw, ones, scale) && ones->meta.dtype == scale->meta.dtype)
            return replace(rw, draft_successor(rw, &norm->op, OPERANDS(node_input(norm, NORM_X), scale), norm));
    }
    return OUTCOME_DECLINED;
}

static Outcome fuse_normalization(Rewriter *rw, Node *root)
{
    const Value *y = root->outputs[0];
    if (!has_shape(y) || y->meta.dtype != DTYPE_F32 || y->meta.rank == 0 || root->op.broadcast.anchored)
        return OUTCOME_DECLINED;
    double epsilon = 0;
    Value *x = rms_normalized_input(root, y->meta.rank - 1, &epsilon);
    if (have_same_shape(rw, x, y) && fuse_row_norm(rw, root, x, epsilon) == OUTCOME_FIRED)
        return OUTCOME_FIRED;
    x = y->meta.rank > FIRST_SPATIAL_AXIS ? rms_normalized_input(root, FIRST_SPATIAL_AXIS, &epsilon) : NULL;
    return have_same_shape(rw, x, y) ? fuse_instance_norm(rw, root, x, epsilon) : adopt_scale(rw, root);
}

const Rule rule_fuse_normalization = {
    .name = "fuse-normalization",
    .summary = "Turns a spelled-out layer, RMS or instance normalization into that operator, where the opset has it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_DIV, OP_MUL},
    .apply = fuse_normalization,
};
