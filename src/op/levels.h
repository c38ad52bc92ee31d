/* The arithmetic of the operators in defs/integer.def, which their kernels share. Each formula rounds as ONNX Runtime's
 * does, because the last bit decides which level is nearest. The operands have passed inference. */
#ifndef REFOLD_OP_LEVELS_H
#define REFOLD_OP_LEVELS_H

#include "op/op.h"
#include "tensor/tensor.h"

enum {
    LEVEL_COUNT = 256,
    HIGHEST_LEVEL = LEVEL_COUNT - 1,
    SIGN_FLIP = 0x80,
};

static inline bool dtype_is_8_bit(DType dtype)
{
    return dtype == DTYPE_U8 || dtype == DTYPE_I8;
}

/* Levels of both types are handled as unsigned ones: the exclusive or of a byte with this. */
static inline uint8_t unsigned_flip(DType dtype)
{
    return dtype == DTYPE_I8 ? SIGN_FLIP : 0;
}

/* A byte stands for ((byte ^ flip) - zero) * scale. */
typedef struct Quantization {
    float scale;
    int32_t zero;
    uint8_t flip;
} Quantization;

/* From one scale, and one zero point in the operand after it. */
Quantization read_quantization(const Tensor *scale);

/* What DynamicQuantizeLinear chooses. The range includes 0. */
Quantization quantization_for_range(float low, float high);

/* Gives the level nearest to fma(a, a_factor, fma(b, b_factor, offset)) for a sum, and to
 * (a - a_zero) * (b - b_zero) * a_factor + offset for a product. */
typedef struct PairFormula {
    bool multiplies;
    float a_factor, b_factor, offset;
    int32_t a_zero, b_zero;
    uint8_t a_flip, b_flip, y_flip;
} PairFormula;

/* For the addend of a QuantizedMatMul or a QuantizedConv. */
PairFormula addend_formula(const Tensor *inputs, bool is_left);
/* For QuantizedAdd or QuantizedMul. */
PairFormula pair_formula(OpKind kind, const Tensor *inputs);

/* What takes a sum of |count| levels, less their zero point, to the steps of their mean. */
float mean_factor(Quantization x, Quantization y, int64_t count);

/* Whether a scale or a zero point of MatMulInteger or QLinearMatMul has entries for several matrices. It then has the
 * dims of its factor, with 1 for the summed axis. False for NULL. */
bool varies_by_matrix(const Tensor *parameter);

/* The operand of QuantizedMatMul or QuantizedConv for that of a standard integer or QLinear product. */
int quantized_operand(OpKind kind, int operand);

#endif
