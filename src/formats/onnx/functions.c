#include "formats/onnx/functions.h"

#include "base/limits.h"
#include "formats/protobuf.h"

enum {
    BYTES_LIKE_A_NODE = 256 /* so that few but huge nodes count as many */
};

/* Adds up what the calls in a graph or a function expand to. */
typedef struct Measure {
    Arena *scratch;
    Diag *diag;
    const OnnxSource *source;
    int depth;
    size_t nodes;
    Status status;
} Measure;

static const char *domain_key(const char *domain)
{
    return is_standard_domain(domain) ? "" : domain;
}

/* The lengths keep different triples apart, whatever their characters. */
static const char *function_key(Arena *arena, const char *domain, const char *name, const char *overload)
{
    return arena_printf(arena, "%zu %zu %s%s%s", strlen(domain_key(domain)), strlen(or_empty(name)), domain_key(domain),
                        or_empty(name), or_empty(overload));
}

static const char *key_of(Arena *arena, const FunctionProto *record)
{
    return function_key(arena, record->domain, record->name, record->overload);
}

static void note_import(Opsets *opsets, const OpsetProto *import)
{
    for (Domain domain = 0; domain < DOMAIN_COUNT; domain++)
        if (is_domain(import->domain, domain))
            opsets->of[domain] = import->version;
}

static Function *describe_function(Arena *arena, const OnnxSource *source, const NameMap *model_imports,
                                   const FunctionProto *record)
{
    Function *function = ARENA_NEW(arena, Function);
    *function = (Function){.record = record, .opsets = source->opsets, .may_inline = true};
    for (size_t i = 0; i < record->n_opset_import; i++) {
        const OpsetProto *import = record->opset_import[i];
        const OpsetProto *in_model = name_map_get(model_imports, domain_key(import->domain));
        function->may_inline &= in_model && in_model->version == import->version;
        note_import(&function->opsets, import);
    }
    for (size_t i = 0; i < record->n_attribute_proto; i++)
        name_map_set(arena, &function->defaults, or_empty(record->attribute_proto[i]->name),
                     record->attribute_proto[i]);
    return function;
}

static Status refuse_expansion(Diag *diag)
{
    return FAIL(diag, STATUS_LIMIT, "function calls expand to more than %d nodes", MAX_EXPANDED_NODES);
}

static void measure_node(void *context, ProtobufCMessage *message);

static Status measure_call(Measure *caller, Function *function)
{
    if (function->is_being_measured)
        return FAIL(caller->diag, STATUS_BAD_MODEL, "is recursive");
    if (caller->depth == MAX_NESTING)
        return FAIL(caller->diag, STATUS_LIMIT, "calls are nested more than %d deep", MAX_NESTING);
    if (!function->expanded_nodes) {
        Measure callee = *caller;
        callee.depth++;
        callee.nodes = 1 + protobuf_c_message_get_packed_size(&function->record->base) / BYTES_LIKE_A_NODE;
        function->is_being_measured = true;
        protobuf_walk((ProtobufCMessage *)function->record, measure_node, &callee);
        function->is_being_measured = false;
        TRY(callee.status);
        function->expanded_nodes = callee.nodes;
    }
    caller->nodes += function->expanded_nodes;
    return caller->nodes > MAX_EXPANDED_NODES ? refuse_expansion(caller->diag) : STATUS_OK;
}

static void measure_node(void *context, ProtobufCMessage *message)
{
    Measure *measure = context;
    if (measure->status != STATUS_OK || message->descriptor != &onnx__node_proto__descriptor)
        return;
    const NodeProto *node = (const NodeProto *)message;
    arena_clear(measure->scratch);
    Function *function = (Function *)onnx_find_function(measure->scratch, measure->source, node);
    measure->nodes += measure->depth > 0;
    measure->status = function ? measure_call(measure, function) : STATUS_OK;
    if (measure->status != STATUS_OK)
        diag_locate(measure->diag, "function '%s'", or_empty(node->op_type));
}

Status onnx_index_functions(Arena *arena, Diag *diag, OnnxSource *source)
{
    const ModelProto *model = source->record;
    NameMap imports = {0};
    for (size_t i = 0; i < model->n_opset_import; i++) {
        name_map_set(arena, &imports, domain_key(model->opset_import[i]->domain), model->opset_import[i]);
        note_import(&source->opsets, model->opset_import[i]);
    }

    for (size_t i = 0; i < model->n_functions; i++) {
        const FunctionProto *record = model->functions[i];
        const char *key = key_of(arena, record);
        if (name_map_get(&source->functions, key))
            return FAIL(diag, STATUS_BAD_MODEL, "the function '%s' is defined twice", or_empty(record->name));
        name_map_set(arena, &source->functions, key, describe_function(arena, source, &imports, record));
    }
    Measure measure = {.scratch = arena_create(arena), .diag = diag, .source = source};
    if (model->n_functions)
        protobuf_walk(&model->graph->base, measure_node, &measure);
    arena_destroy(measure.scratch);
    return measure.status;
}

const Function *onnx_find_function(Arena *scratch, const OnnxSource *source, const NodeProto *node)
{
    if (!source->record->n_functions)
        return NULL;
    return name_map_get(&source->functions, function_key(scratch, node->domain, node->op_type, node->overload));
}

Status onnx_bind_attributes(Arena *arena, Diag *diag, const Function *function, const NameMap *arguments,
                            size_t *bound_bytes, const NodeProto **result)
{
    const NodeProto *node = *result;
    bool has_reference = false;
    for (size_t i = 0; i < node->n_attribute; i++)
        has_reference |= node->attribute[i]->ref_attr_name != NULL;
    if (!has_reference)
        return STATUS_OK;

    NodeProto *bound = copy_record(arena, node);
    bound->attribute = ARENA_ARRAY(arena, AttributeProto *, node->n_attribute);
    bound->n_attribute = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const char *reference = node->attribute[i]->ref_attr_name;
        const AttributeProto *value = or_empty(reference)[0] ? name_map_get(arguments, reference) : node->attribute[i];
        if (!value)
            value = name_map_get(&function->defaults, reference);
        if (!value)
            continue;
        AttributeProto *attribute = copy_record(arena, value);
        attribute->name = node->attribute[i]->name;
        attribute->ref_attr_name = NULL;
        bound->attribute[bound->n_attribute++] = attribute;
    }
    *result = bound;
    *bound_bytes += protobuf_c_message_get_packed_size(&bound->base);
    return *bound_bytes / BYTES_LIKE_A_NODE > MAX_EXPANDED_NODES ? refuse_expansion(diag) : STATUS_OK;
}

typedef struct CallSearch {
    Arena *arena;
    const OnnxSource *source;
    NameMap called;
    VECTOR(const ProtobufCMessage *) unvisited;
} CallSearch;

static void note_call(void *context, ProtobufCMessage *message)
{
    CallSearch *search = context;
    if (message->descriptor != &onnx__node_proto__descriptor)
        return;
    const Function *function = onnx_find_function(search->arena, search->source, (const NodeProto *)message);
    const char *key = function ? key_of(search->arena, function->record) : NULL;
    if (key && !name_map_get(&search->called, key)) {
        name_map_set(search->arena, &search->called, key, message);
        VECTOR_PUSH(search->arena, &search->unvisited, &function->record->base);
    }
}

void onnx_drop_uncalled_functions(Arena *arena, const OnnxSource *source, ModelProto *model)
{
    if (!model->n_functions)
        return;
    CallSearch search = {.arena = arena_create(arena), .source = source};
    VECTOR_PUSH(search.arena, &search.unvisited, &model->graph->base);
    for (size_t i = 0; i < model->n_training_info; i++)
        VECTOR_PUSH(search.arena, &search.unvisited, &model->training_info[i]->base);
    while (search.unvisited.count)
        protobuf_walk((ProtobufCMessage *)search.unvisited.items[--search.unvisited.count], note_call, &search);

    FunctionProto **kept = ARENA_ARRAY(arena, FunctionProto *, model->n_functions);
    size_t kept_count = 0;
    for (size_t i = 0; i < model->n_functions; i++)
        if (name_map_get(&search.called, key_of(search.arena, model->functions[i])))
            kept[kept_count++] = model->functions[i];
    model->functions = kept;
    model->n_functions = kept_count;
    arena_destroy(search.arena);
}
