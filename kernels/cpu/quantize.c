/* The quantized operators. Real arithmetic is rounded to float32 at each step, as in ONNX Runtime, because the last
 * bit decides which integer is nearest. */
#include <math.h>

#include "kernels/cpu/general.h"
#include "op/levels.h"

typedef struct Quantizer {
    Tensor operands[3]; /* x, its scale and its zero point, as float32 */
    Walk walk;
    bool multiplies; /* by the scale, instead of dividing by it */
    float lowest, highest;
    Tensor levels; /* of 8 or 16 bits */
} Quantizer;

/* Inlined with constant strides, the loop is vectorized. NaN becomes the lowest level. */
static inline void round_run(const Quantizer *quantizer, const Cursor *at, int64_t scale_stride, int64_t zero_stride,
                             int32_t *restrict levels)
{
    const float *x = (const float *)quantizer->operands[QUANTIZE_X].data + at->offsets[QUANTIZE_X];
    const float *scales = (const float *)quantizer->operands[QUANTIZE_SCALE].data + at->offsets[QUANTIZE_SCALE];
    const float *zeros = (const float *)quantizer->operands[QUANTIZE_ZERO].data + at->offsets[QUANTIZE_ZERO];
    const float rounder = 0x1.8p23F; /* adding it leaves no bits for a fraction */
    const float lowest = quantizer->lowest;
    const float highest = quantizer->highest;
    const int64_t count = at->count;
    float scaled[BLOCK_SIZE];
    if (quantizer->multiplies)
        for (int64_t i = 0; i < count; i++)
            scaled[i] = x[i] * scales[i * scale_stride];
    else
        for (int64_t i = 0; i < count; i++)
            scaled[i] = x[i] / scales[i * scale_stride];
    for (int64_t i = 0; i < count; i++) {
        float level = scaled[i] + rounder - rounder + zeros[i * zero_stride];
        level = level > lowest ? level : lowest;
        levels[i] = (int32_t)(level < highest ? level : highest);
    }
}

static void quantize_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Quantizer *quantizer = context;
    int64_t scale_stride = quantizer->walk.strides[QUANTIZE_SCALE][quantizer->walk.rank - 1];
    int64_t zero_stride = quantizer->walk.strides[QUANTIZE_ZERO][quantizer->walk.rank - 1];
    bool is_wide = dtype_size(quantizer->levels.dtype) == 2;
    for (Cursor at = cursor_start(&quantizer->walk, begin, end, BLOCK_SIZE); at.count; cursor_advance(&at)) {
        int32_t levels[BLOCK_SIZE];
        if (scale_stride == 0 && zero_stride == 0)
            round_run(quantizer, &at, 0, 0, levels);
        else
            round_run(quantizer, &at, scale_stride, zero_stride, levels);
        if (is_wide) {
            uint16_t *words = (uint16_t *)quantizer->levels.data + at.index;
            for (int64_t i = 0, count = at.count; i < count; i++)
                words[i] = (uint16_t)levels[i];
        } else {
            uint8_t *bytes = (uint8_t *)quantizer->levels.data + at.index;
            for (int64_t i = 0, count = at.count; i < count; i++)
                bytes[i] = (uint8_t)levels[i];
        }
    }
}

static Status quantize(const KernelCall *call, const Tensor operands[3], bool multiplies)
{
    const Tensor *output = &call->outputs[0];
    DType dtype = unpacked_type(output->dtype);
    if (!dtype_is_integer(dtype) || dtype_size(dtype) > 2)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel quantizes to %s", dtype_name(dtype));
    float count = ldexpf(1, dtype_bits(output->dtype));
    Quantizer quantizer = {.multiplies = multiplies, .lowest = dtype_is_unsigned(dtype) ? 0 : -count / 2};
    quantizer.highest = quantizer.lowest + count - 1;
    for (int i = 0; i < 3; i++)
        quantizer.operands[i] = converted(call, &operands[i], DTYPE_F32);
    quantizer.walk = broadcast_walk(NULL, operands, 3, output);
    quantizer.levels = dtype == output->dtype ? *output : scratch_tensor(call, dtype, output->dims, output->rank);
    parallel_ranges(call->threads, tensor_count(output), 1, quantize_range, &quantizer);
    if (dtype != output->dtype)
        convert(call, &quantizer.levels, output);
    return STATUS_OK;
}

/* A scale or a zero point, shaped to broadcast. |trailing| axes follow the one that it runs along. */
static Tensor parameter(const KernelCall *call, int operand, int trailing)
{
    const Tensor *given = call_input(call, operand);
    if (!given)
        return scratch_scalar(call, DTYPE_I32, 0);
    Tensor values = converted(call, given, unpacked_type(given->dtype));
    return tensor_count(&values) == 1 ? reshaped(&values, NULL, 0) : along_axis(&values, trailing);
}

/* The same for the integer products. */
static Tensor product_parameter(const KernelCall *call, int operand, int trailing)
{
    const Tensor *given = call_input(call, operand);
    bool is_matmul = call->op->kind == OP_MATMUL_INTEGER || call->op->kind == OP_QLINEAR_MATMUL;
    return is_matmul && varies_by_matrix(given) ? *given : parameter(call, operand, trailing);
}

/* The same for QuantizeLinear and DequantizeLinear, whose parameters may hold for blocks along the axis. */
static Tensor linear_parameter(const KernelCall *call, int operand)
{
    const QuantizeParams *params = &call->op->quantize;
    const Tensor *x = &call->inputs[QUANTIZE_X];
    if (!call_input(call, operand) || tensor_count(&call->inputs[operand]) == 1)
        return parameter(call, operand, 0);
    int axis = axis_index(params->axis, x->rank);
    Tensor values = parameter(call, operand, x->rank - 1 - axis);
    if (params->block_size <= 0)
        return values;
    values = reshaped(&values, call->inputs[operand].dims, x->rank);
    int64_t *blocks = ARENA_ARRAY(call->scratch, int64_t, x->dims[axis]);
    for (int64_t i = 0; i < x->dims[axis]; i++)
        blocks[i] = i / params->block_size;
    AxisMap maps[MAX_RANK] = {0};
    maps[axis] = (AxisMap){blocks, x->dims[axis]};
    Tensor repeated = scratch_tensor(call, values.dtype, x->dims, x->rank);
    copy_mapped(call, &values, maps, NULL, &repeated);
    return repeated;
}

Status run_quantize(const KernelCall *call)
{
    Tensor operands[] = {call->inputs[QUANTIZE_X], linear_parameter(call, QUANTIZE_SCALE),
                         linear_parameter(call, QUANTIZE_ZERO)};
    return quantize(call, operands, false);
}

static void scale_levels(const void *context, Block *operands, int64_t count)
{
    (void)context;
    for (int64_t i = 0; i < count; i++)
        operands[0].reals[i] = (float)(operands[0].reals[i] - operands[2].reals[i]) * operands[1].reals[i];
}

Status run_dequantize(const KernelCall *call)
{
    if (!dtype_is_float(call->outputs[0].dtype))
        return FAIL(call->diag, STATUS_REJECTED, "the output is not of a floating-point type");
    Tensor x = converted(call, &call->inputs[DEQUANTIZE_X], unpacked_type(call->inputs[DEQUANTIZE_X].dtype));
    Tensor operands[] = {x, linear_parameter(call, DEQUANTIZE_SCALE), linear_parameter(call, DEQUANTIZE_ZERO)};
    map_blocks(call, (BlockMap){NULL, operands, 3, call->outputs, LANE_REAL, scale_levels});
    return STATUS_OK;
}

Status run_dynamic_quantize(const KernelCall *call)
{
    Tensor x = converted(call, &call->inputs[0], DTYPE_F32);
    const float *elements = x.data;
    float low = 0;
    float high = 0;
    for (int64_t i = 0, count = tensor_count(&x); i < count; i++) {
        low = elements[i] < low ? elements[i] : low;
        high = elements[i] > high ? elements[i] : high;
    }
    Quantization y = quantization_for_range(low, high);
    Tensor operands[] = {x, {DTYPE_F32, .data = &y.scale}, {DTYPE_I32, .data = &y.zero}};
    for (int i = QUANTIZE_OUT_SCALE; i <= QUANTIZE_OUT_ZERO; i++)
        if (call_output(call, i))
            convert(call, &operands[i], &call->outputs[i]);
    return quantize(call, operands, false);
}

/* An 8-bit operand less its zero point, as float32. */
static Status center(const KernelCall *call, int operand, int zero_operand, int trailing, Tensor *result)
{
    const Tensor *x = &call->inputs[operand];
    if (dtype_size(x->dtype) != 1 || (call_input(call, zero_operand) && call->inputs[zero_operand].dtype != x->dtype))
        return FAIL(call->diag, STATUS_REJECTED, "operand %d and its zero point are not of one 8-bit type", operand);
    Tensor zero = product_parameter(call, zero_operand, trailing);
    Tensor operands[] = {converted(call, x, DTYPE_F32), converted(call, &zero, DTYPE_F32)};
    bool is_centered = true;
    for (int64_t i = 0, count = tensor_count(&zero); i < count && is_centered; i++)
        is_centered = ((const float *)operands[1].data)[i] == 0;
    *result = is_centered ? operands[0] : scratch_tensor(call, DTYPE_F32, x->dims, x->rank);
    return is_centered ? STATUS_OK : run_nested(call, (Op){.kind = OP_SUB}, operands, 2, result);
}

/* Parameters of the first factor run along its rows, and those of the second along its columns. */
static Status multiply_centered(const KernelCall *call, int b, int a_zero, int b_zero, const Tensor *sums)
{
    Tensor left;
    Tensor right;
    TRY(center(call, INTEGER_A, a_zero, 1, &left));
    TRY(center(call, b, b_zero, 0, &right));
    batched_product(call, NULL, &left, &right, sums);
    return STATUS_OK;
}

/* Parameters of the weights run along the filters. */
static Status convolve_centered(const KernelCall *call, int weights, int x_zero, int weights_zero, const Tensor *sums)
{
    Tensor x;
    Tensor filters;
    TRY(center(call, INTEGER_A, x_zero, sums->rank - 2, &x));
    TRY(center(call, weights, weights_zero, sums->rank - 1, &filters));
    convolve(call, &x, &filters, sums);
    return STATUS_OK;
}

Status run_matmul_integer(const KernelCall *call)
{
    return multiply_centered(call, INTEGER_B, INTEGER_A_ZERO, INTEGER_B_ZERO, &call->outputs[0]);
}

Status run_conv_integer(const KernelCall *call)
{
    return convolve_centered(call, INTEGER_B, INTEGER_A_ZERO, INTEGER_B_ZERO, &call->outputs[0]);
}

static Status requantize(const KernelCall *call, const Tensor *sums, int x_trailing, int w_trailing)
{
    Tensor scales[] = {product_parameter(call, QLINEAR_A_SCALE, x_trailing),
                       product_parameter(call, QLINEAR_B_SCALE, w_trailing),
                       parameter(call, QLINEAR_Y_SCALE, x_trailing)};
    const Tensor *shape = scales[0].rank || scales[2].rank ? sums : &scales[1];
    Tensor factors = scratch_tensor(call, DTYPE_F32, shape->dims, shape->rank);
    combine(call, OP_MUL, scales[0], scales[1], &factors);
    combine(call, OP_DIV, factors, scales[2], &factors);
    return quantize(call, (Tensor[]){*sums, factors, parameter(call, QLINEAR_Y_ZERO, x_trailing)}, true);
}

/* With an axis of 1 for each that a vector among the factors leaves out, so that the scales line up with it. */
static Tensor product_as_matrices(const KernelCall *call, const Tensor *product)
{
    const Tensor *a = &call->inputs[QLINEAR_A];
    const Tensor *b = &call->inputs[QLINEAR_B];
    int64_t dims[MAX_RANK];
    int rank = product->rank - (a->rank > 1) - (b->rank > 1);
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = product->dims[axis];
    dims[rank++] = a->rank > 1 ? a->dims[a->rank - 2] : 1;
    dims[rank++] = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    return reshaped(product, dims, rank);
}

Status run_qlinear_matmul(const KernelCall *call)
{
    Tensor sums = scratch_tensor(call, DTYPE_I32, call->outputs[0].dims, call->outputs[0].rank);
    TRY(multiply_centered(call, QLINEAR_B, QLINEAR_A_ZERO, QLINEAR_B_ZERO, &sums));
    Tensor output = product_as_matrices(call, &call->outputs[0]);
    KernelCall step = *call;
    step.outputs = &output;
    sums = product_as_matrices(call, &sums);
    return requantize(&step, &sums, 1, 0);
}

Status run_qlinear_conv(const KernelCall *call)
{
    Tensor sums = scratch_tensor(call, DTYPE_I32, call->outputs[0].dims, call->outputs[0].rank);
    TRY(convolve_centered(call, QLINEAR_B, QLINEAR_A_ZERO, QLINEAR_B_ZERO, &sums));
    if (call_input(call, QLINEAR_BIAS))
        combine(call, OP_ADD, sums, along_axis(&call->inputs[QLINEAR_BIAS], sums.rank - 2), &sums);
    return requantize(call, &sums, sums.rank - 2, sums.rank - 2);
}
