/* Softmax and the normalizations. */
#include <math.h>

#include "kernels/cpu/general.h"

typedef void LineFunction(const LineMap *map, int64_t index, const double *line, double *result);

/* From operand 0 to output 0, with the call as the context. */
static void normalize_lines(const KernelCall *call, AxisSplit split, LineFunction *function)
{
    map_lines(call, (LineMap){call->inputs, call->outputs, split, split.length, function, call});
}

static void softmax_line(const LineMap *map, int64_t index, const double *line, double *result)
{
    (void)index;
    const KernelCall *call = map->context;
    int64_t length = map->split.length;
    double peak = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        peak = line[i] > peak ? line[i] : peak;
    double total = 0;
    for (int64_t i = 0; i < length; i++) {
        result[i] = exp(line[i] - peak);
        total += result[i];
    }
    bool logarithmic = call->op->kind == OP_LOG_SOFTMAX;
    double log_total = log(total);
    for (int64_t i = 0; i < length; i++)
        result[i] = logarithmic ? line[i] - peak - log_total : result[i] / total;
}

Status run_softmax(const KernelCall *call)
{
    normalize_lines(call, softmax_split(&call->op->softmax, &call->inputs[0]), softmax_line);
    return STATUS_OK;
}

/* Gives a line mean 0, unless the operator is RMSNormalization, and mean square 1. */
static void standardize_line(const LineMap *map, int64_t index, const double *line, double *result)
{
    const KernelCall *call = map->context;
    int64_t length = map->split.length;
    double mean = 0;
    if (call->op->kind != OP_RMS_NORM) {
        for (int64_t i = 0; i < length; i++)
            mean += line[i];
        mean /= (double)length;
    }
    double squares = 0;
    for (int64_t i = 0; i < length; i++)
        squares += (line[i] - mean) * (line[i] - mean);
    double inverse_deviation = 1 / sqrt(squares / (double)length + call->op->norm.epsilon);
    for (int64_t i = 0; i < length; i++)
        result[i] = (line[i] - mean) * inverse_deviation;
    if (call_output(call, LAYER_NORM_OUT_MEAN))
        tensor_set_float(&call->outputs[LAYER_NORM_OUT_MEAN], index, mean);
    if (call_output(call, LAYER_NORM_OUT_INVERSE_DEVIATION))
        tensor_set_float(&call->outputs[LAYER_NORM_OUT_INVERSE_DEVIATION], index, inverse_deviation);
}

/* What the scale and the bias do to the standardized output. */
static const OpKind affine_steps[] = {[NORM_SCALE] = OP_MUL, [NORM_BIAS] = OP_ADD};

Status run_layer_norm(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int axis = axis_index(call->op->norm.axis, output->rank);
    AxisSplit split = {tensor_span(output, 0, axis), tensor_span(output, axis, output->rank), 1};
    normalize_lines(call, split, standardize_line);
    bool is_flat = call->op->norm.flat_weights;
    Tensor rows = is_flat ? reshaped(output, (int64_t[]){split.outer, split.length}, 2) : *output;
    for (int operand = NORM_SCALE; operand <= NORM_BIAS; operand++) {
        const Tensor *weights = call_input(call, operand);
        if (weights)
            combine(call, affine_steps[operand], rows, is_flat ? along_axis(weights, 0) : *weights, &rows);
    }
    return STATUS_OK;
}

/* InstanceNormalization has a group for each channel. */
Status run_group_norm(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int64_t batch = output->dims[0];
    int64_t sample_size = tensor_span(output, 1, output->rank);
    int64_t groups = call->op->kind == OP_GROUP_NORM ? call->op->norm.num_groups : output->dims[1];
    normalize_lines(call, (AxisSplit){batch * groups, sample_size / groups, 1}, standardize_line);
    for (int operand = NORM_SCALE; operand <= NORM_BIAS; operand++) {
        if (!call_input(call, operand))
            continue;
        int64_t count = tensor_count(&call->inputs[operand]);
        Tensor parts = reshaped(output, (int64_t[]){batch, count, sample_size / count}, 3);
        combine(call, affine_steps[operand], parts, along_axis(&call->inputs[operand], 1), &parts);
    }
    return STATUS_OK;
}

/* The operands are x, its channel's mean, and the factor that its scale and variance make. */
static void center_and_scale(const void *context, Block *operands, int64_t count)
{
    (void)context;
    for (int64_t i = 0; i < count; i++)
        operands[0].reals[i] = (operands[0].reals[i] - operands[1].reals[i]) * operands[2].reals[i];
}

Status run_batch_norm(const KernelCall *call)
{
    const Tensor *inputs = call->inputs;
    int64_t channels = tensor_count(&inputs[NORM_SCALE]);
    Tensor factors = scratch_tensor(call, DTYPE_F64, &channels, 1);
    for (int64_t i = 0; i < channels; i++) {
        double deviation = sqrt(tensor_get_float(&inputs[NORM_VARIANCE], i) + call->op->norm.epsilon);
        tensor_set_float(&factors, i, tensor_get_float(&inputs[NORM_SCALE], i) / deviation);
    }
    int64_t batch = inputs[NORM_X].dims[0];
    int64_t dims[] = {batch, channels, tensor_count(&inputs[NORM_X]) / batch / channels};
    Tensor operands[] = {reshaped(&inputs[NORM_X], dims, 3), along_axis(&inputs[NORM_MEAN], 1),
                         along_axis(&factors, 1)};
    Tensor output = reshaped(&call->outputs[0], dims, 3);
    map_blocks(call, (BlockMap){NULL, operands, 3, &output, LANE_REAL, center_and_scale});
    combine(call, OP_ADD, output, along_axis(&inputs[NORM_BIAS], 1), &output);
    return STATUS_OK;
}

static void lp_norm_line(const LineMap *map, int64_t index, const double *line, double *result)
{
    (void)index;
    const KernelCall *call = map->context;
    bool euclidean = call->op->norm.p == 2;
    double total = 0;
    for (int64_t i = 0; i < map->split.length; i++)
        total += euclidean ? line[i] * line[i] : fabs(line[i]);
    double norm = euclidean ? sqrt(total) : total;
    for (int64_t i = 0; i < map->split.length; i++)
        result[i] = norm == 0 ? 0 : line[i] / norm;
}

Status run_lp_norm(const KernelCall *call)
{
    normalize_lines(call, split_at_axis(&call->inputs[0], call->op->norm.axis), lp_norm_line);
    return STATUS_OK;
}

static void lrn_line(const LineMap *map, int64_t index, const double *line, double *result)
{
    (void)index;
    const LrnParams *params = &((const KernelCall *)map->context)->op->lrn;
    for (int64_t channel = 0; channel < map->split.length; channel++) {
        int64_t last = smaller(channel + params->size / 2, map->split.length - 1);
        double squares = 0;
        for (int64_t i = larger(channel - (params->size - 1) / 2, 0); i <= last; i++)
            squares += line[i] * line[i];
        result[channel] =
            line[channel] / pow(params->bias + params->alpha / (double)params->size * squares, params->beta);
    }
}

Status run_lrn(const KernelCall *call)
{
    normalize_lines(call, split_at_axis(&call->inputs[0], 1), lrn_line);
    return STATUS_OK;
}
