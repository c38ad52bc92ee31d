/* Elementwise operators and reductions. */
#include <math.h>
#include <string.h>

#include "formats/paddle/decode/decoder.h"

/* An attribute's names, and its value when absent. */
typedef struct FloatAttribute {
    const char *names;
    float usual;
} FloatAttribute;

typedef struct Activation {
    OpKind kind;
    FloatAttribute alpha, beta;
    FloatAttribute fixed[3]; /* the canonical operator has only the usual value */
} Activation;

static const Activation activations[] = {
    {OP_HARD_SIGMOID, {"slope", 0.2F}, {"offset", 0.5F}},
    {OP_LEAKY_RELU, {"alpha negative_slope", 0.02F}},
    {OP_THRESHOLDED_RELU, {"threshold", 1}, .fixed = {{"value", 0}}},
    {OP_ELU, {"alpha", 1}},
    {OP_SWISH, {"", 1}, .fixed = {{"beta", 1}}},
    {OP_HARD_SWISH, .fixed = {{"threshold", 6}, {"scale", 6}, {"offset", 3}}},
    {OP_MISH, .fixed = {{"threshold lambda", 20}}},
    {OP_SOFTPLUS, .fixed = {{"beta", 1}, {"threshold", 20}}},
};

static float read_float(const Decoder *decoder, FloatAttribute attribute)
{
    return (float)attribute_float(decoder->record, attribute.names, attribute.usual);
}

bool decode_activation(Decoder *decoder)
{
    const Activation *row = activations;
    while (row->kind != decoder->op.kind)
        row++;
    decoder->op.activation = (ActivationParams){read_float(decoder, row->alpha), read_float(decoder, row->beta)};
    for (size_t i = 0; i < COUNT_OF(row->fixed); i++)
        if (read_float(decoder, row->fixed[i]) != row->fixed[i].usual)
            return false;
    return true;
}

bool decode_cast(Decoder *decoder)
{
    decoder->op = op_cast(dtype_of_code(attribute_int(decoder->record, "out_dtype dtype", -1)));
    return decoder->op.cast.to == output_dtype(decoder);
}

bool decode_gelu(Decoder *decoder)
{
    if (attribute_int(decoder->record, "approximate", false))
        decoder->op.kind = OP_GELU_TANH;
    return true;
}

bool decode_same_type(Decoder *decoder)
{
    return type_of(decoder->inputs[0])->dtype == output_dtype(decoder);
}

bool decode_scale(Decoder *decoder)
{
    decoder->op = op_scale(1, attribute_float(decoder->record, "bias", 0));
    decoder->op.scale.bias_first = !attribute_int(decoder->record, "bias_after_scale", true);
    return take_float(decoder, "ScaleTensor", "scale", &decoder->op.scale.factor);
}

bool decode_increment(Decoder *decoder)
{
    decoder->op = op_scale(1, attribute_float(decoder->record, "step value", 1));
    return true;
}

static bool clip_between(Decoder *decoder, double low, double high)
{
    DType dtype = output_dtype(decoder);
    if (dtype_is_integer(dtype) && (low < (double)dtype_lowest(dtype) || high > (double)dtype_highest(dtype)))
        return false;
    decoder->inputs[CLIP_MIN] = literal_number(decoder->e, dtype, low);
    decoder->inputs[CLIP_MAX] = literal_number(decoder->e, dtype, high);
    return true;
}

bool decode_clip(Decoder *decoder)
{
    double low = -INFINITY;
    double high = INFINITY;
    return take_float(decoder, "Min", "min", &low) && take_float(decoder, "Max", "max", &high) &&
           clip_between(decoder, low, high);
}

bool decode_relu6(Decoder *decoder)
{
    return attribute_float(decoder->record, "threshold", 6) == 6 && clip_between(decoder, 0, 6);
}

bool decode_binary(Decoder *decoder)
{
    int64_t axis = attribute_int(decoder->record, "axis", -1);
    if (axis >= 0)
        decoder->op.broadcast = (BroadcastParams){.anchored = true, .axis = axis};
    return axis >= -1;
}

bool decode_power(Decoder *decoder)
{
    double exponent = 1;
    if (!take_float(decoder, "FactorTensor", "factor y", &exponent))
        return false;
    decoder->inputs[POW_EXPONENT] = literal_number(decoder->e, output_dtype(decoder), exponent);
    return dtype_is_float(output_dtype(decoder));
}

/* Paddle takes the slopes in their order, whatever their shape. Broadcasting does so if they lie along the channels. */
bool decode_prelu(Decoder *decoder)
{
    const char *mode = attribute_text(decoder->record, "mode", "all");
    const Declared *slopes = type_of(decoder->inputs[BINARY_B]);
    int rank = type_of(decoder->inputs[BINARY_A])->rank;
    if (!name_in(mode, "all channel") || slopes->rank > rank)
        return false;
    int channel_axis = slopes->rank - 1;
    if (!strcmp(mode, "channel") && is_channels_first(decoder->record)) {
        if (slopes->rank == 1)
            decoder->op.broadcast = (BroadcastParams){.anchored = true, .axis = 1};
        else
            channel_axis = slopes->rank - rank + 1;
    }
    for (int axis = 0; axis < slopes->rank; axis++)
        if (axis != channel_axis && slopes->dims[axis].size != 1)
            return false;
    return true;
}

/* A sum widens bool and int32, and any and all take numbers too. */
bool decode_reduce(Decoder *decoder)
{
    decoder->op.reduce.keepdims = attribute_int(decoder->record, "keep_dim keepdim", false);
    if (attribute_int(decoder->record, "reduce_all", false)) {
        decoder->inputs[REDUCE_AXES] = NULL;
        if (!take_ints(decoder, "dim", "", &(IntList){0}))
            return false;
    }
    DType dtype = output_dtype(decoder);
    if (type_of(decoder->inputs[REDUCE_X])->dtype == dtype)
        return true;
    Expander *e = open_body(decoder);
    Value *converted = APPLY(e, op_cast(dtype), e->inputs[REDUCE_X]);
    e->outputs[0] = APPLY(e, decoder->op, converted, e->inputs[REDUCE_AXES]);
    return true;
}

bool decode_p_norm(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    double order = attribute_float(record, "porder", 2);
    decoder->op = (Op){order == 1 ? OP_REDUCE_L1 : OP_REDUCE_L2, .reduce = {attribute_int(record, "keepdim", false)}};
    decoder->inputs[REDUCE_AXES] = INT_VECTOR(decoder->e, attribute_int(record, "axis", -1));
    return (order == 1 || order == 2) && !attribute_int(record, "asvector", false);
}

bool decode_arg(Decoder *decoder)
{
    ArgParams *arg = &decoder->op.arg;
    arg->keepdims = attribute_int(decoder->record, "keepdims", false);
    bool flattens = attribute_int(decoder->record, "flatten", false);
    if (!take_int(decoder, "axis", "axis", &arg->axis) || (flattens && arg->keepdims))
        return false;
    if (!flattens && output_dtype(decoder) == DTYPE_I64)
        return true;
    Expander *e = open_body(decoder);
    Value *x = e->inputs[0];
    if (flattens) {
        x = APPLY(e, op_reshape(), x, INT_VECTOR(e, -1));
        arg->axis = 0;
    }
    e->outputs[0] = APPLY(e, op_cast(output_dtype(decoder)), APPLY(e, decoder->op, x));
    return true;
}

bool decode_top_k(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    int64_t k = 1;
    if (!take_int(decoder, "K", "k", &k))
        return false;
    decoder->op.top_k = (TopKParams){attribute_int(record, "axis", -1), attribute_int(record, "largest", true), true};
    decoder->inputs[TOP_K_COUNT] = INT_VECTOR(decoder->e, k);
    return attribute_int(record, "sorted", true);
}

bool decode_cumsum(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    int64_t axis = -1;
    if (!take_int(decoder, "axis", "axis", &axis))
        return false;
    decoder->op.cumulate =
        (CumulateParams){attribute_int(record, "exclusive", false), attribute_int(record, "reverse", false)};
    decoder->inputs[CUMULATE_AXIS] = literal_number(decoder->e, DTYPE_I64, (double)axis);
    return !attribute_int(record, "flatten", false) && type_of(decoder->inputs[0])->dtype == output_dtype(decoder);
}

bool decode_softmax(Decoder *decoder)
{
    decoder->op.softmax.axis = attribute_int(decoder->record, "axis", -1);
    return true;
}
