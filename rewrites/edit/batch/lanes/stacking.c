/* An operator with a new first axis for the batch. This serves where one sample has no axis to spare. */
#include <string.h>

#include "rewrites/edit/batch/lanes/families.h"

/* An axis that counts from the end stays. True, so that it can stand in a condition. */
static bool shift_axis(int64_t *axis)
{
    *axis += *axis >= 0;
    return true;
}

static bool set_operand_to(Mapping *m, Lane *lane, int operand, const Integers *integers, DType dtype, int rank)
{
    lane->operands[operand].setting =
        put_constant(m, model_int_tensor(m->fitting->model, dtype, rank, integers->items, integers->count));
    lane->operand_count = operand < lane->operand_count ? lane->operand_count : operand + 1;
    return true;
}

/* Shifts the axes in a constant operand. An absent or empty one stands for the first |implied| axes. */
static bool shift_operand(Mapping *m, const Node *node, Lane *lane, int operand, int64_t implied, DType dtype)
{
    const Value *old = node_input(node, operand);
    Integers axes = {0};
    if ((old && !constant_integers(old, &axes)) || (!axes.count && (implied < 1 || implied > MAX_RANK)))
        return false;
    bool changes = !axes.count;
    if (changes)
        axes = integers_below(implied);
    for (int i = 0; i < axes.count; i++) {
        changes |= axes.items[i] >= 0;
        shift_axis(&axes.items[i]);
    }
    return !changes || set_operand_to(m, lane, operand, &axes, old ? old->meta.dtype : dtype, old ? old->meta.rank : 1);
}

static bool stack_transpose(Mapping *m, const Node *node, Lane *lane)
{
    IntList old = node->op.transpose.perm;
    int rank = node_input(node, 0)->meta.rank;
    int64_t *perm = ARENA_ARRAY(m->fitting->model->arena, int64_t, rank + 1);
    for (int axis = 0; axis < rank; axis++)
        perm[axis + 1] = old.count ? old.items[axis] + 1 : rank - axis;
    lane->op.transpose.perm = (IntList){perm, rank + 1};
    return lane_take(lane, 0, STACKED);
}

static bool stack_slice(Mapping *m, const Node *node, Lane *lane)
{
    const Meta *starts = &node_input(node, SLICE_STARTS)->meta;
    IntList old = node->op.slice.drop_axes;
    int64_t *dropped = arena_copy(m->fitting->model->arena, old.items, (size_t)old.count * sizeof *old.items);
    for (int i = 0; i < old.count; i++)
        shift_axis(&dropped[i]);
    lane->op.slice.drop_axes = (IntList){dropped, old.count};
    return shift_operand(m, node, lane, SLICE_AXES, meta_constant_count(starts), starts->dtype) &&
           lane_take(lane, SLICE_X, STACKED);
}

static bool stack_pad(Mapping *m, const Node *node, Lane *lane)
{
    if (node_input(node, PAD_AXES))
        return shift_operand(m, node, lane, PAD_AXES, 0, DTYPE_I64) && lane_take(lane, PAD_X, STACKED);
    int rank = node_input(node, PAD_X)->meta.rank;
    if (2 * rank + 2 >= MAX_RANK || meta_constant_count(&node_input(node, PAD_PADS)->meta) != 2 * (int64_t)rank)
        return false;
    Value *pads = put_spliced(m, node_input(node, PAD_PADS), rank, 0, DIM_ZERO);
    lane->operands[PAD_PADS].setting = pads ? put_spliced(m, pads, 0, 0, DIM_ZERO) : NULL;
    return lane->operands[PAD_PADS].setting && lane_take(lane, PAD_X, STACKED);
}

static bool stack_repeats(Mapping *m, const Node *node, Lane *lane)
{
    Value *repeats = node_input(node, 1);
    int rank = node->outputs[0]->meta.rank;
    bool keeps = node->op.kind == OP_EXPAND && node->op.expand.minus_one_keeps;
    lane->operands[0] = (LaneOperand){STACKED, rank - node_input(node, 0)->meta.rank};
    if (meta_constant_count(&repeats->meta) != rank)
        return node->op.kind == OP_EXPAND && !keeps;
    lane->operands[1].setting = put_spliced(m, repeats, 0, 0, dim_constant(keeps ? -1 : 1));
    return lane->operands[1].setting != NULL;
}

static bool stack_product(Mapping *m, const Node *node, Lane *lane)
{
    int ranks[] = {node_input(node, MATMUL_A)->meta.rank, node_input(node, MATMUL_B)->meta.rank};
    int highest = ranks[0] > ranks[1] ? ranks[0] : ranks[1];
    for (int i = MATMUL_A; i <= MATMUL_B; i++) {
        if (ranks[i] < 2 && batched_of(m, node_input(node, i)))
            return false;
        lane->operands[i] = (LaneOperand){STACKED, highest - ranks[i], .broadcasts = true};
    }
    return true;
}

/* Without "->", the result has the axes of "...", and then the letters that occur once, in order. */
static void append_implied_result(Text *text, const char *equation)
{
    text_append(text, strchr(equation, '.') ? "..." : "");
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (strchr(equation, letter) && strchr(equation, letter) == strrchr(equation, letter))
            text_printf(text, "%c", letter);
}

static bool stack_einsum(Mapping *m, const Node *node, Lane *lane)
{
    const char *equation = node->op.einsum.equation;
    int letter = 'a';
    while (strchr(equation, letter))
        letter++;
    Text text = {.arena = m->fitting->model->arena};
    const char *term = equation;
    for (int i = 0; i < node->input_count; i++) {
        size_t length = strcspn(term, ",-");
        if (batched_of(m, node_input(node, i)) && lane_take(lane, i, STACKED))
            text_printf(&text, "%c", letter);
        text_printf(&text, "%.*s%s", (int)length, term, i + 1 < node->input_count ? "," : "->");
        term += length + (term[length] == ',');
    }
    const char *arrow = strchr(equation, '>');
    text_printf(&text, "%c%s", letter, arrow ? arrow + 1 : "");
    if (!arrow)
        append_implied_result(&text, equation);
    lane->op.einsum.equation = text_string(&text);
    return letter <= 'z';
}

static bool stack_by_kind(Mapping *m, const Node *node, Lane *lane)
{
    Op *op = &lane->op;
    switch (op->kind) {
    case OP_DROPOUT:
    case OP_RANDOM_LIKE:
        return lane_take(lane, 0, STACKED);
    case OP_TRANSPOSE:
        return stack_transpose(m, node, lane);
    case OP_CONCAT:
    case OP_STACK:
    case OP_GATHER_ELEMENTS:
        return shift_axis(&op->along.axis) && lane_take_all(node, lane, STACKED);
    case OP_GATHER:
    case OP_ONE_HOT:
        return shift_axis(&op->along.axis) && lane_take(lane, 0, STACKED);
    case OP_GATHER_ND:
        return op->gather_nd.batch_dims > 0 && shift_axis(&op->gather_nd.batch_dims) &&
               lane_take_all(node, lane, STACKED);
    case OP_SCATTER_ELEMENTS:
        return shift_axis(&op->scatter.axis) && lane_take_all(node, lane, STACKED);
    case OP_SPLIT:
        return shift_axis(&op->split.axis) && lane_take(lane, SPLIT_X, STACKED);
    case OP_SLICE:
        return stack_slice(m, node, lane);
    case OP_PAD:
        return stack_pad(m, node, lane);
    case OP_EXPAND:
    case OP_TILE:
        return stack_repeats(m, node, lane);
    case OP_ARG_MAX:
    case OP_ARG_MIN:
        return shift_axis(&op->arg.axis) && lane_take(lane, 0, STACKED);
    case OP_TOP_K:
        return shift_axis(&op->top_k.axis) && lane_take(lane, TOP_K_X, STACKED);
    case OP_CUM_SUM:
    case OP_CUM_PROD:
        return shift_operand(m, node, lane, CUMULATE_AXIS, 0, DTYPE_I64) && lane_take(lane, CUMULATE_X, STACKED);
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
    case OP_HARDMAX:
        return shift_axis(&op->softmax.axis) && lane_take(lane, 0, STACKED);
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
    case OP_LP_NORM:
        return shift_axis(&op->norm.axis) && lane_take(lane, 0, STACKED);
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return !op->quantize.block_size && lane_take(lane, QUANTIZE_X, STACKED) &&
               (meta_constant_count(&node_input(node, QUANTIZE_SCALE)->meta) == 1 || shift_axis(&op->quantize.axis));
    case OP_MATMUL:
        return stack_product(m, node, lane);
    case OP_EINSUM:
        return stack_einsum(m, node, lane);
    default:
        return false;
    }
}

bool find_stacked_lane(Mapping *m, const Node *node, Lane *lane)
{
    if (!node_output(node, 0) || node->outputs[0]->meta.rank >= MAX_RANK)
        return false;
    *lane = lane_create(m, node);
    for (int i = 0; i < node->output_count; i++)
        lane->output_axes[i] = STACKED;
    if (node_has_trait(node, OP_ELEMENTWISE | OP_MAPS_ROWS | OP_MAPS_MATRICES))
        return lane_take(lane, 0, STACKED);
    if (node_has_trait(node, OP_BROADCASTING))
        return line_up_operands(m, node, STACKED, lane) &&
               (!node->op.broadcast.anchored || shift_axis(&lane->op.broadcast.axis));
    if (!node_has_trait(node, OP_REDUCES))
        return stack_by_kind(m, node, lane);
    int implied = node->op.reduce.noop_with_empty_axes ? 0 : node_input(node, REDUCE_X)->meta.rank;
    return shift_operand(m, node, lane, REDUCE_AXES, implied, DTYPE_I64) && lane_take(lane, REDUCE_X, STACKED);
}
