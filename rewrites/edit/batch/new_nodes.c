/* New nodes, which the model's format must be able to hold, and what is known of old values. */
#include "rewrites/edit/batch/mapping.h"

MappedValue *mapped_value(Mapping *m, const Value *value)
{
    m->values.items = vector_reserve(m->arena, m->values.items, m->fitting->model->value_count, &m->values.capacity,
                                     sizeof(MappedValue));
    return &m->values.items[value->id];
}

const Batched *batched_of(Mapping *m, const Value *value)
{
    return value ? mapped_value(m, value)->batched : NULL;
}

void *refuse_batch(Mapping *m, const char *reason)
{
    if (!m->refusal) {
        m->refusal = reason;
        m->refused = m->node;
    }
    return NULL;
}

Shape old_shape(Mapping *m, const Value *value)
{
    Shape shape = value->meta.ranked ? meta_shape(&value->meta) : (Shape){0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dim_simplify(m->dims, shape.dims[axis]);
    return shape;
}

bool same_shape(const Mapping *m, const Shape *a, const Shape *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; axis < a->rank && same; axis++)
        same = same_dim(m, a->dims[axis], b->dims[axis]);
    return same;
}

Dim multiply_dims(const Mapping *m, const Shape *shape, int begin, int end)
{
    return dim_product(m->dims, shape->dims + begin, end - begin);
}

Value *with_shape(Mapping *m, Value *value, const Shape *shape)
{
    if (value)
        value->meta = (Meta){TYPE_TENSOR, value->meta.dtype, true, shape->rank,
                             arena_copy(m->arena, shape->dims, (size_t)shape->rank * sizeof(Dim))};
    return value;
}

static const char *spell(Mapping *m, const Op *op, Value *const *inputs, int input_count)
{
    return target_spell(m->fitting->model, &(Proposal){op, inputs, input_count, 1});
}

static void *refuse_spelling(Mapping *m, const Op *op)
{
    return refuse_batch(m,
                        arena_printf(m->arena, "a batch would take a form of %s that the model's format or opset lacks",
                                     op_name(op->kind)));
}

bool can_put(Mapping *m, Op op, Value *const *inputs, int input_count)
{
    return spell(m, &op, inputs, input_count) != NULL;
}

static Value *add_output(Mapping *m, Node *node, int index)
{
    Value *value = node_add_output(node, index, fitting_new_name(m->fitting));
    value->created = true;
    node->rule = BATCH_OPTION;
    return value;
}

Value *put_node(Mapping *m, Op op, Value *const *inputs, int input_count)
{
    for (int i = 0; i < input_count; i++)
        if (!inputs[i])
            return NULL;
    const char *type = spell(m, &op, inputs, input_count);
    if (!type)
        return refuse_spelling(m, &op);
    Node *node = node_create(m->node, &op, inputs, input_count, 1);
    node->type = type;
    Value *value = add_output(m, node, 0);
    analysis_infer_draft(m->analysis, node);
    return value;
}

Value *put_constant(Mapping *m, const Tensor *tensor)
{
    Model *model = m->fitting->model;
    const char *name;
    int number = 0;
    do
        name = arena_printf(model->arena, "batch_constant_%u_%d", model->value_count, number++);
    while (name_map_get(&m->fitting->names, name));
    Value *value = graph_add_constant(model->graph, name, arena_copy(model->arena, tensor, sizeof *tensor));
    value->created = true;
    analysis_describe_constant(m->analysis, value);
    return value;
}

Value *put_integers(Mapping *m, const int64_t *items, int count)
{
    return put_constant(m, model_int_tensor(m->fitting->model, DTYPE_I64, 1, items, count));
}

Value *put_cast(Mapping *m, Value *x, DType dtype)
{
    return !x || x->meta.dtype == dtype ? x : put_node(m, op_cast(dtype), OPERANDS(x));
}

Value *put_transpose(Mapping *m, Value *x, const int64_t *perm, int rank)
{
    IntList list = {arena_copy(m->fitting->model->arena, perm, (size_t)rank * sizeof *perm), rank};
    return put_node(m, (Op){OP_TRANSPOSE, .transpose = {list}}, OPERANDS(x));
}

void take_over_value(Mapping *m, Value *value, Value *old)
{
    value->name = old->name;
    value->source = old->source;
    if (old->declared) /* its shape holds no longer */
        value->declared =
            arena_copy(m->fitting->model->arena,
                       &(Declared){.kind = old->declared->kind, .dtype = old->declared->dtype}, sizeof(Declared));
    value->created = old->created;
    old->name = fitting_new_name(m->fitting);
    old->source = NULL;
    old->declared = NULL;
}

static bool is_graph_output(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (use->node == value->graph->result)
            return true;
    return false;
}

void take_over_node(Node *successor, Node *node)
{
    successor->name = node->name;
    successor->pinned = node->pinned;
    successor->reads_sparse = node->reads_sparse;
    successor->has_effect = node->has_effect;
    node->has_effect = false;
    successor->bodies = node->bodies;
    successor->body_count = node->body_count;
    node->body_count = 0;
    for (int i = 0; i < successor->body_count; i++)
        successor->bodies[i]->owner = successor;
}

/* A graph's output gets its name last, when it is known where the batch goes. */
void inherit_name(Mapping *m, Value *value, Value *old)
{
    if (old && !is_graph_output(old))
        take_over_value(m, value, old);
}

Node *put_successor(Mapping *m, Node *node, Op op, Value *const *inputs, int input_count, bool keeps_record)
{
    if (m->refusal)
        return NULL;
    keeps_record = keeps_record && node->source && op_equal(&op, &node->op) && input_count == node->input_count;
    Proposal proposal = {&op, inputs, input_count, node->output_count, node->composite};
    const char *type = keeps_record ? node->type : target_spell(m->fitting->model, &proposal);
    if (!type)
        return refuse_spelling(m, &op);
    Node *successor = node_create(m->node, &op, inputs, input_count, node->output_count);
    successor->type = type;
    successor->implicit = keeps_record && node->implicit;
    successor->source = keeps_record ? node->source : NULL;
    successor->origin = keeps_record || !node->source ? node->origin : node->source;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            add_output(m, successor, i)->meta.dtype = node->outputs[i]->meta.dtype;
    successor->composite = node->composite;
    if (node != m->node)
        return successor;
    take_over_node(successor, node);
    for (int i = 0; i < node->output_count; i++)
        inherit_name(m, successor->outputs[i], node->outputs[i]);
    return successor;
}
