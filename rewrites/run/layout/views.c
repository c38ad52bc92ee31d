/* The model's own Transposes, the views around them, and Shape. */
#include "rewrites/run/layout/layout.h"

static bool is_transpose_by(const Node *node, IntList perm)
{
    return node && op_equal(&node->op, &(Op){OP_TRANSPOSE, .transpose = {perm}});
}

static bool is_integer_layer(const Node *node)
{
    return node && (node->op.kind == OP_QUANTIZED_CONV || node->op.kind == OP_QUANTIZED_GLOBAL_POOL);
}

/* The integer convolutions come with their channels last, and a Transpose after them. */
static void adopt_transpose(Layout *layout)
{
    const Node *node = layout->node;
    Value *x = node_input(node, 0);
    int rank = x->meta.rank;
    if (is_integer_layer(x->producer) && rank >= 3 &&
        is_transpose_by(node, transpose_to_channels_first(layout->s->scratch, rank).transpose.perm))
        layout_replace(layout, 0, x);
}

static void merge_transposes(Layout *layout, Value *twin)
{
    IntList given = layout->node->op.transpose.perm;
    int rank = node_input(layout->node, 0)->meta.rank;
    int64_t *perm = ARENA_ARRAY(layout->s->model->arena, int64_t, rank);
    bool moves = false;
    for (int axis = 0; axis < rank; axis++) {
        perm[axis] = channels_last_axis(given.count ? (int)given.items[axis] : rank - 1 - axis, rank);
        moves |= perm[axis] != axis;
    }
    Op merged = {OP_TRANSPOSE, .transpose = {{perm, rank}}};
    specializer_replace(layout->s, layout->node->outputs[0], moves ? LAYOUT_APPLY(layout, merged, twin) : twin);
}

static void carry_shape(Layout *layout, Value *twin)
{
    int rank = node_input(layout->node, 0)->meta.rank;
    int begin, end;
    shape_op_range(&layout->node->op.shape, rank, &begin, &end);
    if (begin >= end)
        return;
    int64_t places[MAX_RANK];
    for (int axis = begin; axis < end; axis++)
        places[axis - begin] = channels_last_axis(axis, rank);
    Op whole = layout->node->op;
    whole.shape.start = 0;
    whole.shape.end = rank;
    Value *dims = LAYOUT_APPLY(layout, whole, twin);
    Value *picked = LAYOUT_APPLY(layout, (Op){OP_GATHER}, dims, layout_integers(layout, places, end - begin));
    value_store_meta(picked, layout->node->outputs[0]->meta);
    specializer_replace(layout->s, layout->node->outputs[0], picked);
}

/* Views |twin| with the dims of |image| but for its channels, which become the |count| positive |channels|. Constant
 * dims are spelled out, so that a size which the old Reshape rejected still is. */
static Value *reshape_channels(Layout *layout, Value *twin, const Meta *image, const int64_t *channels, int count)
{
    int64_t target[MAX_RANK];
    for (int axis = 0; axis < image->rank; axis++)
        target[channels_last_axis(axis, image->rank)] =
            dim_is_constant(image->dims[axis]) ? image->dims[axis].offset : 0;
    for (int i = 0; i < count; i++)
        target[image->rank - 1 + i] = channels[i];
    return LAYOUT_APPLY(layout, (Op){OP_RESHAPE}, twin, layout_integers(layout, target, image->rank - 1 + count));
}

/* [N, C, H, W] to [N, C, H * W] before a Transpose, as where an image becomes a sequence. */
static void carry_merged_pixels(Layout *layout, Value *twin)
{
    const Meta *x = &node_input(layout->node, 0)->meta;
    const Value *y = layout->node->outputs[0];
    if (x->rank != 4 || !proves_equal(layout->s, x->dims[0], y->meta.dims[0]) || !dim_is_constant(x->dims[1]) ||
        x->dims[1].offset < 1 || !proves_equal(layout->s, x->dims[1], y->meta.dims[1]) ||
        !proves_equal(layout->s, dim_mul(layout->s->analysis->dims, x->dims[2], x->dims[3]), y->meta.dims[2]))
        return;
    FOR_EACH_USE (use, y) {
        if (use->node->op.kind != OP_TRANSPOSE && use->node->op.kind != OP_SHAPE)
            return;
    }
    Value *merged = LAYOUT_APPLY(layout, ((Op){OP_MERGE_AXES, .merge_axes = {1, 2}}), twin);
    layout_replace(layout, 0, reshape_channels(layout, merged, &y->meta, &x->dims[1].offset, 1));
}

/* Whether |other| is an image like |x|, with |channel_axes| axes in place of its channels. */
static bool has_same_pixels(const Layout *layout, const Meta *x, const Meta *other, int channel_axes)
{
    if (!other->ranked || other->rank != x->rank - 1 + channel_axes)
        return false;
    for (int axis = 2; axis < x->rank; axis++) {
        if (!proves_equal(layout->s, x->dims[axis], other->dims[axis - 1 + channel_axes]))
            return false;
    }
    return proves_equal(layout->s, x->dims[0], other->dims[0]);
}

/* What |value| is a view of, or NULL. */
static const Value *viewed_value(const Value *value)
{
    const Node *view = value->producer;
    return node_may_be_specialized(view) && node_has_trait(view, OP_VIEW) ? node_input(view, 0) : NULL;
}

/* The node is the last of a GroupNormalization as exporters spell it: a view as [N, groups, rest], an
 * InstanceNormalization, and a view. */
static void carry_group_norm(Layout *layout, const Node *norm)
{
    const Meta *grouped = &node_input(norm, NORM_X)->meta;
    const Value *x = viewed_value(node_input(norm, NORM_X));
    const Meta *y = &layout->node->outputs[0]->meta;
    Value *twin = layout_source(layout, x);
    if (!twin || !grouped->ranked || grouped->rank < 3 || !proves_equal(layout->s, x->meta.dims[0], grouped->dims[0]) ||
        !has_same_pixels(layout, &x->meta, y, 1) || !dim_is_constant(x->meta.dims[1]) ||
        !dim_is_constant(grouped->dims[1]))
        return;
    int64_t channels = x->meta.dims[1].offset;
    int64_t groups = grouped->dims[1].offset;
    Value *scale = node_input(norm, NORM_SCALE);
    Value *bias = node_input(norm, NORM_BIAS);
    if (channels < 1 || groups < 1 || channels % groups || !dim_is(y->dims[1], channels) ||
        meta_constant_count(&scale->meta) != groups || meta_constant_count(&bias->meta) != groups)
        return;
    Op op = {OP_CHANNELS_LAST_GROUP_NORM, .norm = {.num_groups = groups, .epsilon = norm->op.norm.epsilon}};
    layout_replace(layout, 0, LAYOUT_APPLY(layout, op, reshape_channels(layout, twin, y, &channels, 1), scale, bias));
}

/* The node is the last of a channel shuffle: a view as [N, groups, C / groups, H, W], a swap of the two, and a view. */
static void carry_shuffle(Layout *layout, const Node *swap)
{
    static const int64_t swap_first[] = {0, 2, 1, 3, 4};
    static const int64_t swap_last[] = {0, 1, 2, 4, 3};
    if (!is_transpose_by(swap, (IntList){swap_first, 5}))
        return;
    const Value *grouped = node_input(swap, 0);
    const Value *x = viewed_value(grouped);
    Value *twin = layout_source(layout, x);
    if (!twin || !has_same_pixels(layout, &x->meta, &grouped->meta, 2) || x->meta.rank != 4 ||
        !has_same_pixels(layout, &x->meta, &layout->node->outputs[0]->meta, 1))
        return;
    const Dim *parts = grouped->meta.dims + 1;
    int64_t sizes[] = {parts[0].offset, parts[1].offset};
    int64_t channels;
    if (!dim_is_constant(parts[0]) || !dim_is_constant(parts[1]) || sizes[0] < 1 || sizes[1] < 1 ||
        __builtin_mul_overflow(sizes[0], sizes[1], &channels) || !dim_is(x->meta.dims[1], channels) ||
        !dim_is(layout->node->outputs[0]->meta.dims[1], channels))
        return;
    Value *split = reshape_channels(layout, twin, &x->meta, sizes, 2);
    Value *swapped = LAYOUT_APPLY(layout, ((Op){OP_TRANSPOSE, .transpose = {{swap_last, 5}}}), split);
    layout_replace(layout, 0, reshape_channels(layout, swapped, &x->meta, &channels, 1));
}

/* The node may be the view that ends an operation on groups of channels. */
static void carry_regrouping(Layout *layout)
{
    const Node *inner = node_input(layout->node, 0)->producer;
    if (!node_may_be_specialized(inner))
        return;
    if (inner->op.kind == OP_INSTANCE_NORM)
        carry_group_norm(layout, inner);
    else if (inner->op.kind == OP_TRANSPOSE)
        carry_shuffle(layout, inner);
}

void carry_views(Layout *layout)
{
    const Node *node = layout->node;
    OpKind kind = node->op.kind;
    Value *twin = layout_source(layout, node_input(node, 0));
    if (kind == OP_TRANSPOSE && twin)
        merge_transposes(layout, twin);
    else if (kind == OP_TRANSPOSE)
        adopt_transpose(layout);
    else if (kind == OP_SHAPE && twin)
        carry_shape(layout, twin);
    else if (op_has_trait(kind, OP_VIEW) && twin && node->outputs[0]->meta.rank == 3)
        carry_merged_pixels(layout, twin);
    else if (op_has_trait(kind, OP_VIEW))
        carry_regrouping(layout);
}
