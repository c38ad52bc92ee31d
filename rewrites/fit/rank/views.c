/* Spells a view to any sizes that the model can compute. It looks for one that is exact, and leaves it to the view
 * planner in the next fold to find a shorter one. */
#include "rewrites/fit/rank/lowering.h"

static Sizes dims_of(const Lowering *l, const Value *x)
{
    Sizes sizes = {x->meta.rank};
    for (int i = 0; i < sizes.rank; i++)
        sizes.of[i].dim = dim_simplify(l->dims, x->meta.dims[i]);
    return sizes;
}

static bool same_sizes(const Lowering *l, const Sizes *a, const Sizes *b)
{
    for (int i = 0; a->rank == b->rank && i < a->rank; i++)
        if (!same_dim(l, a->of[i].dim, b->of[i].dim))
            return false;
    return a->rank == b->rank;
}

static Sizes without_units(const Sizes *sizes)
{
    Sizes kept = {0};
    for (int i = 0; i < sizes->rank; i++)
        if (!dim_is(sizes->of[i].dim, 1))
            sizes_push(&kept, sizes->of[i]);
    return kept;
}

/* Squeezes or unsqueezes all the axes that are 1 in |longer|. */
static Value *emit_unit_change(Lowering *l, OpKind kind, Value *x, const Sizes *longer, const Sizes *result)
{
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int i = 0; i < longer->rank; i++)
        if (dim_is(longer->of[i].dim, 1))
            axes[count++] = i;
    return count ? declare_shape(l, EMIT(l, PLAIN(kind), x, emit_integers(l, 1, axes, count)), result) : x;
}

/* |to| must differ from the shape of |x| only in its axes of 1. */
static Value *emit_unit_view(Lowering *l, Value *x, const Sizes *to)
{
    Sizes from = dims_of(l, x);
    Sizes plain = without_units(&from);
    if (same_sizes(l, &from, to))
        return x;
    return emit_unit_change(l, OP_UNSQUEEZE, emit_unit_change(l, OP_SQUEEZE, x, &from, &plain), to, to);
}

static Value *reshaped_constant(Lowering *l, const Value *x, const Sizes *to)
{
    Model *model = l->fitting->model;
    Tensor *tensor = arena_copy(model->arena, x->constant, sizeof *tensor);
    tensor->rank = to->rank;
    for (int i = 0; i < to->rank; i++)
        tensor->dims[i] = to->of[i].dim.offset;
    Value *value =
        graph_add_constant(model->graph, fitting_name_after(l->fitting, x->name ? x->name : "constant"), tensor);
    value->created = true;
    analysis_describe_constant(l->fitting->analysis, value);
    return value;
}

static bool is_fixed(const Sizes *sizes)
{
    for (int i = 0; i < sizes->rank; i++)
        if (!dim_is_constant(sizes->of[i].dim))
            return false;
    return true;
}

static Op reshape_op(ReshapeZero zero)
{
    return (Op){.kind = OP_RESHAPE, .reshape = {zero}};
}

/* For a target whose zeros, if it has any, mean the same either way. */
static Value *emit_reshape(Lowering *l, Value *x, const Sizes *target, const Sizes *result)
{
    Value *entries = emit_sizes(l, target->of, target->rank);
    bool copies = can_emit(l, reshape_op(ZERO_COPIES), OPERANDS(x, entries));
    return declare_shape(l, EMIT(l, reshape_op(copies ? ZERO_COPIES : ZERO_IS_LITERAL), x, entries), result);
}

/* Puts -1 for the one size that may be 0, or else for one that is dynamic. False when several may be 0. */
static bool spell_without_zeros(const Lowering *l, const Sizes *to, Sizes *target)
{
    int open = -1;
    int risky = 0;
    for (int i = 0; i < to->rank; i++) {
        bool is_risky = may_be_zero(l, to->of[i]);
        if (is_risky || (!risky && !dim_is_constant(to->of[i].dim)))
            open = i;
        risky += is_risky;
    }
    *target = *to;
    if (open >= 0)
        target->of[open] = fixed_size(-1);
    return risky <= 1;
}

static bool vanishes_with(const Lowering *l, Dim dim, Dim cause)
{
    Dim quotient;
    return (!dim_is(cause, 0) && dim_exact_div(l->dims, dim, cause, &quotient)) ||
           dim_equal_given(l->dims, cause, 0, dim, dim_constant(0));
}

/* Spreads |from| with axes of 1, so that each 0 in |to| would copy a 0. */
static bool align_zeros(const Lowering *l, const Sizes *from, const Sizes *to, Sizes *aligned)
{
    int next = 0;
    aligned->rank = 0;
    for (int axis = 0; axis < to->rank; axis++) {
        if (!may_be_zero(l, to->of[axis]))
            continue;
        while (next < from->rank && !vanishes_with(l, from->of[next].dim, to->of[axis].dim))
            sizes_push(aligned, from->of[next++]);
        if (next == from->rank || aligned->rank > axis)
            return false;
        while (aligned->rank < axis)
            sizes_push(aligned, fixed_size(1));
        sizes_push(aligned, from->of[next++]);
    }
    if (aligned->rank + from->rank - next > l->max_rank)
        return false;
    sizes_append(aligned, from, next, from->rank);
    return true;
}

static Sizes flattened(const Lowering *l, const Sizes *from, int axis)
{
    Sizes halves = {2, {fixed_size(1), fixed_size(1)}};
    for (int i = 0; i < from->rank; i++)
        halves.of[i >= axis].dim = dim_mul(l->dims, halves.of[i >= axis].dim, from->of[i].dim);
    return halves;
}

/* No view turns one empty axis into two, so this one copies: an Expand empties each axis that is to be 0. */
static Value *emit_emptied(Lowering *l, Value *x, const Sizes *to)
{
    Sizes row = {to->rank};
    Sizes presence = {to->rank};
    bool has_row = false;
    for (int i = 0; i < to->rank; i++) {
        bool is_row = !has_row && may_be_zero(l, to->of[i]);
        has_row |= is_row;
        row.of[i] = fixed_size(is_row ? -1 : 1);
        presence.of[i] = is_row ? fixed_size(1) : size_choose(l, to->of[i], fixed_size(0), fixed_size(1));
    }
    Value *flat = EMIT(l, reshape_op(ZERO_COPIES), x, emit_sizes(l, row.of, row.rank));
    return EMIT(l, PLAIN(OP_EXPAND), flat, emit_sizes(l, presence.of, presence.rank));
}

/* The elements of |x| under a shape that is 0 wherever |to| is. */
static Value *emit_copyable(Lowering *l, Value *x, const Sizes *to)
{
    Sizes from = dims_of(l, x);
    Sizes plain = without_units(&from);
    Sizes aligned;
    if (align_zeros(l, &from, to, &aligned) || align_zeros(l, &plain, to, &aligned))
        return emit_unit_view(l, x, &aligned);
    for (int axis = 1; axis < from.rank; axis++) {
        Sizes halves = flattened(l, &from, axis);
        if (align_zeros(l, &halves, to, &aligned))
            return emit_unit_view(l, declare_shape(l, EMIT(l, op_along(OP_FLATTEN, axis), x), &halves), &aligned);
    }
    return emit_emptied(l, x, to);
}

Value *emit_view(Lowering *l, Value *x, const Sizes *to)
{
    l->failed |= to->rank > l->max_rank;
    if (l->failed)
        return x;
    Sizes from = dims_of(l, x);
    if (same_sizes(l, &from, to))
        return x;
    if (x->constant && is_fixed(to))
        return reshaped_constant(l, x, to);
    Sizes plain_from = without_units(&from);
    Sizes plain_to = without_units(to);
    if (same_sizes(l, &plain_from, &plain_to))
        return emit_unit_view(l, x, to);
    Sizes target;
    bool has_no_zeros = spell_without_zeros(l, to, &target);
    if (has_no_zeros && is_fixed(&target))
        return emit_reshape(l, x, &target, to);
    Value *entries = emit_sizes(l, to->of, to->rank);
    if (can_emit(l, reshape_op(ZERO_IS_LITERAL), OPERANDS(x, entries)))
        return declare_shape(l, EMIT(l, reshape_op(ZERO_IS_LITERAL), x, entries), to);
    return has_no_zeros ? emit_reshape(l, x, &target, to) : emit_reshape(l, emit_copyable(l, x, to), to, to);
}
