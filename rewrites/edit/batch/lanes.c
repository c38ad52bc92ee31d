/* The lanes of each family of operators. A lane's number is its axis in the first output, unless a comment says
 * otherwise. The caller checks that the dims along a lane are equal. An operator that is not here has no lane. */
#include "op/einsum.h"
#include "op/operands.h"
#include "rewrites/edit/batch/mapping.h"

enum {
    MOST_FIXED_OPERANDS = 9,
    FIRST_OPSET_THAT_ALWAYS_BROADCASTS = 8,
    ATTENTION_RANK = 4,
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

static int rank_of(const Node *node, int operand)
{
    return node_input(node, operand)->meta.rank;
}

static int result_rank(const Node *node)
{
    return node_output(node, 0) ? node->outputs[0]->meta.rank : 0;
}

static int resolved(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

/* Puts that operand on the lane. True, so that it can end a condition. */
static bool take(Lane *lane, int operand, int axis)
{
    lane->operands[operand].axis = axis;
    return true;
}

static bool take_all(const Node *node, Lane *lane, int axis)
{
    for (int i = 0; i < node->input_count; i++)
        take(lane, i, axis);
    return true;
}

/* For an operand that is broadcast to a tensor of |rank|. */
static bool take_aligned(const Node *node, Lane *lane, int operand, int axis, int rank)
{
    if (node_input(node, operand))
        lane->operands[operand] = (LaneOperand){axis, rank - rank_of(node, operand), .broadcasts = true};
    return lane->operands[operand].padding >= 0;
}

static bool is_single(const Node *node, int operand)
{
    return !node_input(node, operand) || meta_constant_count(&node_input(node, operand)->meta) == 1;
}

/* The position of |axis| in a list, or NO_AXIS. */
static int position_of(const Integers *axes, int axis, int rank)
{
    for (int i = 0; i < axes->count; i++)
        if (resolved(axes->items[i], rank) == axis)
            return i;
    return NO_AXIS;
}

static Integers as_integers(IntList list)
{
    Integers integers = {0};
    for (; integers.count < list.count && integers.count < MAX_RANK; integers.count++)
        integers.items[integers.count] = list.items[integers.count];
    return integers;
}

static Integers first_axes(int64_t count)
{
    Integers axes = {0};
    for (; axes.count < count && axes.count < MAX_RANK; axes.count++)
        axes.items[axes.count] = axes.count;
    return axes;
}

/* The axis of the operand that becomes |axis| when the listed ones are dropped. */
static int surviving_axis(const Integers *dropped, int axis, int rank)
{
    for (int i = 0; i < rank; i++)
        if (position_of(dropped, i, rank) == NO_AXIS && axis-- == 0)
            return i;
    return NO_AXIS;
}

static bool entry_is(Mapping *m, const Value *vector, int64_t index, int64_t wanted)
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
        take_aligned(node, lane, i, axis, rank);
        if (node->op.broadcast.anchored && operand->padding > 0) {
            int own = axis - resolved(node->op.broadcast.axis, rank);
            bool has_axis = axis != STACKED && own >= 0 && own < rank_of(node, i);
            *operand = (LaneOperand){has_axis ? own : NO_AXIS, .broadcasts = true};
        } else if ((node->op.kind == OP_PRELU && i == 0) || (is_old && operand->padding == 0)) {
            operand->broadcasts = false;
        }
    }
    return true;
}

static bool reduction_lane(const Node *node, int axis, Lane *lane)
{
    int rank = rank_of(node, REDUCE_X);
    bool keeps = node_has_trait(node, OP_REDUCES) ? node->op.reduce.keepdims : node->op.arg.keepdims;
    Integers axes = {0};
    if (!node_has_trait(node, OP_REDUCES))
        axes = (Integers){1, {node->op.arg.axis}};
    else if (node_input(node, REDUCE_AXES) && !constant_integers(node_input(node, REDUCE_AXES), &axes))
        return false;
    else if (!axes.count && !node->op.reduce.noop_with_empty_axes)
        return false;
    return keeps ? position_of(&axes, axis, rank) == NO_AXIS && take(lane, REDUCE_X, axis)
                 : take(lane, REDUCE_X, surviving_axis(&axes, axis, rank));
}

static bool read_sliced_axes(const Node *node, Integers *axes)
{
    int64_t count = meta_constant_count(&node_input(node, SLICE_STARTS)->meta);
    *axes = first_axes(count);
    return node_input(node, SLICE_AXES) ? constant_integers(node_input(node, SLICE_AXES), axes) : count >= 0;
}

/* A listed axis whose dim stays is taken whole, unless it is reversed. */
static bool slices_forwards(Mapping *m, const Node *node, int axis)
{
    Integers axes;
    if (!read_sliced_axes(node, &axes))
        return false;
    int position = position_of(&axes, axis, rank_of(node, SLICE_X));
    return position == NO_AXIS || !node_input(node, SLICE_STEPS) ||
           entry_is(m, node_input(node, SLICE_STEPS), position, 1);
}

static bool slice_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    Integers dropped = as_integers(node->op.slice.drop_axes);
    int own = surviving_axis(&dropped, axis, rank_of(node, SLICE_X));
    return own != NO_AXIS && slices_forwards(m, node, own) && take(lane, SLICE_X, own);
}

static bool assignment_lane(const Node *node, int axis, Lane *lane)
{
    int rank = rank_of(node, SLICE_X);
    Integers axes;
    if (!read_sliced_axes(node, &axes) || position_of(&axes, axis, rank) != NO_AXIS)
        return false;
    IntList dropped = node->op.slice.drop_axes;
    int in_part = axis;
    for (int i = 0; i < dropped.count; i++)
        in_part -= resolved(dropped.items[i], rank) < axis;
    return take(lane, SLICE_X, axis) && take_aligned(node, lane, SLICE_ASSIGNED, in_part, rank - dropped.count);
}

static bool pad_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    int rank = rank_of(node, PAD_X);
    Integers axes = first_axes(rank);
    if (node_input(node, PAD_AXES) && !constant_integers(node_input(node, PAD_AXES), &axes))
        return false;
    const Value *pads = node_input(node, PAD_PADS);
    int position = position_of(&axes, axis, rank);
    return (position == NO_AXIS || (entry_is(m, pads, position, 0) && entry_is(m, pads, axes.count + position, 0))) &&
           take(lane, PAD_X, axis);
}

static bool is_given(const Node *node, int operand)
{
    return node_input(node, operand) && meta_constant_count(&node_input(node, operand)->meta) != 0;
}

static int resized_position(const Node *node, int axis)
{
    int rank = rank_of(node, RESIZE_X);
    Integers axes = node->op.resize.axes.count ? as_integers(node->op.resize.axes) : first_axes(rank);
    return position_of(&axes, axis, rank);
}

/* Runtimes interpolate only along the last axes, so only the first is offered. */
static bool resize_lane_exists(const Node *node)
{
    const ResizeParams *resize = &node->op.resize;
    int position = resized_position(node, 0);
    if (position == NO_AXIS)
        return true;
    if (resize->coordinates == RESIZE_TF_CROP_AND_RESIZE || resize->coordinates == RESIZE_TF_HALF_PIXEL_FOR_NN)
        return false;
    if (is_given(node, RESIZE_SIZES))
        return resize->aspect == ASPECT_STRETCH;
    const Value *scales = node_input(node, RESIZE_SCALES);
    return scales && scales->constant && position < tensor_count(scales->constant) &&
           tensor_get_float(scales->constant, position) == 1;
}

/* For an operator that puts the axes of |inserted| in the place of one axis of |outer|. */
static bool insertion_lane(Lane *lane, int outer, int inserted, int at, int count, int axis)
{
    if (axis >= at && axis < at + count)
        return take(lane, inserted, axis - at);
    return take(lane, outer, axis < at ? axis : axis - count + 1);
}

static bool indexed_nd_lane(const Node *node, int axis, Lane *lane)
{
    int data_rank = rank_of(node, GATHER_X);
    int leading = rank_of(node, GATHER_INDICES) - 1;
    if (node->op.kind == OP_SCATTER_ND) {
        int in_updates = axis - data_rank + rank_of(node, SCATTER_ND_UPDATES);
        return in_updates >= leading && take(lane, SCATTER_ND_X, axis) && take(lane, SCATTER_ND_UPDATES, in_updates);
    }
    if (axis < node->op.gather_nd.batch_dims)
        return take_all(node, lane, axis);
    return axis < leading ? take(lane, GATHER_INDICES, axis)
                          : take(lane, GATHER_X, axis - result_rank(node) + data_rank);
}

/* The product of the operands |a| and |b|. */
static bool product_lane(const Node *node, int a, int b, int axis, Lane *lane)
{
    MatMulParams flags = node_has_trait(node, OP_QUANTIZED) ? (MatMulParams){0} : node->op.matmul;
    int a_rank = rank_of(node, a);
    int b_rank = rank_of(node, b);
    int outer = result_rank(node) - (a_rank > 1) - (b_rank > 1);
    if (axis < outer)
        return (a_rank == 1 || take_aligned(node, lane, a, axis, outer + 2)) &&
               (b_rank == 1 || take_aligned(node, lane, b, axis, outer + 2));
    if (axis == outer && a_rank > 1)
        return take(lane, a, a_rank - 2 + flags.transpose_a);
    return take(lane, b, b_rank - 1 - flags.transpose_b);
}

static bool einsum_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    EinsumTerm *terms = ARENA_ARRAY(m->arena, EinsumTerm, node->input_count);
    EinsumTerm output;
    for (int i = 0; i < node->input_count; i++)
        terms[i].rank = rank_of(node, i);
    if (einsum_parse(&(Diag){{0}}, node->op.einsum.equation, terms, node->input_count, &output) != STATUS_OK)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        for (int own = 0; own < terms[i].rank; own++) {
            if (terms[i].labels[own] != output.labels[axis])
                continue;
            if (lane->operands[i].axis != NO_AXIS)
                return false;
            take(lane, i, own);
        }
    }
    return true;
}

/* Its only lane has the number 0. */
static bool recurrent_lane(const Node *node, Lane *lane)
{
    int axis = !node->op.recurrent.batch_first;
    for (int i = 0; i < node->output_count; i++)
        lane->output_axes[i] = i == RECURRENT_OUT ? 2 * axis : axis;
    return take(lane, RECURRENT_X, axis) && take(lane, RECURRENT_LENGTHS, 0) && take(lane, RECURRENT_HIDDEN, axis) &&
           take(lane, RECURRENT_CELL, axis);
}

static bool layer_norm_lane(const Node *node, int axis, Lane *lane)
{
    int rank = rank_of(node, NORM_X);
    int first = resolved(node->op.norm.axis, rank);
    for (int i = NORM_SCALE; i <= NORM_BIAS; i++)
        if (node_input(node, i) && rank_of(node, i) >= rank - axis && !is_single(node, i))
            return false;
    return axis < first && take(lane, NORM_X, axis);
}

/* The operators that take images, or sequences, one by one along their first axis. */
static bool first_axis_lane(const Node *node, Lane *lane)
{
    switch (node->op.kind) {
    case OP_MAX_POOL:
        return !node_output(node, POOL_OUT_INDICES) && take(lane, 0, 0);
    case OP_CONV:
    case OP_CONV_TRANSPOSE:
    case OP_CONV_INTEGER:
    case OP_QLINEAR_CONV:
    case OP_AVERAGE_POOL:
    case OP_LP_POOL:
    case OP_GLOBAL_MAX_POOL:
    case OP_GLOBAL_AVERAGE_POOL:
    case OP_ADAPTIVE_MAX_POOL:
    case OP_ADAPTIVE_AVERAGE_POOL:
    case OP_BATCH_NORM:
    case OP_INSTANCE_NORM:
    case OP_GROUP_NORM:
    case OP_LRN:
    case OP_DEPTH_TO_SPACE:
    case OP_SPACE_TO_DEPTH:
        return rank_of(node, 0) > 1 && take(lane, 0, 0);
    case OP_RESIZE:
        return resize_lane_exists(node) && take(lane, RESIZE_X, 0);
    case OP_GRID_SAMPLE:
        return take_all(node, lane, 0);
    case OP_ATTENTION:
        return take_all(node, lane, 0) && take_aligned(node, lane, ATTENTION_MASK, 0, ATTENTION_RANK);
    case OP_ROTARY_EMBEDDING:
        return node_input(node, ROTARY_POSITIONS) ? take(lane, ROTARY_X, 0) && take(lane, ROTARY_POSITIONS, 0)
                                                  : take_all(node, lane, 0);
    default:
        return false;
    }
}

/* The operators that copy elements. */
static bool movement_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    const Op *op = &node->op;
    int rank = result_rank(node);
    switch (op->kind) {
    case OP_TRANSPOSE:
        return take(lane, 0, op->transpose.perm.count ? (int)op->transpose.perm.items[axis] : rank - 1 - axis);
    case OP_CONCAT:
    case OP_GATHER_ELEMENTS:
        return axis != resolved(op->along.axis, rank) && take_all(node, lane, axis);
    case OP_STACK:
        return axis != resolved(op->along.axis, rank) &&
               take_all(node, lane, axis - (axis > resolved(op->along.axis, rank)));
    case OP_SPLIT:
        return axis != resolved(op->split.axis, rank) && take(lane, SPLIT_X, axis);
    case OP_SLICE:
        return slice_lane(m, node, axis, lane);
    case OP_SLICE_ASSIGN:
        return assignment_lane(node, axis, lane);
    case OP_EXPAND:
    case OP_TILE:
        return take_aligned(node, lane, 0, axis, rank);
    case OP_PAD:
        return pad_lane(m, node, axis, lane);
    case OP_REVERSE_SEQUENCE:
        if (axis == op->reverse_sequence.batch_axis)
            take(lane, REVERSE_SEQUENCE_LENGTHS, 0);
        return axis != op->reverse_sequence.time_axis && take(lane, REVERSE_SEQUENCE_X, axis);
    case OP_GATHER:
        return insertion_lane(lane, GATHER_X, GATHER_INDICES, resolved(op->along.axis, rank_of(node, GATHER_X)),
                              rank_of(node, GATHER_INDICES), axis);
    case OP_GATHER_ND:
        return indexed_nd_lane(node, axis, lane);
    default:
        return axis == 0 && first_axis_lane(node, lane);
    }
}

static bool all_single(const Node *node, int first, int last)
{
    bool single = true;
    for (int i = first; i <= last; i++)
        single &= is_single(node, i);
    return single;
}

static bool quantized_lane(const Node *node, int axis, Lane *lane)
{
    const Op *op = &node->op;
    int rank = result_rank(node);
    if (node_has_trait(node, OP_MAPS_ROWS))
        return axis < rank - 1 && take(lane, 0, axis);
    switch (op->kind) {
    case OP_GATHER_BLOCKS:
        return insertion_lane(lane, GATHER_BLOCKS_TABLE, GATHER_BLOCKS_INDICES,
                              resolved(op->gather_blocks.gather_axis, rank_of(node, GATHER_BLOCKS_TABLE)),
                              rank_of(node, GATHER_BLOCKS_INDICES), axis) &&
               lane->operands[GATHER_BLOCKS_TABLE].axis == NO_AXIS;
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return (is_single(node, QUANTIZE_SCALE) ||
                (!op->quantize.block_size && axis != resolved(op->quantize.axis, rank))) &&
               take(lane, QUANTIZE_X, axis);
    case OP_MATMUL_INTEGER:
        return is_single(node, INTEGER_A_ZERO) &&
               (is_single(node, INTEGER_B_ZERO) || (axis < rank - 1 && rank_of(node, INTEGER_B_ZERO) == 1)) &&
               product_lane(node, INTEGER_A, INTEGER_B, axis, lane);
    case OP_QLINEAR_MATMUL:
        return all_single(node, QLINEAR_A_SCALE, QLINEAR_A_ZERO) && all_single(node, QLINEAR_Y_SCALE, QLINEAR_Y_ZERO) &&
               (all_single(node, QLINEAR_B_SCALE, QLINEAR_B_ZERO) ||
                (axis < rank - 1 && rank_of(node, QLINEAR_B_SCALE) == 1)) &&
               product_lane(node, QLINEAR_A, QLINEAR_B, axis, lane);
    default:
        return axis == 0 && first_axis_lane(node, lane);
    }
}

static bool computing_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    const Op *op = &node->op;
    int rank = result_rank(node);
    Integers axes;
    switch (op->kind) {
    case OP_DROPOUT:
    case OP_RANDOM_LIKE:
    case OP_CAST_LIKE:
        return take(lane, 0, axis);
    case OP_CONSTANT_OF_SHAPE:
        return true;
    case OP_ONE_HOT:
        return axis != resolved(op->along.axis, rank) &&
               take(lane, ONE_HOT_INDICES, axis - (axis > resolved(op->along.axis, rank)));
    case OP_SCATTER_ELEMENTS:
        return axis != resolved(op->scatter.axis, rank) && take_all(node, lane, axis);
    case OP_SCATTER_ND:
        return indexed_nd_lane(node, axis, lane);
    case OP_ARG_MAX:
    case OP_ARG_MIN:
        return reduction_lane(node, axis, lane);
    case OP_TOP_K:
        return axis != resolved(op->top_k.axis, rank) && take(lane, TOP_K_X, axis);
    case OP_CUM_SUM:
    case OP_CUM_PROD:
        return constant_integers(node_input(node, CUMULATE_AXIS), &axes) && position_of(&axes, axis, rank) == NO_AXIS &&
               take(lane, CUMULATE_X, axis);
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
    case OP_HARDMAX:
        return axis != resolved(op->softmax.axis, rank) &&
               (axis < resolved(op->softmax.axis, rank) || !op->softmax.spans_rest) && take(lane, 0, axis);
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return layer_norm_lane(node, axis, lane);
    case OP_LP_NORM:
        return axis != resolved(op->norm.axis, rank) && take(lane, 0, axis);
    case OP_MATMUL:
    case OP_GEMM:
        return product_lane(node, MATMUL_A, MATMUL_B, axis, lane) && take_aligned(node, lane, GEMM_C, axis, rank);
    case OP_EINSUM:
        return einsum_lane(m, node, axis, lane);
    default:
        return axis == 0 && first_axis_lane(node, lane);
    }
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
        return take(lane, 0, number);
    if (node_has_trait(node, OP_BROADCASTING))
        return line_up_operands(m, node, number, lane);
    if (node_has_trait(node, OP_REDUCES))
        return reduction_lane(node, number, lane);
    if (node_has_trait(node, OP_MAPS_MATRICES))
        return number < result_rank(node) - 2 && take(lane, 0, number);
    if (node_has_trait(node, OP_QUANTIZED))
        return quantized_lane(node, number, lane);
    return node_has_trait(node, OP_MOVES) ? movement_lane(m, node, number, lane)
                                          : computing_lane(m, node, number, lane);
}

static bool set_entry(Mapping *m, const Node *node, Lane *lane, int operand, int position, Dim entry)
{
    Value *vector = node_input(node, operand);
    if (position < 0 || (dim_is_constant(entry) && entry_is(m, vector, position, entry.offset)))
        return true;
    lane->operands[operand].setting = put_spliced(m, vector, position, 1, entry);
    return lane->operands[operand].setting != NULL;
}

static bool keep_sliced_axis_whole(Mapping *m, const Node *node, Lane *lane)
{
    Integers axes;
    read_sliced_axes(node, &axes);
    int position = position_of(&axes, lane->operands[SLICE_X].axis, rank_of(node, SLICE_X));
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
static bool resize_repeats(Mapping *m, const Node *node, Lane *lane, Dim size)
{
    int axis = lane->output_axes[0];
    int position = axis - result_rank(node) + (int)meta_constant_count(&node_input(node, 1)->meta);
    if (!batched_of(m, node_input(node, 0)) && is_one(m, lane_operand_shape(m, node, lane, 0).dims[axis]))
        return set_entry(m, node, lane, 1, position, size);
    bool keeps = node->op.kind == OP_EXPAND && node->op.expand.minus_one_keeps;
    return set_entry(m, node, lane, 1, position, dim_constant(keeps ? -1 : 1));
}

bool resize_lane(Mapping *m, const Node *node, Lane *lane, Dim size)
{
    switch (node->op.kind) {
    case OP_EXPAND:
    case OP_TILE:
        return resize_repeats(m, node, lane, size);
    case OP_CONSTANT_OF_SHAPE:
        return set_entry(m, node, lane, FILL_SHAPE, lane->output_axes[0], size);
    case OP_RESIZE:
        return !is_given(node, RESIZE_SIZES) || set_entry(m, node, lane, RESIZE_SIZES, resized_position(node, 0), size);
    case OP_SLICE:
        return keep_sliced_axis_whole(m, node, lane);
    default:
        return true;
    }
}
