#include "rewrites/shared/view_plan.h"

#include "rewrites/shared/match.h"
#include "rewrites/shared/shape_vector.h"

enum {
    LONGEST_CHAIN = 16
};

static const ReshapeZero zero_modes[] = {ZERO_COPIES, ZERO_COPIES_UNLESS_EMPTY, ZERO_IS_LITERAL};

static bool all_others_are_positive(Rewriter *rw, const Shape *shape, int except)
{
    for (int i = 0; i < shape->rank; i++)
        if (i != except && !dim_is_at_least(rw, shape->dims[i], 1))
            return false;
    return true;
}

/* The counts are equal, so one pair of dims needs no proof of its own when the others are equal and not 0. */
static bool is_same_view(Rewriter *rw, const Shape *a, const Shape *b)
{
    int unproved = -1;
    for (int i = 0; a->rank == b->rank && i < a->rank; i++) {
        if (dims_are_equal(rw, a->dims[i], b->dims[i]))
            continue;
        if (unproved >= 0)
            return false;
        unproved = i;
    }
    return a->rank == b->rank && (unproved < 0 || all_others_are_positive(rw, a, unproved));
}

/* Finds the axes of size 1 whose removal turns |longer| into |shorter|. */
static bool find_unit_axes(Rewriter *rw, const Shape *longer, const Shape *shorter, Integers *axes)
{
    int matched = 0;
    axes->count = 0;
    for (int i = 0; i < longer->rank; i++) {
        if (matched < shorter->rank && dims_are_equal(rw, longer->dims[i], shorter->dims[matched]))
            matched++;
        else if (dim_is_one(rw, longer->dims[i]))
            axes->items[axes->count++] = i;
        else
            return false;
    }
    return matched == shorter->rank;
}

static Value *draft_unit_change(Rewriter *rw, Value *x, const Shape *from, const Shape *to)
{
    bool grows = to->rank > from->rank;
    Integers axes;
    if (to->rank == from->rank || !find_unit_axes(rw, grows ? to : from, grows ? from : to, &axes))
        return NULL;
    Op op = {.kind = grows ? OP_UNSQUEEZE : OP_SQUEEZE};
    return draft(rw, &op, OPERANDS(x, draft_vector(rw, axes.items, axes.count)));
}

/* Whether the views that are being replaced already copy |size| with a 0 that turns literal on an empty tensor.
 * Inputs on which that goes wrong are outside the promise, so another such 0 loses nothing. */
static bool root_chain_copies(Rewriter *rw, Dim size)
{
    const Node *node = rewriter_root(rw);
    for (int steps = 0; node && node_has_trait(node, OP_VIEW) && steps < LONGEST_CHAIN; steps++) {
        Integers target;
        const Value *input = node_input(node, 0);
        bool may_copy = node->op.kind == OP_RESHAPE && node->op.reshape.zero == ZERO_COPIES_UNLESS_EMPTY &&
                        has_shape(input) && has_shape(node->outputs[0]) &&
                        constant_integers(node_input(node, RESHAPE_SHAPE), &target);
        for (int i = 0; may_copy && i < target.count && i < input->meta.rank; i++)
            if (target.items[i] == 0 && dims_are_equal(rw, input->meta.dims[i], size) &&
                dims_are_equal(rw, node->outputs[0]->meta.dims[i], size))
                return true;
        node = producer_of(input);
    }
    return false;
}

/* Whether a constant 0 on that axis gives |size|. */
static bool zero_gives(Rewriter *rw, const Value *x, ReshapeZero zero, int axis, Dim size)
{
    if (zero != ZERO_COPIES && dim_is(size, 0))
        return true;
    if (zero == ZERO_IS_LITERAL || !has_shape(x) || axis >= x->meta.rank ||
        !dims_are_equal(rw, x->meta.dims[axis], size))
        return false;
    if (zero == ZERO_COPIES)
        return true;
    DimStore *dims = rewriter_dims(rw);
    Dim count = dim_product(dims, x->meta.dims, x->meta.rank);
    return dim_equal_given(dims, count, 0, size, dim_constant(0)) || root_chain_copies(rw, size);
}

/* Whether a Reshape of x gives |size| on that axis for a computed entry |size|, even when that is 0. */
static bool entry_is_exact(Rewriter *rw, const Value *x, ReshapeZero zero, int axis, Dim size)
{
    if (zero != ZERO_COPIES || dim_is_at_least(rw, size, 1))
        return true;
    return has_shape(x) && axis < x->meta.rank &&
           dim_equal_given(rewriter_dims(rw), size, 0, x->meta.dims[axis], dim_constant(0));
}

/* Sets |target| to constants where one says the dim, and to the dim itself elsewhere. Returns how many of those remain.
 */
static int spell_target(Rewriter *rw, const Value *x, ReshapeZero zero, const Shape *to, Shape *target)
{
    int computed = 0;
    int last_computed = -1;
    bool has_zero = false;
    *target = *to;
    for (int i = 0; i < to->rank; i++) {
        if (dim_is_constant(to->dims[i]) && to->dims[i].offset > 0)
            continue;
        if (zero_gives(rw, x, zero, i, to->dims[i])) {
            target->dims[i] = dim_constant(0);
            has_zero = true;
        } else {
            computed++;
            last_computed = i;
        }
    }
    if (computed != 1 || !all_others_are_positive(rw, to, last_computed))
        return computed;
    /* A 0 that turns literal on an empty tensor leaves -1 undefined there. */
    if (has_zero && zero == ZERO_COPIES_UNLESS_EMPTY && !dim_is_at_least(rw, to->dims[last_computed], 1) &&
        !root_chain_copies(rw, to->dims[0]))
        return computed;
    target->dims[last_computed] = dim_constant(-1);
    return 0;
}

static Value *draft_reshape(Rewriter *rw, Value *x, ReshapeZero zero, Value *target)
{
    return draft(rw, &(Op){.kind = OP_RESHAPE, .reshape = {zero}}, OPERANDS(x, target));
}

static Value *draft_constant_reshape(Rewriter *rw, Value *x, const Shape *to)
{
    for (size_t mode = 0; mode < COUNT_OF(zero_modes); mode++) {
        Shape target;
        if (spell_target(rw, x, zero_modes[mode], to, &target) > 0)
            continue;
        Value *entries = draft_shape_vector(rw, DTYPE_I64, &target, REUSE_ANY);
        Value *y = draft_reshape(rw, x, zero_modes[mode], entries);
        if (y)
            return y;
    }
    return NULL;
}

/* Flatten and MergeAxes multiply dims, which no constant target can do when the rest may be 0. */
static Value *draft_merge(Rewriter *rw, Value *x, const Shape *from, const Shape *to)
{
    for (int axis = 0; to->rank == 2 && axis <= from->rank; axis++) {
        if (!dims_are_equal(rw, shape_span(rw, from, 0, axis), to->dims[0]) ||
            !dims_are_equal(rw, shape_span(rw, from, axis, from->rank), to->dims[1]))
            continue;
        Value *y = draft(rw, &(Op){.kind = OP_FLATTEN, .along = {axis}}, OPERANDS(x));
        if (y)
            return y;
    }
    int merged_away = from->rank - to->rank;
    for (int first = 0; merged_away > 0 && first < to->rank; first++) {
        Shape merged = {.rank = to->rank};
        for (int i = 0; i < to->rank; i++)
            merged.dims[i] = from->dims[i < first ? i : i + merged_away];
        merged.dims[first] = shape_span(rw, from, first, first + merged_away + 1);
        if (is_same_view(rw, &merged, to))
            return draft(rw, &(Op){.kind = OP_MERGE_AXES, .merge_axes = {first, first + merged_away}}, OPERANDS(x));
    }
    return NULL;
}

static Value *draft_reshaped_constant(Rewriter *rw, const Value *x, const Shape *to)
{
    Tensor tensor = *x->constant;
    tensor.rank = to->rank;
    for (int i = 0; i < to->rank; i++) {
        if (!dim_is_constant(to->dims[i]))
            return NULL;
        tensor.dims[i] = to->dims[i].offset;
    }
    size_t bytes = 0;
    bool fits =
        tensor_checked_size(tensor.dtype, tensor.dims, tensor.rank, &bytes) && bytes == tensor_bytes(x->constant);
    return fits ? draft_constant(rw, &tensor) : NULL;
}

Value *draft_constant_view(Rewriter *rw, Value *x, const Shape *to)
{
    if (!has_shape(x))
        return draft_has_shape(rw, draft_constant_reshape(rw, x, to), to);
    Shape from = shape_of(rw, x);
    if (is_same_view(rw, &from, to))
        return x;
    if (x->constant)
        return draft_reshaped_constant(rw, x, to);
    Value *y = draft_unit_change(rw, x, &from, to);
    if (!y)
        y = draft_constant_reshape(rw, x, to);
    if (!y)
        y = draft_merge(rw, x, &from, to);
    return draft_has_shape(rw, y, to);
}

static Shape without_units(const Shape *shape)
{
    Shape kept = {0};
    for (int i = 0; i < shape->rank; i++)
        if (!dim_is(shape->dims[i], 1))
            kept.dims[kept.rank++] = shape->dims[i];
    return kept;
}

/* |shape| with its dims of 1 rearranged so that its dynamic dims stand where |guide| has them, and can be copied. */
static Shape aligned_with(Rewriter *rw, const Shape *shape, const Shape *guide)
{
    Shape plain = without_units(shape);
    Shape aligned = {0};
    for (int i = 0; i < plain.rank; i++) {
        int place = aligned.rank;
        while (place < guide->rank &&
               (dim_is_constant(plain.dims[i]) || !dims_are_equal(rw, plain.dims[i], guide->dims[place])))
            place++;
        while (place < guide->rank && aligned.rank < place && aligned.rank + plain.rank - i < MAX_RANK)
            aligned.dims[aligned.rank++] = dim_constant(1);
        aligned.dims[aligned.rank++] = plain.dims[i];
    }
    return aligned;
}

Value *draft_view_pair(Rewriter *rw, Value *x, const Shape *to)
{
    if (!has_shape(x))
        return NULL;
    Shape from = shape_of(rw, x);
    const Shape middles[] = {without_units(&from), without_units(to), aligned_with(rw, &from, to),
                             aligned_with(rw, to, &from)};
    for (size_t i = 0; i < COUNT_OF(middles); i++) {
        Value *middle = draft_constant_view(rw, x, &middles[i]);
        Value *y = middle && middle != x ? draft_constant_view(rw, middle, to) : NULL;
        if (y)
            return y;
    }
    return NULL;
}

static bool target_is_exact(Rewriter *rw, const Value *x, ReshapeZero zero, const Shape *to)
{
    for (int i = 0; i < to->rank; i++)
        if (!entry_is_exact(rw, x, zero, i, to->dims[i]))
            return false;
    return true;
}

int find_fragile_zero(Rewriter *rw, const Value *x, ReshapeZero zero, const Shape *target)
{
    int computed = 0;
    for (int i = 0; i < target->rank; i++) {
        if (dim_is(target->dims[i], -1))
            return -1;
        computed += !dim_is_constant(target->dims[i]);
    }
    for (int i = 0; computed == 1 && zero == ZERO_COPIES && i < target->rank; i++) {
        if (!dim_is(target->dims[i], 0))
            continue;
        if (!has_shape(x))
            return i;
        Dim copied = i < x->meta.rank ? dim_simplify(rewriter_dims(rw), x->meta.dims[i]) : dim_constant(1);
        if (!dim_is_constant(copied) && !dim_is_at_least(rw, copied, 1))
            return i;
    }
    return -1;
}

Value *draft_computed_view(Rewriter *rw, Value *x, const Shape *to)
{
    for (size_t mode = 0; mode < COUNT_OF(zero_modes); mode++) {
        ReshapeZero zero = zero_modes[mode];
        if (!target_is_exact(rw, x, zero, to))
            continue;
        /* The plain shape may be there already; otherwise constants save computing some of it. */
        Value *entries = find_shape_vector(rw, DTYPE_I64, to);
        if (!entries) {
            Shape target;
            spell_target(rw, x, zero, to, &target);
            int fragile = find_fragile_zero(rw, x, zero, &target);
            if (fragile >= 0)
                target.dims[fragile] = to->dims[fragile];
            entries = draft_shape_vector(rw, DTYPE_I64, &target, REUSE_ANY);
        }
        Value *y = draft_reshape(rw, x, zero, entries);
        if (y)
            return draft_has_shape(rw, y, to);
    }
    return NULL;
}

Value *draft_view(Rewriter *rw, Value *x, const Shape *to)
{
    Value *y = x ? draft_constant_view(rw, x, to) : NULL;
    return y || !x ? y : draft_computed_view(rw, x, to);
}

static bool transposes_only_units(Rewriter *rw, const Node *node)
{
    const Meta *x = &node_input(node, 0)->meta;
    IntList perm = node->op.transpose.perm;
    int64_t last = -1;
    for (int i = 0; i < x->rank; i++) {
        int64_t axis = perm.count ? perm.items[i] : x->rank - 1 - i;
        if (dim_is_one(rw, x->dims[axis]))
            continue;
        if (axis < last)
            return false;
        last = axis;
    }
    return true;
}

static bool slices_forwards(const Node *node)
{
    Integers steps = {0};
    if (node_input(node, SLICE_STEPS) && !constant_integers(node_input(node, SLICE_STEPS), &steps))
        return false;
    for (int i = 0; i < steps.count; i++)
        if (steps.items[i] < 0)
            return false;
    return true;
}

/* Whether the indices are constant and count from 0 to the end of the axis. */
static bool gathers_everything(const Node *node)
{
    const Tensor *indices = node_input(node, GATHER_INDICES)->constant;
    const Meta *x = &node_input(node, GATHER_X)->meta;
    int64_t axis = node->op.along.axis;
    if (!indices || !resolve_axis(&axis, x->rank) || !dim_is(x->dims[axis], tensor_count(indices)))
        return false;
    int64_t count = tensor_count(indices);
    for (int64_t i = 0; i < count; i++)
        if (tensor_get_int(indices, i) != i && tensor_get_int(indices, i) != i - count)
            return false;
    return true;
}

static bool keeps_count(Rewriter *rw, const Node *node)
{
    const Meta *x = &node_input(node, 0)->meta;
    const Meta *y = &node->outputs[0]->meta;
    DimStore *dims = rewriter_dims(rw);
    return dims_are_equal(rw, dim_product(dims, x->dims, x->rank), dim_product(dims, y->dims, y->rank));
}

bool node_keeps_order(Rewriter *rw, const Node *node)
{
    if (node_has_trait(node, OP_VIEW))
        return true;
    if (!node_has_trait(node, OP_MOVES) || !has_shape(node_input(node, 0)) || !has_shape(node_output(node, 0)))
        return false;
    switch (node->op.kind) {
    case OP_TRANSPOSE:
        return transposes_only_units(rw, node);
    case OP_SLICE:
        return slices_forwards(node) && keeps_count(rw, node);
    case OP_GATHER:
        return gathers_everything(node);
    case OP_EXPAND:
    case OP_TILE:
        return keeps_count(rw, node);
    case OP_STACK:
        return node->input_count == 1;
    default:
        return false;
    }
}
