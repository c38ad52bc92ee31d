/* Computes dims at run time, from the tensors of the new graph. It can be naive, because folding runs afterwards. */
#include "rewrites/edit/batch/mapping.h"

enum {
    MAX_SIZE_STEPS = 3 /* of arithmetic between a tensor's dim and the size that is wanted */
};

static bool is_in_reach(const Mapping *m, const SizeSource *source)
{
    return value_is_visible(source->tensor ? source->tensor : source->view->outputs[0], m->node);
}

static void offer(Mapping *m, SizeSource offered)
{
    if (dim_is_constant(offered.size))
        return;
    for (size_t i = 0; i < m->sizes.count; i++) {
        const SizeSource *source = &m->sizes.items[i];
        if (dim_identical(source->size, offered.size) && (source->tensor || !offered.tensor) && is_in_reach(m, source))
            return;
    }
    VECTOR_PUSH(m->arena, &m->sizes, offered);
}

void offer_sizes(Mapping *m, Value *tensor)
{
    Shape shape = has_shape(tensor) && !tensor->overwritten ? old_shape(m, tensor) : (Shape){0};
    for (int axis = 0; axis < shape.rank; axis++)
        offer(m, (SizeSource){shape.dims[axis], .tensor = tensor, .axis = axis});
}

void offer_view_sizes(Mapping *m, Node *view)
{
    Shape shape = view->op.kind == OP_RESHAPE ? old_shape(m, view->outputs[0]) : (Shape){0};
    for (int axis = 0; axis < shape.rank; axis++)
        offer(m, (SizeSource){shape.dims[axis], .view = view, .axis = axis});
}

Value *put_entry(Mapping *m, Value *vector, int64_t index)
{
    return put_node(m, op_along(OP_GATHER, 0), OPERANDS(vector, put_integers(m, &index, 1)));
}

/* A format may have its shapes in int32. */
static Value *put_dim(Mapping *m, Value *tensor, int64_t axis)
{
    Op measure = op_shape(0, INT64_MAX);
    Value *shape = put_node(m, measure, OPERANDS(tensor));
    if (shape && !can_put(m, op_along(OP_GATHER, 0), OPERANDS(shape, put_integers(m, &axis, 1)))) {
        measure.shape.dtype = DTYPE_I32;
        shape = put_node(m, measure, OPERANDS(tensor));
    }
    return put_cast(m, put_entry(m, shape, axis), DTYPE_I64);
}

static Value *find_size(Mapping *m, Dim size, size_t sources, int steps);

Value *put_size_from(Mapping *m, Dim size, size_t sources)
{
    return find_size(m, size, sources, MAX_SIZE_STEPS);
}

/* A view's dims follow from its operand's and from each other, so it may use all earlier sources and its own. */
static size_t sources_for_view(const Mapping *m, size_t index)
{
    size_t end = index;
    while (end < m->sizes.count && m->sizes.items[end].view == m->sizes.items[index].view)
        end++;
    return end;
}

static Value *read_source(Mapping *m, size_t index)
{
    SizeSource source = m->sizes.items[index];
    if (source.vector && value_is_visible(source.vector, m->node))
        return source.vector;
    Value *vector = NULL;
    if (source.tensor) {
        vector = put_dim(m, source.tensor, source.axis);
    } else {
        m->sizes.items[index].size = DIM_ZERO; /* so that it is not computed from itself */
        vector = put_reshaped_dim(m, source.view, source.axis, sources_for_view(m, index));
        m->sizes.items[index].size = source.size;
    }
    return m->sizes.items[index].vector = vector;
}

static Value *combine(Mapping *m, OpKind kind, size_t index, Dim other, size_t sources, int steps)
{
    Value *second = find_size(m, other, sources, steps - 1);
    return second ? put_node(m, PLAIN(kind), OPERANDS(read_source(m, index), second)) : NULL;
}

static Value *derive_from_source(Mapping *m, Dim size, size_t index, size_t sources, int steps)
{
    Dim have = dim_simplify(m->dims, m->sizes.items[index].size);
    Dim other;
    if (dim_is_constant(have))
        return NULL;
    if (dim_exact_div(m->dims, size, have, &other))
        return combine(m, OP_MUL, index, other, sources, steps);
    if (dim_exact_div(m->dims, have, size, &other) && dim_less_equal(m->dims, DIM_ONE, other) == TRUTH_YES)
        return combine(m, OP_DIV, index, other, sources, steps);
    other = dim_sub(m->dims, size, have);
    return dim_is_constant(other) ? combine(m, OP_ADD, index, other, sources, steps) : NULL;
}

static bool is_candidate(const Mapping *m, size_t index, bool wants_view)
{
    const SizeSource *source = &m->sizes.items[index];
    return (source->view != NULL) == wants_view && is_in_reach(m, source);
}

/* Looks among the views or the tensors in the first |sources|: for one with that dim, or else with a related one. */
static Value *find_size_in(Mapping *m, bool in_views, Dim size, size_t sources, int steps)
{
    Value *found = NULL;
    for (size_t i = 0; i < sources && !found; i++)
        if (is_candidate(m, i, in_views) && same_dim(m, m->sizes.items[i].size, size))
            found = read_source(m, i);
    for (size_t i = 0; i < sources && !found && steps > 0; i++)
        if (is_candidate(m, i, in_views))
            found = derive_from_source(m, size, i, sources, steps);
    return found;
}

/* Tensors come first, since a view's dims take more nodes to compute. */
static Value *find_size(Mapping *m, Dim size, size_t sources, int steps)
{
    size = dim_simplify(m->dims, size);
    if (dim_is_constant(size))
        return put_integers(m, &size.offset, 1);
    Value *found = find_size_in(m, false, size, sources, steps);
    return found || steps == 0 ? found : find_size_in(m, true, size, sources, steps);
}

bool can_put_size(Mapping *m, Dim size)
{
    const char *refusal = m->refusal;
    bool is_found = find_size(m, size, m->sizes.count, MAX_SIZE_STEPS) != NULL;
    m->refusal = refusal;
    return is_found;
}

static bool constant_sizes(const Shape *sizes, int64_t items[MAX_RANK])
{
    bool is_constant = true;
    for (int i = 0; i < sizes->rank; i++) {
        items[i] = sizes->dims[i].offset;
        is_constant &= dim_is_constant(sizes->dims[i]);
    }
    return is_constant;
}

Value *put_sizes(Mapping *m, const Shape *sizes)
{
    int64_t items[MAX_RANK];
    if (constant_sizes(sizes, items))
        return put_integers(m, items, sizes->rank);
    Value *parts[MAX_RANK];
    int count = 0;
    for (int begin = 0, end; begin < sizes->rank; begin = end) {
        for (end = begin; end < sizes->rank && dim_is_constant(sizes->dims[end]);)
            end++;
        parts[count] = end > begin ? put_integers(m, items + begin, end - begin)
                                   : find_size(m, sizes->dims[end++], m->sizes.count, MAX_SIZE_STEPS);
        if (!parts[count++])
            return refuse_batch(m, "one of its sizes cannot be computed for another batch");
    }
    return count == 1 ? parts[0] : put_node(m, op_along(OP_CONCAT, 0), parts, count);
}

static Value *put_entries(Mapping *m, Value *vector, int begin, int end)
{
    int64_t items[MAX_RANK];
    for (int i = begin; i < end; i++)
        items[i - begin] = vector->constant ? tensor_get_int(vector->constant, i) : i;
    Value *listed = put_integers(m, items, end - begin);
    return vector->constant ? listed
                            : put_cast(m, put_node(m, op_along(OP_GATHER, 0), OPERANDS(vector, listed)), DTYPE_I64);
}

Value *put_spliced(Mapping *m, Value *vector, int index, int removed, Dim entry)
{
    int64_t length = meta_constant_count(&vector->meta);
    if (length < index + removed || length >= MAX_RANK)
        return refuse_batch(m, "the number of its sizes is not known");
    if (vector->constant) {
        Shape entries = {0};
        for (int i = 0; i <= length; i++) {
            if (i == index)
                shape_push(&entries, entry);
            if (i < length && (i < index || i >= index + removed))
                shape_push(&entries, dim_constant(tensor_get_int(vector->constant, i)));
        }
        return put_sizes(m, &entries);
    }
    Value *parts[3];
    int count = 0;
    if (index > 0)
        parts[count++] = put_entries(m, vector, 0, index);
    parts[count++] = put_sizes(m, SHAPE(entry));
    if (index + removed < length)
        parts[count++] = put_entries(m, vector, index + removed, (int)length);
    return count == 1 ? parts[0] : put_node(m, op_along(OP_CONCAT, 0), parts, count);
}
