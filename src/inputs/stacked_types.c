#include "inputs/stacked_types.h"

#include "infer/analysis.h"

typedef struct Untyped {
    Value *item;          /* what one trip gives */
    const Value *stacked; /* or NULL */
} Untyped;

typedef struct Collector {
    Arena *arena;
    VECTOR(Untyped) found;
} Collector;

static void collect_untyped(void *context, Node *node)
{
    Collector *collector = context;
    bool is_loop = node->op.kind == OP_LOOP;
    if ((!is_loop && node->op.kind != OP_SCAN) || node->body_count != 1)
        return;
    int64_t carried = node->input_count - (is_loop ? LOOP_CARRIED : node->op.scan.num_scan_inputs);
    for (int i = 0; i < node->output_count; i++) {
        Value *item = i >= carried ? node_input(node->bodies[0]->result, i + is_loop) : NULL;
        if (item && (!item->declared || item->declared->dtype == DTYPE_UNKNOWN))
            VECTOR_PUSH(collector->arena, &collector->found, (Untyped){item, node->outputs[i]});
    }
}

static void declare(Arena *arena, Untyped untyped, DType otherwise)
{
    const Meta *meta = &untyped.item->meta;
    DType dtype = meta->dtype == DTYPE_UNKNOWN && untyped.stacked ? untyped.stacked->meta.dtype : meta->dtype;
    dtype = dtype == DTYPE_UNKNOWN ? otherwise : dtype;
    if (dtype == DTYPE_UNKNOWN)
        return;
    Declared *declared = ARENA_NEW(arena, Declared);
    *declared = (Declared){TYPE_TENSOR, dtype, meta->ranked, meta->rank, ARENA_ARRAY(arena, DeclaredDim, meta->rank)};
    for (int i = 0; i < meta->rank; i++)
        declared->dims[i].size = dim_is_constant(meta->dims[i]) ? meta->dims[i].offset : -1;
    untyped.item->declared = declared;
}

void declare_stacked_types(Arena *arena, Model *model, DType otherwise)
{
    Collector collector = {arena};
    graph_walk(model->graph, collect_untyped, &collector);
    if (collector.found.count)
        analysis_run(analysis_create(arena, model, (AnalysisOptions){.learn_facts = true}));
    for (size_t i = 0; i < collector.found.count; i++)
        declare(model->arena, collector.found.items[i], otherwise);
}
