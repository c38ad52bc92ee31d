/* The one guard on rounding. Each float value is marked with the worst that an error in its last bit can do on any way
 * to the outputs; neither a rule nor a constant fold may round a marked value differently. */
#include <math.h>

#include "passes/state.h"

enum {
    LEAST_MIXED_TERMS = 16
};

static Sensitivity worse(Sensitivity a, Sensitivity b)
{
    return a > b ? a : b;
}

Sensitivity sensitivity_of(Rewriter *rw, const Value *value)
{
    return value ? (Sensitivity)value_notes(rw, value)->sensitivity : SENSITIVITY_NONE;
}

static bool may_be_float(const Value *value)
{
    return value->meta.dtype == DTYPE_UNKNOWN || dtype_is_float(value->meta.dtype);
}

static bool is_coarse(DType dtype)
{
    return dtype_is_float(dtype) && dtype_significand_bits(dtype) < dtype_significand_bits(DTYPE_F32);
}

static void mark(Rewriter *rw, Value *value, Sensitivity sensitivity)
{
    /* The errors of a half-precision value are as large as a grid's spacing already. */
    if (value && sensitivity == SENSITIVITY_GRID && is_coarse(value->meta.dtype))
        return;
    if (!value || !may_be_float(value) || sensitivity <= sensitivity_of(rw, value))
        return;
    value_notes(rw, value)->sensitivity = (uint8_t)sensitivity;
    VECTOR_PUSH(rw->arena, &rw->newly_sensitive, value);
}

/* A layer that sums many products with stored weights. No two runtimes agree on its last bits, so a tie behind it is
 * settled by chance in the original too. */
static bool mixes_with_weights(const Node *node)
{
    const Value *weights = node_has_trait(node, OP_CONTRACTS) ? node_input(node, CONV_WEIGHTS) : NULL;
    const Tensor *tensor = weights ? weights->constant : NULL;
    if (!tensor || tensor->rank < 2)
        return false;
    int last = tensor->rank - 1;
    if (node->op.kind == OP_CONV)
        return tensor_span(tensor, 1, tensor->rank) >= LEAST_MIXED_TERMS;
    bool multiplies_matrices = node->op.kind == OP_MATMUL || node->op.kind == OP_GEMM;
    return multiplies_matrices && tensor->dims[node->op.matmul.transpose_b ? last : last - 1] >= LEAST_MIXED_TERMS;
}

bool compares_with_infinity(const Node *node, int operand)
{
    const Value *other = node_has_trait(node, OP_PREDICATE) ? node_input(node, operand == 0) : NULL;
    const Tensor *bound = other ? other->constant : NULL;
    return bound && dtype_is_float(bound->dtype) && tensor_count(bound) == 1 && isinf(tensor_get_float(bound, 0));
}

/* What |node| itself does with an error in that operand. */
static Sensitivity own_sensitivity(const Node *node, int operand)
{
    if (node->op.kind == OP_CAST_LIKE)
        return dtype_is_float(node_input(node, CAST_LIKE_TARGET)->meta.dtype) ? SENSITIVITY_NONE : SENSITIVITY_STEP;
    if (node->op.kind == OP_OPAQUE)
        return SENSITIVITY_REMOTE;
    const Value *indices = node->op.kind == OP_MAX_POOL ? node_output(node, POOL_OUT_INDICES) : NULL;
    if (indices && indices->use_count > 0)
        return SENSITIVITY_TIES;
    return compares_with_infinity(node, operand) ? SENSITIVITY_NONE : op_sensitivity(&node->op, operand);
}

/* What becomes of an error that passes through |node|. Any operand or body's result may reach any output, and any
 * input of a body. */
static Sensitivity passed_sensitivity(Rewriter *rw, const Node *node)
{
    Sensitivity worst = SENSITIVITY_NONE;
    for (int i = 0; i < node->output_count; i++)
        worst = worse(worst, sensitivity_of(rw, node->outputs[i]));
    for (int i = 0; i < node->body_count; i++)
        for (size_t j = 0; j < node->bodies[i]->inputs.count; j++)
            worst = worse(worst, sensitivity_of(rw, node->bodies[i]->inputs.items[j]));
    if (worst == SENSITIVITY_NONE || worst == SENSITIVITY_STEP || !mixes_with_weights(node))
        return worst;
    return is_coarse(node_input(node, CONV_WEIGHTS)->constant->dtype) ? SENSITIVITY_REMOTE : SENSITIVITY_NONE;
}

/* The significand bits that a cast between float types adds, which is negative if it narrows; else 0. */
static int bits_gained(const Node *node)
{
    bool casts = node && (node->op.kind == OP_CAST || node->op.kind == OP_CAST_LIKE) && node_output(node, 0);
    DType from = casts ? node_input(node, 0)->meta.dtype : DTYPE_UNKNOWN;
    DType to = casts ? node->outputs[0]->meta.dtype : DTYPE_UNKNOWN;
    return dtype_is_float(from) && dtype_is_float(to) ? dtype_significand_bits(to) - dtype_significand_bits(from) : 0;
}

/* A Cast to a narrower float and one back are a quantizer: the value keeps its type, and moves in steps. Returns that
 * value if |node| is the second Cast, and else NULL. */
static Value *quantized_by_casts(const Node *node)
{
    if (bits_gained(node) <= 0)
        return NULL;
    const Node *source = node_input(node, 0)->producer;
    while (source && node_has_trait(source, OP_VIEW | OP_COPIES_ONE))
        source = node_input(source, 0)->producer;
    return bits_gained(source) < 0 ? node_input(source, 0) : NULL;
}

static void mark_operands(Rewriter *rw, const Node *node)
{
    Sensitivity passed = passed_sensitivity(rw, node);
    int read = node->op.kind == OP_CAST_LIKE ? 1 : node->input_count;
    for (int i = 0; i < read && !node_has_trait(node, OP_READS_SHAPE); i++)
        mark(rw, node_input(node, i), worse(passed, own_sensitivity(node, i)));
    for (int i = 0; i < node->body_count; i++)
        for (int j = 0; j < graph_output_count(node->bodies[i]); j++)
            mark(rw, graph_output(node->bodies[i], j), passed);
    mark(rw, quantized_by_casts(node), SENSITIVITY_GRID);
}

static void spread_marks(Rewriter *rw)
{
    while (rw->newly_sensitive.count > 0) {
        const Value *value = rw->newly_sensitive.items[--rw->newly_sensitive.count];
        const Node *source = source_node_of(value);
        if (source)
            mark_operands(rw, source);
    }
}

void rounding_mark_node(Rewriter *rw, const Node *node)
{
    mark_operands(rw, node);
    spread_marks(rw);
}

static void mark_node(void *rw, Node *node)
{
    rounding_mark_node(rw, node);
}

void rounding_mark_model(Rewriter *rw)
{
    for (size_t i = 0; i < rw->value_notes.capacity; i++)
        rw->value_notes.items[i].sensitivity = SENSITIVITY_NONE;
    graph_walk(rw->model->graph, mark_node, rw);
}

void rounding_inherit_mark(Rewriter *rw, const Value *old, Value *value)
{
    mark(rw, value, sensitivity_of(rw, old));
    spread_marks(rw);
}

bool rounding_must_stay(Rewriter *rw, const Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (sensitivity_of(rw, node->outputs[i]) != SENSITIVITY_NONE)
            return true;
    return rw->options->exact;
}
