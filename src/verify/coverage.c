#include "verify/coverage.h"

#include "graph/expand.h"

typedef struct Marker {
    const Pairing *pairing;
    const uint8_t *closed_in_first, *closed_in_second;
    bool *unreachable;
} Marker;

static const Value *partner_of(const Marker *marker, const Value *value)
{
    return value ? marker->pairing->partners[value->id] : NULL;
}

/* The node of the first model that gives the same outputs and decides by the same values, or NULL. */
static const Node *find_same_decision(const Marker *marker, const Node *node)
{
    const Node *twin = NULL;
    for (int i = 0; !twin && i < node->output_count; i++)
        twin = partner_of(marker, node->outputs[i]) ? partner_of(marker, node->outputs[i])->producer : NULL;
    if (!twin || twin->op.kind != node->op.kind)
        return NULL;
    for (int i = 0; i <= (node->op.kind == OP_LOOP ? LOOP_CONDITION : IF_CONDITION); i++)
        if (partner_of(marker, node_input(node, i)) != node_input(twin, i))
            return NULL;
    return twin;
}

static void mark(const Marker *marker, const Graph *graph, bool is_closed)
{
    FOR_EACH_NODE (node, graph) {
        marker->unreachable[node->id] = is_closed;
        const Node *twin = node->body_count ? find_same_decision(marker, node) : NULL;
        unsigned closed = marker->closed_in_second[node->id] | (twin ? marker->closed_in_first[twin->id] : 0U);
        for (int i = 0; i < node->body_count; i++, closed >>= 1)
            mark(marker, node->bodies[i], is_closed || (closed & 1));
    }
}

/* That the second model would fail in a body is no proof: the failure may be the very difference. */
const bool *coverage_prove_unreachable(Arena *arena, const Pairing *pairing, Model *first, Model *second,
                                       Premises premises)
{
    Marker marker = {pairing, .unreachable = ARENA_ARRAY(arena, bool, second->node_count)};
    marker.closed_in_first = prove_closed_bodies(arena, first, premises);
    premises.run_succeeds = false;
    marker.closed_in_second = prove_closed_bodies(arena, second, premises);
    mark(&marker, second->graph, false);
    return marker.unreachable;
}

typedef struct Counter {
    const Pairing *pairing;
    const bool *reached, *unreachable;
    Coverage coverage;
} Counter;

static void count_node(void *context, Node *node)
{
    Counter *counter = context;
    Coverage *coverage = &counter->coverage;
    if (counter->pairing->kinships[node->id] != KIN_CHANGED || node_is_in_expansion(node))
        return;
    if (counter->reached[node->id])
        coverage->run++;
    else if (counter->unreachable && counter->unreachable[node->id])
        coverage->unreachable++;
    else if (coverage->missed++ == 0)
        coverage->first_missed = node;
}

Coverage coverage_measure(const Pairing *pairing, const bool *reached, const bool *unreachable)
{
    Counter counter = {pairing, reached, unreachable};
    graph_walk(pairing->second->graph, count_node, &counter);
    return counter.coverage;
}
