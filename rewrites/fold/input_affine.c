/* A constant shift or scale in front of a Conv, folded into its bias or its weights. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/fold/scaled_weights.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/scaling.h"

/* A large shift, such as a mean that is taken off, would cancel against the products and leave their errors. */
#define LARGEST_SHIFT 8.0

typedef struct Shift {
    Value *x;
    const Tensor *amounts; /* one, or one for each channel */
    double sign;
} Shift;

static bool read_shift(Rewriter *rw, const Node *node, int64_t channels, Shift *shift)
{
    if (!node || (node->op.kind != OP_ADD && node->op.kind != OP_SUB))
        return false;
    int index = node->op.kind == OP_SUB || node_input(node, 1)->constant ? 1 : 0;
    *shift = (Shift){node_input(node, 1 - index), node_input(node, index)->constant, node->op.kind == OP_SUB ? -1 : 1};
    Shape shape;
    if (!shift->amounts || !have_same_shape(rw, shift->x, node->outputs[0]) ||
        !aligned_operand_shape(rw, node, index, &shape) || shape.rank < 2)
        return false;
    int64_t count = tensor_count(shift->amounts);
    if (count != 1 && (count != channels || !dim_is(shape.dims[1], channels)))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(tensor_get_float(shift->amounts, i)) <= LARGEST_SHIFT))
            return false;
    return true;
}

static bool may_pad(const Window *window)
{
    for (int i = 0; i < window->pads.count; i++)
        if (window->pads.items[i] != 0)
            return true;
    return window->auto_pad == AUTO_PAD_SAME_UPPER || window->auto_pad == AUTO_PAD_SAME_LOWER;
}

/* What the Conv makes of the shift alone, in one channel of its result. */
static double shift_response(const Shift *shift, const Tensor *weights, int64_t groups, int64_t channel)
{
    int64_t group = channel / (weights->dims[0] / groups);
    int64_t taps = tensor_span(weights, 2, weights->rank);
    bool is_uniform = tensor_count(shift->amounts) == 1;
    int64_t next = channel * weights->dims[1] * taps;
    double sum = 0;
    for (int64_t i = 0; i < weights->dims[1]; i++) {
        double amount = tensor_get_float(shift->amounts, is_uniform ? 0 : group * weights->dims[1] + i);
        for (int64_t tap = 0; tap < taps; tap++)
            sum += amount * tensor_get_float(weights, next++);
    }
    return shift->sign * sum;
}

static Outcome fuse_input_bias(Rewriter *rw, Node *root)
{
    const Tensor *weights = node_input(root, CONV_WEIGHTS)->constant;
    const Value *old_bias = node_input(root, CONV_BIAS);
    int64_t groups = root->op.conv.group;
    Shift shift;
    if (!weights || weights->dtype != DTYPE_F32 || weights->rank < 3 || tensor_count(weights) == 0 || groups < 1 ||
        weights->dims[0] % groups != 0 ||
        !read_shift(rw, sole_producer(node_input(root, CONV_X)), weights->dims[1] * groups, &shift))
        return OUTCOME_DECLINED;
    if (old_bias && (!old_bias->constant || tensor_count(old_bias->constant) != weights->dims[0]))
        return OUTCOME_DECLINED;
    if (may_pad(&root->op.conv.window))
        return decline(rw, "the padding is not shifted");

    Tensor bias = tensor_allocate(rewriter_scratch(rw), weights->dtype, weights->dims, 1);
    for (int64_t channel = 0; channel < weights->dims[0]; channel++) {
        double own = old_bias ? tensor_get_float(old_bias->constant, channel) : 0;
        tensor_set_float(&bias, channel, own + shift_response(&shift, weights, groups, channel));
        if (!isfinite(tensor_get_float(&bias, channel)))
            return decline(rw, "the new bias would not be finite");
    }
    return replace_with_node(rw, root, &root->op,
                             OPERANDS(shift.x, node_input(root, CONV_WEIGHTS), draft_copied_constant(rw, &bias)));
}

const Rule rule_fuse_input_bias = {
    .name = "fuse-input-bias",
    .summary = "Folds a constant shift into the bias of the unpadded Conv after it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_CONV},
    .apply = fuse_input_bias,
};

static Outcome fuse_input_scale(Rewriter *rw, Node *root)
{
    const Node *product = sole_producer(node_input(root, CONV_X));
    const Value *weights = node_input(root, CONV_WEIGHTS);
    Scaling scaling;
    Shape factors;
    if (!read_scaling(product, &scaling) || !is_float_constant(weights) || tensor_count(weights->constant) == 0 ||
        !have_same_shape(rw, scaling.x, product->outputs[0]) ||
        !aligned_operand_shape(rw, product, scaling.factor_index, &factors))
        return OUTCOME_DECLINED;
    const Tensor *kernel = weights->constant;
    if (!has_shape(root->outputs[0]) || kernel->rank < 3 || root->op.conv.group < 1)
        return OUTCOME_DECLINED;
    int64_t channels = kernel->dims[1] * root->op.conv.group;
    int64_t count = tensor_count(scaling.factors);
    if (count != 1 && (count != channels || !dim_is(factors.dims[1], channels)))
        return decline(rw, "the scale varies along another axis than the channels");

    double *scale = ARENA_ARRAY(rewriter_scratch(rw), double, channels);
    for (int64_t c = 0; c < channels; c++)
        scale[c] = scaling_factor(&scaling, count == 1 ? 0 : c);
    WeightLayout layout = {kernel->dims[0] / root->op.conv.group, kernel->dims[1],
                           tensor_span(kernel, 2, kernel->rank)};
    Value **operands = copy_operands(rw, root, 0);
    operands[CONV_X] = scaling.x;
    operands[CONV_WEIGHTS] =
        draft_scaled_weights(rw, weights, layout, scale, ARENA_ARRAY(rewriter_scratch(rw), Rounding, channels));
    return operands[CONV_WEIGHTS] ? replace_with_node(rw, root, &root->op, operands, root->input_count)
                                  : OUTCOME_DECLINED;
}

const Rule rule_fuse_input_scale = {
    .name = "fuse-input-scale",
    .summary = "Folds a constant scale into the weights of the Conv after it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_CONV},
    .apply = fuse_input_scale,
};
