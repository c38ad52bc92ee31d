/* ONNX Runtime computes most float16 operators in float32, and rounds only where one of the others, such as a Reshape,
 * comes between. So even a rule that moves no bit may move a rounding, and in front of a step none may touch them. */
#include "passes/state.h"

static bool may_hold_extra_digits(Rewriter *rw, const Value *value)
{
    bool is_half = value && value->meta.dtype == DTYPE_F16;
    return is_half && (value_notes(rw, value)->has_extra_digits || (value->kind == VALUE_INPUT && value->graph->owner));
}

static bool adds_digits(Rewriter *rw, const Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (may_hold_extra_digits(rw, node_input(node, i)))
            return true;
    if (node->op.kind != OP_CAST && node->op.kind != OP_CAST_LIKE)
        return !op_never_rounds(&node->op) && node->op.kind != OP_CONSTANT;
    return dtype_bits(node_input(node, 0)->meta.dtype) > 8 && node_input(node, 0)->meta.dtype != DTYPE_F16;
}

/* Which operators run in float32 depends on their neighbours too. */
static void pin_with_neighbours(Node *node)
{
    node->pinned = true;
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && operand->meta.dtype == DTYPE_F16 && operand->producer && !operand->constant)
            operand->producer->pinned = true;
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->meta.dtype == DTYPE_F16)
            FOR_EACH_USE (use, node->outputs[i])
                use->node->pinned |= use->node->op.kind != OP_RESULT;
}

static void pin_if_digits_decide(void *context, Node *node)
{
    Rewriter *rw = context;
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (!output || output->meta.dtype != DTYPE_F16 || !adds_digits(rw, node))
            continue;
        value_notes(rw, output)->has_extra_digits = true;
        if (sensitivity_of(rw, output) < SENSITIVITY_TIES)
            continue;
        pin_with_neighbours(node);
        FOR_EACH_USE (use, output)
            if (use->node->op.kind != OP_RESULT)
                pin_with_neighbours(use->node);
    }
}

void pin_half_precision_before_steps(Rewriter *rw)
{
    graph_walk(rw->model->graph, pin_if_digits_decide, rw);
}
