#include "verify/rounding_doubt.h"

#include "base/map.h"

typedef struct BodySearch {
    NameMap witnesses;                 /* see PassResult.rounded_bodies */
    const bool *reached, *unreachable; /* the second may be NULL */
    const Node *found;
} BodySearch;

static void visit_node(void *context, Node *node)
{
    BodySearch *search = context;
    if (search->found || search->reached[node->id] || node->op.kind == OP_CONSTANT)
        return;
    if (search->unreachable && search->unreachable[node->id])
        return;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && name_map_get(&search->witnesses, node->outputs[i]->name))
            search->found = node;
}

/* A node that never ran although it may, in a body where rounding changed; or NULL. */
static const Node *find_unseen_body(Arena *arena, const Comparer *comparer)
{
    const Strings *names = &comparer->options->passes->rounded_bodies;
    Arena *scratch = arena_create(arena);
    BodySearch search = {.reached = comparer->runners[0].second->reached, .unreachable = comparer->unreachable};
    for (size_t i = 0; i < names->count; i++)
        name_map_set(scratch, &search.witnesses, names->items[i], &search);
    graph_walk(comparer->pairing->second->graph, visit_node, &search);
    arena_destroy(scratch);
    return search.found;
}

const char *find_rounding_doubt(Arena *arena, const Comparer *comparer)
{
    const PassResult *passes = comparer->options->passes;
    if (!passes || (!passes->changed_rounding && !passes->rounded_constants))
        return NULL;
    if (comparer->accepts_prefix)
        return "those that change rounding could move the outputs, which were never reached";
    const Node *node = comparer->blind_stand_in;
    if (node)
        return arena_printf(
            arena, "those that change rounding moved an input of %s '%s', whose effect on the outputs is unknown",
            node->type, node_label(node));
    node = find_unseen_body(arena, comparer);
    if (node)
        return arena_printf(arena, "those that change rounding fired among nodes that never ran, such as %s '%s'",
                            node->type, node_label(node));
    return NULL;
}
