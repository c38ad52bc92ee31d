/* A reduction can often do the work of its neighbours through its axes and keepdims. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/reduction.h"
#include "rewrites/shared/regroup.h"
#include "rewrites/shared/view_plan.h"

/* The axes of |x|, an earlier view of the reduction's operand, that hold the reduced elements. Each reduced axis must
 * be there whole, so that every sum is taken in the same order. */
static bool find_axes(Rewriter *rw, const Node *node, const Value *x, Integers *axes)
{
    bool reduced[MAX_RANK];
    if (!has_shape(x) || !read_reduced_axes(node, reduced))
        return false;
    Shape from = shape_of(rw, node_input(node, 0));
    Shape to = shape_of(rw, x);
    axes->count = 0;
    for (int axis = 0; axis < from.rank; axis++) {
        int found = axis;
        if (!reduced[axis])
            continue;
        if (x != node_input(node, 0) && !regroup_axis(rw, &from, axis, &to, &found))
            return false;
        if (axes->count > 0 && found <= axes->items[axes->count - 1])
            return false;
        axes->items[axes->count++] = found;
    }
    return axes->count > 0;
}

static Outcome reduce_from(Rewriter *rw, Node *node, Value *x, const Shape *to)
{
    Integers axes;
    if (!find_axes(rw, node, x, &axes))
        return OUTCOME_DECLINED;
    for (int keepdims = 0; keepdims <= 1; keepdims++) {
        Value *y = draft_reduction(rw, node, x, &axes, keepdims);
        if (replace_if_cheaper(rw, y ? draft_constant_view(rw, y, to) : NULL) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    }
    return OUTCOME_DECLINED;
}

static Outcome absorb_into_reduction(Rewriter *rw, Node *root)
{
    Node *node = node_has_trait(root, OP_VIEW) ? sole_producer(node_input(root, 0)) : root;
    if (!is_reduction(node) || !only_first_output_is_read(root) || !has_shape(root->outputs[0]))
        return OUTCOME_DECLINED;
    Shape to = shape_of(rw, root->outputs[0]);
    const Node *view = producer_of(node_input(node, 0));
    if (view && node_has_trait(view, OP_VIEW) && reduce_from(rw, node, node_input(view, 0), &to) == OUTCOME_FIRED)
        return OUTCOME_FIRED;
    return node == root ? OUTCOME_DECLINED : reduce_from(rw, node, node_input(node, 0), &to);
}

const Rule rule_absorb_into_reduction = {
    .name = "absorb-into-reduction",
    .summary = "Does the work of the views around a reduction with its axes and keepdims",
    .stage = STAGE_LATE,
    .root_traits = OP_VIEW | OP_REDUCES,
    .root_kinds = {OP_ARG_MAX, OP_ARG_MIN},
    .apply = absorb_into_reduction,
};

/* Whether reducing one element gives that element, and reducing in two steps what one step does. */
static bool is_associative(const Node *node)
{
    OpKind kind = node->op.kind;
    return kind == OP_REDUCE_SUM || kind == OP_REDUCE_MAX || kind == OP_REDUCE_MIN || kind == OP_REDUCE_PROD ||
           (kind == OP_REDUCE_MEAN && dtype_is_float(node_input(node, 0)->meta.dtype));
}

static bool reduces_only_units(Rewriter *rw, const Value *x, const bool *reduced)
{
    for (int axis = 0; axis < x->meta.rank; axis++)
        if (reduced[axis] && !dim_is_one(rw, x->meta.dims[axis]))
            return false;
    return true;
}

/* Terminates because each use removes a reduction. */
static Outcome merge_reductions(Rewriter *rw, Node *root)
{
    bool outer_axes[MAX_RANK];
    bool inner_axes[MAX_RANK];
    if (!is_reduction(root) || !is_associative(root) || !has_shape(root->outputs[0]) ||
        !read_reduced_axes(root, outer_axes))
        return OUTCOME_DECLINED;
    Shape to = shape_of(rw, root->outputs[0]);
    if (reduces_only_units(rw, node_input(root, 0), outer_axes))
        return replace(rw, draft_constant_view(rw, node_input(root, 0), &to));
    const Node *inner = sole_producer_of_kind(node_input(root, 0), root->op.kind);
    if (!is_reduction(inner) || !read_reduced_axes(inner, inner_axes))
        return OUTCOME_DECLINED;

    Value *x = node_input(inner, 0);
    Integers axes = {0};
    for (int axis = 0, middle = 0; axis < x->meta.rank; axis++) {
        bool survives = !inner_axes[axis] || inner->op.reduce.keepdims;
        if (inner_axes[axis] || outer_axes[middle]) {
            if (root->op.kind == OP_REDUCE_MEAN && !dim_is_at_least(rw, x->meta.dims[axis], 1))
                return decline(rw, "runtimes disagree about the mean of nothing");
            axes.items[axes.count++] = axis;
        }
        middle += survives;
    }
    Value *y = draft_reduction(rw, root, x, &axes, root->op.reduce.keepdims);
    return replace_if_cheaper(rw, y ? draft_constant_view(rw, y, &to) : NULL);
}

const Rule rule_merge_reductions = {
    .name = "merge-reductions",
    .summary = "Merges two reductions of one kind, and turns one over dims of 1 into a view",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_traits = OP_REDUCES,
    .apply = merge_reductions,
};
