/* The sizes that the model computes as it runs. Most are never read or are folded away. */
#include "rewrites/fit/rank/lowering.h"

bool size_is_known(Size size)
{
    return size.vector || dim_is_constant(size.dim);
}

bool known_integers(const Lowering *l, const Value *list, Integers *integers)
{
    int64_t count = list->meta.contents ? meta_constant_count(&list->meta) : -1;
    for (integers->count = 0; integers->count < count && integers->count < MAX_RANK; integers->count++) {
        Dim element = dim_simplify(l->dims, list->meta.contents[integers->count]);
        if (!dim_is_constant(element))
            return false;
        integers->items[integers->count] = element.offset;
    }
    return integers->count == count;
}

bool same_dim(const Lowering *l, Dim a, Dim b)
{
    return dim_equal(l->dims, a, b) == TRUTH_YES;
}

bool may_be_zero(const Lowering *l, Size size)
{
    return dim_less_equal(l->dims, dim_constant(1), size.dim) != TRUTH_YES;
}

Size fixed_size(int64_t length)
{
    return (Size){dim_constant(length), NULL};
}

static Value *vector_of(Lowering *l, Size size)
{
    l->failed |= !size_is_known(size);
    return size.vector ? size.vector : emit_integers(l, 1, &size.dim.offset, 1);
}

static Dim unknown_dim(Lowering *l)
{
    return dim_symbol(l->dims, NULL, (Bounds){INT64_MIN, INT64_MAX});
}

static Value *emit_pick(Lowering *l, Value *vector, int64_t index)
{
    return EMIT(l, op_along(OP_GATHER, 0), vector, emit_integers(l, 1, &index, 1));
}

Size measure_axis(Lowering *l, Value *tensor, int axis)
{
    Dim dim = dim_simplify(l->dims, tensor->meta.dims[axis]);
    if (dim_is_constant(dim))
        return fixed_size(dim.offset);
    return (Size){dim, emit_pick(l, EMIT(l, op_shape(0, INT64_MAX), tensor), axis)};
}

Size vector_element(Lowering *l, Value *vector, int index)
{
    Dim dim = vector->meta.contents ? dim_simplify(l->dims, vector->meta.contents[index]) : unknown_dim(l);
    if (dim_is_constant(dim))
        return fixed_size(dim.offset);
    Value *element = NULL;
    if (vector->producer && vector->producer->op.kind == OP_PACK) {
        element = emit_view(l, node_input(vector->producer, index), &(Sizes){1, {fixed_size(1)}});
    } else {
        element = emit_pick(l, vector, index);
    }
    return (Size){dim, element->meta.dtype == DTYPE_I64 ? element : EMIT(l, op_cast(DTYPE_I64), element)};
}

static Size computed_size(Lowering *l, Dim dim, OpKind kind, Size a, Size b)
{
    if (dim_is_constant(dim))
        return fixed_size(dim.offset);
    return (Size){dim, EMIT(l, PLAIN(kind), vector_of(l, a), vector_of(l, b))};
}

Size size_add(Lowering *l, Size a, Size b)
{
    if (dim_is(a.dim, 0) || dim_is(b.dim, 0))
        return dim_is(a.dim, 0) ? b : a;
    return computed_size(l, dim_add(l->dims, a.dim, b.dim), OP_ADD, a, b);
}

Size size_sub(Lowering *l, Size a, Size b)
{
    return computed_size(l, dim_sub(l->dims, a.dim, b.dim), OP_SUB, a, b);
}

Size size_mul(Lowering *l, Size a, Size b)
{
    if (dim_is(a.dim, 1) || dim_is(b.dim, 1))
        return dim_is(a.dim, 1) ? b : a;
    return computed_size(l, dim_mul(l->dims, a.dim, b.dim), OP_MUL, a, b);
}

Size size_div(Lowering *l, Size a, Size b)
{
    return dim_is(b.dim, 1) ? a : computed_size(l, dim_trunc_div(l->dims, a.dim, b.dim), OP_DIV, a, b);
}

Size size_product(Lowering *l, const Sizes *sizes, int begin, int end)
{
    Size fixed = fixed_size(1);
    Size dynamic = fixed_size(1);
    for (int i = begin; i < end; i++) {
        Size *product = dim_is_constant(sizes->of[i].dim) ? &fixed : &dynamic;
        *product = size_mul(l, *product, sizes->of[i]);
    }
    return size_mul(l, dynamic, fixed);
}

/* Casts and arithmetic, since not every target has a comparison and a Where for integers. */
Size size_choose(Lowering *l, Size test, Size if_zero, Size otherwise)
{
    Truth is_zero = dim_equal(l->dims, test.dim, dim_constant(0));
    if (is_zero == TRUTH_YES)
        return if_zero;
    if (is_zero == TRUTH_NO || dim_equal_given(l->dims, test.dim, 0, if_zero.dim, otherwise.dim))
        return otherwise;
    Value *flag = EMIT(l, op_cast(DTYPE_I64), EMIT(l, op_cast(DTYPE_BOOL), test.vector));
    Size is_other = {dim_symbol(l->dims, NULL, (Bounds){0, 1}), flag};
    return size_add(l, if_zero, size_mul(l, is_other, size_sub(l, otherwise, if_zero)));
}

Value *emit_sizes(Lowering *l, const Size *sizes, int count)
{
    Value **parts = ARENA_ARRAY(l->arena, Value *, count + 1);
    int64_t *constants = ARENA_ARRAY(l->arena, int64_t, count);
    int part_count = 0;
    for (int i = 0; i < count || part_count == 0;) {
        int run = 0;
        for (; i < count && dim_is_constant(sizes[i].dim); i++)
            constants[run++] = sizes[i].dim.offset;
        parts[part_count++] = run || i == count ? emit_integers(l, 1, constants, run) : vector_of(l, sizes[i++]);
    }
    return part_count == 1 ? parts[0] : emit_node(l, op_along(OP_CONCAT, 0), parts, part_count, 1)->outputs[0];
}

void sizes_push(Sizes *sizes, Size size)
{
    sizes->of[sizes->rank++] = size;
}

void sizes_append(Sizes *sizes, const Sizes *more, int begin, int end)
{
    for (int i = begin; i < end; i++)
        sizes_push(sizes, more->of[i]);
}
