/* Chooses the lane of a node that adds the least to the graph. */
#include "rewrites/edit/batch/mapping.h"

/* What a choice of lane adds to the graph. */
enum {
    COST_SHARED_AXIS = 1, /* the batch is merged with another dim */
    COST_BURIED = 1,      /* a Transpose takes it behind other dims, from where it may have to be moved */
    COST_STACKED = 1,     /* a rank that any runtime takes */
    COST_HIGH_RANK = 3,   /* a higher one */
    COST_VIEW = 2,        /* for each operand */
    COST_SPREAD_UNIT = 3, /* of repeating a shared operand for each sample */
    COST_SPREAD = 6,      /* of one that is not 1 along the lane */
};

bool stays_shared(Mapping *m, const Node *node, const Lane *lane, int index)
{
    const LaneOperand *operand = &lane->operands[index];
    if (batched_of(m, node_input(node, index)))
        return false;
    if (!node_input(node, index) || operand->axis == NO_AXIS)
        return true;
    if (!operand->broadcasts)
        return false;
    return operand->axis == STACKED || is_one(m, lane_operand_shape(m, node, lane, index).dims[operand->axis]);
}

/* Adds that dim of |shape| to those of a lane, of which there are |count| so far. False unless it is like them. */
static bool add_lane_dim(Mapping *m, Shape shape, int axis, Dim *size, int *count)
{
    if (axis < 0 || axis >= shape.rank || (*count > 0 && !same_dim(m, *size, shape.dims[axis])))
        return false;
    *size = shape.dims[axis];
    ++*count;
    return true;
}

bool has_one_dim(Mapping *m, const Node *node, const Lane *lane, Dim *size)
{
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        if (!stays_shared(m, node, lane, i) &&
            !add_lane_dim(m, lane_operand_shape(m, node, lane, i), lane->operands[i].axis, size, &count))
            return false;
    for (int i = 0; i < node->output_count; i++)
        if (is_output_read(node, i) &&
            !add_lane_dim(m, old_shape(m, node->outputs[i]), lane->output_axes[i], size, &count))
            return false;
    return count > 0;
}

static int operand_cost(Mapping *m, const Node *node, const Choice *choice, int index)
{
    Place place = {choice->lane.operands[index].axis, choice->outer};
    if (stays_shared(m, node, &choice->lane, index))
        return 0;
    if (place.axis == NO_AXIS)
        return COST_IMPOSSIBLE;
    Shape shape = lane_operand_shape(m, node, &choice->lane, index);
    const Batched *batched = batched_of(m, node_input(node, index));
    if (!batched)
        return place.axis != STACKED && is_one(m, shape.dims[place.axis]) ? COST_SPREAD_UNIT : COST_SPREAD;
    if (!same_dim(m, batched->before, elements_before(m, &shape, place)))
        return is_shrinking(m) ? COST_IMPOSSIBLE : COST_MOVE;
    Shape held = old_shape(m, batched->holder);
    Shape wanted = new_shape(m, &shape, place);
    return same_shape(m, &held, &wanted) ? 0 : COST_VIEW;
}

static void consider(Mapping *m, const Node *node, Choice choice, Choice *best)
{
    for (int i = 0; i < node->input_count && choice.cost < COST_IMPOSSIBLE; i++)
        choice.cost += operand_cost(m, node, &choice, i);
    if (choice.cost < best->cost)
        *best = choice;
}

/* The batch may stay where an operand has it, or go to the front of the axis. */
static void consider_lane(Mapping *m, const Node *node, const Lane *lane, Choice *best)
{
    Dim size = DIM_ONE;
    if (!has_one_dim(m, node, lane, &size))
        return;
    int cost = same_dim(m, size, m->from) ? 0 : COST_SHARED_AXIS;
    if (cost && node->op.kind == OP_TRANSPOSE && lane->output_axes[0] > lane->operands[0].axis)
        cost += COST_BURIED;
    for (int i = 0, tried = 0; i < node->input_count && tried < 2; i++) {
        const Batched *batched = batched_of(m, node_input(node, i));
        if (!batched)
            continue;
        tried++;
        Shape shape = lane_operand_shape(m, node, lane, i);
        Place place;
        if (place_at_axis(m, &shape, batched->before, lane->operands[i].axis, &place))
            consider(m, node, (Choice){*lane, place.outer, cost}, best);
    }
    if (!is_shrinking(m))
        consider(m, node, (Choice){*lane, DIM_ONE, cost}, best);
}

Value **lane_operands(Mapping *m, const Node *node, const Lane *lane)
{
    Value **inputs = ARENA_ARRAY(m->arena, Value *, lane->operand_count);
    for (int i = 0; i < lane->operand_count; i++)
        inputs[i] = lane->operands[i].setting ? lane->operands[i].setting : node_input(node, i);
    return inputs;
}

/* A record may spell settings in ways of its own that hold for the old rank alone. */
static bool record_fits_stacked(const Node *node, const Lane *lane)
{
    bool fits = node->source && op_equal(&node->op, &lane->op);
    for (int i = 0; i < lane->operand_count; i++)
        fits &= !lane->operands[i].setting;
    return fits;
}

bool can_spell_stacked(Mapping *m, const Node *node, const Lane *lane)
{
    Proposal proposal = {&lane->op, lane_operands(m, node, lane), lane->operand_count, node->output_count};
    return target_spell(m->fitting->model, &proposal) != NULL;
}

Choice choose_lane(Mapping *m, const Node *node)
{
    Choice best = {.cost = COST_IMPOSSIBLE};
    Lane lane;
    for (int number = 0; number < MAX_RANK && best.cost > 0; number++)
        if (find_lane(m, node, number, &lane))
            consider_lane(m, node, &lane, &best);
    if (best.cost > COST_STACKED && !is_shrinking(m) && find_stacked_lane(m, node, &lane) &&
        (record_fits_stacked(node, &lane) || can_spell_stacked(m, node, &lane))) {
        int cost = node->outputs[0]->meta.rank < USUAL_RANK ? COST_STACKED : COST_HIGH_RANK;
        consider(m, node, (Choice){lane, DIM_ONE, cost}, &best);
    }
    return best;
}
