/* Symbolic dims by example: how they simplify and print, and what follows from facts. */
#include "base/limits.h"
#include "dim/dim.h"
#include "tests/support/testing.h"

typedef struct Fixture {
    Arena *arena;
    DimStore *store;
    Dim b, s, t, p;
} Fixture;

static Dim size(const Fixture *f, const char *name)
{
    return dim_symbol(f->store, name, (Bounds){0, INT32_MAX});
}

static Fixture set_up(void **state)
{
    Fixture f = {*state, dim_store_create(*state)};
    f.b = size(&f, "B");
    f.s = size(&f, "S");
    f.t = size(&f, "T");
    f.p = size(&f, "P");
    return f;
}

static const char *spell(const Fixture *f, Dim dim)
{
    Text text = {.arena = f->arena};
    dim_print(&text, f->store, dim_simplify(f->store, dim));
    return text_string(&text);
}

/* These use the fixture |f| of the test. */
#define K dim_constant
#define ADD(a, b) dim_add(f.store, a, b)
#define SUB(a, b) dim_sub(f.store, a, b)
#define MUL(a, b) dim_mul(f.store, a, b)
#define DIV(a, b) dim_floor_div(f.store, a, b)
#define MOD(a, b) dim_floor_mod(f.store, a, b)
#define MIN(a, b) dim_min(f.store, a, b)
#define MAX(a, b) dim_max(f.store, a, b)
#define BROADCAST(a, b) dim_broadcast(f.store, a, b)
#define assert_spelled(dim, expected) assert_string_equal(spell(&f, dim), expected)

static void polynomials_are_canonical(void **state)
{
    Fixture f = set_up(state);
    assert_true(dim_identical(MUL(ADD(f.s, f.p), f.b), ADD(MUL(f.p, f.b), MUL(f.b, f.s))));
    assert_spelled(MUL(ADD(f.s, K(1)), SUB(f.s, K(1))), "S*S-1");
    assert_spelled(SUB(ADD(f.s, f.t), f.s), "T");
    assert_spelled(SUB(K(3), MUL(K(2), f.s)), "3-2*S");
    assert_int_equal(dim_equal(f.store, MUL(K(2), f.s), K(1)), TRUTH_NO);
    assert_int_equal(dim_equal(f.store, f.s, f.t), TRUTH_UNKNOWN);
}

static void constants_need_no_store(void **state)
{
    (void)state;
    assert_true(dim_is(dim_floor_div(NULL, K(-7), K(2)), -4));
    assert_true(dim_is(dim_trunc_div(NULL, K(-7), K(2)), -3));
    assert_true(dim_is(dim_floor_mod(NULL, K(7), K(-2)), -1));
    assert_true(dim_is(dim_broadcast(NULL, K(1), K(0)), 0));
    assert_int_equal(dim_less_equal(NULL, K(INT64_MIN), K(INT64_MAX)), TRUTH_YES);
}

static void division_is_canonical(void **state)
{
    Fixture f = set_up(state);
    assert_spelled(DIV(ADD(MUL(K(8), f.s), K(5)), K(4)), "2*S+1");
    assert_spelled(DIV(ADD(DIV(ADD(f.s, K(1)), K(2)), K(1)), K(2)), "(S+3)//4");
    assert_spelled(DIV(MUL(K(6), f.s), K(4)), "(3*S)//2");
    assert_spelled(DIV(MUL(f.b, f.s), MUL(f.b, f.t)), "S//T");
    assert_spelled(ADD(f.s, MOD(SUB(K(7), MOD(f.s, K(7))), K(7))), "7*((S+6)//7)");
    assert_spelled(ADD(DIV(f.s, K(4)), MOD(DIV(f.s, K(4)), K(2))), "2*((S+4)//8)");
    assert_spelled(ADD(DIV(f.s, K(2)), DIV(ADD(f.s, K(1)), K(2))), "S");
    Bounds remainder = dim_bounds(f.store, MOD(f.s, K(7)));
    assert_true(remainder.low == 0 && remainder.high == 6);
    assert_int_equal(dim_equal(f.store, dim_trunc_div(f.store, SUB(f.s, K(3)), K(2)), DIV(SUB(f.s, K(3)), K(2))),
                     TRUTH_UNKNOWN);
}

static void choices_are_decided_by_looking_inside(void **state)
{
    Fixture f = set_up(state);
    Dim clamped = MIN(f.s, K(512));
    assert_int_equal(dim_less_equal(f.store, clamped, f.s), TRUTH_YES);
    assert_spelled(MIN(clamped, f.s), "min(S,512)");
    assert_spelled(MIN(clamped, K(256)), "min(S,256)");
    assert_spelled(MAX(clamped, f.s), "S");
    assert_int_equal(dim_equal(f.store, SUB(f.s, MIN(f.s, K(3))), MAX(SUB(f.s, K(3)), K(0))), TRUTH_YES);
}

static void broadcasting_is_not_equality(void **state)
{
    Fixture f = set_up(state);
    assert_spelled(BROADCAST(MIN(f.s, K(512)), f.s), "S");
    assert_spelled(BROADCAST(f.s, MUL(K(2), f.t)), "2*T");
    assert_spelled(BROADCAST(f.t, BROADCAST(f.s, f.t)), "broadcast(S,T)");
    assert_true(dim_identical(BROADCAST(f.b, BROADCAST(f.t, f.s)), BROADCAST(BROADCAST(f.s, f.b), f.t)));
    assert_int_equal(dim_less_equal(f.store, f.s, BROADCAST(f.s, f.t)), TRUTH_UNKNOWN);
}

static void equalities_replace_the_whole_by_its_parts(void **state)
{
    Fixture f = set_up(state);
    Dim made = dim_symbol(f.store, NULL, (Bounds){0, INT32_MAX});
    dim_assume_equal(f.store, f.t, ADD(f.p, f.s));
    dim_assume_equal(f.store, MUL(K(4), made), f.b);
    assert_spelled(f.t, "S+P");
    assert_spelled(made, "B//4");
    assert_spelled(MUL(K(12), made), "3*B");
}

static void a_factor_cancels_only_when_it_is_not_zero(void **state)
{
    Fixture f = set_up(state);
    dim_assume_equal(f.store, MUL(f.b, f.s), MUL(f.b, f.t));
    assert_int_equal(dim_equal(f.store, f.s, f.t), TRUTH_UNKNOWN);
    dim_assume_less_equal(f.store, K(1), MUL(f.b, f.p));
    assert_int_equal(dim_bounds(f.store, f.b).low, 1);
    dim_assume_equal(f.store, MUL(f.b, f.s), MUL(f.b, f.t));
    assert_spelled(f.t, "S");
}

static void facts_end_with_their_scope(void **state)
{
    Fixture f = set_up(state);
    uint64_t version = dim_facts_version(f.store);
    Dim half = DIV(f.s, K(2));
    dim_scope_enter(f.store);
    Dim inner = size(&f, "inner");
    assert_int_equal(dim_depth(ADD(inner, f.s)), 1);
    dim_assume_equal(f.store, f.s, K(9));
    assert_spelled(half, "4");
    assert_int_not_equal(dim_facts_version(f.store), version);
    dim_scope_leave(f.store);
    assert_spelled(half, "S//2");
    dim_assume_equal(f.store, f.s, K(-1));
    assert_int_equal(dim_facts_version(f.store), version);
}

static void suppositions_take_each_case(void **state)
{
    Fixture f = set_up(state);
    Dim count = MUL(MUL(f.b, f.s), K(768));
    assert_true(dim_equal_given(f.store, MUL(f.b, f.s), 0, count, K(0)));
    assert_true(dim_equal_given(f.store, ADD(f.p, f.s), 0, count, K(0)));
    assert_true(dim_equal_given(f.store, MUL(f.b, ADD(f.p, f.s)), 0, count, K(0)));
    assert_true(dim_equal_given(f.store, BROADCAST(f.b, f.s), 0, count, K(0)));
    assert_true(dim_equal_given(f.store, ADD(f.t, K(1)), 0, f.b, K(7)));
    assert_false(dim_equal_given(f.store, MUL(f.b, f.t), 0, count, K(0)));
    assert_false(dim_equal_given(f.store, DIV(f.s, K(2)), 0, count, K(0)));
    assert_spelled(f.s, "S");
}

static void past_the_limits_nothing_is_known(void **state)
{
    Fixture f = set_up(state);
    Dim overflowed = ADD(K(INT64_MAX), K(1));
    assert_false(dim_is_constant(overflowed));
    assert_true(dim_identical(overflowed, ADD(K(INT64_MAX), K(1))));
    assert_int_equal(dim_less_equal(f.store, K(0), overflowed), TRUTH_UNKNOWN);

    Dim wide = K(0), deep = f.s;
    SymbolId symbols[2];
    for (int i = 0; i <= MAX_DIM_TERMS; i++)
        wide = ADD(wide, size(&f, NULL));
    assert_int_equal(dim_symbols(wide, symbols, 2), 1);
    for (int i = 0; i <= MAX_DIM_DEPTH; i++)
        deep = DIV(MUL(deep, K(3)), K(2));
    assert_int_equal(dim_symbols(deep, symbols, 2), 1);
    assert_false(dim_identical(dim_of_symbol(f.store, symbols[0]), f.s));
}

static void long_chains_of_replacements_stay_shallow(void **state)
{
    enum {
        LENGTH = 30000
    };
    Fixture f = set_up(state);
    Dim *chain = ARENA_ARRAY(f.arena, Dim, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        chain[i] = size(&f, NULL);
    for (int i = LENGTH - 1; i > 0; i--)
        dim_assume_equal(f.store, chain[i], chain[i - 1]);
    assert_int_equal(dim_equal(f.store, chain[9], chain[0]), TRUTH_YES);
    assert_int_not_equal(dim_equal(f.store, chain[LENGTH - 1], chain[0]), TRUTH_NO);
}

static void different_dims_print_differently(void **state)
{
    Fixture f = set_up(state);
    Dim named_like_a_sum = size(&f, "S+P");
    assert_spelled(named_like_a_sum, "S+P");
    assert_spelled(ADD(f.s, f.p), "S+P+0");
    assert_spelled(MUL(named_like_a_sum, K(2)), "2*{S+P}");
    assert_spelled(size(&f, "S"), "S_5");
    assert_spelled(size(&f, "3"), "{3}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(polynomials_are_canonical),
        ARENA_TEST(constants_need_no_store),
        ARENA_TEST(division_is_canonical),
        ARENA_TEST(choices_are_decided_by_looking_inside),
        ARENA_TEST(broadcasting_is_not_equality),
        ARENA_TEST(equalities_replace_the_whole_by_its_parts),
        ARENA_TEST(a_factor_cancels_only_when_it_is_not_zero),
        ARENA_TEST(facts_end_with_their_scope),
        ARENA_TEST(suppositions_take_each_case),
        ARENA_TEST(past_the_limits_nothing_is_known),
        ARENA_TEST(long_chains_of_replacements_stay_shallow),
        ARENA_TEST(different_dims_print_differently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
