/* Backtracking over the unknowns in turn. A constraint is tested at the level of its last unknown, and a level that
 * runs out of values jumps back to the latest level that had a part in the failures. */
#include "inputs/solver.h"

#include <math.h>

enum {
    MAX_TESTS = 150000, /* in one search */
    ROOT_TRIES = 3,     /* a computed root and its neighbours */
    ECHO_TRIES = 16,    /* sizes of earlier levels */
    ROOT_BASELINE = 1 << 16,
    QUICK_TESTS = 2000,
    QUICK_SWEEP = 64,
};

/* How many sizes are tried one by one on each side of the wish. A wide search finds a large minimum or multiple. When
 * it gets lost among several unknowns, a narrow one gets round to the combinations of small sizes. */
static const int sweeps[] = {1024, 4, 32};

/* Bit n stands for every level that is n modulo 64, which at worst shortens a jump. */
typedef uint64_t LevelSet;

typedef struct Check {
    const Test *test;
    const Clause *guard;
    LevelSet levels;
} Check;

typedef struct Level {
    int unknown;
    bool fixed;
    int64_t wished;
    VECTOR(Check) checks;
    int step;
    LevelSet conflicts;
    const Check *obstacle; /* the last that failed in the upward sweep */
    bool has_root;
    int64_t root;
} Level;

typedef struct Solver {
    Arena *arena;
    const InputSpace *space;
    bool distinct, may_empty;
    Level *levels;
    int *level_of_unknown;
    int count;
    int sweep;
    int64_t tests_left;
} Solver;

static LevelSet level_bit(int level)
{
    return (LevelSet)1 << (level % 64);
}

static int64_t *level_value(const Solver *solver, int level)
{
    return &solver->space->symbols[solver->space->unknowns.items[solver->levels[level].unknown].symbol];
}

/* False when the test has a symbol that is no unknown. */
static bool note_levels(const Solver *solver, const Test *test, LevelSet *levels, int *last)
{
    for (int side = 0; side < 2; side++) {
        int unknowns[MAX_DIM_UNKNOWNS];
        int count = space_unknowns_in(solver->space, side ? test->b : test->a, unknowns);
        if (count < 0)
            return false;
        for (int i = 0; i < count; i++) {
            int level = solver->level_of_unknown[unknowns[i]];
            *levels |= level_bit(level);
            *last = level > *last ? level : *last;
        }
    }
    return true;
}

static bool add_check(Solver *solver, const Test *test, const Clause *guard)
{
    Check check = {test, guard};
    int last = -1;
    bool usable = note_levels(solver, test, &check.levels, &last);
    for (; guard && usable; guard = guard->rest)
        usable = note_levels(solver, &guard->test, &check.levels, &last);
    if (usable && last >= 0)
        VECTOR_PUSH(solver->arena, &solver->levels[last].checks, check);
    return usable && last >= 0;
}

/* Fixed unknowns come first, so that no search hangs on them, and then the elements, which choose branches. */
typedef enum Tier {
    TIER_FIXED,
    TIER_ELEMENTS,
    TIER_DIMS,
    TIERS
} Tier;

static Tier tier_of(const Unknown *unknown, bool is_fixed)
{
    if (is_fixed)
        return TIER_FIXED;
    return unknown->is_element ? TIER_ELEMENTS : TIER_DIMS;
}

static void order_levels(Solver *solver, const Wish *wish)
{
    int level = 0;
    for (Tier tier = 0; tier < TIERS; tier++) {
        for (int i = 0; i < solver->count; i++) {
            const Unknown *unknown = &solver->space->unknowns.items[i];
            bool fixed = unknown->is_given || i == wish->held;
            if (tier_of(unknown, fixed) != tier)
                continue;
            int64_t wished = unknown->is_given ? unknown->given : wish->sizes[i];
            if (wished > unknown->range.high && !unknown->is_given)
                wished = unknown->range.high;
            solver->level_of_unknown[i] = level;
            solver->levels[level++] = (Level){.unknown = i, .fixed = fixed, .wished = wished};
        }
    }
}

static bool is_taken(const Solver *solver, int level, int64_t value)
{
    for (int i = level - 1; i >= 0 && i >= level - ECHO_TRIES; i--)
        if (*level_value(solver, i) == value)
            return true;
    return false;
}

static double gap_at(const Solver *solver, int level, const Test *test, int64_t value)
{
    *level_value(solver, level) = value;
    return (double)space_evaluate(solver->space, test->a, 0) - (double)space_evaluate(solver->space, test->b, 0);
}

/* Where the two sides of a test meet, if they are about linear in the level's unknown. */
static bool find_linear_root(const Solver *solver, int level, const Test *test, int64_t *root)
{
    double near = gap_at(solver, level, test, 0);
    double far = gap_at(solver, level, test, ROOT_BASELINE);
    double crossing = near == far ? INFINITY : near * ROOT_BASELINE / (near - far);
    if (fabs(crossing) > 0x1p53)
        return false;
    *root = llround(crossing);
    return true;
}

static bool holds_at(const Solver *solver, int level, const Test *test, int64_t value)
{
    *level_value(solver, level) = value;
    return test_evaluate(solver->space->analysis->dims, test, solver->space->symbols) == TRUTH_YES;
}

/* Whether the test holds, or its sides have changed places since they were |gap| apart. */
static bool has_turned(const Solver *solver, int level, const Test *test, double gap, int64_t value)
{
    return holds_at(solver, level, test, value) || gap_at(solver, level, test, value) * gap < 0;
}

/* The same by bisection above the wish, for sides that grow in steps or curves, as size // 4096 does. */
static bool find_turning_point(const Solver *solver, int level, const Test *test, int64_t *root)
{
    int64_t low = solver->levels[level].wished;
    int64_t high = MAX_CHOSEN_SIZE;
    double gap = gap_at(solver, level, test, low);
    if (low < 0 || low >= high || !has_turned(solver, level, test, gap, high))
        return false;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        if (has_turned(solver, level, test, gap, middle))
            high = middle;
        else
            low = middle;
    }
    *root = high;
    return true;
}

/* A value at or next to which the level's obstacle may give way. Narrow searches come here too often to bisect. */
static bool find_root(const Solver *solver, int level, int64_t *root)
{
    const Check *obstacle = solver->levels[level].obstacle;
    if (!obstacle)
        return false;
    const Test *test = obstacle->test;
    bool found = find_linear_root(solver, level, test, root);
    if (solver->sweep < QUICK_SWEEP || test->kind > REQUIRE_LESS_EQUAL)
        return found;
    for (int step = -1; found && step <= 1; step++)
        if (*root + step > 0 && holds_at(solver, level, test, *root + step))
            return true;
    return find_turning_point(solver, level, test, root) || found;
}

/* The values of a level, best first: the wish, larger ones, roots, those of other unknowns, smaller ones. */
static bool candidate_at(const Solver *solver, int level, int step, int64_t *value)
{
    Level *at = &solver->levels[level];
    const Unknown *unknown = &solver->space->unknowns.items[at->unknown];
    int root_step = step - solver->sweep - 1;
    int echo_step = root_step - ROOT_TRIES;
    int down_step = echo_step - ECHO_TRIES;
    *value = at->wished;
    if (step == 0)
        return true;
    if (root_step < 0) {
        if (__builtin_add_overflow(at->wished, step, value) || (solver->distinct && is_taken(solver, level, *value)))
            return false;
    } else if (echo_step < 0) {
        if (root_step == 0)
            at->has_root = find_root(solver, level, &at->root);
        if (!at->has_root)
            return false;
        *value = at->root + (root_step == 2 ? -1 : root_step);
    } else if (down_step < 0) {
        if (echo_step >= level)
            return false;
        *value = *level_value(solver, level - 1 - echo_step);
    } else if (at->wished > down_step) {
        *value = at->wished - 1 - down_step;
    } else {
        return false;
    }
    return *value >= unknown->range.low && *value <= unknown->range.high &&
           (*value != 0 || unknown->is_element || solver->may_empty);
}

static const Check *first_failure(Solver *solver, const Level *level)
{
    const DimStore *dims = solver->space->analysis->dims;
    const int64_t *symbols = solver->space->symbols;
    for (size_t i = 0; i < level->checks.count; i++) {
        const Check *check = &level->checks.items[i];
        solver->tests_left--;
        if (test_evaluate(dims, check->test, symbols) == TRUTH_NO && clause_holds(dims, check->guard, symbols))
            return check;
    }
    return NULL;
}

/* Gives the level its next value that passes. */
static bool advance(Solver *solver, int level)
{
    Level *at = &solver->levels[level];
    int steps = at->fixed ? 1 : 1 + solver->sweep + ROOT_TRIES + ECHO_TRIES + solver->sweep;
    while (at->step < steps && solver->tests_left > 0) {
        int64_t value;
        if (!candidate_at(solver, level, at->step++, &value))
            continue;
        solver->tests_left--;
        *level_value(solver, level) = value;
        const Check *failure = first_failure(solver, at);
        if (!failure)
            return true;
        at->conflicts |= failure->levels;
        if (at->step <= 1 + solver->sweep)
            at->obstacle = failure;
    }
    return false;
}

static void restart(Level *level)
{
    level->step = 0;
    level->conflicts = 0;
}

static bool search(Solver *solver)
{
    int level = 0;
    while (level >= 0 && level < solver->count && solver->tests_left > 0) {
        if (advance(solver, level)) {
            level++;
            continue;
        }
        LevelSet conflicts = solver->levels[level].conflicts;
        do {
            restart(&solver->levels[level--]);
        } while (level >= 0 && !(conflicts & level_bit(level)));
        if (level >= 0)
            solver->levels[level].conflicts |= conflicts;
    }
    return level == solver->count;
}

static bool search_in_widths(Solver *solver, bool quick)
{
    int64_t tests =
        (quick ? QUICK_TESTS : MAX_TESTS) + 4 * (solver->count + (int64_t)solver->space->conditions.constraints.count);
    for (size_t i = 0; i < (quick ? 1 : COUNT_OF(sweeps)); i++) {
        solver->sweep = quick ? QUICK_SWEEP : sweeps[i];
        solver->tests_left = tests;
        for (int level = 0; level < solver->count; level++)
            restart(&solver->levels[level]);
        if (search(solver))
            return true;
        if (i == 0 && solver->tests_left > 0)
            return false;
    }
    return false;
}

Sizes solver_solve(Arena *arena, const InputSpace *space, Wish wish)
{
    Arena *scratch = arena_create(arena);
    Solver solver = {scratch, space, wish.distinct, .count = (int)space->unknowns.count};
    solver.may_empty = wish.held >= 0 && wish.sizes[wish.held] == 0;
    solver.levels = ARENA_ARRAY(scratch, Level, solver.count);
    solver.level_of_unknown = ARENA_ARRAY(scratch, int, solver.count);
    order_levels(&solver, &wish);
    bool possible = true;
    for (const Clause *goal = wish.goal; goal; goal = goal->rest)
        possible &= add_check(&solver, &goal->test, NULL);
    for (size_t i = 0; i < space->conditions.constraints.count; i++) {
        const Constraint *constraint = &space->conditions.constraints.items[i];
        bool is_ignored = wish.ignores_reshapes && constraint->node->op.kind == OP_RESHAPE;
        if (!is_ignored && (!wish.before || constraint->node->id < wish.before->id))
            add_check(&solver, &constraint->test, constraint->guard);
    }
    Sizes sizes = NULL;
    if (possible && search_in_widths(&solver, wish.quick)) {
        sizes = ARENA_ARRAY(arena, int64_t, solver.count);
        for (int i = 0; i < solver.count; i++)
            sizes[i] = *level_value(&solver, solver.level_of_unknown[i]);
    }
    arena_destroy(scratch);
    return sizes;
}
