/* Random dims and facts, held against plain arithmetic at every point of a small grid that satisfies the facts.
 * An argument sets the number of rounds. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "dim/dim.h"
#include "tests/support/testing.h"

enum {
    SYMBOLS = 3,
    SIDE = 8, /* values of each symbol */
    POINTS = SIDE * SIDE * SIDE,
    STEPS = 28,
    LARGEST_VALUE = 1000000,
};

static const int64_t grid[SYMBOLS][SIDE] = {
    {0, 1, 2, 3, 4, 6, 8, 13}, {0, 1, 2, 3, 4, 5, 12, 16}, {-5, -2, -1, 0, 1, 2, 3, 8}};
static long rounds = 400;

/* A dim, and what plain arithmetic says it is at each point. */
typedef struct Expression {
    Dim dim;
    int64_t values[POINTS];
} Expression;

typedef struct Round {
    Arena *arena;
    DimStore *store;
    Random random;
    long seed;
    bool live[POINTS]; /* the facts and the operations' preconditions hold there */
    Expression items[SYMBOLS + 3 * STEPS];
    int count;
    int questions, answers; /* of order; "unknown" is never wrong, and is no answer */
} Round;

typedef enum Operation {
    ADD,
    SUB,
    MUL,
    FLOOR_DIV,
    TRUNC_DIV,
    FLOOR_MOD,
    MINIMUM,
    MAXIMUM,
    BROADCAST,
    OPERATION_COUNT
} Operation;

static Dim (*const operations[])(DimStore *, Dim, Dim) = {dim_add,       dim_sub, dim_mul, dim_floor_div, dim_trunc_div,
                                                          dim_floor_mod, dim_min, dim_max, dim_broadcast};

/* False where the operation is not defined, or its result is so large that a later one might overflow. */
static bool calculate(Operation operation, int64_t a, int64_t b, int64_t *result)
{
    int64_t floored = b ? (int64_t)floor((double)a / (double)b) : 0;
    const int64_t results[OPERATION_COUNT] = {
        [ADD] = a + b,
        [SUB] = a - b,
        [MUL] = a * b,
        [FLOOR_DIV] = floored,
        [TRUNC_DIV] = b ? a / b : 0,
        [FLOOR_MOD] = a - b * floored,
        [MINIMUM] = a < b ? a : b,
        [MAXIMUM] = a > b ? a : b,
        [BROADCAST] = a == 1 ? b : a,
    };
    bool is_small = llabs(results[operation]) < LARGEST_VALUE;
    *result = is_small ? results[operation] : 0;
    if (operation == BROADCAST)
        return a == b || a == 1 || b == 1;
    bool divides = operation == FLOOR_DIV || operation == TRUNC_DIV || operation == FLOOR_MOD;
    return is_small && !(divides && b == 0);
}

static void insist(const Round *round, bool holds, const char *claim, Dim a, Dim b, int point)
{
    if (holds)
        return;
    Text text = {.arena = round->arena};
    dim_print(&text, round->store, a);
    text_append(&text, " and ");
    dim_print(&text, round->store, b);
    fail_msg("seed %ld: %s is wrong for %s at x=%" PRId64 " y=%" PRId64 " z=%" PRId64, round->seed, claim,
             text_string(&text), round->items[0].values[point], round->items[1].values[point],
             round->items[2].values[point]);
}

static const Expression *pick(Round *round)
{
    return &round->items[random_between(&round->random, 0, round->count - 1)];
}

static const Expression *pick_or_make_constant(Round *round)
{
    if (random_between(&round->random, 0, 1))
        return pick(round);
    Expression *constant = ARENA_NEW(round->arena, Expression);
    constant->dim = dim_constant(random_between(&round->random, -1, 4));
    for (int point = 0; point < POINTS; point++)
        constant->values[point] = constant->dim.offset;
    return constant;
}

static void add_expression(Round *round)
{
    Operation operation = (Operation)random_between(&round->random, 0, OPERATION_COUNT - 1);
    const Expression *a = pick(round), *b = pick_or_make_constant(round);
    Expression *made = &round->items[round->count];
    bool defined[POINTS], anywhere = false;
    for (int point = 0; point < POINTS; point++) {
        defined[point] = calculate(operation, a->values[point], b->values[point], &made->values[point]);
        anywhere |= defined[point] && round->live[point];
    }
    if (!anywhere)
        return;
    for (int point = 0; point < POINTS; point++)
        round->live[point] &= defined[point];
    made->dim = operations[operation](round->store, a->dim, b->dim);
    round->count++;
}

typedef enum Relation {
    AT_MOST,
    AT_LEAST,
    EQUAL
} Relation;

static void add_fact(Round *round)
{
    const Expression *a = pick(round), *b = pick_or_make_constant(round);
    Relation relation = (Relation)random_between(&round->random, AT_MOST, EQUAL);
    const Expression *low = relation == AT_LEAST ? b : a;
    const Expression *high = relation == AT_LEAST ? a : b;
    bool live[POINTS], anywhere = false;
    for (int point = 0; point < POINTS; point++) {
        int64_t margin = high->values[point] - low->values[point];
        live[point] = round->live[point] && (relation == EQUAL ? margin == 0 : margin >= 0);
        anywhere |= live[point];
    }
    if (!anywhere)
        return;
    memcpy(round->live, live, sizeof live);
    if (relation == EQUAL)
        dim_assume_equal(round->store, low->dim, high->dim);
    else
        dim_assume_less_equal(round->store, low->dim, high->dim);
}

static bool agrees(Truth claimed, bool actual)
{
    return claimed == TRUTH_UNKNOWN || (claimed == TRUTH_YES) == actual;
}

static void check_claims(Round *round, const Expression *a)
{
    const Expression *b = pick_or_make_constant(round), *given = pick(round);
    DimStore *store = round->store;
    int64_t value = random_between(&round->random, 0, 1);
    Dim simplified = dim_simplify(store, a->dim), quotient;
    Bounds range = dim_bounds(store, a->dim);
    Truth equal = dim_equal(store, a->dim, b->dim), ordered = dim_less_equal(store, a->dim, b->dim);
    bool follows = dim_equal_given(store, given->dim, value, a->dim, b->dim);
    bool divides = dim_exact_div(store, a->dim, b->dim, &quotient);
    round->questions++;
    round->answers += ordered != TRUTH_UNKNOWN;

    int64_t *symbols = ARENA_ARRAY(round->arena, int64_t, dim_symbol_count(store));
    for (int point = 0; point < POINTS; point++) {
        if (!round->live[point])
            continue;
        for (int i = 0; i < dim_symbol_count(store); i++)
            symbols[i] = i < SYMBOLS ? round->items[i].values[point] : DIM_UNBOUND;
        int64_t x = a->values[point], y = b->values[point], result;
        insist(round, !dim_evaluate(store, simplified, symbols, &result) || result == x, "the value", a->dim,
               simplified, point);
        insist(round, range.low <= x && x <= range.high, "a bound", a->dim, simplified, point);
        insist(round, agrees(equal, x == y), "equality", a->dim, b->dim, point);
        insist(round, agrees(ordered, x <= y), "order", a->dim, b->dim, point);
        insist(round, !follows || given->values[point] != value || x == y, "a supposition", a->dim, given->dim, point);
        insist(round, !divides || !dim_evaluate(store, quotient, symbols, &result) || result * y == x, "the quotient",
               a->dim, b->dim, point);
    }
}

static void take_steps(Round *round)
{
    for (int step = 0; step < STEPS / 2; step++) {
        if (random_between(&round->random, 0, 5))
            add_expression(round);
        else
            add_fact(round);
        check_claims(round, &round->items[round->count - 1]);
        check_claims(round, pick(round));
    }
}

static const Round *play(Arena *arena, long seed)
{
    static const char *const names[SYMBOLS] = {"x", "y", NULL};
    Round *round = ARENA_NEW(arena, Round);
    *round = (Round){arena, dim_store_create(arena), {(uint64_t)seed}, seed, .count = SYMBOLS};
    for (int i = 0, period = 1; i < SYMBOLS; i++, period *= SIDE) {
        Bounds declared = {grid[i][0] < 0 ? INT64_MIN : 0, seed % 2 ? INT64_MAX : INT32_MAX};
        round->items[i].dim = dim_symbol(round->store, names[i], declared);
        for (int point = 0; point < POINTS; point++)
            round->items[i].values[point] = grid[i][point / period % SIDE];
    }
    memset(round->live, true, sizeof round->live);
    take_steps(round);

    bool outer_live[POINTS];
    int outer_count = round->count;
    memcpy(outer_live, round->live, sizeof outer_live);
    dim_scope_enter(round->store);
    take_steps(round);
    dim_scope_leave(round->store);
    memcpy(round->live, outer_live, sizeof outer_live);
    round->count = outer_count;
    take_steps(round);
    return round;
}

static void every_claim_holds_at_every_point(void **state)
{
    long questions = 0;
    long answers = 0;
    for (long seed = 0; seed < rounds; seed++) {
        const Round *round = play(*state, seed);
        questions += round->questions;
        answers += round->answers;
        arena_clear(*state);
    }
    assert_in_range(answers, questions / 4, questions);
}

int main(int count, char **arguments)
{
    if (count > 1)
        rounds = strtol(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {ARENA_TEST(every_claim_holds_at_every_point)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
