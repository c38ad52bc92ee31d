/* Verification of models whose operators it cannot run, or that draw random numbers. */
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

static void stands_in_for_unknown_operators(void **state)
{
    const char *first = "(x: f32[N,4]) -> (y) i = Identity(x) m = com.example.Mystery<level=1>(i) y = Neg(m)";
    VerifyResult result =
        expect(*state, VERDICT_PARTIAL, first, "(x: f32[N,4]) -> (y) k = com.example.Mystery<level=1>(x) y = Neg(k)");
    assert_string_equal(result.stand_ins.items[0], "com.example.Mystery");
    result = expect(*state, VERDICT_DIFFERENT, first,
                    "(x: f32[N,4]) -> (y) a = Abs(x) m = com.example.Mystery<level=1>(a) y = Neg(m)");
    assert_contains(result.difference.detail, "its input 0 differs");
    expect(*state, VERDICT_DIFFERENT, first, "(x: f32[N,4]) -> (y) m = com.example.Mystery<level=2>(x) y = Neg(m)");
    expect(*state, VERDICT_DIFFERENT, first, "(x: f32[N,4]) -> (y) m = com.example.Mystery<level=1>(x) y = Abs(m)");
    expect(*state, VERDICT_UNVERIFIED, first, "(x: f32[N,4]) -> (y) y = com.example.Fused(x)");
    expect(*state, VERDICT_UNVERIFIED, first,
           "(x: f32[N,4]) -> (y) m = com.example.Mystery<level=1, mode=0>(x) y = Neg(m)");
}

static void shapes_stand_ins_as_their_readers_need(void **state)
{
    static const char *const readers[] = {
        "y = Add(m, f32[6]{1,2,3,4,5,6})",
        "t = Tanh(m) y = MatMul(t, f32[3,1]{1,2,3})",
        "y = Transpose<perm=[2,0,1]>(m)",
        "y = Reshape(m, [0,2,3])",
        "r = Reshape(m, [0,-1,2]) e = Unsqueeze(x, [1]) c = Concat<axis=1>(e, e, e) y = Concat<axis=2>(r, c)",
        "y, z = Split<axis=1>(m, [2,5])",
        "y = Where(m, x, x)",
        "b = Add(m, f32[3]{1,2,3}) k = com.example.Other(b) y = Add(k, f32[5]{1,2,3,4,5})",
        "y = If<then_branch=() -> (p) { p = Add(m, f32[3]{1,2,3}) }, else_branch=() -> (q) { q = Neg(m) }>(true)",
    };
    const char *format = "(x: f32[N,4]) -> (y) a = %s m = com.example.Mystery(a) %s";
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        const char *first = arena_printf(*state, format, "Add(x, x)", readers[i]);
        const char *second = arena_printf(*state, format, "Mul(x, 2.0)", readers[i]);
        VerifyResult result = expect_with(*state, VERDICT_PARTIAL, first, second, after_exact_rules);
        if (!result.backends.items[0].compared_outputs)
            fail_msg("%s\n%s", readers[i], result.reason);
        expect(*state, VERDICT_PARTIAL, first, second);
    }
    const char *first = arena_printf(*state, format, "Neg(x)", "y = Add(m, f32[3]{1,2,3})");
    const char *second = arena_printf(*state, format, "Neg(x)", "y = Sub(m, f32[3]{1,2,3})");
    expect_with(*state, VERDICT_DIFFERENT, first, second, after_exact_rules);
    assert_contains(expect(*state, VERDICT_UNVERIFIED, first, second).reason, "shapes of stand-ins were guessed");
}

/* Nothing is learned from a reader in a loop. */
static void compares_up_to_a_stand_in_of_the_wrong_shape(void **state)
{
    const char *format =
        "(x: f32[N,4]) -> (y) a = %s m = com.example.Spectrum(a) "
        "y = Loop<body=(i: i64[], go: bool[], v: f32[N,4]) -> (go, w) { w = Add(m, f32[3]{1,2,3}) }>(2, true, x)";
    const char *first = arena_printf(*state, format, "Add(x, x)");
    VerifyResult result =
        expect_with(*state, VERDICT_PARTIAL, first, arena_printf(*state, format, "Mul(x, 2.0)"), after_exact_rules);
    assert_int_equal(result.reason_lines.count, 3);
    assert_contains(result.reason_lines.items[1], "only until the first failed, at Add 'w'");
    assert_contains(result.reason_lines.items[2], "declare the type and shape of 'm'");
    expect_with(*state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Mul(x, x)"), after_exact_rules);
    assert_contains(expect(*state, VERDICT_UNVERIFIED, first, first).reason, "the stand-in for com.example.Spectrum");
}

static void a_stand_in_may_change_places_with_a_movement(void **state)
{
    const char *expands = "(x: f32[1,4]) -> (y) e = Expand(x, [2,4]) s = Cast<to=string>(e) y = Cast<to=f32>(s)";
    expect_with(*state, VERDICT_PARTIAL, expands,
                "(x: f32[1,4]) -> (y) c = Cast<to=string>(x) s = Expand(c, [2,4]) y = Cast<to=f32>(s)",
                after_exact_rules);
    expect(*state, VERDICT_DIFFERENT, expands,
           "(x: f32[1,4]) -> (y) n = Neg(x) c = Cast<to=string>(n) s = Expand(c, [2,4]) y = Cast<to=f32>(s)");
    expect_with(*state, VERDICT_PARTIAL,
                "(x: f32[3,3]) -> (y) s = Cast<to=string>(x) t = Transpose(s) y = Cast<to=f32>(t)",
                "(x: f32[3,3]) -> (y) s = Cast<to=string>(x) c = Cast<to=f32>(s) y = Transpose(c)", after_exact_rules);
}

#define FROM_X "(x: f32[N]) -> "

static void random_nodes_draw_alike_in_both_models(void **state)
{
    const char *twice = FROM_X "(y) a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, b)";
    expect(*state, VERDICT_VERIFIED, twice, FROM_X "(y) b = RandomNormalLike(x) a = RandomNormalLike(x) y = Sub(a, b)");
    expect(*state, VERDICT_VERIFIED, twice, FROM_X "(y) c = RandomNormalLike(x) d = RandomNormalLike(x) y = Sub(c, d)");
    expect(*state, VERDICT_DIFFERENT, twice, FROM_X "(y) a = RandomNormalLike(x) y = Sub(a, a)");
    expect(*state, VERDICT_DIFFERENT, twice,
           FROM_X "(y) a = RandomNormalLike<seed=1.0>(x) b = RandomNormalLike(x) y = Sub(a, b)");
    expect(*state, VERDICT_VERIFIED,
           FROM_X "(y, z) unread = RandomUniformLike(x) a = RandomUniformLike(x) b = RandomUniformLike(x) "
                  "y = Mul(1.0, b) z = Identity(a)",
           FROM_X "(y, z) y = RandomUniformLike(x) z = RandomUniformLike(x)");
    expect(*state, VERDICT_VERIFIED,
           FROM_X "(y) y = If<then_branch=() -> (a) { a = RandomNormalLike(x) }, "
                  "else_branch=() -> (b) { b = RandomNormalLike(x) }>(false)",
           FROM_X "(y) y = RandomNormalLike(x)");
    const char *training = FROM_X "(y) i = Identity(x) y = Dropout(i, 0.5, true)";
    expect(*state, VERDICT_VERIFIED, training, FROM_X "(y) y = Dropout(x, 0.5, true)");
    expect(*state, VERDICT_DIFFERENT, training, FROM_X "(y) y = Dropout(x, 0.25, true)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(stands_in_for_unknown_operators),
        ARENA_TEST(shapes_stand_ins_as_their_readers_need),
        ARENA_TEST(compares_up_to_a_stand_in_of_the_wrong_shape),
        ARENA_TEST(a_stand_in_may_change_places_with_a_movement),
        ARENA_TEST(random_nodes_draw_alike_in_both_models),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
