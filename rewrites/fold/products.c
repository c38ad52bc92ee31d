/* Convolutions and matrix products that can do the work of their neighbours. Each use removes a node. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"
#include "rewrites/shared/view_plan.h"

/* The Pad's amounts for every axis, beginnings first, if it only adds elements of one value. */
static bool read_padding(const Node *pad, int rank, int64_t *amounts)
{
    Integers pads;
    Integers axes = integers_below(rank);
    if (pad->op.pad.mode != PAD_CONSTANT || !constant_integers(node_input(pad, PAD_PADS), &pads))
        return false;
    if ((node_input(pad, PAD_AXES) && !constant_integers(node_input(pad, PAD_AXES), &axes)) ||
        pads.count != 2 * axes.count)
        return false;
    for (int i = 0; i < pads.count; i++) {
        int64_t axis = axes.items[i % axes.count];
        if (pads.items[i] < 0 || pads.items[i] > INT32_MAX || !resolve_axis(&axis, rank))
            return false;
        amounts[axis + (i < axes.count ? 0 : rank)] = pads.items[i];
    }
    return true;
}

/* Whether an average that counts |pads| as zeros is the same, and is one that runtimes accept. */
static bool pool_can_count(const PoolParams *pool, const int64_t *pads, int count)
{
    const Window *window = &pool->window;
    for (int i = 0; i < count && window->kernel.count * 2 == count; i++) {
        bool has_uncounted = !pool->count_include_pad && i < window->pads.count && window->pads.items[i] != 0;
        if (has_uncounted || pads[i] >= window->kernel.items[i % window->kernel.count])
            return false;
    }
    return !pool->ceil_mode && window->kernel.count * 2 == count;
}

/* What no element of |value| is below. */
static double lower_bound(const Value *value)
{
    const Node *node = producer_of(value);
    double bound = -INFINITY;
    double high = INFINITY;
    if (node && (node->op.kind == OP_RELU || node->op.kind == OP_ABS))
        return 0;
    if (!node || node->op.kind != OP_CLIP || !constant_number(node_input(node, CLIP_MIN), &bound) ||
        (node_input(node, CLIP_MAX) && !constant_number(node_input(node, CLIP_MAX), &high)))
        return -INFINITY;
    return bound <= high ? bound : -INFINITY;
}

/* ONNX Runtime pads a MaxPool with the lowest finite number, which would win over an image's -inf. */
static bool fill_suits(const Node *pad, const Node *reader)
{
    double fill = 0;
    if (node_input(pad, PAD_VALUE) && !constant_number(node_input(pad, PAD_VALUE), &fill))
        return false;
    if (reader->op.kind != OP_MAX_POOL)
        return fill == 0;
    double least = lower_bound(node_input(pad, PAD_X));
    return isfinite(least) && fill <= least;
}

/* Whether every window holds an element of the image, so that a maximum never depends on |pads|. */
static bool pool_can_ignore(const Node *node, const int64_t *pads, int count)
{
    PoolParams pool = node->op.pool;
    for (int i = 0; i < pool.window.dilations.count; i++)
        if (pool.window.dilations.items[i] != 1)
            return false;
    pool.count_include_pad = true;
    return !node_output(node, POOL_OUT_INDICES) && pool_can_count(&pool, pads, count);
}

static Outcome fuse_pad(Rewriter *rw, Node *root)
{
    const Node *pad = producer_of_kind(node_input(root, 0), OP_PAD);
    Op op = root->op;
    Window *window = op.kind == OP_CONV ? &op.conv.window : &op.pool.window;
    if (!pad || !has_shape(node_input(pad, 0)) || window->auto_pad == AUTO_PAD_SAME_UPPER ||
        window->auto_pad == AUTO_PAD_SAME_LOWER)
        return OUTCOME_DECLINED;
    Shape shape = shape_of(rw, node_input(pad, 0));
    int spatial = shape.rank - 2;
    int64_t amounts[2 * MAX_RANK] = {0};
    if (spatial < 1 || !fill_suits(pad, root) || !read_padding(pad, shape.rank, amounts) || amounts[0] || amounts[1] ||
        amounts[shape.rank] || amounts[shape.rank + 1])
        return decline(rw, "it pads with a value that would count, or along the batch or the channels");

    for (int axis = 2; axis < shape.rank; axis++)
        if (!dim_is_at_least(rw, shape.dims[axis], 1))
            return decline(rw, "runtimes refuse an empty image that only the Pad has filled");

    bool has_own = window->auto_pad == AUTO_PAD_NONE && window->pads.count == 2 * spatial;
    int64_t pads[2 * MAX_RANK];
    for (int i = 0; i < 2 * spatial; i++) {
        int64_t own = has_own ? window->pads.items[i] : 0;
        if (own < 0 || own > INT32_MAX)
            return OUTCOME_DECLINED;
        pads[i] = own + amounts[i + (i < spatial ? 2 : 4)];
    }
    if (op.kind == OP_MAX_POOL && !pool_can_ignore(root, pads, 2 * spatial))
        return decline(rw, "the pool treats its own padding differently");
    if (op.kind == OP_AVERAGE_POOL) {
        if (!pool_can_count(&op.pool, pads, 2 * spatial))
            return decline(rw, "the pool treats its own padding differently");
        op.pool.count_include_pad = true;
    }
    window->auto_pad = AUTO_PAD_NONE;
    window->pads = draft_list(rw, pads, 2 * spatial);
    Value **operands = copy_operands(rw, root, 0);
    operands[0] = node_input(pad, 0);
    return replace_with_node(rw, root, &op, operands, root->input_count);
}

const Rule rule_fuse_pad = {
    .name = "fuse-pad",
    .summary = "Folds a Pad into the Conv or pool after it",
    .stage = STAGE_LATE,
    .root_kinds = {OP_CONV, OP_AVERAGE_POOL, OP_MAX_POOL},
    .apply = fuse_pad,
};

static bool is_matrix(const Value *value)
{
    return has_shape(value) && value->meta.rank == 2 && dtype_is_float(value->meta.dtype);
}

/* A Gemm that computes the product of two matrices as |node| does. */
static bool as_gemm(const Node *node, Op *gemm)
{
    if (!node || (node->op.kind != OP_MATMUL && node->op.kind != OP_GEMM) || !is_matrix(node_input(node, MATMUL_A)) ||
        !is_matrix(node_input(node, MATMUL_B)))
        return false;
    *gemm = (Op){.kind = OP_GEMM, .matmul = node->op.matmul};
    if (node->op.kind == OP_MATMUL)
        gemm->matmul.alpha = gemm->matmul.beta = 1;
    return true;
}

static Outcome matmul_to_gemm(Rewriter *rw, Node *root)
{
    for (int i = 0; i < 2 && !root->op.broadcast.anchored; i++) {
        Node *product = sole_producer(node_input(root, i));
        Value *bias = node_input(root, 1 - i);
        Op gemm;
        if (!as_gemm(product, &gemm) || node_input(product, GEMM_C) || !has_shape(bias) ||
            !have_same_shape(rw, product->outputs[0], root->outputs[0]))
            continue;
        /* Runtimes disagree on whether a product over nothing still adds the bias. */
        if (!dim_is_at_least(rw, node_input(product, MATMUL_B)->meta.dims[gemm.matmul.transpose_b], 1))
            continue;
        gemm.matmul.beta = 1;
        return replace(rw, draft_successor(rw, &gemm,
                                           OPERANDS(node_input(product, MATMUL_A), node_input(product, MATMUL_B), bias),
                                           product));
    }
    return OUTCOME_DECLINED;
}

const Rule rule_matmul_to_gemm = {
    .name = "matmul-to-gemm",
    .summary = "Turns a MatMul of two matrices and an Add into a Gemm",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_ADD},
    .apply = matmul_to_gemm,
};

static bool adds_row_vector(const Node *gemm)
{
    const Value *bias = node_input(gemm, GEMM_C);
    if (!bias)
        return true;
    return gemm->op.matmul.beta == 1 && has_shape(bias) && (bias->meta.rank < 2 || dim_is(bias->meta.dims[0], 1));
}

/* MatMul takes any number of leading dims, so the rows need not be merged for it and split again. */
static Outcome gemm_to_matmul(Rewriter *rw, Node *root)
{
    Node *gemm = sole_producer_of_kind(node_input(root, 0), OP_GEMM);
    if (!gemm || !only_first_output_is_read(root) || !has_shape(root->outputs[0]) || !has_shape(gemm->outputs[0]) ||
        gemm->op.matmul.transpose_a || gemm->op.matmul.alpha != 1 || !adds_row_vector(gemm))
        return OUTCOME_DECLINED;
    const Node *view = sole_producer(node_input(gemm, MATMUL_A));
    Value *weights = node_input(gemm, MATMUL_B);
    Shape rows = shape_of(rw, root->outputs[0]);
    if (!view || !node_has_trait(view, OP_VIEW) || !is_matrix(weights) || rows.rank < 2)
        return OUTCOME_DECLINED;
    Dim columns = gemm->outputs[0]->meta.dims[1];
    if (!dims_are_equal(rw, rows.dims[rows.rank - 1], columns) || !dim_is_at_least(rw, columns, 1))
        return OUTCOME_DECLINED;
    rows.dims[rows.rank - 1] = shape_of(rw, weights).dims[gemm->op.matmul.transpose_b];

    Value *x = draft_view(rw, node_input(view, 0), &rows);
    bool needs_view = x != node_input(view, 0);
    if (!x || (needs_view && node_input(gemm, GEMM_C) &&
               (!node_input(root, VIEW_SIZES) || node_input(root, VIEW_SIZES)->constant)))
        return OUTCOME_DECLINED; /* no fewer nodes, so the weights are not even read */
    if (gemm->op.matmul.transpose_b)
        weights = can_afford_copy(rw, weights) ? draft_transpose(rw, weights, &(Permutation){2, {1, 0}}) : NULL;
    Value *y = weights ? draft_successor(rw, &(Op){.kind = OP_MATMUL}, OPERANDS(x, weights), gemm) : NULL;
    if (node_input(gemm, GEMM_C))
        y = draft(rw, &(Op){.kind = OP_ADD}, OPERANDS(y, node_input(gemm, GEMM_C)));
    return replace_if_cheaper(rw, y);
}

const Rule rule_gemm_to_matmul = {
    .name = "gemm-to-matmul",
    .summary = "Turns Reshape, Gemm and Reshape into MatMul and Add",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_traits = OP_VIEW,
    .apply = gemm_to_matmul,
};

static Outcome fuse_transpose(Rewriter *rw, Node *root)
{
    Op gemm;
    for (int i = 0; i < 2 && as_gemm(root, &gemm); i++) {
        const Node *transpose = sole_producer_of_kind(node_input(root, i), OP_TRANSPOSE);
        Permutation permutation;
        if (!transpose || !read_permutation(transpose, &permutation) || permutation.axes[0] != 1)
            continue;
        bool *flag = i == 0 ? &gemm.matmul.transpose_a : &gemm.matmul.transpose_b;
        *flag = !*flag;
        Value **operands = copy_operands(rw, root, 0);
        operands[i] = node_input(transpose, 0);
        return replace_with_node(rw, root, &gemm, operands, root->input_count);
    }
    return OUTCOME_DECLINED;
}

const Rule rule_fuse_transpose = {
    .name = "fuse-transpose",
    .summary = "Folds the Transpose of a matrix into the product that reads it",
    .stage = STAGE_LATE,
    .root_kinds = {OP_GEMM, OP_MATMUL},
    .apply = fuse_transpose,
};
