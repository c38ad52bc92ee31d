/* Operators that can work along other axes, so that their operand need not be transposed first. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"
#include "rewrites/shared/reduction.h"
#include "rewrites/shared/view_plan.h"

/* Each of the next three drafts |node| on x, where it read x permuted by |order|. The draft, permuted by |order| as
 * they leave it, is the node's result. */

static Value *draft_moved_softmax(Rewriter *rw, Node *node, Value *x, const Permutation *order)
{
    Op op = node->op;
    int64_t axis = op.softmax.axis;
    if (!resolve_axis(&axis, order->rank) || op.softmax.spans_rest)
        return NULL;
    op.softmax.axis = order->axes[axis];
    return draft_successor(rw, &op, OPERANDS(x), node);
}

static Value *draft_moved_reduction(Rewriter *rw, Node *node, Value *x, Permutation *order)
{
    bool reduced[MAX_RANK];
    bool is_gone[MAX_RANK] = {0};
    if (!read_reduced_axes(node, reduced))
        return NULL;
    for (int i = 0; i < order->rank; i++)
        is_gone[order->axes[i]] = reduced[i];
    Integers axes = {0};
    int64_t new_place[MAX_RANK];
    for (int axis = 0; axis < order->rank; axis++) {
        new_place[axis] = axis - axes.count;
        if (is_gone[axis])
            axes.items[axes.count++] = axis;
    }
    if (!keeps_reduced_dims(node)) {
        Permutation rest = {0};
        for (int i = 0; i < order->rank; i++)
            if (!reduced[i])
                rest.axes[rest.rank++] = new_place[order->axes[i]];
        *order = rest;
    }
    return axes.count > 0 ? draft_reduction(rw, node, x, &axes, keeps_reduced_dims(node)) : NULL;
}

/* Runtimes interpolate only along some axes, but take the nearest element along any. */
static Value *draft_moved_resize(Rewriter *rw, Node *node, Value *x, const Permutation *order)
{
    Op op = node->op;
    if (op.resize.mode != INTERPOLATE_NEAREST || op.resize.coordinates == RESIZE_TF_CROP_AND_RESIZE ||
        op.resize.axes.count > 0)
        return NULL;
    int64_t inverse[MAX_RANK];
    for (int i = 0; i < order->rank; i++)
        inverse[order->axes[i]] = i;
    Value **operands = copy_operands(rw, node, 0);
    operands[RESIZE_X] = x;
    for (int i = RESIZE_SCALES; i < node->input_count; i++) {
        int64_t count = operands[i] ? meta_constant_count(&operands[i]->meta) : 0;
        if (count == 0)
            continue;
        if (count != order->rank || !operands[i]->constant)
            return NULL;
        operands[i] = draft_evaluated(rw, &(Op){.kind = OP_GATHER},
                                      OPERANDS(operands[i], draft_vector(rw, inverse, order->rank)));
        if (!operands[i])
            return NULL;
    }
    return draft_successor(rw, &op, operands, node->input_count, node);
}

static Value *draft_moved(Rewriter *rw, Node *node, Value *x, Permutation *order)
{
    if (node->op.kind == OP_SOFTMAX || node->op.kind == OP_LOG_SOFTMAX)
        return draft_moved_softmax(rw, node, x, order);
    if (node->op.kind == OP_RESIZE)
        return draft_moved_resize(rw, node, x, order);
    return is_reduction(node) ? draft_moved_reduction(rw, node, x, order) : NULL;
}

static Outcome absorb_transposes(Rewriter *rw, Node *root)
{
    bool ends_in_transpose = root->op.kind == OP_TRANSPOSE;
    Node *node = ends_in_transpose ? sole_producer(node_input(root, 0)) : root;
    const Node *before = node ? producer_of_kind(node_input(node, 0), OP_TRANSPOSE) : NULL;
    Permutation order;
    Permutation after;
    if (!before || !only_first_output_is_read(root) || !read_permutation(before, &order) ||
        (ends_in_transpose && !read_permutation(root, &after)))
        return OUTCOME_DECLINED;
    Value *y = draft_moved(rw, node, node_input(before, 0), &order);
    if (!y || (ends_in_transpose && after.rank != order.rank))
        return OUTCOME_DECLINED;
    Permutation whole = order;
    for (int i = 0; ends_in_transpose && i < order.rank; i++)
        whole.axes[i] = order.axes[after.axes[i]];
    y = draft_transpose(rw, y, &whole);
    const Node *last = producer_of_kind(y, OP_TRANSPOSE);
    if (last && has_shape(y) && node_keeps_order(rw, last)) {
        Shape shape = shape_of(rw, y);
        y = draft_constant_view(rw, node_input(last, 0), &shape);
    }
    return replace_if_cheaper(rw, y);
}

const Rule rule_absorb_transposes = {
    .name = "absorb-transposes",
    .summary = "Lets a Softmax, a reduction or a Resize work along other axes instead of between Transposes",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_traits = OP_REDUCES,
    .root_kinds = {OP_TRANSPOSE, OP_ARG_MAX, OP_ARG_MIN},
    .apply = absorb_transposes,
};
