/* Paddle's operators that move or choose elements. */
#include "op/expansion.h"
#include "op/expansions/steps.h"

static bool expand_as(Expander *e)
{
    enum {
        X,
        LIKE
    };
    return give_result(e, APPLY(e, PLAIN(OP_EXPAND), e->inputs[X], apply_shape(e, e->inputs[LIKE])));
}

/* The shorter of the shape and the repeats is padded with ones in front. */
static bool tile_any_rank(Expander *e)
{
    enum {
        X,
        REPEATS
    };
    if (!input_at(e, REPEATS))
        return false;
    Value *repeats = as_longs(e, e->inputs[REPEATS]);
    Value *x = APPLY(e, PLAIN(OP_EXPAND), e->inputs[X], ones_of_shape(e, apply_shape(e, repeats)));
    Value *padded = CONCAT(e, 0, ones_of_shape(e, apply_shape(e, apply_shape(e, x))), repeats);
    Value *last = APPLY(e, PLAIN(OP_SLICE), padded, apply_shape(e, repeats), INT_VECTOR(e, INT64_MAX));
    return give_result(e, APPLY(e, PLAIN(OP_TILE), x, last));
}

static bool unstack(Expander *e)
{
    int64_t axis = int_attribute(e, "axis", 0);
    Value **parts = apply_op(e, (Op){OP_SPLIT, .split = {axis}}, e->inputs, 1, e->output_count);
    for (int i = 0; i < e->output_count; i++)
        set_output(e, i, APPLY(e, PLAIN(OP_SQUEEZE), parts[i], INT_VECTOR(e, axis)));
    return true;
}

static bool flip(Expander *e)
{
    IntList axes = ints_attribute(e, "axis", (IntList){0});
    if (!axes.count || axes.count > MAX_RANK)
        return false;
    Value *x = e->inputs[0];
    Value *back = INT_VECTOR(e, -1);
    for (int i = 0; i < axes.count; i++)
        x = APPLY(e, PLAIN(OP_SLICE), x, back, INT_VECTOR(e, INT64_MIN), INT_VECTOR(e, axes.items[i]), back);
    return give_result(e, x);
}

static bool channel_shuffle(Expander *e)
{
    Value *x = e->inputs[0];
    Value *groups = INT_VECTOR(e, int_attribute(e, "group", int_attribute(e, "groups", 1)));
    Value *members = DIV(e, APPLY(e, op_shape(1, 2), x), groups);
    Value *batch = APPLY(e, op_shape(0, 1), x);
    Value *image = APPLY(e, op_shape(2, 4), x);
    Value *grouped = RESHAPE(e, x, batch, groups, members, image);
    Value *swapped = APPLY(e, TRANSPOSE(e, 0, 2, 1, 3, 4), grouped);
    return give_result(e, APPLY(e, op_reshape(), swapped, APPLY(e, op_shape(0, 4), x)));
}

static Value *roll_along(Expander *e, Value *x, int64_t axis, Value *shift)
{
    Value *one = literal_number(e, DTYPE_I64, 1);
    Value *length = scalar_dim(e, x, axis);
    Value *positions = count_below_scalar(e, length);
    Value *sources = APPLY(e, PLAIN(OP_MOD), SUB(e, positions, shift), APPLY(e, PLAIN(OP_MAX), length, one));
    return APPLY(e, op_along(OP_GATHER, axis), x, sources);
}

/* Without axes, the elements roll as one row. */
static bool roll(Expander *e)
{
    enum {
        X,
        SHIFTS
    };
    IntList axes = ints_attribute(e, "axis", (IntList){0});
    if (!input_at(e, SHIFTS) || axes.count > MAX_RANK)
        return false;
    Value *shifts = APPLY(e, op_reshape(), as_longs(e, e->inputs[SHIFTS]), INT_VECTOR(e, -1));
    Value *x = axes.count ? e->inputs[X] : APPLY(e, op_reshape(), e->inputs[X], INT_VECTOR(e, -1));
    for (int i = 0; i < (axes.count ? axes.count : 1); i++)
        x = roll_along(e, x, axes.count ? axes.items[i] : 0,
                       APPLY(e, op_along(OP_GATHER, 0), shifts, literal_number(e, DTYPE_I64, i)));
    return give_result(e, axes.count ? x : APPLY(e, op_reshape(), x, apply_shape(e, e->inputs[X])));
}

/* Each operand is a vector or a scalar, and runs along its own axis. */
static bool meshgrid(Expander *e)
{
    int rank = e->input_count;
    if (rank != e->output_count || rank > MAX_RANK)
        return false;
    Value *lines[MAX_RANK];
    Value *lengths[MAX_RANK];
    for (int i = 0; i < rank; i++) {
        int64_t target[MAX_RANK];
        for (int axis = 0; axis < rank; axis++)
            target[axis] = axis == i ? -1 : 1;
        lines[i] = APPLY(e, op_reshape(), e->inputs[i], literal_ints(e, target, rank));
        lengths[i] = APPLY(e, op_shape(i, i + 1), lines[i]);
    }
    Value *shape = apply_op(e, op_along(OP_CONCAT, 0), lengths, rank, 1)[0];
    for (int i = 0; i < rank; i++)
        set_output(e, i, APPLY(e, PLAIN(OP_EXPAND), lines[i], shape));
    return true;
}

static Value *take_first(Expander *e, Value *const *values)
{
    (void)e;
    return values[0];
}

static Value *take_second(Expander *e, Value *const *values)
{
    (void)e;
    return values[1];
}

/* The operand after the index that it counts to. Their shapes may differ. */
static bool select_of_two(Expander *e)
{
    enum {
        INDEX,
        FIRST,
        SECOND
    };
    if (e->input_count != SECOND + 1)
        return false;
    Value *is_second = APPLY(e, op_cast(DTYPE_BOOL), e->inputs[INDEX]);
    return give_result(e, apply_choice(e, is_second, take_second, take_first, &e->inputs[FIRST]));
}

const Expansion movement_expansions[] = {
    {"ExpandAs", expand_as},
    {"TileAnyRank", tile_any_rank},
    {"Unstack", unstack},
    {"Flip", flip},
    {"Roll", roll},
    {"Meshgrid", meshgrid},
    {"ChannelShuffle", channel_shuffle},
    {"SelectOfTwo", select_of_two},
    {0},
};
