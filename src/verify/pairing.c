#include "verify/pairing.h"

#include <string.h>

#include "base/file.h"
#include "base/map.h"

enum {
    MAX_IDENTITIES = 8, /* that an operand is followed through */
    PIECE_BYTES = 16 << 20,
    MAX_RESIDENT_BYTES = 1 << 30, /* a smaller model keeps its pages for the runs that follow */
};

/* The values of the second model that have one name. Bodies may repeat a name; such values pair up in order. */
typedef struct Namesakes {
    const Value *next, *last;
    int64_t surplus; /* how many more of them the second model has than the first */
} Namesakes;

typedef struct Pairer {
    Arena *scratch;
    Pairing *pairing;
    NameMap names;
    /* By value id in the second model. */
    const Value **next_namesake;
    const Value **equal_constant;
    uint32_t *checkpoints_before;
    uint32_t checkpoints;
} Pairer;

static void index_value(void *context, Value *value)
{
    Pairer *pairer = context;
    Namesakes *namesakes = name_map_get(&pairer->names, value->name);
    if (namesakes) {
        pairer->next_namesake[namesakes->last->id] = value;
    } else {
        namesakes = ARENA_NEW(pairer->scratch, Namesakes);
        namesakes->next = value;
        name_map_set(pairer->scratch, &pairer->names, value->name, namesakes);
    }
    namesakes->last = value;
    namesakes->surplus++;
}

static void count_value(void *context, Value *value)
{
    Pairer *pairer = context;
    Namesakes *namesakes = name_map_get(&pairer->names, value->name);
    if (namesakes)
        namesakes->surplus--;
}

static int loop_depth(const Graph *graph)
{
    int depth = 0;
    for (; graph->owner; graph = graph->owner->graph)
        depth += graph->owner->op.kind != OP_IF && graph->owner->op.kind != OP_CALL;
    return depth;
}

static bool is_computed(const Value *value)
{
    return value->producer && value->producer->op.kind != OP_CONSTANT;
}

static bool may_pair(const Value *first, const Value *second)
{
    if (first->kind == VALUE_INPUT || second->kind == VALUE_INPUT)
        return first->kind == second->kind && !first->graph->owner == !second->graph->owner;
    if (is_computed(second))
        return is_computed(first) && loop_depth(first->graph) == loop_depth(second->graph);
    return !is_computed(first) || second->constant;
}

static void pair_value(void *context, Value *value)
{
    Pairer *pairer = context;
    Namesakes *namesakes = name_map_get(&pairer->names, value->name);
    if (!namesakes || namesakes->surplus != 0)
        return;
    const Value *counterpart = namesakes->next;
    namesakes->next = pairer->next_namesake[counterpart->id];
    if (may_pair(value, counterpart)) {
        pairer->pairing->partners[counterpart->id] = value;
        pairer->pairing->counterparts[value->id] = counterpart;
    }
}

static void let_go(const Model *model, const char *bytes, size_t size)
{
    if (model->files && model->file_bytes > MAX_RESIDENT_BYTES)
        file_drop_pages(model->files, bytes, size);
}

/* Piece by piece, so that the weights of a large model are never all in memory. */
static bool same_weights(const Pairing *pairing, const Tensor *first, const Tensor *second)
{
    if (first->dtype != second->dtype || !tensor_same_shape(first, second))
        return false;
    size_t total = first->data == second->data ? 0 : tensor_bytes(first);
    for (size_t offset = 0; offset < total; offset += PIECE_BYTES) {
        const char *a = (const char *)first->data + offset;
        const char *b = (const char *)second->data + offset;
        size_t size = total - offset < PIECE_BYTES ? total - offset : PIECE_BYTES;
        if (memcmp(a, b, size) != 0)
            return false;
        let_go(pairing->first, a, size);
        let_go(pairing->second, b, size);
    }
    return true;
}

static bool equals_constant(Pairer *pairer, const Value *first, const Value *second)
{
    if (pairer->equal_constant[second->id] != first &&
        !same_weights(pairer->pairing, value_elements(first), value_elements(second)))
        return false;
    pairer->equal_constant[second->id] = first;
    return true;
}

static bool same_operand(Pairer *pairer, const Value *first, const Value *second)
{
    if (!first || !second)
        return first == second;
    for (int i = 0; first && i < MAX_IDENTITIES; i++) {
        if (value_elements(first) || (value_elements(second) && !is_computed(first)))
            return value_elements(first) && value_elements(second) && equals_constant(pairer, first, second);
        if (pairer->pairing->partners[second->id] == first)
            return true;
        first = first->producer && first->producer->op.kind == OP_IDENTITY ? node_input(first->producer, 0) : NULL;
    }
    return false;
}

static bool same_operands(Pairer *pairer, const Node *first, const Node *second)
{
    for (int i = 0; i < first->input_count || i < second->input_count; i++)
        if (!same_operand(pairer, node_input(first, i), node_input(second, i)))
            return false;
    return true;
}

static bool same_signature(Pairer *pairer, const Graph *first, const Graph *second)
{
    for (size_t i = 0; i < first->inputs.count && i < second->inputs.count; i++)
        if (pairer->pairing->partners[second->inputs.items[i]->id] != first->inputs.items[i])
            return false;
    return first->inputs.count == second->inputs.count && same_operands(pairer, first->result, second->result);
}

static bool same_operator(const Node *first, const Node *second)
{
    return op_equal(&first->op, &second->op) && first->output_count == second->output_count &&
           first->body_count == second->body_count && first->attribute_hash == second->attribute_hash &&
           (first->op.kind != OP_OPAQUE || strcmp(first->type, second->type) == 0);
}

static const Node *find_twin(Pairer *pairer, const Node *node)
{
    const Node *twin = NULL;
    for (int i = 0; i < node->output_count; i++) {
        const Value *partner = node->outputs[i] ? pairer->pairing->partners[node->outputs[i]->id] : NULL;
        if (node->outputs[i] && !twin && partner)
            twin = partner->producer;
        if (node->outputs[i] && (!partner || node_output(twin, i) != partner))
            return NULL;
    }
    if (!twin || !same_operator(twin, node) || !same_operands(pairer, twin, node))
        return NULL;
    for (int i = 0; i < node->body_count; i++)
        if (!same_signature(pairer, twin->bodies[i], node->bodies[i]))
            return NULL;
    return twin;
}

/* The inputs of a body are never compared, and a default may differ between the models. */
static bool is_known_equal(const Pairing *pairing, const Value *operand)
{
    if (!operand || operand->kind != VALUE_INPUT)
        return true;
    const Tensor *a = operand->graph->owner ? NULL : pairing->partners[operand->id]->fallback;
    const Tensor *b = operand->fallback;
    return !operand->graph->owner && (a == b || (a && b && same_weights(pairing, a, b)));
}

static Kinship find_kinship(const Pairing *pairing, const Node *node, const Node *twin)
{
    if (!twin)
        return node->op.kind == OP_CONSTANT ? KIN_UNCHANGED : KIN_CHANGED;
    bool shared = !node_has_trait(node, OP_IMPURE | OP_CONTROL) && loop_depth(node->graph) == 0;
    for (int i = 0; i < node->input_count && shared; i++)
        shared = is_known_equal(pairing, node_input(node, i));
    return shared ? KIN_SHARED : KIN_UNCHANGED;
}

bool pairing_checks(const Pairing *pairing, const Node *node)
{
    Kinship kinship = pairing->kinships[node->id];
    return kinship == KIN_CHANGED || (kinship == KIN_UNCHANGED && loop_depth(node->graph) == 0);
}

/* Sharing may end at any checkpoint, so a shared node needs the data of an operand from before the last one. */
static void need_operands(Pairer *pairer, const Node *node, bool shared)
{
    Pairing *pairing = pairer->pairing;
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && operand->producer && pairing->kinships[operand->producer->id] == KIN_SHARED &&
            (!shared || pairer->checkpoints_before[operand->id] != pairer->checkpoints))
            pairing->needed[pairing->partners[operand->id]->id] = true;
    }
}

static void classify_nodes(Pairer *pairer, const Graph *graph)
{
    Pairing *pairing = pairer->pairing;
    FOR_EACH_NODE (node, graph) {
        Kinship kinship = find_kinship(pairing, node, node->op.kind == OP_CONSTANT ? NULL : find_twin(pairer, node));
        pairing->kinships[node->id] = (uint8_t)kinship;
        pairing->changed_count += kinship == KIN_CHANGED;
        need_operands(pairer, node, kinship == KIN_SHARED);
        int64_t changed_before = pairing->changed_count;
        for (int i = 0; i < node->body_count; i++)
            classify_nodes(pairer, node->bodies[i]);
        if (node->composite && pairing->changed_count > changed_before) { /* its attributes show only in its body */
            pairing->kinships[node->id] = KIN_CHANGED;
            pairing->changed_count = changed_before + (kinship != KIN_CHANGED);
        }
        for (int i = 0; i < node->output_count; i++) {
            const Value *partner = node->outputs[i] ? pairing->partners[node->outputs[i]->id] : NULL;
            if (!partner || !is_computed(node->outputs[i]))
                continue;
            if (pairing_checks(pairing, node)) {
                pairing->needed[partner->id] = true;
                pairer->checkpoints++;
            }
            pairer->checkpoints_before[node->outputs[i]->id] = pairer->checkpoints;
        }
    }
    need_operands(pairer, graph->result, false);
}

Pairing *pairing_create(Arena *arena, const Model *first, const Model *second)
{
    Pairing *pairing = ARENA_NEW(arena, Pairing);
    *pairing = (Pairing){
        .first = first,
        .second = second,
        .partners = ARENA_ARRAY(arena, const Value *, second->value_count),
        .kinships = ARENA_ARRAY(arena, uint8_t, second->node_count),
        .counterparts = ARENA_ARRAY(arena, const Value *, first->value_count),
        .needed = ARENA_ARRAY(arena, bool, first->value_count),
    };
    Arena *scratch = arena_create(arena);
    Pairer pairer = {
        .scratch = scratch,
        .pairing = pairing,
        .next_namesake = ARENA_ARRAY(scratch, const Value *, second->value_count),
        .equal_constant = ARENA_ARRAY(scratch, const Value *, second->value_count),
        .checkpoints_before = ARENA_ARRAY(scratch, uint32_t, second->value_count),
    };
    graph_walk_values(second->graph, index_value, &pairer);
    graph_walk_values(first->graph, count_value, &pairer);
    graph_walk_values(first->graph, pair_value, &pairer);
    classify_nodes(&pairer, second->graph);
    arena_destroy(scratch);
    return pairing;
}
