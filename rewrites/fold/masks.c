/* Conditions that hold everywhere, as exporters leave them in attention masks. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/shape_vector.h"

/* Whether |value| is a view of an integer Range that counts up from |least| or more. */
static bool counts_up_from(Rewriter *rw, const Value *value, int64_t least)
{
    const Node *node = producer_behind_view(value);
    if (!node || node->op.kind != OP_RANGE || !is_filled_with(node_input(node, RANGE_DELTA), 1))
        return false;
    const Meta *start = &node_input(node, RANGE_START)->meta;
    return start->contents && meta_constant_count(start) == 1 && dim_is_at_least(rw, start->contents[0], least);
}

static bool is_always_true(Rewriter *rw, const Value *condition)
{
    const Node *node = producer_of(condition);
    if (!node || (node->op.kind != OP_GREATER_OR_EQUAL && node->op.kind != OP_LESS_OR_EQUAL))
        return false;
    int larger = node->op.kind == OP_LESS_OR_EQUAL;
    Integers bound;
    return constant_integers(node_input(node, 1 - larger), &bound) && bound.count == 1 &&
           counts_up_from(rw, node_input(node, larger), bound.items[0]);
}

/* All that is left of the condition is its shape. The Expand for that often goes into a later broadcast. */
static Outcome drop_true_condition(Rewriter *rw, Node *root)
{
    for (int i = 0; i < 2 && !root->op.broadcast.anchored; i++) {
        const Value *condition = node_input(root, i);
        Value *other = node_input(root, 1 - i);
        if (!has_shape(condition) || !is_always_true(rw, condition))
            continue;
        if (have_same_shape(rw, other, root->outputs[0]))
            return replace(rw, other);
        Shape shape = shape_of(rw, condition);
        Value *dims = draft_shape_vector(rw, DTYPE_I64, &shape, REUSE_ANY);
        return replace_if_cheaper(rw, draft(rw, &(Op){.kind = OP_EXPAND}, OPERANDS(other, dims)));
    }
    return OUTCOME_DECLINED;
}

const Rule rule_drop_true_condition = {
    .name = "drop-true-condition",
    .summary = "Removes an And with a comparison that every position of a Range passes",
    .stage = STAGE_LATE,
    .root_kinds = {OP_AND},
    .apply = drop_true_condition,
};
