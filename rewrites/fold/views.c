/* Chains of views. Views keep the order of elements, so of a whole chain only the last shape matters. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/shape_vector.h"
#include "rewrites/shared/view_plan.h"

enum {
    LONGEST_CHAIN = 16
};

/* The values that hold the root's elements in order: its operand first, the start of the chain last. */
typedef struct Chain {
    Value *links[LONGEST_CHAIN];
    int count;
} Chain;

static Chain chain_before(Rewriter *rw, const Node *root)
{
    Chain chain = {.links = {node_input(root, 0)}, .count = 1};
    while (chain.count < LONGEST_CHAIN) {
        const Node *node = producer_of(chain.links[chain.count - 1]);
        if (!node || !node_keeps_order(rw, node))
            break;
        chain.links[chain.count++] = node_input(node, 0);
    }
    return chain;
}

static bool has_computed_operand(const Node *view)
{
    return node_input(view, VIEW_SIZES) && !node_input(view, VIEW_SIZES)->constant;
}

/* Whether a Reshape's own target gives the same shape on |x|, an earlier link of its chain. */
static bool target_fits(Rewriter *rw, const Node *reshape, const Value *x)
{
    ReshapeZero zero = reshape->op.reshape.zero;
    const Meta *target = &node_input(reshape, RESHAPE_SHAPE)->meta;
    const Value *input = node_input(reshape, RESHAPE_X);
    if (!target->contents)
        return false;
    DimStore *dims = rewriter_dims(rw);
    for (int i = 0; i < meta_constant_count(target); i++) {
        Dim entry = target->contents[i];
        if (dim_equal(dims, entry, dim_constant(0)) == TRUTH_NO)
            continue;
        /* Wherever the entry is 0, it must copy the same from both. */
        if (zero == ZERO_IS_LITERAL || !has_shape(x) || !has_shape(input) || i >= x->meta.rank ||
            i >= input->meta.rank || !dim_equal_given(dims, entry, 0, x->meta.dims[i], input->meta.dims[i]))
            return false;
    }
    return true;
}

/* Whether the root computes the same from |x| as from its operand, whatever the shape of its result. */
static bool ignores_input_shape(Rewriter *rw, const Node *root, const Value *x)
{
    if (root->op.kind == OP_RESHAPE)
        return target_fits(rw, root, x);
    return root->op.kind == OP_FLATTEN && root->op.along.axis == 0;
}

static bool reshapes_to_own_shape(const Node *view)
{
    const Node *shape =
        view->op.kind == OP_RESHAPE ? producer_of_kind(node_input(view, RESHAPE_SHAPE), OP_SHAPE) : NULL;
    return shape && node_input(shape, 0) == node_input(view, 0) && shape->op.shape.start == 0 &&
           shape->op.shape.end == INT64_MAX;
}

/* Terminates because each use shortens a chain. */
static Outcome merge_views(Rewriter *rw, Node *root)
{
    if (!only_first_output_is_read(root))
        return decline(rw, "another of its outputs is read");
    if (root->op.kind == OP_IDENTITY || reshapes_to_own_shape(root))
        return replace(rw, node_input(root, 0));
    Chain chain = chain_before(rw, root);
    const Value *y = root->outputs[0];
    Shape to = has_shape(y) ? shape_of(rw, y) : (Shape){0};
    for (int i = chain.count - 1; i > 0; i--) {
        Value *view = has_shape(y) ? draft_constant_view(rw, chain.links[i], &to) : NULL;
        if (view && replace(rw, view) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
        if (ignores_input_shape(rw, root, chain.links[i]))
            return replace_operand(rw, 0, chain.links[i]);
    }
    if (have_same_shape(rw, chain.links[0], y))
        return replace(rw, chain.links[0]);
    if (chain.count == 1)
        return OUTCOME_DECLINED;
    return decline(rw, has_shape(y) ? "no constant target is right for every input size" : "its rank is not known");
}

const Rule rule_merge_views = {
    .name = "merge-views",
    .summary = "Turns a chain of views into one view, or none",
    .root_traits = OP_VIEW,
    .apply = merge_views,
};

static const char *why_computed(const Node *root)
{
    const Meta *operand = &node_input(root, VIEW_SIZES)->meta;
    if (!operand->contents || !has_shape(root->outputs[0]))
        return "its shape depends on data";
    if (!has_shape(node_input(root, 0)))
        return "the rank of its input is not known";
    return "no constant target is right for every input size";
}

/* Terminates because each use removes a computed operand. */
static Outcome constant_target(Rewriter *rw, Node *root)
{
    if (!has_computed_operand(root) || !only_first_output_is_read(root))
        return OUTCOME_DECLINED;
    if (!has_shape(root->outputs[0]))
        return decline(rw, why_computed(root));
    Shape to = shape_of(rw, root->outputs[0]);
    Value *view = draft_constant_view(rw, node_input(root, 0), &to);
    return view ? replace(rw, view) : decline(rw, why_computed(root));
}

const Rule rule_constant_target = {
    .name = "constant-target",
    .summary = "Replaces a computed Reshape target by a constant one with 0 and -1",
    .root_traits = OP_VIEW,
    .apply = constant_target,
};

/* Terminates because each use removes a copy. */
static Outcome copy_to_view(Rewriter *rw, Node *root)
{
    if (!only_first_output_is_read(root) || !node_keeps_order(rw, root))
        return OUTCOME_DECLINED;
    Chain chain = chain_before(rw, root);
    Shape to = shape_of(rw, root->outputs[0]);
    for (int i = chain.count - 1; i >= 0; i--)
        if (replace(rw, draft_constant_view(rw, chain.links[i], &to)) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    return OUTCOME_DECLINED;
}

const Rule rule_copy_to_view = {
    .name = "copy-to-view",
    .summary = "Turns a Transpose, Slice, Gather, Expand or Tile that moves no element into a view, or nothing",
    .root_traits = OP_MOVES,
    .apply = copy_to_view,
};

/* |target|, with the entry on that axis read from the shape of x, whose rank is unknown. */
static Value *draft_target_that_reads(Rewriter *rw, Value *x, const Shape *target, int axis)
{
    Value *shape = draft(rw, &(Op){.kind = OP_SHAPE, .shape = {.end = INT64_MAX, .dtype = DTYPE_I64}}, OPERANDS(x));
    Value *parts[MAX_RANK];
    for (int i = 0; i < target->rank; i++)
        parts[i] = i == axis
                       ? draft(rw, &(Op){.kind = OP_GATHER}, OPERANDS(shape, draft_vector(rw, &(int64_t){i}, 1)))
                       : draft_shape_vector(rw, DTYPE_I64, &(Shape){.rank = 1, .dims = {target->dims[i]}}, REUSE_ANY);
    return draft(rw, &(Op){.kind = OP_CONCAT}, parts, target->rank);
}

/* For a target that folding has left with one computed entry. Terminates because the new one has two. */
static Value *draft_sturdier_target(Rewriter *rw, const Node *root)
{
    const Node *concat =
        root->op.kind == OP_RESHAPE ? producer_of_kind(node_input(root, RESHAPE_SHAPE), OP_CONCAT) : NULL;
    const Meta *entries = concat && concat->rule ? &concat->outputs[0]->meta : NULL;
    if (!entries || !entries->contents || meta_constant_count(entries) > MAX_RANK)
        return NULL;
    Shape target = {.rank = (int)meta_constant_count(entries)};
    for (int i = 0; i < target.rank; i++)
        target.dims[i] = dim_simplify(rewriter_dims(rw), entries->contents[i]);
    Value *x = node_input(root, RESHAPE_X);
    int axis = find_fragile_zero(rw, x, root->op.reshape.zero, &target);
    if (axis < 0)
        return NULL;
    if (!has_shape(x))
        return draft_target_that_reads(rw, x, &target, axis);
    target.dims[axis] = x->meta.dims[axis];
    return draft_shape_vector(rw, DTYPE_I64, &target, REUSE_ANY);
}

static Outcome replan_views(Rewriter *rw, Node *root)
{
    Value *target = draft_sturdier_target(rw, root);
    if (target)
        return replace_operand(rw, RESHAPE_SHAPE, target);
    if (!node_is_open(root))
        return OUTCOME_DECLINED;
    if (!only_first_output_is_read(root) || !has_shape(root->outputs[0]) || !node_keeps_order(rw, root))
        return OUTCOME_DECLINED;
    Chain chain = chain_before(rw, root);
    if (chain.count == 1 && !has_computed_operand(root))
        return OUTCOME_DECLINED;
    Shape to = shape_of(rw, root->outputs[0]);
    for (int i = chain.count - 1; i >= 0; i--)
        if (replace_if_cheaper(rw, draft_view_pair(rw, chain.links[i], &to)) == OUTCOME_FIRED ||
            replace_if_cheaper(rw, draft_computed_view(rw, chain.links[i], &to)) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    return OUTCOME_DECLINED;
}

const Rule rule_replan_views = {
    .name = "replan-views",
    .summary = "Spells what no single constant view can as two views, or with a cheaper computed target",
    .stage = STAGE_LATE,
    .sees_pinned_roots = true,
    .root_traits = OP_VIEW | OP_MOVES,
    .apply = replan_views,
};
