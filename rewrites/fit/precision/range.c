/* Goes forwards from what float16 cannot hold, and keeps the nodes that it reaches. A value's hazard is the reason:
 * it is a mask, a count, or may be out of range. */
#include "rewrites/fit/precision/conversion.h"

#define LARGEST_SAFE 8192.0     /* an eighth of the largest float16, and below the usual masks */
#define SMALLEST_NORMAL 0x1p-14 /* of float16 */

enum {
    LONGEST_LOOK_AHEAD = 4 /* in nodes */
};

typedef struct Spreading {
    Conversion *conversion;
    const double *magnitudes;
    Stay *hazards;  /* by value: why those that make and read it stay */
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

static Stay hazard_of(const Spreading *spreading, const Value *value)
{
    if (is_float32_constant(value))
        return largest_in(spreading, value) > LARGEST_SAFE ? STAY_MASKING : STAY_NOT;
    return value ? spreading->hazards[value->id] : STAY_NOT;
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

/* Whether all float operands are constant or have that hazard. */
static bool is_unmixed(const Spreading *spreading, const Node *node, Stay hazard)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && dtype_is_float(operand->meta.dtype) && !operand->constant &&
            hazard_of(spreading, operand) != hazard)
            return false;
    }
    return true;
}

static bool has_bounded_result(OpKind kind)
{
    return kind == OP_SIN || kind == OP_COS || kind == OP_TANH || kind == OP_SIGMOID || kind == OP_ERF ||
           kind == OP_SOFTMAX || kind == OP_LOG || kind == OP_SQRT;
}

/* Whether the node's result has that operand's hazard. A mask stays one until its Softmax, so that a row which is
 * masked whole comes out as it did. A large bound of a Clip is no mask. */
static bool carries_hazard(const Spreading *spreading, const Node *node, int operand, Stay hazard)
{
    OpKind kind = node->op.kind;
    if (only_moves(node) || node_has_trait(node, OP_CONTROL))
        return kind != OP_CALL;
    bool is_bound = (kind == OP_CLIP || kind == OP_MIN || kind == OP_MAX) && node_input(node, operand)->constant;
    if (hazard == STAY_MASKING)
        return !is_bound && (is_arithmetic(kind) || node_has_trait(node, OP_NEVER_ROUNDS | OP_REDUCES) ||
                             kind == OP_CAST_LIKE || kind == OP_SCATTER_ND || kind == OP_SCATTER_ELEMENTS);
    if (!is_unmixed(spreading, node, hazard))
        return false;
    if (hazard == STAY_COUNTING)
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

/* The hazard that the node's results have by themselves. */
static Stay own_hazard(const Spreading *spreading, const Node *node)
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

static Stay worse_hazard(Stay a, Stay b)
{
    return a == STAY_MASKING || b == STAY_NOT ? a : b;
}

static bool was_seen_large(const Spreading *spreading, const Value *value)
{
    return spreading->magnitudes && value && !value->constant && spreading->magnitudes[value->id] > LARGEST_SAFE;
}

static void spread_through_graph(Spreading *spreading, const Graph *graph);

/* What enters a body may come out of it, and in a loop enter it again. */
static Stay spread_through_bodies(Spreading *spreading, const Node *node, Stay hazard)
{
    for (int i = 0; i < converted_body_count(node); i++) {
        const Graph *body = node->bodies[i];
        Stay entering;
        do {
            entering = hazard;
            for (size_t k = 0; k < body->inputs.count; k++)
                spreading->hazards[body->inputs.items[k]->id] = entering;
            spread_through_graph(spreading, body);
            for (int k = 0; k < graph_output_count(body) && hazard != STAY_MASKING; k++)
                if (hazard == STAY_NOT || hazard_of(spreading, graph_output(body, k)) == STAY_MASKING)
                    hazard = hazard_of(spreading, graph_output(body, k));
        } while (hazard != entering && body->inputs.count > 0);
    }
    return hazard;
}

static void spread_through_node(Spreading *spreading, const Node *node)
{
    Conversion *conversion = spreading->conversion;
    Stay hazard = own_hazard(spreading, node);
    for (int i = 0; i < node->input_count && !node_has_trait(node, OP_READS_SHAPE); i++) {
        const Value *operand = node_input(node, i);
        Stay own = operand && operand->meta.dtype == DTYPE_F32 ? hazard_of(spreading, operand) : STAY_NOT;
        if (own != STAY_NOT && carries_hazard(spreading, node, i, own))
            hazard = worse_hazard(hazard, own);
        keep_node(conversion, node, own);
        if (was_seen_large(spreading, operand))
            keep_node(conversion, node, STAY_OUT_OF_RANGE);
    }
    hazard = spread_through_bodies(spreading, node, hazard);
    keep_node(conversion, node, hides_large_sum(node->op.kind) ? STAY_OUT_OF_RANGE : hazard);
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (!output)
            continue;
        spreading->hazards[output->id] = output->meta.dtype == DTYPE_F32 ? hazard : STAY_NOT;
        if (was_seen_large(spreading, output))
            keep_node(conversion, node, STAY_OUT_OF_RANGE);
        if (spreading->magnitudes && spreading->magnitudes[output->id] < 0)
            keep_node(conversion, node, STAY_UNSEEN);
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
            spreading.hazards[model->graph->inputs.items[i]->id] = STAY_MASKING;
    spread_through_graph(&spreading, model->graph);
}
