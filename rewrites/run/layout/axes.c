/* Operators that name the axes they work along, and so only need other numbers. */
#include "rewrites/run/layout/layout.h"

/* Axes of the twin. */
typedef struct MovedAxes {
    int64_t items[MAX_RANK];
    int count;
} MovedAxes;

static int input_rank(const Layout *layout)
{
    return node_input(layout->node, 0)->meta.rank;
}

/* False for an axis that is out of range. */
static bool move_axis(const Layout *layout, int64_t *axis)
{
    int rank = input_rank(layout);
    if (*axis < -rank || *axis >= rank)
        return false;
    *axis = channels_last_axis(axis_index(*axis, rank), rank);
    return true;
}

/* |listed| may be empty, and then stands for the first |count| axes. */
static bool move_axes(const Layout *layout, IntList listed, int64_t count, MovedAxes *moved)
{
    if (count < 1 || count > input_rank(layout))
        return false;
    moved->count = (int)count;
    for (int i = 0; i < count; i++) {
        moved->items[i] = listed.count ? listed.items[i] : i;
        if (!move_axis(layout, &moved->items[i]))
            return false;
    }
    return true;
}

/* Those of an operand, which must be constant. An absent one stands for the first |default_count|. */
static bool move_operand_axes(const Layout *layout, int operand, int64_t default_count, MovedAxes *moved)
{
    const Value *axes = node_input(layout->node, operand);
    if (!axes)
        return move_axes(layout, (IntList){0}, default_count, moved);
    int64_t count = meta_constant_count(&axes->meta);
    int64_t items[MAX_RANK];
    if (!axes->meta.contents || count > MAX_RANK)
        return false;
    for (int i = 0; i < count; i++) {
        if (!dim_is_constant(axes->meta.contents[i]))
            return false;
        items[i] = axes->meta.contents[i].offset;
    }
    return move_axes(layout, (IntList){items, (int)count}, count, moved);
}

/* For Slice and Pad. */
static void carry_with_axes_operand(Layout *layout, int operand, int64_t default_count)
{
    MovedAxes moved;
    if (!move_operand_axes(layout, operand, default_count, &moved))
        return;
    Value **inputs = layout_operands(layout, operand + 1);
    inputs[operand] = layout_integers(layout, moved.items, moved.count);
    layout_remake(layout, &layout->node->op, inputs, (int)larger(layout->node->input_count, operand + 1));
}

static void carry_resize(Layout *layout)
{
    Op op = layout->node->op;
    MovedAxes moved;
    if (!move_axes(layout, op.resize.axes, op.resize.axes.count ? op.resize.axes.count : input_rank(layout), &moved))
        return;
    op.resize.axes = (IntList){arena_copy(layout->s->model->arena, moved.items, sizeof moved.items), moved.count};
    layout_remake(layout, &op, layout_operands(layout, 0), layout->node->input_count);
}

static void carry_concat(Layout *layout)
{
    const Node *node = layout->node;
    Op op = node->op;
    bool has_source = false;
    for (int i = 0; i < node->input_count; i++) {
        if (!node_input(node, i) || node_input(node, i)->meta.rank != input_rank(layout))
            return;
        has_source |= layout_source(layout, node_input(node, i)) != NULL;
    }
    if (!has_source || !move_axis(layout, &op.along.axis))
        return;
    Value **inputs = layout_operands(layout, 0);
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = layout_twin(layout, inputs[i]);
    layout_remake(layout, &op, inputs, node->input_count);
}

static bool has_pixels(const Layout *layout, const Meta *image)
{
    for (int axis = 2; axis < image->rank; axis++) {
        if (dim_less_equal(layout->s->analysis->dims, dim_constant(1), image->dims[axis]) != TRUTH_YES)
            return false;
    }
    return true;
}

static void carry_reduction(Layout *layout)
{
    const Node *node = layout->node;
    const Meta *x = &node_input(node, REDUCE_X)->meta;
    MovedAxes moved;
    if (!move_operand_axes(layout, REDUCE_AXES, 0, &moved))
        return;
    uint32_t reduced = 0;
    for (int i = 0; i < moved.count; i++)
        reduced |= 1U << moved.items[i];
    uint32_t channels = 1U << (x->rank - 1);
    uint32_t pixels = channels - 2;
    bool keeps_order = (reduced & channels) || (reduced & pixels) == pixels;
    if (!node->op.reduce.keepdims && !keeps_order)
        return;

    Value *twin = layout_twin(layout, node_input(node, REDUCE_X));
    Value *axes = layout_integers(layout, moved.items, moved.count);
    Value *result;
    if (node->op.kind == OP_REDUCE_MEAN && reduced == pixels && x->dtype == DTYPE_F32 && has_pixels(layout, x)) {
        result = LAYOUT_APPLY(layout, (Op){OP_CHANNELS_LAST_GLOBAL_AVERAGE_POOL}, twin);
        if (!node->op.reduce.keepdims)
            result = LAYOUT_APPLY(layout, ((Op){OP_FLATTEN, .along = {1}}), result);
    } else {
        result = LAYOUT_APPLY(layout, node->op, twin, axes);
    }
    if (node->op.reduce.keepdims)
        layout_replace(layout, 0, result);
    else
        specializer_replace(layout->s, node->outputs[0], result);
}

/* Only along the channels, which then lie in a row. */
static void carry_softmax(Layout *layout)
{
    Op op = layout->node->op;
    if (!op.softmax.spans_rest && move_axis(layout, &op.softmax.axis) && op.softmax.axis == input_rank(layout) - 1)
        layout_remake(layout, &op, layout_operands(layout, 0), 1);
}

void carry_along_axes(Layout *layout)
{
    const Node *node = layout->node;
    Op op = node->op;
    if (op.kind == OP_CONCAT)
        carry_concat(layout);
    else if (!layout_source(layout, node_input(node, 0)))
        return;
    else if (op.kind == OP_SPLIT && move_axis(layout, &op.split.axis))
        layout_remake(layout, &op, layout_operands(layout, 0), node->input_count);
    else if (op.kind == OP_SLICE && op.slice.drop_axes.count == 0)
        carry_with_axes_operand(layout, SLICE_AXES, meta_constant_count(&node_input(node, SLICE_STARTS)->meta));
    else if (op.kind == OP_PAD)
        carry_with_axes_operand(layout, PAD_AXES, input_rank(layout));
    else if (op.kind == OP_RESIZE)
        carry_resize(layout);
    else if (op.kind == OP_SOFTMAX || op.kind == OP_LOG_SOFTMAX)
        carry_softmax(layout);
    else if (op_has_trait(op.kind, OP_REDUCES))
        carry_reduction(layout);
}
