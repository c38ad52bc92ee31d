#include "formats/paddle/fusions.h"

#include <string.h>

#include "formats/paddle/source.h"

enum {
    MAX_STEPS_TO_SOFTMAX = 5
};

static const Node *only_reader(const Node *node)
{
    const Value *output = node_output(node, 0);
    return output && output->use_count == 1 ? output->uses->node : NULL;
}

static const Node *first_producer(const Node *node)
{
    return node && node_input(node, 0) ? node_input(node, 0)->producer : NULL;
}

static bool is_kind(const Node *node, OpKind kind)
{
    return node && node->op.kind == kind;
}

static bool permutes(const Node *node, const int64_t *perm, int rank)
{
    return is_kind(node, OP_TRANSPOSE) && node->op.transpose.perm.count == rank &&
           !memcmp(node->op.transpose.perm.items, perm, (size_t)rank * sizeof *perm);
}

static bool shuffles_channels(const Node *node)
{
    return permutes(node, (const int64_t[]){0, 2, 1, 3, 4}, 5) && is_kind(first_producer(node), OP_RESHAPE) &&
           is_kind(only_reader(node), OP_RESHAPE);
}

/* A transpose or a scale next to one of the two products around a softmax. */
static bool is_part_of_attention(const Node *node)
{
    if (!is_kind(node, OP_TRANSPOSE) && !is_kind(node, OP_SCALE))
        return false;
    bool met_product = is_kind(first_producer(node), OP_MATMUL);
    for (int i = 0; i < MAX_STEPS_TO_SOFTMAX && (node = only_reader(node)); i++) {
        if (is_kind(node, OP_SOFTMAX))
            return met_product;
        met_product |= is_kind(node, OP_MATMUL);
        if (!is_kind(node, OP_MATMUL) && !is_kind(node, OP_SCALE) && !is_kind(node, OP_ADD))
            return false;
    }
    return false;
}

/* Quantization keeps its ranges in attributes, for the operators and tensors as they are. */
static bool is_calibrated(const Node *node)
{
    const NodeSource *node_source = node->source;
    return node_source && attribute_find(node_source->record, "out_threshold");
}

/* Paddle's own are stricter about their operands' shapes and types than the canonical operators. */
static bool needs_its_operands(const Node *node)
{
    return is_kind(node, OP_WHERE) || is_kind(node, OP_SUM) || is_kind(node, OP_PRELU) || is_kind(node, OP_RESIZE);
}

/* It is smallest as it is. */
static bool is_large_fill(const Node *node)
{
    return is_kind(node, OP_CONSTANT_OF_SHAPE) && node_input(node, FILL_SHAPE)->constant;
}

/* Each part of a loop's state starts from a value of its own. */
static bool starts_loop_state(const Node *node)
{
    if (!is_kind(node, OP_CONSTANT) && !is_kind(node, OP_IDENTITY))
        return false;
    FOR_EACH_USE (use, node->outputs[0])
        if (is_kind(use->node, OP_LOOP))
            return true;
    return false;
}

static bool is_transpose_or_product(const Node *node)
{
    return is_kind(node, OP_TRANSPOSE) || is_kind(node, OP_MATMUL);
}

bool needs_own_constants(const Node *node)
{
    return (node_has_trait(node, OP_VIEW) || is_kind(node, OP_SCALE)) &&
           (is_transpose_or_product(first_producer(node)) || is_transpose_or_product(only_reader(node)));
}

static bool is_fused_by_paddle(const Node *node)
{
    return shuffles_channels(node) || is_part_of_attention(node);
}

static bool must_stay_as_written(const Node *node)
{
    bool is_view_shape = is_kind(node, OP_RESHAPE) && node->op.reshape.may_be_skipped;
    return is_calibrated(node) || needs_its_operands(node) || is_large_fill(node) || starts_loop_state(node) ||
           is_view_shape;
}

/* A literal is written once for each reader. */
static void unshare_setting(Node *node)
{
    const Value *setting = node_input(node, 1);
    if (setting && setting->producer && setting->constant && !setting->overwritten && needs_own_constants(node))
        node_set_input(node, 1, graph_add_literal(node->graph, setting->constant));
}

void protect_fusions(Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        node->pinned |= is_fused_by_paddle(node) || must_stay_as_written(node);
        unshare_setting(node);
        for (int i = 0; i < node->body_count && node->op.kind != OP_CALL; i++)
            protect_fusions(node->bodies[i]);
    }
}
