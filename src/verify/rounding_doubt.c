#include "verify/rounding_doubt.h"

#include "base/map.h"

typedef struct BodySearch {
    NameMap witnesses; /* see PassResult.rounded_bodies */
    const bool *reached;
    const Node *found;
} BodySearch;

static void visit_node(void *context, Node *node)
{
    BodySearch *search = context;
    if (search->found || search->reached[node->id] || node->op.kind == OP_CONSTANT)
        return;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && name_map_get(&search->witnesses, node->outputs[i]->name))
            search->found = node;
}

/* A node that never ran, in a body where rounding changed; or NULL. */
static const Node *find_unseen_body(Arena *arena, const Judge *judge)
{
    const Strings *names = &judge->options->passes->rounded_bodies;
    Arena *scratch = arena_create(arena);
    BodySearch search = {.reached = judge->runners[0].second->reached};
    for (size_t i = 0; i < names->count; i++)
        name_map_set(scratch, &search.witnesses, names->items[i], &search);
    graph_walk(judge->pairing->second->graph, visit_node, &search);
    arena_destroy(scratch);
    return search.found;
}

const char *find_rounding_doubt(Arena *arena, const Judge *judge, int64_t missed)
{
    const PassResult *passes = judge->options->passes;
    if (!passes || (!passes->changed_rounding && !passes->rounded_constants))
        return NULL;
    if (judge->accepts_prefix)
        return "those that change rounding could move the outputs, which were never reached";
    const Node *node = judge->blind_stand_in;
    if (node)
        return arena_printf(
            arena, "those that change rounding moved an input of %s '%s', whose effect on the outputs is unknown",
            node->type, node_label(node));
    node = missed ? find_unseen_body(arena, judge) : NULL;
    if (node)
        return arena_printf(arena, "those that change rounding fired among nodes that never ran, such as %s '%s'",
                            node->type, node_label(node));
    return NULL;
}
