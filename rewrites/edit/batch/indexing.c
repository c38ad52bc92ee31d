/* Gather, GatherND and ScatterND along the axis that has the batch. Each sample's indices are then offset to its own
 * part of that axis: shrinking proves that they are, and growing adds the offsets. */
#include "rewrites/edit/batch/mapping.h"

static const char *const reaches_others = "its indices are not proved to stay within each sample";

typedef struct Indexing {
    Node *node;
    Value *data, *indices, *updates; /* the last is NULL in a gather */
    Shape data_shape, index_shape;
    int axis;    /* of the data: the first that is indexed */
    int width;   /* the coordinates in one index */
    int leading; /* the axes of the indices that count them */
} Indexing;

static bool read_indexing(Mapping *m, Node *node, Indexing *indexing)
{
    *indexing = (Indexing){node, node_input(node, GATHER_X), node_input(node, GATHER_INDICES),
                           node_input(node, SCATTER_ND_UPDATES), .width = 1};
    indexing->data_shape = old_shape(m, indexing->data);
    indexing->index_shape = old_shape(m, indexing->indices);
    indexing->leading = indexing->index_shape.rank;
    if (node->op.kind == OP_GATHER) {
        int64_t axis = node->op.along.axis;
        bool exists = resolve_axis(&axis, indexing->data_shape.rank);
        indexing->axis = (int)axis;
        return exists;
    }
    if (--indexing->leading < 0 || (node->op.kind == OP_GATHER_ND && node->op.gather_nd.batch_dims))
        return false;
    Dim width = indexing->index_shape.dims[indexing->leading];
    indexing->width = (int)width.offset;
    return dim_is_constant(width) && width.offset > 0 && width.offset <= indexing->data_shape.rank;
}

static const Batched *finish(Mapping *m, const Indexing *indexing, Value *const inputs[3], const Shape *shape,
                             Dim before)
{
    Node *node = indexing->node;
    const Node *successor = put_successor(m, node, node->op, inputs, node->input_count, true);
    if (!successor)
        return NULL;
    Batched result = {with_shape(m, successor->outputs[0], shape), before};
    offer_sizes(m, result.holder);
    return arena_copy(m->arena, &result, sizeof result);
}

/* ---- Shrinking ---- */

/* The coordinate that strides through the samples, when it is the only one; else NO_AXIS. */
static int striding_coordinate(Mapping *m, const Indexing *indexing, const Strides *strides)
{
    int found = NO_AXIS;
    if (!strides || strides->count != indexing->width)
        return NO_AXIS;
    for (int i = 0; i < strides->count; i++) {
        if (dim_is(strides->items[i], 0))
            continue;
        Dim whole = dim_mul(m->dims, strides->items[i], m->from);
        if (found != NO_AXIS || !same_dim(m, whole, indexing->data_shape.dims[indexing->axis + i]))
            return NO_AXIS;
        found = i;
    }
    return found;
}

static const Batched *find_strided_indices(Mapping *m, const Indexing *indexing)
{
    const Batched *found = batched_of(m, indexing->indices);
    for (int axis = 0; axis < indexing->leading && !found; axis++) {
        found = first_sample(m, indexing->indices, multiply_dims(m, &indexing->index_shape, 0, axis));
        found = found && found->strides ? found : NULL;
        m->refusal = NULL;
    }
    return found;
}

/* The last sample's indices are in range and the first one's are not negative, so each stays in its own part. */
static const Batched *shrink_indexing(Mapping *m, const Indexing *indexing)
{
    const Batched *indices = find_strided_indices(m, indexing);
    int coordinate = indices ? striding_coordinate(m, indexing, indices->strides) : NO_AXIS;
    Shape counted = indexing->index_shape;
    counted.rank = indexing->leading;
    Place in_indices;
    if (coordinate == NO_AXIS || !find_place(m, &counted, indices->before, &in_indices))
        return refuse_batch(m, reaches_others);
    Place in_data = {indexing->axis + coordinate, DIM_ONE};
    Value *inputs[3] = {value_with_batch(m, indexing->data, &indexing->data_shape, in_data),
                        place_batch(m, indices, &indexing->index_shape, in_indices)};
    Place in_result = {indexing->axis + in_indices.axis, in_indices.outer};
    if (indexing->updates) {
        Shape updates = old_shape(m, indexing->updates);
        inputs[SCATTER_ND_UPDATES] = value_with_batch(m, indexing->updates, &updates, in_indices);
        in_result = in_data;
    }
    Shape result = old_shape(m, indexing->node->outputs[0]);
    Shape shrunk = new_shape(m, &result, in_result);
    return finish(m, indexing, inputs, &shrunk, elements_before(m, &result, in_result));
}

/* ---- Growing ---- */

/* Adds to the first coordinate of |indices| the start of each sample's part of the axis. */
static Value *put_offset_indices(Mapping *m, const Indexing *indexing, Value *indices, const Shape *listed)
{
    Shape limits = {0};
    shape_append(&limits, indexing->data_shape.dims + indexing->axis, indexing->width);
    indices = put_cast(m, indices, DTYPE_I64);
    if (!is_never_negative(m, indexing->indices))
        indices = put_node(m, PLAIN(OP_MOD), OPERANDS(indices, put_sizes(m, &limits)));

    Model *model = m->fitting->model;
    Value *zero = put_constant(m, model_int_tensor(model, DTYPE_I64, 0, &(int64_t){0}, 1));
    Value *one = put_constant(m, model_int_tensor(model, DTYPE_I64, 0, &(int64_t){1}, 1));
    Value *samples = put_view(m, put_sizes(m, SHAPE(m->to)), SCALAR_SHAPE);
    Value *numbers = with_shape(m, put_node(m, PLAIN(OP_RANGE), OPERANDS(zero, samples, one)), SHAPE(m->to));
    Shape column = shape_extended(SCALAR_SHAPE, listed->rank);
    column.dims[0] = m->to;
    Shape steps = {indexing->width, {limits.dims[0]}};
    Value *offsets = put_node(m, PLAIN(OP_MUL), OPERANDS(put_view(m, numbers, &column), put_sizes(m, &steps)));
    return with_shape(m, put_node(m, PLAIN(OP_ADD), OPERANDS(indices, offsets)), listed);
}

static const Batched *grow_indexing(Mapping *m, const Indexing *indexing)
{
    const Shape *data = &indexing->data_shape;
    Place in_data = {indexing->axis, DIM_ONE};
    Shape each = *SHAPE(multiply_dims(m, &indexing->index_shape, 0, indexing->leading));
    if (indexing->leading <= 1)
        each.rank = indexing->leading;
    Shape items = each; /* what one sample gathers or scatters */
    int rest = indexing->axis + indexing->width;
    shape_append(&items, data->dims + rest, data->rank - rest);
    if (indexing->node->op.kind != OP_GATHER)
        shape_push(&each, dim_constant(indexing->width));

    const Place stacked = {STACKED};
    Shape listed = new_shape(m, &each, stacked);
    Value *inputs[3] = {indexing->data, batched_of(m, indexing->indices)
                                            ? value_with_batch(m, indexing->indices, &each, stacked)
                                            : put_view(m, indexing->indices, &each)};
    if (indexing->updates || batched_of(m, indexing->data)) {
        inputs[GATHER_X] = value_with_batch(m, indexing->data, data, in_data);
        inputs[GATHER_INDICES] = put_offset_indices(m, indexing, inputs[GATHER_INDICES], &listed);
    }
    Shape result = *data;
    if (indexing->updates) {
        inputs[SCATTER_ND_UPDATES] = value_with_batch(m, indexing->updates, &items, stacked);
        result = new_shape(m, data, in_data);
    } else {
        result.rank = indexing->axis;
        shape_push(&result, m->to);
        shape_append(&result, items.dims, items.rank);
    }
    if (result.rank > MAX_RANK)
        return refuse_batch(m, TOO_MANY_AXES);
    return finish(m, indexing, inputs, &result, elements_before(m, data, in_data));
}

const Batched *map_indexing(Mapping *m, Node *node)
{
    Indexing indexing;
    if (!read_indexing(m, node, &indexing))
        return refuse_batch(m, reaches_others);
    return is_shrinking(m) ? shrink_indexing(m, &indexing) : grow_indexing(m, &indexing);
}
