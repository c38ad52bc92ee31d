/* Where the batch sits among a tensor's elements, and how it gets elsewhere. */
#include "rewrites/edit/batch/mapping.h"

Dim elements_before(const Mapping *m, const Shape *shape, Place place)
{
    return place.axis == STACKED ? DIM_ONE : dim_mul(m->dims, multiply_dims(m, shape, 0, place.axis), place.outer);
}

Shape new_shape(const Mapping *m, const Shape *shape, Place place)
{
    Shape result = *shape;
    if (place.axis == STACKED) {
        result = *SHAPE(m->to);
        shape_append(&result, shape->dims, shape->rank);
    } else {
        Dim each = DIM_ZERO;
        dim_exact_div(m->dims, shape->dims[place.axis], m->from, &each);
        result.dims[place.axis] = dim_mul(m->dims, each, m->to);
    }
    return result;
}

const Batched *batched_at(Mapping *m, Value *holder, const Shape *shape, Place place, const Strides *strides)
{
    if (!holder)
        return NULL;
    Batched batched = {holder, elements_before(m, shape, place), strides};
    return arena_copy(m->arena, &batched, sizeof batched);
}

bool place_at_axis(const Mapping *m, const Shape *shape, Dim before, int axis, Place *place)
{
    Dim each;
    place->axis = axis;
    return dim_exact_div(m->dims, before, multiply_dims(m, shape, 0, axis), &place->outer) &&
           dim_exact_div(m->dims, shape->dims[axis], m->from, &each) &&
           dim_exact_div(m->dims, each, place->outer, &(Dim){0});
}

bool find_place(const Mapping *m, const Shape *shape, Dim before, Place *place)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (same_dim(m, shape->dims[axis], m->from) && place_at_axis(m, shape, before, axis, place))
            return true;
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        if (place_at_axis(m, shape, before, axis, place))
            return true;
    return false;
}

/* Makes a boundary between axes that has |offset| elements before it, and returns the axis after it, or NO_AXIS. */
static int cut_shape(const Mapping *m, Shape *shape, int first, Dim offset)
{
    for (int axis = first; axis <= shape->rank; axis++) {
        Dim outer;
        Dim inner;
        if (!dim_exact_div(m->dims, offset, multiply_dims(m, shape, 0, axis), &outer))
            continue;
        if (is_one(m, outer))
            return axis;
        if (axis == shape->rank || shape->rank == MAX_RANK || same_dim(m, outer, shape->dims[axis]) ||
            !dim_exact_div(m->dims, shape->dims[axis], outer, &inner))
            continue;
        for (int i = shape->rank++; i > axis; i--)
            shape->dims[i] = shape->dims[i - 1];
        shape->dims[axis] = outer;
        shape->dims[axis + 1] = inner;
        return axis + 1;
    }
    return NO_AXIS;
}

/* Exchanges the two runs of factors between three offsets. NULL, and no refusal, when the shape has no such runs. */
static Value *exchange_factors(Mapping *m, Value *x, Shape shape, const Dim offsets[3])
{
    int rank = shape.rank;
    int cuts[3];
    for (int i = 0; i < 3; i++) {
        cuts[i] = cut_shape(m, &shape, i ? cuts[i - 1] : 0, offsets[i]);
        if (cuts[i] == NO_AXIS)
            return NULL;
    }
    if (shape.rank > rank && shape.rank > USUAL_RANK) {
        shape = *SHAPE(multiply_dims(m, &shape, 0, cuts[0]), multiply_dims(m, &shape, cuts[0], cuts[1]),
                       multiply_dims(m, &shape, cuts[1], cuts[2]), multiply_dims(m, &shape, cuts[2], shape.rank));
        for (int i = 0; i < 3; i++)
            cuts[i] = i + 1;
    }
    int64_t perm[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        bool moves = axis >= cuts[0] && axis < cuts[2];
        perm[axis] = moves ? cuts[0] + (axis + cuts[1] - 2 * cuts[0]) % (cuts[2] - cuts[0]) : axis;
    }
    return put_transpose(m, put_view(m, x, &shape), perm, shape.rank);
}

/* Takes the batch from behind |from| elements to behind |to|. |shape| is any that |x| could have. */
static Value *shift_batch(Mapping *m, Value *x, const Shape *shape, Dim from, Dim to)
{
    Dim from_end = dim_mul(m->dims, from, m->to);
    if (!x || same_dim(m, from, to))
        return x;
    if (dim_exact_div(m->dims, to, from, &(Dim){0}))
        return exchange_factors(m, x, *shape, (Dim[]){from, from_end, dim_mul(m->dims, to, m->to)});
    return exchange_factors(m, x, *shape, (Dim[]){to, from, from_end});
}

/* Goes by way of the front when neither place divides the other. */
static Value *move_batch(Mapping *m, const Batched *batched, const Shape *shape, Dim before)
{
    Shape held = old_shape(m, batched->holder);
    Value *moved = shift_batch(m, batched->holder, &held, batched->before, before);
    if (moved)
        return moved;
    Shape stacked = new_shape(m, shape, (Place){STACKED});
    moved = shift_batch(m, batched->holder, &held, batched->before, DIM_ONE);
    moved = shift_batch(m, moved, &stacked, DIM_ONE, before);
    return moved ? moved : refuse_batch(m, NO_PLACE_IN_OPERAND);
}

const Batched *move_to_front(Mapping *m, const Batched *batched)
{
    Shape held = old_shape(m, batched->holder);
    Value *moved = shift_batch(m, batched->holder, &held, batched->before, DIM_ONE);
    return moved ? batched_at(m, moved, &held, (Place){STACKED}, NULL) : batched;
}

Value *place_batch(Mapping *m, const Batched *batched, const Shape *shape, Place place)
{
    if (!batched)
        return NULL;
    if (shape->rank >= MAX_RANK)
        return refuse_batch(m, TOO_MANY_AXES);
    Dim before = elements_before(m, shape, place);
    Value *holder = batched->holder;
    if (!same_dim(m, before, batched->before))
        holder = is_shrinking(m) ? refuse_batch(m, MIXES_SAMPLES) : move_batch(m, batched, shape, before);
    Shape to = new_shape(m, shape, place);
    return put_view(m, holder, &to);
}

/* Repeats |x|, which is 1 along |axis|, for each sample. */
static Value *put_repeated(Mapping *m, Value *x, const Shape *shape, int axis)
{
    Shape to = *shape;
    to.dims[axis] = m->to;
    Shape repeats = shape_extended(SCALAR_SHAPE, shape->rank);
    repeats.dims[axis] = m->to;
    Value *operands[] = {put_view(m, x, shape), put_sizes(m, &repeats)};
    if (!operands[0] || !operands[1])
        return NULL;
    OpKind kind = can_put(m, PLAIN(OP_EXPAND), operands, 2) ? OP_EXPAND : OP_TILE;
    if (!can_put(m, PLAIN(kind), operands, 2)) {
        kind = OP_EXPAND;
        operands[1] = put_sizes(m, &to);
    }
    return with_shape(m, put_node(m, PLAIN(kind), operands, 2), &to);
}

/* Repeats a shared value for each sample, along a new axis of 1 at |place| unless it has one there. */
static Value *spread(Mapping *m, Value *value, const Shape *shape, Place place)
{
    if (place.axis != STACKED && is_one(m, shape->dims[place.axis]))
        return put_repeated(m, value, shape, place.axis);
    if (shape->rank >= MAX_RANK - 1)
        return refuse_batch(m, TOO_MANY_AXES);
    Shape parted = *shape;
    int axis = cut_shape(m, &parted, 0, elements_before(m, shape, place));
    if (axis == NO_AXIS)
        return refuse_batch(m, NO_PLACE_IN_OPERAND);
    Shape opened = {0};
    if (parted.rank < USUAL_RANK) {
        shape_append(&opened, parted.dims, axis);
        shape_push(&opened, DIM_ONE);
        shape_append(&opened, parted.dims + axis, parted.rank - axis);
        return put_repeated(m, value, &opened, axis);
    }
    opened = *SHAPE(multiply_dims(m, &parted, 0, axis), DIM_ONE, multiply_dims(m, &parted, axis, parted.rank));
    return put_repeated(m, value, &opened, 1);
}

const Batched *as_batched(Mapping *m, Value *value, const Shape *shape, Place place)
{
    if (batched_of(m, value))
        return batched_of(m, value);
    if (!has_shape(value))
        return refuse_batch(m, "the rank of one of its operands is not known");
    if (is_shrinking(m))
        return first_sample(m, value, elements_before(m, shape, place));
    return batched_at(m, spread(m, value, shape, place), shape, place, NULL);
}

Value *value_with_batch(Mapping *m, Value *value, const Shape *shape, Place place)
{
    const Batched *batched = as_batched(m, value, shape, place);
    if (batched && batched->strides)
        return refuse_batch(m, DEPENDS_ON_POSITION);
    return place_batch(m, batched, shape, place);
}
