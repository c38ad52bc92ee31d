#include "graph/detach.h"

#include "op/fields.h"

typedef struct Detacher {
    Arena *arena;
    const Arena *records;
} Detacher;

static const char *own_string(const Detacher *detacher, const char *string)
{
    if (string && string[0])
        return arena_strdup(detacher->arena, string);
    return string ? "" : NULL;
}

/* Elements in a mapped file stay there. */
static const Tensor *own_tensor(const Detacher *detacher, const Tensor *tensor)
{
    if (!tensor || !detacher->records || !arena_holds(detacher->records, tensor->data))
        return tensor;
    Tensor copy = tensor_clone(detacher->arena, tensor);
    return arena_copy(detacher->arena, &copy, sizeof copy);
}

static void detach_value(const Detacher *detacher, Value *value)
{
    value->name = own_string(detacher, value->name);
    value->constant = own_tensor(detacher, value->constant);
    value->fallback = own_tensor(detacher, value->fallback);
    value->source = NULL;
    for (const Declared *declared = value->declared; declared; declared = declared->element)
        for (int axis = 0; axis < declared->rank; axis++)
            declared->dims[axis].name = own_string(detacher, declared->dims[axis].name);
}

static void detach_op(const Detacher *detacher, Op *op)
{
    for (const OpField *field = op_fields(op->kind); field->name; field++) {
        void *place = (char *)op + field->offset;
        if (field->type == FIELD_STRING) {
            const char **string = place;
            *string = own_string(detacher, *string);
        } else if (field->type == FIELD_INTS) {
            IntList *list = place;
            if (list->items)
                list->items = arena_copy(detacher->arena, list->items, (size_t)list->count * sizeof *list->items);
        }
    }
}

static void detach_graph(const Detacher *detacher, Graph *graph);

static void detach_node(const Detacher *detacher, Node *node)
{
    node->name = own_string(detacher, node->name);
    node->type = own_string(detacher, node->type);
    node->source = node->origin = NULL;
    detach_op(detacher, &node->op);
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && node_input(node, i)->kind == VALUE_LITERAL)
            detach_value(detacher, node_input(node, i));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            detach_value(detacher, node->outputs[i]);
    for (int i = 0; i < node->body_count; i++)
        detach_graph(detacher, node->bodies[i]);
}

static void detach_graph(const Detacher *detacher, Graph *graph)
{
    graph->source = NULL;
    for (size_t i = 0; i < graph->inputs.count; i++)
        detach_value(detacher, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->constants.count; i++)
        detach_value(detacher, graph->constants.items[i]);
    FOR_EACH_NODE (node, graph)
        detach_node(detacher, node);
}

void model_detach(Model *model, const Arena *records)
{
    detach_graph(&(Detacher){model->arena, records}, model->graph);
    model->source = NULL;
}
