#include "rewrites/shared/slice_ranges.h"

#include "op/geometry.h"
#include "rewrites/shared/match.h"

static Range normalized(Rewriter *rw, const Value *x, int64_t axis, Range range)
{
    Dim size = has_shape(x) ? dim_simplify(rewriter_dims(rw), x->meta.dims[axis]) : dim_constant(INT64_MAX);
    if (has_shape(x) && dim_is_constant(size) && range.step > 0) {
        range.start = slice_bound(range.start, size.offset, true);
        range.end = slice_bound(range.end, size.offset, true);
    }
    bool reaches_end =
        range.end == INT64_MAX || dim_less_equal(rewriter_dims(rw), size, dim_constant(range.end)) == TRUTH_YES;
    range.is_sliced = !(range.start == 0 && range.step == 1 && reaches_end);
    return range;
}

bool read_ranges(Rewriter *rw, const Node *node, Ranges *ranges)
{
    if (!node || node->op.kind != OP_SLICE || node->op.slice.drop_axes.count > 0)
        return false;
    Integers starts;
    Integers ends;
    if (!constant_integers(node_input(node, SLICE_STARTS), &starts) ||
        !constant_integers(node_input(node, SLICE_ENDS), &ends))
        return false;
    Integers axes = {.count = starts.count};
    Integers steps = {.count = starts.count};
    for (int i = 0; i < starts.count; i++) {
        axes.items[i] = i;
        steps.items[i] = 1;
    }
    if ((node_input(node, SLICE_AXES) && !constant_integers(node_input(node, SLICE_AXES), &axes)) ||
        (node_input(node, SLICE_STEPS) && !constant_integers(node_input(node, SLICE_STEPS), &steps)))
        return false;
    if (ends.count != starts.count || axes.count != starts.count || steps.count != starts.count)
        return false;

    const Value *x = node_input(node, SLICE_X);
    *ranges = (Ranges){.rank = has_shape(x) ? x->meta.rank : MAX_RANK};
    bool seen[MAX_RANK] = {0};
    for (int i = 0; i < starts.count; i++) {
        int64_t axis = axes.items[i];
        if ((axis < 0 && !has_shape(x)) || !resolve_axis(&axis, ranges->rank) || seen[axis] || steps.items[i] == 0)
            return false;
        seen[axis] = true;
        ranges->axes[axis] = normalized(rw, x, axis, (Range){true, starts.items[i], ends.items[i], steps.items[i]});
    }
    return true;
}

int only_sliced_axis(const Ranges *ranges)
{
    int only = -1;
    for (int axis = 0; axis < ranges->rank; axis++) {
        if (ranges->axes[axis].is_sliced && only >= 0)
            return -1;
        if (ranges->axes[axis].is_sliced)
            only = axis;
    }
    return only;
}

Value *draft_slice(Rewriter *rw, Value *x, const Ranges *ranges)
{
    int64_t lists[SLICE_STEPS + 1][MAX_RANK]; /* by operand */
    int count = 0;
    bool has_steps = false;
    for (int axis = 0; axis < ranges->rank; axis++) {
        const Range *range = &ranges->axes[axis];
        if (!range->is_sliced)
            continue;
        lists[SLICE_STARTS][count] = range->start;
        lists[SLICE_ENDS][count] = range->end;
        lists[SLICE_AXES][count] = axis;
        lists[SLICE_STEPS][count++] = range->step;
        has_steps |= range->step != 1;
    }
    if (count == 0)
        return x;
    Value *operands[SLICE_STEPS + 1] = {x};
    int last = has_steps ? SLICE_STEPS : SLICE_AXES;
    for (int i = SLICE_STARTS; i <= last; i++)
        operands[i] = draft_vector(rw, lists[i], count);
    return draft(rw, &(Op){.kind = OP_SLICE}, operands, last + 1);
}
