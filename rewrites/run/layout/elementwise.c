/* Operators that treat each element by itself, perhaps with a parameter for each channel. */
#include "rewrites/run/layout/layout.h"

static bool has_source_of_rank(const Layout *layout, int rank)
{
    for (int i = 0; i < layout->node->input_count; i++) {
        const Value *operand = node_input(layout->node, i);
        if (layout_source(layout, operand) && operand->meta.rank == rank)
            return true;
    }
    return false;
}

/* |operand| with the rank of the result, and its channels last. */
static Value *broadcast_twin(Layout *layout, Value *operand, int rank)
{
    const BroadcastParams *params = &layout->node->op.broadcast;
    int missing = operand ? rank - operand->meta.rank : 0;
    if (!operand || (missing && meta_constant_count(&operand->meta) == 1))
        return operand;
    int leading = params->anchored && missing ? axis_index(params->axis, rank) : missing;
    operand = layout_unsqueeze(layout, operand, 0, leading);
    return layout_twin(layout, layout_unsqueeze(layout, operand, rank - (missing - leading), missing - leading));
}

static bool anchors_fit(const Node *node, int rank)
{
    for (int i = 0; i < node->input_count && node->op.broadcast.anchored; i++) {
        const Value *operand = node_input(node, i);
        int first = axis_index(node->op.broadcast.axis, rank);
        if (operand && operand->meta.rank < rank && (first < 0 || first + operand->meta.rank > rank))
            return false;
    }
    return true;
}

static void carry_broadcasting(Layout *layout)
{
    const Node *node = layout->node;
    int rank = node->outputs[0]->meta.rank;
    if (!has_source_of_rank(layout, rank) || !anchors_fit(node, rank))
        return;
    Value **inputs = ARENA_ARRAY(layout->s->scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = broadcast_twin(layout, node_input(node, i), rank);
    Op op = node->op;
    op.broadcast = (BroadcastParams){0};
    layout_remake(layout, &op, inputs, node->input_count);
}

static bool has_float_channel_vectors(const Node *node)
{
    const Meta *x = &node_input(node, NORM_X)->meta;
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        const Value *vector = node_input(node, i);
        if (!vector || vector->meta.dtype != DTYPE_F32 || vector->meta.rank != 1 ||
            !dim_is(x->dims[1], meta_constant_count(&vector->meta)) || dim_is(x->dims[1], 1))
            return false;
    }
    return x->dtype == DTYPE_F32;
}

/* As the steps of its kernel, which a plan can then fuse into the convolution before them. */
static void carry_batch_norm(Layout *layout)
{
    if (!has_float_channel_vectors(layout->node))
        return;
    Value **in = layout_operands(layout, 0);
    Value *epsilon = add_number(layout->s, DTYPE_F32, layout->node->op.norm.epsilon);
    Value *spread = LAYOUT_APPLY(layout, (Op){OP_ADD}, in[NORM_VARIANCE], epsilon);
    Value *factor = LAYOUT_APPLY(layout, (Op){OP_DIV}, in[NORM_SCALE], LAYOUT_APPLY(layout, (Op){OP_SQRT}, spread));
    Value *centered = LAYOUT_APPLY(layout, (Op){OP_SUB}, in[NORM_X], in[NORM_MEAN]);
    Value *scaled = LAYOUT_APPLY(layout, (Op){OP_MUL}, centered, factor);
    layout_replace(layout, 0, LAYOUT_APPLY(layout, (Op){OP_ADD}, scaled, in[NORM_BIAS]));
}

static void carry_quantization(Layout *layout)
{
    const Node *node = layout->node;
    Op op = node->op;
    int rank = node->outputs[0]->meta.rank;
    if (op.quantize.block_size || node_input(node, QUANTIZE_SCALE)->meta.rank > 1)
        return;
    if (op.quantize.axis >= -rank && op.quantize.axis < rank)
        op.quantize.axis = channels_last_axis(axis_index(op.quantize.axis, rank), rank);
    layout_remake(layout, &op, layout_operands(layout, 0), node->input_count);
}

/* Replacing an output of a body puts a new Identity before it, so carrying that one would never end. */
static bool is_inner_identity(const Node *node)
{
    FOR_EACH_USE (use, node->outputs[0]) {
        if (use->node->op.kind == OP_RESULT)
            return false;
    }
    return node->op.kind == OP_IDENTITY;
}

void carry_elementwise(Layout *layout)
{
    const Node *node = layout->node;
    OpKind kind = node->op.kind;
    if (op_has_trait(kind, OP_IMPURE))
        return;
    if (op_has_trait(kind, OP_BROADCASTING))
        carry_broadcasting(layout);
    else if (!layout_source(layout, node_input(node, 0)))
        return;
    else if (kind == OP_BATCH_NORM)
        carry_batch_norm(layout);
    else if (kind == OP_QUANTIZE || kind == OP_DEQUANTIZE)
        carry_quantization(layout);
    else if (op_has_trait(kind, OP_ELEMENTWISE) || kind == OP_DYNAMIC_QUANTIZE || is_inner_identity(node))
        layout_remake(layout, &node->op, layout_operands(layout, 0), node->input_count);
}
