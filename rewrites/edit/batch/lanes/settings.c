/* The operands that spell the dim of a lane, such as the shape of an Expand, and must change with it. */
#include "rewrites/edit/batch/lanes/families.h"

static bool set_entry(Mapping *m, const Node *node, Lane *lane, int operand, int position, Dim entry)
{
    Value *vector = node_input(node, operand);
    if (position < 0 || (dim_is_constant(entry) && vector_entry_is(m, vector, position, entry.offset)))
        return true;
    lane->operands[operand].setting = put_spliced(m, vector, position, 1, entry);
    return lane->operands[operand].setting != NULL;
}

static bool keep_sliced_axis_whole(Mapping *m, const Node *node, Lane *lane)
{
    Integers axes;
    read_sliced_axes(node, &axes);
    int position = position_of_axis(&axes, lane->operands[SLICE_X].axis, operand_rank(node, SLICE_X));
    if (position == NO_AXIS)
        return true;
    const int64_t bounds[] = {[SLICE_STARTS] = 0, [SLICE_ENDS] = INT32_MAX};
    for (int i = SLICE_STARTS; i <= SLICE_ENDS; i++) {
        Value *vector = put_spliced(m, node_input(node, i), position, 1, dim_constant(bounds[i]));
        lane->operands[i].setting = put_cast(m, vector, node_input(node, i)->meta.dtype);
    }
    return !m->refusal;
}

/* The entry of an Expand's shape or a Tile's repeats. It stretches only an operand that is 1 along the lane. */
static bool set_repeats(Mapping *m, const Node *node, Lane *lane, Dim size)
{
    int axis = lane->output_axes[0];
    int position = axis - result_rank(node) + (int)meta_constant_count(&node_input(node, 1)->meta);
    if (!batched_of(m, node_input(node, 0)) && is_one(m, lane_operand_shape(m, node, lane, 0).dims[axis]))
        return set_entry(m, node, lane, 1, position, size);
    bool keeps = node->op.kind == OP_EXPAND && node->op.expand.minus_one_keeps;
    return set_entry(m, node, lane, 1, position, dim_constant(keeps ? -1 : 1));
}

bool set_lane_size(Mapping *m, const Node *node, Lane *lane, Dim size)
{
    switch (node->op.kind) {
    case OP_EXPAND:
    case OP_TILE:
        return set_repeats(m, node, lane, size);
    case OP_CONSTANT_OF_SHAPE:
        return set_entry(m, node, lane, FILL_SHAPE, lane->output_axes[0], size);
    case OP_RESIZE:
        return !operand_is_given(node_input(node, RESIZE_SIZES)) ||
               set_entry(m, node, lane, RESIZE_SIZES, resized_position(node, 0), size);
    case OP_SLICE:
        return keep_sliced_axis_whole(m, node, lane);
    default:
        return true;
    }
}
