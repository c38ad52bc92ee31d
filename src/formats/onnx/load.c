#include "formats/onnx/load.h"

#include <inttypes.h>

#include "formats/onnx/decode.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/names.h"
#include "formats/onnx/parameters.h"
#include "formats/onnx/scope.h"
#include "formats/onnx/sparse.h"
#include "formats/onnx/types.h"
#include "graph/expand.h"

enum {
    LONGEST_MADE_NAME = 200,
};

/* The call whose function is being loaded. */
typedef struct Call {
    const Function *function;
    NameMap arguments;
    const char *prefix; /* of the names in its body */
} Call;

typedef struct Loader {
    Arena *arena;   /* lasts for the load */
    Arena *scratch; /* cleared for each node */
    Diag *diag;
    Model *model;
    const OnnxSource *source;
    LoadOptions options;
    NamePool names;
    size_t bound_bytes; /* of the nodes that got attributes from a call */
    size_t sparse_bytes_left;
} Loader;

/* One graph or function body that is being loaded. */
typedef struct Frame {
    Graph *graph;
    Scope scope;
    const Call *call;
    int depth;
} Frame;

static Status load_graph(Loader *loader, Frame *frame, const GraphProto *record);
static Status load_nodes(Loader *loader, Frame *frame, NodeProto *const *records, size_t count);

/* "prefix/name", shortened so that nested calls cannot make names grow. */
static const char *qualify(Loader *loader, const char *prefix, const char *name)
{
    const char *joined = arena_printf(loader->scratch, "%s/%s", prefix, name);
    size_t length = strlen(joined);
    if (length <= LONGEST_MADE_NAME)
        return arena_strdup(loader->model->arena, joined);
    const char *tail = joined + length - LONGEST_MADE_NAME / 2;
    while ((*tail & 0xc0) == 0x80) /* within a UTF-8 character */
        tail++;
    return arena_printf(loader->model->arena, "%016" PRIx64 "%s", hash_bytes(0, joined, length), tail);
}

/* A value keeps the name in its record, unless that would mean something else where rules may take the value. */
static const char *value_name(Loader *loader, const Frame *frame, const char *name)
{
    if (!frame->call && !scope_find(frame->scope.outer, name))
        return name;
    const char *stem = qualify(loader, frame->call ? frame->call->prefix : "inner", name);
    return name_pool_take(&loader->names, loader->model->arena, stem);
}

static Opsets opsets_of(const Loader *loader, const Frame *frame)
{
    return frame->call ? frame->call->function->opsets : loader->source->opsets;
}

static Status resolve(Loader *loader, const Frame *frame, const char *name, Value **value)
{
    const Binding *binding = name[0] ? scope_find(&frame->scope, name) : NULL;
    if (name[0] && (!binding || (binding->producer && !binding->value)))
        return FAIL(loader->diag, STATUS_BAD_MODEL, "reads '%s', which nothing defines", name);
    *value = binding ? binding->value : NULL;
    return STATUS_OK;
}

static Status open_body(Loader *loader, const Frame *frame, Node *owner, Frame *body)
{
    if (frame->depth == MAX_NESTING)
        return FAIL(loader->diag, STATUS_LIMIT, "bodies and calls are nested more than %d deep", MAX_NESTING);
    if (owner->body_count == MAX_BODIES)
        return FAIL(loader->diag, STATUS_LIMIT, "has more than %d subgraphs", MAX_BODIES);
    *body = (Frame){.graph = node_add_body(owner),
                    .scope = {.arena = arena_create(loader->arena), .outer = &frame->scope},
                    .call = frame->call,
                    .depth = frame->depth + 1};
    return STATUS_OK;
}

static Status load_subgraph(Loader *loader, const Frame *frame, Node *owner, const char *role, const GraphProto *record)
{
    Frame body;
    TRY(open_body(loader, frame, owner, &body));
    TRY_AT(loader->diag, load_graph(loader, &body, record), "%s", or_empty(role));
    arena_destroy(body.scope.arena);
    return STATUS_OK;
}

static Status load_subgraphs(Loader *loader, const Frame *frame, Node *node, const OnnxOperator *row)
{
    const NodeProto *record = node->source;
    if (row) {
        FOR_EACH_ATTRIBUTE (attribute, row)
            if (attribute->role == ROLE_BODY)
                TRY(load_subgraph(loader, frame, node, attribute->name,
                                  onnx_find_attribute(record, attribute->name)->g));
        return STATUS_OK;
    }
    for (size_t i = 0; i < record->n_attribute; i++) {
        const AttributeProto *attribute = record->attribute[i];
        if (attribute->g)
            TRY(load_subgraph(loader, frame, node, attribute->name, attribute->g));
        for (size_t k = 0; k < attribute->n_graphs; k++)
            TRY(load_subgraph(loader, frame, node, attribute->name, attribute->graphs[k]));
    }
    return STATUS_OK;
}

static Status set_outputs(Loader *loader, Frame *frame, char *const *names, size_t count)
{
    Value **outputs = ARENA_ARRAY(frame->scope.arena, Value *, count);
    for (size_t i = 0; i < count; i++) {
        const Binding *binding = scope_find(&frame->scope, or_empty(names[i]));
        if (!binding || !binding->value)
            return FAIL(loader->diag, STATUS_BAD_MODEL, "nothing defines the output '%s'", or_empty(names[i]));
        outputs[i] = binding->value;
    }
    graph_set_outputs(frame->graph, outputs, (int)count);
    FOR_EACH_NODE (node, frame->graph)
        onnx_settle_node(opsets_of(loader, frame).of[DOMAIN_STANDARD], node);
    return STATUS_OK;
}

static Status load_call_body(Loader *loader, const Frame *frame, Node *node, const Function *function)
{
    const NodeProto *record = node->source;
    const FunctionProto *definition = function->record;
    const Value *output = node_output(node, 0);
    Call call = {.function = function, .prefix = output ? output->name : node->type};
    Frame body;
    TRY(open_body(loader, frame, node, &body));
    body.scope.outer = NULL;
    body.call = &call;
    body.graph->source = definition;
    for (size_t i = 0; i < record->n_attribute; i++)
        name_map_set(body.scope.arena, &call.arguments, or_empty(record->attribute[i]->name), record->attribute[i]);
    for (size_t i = 0; i < definition->n_input; i++) {
        Binding *binding = NULL;
        TRY(scope_declare(&body.scope, loader->diag, definition->input[i], &binding));
        if (i >= record->n_input)
            continue;
        Value *input = graph_add_input(body.graph, value_name(loader, &body, definition->input[i]));
        binding->value = node_input(node, (int)i) ? input : NULL;
    }
    TRY(load_nodes(loader, &body, definition->node, definition->n_node));
    TRY(set_outputs(loader, &body, definition->output, record->n_output));
    arena_destroy(body.scope.arena);
    return STATUS_OK;
}

/* NULL also when the call does not fit the function, or passes it a graph, which would read the caller's names. */
static const Function *called_function(Loader *loader, const NodeProto *record)
{
    const Function *function = onnx_find_function(loader->scratch, loader->source, record);
    for (size_t i = 0; i < record->n_attribute; i++)
        if (record->attribute[i]->g || record->attribute[i]->n_graphs)
            return NULL;
    bool fits =
        function && record->n_input <= function->record->n_input && record->n_output <= function->record->n_output;
    return fits ? function : NULL;
}

static bool is_sparse(const Value *value)
{
    if (!value)
        return false;
    if (value->kind == VALUE_CONSTANT)
        return value->source &&
               ((const ProtobufCMessage *)value->source)->descriptor == &onnx__sparse_tensor_proto__descriptor;
    const NodeProto *record =
        value->producer && value->producer->op.kind == OP_CONSTANT ? value->producer->source : NULL;
    return record && record->attribute[0]->type == ATTRIBUTE_TYPE(SPARSE_TENSOR) && record->attribute[0]->sparse_tensor;
}

static Node *add_node(Loader *loader, Frame *frame, const NodeProto *record, const Op *op, const Values *operands)
{
    Node *node = node_create(frame->graph->result, op, operands->items, (int)operands->count, (int)record->n_output);
    node->source = record;
    node->name = or_empty(record->name);
    if (frame->call && node->name[0])
        node->name = qualify(loader, frame->call->prefix, node->name);
    node->type = or_empty(record->op_type);
    if (!is_standard_domain(record->domain))
        node->type = arena_printf(loader->model->arena, "%s.%s", record->domain, node->type);
    /* Training graphs read and update the main graph's values by name. */
    node->pinned = loader->source->record->n_training_info > 0;
    node->has_effect = node->pinned || !record->n_output;
    for (size_t i = 0; i < operands->count; i++)
        node->reads_sparse |= is_sparse(operands->items[i]);
    node->pinned |= node->reads_sparse;
    for (size_t i = 0; i < record->n_output; i++)
        if (record->output[i][0])
            scope_find(&frame->scope, record->output[i])->value =
                node_add_output(node, (int)i, value_name(loader, frame, record->output[i]));
    return node;
}

static Status resolve_inputs(Loader *loader, const Frame *frame, const NodeProto **record, Values *operands)
{
    NodeProto *without_absent = NULL;
    for (size_t i = 0; i < (*record)->n_input; i++) {
        Value *value = NULL;
        TRY(resolve(loader, frame, (*record)->input[i], &value));
        VECTOR_PUSH(loader->scratch, operands, value);
        if (value || !(*record)->input[i][0])
            continue;
        /* A function's input that the call leaves out. */
        if (!without_absent) {
            *record = without_absent = copy_record(loader->model->arena, *record);
            without_absent->input =
                arena_copy(loader->model->arena, without_absent->input, without_absent->n_input * sizeof(char *));
        }
        without_absent->input[i] = "";
    }
    return STATUS_OK;
}

/* The values in a composite are named after its first output, so that equal names mean equal tensors across models. */
typedef struct InnerNames {
    Loader *loader;
    const char *prefix;
    int count;
} InnerNames;

static const char *next_inner_name(void *context)
{
    InnerNames *names = context;
    Loader *loader = names->loader;
    const char *stem = qualify(loader, names->prefix, arena_printf(loader->scratch, "%d", names->count++));
    return name_pool_take(&loader->names, loader->model->arena, stem);
}

static bool load_composite(Loader *loader, Node *node, const OnnxOperator *row)
{
    Arena *arena = loader->model->arena;
    const NodeProto *record = node->source;
    Composite *composite = arena_copy(arena, &(Composite){expansion_named(row->expansion)}, sizeof *composite);
    for (size_t i = 0; i < record->n_attribute; i++) {
        CompositeAttribute attribute;
        if (!onnx_read_composite_attribute(arena, record->attribute[i], &attribute))
            return false;
        VECTOR_PUSH(arena, &composite->attributes, attribute);
    }
    InnerNames names = {loader, node_output(node, 0) ? node_output(node, 0)->name : node->type};
    return call_expand(loader->scratch, node, composite, (Namer){next_inner_name, &names});
}

static Status load_node(Loader *loader, Frame *frame, const NodeProto *record)
{
    Arena *arena = loader->model->arena;
    Opsets opsets = opsets_of(loader, frame);
    if (frame->call)
        TRY(onnx_bind_attributes(arena, loader->diag, frame->call->function, &frame->call->arguments,
                                 &loader->bound_bytes, &record));
    arena_clear(loader->scratch);
    Values operands = {0};
    TRY(resolve_inputs(loader, frame, &record, &operands));

    StoredTensor stored;
    TRY(onnx_decode_constant(arena, loader->diag, opsets.of[DOMAIN_STANDARD], record, &stored));
    if (stored.elements || stored.declared) {
        Value *output = node_output(add_node(loader, frame, record, &(Op){.kind = OP_CONSTANT}, &operands), 0);
        if (is_sparse(output)) {
            output->producer->pinned = true;
            TRY(onnx_expand_sparse(arena, loader->diag, record->attribute[0]->sparse_tensor, &loader->sparse_bytes_left,
                                   &stored));
        }
        output->constant = stored.elements;
        output->declared = stored.declared;
        return STATUS_OK;
    }
    Op op;
    const OnnxOperator *row = onnx_decode_op(arena, opsets, record, &op);
    const Function *function = row && row->domain == DOMAIN_STANDARD ? NULL : called_function(loader, record);
    if (function)
        row = NULL;
    if (row)
        TRY(onnx_decode_operands(loader->scratch, loader->diag, frame->graph, row, record, &op, &operands));
    if (function)
        op = (Op){.kind = OP_CALL, .call.may_inline = function->may_inline};
    Node *node = add_node(loader, frame, record, &op, &operands);
    if (row && row->expansion && !load_composite(loader, node, row)) {
        node->op = (Op){.kind = OP_OPAQUE};
        row = NULL;
    }
    if (node->op.kind == OP_OPAQUE) {
        TRY(onnx_hash_attributes(loader->scratch, loader->diag, record, &node->attribute_hash));
        node->attribute_count = (int)record->n_attribute;
    }
    if (!function)
        return load_subgraphs(loader, frame, node, row);
    TRY_AT(loader->diag, load_call_body(loader, frame, node, function), "function '%s'", or_empty(record->op_type));
    return STATUS_OK;
}

static Status load_nodes(Loader *loader, Frame *frame, NodeProto *const *records, size_t count)
{
    const NodeProto **ordered = arena_copy(frame->scope.arena, records, count * sizeof(NodeProto *));
    TRY(scope_order_nodes(&frame->scope, loader->diag, ordered, count));
    for (size_t i = 0; i < count; i++) {
        scope_prefetch(&frame->scope, ordered, i, count);
        TRY_AT(loader->diag, load_node(loader, frame, ordered[i]), "node '%s'", onnx_node_label(ordered[i]));
    }
    return STATUS_OK;
}

static Status load_inputs(Loader *loader, Frame *frame, const GraphProto *record)
{
    bool lists_constants = loader->source->record->ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS ||
                           (loader->options.freeze_initializers && !frame->depth);
    NameMap constants = {0};
    for (size_t i = 0; lists_constants && i < record->n_initializer; i++)
        name_map_set(frame->scope.arena, &constants, or_empty(record->initializer[i]->name), record->initializer[i]);
    for (size_t i = 0; lists_constants && i < record->n_sparse_initializer; i++) {
        TensorProto *values = record->sparse_initializer[i]->values;
        name_map_set(frame->scope.arena, &constants, or_empty(values->name), values);
    }
    for (size_t i = 0; i < record->n_input; i++) {
        const ValueInfoProto *input = record->input[i];
        if (!or_empty(input->name)[0])
            return FAIL(loader->diag, STATUS_BAD_MODEL, "input %zu has no name", i);
        if (name_map_get(&constants, input->name))
            continue;
        Binding *binding = NULL;
        TRY(scope_declare(&frame->scope, loader->diag, input->name, &binding));
        binding->value = graph_add_input(frame->graph, value_name(loader, frame, input->name));
        binding->value->declared = onnx_read_type(loader->model->arena, input->type);
        binding->value->source = input;
    }
    return STATUS_OK;
}

static Status add_initializer(Loader *loader, Frame *frame, const char *name, StoredTensor stored, const void *record)
{
    if (!name[0])
        return FAIL(loader->diag, STATUS_BAD_MODEL, "an initializer has no name");
    Binding *binding = name_map_get(&frame->scope.bindings, name);
    if (binding && binding->value->kind == VALUE_INPUT && !binding->value->fallback) {
        binding->value->fallback = stored.elements;
        return STATUS_OK;
    }
    TRY(scope_declare(&frame->scope, loader->diag, name, &binding));
    binding->value = graph_add_constant(frame->graph, value_name(loader, frame, name), stored.elements);
    binding->value->declared = stored.declared;
    binding->value->source = record;
    return STATUS_OK;
}

static Status load_initializers(Loader *loader, Frame *frame, const GraphProto *record)
{
    Arena *arena = loader->model->arena;
    for (size_t i = 0; i < record->n_initializer; i++) {
        const TensorProto *tensor = record->initializer[i];
        StoredTensor stored;
        TRY_AT(loader->diag, onnx_read_tensor(arena, loader->diag, tensor, &stored), "initializer '%s'",
               or_empty(tensor->name));
        TRY(add_initializer(loader, frame, or_empty(tensor->name), stored, tensor));
    }
    for (size_t i = 0; i < record->n_sparse_initializer; i++) {
        const SparseTensorProto *sparse = record->sparse_initializer[i];
        const char *name = sparse->values ? or_empty(sparse->values->name) : "";
        StoredTensor stored = onnx_read_sparse_tensor(arena, sparse);
        TRY_AT(loader->diag, onnx_expand_sparse(arena, loader->diag, sparse, &loader->sparse_bytes_left, &stored),
               "initializer '%s'", name);
        TRY(add_initializer(loader, frame, name, stored, sparse));
    }
    return STATUS_OK;
}

static void declare_results(Loader *loader, const Frame *frame, ValueInfoProto *const *infos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Binding *binding = name_map_get(&frame->scope.bindings, or_empty(infos[i]->name));
        Value *value = binding && binding->producer ? binding->value : NULL;
        if (value && !value->source) {
            value->source = infos[i];
            if (!value->declared)
                value->declared = onnx_read_type(loader->model->arena, infos[i]->type);
        }
    }
}

static Status load_graph(Loader *loader, Frame *frame, const GraphProto *record)
{
    frame->graph->source = record;
    TRY(load_inputs(loader, frame, record));
    TRY(load_initializers(loader, frame, record));
    TRY(load_nodes(loader, frame, record->node, record->n_node));
    declare_results(loader, frame, record->output, record->n_output);
    declare_results(loader, frame, record->value_info, record->n_value_info);
    char **names = ARENA_ARRAY(frame->scope.arena, char *, record->n_output);
    for (size_t i = 0; i < record->n_output; i++)
        names[i] = record->output[i]->name;
    return set_outputs(loader, frame, names, record->n_output);
}

Status onnx_load_graph(Diag *diag, Model *model, LoadOptions options)
{
    Arena *arena = arena_create(model->arena);
    Loader loader = {.arena = arena,
                     .scratch = arena_create(arena),
                     .diag = diag,
                     .model = model,
                     .source = model->source,
                     .options = options,
                     .sparse_bytes_left = MAX_SPARSE_BYTES,
                     .names = {.arena = arena, .model = model}};
    Frame frame = {.graph = model->graph, .scope = {.arena = arena}};
    TRY(load_graph(&loader, &frame, loader.source->record->graph));
    arena_destroy(arena);
    return STATUS_OK;
}
