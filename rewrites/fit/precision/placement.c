/* Draws the line between the two types where it takes the fewest Casts, as a minimum cut.
 *
 * Flow starts at the nodes that stay, and ends in those that can be converted, each of which takes as much as its
 * conversion is worth. A tensor lets through the cost of one Cast, however many nodes read it. What the flow can still
 * reach in the end stays too. */
#include <limits.h>

#include "rewrites/fit/precision/conversion.h"

enum {
    WORTH_OF_MOVING = 1,
    WORTH_OF_COMPUTING = 4,
    CAST_COST = 16,
    UNLIMITED = INT_MAX / 2,
};

typedef struct Vertex Vertex;

typedef struct Edge {
    Vertex *to;
    struct Edge *next, *reverse;
    int room;
} Edge;

struct Vertex {
    Edge *edges;
    int worth;      /* that it can still take in */
    bool stays;     /* the flow reaches it, and gets no further from there */
    uint32_t visit; /* the last search that came here, and by which edge */
    Edge *arrival;
};

typedef struct Network {
    const Conversion *conversion;
    Arena *arena;
    bool counts_interface;
    Vertex *nodes; /* by id */
    VECTOR(Vertex *) sources;
    VECTOR(Vertex *) queue;
    uint32_t visit;
} Network;

static void connect(Network *network, Vertex *from, Vertex *to, int room)
{
    Edge *pair = ARENA_ARRAY(network->arena, Edge, 2);
    pair[0] = (Edge){to, from->edges, &pair[1], room};
    pair[1] = (Edge){from, to->edges, &pair[0], 0};
    from->edges = &pair[0];
    to->edges = &pair[1];
}

/* |gate| is the two ends of a tensor. |node| is NULL for the interface of a graph. */
static void attach(Network *network, Vertex *gate, const Node *node, bool follows_node)
{
    if (node && follows_node && network->conversion->stays[node->id] == STAY_NOT) {
        connect(network, &network->nodes[node->id], &gate[0], UNLIMITED);
        connect(network, &gate[1], &network->nodes[node->id], UNLIMITED);
    } else if (node || network->counts_interface) {
        VECTOR_PUSH(network->arena, &network->sources, &gate[0]);
    }
}

static void add_tensor(void *context, Value *value)
{
    Network *network = context;
    if (value->meta.dtype != network->conversion->from || value->constant)
        return;
    Vertex *gate = ARENA_ARRAY(network->arena, Vertex, 2);
    connect(network, &gate[0], &gate[1], CAST_COST);
    attach(network, gate, value->producer, true);
    FOR_EACH_USE (use, value)
        if (!takes_either_type(use->node, use_index(use)))
            attach(network, gate, use->node->op.kind == OP_RESULT ? NULL : use->node,
                   converts_operand(network->conversion, use->node, use_index(use)));
}

/* The nearest vertex that can take more. Without one, all that were reached stay. */
static Vertex *find_taker(Network *network, Vertex *source)
{
    network->queue.count = 0;
    source->visit = ++network->visit;
    source->arrival = NULL;
    VECTOR_PUSH(network->arena, &network->queue, source);
    for (size_t i = 0; i < network->queue.count; i++) {
        Vertex *vertex = network->queue.items[i];
        if (vertex->worth > 0)
            return vertex;
        for (Edge *edge = vertex->edges; edge; edge = edge->next) {
            if (edge->room == 0 || edge->to->stays || edge->to->visit == network->visit)
                continue;
            edge->to->visit = network->visit;
            edge->to->arrival = edge;
            VECTOR_PUSH(network->arena, &network->queue, edge->to);
        }
    }
    for (size_t i = 0; i < network->queue.count; i++)
        network->queue.items[i]->stays = true;
    return NULL;
}

static void send_flow(Vertex *taker)
{
    int amount = taker->worth;
    for (const Edge *edge = taker->arrival; edge; edge = edge->reverse->to->arrival)
        amount = edge->room < amount ? edge->room : amount;
    for (Edge *edge = taker->arrival; edge; edge = edge->reverse->to->arrival) {
        edge->room -= amount;
        edge->reverse->room += amount;
    }
    taker->worth -= amount;
}

/* Sends flow from |source| until none gets through. */
static void drain(Network *network, Vertex *source)
{
    while (!source->stays) {
        Vertex *taker = find_taker(network, source);
        if (taker)
            send_flow(taker);
    }
}

static int worth_of(const Conversion *conversion, const Node *node)
{
    if (node_has_trait(node, OP_CONTRACTS | OP_CONTROL) || weight_bytes(conversion, node) >= LEAST_WEIGHT_BYTES)
        return UNLIMITED;
    return node_has_trait(node, OP_VIEW | OP_MOVES) ? WORTH_OF_MOVING : WORTH_OF_COMPUTING;
}

/* Says whether any node is left to convert. */
static bool cut(const Conversion *conversion, bool counts_interface, Stay *stays)
{
    Arena *arena = arena_create(conversion->arena);
    Network network = {conversion, arena, counts_interface, ARENA_ARRAY(arena, Vertex, conversion->model->node_count)};
    for (size_t i = 0; i < conversion->nodes.count; i++)
        network.nodes[conversion->nodes.items[i]->id].worth = worth_of(conversion, conversion->nodes.items[i]);
    graph_walk_values(conversion->model->graph, add_tensor, &network);
    for (size_t i = 0; i < network.sources.count; i++)
        drain(&network, network.sources.items[i]);
    bool converts_any = false;
    for (size_t i = 0; i < conversion->nodes.count; i++) {
        uint32_t id = conversion->nodes.items[i]->id;
        stays[id] = conversion->stays[id] == STAY_NOT && network.nodes[id].stays ? STAY_BETWEEN : conversion->stays[id];
        converts_any |= stays[id] == STAY_NOT;
    }
    arena_destroy(arena);
    return converts_any;
}

/* A model of a few light nodes would take the fewest Casts as it is, which is not what was asked for. */
Stay *place_casts(const Conversion *conversion, Arena *arena)
{
    Stay *stays = arena_copy(arena, conversion->stays, conversion->model->node_count * sizeof(Stay));
    if (conversion->to == DTYPE_F16 && !cut(conversion, true, stays))
        cut(conversion, false, stays);
    return stays;
}
