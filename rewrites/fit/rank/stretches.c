/* Operators that change the length of several axes, each on its own: Expand, Tile, Pad and Slice. One node changes as
 * many of them as the rank allows, and further nodes the rest. */
#include "rewrites/fit/rank/lowering.h"

enum {
    CLASS_UNCHANGED,
    CLASS_STRETCHED, /* from 1 */
    MOST_SETTINGS = 3,
};

typedef struct AxisChange {
    bool is_due;
    int64_t class;
    Size result;                  /* measured afterwards, if need be */
    Size settings[MOST_SETTINGS]; /* the operator's own: a size, repeats, two pads, or a start, an end and a step */
} AxisChange;

/* For each axis of |x|, its change or NULL. */
typedef Value *EmitChange(Lowering *l, Value *x, const AxisChange *const *changes, int rank);

/* Takes the next changes out of |changes|, which go by axis, and puts them into |chosen|, which goes by position. */
static Groups choose_changes(const Lowering *l, const Held *x, AxisChange *changes, const AxisChange **chosen)
{
    Sizes stored = stored_sizes(x);
    int64_t classes[MAX_RANK];
    for (int i = 0; i < stored.rank; i++)
        classes[i] = dim_is(stored.of[i].dim, 1) ? CLASS_UNIT : CLASS_UNCHANGED;
    for (int i = 0; i < stored.rank; i++) {
        AxisChange *change = &changes[x->order.axes[i]];
        if (!change->is_due)
            continue;
        int64_t former = classes[i];
        classes[i] = change->class;
        change->is_due = group_axes(&stored, classes, l->max_rank).count > l->max_rank;
        if (change->is_due)
            classes[i] = former;
        else
            chosen[i] = change;
    }
    return group_axes(&stored, classes, l->max_rank);
}

static bool any_is_due(const AxisChange *changes, int count)
{
    for (int i = 0; i < count; i++)
        if (changes[i].is_due)
            return true;
    return false;
}

static Held change_axes(Lowering *l, Held x, AxisChange *changes, EmitChange *emit_change)
{
    while (!l->failed && any_is_due(changes, x.sizes.rank)) {
        const AxisChange *chosen[MAX_RANK] = {0};
        Groups groups = choose_changes(l, &x, changes, chosen);
        Value *operand = emit_grouped(l, &x, &groups);
        AxisChange merged[MAX_RANK];
        const AxisChange *by_group[MAX_RANK] = {0};
        for (int i = 0; i < x.sizes.rank; i++) {
            if (!chosen[i])
                continue;
            int group = group_of_axis(&groups, i);
            if (by_group[group])
                merged[group].settings[0] = size_mul(l, merged[group].settings[0], chosen[i]->settings[0]);
            else
                merged[group] = *chosen[i];
            by_group[group] = &merged[group];
            x.sizes.of[x.order.axes[i]] = chosen[i]->result;
        }
        x = hold_result(l, emit_change(l, operand, by_group, groups.count), &x, &groups);
    }
    return x;
}

static Value *emit_settings(Lowering *l, const AxisChange *const *changes, int rank, int64_t unchanged)
{
    Size entries[MAX_RANK];
    for (int i = 0; i < rank; i++)
        entries[i] = changes[i] ? changes[i]->settings[0] : fixed_size(unchanged);
    return emit_sizes(l, entries, rank);
}

/* The element for |axis| of a list that is lined up with the last of |rank| axes, or 1 before its start. */
static Size aligned_element(Lowering *l, Value *list, int axis, int rank)
{
    int64_t count = meta_constant_count(&list->meta);
    l->failed |= count < 0;
    return axis < rank - count ? fixed_size(1) : vector_element(l, list, (int)(axis - (rank - count)));
}

/* ---- Expand ---- */

static Value *emit_expand(Lowering *l, Value *x, const AxisChange *const *changes, int rank)
{
    Value *shape = emit_settings(l, changes, rank, 1);
    if (can_emit(l, PLAIN(OP_EXPAND), OPERANDS(x, shape)))
        return EMIT(l, PLAIN(OP_EXPAND), x, shape);
    Op keeping = {.kind = OP_EXPAND, .expand = {.minus_one_keeps = true}};
    return EMIT(l, keeping, x, emit_settings(l, changes, rank, -1));
}

/* |x| broadcast with |target|. Of |result| only the dims are needed. */
Held emit_expansion(Lowering *l, const Held *x, const Sizes *target, const Sizes *result)
{
    AxisChange changes[MAX_RANK] = {0};
    for (int i = 0; i < x->sizes.rank; i++) {
        Dim own = x->sizes.of[i].dim;
        if (same_dim(l, own, result->of[i].dim))
            continue;
        if (dim_is(own, 1))
            changes[i] = (AxisChange){true, CLASS_STRETCHED, target->of[i], {target->of[i]}};
        else
            changes[i] = (AxisChange){true, CLASS_ALONE, {result->of[i].dim}, {target->of[i]}};
    }
    return change_axes(l, *x, changes, emit_expand);
}

static Held extended_operand(Lowering *l)
{
    Held x = ordered_operand(l, 0);
    int rank = l->root->outputs[0]->meta.rank;
    return held_extended(&x, rank - x.sizes.rank, rank);
}

void lower_expand(Lowering *l)
{
    Held x = extended_operand(l);
    Sizes target = {x.sizes.rank};
    Sizes dims = {x.sizes.rank};
    for (int i = 0; i < x.sizes.rank; i++) {
        Size size = aligned_element(l, node_input(l->root, EXPAND_SHAPE), i, x.sizes.rank);
        bool keeps = l->root->op.expand.minus_one_keeps;
        target.of[i] = keeps ? size_choose(l, size_add(l, size, fixed_size(1)), x.sizes.of[i], size) : size;
        dims.of[i] = output_size(l, 0, i, x.sizes.of[i]);
    }
    Held result = emit_expansion(l, &x, &target, &dims);
    deliver(l, 0, &result);
}

/* ---- Tile ---- */

static Value *emit_tile(Lowering *l, Value *x, const AxisChange *const *changes, int rank)
{
    return EMIT(l, PLAIN(OP_TILE), x, emit_settings(l, changes, rank, 1));
}

/* For a format that cannot write a Tile anew: expands a new axis in front of |axis|, and merges the two. */
static Held repeat_by_expanding(Lowering *l, const Held *x, int axis, Size repeats)
{
    Sizes parts = {4, {size_product(l, &x->sizes, 0, axis), fixed_size(1), x->sizes.of[axis]}};
    parts.of[3] = size_product(l, &x->sizes, axis + 1, x->sizes.rank);
    Held spread = held_as(x->carrier, &parts);
    parts.of[1] = repeats;
    Held result = held_as(emit_expansion(l, &spread, &parts, &parts).carrier, &x->sizes);
    result.sizes.of[axis] = size_mul(l, x->sizes.of[axis], repeats);
    return result;
}

void lower_tile(Lowering *l)
{
    Held x = extended_operand(l);
    AxisChange changes[MAX_RANK] = {0};
    for (int i = 0; i < x.sizes.rank; i++) {
        Size repeats = aligned_element(l, node_input(l->root, TILE_REPEATS), i, x.sizes.rank);
        if (dim_is(repeats.dim, 1))
            continue;
        int64_t class = dim_is(x.sizes.of[i].dim, 1) ? CLASS_STRETCHED : CLASS_ALONE;
        if (l->root->source || can_emit(l, l->root->op, OPERANDS(x.carrier, node_input(l->root, TILE_REPEATS))))
            changes[i] = (AxisChange){true, class, size_mul(l, x.sizes.of[i], repeats), {repeats}};
        else
            x = repeat_by_expanding(l, &x, i, repeats);
    }
    Held result = change_axes(l, x, changes, emit_tile);
    deliver(l, 0, &result);
}

/* ---- Pad and Slice ---- */

/* The axes that an operand lists, or without one the first |count|. */
static Integers listed_axes(Lowering *l, int operand, int64_t count, int rank)
{
    const Value *list = node_input(l->root, operand);
    Integers axes = integers_below(count);
    l->failed |= (list && !known_integers(l, list, &axes)) || axes.count != count;
    for (int i = 0; i < axes.count; i++)
        l->failed |= !resolve_axis(&axes.items[i], rank);
    axes.count = l->failed ? 0 : axes.count;
    return axes;
}

static Value *emit_pad(Lowering *l, Value *x, const AxisChange *const *changes, int rank)
{
    Size pads[2 * MAX_RANK];
    for (int i = 0; i < 2 * rank; i++)
        pads[i] = changes[i % rank] ? changes[i % rank]->settings[i / rank] : fixed_size(0);
    Value *operands[] = {x, emit_sizes(l, pads, 2 * rank), node_input(l->root, PAD_VALUE)};
    return emit_node(l, l->root->op, operands, l->root->input_count > PAD_VALUE ? 3 : 2, 1)->outputs[0];
}

void lower_pad(Lowering *l)
{
    Held x = ordered_operand(l, PAD_X);
    Value *pads = node_input(l->root, PAD_PADS);
    int64_t count = meta_constant_count(&pads->meta);
    Integers axes = listed_axes(l, PAD_AXES, count < 0 ? count : count / 2, x.sizes.rank);
    AxisChange changes[MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        Size before = vector_element(l, pads, i);
        Size after = vector_element(l, pads, axes.count + i);
        changes[axis] = (AxisChange){!dim_is(before.dim, 0) || !dim_is(after.dim, 0),
                                     CLASS_ALONE,
                                     output_size(l, 0, axis, x.sizes.of[axis]),
                                     {before, after}};
    }
    Held result = change_axes(l, x, changes, emit_pad);
    deliver(l, 0, &result);
}

static Value *emit_slice(Lowering *l, Value *x, const AxisChange *const *changes, int rank)
{
    Size lists[MOST_SETTINGS][MAX_RANK];
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int i = 0; i < rank; i++) {
        if (!changes[i])
            continue;
        for (int k = 0; k < MOST_SETTINGS; k++)
            lists[k][count] = changes[i]->settings[k];
        axes[count++] = i;
    }
    Value *operands[] = {x, emit_sizes(l, lists[0], count), emit_sizes(l, lists[1], count),
                         emit_integers(l, 1, axes, count), NULL};
    if (node_input(l->root, SLICE_STEPS))
        operands[SLICE_STEPS] = emit_sizes(l, lists[2], count);
    int operand_count = l->root->input_count > SLICE_STEPS ? SLICE_STEPS + 1 : SLICE_STEPS;
    return emit_node(l, PLAIN(OP_SLICE), operands, operand_count, 1)->outputs[0];
}

static bool is_dropped(const Node *slice, int axis, int rank)
{
    IntList dropped = slice->op.slice.drop_axes;
    for (int i = 0; i < dropped.count; i++)
        if (dropped.items[i] == axis || dropped.items[i] == axis - rank)
            return true;
    return false;
}

void lower_slice(Lowering *l)
{
    const Node *root = l->root;
    Held x = held_operand(l, SLICE_X);
    int rank = x.sizes.rank;
    Sizes part = {rank};
    for (int axis = 0, kept = 0; axis < rank; axis++)
        part.of[axis] = is_dropped(root, axis, rank) ? fixed_size(1) : output_size(l, 0, kept++, x.sizes.of[axis]);

    Integers axes = listed_axes(l, SLICE_AXES, meta_constant_count(&node_input(root, SLICE_STARTS)->meta), rank);
    Value *steps = node_input(root, SLICE_STEPS);
    AxisChange changes[MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) {
        Size start = vector_element(l, node_input(root, SLICE_STARTS), i);
        Size end = vector_element(l, node_input(root, SLICE_ENDS), i);
        Size step = steps ? vector_element(l, steps, i) : fixed_size(1);
        changes[axes.items[i]] = (AxisChange){true, CLASS_ALONE, part.of[axes.items[i]], {start, end, step}};
    }
    Held result = change_axes(l, x, changes, emit_slice);
    for (int axis = rank - 1; axis >= 0; axis--)
        if (is_dropped(root, axis, rank))
            result = held_without_axis(&result, axis);
    deliver(l, 0, &result);
}
