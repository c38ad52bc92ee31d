#include "check/explain.h"

#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "inputs/solver.h"

enum {
    SCANNED_SIZES = 2048,
    UNRELATED_SIZE = 101,
    MAX_SUSPECTS = 8, /* unknowns that are tried, each in turn, as the cause of a failure */
};

/* The sizes above 1 that one unknown may take, as far as they were scanned. */
typedef struct AllowedSizes {
    int64_t count, first;
    int64_t divisor; /* of them all */
    bool allows_one;
} AllowedSizes;

typedef VECTOR(const Constraint *) Constraints;

/* The only unknown that |test| is about, or -1. */
static int sole_unknown(const InputSpace *space, const Test *test)
{
    int a[MAX_DIM_UNKNOWNS];
    int b[MAX_DIM_UNKNOWNS];
    int a_count = space_unknowns_in(space, test->a, a);
    int b_count = space_unknowns_in(space, test->b, b);
    if (a_count < 0 || b_count < 0 || a_count > 1 || b_count > 1 || (a_count && b_count && a[0] != b[0]))
        return -1;
    if (a_count)
        return a[0];
    return b_count ? b[0] : -1;
}

static const Constraint *first_objection(const InputSpace *space, int unknown, int64_t size,
                                         const Constraints *constraints)
{
    space->symbols[space->unknowns.items[unknown].symbol] = size;
    for (size_t i = 0; i < constraints->count; i++)
        if (test_evaluate(space->analysis->dims, &constraints->items[i]->test, space->symbols) == TRUTH_NO)
            return constraints->items[i];
    return NULL;
}

static void note_allowed_size(AllowedSizes *allowed, int64_t size)
{
    if (allowed->count++ == 0)
        allowed->first = size;
    allowed->divisor = integer_gcd(size, allowed->divisor);
}

/* Tries the small sizes, and those around |known|, which passes. */
static AllowedSizes scan_allowed_sizes(const InputSpace *space, int unknown, int64_t known,
                                       const Constraints *constraints)
{
    AllowedSizes allowed = {.allows_one = !first_objection(space, unknown, 1, constraints)};
    for (int64_t size = 2; size <= SCANNED_SIZES; size++)
        if (!first_objection(space, unknown, size, constraints))
            note_allowed_size(&allowed, size);
    if (known >= INT32_MAX)
        return allowed;
    const int64_t around[] = {known, known + 1, 2 * known};
    for (size_t i = 0; i < COUNT_OF(around); i++)
        if (around[i] > SCANNED_SIZES && !first_objection(space, unknown, around[i], constraints))
            note_allowed_size(&allowed, around[i]);
    return allowed;
}

static void bind_each_unknown_to(const InputSpace *space, int64_t size)
{
    for (size_t i = 0; i < space->unknowns.count; i++)
        space->symbols[space->unknowns.items[i].symbol] = size;
}

/* Whether |constraint| asks the same of that unknown whatever the others are, as 4*B*S = 36*B does of S. The second
 * scan gives the others the divisor that the first found, or a size beside the only one. */
static bool confines_alone(const InputSpace *space, const Constraint *constraint, int unknown, const int64_t *passing,
                           AllowedSizes *allowed)
{
    const Constraints alone = {&constraint, 1};
    bind_each_unknown_to(space, UNRELATED_SIZE);
    *allowed = scan_allowed_sizes(space, unknown, passing[unknown], &alone);
    bind_each_unknown_to(space, allowed->count > 1 ? allowed->first : allowed->first + 1);
    AllowedSizes again = scan_allowed_sizes(space, unknown, passing[unknown], &alone);
    return allowed->count == again.count && allowed->first == again.first && allowed->allows_one == again.allows_one;
}

/* False when |allowed| shows neither a baked size nor a divisor. */
static bool describe_allowed_sizes(Arena *arena, const Unknown *unknown, AllowedSizes allowed, const char *subject,
                                   Finding *finding)
{
    if (unknown->is_element || (!allowed.count && !allowed.allows_one))
        return false;
    if (allowed.count <= 1) {
        /* A file that hints at a size does not claim that others work. */
        finding->severity = unknown->hint ? SEVERITY_NOTE : SEVERITY_WARNING;
        finding->kind = "baked-dim";
        finding->message =
            arena_printf(arena, "%s runs only at %s = %" PRId64 "%s%s", subject, unknown->name,
                         allowed.count ? allowed.first : 1, allowed.count && allowed.allows_one ? " or 1" : "",
                         unknown->hint ? "" : ", though that dim is declared dynamic");
        if (unknown->index == 0 || strcmp(unknown->name, "batch") == 0)
            finding->message =
                arena_printf(arena, "%s; if it is the batch, optimize --dynamic-batch repairs that", finding->message);
    } else if (allowed.divisor > 1) {
        finding->severity = SEVERITY_NOTE;
        finding->kind = "divisibility";
        finding->message = arena_printf(arena, "%s runs only where %s is a multiple of %" PRId64 "%s", subject,
                                        unknown->name, allowed.divisor, allowed.allows_one ? ", or 1" : "");
    }
    return allowed.count <= 1 || allowed.divisor > 1;
}

static const char *print_test(Arena *arena, const DimStore *dims, const Test *test)
{
    static const char *const relations[] = {
        [REQUIRE_EQUAL] = " = ",
        [REQUIRE_LESS_EQUAL] = " <= ",
        [REQUIRE_DIVISIBLE] = " to be divisible by ",
        [REQUIRE_BROADCASTABLE] = " to broadcast with ",
        [REQUIRE_STRETCHABLE] = " to be 1 or ",
    };
    Text text = {.arena = arena};
    dim_print(&text, dims, test->a);
    text_append(&text, relations[test->kind]);
    dim_print(&text, dims, test->b);
    return text_string(&text);
}

/* Sizes that reach |before| and meet |goal|; with |emptied|, some dim is 0. */
static Sizes find_sizes(Arena *arena, const InputSpace *space, const Node *before, const Clause *goal, bool emptied)
{
    Sizes sizes = NULL;
    for (int i = 0; !sizes && i < (emptied ? (int)space->unknowns.count : 1) && i < MAX_SUSPECTS; i++) {
        Wish wish = wish_distinct(arena, space, false);
        wish.goal = goal;
        wish.before = before;
        if (emptied) {
            wish.held = i;
            wish.sizes[i] = 0;
        }
        sizes = solver_solve(arena, space, wish);
    }
    return sizes;
}

static void explain_failure(Arena *arena, Arena *scratch, const InputSpace *space, const Constraint *constraint,
                            const char *condition, Finding *finding)
{
    const Node *node = constraint->node;
    const Node *start = space->model->graph->first;
    const Clause *holds = clause_add(scratch, constraint->test, NULL);
    Sizes passing = find_sizes(scratch, space, start, holds, false);
    if (!passing) {
        bool if_empty = find_sizes(scratch, space, start, holds, true) != NULL;
        finding->severity =
            node->graph->owner && node->graph->owner->op.kind != OP_CALL ? SEVERITY_WARNING : SEVERITY_ERROR;
        finding->kind = "never-runs";
        finding->message = arena_printf(arena, "it needs %s, which %s", condition,
                                        if_empty ? "holds only for empty inputs" : "no size satisfies");
        return;
    }
    for (int i = 0; i < (int)space->unknowns.count && i < MAX_SUSPECTS; i++) {
        AllowedSizes allowed;
        if (confines_alone(space, constraint, i, passing, &allowed) &&
            describe_allowed_sizes(arena, &space->unknowns.items[i], allowed,
                                   node->graph->owner ? "this branch" : "the graph", finding))
            return;
    }
    bool divides = constraint->test.kind == REQUIRE_DIVISIBLE;
    finding->severity = divides ? SEVERITY_NOTE : SEVERITY_WARNING;
    finding->kind = divides ? "divisibility" : "size-condition";
    finding->message = arena_printf(arena, "it needs %s", condition);
}

void explain_constraint(Arena *arena, const InputSpace *space, const Constraint *constraint, Finding *finding)
{
    Arena *scratch = arena_create(arena);
    const char *condition = print_test(scratch, space->analysis->dims, &constraint->test);
    Test opposite = constraint->test;
    opposite.negated = !opposite.negated;
    const Clause *fails = clause_add(scratch, opposite, constraint->guard);
    Sizes failing = find_sizes(scratch, space, constraint->node, fails, false);
    if (failing) {
        explain_failure(arena, scratch, space, constraint, condition, finding);
    } else {
        failing = find_sizes(scratch, space, constraint->node, fails, true);
        finding->severity = SEVERITY_NOTE;
        finding->kind = failing ? "empty-input" : "unproved";
        finding->message = failing ? "it fails only on empty inputs"
                                   : arena_printf(arena, "it needs %s; no sizes were found that break that", condition);
    }
    finding->failing = failing ? sizes_print(arena, space, failing) : NULL;
    arena_destroy(scratch);
}

const Node *explain_unknown(Arena *arena, const InputSpace *space, int unknown, Finding *finding)
{
    Arena *scratch = arena_create(arena);
    Constraints own = {0};
    for (size_t i = 0; i < space->conditions.constraints.count; i++) {
        const Constraint *constraint = &space->conditions.constraints.items[i];
        if (!constraint->guard && sole_unknown(space, &constraint->test) == unknown)
            VECTOR_PUSH(scratch, &own, constraint);
    }
    Sizes sizes = own.count ? find_sizes(scratch, space, NULL, NULL, false) : NULL;
    const Constraint *objection = NULL;
    if (sizes &&
        describe_allowed_sizes(arena, &space->unknowns.items[unknown],
                               scan_allowed_sizes(space, unknown, sizes[unknown], &own), "the graph", finding)) {
        objection = first_objection(space, unknown, ++sizes[unknown], &own);
        finding->failing = sizes_print(arena, space, sizes);
    }
    arena_destroy(scratch);
    return objection ? objection->node : NULL;
}
