/* The lanes of reductions, products, layers and quantized operators. */
#include "op/einsum.h"
#include "rewrites/edit/batch/lanes/families.h"
#include "rewrites/shared/reduction.h"

enum {
    ATTENTION_RANK = 4
};

static bool is_single(const Node *node, int operand)
{
    return !node_input(node, operand) || meta_constant_count(&node_input(node, operand)->meta) == 1;
}

static bool all_single(const Node *node, int first, int last)
{
    bool single = true;
    for (int i = first; i <= last; i++)
        single &= is_single(node, i);
    return single;
}

bool reduction_lane(const Node *node, int axis, Lane *lane)
{
    int rank = operand_rank(node, REDUCE_X);
    Integers axes = {0};
    if (!node_has_trait(node, OP_REDUCES))
        axes = (Integers){1, {node->op.arg.axis}};
    else if (node_input(node, REDUCE_AXES) && !constant_integers(node_input(node, REDUCE_AXES), &axes))
        return false;
    else if (!axes.count && !node->op.reduce.noop_with_empty_axes)
        return false;
    if (keeps_reduced_dims(node))
        return position_of_axis(&axes, axis, rank) == NO_AXIS && lane_take(lane, REDUCE_X, axis);
    return lane_take(lane, REDUCE_X, surviving_axis(&axes, axis, rank));
}

/* The product of the operands |a| and |b|. */
static bool product_lane(const Node *node, int a, int b, int axis, Lane *lane)
{
    MatMulParams flags = node_has_trait(node, OP_QUANTIZED) ? (MatMulParams){0} : node->op.matmul;
    int a_rank = operand_rank(node, a);
    int b_rank = operand_rank(node, b);
    int outer = result_rank(node) - (a_rank > 1) - (b_rank > 1);
    if (axis < outer)
        return (a_rank == 1 || lane_take_aligned(node, lane, a, axis, outer + 2)) &&
               (b_rank == 1 || lane_take_aligned(node, lane, b, axis, outer + 2));
    if (axis == outer && a_rank > 1)
        return lane_take(lane, a, a_rank - 2 + flags.transpose_a);
    return lane_take(lane, b, b_rank - 1 - flags.transpose_b);
}

static bool einsum_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    EinsumTerm *terms = ARENA_ARRAY(m->arena, EinsumTerm, node->input_count);
    EinsumTerm output;
    for (int i = 0; i < node->input_count; i++)
        terms[i].rank = operand_rank(node, i);
    if (einsum_parse(&(Diag){{0}}, node->op.einsum.equation, terms, node->input_count, &output) != STATUS_OK)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        for (int own = 0; own < terms[i].rank; own++) {
            if (terms[i].labels[own] != output.labels[axis])
                continue;
            if (lane->operands[i].axis != NO_AXIS)
                return false;
            lane_take(lane, i, own);
        }
    }
    return true;
}

bool recurrent_lane(const Node *node, Lane *lane)
{
    int axis = node->op.recurrent.batch_first ? 0 : 1;
    for (int i = 0; i < node->output_count; i++)
        lane->output_axes[i] = i == RECURRENT_OUT ? 2 * axis : axis;
    return lane_take(lane, RECURRENT_X, axis) && lane_take(lane, RECURRENT_LENGTHS, 0) &&
           lane_take(lane, RECURRENT_HIDDEN, axis) && lane_take(lane, RECURRENT_CELL, axis);
}

static bool layer_norm_lane(const Node *node, int axis, Lane *lane)
{
    int rank = operand_rank(node, NORM_X);
    int first = from_front(node->op.norm.axis, rank);
    for (int i = NORM_SCALE; i <= NORM_BIAS; i++)
        if (node_input(node, i) && operand_rank(node, i) >= rank - axis && !is_single(node, i))
            return false;
    return axis < first && lane_take(lane, NORM_X, axis);
}

int resized_position(const Node *node, int axis)
{
    int rank = operand_rank(node, RESIZE_X);
    Integers axes = node->op.resize.axes.count ? as_integers(node->op.resize.axes) : integers_below(rank);
    return position_of_axis(&axes, axis, rank);
}

/* Runtimes interpolate only along the last axes, so only the first is offered. */
static bool resize_keeps_first_axis(const Node *node)
{
    const ResizeParams *resize = &node->op.resize;
    int position = resized_position(node, 0);
    if (position == NO_AXIS)
        return true;
    if (resize->coordinates == RESIZE_TF_CROP_AND_RESIZE || resize->coordinates == RESIZE_TF_HALF_PIXEL_FOR_NN)
        return false;
    if (operand_is_given(node_input(node, RESIZE_SIZES)))
        return resize->aspect == ASPECT_STRETCH;
    const Value *scales = node_input(node, RESIZE_SCALES);
    return scales && scales->constant && position < tensor_count(scales->constant) &&
           tensor_get_float(scales->constant, position) == 1;
}

bool first_axis_lane(const Node *node, Lane *lane)
{
    switch (node->op.kind) {
    case OP_MAX_POOL:
        return !node_output(node, POOL_OUT_INDICES) && lane_take(lane, 0, 0);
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
        return operand_rank(node, 0) > 1 && lane_take(lane, 0, 0);
    case OP_RESIZE:
        return resize_keeps_first_axis(node) && lane_take(lane, RESIZE_X, 0);
    case OP_GRID_SAMPLE:
        return lane_take_all(node, lane, 0);
    case OP_ATTENTION:
        return lane_take_all(node, lane, 0) && lane_take_aligned(node, lane, ATTENTION_MASK, 0, ATTENTION_RANK);
    case OP_ROTARY_EMBEDDING:
        return node_input(node, ROTARY_POSITIONS) ? lane_take(lane, ROTARY_X, 0) && lane_take(lane, ROTARY_POSITIONS, 0)
                                                  : lane_take_all(node, lane, 0);
    default:
        return false;
    }
}

bool quantized_lane(const Node *node, int axis, Lane *lane)
{
    const Op *op = &node->op;
    int rank = result_rank(node);
    if (node_has_trait(node, OP_MAPS_ROWS))
        return axis < rank - 1 && lane_take(lane, 0, axis);
    switch (op->kind) {
    case OP_GATHER_BLOCKS:
        return insertion_lane(lane, GATHER_BLOCKS_TABLE, GATHER_BLOCKS_INDICES,
                              from_front(op->gather_blocks.gather_axis, operand_rank(node, GATHER_BLOCKS_TABLE)),
                              operand_rank(node, GATHER_BLOCKS_INDICES), axis) &&
               lane->operands[GATHER_BLOCKS_TABLE].axis == NO_AXIS;
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return (is_single(node, QUANTIZE_SCALE) ||
                (!op->quantize.block_size && axis != from_front(op->quantize.axis, rank))) &&
               lane_take(lane, QUANTIZE_X, axis);
    case OP_MATMUL_INTEGER:
        return is_single(node, INTEGER_A_ZERO) &&
               (is_single(node, INTEGER_B_ZERO) || (axis < rank - 1 && operand_rank(node, INTEGER_B_ZERO) == 1)) &&
               product_lane(node, INTEGER_A, INTEGER_B, axis, lane);
    case OP_QLINEAR_MATMUL:
        return all_single(node, QLINEAR_A_SCALE, QLINEAR_A_ZERO) && all_single(node, QLINEAR_Y_SCALE, QLINEAR_Y_ZERO) &&
               (all_single(node, QLINEAR_B_SCALE, QLINEAR_B_ZERO) ||
                (axis < rank - 1 && operand_rank(node, QLINEAR_B_SCALE) == 1 &&
                 operand_rank(node, QLINEAR_B_ZERO) <= 1)) &&
               product_lane(node, QLINEAR_A, QLINEAR_B, axis, lane);
    default:
        return axis == 0 && first_axis_lane(node, lane);
    }
}

bool computing_lane(Mapping *m, const Node *node, int axis, Lane *lane)
{
    const Op *op = &node->op;
    int rank = result_rank(node);
    Integers axes;
    switch (op->kind) {
    case OP_DROPOUT:
    case OP_RANDOM_LIKE:
    case OP_CAST_LIKE:
        return lane_take(lane, 0, axis);
    case OP_CONSTANT_OF_SHAPE:
        return true;
    case OP_ONE_HOT:
        return axis != from_front(op->along.axis, rank) &&
               lane_take(lane, ONE_HOT_INDICES, axis - (axis > from_front(op->along.axis, rank)));
    case OP_SCATTER_ELEMENTS:
        return axis != from_front(op->scatter.axis, rank) && lane_take_all(node, lane, axis);
    case OP_SCATTER_ND:
        return indexed_nd_lane(node, axis, lane);
    case OP_ARG_MAX:
    case OP_ARG_MIN:
        return reduction_lane(node, axis, lane);
    case OP_TOP_K:
        return axis != from_front(op->top_k.axis, rank) && lane_take(lane, TOP_K_X, axis);
    case OP_CUM_SUM:
    case OP_CUM_PROD:
        return constant_integers(node_input(node, CUMULATE_AXIS), &axes) &&
               position_of_axis(&axes, axis, rank) == NO_AXIS && lane_take(lane, CUMULATE_X, axis);
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
    case OP_HARDMAX:
        return axis != from_front(op->softmax.axis, rank) &&
               (axis < from_front(op->softmax.axis, rank) || !op->softmax.spans_rest) && lane_take(lane, 0, axis);
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return layer_norm_lane(node, axis, lane);
    case OP_LP_NORM:
        return axis != from_front(op->norm.axis, rank) && lane_take(lane, 0, axis);
    case OP_MATMUL:
    case OP_GEMM:
        return product_lane(node, MATMUL_A, MATMUL_B, axis, lane) && lane_take_aligned(node, lane, GEMM_C, axis, rank);
    case OP_EINSUM:
        return einsum_lane(m, node, axis, lane);
    default:
        return axis == 0 && first_axis_lane(node, lane);
    }
}
