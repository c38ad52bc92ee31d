#include "rewrites/shared/permutation.h"

#include "rewrites/shared/match.h"

bool read_permutation(const Node *transpose, Permutation *permutation)
{
    IntList perm = transpose->op.transpose.perm;
    const Value *x = node_input(transpose, 0);
    if (perm.count > MAX_RANK || (perm.count == 0 && !has_shape(x)))
        return false;
    permutation->rank = perm.count ? perm.count : x->meta.rank;
    bool seen[MAX_RANK] = {0};
    for (int i = 0; i < permutation->rank; i++) {
        int64_t axis = perm.count ? perm.items[i] : permutation->rank - 1 - i;
        if (axis < 0 || axis >= permutation->rank || seen[axis])
            return false;
        seen[axis] = true;
        permutation->axes[i] = axis;
    }
    return !has_shape(x) || x->meta.rank == permutation->rank;
}

bool moves_first_axis_back(const Node *node)
{
    Permutation order;
    if (!node || node->op.kind != OP_TRANSPOSE || !read_permutation(node, &order))
        return false;
    for (int i = 0; i < order.rank - 2; i++)
        if (order.axes[i] != i + 1)
            return false;
    return order.rank > 2;
}

Shape shape_permuted(const Shape *shape, const Permutation *permutation)
{
    Shape permuted = {.rank = shape->rank};
    for (int i = 0; i < shape->rank; i++)
        permuted.dims[i] = shape->dims[permutation->axes[i]];
    return permuted;
}

static bool is_identity(const Permutation *permutation)
{
    for (int i = 0; i < permutation->rank; i++)
        if (permutation->axes[i] != i)
            return false;
    return true;
}

Value *draft_transpose(Rewriter *rw, Value *x, const Permutation *permutation)
{
    if (!x || is_identity(permutation))
        return x;
    Permutation combined = *permutation;
    Permutation earlier;
    const Node *inner = producer_of_kind(x, OP_TRANSPOSE);
    if (inner && read_permutation(inner, &earlier) && earlier.rank == combined.rank) {
        x = node_input(inner, 0);
        for (int i = 0; i < combined.rank; i++)
            combined.axes[i] = earlier.axes[permutation->axes[i]];
    }
    if (is_identity(&combined))
        return x;
    Op op = {.kind = OP_TRANSPOSE, .transpose = {draft_list(rw, combined.axes, combined.rank)}};
    return x->constant ? draft_evaluated(rw, &op, OPERANDS(x)) : draft(rw, &op, OPERANDS(x));
}
