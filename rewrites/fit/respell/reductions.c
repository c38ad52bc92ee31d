/* Operators that work along axes. Before opset 13 a Softmax spans its axis and all later ones. */
#include "rewrites/fit/respell/respell.h"

/* Reducing no axis still squares, or takes a logarithm, as reducing a unit axis does. */
static bool reduction_with_listed_axes(Expander *e)
{
    if (!op_has_trait(e->op->kind, OP_REDUCES))
        return false;
    Op op = *e->op;
    const Value *axes = input_at(e, REDUCE_AXES);
    int64_t count = axes ? meta_constant_count(&axes->meta) : 0;
    if (count == 0 && op.reduce.noop_with_empty_axes)
        return give(e, reduce_along(e, op.kind, add_unit_axes(e, e->inputs[REDUCE_X], 0, 1), 0, false));
    if (count < 0 || (!op.reduce.noop_with_empty_axes && (count > 0 || !axes)))
        return false;
    if (count == 0)
        set_operand_at(e, REDUCE_AXES, NULL);
    op.reduce.noop_with_empty_axes = false;
    return apply_again(e, op);
}

static bool last_extreme_by_reversing(Expander *e)
{
    Op op = *e->op;
    if (!op.arg.select_last_index)
        return false;
    op.arg.select_last_index = false;
    Value *x = e->inputs[0], *back = INT_VECTOR(e, -1);
    Value *reversed = APPLY(e, PLAIN(OP_SLICE), x, back, INT_VECTOR(e, INT64_MIN), INT_VECTOR(e, op.arg.axis), back);
    Value *last = PAIR(e, OP_SQUEEZE, PAIR(e, OP_ADD, size_along(e, x, op.arg.axis), back), INT_VECTOR(e, 0));
    return give(e, PAIR(e, OP_SUB, last, APPLY(e, op, reversed)));
}

static Op softmax_like(const Expander *e, int64_t axis, bool spans_rest)
{
    return (Op){e->op->kind, .softmax = {axis, spans_rest}};
}

/* Whether the target has the operator in its other meaning. */
static bool has_other_softmax(const Expander *e)
{
    Op other = softmax_like(e, -1, !e->op->softmax.spans_rest);
    Value operand = {.meta = {TYPE_TENSOR, DTYPE_F32}};
    return target_spell(respelling_fitting(e)->model, &(Proposal){&other, (Value *[]){&operand}, 1, 1});
}

/* The one axis from |first| on that may be longer than 1, or the last if none is; -1 when there are several. */
static int only_long_axis(const Expander *e, const Value *x, int first)
{
    int found = -1;
    for (int axis = first; axis < x->meta.rank; axis++) {
        if (known_size(e, x, axis) == 1)
            continue;
        if (found >= 0)
            return -1;
        found = axis;
    }
    return found < 0 ? x->meta.rank - 1 : found;
}

static bool softmax_along_one_axis(Expander *e)
{
    Value *x = e->inputs[0];
    int64_t axis = e->op->softmax.axis;
    if (!e->op->softmax.spans_rest || !has_other_softmax(e))
        return false;
    int first = resolved_axis(x, axis);
    int only = first >= 0 ? only_long_axis(e, x, first) : -1;
    if (axis == -1 || only >= 0)
        return apply_again(e, softmax_like(e, only >= 0 && only != first ? only : axis, false));
    Value *rows = APPLY(e, softmax_like(e, -1, false), APPLY(e, op_along(OP_FLATTEN, axis), x));
    return give(e, APPLY(e, op_reshape(), rows, apply_shape(e, x)));
}

static bool softmax_by_reductions(Expander *e)
{
    int64_t axis = e->op->softmax.axis;
    Value *x = widen_half(e, e->inputs[0]);
    Value *shifted = PAIR(e, OP_SUB, x, reduce_along(e, OP_REDUCE_MAX, x, axis, true));
    Value *powers = APPLY(e, PLAIN(OP_EXP), shifted);
    Value *sum = reduce_along(e, OP_REDUCE_SUM, powers, axis, true);
    if (e->op->kind == OP_SOFTMAX)
        return give(e, PAIR(e, OP_DIV, powers, sum));
    return e->op->kind == OP_LOG_SOFTMAX && give(e, PAIR(e, OP_SUB, shifted, APPLY(e, PLAIN(OP_LOG), sum)));
}

static bool softmax_spanning_the_rest(Expander *e)
{
    Value *x = e->inputs[0];
    int64_t axis = e->op->softmax.axis;
    if (e->op->softmax.spans_rest || !has_other_softmax(e))
        return false;
    int own = resolved_axis(x, axis), last = x->meta.rank - 1;
    if (axis == -1 || (own >= 0 && only_long_axis(e, x, own) == own))
        return apply_again(e, softmax_like(e, axis, true));
    if (own < 0)
        return softmax_by_reductions(e);
    return give(e, swap_axes(e, APPLY(e, softmax_like(e, last, true), swap_axes(e, x, own, last)), own, last));
}

static bool softmax_in_its_other_meaning(Expander *e)
{
    return softmax_along_one_axis(e) || softmax_spanning_the_rest(e);
}

const Respelling reduction_respellings[] = {
    {ANY_KIND, reduction_with_listed_axes},
    {OP_ARG_MAX, last_extreme_by_reversing},
    {OP_ARG_MIN, last_extreme_by_reversing},
    {OP_SOFTMAX, softmax_in_its_other_meaning},
    {OP_LOG_SOFTMAX, softmax_in_its_other_meaning},
    {OP_HARDMAX, softmax_in_its_other_meaning},
    {0},
};
