/* Moves views and Transposes through the operators beside them, to where they meet others and cancel or merge.
 *
 * The region is a set of nodes that only the root and each other read. It is drafted again in the root's layout, and
 * the values that enter it are brought into that layout instead. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"
#include "rewrites/shared/regroup.h"
#include "rewrites/shared/resizing.h"
#include "rewrites/shared/view_plan.h"

enum {
    LARGEST_REGION = 16,
    MOST_OPERANDS = 8,
};

typedef struct Member {
    Node *node;
    Value *moved; /* its result in the new layout, once drafted */
} Member;

typedef struct Hoist {
    Rewriter *rw;
    const Node *root;
    const Permutation *permutation; /* NULL for a view */
    Member region[LARGEST_REGION];
    int size;
} Hoist;

static bool is_pointwise(const Node *node)
{
    return node_has_trait(node, OP_ELEMENTWISE) ||
           (node_has_trait(node, OP_BROADCASTING) && !node->op.broadcast.anchored);
}

/* A product of two stacks of matrices. */
static bool is_batched_product(const Node *node)
{
    int rank = node->outputs[0]->meta.rank;
    return node->op.kind == OP_MATMUL && rank > 2 && node_input(node, MATMUL_A)->meta.rank == rank &&
           node_input(node, MATMUL_B)->meta.rank == rank;
}

static bool is_passable(const Node *node)
{
    if (!only_first_output_is_read(node) || !has_shape(node->outputs[0]) || node->input_count > MOST_OPERANDS)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !has_shape(node_input(node, i)))
            return false;
    OpKind kind = node->op.kind;
    Integers axes;
    return is_pointwise(node) || kind == OP_SOFTMAX || kind == OP_LOG_SOFTMAX || kind == OP_LAYER_NORM ||
           is_batched_product(node) || read_resized_axes(node, &axes);
}

/* How many leading operands share the layout of the node's result. */
static int laid_out_operands(const Node *node)
{
    bool all_do = node_has_trait(node, OP_BROADCASTING) || node->op.kind == OP_CONCAT || is_batched_product(node);
    return all_do ? node->input_count : 1;
}

static Member *member_making(Hoist *hoist, const Value *value)
{
    for (int i = 0; i < hoist->size; i++)
        if (hoist->region[i].node == value->producer)
            return &hoist->region[i];
    return NULL;
}

static int uses_inside(const Hoist *hoist, const Value *value)
{
    int uses = node_input(hoist->root, 0) == value;
    for (int i = 0; i < hoist->size; i++)
        for (int j = 0; j < laid_out_operands(hoist->region[i].node); j++)
            uses += node_input(hoist->region[i].node, j) == value;
    return uses;
}

static bool admit(Hoist *hoist, const Value *value)
{
    Node *node = producer_of(value);
    if (!node || node->graph != hoist->root->graph || member_making(hoist, value) ||
        uses_inside(hoist, value) != value->use_count || !is_passable(node))
        return false;
    if (hoist->permutation && value->meta.rank != hoist->permutation->rank)
        return false;
    hoist->region[hoist->size++] = (Member){node, NULL};
    return true;
}

static bool grow(Hoist *hoist)
{
    if (hoist->size == 0)
        return admit(hoist, node_input(hoist->root, 0));
    for (int i = 0; i < hoist->size && hoist->size < LARGEST_REGION; i++)
        for (int j = 0; j < laid_out_operands(hoist->region[i].node); j++)
            if (admit(hoist, node_input(hoist->region[i].node, j)))
                return true;
    return false;
}

/* Only a node that reads something of the root's own sort can make the region worth moving. */
static bool meets_counterpart(const Hoist *hoist, const Node *node)
{
    for (int i = 0; i < laid_out_operands(node); i++) {
        const Node *producer = producer_of(node_input(node, i));
        if (producer && (hoist->permutation ? producer->op.kind == OP_TRANSPOSE : node_has_trait(producer, OP_VIEW)))
            return true;
    }
    return false;
}

static bool find_axis(const Hoist *hoist, const Shape *from, int64_t axis, const Shape *to, int *found)
{
    if (!resolve_axis(&axis, from->rank))
        return false;
    if (!hoist->permutation)
        return regroup_axis(hoist->rw, from, (int)axis, to, found);
    for (*found = 0; hoist->permutation->axes[*found] != axis;)
        ++*found;
    return true;
}

/* Whether the axes from |axis| on stay the last ones, each as it is. */
static bool keeps_last_axes(const Hoist *hoist, const Shape *from, int64_t axis, const Shape *to)
{
    if (!resolve_axis(&axis, from->rank))
        return false;
    int found = 0;
    for (; axis < from->rank; axis++)
        if (!find_axis(hoist, from, axis, to, &found) || to->rank - found != from->rank - axis)
            return false;
    return true;
}

static bool move_softmax(const Hoist *hoist, const Shape *from, const Shape *to, SoftmaxParams *softmax)
{
    int64_t axis = softmax->axis;
    int found = to->rank - 1;
    if (!resolve_axis(&axis, from->rank) || to->rank == 0)
        return false;
    if (hoist->permutation) { /* along any axis but the last, the sum would be taken in another order */
        if (axis != from->rank - 1 || !keeps_last_axes(hoist, from, axis, to))
            return false;
    } else if (softmax->spans_rest ? !regroup_cut(hoist->rw, from, (int)axis, to, &found) || found == to->rank
                                   : !find_axis(hoist, from, axis, to, &found)) {
        return false;
    }
    softmax->axis = softmax->axis < 0 ? found - to->rank : found;
    return true;
}

/* The axes on which a node's operands have a length of their own, before and after the move. */
typedef struct Resized {
    Integers axes, moved;
} Resized;

static bool find_resized_axes(const Hoist *hoist, const Shape *from, const Shape *to, Resized *resized)
{
    bool taken[MAX_RANK] = {0};
    for (int i = 0; i < resized->axes.count; i++) {
        int found = 0;
        if (!find_axis(hoist, from, resized->axes.items[i], to, &found) || taken[found])
            return false;
        taken[found] = true;
        resized->moved.items[resized->moved.count++] = found;
    }
    return true;
}

/* Adapts |op| and the operands that name axes to the new layout. */
static bool move_op(const Hoist *hoist, const Node *node, const Shape *to, Op *op, Value **operands, Resized *resized)
{
    Shape from = shape_of(hoist->rw, node->outputs[0]);
    if (op->kind == OP_SOFTMAX || op->kind == OP_LOG_SOFTMAX)
        return move_softmax(hoist, &from, to, &op->softmax);
    if (op->kind == OP_LAYER_NORM) {
        op->norm.axis += op->norm.axis < 0 ? 0 : to->rank - from.rank;
        return keeps_last_axes(hoist, &from, node->op.norm.axis, to);
    }
    if (is_pointwise(node))
        return true;
    if (is_batched_product(node))
        return keeps_last_axes(hoist, &from, -2, to);
    if (!read_resized_axes(node, &resized->axes) || !find_resized_axes(hoist, &from, to, resized))
        return false;
    move_resized_axes(hoist->rw, &resized->axes, &resized->moved, to->rank, op, operands);
    bool maps_rows = op->kind == OP_MATMUL || op_has_trait(op->kind, OP_MAPS_ROWS);
    return !maps_rows || (to->rank >= 2 && resized->moved.items[0] == to->rank - 1);
}

static bool is_one_element(Rewriter *rw, const Shape *shape)
{
    return dim_is_one(rw, shape_span(rw, shape, 0, shape->rank));
}

static Value *move_entry_by_permutation(const Hoist *hoist, Value *value, const Shape *to, bool is_broadcast)
{
    Rewriter *rw = hoist->rw;
    Shape shape = shape_of(rw, value);
    shape = shape_extended(&shape, to->rank);
    int long_axes = 0;
    for (int i = 0; i < shape.rank; i++)
        long_axes += !dim_is(shape.dims[i], 1);
    if (long_axes > 1)
        return draft_transpose(rw, draft_constant_view(rw, value, &shape), hoist->permutation);
    return is_broadcast && extends_to(rw, value, to) ? value : draft_constant_view(rw, value, to);
}

/* Brings a value from outside the region into the shape |to|. */
static Value *move_entry(const Hoist *hoist, Value *value, const Shape *to, bool is_broadcast)
{
    Rewriter *rw = hoist->rw;
    if (hoist->permutation)
        return move_entry_by_permutation(hoist, value, to, is_broadcast);
    const Node *view = producer_of(value);
    Value *source =
        view && node_has_trait(view, OP_VIEW) && has_shape(node_input(view, 0)) ? node_input(view, 0) : NULL;
    if (is_broadcast && source && extends_to(rw, source, to))
        return source;
    if (is_broadcast && extends_to(rw, value, to))
        return value;
    Value *moved = source ? draft_view(rw, source, to) : NULL;
    return moved ? moved : draft_view(rw, value, to);
}

/* The shape that an operand needs when the node's result goes from |from| to |to|. */
static bool operand_goal(const Hoist *hoist, const Node *node, int index, const Shape *to, const Resized *resized,
                         Shape *goal)
{
    Rewriter *rw = hoist->rw;
    Shape from = shape_of(rw, node->outputs[0]);
    Shape own;
    *goal = *to;
    if (!aligned_operand_shape(rw, node, index, &own))
        return false;
    for (int i = 0; i < resized->axes.count; i++) {
        goal->dims[resized->moved.items[i]] = own.dims[resized->axes.items[i]];
        own.dims[resized->axes.items[i]] = from.dims[resized->axes.items[i]];
    }
    for (int i = 1; i <= 2 && is_batched_product(node); i++) {
        goal->dims[to->rank - i] = own.dims[from.rank - i];
        own.dims[from.rank - i] = from.dims[from.rank - i];
    }
    if (resized->axes.count > 0 || is_batched_product(node))
        return shapes_are_equal(rw, &own, &from);
    if (hoist->permutation) {
        *goal = shape_permuted(&own, hoist->permutation);
        return true;
    }
    if (!is_one_element(rw, &own))
        return regroup_part(rw, &from, &own, to, goal);
    *goal = shape_extended(&(Shape){0}, to->rank);
    return true;
}

/* A scale that spans more than the normalized axes would have to move too. */
static bool has_plain_weights(const Node *node)
{
    int64_t axis = node->op.norm.axis;
    int rank = node->outputs[0]->meta.rank;
    for (int i = 1; node->op.kind == OP_LAYER_NORM && i < node->input_count; i++)
        if (node_input(node, i) && node_input(node, i)->meta.rank > (axis < 0 ? -axis : rank - axis))
            return false;
    return true;
}

static Value *move(Hoist *hoist, Value *value, const Shape *to, bool is_broadcast)
{
    Rewriter *rw = hoist->rw;
    Member *member = member_making(hoist, value);
    if (!member)
        return move_entry(hoist, value, to, is_broadcast);
    if (!member->moved) {
        Node *node = member->node;
        Op op = node->op;
        Value **operands = copy_operands(rw, node, 0);
        Resized resized = {0};
        if (!has_plain_weights(node) || !move_op(hoist, node, to, &op, operands, &resized))
            return NULL;
        for (int i = 0; i < laid_out_operands(node); i++) {
            Shape goal;
            if (!operand_goal(hoist, node, i, to, &resized, &goal))
                return NULL;
            bool may_be_shorter = node_has_trait(node, OP_BROADCASTING) && !have_same_shape(rw, operands[i], value);
            operands[i] = move(hoist, operands[i], &goal, may_be_shorter);
            if (!operands[i])
                return NULL;
        }
        bool has_new_axes = op.kind == OP_SLICE || op.kind == OP_PAD; /* which the old record may spell itself */
        member->moved = draft_successor(rw, &op, operands, node->input_count, has_new_axes ? NULL : node);
    }
    Shape shape = has_shape(member->moved) ? shape_of(rw, member->moved) : (Shape){.rank = -1};
    return shapes_are_equal(rw, &shape, to) ? member->moved : NULL;
}

static Outcome hoist_views(Rewriter *rw, Node *root)
{
    Hoist hoist = {.rw = rw, .root = root};
    Permutation permutation;
    if (!only_first_output_is_read(root) || !has_shape(root->outputs[0]))
        return OUTCOME_DECLINED;
    if (root->op.kind == OP_TRANSPOSE) {
        if (!read_permutation(root, &permutation))
            return OUTCOME_DECLINED;
        hoist.permutation = &permutation;
    }
    Shape to = shape_of(rw, root->outputs[0]);
    while (grow(&hoist)) {
        if (!meets_counterpart(&hoist, hoist.region[hoist.size - 1].node))
            continue;
        for (int i = 0; i < hoist.size; i++)
            hoist.region[i].moved = NULL;
        if (replace_if_cheaper(rw, move(&hoist, node_input(root, 0), &to, false)) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_hoist_views = {
    .name = "hoist-views",
    .summary = "Moves a view or Transpose through elementwise and row-wise operators when that lets it cancel",
    .stage = STAGE_LATE,
    .root_traits = OP_VIEW,
    .root_kinds = {OP_TRANSPOSE},
    .apply = hoist_views,
};

/* Computes the root in the layout that |layout|, the producer of an operand, started from, and applies that last. */
static Outcome sink_past(Rewriter *rw, Node *root, const Node *layout)
{
    Hoist hoist = {.rw = rw, .root = root, .region = {{root}}, .size = 1};
    Value *y = root->outputs[0];
    Shape result = shape_of(rw, y);
    if (layout->op.kind != OP_TRANSPOSE) {
        if (!have_same_shape(rw, layout->outputs[0], y))
            return OUTCOME_DECLINED;
        Shape source = shape_of(rw, node_input(layout, 0));
        Value *moved = move(&hoist, y, &source, false);
        return replace_if_cheaper(rw, moved ? draft_constant_view(rw, moved, &result) : NULL);
    }
    Permutation forward;
    if (!read_permutation(layout, &forward) || forward.rank != result.rank)
        return OUTCOME_DECLINED;
    Permutation backward = {.rank = forward.rank};
    for (int i = 0; i < forward.rank; i++)
        backward.axes[forward.axes[i]] = i;
    hoist.permutation = &backward;
    Shape source = shape_permuted(&result, &backward);
    return replace_if_cheaper(rw, draft_transpose(rw, move(&hoist, y, &source, false), &forward));
}

static Outcome sink_views(Rewriter *rw, Node *root)
{
    const Node *first = NULL;
    for (int i = 0; i < root->input_count && is_passable(root); i++) {
        const Node *layout = sole_producer(node_input(root, i));
        if (!layout || (layout->op.kind != OP_TRANSPOSE && !node_has_trait(layout, OP_VIEW)) ||
            !has_shape(node_input(layout, 0)))
            continue;
        if (first)
            return sink_past(rw, root, first);
        first = layout;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_sink_views = {
    .name = "sink-views",
    .summary = "Applies the view or Transpose that several operands share once, to the result",
    .stage = STAGE_LATE,
    .root_traits = OP_BROADCASTING,
    .root_kinds = {OP_CONCAT},
    .apply = sink_views,
};
