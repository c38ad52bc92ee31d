/* Operators that work element by element, and how operands broadcast. */
#include "rewrites/fit/rank/lowering.h"

enum {
    MOST_OPERANDS = 62 /* each has a bit in an axis's class */
};

void lower_elementwise(Lowering *l)
{
    const Node *root = l->root;
    Held x = held_operand(l, 0);
    Sizes stored = stored_sizes(&x);
    Groups groups = group_axes(&stored, (int64_t[MAX_RANK]){0}, l->max_rank);
    Value *operands[] = {x.carrier->meta.rank <= l->max_rank ? x.carrier : emit_grouped(l, &x, &groups), NULL};
    int count = 1;
    if (root->op.kind == OP_CAST_LIKE) {
        Held like = held_operand(l, CAST_LIKE_TARGET);
        operands[count++] = like.carrier->meta.rank <= l->max_rank
                                ? like.carrier
                                : emit_grouped(l, &like, &(Groups){1, {0, like.sizes.rank}});
    }
    const Node *node = emit_like_root(l, root->op, operands, count);
    for (int i = 0; i < root->output_count; i++) {
        if (!root->outputs[i])
            continue;
        bool is_scalar = root->outputs[i]->meta.rank == 0;
        Held result = is_scalar ? held_as(node->outputs[i], &(Sizes){0}) : (Held){node->outputs[i], x.sizes, x.order};
        deliver(l, i, &result);
    }
}

/* Sets the result's sizes. One that depends on which operand is 1 as the model runs is left to be measured. */
static void find_result(Lowering *l, Broadcast *broadcast, int rank)
{
    broadcast->result.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        Size size = fixed_size(1);
        for (int i = 0; i < broadcast->count; i++) {
            Size own = broadcast->operands[i].sizes.of[axis];
            if (dim_is(size.dim, 1) || (dim_is_constant(own.dim) && !dim_is(own.dim, 1)))
                size = own;
            else if (!dim_is_constant(size.dim) && !dim_is(own.dim, 1) && !same_dim(l, own.dim, size.dim))
                size = (Size){dim_broadcast(l->dims, size.dim, own.dim)};
        }
        broadcast->result.of[axis] = size;
    }
}

/* Axes are alike when the same operands have them whole. Before |whole_axes| all are taken to. */
static Groups group_broadcast(const Lowering *l, const Broadcast *broadcast, int whole_axes, int most)
{
    int64_t classes[MAX_RANK] = {0};
    for (int axis = 0; axis < broadcast->result.rank; axis++) {
        Size size = broadcast->result.of[axis];
        bool is_known = size_is_known(size);
        for (int i = 0; i < broadcast->count && axis >= whole_axes && classes[axis] != CLASS_ALONE; i++) {
            Dim own = broadcast->operands[i].sizes.of[axis].dim;
            if (dim_is(own, 1))
                classes[axis] |= (int64_t)1 << i;
            else if (!is_known || !same_dim(l, own, size.dim))
                classes[axis] = CLASS_ALONE;
        }
        if (dim_is(size.dim, 1))
            classes[axis] = CLASS_UNIT;
    }
    return group_axes(&broadcast->result, classes, most);
}

static void expand_leading_axes(Lowering *l, Broadcast *broadcast, int count)
{
    for (int axis = 0; axis < count; axis++) {
        Size *result = &broadcast->result.of[axis];
        if (size_is_known(*result))
            continue;
        Size size = fixed_size(1);
        for (int i = 0; i < broadcast->count; i++)
            size = size_choose(l, size_sub(l, size, fixed_size(1)), broadcast->operands[i].sizes.of[axis], size);
        result->vector = size.vector;
    }
    for (int i = 0; i < broadcast->count; i++) {
        Held *operand = &broadcast->operands[i];
        Sizes target = operand->sizes;
        for (int axis = 0; axis < count; axis++)
            target.of[axis] = broadcast->result.of[axis];
        *operand = emit_expansion(l, operand, &target, &target);
        operand->sizes = target;
    }
}

Groups align_broadcast(Lowering *l, Broadcast *broadcast, int rank, int most)
{
    find_result(l, broadcast, rank);
    int whole_axes = 0;
    while (group_broadcast(l, broadcast, whole_axes, most).count > most)
        whole_axes++;
    if (whole_axes)
        expand_leading_axes(l, broadcast, whole_axes);
    return group_broadcast(l, broadcast, whole_axes, most);
}

Value *emit_trimmed(Lowering *l, const Held *x, const Groups *groups, int least_rank)
{
    Sizes merged = merge_sizes(l, &x->sizes, groups);
    int first = 0;
    while (merged.rank - first > least_rank && dim_is(merged.of[first].dim, 1))
        first++;
    Sizes trimmed = {0};
    sizes_append(&trimmed, &merged, first, merged.rank);
    return emit_view(l, x->carrier, &trimmed);
}

/* The axis of the result at which an operand of a lower rank starts. */
static int first_axis(const Op *op, int own_rank, int rank)
{
    if (!op->broadcast.anchored || own_rank == rank)
        return rank - own_rank;
    return (int)(op->broadcast.axis < 0 ? op->broadcast.axis + rank : op->broadcast.axis);
}

void lower_broadcast(Lowering *l)
{
    const Node *root = l->root;
    int rank = root->outputs[0]->meta.rank;
    if (root->input_count > MOST_OPERANDS) {
        l->failed = true;
        return;
    }
    Broadcast broadcast = {ARENA_ARRAY(l->arena, Held, root->input_count), root->input_count};
    for (int i = 0; i < broadcast.count; i++) {
        Held operand = ordered_operand(l, i);
        broadcast.operands[i] = held_extended(&operand, first_axis(&root->op, operand.sizes.rank, rank), rank);
    }
    Groups groups = align_broadcast(l, &broadcast, rank, l->max_rank);
    Value **operands = ARENA_ARRAY(l->arena, Value *, broadcast.count);
    bool has_full_rank = false;
    for (int i = 0; i < broadcast.count; i++) {
        int own_rank = node_input(root, i)->meta.rank;
        bool sets_rank = own_rank == rank && !has_full_rank;
        has_full_rank |= sets_rank;
        operands[i] = emit_trimmed(l, &broadcast.operands[i], &groups, sets_rank ? groups.count : own_rank > 0);
    }
    Op op = root->op.broadcast.anchored ? PLAIN(root->op.kind) : root->op;
    Held layout = held_as(NULL, &broadcast.result);
    Held result = hold_result(l, emit_like_root(l, op, operands, broadcast.count)->outputs[0], &layout, &groups);
    deliver(l, 0, &result);
}
