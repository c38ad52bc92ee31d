#include "passes/journal.h"

#include <stdlib.h>

enum {
    MOST_PICTURED = 12 /* nodes on one side of a picture */
};

struct Journal {
    Arena *arena;
    PassResult *result;
    int64_t *fired;     /* by rule */
    NameMap fold_kinds; /* from a rule and its operators to the index in result->folds */
    Strings reasons;    /* by node */
    Strings makers;     /* by value, the rule that made a constant */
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

static int compare_order(const void *a, const void *b)
{
    uint64_t first = (*(Node *const *)a)->order;
    uint64_t second = (*(Node *const *)b)->order;
    return (first > second) - (first < second);
}

/* The last of |nodes| in execution order, without Constants. */
static Nodes pictured(Arena *arena, Node *const *nodes, size_t count)
{
    Nodes shown = {0};
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->op.kind != OP_CONSTANT && !nodes[i]->implicit)
            VECTOR_PUSH(arena, &shown, nodes[i]);
    if (shown.count > 1)
        qsort(shown.items, shown.count, sizeof(Node *), compare_order);
    if (shown.count > MOST_PICTURED) {
        shown.items += shown.count - MOST_PICTURED;
        shown.count = MOST_PICTURED;
    }
    return shown;
}

static FoldSteps steps_of(const Rewriter *rw, const Nodes *nodes)
{
    Arena *arena = rw->journal->arena;
    FoldSteps steps = {0};
    for (size_t i = 0; i < nodes->count; i++) {
        const Node *node = nodes->items[i];
        VECTOR_PUSH(arena, &steps, (FoldStep){arena_strdup(arena, node->type), describe(rw, node_output(node, 0))});
    }
    return steps;
}

/* Where the root's chain of first operands leaves the nodes that were removed. */
static const Value *chain_input(const Rewriter *rw)
{
    const Value *value = rw->root->graph ? node_input(rw->root, 0) : rw->root->outputs[0];
    for (size_t i = 0; value && i < rw->removed.count; i++)
        if (rw->removed.items[i].node == value->producer)
            value = rw->removed.items[i].first_operand;
    return value;
}

static void record_fold(Rewriter *rw)
{
    Journal *journal = rw->journal;
    Nodes old_nodes = {0};
    Nodes new_nodes = {0};
    for (size_t i = 0; i < rw->removed.count; i++)
        VECTOR_PUSH(rw->scratch, &old_nodes, rw->removed.items[i].node);
    for (size_t i = 0; i < rw->drafts.count; i++)
        VECTOR_PUSH(rw->scratch, &new_nodes, rw->drafts.items[i].node);
    if (rw->root->graph) { /* it only got another operand, and belongs on both sides */
        VECTOR_PUSH(rw->scratch, &old_nodes, rw->root);
        VECTOR_PUSH(rw->scratch, &new_nodes, rw->root);
    }
    Nodes before = pictured(rw->scratch, old_nodes.items, old_nodes.count);
    Nodes after = pictured(rw->scratch, new_nodes.items, new_nodes.count);

    Text key = {.arena = rw->scratch};
    text_append(&key, rw->rule->name);
    for (size_t i = 0; i < before.count; i++)
        text_printf(&key, " -%s", before.items[i]->type);
    for (size_t i = 0; i < after.count; i++)
        text_printf(&key, " +%s", after.items[i]->type);
    size_t *index = name_map_get(&journal->fold_kinds, text_string(&key));
    if (!index) {
        index = arena_copy(rw->arena, &journal->result->folds.count, sizeof *index);
        name_map_set(rw->arena, &journal->fold_kinds, arena_strdup(rw->arena, text_string(&key)), index);
        FoldKind kind = {rw->rule->name, describe(rw, chain_input(rw)), steps_of(rw, &before), steps_of(rw, &after), 0};
        VECTOR_PUSH(journal->arena, &journal->result->folds, kind);
    }
    journal->result->folds.items[*index].count++;
}

void journal_fired(Rewriter *rw, int rule_index)
{
    Journal *journal = rw->journal;
    journal->fired[rule_index]++;
    journal->result->changed_rounding |= rw->rule->changes_rounding;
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
    FOR_EACH_NODE (node, graph) {
        const Value *output = node_output(node, 0);
        for (int i = 1; !output && i < node->output_count; i++)
            output = node->outputs[i];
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
