/* Two analyses. The first learns from each node, so it proves a view wherever the nodes before it have run. The second
 * learns nothing, which leaves each condition in terms of the inputs, where sizes that break it can be found. */
#include "check/check.h"

#include <stdlib.h>
#include <string.h>

#include "check/explain.h"
#include "graph/expand.h"

enum {
    MAX_EXPLANATIONS = 256, /* searches for failing sizes */
    MAX_EXPLAINED_UNKNOWNS = 64,
    MAX_STALE_FINDINGS = 8,
};

typedef struct Located {
    Finding finding;
    uint32_t position;
} Located;

typedef struct Checker {
    Arena *arena, *scratch;
    CheckResult *result;
    const Analysis *proof;
    NameMap input_dims; /* from their declared names to a Dim */
    bool *is_open;      /* by node id: a view that has a requirement and no finding yet */
    bool *is_rejected;
    VECTOR(Located *) found;
    NameMap by_message;
    Located *last_stale;
    int stale_findings;
} Checker;

/* Findings with the same message become one. */
static Located *add_finding(Checker *checker, const Node *node, Finding finding)
{
    Located *located = name_map_get(&checker->by_message, finding.message);
    if (located) {
        located->finding.count++;
        return located;
    }
    located = ARENA_NEW(checker->scratch, Located);
    *located = (Located){finding, node->id};
    located->finding.message = arena_strdup(checker->arena, finding.message);
    located->finding.node = arena_strdup(checker->arena, node_label(node));
    located->finding.type = arena_strdup(checker->arena, node->type);
    located->finding.count = 1;
    name_map_set(checker->scratch, &checker->by_message, located->finding.message, located);
    VECTOR_PUSH(checker->scratch, &checker->found, located);
    return located;
}

static bool always_runs(const Graph *graph)
{
    while (graph->owner && graph->owner->op.kind == OP_CALL)
        graph = graph->owner->graph;
    return !graph->owner;
}

static void report_rejections(Checker *checker)
{
    const Analysis *proof = checker->proof;
    for (size_t i = 0; i < proof->rejections.count; i++) {
        const Rejection *rejection = &proof->rejections.items[i];
        const Node *node = rejection->node;
        if (checker->is_rejected[node->id] || node->body_count)
            continue;
        checker->is_rejected[node->id] = true;
        bool is_error = always_runs(node->graph);
        const char *message =
            arena_printf(checker->scratch, "it %s: %s",
                         is_error ? "can never succeed" : "fails whenever its branch is taken", rejection->reason);
        add_finding(checker, node,
                    (Finding){is_error ? SEVERITY_ERROR : SEVERITY_WARNING, "never-runs", .message = message});
    }
}

static bool follows_from_inputs(const Analysis *analysis, Dim dim)
{
    SymbolId symbols[MAX_DIM_UNKNOWNS];
    int count = dim_symbols(dim, symbols, MAX_DIM_UNKNOWNS);
    for (int i = 0; i < count; i++)
        if (symbols[i] >= analysis->input_symbol_count)
            return false;
    return true;
}

/* Whether the declaration is wrong for at least some sizes. */
static bool contradicts(const Checker *checker, const Declared *declared, const Meta *meta)
{
    if (declared->dtype != DTYPE_UNKNOWN && meta->dtype != DTYPE_UNKNOWN && declared->dtype != meta->dtype)
        return true;
    if (!declared->ranked || !meta->ranked || meta->kind != TYPE_TENSOR)
        return false;
    for (int i = 0; i < declared->rank && i < meta->rank; i++) {
        const DeclaredDim *dim = &declared->dims[i];
        const Dim *named = dim->name ? name_map_get(&checker->input_dims, dim->name) : NULL;
        if (dim->size < 0 && !named)
            continue;
        Dim stated = named ? *named : dim_constant(dim->size);
        Truth equal = dim_equal(checker->proof->dims, stated, meta->dims[i]);
        if (equal == TRUTH_NO || (equal == TRUTH_UNKNOWN && follows_from_inputs(checker->proof, meta->dims[i])))
            return true;
    }
    return declared->rank != meta->rank;
}

static void check_declaration(Checker *checker, const Value *value)
{
    if (!value || !value->declared || !always_runs(value->graph) ||
        !contradicts(checker, value->declared, &value->meta))
        return;
    if (checker->stale_findings == MAX_STALE_FINDINGS) {
        checker->last_stale->finding.count++;
        return;
    }
    Text text = {.arena = checker->scratch};
    text_printf(&text, "the file gives '%s' as ", value->name);
    declared_print(&text, value->declared);
    text_append(&text, ", but it is ");
    meta_print(&text, checker->proof->dims, &value->meta);
    checker->stale_findings++;
    checker->last_stale = add_finding(checker, value->producer,
                                      (Finding){SEVERITY_WARNING, "stale-shape", .message = text_string(&text)});
}

static const char *describe_open_rank(Checker *checker, const Node *squeeze)
{
    Text text = {.arena = checker->scratch};
    text_append(&text, "the rank of its output depends on which dims of ");
    meta_print(&text, checker->proof->dims, &node_input(squeeze, SQUEEZE_X)->meta);
    text_append(&text, " are 1");
    return text_string(&text);
}

/* A symbol that may be negative stands for an element of some tensor, not for a size. */
static bool follows_from_sizes(const Checker *checker, const Value *operand)
{
    DimStore *dims = checker->proof->dims;
    int64_t count = meta_constant_count(&operand->meta);
    for (int64_t i = 0; operand->meta.contents && i < count; i++) {
        SymbolId symbols[MAX_DIM_UNKNOWNS];
        int symbol_count = dim_symbols(operand->meta.contents[i], symbols, MAX_DIM_UNKNOWNS);
        for (int j = 0; j < symbol_count; j++)
            if (dim_bounds(dims, dim_of_symbol(dims, symbols[j])).low < 0)
                return false;
    }
    return operand->meta.contents || operand->constant || count == 0;
}

/* Proves a view that inference did not reject, reports why that cannot be done, or leaves it open. */
static void check_view(Checker *checker, const Node *node)
{
    const Value *input = node_input(node, 0);
    const Value *argument = node_input(node, 1);
    const Value *output = node_output(node, 0);
    Finding finding = {SEVERITY_NOTE, "unproved"};
    if (node->op.kind == OP_IDENTITY || !input || !output || graph_is_dead(checker->proof->dims, node->graph)) {
        checker->is_open[node->id] = false;
    } else if (argument && !follows_from_sizes(checker, argument)) {
        finding.message = "its target or axes are known only at run time";
    } else if (!input->meta.ranked) {
        finding.message = "the rank of its input is not known";
    } else if (!output->meta.ranked && node->op.kind == OP_SQUEEZE) {
        finding = (Finding){SEVERITY_WARNING, "input-dependent-rank", .message = describe_open_rank(checker, node)};
    } else if (!output->meta.ranked) {
        finding.message = "the shape of its output is not known";
    }
    if (finding.message) {
        add_finding(checker, node, finding);
        checker->is_open[node->id] = false;
    } else if (!checker->is_open[node->id]) {
        checker->result->proved_views++;
    }
}

static void check_node(void *context, Node *node)
{
    Checker *checker = context;
    bool is_view = node_has_trait(node, OP_VIEW) && !node->implicit && !node_is_in_expansion(node);
    checker->result->views += is_view;
    if (is_view && !checker->is_rejected[node->id])
        check_view(checker, node);
    else
        checker->is_open[node->id] = false;
    for (int i = 0; i < node->output_count; i++)
        check_declaration(checker, node->outputs[i]);
}

/* A shared name is the author's claim that the dims are equal, and findings are about the model as it is meant. */
static bool joins_names(CheckOptions options)
{
    return !options.strict || options.trust_dim_names;
}

static void prove(Checker *checker, Model *model, CheckOptions options)
{
    Arena *arena = arena_create(checker->scratch);
    Analysis *proof = analysis_create(arena, model,
                                      (AnalysisOptions){.strict = options.strict,
                                                        .trust_dim_names = joins_names(options),
                                                        .ordinary_sizes = !options.strict,
                                                        .learn_facts = true,
                                                        .record_requirements = true});
    analysis_run(proof);
    checker->proof = proof;
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        for (int axis = 0; input->declared && input->meta.ranked && axis < input->declared->rank; axis++)
            if (input->declared->dims[axis].name && joins_names(options))
                name_map_set(arena, &checker->input_dims, input->declared->dims[axis].name,
                             arena_copy(arena, &input->meta.dims[axis], sizeof(Dim)));
    }
    for (size_t i = 0; i < proof->requirements.count; i++)
        checker->is_open[proof->requirements.items[i].node->id] = true;
    report_rejections(checker);
    graph_walk(model->graph, check_node, checker);
    arena_destroy(arena);
}

typedef struct Explainer {
    Checker *checker;
    const InputSpace *space;
    NameMap known; /* from a constraint's hash, as text, to its Finding */
    int searches;
} Explainer;

static Finding explain_requirement(Explainer *explainer, const Requirement *requirement)
{
    Arena *scratch = explainer->checker->scratch;
    const InputSpace *space = explainer->space;
    Constraint constraint = {{requirement->kind, false, requirement->a, requirement->b}, .node = requirement->node};
    if (!conditions_entry(scratch, space->analysis->dims, requirement->node->graph, &constraint.guard))
        return (Finding){SEVERITY_NOTE, "unproved",
                         .message = "it has a condition, and whether its branch is taken depends on the data"};
    const char *key =
        arena_printf(scratch, "%jx", (uintmax_t)clause_hash(0, &(Clause){constraint.test, constraint.guard}));
    Finding *finding = name_map_get(&explainer->known, key);
    if (finding)
        return *finding;
    if (explainer->searches++ >= MAX_EXPLANATIONS)
        return (Finding){SEVERITY_NOTE, "unproved", .message = "it has a condition, one of too many to explain"};
    finding = ARENA_NEW(scratch, Finding);
    explain_constraint(explainer->checker->arena, space, &constraint, finding);
    name_map_set(scratch, &explainer->known, key, finding);
    return *finding;
}

/* The severity counts most. Then sizes that fail do, and more so if they are not empty. */
static int weight_of(const Finding *finding)
{
    enum {
        SEVERITY_WEIGHT = 4
    };
    bool has_failing_sizes = finding->failing != NULL;
    bool fails_with_elements = has_failing_sizes && strcmp(finding->kind, "empty-input") != 0;
    return (int)finding->severity * SEVERITY_WEIGHT + has_failing_sizes + fails_with_elements;
}

static void report_unexplained(void *context, Node *node)
{
    Checker *checker = context;
    if (checker->is_open[node->id])
        add_finding(
            checker, node,
            (Finding){SEVERITY_NOTE, "unproved",
                      .message = "it has a condition that is not proved, though no sizes were found that break it"});
}

/* Each open view gets the weightiest finding among its requirements, which are listed together. */
static void explain(Checker *checker, Model *model, CheckOptions options)
{
    const InputSpace *space =
        space_create(checker->scratch, model, (SpaceOptions){.joins_names = joins_names(options), .explains = true});
    Explainer explainer = {checker, space};
    const Requirement *requirements = space->analysis->requirements.items;
    size_t count = space->analysis->requirements.count;
    Finding best = {0};
    for (size_t i = 0; i < count; i++) {
        const Node *node = requirements[i].node;
        if (!checker->is_open[node->id])
            continue;
        Finding finding = explain_requirement(&explainer, &requirements[i]);
        if (!best.message || weight_of(&finding) > weight_of(&best))
            best = finding;
        if (i + 1 == count || requirements[i + 1].node != node) {
            add_finding(checker, node, best);
            checker->is_open[node->id] = false;
            best = (Finding){0};
        }
    }
    graph_walk(model->graph, report_unexplained, checker);
    for (int i = 0; i < (int)space->unknowns.count && i < MAX_EXPLAINED_UNKNOWNS && !space->chose_ranks; i++) {
        Finding finding;
        const Node *node = explain_unknown(checker->arena, space, i, &finding);
        if (node && !name_map_get(&checker->by_message, finding.message))
            add_finding(checker, node, finding);
    }
}

static int compare_findings(const void *first, const void *second)
{
    const Located *a = *(Located *const *)first;
    const Located *b = *(Located *const *)second;
    if (a->finding.severity != b->finding.severity)
        return (int)b->finding.severity - (int)a->finding.severity;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return strcmp(a->finding.message, b->finding.message);
}

void check_model(Arena *arena, Model *model, CheckOptions options, CheckResult *result)
{
    *result = (CheckResult){0};
    Arena *scratch = arena_create(arena);
    Checker checker = {arena, scratch, result, .is_open = ARENA_ARRAY(scratch, bool, model->node_count),
                       .is_rejected = ARENA_ARRAY(scratch, bool, model->node_count)};
    prove(&checker, model, options);
    explain(&checker, model, options);
    if (checker.found.count)
        qsort(checker.found.items, checker.found.count, sizeof *checker.found.items, compare_findings);
    for (size_t i = 0; i < checker.found.count; i++) {
        Finding finding = checker.found.items[i]->finding;
        result->errors += finding.severity == SEVERITY_ERROR;
        result->warnings += finding.severity == SEVERITY_WARNING;
        result->notes += finding.severity == SEVERITY_NOTE;
        VECTOR_PUSH(arena, &result->findings, finding);
    }
    arena_destroy(scratch);
}
