/* The quantized operators. Real arithmetic is rounded to float32 at each step, as in ONNX Runtime, because the last
 * bit decides which integer is nearest. */
#include <math.h>

#include "kernels/cpu/general.h"

typedef struct Levels {
    double lowest, highest;
    bool multiplies; /* by the scale, instead of dividing by it */
} Levels;

/* The operands are x, its scale and its zero point. NaN becomes the lowest level. */
static void round_to_levels(const void *context, Block *operands, int64_t count)
{
    const Levels levels = *(const Levels *)context;
    const double rounder = 0x1.8p52; /* adding it leaves no bits for a fraction */
    for (int64_t i = 0; i < count; i++) {
        float x = (float)operands[0].reals[i];
        float scale = (float)operands[1].reals[i];
        double level = (levels.multiplies ? x * scale : x / scale) + rounder - rounder + operands[2].reals[i];
        level = level > levels.lowest ? level : levels.lowest;
        operands[0].reals[i] = level < levels.highest ? level : levels.highest;
    }
}

static void quantize(const KernelCall *call, const Tensor operands[3], bool multiplies, const Tensor *output)
{
    DType dtype = unpacked_type(output->dtype);
    double count = ldexp(1, dtype_bits(output->dtype));
    double lowest = dtype_is_unsigned(dtype) ? 0 : -count / 2;
    Levels levels = {lowest, lowest + count - 1, multiplies};
    Tensor unpacked = dtype == output->dtype ? *output : scratch_tensor(call, dtype, output->dims, output->rank);
    map_blocks(call, (BlockMap){NULL, operands, 3, &unpacked, LANE_REAL, round_to_levels, &levels});
    if (dtype != output->dtype)
        convert(call, &unpacked, output);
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

/* The same for QuantizeLinear and DequantizeLinear, whose parameters may hold for blocks along the axis. */
static Tensor linear_parameter(const KernelCall *call, int operand)
{
    const QuantizeParams *params = &call->op->quantize;
    const Tensor *x = &call->inputs[0];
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
    DType dtype = call->outputs[0].dtype;
    if (!dtype_is_integer(unpacked_type(dtype)) || dtype_bits(dtype) > 32)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel quantizes to %s", dtype_name(dtype));
    Tensor operands[] = {call->inputs[0], linear_parameter(call, 1), linear_parameter(call, 2)};
    quantize(call, operands, false, &call->outputs[0]);
    return STATUS_OK;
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
    Tensor x = converted(call, &call->inputs[0], unpacked_type(call->inputs[0].dtype));
    Tensor operands[] = {x, linear_parameter(call, 1), linear_parameter(call, 2)};
    map_blocks(call, (BlockMap){NULL, operands, 3, call->outputs, LANE_REAL, scale_levels});
    return STATUS_OK;
}

Status run_dynamic_quantize(const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    float low = 0;
    float high = 0;
    TRY(run_nested(call, (Op){.kind = OP_REDUCE_MIN}, x, 1, &(Tensor){DTYPE_F32, .data = &low}));
    TRY(run_nested(call, (Op){.kind = OP_REDUCE_MAX}, x, 1, &(Tensor){DTYPE_F32, .data = &high}));
    low = fminf(low, 0);
    high = fmaxf(high, 0);
    float scale = high == low ? 1 : (high - low) / UINT8_MAX;
    float zero = rintf(fminf(fmaxf(-low / scale, 0), UINT8_MAX));
    Tensor operands[] = {*x, {DTYPE_F32, .data = &scale}, {DTYPE_F32, .data = &zero}};
    quantize(call, operands, false, &call->outputs[0]);
    for (int i = 1; i <= 2; i++)
        if (call_output(call, i))
            convert(call, &operands[i], &call->outputs[i]);
    return STATUS_OK;
}

/* An 8-bit operand less its zero point, as float32. */
static Status center(const KernelCall *call, int operand, int zero_operand, int trailing, Tensor *result)
{
    const Tensor *x = &call->inputs[operand];
    if (dtype_size(x->dtype) != 1 || (call_input(call, zero_operand) && call->inputs[zero_operand].dtype != x->dtype))
        return FAIL(call->diag, STATUS_REJECTED, "operand %d and its zero point are not of one 8-bit type", operand);
    Tensor zero = parameter(call, zero_operand, trailing);
    *result = scratch_tensor(call, DTYPE_F32, x->dims, x->rank);
    combine(call, OP_SUB, *x, converted(call, &zero, DTYPE_F32), result);
    return STATUS_OK;
}

/* Parameters of the first factor run along its rows, and those of the second along its columns. */
static Status multiply_centered(const KernelCall *call, int b, int a_zero, int b_zero, const Tensor *sums)
{
    Tensor left;
    Tensor right;
    TRY(center(call, 0, a_zero, 1, &left));
    TRY(center(call, b, b_zero, 0, &right));
    batched_product(call, NULL, &left, &right, sums);
    return STATUS_OK;
}

/* Parameters of the weights run along the filters. */
static Status convolve_centered(const KernelCall *call, int weights, int x_zero, int weights_zero, const Tensor *sums)
{
    Tensor x;
    Tensor filters;
    TRY(center(call, 0, x_zero, sums->rank - 2, &x));
    TRY(center(call, weights, weights_zero, sums->rank - 1, &filters));
    convolve(call, &x, &filters, sums);
    return STATUS_OK;
}

Status run_matmul_integer(const KernelCall *call)
{
    return multiply_centered(call, 1, 2, 3, &call->outputs[0]);
}

Status run_conv_integer(const KernelCall *call)
{
    return convolve_centered(call, 1, 2, 3, &call->outputs[0]);
}

/* The operands of QLinearMatMul and QLinearConv. */
enum {
    INPUT_X,
    INPUT_X_SCALE,
    INPUT_X_ZERO,
    INPUT_W,
    INPUT_W_SCALE,
    INPUT_W_ZERO,
    INPUT_Y_SCALE,
    INPUT_Y_ZERO,
    INPUT_BIAS,
};

static void requantize(const KernelCall *call, const Tensor *sums, int x_trailing, int w_trailing)
{
    Tensor scales[] = {parameter(call, INPUT_X_SCALE, x_trailing), parameter(call, INPUT_W_SCALE, w_trailing),
                       parameter(call, INPUT_Y_SCALE, x_trailing)};
    const Tensor *shape = scales[0].rank || scales[2].rank ? sums : &scales[1];
    Tensor factors = scratch_tensor(call, DTYPE_F32, shape->dims, shape->rank);
    combine(call, OP_MUL, scales[0], scales[1], &factors);
    combine(call, OP_DIV, factors, scales[2], &factors);
    quantize(call, (Tensor[]){*sums, factors, parameter(call, INPUT_Y_ZERO, x_trailing)}, true, &call->outputs[0]);
}

Status run_qlinear_matmul(const KernelCall *call)
{
    Tensor sums = scratch_tensor(call, DTYPE_I32, call->outputs[0].dims, call->outputs[0].rank);
    TRY(multiply_centered(call, INPUT_W, INPUT_X_ZERO, INPUT_W_ZERO, &sums));
    requantize(call, &sums, 1, 0);
    return STATUS_OK;
}

Status run_qlinear_conv(const KernelCall *call)
{
    Tensor sums = scratch_tensor(call, DTYPE_I32, call->outputs[0].dims, call->outputs[0].rank);
    TRY(convolve_centered(call, INPUT_W, INPUT_X_ZERO, INPUT_W_ZERO, &sums));
    if (call_input(call, INPUT_BIAS))
        combine(call, OP_ADD, sums, along_axis(&call->inputs[INPUT_BIAS], sums.rank - 2), &sums);
    requantize(call, &sums, sums.rank - 2, sums.rank - 2);
    return STATUS_OK;
}
