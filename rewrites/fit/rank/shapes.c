/* Operators that only change or read a shape. Most leave no node behind. */
#include "rewrites/fit/rank/lowering.h"
#include "rewrites/shared/permutation.h"

void lower_view(Lowering *l)
{
    Held x = ordered_operand(l, 0);
    deliver_reshaped(l, 0, &x);
}

/* An entry of the target, once a 0 has been resolved. */
static Size target_entry(Lowering *l, const Held *x, const Sizes *copyable, int axis)
{
    Size entry = vector_element(l, node_input(l->root, RESHAPE_SHAPE), axis);
    ReshapeZero zero = l->root->op.reshape.zero;
    if (zero == ZERO_IS_LITERAL || axis >= copyable->rank ||
        same_dim(l, entry.dim, l->root->outputs[0]->meta.dims[axis]))
        return entry;
    Size copied = copyable->of[axis];
    if (zero == ZERO_COPIES_UNLESS_EMPTY && !same_dim(l, copied.dim, l->root->outputs[0]->meta.dims[axis]))
        copied = size_choose(l, size_product(l, &x->sizes, 0, x->sizes.rank), fixed_size(0), copied);
    return size_choose(l, entry, copied, entry);
}

/* The product of |source| over that of |entries|, or over 1 where that is 0. */
static Size quotient_of(Lowering *l, Sizes source, const Sizes *entries)
{
    Size divisor = size_product(l, entries, 0, entries->rank);
    if (dim_is_constant(divisor.dim) && divisor.dim.offset > 1) {
        for (int j = 0; j < source.rank; j++) {
            if (!dim_is_constant(source.of[j].dim) || source.of[j].dim.offset % divisor.dim.offset)
                continue;
            source.of[j].dim.offset /= divisor.dim.offset;
            return size_product(l, &source, 0, source.rank);
        }
    }
    return size_div(l, size_product(l, &source, 0, source.rank), size_choose(l, divisor, fixed_size(1), divisor));
}

/* Turns each 0 into 1. Returns whether there may have been one. */
static bool hide_zeros(Lowering *l, Sizes *sizes)
{
    bool may_have_zero = false;
    for (int i = 0; i < sizes->rank; i++) {
        may_have_zero |= may_be_zero(l, sizes->of[i]);
        sizes->of[i] = size_choose(l, sizes->of[i], fixed_size(1), sizes->of[i]);
    }
    return may_have_zero;
}

/* The size that -1 stands for on that axis, if no other entry is -1. Equal factors cancel, even where they are 0.
 * Beside a literal 0, runtimes divide the sizes that are not 0. */
static Size open_size(Lowering *l, Sizes source, Sizes entries, int axis)
{
    entries.of[axis] = fixed_size(1);
    Size others = size_product(l, &entries, 0, entries.rank);
    for (int i = 0; i < entries.rank; i++)
        for (int j = 0; j < source.rank; j++)
            if (same_dim(l, entries.of[i].dim, source.of[j].dim))
                entries.of[i] = source.of[j] = fixed_size(1);
    Size quotient = quotient_of(l, source, &entries);
    if (l->root->op.reshape.zero == ZERO_COPIES)
        return quotient;
    bool source_may_have_zero = hide_zeros(l, &source);
    bool entries_may_have_zero = hide_zeros(l, &entries);
    if (!source_may_have_zero && !entries_may_have_zero)
        return quotient;
    return size_choose(l, others, quotient_of(l, source, &entries), quotient);
}

/* An operand of unknown rank, as a vector. |copyable| gets its first |rank| dims, with 1 for those that it lacks. */
static Held flattened_operand(Lowering *l, int rank, Sizes *copyable)
{
    Value *x = node_input(l->root, RESHAPE_X);
    Sizes ones = {0};
    while (ones.rank < rank)
        sizes_push(&ones, fixed_size(1));
    Value *shape = EMIT(l, op_along(OP_CONCAT, 0), EMIT(l, op_shape(0, INT64_MAX), x), emit_sizes(l, ones.of, rank));
    while (copyable->rank < rank)
        sizes_push(copyable, vector_element(l, shape, copyable->rank));
    Value *flat = EMIT(l, PLAIN(OP_RESHAPE), x, emit_integers(l, 1, &(int64_t){-1}, 1));
    declare_shape(l, flat, &(Sizes){1, {{dim_symbol(l->dims, NULL, (Bounds){0, INT64_MAX})}}});
    return held_as(flat, &(Sizes){1, {measure_axis(l, flat, 0)}});
}

void lower_reshape(Lowering *l)
{
    const Meta *y = &l->root->outputs[0]->meta;
    bool is_ranked = node_input(l->root, RESHAPE_X)->meta.ranked;
    Sizes copyable = {0};
    Held x = is_ranked ? ordered_operand(l, RESHAPE_X) : flattened_operand(l, y->rank, &copyable);
    Sizes entries = {y->rank};
    for (int i = 0; i < y->rank; i++)
        entries.of[i] = target_entry(l, &x, is_ranked ? &x.sizes : &copyable, i);
    Sizes sizes = entries;
    for (int i = 0; i < y->rank; i++) {
        Dim dim = dim_simplify(l->dims, y->dims[i]);
        if (!dim_is_constant(dim) && !same_dim(l, dim, entries.of[i].dim)) {
            Size zero_if_open = size_add(l, entries.of[i], fixed_size(1));
            sizes.of[i] = size_choose(l, zero_if_open, open_size(l, x.sizes, entries, i), entries.of[i]);
        }
        if (dim_is_constant(dim))
            sizes.of[i] = fixed_size(dim.offset);
        else if (sizes.of[i].vector)
            sizes.of[i].dim = dim;
    }
    Held result = held_as(x.carrier, &sizes);
    deliver(l, 0, &result);
}

void lower_transpose(Lowering *l)
{
    Permutation permutation;
    if (!read_permutation(l->root, &permutation)) {
        l->failed = true;
        return;
    }
    AxisOrder order = {permutation.rank};
    for (int i = 0; i < order.rank; i++)
        order.axes[i] = (int)permutation.axes[i];
    Held x = held_operand(l, 0);
    Held result = held_transposed(&x, &order);
    deliver(l, 0, &result);
}

static int clamped_axis(int64_t axis, int rank)
{
    axis += axis < 0 ? rank : 0;
    return (int)(axis < 0 ? 0 : axis > rank ? rank : axis);
}

void lower_measure(Lowering *l)
{
    const Op *op = &l->root->op;
    Sizes measured = {0};
    Sizes shape = {0};
    Held x = held_operand(l, 0);
    if (op->kind == OP_SIZE) {
        sizes_push(&measured, size_product(l, &x.sizes, 0, x.sizes.rank));
    } else {
        int rank = x.sizes.rank;
        sizes_append(&measured, &x.sizes, clamped_axis(op->shape.start, rank), clamped_axis(op->shape.end, rank));
        sizes_push(&shape, fixed_size(measured.rank));
    }
    Value *vector = emit_sizes(l, measured.of, measured.rank);
    DType dtype = l->root->outputs[0]->meta.dtype;
    Held result = held_as(dtype == DTYPE_I64 ? vector : EMIT(l, op_cast(dtype), vector), &shape);
    deliver(l, 0, &result);
}

void lower_fill(Lowering *l)
{
    Sizes sizes = {l->root->outputs[0]->meta.rank};
    for (int i = 0; i < sizes.rank; i++)
        sizes.of[i] = vector_element(l, node_input(l->root, 0), i);
    Groups groups = group_axes(&sizes, (int64_t[MAX_RANK]){0}, l->max_rank);
    Sizes merged = merge_sizes(l, &sizes, &groups);
    Node *fill = emit_like_root(l, l->root->op, OPERANDS(emit_sizes(l, merged.of, merged.rank)));
    Held result = held_as(declare_shape(l, fill->outputs[0], &merged), &sizes);
    deliver(l, 0, &result);
}
