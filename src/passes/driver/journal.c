#include "passes/driver/journal.h"

#include <stdlib.h>

struct Journal {
    Arena *arena;
    PassResult *result;
    int64_t *fired;     /* by rule */
    NameMap fold_kinds; /* from a rule and its operators to the index in result->folds */
    Strings reasons;    /* by node */
    Strings makers;     /* by value, the rule that made a constant */
    Strings rounders;   /* by the result node of a body, a rule that changed rounding within it */
    uint32_t seen_values;
};

Journal *journal_create(Rewriter *rw, Arena *arena, PassResult *result)
{
    Journal *journal = ARENA_NEW(rw->arena, Journal);
    *journal = (Journal){.arena = arena, .result = result, .seen_values = rw->model->value_count};
    journal->fired = ARENA_ARRAY(rw->arena, int64_t, rw->options->rules.count);
    return journal;
}

static const char **entry(Rewriter *rw, Strings *strings, uint32_t id)
{
    strings->items = vector_reserve(rw->arena, strings->items, (size_t)id + 1, &strings->capacity, sizeof(char *));
    return &strings->items[id];
}

static const char *describe(const Rewriter *rw, const Value *value)
{
    Text text = {.arena = rw->journal->arena};
    if (value)
        meta_print(&text, rewriter_dims(rw), &value->meta);
    return text_string(&text);
}

Link link_of(Node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && !operand->constant)
            return (Link){node, operand};
    }
    return (Link){node, node_input(node, 0)};
}

static int compare_order(const void *a, const void *b)
{
    uint64_t first = ((const Link *)a)->node->order;
    uint64_t second = ((const Link *)b)->node->order;
    return (first > second) - (first < second);
}

static bool is_pictured(const Node *node)
{
    return node->op.kind != OP_CONSTANT && !node->implicit;
}

/* Puts one side of a fold in execution order, and adds its operators to the |key| of the fold's kind. */
static void arrange_side(Links *links, Text *key)
{
    if (links->count > 1)
        qsort(links->items, links->count, sizeof(Link), compare_order);
    text_append(key, ":");
    for (size_t i = 0; i < links->count; i++)
        if (is_pictured(links->items[i].node))
            text_printf(key, " %s", links->items[i].node->type);
}

/* The chain is the way that the data takes to the last node. */
static FoldSide picture_side(const Rewriter *rw, const Links *links)
{
    Arena *arena = rw->journal->arena;
    bool *is_in_chain = ARENA_ARRAY(rw->scratch, bool, links->count);
    const Value *source = NULL;
    for (size_t i = links->count; i-- > 0;) {
        is_in_chain[i] = i + 1 == links->count || (source && source->producer == links->items[i].node);
        if (is_in_chain[i])
            source = links->items[i].source;
    }
    FoldSide side = {describe(rw, source)};
    for (size_t i = 0; i < links->count; i++) {
        const Node *node = links->items[i].node;
        if (!is_pictured(node))
            continue;
        FoldSteps *steps = is_in_chain[i] ? &side.chain : &side.beside;
        VECTOR_PUSH(arena, steps, (FoldStep){arena_strdup(arena, node->type), describe(rw, node_output(node, 0))});
    }
    return side;
}

static void record_fold(Rewriter *rw)
{
    Journal *journal = rw->journal;
    Links before = {0};
    Links after = {0};
    for (size_t i = 0; i < rw->removed.count; i++) {
        Link link = rw->removed.items[i];
        VECTOR_PUSH(rw->scratch, &before, link);
        if (link.node->graph)
            VECTOR_PUSH(rw->scratch, &after, link_of(link.node));
    }
    for (size_t i = 0; i < rw->drafts.count; i++)
        VECTOR_PUSH(rw->scratch, &after, link_of(rw->drafts.items[i].node));

    Text key = {.arena = rw->scratch};
    text_append(&key, rw->rule->name);
    arrange_side(&before, &key);
    arrange_side(&after, &key);
    size_t *index = name_map_get(&journal->fold_kinds, text_string(&key));
    if (!index) {
        index = arena_copy(rw->arena, &journal->result->folds.count, sizeof *index);
        name_map_set(rw->arena, &journal->fold_kinds, arena_strdup(rw->arena, text_string(&key)), index);
        FoldKind kind = {rw->rule->name, picture_side(rw, &before), picture_side(rw, &after), 0};
        VECTOR_PUSH(journal->arena, &journal->result->folds, kind);
    }
    journal->result->folds.items[*index].count++;
}

void journal_fired(Rewriter *rw, int rule_index, const Graph *graph)
{
    Journal *journal = rw->journal;
    journal->fired[rule_index]++;
    journal->result->changed_rounding |= rw->rule->changes_rounding;
    journal->result->rounded_constants |= rw->has_rounded;
    /* The bodies around it count too, since it may yet be inlined into them. */
    for (; graph && graph->owner && (rw->rule->changes_rounding || rw->has_rounded); graph = graph->owner->graph)
        *entry(rw, &journal->rounders, graph->result->id) = rw->rule->name;
    for (; journal->seen_values < rw->model->value_count; journal->seen_values++)
        *entry(rw, &journal->makers, journal->seen_values) = rw->rule->name;
    if (rw->options->explain && rw->rule->stage != STAGE_PRUNE)
        record_fold(rw);
}

static bool needs_explaining(const Node *node)
{
    return node_has_trait(node, OP_VIEW) || node->op.kind == OP_SHAPE;
}

void journal_stayed(Rewriter *rw)
{
    if (rw->options->explain && needs_explaining(rw->root))
        *entry(rw, &rw->journal->reasons, rw->root->id) = rw->reason;
}

static const char *reason_for(Rewriter *rw, const Node *node)
{
    const char *reason = *entry(rw, &rw->journal->reasons, node->id);
    if (reason)
        return reason;
    if (node->keeps_stored_shapes)
        return "it decides a shape that runtimes infer on loading, for a Loop or a branch that may not run";
    if (node->reads_sparse)
        return "it reads a sparse tensor, which folding would make dense";
    if (node->pinned)
        return "it is to be left alone, by request or for a runtime's fusions";
    if (!node_is_open(node))
        return "its storage is written in place";
    if (node->op.kind == OP_SHAPE)
        return "it reads dims that are only known at run time";
    return "it changes the shape, and nothing beside it can absorb it";
}

static void finish_graph(Rewriter *rw, const Graph *graph)
{
    Arena *arena = rw->journal->arena;
    PassResult *result = rw->journal->result;
    bool needs_witness = *entry(rw, &rw->journal->rounders, graph->result->id);
    FOR_EACH_NODE (node, graph) {
        const Value *output = node_output(node, 0);
        for (int i = 1; !output && i < node->output_count; i++)
            output = node->outputs[i];
        if (needs_witness && output && !node->implicit && node->op.kind != OP_CONSTANT) {
            VECTOR_PUSH(arena, &result->rounded_bodies, arena_strdup(arena, output->name));
            needs_witness = false;
        }
        if (node->rule && output && !node->implicit)
            VECTOR_PUSH(arena, &result->changes,
                        (Change){arena_strdup(arena, output->name), node->rule, node->op.kind == OP_CONSTANT});
        if (rw->options->explain && needs_explaining(node) && !node->implicit)
            VECTOR_PUSH(arena, &result->remainders,
                        (Remainder){arena_strdup(arena, node_label(node)), arena_strdup(arena, node->type),
                                    reason_for(rw, node)});
        for (int i = 0; i < node->body_count && node->op.kind != OP_CALL; i++)
            finish_graph(rw, node->bodies[i]);
    }
}

void journal_finish(Rewriter *rw)
{
    Journal *journal = rw->journal;
    PassResult *result = journal->result;
    for (int i = 0; i < rw->options->rules.count; i++)
        if (journal->fired[i])
            VECTOR_PUSH(journal->arena, &result->fired,
                        (RuleCount){rw->options->rules.items[i]->name, journal->fired[i]});
    const Values *constants = &rw->model->graph->constants;
    for (size_t i = 0; i < constants->count; i++) {
        const Value *constant = constants->items[i];
        if (constant->created && constant->use_count > 0)
            VECTOR_PUSH(journal->arena, &result->changes,
                        (Change){arena_strdup(journal->arena, constant->name),
                                 *entry(rw, &journal->makers, constant->id), true});
    }
    finish_graph(rw, rw->model->graph);
}
