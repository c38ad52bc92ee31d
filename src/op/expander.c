#include "op/expander.h"

#include <string.h>

Value *input_at(const Expander *e, int index)
{
    return index < e->input_count ? e->inputs[index] : NULL;
}

void set_output(Expander *e, int index, Value *value)
{
    if (index < e->output_count)
        e->outputs[index] = value;
}

static const CompositeAttribute *read_attribute(Expander *e, const char *name, bool is_text, bool is_list)
{
    for (size_t i = 0; i < e->attributes.count; i++) {
        const CompositeAttribute *attribute = &e->attributes.items[i];
        bool suits = is_text ? attribute->text != NULL : !attribute->text && (is_list || attribute->count == 1);
        if (suits && strcmp(attribute->name, name) == 0) {
            e->is_read[i] = true;
            return attribute;
        }
    }
    return NULL;
}

int64_t int_attribute(Expander *e, const char *name, int64_t fallback)
{
    const CompositeAttribute *attribute = read_attribute(e, name, false, false);
    return attribute ? attribute->ints[0] : fallback;
}

double float_attribute(Expander *e, const char *name, double fallback)
{
    const CompositeAttribute *attribute = read_attribute(e, name, false, false);
    return attribute ? attribute->floats[0] : fallback;
}

const char *text_attribute(Expander *e, const char *name, const char *fallback)
{
    const CompositeAttribute *attribute = read_attribute(e, name, true, false);
    return attribute ? attribute->text : fallback;
}

IntList ints_attribute(Expander *e, const char *name, IntList fallback)
{
    const CompositeAttribute *attribute = read_attribute(e, name, false, true);
    return attribute ? (IntList){attribute->ints, attribute->count} : fallback;
}

int floats_attribute(Expander *e, const char *name, const double **items)
{
    const CompositeAttribute *attribute = read_attribute(e, name, false, true);
    *items = attribute ? attribute->floats : NULL;
    return attribute ? attribute->count : 0;
}

Value **apply_op(Expander *e, Op op, Value *const *inputs, int input_count, int output_count)
{
    return e->sink->add_node(e, &op, inputs, input_count, output_count);
}

Value *apply_choice(Expander *e, Value *condition, Branch *if_true, Branch *if_false, Value *const *values)
{
    return e->sink->add_choice(e, condition, (Branch *[]){if_true, if_false}, values);
}

Value *literal_tensor(Expander *e, const Tensor *tensor)
{
    return e->sink->add_literal(e, tensor);
}

Value *literal_ints(Expander *e, const int64_t *items, int count)
{
    Tensor vector = {DTYPE_I64, 1, {count}, arena_copy(e->arena, items, (size_t)count * sizeof *items)};
    return literal_tensor(e, arena_copy(e->arena, &vector, sizeof vector));
}

Value *literal_number(Expander *e, DType dtype, double number)
{
    Tensor *scalar = ARENA_NEW(e->arena, Tensor);
    *scalar = tensor_allocate(e->arena, dtype, NULL, 0);
    tensor_set_float(scalar, 0, number);
    return literal_tensor(e, scalar);
}

/* Not every device has doubles. */
Value *number_like(Expander *e, double number, Value *like)
{
    DType dtype = (float)number == number ? DTYPE_F32 : DTYPE_F64;
    return APPLY(e, PLAIN(OP_CAST_LIKE), literal_number(e, dtype, number), like);
}

Value *apply_shape(Expander *e, Value *x)
{
    return APPLY(e, op_shape(0, INT64_MAX), x);
}

Op op_transpose(Expander *e, const int64_t *perm, int rank)
{
    return (Op){OP_TRANSPOSE, .transpose = {{arena_copy(e->arena, perm, (size_t)rank * sizeof *perm), rank}}};
}

Op op_along(OpKind kind, int64_t axis)
{
    return (Op){kind, .along = {axis}};
}

Op op_reshape(void)
{
    return (Op){OP_RESHAPE, .reshape = {ZERO_IS_LITERAL}};
}

Op op_shape(int64_t start, int64_t end)
{
    return (Op){OP_SHAPE, .shape = {start, end, DTYPE_I64}};
}

Op op_cast(DType dtype)
{
    return (Op){OP_CAST, .cast = {dtype}};
}

Op op_scale(double factor, double bias)
{
    return (Op){OP_SCALE, .scale = {factor, bias}};
}
