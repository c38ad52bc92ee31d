/* Which nodes can change their float type, and which of their operands change with them. */
#include "op/operands.h"
#include "rewrites/fit/precision/conversion.h"
#include "rewrites/shared/permutation.h"

enum {
    LEAST_MIXED_TERMS = 16 /* in each sum of a learned layer */
};

bool takes_either_type(const Node *node, int operand)
{
    return operand == 0 && (node->op.kind == OP_CAST || node_has_trait(node, OP_MEASURES));
}

/* Sizing operands, such as a Resize's scales, have a type of their own. */
bool converts_operand(const Conversion *conversion, const Node *node, int operand)
{
    const Value *value = node_input(node, operand);
    return value && value->meta.dtype == conversion->from && !takes_either_type(node, operand) &&
           !op_is_sizing_operand(node->op.kind, operand);
}

size_t weight_bytes(const Conversion *conversion, const Node *node)
{
    size_t bytes = 0;
    for (int i = 0; i < node->input_count; i++)
        if (converts_operand(conversion, node, i) && node_input(node, i)->constant)
            bytes += tensor_bytes(node_input(node, i)->constant);
    return bytes;
}

bool stays_by_measure(const Conversion *conversion, const Node *node)
{
    Stay stay = conversion->stays[node->id];
    return conversion->options->referee.sample_count && (stay == STAY_INACCURATE || stay == STAY_OUT_OF_RANGE);
}

/* Whether a value in an expansion has the type of an operand, and not one that the expansion names. */
static bool follows_an_operand(const Value *value)
{
    while (value && value->producer && value->producer->op.kind != OP_CAST) {
        const Node *node = value->producer;
        if (node->op.kind == OP_IF)
            value = graph_output(node->bodies[0], 0);
        else if (node->op.kind == OP_CAST_LIKE)
            value = node_input(node, CAST_LIKE_TARGET);
        else
            value = node_input(node, node->op.kind == OP_WHERE ? WHERE_TRUE : 0);
    }
    return value && value->kind == VALUE_INPUT;
}

static bool is_generic_composite(const Node *call)
{
    bool is_generic = call->composite && node_input(call, 0) && dtype_is_float(node_input(call, 0)->meta.dtype);
    for (int i = 0; is_generic && i < call->output_count; i++)
        if (call->outputs[i] && dtype_is_float(call->outputs[i]->meta.dtype))
            is_generic = follows_an_operand(graph_output(call->bodies[0], i));
    return is_generic;
}

/* An operand of unknown type may be a float that would have to change with the others. */
static bool has_only_typed_tensors(const Node *node)
{
    bool has_only = true;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const Value *value = i < node->input_count ? node_input(node, i) : node->outputs[i - node->input_count];
        has_only &= !value || (value->meta.kind == TYPE_TENSOR && value->meta.dtype != DTYPE_UNKNOWN);
    }
    return has_only;
}

/* Those that name their type in a parameter, or whose outputs need not follow their operands. */
static bool has_own_types(const Node *node)
{
    const Op *op = &node->op;
    if (op->kind == OP_CALL)
        return !is_generic_composite(node);
    if (op->kind == OP_SCATTER_ELEMENTS || op->kind == OP_SCATTER_ND)
        return op->scatter.reduction != SCATTER_REPLACE; /* ONNX Runtime has no such kernel for float16 */
    if (op->kind == OP_LAYER_NORM)
        return node_output(node, LAYER_NORM_OUT_MEAN) || node_output(node, LAYER_NORM_OUT_INVERSE_DEVIATION);
    return op->kind == OP_EYE_LIKE || node_has_trait(node, OP_QUANTIZED | OP_SEQUENCE) ||
           (node_has_trait(node, OP_IMPURE) && op->kind != OP_DROPOUT);
}

static bool target_has_type(const Conversion *conversion, const Node *node)
{
    Arena *scratch = arena_create(conversion->arena);
    Value **operands = ARENA_ARRAY(scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        operands[i] = node_input(node, i);
        if (!converts_operand(conversion, node, i))
            continue;
        Value *operand = operands[i] = arena_copy(scratch, operands[i], sizeof(Value));
        operand->meta.dtype = conversion->to;
        if (operand->constant && tensor_count(operand->constant) <= MAX_CONTENTS) {
            Tensor zeros = tensor_describe(conversion->to, operand->constant->dims, operand->constant->rank);
            zeros.data = ARENA_ARRAY(scratch, float, MAX_CONTENTS);
            operand->constant = arena_copy(scratch, &zeros, sizeof zeros);
        } else {
            operand->constant = NULL;
        }
    }
    Op op = node->op.kind == OP_CAST ? op_cast(conversion->to) : node->op;
    Proposal proposal = {&op, operands, node->input_count, node->output_count, node->composite};
    bool has_type = target_spell(conversion->model, &proposal);
    arena_destroy(scratch);
    return has_type;
}

/* A node that only its record can spell, such as an Upsample, may still be of a family that takes every float type. */
static bool record_has_type(const Conversion *conversion, const Node *node)
{
    bool takes_all =
        node->op.kind == OP_RESIZE || node_has_trait(node, OP_VIEW | OP_MOVES | OP_REDUCES | OP_BROADCASTING);
    Proposal proposal = node_as_proposal(conversion->arena, node);
    return takes_all && node->source && !target_spell(conversion->model, &proposal);
}

Stay check_convertible(const Conversion *conversion, const Node *node)
{
    bool reads = false;
    bool makes = false;
    for (int i = 0; i < node->input_count; i++)
        reads |= converts_operand(conversion, node, i);
    for (int i = 0; i < node->output_count; i++)
        makes |= node->outputs[i] && node->outputs[i]->meta.dtype == conversion->from;
    bool has_open_bodies = node_has_trait(node, OP_CONTROL) && node->op.kind != OP_CALL;
    if ((!reads && !makes) || has_open_bodies || node->op.kind == OP_CONSTANT)
        return STAY_UNCONCERNED;
    if (node->has_effect)
        return STAY_ASKED;
    bool follows_operands = node->op.kind == OP_CAST || (reads && !has_own_types(node));
    if (node->op.kind == OP_CAST_LIKE)
        follows_operands = converts_operand(conversion, node, CAST_LIKE_TARGET);
    bool has_type = follows_operands && has_only_typed_tensors(node) &&
                    (target_has_type(conversion, node) || record_has_type(conversion, node));
    return has_type ? STAY_NOT : STAY_UNSUPPORTED;
}

void keep_node(Conversion *conversion, const Node *node, Stay why)
{
    if (conversion->stays[node->id] == STAY_NOT)
        conversion->stays[node->id] = why;
}

bool is_learned_layer(const Node *node)
{
    const Value *weights = node_has_trait(node, OP_CONTRACTS) ? node_input(node, CONV_WEIGHTS) : NULL;
    const Tensor *tensor = weights ? weights->constant : NULL;
    if (!tensor || tensor->rank < 2)
        return false;
    if (node->op.kind != OP_MATMUL && node->op.kind != OP_GEMM)
        return tensor_span(tensor, 1, tensor->rank) >= LEAST_MIXED_TERMS;
    return tensor->dims[tensor->rank - (node->op.matmul.transpose_b ? 1 : 2)] >= LEAST_MIXED_TERMS;
}

/* In float16 such a Transpose gets a Cast, from us or from the runtime. */
void keep_crashing_transposes(Conversion *conversion)
{
    for (size_t i = 0; i < conversion->nodes.count; i++) {
        const Node *node = conversion->nodes.items[i];
        if (node->op.kind != OP_MATMUL)
            continue;
        const Meta *a = &node_input(node, MATMUL_A)->meta;
        const Meta *b = &node_input(node, MATMUL_B)->meta;
        if (a->ranked && b->ranked && a->rank == b->rank)
            continue;
        for (int operand = MATMUL_A; operand <= MATMUL_B; operand++)
            if (moves_first_axis_back(node_input(node, operand)->producer))
                keep_node(conversion, node_input(node, operand)->producer, STAY_CRASHING);
    }
}
