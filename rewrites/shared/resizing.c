#include "rewrites/shared/resizing.h"

static bool read_padded_axes(const Node *pad, int rank, Integers *axes)
{
    Integers amounts;
    if (node_input(pad, PAD_AXES) || !constant_integers(node_input(pad, PAD_PADS), &amounts) ||
        amounts.count != 2 * rank)
        return false;
    axes->count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (amounts.items[axis] || amounts.items[axis + rank])
            axes->items[axes->count++] = axis;
    return pad->op.pad.mode == PAD_CONSTANT; /* runtimes have the other modes only for some axes */
}

static bool read_spelled_axes(const Node *node, int rank, Integers *axes)
{
    switch (node->op.kind) {
    case OP_CONCAT:
    case OP_GATHER:
        *axes = (Integers){1, {node->op.along.axis}};
        return node->op.kind == OP_CONCAT || node_input(node, GATHER_INDICES)->meta.rank == 1;
    case OP_MATMUL:
        *axes = (Integers){1, {-1}};
        return rank >= 2 && node_input(node, MATMUL_B)->meta.rank == 2 && !node->op.matmul.transpose_a;
    case OP_SLICE:
        return node->op.slice.drop_axes.count == 0 && constant_integers(node_input(node, SLICE_AXES), axes);
    case OP_PAD:
        return read_padded_axes(node, rank, axes);
    default:
        *axes = (Integers){1, {-1}};
        return rank >= 2 && node_has_trait(node, OP_MAPS_ROWS);
    }
}

bool read_resized_axes(const Node *node, Integers *axes)
{
    int rank = node_input(node, 0) ? node_input(node, 0)->meta.rank : 0;
    if (!read_spelled_axes(node, rank, axes))
        return false;
    for (int i = 0; i < axes->count; i++)
        if (!resolve_axis(&axes->items[i], rank))
            return false;
    return true;
}

void move_resized_axes(Rewriter *rw, const Integers *axes, const Integers *moved, int rank, Op *op, Value **operands)
{
    Integers old_amounts;
    if (op->kind == OP_CONCAT || op->kind == OP_GATHER) {
        op->along.axis = moved->items[0];
    } else if (op->kind == OP_SLICE) {
        operands[SLICE_AXES] = draft_integers(rw, operands[SLICE_AXES]->meta.dtype, 1, moved->items, moved->count);
    } else if (op->kind == OP_PAD && constant_integers(operands[PAD_PADS], &old_amounts)) {
        int64_t amounts[2 * MAX_RANK] = {0};
        for (int i = 0; i < axes->count; i++) {
            amounts[moved->items[i]] = old_amounts.items[axes->items[i]];
            amounts[moved->items[i] + rank] = old_amounts.items[axes->items[i] + old_amounts.count / 2];
        }
        operands[PAD_PADS] = draft_vector(rw, amounts, 2 * rank);
    }
}
