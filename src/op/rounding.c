#include "op/rounding.h"

#include <math.h>

static bool is_step(const Op *op, int operand)
{
    switch (op->kind) {
    case OP_CAST:
        return !dtype_is_float(op->cast.to);
    case OP_ONE_HOT:
        return operand != ONE_HOT_VALUES;
    case OP_GRID_SAMPLE:
        return operand == GRID_SAMPLE_GRID && op->grid_sample.mode == INTERPOLATE_NEAREST;
    default:
        return op_has_trait(op->kind, OP_STEP) || op_is_sizing_operand(op->kind, operand);
    }
}

Sensitivity op_sensitivity(const Op *op, int operand)
{
    if (is_step(op, operand))
        return SENSITIVITY_STEP;
    bool counts_samples = op->kind == OP_ROI_ALIGN && operand == ROI_ALIGN_REGIONS;
    return op_has_trait(op->kind, OP_DISCRETE) || counts_samples ? SENSITIVITY_TIES : SENSITIVITY_NONE;
}

bool op_never_rounds(const Op *op)
{
    switch (op->kind) {
    case OP_SCATTER_ELEMENTS:
    case OP_SCATTER_ND:
        return op->scatter.reduction == SCATTER_REPLACE;
    case OP_RESIZE:
        return op->resize.mode == INTERPOLATE_NEAREST;
    default:
        return op_has_trait(op->kind, OP_NEVER_ROUNDS | OP_VIEW | OP_MOVES | OP_DISCRETE);
    }
}

/* IEEE 754 defines these to the bit. Runtimes keep more digits of a half-precision result than its type has. */
static bool is_correctly_rounded(OpKind kind, DType dtype)
{
    return kind == OP_CAST || kind == OP_CAST_LIKE || (op_has_trait(kind, OP_IEEE) && dtype_bits(dtype) >= 32);
}

/* The sum of the sizes of the elements, or infinity if one of them is not whole. */
static double whole_total(const Tensor *tensor)
{
    double total = 0;
    for (int64_t i = 0; tensor_is_present(tensor) && i < tensor_count(tensor); i++) {
        double element = tensor_get_float(tensor, i);
        if (element != floor(element))
            return INFINITY;
        total += fabs(element);
    }
    return total;
}

/* Whether only whole numbers are added and multiplied, and the type holds each of them on the way. */
static bool stays_whole(OpKind kind, const Tensor *operands, int count, const Tensor *result)
{
    bool adds = kind == OP_ADD || kind == OP_SUB || kind == OP_SUM || kind == OP_REDUCE_SUM || kind == OP_CUM_SUM ||
                kind == OP_RANGE;
    if (!adds && kind != OP_MUL && kind != OP_REDUCE_PROD && kind != OP_POW)
        return false;
    double limit = ldexp(1, dtype_significand_bits(result->dtype));
    double total = 0;
    for (int i = 0; i < count; i++)
        total += whole_total(&operands[i]);
    for (int64_t i = 0; i < tensor_count(result); i++) {
        double element = tensor_get_float(result, i);
        if (element != floor(element) || !(fabs(element) < limit))
            return false;
    }
    return adds ? total < limit : isfinite(total);
}

bool result_is_reproducible(const Op *op, const Tensor *operands, int count, const Tensor *result)
{
    return !dtype_is_float(result->dtype) || op_never_rounds(op) || is_correctly_rounded(op->kind, result->dtype) ||
           stays_whole(op->kind, operands, count, result);
}
