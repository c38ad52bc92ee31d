#include "inputs/conditions.h"

enum {
    MAX_CONDITION_NODES = 32 /* that are looked at behind one If */
};

/* They keep the three lists apart in one set of hashes. */
enum {
    CONSTRAINT_SEED,
    GOAL_SEED,
    TARGET_ENTRY_SEED
};

typedef struct Collector {
    Arena *arena;
    DimStore *dims;
    Conditions found;
    Table seen;
} Collector;

/* Reads a bool value's producers, and adds tests to |clause|. */
typedef struct Reader {
    Arena *arena;
    DimStore *dims;
    const Clause *clause;
    int nodes_left;
} Reader;

uint64_t dim_hash(uint64_t hash, Dim dim)
{
    return hash_mix(hash_mix(hash, (uint64_t)dim.offset), (uintptr_t)dim.terms);
}

static bool matches_any(const void *item, const void *key)
{
    (void)item;
    (void)key;
    return true;
}

bool hash_is_new(Arena *arena, Table *seen, uint64_t hash)
{
    if (table_find(seen, hash, matches_any, NULL))
        return false;
    table_insert(arena, seen, hash, seen);
    return true;
}

uint64_t clause_hash(uint64_t hash, const Clause *clause)
{
    for (; clause; clause = clause->rest) {
        const Test *test = &clause->test;
        hash = dim_hash(dim_hash(hash_mix(hash, test->kind * 2U + test->negated), test->a), test->b);
    }
    return hash;
}

const Clause *clause_add(Arena *arena, Test test, const Clause *rest)
{
    return arena_copy(arena, &(Clause){test, rest}, sizeof(Clause));
}

static bool relation_holds(RequirementKind kind, int64_t a, int64_t b)
{
    switch (kind) {
    case REQUIRE_EQUAL:
        return a == b;
    case REQUIRE_LESS_EQUAL:
        return a <= b;
    case REQUIRE_DIVISIBLE:
        return b == -1 || (b != 0 && a % b == 0);
    case REQUIRE_BROADCASTABLE:
        return a == b || a == 1 || b == 1;
    case REQUIRE_STRETCHABLE:
        return a == b || a == 1;
    }
    return false;
}

Truth test_evaluate(const DimStore *dims, const Test *test, const int64_t *symbols)
{
    int64_t a;
    int64_t b;
    if (!dim_evaluate(dims, test->a, symbols, &a) || !dim_evaluate(dims, test->b, symbols, &b))
        return TRUTH_UNKNOWN;
    return relation_holds(test->kind, a, b) != test->negated ? TRUTH_YES : TRUTH_NO;
}

bool clause_holds(const DimStore *dims, const Clause *clause, const int64_t *symbols)
{
    for (; clause; clause = clause->rest)
        if (test_evaluate(dims, &clause->test, symbols) != TRUTH_YES)
            return false;
    return true;
}

static const Dim *only_element(const Value *value)
{
    return value && meta_constant_count(&value->meta) == 1 ? value->meta.contents : NULL;
}

/* The test that a comparison of two single integers makes. */
static bool read_comparison(const Node *node, Test *test)
{
    static const struct {
        OpKind op;
        RequirementKind kind;
        bool swapped, negated;
    } relations[] = {
        {OP_EQUAL, REQUIRE_EQUAL, false, false},
        {OP_NOT_EQUAL, REQUIRE_EQUAL, false, true},
        {OP_LESS_OR_EQUAL, REQUIRE_LESS_EQUAL, false, false},
        {OP_GREATER, REQUIRE_LESS_EQUAL, false, true},
        {OP_GREATER_OR_EQUAL, REQUIRE_LESS_EQUAL, true, false},
        {OP_LESS, REQUIRE_LESS_EQUAL, true, true},
    };
    for (size_t i = 0; i < COUNT_OF(relations); i++) {
        if (relations[i].op != node->op.kind)
            continue;
        const Dim *a = only_element(node_input(node, relations[i].swapped));
        const Dim *b = only_element(node_input(node, !relations[i].swapped));
        if (a && b)
            *test = (Test){relations[i].kind, relations[i].negated, *a, *b};
        return a && b;
    }
    return false;
}

/* False when |test| never holds. */
static bool add_test(Reader *reader, Test test)
{
    Truth truth = test.kind == REQUIRE_EQUAL ? dim_equal(reader->dims, test.a, test.b)
                                             : dim_less_equal(reader->dims, test.a, test.b);
    if (truth == TRUTH_UNKNOWN)
        reader->clause = clause_add(reader->arena, test, reader->clause);
    return truth == TRUTH_UNKNOWN || (truth == TRUTH_YES) != test.negated;
}

static bool keeps_truth(const Node *node)
{
    const Value *operand = node_input(node, 0);
    return node_has_trait(node, OP_VIEW) || (node->op.kind == OP_CAST && operand && operand->meta.dtype == DTYPE_BOOL);
}

/* Adds tests that are enough for |value| to be |wanted|, if it finds any. */
static bool read_truth(Reader *reader, const Value *value, bool wanted)
{
    if (!value || reader->nodes_left-- <= 0)
        return false;
    const Node *node = value->producer;
    OpKind kind = node ? node->op.kind : OP_CONSTANT;
    Test test;
    if (node && read_comparison(node, &test)) {
        test.negated ^= !wanted;
        return add_test(reader, test);
    }
    if (kind == OP_NOT || (node && keeps_truth(node)))
        return read_truth(reader, node_input(node, 0), wanted != (kind == OP_NOT));
    if (kind == OP_AND || kind == OP_OR) {
        const Clause *before = reader->clause;
        bool first = read_truth(reader, node_input(node, BINARY_A), wanted);
        if (wanted == (kind == OP_AND))
            return first && read_truth(reader, node_input(node, BINARY_B), wanted);
        if (!first)
            reader->clause = before;
        return first || read_truth(reader, node_input(node, BINARY_B), wanted);
    }
    const Dim *element = only_element(value);
    return element && add_test(reader, (Test){REQUIRE_EQUAL, wanted, *element, dim_constant(0)});
}

/* A loop's body counts as entered. */
bool conditions_entry(Arena *arena, DimStore *dims, const Graph *graph, const Clause **entry)
{
    Reader reader = {arena, dims};
    for (; graph->owner; graph = graph->owner->graph) {
        const Node *owner = graph->owner;
        reader.nodes_left = MAX_CONDITION_NODES;
        if (owner->op.kind == OP_OPAQUE)
            return false;
        if (owner->op.kind == OP_IF && !read_truth(&reader, node_input(owner, IF_CONDITION), graph == owner->bodies[0]))
            return false;
    }
    *entry = reader.clause;
    return true;
}

bool graph_is_dead(DimStore *dims, const Graph *graph)
{
    for (; graph->owner; graph = graph->owner->graph) {
        const Node *owner = graph->owner;
        const Dim *condition = owner->op.kind == OP_IF ? only_element(node_input(owner, IF_CONDITION)) : NULL;
        Truth is_false = condition ? dim_equal(dims, *condition, dim_constant(0)) : TRUTH_UNKNOWN;
        if (is_false == (graph == owner->bodies[0] ? TRUTH_YES : TRUTH_NO))
            return true;
    }
    return false;
}

static void add_constraint(Collector *collector, const Node *node, Test test)
{
    const Clause *guard;
    if (conditions_entry(collector->arena, collector->dims, node->graph, &guard) &&
        hash_is_new(collector->arena, &collector->seen, clause_hash(CONSTRAINT_SEED, &(Clause){test, guard})))
        VECTOR_PUSH(collector->arena, &collector->found.constraints, (Constraint){test, guard, node});
}

static void add_goal(Collector *collector, const Clause *goal)
{
    if (goal && hash_is_new(collector->arena, &collector->seen, clause_hash(GOAL_SEED, goal)))
        VECTOR_PUSH(collector->arena, &collector->found.goals, goal);
}

static void collect_goals(void *context, Node *node)
{
    Collector *collector = context;
    const Clause *entry;
    for (int i = 0; node->op.kind == OP_IF && i < node->body_count; i++)
        if (conditions_entry(collector->arena, collector->dims, node->bodies[i], &entry))
            add_goal(collector, entry);
    Test test;
    if (!read_comparison(node, &test) || !conditions_entry(collector->arena, collector->dims, node->graph, &entry))
        return;
    for (int side = 0; side < 2; side++) {
        Reader reader = {collector->arena, collector->dims, entry};
        test.negated = side;
        if (add_test(&reader, test))
            add_goal(collector, reader.clause);
    }
}

static void collect_target_entries(void *context, Node *node)
{
    Collector *collector = context;
    bool copies = node->op.kind == OP_RESHAPE && node->op.reshape.zero != ZERO_IS_LITERAL;
    const Value *target = copies ? node_input(node, RESHAPE_SHAPE) : NULL;
    for (int64_t i = 0; target && target->meta.contents && i < meta_constant_count(&target->meta); i++) {
        Dim entry = target->meta.contents[i];
        if (!dim_is_constant(entry) &&
            hash_is_new(collector->arena, &collector->seen, dim_hash(TARGET_ENTRY_SEED, entry)))
            VECTOR_PUSH(collector->arena, &collector->found.target_entries, entry);
    }
}

/* The standard forbids a literal 0 beside a Reshape's -1, but ONNX Runtime runs it, so such inputs count. */
static bool is_tolerated(const Requirement *need)
{
    const Op *op = need->node ? &need->node->op : NULL;
    return op && op->kind == OP_RESHAPE && op->reshape.zero == ZERO_IS_LITERAL && need->kind == REQUIRE_LESS_EQUAL &&
           dim_is(need->a, 1);
}

Conditions conditions_collect(Arena *arena, const Analysis *analysis)
{
    Collector collector = {arena, analysis->dims};
    for (size_t i = 0; i < analysis->requirements.count; i++) {
        const Requirement *need = &analysis->requirements.items[i];
        if (!is_tolerated(need))
            add_constraint(&collector, need->node, (Test){need->kind, false, need->a, need->b});
    }
    const Test never = {REQUIRE_EQUAL, true, dim_constant(0), dim_constant(0)};
    for (size_t i = 0; i < analysis->rejections.count; i++)
        if (analysis->rejections.items[i].node->graph->owner)
            add_constraint(&collector, analysis->rejections.items[i].node, never);
    graph_walk(analysis->model->graph, collect_goals, &collector);
    graph_walk(analysis->model->graph, collect_target_entries, &collector);
    return collector.found;
}
