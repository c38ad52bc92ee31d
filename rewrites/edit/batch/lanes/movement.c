/* The lanes of the operators that copy elements. */
#include "rewrites/edit/batch/lanes/families.h"

bool read_sliced_axes(const Node *node, Integers *axes)
{
    int64_t count = meta_constant_count(&node_input(node, SLICE_STARTS)->meta);
    *axes = integers_below(count);
    return node_input(node, SLICE_AXES) ? constant_integers(node_input(node, SLICE_AXES), axes) : count >= 0;
}

/* A listed axis whose dim stays is taken whole, unless it is reversed. */
static bool slices_forwards(Mapping *m, const Node *node, int axis)
{
    Integers axes;
    if (!read_sliced_axes(node, &axes))
        return false;
    int position = position_of_axis(&axes, axis, operand_rank(node, SLICE_X));
    return position == NO_AXIS || !node_input(node, SLICE_STEPS) ||
           vector_entry_is(m, node_input(node, SLICE_STEPS), position, 1);
}

static bool slice_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    Integers dropped = as_integers(node->op.slice.drop_axes);
    int own = surviving_axis(&dropped, axis, operand_rank(node, SLICE_X));
    return own != NO_AXIS && slices_forwards(m, node, own) && lane_take(lane, SLICE_X, own);
}

static bool assignment_lane(const Node *node, int axis, Lane *lane)
{
    int rank = operand_rank(node, SLICE_X);
    Integers axes;
    if (!read_sliced_axes(node, &axes) || position_of_axis(&axes, axis, rank) != NO_AXIS)
        return false;
    IntList dropped = node->op.slice.drop_axes;
    int in_part = axis;
    for (int i = 0; i < dropped.count; i++)
        in_part -= from_front(dropped.items[i], rank) < axis;
    return lane_take(lane, SLICE_X, axis) &&
           lane_take_aligned(node, lane, SLICE_ASSIGNED, in_part, rank - dropped.count);
}

static bool pad_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    int rank = operand_rank(node, PAD_X);
    Integers axes = integers_below(rank);
    if (node_input(node, PAD_AXES) && !constant_integers(node_input(node, PAD_AXES), &axes))
        return false;
    const Value *pads = node_input(node, PAD_PADS);
    int position = position_of_axis(&axes, axis, rank);
    return (position == NO_AXIS ||
            (vector_entry_is(m, pads, position, 0) && vector_entry_is(m, pads, axes.count + position, 0))) &&
           lane_take(lane, PAD_X, axis);
}

bool insertion_lane(Lane *lane, int outer, int inserted, int at, int count, int axis)
{
    if (axis >= at && axis < at + count)
        return lane_take(lane, inserted, axis - at);
    return lane_take(lane, outer, axis < at ? axis : axis - count + 1);
}

bool indexed_nd_lane(const Node *node, int axis, Lane *lane)
{
    int data_rank = operand_rank(node, GATHER_X);
    int leading = operand_rank(node, GATHER_INDICES) - 1;
    if (node->op.kind == OP_SCATTER_ND) {
        int in_updates = axis - data_rank + operand_rank(node, SCATTER_ND_UPDATES);
        return in_updates >= leading && lane_take(lane, SCATTER_ND_X, axis) &&
               lane_take(lane, SCATTER_ND_UPDATES, in_updates);
    }
    if (axis < node->op.gather_nd.batch_dims)
        return lane_take_all(node, lane, axis);
    return axis < leading ? lane_take(lane, GATHER_INDICES, axis)
                          : lane_take(lane, GATHER_X, axis - result_rank(node) + data_rank);
}

bool movement_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    const Op *op = &node->op;
    int rank = result_rank(node);
    switch (op->kind) {
    case OP_TRANSPOSE:
        return lane_take(lane, 0, op->transpose.perm.count ? (int)op->transpose.perm.items[axis] : rank - 1 - axis);
    case OP_CONCAT:
    case OP_GATHER_ELEMENTS:
        return axis != from_front(op->along.axis, rank) && lane_take_all(node, lane, axis);
    case OP_STACK:
        return axis != from_front(op->along.axis, rank) &&
               lane_take_all(node, lane, axis - (axis > from_front(op->along.axis, rank)));
    case OP_SPLIT:
        return axis != from_front(op->split.axis, rank) && lane_take(lane, SPLIT_X, axis);
    case OP_SLICE:
        return slice_lane(m, node, axis, lane);
    case OP_SLICE_ASSIGN:
        return assignment_lane(node, axis, lane);
    case OP_EXPAND:
    case OP_TILE:
        return lane_take_aligned(node, lane, 0, axis, rank);
    case OP_PAD:
        return pad_lane(m, node, axis, lane);
    case OP_REVERSE_SEQUENCE:
        if (axis == op->reverse_sequence.batch_axis)
            lane_take(lane, REVERSE_SEQUENCE_LENGTHS, 0);
        return axis != op->reverse_sequence.time_axis && lane_take(lane, REVERSE_SEQUENCE_X, axis);
    case OP_GATHER:
        return insertion_lane(lane, GATHER_X, GATHER_INDICES, from_front(op->along.axis, operand_rank(node, GATHER_X)),
                              operand_rank(node, GATHER_INDICES), axis);
    case OP_GATHER_ND:
        return indexed_nd_lane(node, axis, lane);
    default:
        return axis == 0 && first_axis_lane(node, lane);
    }
}
