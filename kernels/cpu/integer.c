/* The operators that stand for groups of quantized ones in a run, step by step. */
#include <math.h>

#include "kernels/cpu/general.h"
#include "op/levels.h"

/* NaN becomes the lowest level. */
static uint8_t nearest_level(float level, uint8_t flip)
{
    return (uint8_t)((int)rintf(fminf(fmaxf(level, 0), HIGHEST_LEVEL)) ^ flip);
}

static uint8_t level_at_steps(float steps, Quantization y)
{
    return nearest_level(rintf(steps) + (float)y.zero, y.flip);
}

static uint8_t combine_levels(const PairFormula *formula, uint8_t a_byte, uint8_t b_byte)
{
    int32_t a = a_byte ^ formula->a_flip;
    int32_t b = b_byte ^ formula->b_flip;
    float level = formula->multiplies
                      ? (float)((a - formula->a_zero) * (b - formula->b_zero)) * formula->a_factor + formula->offset
                      : fmaf((float)a, formula->a_factor, fmaf((float)b, formula->b_factor, formula->offset));
    return nearest_level(level, formula->y_flip);
}

static void look_up(const Tensor *table, const Tensor *x, const Tensor *output)
{
    for (int64_t i = 0, count = tensor_count(x); i < count; i++)
        ((uint8_t *)output->data)[i] = ((const uint8_t *)table->data)[((const uint8_t *)x->data)[i]];
}

/* Of an operand that has one element, or one for each column. */
static double column_parameter(const KernelCall *call, int operand, int64_t column, double fallback)
{
    const Tensor *given = call_input(call, operand);
    return given ? tensor_get_float(given, tensor_count(given) == 1 ? 0 : column) : fallback;
}

static void finish_column(const KernelCall *call, const Tensor *sums, int64_t column)
{
    const Tensor *output = &call->outputs[0];
    uint32_t bias = (uint32_t)(int32_t)column_parameter(call, QUANTIZED_BIAS, column, 0);
    float factor = (float)column_parameter(call, QUANTIZED_X_SCALE, column, 1) *
                   (float)column_parameter(call, QUANTIZED_WEIGHTS_SCALE, column, 1);
    Quantization y = {.scale = 1};
    if (dtype_is_8_bit(output->dtype))
        y = read_quantization(&call->inputs[QUANTIZED_Y_SCALE]);
    factor /= y.scale;
    for (int64_t i = column, count = tensor_count(output); i < count; i += output->dims[output->rank - 1]) {
        int32_t sum = (int32_t)(((const uint32_t *)sums->data)[i] + bias);
        if (output->dtype == DTYPE_I32)
            ((int32_t *)output->data)[i] = sum;
        else if (output->dtype == DTYPE_F32)
            ((float *)output->data)[i] = (float)sum * factor;
        else
            ((uint8_t *)output->data)[i] = level_at_steps((float)sum * factor, y);
    }
}

static void add_to_output(const KernelCall *call, int addend)
{
    bool is_left = addend == QUANTIZED_LEFT_ADDEND;
    PairFormula formula = addend_formula(call->inputs, is_left);
    uint8_t *y = call->outputs[0].data;
    const uint8_t *others = call->inputs[addend].data;
    int64_t period = tensor_count(&call->inputs[addend]);
    for (int64_t i = 0, count = tensor_count(&call->outputs[0]); i < count; i++)
        y[i] = combine_levels(&formula, is_left ? others[i % period] : y[i], is_left ? y[i] : others[i % period]);
}

static void finish_sums(const KernelCall *call, const Tensor *sums)
{
    const Tensor *output = &call->outputs[0];
    for (int64_t column = 0; column < output->dims[output->rank - 1]; column++)
        finish_column(call, sums, column);
    for (int addend = QUANTIZED_LEFT_ADDEND; addend <= QUANTIZED_RIGHT_ADDEND; addend++)
        if (call_input(call, addend))
            add_to_output(call, addend);
    if (call_input(call, QUANTIZED_TABLE))
        look_up(&call->inputs[QUANTIZED_TABLE], output, output);
}

/* Runs the kernel of MatMulInteger or ConvInteger on these factors and the call's zero points. */
static Status sum_products(const KernelCall *call, Kernel *kernel, Tensor x, Tensor weights, Tensor *sums)
{
    Tensor operands[INTEGER_B_ZERO + 1] = {x, weights};
    if (call_input(call, QUANTIZED_X_ZERO))
        operands[INTEGER_A_ZERO] = call->inputs[QUANTIZED_X_ZERO];
    if (call_input(call, QUANTIZED_WEIGHTS_ZERO))
        operands[INTEGER_B_ZERO] = call->inputs[QUANTIZED_WEIGHTS_ZERO];
    KernelCall step = *call;
    step.inputs = operands;
    step.input_count = COUNT_OF(operands);
    step.outputs = sums;
    return kernel(&step);
}

/* A copy of |x| in which the axes from |first| on are rotated to the left by |shift| places. */
static Status rotate_axes(const KernelCall *call, const Tensor *x, int first, int shift, Tensor *result)
{
    int64_t perm[MAX_RANK];
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) {
        perm[axis] = axis < first ? axis : first + (axis - first + shift) % (x->rank - first);
        dims[axis] = x->dims[perm[axis]];
    }
    *result = scratch_tensor(call, x->dtype, dims, x->rank);
    return run_nested(call, (Op){OP_TRANSPOSE, .transpose = {{perm, x->rank}}}, x, 1, result);
}

Status run_quantized_matmul(const KernelCall *call)
{
    Tensor weights = call->inputs[QUANTIZED_WEIGHTS];
    if (call->op->matmul.transpose_b)
        TRY(rotate_axes(call, &call->inputs[QUANTIZED_WEIGHTS], weights.rank - 2, 1, &weights));
    Tensor sums = scratch_tensor(call, DTYPE_I32, call->outputs[0].dims, call->outputs[0].rank);
    TRY(sum_products(call, run_matmul_integer, call->inputs[QUANTIZED_X], weights, &sums));
    finish_sums(call, &sums);
    return STATUS_OK;
}

Status run_quantized_conv(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int last = output->rank - 1;
    int64_t dims[MAX_RANK] = {output->dims[0], output->dims[last]};
    for (int axis = 1; axis < last; axis++)
        dims[axis + 1] = output->dims[axis];
    Tensor planes = scratch_tensor(call, DTYPE_I32, dims, output->rank);
    Tensor x;
    Tensor sums;
    TRY(rotate_axes(call, &call->inputs[QUANTIZED_X], 1, last - 1, &x));
    TRY(sum_products(call, run_conv_integer, x, call->inputs[QUANTIZED_WEIGHTS], &planes));
    TRY(rotate_axes(call, &planes, 1, 1, &sums));
    finish_sums(call, &sums);
    return STATUS_OK;
}

Status run_quantized_pair(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    PairFormula formula = pair_formula(call->op->kind, call->inputs);
    const uint8_t *left = call->inputs[QUANTIZED_PAIR_A].data;
    const uint8_t *right = call->inputs[QUANTIZED_PAIR_B].data;
    Walk walk = broadcast_walk(NULL, call->inputs, 2, output);
    for (Cursor at = cursor_start(&walk, 0, tensor_count(output), 1); at.count; cursor_advance(&at))
        ((uint8_t *)output->data)[at.index] = combine_levels(&formula, left[at.offsets[0]], right[at.offsets[1]]);
    return STATUS_OK;
}

Status run_quantized_global_pool(const KernelCall *call)
{
    const Tensor *image = &call->inputs[QUANTIZED_POOL_X];
    Quantization x = read_quantization(&call->inputs[QUANTIZED_POOL_X_SCALE]);
    Quantization y = read_quantization(&call->inputs[QUANTIZED_POOL_Y_SCALE]);
    int64_t channels = image->dims[image->rank - 1];
    int64_t pixels = tensor_span(image, 1, image->rank - 1);
    for (int64_t i = 0, count = tensor_count(&call->outputs[0]); i < count; i++) {
        int64_t sum = 0;
        for (int64_t pixel = i / channels * pixels, end = pixel + pixels; pixel < end; pixel++)
            sum += (((const uint8_t *)image->data)[pixel * channels + i % channels] ^ x.flip) - x.zero;
        ((uint8_t *)call->outputs[0].data)[i] = level_at_steps((float)sum * mean_factor(x, y, pixels), y);
    }
    return STATUS_OK;
}

Status run_lookup(const KernelCall *call)
{
    look_up(&call->inputs[LOOKUP_TABLE], &call->inputs[LOOKUP_X], &call->outputs[0]);
    return STATUS_OK;
}
