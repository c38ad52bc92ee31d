#include "verify/coverage.h"

/* What depends on the elements of the model's inputs. */
enum {
    VARIES_IN_ELEMENTS = 1 << 0,
    VARIES_IN_SHAPE = 1 << 1,
    VARIES_FULLY = VARIES_IN_ELEMENTS | VARIES_IN_SHAPE,
};

typedef enum Access {
    ACCESS_ENTERED,
    ACCESS_BEHIND_SIZES,
    ACCESS_BEHIND_DATA,
} Access;

typedef struct Surveyor {
    const Pairing *pairing;
    const bool *reached;
    uint8_t *variations; /* by value id */
    Coverage coverage;
} Surveyor;

static unsigned operand_variation(const Surveyor *surveyor, const Node *node, int index)
{
    const Value *operand = node_input(node, index);
    return operand ? surveyor->variations[operand->id] : 0;
}

static unsigned variation_from_operands(const Surveyor *surveyor, const Node *node)
{
    unsigned variation = node_has_trait(node, OP_IMPURE) ? VARIES_IN_ELEMENTS : 0;
    for (int i = 0; i < node->input_count; i++) {
        unsigned operand = operand_variation(surveyor, node, i);
        bool sizes = op_is_sizing_operand(node->op.kind, i) || node_has_trait(node, OP_DATA_SIZED);
        if ((operand & VARIES_IN_SHAPE) || (operand && sizes))
            return VARIES_FULLY;
        if (!node_has_trait(node, OP_READS_SHAPE))
            variation |= operand;
    }
    return variation;
}

/* Whether the data decides if the bodies run. */
static bool is_steered_by_data(const Surveyor *surveyor, const Node *node)
{
    if (node->op.kind == OP_IF || node->op.kind == OP_LOOP)
        return operand_variation(surveyor, node, 0) || operand_variation(surveyor, node, 1);
    return node->op.kind == OP_OPAQUE || (variation_from_operands(surveyor, node) & VARIES_IN_SHAPE);
}

static bool was_entered(const Surveyor *surveyor, const Graph *body)
{
    FOR_EACH_NODE (node, body)
        if (surveyor->reached[node->id])
            return true;
    return false;
}

static void count_node(Surveyor *surveyor, const Node *node, Access access)
{
    Coverage *coverage = &surveyor->coverage;
    if (surveyor->pairing->kinships[node->id] != KIN_CHANGED)
        return;
    if (surveyor->reached[node->id]) {
        coverage->run++;
    } else if (access == ACCESS_BEHIND_SIZES) {
        coverage->first_behind_sizes = coverage->behind_sizes++ ? coverage->first_behind_sizes : node;
    } else {
        coverage->first_missed = coverage->missed++ ? coverage->first_missed : node;
    }
}

static void survey(Surveyor *surveyor, const Graph *graph, Access access)
{
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Node *owner = graph->owner;
        unsigned variation = VARIES_IN_ELEMENTS;
        if (owner && owner->op.kind == OP_CALL)
            variation = operand_variation(surveyor, owner, (int)i);
        else if (owner)
            variation = VARIES_FULLY;
        surveyor->variations[graph->inputs.items[i]->id] = (uint8_t)variation;
    }
    FOR_EACH_NODE (node, graph) {
        count_node(surveyor, node, access);
        unsigned variation = variation_from_operands(surveyor, node);
        for (int i = 0; i < node->body_count; i++) {
            const Graph *body = node->bodies[i];
            Access barrier = is_steered_by_data(surveyor, node) ? ACCESS_BEHIND_DATA : ACCESS_BEHIND_SIZES;
            survey(surveyor, body, access != ACCESS_ENTERED || was_entered(surveyor, body) ? access : barrier);
            variation |= variation_from_operands(surveyor, body->result);
            variation |= barrier == ACCESS_BEHIND_DATA ? VARIES_FULLY : 0;
        }
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                surveyor->variations[node->outputs[i]->id] = (uint8_t)variation;
    }
}

Coverage coverage_measure(Arena *arena, const Pairing *pairing, const bool *reached)
{
    Arena *scratch = arena_create(arena);
    Surveyor surveyor = {pairing, reached, ARENA_ARRAY(scratch, uint8_t, pairing->second->value_count)};
    survey(&surveyor, pairing->second->graph, ACCESS_ENTERED);
    arena_destroy(scratch);
    return surveyor.coverage;
}
