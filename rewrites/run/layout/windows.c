/* Convolutions, which start a stretch of channels-last nodes, pools and normalizations over the pixels. */
#include "rewrites/run/layout/layout.h"

enum {
    MAX_WEIGHT_STEPS = 3, /* between stored weights and their reader, as a Cast or a DequantizeLinear */
    /* With fewer, most of a vector would be idle. */
    MIN_GROUP_FILTERS = 4,
    MIN_FILTERS = 8,
};

/* Whether a plan computes |value| before any run, so that it is packed only once. */
static bool is_fixed(const Value *value, int steps)
{
    if (!value || value->constant || value->fallback)
        return true;
    const Node *node = value->producer;
    if (!node || steps == 0 || node->body_count || node_has_trait(node, OP_IMPURE))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        if (!is_fixed(node_input(node, i), steps - 1))
            return false;
    }
    return true;
}

static bool is_image(const Value *value)
{
    return value->meta.rank == 3 || value->meta.rank == 4;
}

static bool gains_from_channels_last(const Layout *layout)
{
    const Node *conv = layout->node;
    const Value *x = node_input(conv, CONV_X);
    const Value *weights = node_input(conv, CONV_WEIGHTS);
    int64_t groups = conv->op.conv.group;
    if (!is_image(x) || x->meta.dtype != DTYPE_F32 || groups < 1 || meta_constant_count(&weights->meta) < 1 ||
        !is_fixed(weights, MAX_WEIGHT_STEPS))
        return false;
    bool is_transposed = conv->op.kind == OP_CONV_TRANSPOSE;
    int64_t first = weights->meta.dims[0].offset / groups;
    int64_t second = weights->meta.dims[1].offset;
    int64_t group_filters = is_transposed ? second : first;
    if (groups == 1)
        return group_filters >= MIN_FILTERS || layout_source(layout, x);
    if (first == 1 && second == 1 && !is_transposed)
        return groups >= MIN_FILTERS;
    return group_filters >= MIN_GROUP_FILTERS;
}

void carry_windows(Layout *layout)
{
    const Node *node = layout->node;
    Op op = node->op;
    const Meta *x = &node_input(node, 0)->meta;
    if (op.kind == OP_INSTANCE_NORM && x->rank > 2 && dim_is_constant(x->dims[1]) && x->dims[1].offset > 0) {
        op.kind = OP_GROUP_NORM;
        op.norm.num_groups = x->dims[1].offset;
    }
    op.kind = channels_last_kind(op.kind);
    if (op.kind == OP_OPAQUE || node_output(node, POOL_OUT_INDICES))
        return;
    bool is_conv = node_has_trait(node, OP_CONTRACTS);
    if (is_conv ? gains_from_channels_last(layout) : layout_source(layout, node_input(node, 0)) != NULL)
        layout_replace(layout, 0, layout_apply(layout, op, layout_operands(layout, 0), node->input_count));
}
