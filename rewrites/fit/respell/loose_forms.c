/* Parameters that make an operator more lenient, or have it do more, than any opset's. */
#include "rewrites/fit/respell/respell.h"

static bool broadcast_from_the_end(Expander *e)
{
    if (!op_has_trait(e->op->kind, OP_BROADCASTING) || !e->op->broadcast.anchored)
        return false;
    const Meta *a = &e->inputs[BINARY_A]->meta, *b = &e->inputs[BINARY_B]->meta;
    if (!a->ranked || !b->ranked)
        return false;
    Value **lower = &e->inputs[a->rank < b->rank ? BINARY_A : BINARY_B];
    int rank = (*lower)->meta.rank;
    int64_t missing = (a->rank < b->rank ? b->rank : a->rank) - rank - e->op->broadcast.axis;
    if (rank > 0 && missing > 0)
        *lower = add_unit_axes(e, *lower, rank, (int)missing);
    return apply_again(e, PLAIN(e->op->kind));
}

/* ---- Views ---- */

static Value *product_without_zeros(Expander *e, Value *sizes)
{
    return reduce_along(e, OP_REDUCE_PROD, PAIR(e, OP_MAX, sizes, INT_VECTOR(e, 1)), 0, true);
}

/* Works out what each 0 stands for. Beside a 0 that stays, a -1 is the quotient of the sizes that are not 0. */
static bool reshape_to_resolved_target(Expander *e, bool has_open_axis)
{
    Value *x = e->inputs[RESHAPE_X];
    Value *shape = apply_shape(e, x);
    Value *zero = INT_VECTOR(e, 0);
    Value *target = PAIR(e, OP_RESHAPE, cast_to(e, e->inputs[RESHAPE_SHAPE], DTYPE_I64), INT_VECTOR(e, -1));
    Value *own_sizes = slice_from_to(e, JOIN(e, 0, shape, target), 0, zero, apply_shape(e, target));
    Value *unless_empty = PAIR(e, OP_MIN, APPLY(e, PLAIN(OP_SIZE), x), INT_VECTOR(e, 1));
    target = WHERE(e, PAIR(e, OP_EQUAL, target, zero), PAIR(e, OP_MUL, own_sizes, unless_empty), target);
    if (has_open_axis) {
        Value *has_zero = PAIR(e, OP_EQUAL, reduce_along(e, OP_REDUCE_PROD, target, 0, true), zero);
        Value *quotient = PAIR(e, OP_DIV, product_without_zeros(e, shape), product_without_zeros(e, target));
        Value *is_open = PAIR(e, OP_EQUAL, target, INT_VECTOR(e, -1));
        target = WHERE(e, PAIR(e, OP_AND, is_open, has_zero), quotient, target);
    }
    return give(e, APPLY(e, op_reshape(), x, target));
}

/* What the entries of a target may be, and whether one meaning of 0 is right for all of them at every size. */
typedef struct TargetEntries {
    bool has_zero, has_constant_zero, has_open_axis;
    bool may_copy, may_be_size;
} TargetEntries;

static TargetEntries describe_entries(DimStore *dims, const Meta *x, const Meta *target)
{
    Dim zero = dim_constant(0);
    Dim count = dim_product(dims, x->dims, x->rank);
    TargetEntries entries = {.may_copy = true, .may_be_size = true};
    for (int64_t i = 0; i < meta_constant_count(target); i++) {
        Dim entry = target->contents[i];
        entries.has_open_axis |= dim_equal(dims, entry, dim_constant(-1)) != TRUTH_NO;
        if (dim_equal(dims, entry, zero) == TRUTH_NO)
            continue;
        entries.has_zero = true;
        entries.has_constant_zero |= dim_is(entry, 0);
        entries.may_copy &= i < x->rank && dim_equal_given(dims, dim_is(entry, 0) ? count : entry, 0, x->dims[i], zero);
        entries.may_be_size &= !dim_is(entry, 0) && dim_equal_given(dims, entry, 0, count, zero);
    }
    return entries;
}

/* Where x is not empty a 0 copies, and where it is, a 0 is a size. Often one meaning is right for both. */
static bool reshape_with_one_meaning(Expander *e)
{
    if (e->op->reshape.zero != ZERO_COPIES_UNLESS_EMPTY)
        return false;
    DimStore *dims = respelling_dims(e);
    const Meta *x = &e->inputs[RESHAPE_X]->meta;
    const Meta *target = &e->inputs[RESHAPE_SHAPE]->meta;
    if (x->ranked && dim_equal(dims, dim_product(dims, x->dims, x->rank), dim_constant(0)) == TRUTH_NO)
        return apply_again(e, PLAIN(OP_RESHAPE));
    if (!x->ranked || !target->contents)
        return reshape_to_resolved_target(e, true);
    TargetEntries entries = describe_entries(dims, x, target);
    bool is_unsettled = entries.has_zero && entries.has_open_axis;
    if (!is_unsettled && (entries.may_copy || entries.may_be_size))
        return apply_again(e, entries.may_copy ? PLAIN(OP_RESHAPE) : op_reshape());
    /* On empty floats Paddle's default predictor copies for such a target too, or throws. They are not worth a dozen
     * nodes at each of a model's reshapes. */
    if (x->dtype != DTYPE_F32 || !(is_unsettled || entries.has_constant_zero))
        return reshape_to_resolved_target(e, entries.has_open_axis);
    respelling_misses_empty(e);
    return apply_again(e, PLAIN(OP_RESHAPE));
}

/* Even the rank depends on the sizes, so the target keeps each size that is not both listed and 1. */
static bool squeeze_by_sizes(Expander *e, Value *axes)
{
    Value *x = e->inputs[SQUEEZE_X], *shape = apply_shape(e, x);
    Value *ones = PAIR(e, OP_CONSTANT_OF_SHAPE, apply_shape(e, axes), literal_number(e, DTYPE_I64, 1));
    Value *impossible = PAIR(e, OP_CONSTANT_OF_SHAPE, apply_shape(e, shape), literal_number(e, DTYPE_I64, -1));
    Value *dropped_size = APPLY(e, PLAIN(OP_SCATTER_ELEMENTS), impossible, axes, ones);
    Op compress = {OP_COMPRESS, .optional_axis = {.has_axis = true}};
    return give(e, APPLY(e, op_reshape(), x, APPLY(e, compress, shape, PAIR(e, OP_NOT_EQUAL, shape, dropped_size))));
}

static bool strict_squeeze(Expander *e)
{
    Value *x = e->inputs[SQUEEZE_X], *listed = input_at(e, SQUEEZE_AXES);
    IntList axes;
    if (!e->op->squeeze.lenient)
        return false;
    if (!operand_is_given(listed))
        return give(e, APPLY(e, PLAIN(OP_SQUEEZE), x));
    if (x->meta.ranked && x->meta.rank == 0)
        return give(e, x);
    if (!x->meta.ranked || !read_known_list(e, listed, &axes))
        return squeeze_by_sizes(e, PAIR(e, OP_RESHAPE, cast_to(e, listed, DTYPE_I64), INT_VECTOR(e, -1)));
    int64_t units[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x->meta.rank; axis++) {
        bool is_listed = false;
        for (int i = 0; i < axes.count; i++)
            is_listed |= resolved_axis(x, axes.items[i]) == axis;
        Truth is_unit = is_listed ? dim_equal(respelling_dims(e), x->meta.dims[axis], dim_constant(1)) : TRUTH_NO;
        if (is_unit == TRUTH_UNKNOWN)
            return squeeze_by_sizes(e, literal_ints(e, axes.items, axes.count));
        if (is_unit == TRUTH_YES)
            units[count++] = axis;
    }
    return give(e, count ? PAIR(e, OP_SQUEEZE, x, literal_ints(e, units, count)) : x);
}

/* Folding merges them again where the axes are known. */
static bool unsqueeze_axis_by_axis(Expander *e)
{
    Value *x = e->inputs[UNSQUEEZE_X], *axes = e->inputs[UNSQUEEZE_AXES];
    int64_t count = meta_constant_count(&axes->meta);
    IntList known;
    if (!e->op->unsqueeze.sequential || count < 0 || count > MAX_RANK)
        return false;
    bool is_known = read_known_list(e, axes, &known);
    axes = PAIR(e, OP_RESHAPE, cast_to(e, axes, DTYPE_I64), INT_VECTOR(e, count));
    for (int64_t i = 0; i < count; i++)
        x = PAIR(e, OP_UNSQUEEZE, x, is_known ? INT_VECTOR(e, known.items[i]) : pick_elements(e, axes, &i, 1));
    return give(e, x);
}

static bool merged_axes_as_one_view(Expander *e)
{
    Value *x = e->inputs[0];
    int first = resolved_axis(x, e->op->merge_axes.first), last = resolved_axis(x, e->op->merge_axes.last);
    if (x->meta.ranked && (x->meta.rank == 0 || (first == 0 && last == x->meta.rank - 1)))
        return give(e, PAIR(e, OP_RESHAPE, x, INT_VECTOR(e, -1)));
    if (first >= 0 && first == last)
        return give(e, x);
    if (first == 1 && last == x->meta.rank - 1)
        return give(e, APPLY(e, op_along(OP_FLATTEN, 1), x));
    return first == 0 && last == x->meta.rank - 2 && give(e, APPLY(e, op_along(OP_FLATTEN, last + 1), x));
}

/* ---- Parts ---- */

static bool read_single_entry(const Expander *e, int operand, int64_t *entry)
{
    IntList list;
    if (!read_known_list(e, input_at(e, operand), &list) || list.count != 1)
        return false;
    *entry = list.items[0];
    return true;
}

/* Whether the Slice takes one known index along one axis, and drops that axis. */
static bool picks_one_index(const Expander *e, int64_t *axis, int64_t *index)
{
    IntList dropped = e->op->slice.drop_axes;
    int64_t end;
    if (input_at(e, SLICE_STEPS) || !read_single_entry(e, SLICE_STARTS, index) ||
        !read_single_entry(e, SLICE_ENDS, &end) || !read_single_entry(e, SLICE_AXES, axis))
        return false;
    if (dropped.count != 1 || dropped.items[0] != *axis || *index <= INT32_MIN || *index >= INT32_MAX)
        return false;
    return *index == -1 ? end >= INT32_MAX : end == *index + 1;
}

static bool slice_and_squeeze(Expander *e)
{
    IntList dropped = e->op->slice.drop_axes;
    int64_t axis;
    int64_t index;
    if (!dropped.count)
        return false;
    if (picks_one_index(e, &axis, &index))
        return give(
            e, APPLY(e, op_along(OP_GATHER, axis), e->inputs[SLICE_X], literal_number(e, DTYPE_I64, (double)index)));
    apply_again(e, PLAIN(OP_SLICE));
    return give(e, PAIR(e, OP_SQUEEZE, e->outputs[0], literal_ints(e, dropped.items, dropped.count)));
}

static Value *bound_at(Expander *e, int operand, int64_t index)
{
    Value *bounds = input_at(e, operand);
    if (!operand_is_given(bounds))
        return INT_VECTOR(e, 1); /* a step */
    return pick_elements(e, PAIR(e, OP_RESHAPE, cast_to(e, bounds, DTYPE_I64), INT_VECTOR(e, -1)), &index, 1);
}

/* Scatters along the axis at |index| the part that results from assigning along the later ones. */
static Value *assign_along(Expander *e, Value *x, IntList axes, int index, Value *assigned)
{
    if (index == axes.count)
        return PAIR(e, OP_EXPAND, assigned, apply_shape(e, x));
    int axis = resolved_axis(x, axes.items[index]);
    Value *start = bound_at(e, SLICE_STARTS, index), *end = bound_at(e, SLICE_ENDS, index);
    Value *step = bound_at(e, SLICE_STEPS, index);
    Value *part = APPLY(e, PLAIN(OP_SLICE), x, start, end, INT_VECTOR(e, axis), step);
    Value *positions =
        APPLY(e, PLAIN(OP_SLICE), count_up_to(e, size_along(e, x, axis)), start, end, INT_VECTOR(e, 0), step);
    positions = PAIR(e, OP_EXPAND, add_unit_axes(e, positions, 1, x->meta.rank - 1 - axis), apply_shape(e, part));
    Op scatter = {OP_SCATTER_ELEMENTS, .scatter = {axis}};
    return APPLY(e, scatter, x, positions, assign_along(e, part, axes, index + 1, assigned));
}

static bool assignment_as_scatters(Expander *e)
{
    Value *x = e->inputs[SLICE_X], *assigned = e->inputs[SLICE_ASSIGNED];
    IntList axes, dropped = e->op->slice.drop_axes;
    if (!x->meta.ranked || !assigned->meta.ranked || !read_known_list(e, input_at(e, SLICE_AXES), &axes) ||
        dropped.count > x->meta.rank)
        return false;
    for (int i = 0; i < axes.count; i++)
        if (resolved_axis(x, axes.items[i]) < 0)
            return false;
    int missing = x->meta.rank - dropped.count - assigned->meta.rank;
    for (; missing < 0; missing++)
        assigned = PAIR(e, OP_SQUEEZE, assigned, INT_VECTOR(e, 0));
    if (dropped.count && assigned->meta.rank > 0)
        assigned = PAIR(e, OP_UNSQUEEZE, add_unit_axes(e, assigned, 0, missing),
                        literal_ints(e, dropped.items, dropped.count));
    return give(e, assign_along(e, x, axes, 0, assigned));
}

static bool expand_by_ones(Expander *e)
{
    if (!e->op->expand.minus_one_keeps)
        return false;
    Value *shape = cast_to(e, e->inputs[EXPAND_SHAPE], DTYPE_I64);
    bool may_keep = !shape->meta.contents;
    for (int64_t i = 0; !may_keep && i < meta_constant_count(&shape->meta); i++)
        may_keep = dim_equal(respelling_dims(e), shape->meta.contents[i], dim_constant(-1)) != TRUTH_NO;
    return give(e, PAIR(e, OP_EXPAND, e->inputs[EXPAND_X], may_keep ? APPLY(e, PLAIN(OP_ABS), shape) : shape));
}

static bool split_with_the_rest_named(Expander *e)
{
    IntList listed;
    if (!read_known_list(e, input_at(e, SPLIT_SIZES), &listed))
        return false;
    int64_t *is_rest = ARENA_ARRAY(e->arena, int64_t, listed.count);
    int64_t total = 0;
    int64_t rests = 0;
    for (int i = 0; i < listed.count; i++) {
        if (listed.items[i] < -1 || listed.items[i] > INT32_MAX)
            return false;
        is_rest[i] = listed.items[i] == -1;
        rests += is_rest[i];
        total += listed.items[i];
    }
    if (rests != 1)
        return false;
    Value *surplus = PAIR(e, OP_SUB, size_along(e, e->inputs[SPLIT_X], e->op->split.axis), INT_VECTOR(e, total));
    e->inputs[SPLIT_SIZES] = PAIR(e, OP_ADD, literal_ints(e, listed.items, listed.count),
                                  PAIR(e, OP_MUL, surplus, literal_ints(e, is_rest, listed.count)));
    return apply_again(e, *e->op);
}

/* ---- Layers ---- */

static bool layer_norm_with_shaped_weights(Expander *e)
{
    Op op = *e->op;
    Value *x = e->inputs[LAYER_NORM_X];
    if (!op.norm.flat_weights)
        return false;
    op.norm.flat_weights = false;
    int axis = resolved_axis(x, op.norm.axis);
    if (axis >= 0)
        op.norm.axis = axis - x->meta.rank;
    Value *shape = APPLY(e, op_shape(op.norm.axis, INT64_MAX), x);
    for (int i = LAYER_NORM_SCALE; i <= LAYER_NORM_BIAS && op.norm.axis != -1; i++)
        if (input_at(e, i))
            e->inputs[i] = APPLY(e, op_reshape(), e->inputs[i], shape);
    if (!input_at(e, LAYER_NORM_SCALE))
        set_operand_at(e, LAYER_NORM_SCALE, PAIR(e, OP_EXPAND, scalar_like(e, 1, x), shape));
    return apply_again(e, op);
}

/* They come before all other respellings, which do not look at these parameters. */
const Respelling loose_form_respellings[] = {
    {ANY_KIND, broadcast_from_the_end},
    {OP_RESHAPE, reshape_with_one_meaning},
    {OP_SQUEEZE, strict_squeeze},
    {OP_UNSQUEEZE, unsqueeze_axis_by_axis},
    {OP_MERGE_AXES, merged_axes_as_one_view},
    {OP_SLICE, slice_and_squeeze},
    {OP_SLICE_ASSIGN, assignment_as_scatters},
    {OP_EXPAND, expand_by_ones},
    {OP_SPLIT, split_with_the_rest_named},
    {OP_LAYER_NORM, layer_norm_with_shaped_weights},
    {0},
};
