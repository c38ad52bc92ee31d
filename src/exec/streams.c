#include "exec/streams.h"

#include <string.h>

#include "base/map.h"

enum {
    MAX_NO_OPS = 32 /* between a random node and the value whose name it took */
};

typedef struct Stream {
    uint64_t key, taken;
} Stream;

struct Streams {
    Arena *arena;
    Nodes nodes;
    Stream **of_node; /* by node */
    NameMap by_name;  /* namesakes in different bodies take turns at one stream */
};

/* What it takes to find a node's origin. */
typedef struct Original {
    Arena *arena;
    Nodes nodes;
    NameMap values;
    bool *is_claimed; /* by node */
} Original;

static bool draws(const Node *node)
{
    return node && node_has_trait(node, OP_DRAWS) && node_output(node, 0);
}

static void collect_own(void *context, Node *node)
{
    Streams *streams = context;
    if (draws(node))
        VECTOR_PUSH(streams->arena, &streams->nodes, node);
}

/* Of values that share a name, a random one is the one to know. */
static void collect_original(void *context, Node *node)
{
    Original *original = context;
    if (draws(node))
        VECTOR_PUSH(original->arena, &original->nodes, node);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && (draws(node) || !name_map_get(&original->values, node->outputs[i]->name)))
            name_map_set(original->arena, &original->values, node->outputs[i]->name, node->outputs[i]);
}

/* The value that has the same elements next: a copy, or the output of the If or call whose result it is. */
static const Value *passed_on(const Value *value)
{
    const Node *owner = value->graph->owner;
    bool lines_up = owner && (owner->op.kind == OP_IF || owner->op.kind == OP_CALL);
    FOR_EACH_USE (use, value) {
        if (lines_up && use->node == value->graph->result)
            return node_output(owner, use_index(use));
        if (lines_up && use->node->op.kind == OP_IDENTITY && value->use_count == 1)
            return node_output(use->node, 0);
    }
    return NULL;
}

/* What both branches of an If draw for one output has one name, since either may come to stand in its place. */
static const char *stream_name(const Node *node)
{
    const Value *value = node->outputs[0];
    for (const Value *next = passed_on(value); next; next = passed_on(value))
        value = next;
    return value->name;
}

/* The random node that gives |value|, if what lies between them might have been dropped. */
static const Node *trace_back(const Value *value, int *steps_left)
{
    const Node *node = value ? value->producer : NULL;
    if (!node || draws(node))
        return node;
    const Node *found = NULL;
    int output = 0;
    while (node->outputs[output] != value)
        output++;
    for (int i = 0; !found && i < node->body_count && (*steps_left)-- > 0; i++)
        found = trace_back(node_input(node->bodies[i]->result, output), steps_left);
    for (int i = 0; !found && i < node->input_count && (*steps_left)-- > 0; i++)
        found = trace_back(node_input(node, i), steps_left);
    return found;
}

static const Node *find_by_name(const Original *original, const Node *node)
{
    const Node *found = trace_back(name_map_get(&original->values, node->outputs[0]->name), &(int){MAX_NO_OPS});
    return found && found->op.kind == node->op.kind ? found : NULL;
}

static const Node *find_unclaimed(const Original *original, const Node *node)
{
    for (size_t i = 0; i < original->nodes.count; i++) {
        const Node *candidate = original->nodes.items[i];
        if (!original->is_claimed[candidate->id] && op_equal(&candidate->op, &node->op))
            return candidate;
    }
    return NULL;
}

static void assign(Streams *streams, const Node *node, const Node *origin)
{
    const char *name = stream_name(origin);
    Stream *stream = name_map_get(&streams->by_name, name);
    if (!stream) {
        stream = arena_copy(streams->arena, &(Stream){hash_bytes(0, name, strlen(name))}, sizeof *stream);
        name_map_set(streams->arena, &streams->by_name, name, stream);
    }
    streams->of_node[node->id] = stream;
}

/* Names decide where they can. The nodes that are left pair off in order. */
static void assign_like(Streams *streams, const Model *model)
{
    const Node *(*const searches[])(const Original *, const Node *) = {find_by_name, find_unclaimed};
    Original original = {arena_create(streams->arena)};
    original.is_claimed = ARENA_ARRAY(original.arena, bool, model->node_count);
    graph_walk(model->graph, collect_original, &original);
    for (size_t search = 0; search < COUNT_OF(searches); search++) {
        for (size_t i = 0; i < streams->nodes.count; i++) {
            const Node *node = streams->nodes.items[i];
            const Node *origin = streams->of_node[node->id] ? NULL : searches[search](&original, node);
            if (!origin)
                continue;
            original.is_claimed[origin->id] = true;
            assign(streams, node, origin);
        }
    }
    arena_destroy(original.arena);
}

Streams *streams_create(Arena *arena, const Model *model, const Model *original)
{
    Streams *streams = arena_copy(arena, &(Streams){arena}, sizeof *streams);
    graph_walk(model->graph, collect_own, streams);
    if (!streams->nodes.count)
        return streams;
    streams->of_node = ARENA_ARRAY(arena, Stream *, model->node_count);
    if (original && original != model)
        assign_like(streams, original);
    for (size_t i = 0; i < streams->nodes.count; i++)
        if (!streams->of_node[streams->nodes.items[i]->id])
            assign(streams, streams->nodes.items[i], streams->nodes.items[i]);
    return streams;
}

void streams_rewind(Streams *streams)
{
    for (size_t i = 0; i < streams->nodes.count; i++)
        streams->of_node[streams->nodes.items[i]->id]->taken = 0;
}

uint64_t streams_next_seed(Streams *streams, const Node *node)
{
    if (!draws(node))
        return 0;
    Stream *stream = streams->of_node[node->id];
    return hash_mix(stream->key, stream->taken++);
}
