/* Shared values that have the exported batch in their shape: class tokens, masks, states, index ranges. */
#include <string.h>

#include "rewrites/edit/batch/mapping.h"

enum {
    MAX_SEARCH_DEPTH = 200 /* of nodes that lead to a shared value */
};

static const char *const differs = "it reads a value that is not proved the same for each sample of the batch";

/* A constant as rows of |samples| runs, each of |run| elements. */
typedef struct Runs {
    const Tensor *tensor;
    int64_t rows, samples, run;
} Runs;

static bool runs_are_identical(Runs runs)
{
    size_t bytes = (size_t)runs.run * (size_t)dtype_size(runs.tensor->dtype);
    const char *data = runs.tensor->data;
    for (int64_t i = 0; bytes && i < runs.rows * runs.samples; i++)
        if (memcmp(data + (size_t)i * bytes, data + (size_t)(i - i % runs.samples) * bytes, bytes) != 0)
            return false;
    return true;
}

/* With |count| strides, which repeat along each run. */
static const Strides *find_strides(Mapping *m, Runs runs, int64_t count)
{
    if (!dtype_is_integer(runs.tensor->dtype) || count > MAX_RANK || runs.run % count)
        return NULL;
    Strides *strides = ARENA_NEW(m->arena, Strides);
    strides->count = (int)count;
    for (int64_t i = 0; i < tensor_count(runs.tensor); i++) {
        int64_t sample = i / runs.run % runs.samples;
        int64_t element = tensor_get_int(runs.tensor, i);
        int64_t first = tensor_get_int(runs.tensor, i - sample * runs.run);
        int64_t *stride = &strides->items[i % count].offset;
        if (element != first && (first < 0 || element < first || element > INT32_MAX))
            return NULL;
        if (i >= runs.run && i < runs.run + count)
            *stride = element - first;
        if (element != first + sample * *stride)
            return NULL;
    }
    return strides;
}

static const Batched *first_of_constant(Mapping *m, const Tensor *tensor, const Shape *shape, Place place)
{
    Dim before = elements_before(m, shape, place);
    if (!dim_is_constant(before) || before.offset < 1 || !dtype_size(tensor->dtype))
        return refuse_batch(m, differs);
    Runs runs = {tensor, before.offset, m->from.offset, tensor_count(tensor) / before.offset / m->from.offset};
    const Strides *strides = NULL;
    if (!runs_are_identical(runs)) {
        strides = find_strides(m, runs, 1);
        strides = strides ? strides : find_strides(m, runs, tensor->dims[tensor->rank - 1]);
        if (!strides)
            return refuse_batch(m, "it reads a constant that differs between the samples of the batch");
    }
    Tensor first = *tensor;
    first.dims[place.axis] /= runs.samples;
    first = tensor_allocate(m->fitting->model->arena, first.dtype, first.dims, first.rank);
    size_t bytes = (size_t)runs.run * (size_t)dtype_size(tensor->dtype);
    for (size_t row = 0; bytes && row < (size_t)runs.rows; row++)
        memcpy((char *)first.data + row * bytes, (const char *)tensor->data + row * (size_t)runs.samples * bytes,
               bytes);
    return batched_at(m, put_constant(m, &first), shape, place, strides);
}

/* The constant that |value| is, or is inferred to be; or NULL. */
static const Tensor *known_tensor(Mapping *m, const Value *value, const Shape *shape)
{
    if (value->meta.constant || !value->meta.contents)
        return value->meta.constant;
    Tensor tensor = {value->meta.dtype, shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        tensor.dims[axis] = shape->dims[axis].offset;
    tensor = tensor_allocate(m->arena, tensor.dtype, tensor.dims, tensor.rank);
    for (int64_t i = 0; i < tensor_count(&tensor); i++) {
        if (!dim_is_constant(value->meta.contents[i]))
            return NULL;
        tensor_set_int(&tensor, i, value->meta.contents[i].offset);
    }
    return arena_copy(m->arena, &tensor, sizeof tensor);
}

static bool has_known_ranks(const Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !has_shape(node_input(node, i)))
            return false;
    return true;
}

static const Batched *first_of_result(Mapping *m, const Value *value, Place place)
{
    Node *node = value->producer;
    int output = 0;
    while (node->outputs[output] != value)
        output++;
    Lane lane;
    for (int number = 0; number < MAX_RANK; number++) {
        if (!find_lane(m, node, number, &lane) || lane.output_axes[output] != place.axis)
            continue;
        const Batched **outputs = follow_lane(m, node, &lane, place.outer);
        return outputs ? outputs[output] : NULL;
    }
    return refuse_batch(m, differs);
}

static const Batched *derive_first_sample(Mapping *m, const Value *value, Dim before)
{
    Node *node = value->producer;
    Shape shape = old_shape(m, value);
    Place place;
    if (value->overwritten || m->depth > MAX_SEARCH_DEPTH || !find_place(m, &shape, before, &place))
        return refuse_batch(m, differs);
    const Tensor *tensor = known_tensor(m, value, &shape);
    if (tensor)
        return first_of_constant(m, tensor, &shape, place);
    if (!node || node->body_count || node_has_trait(node, OP_IMPURE) || !has_known_ranks(node))
        return refuse_batch(m, differs);
    if (!node_has_trait(node, OP_VIEW))
        return first_of_result(m, value, place);
    const Batched *x = value == node->outputs[0] ? first_sample(m, node_input(node, 0), before) : NULL;
    return x && keeps_strides(m, node, x->strides) ? x : refuse_batch(m, differs);
}

const Batched *first_sample(Mapping *m, Value *value, Dim before)
{
    const Batched *first = mapped_value(m, value)->first_sample;
    if (first && same_dim(m, first->before, before) && value_is_visible(first->holder, m->node))
        return first;
    m->depth++;
    first = derive_first_sample(m, value, before);
    m->depth--;
    mapped_value(m, value)->first_sample = first;
    return first;
}
