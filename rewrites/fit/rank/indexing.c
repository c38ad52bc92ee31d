/* Gathers, scatters and OneHot. */
#include "rewrites/fit/rank/lowering.h"

/* A tensor's axes in three parts, such as those of a Gather's result. */
enum {
    CLASS_BEFORE,
    CLASS_INDEXED,
    CLASS_BEHIND
};

/* The merged sizes of each part. */
typedef struct Parts {
    Groups groups;
    Sizes before, indexed, behind;
} Parts;

static Parts group_parts(Lowering *l, const Sizes *sizes, int first, int end, int most)
{
    int64_t classes[MAX_RANK];
    for (int i = 0; i < sizes->rank; i++)
        classes[i] = i < first ? CLASS_BEFORE : i < end ? CLASS_INDEXED : CLASS_BEHIND;
    Parts parts = {group_axes(sizes, classes, most)};
    Sizes merged = merge_sizes(l, sizes, &parts.groups);
    int first_group = group_of_axis(&parts.groups, first);
    int end_group = group_of_axis(&parts.groups, end);
    sizes_append(&parts.before, &merged, 0, first_group);
    sizes_append(&parts.indexed, &merged, first_group, end_group);
    sizes_append(&parts.behind, &merged, end_group, merged.rank);
    return parts;
}

static Sizes joined(const Sizes *first, const Sizes *second, const Sizes *third)
{
    Sizes sizes = *first;
    sizes_append(&sizes, second, 0, second->rank);
    sizes_append(&sizes, third, 0, third->rank);
    return sizes;
}

static Sizes some_of(const Sizes *sizes, int begin, int end)
{
    Sizes some = {0};
    sizes_append(&some, sizes, begin, end);
    return some;
}

/* A single index is picked before a pending Transpose, which then has less to move and fewer axes. */
void lower_gather(Lowering *l)
{
    Held indices = ordered_operand(l, GATHER_INDICES);
    bool picks_one = indices.sizes.rank == 0;
    Held x = picks_one ? held_operand(l, GATHER_X) : ordered_operand(l, GATHER_X);
    int64_t axis = l->root->op.along.axis;
    if (!resolve_axis(&axis, x.sizes.rank)) {
        l->failed = true;
        return;
    }
    int position = stored_position(&x, (int)axis);
    Sizes stored = stored_sizes(&x);
    Sizes before = some_of(&stored, 0, position);
    Sizes behind = some_of(&stored, position + 1, stored.rank);
    Sizes sizes = joined(&before, &indices.sizes, &behind);
    Parts parts = group_parts(l, &sizes, position, position + indices.sizes.rank, l->max_rank - picks_one);

    Sizes source = joined(&parts.before, &(Sizes){1, {stored.of[position]}}, &parts.behind);
    Value *y = EMIT(l, op_along(OP_GATHER, parts.before.rank), emit_view(l, x.carrier, &source),
                    emit_view(l, indices.carrier, &parts.indexed));
    Sizes merged = joined(&parts.before, &parts.indexed, &parts.behind);
    Held result = picks_one ? held_without_axis(&x, (int)axis) : held_as(NULL, &sizes);
    result.carrier = declare_shape(l, y, &merged);
    deliver(l, 0, &result);
}

/* GatherElements and ScatterElements. An axis along which the indices may be shorter than the data stays alone. */
void lower_by_elements(Lowering *l)
{
    Op op = l->root->op;
    bool gathers = op.kind == OP_GATHER_ELEMENTS;
    int64_t *axis = gathers ? &op.along.axis : &op.scatter.axis;
    Held operands[SCATTER_UPDATES + 1];
    for (int i = 0; i <= SCATTER_UPDATES; i++)
        operands[i] = gathers && i == SCATTER_UPDATES ? operands[GATHER_INDICES] : ordered_operand(l, i);
    const Sizes *data = &operands[GATHER_X].sizes;
    const Sizes *indices = &operands[GATHER_INDICES].sizes;
    if (!resolve_axis(axis, data->rank) || indices->rank != data->rank) {
        l->failed = true;
        return;
    }
    /* A shorter axis may still lead a group: the indices then cover the start of the merged axis. */
    int64_t classes[MAX_RANK];
    for (int i = 0, class = 0; i < data->rank; i++) {
        class += i == *axis + 1 || !same_dim(l, data->of[i].dim, indices->of[i].dim);
        classes[i] = i == *axis ? CLASS_ALONE : class;
    }
    Groups groups = group_axes(data, classes, l->max_rank);
    *axis = group_of_axis(&groups, (int)*axis);
    Value *views[SCATTER_UPDATES + 1];
    for (int i = 0; i < l->root->input_count; i++)
        views[i] = emit_grouped(l, &operands[i], &groups);
    Value *y = emit_like_root(l, op, views, l->root->input_count)->outputs[0];
    Held result = hold_result(l, y, &operands[gathers ? GATHER_INDICES : GATHER_X], &groups);
    deliver(l, 0, &result);
}

/* Turns each tuple of coordinates along |axes| into one, along their product. The Mod resolves negative ones. */
static Value *emit_linear_indices(Lowering *l, Value *indices, const Sizes *axes)
{
    Size limits[MAX_RANK], strides[MAX_RANK];
    for (int i = 0; i < axes->rank; i++) {
        limits[i] = size_choose(l, axes->of[i], fixed_size(1), axes->of[i]);
        strides[i] = size_product(l, axes, i + 1, axes->rank);
    }
    Value *last_axis = emit_integers(l, 1, &(int64_t){indices->meta.rank - 1}, 1);
    Value *resolved = EMIT(l, PLAIN(OP_MOD), indices, emit_sizes(l, limits, axes->rank));
    Value *offsets = EMIT(l, PLAIN(OP_MUL), resolved, emit_sizes(l, strides, axes->rank));
    return EMIT(l, ((Op){.kind = OP_REDUCE_SUM, .reduce = {.keepdims = true}}), offsets, last_axis);
}

/* GatherND and ScatterND. What is gathered or scattered has the batch, the tuples' own axes, and the data's last. */
void lower_by_coordinates(Lowering *l)
{
    Op op = l->root->op;
    bool gathers = op.kind == OP_GATHER_ND;
    Held x = ordered_operand(l, GATHER_X);
    Held indices = ordered_operand(l, GATHER_INDICES);
    int last = indices.sizes.rank - 1;
    int64_t batch_rank = gathers ? op.gather_nd.batch_dims : 0;
    Dim length = last >= 0 ? indices.sizes.of[last].dim : dim_constant(0);
    if (!dim_is_constant(length) || length.offset < 1 || batch_rank < 0 || batch_rank > last ||
        batch_rank + length.offset > x.sizes.rank) {
        l->failed = true;
        return;
    }
    int end = (int)(batch_rank + length.offset);
    Sizes addressed = some_of(&x.sizes, (int)batch_rank, end);
    Sizes sizes = some_of(&indices.sizes, 0, last);
    sizes_append(&sizes, &x.sizes, end, x.sizes.rank);
    for (int i = 0; i < batch_rank; i++)
        l->failed |= !same_dim(l, sizes.of[i].dim, x.sizes.of[i].dim);
    Parts parts = group_parts(l, &sizes, (int)batch_rank, last, l->max_rank - 1);

    Sizes tuples = joined(&parts.before, &parts.indexed, &(Sizes){1, {{length}}});
    Value *coordinates = emit_view(l, indices.carrier, &tuples);
    if (parts.before.rank + addressed.rank + parts.behind.rank > l->max_rank) {
        coordinates = emit_linear_indices(l, coordinates, &addressed);
        addressed = (Sizes){1, {size_product(l, &addressed, 0, addressed.rank)}};
    }
    Sizes source = joined(&parts.before, &addressed, &parts.behind);
    Sizes merged = joined(&parts.before, &parts.indexed, &parts.behind);
    Value *operands[] = {emit_view(l, x.carrier, &source), coordinates, NULL};
    if (gathers)
        op.gather_nd.batch_dims = parts.before.rank;
    else
        operands[SCATTER_UPDATES] = emit_view(l, ordered_operand(l, SCATTER_UPDATES).carrier, &merged);
    Value *y = emit_like_root(l, op, operands, l->root->input_count)->outputs[0];
    Held result = held_as(declare_shape(l, y, gathers ? &merged : &source), gathers ? &sizes : &x.sizes);
    deliver(l, 0, &result);
}

void lower_one_hot(Lowering *l)
{
    Held indices = ordered_operand(l, ONE_HOT_INDICES);
    int64_t axis = l->root->op.along.axis;
    if (!resolve_axis(&axis, indices.sizes.rank + 1)) {
        l->failed = true;
        return;
    }
    Sizes sizes = some_of(&indices.sizes, 0, (int)axis);
    sizes_push(&sizes, output_size(l, 0, (int)axis, fixed_size(0)));
    sizes_append(&sizes, &indices.sizes, (int)axis, indices.sizes.rank);
    Parts parts = group_parts(l, &sizes, (int)axis, (int)axis + 1, l->max_rank);
    Sizes source = joined(&parts.before, &(Sizes){0}, &parts.behind);
    Node *node =
        emit_like_root(l, op_along(OP_ONE_HOT, parts.before.rank), OPERANDS(emit_view(l, indices.carrier, &source)));
    Held layout = held_as(NULL, &sizes);
    Held result = hold_result(l, node->outputs[0], &layout, &parts.groups);
    deliver(l, 0, &result);
}
