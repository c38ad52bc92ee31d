/* Slices that follow each other or lie side by side, and bounds that need not be computed. */
#include <stdlib.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/slice_ranges.h"

enum {
    MOST_SIBLINGS = 64
};

/* Where |index| of the sliced axis lies in the whole one; past every size if that overflows. */
static int64_t position_in_whole(Range first, int64_t index)
{
    int64_t position = 0;
    bool overflows = __builtin_mul_overflow(index, first.step, &position) ||
                     __builtin_add_overflow(position, first.start, &position);
    return overflows ? INT64_MAX : position;
}

static bool counts_from_start(Range range)
{
    return range.start >= 0 && range.end >= 0 && range.step > 0 && range.step <= INT32_MAX;
}

static bool compose(Range first, Range second, Range *both)
{
    if (!first.is_sliced || !second.is_sliced) {
        *both = first.is_sliced ? first : second;
        return true;
    }
    if (!counts_from_start(first) || !counts_from_start(second))
        return false;
    int64_t end = position_in_whole(first, second.end);
    *both = (Range){true, position_in_whole(first, second.start), end < first.end ? end : first.end,
                    first.step * second.step};
    return true;
}

/* Terminates because each use shortens a chain. */
static Outcome merge_slices(Rewriter *rw, Node *root)
{
    Ranges first;
    Ranges second;
    const Node *inner = producer_of(node_input(root, 0));
    if (!read_ranges(rw, inner, &first) || !read_ranges(rw, root, &second) || first.rank != second.rank)
        return OUTCOME_DECLINED;
    for (int axis = 0; axis < first.rank; axis++)
        if (!compose(first.axes[axis], second.axes[axis], &second.axes[axis]))
            return decline(rw, "a bound counts from the end of a dynamic dim");
    return replace(rw, draft_slice(rw, node_input(inner, 0), &second));
}

const Rule rule_merge_slices = {
    .name = "merge-slices",
    .summary = "Composes consecutive Slices",
    .root_kinds = {OP_SLICE},
    .apply = merge_slices,
};

typedef struct Part {
    Node *slice;
    Range range;
} Part;

static bool read_part(Rewriter *rw, Node *node, int *axis, Part *part)
{
    Ranges ranges;
    if (!node_is_open(node) || !read_ranges(rw, node, &ranges) || !node_output(node, 0))
        return false;
    *axis = only_sliced_axis(&ranges);
    if (*axis < 0)
        return false;
    *part = (Part){node, ranges.axes[*axis]};
    return part->range.step == 1 && part->range.end > part->range.start;
}

static int compare_starts(const void *a, const void *b)
{
    int64_t first = ((const Part *)a)->range.start;
    int64_t second = ((const Part *)b)->range.start;
    return (first > second) - (first < second);
}

/* Terminates because each use removes a node. The root is the first of the Slices, so the Split precedes all readers.
 */
static Outcome slices_to_split(Rewriter *rw, Node *root)
{
    Value *x = node_input(root, 0);
    Part parts[MOST_SIBLINGS];
    int axis = 0;
    if (x->use_count > MOST_SIBLINGS || !has_shape(x) || !read_part(rw, root, &axis, &parts[0]))
        return OUTCOME_DECLINED;
    int count = 0;
    FOR_EACH_USE (use, x) {
        int own_axis = 0;
        if (use_index(use) == 0 && use->node->graph == root->graph && use->node->order >= root->order &&
            read_part(rw, use->node, &own_axis, &parts[count]) && own_axis == axis)
            count++;
    }
    qsort(parts, (size_t)count, sizeof parts[0], compare_starts);

    int64_t sizes[MOST_SIBLINGS];
    Value *results[MOST_SIBLINGS];
    int64_t covered = 0;
    for (int i = 0; i < count; i++) {
        if (parts[i].range.start != covered)
            return OUTCOME_DECLINED;
        sizes[i] = parts[i].range.end - covered;
        results[i] = parts[i].slice->outputs[0];
        covered = parts[i].range.end;
    }
    if (count < 2 || !dim_is(shape_of(rw, x).dims[axis], covered))
        return OUTCOME_DECLINED;
    Op op = {.kind = OP_SPLIT, .split = {.axis = axis}};
    const Node *split = draft_node(rw, &op, OPERANDS(x, draft_vector(rw, sizes, count)), count, NULL);
    return split ? replace_values(rw, results, split->outputs, count, DEMAND_CHEAPER) : OUTCOME_DECLINED;
}

const Rule rule_slices_to_split = {
    .name = "slices-to-split",
    .summary = "Turns Slices that cut a fixed axis into adjacent parts into one Split",
    .stage = STAGE_LATE,
    .root_kinds = {OP_SLICE},
    .apply = slices_to_split,
};

/* The constant that picks the same place of an axis of |size| as |index|, for a Slice that goes forwards or a Gather.
 */
static bool constant_position(Rewriter *rw, Dim index, Dim size, bool clamps, int64_t *position)
{
    index = dim_simplify(rewriter_dims(rw), index);
    *position = index.offset;
    if (dim_is_constant(index))
        return true;
    if (clamps && dim_less_equal(rewriter_dims(rw), size, index) == TRUTH_YES) {
        *position = INT64_MAX;
        return true;
    }
    /* A negative index would count from the end a second time. With -1 that happens only on an empty axis. */
    Dim from_end = dim_sub(rewriter_dims(rw), index, size);
    *position = from_end.offset;
    return dim_is(from_end, -1) || (dim_is_constant(from_end) && from_end.offset < 0 && dim_is_at_least(rw, index, 0));
}

/* |axes| has an entry for each element of |indices|, or one for all. */
static Value *draft_positions(Rewriter *rw, const Node *root, const Value *indices, const Integers *axes)
{
    const Meta *x = &node_input(root, 0)->meta;
    bool is_slice = root->op.kind == OP_SLICE;
    int64_t count = meta_constant_count(&indices->meta);
    int64_t positions[MAX_RANK];
    if (!indices->meta.contents || indices->meta.rank > 1 || count > MAX_RANK || (is_slice && count != axes->count))
        return NULL;
    for (int i = 0; i < count; i++) {
        int64_t axis = axes->items[is_slice ? i : 0];
        if (!resolve_axis(&axis, x->rank) ||
            !constant_position(rw, indices->meta.contents[i], x->dims[axis], is_slice, &positions[i]))
            return NULL;
    }
    return draft_integers(rw, DTYPE_I64, indices->meta.rank, positions, (int)count);
}

/* Terminates because each use removes a computed operand. */
static Outcome constant_bounds(Rewriter *rw, Node *root)
{
    bool is_slice = root->op.kind == OP_SLICE;
    int first = is_slice ? SLICE_STARTS : GATHER_INDICES;
    int last = is_slice ? SLICE_ENDS : GATHER_INDICES;
    if (!has_shape(node_input(root, 0)) || (node_input(root, first)->constant && node_input(root, last)->constant))
        return OUTCOME_DECLINED;
    Integers axes = {1, {is_slice ? 0 : root->op.along.axis}};
    Integers steps = {0};
    if (is_slice && (!constant_integers(node_input(root, SLICE_AXES), &axes) ||
                     (node_input(root, SLICE_STEPS) && !constant_integers(node_input(root, SLICE_STEPS), &steps))))
        return OUTCOME_DECLINED;
    for (int i = 0; i < steps.count; i++)
        if (steps.items[i] < 1)
            return OUTCOME_DECLINED;

    Value **operands = copy_operands(rw, root, 0);
    for (int i = first; i <= last; i++)
        operands[i] = draft_positions(rw, root, operands[i], &axes);
    if (is_slice)
        operands[SLICE_AXES] = draft_vector(rw, axes.items, axes.count);
    if (steps.count > 0)
        operands[SLICE_STEPS] = draft_vector(rw, steps.items, steps.count);
    return replace(rw, draft(rw, &root->op, operands, is_slice ? SLICE_STEPS + (steps.count > 0) : last + 1));
}

const Rule rule_constant_bounds = {
    .name = "constant-bounds",
    .summary = "Counts from the end of an axis where a Slice or Gather computes that from its length",
    .root_kinds = {OP_SLICE, OP_GATHER},
    .apply = constant_bounds,
};
