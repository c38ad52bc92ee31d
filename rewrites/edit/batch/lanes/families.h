/* What the lanes of the families of operators are written with.
 *
 * A function named *_lane puts on |lane| the operands that lie along |axis| of the node's first output, and says
 * whether that is a lane. Its caller checks that the dims along it are equal. An operator that no file lists has no
 * lane. */
#ifndef REFOLD_REWRITES_EDIT_BATCH_LANES_FAMILIES_H
#define REFOLD_REWRITES_EDIT_BATCH_LANES_FAMILIES_H

#include "rewrites/edit/batch/mapping.h"

static inline int operand_rank(const Node *node, int operand)
{
    return node_input(node, operand)->meta.rank;
}

static inline int result_rank(const Node *node)
{
    return node_output(node, 0) ? node->outputs[0]->meta.rank : 0;
}

static inline int from_front(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

/* ---- lanes.c ---- */

/* Put that operand, or all, on the lane. True, so that they can end a condition. */
bool lane_take(Lane *lane, int operand, int axis);
bool lane_take_all(const Node *node, Lane *lane, int axis);

/* For an operand that is broadcast to a tensor of |rank|. False if it has more axes. */
bool lane_take_aligned(const Node *node, Lane *lane, int operand, int axis, int rank);

/* How the operands of a broadcasting operator line up with |axis| of its result, which may be STACKED. */
bool line_up_operands(Mapping *m, const Node *node, int axis, Lane *lane);

Integers as_integers(IntList list);

/* The position of |axis| in a list, or NO_AXIS. */
int position_of_axis(const Integers *axes, int axis, int rank);

/* The axis of the operand that becomes |axis| when the listed ones are dropped. */
int surviving_axis(const Integers *dropped, int axis, int rank);

bool vector_entry_is(Mapping *m, const Value *vector, int64_t index, int64_t wanted);

/* ---- movement.c ---- */

bool movement_lane(Mapping *m, const Node *node, int axis, Lane *lane);

/* For GatherND and ScatterND. */
bool indexed_nd_lane(const Node *node, int axis, Lane *lane);

/* For an operator that puts the |count| axes of the operand |inserted| in the place of axis |at| of |outer|. */
bool insertion_lane(Lane *lane, int outer, int inserted, int at, int count, int axis);

bool read_sliced_axes(const Node *node, Integers *axes);

/* ---- computing.c ---- */

bool computing_lane(Mapping *m, const Node *node, int axis, Lane *lane);
bool reduction_lane(const Node *node, int axis, Lane *lane);
bool quantized_lane(const Node *node, int axis, Lane *lane);

/* A recurrent layer has one lane, which lies on another axis in each output. */
bool recurrent_lane(const Node *node, Lane *lane);

/* For the operators that take images, or sequences, one by one along their first axis. */
bool first_axis_lane(const Node *node, Lane *lane);

/* Where a Resize's scales or sizes have the entry for |axis|, or NO_AXIS. */
int resized_position(const Node *node, int axis);

#endif
