#include "passes/disputes.h"

#include <math.h>

#include "infer/analysis.h"

/* Whether some float has no integer of that type to become. */
static bool casts_out_of_range(const Tensor *x, DType to)
{
    for (int64_t i = 0; dtype_is_float(x->dtype) && dtype_is_integer(to) && i < tensor_count(x); i++) {
        double value = tensor_get_float(x, i);
        if (!(value > (double)dtype_lowest(to) - 1 && value < (double)dtype_highest(to) + 1))
            return true;
    }
    return false;
}

static bool holds_nan(const Tensor *operands, int count)
{
    for (int i = 0; i < count; i++)
        for (int64_t j = 0; dtype_is_float(operands[i].dtype) && j < tensor_count(&operands[i]); j++)
            if (isnan(tensor_get_float(&operands[i], j)))
                return true;
    return false;
}

static bool is_whole(const Tensor *scalar)
{
    return tensor_count(scalar) == 1 && tensor_get_float(scalar, 0) == floor(tensor_get_float(scalar, 0));
}

/* By the specification that is empty; ONNX Runtime goes back to the start. */
static bool slices_back_to_largest_end(const Tensor *ends, const Tensor *steps)
{
    for (int64_t i = 0; tensor_is_present(steps) && i < tensor_count(ends) && i < tensor_count(steps); i++) {
        int64_t end = tensor_get_int(ends, i);
        if (tensor_get_int(steps, i) < 0 && (end == INT32_MAX || end == INT64_MAX))
            return true;
    }
    return false;
}

/* Whether an integer result up to this size is the same from a runtime that wraps around and from one that computes in
 * doubles and saturates. False for NaN. */
static bool is_undisputed(double size, DType dtype)
{
    return size < (double)EXACT_IN_DOUBLE && size <= (double)dtype_highest(dtype);
}

/* At least the size of any result of reducing |x|, and of any step towards one. */
static double reduction_bound(OpKind kind, const Tensor *x)
{
    if (kind == OP_REDUCE_LOG_SUM || kind == OP_REDUCE_LOG_SUM_EXP)
        return INFINITY;
    double bound = kind == OP_REDUCE_PROD;
    for (int64_t i = 0; i < tensor_count(x); i++) {
        double size = fabs(tensor_get_float(x, i));
        if (kind == OP_REDUCE_PROD)
            bound *= fmax(size, 1);
        else
            bound += kind == OP_REDUCE_L2 || kind == OP_REDUCE_SUM_SQUARE ? size * size : size;
    }
    return bound;
}

/* At least the size of any power of one of |bases| to one of |exponents|. */
static double power_bound(const Tensor *bases, const Tensor *exponents)
{
    double least = INFINITY;
    double most = 1;
    bool has_negative = false;
    for (int64_t i = 0; i < tensor_count(bases); i++) {
        double base = tensor_get_float(bases, i);
        least = fmin(least, fabs(base));
        most = fmax(most, fabs(base));
        has_negative |= base < 0;
    }
    double bound = 0;
    for (int64_t i = 0; i < tensor_count(exponents); i++) {
        double exponent = tensor_get_float(exponents, i);
        if (isnan(exponent) || (has_negative && exponent != floor(exponent)))
            return INFINITY;
        bound = fmax(bound, pow(exponent < 0 ? least : most, exponent));
    }
    return bound;
}

static bool integers_are_disputed(const Op *op, const Tensor *operands)
{
    DType dtype = operands[0].dtype;
    if (op->kind == OP_POW)
        return !is_undisputed(power_bound(&operands[0], &operands[1]), dtype);
    if (op_has_trait(op->kind, OP_REDUCES) && op->kind != OP_REDUCE_MIN && op->kind != OP_REDUCE_MAX)
        return !is_undisputed(reduction_bound(op->kind, &operands[0]), dtype);
    return op->kind == OP_RESIZE && op->resize.mode != INTERPOLATE_NEAREST; /* they round differently */
}

bool runtimes_disagree(const Op *op, const Tensor *operands, int count)
{
    if (count == 0 || !dtype_is_computable(operands[0].dtype))
        return false;
    if (!dtype_is_float(operands[0].dtype) && integers_are_disputed(op, operands))
        return true;
    if (op->kind == OP_CAST)
        return casts_out_of_range(&operands[0], op->cast.to);
    if (op_has_trait(op->kind, OP_REDUCES | OP_DISCRETE) || op->kind == OP_MIN || op->kind == OP_MAX)
        return holds_nan(operands, count);
    if (op->kind == OP_SLICE)
        return count > SLICE_STEPS && slices_back_to_largest_end(&operands[SLICE_ENDS], &operands[SLICE_STEPS]);
    if (op->kind == OP_RANGE) /* some add the step again and again, which drifts */
        return dtype_is_float(operands[0].dtype) && !(is_whole(&operands[0]) && is_whole(&operands[2]));
    return op->kind == OP_RESIZE && op->resize.coordinates == RESIZE_ALIGN_CORNERS; /* they size the grid differently */
}
