#include "verify/rounding.h"

#include <math.h>

#include "op/rounding.h"

enum {
    MAX_TERM_ELEMENTS = 16 << 20, /* in one tensor of terms */
    TERM_BYTES_BUDGET = 256 << 20,
};

typedef struct TracedValue {
    Rounding rounding; /* what its readers inherit */
    Tensor type;       /* without data */
    bool has_infinity;
    bool near_output;
} TracedValue;

struct RoundingTrace {
    Arena *arena;
    TracedValue *values; /* by id */
    DType coarsest;
    int64_t term_bytes_left;
};

bool value_feeds_step(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (op_sensitivity(&use->node->op, use_index(use)) != SENSITIVITY_NONE)
            return true;
    return false;
}

static bool carries_error(const Node *node)
{
    return node_has_trait(node, OP_CARRIES_ERROR | OP_VIEW | OP_MOVES);
}

static bool multiplies(const Node *node)
{
    return node->op.kind == OP_MUL || node_has_trait(node, OP_CONTRACTS);
}

/* Whether each element of the output has the terms of the same element of operand 0. */
static bool keeps_terms(const Node *node)
{
    bool copies_sizes = node_has_trait(node, OP_CARRIES_ERROR) && node_has_trait(node, OP_NEVER_ROUNDS);
    return copies_sizes || node_has_trait(node, OP_VIEW) || node->op.kind == OP_CAST;
}

/* Whether the same operator, run on the sizes of its operands' terms, gives those of its output. */
static bool combines_terms(const Node *node)
{
    if (node->op.kind == OP_DIV)
        return node_input(node, DIVISOR) && node_input(node, DIVISOR)->constant;
    return node_has_trait(node, OP_MULTILINEAR | OP_MOVES);
}

/* An output can join things of unlike size, such as boxes and scores, in the nodes from its last matrix product on. */
static void mark_values_near_outputs(RoundingTrace *trace, const Graph *graph)
{
    for (const Node *node = graph->result; node; node = node->previous) {
        bool near = node == graph->result;
        for (int i = 0; i < node->output_count; i++)
            near |= node->outputs[i] && trace->values[node->outputs[i]->id].near_output;
        if (node != graph->result &&
            (node_has_trait(node, OP_CONTRACTS) || !(keeps_terms(node) || combines_terms(node))))
            continue;
        for (int i = 0; near && i < node->input_count; i++)
            if (node_input(node, i))
                trace->values[node_input(node, i)->id].near_output = true;
    }
}

static bool has_infinity(const Tensor *tensor)
{
    int64_t count = dtype_is_float(tensor->dtype) ? tensor_count(tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isinf(tensor_get_float(tensor, i)))
            return true;
    return false;
}

static Rounding own_rounding(const Tensor *tensor)
{
    return (Rounding){.precision = tensor->dtype, .gross = tensor_magnitude(tensor)};
}

static void remember(RoundingTrace *trace, const Value *value, const Tensor *tensor)
{
    TracedValue *traced = &trace->values[value->id];
    traced->rounding = own_rounding(tensor);
    traced->type = tensor_describe(tensor->dtype, tensor->dims, tensor->rank);
    traced->has_infinity = has_infinity(tensor);
    trace->coarsest = coarser_type(trace->coarsest, tensor->dtype);
}

RoundingTrace *rounding_trace_create(Arena *arena, const Model *model, const Datum *inputs)
{
    RoundingTrace *trace = ARENA_NEW(arena, RoundingTrace);
    *trace = (RoundingTrace){arena, ARENA_ARRAY(arena, TracedValue, model->value_count), DTYPE_F64, TERM_BYTES_BUDGET};
    mark_values_near_outputs(trace, model->graph);
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        const Tensor *tensor = tensor_is_present(&inputs[i].tensor) ? &inputs[i].tensor : input->fallback;
        if (tensor && !inputs[i].is_sequence)
            remember(trace, input, tensor);
    }
    return trace;
}

DType rounding_coarsest_type(const RoundingTrace *trace)
{
    return trace->coarsest;
}

/* An operand as the magnitudes of its terms. False when they are unknown or too many. */
static bool operand_terms(const RoundingTrace *trace, Arena *scratch, const Value *operand, Tensor *terms)
{
    const TracedValue *traced = &trace->values[operand->id];
    const Tensor *type = operand->constant ? operand->constant : &traced->type;
    *terms = *type;
    if (!dtype_is_float(type->dtype))
        return operand->constant;
    int64_t count = tensor_count(type);
    if (count > MAX_TERM_ELEMENTS)
        return false;
    *terms = tensor_allocate(scratch, DTYPE_F32, type->dims, type->rank);
    float *elements = terms->data;
    for (int64_t i = 0; i < count; i++) {
        double size = operand->constant ? fabs(tensor_get_float(type, i)) : rounding_gross_at(&traced->rounding, i);
        elements[i] = isfinite(size) ? (float)size : 0;
    }
    return true;
}

static Op without_signs(Op op)
{
    if (op.kind == OP_SUB)
        op.kind = OP_ADD;
    if (op.kind == OP_GEMM) {
        op.matmul.alpha = fabsf(op.matmul.alpha);
        op.matmul.beta = fabsf(op.matmul.beta);
    }
    return op;
}

/* NULL where one figure must do for the whole tensor. */
static const float *trace_element_terms(RoundingTrace *trace, const Value *value, const Tensor *tensor)
{
    const Node *node = value->producer;
    if (keeps_terms(node))
        return value == node->outputs[0] ? trace->values[node_input(node, 0)->id].rounding.element_gross : NULL;
    int64_t bytes = tensor_count(tensor) * (int64_t)sizeof(float);
    if (!combines_terms(node) || !bytes || bytes > trace->term_bytes_left)
        return NULL;
    Arena *scratch = arena_create(trace->arena);
    Tensor *operands = ARENA_ARRAY(scratch, Tensor, node->input_count);
    Tensor *results = ARENA_ARRAY(scratch, Tensor, node->output_count);
    bool known = true;
    for (int i = 0; i < node->input_count && known; i++)
        known = !node_input(node, i) || operand_terms(trace, scratch, node_input(node, i), &operands[i]);
    Op op = without_signs(node->op);
    known = known && exec_evaluate(scratch, &(Diag){0}, &op, operands, node->input_count, results, node->output_count,
                                   TERM_BYTES_BUDGET) == STATUS_OK;
    const float *terms = NULL;
    for (int i = 0; known && i < node->output_count; i++)
        if (node->outputs[i] == value && results[i].dtype == DTYPE_F32 && tensor_same_shape(&results[i], tensor))
            terms = arena_copy(trace->arena, results[i].data, (size_t)bytes);
    trace->term_bytes_left -= terms ? bytes : 0;
    arena_destroy(scratch);
    return terms;
}

/* For a node whose output has an infinity. A division by 0 or a Log of it is no overflow. */
static bool has_overflowed(const RoundingTrace *trace, const Node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && (operand->constant ? has_infinity(operand->constant) : trace->values[operand->id].has_infinity))
            return false;
    }
    return multiplies(node) || carries_error(node) || node->op.kind == OP_EXP || node->op.kind == OP_POW;
}

static void inherit_from_operands(const RoundingTrace *trace, const Node *node, Rounding *rounding)
{
    double product = multiplies(node);
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node_input(node, i);
        Rounding operand = {0};
        if (value)
            operand = value->constant ? own_rounding(value->constant) : trace->values[value->id].rounding;
        rounding->precision = coarser_type(rounding->precision, operand.precision);
        rounding->depth = operand.depth > rounding->depth ? operand.depth : rounding->depth;
        rounding->overflowed |= operand.overflowed;
        if (multiplies(node) && i < 2)
            product *= operand.gross;
        else if (multiplies(node) || carries_error(node))
            rounding->gross = fmax(rounding->gross, operand.gross);
    }
    rounding->gross = fmax(rounding->gross, product);
    rounding->depth += !node_has_trait(node, OP_VIEW | OP_MOVES);
}

Rounding rounding_trace(RoundingTrace *trace, const Value *value, const Tensor *tensor, bool is_compared)
{
    const Node *node = value->producer;
    TracedValue *traced = &trace->values[value->id];
    remember(trace, value, tensor);
    Rounding rounding = traced->rounding;
    inherit_from_operands(trace, node, &rounding);
    rounding.stepped = node_has_trait(node, OP_QUANTIZED) && node_has_trait(node, OP_DISCRETE);
    rounding.overflowed |= traced->has_infinity && has_overflowed(trace, node);
    rounding.near_output = traced->near_output;
    if (traced->near_output && dtype_is_float(tensor->dtype))
        rounding.element_gross = trace_element_terms(trace, value, tensor);
    if (is_compared)
        traced->rounding.element_gross = rounding.element_gross;
    else
        traced->rounding = rounding;
    return rounding;
}
