/* Where the model's outputs get their batch. */
#include "rewrites/edit/batch/mapping.h"

/* How well an axis of 1 suits as the place of the batch, from worst to best. */
typedef enum Merit {
    MERIT_NONE,
    MERIT_INNER_AXIS,
    MERIT_NO_COPY, /* the batch is there already */
    MERIT_FIRST_AXIS,
    MERIT_LIKE_INPUT, /* as a state is, which the caller feeds back */
} Merit;

static bool is_input_place(const Mapping *m, const BatchInputs *batch, int axis, int rank)
{
    const Values *inputs = &m->fitting->model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (batch->axes[i] == axis && inputs->items[i]->meta.rank == rank)
            return true;
    return false;
}

static Merit merit_of_axis(Mapping *m, const BatchInputs *batch, const Batched *batched, const Shape *shape, int axis)
{
    Place place = {axis, DIM_ONE};
    Shape held = old_shape(m, batched->holder);
    Shape grown = new_shape(m, shape, place);
    if (same_shape(m, &held, &grown) && is_input_place(m, batch, axis, shape->rank))
        return MERIT_LIKE_INPUT;
    if (axis == 0)
        return MERIT_FIRST_AXIS;
    if (same_dim(m, batched->before, elements_before(m, shape, place)))
        return MERIT_NO_COPY;
    return axis < shape->rank - 1 ? MERIT_INNER_AXIS : MERIT_NONE;
}

/* One sample does not always show where its batch belongs. The rank stays, so that at the exported size the result can
 * stand in for the original. The best axis of 1 gets the batch. Without one that has any merit, the first axis does. */
static Place choose_place(Mapping *m, const BatchInputs *batch, const Batched *batched, const Shape *shape)
{
    int best = 0;
    Merit best_merit = MERIT_NONE;
    for (int axis = 0; axis < shape->rank; axis++) {
        Merit merit = merit_of_axis(m, batch, batched, shape, axis);
        if (is_one(m, shape->dims[axis]) && merit > best_merit) {
            best = axis;
            best_merit = merit;
        }
    }
    return (Place){shape->rank ? best : STACKED, DIM_ONE};
}

/* An input that the model gives back has the batch on the one axis whose dim has changed. */
static Place place_in_input(Mapping *m, const Batched *batched, const Shape *shape)
{
    Shape held = old_shape(m, batched->holder);
    int axis = 0;
    while (same_dim(m, held.dims[axis], shape->dims[axis]))
        axis++;
    return (Place){axis, DIM_ONE};
}

/* Such as a mask that was made for the batch. It follows the batch if all samples have the same part of it. */
static bool looks_batched(Mapping *m, Value *output, const Shape *shape)
{
    if (output->kind != VALUE_RESULT || !has_shape(output) || !shape->rank || !same_dim(m, shape->dims[0], m->from))
        return false;
    if (!is_shrinking(m))
        return true;
    const Batched *first = first_sample(m, output, DIM_ONE);
    m->refusal = NULL;
    return first && !first->strides;
}

/* Whether an OutputPlace can tell |place|: what comes before the batch in its axis is fixed, or nothing comes after. */
static bool is_lasting(const Mapping *m, const Shape *shape, Place place)
{
    return dim_is_constant(place.outer) || same_dim(m, dim_mul(m->dims, place.outer, m->from), shape->dims[place.axis]);
}

static bool shrink_output(Mapping *m, int index, OutputPlace *found)
{
    Graph *graph = m->fitting->model->graph;
    Value *output = graph_output(graph, index);
    const Batched *batched = batched_of(m, output);
    Shape shape = old_shape(m, output);
    Place place = {0, DIM_ONE};
    if (!batched && !looks_batched(m, output, &shape))
        return true;
    if ((batched && !find_place(m, &shape, batched->before, &place)) || !is_lasting(m, &shape, place)) {
        m->node = output->producer;
        return refuse_batch(m, NO_PLACE_IN_RESULT);
    }
    *found = (OutputPlace){place.axis, dim_is_constant(place.outer) ? place.outer.offset : 0};
    return map_output(m, graph, index, place);
}

static bool grow_output(Mapping *m, const BatchInputs *batch, int index, OutputPlace known)
{
    Graph *graph = m->fitting->model->graph;
    Value *output = graph_output(graph, index);
    const Batched *batched = batched_of(m, output);
    Shape shape = old_shape(m, output);
    Place place = {0, DIM_ONE};
    if (known.axis != NO_AXIS && known.axis < shape.rank)
        place = (Place){known.axis, known.outer ? dim_constant(known.outer) : shape.dims[known.axis]};
    else if (batched && output->kind == VALUE_INPUT)
        place = place_in_input(m, batched, &shape);
    else if (batched)
        place = choose_place(m, batch, batched, &shape);
    else if (batch->size > 1 || !looks_batched(m, output, &shape))
        return true;
    return map_output(m, graph, index, place);
}

/* A value that is given more than once is mapped the first time. */
bool map_model_outputs(Mapping *m, const BatchInputs *batch, OutputPlace *places)
{
    Graph *graph = m->fitting->model->graph;
    const Value **old = ARENA_ARRAY(m->arena, const Value *, graph_output_count(graph));
    for (int i = 0; i < graph_output_count(graph); i++) {
        old[i] = graph_output(graph, i);
        int first = 0;
        while (old[first] != old[i])
            first++;
        m->node = graph->result;
        if (first < i)
            node_set_input(graph->result, i, graph_output(graph, first));
        else if (is_shrinking(m) ? !shrink_output(m, i, &places[i]) : !grow_output(m, batch, i, places[i]))
            return false;
    }
    return true;
}
