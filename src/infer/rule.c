/* Reading operands and writing outputs. */
#include <inttypes.h>

#include "infer/state.h"

Dim infer_indicator(Infer *in, Dim a, Dim b)
{
    Truth known = dim_less_equal(in->dims, a, b);
    if (known != TRUTH_UNKNOWN)
        return dim_constant(known == TRUTH_YES);
    Dim margin = dim_add(in->dims, dim_sub(in->dims, b, a), DIM_ONE);
    return dim_min(in->dims, dim_max(in->dims, margin, DIM_ZERO), DIM_ONE);
}

Dim infer_ceil_div(Infer *in, Dim a, Dim b)
{
    return dim_add(in->dims, dim_floor_div(in->dims, dim_sub(in->dims, a, DIM_ONE), b), DIM_ONE);
}

Status infer_ranked(Infer *in, int operand, int rank, const Dim **dims)
{
    const Meta *meta = in->inputs[operand];
    *dims = meta->dims;
    if (meta->ranked)
        return meta->rank == rank ? STATUS_OK : REJECT(in, "operand %d has %d axes, not %d", operand, meta->rank, rank);
    if (rank > MAX_RANK)
        return FAIL(in->diag, STATUS_LIMIT, "operand %d has more than %d axes", operand, MAX_RANK);
    Dim *symbols = ARENA_ARRAY(in->scratch, Dim, rank);
    for (int axis = 0; axis < rank; axis++)
        symbols[axis] = value_dim_symbol(in->analysis, node_input(in->node, operand), axis);
    *dims = symbols;
    return STATUS_OK;
}

Dim infer_count(Infer *in, const Meta *meta)
{
    return dim_product(in->dims, meta->dims, meta->rank);
}

Dim infer_element(Infer *in, int operand, int64_t index)
{
    const Meta *meta = in->inputs[operand];
    if (meta->contents)
        return meta->contents[index];
    if (meta->constant)
        return dim_constant(tensor_get_int(meta->constant, index));
    return value_element_symbol(in->analysis, node_input(in->node, operand), meta->dtype, (int)index);
}

/* -1 when unknown, or too great for a list of axes or sizes. */
static int list_length(const Infer *in, const Meta *meta)
{
    int64_t count = meta ? meta_constant_count(meta) : 0;
    return count <= MAX_CONTENTS || count == in->output_count ? (int)count : -1;
}

bool infer_elements(Infer *in, int operand, DimList *list)
{
    list->count = list_length(in, infer_input(in, operand));
    if (list->count < 0)
        return false;
    list->items = ARENA_ARRAY(in->scratch, Dim, list->count);
    for (int i = 0; i < list->count; i++)
        list->items[i] = infer_element(in, operand, i);
    return true;
}

bool infer_constants(Infer *in, int operand, IntList *list)
{
    DimList elements;
    bool constant = infer_elements(in, operand, &elements);
    int64_t *items = ARENA_ARRAY(in->scratch, int64_t, constant ? elements.count : 0);
    for (int i = 0; i < elements.count; i++) {
        constant &= dim_is_constant(elements.items[i]);
        items[i] = elements.items[i].offset;
    }
    *list = (IntList){items, elements.count};
    return constant;
}

Status infer_axis(Infer *in, int64_t axis, int rank, int *index)
{
    if (axis < -rank || axis >= rank)
        return REJECT(in, "axis %" PRId64 " is out of range for %d axes", axis, rank);
    *index = (int)(axis < 0 ? axis + rank : axis);
    return STATUS_OK;
}

Status infer_axis_set(Infer *in, IntList axes, int rank, AxisSet *set)
{
    *set = 0;
    if (rank > MAX_RANK)
        return FAIL(in->diag, STATUS_LIMIT, "the output has more than %d axes", MAX_RANK);
    for (int i = 0; i < axes.count; i++) {
        int axis;
        TRY(infer_axis(in, axes.items[i], rank, &axis));
        *set |= 1U << axis;
    }
    return STATUS_OK;
}

Status infer_axis_list(Infer *in, IntList axes, int count, int rank, int indices[MAX_RANK])
{
    if (count > rank || (axes.count && axes.count != count))
        return REFUSE(in, "there are entries for %d axes, not %d", count, axes.count ? axes.count : rank);
    AxisSet seen = 0;
    for (int i = 0; i < count; i++) {
        TRY(infer_axis(in, axes.count ? axes.items[i] : i, rank, &indices[i]));
        if (axis_set_has(seen, indices[i]))
            return REFUSE(in, "axis %d is listed twice", indices[i]);
        seen |= 1U << indices[i];
    }
    return STATUS_OK;
}

void shape_push(Shape *shape, Dim dim)
{
    if (shape->rank < MAX_RANK)
        shape->dims[shape->rank] = dim;
    shape->rank++;
}

void shape_append(Shape *shape, const Dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        shape_push(shape, dims[i]);
}

Shape shape_unknown(int rank)
{
    Shape shape = {0};
    while (shape.rank < rank)
        shape_push(&shape, DIM_UNKNOWN);
    return shape;
}

Dim infer_output_symbol(Infer *in, int axis)
{
    const Value *value = in->node ? node_output(in->node, 0) : NULL;
    return value ? value_dim_symbol(in->analysis, value, axis) : DIM_UNKNOWN;
}

Status infer_set_shape(Infer *in, Meta *out, const Shape *shape)
{
    if (shape->rank > MAX_RANK)
        return FAIL(in->diag, STATUS_LIMIT, "the output has more than %d axes", MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++)
        if (!dim_is_unknown(shape->dims[axis]))
            TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ZERO, shape->dims[axis], "zero and a dim of the output"));
    out->ranked = true;
    out->rank = shape->rank;
    out->dims = arena_copy(in->scratch, shape->dims, (size_t)shape->rank * sizeof(Dim));
    return STATUS_OK;
}

void infer_set_type(Infer *in, int output, DType dtype)
{
    if (output < in->output_count)
        in->outputs[output].dtype = dtype;
}

Status infer_set_output(Infer *in, int output, DType dtype, const Shape *shape)
{
    infer_set_type(in, output, dtype);
    return output < in->output_count ? infer_set_shape(in, &in->outputs[output], shape) : STATUS_OK;
}

Status infer_copy_shape(Meta *out, const Meta *like)
{
    out->ranked = like->ranked;
    out->rank = like->rank;
    out->dims = like->dims;
    return STATUS_OK;
}
