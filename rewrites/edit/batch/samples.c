/* Shared values that have the exported batch in their shape: class tokens, masks, states, index ranges. */
#include <string.h>

#include "rewrites/edit/batch/mapping.h"

enum {
    MAX_SEARCH_DEPTH = 200, /* of nodes that lead to a shared value */
    MAX_SIGN_DEPTH = 12,
};

static const char *const differs = "it reads a value that is not proved the same for each sample of the batch";

static bool never_negative(Mapping *m, const Value *value, int depth);

static bool operands_never_negative(Mapping *m, const Node *node, int count, int depth)
{
    for (int i = 0; i < count; i++)
        if (!never_negative(m, node_input(node, i), depth + 1))
            return false;
    return true;
}

static bool never_negative(Mapping *m, const Value *value, int depth)
{
    const Meta *meta = &value->meta;
    const Node *node = value->producer;
    bool is_known = meta->dtype == DTYPE_BOOL || meta->contents || (meta->constant && dtype_is_integer(meta->dtype));
    for (int64_t i = 0; is_known && meta->dtype != DTYPE_BOOL && i < meta_constant_count(meta); i++)
        is_known =
            meta->contents ? dim_bounds(m->dims, meta->contents[i]).low >= 0 : tensor_get_int(meta->constant, i) >= 0;
    if (is_known || !node || !dtype_is_integer(meta->dtype) || depth == MAX_SIGN_DEPTH)
        return is_known;
    OpKind kind = node->op.kind;
    if (kind == OP_ARG_MAX || kind == OP_ARG_MIN || (kind == OP_TOP_K && value == node->outputs[TOP_K_OUT_INDICES]))
        return true;
    if (kind == OP_RANGE)
        return never_negative(m, node_input(node, RANGE_START), depth + 1) &&
               never_negative(m, node_input(node, RANGE_DELTA), depth + 1);
    /* Indices fit in 31 bits, as the dims that they are for do. */
    if (meta->dtype != DTYPE_I32 && meta->dtype != DTYPE_I64)
        return false;
    if (kind == OP_CAST || node_has_trait(node, OP_VIEW | OP_COPIES_ONE))
        return operands_never_negative(m, node, 1, depth);
    return (kind == OP_ADD || kind == OP_MUL || kind == OP_DIV || kind == OP_MOD || kind == OP_CONCAT) &&
           operands_never_negative(m, node, node->input_count, depth);
}

bool is_never_negative(Mapping *m, const Value *value)
{
    return never_negative(m, value, 0);
}

static Dim last_dim(Mapping *m, const Value *value)
{
    Shape shape = old_shape(m, value);
    return shape.rank ? shape.dims[shape.rank - 1] : DIM_ONE;
}

bool keeps_strides(Mapping *m, const Node *node, const Strides *strides)
{
    return !strides || strides->count == 1 || dim_is(last_dim(m, node->outputs[0]), strides->count);
}

static const Strides *strides_of(const Batched *operand)
{
    return operand ? operand->strides : NULL;
}

static Dim stride_at(const Strides *strides, int64_t position)
{
    return strides ? strides->items[strides->count == 1 ? 0 : position] : DIM_ZERO;
}

static bool concatenate_strides(Mapping *m, const Node *node, const Batched *const *operands, Strides *strides)
{
    int64_t axis = node->op.along.axis;
    if (axis != -1 && axis != node->outputs[0]->meta.rank - 1)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        Dim length = last_dim(m, node_input(node, i));
        if (!dim_is_constant(length) || length.offset > MAX_RANK - strides->count)
            return false;
        for (int64_t position = 0; position < length.offset; position++)
            strides->items[strides->count++] = stride_at(strides_of(operands[i]), position);
    }
    return true;
}

/* For an Add or a Mul of which one operand has strides. */
static bool combine_strides(Mapping *m, const Node *node, const Batched *const *operands, Strides *strides)
{
    int strided = strides_of(operands[BINARY_A]) ? BINARY_A : BINARY_B;
    const Value *other = node_input(node, 1 - strided);
    *strides = *operands[strided]->strides;
    if (strides_of(operands[1 - strided]) || node->op.broadcast.anchored || !is_never_negative(m, other))
        return false;
    if (node->op.kind == OP_ADD)
        return true;
    if (!other->meta.contents || meta_constant_count(&other->meta) != 1 || batched_of(m, other))
        return false;
    for (int i = 0; i < strides->count; i++)
        strides->items[i] = dim_mul(m->dims, strides->items[i], other->meta.contents[0]);
    return true;
}

bool derive_strides(Mapping *m, const Node *node, const Batched *const *operands, const Strides **strides)
{
    bool has_any = false;
    for (int i = 0; i < node->input_count; i++)
        has_any |= strides_of(operands[i]) != NULL;
    if (!has_any)
        return true;
    OpKind kind = node->op.kind;
    DType dtype = node->outputs[0] ? node->outputs[0]->meta.dtype : DTYPE_UNKNOWN;
    Strides *derived = ARENA_NEW(m->arena, Strides);
    bool follows = dtype == DTYPE_I32 || dtype == DTYPE_I64;
    if (follows && kind == OP_CONCAT) {
        follows = concatenate_strides(m, node, operands, derived);
    } else if (follows && (kind == OP_ADD || kind == OP_MUL)) {
        follows = combine_strides(m, node, operands, derived);
    } else if (follows && strides_of(operands[0])) {
        *derived = *operands[0]->strides;
        follows = kind == OP_CAST || kind == OP_EXPAND || (derived->count == 1 && node_has_trait(node, OP_COPIES_ONE));
        for (int i = 1; i < node->input_count; i++)
            follows &= !strides_of(operands[i]);
    } else {
        follows = false;
    }
    *strides = derived;
    if (follows && keeps_strides(m, node, derived))
        return true;
    return refuse_batch(m, "what it gives a sample depends on the sample's position in the batch");
}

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
