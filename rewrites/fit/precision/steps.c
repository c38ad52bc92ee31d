/* Goes backwards from steps, rankings and angles, and keeps the nodes whose digits they depend on. No run can clear
 * those nodes, since other inputs than the ones tried could go wrong. */
#include "op/rounding.h"
#include "passes/rewriter.h"
#include "rewrites/fit/precision/conversion.h"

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
    const Node *node = source_node_of(value);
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
            keep_node(conversion, conversion->nodes.items[i], STAY_BEFORE_STEP);
}
