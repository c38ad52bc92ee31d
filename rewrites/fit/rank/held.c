/* Tensors that are held in another shape, and how they become values of the original again. */
#include "rewrites/fit/rank/lowering.h"

Held held_as(Value *carrier, const Sizes *sizes)
{
    Held held = {carrier, *sizes, {sizes->rank}};
    for (int i = 0; i < sizes->rank; i++)
        held.order.axes[i] = i;
    return held;
}

Held held_operand(Lowering *l, int index)
{
    Value *value = node_input(l->root, index);
    if (l->held[value->id])
        return *l->held[value->id];
    Sizes sizes = {value->meta.rank};
    for (int i = 0; i < sizes.rank; i++)
        sizes.of[i] = measure_axis(l, value, i);
    return held_as(value, &sizes);
}

Held ordered_operand(Lowering *l, int index)
{
    Held x = held_operand(l, index);
    Held ordered = held_in_order(l, &x);
    Held *shared = l->held[node_input(l->root, index)->id];
    if (shared && !l->failed)
        shared->in_order = ordered.carrier;
    return ordered;
}

Held held_transposed(const Held *x, const AxisOrder *permutation)
{
    Held y = {x->carrier, {permutation->rank}, {permutation->rank}};
    for (int i = 0; i < permutation->rank; i++) {
        y.sizes.of[i] = x->sizes.of[permutation->axes[i]];
        y.order.axes[stored_position(x, permutation->axes[i])] = i;
    }
    return y;
}

Held held_without_axis(const Held *x, int axis)
{
    Held y = {x->carrier};
    for (int i = 0; i < x->sizes.rank; i++) {
        int stored = x->order.axes[i];
        if (i != axis)
            sizes_push(&y.sizes, x->sizes.of[i]);
        if (stored != axis)
            y.order.axes[y.order.rank++] = stored - (stored > axis);
    }
    return y;
}

Held held_extended(const Held *x, int lead, int rank)
{
    Sizes sizes = {rank};
    for (int i = 0; i < rank; i++)
        sizes.of[i] = i >= lead && i - lead < x->sizes.rank ? x->sizes.of[i - lead] : fixed_size(1);
    return held_as(x->carrier, &sizes);
}

Sizes stored_sizes(const Held *x)
{
    Sizes sizes = {x->sizes.rank};
    for (int i = 0; i < sizes.rank; i++)
        sizes.of[i] = x->sizes.of[x->order.axes[i]];
    return sizes;
}

int stored_position(const Held *x, int axis)
{
    int position = 0;
    while (x->order.axes[position] != axis)
        position++;
    return position;
}

Value *emit_grouped(Lowering *l, const Held *x, const Groups *groups)
{
    Sizes stored = stored_sizes(x);
    Sizes merged = merge_sizes(l, &stored, groups);
    return emit_view(l, x->carrier, &merged);
}

Held hold_result(Lowering *l, Value *carrier, const Held *layout, const Groups *groups)
{
    Held result = {carrier, layout->sizes, layout->order};
    Sizes stored = stored_sizes(layout);
    Sizes merged = merge_sizes(l, &stored, groups);
    declare_shape(l, carrier, &merged);
    for (int i = 0; i < stored.rank; i++)
        if (!size_is_known(stored.of[i]))
            result.sizes.of[layout->order.axes[i]] = measure_axis(l, carrier, group_of_axis(groups, i));
    return result;
}

/* One Transpose, which takes the axes of |x| into that arrangement. */
static Held rearrange(Lowering *l, const Held *x, const AxisOrder *order)
{
    Held y = {NULL, x->sizes, *order};
    Sizes stored = stored_sizes(x);
    int64_t runs[MAX_RANK] = {0}; /* axes that stay neighbours have one number, and may be merged */
    for (int i = 1; i < stored.rank; i++) {
        bool follows = stored_position(&y, x->order.axes[i]) == stored_position(&y, x->order.axes[i - 1]) + 1;
        runs[i] = follows ? runs[i - 1] : runs[i - 1] + 1;
    }
    Groups groups = group_axes(&stored, runs, l->max_rank);
    Sizes merged = merge_sizes(l, &stored, &groups);

    int64_t perm[MAX_RANK];
    Sizes result = {0};
    for (int i = 0; i < stored.rank; i++) {
        int position = stored_position(x, order->axes[i]);
        int group = group_of_axis(&groups, position);
        if (position != groups.starts[group])
            continue;
        perm[result.rank] = group;
        sizes_push(&result, merged.of[group]);
    }
    IntList list = {arena_copy(l->fitting->model->arena, perm, (size_t)result.rank * sizeof *perm), result.rank};
    Op op = {.kind = OP_TRANSPOSE, .transpose = {list}};
    y.carrier = declare_shape(l, EMIT(l, op, emit_view(l, x->carrier, &merged)), &result);
    return y;
}

static bool is_ascending(const AxisOrder *order)
{
    for (int i = 0; i < order->rank; i++)
        if (order->axes[i] != i)
            return false;
    return true;
}

Held held_in_order(Lowering *l, const Held *x)
{
    if (x->in_order && value_is_visible(x->in_order, l->root))
        return held_as(x->in_order, &x->sizes);
    Held plain = *x;
    for (int axis = x->sizes.rank - 1; axis >= 0; axis--)
        if (dim_is(x->sizes.of[axis].dim, 1))
            plain = held_without_axis(&plain, axis);
    while (!is_ascending(&plain.order)) {
        AxisOrder next = next_arrangement(&plain.order, l->max_rank);
        plain = rearrange(l, &plain, &next);
    }
    return held_as(plain.carrier, &x->sizes);
}

Size output_size(Lowering *l, int output, int axis, Size former)
{
    Dim dim = dim_simplify(l->dims, l->root->outputs[output]->meta.dims[axis]);
    return !dim_is_constant(dim) && same_dim(l, dim, former.dim) ? former : (Size){dim};
}

/* Inference describes the readers of a value in the dims that it gave that value. */
static void adopt_dims(Lowering *l, Sizes *sizes, const Meta *meta)
{
    for (int i = 0; i < sizes->rank; i++) {
        if (!same_dim(l, sizes->of[i].dim, meta->dims[i]))
            dim_assume_equal(l->dims, sizes->of[i].dim, meta->dims[i]);
        Dim dim = dim_simplify(l->dims, meta->dims[i]);
        if (dim_is_constant(dim))
            sizes->of[i] = fixed_size(dim.offset);
        else if (sizes->of[i].vector)
            sizes->of[i].dim = dim;
    }
}

void deliver(Lowering *l, int output, const Held *result)
{
    Value *value = node_output(l->root, output);
    if (!value || l->failed)
        return;
    if (value->meta.rank > l->max_rank) {
        l->held[value->id] = arena_copy(l->arena, result, sizeof *result);
        adopt_dims(l, &l->held[value->id]->sizes, &value->meta);
        return;
    }
    Held ordered = held_in_order(l, result);
    Value *view = emit_view(l, ordered.carrier, &ordered.sizes);
    VECTOR_PUSH(l->arena, &l->takeovers, (Takeover){value, emit_node(l, PLAIN(OP_IDENTITY), &view, 1, 1)});
}

/* The product of some neighbours among |sizes| that is |dim|. */
static Size find_size(Lowering *l, const Sizes *sizes, Dim dim)
{
    for (int length = 1; length <= sizes->rank && !dim_is_constant(dim); length++) {
        for (int begin = 0; begin + length <= sizes->rank; begin++) {
            Dim product = dim_constant(1);
            for (int i = begin; i < begin + length; i++)
                product = dim_mul(l->dims, product, sizes->of[i].dim);
            if (same_dim(l, product, dim))
                return size_product(l, sizes, begin, begin + length);
        }
    }
    l->failed |= !dim_is_constant(dim);
    return (Size){dim};
}

void deliver_reshaped(Lowering *l, int output, const Held *result)
{
    const Value *value = node_output(l->root, output);
    if (!value)
        return;
    Sizes sizes = {value->meta.rank};
    for (int i = 0; i < sizes.rank; i++)
        sizes.of[i] = find_size(l, &result->sizes, dim_simplify(l->dims, value->meta.dims[i]));
    Held reshaped = held_as(held_in_order(l, result).carrier, &sizes);
    deliver(l, output, &reshaped);
}
