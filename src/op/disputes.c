#include "op/disputes.h"

#include <math.h>

#include "op/geometry.h"
#include "op/optional.h"

static bool is_pool(const Op *op)
{
    return op->kind == OP_MAX_POOL || op->kind == OP_AVERAGE_POOL || op->kind == OP_LP_POOL;
}

/* From a window's first tap to its last. */
static double window_reach(const Window *window, int axis, int64_t kernel)
{
    return ((double)kernel - 1) * (double)item_or(window->dilations, axis, 1) + 1;
}

/* With SAME padding, some leave out a pool's dilation, and some do not pad a ConvTranspose whose windows leave gaps. */
bool window_length_is_disputed(const Op *op, int axis, int64_t kernel)
{
    const Window *window = is_pool(op) ? &op->pool.window : &op->conv.window;
    if (window->auto_pad != AUTO_PAD_SAME_UPPER && window->auto_pad != AUTO_PAD_SAME_LOWER)
        return false;
    if (is_pool(op))
        return item_or(window->dilations, axis, 1) > 1;
    double covered = window_reach(window, axis, kernel) + (double)item_or(op->conv.output_padding, axis, 0);
    return op->conv.output_shape.count == 0 && (kernel < 0 || covered < (double)item_or(window->strides, axis, 1));
}

/* It counts a last window that starts in the padding, and runtimes do not. */
bool pool_overhang_is_disputed(const Op *op)
{
    if (!is_pool(op) || !op->pool.ceil_mode)
        return false;
    const Window *window = &op->pool.window;
    for (int axis = 0; axis < window->kernel.count; axis++) {
        double end_padding = (double)item_or(window->pads, window->kernel.count + axis, 0);
        double slack = (double)item_or(window->strides, axis, 1) + end_padding;
        if (slack > window_reach(window, axis, window->kernel.items[axis]))
            return true;
    }
    return false;
}

/* Backwards to the largest integer is empty by the specification; ONNX Runtime goes back to the start. */
bool slice_length_is_disputed(int64_t end, int64_t step)
{
    return step < 0 && (end == INT32_MAX || end == INT64_MAX);
}

/* Some count the steps in single precision, and some in double. */
bool range_length_is_disputed(DType dtype, double start, double limit, double step)
{
    return dtype != DTYPE_F64 && ceil((limit - start) / step) != ceilf((float)(limit - start) / (float)step);
}

/* It drops every dim of 1, or none. */
bool empty_squeeze_is_disputed(const Op *op)
{
    return !op->squeeze.lenient;
}

/* A scalar gives one row, or none. */
bool non_zero_rows_are_disputed(int rank)
{
    return rank == 0;
}

/* Whether some float has no integer of that type to become. To a type below a byte, some round and some truncate. */
static bool cast_is_disputed(const Tensor *x, DType to)
{
    if (dtype_is_float(x->dtype) && !dtype_is_computable(to))
        return true;
    for (int64_t i = 0; dtype_is_float(x->dtype) && dtype_is_integer(to) && i < tensor_count(x); i++) {
        double value = tensor_get_float(x, i);
        if (!(value > (double)dtype_lowest(to) - 1 && value < (double)dtype_highest(to) + 1))
            return true;
    }
    return false;
}

/* Runtimes differ on where NaN stands in that order. */
static bool orders_elements(const Op *op)
{
    if (op->kind == OP_SCATTER_ELEMENTS || op->kind == OP_SCATTER_ND)
        return op->scatter.reduction == SCATTER_MIN || op->scatter.reduction == SCATTER_MAX;
    return op_has_trait(op->kind, OP_REDUCES | OP_DISCRETE) || op->kind == OP_MIN || op->kind == OP_MAX ||
           op->kind == OP_MAX_POOL || op->kind == OP_GLOBAL_MAX_POOL;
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

/* The specification forbids it, and ONNX Runtime makes up a size. */
static bool has_zero_beside_open_axis(const Tensor *target)
{
    bool has_zero = false;
    bool has_open_axis = false;
    for (int64_t i = 0; i < tensor_count(target); i++) {
        has_zero |= tensor_get_int(target, i) == 0;
        has_open_axis |= tensor_get_int(target, i) == -1;
    }
    return has_zero && has_open_axis;
}

static bool slice_is_disputed(const Tensor *ends, const Tensor *steps)
{
    for (int64_t i = 0; tensor_is_present(steps) && i < tensor_count(ends) && i < tensor_count(steps); i++)
        if (slice_length_is_disputed(tensor_get_int(ends, i), tensor_get_int(steps, i)))
            return true;
    return false;
}

/* Some add the step again and again, which drifts unless it is whole. */
static bool range_is_disputed(const Tensor *start, const Tensor *limit, const Tensor *step)
{
    if (!dtype_is_float(start->dtype))
        return false;
    return !is_whole(start) || !is_whole(step) ||
           range_length_is_disputed(start->dtype, tensor_get_float(start, 0), tensor_get_float(limit, 0),
                                    tensor_get_float(step, 0));
}

static bool windows_are_disputed(const Op *op, const Tensor *operands)
{
    for (int axis = 2; axis < operands[0].rank; axis++)
        if (window_length_is_disputed(op, axis - 2, is_pool(op) ? -1 : operands[CONV_WEIGHTS].dims[axis]))
            return true;
    return pool_overhang_is_disputed(op);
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
        return !is_undisputed(power_bound(&operands[POW_BASE], &operands[POW_EXPONENT]), dtype);
    if (op_has_trait(op->kind, OP_REDUCES) && op->kind != OP_REDUCE_MIN && op->kind != OP_REDUCE_MAX)
        return !is_undisputed(reduction_bound(op->kind, &operands[0]), dtype);
    return op->kind == OP_RESIZE && op->resize.mode != INTERPOLATE_NEAREST; /* they round differently */
}

/* ONNX Runtime takes the lowest finite number as hiding a key, and some stretch a mask that others pad. */
static bool mask_is_disputed(const Tensor *mask, int64_t keys)
{
    for (int64_t i = 0; dtype_is_float(mask->dtype) && i < tensor_count(mask); i++)
        if (tensor_get_float(mask, i) == -dtype_largest_finite(mask->dtype))
            return true;
    return mask->dims[mask->rank - 1] != keys;
}

/* ONNX Runtime reports a hidden key's score as finite, caps by a negative softcap, and after a past lets a lone causal
 * query see all the new keys. */
static bool attention_is_disputed(const AttentionParams *params, const Tensor *operands, int count)
{
    enum {
        REPORTS_MASKED_SCORES = 2
    };
    int length_axis = operands[ATTENTION_QUERY].rank - 2;
    int64_t queries = operands[ATTENTION_QUERY].dims[length_axis];
    int64_t keys = operands[ATTENTION_KEY].dims[length_axis];
    const Tensor *past = operand_at(operands, count, ATTENTION_PAST_KEY);
    const Tensor *mask = operand_at(operands, count, ATTENTION_MASK);
    if (params->qk_matmul_output_mode == REPORTS_MASKED_SCORES || params->softcap < 0)
        return true;
    if (params->is_causal && past && queries == 1 && keys > 1)
        return true;
    return mask && mask_is_disputed(mask, (past ? past->dims[2] : 0) + keys);
}

/* A corner that is nearly whole falls in one bin in single precision, and in another in double. */
static bool mel_weights_are_disputed(const Op *op, const Tensor *operands)
{
    const double relative_error = 2e-6;
    for (int64_t i = 0; i < tensor_get_int(&operands[MEL_BANDS], 0) + 2; i++) {
        double corner = mel_corner(operands, i);
        if (floor(corner * (1 - relative_error)) != floor(corner * (1 + relative_error)))
            return true;
    }
    return !dtype_is_float(op->cast.to);
}

/* A symmetric window of one element is NaN, or 1. As integers, what is nearly 1 may become 0. */
static bool cosine_window_is_disputed(const CosineWindowParams *params, const Tensor *size)
{
    return (!params->periodic && tensor_get_int(size, 0) == 1) || !dtype_is_float(params->dtype);
}

/* Half a spectrum that must be cut or padded to a stated length gives another signal in ONNX Runtime. */
static bool half_spectrum_is_disputed(const Tensor *operands, int count)
{
    const Tensor *length = operand_at(operands, count, DFT_LENGTH);
    const Tensor *given_axis = operand_at(operands, count, DFT_AXIS);
    int axis = axis_index(given_axis ? tensor_get_int(given_axis, 0) : -2, operands[DFT_X].rank);
    return length && operands[DFT_X].dims[axis] != tensor_get_int(length, 0) / 2 + 1;
}

/* ONNX Runtime misplaces dilated blocks unless the image has two axes. */
static bool col2im_is_disputed(IntList dilations)
{
    for (int axis = 0; dilations.count != 2 && axis < dilations.count; axis++)
        if (dilations.items[axis] > 1)
            return true;
    return false;
}

/* The standard has no half spectrum of a complex signal, and no signal without an axis for its parts. */
static bool transform_is_disputed(const Op *op, const Tensor *operands, int count)
{
    const Tensor *x = &operands[0];
    if (op->kind == OP_STFT && x->rank != 3)
        return true;
    if (op->fourier.inverse && op->fourier.onesided && half_spectrum_is_disputed(operands, count))
        return true;
    return op->fourier.onesided && x->dims[x->rank - 1] != (op->fourier.inverse ? 2 : 1);
}

bool runtimes_disagree(const Op *op, const Tensor *operands, int count)
{
    if (count == 0)
        return false;
    const Tensor *x = &operands[0];
    if (dtype_is_computable(x->dtype) && !dtype_is_float(x->dtype) && integers_are_disputed(op, operands))
        return true;
    if (orders_elements(op) && holds_nan(operands, count))
        return true;
    switch (op->kind) {
    case OP_CAST:
        return cast_is_disputed(x, op->cast.to);
    case OP_CAST_LIKE:
        return cast_is_disputed(x, operands[CAST_LIKE_TARGET].dtype);
    case OP_SLICE:
        return count > SLICE_STEPS && slice_is_disputed(&operands[SLICE_ENDS], &operands[SLICE_STEPS]);
    case OP_RANGE:
        return range_is_disputed(x, &operands[RANGE_LIMIT], &operands[RANGE_DELTA]);
    case OP_RESHAPE:
        return op->reshape.zero == ZERO_IS_LITERAL && has_zero_beside_open_axis(&operands[RESHAPE_SHAPE]);
    case OP_SQUEEZE:
        return operand_at(operands, count, SQUEEZE_AXES) && tensor_count(&operands[SQUEEZE_AXES]) == 0 &&
               empty_squeeze_is_disputed(op);
    case OP_NON_ZERO:
        return non_zero_rows_are_disputed(x->rank);
    case OP_TOP_K: /* each gives them in an order of its own */
        return !op->top_k.sorted;
    case OP_RESIZE: /* they size the grid differently */
        return op->resize.coordinates == RESIZE_ALIGN_CORNERS;
    case OP_DFT:
    case OP_STFT:
        return transform_is_disputed(op, operands, count);
    case OP_COL2IM:
        return col2im_is_disputed(op->pool.window.dilations);
    case OP_COSINE_WINDOW:
        return cosine_window_is_disputed(&op->cosine_window, x);
    case OP_MEL_WEIGHTS:
        return mel_weights_are_disputed(op, operands);
    case OP_ATTENTION:
        return attention_is_disputed(&op->attention, operands, count);
    default:
        return (is_pool(op) || op->kind == OP_CONV_TRANSPOSE) && windows_are_disputed(op, operands);
    }
}
