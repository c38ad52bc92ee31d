#include "op/levels.h"

#include <math.h>

Quantization read_quantization(const Tensor *scale)
{
    const Tensor *zero = scale + 1;
    uint8_t flip = unsigned_flip(zero->dtype);
    return (Quantization){*(const float *)scale->data, *(const uint8_t *)zero->data ^ flip, flip};
}

static PairFormula plain_formula(Quantization a, Quantization b, Quantization y)
{
    return (PairFormula){.a_zero = a.zero, .b_zero = b.zero, .a_flip = a.flip, .b_flip = b.flip, .y_flip = y.flip};
}

PairFormula sum_formula(Quantization a, Quantization b, Quantization y)
{
    PairFormula formula = plain_formula(a, b, y);
    formula.a_factor = a.scale / y.scale;
    formula.b_factor = b.scale / y.scale;
    formula.offset = (float)y.zero - fmaf(formula.a_factor, (float)a.zero, formula.b_factor * (float)b.zero);
    return formula;
}

PairFormula product_formula(Quantization a, Quantization b, Quantization y)
{
    PairFormula formula = plain_formula(a, b, y);
    formula.multiplies = true;
    formula.a_factor = a.scale * b.scale / y.scale;
    formula.offset = (float)y.zero;
    return formula;
}

float mean_factor(Quantization x, Quantization y, int64_t count)
{
    return x.scale / (y.scale * (float)count);
}
