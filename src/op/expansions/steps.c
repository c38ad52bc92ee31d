#include "op/expansions/steps.h"

#include <string.h>

bool has_inputs_from(const Expander *e, int first)
{
    for (int i = first; i < e->input_count; i++)
        if (e->inputs[i])
            return true;
    return false;
}

bool give_result(Expander *e, Value *y)
{
    set_output(e, 0, y);
    return true;
}

Value *dim_along(Expander *e, Value *x, int64_t axis)
{
    return APPLY(e, op_along(OP_GATHER, 0), apply_shape(e, x), INT_VECTOR(e, axis));
}

Value *dims_between(Expander *e, Value *x, int64_t start, int64_t end)
{
    return slice_along(e, apply_shape(e, x), 0, INT_VECTOR(e, start), INT_VECTOR(e, end));
}

Value *span_between(Expander *e, Value *x, int64_t start, int64_t end)
{
    Op product = {OP_REDUCE_PROD, .reduce = {.keepdims = true}};
    return APPLY(e, product, CONCAT(e, 0, INT_VECTOR(e, 1), dims_between(e, x, start, end)));
}

Value *has_rank(Expander *e, Value *x, int64_t rank)
{
    return APPLY(e, PLAIN(OP_EQUAL), APPLY(e, PLAIN(OP_SIZE), apply_shape(e, x)),
                 literal_number(e, DTYPE_I64, (double)rank));
}

Value *scalar_dim(Expander *e, Value *x, int64_t axis)
{
    return APPLY(e, op_along(OP_GATHER, 0), apply_shape(e, x), literal_number(e, DTYPE_I64, (double)axis));
}

Value *count_below_scalar(Expander *e, Value *size)
{
    return APPLY(e, PLAIN(OP_RANGE), literal_number(e, DTYPE_I64, 0), size, literal_number(e, DTYPE_I64, 1));
}

Value *count_below(Expander *e, Value *size)
{
    return count_below_scalar(e, APPLY(e, PLAIN(OP_SQUEEZE), size, INT_VECTOR(e, 0)));
}

Value *ones_of_shape(Expander *e, Value *shape)
{
    return APPLY(e, PLAIN(OP_CONSTANT_OF_SHAPE), shape, literal_number(e, DTYPE_I64, 1));
}

Value *slice_along(Expander *e, Value *x, int64_t axis, Value *start, Value *end)
{
    return APPLY(e, PLAIN(OP_SLICE), x, start, end, INT_VECTOR(e, axis));
}

Value *slice_front(Expander *e, Value *x, int64_t axis, Value *length)
{
    return slice_along(e, x, axis, INT_VECTOR(e, 0), length);
}

Value *as_floats(Expander *e, Value *x)
{
    return APPLY(e, op_cast(DTYPE_F32), x);
}

Value *as_longs(Expander *e, Value *x)
{
    return APPLY(e, op_cast(DTYPE_I64), x);
}

Value *plus_optional(Expander *e, Value *x, Value *addend)
{
    return addend ? ADD(e, x, addend) : x;
}

Value *times_number(Expander *e, Value *x, double factor)
{
    return factor == 1 ? x : MUL(e, x, number_like(e, factor, x));
}

Value *scaled_integer_product(Expander *e, Value *a, Value *b, Value *a_zero, Value *b_zero, Value *scale)
{
    return MUL(e, as_floats(e, APPLY(e, PLAIN(OP_MATMUL_INTEGER), a, b, a_zero, b_zero)), scale);
}

bool read_window(Expander *e, Window *window)
{
    static const char *const paddings[] = {[AUTO_PAD_NONE] = "NOTSET",
                                           [AUTO_PAD_SAME_UPPER] = "SAME_UPPER",
                                           [AUTO_PAD_SAME_LOWER] = "SAME_LOWER",
                                           [AUTO_PAD_VALID] = "VALID"};
    window->kernel = ints_attribute(e, "kernel_shape", (IntList){0});
    window->strides = ints_attribute(e, "strides", (IntList){0});
    window->dilations = ints_attribute(e, "dilations", (IntList){0});
    window->pads = ints_attribute(e, "pads", (IntList){0});
    const char *padding = text_attribute(e, "auto_pad", paddings[AUTO_PAD_NONE]);
    for (size_t i = 0; i < COUNT_OF(paddings); i++) {
        if (strcmp(padding, paddings[i]) == 0) {
            window->auto_pad = (AutoPad)i;
            return true;
        }
    }
    return false;
}

bool read_convolution(Expander *e, ConvParams *conv)
{
    conv->group = int_attribute(e, "group", 1);
    return read_window(e, &conv->window);
}
