/* Operators that single out some axes, and treat those before them alike, and those behind. */
#include "rewrites/fit/rank/lowering.h"

enum {
    CLASS_BEFORE,
    CLASS_BEHIND
};

/* The axes from |first| up to |end| stay alone. */
static Groups group_around(const Lowering *l, const Sizes *sizes, int first, int end)
{
    int64_t classes[MAX_RANK];
    for (int i = 0; i < sizes->rank; i++)
        classes[i] = i < first ? CLASS_BEFORE : i < end ? CLASS_ALONE : CLASS_BEHIND;
    return group_axes(sizes, classes, l->max_rank);
}

static int resolved_axis(Lowering *l, int64_t axis, int rank)
{
    l->failed |= !resolve_axis(&axis, rank);
    return l->failed ? 0 : (int)axis;
}

/* An axis that was counted from the end still is, so that a record which the format cannot write anew may serve. */
static int64_t grouped_axis(const Groups *groups, int position, int64_t former)
{
    int group = group_of_axis(groups, position);
    return former == -1 && group == groups->count - 1 ? -1 : group;
}

/* Each output of the root has the axes of |x|, in that order, or lacks |axis|. */
static void deliver_outputs(Lowering *l, const Node *node, const Held *x, const Groups *groups, int axis)
{
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node_output(l->root, i);
        if (!output)
            continue;
        bool lacks_axis = output->meta.rank < x->sizes.rank;
        Held layout = *x;
        if (lacks_axis && axis < x->sizes.rank)
            layout.sizes.of[axis] = fixed_size(1);
        for (int k = axis; k < x->sizes.rank && !lacks_axis; k++)
            layout.sizes.of[k] = output_size(l, i, k, x->sizes.of[k]);
        Held result = hold_result(l, node->outputs[i], &layout, groups);
        if (lacks_axis)
            result = held_without_axis(&result, axis);
        deliver(l, i, &result);
    }
}

/* NULL when the axis is an operand. */
static int64_t *axis_parameter(Op *op)
{
    switch (op->kind) {
    case OP_ARG_MAX:
    case OP_ARG_MIN:
        return &op->arg.axis;
    case OP_TOP_K:
        return &op->top_k.axis;
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
    case OP_HARDMAX:
        return &op->softmax.axis;
    case OP_LP_NORM:
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return &op->norm.axis;
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return &op->quantize.axis;
    default:
        return NULL;
    }
}

void lower_along_axis(Lowering *l)
{
    const Node *root = l->root;
    Op op = root->op;
    Held x = ordered_operand(l, 0);
    int64_t *parameter = axis_parameter(&op);
    Integers listed = {0};
    l->failed |= !parameter && !known_integers(l, node_input(root, CUMULATE_AXIS), &listed);
    int axis = resolved_axis(l, parameter ? *parameter : listed.items[0], x.sizes.rank);

    bool has_weights = op.kind == OP_LAYER_NORM || op.kind == OP_RMS_NORM;
    for (int i = NORM_SCALE; has_weights && i < root->input_count; i++)
        l->failed |= node_input(root, i) && node_input(root, i)->meta.rank > x.sizes.rank - axis;
    Groups groups = group_around(l, &x.sizes, axis, has_weights ? x.sizes.rank : axis + 1);
    Value *operands[] = {emit_grouped(l, &x, &groups), NULL};
    if (parameter)
        *parameter = grouped_axis(&groups, axis, *parameter);
    else
        operands[CUMULATE_AXIS] = emit_integers(l, 0, &(int64_t){group_of_axis(&groups, axis)}, 1);
    if (op.kind == OP_ARG_MAX || op.kind == OP_ARG_MIN)
        op.arg.keepdims = true;
    deliver_outputs(l, emit_like_root(l, op, operands, parameter ? 1 : 2), &x, &groups, axis);
}

/* Normalizations and global pools, which see a batch, channels and the rest. */
void lower_channels(Lowering *l)
{
    Held x = ordered_operand(l, 0);
    Groups groups = group_around(l, &x.sizes, 0, 2);
    const Node *node = emit_like_root(l, l->root->op, OPERANDS(emit_grouped(l, &x, &groups)));
    deliver_outputs(l, node, &x, &groups, 2);
}

void lower_quantization(Lowering *l)
{
    const Meta *scale = &node_input(l->root, QUANTIZE_SCALE)->meta;
    if (l->root->op.quantize.block_size)
        l->failed = true;
    else if (meta_constant_count(scale) == 1)
        lower_elementwise(l);
    else
        lower_along_axis(l);
}

void lower_matrices(Lowering *l)
{
    Held x = ordered_operand(l, 0);
    Groups groups = group_around(l, &x.sizes, x.sizes.rank - 2, x.sizes.rank);
    deliver_outputs(l, emit_like_root(l, l->root->op, OPERANDS(emit_grouped(l, &x, &groups))), &x, &groups,
                    x.sizes.rank);
}

/* ---- Reductions ---- */

enum {
    CLASS_KEPT,
    CLASS_REDUCED
};

static void find_reduced_axes(Lowering *l, int rank, int64_t *classes)
{
    Integers axes = {0};
    const Value *list = node_input(l->root, REDUCE_AXES);
    l->failed |= list && !known_integers(l, list, &axes);
    for (int i = 0; i < rank; i++)
        classes[i] = axes.count ? CLASS_KEPT : CLASS_REDUCED;
    for (int i = 0; i < axes.count; i++)
        classes[resolved_axis(l, axes.items[i], rank)] = CLASS_REDUCED;
}

static Groups group_reduction(const Lowering *l, const Sizes *sizes, const int64_t *classes)
{
    int64_t loosened[MAX_RANK];
    for (int i = 0; i < sizes->rank; i++)
        loosened[i] = classes[i] == CLASS_KEPT && dim_is(sizes->of[i].dim, 1) ? CLASS_UNIT : classes[i];
    return group_axes(sizes, loosened, l->max_rank);
}

/* Moves the reduced axes to the end. Each result then has the same terms in the same order. */
static Held gather_reduced_axes(Lowering *l, const Held *x, int64_t *classes)
{
    AxisOrder order = {0};
    for (int i = 0; i < x->sizes.rank; i++)
        if (classes[i] == CLASS_KEPT)
            order.axes[order.rank++] = i;
    int kept = order.rank;
    for (int i = 0; i < x->sizes.rank; i++)
        if (classes[i] == CLASS_REDUCED)
            order.axes[order.rank++] = i;
    for (int i = 0; i < order.rank; i++)
        classes[i] = i < kept ? CLASS_KEPT : CLASS_REDUCED;
    Held moved = held_transposed(x, &order);
    return held_in_order(l, &moved);
}

void lower_reduce(Lowering *l)
{
    Op op = l->root->op;
    if (op.reduce.noop_with_empty_axes && !operand_is_given(node_input(l->root, REDUCE_AXES))) {
        lower_elementwise(l);
        return;
    }
    Held x = ordered_operand(l, REDUCE_X);
    int64_t classes[MAX_RANK];
    find_reduced_axes(l, x.sizes.rank, classes);
    if (group_reduction(l, &x.sizes, classes).count > l->max_rank)
        x = gather_reduced_axes(l, &x, classes);
    Groups groups = group_reduction(l, &x.sizes, classes);

    Held layout = x;
    Integers axes = {0};
    for (int i = 0; i < x.sizes.rank; i++) {
        if (classes[i] != CLASS_REDUCED)
            continue;
        layout.sizes.of[i] = fixed_size(1);
        if (!axes.count || axes.items[axes.count - 1] != group_of_axis(&groups, i))
            axes.items[axes.count++] = group_of_axis(&groups, i);
    }
    op.reduce = (ReduceParams){.keepdims = true};
    Value *y = EMIT(l, op, emit_grouped(l, &x, &groups), emit_integers(l, 1, axes.items, axes.count));
    Held result = hold_result(l, y, &layout, &groups);
    deliver_reshaped(l, 0, &result);
}

/* ---- Joining and splitting ---- */

/* ONNX Runtime takes the other dims from the first operand that has elements, or else from the first. */
static Size size_of_first_filled(Lowering *l, const Held *parts, int count, int axis)
{
    Size size = parts[0].sizes.of[axis];
    for (int i = count - 1; i >= 0; i--)
        size = size_choose(l, size_product(l, &parts[i].sizes, 0, parts[i].sizes.rank), size, parts[i].sizes.of[axis]);
    return size;
}

static Held concat_part(Lowering *l, int index, int axis, int rank)
{
    Held part = ordered_operand(l, index);
    Sizes sizes = {0};
    for (int i = 0; i <= part.sizes.rank; i++) {
        if (i == axis && l->root->op.kind == OP_STACK)
            sizes_push(&sizes, fixed_size(1));
        if (i < part.sizes.rank)
            sizes_push(&sizes, part.sizes.of[i]);
    }
    l->failed |= sizes.rank != rank;
    return held_as(part.carrier, &sizes);
}

void lower_concat(Lowering *l)
{
    int count = l->root->input_count;
    Sizes sizes = {l->root->outputs[0]->meta.rank};
    int axis = resolved_axis(l, l->root->op.along.axis, sizes.rank);
    Held *parts = ARENA_ARRAY(l->arena, Held, count);
    for (int i = 0; i < count; i++)
        parts[i] = concat_part(l, i, axis, sizes.rank);
    if (l->failed)
        return;

    int64_t classes[MAX_RANK];
    for (int k = 0; k < sizes.rank; k++) {
        sizes.of[k] = output_size(l, 0, k, parts[0].sizes.of[k]);
        for (int i = 1; i < count && k != axis && !sizes.of[k].vector; i++)
            sizes.of[k] = output_size(l, 0, k, parts[i].sizes.of[k]);
        bool is_known = size_is_known(sizes.of[k]);
        classes[k] = k == axis || !is_known ? CLASS_ALONE : k < axis ? CLASS_BEFORE : CLASS_BEHIND;
    }
    Groups groups = group_axes(&sizes, classes, l->max_rank);
    if (groups.count > l->max_rank) {
        for (int k = 0; k < sizes.rank; k++)
            if (k != axis && classes[k] == CLASS_ALONE)
                sizes.of[k] = size_of_first_filled(l, parts, count, k);
        groups = group_around(l, &sizes, axis, axis + 1);
    }
    Value **operands = ARENA_ARRAY(l->arena, Value *, count);
    for (int i = 0; i < count; i++)
        operands[i] = emit_grouped(l, &parts[i], &groups);
    Node *node = emit_node(l, op_along(OP_CONCAT, group_of_axis(&groups, axis)), operands, count, 1);
    Held layout = held_as(NULL, &sizes);
    Held result = hold_result(l, node->outputs[0], &layout, &groups);
    deliver(l, 0, &result);
}

/* For a format that cannot write a Split anew. Returns a node that only lists the parts. */
static Node split_by_slices(Lowering *l, Value *x, int64_t group, int axis)
{
    Node parts = {.outputs = ARENA_ARRAY(l->arena, Value *, l->root->output_count)};
    for (int64_t end = 0; parts.output_count < l->root->output_count; parts.output_count++) {
        const Value *output = l->root->outputs[parts.output_count];
        Dim length = output ? dim_simplify(l->dims, output->meta.dims[axis]) : dim_constant(0);
        l->failed |= !output || !dim_is_constant(length);
        Value *start = emit_integers(l, 1, &end, 1);
        end += length.offset;
        parts.outputs[parts.output_count] =
            EMIT(l, PLAIN(OP_SLICE), x, start, emit_integers(l, 1, &end, 1), emit_integers(l, 1, &group, 1));
    }
    return parts;
}

void lower_split(Lowering *l)
{
    const Node *root = l->root;
    Op op = root->op;
    Held x = held_operand(l, SPLIT_X);
    int axis = resolved_axis(l, op.split.axis, x.sizes.rank);
    int position = stored_position(&x, axis);
    Sizes stored = stored_sizes(&x);
    Groups groups = group_around(l, &stored, position, position + 1);
    op.split.axis = grouped_axis(&groups, position, op.split.axis);
    Value *operands[] = {emit_grouped(l, &x, &groups), node_input(root, SPLIT_SIZES)};
    Proposal split = {&op, operands, root->input_count, root->output_count};
    if (op_equal(&op, &root->op) || target_spell(l->fitting->model, &split)) {
        deliver_outputs(l, emit_like_root(l, op, operands, 1), &x, &groups, axis);
    } else {
        Node parts = split_by_slices(l, operands[0], group_of_axis(&groups, position), axis);
        deliver_outputs(l, &parts, &x, &groups, axis);
    }
}
