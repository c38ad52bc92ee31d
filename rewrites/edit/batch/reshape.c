/* Spells a view of a new value. The batch is never 0, but any other dim may be. */
#include "rewrites/edit/batch/mapping.h"

static bool is_positive(const Mapping *m, Dim dim)
{
    return dim_less_equal(m->dims, DIM_ONE, dim) == TRUTH_YES;
}

static bool all_others_are_positive(const Mapping *m, const Shape *shape, int except)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != except && !is_positive(m, shape->dims[axis]))
            return false;
    return true;
}

/* A Squeeze or an Unsqueeze, if one will do. */
static Value *put_unit_change(Mapping *m, Value *x, const Shape *from, const Shape *to)
{
    bool grows = to->rank > from->rank;
    const Shape *longer = grows ? to : from;
    const Shape *shorter = grows ? from : to;
    Integers axes = {0};
    int matched = 0;
    for (int axis = 0; axis < longer->rank; axis++) {
        if (matched < shorter->rank && same_dim(m, longer->dims[axis], shorter->dims[matched]))
            matched++;
        else if (is_one(m, longer->dims[axis]))
            axes.items[axes.count++] = axis;
        else
            return NULL;
    }
    Op op = {grows ? OP_UNSQUEEZE : OP_SQUEEZE};
    Value *operands[] = {x, put_integers(m, axes.items, axes.count)};
    return matched == shorter->rank && can_put(m, op, operands, 2) ? put_node(m, op, operands, 2) : NULL;
}

static Shape without_units(const Mapping *m, const Shape *shape)
{
    Shape kept = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!is_one(m, shape->dims[axis]))
            shape_push(&kept, shape->dims[axis]);
    return kept;
}

/* A Squeeze and an Unsqueeze, where only dims of 1 move. They need no sizes. */
static Value *put_unit_move(Mapping *m, Value *x, const Shape *from, const Shape *to)
{
    Shape plain = without_units(m, from);
    Shape wanted = without_units(m, to);
    if (!same_shape(m, &plain, &wanted) || plain.rank == from->rank || plain.rank == to->rank)
        return NULL;
    x = with_shape(m, put_unit_change(m, x, from, &plain), &plain);
    return x ? put_unit_change(m, x, &plain, to) : NULL;
}

/* Whether a computed entry gives its dim even where that is 0. */
static bool entry_is_exact(const Mapping *m, ReshapeZero zero, const Shape *from, const Shape *to, int axis)
{
    return zero != ZERO_COPIES || is_positive(m, to->dims[axis]) ||
           (axis < from->rank && dim_equal_given(m->dims, to->dims[axis], 0, from->dims[axis], DIM_ZERO));
}

/* False when no target is right for every size. */
static bool plan_target(Mapping *m, ReshapeZero zero, const Shape *from, const Shape *to, Shape *target)
{
    bool zero_copies = zero == ZERO_COPIES || (zero != ZERO_IS_LITERAL && all_others_are_positive(m, to, NO_AXIS));
    int computed = 0;
    int last = NO_AXIS;
    int open = NO_AXIS;
    *target = *to;
    for (int axis = 0; axis < to->rank; axis++) {
        Dim dim = to->dims[axis];
        if (dim_is_constant(dim) && (dim.offset > 0 || zero != ZERO_COPIES))
            continue;
        if (zero_copies && axis < from->rank && same_dim(m, from->dims[axis], dim)) {
            target->dims[axis] = DIM_ZERO;
            continue;
        }
        computed++;
        last = axis;
        if (entry_is_exact(m, zero, from, to, axis) && can_put_size(m, dim))
            continue;
        if (open != NO_AXIS || !all_others_are_positive(m, to, axis))
            return false;
        open = axis;
    }
    if (computed == 1 && all_others_are_positive(m, to, last))
        open = last;
    if (open != NO_AXIS)
        target->dims[open] = dim_constant(-1);
    /* ONNX Runtime turns the only computed entry into -1, which fails beside a 0 that copies an empty dim. */
    for (int axis = 0; computed == 1 && open == NO_AXIS && axis < to->rank; axis++)
        if (dim_is(target->dims[axis], 0) && !is_positive(m, to->dims[axis]))
            target->dims[axis] = to->dims[axis];
    return true;
}

static Value *put_reshape(Mapping *m, Value *x, const Shape *from, const Shape *to)
{
    static const ReshapeZero modes[] = {ZERO_COPIES, ZERO_COPIES_UNLESS_EMPTY, ZERO_IS_LITERAL};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        Op op = {OP_RESHAPE, .reshape = {modes[i]}};
        Shape target;
        Value *operands[] = {x, plan_target(m, modes[i], from, to, &target) ? put_sizes(m, &target) : NULL};
        if (operands[1] && can_put(m, op, operands, 2))
            return put_node(m, op, operands, 2);
    }
    return NULL;
}

/* Where a 0 can only copy, dims that may be 0 must keep their axes. Leading dims of 1 line up the last ones. */
static Value *put_aligned_reshape(Mapping *m, Value *x, const Shape *from, const Shape *to)
{
    int rank = from->rank > to->rank ? from->rank : to->rank;
    Shape wide_from = shape_extended(from, rank);
    Shape wide_to = shape_extended(to, rank);
    if (from->rank < rank)
        x = put_unit_change(m, x, from, &wide_from);
    x = x ? with_shape(m, put_reshape(m, x, &wide_from, &wide_to), &wide_to) : NULL;
    return x && to->rank < rank ? put_unit_change(m, x, &wide_to, to) : x;
}

/* For the last resort. Beside two dims that may be 0, a computed target fails on an empty tensor, unless the operand is
 * empty along the same axes. So it is flattened, and then emptied along those. */
static Value *put_emptied_reshape(Mapping *m, Value *x, const Shape *to)
{
    Shape flat = shape_extended(SHAPE(dim_constant(-1)), to->rank);
    Op reshape = {OP_RESHAPE, .reshape = {ZERO_COPIES}};
    Value *target = put_sizes(m, to);
    Value *signs = put_cast(m, put_cast(m, target, DTYPE_BOOL), DTYPE_I64);
    Value *repeats = signs ? put_spliced(m, signs, to->rank - 1, 1, DIM_ONE) : NULL;
    Value *row = put_node(m, reshape, OPERANDS(x, put_sizes(m, &flat)));
    return put_node(m, reshape, OPERANDS(put_node(m, PLAIN(OP_EXPAND), OPERANDS(row, repeats)), target));
}

Value *put_view(Mapping *m, Value *x, const Shape *to)
{
    if (!x)
        return NULL;
    if (to->rank > MAX_RANK)
        return refuse_batch(m, TOO_MANY_AXES);
    Shape from = old_shape(m, x);
    if (same_shape(m, &from, to))
        return x;
    Value *y = put_unit_change(m, x, &from, to);
    y = y ? y : put_unit_move(m, x, &from, to);
    y = y ? y : put_reshape(m, x, &from, to);
    y = y ? y : put_aligned_reshape(m, x, &from, to);
    y = y ? y : put_emptied_reshape(m, x, to);
    return with_shape(m, y, to);
}
