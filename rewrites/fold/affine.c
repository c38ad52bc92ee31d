/* A constant scale and shift for each channel, folded into the weights of the linear operator before it. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/fold/scaled_weights.h"
#include "rewrites/shared/match.h"

/* Products, convolutions and normalizations all have these in one place. */
enum {
    LINEAR_WEIGHTS = CONV_WEIGHTS,
    LINEAR_BIAS = CONV_BIAS
};

/* An operator whose result is linear in its constant weights, and the bias that is added to it. */
typedef struct Linear {
    Node *node;
    const Value *bias;  /* or NULL */
    double bias_factor; /* Gemm's beta */
    Node *bias_node;    /* the Add that brings the bias, when the operator does not */
    int rank, channel_axis;
    int64_t channels;
} Linear;

/* y = x * scale + shift */
typedef struct Affine {
    double *scale, *shift;
    double *spread; /* the usual size of y, where a BatchNormalization tells it; else NULL */
} Affine;

static bool read_operator(Rewriter *rw, Node *node, Linear *linear)
{
    if (!node || !is_float_constant(node_input(node, LINEAR_WEIGHTS)) || !has_shape(node->outputs[0]))
        return false;
    *linear = (Linear){.node = node, .bias = node_input(node, LINEAR_BIAS), .bias_factor = 1, .channel_axis = 1};
    linear->rank = node->outputs[0]->meta.rank;
    switch (node->op.kind) {
    case OP_CONV:
    case OP_CONV_TRANSPOSE:
    case OP_BATCH_NORM:
    case OP_INSTANCE_NORM:
        break;
    case OP_GEMM:
        linear->bias_factor = node->op.matmul.beta;
        break;
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        linear->channel_axis = linear->rank - 1;
        if (node_input(node, LINEAR_WEIGHTS)->constant->rank != 1 ||
            (node->op.norm.axis != -1 && node->op.norm.axis != linear->channel_axis))
            return false;
        break;
    case OP_MATMUL:
        linear->channel_axis = node_input(node, LINEAR_WEIGHTS)->constant->rank == 2 ? linear->rank - 1 : linear->rank;
        break;
    default:
        return false;
    }
    if (linear->channel_axis < 0 || linear->channel_axis >= linear->rank ||
        (linear->bias && !is_float_constant(linear->bias)))
        return false;
    Dim channels = shape_of(rw, node->outputs[0]).dims[linear->channel_axis];
    int64_t weight_count = tensor_count(node_input(node, LINEAR_WEIGHTS)->constant);
    linear->channels = channels.offset;
    if (!dim_is_constant(channels) || channels.offset < 1 || weight_count == 0 || weight_count % channels.offset != 0)
        return false;
    const Tensor *bias = linear->bias ? linear->bias->constant : NULL;
    return !bias || tensor_count(bias) == 1 ||
           (tensor_count(bias) == linear->channels && bias->dims[bias->rank - 1] == linear->channels);
}

/* The index of the operand of a binary |node| that is a constant with one element, or one for each channel, while the
 * other has the shape of the result; -1 if there is none. */
static int channel_operand(Rewriter *rw, const Node *node, const Linear *linear)
{
    for (int i = 1; node->input_count == 2 && i >= 0; i--) {
        Shape shape;
        if (!is_float_constant(node_input(node, i)) || !aligned_operand_shape(rw, node, i, &shape) ||
            shape.rank != linear->rank)
            continue;
        int64_t count = tensor_count(node_input(node, i)->constant);
        if (count == 1 || (count == linear->channels && dim_is(shape.dims[linear->channel_axis], count)))
            return i;
    }
    return -1;
}

static bool read_linear(Rewriter *rw, const Value *value, Linear *linear)
{
    Node *node = sole_producer(value);
    if (!node || node->op.kind != OP_ADD)
        return read_operator(rw, node, linear);
    int data = is_float_constant(node_input(node, 0)) ? 1 : 0;
    if (!read_operator(rw, sole_producer(node_input(node, data)), linear) || linear->bias ||
        channel_operand(rw, node, linear) != 1 - data)
        return false;
    linear->bias = node_input(node, 1 - data);
    linear->bias_factor = 1;
    linear->bias_node = node;
    return true;
}

static double channel_value(const Value *constant, int64_t channel)
{
    return tensor_get_float(constant->constant, tensor_count(constant->constant) == 1 ? 0 : channel);
}

static bool read_batch_norm(Arena *scratch, const Node *node, const Linear *linear, Affine *affine)
{
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++)
        if (!is_float_constant(node_input(node, i)) || tensor_count(node_input(node, i)->constant) != linear->channels)
            return false;
    affine->spread = ARENA_ARRAY(scratch, double, linear->channels);
    for (int64_t c = 0; c < linear->channels; c++) {
        double scale = channel_value(node_input(node, NORM_SCALE), c);
        double bias = channel_value(node_input(node, NORM_BIAS), c);
        double mean = channel_value(node_input(node, NORM_MEAN), c);
        double variance = channel_value(node_input(node, NORM_VARIANCE), c);
        affine->spread[c] = fabs(scale) + fabs(bias);
        affine->scale[c] = scale / sqrt(variance + node->op.norm.epsilon);
        affine->shift[c] = bias - mean * affine->scale[c];
    }
    return linear->channel_axis == 1;
}

static bool read_arithmetic(Rewriter *rw, const Node *node, int data, const Linear *linear, Affine *affine)
{
    OpKind kind = node->op.kind;
    if (channel_operand(rw, node, linear) != 1 - data || (kind == OP_DIV && data == 1))
        return false;
    for (int64_t c = 0; c < linear->channels; c++) {
        double operand = channel_value(node_input(node, 1 - data), c);
        if (kind == OP_MUL || kind == OP_DIV) {
            affine->scale[c] = kind == OP_MUL ? operand : 1 / operand;
        } else {
            affine->scale[c] = kind == OP_SUB && data == 1 ? -1 : 1;
            affine->shift[c] = kind == OP_SUB && data == 0 ? -operand : operand;
        }
    }
    return true;
}

static bool read_affine(Rewriter *rw, const Node *node, int data, const Linear *linear, Affine *affine)
{
    affine->spread = NULL;
    affine->scale = ARENA_ARRAY(rewriter_scratch(rw), double, linear->channels);
    affine->shift = ARENA_ARRAY(rewriter_scratch(rw), double, linear->channels);
    if (node->op.kind == OP_BATCH_NORM)
        return read_batch_norm(rewriter_scratch(rw), node, linear, affine);
    if (node->op.kind != OP_SCALE)
        return read_arithmetic(rw, node, data, linear, affine);
    ScaleParams scale = node->op.scale;
    for (int64_t c = 0; c < linear->channels; c++) {
        affine->scale[c] = scale.factor;
        affine->shift[c] = scale.bias_first ? scale.bias * scale.factor : scale.bias;
    }
    return node->input_count == 1;
}

static bool all_equal(const double *values, int64_t count, double number)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] != number)
            return false;
    return true;
}

static WeightLayout weight_layout(const Linear *linear, const Tensor *weights)
{
    const Op *op = &linear->node->op;
    if (op->kind == OP_CONV_TRANSPOSE)
        return (WeightLayout){weights->dims[0] / op->conv.group, weights->dims[1],
                              tensor_span(weights, 2, weights->rank)};
    bool channels_last = (op->kind == OP_GEMM || op->kind == OP_MATMUL) && !op->matmul.transpose_b;
    if (channels_last)
        return (WeightLayout){weights->dims[0], linear->channels, 1};
    return (WeightLayout){1, linear->channels, tensor_count(weights) / linear->channels};
}

static double stored_as(DType dtype, double value)
{
    double storage = 0;
    Tensor scalar = {.dtype = dtype, .data = &storage};
    tensor_set_float(&scalar, 0, value);
    return tensor_get_float(&scalar, 0);
}

/* A bias far above a channel's results cancels against the products, and leaves the rounding errors of both. Without a
 * BatchNormalization, only the weights hint at the size of those results, which matters in half precision. */
static bool may_cancel(const Linear *linear, const Affine *affine, const Rounding *roundings)
{
    enum {
        LARGEST_HALF_BIAS = 4, /* times the results */
        LARGEST_BIAS = 1024,
    };
    DType dtype = node_input(linear->node, LINEAR_WEIGHTS)->constant->dtype;
    for (int64_t c = 0; c < linear->channels && (affine->spread || is_half(dtype)); c++) {
        double bias = affine->shift[c];
        double results = affine->spread ? affine->spread[c] : roundings[c].magnitude;
        bool is_exact = roundings[c].error == 0 && stored_as(dtype, bias) == bias;
        if (!is_exact && fabs(bias) > results * (is_half(dtype) ? LARGEST_HALF_BIAS : LARGEST_BIAS))
            return true;
    }
    return false;
}

/* With |for_add|, the bias has the shape that an Add needs. */
static Value *draft_bias(Rewriter *rw, const Linear *linear, const double *values, bool for_add)
{
    Tensor bias = {
        .dtype = node_input(linear->node, LINEAR_WEIGHTS)->constant->dtype, .rank = 1, .dims = {linear->channels}};
    if (for_add && linear->channel_axis != linear->rank - 1) {
        bias.rank = linear->rank;
        for (int i = 0; i < bias.rank; i++)
            bias.dims[i] = i == linear->channel_axis ? linear->channels : 1;
    }
    bias.data = arena_buffer(rewriter_scratch(rw), tensor_bytes(&bias));
    for (int64_t c = 0; c < linear->channels; c++) {
        tensor_set_float(&bias, c, values[c]);
        if (!isfinite(tensor_get_float(&bias, c)))
            return NULL;
    }
    return draft_copied_constant(rw, &bias);
}

static bool takes_bias(const Node *node)
{
    return node->op.kind != OP_MATMUL && node->op.kind != OP_RMS_NORM;
}

static Outcome replace_with_fused(Rewriter *rw, const Node *root, const Linear *linear, const Affine *affine)
{
    Node *node = linear->node;
    for (int64_t c = 0; linear->bias && c < linear->channels; c++)
        affine->shift[c] += channel_value(linear->bias, c) * linear->bias_factor * affine->scale[c];
    bool needs_bias = node_input(node, LINEAR_BIAS) || !all_equal(affine->shift, linear->channels, 0);
    bool may_add = linear->bias_node || root->op.kind == OP_BATCH_NORM;

    Op op = node->op;
    if (op.kind == OP_GEMM)
        op.matmul.beta = 1;
    Value **operands = copy_operands(rw, node, 1);
    int count = node->input_count > LINEAR_BIAS + 1 ? node->input_count : LINEAR_BIAS + needs_bias;
    if (needs_bias)
        operands[LINEAR_BIAS] = draft_bias(rw, linear, affine->shift, false);
    if (needs_bias && !operands[LINEAR_BIAS])
        return decline(rw, "the new bias would not be finite");
    bool needs_add =
        needs_bias && !node_input(node, LINEAR_BIAS) && (!takes_bias(node) || !can_spell(rw, &op, operands, count));
    if (needs_add && !may_add)
        return OUTCOME_DECLINED;

    Rounding *roundings = ARENA_ARRAY(rewriter_scratch(rw), Rounding, linear->channels);
    const Tensor *weights = operands[LINEAR_WEIGHTS]->constant;
    if (!all_equal(affine->scale, linear->channels, 1))
        operands[LINEAR_WEIGHTS] = draft_scaled_weights(rw, operands[LINEAR_WEIGHTS], weight_layout(linear, weights),
                                                        affine->scale, roundings);
    if (!operands[LINEAR_WEIGHTS])
        return decline(rw, "the new weights would not fit their type, or would pass the growth budget");
    if (may_cancel(linear, affine, roundings))
        return decline(rw, "the new bias would cancel against the products");
    Value *y = draft_successor(rw, &op, operands, needs_add ? 2 : count, node);
    if (needs_add)
        y = draft(rw, &(Op){.kind = OP_ADD}, OPERANDS(y, draft_bias(rw, linear, affine->shift, true)));
    return replace_if_cheaper(rw, y);
}

/* A quick answer for the Add after each MatMul of a transformer, which is as fused as it can be. */
static bool is_own_bias(const Node *root, int data, const Linear *linear)
{
    const Value *addend = node_input(root, 1 - data);
    return root->op.kind == OP_ADD && !takes_bias(linear->node) && !linear->bias && is_float_constant(addend) &&
           tensor_count(addend->constant) > 0 && tensor_get_float(addend->constant, 0) != 0;
}

static Outcome fuse_affine(Rewriter *rw, Node *root)
{
    int data = node_has_trait(root, OP_BROADCASTING) && is_float_constant(node_input(root, 0)) ? 1 : 0;
    Linear linear;
    Affine affine;
    if (!only_first_output_is_read(root) || !read_linear(rw, node_input(root, data), &linear))
        return OUTCOME_DECLINED;
    if (is_own_bias(root, data, &linear) || !read_affine(rw, root, data, &linear, &affine))
        return OUTCOME_DECLINED;
    return replace_with_fused(rw, root, &linear, &affine);
}

const Rule rule_fuse_affine = {
    .name = "fuse-affine",
    .summary = "Folds a BatchNormalization, or a constant scale or bias, into the weights of the operator before it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_BATCH_NORM, OP_MUL, OP_DIV, OP_ADD, OP_SUB, OP_SCALE},
    .apply = fuse_affine,
};
