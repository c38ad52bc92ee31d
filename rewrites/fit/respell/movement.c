/* Operators that cut, pad, pick or fill. */
#include "rewrites/fit/respell/respell.h"

static bool split_by_fixed_sizes(Expander *e)
{
    int64_t length = known_size(e, e->inputs[SPLIT_X], e->op->split.axis);
    int64_t part = (length + e->output_count - 1) / e->output_count;
    int64_t last = length - part * (e->output_count - 1);
    if (input_at(e, SPLIT_SIZES) || !e->op->split.last_may_be_shorter || length < 0 || last < 0)
        return false;
    int64_t *sizes = ARENA_ARRAY(respelling_fitting(e)->arena, int64_t, e->output_count);
    for (int i = 0; i < e->output_count; i++)
        sizes[i] = i + 1 < e->output_count ? part : last;
    if (last != part)
        set_operand_at(e, SPLIT_SIZES, literal_ints(e, sizes, e->output_count));
    return apply_again(e, (Op){OP_SPLIT, .split = {.axis = e->op->split.axis}});
}

static bool split_as_slices(Expander *e)
{
    Value *x = e->inputs[SPLIT_X], *sizes = input_at(e, SPLIT_SIZES), *part = NULL;
    int64_t axis = e->op->split.axis, count = e->output_count;
    IntList listed = {0};
    if (sizes && meta_constant_count(&sizes->meta) == 0)
        sizes = NULL;
    read_known_list(e, sizes, &listed);
    for (int i = 0; i < listed.count; i++)
        if (listed.items[i] < 0)
            return false;
    if (!sizes)
        part = PAIR(e, OP_DIV, PAIR(e, OP_ADD, size_along(e, x, axis), INT_VECTOR(e, count - 1)), INT_VECTOR(e, count));
    Value *start = INT_VECTOR(e, 0);
    for (int64_t i = 0; i < count; i++) {
        Value *end = PAIR(e, OP_ADD, start, sizes ? pick_elements(e, sizes, &i, 1) : part);
        set_output(e, (int)i, slice_from_to(e, x, axis, start, end));
        start = end;
    }
    return true;
}

static bool pad_of_all_axes(Expander *e)
{
    Value *x = e->inputs[PAD_X];
    IntList axes;
    if (!x->meta.ranked || !read_known_list(e, input_at(e, PAD_AXES), &axes))
        return false;
    int rank = x->meta.rank;
    int64_t picks[2 * MAX_RANK];
    for (int i = 0; i < 2 * rank; i++)
        picks[i] = 2 * (int64_t)axes.count;
    for (int i = 0; i < axes.count; i++) {
        int axis = resolved_axis(x, axes.items[i]);
        if (axis < 0)
            return false;
        picks[axis] = i;
        picks[rank + axis] = axes.count + i;
    }
    e->inputs[PAD_PADS] = pick_elements(e, JOIN(e, 0, e->inputs[PAD_PADS], INT_VECTOR(e, 0)), picks, 2 * rank);
    set_operand_at(e, PAD_AXES, NULL);
    return apply_again(e, *e->op);
}

static bool wrapping_pad_as_gathers(Expander *e)
{
    Value *x = e->inputs[PAD_X];
    IntList pads;
    if (e->op->pad.mode != PAD_WRAP || input_at(e, PAD_AXES) || !read_known_list(e, e->inputs[PAD_PADS], &pads))
        return false;
    for (int axis = 0, rank = pads.count / 2; axis < rank; axis++) {
        int64_t before = pads.items[axis], after = pads.items[rank + axis];
        if (before < 0 || after < 0 || before > INT32_MAX || after > INT32_MAX)
            return false;
        if (!before && !after)
            continue;
        Value *size = size_along(e, x, axis);
        Value *positions = count_up_to(e, PAIR(e, OP_ADD, size, INT_VECTOR(e, before + after)));
        Value *sources = PAIR(e, OP_MOD, PAIR(e, OP_SUB, positions, INT_VECTOR(e, before)), size);
        x = APPLY(e, op_along(OP_GATHER, axis), x, sources);
    }
    return give(e, x);
}

static bool triangle_by_mask(Expander *e)
{
    Value *x = e->inputs[TRILU_X], *diagonal = input_at(e, TRILU_K);
    Value *rows = add_unit_axes(e, count_up_to(e, size_along(e, x, -2)), 1, 1);
    Value *offsets = PAIR(e, OP_SUB, count_up_to(e, size_along(e, x, -1)), rows);
    Value *is_outside = PAIR(e, e->op->trilu.upper ? OP_LESS : OP_GREATER, offsets,
                             diagonal ? cast_to(e, diagonal, DTYPE_I64) : literal_number(e, DTYPE_I64, 0));
    return give(e, WHERE(e, is_outside, scalar_like(e, 0, x), x));
}

/* The position along each batch axis becomes part of the index. */
static bool gather_without_batch_axes(Expander *e)
{
    Value *indices = e->inputs[GATHER_ND_INDICES];
    int64_t batch_axes = e->op->gather_nd.batch_dims;
    if (batch_axes < 1 || !indices->meta.ranked || batch_axes >= indices->meta.rank)
        return false;
    Value *shape = JOIN(e, 0, APPLY(e, op_shape(0, -1), indices), INT_VECTOR(e, 1));
    Value *parts[MAX_RANK];
    for (int axis = 0; axis < batch_axes; axis++) {
        Value *positions = count_up_to(e, size_along(e, indices, axis));
        parts[axis] = PAIR(e, OP_EXPAND, add_unit_axes(e, positions, 1, indices->meta.rank - 1 - axis), shape);
    }
    parts[batch_axes] = cast_to(e, indices, DTYPE_I64);
    Value *whole = apply_op(e, op_along(OP_CONCAT, -1), parts, (int)batch_axes + 1, 1)[0];
    return give(e, PAIR(e, OP_GATHER_ND, e->inputs[GATHER_ND_X], whole));
}

static bool stack_as_concat(Expander *e)
{
    for (int i = 0; i < e->input_count; i++)
        e->inputs[i] = add_unit_axes(e, e->inputs[i], e->op->along.axis, 1);
    return apply_again(e, op_along(OP_CONCAT, e->op->along.axis));
}

static bool pack_as_concat(Expander *e)
{
    for (int i = 0; i < e->input_count; i++)
        e->inputs[i] = PAIR(e, OP_RESHAPE, cast_to(e, e->inputs[i], e->op->cast.to), INT_VECTOR(e, 1));
    return e->input_count > 0 && apply_again(e, op_along(OP_CONCAT, 0));
}

/* For a value that cannot be an attribute. */
static bool fill_as_expand(Expander *e)
{
    Value *value = e->inputs[FILL_VALUE];
    if (!dtype_is_computable(value->meta.dtype))
        return false;
    return give(e, PAIR(e, OP_EXPAND, PAIR(e, OP_RESHAPE, value, literal_ints(e, NULL, 0)), e->inputs[FILL_SHAPE]));
}

const Respelling movement_respellings[] = {
    {OP_SPLIT, split_by_fixed_sizes},
    {OP_SPLIT, split_as_slices},
    {OP_PAD, pad_of_all_axes},
    {OP_PAD, wrapping_pad_as_gathers},
    {OP_TRILU, triangle_by_mask},
    {OP_GATHER_ND, gather_without_batch_axes},
    {OP_STACK, stack_as_concat},
    {OP_PACK, pack_as_concat},
    {OP_CONSTANT_OF_SHAPE, fill_as_expand},
    {0},
};
