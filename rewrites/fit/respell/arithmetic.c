/* Operators that work element by element. */
#include <math.h>

#include "rewrites/fit/respell/respell.h"

static bool has_integer_operand(const Expander *e)
{
    for (int i = 0; i < e->input_count; i++)
        if (e->inputs[i] && dtype_is_integer(e->inputs[i]->meta.dtype))
            return true;
    return false;
}

/* With a NaN, neither is the other's negation. */
static bool comparison_or_equal(Expander *e)
{
    Value *a = e->inputs[BINARY_A], *b = e->inputs[BINARY_B];
    bool is_less = e->op->kind == OP_LESS_OR_EQUAL;
    if (has_integer_operand(e))
        return give(e, APPLY(e, PLAIN(OP_NOT), PAIR(e, is_less ? OP_GREATER : OP_LESS, a, b)));
    return give(e, PAIR(e, OP_OR, PAIR(e, is_less ? OP_LESS : OP_GREATER, a, b), PAIR(e, OP_EQUAL, a, b)));
}

static bool not_equal(Expander *e)
{
    return give(e, APPLY(e, PLAIN(OP_NOT), PAIR(e, OP_EQUAL, e->inputs[BINARY_A], e->inputs[BINARY_B])));
}

static bool integer_extreme_by_choice(Expander *e)
{
    if (!has_integer_operand(e))
        return false;
    Value *extreme = e->inputs[0];
    for (int i = 1; i < e->input_count; i++) {
        Value *loses = PAIR(e, e->op->kind == OP_MAX ? OP_LESS : OP_GREATER, extreme, e->inputs[i]);
        extreme = WHERE(e, loses, e->inputs[i], extreme);
    }
    return give(e, extreme);
}

/* Clip passes a NaN on, as these do. */
static bool clip_by_choices(Expander *e)
{
    Value *x = e->inputs[CLIP_X];
    if (!has_integer_operand(e) && x->meta.dtype != DTYPE_F64)
        return false;
    for (int i = CLIP_MIN; i <= CLIP_MAX; i++) {
        Value *bound = input_at(e, i);
        if (bound && (!bound->meta.ranked || bound->meta.rank > 0))
            bound = PAIR(e, OP_RESHAPE, bound, literal_ints(e, NULL, 0));
        if (bound)
            x = WHERE(e, PAIR(e, i == CLIP_MIN ? OP_LESS : OP_GREATER, x, bound), bound, x);
    }
    return give(e, x);
}

static bool integer_relu(Expander *e)
{
    return has_integer_operand(e) && give(e, PAIR(e, OP_MAX, e->inputs[0], scalar_like(e, 0, e->inputs[0])));
}

static Value *plus(Expander *e, Value *x, double addend)
{
    return addend == 0 ? x : PAIR(e, OP_ADD, x, scalar_like(e, addend, x));
}

static bool scale(Expander *e)
{
    const ScaleParams *params = &e->op->scale;
    if (params->bias_first)
        return give(e, scaled_by(e, plus(e, e->inputs[0], params->bias), params->factor));
    return give(e, plus(e, scaled_by(e, e->inputs[0], params->factor), params->bias));
}

static bool floor_division(Expander *e)
{
    Value *a = e->inputs[DIVIDEND], *b = e->inputs[DIVISOR];
    if (has_integer_operand(e))
        return give(e, PAIR(e, OP_DIV, PAIR(e, OP_SUB, a, PAIR(e, OP_MOD, a, b)), b));
    return dtype_is_float(a->meta.dtype) && give(e, APPLY(e, PLAIN(OP_FLOOR), PAIR(e, OP_DIV, a, b)));
}

/* The remainder with the dividend's sign, moved by one divisor where that is not the divisor's. */
static bool floored_remainder_of_floats(Expander *e)
{
    Value *divisor = e->inputs[DIVISOR];
    if (!dtype_is_float(divisor->meta.dtype))
        return false;
    Value *rest = PAIR(e, OP_FMOD, e->inputs[DIVIDEND], divisor);
    Value *signs = PAIR(e, OP_MUL, APPLY(e, PLAIN(OP_SIGN), rest), APPLY(e, PLAIN(OP_SIGN), divisor));
    Value *differ = PAIR(e, OP_LESS, signs, scalar_like(e, 0, divisor));
    return give(e, WHERE(e, differ, PAIR(e, OP_ADD, rest, divisor), rest));
}

static bool integer_sum_as_additions(Expander *e)
{
    Value *sum = e->inputs[0];
    for (int i = 1; i < e->input_count; i++)
        sum = PAIR(e, OP_ADD, sum, e->inputs[i]);
    return dtype_is_integer(sum->meta.dtype) && give(e, sum);
}

static bool hard_swish(Expander *e)
{
    Op gate = {OP_HARD_SIGMOID, .activation = {1.0F / 6, 0.5F}};
    return give(e, PAIR(e, OP_MUL, e->inputs[0], APPLY(e, gate, e->inputs[0])));
}

static bool swish(Expander *e)
{
    Value *x = e->inputs[0];
    return give(e, PAIR(e, OP_MUL, x, APPLY(e, PLAIN(OP_SIGMOID), scaled_by(e, x, e->op->activation.alpha))));
}

static bool mish(Expander *e)
{
    Value *x = e->inputs[0];
    return give(e, PAIR(e, OP_MUL, x, APPLY(e, PLAIN(OP_TANH), APPLY(e, PLAIN(OP_SOFTPLUS), x))));
}

static bool celu(Expander *e)
{
    Value *x = e->inputs[0];
    float alpha = e->op->activation.alpha;
    Op elu = {OP_ELU, .activation = {.alpha = 1}};
    return alpha > 0 && give(e, scaled_by(e, APPLY(e, elu, PAIR(e, OP_DIV, x, scalar_like(e, alpha, x))), alpha));
}

/* The cube would overflow in half precision. */
static bool gelu_tanh(Expander *e)
{
    Value *x = widen_half(e, e->inputs[0]);
    Value *cubic = PAIR(e, OP_ADD, x, scaled_by(e, PAIR(e, OP_POW, x, scalar_like(e, 3, x)), 0.044715));
    Value *gate = plus(e, APPLY(e, PLAIN(OP_TANH), scaled_by(e, cubic, sqrt(M_2_PI))), 1);
    return give(e, PAIR(e, OP_MUL, scaled_by(e, x, 0.5), gate));
}

static bool bitwise_not(Expander *e)
{
    Value *x = e->inputs[0];
    Value *ones = cast_to(e, literal_number(e, DTYPE_I64, -1), x->meta.dtype);
    return has_integer_operand(e) && give(e, PAIR(e, OP_SUB, ones, x));
}

/* A mask of the lowest bits leaves a remainder. */
static bool low_bits_as_remainder(Expander *e)
{
    for (int i = 0; i < 2; i++) {
        const Tensor *mask = e->inputs[i]->constant;
        Value *x = e->inputs[1 - i];
        if (!mask || tensor_count(mask) != 1 || !dtype_is_integer(mask->dtype))
            continue;
        int64_t bits = tensor_get_int(mask, 0);
        if (bits >= 0 && bits < dtype_highest(mask->dtype) && (bits & (bits + 1)) == 0)
            return give(e, PAIR(e, OP_MOD, x, plus(e, e->inputs[i], 1)));
    }
    return false;
}

const Respelling arithmetic_respellings[] = {
    {OP_LESS_OR_EQUAL, comparison_or_equal},
    {OP_GREATER_OR_EQUAL, comparison_or_equal},
    {OP_NOT_EQUAL, not_equal},
    {OP_MIN, integer_extreme_by_choice},
    {OP_MAX, integer_extreme_by_choice},
    {OP_CLIP, clip_by_choices},
    {OP_RELU, integer_relu},
    {OP_SCALE, scale},
    {OP_FLOOR_DIV, floor_division},
    {OP_MOD, floored_remainder_of_floats},
    {OP_SUM, integer_sum_as_additions},
    {OP_HARD_SWISH, hard_swish},
    {OP_SWISH, swish},
    {OP_MISH, mish},
    {OP_CELU, celu},
    {OP_GELU_TANH, gelu_tanh},
    {OP_BITWISE_NOT, bitwise_not},
    {OP_BITWISE_AND, low_bits_as_remainder},
    {0},
};
