/* What respellings ask about values, and the pieces that they build from. */
#include "rewrites/fit/respell/respell.h"

int resolved_axis(const Value *x, int64_t axis)
{
    return x->meta.ranked && resolve_axis(&axis, x->meta.rank) ? (int)axis : -1;
}

int64_t known_size(const Expander *e, const Value *x, int64_t axis)
{
    int resolved = resolved_axis(x, axis);
    if (resolved < 0)
        return -1;
    Dim size = dim_simplify(respelling_dims(e), x->meta.dims[resolved]);
    return dim_is_constant(size) ? size.offset : -1;
}

bool read_known_list(const Expander *e, const Value *value, IntList *list)
{
    int64_t count = value ? meta_constant_count(&value->meta) : -1;
    if (count < 0 || (count > 0 && !value->meta.contents))
        return false;
    int64_t *items = ARENA_ARRAY(e->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        Dim item = dim_simplify(respelling_dims(e), value->meta.contents[i]);
        if (!dim_is_constant(item))
            return false;
        items[i] = item.offset;
    }
    *list = (IntList){items, (int)count};
    return true;
}

bool apply_again(Expander *e, Op op)
{
    Value **outputs = apply_op(e, op, e->inputs, e->input_count, e->output_count);
    for (int i = 0; i < e->output_count; i++)
        e->outputs[i] = outputs[i] = respelled_node(e)->outputs[i] ? outputs[i] : NULL;
    return true;
}

bool give(Expander *e, Value *value)
{
    set_output(e, 0, value);
    return true;
}

void set_operand_at(Expander *e, int index, Value *value)
{
    if (index >= e->input_count) {
        Value **inputs = ARENA_ARRAY(respelling_fitting(e)->arena, Value *, index + 1);
        for (int i = 0; i < e->input_count; i++)
            inputs[i] = e->inputs[i];
        e->inputs = inputs;
        e->input_count = index + 1;
    }
    e->inputs[index] = value;
    while (e->input_count > 0 && !e->inputs[e->input_count - 1])
        e->input_count--;
}

Value *cast_to(Expander *e, Value *x, DType dtype)
{
    return x->meta.dtype == dtype ? x : APPLY(e, op_cast(dtype), x);
}

Value *widen_half(Expander *e, Value *x)
{
    return x && dtype_is_float(x->meta.dtype) && x->meta.dtype != DTYPE_F64 ? cast_to(e, x, DTYPE_F32) : x;
}

Value *scalar_like(Expander *e, double number, Value *like)
{
    DType dtype = like->meta.dtype;
    return dtype_is_computable(dtype) ? literal_number(e, dtype, number) : number_like(e, number, like);
}

Value *scaled_by(Expander *e, Value *x, double factor)
{
    return factor == 1 ? x : PAIR(e, OP_MUL, x, scalar_like(e, factor, x));
}

Value *size_along(Expander *e, Value *x, int64_t axis)
{
    int64_t size = known_size(e, x, axis);
    return size >= 0 ? INT_VECTOR(e, size) : pick_elements(e, apply_shape(e, x), &axis, 1);
}

Value *count_up_to(Expander *e, Value *size)
{
    Value *limit = PAIR(e, OP_SQUEEZE, size, INT_VECTOR(e, 0));
    return APPLY(e, PLAIN(OP_RANGE), literal_number(e, DTYPE_I64, 0), limit, literal_number(e, DTYPE_I64, 1));
}

Value *slice_from_to(Expander *e, Value *x, int64_t axis, Value *start, Value *end)
{
    return APPLY(e, PLAIN(OP_SLICE), x, start, end, INT_VECTOR(e, axis));
}

Value *slice_between(Expander *e, Value *x, int64_t axis, int64_t start, int64_t end)
{
    return slice_from_to(e, x, axis, INT_VECTOR(e, start), INT_VECTOR(e, end));
}

Value *pick_elements(Expander *e, Value *vector, const int64_t *indices, int count)
{
    return APPLY(e, op_along(OP_GATHER, 0), vector, literal_ints(e, indices, count));
}

Value *add_unit_axes(Expander *e, Value *x, int64_t first, int count)
{
    int64_t axes[MAX_RANK];
    for (int i = 0; i < count; i++)
        axes[i] = first + i;
    return count > 0 ? PAIR(e, OP_UNSQUEEZE, x, literal_ints(e, axes, count)) : x;
}

Value *swap_axes(Expander *e, Value *x, int a, int b)
{
    int64_t perm[MAX_RANK];
    for (int i = 0; i < x->meta.rank; i++)
        perm[i] = i;
    perm[a] = b;
    perm[b] = a;
    return a == b ? x : APPLY(e, op_transpose(e, perm, x->meta.rank), x);
}

Value *reduce_along(Expander *e, OpKind kind, Value *x, int64_t axis, bool keepdims)
{
    Op op = {kind, .reduce = {.keepdims = keepdims}};
    return APPLY(e, op, x, INT_VECTOR(e, axis));
}
