#include "formats/onnx/names.h"

#include <inttypes.h>

#include "formats/protobuf.h"

static void reserve(NamePool *pool, const char *name)
{
    name_map_set(pool->arena, &pool->taken, or_empty(name), pool);
}

static void reserve_recorded(void *pool, ProtobufCMessage *message)
{
    if (message->descriptor == &onnx__value_info_proto__descriptor)
        reserve(pool, ((ValueInfoProto *)message)->name);
    else if (message->descriptor == &onnx__tensor_proto__descriptor)
        reserve(pool, ((TensorProto *)message)->name);
    else if (message->descriptor == &onnx__node_proto__descriptor)
        for (size_t i = 0; i < ((NodeProto *)message)->n_output; i++)
            reserve(pool, ((NodeProto *)message)->output[i]);
}

static void reserve_values(NamePool *pool, Value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i])
            reserve(pool, values[i]->name);
}

static void reserve_graph(NamePool *pool, const Graph *graph)
{
    reserve_values(pool, graph->inputs.items, graph->inputs.count);
    reserve_values(pool, graph->constants.items, graph->constants.count);
    FOR_EACH_NODE (node, graph) {
        reserve_values(pool, node->outputs, (size_t)node->output_count);
        for (int i = 0; i < node->body_count; i++)
            reserve_graph(pool, node->bodies[i]);
    }
}

const char *name_pool_take(NamePool *pool, Arena *results, const char *stem)
{
    if (!pool->taken.table.count) {
        const OnnxSource *source = pool->model->source;
        if (source)
            protobuf_walk(&source->record->graph->base, reserve_recorded, pool);
        reserve_graph(pool, pool->model->graph);
    }
    const char *name = stem;
    while (name_map_get(&pool->taken, name))
        name = arena_printf(results, "%s_%" PRIu64, stem, ++pool->serial);
    reserve(pool, name);
    return name;
}
