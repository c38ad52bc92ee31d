/* Indexing. Gather gives its result the shape of its indices, so it can do the work of a view after it. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/slice_ranges.h"
#include "rewrites/shared/view_plan.h"

/* The shape that indices need for a Gather on |axis| of |x| to give |to|; false when the other dims would change. */
static bool find_index_shape(Rewriter *rw, const Value *x, int axis, const Shape *to, Shape *indices)
{
    Shape from = shape_of(rw, x);
    indices->rank = to->rank - (from.rank - 1);
    if (indices->rank < 0)
        return false;
    for (int i = 0; i < from.rank; i++)
        if (i != axis && !dims_are_equal(rw, from.dims[i], to->dims[i < axis ? i : i + indices->rank - 1]))
            return false;
    for (int i = 0; i < indices->rank; i++)
        indices->dims[i] = to->dims[axis + i];
    return true;
}

/* A Gather of |indices|, reshaped, whose result has the shape of |like|. */
static Value *draft_gather(Rewriter *rw, Value *x, int axis, Value *indices, const Value *like)
{
    Shape to = shape_of(rw, like);
    Shape from = shape_of(rw, indices);
    Shape shape;
    /* When x may be empty, equal results do not show that the indices are equally many. */
    if (!find_index_shape(rw, x, axis, &to, &shape) ||
        !dims_are_equal(rw, shape_span(rw, &from, 0, from.rank), shape_span(rw, &shape, 0, shape.rank)))
        return NULL;
    const Node *view = producer_of(indices);
    if (view && node_has_trait(view, OP_VIEW))
        indices = node_input(view, 0);
    return draft(rw, &(Op){.kind = OP_GATHER, .along = {axis}}, OPERANDS(x, draft_constant_view(rw, indices, &shape)));
}

static Value *draft_pick(Rewriter *rw, Value *x, int axis, int64_t index, const Value *like)
{
    return draft_gather(rw, x, axis, draft_integers(rw, DTYPE_I64, 0, &index, 1), like);
}

/* Whether a Slice takes just the element at its start, which unlike a Slice's bounds Gather does not clamp. */
static bool picks_one(Rewriter *rw, const Node *slice, int axis, Range range)
{
    Dim size = node_input(slice, 0)->meta.dims[axis];
    return range.step > 0 && range.start > INT64_MIN && range.start < INT64_MAX &&
           dim_is_one(rw, slice->outputs[0]->meta.dims[axis]) &&
           dim_is_at_least(rw, size, range.start < 0 ? -range.start : range.start + 1);
}

static Outcome pick_with_gather(Rewriter *rw, Node *root)
{
    const Node *inner = sole_producer(node_input(root, 0));
    const Value *y = node_output(root, 0);
    if (!inner || !only_first_output_is_read(root) || !has_shape(y) || !has_shape(node_input(inner, 0)) ||
        !has_shape(inner->outputs[0]))
        return OUTCOME_DECLINED;
    Value *x = node_input(inner, 0);
    if (inner->op.kind == OP_GATHER) {
        int64_t axis = inner->op.along.axis;
        if (!resolve_axis(&axis, x->meta.rank) || !has_shape(node_input(inner, GATHER_INDICES)))
            return OUTCOME_DECLINED;
        return replace_if_cheaper(rw, draft_gather(rw, x, (int)axis, node_input(inner, GATHER_INDICES), y));
    }
    Ranges ranges;
    int axis = read_ranges(rw, inner, &ranges) ? only_sliced_axis(&ranges) : -1;
    if (axis < 0 || !picks_one(rw, inner, axis, ranges.axes[axis]))
        return OUTCOME_DECLINED;
    return replace_if_cheaper(rw, draft_pick(rw, x, axis, ranges.axes[axis].start, y));
}

const Rule rule_pick_with_gather = {
    .name = "pick-with-gather",
    .summary = "Turns a one-wide Slice, or a Gather, and the view after it into one Gather",
    .stage = STAGE_LATE,
    .root_traits = OP_VIEW,
    .apply = pick_with_gather,
};

/* The result of the view that alone reads |part|, or else |part| itself. */
static Value *viewed(Value *part)
{
    const Node *reader = part->use_count == 1 ? part->uses->node : NULL;
    bool is_view = reader && node_has_trait(reader, OP_VIEW) && use_index(part->uses) == 0 && node_is_open(reader) &&
                   reader->graph == part->graph && only_first_output_is_read(reader) && has_shape(reader->outputs[0]);
    return is_view ? reader->outputs[0] : part;
}

static Outcome split_to_gathers(Rewriter *rw, Node *root)
{
    Value *x = node_input(root, 0);
    int64_t axis = root->op.split.axis;
    if (!has_shape(x) || !resolve_axis(&axis, x->meta.rank))
        return OUTCOME_DECLINED;
    bool any_view = false;
    for (int i = 0; i < root->output_count; i++) {
        if (!has_shape(root->outputs[i]) || !dim_is_one(rw, root->outputs[i]->meta.dims[axis]))
            return OUTCOME_DECLINED;
        any_view |= viewed(root->outputs[i]) != root->outputs[i];
    }
    Value **results = ARENA_ARRAY(rewriter_scratch(rw), Value *, root->output_count);
    Value **picks = ARENA_ARRAY(rewriter_scratch(rw), Value *, root->output_count);
    for (int i = 0; any_view && i < root->output_count; i++) {
        results[i] = viewed(root->outputs[i]);
        picks[i] = draft_pick(rw, x, (int)axis, i, results[i]);
    }
    return replace_values(rw, results, picks, root->output_count, DEMAND_CHEAPER);
}

const Rule rule_split_to_gathers = {
    .name = "split-to-gathers",
    .summary = "Turns a Split into one-wide parts that are then squeezed into Gathers",
    .stage = STAGE_LATE,
    .root_kinds = {OP_SPLIT},
    .apply = split_to_gathers,
};

static Outcome merge_gathers(Rewriter *rw, Node *root)
{
    const Node *first = sole_producer_of_kind(node_input(root, 0), OP_GATHER);
    Value *x = first ? node_input(first, GATHER_X) : NULL;
    int64_t axis = root->op.along.axis;
    if (!x || !has_shape(x) || !resolve_axis(&axis, x->meta.rank))
        return OUTCOME_DECLINED;
    Value **indices = ARENA_ARRAY(rewriter_scratch(rw), Value *, root->input_count);
    for (int i = 0; i < root->input_count; i++) {
        const Node *gather = sole_producer_of_kind(node_input(root, i), OP_GATHER);
        if (!gather || node_input(gather, GATHER_X) != x)
            return OUTCOME_DECLINED;
        int64_t own_axis = gather->op.along.axis;
        indices[i] = node_input(gather, GATHER_INDICES);
        if (!resolve_axis(&own_axis, x->meta.rank) || own_axis != axis || !has_shape(indices[i]) ||
            indices[i]->meta.rank != 1 || indices[i]->meta.dtype != indices[0]->meta.dtype)
            return OUTCOME_DECLINED;
    }
    Value *joined = draft(rw, &(Op){.kind = OP_CONCAT}, indices, root->input_count);
    return replace_if_cheaper(rw, draft(rw, &first->op, OPERANDS(x, joined)));
}

const Rule rule_merge_gathers = {
    .name = "merge-gathers",
    .summary = "Joins the indices of several Gathers from one tensor instead of their results",
    .stage = STAGE_LATE,
    .root_kinds = {OP_CONCAT},
    .apply = merge_gathers,
};
