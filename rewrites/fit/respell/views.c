/* Views and shapes. Before opset 14 a 0 in a Reshape's target cannot be a size: it copies the operand's dim. */
#include "rewrites/fit/respell/respell.h"
#include "rewrites/shared/rewiring.h"

typedef struct Entries {
    int count;
    const Dim *items;
} Entries;

static bool may_be(const Expander *e, Dim dim, int64_t value)
{
    return dim_equal(respelling_dims(e), dim, dim_constant(value)) != TRUTH_NO;
}

static bool may_be_empty(const Expander *e, const Value *x)
{
    for (int axis = 0; axis < x->meta.rank; axis++)
        if (may_be(e, x->meta.dims[axis], 0))
            return true;
    return !x->meta.ranked;
}

/* Whether that axis of x is empty wherever |entry| is 0, so that copying it does no harm. */
static bool is_empty_with(const Expander *e, Dim entry, int axis)
{
    const Meta *x = &e->inputs[RESHAPE_X]->meta;
    return x->ranked && axis < x->rank && dim_equal_given(respelling_dims(e), entry, 0, x->dims[axis], dim_constant(0));
}

/* The last entry that would copy the wrong dim, or -1. */
static int find_stray_zero(const Expander *e, Entries entries)
{
    int axis = entries.count - 1;
    while (axis >= 0 && (!may_be(e, entries.items[axis], 0) || is_empty_with(e, entries.items[axis], axis)))
        axis--;
    return axis;
}

/* Unit axes that bring each entry that may be 0 in line with an axis of x that is empty with it. */
typedef struct Alignment {
    int64_t added[MAX_RANK], dropped[MAX_RANK]; /* to x, and from the result */
    int64_t picks[MAX_RANK];                    /* the target's entries; the one past its end stands for 1 */
    int added_count, dropped_count, rank;
} Alignment;

static bool align(const Expander *e, Entries entries, Alignment *plan)
{
    int rank = e->inputs[RESHAPE_X]->meta.rank;
    for (int i = 0, axis = 0; i < entries.count; i++) {
        if (may_be(e, entries.items[i], 0)) {
            while (axis < rank && !is_empty_with(e, entries.items[i], axis))
                axis++;
            int gap = axis + plan->added_count - plan->rank;
            if (axis >= rank || entries.count + plan->dropped_count + gap > MAX_RANK ||
                rank + plan->added_count - gap > MAX_RANK)
                return false;
            for (; gap < 0; gap++, plan->added_count++)
                plan->added[plan->added_count] = axis + plan->added_count;
            for (; gap > 0; gap--, plan->rank++) {
                plan->dropped[plan->dropped_count++] = plan->rank;
                plan->picks[plan->rank] = entries.count;
            }
            axis++;
        }
        plan->picks[plan->rank++] = i;
    }
    return true;
}

/* Entries of the target, and |extra| for the index past its end. */
static Value *pick_entries(Expander *e, const int64_t *picks, int count, int64_t extra)
{
    return pick_elements(e, JOIN(e, 0, e->inputs[RESHAPE_SHAPE], INT_VECTOR(e, extra)), picks, count);
}

static bool reshape_aligned(Expander *e, const Alignment *plan)
{
    Value *x = e->inputs[RESHAPE_X];
    if (plan->added_count)
        x = PAIR(e, OP_UNSQUEEZE, x, literal_ints(e, plan->added, plan->added_count));
    if (!plan->dropped_count)
        return give(e, PAIR(e, OP_RESHAPE, x, e->inputs[RESHAPE_SHAPE]));
    x = PAIR(e, OP_RESHAPE, x, pick_entries(e, plan->picks, plan->rank, 1));
    return give(e, PAIR(e, OP_SQUEEZE, x, literal_ints(e, plan->dropped, plan->dropped_count)));
}

/* A -1 is right for an empty axis too while the others are not, and keeps the shape known. */
static bool reshape_with_open_axis(Expander *e, Entries entries, int open)
{
    int64_t picks[MAX_RANK];
    for (int i = 0; i < entries.count; i++)
        picks[i] = i == open ? entries.count : i;
    return give(e, PAIR(e, OP_RESHAPE, e->inputs[RESHAPE_X], pick_entries(e, picks, entries.count, -1)));
}

static bool reshape_copying_zeros(Expander *e)
{
    Value *x = e->inputs[RESHAPE_X], *target = e->inputs[RESHAPE_SHAPE];
    if (e->op->reshape.zero != ZERO_IS_LITERAL ||
        target_spell(respelling_fitting(e)->model, &(Proposal){&PLAIN(OP_RESHAPE), e->inputs, 2, 1}) == NULL)
        return false;
    if (!may_be_empty(e, x))
        return apply_again(e, PLAIN(OP_RESHAPE));
    int64_t count = meta_constant_count(&target->meta);
    if (!target->meta.contents || count > MAX_RANK) {
        respelling_misses_empty(e);
        return apply_again(e, PLAIN(OP_RESHAPE));
    }
    Entries entries = {(int)count, target->meta.contents};
    int zeros = 0, open_axes = 0;
    for (int i = 0; i < entries.count; i++) {
        zeros += may_be(e, entries.items[i], 0);
        open_axes += may_be(e, entries.items[i], -1);
    }
    int stray = find_stray_zero(e, entries);
    if (open_axes ? !zeros : stray < 0)
        return apply_again(e, PLAIN(OP_RESHAPE));
    Alignment plan = {0};
    if (!open_axes && meta_constant_count(&x->meta) == 0 && dtype_is_computable(x->meta.dtype))
        return give(e, PAIR(e, OP_CONSTANT_OF_SHAPE, target, scalar_like(e, 0, x)));
    if (!open_axes && align(e, entries, &plan))
        return reshape_aligned(e, &plan);
    if (open_axes || zeros > 1)
        respelling_misses_empty(e);
    return open_axes ? apply_again(e, PLAIN(OP_RESHAPE)) : reshape_with_open_axis(e, entries, stray);
}

static bool part_of_whole_shape(Expander *e)
{
    const ShapeParams *shape = &e->op->shape;
    if (shape->start == 0 && shape->end == INT64_MAX && shape->dtype == DTYPE_I64)
        return false;
    return give(e, slice_between(e, apply_shape(e, e->inputs[0]), 0, shape->start, shape->end));
}

static bool unsqueeze_of_no_axes(Expander *e)
{
    return meta_constant_count(&e->inputs[UNSQUEEZE_AXES]->meta) == 0 && give(e, e->inputs[UNSQUEEZE_X]);
}

static bool merged_axes_as_reshape(Expander *e)
{
    Value *x = e->inputs[0];
    int first = resolved_axis(x, e->op->merge_axes.first), last = resolved_axis(x, e->op->merge_axes.last);
    if (first < 0 || last < first)
        return false;
    Value *size = size_along(e, x, first);
    for (int axis = first + 1; axis <= last; axis++)
        size = PAIR(e, OP_MUL, size, size_along(e, x, axis));
    Value *target = JOIN(e, 0, APPLY(e, op_shape(0, first), x), size, APPLY(e, op_shape(last + 1, INT64_MAX), x));
    return give(e, APPLY(e, op_reshape(), x, target));
}

/* Not every opset has an Identity for sequences. */
static bool identity_as_its_operand(Expander *e)
{
    return !is_returned(respelled_node(e)->outputs[0]) && give(e, e->inputs[0]);
}

const Respelling view_respellings[] = {
    {OP_RESHAPE, reshape_copying_zeros},    {OP_SHAPE, part_of_whole_shape},
    {OP_UNSQUEEZE, unsqueeze_of_no_axes},   {OP_MERGE_AXES, merged_axes_as_reshape},
    {OP_IDENTITY, identity_as_its_operand}, {0},
};
