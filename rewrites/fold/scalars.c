/* Consecutive elementwise operators with constant operands that one can do. Each use removes a node. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/scaling.h"

static Outcome merge_scales(Rewriter *rw, Node *root)
{
    Scaling outer;
    Scaling inner;
    if (!read_scaling(root, &outer) || !read_scaling(sole_producer(outer.x), &inner))
        return OUTCOME_DECLINED;
    if (tensor_count(inner.factors) > 1) /* it may be the scale of a normalization that runtimes recognize */
        return OUTCOME_DECLINED;
    Tensor product =
        tensor_allocate(rewriter_scratch(rw), outer.factors->dtype, outer.factors->dims, outer.factors->rank);
    for (int64_t i = 0; i < tensor_count(&product); i++)
        tensor_set_float(&product, i, scaling_factor(&outer, i) * scaling_factor(&inner, 0));
    Value *y = draft_successor(rw, &(Op){.kind = OP_MUL}, OPERANDS(inner.x, draft_copied_constant(rw, &product)), root);
    return have_same_shape(rw, y, root->outputs[0]) ? replace_if_cheaper(rw, y) : OUTCOME_DECLINED;
}

const Rule rule_merge_scales = {
    .name = "merge-scales",
    .summary = "Multiplies once by the product of two constant scales",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_MUL, OP_DIV},
    .apply = merge_scales,
};

typedef struct Clamp {
    Value *x;
    double low, high;
} Clamp;

static bool read_bound(const Value *value, double *bound)
{
    return constant_number(value, bound) && value->constant->rank == 0 && !isnan(*bound);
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
    case OP_CLIP: /* runtimes disagree on what an absent bound does to infinity */
        return read_bound(node_input(node, CLIP_MIN), &clamp->low) &&
               read_bound(node_input(node, CLIP_MAX), &clamp->high) && clamp->low <= clamp->high;
    case OP_MAX:
    case OP_MIN:
        if (node->input_count != 2)
            return false;
        clamp->x = node_input(node, clamp->x->constant != NULL);
        return read_bound(node_input(node, clamp->x == node_input(node, 0)),
                          node->op.kind == OP_MAX ? &clamp->low : &clamp->high);
    default:
        return false;
    }
}

static Value *draft_bound(Rewriter *rw, DType dtype, double bound)
{
    Tensor scalar = tensor_allocate(rewriter_scratch(rw), dtype, NULL, 0);
    tensor_set_float(&scalar, 0, bound);
    return draft_copied_constant(rw, &scalar);
}

static Outcome merge_clips(Rewriter *rw, Node *root)
{
    Clamp outer;
    Clamp inner;
    if (!read_clamp(root, &outer) || !read_clamp(sole_producer(outer.x), &inner))
        return OUTCOME_DECLINED;
    double low = fmin(fmax(inner.low, outer.low), outer.high);
    double high = fmin(fmax(inner.high, outer.low), outer.high);
    DType dtype = inner.x->meta.dtype;
    if (isfinite(low) && isfinite(high))
        return replace(rw, draft(rw, &(Op){.kind = OP_CLIP},
                                 OPERANDS(inner.x, draft_bound(rw, dtype, low), draft_bound(rw, dtype, high))));
    if (isfinite(low) == isfinite(high))
        return OUTCOME_DECLINED;
    Op op = {.kind = isfinite(low) ? OP_MAX : OP_MIN};
    return replace(rw, draft(rw, &op, OPERANDS(inner.x, draft_bound(rw, dtype, isfinite(low) ? low : high))));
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
