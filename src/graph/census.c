#include "graph/census.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"

/* What a value is computed from. A node takes the greatest of its operands'. */
typedef enum Dependence {
    ON_CONSTANT,
    ON_SHAPE,
    ON_DATA
} Dependence;

typedef struct Counter {
    Arena *scratch;
    uint8_t *dependences; /* by value id */
    NameMap by_type;
    VECTOR(OpCount *) counts;
    Census census;
} Counter;

static Dependence value_dependence(const Counter *counter, const Value *value)
{
    if (value->kind == VALUE_INPUT)
        return value->fallback ? ON_CONSTANT : ON_DATA;
    return counter->dependences[value->id];
}

static Dependence node_dependence(const Counter *counter, const Node *node)
{
    if (node->op.kind == OP_SHAPE || node->op.kind == OP_SIZE)
        return ON_SHAPE;
    if (node->body_count && node->op.kind != OP_CALL)
        return ON_DATA;
    Dependence dependence = ON_CONSTANT;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (input && value_dependence(counter, input) > dependence)
            dependence = value_dependence(counter, input);
    }
    return dependence;
}

static void count_node(Counter *counter, const Node *node, Dependence dependence)
{
    OpCount *count = name_map_get(&counter->by_type, node->type);
    if (!count) {
        count = ARENA_NEW(counter->scratch, OpCount);
        count->type = node->type;
        name_map_set(counter->scratch, &counter->by_type, node->type, count);
        VECTOR_PUSH(counter->scratch, &counter->counts, count);
    }
    count->count++;
    counter->census.nodes++;
    counter->census.views += node_has_trait(node, OP_VIEW);
    counter->census.shape_nodes += dependence == ON_SHAPE;
}

static void count_graph(Counter *counter, const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        Dependence dependence = node_dependence(counter, node);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                counter->dependences[node->outputs[i]->id] = (uint8_t)dependence;
        if (node->op.kind != OP_CONSTANT && !node->implicit)
            count_node(counter, node, dependence);
        /* Such a body is our definition of one of the format's operators, and not part of the file. */
        if (node->op.kind == OP_CALL && !node->op.call.may_inline)
            continue;
        for (int i = 0; i < node->body_count; i++)
            count_graph(counter, node->bodies[i]);
    }
}

static int compare_types(const void *a, const void *b)
{
    return strcmp(((const OpCount *)a)->type, ((const OpCount *)b)->type);
}

Census census_take(Arena *arena, const Model *model)
{
    Counter counter = {.scratch = arena_create(arena)};
    counter.dependences = ARENA_ARRAY(counter.scratch, uint8_t, model->value_count);
    count_graph(&counter, model->graph);

    Census census = counter.census;
    for (size_t i = 0; i < counter.counts.count; i++) {
        const OpCount *count = counter.counts.items[i];
        VECTOR_PUSH(arena, &census.operators, (OpCount){arena_strdup(arena, count->type), count->count});
    }
    if (census.operators.count)
        qsort(census.operators.items, census.operators.count, sizeof(OpCount), compare_types);
    arena_destroy(counter.scratch);
    return census;
}
