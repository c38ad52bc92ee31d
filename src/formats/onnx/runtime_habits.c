#include "formats/onnx/runtime_habits.h"

static bool is_read_by_nodes(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (use->node->op.kind != OP_RESULT)
            return true;
    return false;
}

static bool ends_two_views(const Node *node)
{
    const Node *earlier = node_has_trait(node, OP_VIEW) ? node_input(node, 0)->producer : NULL;
    return earlier && node_has_trait(earlier, OP_VIEW);
}

/* A runtime computes equal nodes once, and the other's readers then read this one. */
static bool may_have_twin(const Node *node)
{
    const Value *x = node_input(node, 0);
    for (const Use *use = x ? x->uses : NULL; use; use = use->next)
        if (use->node != node && op_equal(&use->node->op, &node->op))
            return true;
    return false;
}

bool runtime_relies_on_shape(const Value *value, bool is_fully_static)
{
    return is_read_by_nodes(value) || may_have_twin(value->producer) ||
           (is_fully_static && ends_two_views(value->producer));
}

static bool reads_half_as_it_is(const Node *node)
{
    OpKind kind = node->op.kind;
    return kind == OP_RESULT || kind == OP_OPAQUE || kind == OP_CAST || kind == OP_CONCAT || kind == OP_SPLIT ||
           node_has_trait(node, OP_VIEW | OP_COPIES_ONE | OP_READS_SHAPE | OP_CONTROL);
}

const Node *reader_that_widens(const Value *input)
{
    FOR_EACH_USE (use, input)
        if (!reads_half_as_it_is(use->node))
            return use->node;
    return NULL;
}

bool invites_slow_fusion(const Value *value)
{
    const Node *sum = value->use_count == 1 ? value->uses->node : NULL;
    if (!sum || sum->op.kind != OP_ADD || !sum->outputs[0])
        return false;
    const Meta *meta = &value->meta;
    const Value *other = node_input(sum, use_index(value->uses) == BINARY_A ? BINARY_B : BINARY_A);
    if (meta->kind != TYPE_TENSOR || !meta->ranked || meta->rank != 3 || dim_is_constant(meta->dims[0]) ||
        other->constant)
        return false;
    FOR_EACH_USE (use, sum->outputs[0])
        if (use->node->op.kind == OP_LAYER_NORM && use_index(use) == NORM_X)
            return true;
    return false;
}
