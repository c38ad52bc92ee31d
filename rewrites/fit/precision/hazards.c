/* What must not be converted whatever a run shows, because other inputs than those tried would go wrong. */
#include <math.h>

#include "op/rounding.h"
#include "rewrites/fit/precision/conversion.h"
#include "rewrites/shared/permutation.h"

#define LARGEST_SAFE 8192.0     /* an eighth of the largest float16, and below the usual masks */
#define SMALLEST_NORMAL 0x1p-14 /* of float16 */

enum {
    LEAST_MIXED_TERMS = 16,
    LONGEST_LOOK_AHEAD = 4,
};

static void keep(Conversion *conversion, const Node *node, Stay why)
{
    if (conversion->stays[node->id] == STAY_NOT)
        conversion->stays[node->id] = why;
}

/* A layer that sums many products with stored weights. What comes out of it is an estimate, not a count. */
static bool is_learned_layer(const Node *node)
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
        for (int j = 0; j < 2 && !(a->ranked && b->ranked && a->rank == b->rank); j++)
            if (moves_first_axis_back(node_input(node, j)->producer))
                keep(conversion, node_input(node, j)->producer, STAY_CRASHING);
    }
}

/* ---- Backwards from steps ---- */

typedef struct Marking {
    Conversion *conversion;
    Sensitivity *marks; /* by value */
    bool rankings_are_steps;
    Values pending;
} Marking;

static void mark(Marking *marking, Value *value, Sensitivity sensitivity)
{
    if (marking->rankings_are_steps && sensitivity == SENSITIVITY_TIES)
        sensitivity = SENSITIVITY_STEP;
    if (!value || sensitivity <= marking->marks[value->id] ||
        (value->meta.dtype != DTYPE_UNKNOWN && !dtype_is_float(value->meta.dtype)))
        return;
    marking->marks[value->id] = sensitivity;
    VECTOR_PUSH(marking->conversion->arena, &marking->pending, value);
}

static bool compares_with_infinity(const Node *node, int operand)
{
    const Value *other = node_has_trait(node, OP_PREDICATE) ? node_input(node, operand == 0) : NULL;
    const Tensor *bound = other ? other->constant : NULL;
    return bound && dtype_is_float(bound->dtype) && tensor_count(bound) == 1 && isinf(tensor_get_float(bound, 0));
}

/* An angle or a coordinate needs its absolute precision, and is treated like a ranking. */
static Sensitivity own_sensitivity(const Node *node, int operand)
{
    OpKind kind = node->op.kind;
    if (kind == OP_CAST_LIKE)
        return dtype_is_float(node_input(node, CAST_LIKE_TARGET)->meta.dtype) ? SENSITIVITY_NONE : SENSITIVITY_STEP;
    Sensitivity sensitivity =
        compares_with_infinity(node, operand) ? SENSITIVITY_NONE : op_sensitivity(&node->op, operand);
    bool is_position =
        kind == OP_SIN || kind == OP_COS || kind == OP_TAN || (kind == OP_GRID_SAMPLE && operand == GRID_SAMPLE_GRID);
    bool ranks = kind == OP_MAX_POOL && node_output(node, POOL_OUT_INDICES);
    return sensitivity == SENSITIVITY_NONE && (is_position || ranks) ? SENSITIVITY_TIES : sensitivity;
}

static void mark_own_operands(void *context, Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        mark(context, node_input(node, i), own_sensitivity(node, i));
}

/* A step keeps all that it depends on. A ranking keeps it as far as the last learned layer, and that too. */
static void pass_marks_back(Marking *marking, const Value *value)
{
    Sensitivity sensitivity = marking->marks[value->id];
    const Node *node = value->kind == VALUE_INPUT ? value->graph->owner : value->producer;
    if (!node || (sensitivity != SENSITIVITY_STEP && is_learned_layer(node)))
        return;
    int read = node->op.kind == OP_CAST_LIKE ? 1 : node->input_count;
    for (int i = 0; i < read && !node_has_trait(node, OP_READS_SHAPE); i++)
        mark(marking, node_input(node, i), sensitivity);
    for (int i = 0; i < node->body_count; i++)
        for (int j = 0; j < graph_output_count(node->bodies[i]); j++)
            mark(marking, graph_output(node->bodies[i], j), sensitivity);
}

/* Widening is exact, so it matters only in front of a step. There even a node that never rounds stays, because the
 * Casts around it would move the roundings of a runtime that computes float16 in float32. */
static bool changes_marked_value(const Marking *marking, const Node *node)
{
    const Conversion *conversion = marking->conversion;
    Sensitivity least = conversion->to == DTYPE_F16 ? SENSITIVITY_TIES : SENSITIVITY_STEP;
    bool changes = false;
    for (int i = 0; i < node->output_count; i++)
        changes |= node->outputs[i] && marking->marks[node->outputs[i]->id] >= least;
    if (conversion->to == DTYPE_F32)
        return changes;
    for (int i = 0; i < node->input_count; i++)
        changes |= converts_operand(conversion, node, i) && own_sensitivity(node, i) != SENSITIVITY_NONE;
    for (size_t i = 0; node->body_count && i < node->bodies[0]->inputs.count; i++)
        changes |= marking->marks[node->bodies[0]->inputs.items[i]->id] >= least;
    return changes;
}

void keep_before_steps(Conversion *conversion, bool rankings_are_steps)
{
    Marking marking = {conversion, ARENA_ARRAY(conversion->arena, Sensitivity, conversion->model->value_count),
                       rankings_are_steps};
    graph_walk(conversion->model->graph, mark_own_operands, &marking);
    while (marking.pending.count > 0)
        pass_marks_back(&marking, marking.pending.items[--marking.pending.count]);
    for (size_t i = 0; i < conversion->nodes.count; i++)
        if (changes_marked_value(&marking, conversion->nodes.items[i]))
            keep(conversion, conversion->nodes.items[i], STAY_BEFORE_STEP);
}

/* ---- Forwards from what float16 cannot hold ---- */

typedef struct Spreading {
    Conversion *conversion;
    const double *magnitudes;
    Stay *wide;     /* by value: why those that make and read it stay */
    float *largest; /* by value, for a constant; 0 until it is needed */
} Spreading;

static bool is_float32_constant(const Value *value)
{
    return value && value->constant && value->constant->dtype == DTYPE_F32;
}

static float largest_in(const Spreading *spreading, const Value *constant)
{
    if (spreading->largest[constant->id] == 0)
        spreading->largest[constant->id] = largest_magnitude(spreading->conversion, constant->constant);
    return spreading->largest[constant->id];
}

static bool is_tiny_constant(const Spreading *spreading, const Value *value)
{
    return is_float32_constant(value) && largest_in(spreading, value) > 0 &&
           largest_in(spreading, value) < SMALLEST_NORMAL;
}

static Stay width_of(const Spreading *spreading, const Value *value)
{
    if (is_float32_constant(value))
        return largest_in(spreading, value) > LARGEST_SAFE ? STAY_MASKING : STAY_NOT;
    return value ? spreading->wide[value->id] : STAY_NOT;
}

static bool only_moves(const Node *node)
{
    return node_has_trait(node, OP_VIEW | OP_MOVES) || node->op.kind == OP_CAST || node->op.kind == OP_WHERE;
}

static bool is_arithmetic(OpKind kind)
{
    return kind == OP_ADD || kind == OP_SUB || kind == OP_SUM || kind == OP_MUL || kind == OP_DIV || kind == OP_NEG;
}

static bool takes_root_or_inverse(OpKind kind)
{
    return kind == OP_SQRT || kind == OP_RECIPROCAL || kind == OP_POW;
}

/* Whether all float operands but that one are constant or as wide. */
static bool is_unmixed(const Spreading *spreading, const Node *node, Stay width)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && dtype_is_float(operand->meta.dtype) && !operand->constant &&
            width_of(spreading, operand) != width)
            return false;
    }
    return true;
}

static bool has_bounded_result(OpKind kind)
{
    return kind == OP_SIN || kind == OP_COS || kind == OP_TANH || kind == OP_SIGMOID || kind == OP_ERF ||
           kind == OP_SOFTMAX || kind == OP_LOG || kind == OP_SQRT;
}

/* Whether the node's result is as wide as that operand. A mask stays one until its Softmax, so that a row which is
 * masked whole comes out as it did. A large bound of a Clip is no mask. */
static bool carries_width(const Spreading *spreading, const Node *node, int operand, Stay width)
{
    OpKind kind = node->op.kind;
    if (only_moves(node) || node_has_trait(node, OP_CONTROL))
        return kind != OP_CALL;
    bool is_bound = (kind == OP_CLIP || kind == OP_MIN || kind == OP_MAX) && node_input(node, operand)->constant;
    if (width == STAY_MASKING)
        return !is_bound && (is_arithmetic(kind) || node_has_trait(node, OP_NEVER_ROUNDS | OP_REDUCES) ||
                             kind == OP_CAST_LIKE || kind == OP_SCATTER_ND || kind == OP_SCATTER_ELEMENTS);
    if (!is_unmixed(spreading, node, width))
        return false;
    if (width == STAY_COUNTING)
        return !has_bounded_result(kind) && !is_learned_layer(node);
    return is_arithmetic(kind) || takes_root_or_inverse(kind) || node_has_trait(node, OP_REDUCES | OP_NEVER_ROUNDS);
}

/* Whether |value| soon reaches something that blows up near 0. */
static bool reaches_pole(const Value *value, int steps)
{
    FOR_EACH_USE (use, value) {
        const Node *reader = use->node;
        OpKind kind = reader->op.kind;
        if (takes_root_or_inverse(kind) || kind == OP_LOG || (kind == OP_DIV && use_index(use) == DIVISOR))
            return true;
        if (steps > 0 && only_moves(reader) && reader->outputs[0] && reaches_pole(reader->outputs[0], steps - 1))
            return true;
    }
    return false;
}

/* Whether |value| is added to the scores of a Softmax, as a mask is that the caller supplies. */
static bool reaches_softmax(const Value *value, bool was_added, int steps)
{
    FOR_EACH_USE (use, value) {
        const Node *reader = use->node;
        OpKind kind = reader->op.kind;
        if ((kind == OP_SOFTMAX && was_added) || (kind == OP_ATTENTION && use_index(use) == ATTENTION_MASK))
            return true;
        if (steps > 0 && (only_moves(reader) || is_arithmetic(kind)) && reader->outputs[0] &&
            reaches_softmax(reader->outputs[0], was_added || kind == OP_ADD, steps - 1))
            return true;
    }
    return false;
}

static bool is_summed_square(const Node *node)
{
    bool is_power = node->op.kind == OP_POW || (node->op.kind == OP_MUL && node_input(node, 0) == node_input(node, 1));
    for (const Use *use = is_power && node->outputs[0] ? node->outputs[0]->uses : NULL; use; use = use->next)
        if (node_has_trait(use->node, OP_REDUCES))
            return true;
    return node->op.kind == OP_REDUCE_SUM_SQUARE;
}

static bool often_grows_large(OpKind kind)
{
    return kind == OP_EXP || kind == OP_SINH || kind == OP_COSH || kind == OP_POW || kind == OP_RECIPROCAL ||
           kind == OP_REDUCE_SUM || kind == OP_REDUCE_PROD || kind == OP_REDUCE_L1 || kind == OP_CUM_SUM ||
           kind == OP_CUM_PROD;
}

/* Those whose result may be small although a sum on the way to it is not. */
static bool hides_large_sum(OpKind kind)
{
    return kind == OP_REDUCE_L2 || kind == OP_REDUCE_LOG_SUM || kind == OP_REDUCE_LOG_SUM_EXP || kind == OP_LP_NORM ||
           kind == OP_LP_POOL || kind == OP_LRN;
}

/* A constant that float16 would turn into 0 or nearly. As a bias that does no harm. */
static bool reads_tiny_constant(const Spreading *spreading, const Node *node)
{
    OpKind kind = node->op.kind;
    bool scales = kind == OP_MUL || kind == OP_DIV || node_has_trait(node, OP_CONTRACTS);
    for (int i = 0; i < node->input_count && node_output(node, 0); i++)
        if (is_tiny_constant(spreading, node_input(node, i)) &&
            ((scales && i < 2) || reaches_pole(node->outputs[0], LONGEST_LOOK_AHEAD)))
            return true;
    return false;
}

/* The width that the node's results have by themselves. */
static Stay own_width(const Spreading *spreading, const Node *node)
{
    OpKind kind = node->op.kind;
    DType source = kind == OP_CAST || kind == OP_CAST_LIKE ? node_input(node, 0)->meta.dtype : DTYPE_UNKNOWN;
    if (kind == OP_RANGE || (dtype_is_integer(source) && dtype_bits(source) > 8))
        return STAY_COUNTING;
    if (is_summed_square(node) || reads_tiny_constant(spreading, node) ||
        (!spreading->magnitudes && often_grows_large(kind)))
        return STAY_OUT_OF_RANGE;
    return STAY_NOT;
}

static Stay wider(Stay a, Stay b)
{
    return a == STAY_MASKING || b == STAY_NOT ? a : b;
}

static bool was_seen_large(const Spreading *spreading, const Value *value)
{
    return spreading->magnitudes && value && !value->constant && spreading->magnitudes[value->id] > LARGEST_SAFE;
}

static void spread_through_graph(Spreading *spreading, const Graph *graph);

/* What enters a body may come out of it, and in a loop enter it again. */
static Stay spread_through_bodies(Spreading *spreading, const Node *node, Stay width)
{
    for (int i = 0; i < node->body_count && node->op.kind != OP_CALL && node->op.kind != OP_OPAQUE; i++) {
        const Graph *body = node->bodies[i];
        Stay entering;
        do {
            entering = width;
            for (size_t k = 0; k < body->inputs.count; k++)
                spreading->wide[body->inputs.items[k]->id] = entering;
            spread_through_graph(spreading, body);
            for (int k = 0; k < graph_output_count(body) && width != STAY_MASKING; k++)
                if (width == STAY_NOT || width_of(spreading, graph_output(body, k)) == STAY_MASKING)
                    width = width_of(spreading, graph_output(body, k));
        } while (width != entering && body->inputs.count > 0);
    }
    return width;
}

static void spread_through_node(Spreading *spreading, const Node *node)
{
    Conversion *conversion = spreading->conversion;
    Stay width = own_width(spreading, node);
    for (int i = 0; i < node->input_count && !node_has_trait(node, OP_READS_SHAPE); i++) {
        const Value *operand = node_input(node, i);
        Stay own = operand && operand->meta.dtype == DTYPE_F32 ? width_of(spreading, operand) : STAY_NOT;
        if (own != STAY_NOT && carries_width(spreading, node, i, own))
            width = wider(width, own);
        keep(conversion, node, own == STAY_NOT && was_seen_large(spreading, operand) ? STAY_OUT_OF_RANGE : own);
    }
    width = spread_through_bodies(spreading, node, width);
    keep(conversion, node, hides_large_sum(node->op.kind) ? STAY_OUT_OF_RANGE : width);
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (!output)
            continue;
        spreading->wide[output->id] = output->meta.dtype == DTYPE_F32 ? width : STAY_NOT;
        if (was_seen_large(spreading, output))
            keep(conversion, node, STAY_OUT_OF_RANGE);
        if (spreading->magnitudes && spreading->magnitudes[output->id] < 0)
            keep(conversion, node, STAY_UNSEEN);
    }
}

static void spread_through_graph(Spreading *spreading, const Graph *graph)
{
    FOR_EACH_NODE (node, graph)
        spread_through_node(spreading, node);
}

void keep_out_of_range(Conversion *conversion, const double *magnitudes)
{
    const Model *model = conversion->model;
    Spreading spreading = {conversion, magnitudes, ARENA_ARRAY(conversion->arena, Stay, model->value_count),
                           ARENA_ARRAY(conversion->arena, float, model->value_count)};
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        if (reaches_softmax(model->graph->inputs.items[i], false, 2 * LONGEST_LOOK_AHEAD))
            spreading.wide[model->graph->inputs.items[i]->id] = STAY_MASKING;
    spread_through_graph(&spreading, model->graph);
}
