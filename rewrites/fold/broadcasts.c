/* Tensors that are expanded by hand for an operator that broadcasts anyway. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/shape_vector.h"

/* PRelu only ever broadcasts its slope. */
static bool broadcasts_freely(const Node *node)
{
    return node_has_trait(node, OP_BROADCASTING) && !node->op.broadcast.anchored && node->op.kind != OP_PRELU;
}

/* What |value| is the expansion of, or NULL. */
static Value *unexpanded(Rewriter *rw, const Value *value)
{
    const Node *node = producer_of(value);
    if (node && node->op.kind == OP_EXPAND)
        return node_input(node, EXPAND_X);
    if (node && node_has_trait(node, OP_VIEW) && has_shape(value)) {
        Shape shape = shape_of(rw, value);
        return extends_to(rw, node_input(node, EXPAND_X), &shape) ? node_input(node, EXPAND_X) : NULL;
    }
    const Tensor *fill = node && node->op.kind == OP_CONSTANT_OF_SHAPE ? uniform_fill(value) : NULL;
    if (!fill)
        return NULL;
    Tensor scalar = {.dtype = fill->dtype, .data = fill->data};
    return draft_copied_constant(rw, &scalar);
}

/* Terminates because each use leaves an Expand or a view with a reader less. */
static Outcome drop_expand(Rewriter *rw, Node *root)
{
    bool is_expand = root->op.kind == OP_EXPAND && !root->op.expand.minus_one_keeps;
    int candidates = broadcasts_freely(root) ? root->input_count : is_expand;
    for (int i = 0; i < candidates; i++) {
        Value *small = unexpanded(rw, node_input(root, i));
        if (!small)
            continue;
        Value **operands = copy_operands(rw, root, 0);
        operands[i] = small;
        Value *y = draft_successor(rw, &root->op, operands, root->input_count, root);
        if (have_same_shape(rw, y, root->outputs[0]))
            return replace(rw, y);
    }
    return OUTCOME_DECLINED;
}

const Rule rule_drop_expand = {
    .name = "drop-expand",
    .summary = "Skips an Expand, a fill or leading dims of 1 that the reader's broadcast makes needless",
    .stage = STAGE_LATE,
    .root_traits = OP_BROADCASTING,
    .root_kinds = {OP_EXPAND},
    .apply = drop_expand,
};

static bool are_scalars_apart_from(const Node *node, int index)
{
    int rank = node_input(node, index)->meta.rank;
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (i != index && operand && (meta_constant_count(&operand->meta) != 1 || operand->meta.rank > rank))
            return false;
    }
    return true;
}

/* An Expand may drop every element, and what traps on one of them must not meet it. */
static bool may_fail_on_elements(const Node *node)
{
    OpKind kind = node->op.kind;
    bool divides = op_has_trait(kind, OP_DIVIDES) || kind == OP_POW;
    return divides && !dtype_is_float(node->outputs[0]->meta.dtype);
}

/* The operator then works on the small tensor, and the next one may need no Expand at all.
 * Terminates because each use moves an Expand towards the outputs. */
static Outcome sink_expand(Rewriter *rw, Node *root)
{
    int candidates = broadcasts_freely(root) ? root->input_count : node_has_trait(root, OP_ELEMENTWISE);
    for (int i = 0; i < candidates && !may_fail_on_elements(root); i++) {
        Node *expand = sole_producer_of_kind(node_input(root, i), OP_EXPAND);
        if (!expand || expand->op.expand.minus_one_keeps || !has_shape(expand->outputs[0]) ||
            !are_scalars_apart_from(root, i))
            continue;
        Value **operands = copy_operands(rw, root, 0);
        operands[i] = node_input(expand, EXPAND_X);
        Value *small = draft_successor(rw, &root->op, operands, root->input_count, root);
        if (small)
            return replace(rw, draft(rw, &expand->op, OPERANDS(small, node_input(expand, EXPAND_SHAPE))));
    }
    return OUTCOME_DECLINED;
}

const Rule rule_sink_expand = {
    .name = "sink-expand",
    .summary = "Applies an elementwise operator before an Expand instead of after it",
    .stage = STAGE_LATE,
    .root_traits = OP_ELEMENTWISE | OP_BROADCASTING,
    .apply = sink_expand,
};

/* Terminates because each use removes a node. */
static Outcome fold_fill(Rewriter *rw, Node *root)
{
    int candidates = broadcasts_freely(root) ? root->input_count : node_has_trait(root, OP_ELEMENTWISE);
    for (int i = 0; i < candidates; i++) {
        const Node *filling = producer_of_kind(node_input(root, i), OP_CONSTANT_OF_SHAPE);
        if (!filling || !has_shape(filling->outputs[0]) || !are_scalars_apart_from(root, i))
            continue;
        Value **operands = copy_operands(rw, root, 0);
        operands[i] = node_input(filling, FILL_VALUE);
        const Value *result = draft_evaluated(rw, &root->op, operands, root->input_count);
        if (!result)
            continue;
        Tensor fill = {.dtype = result->constant->dtype, .rank = 1, .dims = {1}, .data = result->constant->data};
        return replace(rw,
                       draft(rw, &filling->op, OPERANDS(node_input(filling, FILL_SHAPE), draft_constant(rw, &fill))));
    }
    return OUTCOME_DECLINED;
}

const Rule rule_fold_fill = {
    .name = "fold-fill",
    .summary = "Applies an elementwise operator to the value of a ConstantOfShape instead of its result",
    .root_traits = OP_ELEMENTWISE | OP_BROADCASTING,
    .apply = fold_fill,
};

static Outcome refill(Rewriter *rw, Node *root)
{
    const Value *y = node_output(root, 0);
    const Tensor *fill = has_shape(y) && only_first_output_is_read(root) ? uniform_fill(y) : NULL;
    if (!fill)
        return OUTCOME_DECLINED;
    Shape shape = shape_of(rw, y);
    Tensor element = {.dtype = fill->dtype, .rank = 1, .dims = {1}, .data = fill->data};
    Value *dims = draft_shape_vector(rw, DTYPE_I64, &shape, REUSE_SHARED);
    return replace_if_cheaper(
        rw, draft(rw, &(Op){.kind = OP_CONSTANT_OF_SHAPE}, OPERANDS(dims, draft_copied_constant(rw, &element))));
}

const Rule rule_refill = {
    .name = "refill",
    .summary = "Makes a tensor of one value in its final shape, instead of reshaping, slicing or expanding it",
    .stage = STAGE_LATE,
    .root_traits = OP_VIEW | OP_MOVES,
    .apply = refill,
};
