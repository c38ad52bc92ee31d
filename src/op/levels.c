#include "op/levels.h"

#include <math.h>

Quantization read_quantization(const Tensor *scale)
{
    const Tensor *zero = scale + 1;
    uint8_t flip = unsigned_flip(zero->dtype);
    return (Quantization){*(const float *)scale->data, *(const uint8_t *)zero->data ^ flip, flip};
}

Quantization quantization_for_range(float low, float high)
{
    float scale = high == low ? 1 : (high - low) / HIGHEST_LEVEL;
    return (Quantization){scale, (int32_t)rintf(fminf(fmaxf(-low / scale, 0), HIGHEST_LEVEL))};
}

static PairFormula plain_formula(Quantization a, Quantization b, Quantization y)
{
    return (PairFormula){.a_zero = a.zero, .b_zero = b.zero, .a_flip = a.flip, .b_flip = b.flip, .y_flip = y.flip};
}

static PairFormula sum_formula(Quantization a, Quantization b, Quantization y)
{
    PairFormula formula = plain_formula(a, b, y);
    formula.a_factor = a.scale / y.scale;
    formula.b_factor = b.scale / y.scale;
    formula.offset = (float)y.zero - fmaf(formula.a_factor, (float)a.zero, formula.b_factor * (float)b.zero);
    return formula;
}

static PairFormula product_formula(Quantization a, Quantization b, Quantization y)
{
    PairFormula formula = plain_formula(a, b, y);
    formula.multiplies = true;
    formula.a_factor = a.scale * b.scale / y.scale;
    formula.offset = (float)y.zero;
    return formula;
}

PairFormula addend_formula(const Tensor *inputs, bool is_left)
{
    Quantization own = read_quantization(&inputs[QUANTIZED_Y_SCALE]);
    Quantization addend = read_quantization(&inputs[QUANTIZED_ADDEND_SCALE]);
    Quantization sum = read_quantization(&inputs[QUANTIZED_SUM_SCALE]);
    return is_left ? sum_formula(addend, own, sum) : sum_formula(own, addend, sum);
}

PairFormula pair_formula(OpKind kind, const Tensor *inputs)
{
    Quantization a = read_quantization(&inputs[QUANTIZED_PAIR_A_SCALE]);
    Quantization b = read_quantization(&inputs[QUANTIZED_PAIR_B_SCALE]);
    Quantization y = read_quantization(&inputs[QUANTIZED_PAIR_Y_SCALE]);
    return kind == OP_QUANTIZED_MUL ? product_formula(a, b, y) : sum_formula(a, b, y);
}

float mean_factor(Quantization x, Quantization y, int64_t count)
{
    return x.scale / (y.scale * (float)count);
}

bool varies_by_matrix(const Tensor *parameter)
{
    return parameter && parameter->rank > 2 && tensor_span(parameter, 0, parameter->rank - 2) != 1;
}

int quantized_operand(OpKind kind, int operand)
{
    static const int of_integer[] = {
        [INTEGER_A] = QUANTIZED_X,
        [INTEGER_B] = QUANTIZED_WEIGHTS,
        [INTEGER_A_ZERO] = QUANTIZED_X_ZERO,
        [INTEGER_B_ZERO] = QUANTIZED_WEIGHTS_ZERO,
    };
    static const int of_qlinear[] = {
        [QLINEAR_A] = QUANTIZED_X,
        [QLINEAR_A_SCALE] = QUANTIZED_X_SCALE,
        [QLINEAR_A_ZERO] = QUANTIZED_X_ZERO,
        [QLINEAR_B] = QUANTIZED_WEIGHTS,
        [QLINEAR_B_SCALE] = QUANTIZED_WEIGHTS_SCALE,
        [QLINEAR_B_ZERO] = QUANTIZED_WEIGHTS_ZERO,
        [QLINEAR_Y_SCALE] = QUANTIZED_Y_SCALE,
        [QLINEAR_Y_ZERO] = QUANTIZED_Y_ZERO,
        [QLINEAR_BIAS] = QUANTIZED_BIAS,
    };
    return kind == OP_MATMUL_INTEGER || kind == OP_CONV_INTEGER ? of_integer[operand] : of_qlinear[operand];
}
