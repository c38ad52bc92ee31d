/* Transposes, alone and among views.
 *
 * A chain of both is followed as a list of factors of the element count: views leave the list as it is, and a Transpose
 * splits it at its axes and reorders the parts. What remains is one permutation of factors, between two views. */
#include <string.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"
#include "rewrites/shared/view_plan.h"

enum {
    LONGEST_CHAIN = 8,
    MOST_FACTORS = MAX_RANK,
    PORTABLE_RANK = 6, /* that every runtime can transpose */
};

/* Terminates because each use shortens a chain. */
static Outcome merge_transposes(Rewriter *rw, Node *root)
{
    Permutation permutation;
    Value *x = node_input(root, 0);
    const Node *inner = producer_of_kind(x, OP_TRANSPOSE);
    if (inner && root->op.transpose.perm.count == 0 && inner->op.transpose.perm.count == 0)
        return replace(rw, node_input(inner, 0));
    if (x->constant || !read_permutation(root, &permutation))
        return OUTCOME_DECLINED;
    Value *y = draft_transpose(rw, x, &permutation);
    bool is_unchanged = y && y != x && y->producer && node_input(y->producer, 0) == x;
    return is_unchanged ? OUTCOME_DECLINED : replace(rw, y);
}

const Rule rule_merge_transposes = {
    .name = "merge-transposes",
    .summary = "Composes consecutive Transposes, and drops one that permutes nothing",
    .root_kinds = {OP_TRANSPOSE},
    .apply = merge_transposes,
};

typedef enum Side {
    BEFORE,
    AFTER
} Side;

/* The factors are numbered in their order before the chain. */
typedef struct Layout {
    int count;
    Dim sizes[MOST_FACTORS];
    int after[MOST_FACTORS]; /* their order after it */
} Layout;

static int factor_at(const Layout *layout, Side side, int position)
{
    return side == BEFORE ? position : layout->after[position];
}

static bool split_factor(Layout *layout, int factor, Dim outer, Dim inner)
{
    if (layout->count == MOST_FACTORS)
        return false;
    Layout old = *layout;
    int position = 0;
    for (int i = 0; i < old.count; i++) {
        layout->sizes[i + (i > factor)] = old.sizes[i];
        layout->after[position++] = old.after[i] + (old.after[i] > factor);
        if (old.after[i] == factor)
            layout->after[position++] = factor + 1;
    }
    layout->sizes[factor] = outer;
    layout->sizes[factor + 1] = inner;
    layout->count++;
    return true;
}

static bool divides(Rewriter *rw, Dim divisor, Dim dividend, Dim *quotient)
{
    return dim_exact_div(rewriter_dims(rw), dividend, divisor, quotient) && dim_is_at_least(rw, *quotient, 0);
}

/* Splits factors until each axis of |shape| is a run of them on that side: positions ends[i - 1] up to ends[i]. */
static bool partition(Rewriter *rw, Layout *layout, Side side, const Shape *shape, int *ends)
{
    int position = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        for (Dim rest = shape->dims[axis]; !dim_is_one(rw, rest); position++) {
            if (position == layout->count || dim_is(rest, 0))
                return false;
            int factor = factor_at(layout, side, position);
            Dim quotient;
            if (divides(rw, layout->sizes[factor], rest, &quotient))
                rest = quotient;
            else if (divides(rw, rest, layout->sizes[factor], &quotient) &&
                     split_factor(layout, factor, rest, quotient))
                rest = dim_constant(1);
            else
                return false;
        }
        ends[axis] = position;
    }
    return position == layout->count;
}

static bool apply_transpose(Rewriter *rw, Layout *layout, const Node *transpose)
{
    Permutation permutation;
    int ends[MAX_RANK];
    Shape shape = shape_of(rw, node_input(transpose, 0));
    if (!read_permutation(transpose, &permutation) || !partition(rw, layout, AFTER, &shape, ends))
        return false;
    Layout old = *layout;
    int position = 0;
    for (int i = 0; i < permutation.rank; i++) {
        int64_t axis = permutation.axes[i];
        for (int from = axis > 0 ? ends[axis - 1] : 0; from < ends[axis]; from++)
            layout->after[position++] = old.after[from];
    }
    return true;
}

/* Joins the factors that are neighbours on both sides. */
static void coalesce(Rewriter *rw, Layout *layout)
{
    for (int position = layout->count - 1; position > 0; position--) {
        int factor = layout->after[position];
        if (layout->after[position - 1] != factor - 1)
            continue;
        layout->sizes[factor - 1] = dim_mul(rewriter_dims(rw), layout->sizes[factor - 1], layout->sizes[factor]);
        layout->count--;
        memmove(&layout->sizes[factor], &layout->sizes[factor + 1], (size_t)(layout->count - factor) * sizeof(Dim));
        memmove(&layout->after[position], &layout->after[position + 1],
                (size_t)(layout->count - position) * sizeof(int));
        for (int i = 0; i < layout->count; i++)
            layout->after[i] -= layout->after[i] > factor;
    }
}

static int count_units(const Shape *shape)
{
    int units = 0;
    for (int i = 0; i < shape->rank; i++)
        units += dim_is(shape->dims[i], 1);
    return units;
}

/* A Transpose of the layout's factors, whose operand has dims of 1 where |before| has them, and its result where
 * |after| does. Both shapes have one other dim for each factor. */
static void place_factors(const Layout *layout, const Shape *before, const Shape *after, Shape *operand,
                          Permutation *permutation)
{
    int axis_of_factor[MAX_RANK] = {0};
    int unit_axes[MAX_RANK] = {0};
    int factors = 0;
    int units = 0;
    *operand = *before;
    for (int axis = 0; axis < before->rank; axis++) {
        if (dim_is(before->dims[axis], 1)) {
            unit_axes[units++] = axis;
        } else {
            operand->dims[axis] = layout->sizes[factors];
            axis_of_factor[factors++] = axis;
        }
    }
    factors = units = 0;
    permutation->rank = before->rank;
    for (int axis = 0; axis < after->rank; axis++)
        permutation->axes[axis] =
            dim_is(after->dims[axis], 1) ? unit_axes[units++] : axis_of_factor[layout->after[factors++]];
}

typedef struct Collapse {
    Value *x;
    Shape ends[2]; /* by Side */
    Layout layout;
    int most_rank;
} Collapse;

static Outcome replace_with_layout(Rewriter *rw, const Collapse *collapse, const Layout *layout, const Shape *before,
                                   const Shape *after)
{
    if (before->rank > collapse->most_rank)
        return OUTCOME_DECLINED;
    Shape operand;
    Permutation permutation;
    place_factors(layout, before, after, &operand, &permutation);
    Value *y = draft_transpose(rw, draft_view(rw, collapse->x, &operand), &permutation);
    return replace_if_cheaper(rw, draft_view(rw, y, &collapse->ends[AFTER]));
}

/* Transposes the axes that the chain has on that side, which needs no view there. */
static Outcome transpose_at(Rewriter *rw, const Collapse *collapse, Side side)
{
    const Shape *shape = &collapse->ends[side];
    const Shape *other = &collapse->ends[side == BEFORE ? AFTER : BEFORE];
    Layout layout = collapse->layout;
    int ends[MAX_RANK];
    if (!partition(rw, &layout, side, shape, ends) || layout.count != shape->rank - count_units(shape))
        return OUTCOME_DECLINED;
    if (other->rank != shape->rank || count_units(other) != count_units(shape))
        other = shape;
    return replace_with_layout(rw, collapse, &layout, side == BEFORE ? shape : other, side == BEFORE ? other : shape);
}

/* |links| runs from the root back to the chain's first node. */
static Outcome collapse_chain(Rewriter *rw, Node *const *links, int count)
{
    Collapse collapse = {.x = node_input(links[count - 1], 0), .most_rank = PORTABLE_RANK};
    collapse.ends[BEFORE] = shape_of(rw, collapse.x);
    collapse.ends[AFTER] = shape_of(rw, links[0]->outputs[0]);
    Layout *layout = &collapse.layout;
    layout->sizes[0] = shape_span(rw, &collapse.ends[BEFORE], 0, collapse.ends[BEFORE].rank);
    layout->count = 1;
    int transposes = 0;
    for (int i = count - 1; i >= 0; i--) {
        if (links[i]->op.kind != OP_TRANSPOSE)
            continue;
        if (!apply_transpose(rw, layout, links[i]))
            return OUTCOME_DECLINED;
        transposes++;
        if (links[i]->outputs[0]->meta.rank > collapse.most_rank)
            collapse.most_rank = links[i]->outputs[0]->meta.rank;
    }
    if (transposes == 0)
        return OUTCOME_DECLINED;
    coalesce(rw, layout);
    if (layout->count == 1)
        return replace_if_cheaper(rw, draft_view(rw, collapse.x, &collapse.ends[AFTER]));
    if (transpose_at(rw, &collapse, BEFORE) == OUTCOME_FIRED || transpose_at(rw, &collapse, AFTER) == OUTCOME_FIRED)
        return OUTCOME_FIRED;
    Shape plain = {.rank = layout->count};
    return replace_with_layout(rw, &collapse, layout, &plain, &plain);
}

static bool is_link(const Node *node)
{
    return node && (node->op.kind == OP_TRANSPOSE || node_has_trait(node, OP_VIEW)) && has_shape(node_input(node, 0)) &&
           has_shape(node_output(node, 0)) && !node_input(node, 0)->constant;
}

static Outcome collapse_layout(Rewriter *rw, Node *root)
{
    Node *links[LONGEST_CHAIN];
    int count = 0;
    for (Node *node = root; count < LONGEST_CHAIN && is_link(node) && node->graph == root->graph;) {
        links[count++] = node;
        node = producer_of(node_input(node, 0));
    }
    for (; count > 1 && only_first_output_is_read(root); count--)
        if (collapse_chain(rw, links, count) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    return OUTCOME_DECLINED;
}

const Rule rule_collapse_layout = {
    .name = "collapse-layout",
    .summary = "Reduces a chain of views and Transposes to one Transpose and the views that it needs",
    .stage = STAGE_LATE,
    .root_traits = OP_VIEW,
    .root_kinds = {OP_TRANSPOSE},
    .apply = collapse_layout,
};
