/* The normalizations that take their statistics from the input. */
#include <math.h>

#include "kernels/cpu/fast/kernels.h"

typedef struct NormWork {
    const Simd *simd;
    const KernelCall *call;
    int64_t length; /* of the stretch that shares its statistics */
} NormWork;

static const float one = 1, negative_zero = -0.0F; /* neutral in a product and in a sum */

static Normalization measure(const NormWork *work, const float *x)
{
    const Op *op = work->call->op;
    float mean = op->kind == OP_RMS_NORM ? 0 : (float)(work->simd->sum(x, work->length) / (double)work->length);
    double variance = work->simd->sum_squared_distances(x, work->length, mean) / (double)work->length;
    return (Normalization){
        .mean = mean,
        .factor = (float)(1 / sqrt(variance + op->norm.epsilon)),
        .scale = {&one},
        .bias = {&negative_zero},
    };
}

static void normalize_layers(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const NormWork *work = context;
    const KernelCall *call = work->call;
    const Tensor *scale = call_input(call, NORM_SCALE);
    const Tensor *bias = call_input(call, NORM_BIAS);
    for (int64_t row = begin; row < end; row++) {
        const float *x = (const float *)call->inputs[NORM_X].data + row * work->length;
        Normalization how = measure(work, x);
        if (scale)
            how.scale = (Matrix){scale->data, 0, 1};
        if (bias)
            how.bias = (Matrix){bias->data, 0, 1};
        work->simd->normalize(&how, x, (float *)call->outputs[0].data + row * work->length, work->length);
        if (call_output(call, LAYER_NORM_OUT_MEAN))
            tensor_set_float(&call->outputs[LAYER_NORM_OUT_MEAN], row, how.mean);
        if (call_output(call, LAYER_NORM_OUT_INVERSE_DEVIATION))
            tensor_set_float(&call->outputs[LAYER_NORM_OUT_INVERSE_DEVIATION], row, how.factor);
    }
}

/* The scale and the bias must have an element for each normalized one, and no others. */
static bool accepts_layer_norm(const KernelCall *call)
{
    const Tensor *x = &call->inputs[NORM_X];
    int axis = axis_index(call->op->norm.axis, x->rank);
    for (int i = NORM_SCALE; i < call->input_count; i++) {
        const Tensor *weights = call_input(call, i);
        if (!weights)
            continue;
        int leading = (int)larger(weights->rank - (x->rank - axis), 0);
        if (tensor_span(weights, 0, leading) != 1 || tensor_count(weights) != tensor_span(x, axis, x->rank))
            return false;
    }
    return true;
}

static void run_layer_norm(const Simd *simd, const KernelCall *call)
{
    const Tensor *x = &call->inputs[NORM_X];
    NormWork work = {simd, call, tensor_span(x, axis_index(call->op->norm.axis, x->rank), x->rank)};
    parallel_ranges(call->threads, tensor_count(x) / work.length, work.length, normalize_layers, &work);
}

const FastKernel fast_layer_norm = {.accepts = accepts_layer_norm, .run = run_layer_norm};

static void normalize_groups(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const NormWork *work = context;
    const KernelCall *call = work->call;
    const float *x = call->inputs[NORM_X].data;
    int64_t channels = call->inputs[NORM_X].dims[1];
    int64_t pixels = tensor_span(&call->inputs[NORM_X], 2, call->inputs[NORM_X].rank);
    for (int64_t group = begin; group < end; group++) {
        Normalization how = measure(work, x + group * work->length);
        for (int64_t at = group * work->length; at < (group + 1) * work->length; at += pixels) {
            int64_t channel = at / pixels % channels;
            how.scale.data = channel_weight(&call->inputs[NORM_SCALE], channel, channels);
            how.bias.data = channel_weight(&call->inputs[NORM_BIAS], channel, channels);
            work->simd->normalize(&how, x + at, (float *)call->outputs[0].data + at, pixels);
        }
    }
}

static void run_group_norm(const Simd *simd, const KernelCall *call)
{
    const Tensor *x = &call->inputs[NORM_X];
    int64_t groups = x->dims[0] * (call->op->kind == OP_GROUP_NORM ? call->op->norm.num_groups : x->dims[1]);
    NormWork work = {simd, call, tensor_count(x) / groups};
    parallel_ranges(call->threads, groups, work.length, normalize_groups, &work);
}

const FastKernel fast_group_norm = {.run = run_group_norm};
