#include "formats/onnx/references.h"

typedef Onnx__NodeDeviceConfigurationProto ConfigurationProto;
typedef Onnx__ShardingSpecProto ShardingProto;
typedef Onnx__TensorAnnotation AnnotationProto;

static bool lists_name(char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static ConfigurationProto *prune_configuration(Arena *arena, const NodeProto *node, const ConfigurationProto *former)
{
    ConfigurationProto *pruned = copy_record(arena, former);
    pruned->sharding_spec = ARENA_ARRAY(arena, ShardingProto *, former->n_sharding_spec);
    pruned->n_sharding_spec = 0;
    for (size_t i = 0; i < former->n_sharding_spec; i++) {
        const char *name = or_empty(former->sharding_spec[i]->tensor_name);
        if (lists_name(node->input, node->n_input, name) || lists_name(node->output, node->n_output, name))
            pruned->sharding_spec[pruned->n_sharding_spec++] = former->sharding_spec[i];
    }
    return pruned;
}

void onnx_prune_sharding(Arena *arena, NodeProto *record)
{
    if (!record->n_device_configurations)
        return;
    ConfigurationProto **former = record->device_configurations;
    record->device_configurations = ARENA_ARRAY(arena, ConfigurationProto *, record->n_device_configurations);
    for (size_t i = 0; i < record->n_device_configurations; i++)
        record->device_configurations[i] = prune_configuration(arena, record, former[i]);
}

static void add_names(Arena *arena, NameMap *set, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (or_empty(names[i])[0])
            name_map_set(arena, set, names[i], names[i]);
}

static NameMap names_in_use(Arena *arena, const GraphProto *record)
{
    NameMap names = {0};
    for (size_t i = 0; i < record->n_input; i++)
        add_names(arena, &names, &record->input[i]->name, 1);
    for (size_t i = 0; i < record->n_output; i++)
        add_names(arena, &names, &record->output[i]->name, 1);
    for (size_t i = 0; i < record->n_node; i++) {
        add_names(arena, &names, record->node[i]->input, record->node[i]->n_input);
        add_names(arena, &names, record->node[i]->output, record->node[i]->n_output);
    }
    return names;
}

static NameMap constants_in_scope(Arena *arena, const Graph *graph)
{
    NameMap constants = {0};
    for (; graph; graph = graph->owner ? graph->owner->graph : NULL)
        for (size_t i = 0; i < graph->constants.count; i++)
            if (graph->constants.items[i]->graph == graph)
                name_map_set(arena, &constants, graph->constants.items[i]->name, graph->constants.items[i]);
    return constants;
}

static const char *parameter_name(const AnnotationProto *annotation, size_t index)
{
    return or_empty(annotation->quant_parameter_tensor_names[index]->value);
}

static bool still_applies(const AnnotationProto *annotation, const NameMap *used, const NameMap *constants,
                          const bool *is_named)
{
    const Value *constant = name_map_get(constants, or_empty(annotation->tensor_name));
    bool applies = constant ? is_named[constant->id] : name_map_get(used, or_empty(annotation->tensor_name)) != NULL;
    for (size_t i = 0; applies && i < annotation->n_quant_parameter_tensor_names; i++) {
        const char *name = parameter_name(annotation, i);
        applies = name_map_get(constants, name) || name_map_get(used, name);
    }
    return applies;
}

void onnx_prune_quantization(Arena *arena, const Graph *graph, GraphProto *record, bool *is_named)
{
    if (!record->n_quantization_annotation)
        return;
    NameMap used = names_in_use(arena, record);
    NameMap constants = constants_in_scope(arena, graph);
    VECTOR(AnnotationProto *) kept = {0};
    for (size_t i = 0; i < record->n_quantization_annotation; i++) {
        AnnotationProto *annotation = record->quantization_annotation[i];
        if (!still_applies(annotation, &used, &constants, is_named))
            continue;
        VECTOR_PUSH(arena, &kept, annotation);
        for (size_t k = 0; k < annotation->n_quant_parameter_tensor_names; k++) {
            const Value *parameter = name_map_get(&constants, parameter_name(annotation, k));
            if (parameter)
                is_named[parameter->id] = true;
        }
    }
    SET_LIST(record, quantization_annotation, kept);
}
