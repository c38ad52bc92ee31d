/* The worklist driver. A sweep infers each node in order and tries the rules on it; an edit queues the neighbours that
 * the sweep has already passed. Facts flow backwards too, so sweeps repeat until one changes nothing. */
#include "passes/driver/driver.h"

#include "passes/driver/journal.h"

enum {
    LEAST_GROWTH_BUDGET = 4096,
    /* Every rule shrinks a measure, so this is never reached; it turns a mistake in one into a missed fold. */
    FIRINGS_PER_NODE = 64,
};

typedef VECTOR(int) RuleIndices;

typedef struct Driver {
    Rewriter rw;
    Diag *diag;
    Status status;
    RuleIndices rules_for[OP_COUNT];
    int64_t firings, most_firings, visits;
} Driver;

static bool rule_has_root(const Rule *rule, OpKind kind)
{
    for (size_t i = 0; i < COUNT_OF(rule->root_kinds) && rule->root_kinds[i] != OP_OPAQUE; i++)
        if (rule->root_kinds[i] == kind)
            return true;
    return rule->root_traits ? op_has_trait(kind, rule->root_traits) : rule->root_kinds[0] == OP_OPAQUE;
}

static void index_rules(Driver *driver)
{
    RuleList rules = driver->rw.options->rules;
    for (int kind = 0; kind < OP_COUNT; kind++)
        for (int i = 0; i < rules.count; i++)
            if (rule_has_root(rules.items[i], (OpKind)kind))
                VECTOR_PUSH(driver->rw.arena, &driver->rules_for[kind], i);
}

void revisit(Rewriter *rw, Node *node)
{
    /* Nodes of other graphs, and those that would have their bodies swept again, wait for the next sweep. */
    const Node *cursor = rw->cursor;
    if (!cursor || node->graph != cursor->graph || node->order >= cursor->order || node->body_count > 0)
        return;
    if (!node_notes(rw, node)->queued) {
        node_notes(rw, node)->queued = true;
        VECTOR_PUSH(rw->arena, &rw->worklist, node);
    }
}

static bool attempt(Driver *driver, int rule_index, Node *node)
{
    Rewriter *rw = &driver->rw;
    rw->rule = rw->options->rules.items[rule_index];
    if (rw->rule->changes_rounding && !rw->rule->changes_only_zeros && rounding_must_stay(rw, node))
        return false;
    rw->root = node;
    rw->removed.count = 0;
    rw->has_rounded = false;
    const Graph *graph = node->graph;
    bool fired = rw->rule->apply(rw, node) == OUTCOME_FIRED;
    if (!fired && rw->drafts.count > 0)
        discard_drafts(rw, NULL, 0);
    else if (fired)
        journal_fired(rw, rule_index, graph);
    driver->firings += fired;
    rw->drafts.count = 0;
    arena_clear(rw->scratch);
    return fired;
}

static bool try_rules(Driver *driver, Node *node, bool pruning)
{
    const Rewriter *rw = &driver->rw;
    const RuleIndices *indices = &driver->rules_for[node->op.kind];
    bool is_open = pruning || node_is_open(node);
    for (size_t i = 0; i < indices->count && driver->firings < driver->most_firings; i++) {
        const Rule *rule = rw->options->rules.items[indices->items[i]];
        if (!is_open && !rule->sees_pinned_roots)
            continue;
        Stage stage = rule->stage;
        bool is_due = pruning ? stage == STAGE_PRUNE : stage == STAGE_EARLY || (stage == STAGE_LATE && rw->late);
        if (is_due && attempt(driver, indices->items[i], node))
            return true;
    }
    return false;
}

static void visit(Driver *driver, Node *node)
{
    Rewriter *rw = &driver->rw;
    if (++driver->visits % 1024 == 0)
        driver->status = progress_step(rw->options->progress, driver->diag, "folding", driver->visits, 0);
    bool can_run = analysis_infer_node(rw->analysis, node);
    rw->root = node;
    rw->reason = can_run ? NULL : "it fails for every input";
    if (can_run && !node->has_effect && node_is_read(node) && try_rules(driver, node, false))
        return;
    remember_node(rw, node);
    journal_stayed(rw);
}

static void sweep(void *context, Graph *graph)
{
    Driver *driver = context;
    Rewriter *rw = &driver->rw;
    Node *outer_cursor = rw->cursor;
    size_t outer_work = rw->worklist.count;
    for (size_t i = 0; i < graph->inputs.count; i++)
        remember_value(rw, graph->inputs.items[i]);
    rw->cursor = graph->first;
    while (driver->status == STATUS_OK && (rw->worklist.count > outer_work || rw->cursor != graph->result)) {
        Node *node = rw->cursor;
        if (rw->worklist.count > outer_work) {
            node = rw->worklist.items[--rw->worklist.count];
            node_notes(rw, node)->queued = false;
        } else {
            rw->cursor = node->next;
        }
        if (node->graph)
            visit(driver, node);
    }
    rw->cursor = outer_cursor;
}

/* A call's body is its function's, which other calls share, and an opaque node's cannot be run to verify it. */
static bool has_open_bodies(const Node *node)
{
    return node->op.kind != OP_CALL && node->op.kind != OP_OPAQUE && !node->pinned;
}

static bool is_open_body(const Graph *graph)
{
    for (; graph->owner; graph = graph->owner->graph)
        if (!has_open_bodies(graph->owner))
            return false;
    return true;
}

static void visit_body(void *context, Graph *body)
{
    Driver *driver = context;
    if (is_open_body(body)) {
        sweep(driver, body);
        return;
    }
    FOR_EACH_NODE (node, body)
        analysis_infer_node(driver->rw.analysis, node);
}

static void prune(Driver *driver, Graph *graph)
{
    /* |after| has been kept, and stays: removing a node only ever removes earlier ones. */
    for (const Node *after = graph->result; after->previous;) {
        Node *node = after->previous;
        if (try_rules(driver, node, true))
            continue;
        for (int i = 0; i < node->body_count && has_open_bodies(node); i++)
            prune(driver, node->bodies[i]);
        after = node;
    }
    try_rules(driver, graph->result, true);
}

static void count_call(void *context, Node *node)
{
    Rewriter *rw = context;
    if (node->op.kind != OP_CALL)
        return;
    int *count = name_map_get(&rw->call_counts, node->type);
    if (!count) {
        count = ARENA_NEW(rw->arena, int);
        name_map_set(rw->arena, &rw->call_counts, node->type, count);
    }
    ++*count;
}

static int64_t growth_budget(const Model *model, const PassOptions *options)
{
    if (options->growth_budget >= 0)
        return options->growth_budget < INT64_MAX / 2 ? options->growth_budget : INT64_MAX / 2;
    return model->file_bytes / 100 > LEAST_GROWTH_BUDGET ? model->file_bytes / 100 : LEAST_GROWTH_BUDGET;
}

static void note_ranks(void *context, Node *node)
{
    Rewriter *rw = context;
    for (int i = 0; i < node->input_count + node->output_count && is_open_body(node->graph); i++) {
        const Value *value = i < node->input_count ? node_input(node, i) : node->outputs[i - node->input_count];
        if (value && value->meta.rank > rw->highest_rank)
            rw->highest_rank = value->meta.rank;
    }
}

static void analyze_afresh(Driver *driver)
{
    Rewriter *rw = &driver->rw;
    if (rw->analysis)
        arena_destroy(rw->analysis->arena);
    AnalysisOptions options = {
        .strict = rw->options->strict, .trust_dim_names = rw->options->trust_dim_names, .learn_facts = true};
    rw->analysis = analysis_create(arena_create(rw->model->arena), rw->model, options);
    analysis_run(rw->analysis);
    graph_walk(rw->model->graph, note_ranks, rw);
    unpin_for_next_tool(rw);
    rounding_mark_model(rw);
    pin_half_precision_before_steps(rw);
    pin_shapes_inferred_on_loading(rw);
    pin_for_next_tool(rw);
    rw->analysis->visit_body = visit_body;
    rw->analysis->context = driver;
}

/* Says whether a rule fired. */
static bool sweep_model(Driver *driver, bool late)
{
    Rewriter *rw = &driver->rw;
    int64_t firings_before = driver->firings;
    rw->late = late;
    arena_clear(rw->sweep);
    rw->numbering = (Table){0};
    sweep(driver, rw->model->graph);
    return driver->firings > firings_before;
}

/* Facts depend on the order in which they were learned. Ending with a round that starts afresh and changes nothing
 * makes sure that a second run changes nothing either. */
static void run_rounds(Driver *driver)
{
    bool changed = true;
    for (int round = 0; changed && driver->status == STATUS_OK; round++) {
        analyze_afresh(driver);
        changed = sweep_model(driver, false);
        /* One late sweep nearly always finishes the work, so the second round is left to confirm that. */
        while (sweep_model(driver, true)) {
            changed = true;
            if (round == 0)
                break;
        }
    }
}

Status driver_run(Arena *result_arena, Diag *diag, Model *model, const PassOptions *options, PassResult *result)
{
    Arena *arena = arena_create(model->arena);
    Driver *driver = ARENA_NEW(arena, Driver);
    Rewriter *rw = &driver->rw;
    *rw = (Rewriter){.arena = arena, .model = model, .options = options};
    rw->sweep = arena_create(arena);
    rw->scratch = arena_create(arena);
    rw->growth_budget = growth_budget(model, options);
    rw->highest_rank = model->target.max_rank ? model->target.max_rank : 1;
    driver->diag = diag;
    driver->most_firings = FIRINGS_PER_NODE * ((int64_t)model->node_count + 16);
    index_rules(driver);
    graph_walk(model->graph, count_call, rw);
    rw->journal = journal_create(rw, result_arena, result);
    names_collect(rw);

    prune(driver, model->graph);
    run_rounds(driver);

    Status status = driver->status;
    model->dims = rw->analysis->dims;
    model->rewritten |= driver->firings > 0;
    if (status == STATUS_OK) {
        names_assign(rw);
        journal_finish(rw);
    }
    unpin_for_next_tool(rw);
    arena_destroy(arena);
    return status;
}
