/* Slices that follow each other, or that lie side by side. */
#include <stdlib.h>

#include "rewrites/families.h"
#include "rewrites/match.h"
#include "rewrites/slice_ranges.h"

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
