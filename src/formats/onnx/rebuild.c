#include "formats/onnx/rebuild.h"

#include "formats/onnx/annotate.h"
#include "formats/onnx/encode.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/imports.h"
#include "formats/onnx/names.h"
#include "formats/onnx/parameters.h"
#include "formats/onnx/references.h"
#include "formats/onnx/tensors.h"

typedef VECTOR(ValueInfoProto *) Infos;

typedef struct Builder {
    Arena *arena;
    Diag *diag;
    const Model *model;
    const ModelProto *header; /* the model's record, but for its graph */
    Annotator *annotator;
    NamePool names;
    bool *is_named;         /* by value: some record refers to it */
    bool *is_output;        /* by value: of the graph that makes it */
    const Value **operands; /* by value: for an input of a body that is written in its call's place */
    Table constants;        /* the main graph's small ones and the stored literals, as Values, by contents */
    Values literals;        /* named copies of those that need an initializer */
} Builder;

/* The lists of one graph's record. */
typedef struct Lists {
    VECTOR(NodeProto *) nodes;
    VECTOR(const Node *) origins; /* of each of |nodes|; NULL for an added Identity */
    NameMap node_names;
    VECTOR(TensorProto *) initializers;
    VECTOR(SparseTensorProto *) sparse_initializers;
    Infos inputs, outputs, infos;
} Lists;

static Status build_graph(Builder *builder, const Graph *graph, GraphProto **result);

static const GraphProto *record_of_graph(const Graph *graph)
{
    static const GraphProto blank = ONNX__GRAPH_PROTO__INIT;
    return graph->source ? graph->source : &blank;
}

static uint64_t hash_tensor(const Tensor *tensor)
{
    uint64_t hash = hash_bytes(tensor->dtype, tensor->dims, (size_t)tensor->rank * sizeof tensor->dims[0]);
    return hash_bytes(hash, tensor->data, tensor_bytes(tensor));
}

static bool holds_tensor(const void *value, const void *tensor)
{
    return tensor_identical(((const Value *)value)->constant, tensor);
}

static Value *find_constant(const Builder *builder, const Tensor *tensor)
{
    return table_find(&builder->constants, hash_tensor(tensor), holds_tensor, tensor);
}

/* One that nothing reads is left out, since it may have no name. */
static void index_small_constants(Builder *builder)
{
    const Values *constants = &builder->model->graph->constants;
    for (size_t i = 0; i < constants->count; i++) {
        const Tensor *tensor = constants->items[i]->uses ? constants->items[i]->constant : NULL;
        if (tensor && tensor_count(tensor) <= MAX_CONTENTS && !find_constant(builder, tensor))
            table_insert(builder->arena, &builder->constants, hash_tensor(tensor), constants->items[i]);
    }
}

/* The constant that stands for a literal where it must be an input. */
static const Value *store_literal(Builder *builder, const Value *literal)
{
    if (!builder->constants.count)
        index_small_constants(builder);
    Value *stored = find_constant(builder, literal->constant);
    if (!stored) {
        stored = arena_copy(builder->arena, literal, sizeof *literal);
        stored->name = name_pool_take(&builder->names, builder->arena, "constant");
        stored->source = NULL;
        table_insert(builder->arena, &builder->constants, hash_tensor(stored->constant), stored);
        VECTOR_PUSH(builder->arena, &builder->literals, stored);
    }
    return stored;
}

static char *refer_to(Builder *builder, const Value *value)
{
    while (value && builder->operands[value->id])
        value = builder->operands[value->id];
    if (!value)
        return "";
    if (value->kind == VALUE_LITERAL)
        value = store_literal(builder, value);
    builder->is_named[value->id] = true;
    return (char *)value->name;
}

static void name_operands(Builder *builder, const Node *node, const OnnxOperator *row, NodeProto *record)
{
    int count = node->input_count - (row && row->lacks_roi);
    if (row && count > operator_inputs(row).most)
        count = operator_inputs(row).most;
    while ((size_t)count > record->n_input && !node_input(node, operator_operand_of_input(row, count - 1)))
        count--;
    record->n_input = (size_t)count;
    record->input = ARENA_ARRAY(builder->arena, char *, count);
    for (int i = 0; i < count; i++)
        record->input[i] = refer_to(builder, node_input(node, operator_operand_of_input(row, i)));

    record->n_output = (size_t)node->output_count;
    record->output = ARENA_ARRAY(builder->arena, char *, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        record->output[i] = node->outputs[i] ? (char *)node->outputs[i]->name : "";
}

/* Replaces the record of one of the node's bodies by its current one. */
static Status update_body(Builder *builder, const Node *node, GraphProto **record)
{
    for (int i = 0; i < node->body_count; i++)
        if (node->bodies[i]->source == *record)
            return build_graph(builder, node->bodies[i], record);
    return FAIL(builder->diag, STATUS_UNSUPPORTED, "has lost a body");
}

static Status update_bodies(Builder *builder, const Node *node, NodeProto *record)
{
    for (size_t i = 0; i < record->n_attribute; i++) {
        if (!record->attribute[i]->g && !record->attribute[i]->n_graphs)
            continue;
        AttributeProto *attribute = record->attribute[i] = copy_record(builder->arena, record->attribute[i]);
        attribute->graphs = arena_copy(builder->arena, attribute->graphs, attribute->n_graphs * sizeof(GraphProto *));
        if (attribute->g)
            TRY(update_body(builder, node, &attribute->g));
        for (size_t k = 0; k < attribute->n_graphs; k++)
            TRY(update_body(builder, node, &attribute->graphs[k]));
    }
    return STATUS_OK;
}

static Status add_bodies(Builder *builder, const Node *node, const OnnxOperator *row, NodeProto *record)
{
    FOR_EACH_ATTRIBUTE (attribute, row) {
        if (attribute->role != ROLE_BODY)
            continue;
        AttributeProto *body = onnx_new_attribute(builder->arena, attribute->name, ATTRIBUTE_TYPE(GRAPH));
        TRY(build_graph(builder, node->bodies[attribute->slot], &body->g));
        record->attribute[record->n_attribute++] = body;
    }
    return STATUS_OK;
}

static void add_node(Builder *builder, const Node *node, NodeProto *record, Lists *lists)
{
    VECTOR_PUSH(builder->arena, &lists->nodes, record);
    VECTOR_PUSH(builder->arena, &lists->origins, node);
}

/* Returns |output|. */
static char *add_identity(Builder *builder, char *input, const char *output, Lists *lists)
{
    NodeProto *record = new_record(builder->arena, &onnx__node_proto__descriptor);
    record->op_type = "Identity";
    record->n_input = record->n_output = 1;
    record->input = arena_copy(builder->arena, (void *)&input, sizeof input);
    record->output = arena_copy(builder->arena, (void *)&output, sizeof output);
    add_node(builder, NULL, record, lists);
    return record->output[0];
}

static Status build_node(Builder *builder, const Node *node, Lists *lists)
{
    NodeProto *record = NULL;
    const OnnxOperator *row = NULL;
    TRY(onnx_encode_node(builder->arena, builder->diag, node, &record, &row));
    name_operands(builder, node, row, record);
    onnx_prune_sharding(builder->arena, record);
    TRY(row && !onnx_kept_record(node) ? add_bodies(builder, node, row, record) : update_bodies(builder, node, record));
    /* ONNX Runtime refuses a repeated name, which inlining can bring. */
    if (node->name[0] || or_empty(record->name)[0]) {
        record->name = name_map_get(&lists->node_names, node->name) ? NULL : (char *)node->name;
        name_map_set(builder->arena, &lists->node_names, node->name, record);
    }
    add_node(builder, node, record, lists);
    return STATUS_OK;
}

static Status build_nodes(Builder *builder, const Graph *graph, Lists *lists);

static Status build_call_in_place(Builder *builder, const Node *call, Lists *lists)
{
    const Graph *body = call->bodies[0];
    for (size_t i = 0; i < body->inputs.count; i++)
        builder->operands[body->inputs.items[i]->id] = node_input(call, (int)i);
    TRY(build_nodes(builder, body, lists));
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            add_identity(builder, refer_to(builder, graph_output(body, i)), call->outputs[i]->name, lists);
    return STATUS_OK;
}

static Status build_nodes(Builder *builder, const Graph *graph, Lists *lists)
{
    FOR_EACH_NODE (node, graph) {
        bool in_place = onnx_writes_body_instead(builder->arena, node);
        TRY_AT(builder->diag, (in_place ? build_call_in_place : build_node)(builder, node, lists), "node '%s'",
               node_label(node));
    }
    return STATUS_OK;
}

static NameMap index_infos(Arena *arena, ValueInfoProto *const *infos, size_t count)
{
    NameMap by_name = {0};
    for (size_t i = 0; i < count; i++)
        name_map_set(arena, &by_name, or_empty(infos[i]->name), infos[i]);
    return by_name;
}

/* For a tensor that has become an output, what the file said of it serves if inference says nothing. */
static const ValueInfoProto *find_former_output(const NameMap *formers, const Value *value, const char *name)
{
    const char *former_name = value->graph->owner ? NULL : name_map_get(&value->graph->model->former_names, name);
    const ValueInfoProto *former = name_map_get(formers, former_name ? former_name : name);
    bool has_own = value->kind == VALUE_INPUT || (value->kind == VALUE_RESULT && !value->meta.ranked);
    return former || !has_own ? former : value->source;
}

static void build_outputs(Builder *builder, const Graph *graph, Lists *lists)
{
    const GraphProto *source = record_of_graph(graph);
    bool has_same_outputs = graph->owner && source->n_output == (size_t)graph_output_count(graph);
    NameMap formers = index_infos(builder->arena, source->output, has_same_outputs ? 0 : source->n_output);
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *value = graph_output(graph, i);
        char *name = refer_to(builder, value);
        const ValueInfoProto *former = has_same_outputs ? source->output[i] : find_former_output(&formers, value, name);
        /* Runtimes want each output of a body to be a value of its own. */
        bool is_own = value->kind != VALUE_LITERAL && value->graph == graph && !builder->is_output[value->id];
        builder->is_output[value->id] |= is_own;
        if (graph->owner && !is_own && !(former && strcmp(former->name, name) == 0))
            name = add_identity(builder, name, name_pool_take(&builder->names, builder->arena, name), lists);
        VECTOR_PUSH(builder->arena, &lists->outputs, annotate_interface(builder->annotator, value, name, former));
    }
}

/* Leaves out the Constant nodes that became attributes, and describes the outputs of the other nodes. */
static void finish_nodes(Builder *builder, Lists *lists)
{
    size_t kept = 0;
    for (size_t index = 0; index < lists->nodes.count; index++) {
        const Node *node = lists->origins.items[index];
        NodeProto *record = lists->nodes.items[index];
        if (node && node->op.kind == OP_CONSTANT && node->outputs[0]->uses && !builder->is_named[node->outputs[0]->id])
            continue;
        lists->nodes.items[kept++] = record;
        for (int i = 0; node && i < node->output_count; i++) {
            const Value *value = node->outputs[i];
            ValueInfoProto *info =
                value && !builder->is_output[value->id] ? annotate_result(builder->annotator, value) : NULL;
            if (info)
                VECTOR_PUSH(builder->arena, &lists->infos, info);
        }
    }
    lists->nodes.count = kept;
}

static TensorProto *rename_tensor(Arena *arena, const TensorProto *record, const char *name)
{
    TensorProto *renamed = copy_record(arena, record);
    renamed->name = (char *)name;
    return renamed;
}

static void add_initializer(Builder *builder, Lists *lists, const Value *value, const void *record)
{
    Arena *arena = builder->arena;
    if (!record) {
        const Tensor *elements = value->constant ? value->constant : value->fallback;
        VECTOR_PUSH(arena, &lists->initializers, onnx_write_tensor(arena, value->name, elements));
    } else if (((const ProtobufCMessage *)record)->descriptor == &onnx__tensor_proto__descriptor) {
        VECTOR_PUSH(arena, &lists->initializers, rename_tensor(arena, record, value->name));
    } else {
        SparseTensorProto *sparse = copy_record(arena, record);
        sparse->values = rename_tensor(arena, sparse->values, value->name);
        VECTOR_PUSH(arena, &lists->sparse_initializers, sparse);
    }
}

static void build_inputs(Builder *builder, const Graph *graph, Lists *lists)
{
    const GraphProto *source = record_of_graph(graph);
    NameMap defaults = {0};
    for (size_t i = 0; i < source->n_initializer; i++)
        name_map_set(builder->arena, &defaults, source->initializer[i]->name, source->initializer[i]);
    for (size_t i = 0; i < source->n_sparse_initializer; i++)
        name_map_set(builder->arena, &defaults, source->sparse_initializer[i]->values->name,
                     source->sparse_initializer[i]);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        const ValueInfoProto *former = input->source;
        VECTOR_PUSH(builder->arena, &lists->inputs, annotate_interface(builder->annotator, input, input->name, former));
        const void *preset = former ? name_map_get(&defaults, former->name) : NULL;
        if (preset || input->fallback)
            add_initializer(builder, lists, input, preset);
    }
}

static void build_constants(Builder *builder, const Graph *graph, Lists *lists)
{
    const GraphProto *source = record_of_graph(graph);
    size_t first = lists->initializers.count;
    NameMap former_infos =
        index_infos(builder->arena, source->value_info, graph->constants.count ? source->n_value_info : 0);
    for (size_t i = 0; i < graph->constants.count; i++) {
        const Value *value = graph->constants.items[i];
        bool is_needed = builder->is_named[value->id] || builder->header->n_training_info;
        if (value->graph != graph || !is_needed)
            continue;
        add_initializer(builder, lists, value, value->source);
        ValueInfoProto *info = value->source ? name_map_get(&former_infos, value->name) : NULL;
        if (info)
            VECTOR_PUSH(builder->arena, &lists->infos, info);
    }
    for (size_t i = 0; !graph->owner && i < builder->literals.count; i++)
        add_initializer(builder, lists, builder->literals.items[i], NULL);

    if (builder->header->ir_version >= FIRST_IR_WITH_PLAIN_INITIALIZERS)
        return;
    NameMap former_inputs = index_infos(builder->arena, source->input, source->n_input);
    for (size_t i = first; i < lists->initializers.count; i++) {
        const TensorProto *tensor = lists->initializers.items[i];
        ValueInfoProto *input = name_map_get(&former_inputs, tensor->name);
        if (input || !graph->owner)
            VECTOR_PUSH(builder->arena, &lists->inputs,
                        input ? input : annotate_initializer(builder->annotator, tensor));
    }
}

/* Of strings and maps, only the records say enough. */
static Status check_unrecorded_values(Diag *diag, const Graph *graph)
{
    for (size_t i = 0; i < graph->constants.count; i++) {
        const Value *value = graph->constants.items[i];
        if (!value->source && !value->constant)
            return FAIL(diag, STATUS_UNSUPPORTED, "the elements of '%s' cannot be written", value->name);
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Value *value = graph->inputs.items[i];
        if (!value->source && value->declared && value->declared->kind == TYPE_OTHER && !value_is_optional(value))
            return FAIL(diag, STATUS_UNSUPPORTED, "the type of '%s' cannot be written", value->name);
    }
    return STATUS_OK;
}

static Status build_graph(Builder *builder, const Graph *graph, GraphProto **result)
{
    TRY(check_unrecorded_values(builder->diag, graph));
    Lists lists = {0};
    build_inputs(builder, graph, &lists);
    TRY(build_nodes(builder, graph, &lists));
    build_outputs(builder, graph, &lists);
    finish_nodes(builder, &lists);

    GraphProto *record = copy_record(builder->arena, record_of_graph(graph));
    if (!graph->source)
        record->name = graph->owner ? "body" : "main";
    SET_LIST(record, node, lists.nodes);
    SET_LIST(record, input, lists.inputs);
    SET_LIST(record, output, lists.outputs);
    onnx_prune_quantization(builder->arena, graph, record, builder->is_named);

    build_constants(builder, graph, &lists);
    SET_LIST(record, input, lists.inputs); /* which list the constants too in an old file */
    SET_LIST(record, initializer, lists.initializers);
    SET_LIST(record, sparse_initializer, lists.sparse_initializers);
    SET_LIST(record, value_info, lists.infos);
    *result = record;
    return STATUS_OK;
}

Status onnx_rebuild(Arena *arena, Diag *diag, const Model *model, const ModelProto **result)
{
    const OnnxSource *source = model->source;
    ModelProto *record = copy_or_new_record(arena, source ? source->record : NULL, &onnx__model_proto__descriptor);
    if (!source || !target_keeps_records(model))
        onnx_import_opsets(arena, model, record);
    Builder builder = {.arena = arena,
                       .diag = diag,
                       .model = model,
                       .header = record,
                       .operands = ARENA_ARRAY(arena, const Value *, model->value_count),
                       .annotator = annotator_create(arena, model),
                       .names = {.arena = arena, .model = model},
                       .is_named = ARENA_ARRAY(arena, bool, model->value_count),
                       .is_output = ARENA_ARRAY(arena, bool, model->value_count)};
    TRY(build_graph(&builder, model->graph, &record->graph));
    onnx_drop_uncalled_functions(arena, source, record);
    *result = record;
    return STATUS_OK;
}
