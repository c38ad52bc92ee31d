/* What ONNX Runtime's optimizers fuse, apart from attention. */
#include <string.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

#define USUAL_EPSILON 1e-12F

static bool bias_gelu(Expander *e)
{
    return give_result(e, APPLY(e, PLAIN(OP_GELU), ADD(e, e->inputs[0], e->inputs[1])));
}

static bool fast_gelu(Expander *e)
{
    return give_result(e, APPLY(e, PLAIN(OP_GELU_TANH), plus_optional(e, e->inputs[0], input_at(e, 1))));
}

static bool quick_gelu(Expander *e)
{
    Value *scaled = times_number(e, e->inputs[0], float_attribute(e, "alpha", 1.702F));
    return give_result(e, MUL(e, e->inputs[0], APPLY(e, PLAIN(OP_SIGMOID), scaled)));
}

/* Moves the first axis to before the last. */
static Value *batch_axes_first(Expander *e, Value *x)
{
    Value *first = dim_along(e, x, 0);
    Value *last = dim_along(e, x, -1);
    Value *swapped = APPLY(e, TRANSPOSE(e, 1, 0, 2), RESHAPE(e, x, first, span_between(e, x, 1, -1), last));
    return RESHAPE(e, swapped, dims_between(e, x, 1, -1), first, last);
}

static bool fused_matmul(Expander *e)
{
    Value *a = int_attribute(e, "transBatchA", 0) ? batch_axes_first(e, e->inputs[0]) : e->inputs[0];
    Value *b = int_attribute(e, "transBatchB", 0) ? batch_axes_first(e, e->inputs[1]) : e->inputs[1];
    Op product = {OP_MATMUL, .matmul = {int_attribute(e, "transA", 0) != 0, int_attribute(e, "transB", 0) != 0}};
    return give_result(e, times_number(e, APPLY(e, product, a, b), float_attribute(e, "alpha", 1)));
}

/* NULL unless |name| is an activation with that many parameters. */
static Value *activate(Expander *e, Value *x, const char *name, const double *parameters, int count)
{
    static const struct {
        OpKind kind;
        int parameter_count;
    } activations[] = {{OP_RELU, 0},     {OP_SIGMOID, 0},    {OP_TANH, 0},        {OP_SOFTPLUS, 0},
                       {OP_SOFTSIGN, 0}, {OP_HARD_SWISH, 0}, {OP_LEAKY_RELU, 1},  {OP_THRESHOLDED_RELU, 1},
                       {OP_ELU, 1},      {OP_SELU, 2},       {OP_HARD_SIGMOID, 2}};
    if (strcmp(name, "Clip") == 0 && count == 2)
        return APPLY(e, PLAIN(OP_CLIP), x, number_like(e, parameters[0], x), number_like(e, parameters[1], x));
    for (size_t i = 0; i < COUNT_OF(activations); i++) {
        if (strcmp(name, op_name(activations[i].kind)) != 0 || count != activations[i].parameter_count)
            continue;
        ActivationParams given = {count > 0 ? (float)parameters[0] : 0, count > 1 ? (float)parameters[1] : 0};
        return APPLY(e, ((Op){activations[i].kind, .activation = given}), x);
    }
    return name[0] ? NULL : x;
}

static bool fused_gemm(Expander *e)
{
    static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    double parameters[COUNT_OF(names)];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const double *given;
        if (floats_attribute(e, names[i], &given))
            parameters[count++] = *given;
    }
    Op gemm = {OP_GEMM, .matmul = {int_attribute(e, "transA", 0) != 0, int_attribute(e, "transB", 0) != 0,
                                   (float)float_attribute(e, "alpha", 1), (float)float_attribute(e, "beta", 1)}};
    Value *product = apply_op(e, gemm, e->inputs, e->input_count, 1)[0];
    Value *y = activate(e, product, text_attribute(e, "activation", ""), parameters, count);
    return y && give_result(e, y);
}

static bool fused_conv(Expander *e)
{
    enum {
        ADDEND = CONV_BIAS + 1
    };
    Op conv = {OP_CONV, .conv = {.group = 1}};
    if (!read_convolution(e, &conv.conv))
        return false;
    Value *y = APPLY(e, conv, e->inputs[CONV_X], e->inputs[CONV_WEIGHTS], input_at(e, CONV_BIAS));
    const double *parameters;
    int count = floats_attribute(e, "activation_params", &parameters);
    y = activate(e, plus_optional(e, y, input_at(e, ADDEND)), text_attribute(e, "activation", ""), parameters, count);
    return y && give_result(e, y);
}

/* Sums stay in float32 until they are normalized, since they may overflow in half precision. |addend| may be NULL. */
static Value *plus_in_floats(Expander *e, Value *sum, Value *addend)
{
    return addend ? ADD(e, sum, as_floats(e, addend)) : sum;
}

/* Normalizes the last axis of such a sum, to the type of |like|. |beta| may be NULL. */
static Value *normalize_sum(Expander *e, OpKind kind, Value *sum, Value *gamma, Value *beta, Value *like)
{
    Op norm = {kind, .norm = {.axis = -1, .epsilon = (float)float_attribute(e, "epsilon", USUAL_EPSILON)}};
    Value *operands[] = {sum, as_floats(e, gamma), beta ? as_floats(e, beta) : NULL};
    return APPLY(e, PLAIN(OP_CAST_LIKE), apply_op(e, norm, operands, beta ? 3 : 2, 1)[0], like);
}

enum {
    SKIP_X,
    SKIP_SKIP,
    SKIP_GAMMA,
    SKIP_BETA, /* the simplified operator has its bias here */
    SKIP_BIAS,
    SKIP_OUT_SUM = 3
};

static bool skip_norm(Expander *e, OpKind kind, Value *beta, Value *bias)
{
    Value *x = e->inputs[SKIP_X];
    Value *sum = plus_in_floats(e, plus_in_floats(e, as_floats(e, x), e->inputs[SKIP_SKIP]), bias);
    sum = APPLY(e, op_reshape(), sum, apply_shape(e, x)); /* x is never the one to be broadcast */
    set_output(e, SKIP_OUT_SUM, APPLY(e, PLAIN(OP_CAST_LIKE), sum, x));
    return give_result(e, normalize_sum(e, kind, sum, e->inputs[SKIP_GAMMA], beta, x));
}

static bool skip_layer_norm(Expander *e)
{
    return skip_norm(e, OP_LAYER_NORM, input_at(e, SKIP_BETA), input_at(e, SKIP_BIAS));
}

static bool skip_rms_norm(Expander *e)
{
    return skip_norm(e, OP_RMS_NORM, NULL, input_at(e, SKIP_BETA));
}

/* For each row of |mask|, how many of its elements are 1. Without a mask, zeros. */
static Value *mask_lengths(Expander *e, Value *mask, Value *batch)
{
    if (!mask)
        return APPLY(e, PLAIN(OP_CONSTANT_OF_SHAPE), batch, literal_number(e, DTYPE_I32, 0));
    Value *is_one = APPLY(e, PLAIN(OP_EQUAL), mask, number_like(e, 1, mask));
    return APPLY(e, PLAIN(OP_REDUCE_SUM), APPLY(e, op_cast(DTYPE_I32), is_one), INT_VECTOR(e, 1));
}

static bool embed_layer_norm(Expander *e)
{
    enum {
        IDS,
        SEGMENT_IDS,
        WORDS,
        POSITIONS,
        SEGMENTS,
        GAMMA,
        BETA,
        MASK,
        POSITION_IDS
    };
    enum {
        OUT_LENGTHS = 1,
        OUT_SUM
    };
    if (!input_at(e, WORDS) || !input_at(e, POSITIONS) || !input_at(e, GAMMA) || !input_at(e, BETA) ||
        !input_at(e, SEGMENT_IDS) != !input_at(e, SEGMENTS))
        return false;
    int_attribute(e, "mask_index_type", 0); /* which the CPU provider ignores */
    Op lookup = op_along(OP_GATHER, 0);
    Value *ids = e->inputs[IDS];
    Value *positions = input_at(e, POSITION_IDS) ? e->inputs[POSITION_IDS] : count_below(e, dim_along(e, ids, 1));
    Value *words = APPLY(e, lookup, e->inputs[WORDS], ids);
    Value *sum = plus_in_floats(e, as_floats(e, words), APPLY(e, lookup, e->inputs[POSITIONS], positions));
    if (e->inputs[SEGMENTS])
        sum = plus_in_floats(e, sum, APPLY(e, lookup, e->inputs[SEGMENTS], e->inputs[SEGMENT_IDS]));
    sum = APPLY(e, op_reshape(), sum, apply_shape(e, words)); /* the words are never the ones to be broadcast */
    set_output(e, OUT_LENGTHS, mask_lengths(e, input_at(e, MASK), dim_along(e, ids, 0)));
    set_output(e, OUT_SUM, APPLY(e, PLAIN(OP_CAST_LIKE), sum, e->inputs[WORDS]));
    return give_result(e, normalize_sum(e, OP_LAYER_NORM, sum, e->inputs[GAMMA], e->inputs[BETA], e->inputs[WORDS]));
}

const Expansion fused_expansions[] = {
    {"com.microsoft.BiasGelu", bias_gelu},
    {"com.microsoft.FastGelu", fast_gelu},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedConv", fused_conv, .is_lenient = true},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm, .is_lenient = true},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm, .is_lenient = true},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
    {0},
};
