/* Exporters spell x[:, a:b] = y as a ScatterND, whose indices list every position of that block. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/slice_ranges.h"

enum {
    LONGEST_INDEX_CHAIN = 12,
    HIGHEST_START = INT32_MAX, /* so that sums of starts cannot overflow */
};

/* The part of an operand that a scatter overwrites in order. */
typedef struct Block {
    int axis; /* the only one that it may not cover whole, or -1 */
    int64_t start;
} Block;

/* Every |width|th element from |column| on must be the first of them plus its position along |axis|. */
static bool constant_counts_along(const Tensor *tensor, int axis, int column, int width, int64_t *start)
{
    int64_t count = tensor_count(tensor);
    *start = count > 0 ? tensor_get_int(tensor, column) : 0;
    if (count == 0 || *start < 0 || *start > HIGHEST_START)
        return count == 0;
    int64_t stride = 1;
    for (int i = axis + 1; i < tensor->rank; i++)
        stride *= tensor->dims[i];
    for (int64_t i = column; i < count; i += width)
        if (tensor_get_int(tensor, i) != *start + i / stride % tensor->dims[axis])
            return false;
    return true;
}

/* The axis of a view's operand that becomes |axis| of its result, or -1. */
static int axis_before_view(Rewriter *rw, const Shape *from, const Shape *to, int axis)
{
    Dim inner = shape_span(rw, to, axis + 1, to->rank);
    for (int i = 0; i < from->rank; i++)
        if (dims_are_equal(rw, from->dims[i], to->dims[axis]) &&
            dims_are_equal(rw, shape_span(rw, from, i + 1, from->rank), inner))
            return i;
    return -1;
}

/* The axis of the node's operand along which |axis| of its result runs, or -1. Adds to |skipped| where it begins. */
static int axis_before(Rewriter *rw, const Node *node, int axis, int64_t *skipped)
{
    if (!node_input(node, 0) || !has_shape(node_input(node, 0)))
        return -1;
    Shape from = shape_of(rw, node_input(node, 0));
    Shape to = shape_of(rw, node->outputs[0]);
    if (node_has_trait(node, OP_VIEW))
        return axis_before_view(rw, &from, &to, axis);
    if (node->op.kind == OP_EXPAND) {
        int own = axis - (to.rank - from.rank);
        return own >= 0 && dims_are_equal(rw, from.dims[own], to.dims[axis]) ? own : -1;
    }
    Ranges ranges;
    if (!read_ranges(rw, node, &ranges))
        return -1;
    Range range = ranges.axes[axis];
    if (range.is_sliced && (range.step != 1 || range.start < 0 || range.start > HIGHEST_START))
        return -1;
    *skipped += range.is_sliced ? range.start : 0;
    return axis;
}

static bool is_start(const Tensor *fill, int64_t *start)
{
    *start = fill && tensor_count(fill) > 0 ? tensor_get_int(fill, 0) : -1;
    return *start >= 0 && *start <= HIGHEST_START;
}

/* Whether each element of |value| is |start| plus its position along |axis|. The start is not negative. */
static bool counts_along(Rewriter *rw, const Value *value, int axis, int64_t *start)
{
    if (dim_is_one(rw, value->meta.dims[axis]) && is_start(uniform_fill(value), start))
        return true;
    int64_t skipped = 0;
    const Node *node = producer_of(value);
    for (int steps = 0; node && !value->constant && node->op.kind != OP_RANGE; steps++) {
        axis = steps < LONGEST_INDEX_CHAIN ? axis_before(rw, node, axis, &skipped) : -1;
        if (axis < 0)
            return false;
        value = node_input(node, 0);
        node = producer_of(value);
    }
    bool counts = value->constant ? constant_counts_along(value->constant, axis, 0, 1, start)
                                  : node && is_filled_with(node_input(node, RANGE_DELTA), 1) &&
                                        is_start(uniform_fill(node_input(node, RANGE_START)), start);
    if (counts)
        *start += skipped;
    return counts;
}

/* Likewise for the entry of each index that names |axis|. An index has an entry for each axis before its own. */
static bool entries_count_along(Rewriter *rw, const Value *indices, int axis, int64_t *start)
{
    int width = indices->meta.rank - 1;
    if (indices->constant)
        return constant_counts_along(indices->constant, axis, axis, width, start);
    if (width == 1)
        return counts_along(rw, indices, axis, start);
    const Node *concat = producer_of_kind(indices, OP_CONCAT);
    if (!concat || concat->input_count != width)
        return false;
    Shape column = shape_of(rw, indices);
    column.dims[width] = dim_constant(1);
    const Value *entries = node_input(concat, axis);
    if (!has_shape(entries))
        return false;
    Shape own = shape_of(rw, entries);
    return shapes_are_equal(rw, &own, &column) && counts_along(rw, entries, axis, start);
}

static bool find_block(Rewriter *rw, const Node *scatter, Block *block)
{
    const Value *x = node_input(scatter, SCATTER_ND_X);
    const Value *indices = node_input(scatter, SCATTER_ND_INDICES);
    const Value *updates = node_input(scatter, SCATTER_ND_UPDATES);
    if (scatter->op.scatter.reduction != SCATTER_REPLACE || !has_shape(x) || !has_shape(indices) ||
        !has_shape(updates) || updates->meta.rank != x->meta.rank)
        return false;
    int width = indices->meta.rank - 1;
    if (width < 1 || width > x->meta.rank || !dims_are_equal(rw, indices->meta.dims[width], dim_constant(width)))
        return false;
    *block = (Block){.axis = -1};
    for (int axis = 0; axis < x->meta.rank; axis++) {
        int64_t start = 0;
        if (axis < width && !entries_count_along(rw, indices, axis, &start))
            return false;
        if (start == 0 && dims_are_equal(rw, x->meta.dims[axis], updates->meta.dims[axis]))
            continue;
        if (block->axis >= 0 || axis >= width)
            return false;
        *block = (Block){axis, start};
    }
    return true;
}

/* Terminates because each use removes a node. */
static Outcome drop_full_scatter(Rewriter *rw, Node *root)
{
    Block block;
    if (!find_block(rw, root, &block) || block.axis >= 0)
        return OUTCOME_DECLINED;
    return replace(rw, node_input(root, SCATTER_ND_UPDATES));
}

const Rule rule_drop_full_scatter = {
    .name = "drop-full-scatter",
    .summary = "Replaces a ScatterND that overwrites every element in order by its updates",
    .root_kinds = {OP_SCATTER_ND},
    .apply = drop_full_scatter,
};

static Value *draft_part(Rewriter *rw, Value *x, int axis, int64_t start, int64_t end)
{
    Ranges ranges = {.rank = x->meta.rank};
    ranges.axes[axis] = (Range){true, start, end, 1};
    return draft_slice(rw, x, &ranges);
}

/* That the block fits must be proved, since a scatter of no elements checks no index. */
static Outcome scatter_to_concat(Rewriter *rw, Node *root)
{
    Block block;
    if (!find_block(rw, root, &block) || block.axis < 0)
        return OUTCOME_DECLINED;
    DimStore *dims = rewriter_dims(rw);
    Value *x = node_input(root, SCATTER_ND_X);
    Value *updates = node_input(root, SCATTER_ND_UPDATES);
    Dim size = x->meta.dims[block.axis];
    Dim length = dim_simplify(dims, updates->meta.dims[block.axis]);
    Dim start = dim_constant(block.start);
    bool reaches_end = dims_are_equal(rw, length, dim_sub(dims, dim_max(dims, size, start), start));
    bool lies_within = dim_is_constant(length) && length.offset <= HIGHEST_START &&
                       dim_is_at_least(rw, size, block.start + length.offset);
    if (!reaches_end && !lies_within)
        return decline(rw, "the block that it overwrites has no fixed end within the axis");
    Value *parts[3];
    int count = 0;
    if (block.start > 0)
        parts[count++] = draft_part(rw, x, block.axis, 0, block.start);
    parts[count++] = updates;
    if (!reaches_end)
        parts[count++] = draft_part(rw, x, block.axis, block.start + length.offset, INT64_MAX);
    Op concat = {.kind = OP_CONCAT, .along = {block.axis}};
    return replace_if_cheaper(rw, draft(rw, &concat, parts, count));
}

const Rule rule_scatter_to_concat = {
    .name = "scatter-to-concat",
    .summary = "Replaces a ScatterND that overwrites a slice by a Concat of its updates and the rest",
    .stage = STAGE_LATE,
    .root_kinds = {OP_SCATTER_ND},
    .apply = scatter_to_concat,
};
