/* What verification compares, and which differences it puts down to rounding. */
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

static void compares_interfaces(void **state)
{
    const char *first = "(x: f32[N], unused: f32[1]) -> (y, z) y = Neg(x) z = Abs(x)";
    static const struct {
        const char *second, *detail;
    } cases[] = {
        {"(x: f32[2], unused: f32[1]) -> (y, z) y = Neg(x) z = Abs(x)", "takes input 'x' only as f32[2]"},
        {"(x: f32[N], unused: f32[1]) -> (z, y) y = Neg(x) z = Abs(x)", "output 0 is named 'y', then 'z'"},
        {"(x: f32[N], unused: f32[1]) -> (y) y = Neg(x)", "only the first model has output 'z'"},
        {"(w: f32[N]) -> (y, z) y = Neg(w) z = Abs(w)", "only the second model has input 'w'"},
        {"(x: f32[N]) -> (y, z) y = Neg(x) a = Abs(x) z = Cast<to=f64>(a)", "f32[2], then f64[2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(expect(*state, VERDICT_DIFFERENT, first, cases[i].second).difference.detail, cases[i].detail);
    const char *pruned = "(x: f32[N]) -> (y, z) y = Neg(x) z = Abs(x)";
    assert_contains(expect(*state, VERDICT_VERIFIED, first, pruned).notes.items[0], "'unused'");
    expect_with(*state, VERDICT_DIFFERENT, first, pruned, after_exact_rules);
}

static void holds_exact_rules_to_the_bit_and_names_the_rule(void **state)
{
    const char *first = "(x: f32[N,8]) -> (y) t = Div(x, 3.0) y = Tanh(t)";
    const char *second = "(x: f32[N,8]) -> (y) t = Mul(x, 0.33333334) y = Tanh(t)";
    PassResult passes = {.changes = {&(Change){"t", "use-reciprocal"}, 1}};
    VerifyResult result = expect_with(*state, VERDICT_DIFFERENT, first, second, (VerifyOptions){.passes = &passes});
    assert_string_equal(result.difference.value, "t");
    assert_string_equal(result.difference.rule, "use-reciprocal");
    result = expect_with(*state, VERDICT_VERIFIED, first, second, after_rounding_rules);
    assert_false(result.backends.items[0].identical);
}

static void checks_folded_constants(void **state)
{
    const char *first = "(x: f32[N,2]) -> (y) c = Neg([1.0,2]) y = Add(x, c)";
    expect_with(*state, VERDICT_VERIFIED, first, "(x: f32[N,2]) -> (y) c = f32[2]{-1,-2} y = Add(x, c)",
                after_exact_rules);
    VerifyResult result = expect_with(*state, VERDICT_DIFFERENT, first,
                                      "(x: f32[N,2]) -> (y) c = f32[2]{-1,2} y = Add(x, c)", after_exact_rules);
    assert_string_equal(result.difference.value, "c");
    assert_contains(result.difference.detail, "output 'y' differs");
}

/* The Add is shared, and reads a shared value from before the first difference. */
static void goes_on_after_sharing_ends(void **state)
{
    expect(*state, VERDICT_VERIFIED,
           "(x: f32[N,8]) -> (y) a = Exp(x) b = Tanh(a) c = Div(x, 3.0) d = Add(b, c) y = Neg(d)",
           "(x: f32[N,8]) -> (y) a = Exp(x) b = Tanh(a) c = Mul(x, 0.33333334) d = Add(b, c) y = Neg(d)");
}

static void runs_changed_nodes_that_nothing_reads(void **state)
{
    expect(*state, VERDICT_VERIFIED, "(x: f32[N]) -> (y) y = Neg(x)", "(x: f32[N]) -> (y) d = Abs(x) y = Neg(x)");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N]) -> (y) y = Neg(x)",
           "(x: f32[N]) -> (y) d = Reshape(x, [2]) y = Neg(x)");
}

static void takes_nothing_from_names(void **state)
{
    const char *first = "(x: f32[N,4]) -> (y) t = Neg(x) y = Sin(t)";
    const char *second = "(x: f32[N,4]) -> (y) t = Sin(x) y = Neg(t)";
    expect(*state, VERDICT_VERIFIED, first, second);
    expect_with(*state, VERDICT_DIFFERENT, first, second, after_rounding_rules);
}

static void scales_tolerances_to_the_data(void **state)
{
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N,4]) -> (y) y = Mul(x, 1e-9)",
           "(x: f32[N,4]) -> (y) y = Mul(x, 1.01e-9)");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N,2]) -> (y) y = Add(x, [0.0,-1e30])",
           "(x: f32[N,2]) -> (y) y = Add(x, [0.1,-1e30])");
    expect(*state, VERDICT_VERIFIED, "(x: f16[N,8]) -> (y) a = Mul(x, f16{3}) y = Mul(a, f16{5})",
           "(x: f16[N,8]) -> (y) y = Mul(x, f16{15})");
    expect(*state, VERDICT_DIFFERENT, "(x: f64[N,8]) -> (y) y = Mul(x, f64{1})",
           "(x: f64[N,8]) -> (y) y = Mul(x, f64{1.000001})");
}

static void forgives_cancellation(void **state)
{
    expect(*state, VERDICT_VERIFIED, "(x: f32[N,8]) -> (y) a = Add(x, 1000.0) y = Sub(a, 1000.0)",
           "(x: f32[N,8]) -> (y) y = Identity(x)");
}

/* No value inside has the same name in both. */
static void checks_small_channels_beside_large_ones(void **state)
{
    static const struct {
        const char *header, *first, *right, *wrong;
    } cases[] = {
        {"(u: f16[N,4], v: f16[N,2])", "s = Sigmoid(u) b = Mul(s, f16{640}) p = Sigmoid(v) y = Concat<axis=1>(b, p)",
         "t = Sigmoid(u) d = Mul(t, f16{5}) c = Mul(d, f16{128}) n = Neg(v) r = Sigmoid(n) q = Sub(f16{1}, r) y = "
         "Concat<axis=1>(c, q)",
         "t = Sigmoid(u) c = Mul(t, f16{640}) n = Neg(v) q = Sigmoid(n) y = Concat<axis=1>(c, q)"},
        {"(u: f16[1,4], v: f16[1,2])",
         "a = Add(u, f16{3}) b = Mul(a, f16{640}) p = Sigmoid(v) j = Concat<axis=1>(b, p) y = Transpose(j)",
         "d = Mul(u, f16{640}) c = Add(d, f16{1920}) q = Sigmoid(v) k = Concat<axis=1>(c, q) y = Transpose(k)",
         "d = Add(u, f16{3}) c = Mul(d, f16{640}) q = Tanh(v) k = Concat<axis=1>(c, q) y = Transpose(k)"},
        {"(x: f32[N,2])", "y = MatMul(x, f32[2,2]{3000,0.003,-6000,0.009})",
         "t = MatMul(x, f32[2,2]{1000,0.001,-2000,0.003}) y = Mul(t, 3.0)",
         "y = MatMul(x, f32[2,2]{3000,0.003,-6000,0.00901})"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *header = arena_printf(*state, "%s -> (y)", cases[i].header);
        const char *first = arena_printf(*state, "%s %s", header, cases[i].first);
        expect(*state, VERDICT_VERIFIED, first, arena_printf(*state, "%s %s", header, cases[i].right));
        expect(*state, VERDICT_DIFFERENT, first, arena_printf(*state, "%s %s", header, cases[i].wrong));
    }
}

static void forgives_a_channel_that_is_small_because_it_cancels(void **state)
{
    expect(*state, VERDICT_VERIFIED, "(x: f32[N,2]) -> (y) a = Add(x, [5000.0,5000]) y = Sub(a, [5000.0,0])",
           "(x: f32[N,2]) -> (y) y = Add(x, [0.0,5000])");
}

/* Makes v0 from x by |start|, and then 48 values, each the last times |factor|. */
static const char *chain_of_products(Arena *arena, const char *start, const char *factor)
{
    Text text = {.arena = arena};
    text_printf(&text, "(x: f16[N,8]) -> (v48) %s k = %s", start, factor);
    for (int i = 0; i < 48; i++)
        text_printf(&text, " v%d = Mul(v%d, k)", i + 1, i);
    return text_string(&text);
}

static void caps_what_small_errors_add_up_to(void **state)
{
    const char *start = "v0 = Identity(x)";
    const char *first = chain_of_products(*state, start, "Cast<to=f16>(1.0)");
    VerifyResult result =
        expect(*state, VERDICT_DIFFERENT, first, chain_of_products(*state, start, "Cast<to=f16>(1.009)"));
    assert_contains(result.difference.detail, "small errors add up until output 'v48' differs");
    expect(*state, VERDICT_DIFFERENT, first, chain_of_products(*state, start, "f16{1.009}"));
    result = expect(*state, VERDICT_VERIFIED, first, chain_of_products(*state, start, "f16{1.001}"));
    assert_contains(result.notes.items[0], "past the tolerance");
    assert_true(result.backends.items[0].max_error > 0.04);
}

/* The outputs are past the tolerance by rounding alone, so every value is looked at. */
static void forgives_a_name_that_has_come_to_mean_something_else(void **state)
{
    const char *first = chain_of_products(*state, "t = Mul(x, f16{2}) u = Mul(t, f16{0.25}) v0 = Add(u, x)", "f16{1}");
    const char *right = chain_of_products(*state, "t = Mul(x, f16{0.5}) v0 = Add(t, x)", "f16{1.001}");
    const char *wrong =
        chain_of_products(*state, "t = Mul(x, f16{2.07}) u = Mul(t, f16{0.25}) v0 = Add(u, x)", "f16{1.001}");
    expect(*state, VERDICT_VERIFIED, first, right);
    VerifyResult result = expect(*state, VERDICT_DIFFERENT, first, wrong);
    assert_string_equal(result.difference.value, "t");
}

/* ONNX Runtime aborts on an LSTM without a batch, so it may fold the Reshape before one like this. */
static void compares_only_where_runtimes_run(void **state)
{
    const char *format = "(x: f32[N,2]) -> (y) r = Reshape(x, %s) t = Transpose<perm=[1,0,2]>(r) "
                         "y = %s<hidden_size=1>(t, f32[1,%d,2], f32[1,%d,1])";
    expect(*state, VERDICT_VERIFIED, arena_printf(*state, format, "[0,1,2]", "LSTM", 4, 4),
           arena_printf(*state, format, "[0,1,-1]", "LSTM", 4, 4));
    expect(*state, VERDICT_DIFFERENT, arena_printf(*state, format, "[0,1,2]", "RNN", 1, 1),
           arena_printf(*state, format, "[0,1,-1]", "RNN", 1, 1));
}

static void forgives_an_overflow_in_the_first_model_only(void **state)
{
    const char *overflows = "(x: f16[N,64]) -> (y) a = Mul(x, f16{60000}) b = Mul(a, f16{2}) y = Div(b, f16{1000})";
    const char *finite = "(x: f16[N,64]) -> (y) y = Mul(x, f16{120})";
    expect(*state, VERDICT_VERIFIED, overflows, finite);
    expect(*state, VERDICT_DIFFERENT, finite, overflows);
    expect(*state, VERDICT_DIFFERENT, overflows, "(x: f16[N,64]) -> (y) y = Mul(x, f16{100})");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N,64]) -> (y) r = Relu(x) y = Log(r)",
           "(x: f32[N,64]) -> (y) m = Max(x, 1e-30) y = Log(m)");
    assert_non_null(expect_with(*state, VERDICT_DIFFERENT, finite, overflows, after_rounding_rules).rounding_doubt);
}

/* Its angle is 0 up to an input of 20, which the usual trials happen not to pass. The name t means something
 * else in each model, and so further trials follow. */
static const char *wave(Arena *arena, const char *t, const char *operand, const char *steepness, const char *height)
{
    return arena_printf(arena,
                        "(x: f32[1]) -> (y) t = %s(x) h = Cast<to=f16>(x) rounded = Cast<to=f32>(h) "
                        "d = Sub(%s, 20.0) r = Relu(d) angle = Mul(r, %s) s = Sin(angle) w = Mul(s, %s) "
                        "c = Cos(x) y = Add(w, c)",
                        t, operand, steepness, height);
}

static void forgives_float16_where_the_first_model_is_chaotic(void **state)
{
    const VerifyOptions in_half = {.float_type = DTYPE_F16};
    const char *chaotic = wave(*state, "Exp", "x", "300.0", "1.0");
    VerifyResult result =
        expect_with(*state, VERDICT_VERIFIED, chaotic, wave(*state, "Cos", "rounded", "300.0", "1.0"), in_half);
    assert_true(result.notes.count > 0);
    assert_contains(result.notes.items[0], "rounding the inputs to float16 moves the first model's own");
    expect(*state, VERDICT_DIFFERENT, chaotic, wave(*state, "Cos", "rounded", "300.0", "1.0"));
    expect_with(*state, VERDICT_DIFFERENT, chaotic, wave(*state, "Cos", "rounded", "300.0", "50.0"), in_half);
    expect_with(*state, VERDICT_DIFFERENT, chaotic, wave(*state, "Cos", "rounded", "3e38", "1.0"), in_half);
    expect_with(*state, VERDICT_DIFFERENT, wave(*state, "Exp", "x", "0.1", "1.0"),
                wave(*state, "Cos", "rounded", "0.2", "1.0"), in_half);
}

static void sees_through_flat_outputs(void **state)
{
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N,4]) -> (y) a = Sub(x, 5.0) y = Relu(a)",
           "(x: f32[N,4]) -> (y) b = Sub(x, 6.0) y = Relu(b)");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N,9]) -> (y) l = Log(x) y = ReduceSum(l)",
           "(x: f32[N,9]) -> (y) m = Log(x) y = ReduceMean(m)");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[N,4]) -> (y) a = Neg(x) b = Sub(a, 1e9) y = Relu(b)",
           "(x: f32[N,4]) -> (y) a = Abs(x) b = Sub(a, 1e9) y = Relu(b)");
}

/* The two columns tie in one model, and differ by a rounding error in the other. */
static void judges_discrete_results_before_the_flip(void **state)
{
    const char *first = "(x: f32[N,64,1]) -> (y) a = Div(x, 3.0) t = Concat<axis=2>(a, a) y = ArgMax<axis=2>(t)";
    const char *format = "(x: f32[N,64,1]) -> (y) a = Div(x, 3.0) b = Mul(x, %s) %s = Concat<axis=2>(a, b) y = "
                         "ArgMax<axis=2>(%s)";
    expect(*state, VERDICT_VERIFIED, first, arena_printf(*state, format, "0.33333334", "t", "t"));
    expect(*state, VERDICT_VERIFIED, first, arena_printf(*state, format, "0.33333334", "renamed", "renamed"));
    expect(*state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "0.334", "t", "t"));
}

static void compares_inside_loops(void **state)
{
    const char *format = "(x: f32[N], n: i64[]) -> (y) y = Loop<body=(i: i64[], go: bool[], v: f32[N]) -> (go, "
                         "w) { t = %s w = Tanh(t) }>(n, true, x)";
    const char *first = arena_printf(*state, format, "Add(v, v)");
    VerifyResult result =
        expect_with(*state, VERDICT_VERIFIED, first, arena_printf(*state, format, "Mul(v, 2.0)"), after_exact_rules);
    assert_tried(&result, "n=0");
    result =
        expect_with(*state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Mul(v, v)"), after_exact_rules);
    assert_string_equal(result.difference.value, "t");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(compares_interfaces),
        ARENA_TEST(holds_exact_rules_to_the_bit_and_names_the_rule),
        ARENA_TEST(checks_folded_constants),
        ARENA_TEST(goes_on_after_sharing_ends),
        ARENA_TEST(runs_changed_nodes_that_nothing_reads),
        ARENA_TEST(takes_nothing_from_names),
        ARENA_TEST(scales_tolerances_to_the_data),
        ARENA_TEST(forgives_cancellation),
        ARENA_TEST(checks_small_channels_beside_large_ones),
        ARENA_TEST(forgives_a_channel_that_is_small_because_it_cancels),
        ARENA_TEST(caps_what_small_errors_add_up_to),
        ARENA_TEST(forgives_a_name_that_has_come_to_mean_something_else),
        ARENA_TEST(compares_only_where_runtimes_run),
        ARENA_TEST(forgives_an_overflow_in_the_first_model_only),
        ARENA_TEST(forgives_float16_where_the_first_model_is_chaotic),
        ARENA_TEST(sees_through_flat_outputs),
        ARENA_TEST(judges_discrete_results_before_the_flip),
        ARENA_TEST(compares_inside_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
