/* Consecutive elementwise operators with constant operands that one can do. Each use removes a node. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/scaling.h"

static Value *draft_number(Rewriter *rw, DType dtype, double number)
{
    Tensor scalar = tensor_allocate(rewriter_scratch(rw), dtype, NULL, 0);
    tensor_set_float(&scalar, 0, number);
    return draft_copied_constant(rw, &scalar);
}

/* Attention is exported with the root of its scale on each of the queries and the keys. */
static Outcome merge_operand_scales(Rewriter *rw, Node *root)
{
    Scaling left;
    Scaling right;
    Node *left_node = sole_producer(node_input(root, MATMUL_A));
    if (!read_uniform_scaling(left_node, &left) ||
        !read_uniform_scaling(sole_producer(node_input(root, MATMUL_B)), &right) ||
        !have_same_shape(rw, left.x, node_input(root, MATMUL_A)) ||
        !have_same_shape(rw, right.x, node_input(root, MATMUL_B)))
        return OUTCOME_DECLINED;
    Op multiply = {.kind = OP_MUL};
    double scale = scaling_factor(&left, 0) * scaling_factor(&right, 0);
    Value *factor = draft_number(rw, left.factors->dtype, scale);
    if (scale_belongs_on_result(root, scale)) {
        Value *product = draft_successor(rw, &root->op, OPERANDS(left.x, right.x), root);
        return replace_if_cheaper(rw, draft(rw, &multiply, OPERANDS(product, factor)));
    }
    Value *scaled = draft_successor(rw, &multiply, OPERANDS(left.x, factor), left_node);
    return scaled ? replace_if_cheaper(rw, draft_successor(rw, &root->op, OPERANDS(scaled, right.x), root))
                  : OUTCOME_DECLINED;
}

static bool have_same_dims(const Tensor *a, const Tensor *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

/* The product keeps the shape of a first scale that has several factors, since that may belong to a normalization
 * which runtimes recognize. */
static Outcome merge_scales(Rewriter *rw, Node *root)
{
    if (root->op.kind == OP_MATMUL)
        return merge_operand_scales(rw, root);
    Scaling outer;
    Scaling inner;
    if (!read_scaling(root, &outer) || !read_scaling(sole_producer(outer.x), &inner))
        return OUTCOME_DECLINED;
    bool inner_varies = tensor_count(inner.factors) > 1;
    bool outer_varies = tensor_count(outer.factors) > 1;
    if (inner_varies && outer_varies && !have_same_dims(inner.factors, outer.factors))
        return OUTCOME_DECLINED;
    const Tensor *like = inner_varies ? inner.factors : outer.factors;
    Tensor product = tensor_allocate(rewriter_scratch(rw), like->dtype, like->dims, like->rank);
    for (int64_t i = 0; i < tensor_count(&product); i++)
        tensor_set_float(&product, i,
                         scaling_factor(&outer, outer_varies ? i : 0) * scaling_factor(&inner, inner_varies ? i : 0));
    Value *y = draft_successor(rw, &(Op){.kind = OP_MUL}, OPERANDS(inner.x, draft_copied_constant(rw, &product)), root);
    return have_same_shape(rw, y, root->outputs[0]) ? replace_if_cheaper(rw, y) : OUTCOME_DECLINED;
}

const Rule rule_merge_scales = {
    .name = "merge-scales",
    .summary = "Multiplies once by the product of two constant scales",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_MUL, OP_DIV, OP_MATMUL},
    .apply = merge_scales,
};

/* Stands for a Clip's absent bound, which leaves infinity alone in some runtimes and makes it finite in others. It is
 * absent from the merged Clip as well. */
#define OPEN_BOUND DBL_MAX

typedef struct Clamp {
    Value *x;
    double low, high;
} Clamp;

static bool read_bound(const Value *value, double *bound)
{
    return constant_number(value, bound) && value->constant->rank == 0 && !isnan(*bound) && fabs(*bound) != OPEN_BOUND;
}

static bool read_clip_bound(const Value *value, double open, double *bound)
{
    *bound = open;
    return !value || read_bound(value, bound);
}

static bool read_clamp(const Node *node, Clamp *clamp)
{
    if (!node || !dtype_is_float(node_input(node, 0)->meta.dtype))
        return false;
    *clamp = (Clamp){node_input(node, 0), -INFINITY, INFINITY};
    switch (node->op.kind) {
    case OP_RELU:
        clamp->low = 0;
        return true;
    case OP_CLIP:
        return read_clip_bound(node_input(node, CLIP_MIN), -OPEN_BOUND, &clamp->low) &&
               read_clip_bound(node_input(node, CLIP_MAX), OPEN_BOUND, &clamp->high) && clamp->low <= clamp->high;
    case OP_MAX:
    case OP_MIN: {
        if (node->input_count != 2)
            return false;
        int bound = node_input(node, 0)->constant ? 0 : 1;
        clamp->x = node_input(node, 1 - bound);
        return read_bound(node_input(node, bound), node->op.kind == OP_MAX ? &clamp->low : &clamp->high);
    }
    default:
        return false;
    }
}

static Value *draft_clip(Rewriter *rw, Value *x, double low, double high)
{
    if (low == OPEN_BOUND || high == -OPEN_BOUND)
        return NULL;
    Value *operands[] = {x, low == -OPEN_BOUND ? NULL : draft_number(rw, x->meta.dtype, low),
                         high == OPEN_BOUND ? NULL : draft_number(rw, x->meta.dtype, high)};
    int count = operands[CLIP_MAX] ? 3 : 1 + (operands[CLIP_MIN] != NULL);
    return draft_successor(rw, &(Op){.kind = OP_CLIP}, operands, count, NULL);
}

/* The index of the constant operand of a Min or Max of two, or -1. */
static int bound_operand(const Node *node)
{
    if (!node || node->input_count != 2 || node->op.broadcast.anchored)
        return -1;
    if (node_input(node, 1)->constant)
        return 1;
    return node_input(node, 0)->constant ? 0 : -1;
}

/* Min(Min(x, a), b) is Min(x, Min(a, b)), whatever the shapes. */
static Outcome merge_bounds(Rewriter *rw, Node *root)
{
    int outer = root->op.kind == OP_MIN || root->op.kind == OP_MAX ? bound_operand(root) : -1;
    const Node *node = outer < 0 ? NULL : sole_producer_of_kind(node_input(root, 1 - outer), root->op.kind);
    int inner = bound_operand(node);
    if (inner < 0)
        return OUTCOME_DECLINED;
    Value *bound = draft_evaluated(rw, &root->op, OPERANDS(node_input(node, inner), node_input(root, outer)));
    return replace_if_cheaper(rw, draft(rw, &root->op, OPERANDS(node_input(node, 1 - inner), bound)));
}

static Outcome merge_clips(Rewriter *rw, Node *root)
{
    Clamp outer;
    Clamp inner;
    if (!read_clamp(root, &outer) || !read_clamp(sole_producer(outer.x), &inner))
        return merge_bounds(rw, root);
    double low = fmin(fmax(inner.low, outer.low), outer.high);
    double high = fmin(fmax(inner.high, outer.low), outer.high);
    if (isfinite(low) && isfinite(high))
        return replace(rw, draft_clip(rw, inner.x, low, high));
    double bound = isfinite(low) ? low : high;
    if (!isfinite(bound) || fabs(bound) == OPEN_BOUND)
        return OUTCOME_DECLINED;
    Op op = {.kind = isfinite(low) ? OP_MAX : OP_MIN};
    return replace(rw, draft(rw, &op, OPERANDS(inner.x, draft_number(rw, inner.x->meta.dtype, bound))));
}

const Rule rule_merge_clips = {
    .name = "merge-clips",
    .summary = "Merges consecutive Relu, Clip, Min and Max with constant bounds, which may change the sign of a zero",
    .changes_rounding = true,
    .changes_only_zeros = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_RELU, OP_CLIP, OP_MIN, OP_MAX},
    .apply = merge_clips,
};
