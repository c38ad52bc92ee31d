#include "formats/onnx/element_types.h"

#include <inttypes.h>

#include "tensor/tensor.h"

enum {
    LAST_IR_WITH_KNOWN_TYPES = 13,
    LAST_FORESEEN_TYPE = 63, /* ONNX numbers its types in order, and adds one or two a year */
};

typedef struct TypeCheck {
    Diag *diag;
    int32_t last_type; /* that the file's version may define */
    const char *holder;
    Status status;
} TypeCheck;

static void check_type(TypeCheck *check, const char *what, const char *name, int32_t type)
{
    if (check->status == STATUS_OK && (type <= 0 || type > check->last_type))
        check->status =
            FAIL(check->diag, STATUS_BAD_MODEL,
                 "%s '%s': has no element type that ONNX defines, but the number %" PRId32, what, or_empty(name), type);
}

static void check_sparse_types(TypeCheck *check, const char *what, const char *name, const SparseTensorProto *sparse)
{
    check_type(check, what, name, sparse->values ? sparse->values->data_type : 0);
    if (sparse->indices)
        check_type(check, what, name, sparse->indices->data_type);
}

/* Looks into sequences and optional values. 0 when there is none. */
static int32_t declared_element_type(const TypeProto *type)
{
    switch (type ? type->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        return type->tensor_type->elem_type;
    case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
        return declared_element_type(type->sequence_type->elem_type);
    case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
        return declared_element_type(type->optional_type->elem_type);
    default:
        return 0;
    }
}

/* Exporters leave a declared type out where they do not know it. */
static void check_declared_types(TypeCheck *check, const char *what, ValueInfoProto *const *infos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int32_t type = declared_element_type(infos[i]->type);
        if (type)
            check_type(check, what, infos[i]->name, type);
    }
}

static void check_graph_types(TypeCheck *check, const GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_initializer; i++)
        check_type(check, "initializer", graph->initializer[i]->name, graph->initializer[i]->data_type);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        const SparseTensorProto *sparse = graph->sparse_initializer[i];
        check_sparse_types(check, "initializer", sparse->values ? sparse->values->name : NULL, sparse);
    }
    check_declared_types(check, "input", graph->input, graph->n_input);
    check_declared_types(check, "output", graph->output, graph->n_output);
}

static void check_attribute_types(TypeCheck *check, const AttributeProto *attribute)
{
    if (attribute->t && attribute->type == ATTRIBUTE_TYPE(TENSOR))
        check_type(check, "an attribute of node", check->holder, attribute->t->data_type);
    if (attribute->sparse_tensor && attribute->type == ATTRIBUTE_TYPE(SPARSE_TENSOR))
        check_sparse_types(check, "an attribute of node", check->holder, attribute->sparse_tensor);
    for (size_t i = 0; i < attribute->n_tensors; i++)
        check_type(check, "an attribute of node", check->holder, attribute->tensors[i]->data_type);
}

/* Whether |attribute| names the type of a result, and that is newer than the types that we know. */
static bool asks_for_later_type(const NodeProto *node, const AttributeProto *attribute)
{
    const char *name = or_empty(attribute->name);
    return is_standard_domain(node->domain) && (strcmp(name, "to") == 0 || strcmp(name, "output_dtype") == 0) &&
           attribute->i >= DTYPE_COUNT && attribute->i <= LAST_FORESEEN_TYPE;
}

static void check_nodes_types(TypeCheck *check, NodeProto *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < nodes[i]->n_attribute; k++) {
            const AttributeProto *attribute = nodes[i]->attribute[k];
            check->holder = or_empty(nodes[i]->name)[0] || !nodes[i]->n_output ? nodes[i]->name : nodes[i]->output[0];
            check_attribute_types(check, attribute);
            if (asks_for_later_type(nodes[i], attribute))
                check_type(check, "an attribute of node", check->holder, (int32_t)attribute->i);
            for (size_t body = 0; body < attribute->n_graphs + (attribute->g != NULL); body++) {
                const GraphProto *graph = body < attribute->n_graphs ? attribute->graphs[body] : attribute->g;
                check_graph_types(check, graph);
                check_nodes_types(check, graph->node, graph->n_node);
            }
        }
    }
}

Status onnx_check_element_types(Diag *diag, const ModelProto *model, int64_t ir_version)
{
    TypeCheck check = {diag, ir_version > LAST_IR_WITH_KNOWN_TYPES ? LAST_FORESEEN_TYPE : DTYPE_COUNT - 1};
    check_graph_types(&check, model->graph);
    check_nodes_types(&check, model->graph->node, model->graph->n_node);
    for (size_t i = 0; i < model->n_functions; i++)
        check_nodes_types(&check, model->functions[i]->node, model->functions[i]->n_node);
    return check.status;
}
