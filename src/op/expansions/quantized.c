/* ONNX Runtime's operators on 8-bit tensors. In the QLinear ones, each tensor is followed by its scale and its zero
 * point. */
#include <string.h>

#include "base/integers.h"
#include "op/expansion.h"
#include "op/expansions/steps.h"
#include "op/optional.h"

enum {
    TRIPLE = 3, /* a tensor, its scale and its zero point */
    FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS = 13,
};

static const Op DEQUANTIZE = {OP_DEQUANTIZE, .quantize = {.axis = 1}};
static const Op QUANTIZE = {OP_QUANTIZE, .quantize = {.axis = 1}};

static Value *dequantized(Expander *e, int first)
{
    return APPLY(e, DEQUANTIZE, e->inputs[first], e->inputs[first + 1], input_at(e, first + 2));
}

/* Gives |y| under the scale at that operand. Without a zero point it has the type of operand 0. */
static bool give_quantized(Expander *e, Value *y, int scale)
{
    Value *zero = input_at(e, scale + 1) ? e->inputs[scale + 1] : number_like(e, 0, e->inputs[0]);
    return input_at(e, scale) && give_result(e, APPLY(e, QUANTIZE, y, e->inputs[scale], zero));
}

static bool quantized_unary(Expander *e, Op op)
{
    return give_quantized(e, APPLY(e, op, dequantized(e, 0)), TRIPLE);
}

static bool quantized_binary(Expander *e, OpKind kind)
{
    if (!input_at(e, TRIPLE) || !input_at(e, TRIPLE + 1))
        return false;
    return give_quantized(e, APPLY(e, PLAIN(kind), dequantized(e, 0), dequantized(e, TRIPLE)), 2 * TRIPLE);
}

static bool qlinear_add(Expander *e)
{
    return quantized_binary(e, OP_ADD);
}

static bool qlinear_mul(Expander *e)
{
    return quantized_binary(e, OP_MUL);
}

static bool qlinear_sigmoid(Expander *e)
{
    return quantized_unary(e, PLAIN(OP_SIGMOID));
}

static bool qlinear_leaky_relu(Expander *e)
{
    return quantized_unary(e, (Op){OP_LEAKY_RELU, .activation = {(float)float_attribute(e, "alpha", 0.01)}});
}

static bool qlinear_softmax(Expander *e)
{
    bool spans_rest = int_attribute(e, "opset", 0) < FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS;
    return quantized_unary(e, (Op){OP_SOFTMAX, .softmax = {int_attribute(e, "axis", -1), spans_rest}});
}

static bool qlinear_where(Expander *e)
{
    Value *y = WHERE(e, e->inputs[0], dequantized(e, 1), dequantized(e, 1 + TRIPLE));
    return give_quantized(e, y, 1 + 2 * TRIPLE);
}

static bool qlinear_concat(Expander *e)
{
    enum {
        SCALE,
        ZERO,
        PARTS
    };
    int count = (e->input_count - PARTS) / TRIPLE;
    Value **parts = ARENA_ARRAY(e->arena, Value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = dequantized(e, PARTS + i * TRIPLE);
    Value *joined = apply_op(e, op_along(OP_CONCAT, int_attribute(e, "axis", 0)), parts, count, 1)[0];
    return PARTS + count * TRIPLE == e->input_count && give_quantized(e, joined, SCALE);
}

static bool qlinear_global_average_pool(Expander *e)
{
    if (!int_attribute(e, "channels_last", 0))
        return quantized_unary(e, PLAIN(OP_GLOBAL_AVERAGE_POOL));
    Value *x = dequantized(e, 0);
    Value *batch = dim_along(e, x, 0);
    Value *channels = dim_along(e, x, -1);
    Value *pixels = RESHAPE(e, x, batch, span_between(e, x, 1, -1), channels);
    Value *mean = APPLY(e, PLAIN(OP_REDUCE_MEAN), pixels, INT_VECTOR(e, 1));
    Value *image = dims_between(e, x, 1, -1);
    Value *ones = ones_of_shape(e, apply_shape(e, image));
    return give_quantized(e, RESHAPE(e, mean, batch, ones, channels), TRIPLE);
}

/* Where the channels are last, they move to axis 1 and back. Only the window tells the rank. */
typedef struct ChannelOrder {
    bool is_last;
    int rank;
} ChannelOrder;

static bool read_channel_order(Expander *e, const Window *window, ChannelOrder *order)
{
    *order = (ChannelOrder){int_attribute(e, "channels_last", 0) != 0, window->kernel.count + 2};
    return !order->is_last || (window->kernel.count > 0 && order->rank <= MAX_RANK);
}

static Value *move_channels(Expander *e, Value *x, ChannelOrder order, bool to_front)
{
    if (!order.is_last)
        return x;
    int64_t perm[MAX_RANK] = {0};
    int moved = order.rank - 1;
    for (int i = 0; i < moved; i++)
        perm[1 + i] = 1 + (i + (to_front ? moved - 1 : 1)) % moved;
    return APPLY(e, op_transpose(e, perm, order.rank), x);
}

/* Unlike AveragePool, this operator counts what a last window has beyond the padding, so that becomes padding too. No
 * window starts in the padding. False for lists that do not go together. */
static bool pad_the_overhang(Expander *e, PoolParams *pool)
{
    Window *window = &pool->window;
    if (window->auto_pad == AUTO_PAD_SAME_UPPER || window->auto_pad == AUTO_PAD_SAME_LOWER)
        return true;
    int rank = window->kernel.count;
    IntList given = window->auto_pad == AUTO_PAD_VALID ? (IntList){0} : window->pads;
    if (rank > MAX_RANK || window->dilations.count || (given.count && given.count != 2 * rank))
        return false;
    int64_t *pads = ARENA_ARRAY(e->arena, int64_t, 2 * rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t kernel = window->kernel.items[axis];
        int64_t stride = item_or(window->strides, axis, 1);
        int64_t end = item_or(given, rank + axis, 0);
        if (stride < 1 || end < 0 || end >= kernel)
            return false;
        pads[axis] = item_or(given, axis, 0);
        pads[rank + axis] = end + smaller(stride - 1, kernel - 1 - end);
    }
    window->pads = (IntList){pads, 2 * rank};
    window->auto_pad = AUTO_PAD_NONE;
    pool->ceil_mode = false;
    return true;
}

static bool qlinear_average_pool(Expander *e)
{
    Op pool = {OP_AVERAGE_POOL, .pool = {.ceil_mode = int_attribute(e, "ceil_mode", 0) != 0,
                                         .count_include_pad = int_attribute(e, "count_include_pad", 0) != 0}};
    ChannelOrder order;
    if (!read_window(e, &pool.pool.window) || !read_channel_order(e, &pool.pool.window, &order))
        return false;
    if (pool.pool.ceil_mode && pool.pool.count_include_pad && !pad_the_overhang(e, &pool.pool))
        return false;
    Value *y = APPLY(e, pool, move_channels(e, dequantized(e, 0), order, true));
    return give_quantized(e, move_channels(e, y, order, false), TRIPLE);
}

static bool qlinear_conv(Expander *e)
{
    Op conv = {OP_QLINEAR_CONV, .conv = {.group = 1}};
    ChannelOrder order;
    if (!read_convolution(e, &conv.conv) || !read_channel_order(e, &conv.conv.window, &order))
        return false;
    Value **operands = arena_copy(e->arena, e->inputs, (size_t)e->input_count * sizeof(Value *));
    operands[QLINEAR_A] = move_channels(e, operands[QLINEAR_A], order, true);
    return give_result(e, move_channels(e, apply_op(e, conv, operands, e->input_count, 1)[0], order, false));
}

static bool quantized_gemm(Expander *e)
{
    enum {
        A,
        A_SCALE,
        A_ZERO,
        B,
        B_SCALE,
        B_ZERO,
        C,
        Y_SCALE,
        Y_ZERO
    };
    Value *a = int_attribute(e, "transA", 0) ? APPLY(e, TRANSPOSE(e, 1, 0), e->inputs[A]) : e->inputs[A];
    Value *b = int_attribute(e, "transB", 0) ? APPLY(e, TRANSPOSE(e, 1, 0), e->inputs[B]) : e->inputs[B];
    Value *sums = APPLY(e, PLAIN(OP_MATMUL_INTEGER), a, b, e->inputs[A_ZERO], e->inputs[B_ZERO]);
    sums = as_floats(e, plus_optional(e, sums, input_at(e, C)));
    Value *scale = MUL(e, times_number(e, e->inputs[A_SCALE], float_attribute(e, "alpha", 1)), e->inputs[B_SCALE]);
    if (!input_at(e, Y_SCALE) || !input_at(e, Y_ZERO))
        return !has_inputs_from(e, Y_SCALE) && give_result(e, MUL(e, sums, scale));
    Value *levels = MUL(e, sums, DIV(e, scale, e->inputs[Y_SCALE]));
    return give_result(e, APPLY(e, QUANTIZE, levels, literal_number(e, DTYPE_F32, 1), e->inputs[Y_ZERO]));
}

/* The rank of |factor|, less the axis that a product loses if the |other| factor is a vector. */
static Value *rank_in_product(Expander *e, Value *factor, Value *other)
{
    return SUB(e, apply_shape(e, apply_shape(e, factor)), as_longs(e, has_rank(e, other, 1)));
}

enum {
    SCALED_PRODUCT,
    SURPLUS_AXES
};

static Value *with_all_axes(Expander *e, Value *const *values)
{
    (void)e;
    return values[SCALED_PRODUCT];
}

static Value *without_surplus_axes(Expander *e, Value *const *values)
{
    Value *y = values[SCALED_PRODUCT];
    Value *dims = slice_along(e, apply_shape(e, y), 0, values[SURPLUS_AXES], INT_VECTOR(e, INT64_MAX));
    return APPLY(e, op_reshape(), y, dims);
}

/* Gives |y| with only the axes that the product of operands 0 and 1 has, though a scale or a bias may have more. It
 * is a choice, since an idle Reshape would keep a run from joining the product with what follows. */
static bool give_product(Expander *e, Value *y)
{
    Value *a = e->inputs[0];
    Value *b = e->inputs[1];
    Op largest = {OP_REDUCE_MAX, .reduce = {.keepdims = true}};
    Value *rank = APPLY(e, largest, CONCAT(e, 0, rank_in_product(e, a, b), rank_in_product(e, b, a)));
    Value *values[] = {y, SUB(e, apply_shape(e, apply_shape(e, y)), rank)};
    Value *has_surplus = LESS(e, INT_VECTOR(e, 0), values[SURPLUS_AXES]);
    return give_result(e, apply_choice(e, has_surplus, without_surplus_axes, with_all_axes, values));
}

static bool matmul_integer_to_float(Expander *e)
{
    enum {
        A,
        B,
        A_SCALE,
        B_SCALE,
        A_ZERO,
        B_ZERO,
        BIAS
    };
    Value *scale = MUL(e, as_floats(e, e->inputs[A_SCALE]), as_floats(e, e->inputs[B_SCALE]));
    Value *y = scaled_integer_product(e, e->inputs[A], e->inputs[B], input_at(e, A_ZERO), input_at(e, B_ZERO), scale);
    return give_product(e, plus_optional(e, APPLY(e, PLAIN(OP_CAST_LIKE), y, e->inputs[A_SCALE]), input_at(e, BIAS)));
}

/* The levels of operand 0, their scale and their zero point. */
static Value **quantize_dynamically(Expander *e)
{
    return apply_op(e, PLAIN(OP_DYNAMIC_QUANTIZE), e->inputs, 1, TRIPLE);
}

static bool dynamic_quantize_matmul(Expander *e)
{
    enum {
        A,
        B,
        B_SCALE,
        B_ZERO,
        BIAS
    };
    Value **a = quantize_dynamically(e);
    Value *scale = MUL(e, a[QUANTIZE_OUT_SCALE], e->inputs[B_SCALE]);
    Value *y =
        scaled_integer_product(e, a[QUANTIZE_OUT], e->inputs[B], a[QUANTIZE_OUT_ZERO], input_at(e, B_ZERO), scale);
    return give_product(e, plus_optional(e, y, input_at(e, BIAS)));
}

/* From levels [directions, inputs, gates], with a scale for each direction or for each of its gates, to what LSTM
 * takes. */
static Value *recurrent_weights(Expander *e, Value *levels, Value *scale, Value *zero)
{
    Value *one = INT_VECTOR(e, 1);
    Value *shape = CONCAT(e, 0, dim_along(e, scale, 0), one, span_between(e, scale, 1, INT64_MAX));
    Value *floats = APPLY(e, DEQUANTIZE, levels, literal_number(e, DTYPE_F32, 1));
    Value *centered = SUB(e, floats, RESHAPE(e, as_floats(e, zero), shape));
    return APPLY(e, TRANSPOSE(e, 0, 2, 1), MUL(e, centered, RESHAPE(e, scale, shape)));
}

/* ONNX Runtime rounds the hidden state too, in groups of rows that depend on its threads. Here it is not rounded. */
static bool dynamic_quantize_lstm(Expander *e)
{
    enum {
        W_SCALE = RECURRENT_PEEPHOLES + 1,
        W_ZERO,
        R_SCALE,
        R_ZERO
    };
    if (!input_at(e, W_SCALE) || !input_at(e, W_ZERO) || !input_at(e, R_SCALE) || !input_at(e, R_ZERO))
        return false;
    Op lstm = {OP_LSTM, .recurrent = {.hidden_size = int_attribute(e, "hidden_size", 0),
                                      .clip = (float)float_attribute(e, "clip", 0),
                                      .input_forget = int_attribute(e, "input_forget", 0) != 0}};
    const char *direction = text_attribute(e, "direction", "forward");
    if (strcmp(direction, "forward") != 0)
        lstm.recurrent.direction = strcmp(direction, "reverse") == 0 ? DIRECTION_REVERSE : DIRECTION_BOTH;
    Value *operands[W_SCALE];
    memcpy(operands, e->inputs, sizeof operands);
    operands[RECURRENT_X] = apply_op(e, DEQUANTIZE, quantize_dynamically(e), TRIPLE, 1)[0];
    operands[RECURRENT_W] = recurrent_weights(e, operands[RECURRENT_W], e->inputs[W_SCALE], e->inputs[W_ZERO]);
    operands[RECURRENT_R] = recurrent_weights(e, operands[RECURRENT_R], e->inputs[R_SCALE], e->inputs[R_ZERO]);
    Value **results = apply_op(e, lstm, operands, W_SCALE, e->output_count);
    for (int i = 0; i < e->output_count; i++)
        set_output(e, i, results[i]);
    return lstm.recurrent.direction != DIRECTION_BOTH || strcmp(direction, "bidirectional") == 0;
}

const Expansion quantized_expansions[] = {
    {"com.microsoft.QLinearAdd", qlinear_add},
    {"com.microsoft.QLinearMul", qlinear_mul},
    {"com.microsoft.QLinearSigmoid", qlinear_sigmoid},
    {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax},
    {"com.microsoft.QLinearWhere", qlinear_where},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool},
    {"com.microsoft.QLinearAveragePool", qlinear_average_pool},
    {"com.microsoft.QLinearConv", qlinear_conv},
    {"com.microsoft.QGemm", quantized_gemm},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm},
    {0},
};
