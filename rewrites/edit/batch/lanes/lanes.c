/* Finds a lane of a node by its traits, or in the file of its family. */
#include "rewrites/edit/batch/lanes/families.h"

enum {
    MOST_FIXED_OPERANDS = 9,
    FIRST_OPSET_THAT_ALWAYS_BROADCASTS = 8,
};

Lane lane_create(Mapping *m, const Node *node)
{
    int room = node->input_count + MOST_FIXED_OPERANDS;
    Lane lane = {node->op, ARENA_ARRAY(m->arena, LaneOperand, room), node->input_count,
                 ARENA_ARRAY(m->arena, int, node->output_count)};
    for (int i = 0; i < room; i++)
        lane.operands[i].axis = NO_AXIS;
    return lane;
}

Shape lane_operand_shape(Mapping *m, const Node *node, const Lane *lane, int index)
{
    Shape shape = old_shape(m, node_input(node, index));
    return shape_extended(&shape, shape.rank + lane->operands[index].padding);
}

bool lane_take(Lane *lane, int operand, int axis)
{
    lane->operands[operand].axis = axis;
    return true;
}

bool lane_take_all(const Node *node, Lane *lane, int axis)
{
    for (int i = 0; i < node->input_count; i++)
        lane_take(lane, i, axis);
    return true;
}

bool lane_take_aligned(const Node *node, Lane *lane, int operand, int axis, int rank)
{
    if (node_input(node, operand))
        lane->operands[operand] = (LaneOperand){axis, rank - operand_rank(node, operand), .broadcasts = true};
    return lane->operands[operand].padding >= 0;
}

int position_of_axis(const Integers *axes, int axis, int rank)
{
    for (int i = 0; i < axes->count; i++)
        if (from_front(axes->items[i], rank) == axis)
            return i;
    return NO_AXIS;
}

Integers as_integers(IntList list)
{
    Integers integers = {0};
    for (; integers.count < list.count && integers.count < MAX_RANK; integers.count++)
        integers.items[integers.count] = list.items[integers.count];
    return integers;
}

int surviving_axis(const Integers *dropped, int axis, int rank)
{
    for (int i = 0; i < rank; i++)
        if (position_of_axis(dropped, i, rank) == NO_AXIS && axis-- == 0)
            return i;
    return NO_AXIS;
}

bool vector_entry_is(Mapping *m, const Value *vector, int64_t index, int64_t wanted)
{
    return index < meta_constant_count(&vector->meta) && vector->meta.contents &&
           same_dim(m, vector->meta.contents[index], dim_constant(wanted));
}

bool line_up_operands(Mapping *m, const Node *node, int axis, Lane *lane)
{
    int rank = result_rank(node);
    int64_t opset = m->fitting->model->target.opsets.of[DOMAIN_STANDARD];
    bool is_old = opset && opset < FIRST_OPSET_THAT_ALWAYS_BROADCASTS;
    for (int i = 0; i < node->input_count; i++) {
        LaneOperand *operand = &lane->operands[i];
        lane_take_aligned(node, lane, i, axis, rank);
        if (node->op.broadcast.anchored && operand->padding > 0) {
            int own = axis - from_front(node->op.broadcast.axis, rank);
            bool has_axis = axis != STACKED && own >= 0 && own < operand_rank(node, i);
            *operand = (LaneOperand){has_axis ? own : NO_AXIS, .broadcasts = true};
        } else if ((node->op.kind == OP_PRELU && i == 0) || (is_old && operand->padding == 0)) {
            operand->broadcasts = false;
        }
    }
    return true;
}

bool find_lane(Mapping *m, const Node *node, int number, Lane *lane)
{
    OpKind kind = node->op.kind;
    if (kind == OP_CALL)
        return find_call_lane(m, node, number, lane);
    bool is_recurrent = kind == OP_LSTM || kind == OP_GRU || kind == OP_RNN;
    if (number >= (is_recurrent ? 1 : result_rank(node)))
        return false;
    *lane = lane_create(m, node);
    for (int i = 0; i < node->output_count; i++)
        lane->output_axes[i] = number;
    if (is_recurrent)
        return recurrent_lane(node, lane);
    if (node_has_trait(node, OP_ELEMENTWISE))
        return lane_take(lane, 0, number);
    if (node_has_trait(node, OP_BROADCASTING))
        return line_up_operands(m, node, number, lane);
    if (node_has_trait(node, OP_REDUCES))
        return reduction_lane(node, number, lane);
    if (node_has_trait(node, OP_MAPS_MATRICES))
        return number < result_rank(node) - 2 && lane_take(lane, 0, number);
    if (node_has_trait(node, OP_QUANTIZED))
        return quantized_lane(node, number, lane);
    return node_has_trait(node, OP_MOVES) ? movement_lane(m, node, number, lane)
                                          : computing_lane(m, node, number, lane);
}
