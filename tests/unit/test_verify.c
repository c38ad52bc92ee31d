/* Pairs of models that differ in one way or in none, and what verification says of them. */
#include <string.h>

#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"
#include "verify/verify.h"

static const PassResult exact_passes = {0};
static const PassResult rounding_passes = {.changed_rounding = true};

static VerifyResult verify_with(Arena *arena, const char *first, const char *second, VerifyOptions options)
{
    Diag diag;
    VerifyResult result;
    assert_ok(&diag, verify_models(arena, &diag, model_from_text(arena, first), model_from_text(arena, second),
                                   &options, &result));
    return result;
}

static VerifyResult expect_with(void **state, Verdict verdict, const char *first, const char *second,
                                VerifyOptions options)
{
    VerifyResult result = verify_with(*state, first, second, options);
    if (result.verdict != verdict)
        fail_msg("verdict %d, not %d, for\n%s\n%s", result.verdict, verdict, second,
                 result.reason              ? result.reason
                 : result.difference.detail ? result.difference.detail
                                            : "");
    return result;
}

static VerifyResult expect(void **state, Verdict verdict, const char *first, const char *second)
{
    return expect_with(state, verdict, first, second, (VerifyOptions){0});
}

static void assert_tried(const VerifyResult *result, const char *sizes)
{
    for (size_t i = 0; i < result->trials.count; i++)
        if (strstr(result->trials.items[i], sizes))
            return;
    fail_msg("no trial had %s", sizes);
}

static void tries_distinct_sizes_ones_and_zeros(void **state)
{
    VerifyResult result = expect(state, VERDICT_VERIFIED,
                                 "onnx 17 (x: f32[A,B]) -> (y) u = Unsqueeze(x, [0]) t = Tanh(u) y = Squeeze(t, [0])",
                                 "onnx 17 (x: f32[A,B]) -> (y) y = Tanh(x)");
    assert_tried(&result, "A=2, B=3");
    assert_tried(&result, "A=1, B=1");
    assert_tried(&result, "A=0, B=3");
    assert_tried(&result, "A=2, B=0");
    assert_int_equal(result.changed_nodes, 1);
    assert_int_equal(result.changed_nodes_run, 1);
    assert_true(result.backends.items[0].identical);
}

static void catches_errors_at_special_sizes(void **state)
{
    static const struct {
        const char *first, *second, *inputs;
    } cases[] = {
        {"y = Identity(x)", "s = Shape(x) f = Reshape(x, [0,-1]) y = Reshape<allowzero=1>(f, s)", "f32[0,"},
        {"u = Unsqueeze(x, [0]) y = Squeeze(u, [0])", "u = Unsqueeze(x, [0]) y = Squeeze(u)", "1"},
        {"y = Identity(x)", "s = Shape(x) t = Transpose(x) y = Reshape<allowzero=1>(t, s)", "f32[2,3]"},
        {"y = Identity(x)", "y = Slice(x, [0], [50], [1])", "67]"},
        {"y = Identity(x)", "s = Shape(x) n = Gather(s, 1) c = Equal(n, 777) m = Neg(x) y = Where(c, m, x)", "777]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *header = "onnx 17 (x: f32[A,B]) -> (y)";
        VerifyResult result = expect(state, VERDICT_DIFFERENT, arena_printf(*state, "%s %s", header, cases[i].first),
                                     arena_printf(*state, "%s %s", header, cases[i].second));
        assert_contains(result.difference.inputs, cases[i].inputs);
    }
}

static void compares_interfaces(void **state)
{
    const char *first = "onnx 17 (x: f32[N], unused: f32[1]) -> (y, z) y = Neg(x) z = Abs(x)";
    static const struct {
        const char *second, *detail;
    } cases[] = {
        {"onnx 17 (x: f32[2], unused: f32[1]) -> (y, z) y = Neg(x) z = Abs(x)", "takes input 'x' only as f32[2]"},
        {"onnx 17 (x: f32[N], unused: f32[1]) -> (z, y) y = Neg(x) z = Abs(x)", "output 0 is named 'y', then 'z'"},
        {"onnx 17 (x: f32[N], unused: f32[1]) -> (y) y = Neg(x)", "only the first model has output 'z'"},
        {"onnx 17 (w: f32[N]) -> (y, z) y = Neg(w) z = Abs(w)", "only the second model has input 'w'"},
        {"onnx 17 (x: f32[N]) -> (y, z) y = Neg(x) a = Abs(x) z = Cast<to=f64>(a)", "f32[2], then f64[2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(expect(state, VERDICT_DIFFERENT, first, cases[i].second).difference.detail, cases[i].detail);
    const char *pruned = "onnx 17 (x: f32[N]) -> (y, z) y = Neg(x) z = Abs(x)";
    assert_contains(expect(state, VERDICT_VERIFIED, first, pruned).notes.items[0], "'unused'");
    expect_with(state, VERDICT_DIFFERENT, first, pruned, (VerifyOptions){.passes = &exact_passes});
}

static void holds_exact_rules_to_the_bit_and_names_the_rule(void **state)
{
    const char *first = "onnx 17 (x: f32[N,8]) -> (y) t = Div(x, 3.0) y = Tanh(t)";
    const char *second = "onnx 17 (x: f32[N,8]) -> (y) t = Mul(x, 0.33333334) y = Tanh(t)";
    PassResult passes = {.changes = {&(Change){"t", "use-reciprocal"}, 1}};
    VerifyResult result = expect_with(state, VERDICT_DIFFERENT, first, second, (VerifyOptions){.passes = &passes});
    assert_string_equal(result.difference.value, "t");
    assert_string_equal(result.difference.rule, "use-reciprocal");
    result = expect_with(state, VERDICT_VERIFIED, first, second, (VerifyOptions){.passes = &rounding_passes});
    assert_false(result.backends.items[0].identical);
}

static void checks_folded_constants(void **state)
{
    const char *first = "onnx 17 (x: f32[N,2]) -> (y) c = Neg([1.0,2]) y = Add(x, c)";
    VerifyOptions options = {.passes = &exact_passes};
    expect_with(state, VERDICT_VERIFIED, first, "onnx 17 (x: f32[N,2]) -> (y) c = f32[2]{-1,-2} y = Add(x, c)",
                options);
    VerifyResult result = expect_with(state, VERDICT_DIFFERENT, first,
                                      "onnx 17 (x: f32[N,2]) -> (y) c = f32[2]{-1,2} y = Add(x, c)", options);
    assert_string_equal(result.difference.value, "c");
    assert_contains(result.difference.detail, "output 'y' differs");
}

/* The Add is shared, and reads a shared value from before the first difference. */
static void goes_on_after_sharing_ends(void **state)
{
    expect(state, VERDICT_VERIFIED,
           "onnx 17 (x: f32[N,8]) -> (y) a = Exp(x) b = Tanh(a) c = Div(x, 3.0) d = Add(b, c) y = Neg(d)",
           "onnx 17 (x: f32[N,8]) -> (y) a = Exp(x) b = Tanh(a) c = Mul(x, 0.33333334) d = Add(b, c) y = Neg(d)");
}

static void runs_changed_nodes_that_nothing_reads(void **state)
{
    expect(state, VERDICT_VERIFIED, "onnx 17 (x: f32[N]) -> (y) y = Neg(x)",
           "onnx 17 (x: f32[N]) -> (y) d = Abs(x) y = Neg(x)");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N]) -> (y) y = Neg(x)",
           "onnx 17 (x: f32[N]) -> (y) d = Reshape(x, [2]) y = Neg(x)");
}

static void takes_nothing_from_names(void **state)
{
    const char *first = "onnx 17 (x: f32[N,4]) -> (y) t = Neg(x) y = Sin(t)";
    const char *second = "onnx 17 (x: f32[N,4]) -> (y) t = Sin(x) y = Neg(t)";
    expect(state, VERDICT_VERIFIED, first, second);
    expect_with(state, VERDICT_DIFFERENT, first, second, (VerifyOptions){.passes = &rounding_passes});
}

static void scales_tolerances_to_the_data(void **state)
{
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N,4]) -> (y) y = Mul(x, 1e-9)",
           "onnx 17 (x: f32[N,4]) -> (y) y = Mul(x, 1.01e-9)");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N,2]) -> (y) y = Add(x, [0.0,-1e30])",
           "onnx 17 (x: f32[N,2]) -> (y) y = Add(x, [0.1,-1e30])");
    expect(state, VERDICT_VERIFIED, "onnx 17 (x: f16[N,8]) -> (y) a = Mul(x, f16{3}) y = Mul(a, f16{5})",
           "onnx 17 (x: f16[N,8]) -> (y) y = Mul(x, f16{15})");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f64[N,8]) -> (y) y = Mul(x, f64{1})",
           "onnx 17 (x: f64[N,8]) -> (y) y = Mul(x, f64{1.000001})");
}

static void forgives_cancellation(void **state)
{
    expect(state, VERDICT_VERIFIED, "onnx 17 (x: f32[N,8]) -> (y) a = Add(x, 1000.0) y = Sub(a, 1000.0)",
           "onnx 17 (x: f32[N,8]) -> (y) y = Identity(x)");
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
        const char *header = arena_printf(*state, "onnx 17 %s -> (y)", cases[i].header);
        const char *first = arena_printf(*state, "%s %s", header, cases[i].first);
        expect(state, VERDICT_VERIFIED, first, arena_printf(*state, "%s %s", header, cases[i].right));
        expect(state, VERDICT_DIFFERENT, first, arena_printf(*state, "%s %s", header, cases[i].wrong));
    }
}

static void forgives_a_channel_that_is_small_because_it_cancels(void **state)
{
    expect(state, VERDICT_VERIFIED, "onnx 17 (x: f32[N,2]) -> (y) a = Add(x, [5000.0,5000]) y = Sub(a, [5000.0,0])",
           "onnx 17 (x: f32[N,2]) -> (y) y = Add(x, [0.0,5000])");
}

/* 48 values, each the last times k. */
static const char *chain_of_products(Arena *arena, const char *definition_of_k)
{
    Text text = {.arena = arena};
    text_printf(&text, "onnx 17 (v0: f16[N,8]) -> (v48) %s", definition_of_k);
    for (int i = 0; i < 48; i++)
        text_printf(&text, " v%d = Mul(v%d, k)", i + 1, i);
    return text_string(&text);
}

static void caps_what_small_errors_add_up_to(void **state)
{
    const char *first = chain_of_products(*state, "k = Cast<to=f16>(1.0)");
    VerifyResult result = expect(state, VERDICT_DIFFERENT, first, chain_of_products(*state, "k = Cast<to=f16>(1.009)"));
    assert_contains(result.difference.detail, "small errors add up until output 'v48' differs");
    expect(state, VERDICT_DIFFERENT, first, chain_of_products(*state, "k = f16{1.009}"));
    result = expect(state, VERDICT_VERIFIED, first, chain_of_products(*state, "k = f16{1.001}"));
    assert_contains(result.notes.items[0], "past the tolerance");
    assert_true(result.backends.items[0].max_error > 0.04);
}

/* The outputs are past the tolerance by rounding alone, so every value is looked at. */
static void forgives_a_name_that_has_come_to_mean_something_else(void **state)
{
    const char *first = chain_of_products(*state, "k = f16{1}");
    const char *second = chain_of_products(*state, "k = f16{1.001}");
    const char *format = "onnx 17 (x: f16[N,8]) -> (v48) %s%s";
    first =
        arena_printf(*state, format, "t = Mul(x, f16{2}) u = Mul(t, f16{0.25}) v0 = Add(u, x)", strstr(first, " k ="));
    second = strstr(second, " k =");
    expect(state, VERDICT_VERIFIED, first, arena_printf(*state, format, "t = Mul(x, f16{0.5}) v0 = Add(t, x)", second));
    VerifyResult result =
        expect(state, VERDICT_DIFFERENT, first,
               arena_printf(*state, format, "t = Mul(x, f16{2.07}) u = Mul(t, f16{0.25}) v0 = Add(u, x)", second));
    assert_string_equal(result.difference.value, "t");
}

/* ONNX Runtime aborts on an LSTM without a batch, so it may fold the Reshape before one like this. */
static void compares_only_where_runtimes_run(void **state)
{
    const char *format = "onnx 17 (x: f32[N,2]) -> (y) r = Reshape(x, %s) t = Transpose<perm=[1,0,2]>(r) "
                         "y = %s<hidden_size=1>(t, f32[1,%d,2], f32[1,%d,1])";
    expect(state, VERDICT_VERIFIED, arena_printf(*state, format, "[0,1,2]", "LSTM", 4, 4),
           arena_printf(*state, format, "[0,1,-1]", "LSTM", 4, 4));
    expect(state, VERDICT_DIFFERENT, arena_printf(*state, format, "[0,1,2]", "RNN", 1, 1),
           arena_printf(*state, format, "[0,1,-1]", "RNN", 1, 1));
}

static void forgives_an_overflow_in_the_first_model_only(void **state)
{
    const char *overflows =
        "onnx 17 (x: f16[N,64]) -> (y) a = Mul(x, f16{60000}) b = Mul(a, f16{2}) y = Div(b, f16{1000})";
    const char *finite = "onnx 17 (x: f16[N,64]) -> (y) y = Mul(x, f16{120})";
    expect(state, VERDICT_VERIFIED, overflows, finite);
    expect(state, VERDICT_DIFFERENT, finite, overflows);
    expect(state, VERDICT_DIFFERENT, overflows, "onnx 17 (x: f16[N,64]) -> (y) y = Mul(x, f16{100})");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N,64]) -> (y) r = Relu(x) y = Log(r)",
           "onnx 17 (x: f32[N,64]) -> (y) m = Max(x, 1e-30) y = Log(m)");
    VerifyOptions options = {.passes = &rounding_passes};
    assert_non_null(expect_with(state, VERDICT_DIFFERENT, finite, overflows, options).rounding_doubt);
}

static void sees_through_flat_outputs(void **state)
{
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N,4]) -> (y) a = Sub(x, 5.0) y = Relu(a)",
           "onnx 17 (x: f32[N,4]) -> (y) b = Sub(x, 6.0) y = Relu(b)");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N,9]) -> (y) l = Log(x) y = ReduceSum(l)",
           "onnx 17 (x: f32[N,9]) -> (y) m = Log(x) y = ReduceMean(m)");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[N,4]) -> (y) a = Neg(x) b = Sub(a, 1e9) y = Relu(b)",
           "onnx 17 (x: f32[N,4]) -> (y) a = Abs(x) b = Sub(a, 1e9) y = Relu(b)");
}

/* The two columns tie in one model, and differ by a rounding error in the other. */
static void judges_discrete_results_before_the_flip(void **state)
{
    const char *first =
        "onnx 17 (x: f32[N,64,1]) -> (y) a = Div(x, 3.0) t = Concat<axis=2>(a, a) y = ArgMax<axis=2>(t)";
    const char *format = "onnx 17 (x: f32[N,64,1]) -> (y) a = Div(x, 3.0) b = Mul(x, %s) %s = Concat<axis=2>(a, b) y = "
                         "ArgMax<axis=2>(%s)";
    expect(state, VERDICT_VERIFIED, first, arena_printf(*state, format, "0.33333334", "t", "t"));
    expect(state, VERDICT_VERIFIED, first, arena_printf(*state, format, "0.33333334", "renamed", "renamed"));
    expect(state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "0.334", "t", "t"));
}

static void takes_both_branches(void **state)
{
    const char *format = "onnx 17 (x: f32[N], rate: i64[]) -> (y) c = Equal(rate, 16000) y = If<"
                         "then_branch=() -> (a) { a = %s(x) }, else_branch=() -> (b) { b = %s(x) }>(c)";
    const char *first = arena_printf(*state, format, "Neg", "Abs");
    assert_contains(
        expect(state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Tanh", "Abs")).difference.inputs,
        "rate = 16000");
    expect(state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Neg", "Tanh"));
}

static void tells_unreachable_branches_from_missed_ones(void **state)
{
    const char *format = "onnx 17 (x: f32[N,4]) -> (y) %s y = If<then_branch=() -> (a) { a = %s(x) }, else_branch=() "
                         "-> (b) { b = Abs(x) }>(c)";
    const char *never = "s = Size(x) c = Equal(s, 7)";
    VerifyResult result = expect(state, VERDICT_VERIFIED, arena_printf(*state, format, never, "Neg"),
                                 arena_printf(*state, format, never, "Tanh"));
    assert_int_equal(result.changed_nodes_unreachable, 1);
    const char *rare = "s = ReduceSum<keepdims=0>(x) c = Greater(s, 1e9)";
    result = expect(state, VERDICT_PARTIAL, arena_printf(*state, format, rare, "Neg"),
                    arena_printf(*state, format, rare, "Tanh"));
    assert_contains(result.reason, "1 changed node never ran");
    const char *likely = "s = ReduceMin<keepdims=0>(x) c = Greater(s, 0.0)";
    expect(state, VERDICT_DIFFERENT, arena_printf(*state, format, likely, "Neg"),
           arena_printf(*state, format, likely, "Tanh"));
}

static void proves_a_branch_unreachable_for_any_size_when_strict(void **state)
{
    const char *format = "onnx 17 (x: f32[N]) -> (y) s = Size(x) c = Greater(s, 4294967296) "
                         "y = If<then_branch=() -> (a) { a = %s(x) }, else_branch=() -> (b) { b = Abs(x) }>(c)";
    const char *first = arena_printf(*state, format, "Neg");
    const char *second = arena_printf(*state, format, "Tanh");
    expect(state, VERDICT_VERIFIED, first, second);
    expect_with(state, VERDICT_PARTIAL, first, second, (VerifyOptions){.strict = true});
}

static void compares_inside_loops(void **state)
{
    const char *format = "onnx 17 (x: f32[N], n: i64[]) -> (y) y = Loop<body=(i: i64[], go: bool[], v: f32[N]) -> (go, "
                         "w) { t = %s w = Tanh(t) }>(n, true, x)";
    const char *first = arena_printf(*state, format, "Add(v, v)");
    VerifyOptions options = {.passes = &exact_passes};
    VerifyResult result =
        expect_with(state, VERDICT_VERIFIED, first, arena_printf(*state, format, "Mul(v, 2.0)"), options);
    assert_tried(&result, "n=0");
    result = expect_with(state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Mul(v, v)"), options);
    assert_string_equal(result.difference.value, "t");
}

static void overrides_defaults(void **state)
{
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[2,6], t: i64[2] = [4,3]) -> (y) y = Reshape(x, t)",
           "onnx 17 (x: f32[2,6], t: i64[2] = [4,3]) -> (y) y = Reshape(x, [4,3])");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[2], w: f32[1] = [0.0]) -> (y) y = Add(x, w)",
           "onnx 17 (x: f32[2], w: f32[1] = [0.0]) -> (y) y = Identity(x)");
    expect(state, VERDICT_DIFFERENT, "onnx 17 (x: f32[2], w: f32[1] = [1.0]) -> (y) y = Add(x, w)",
           "onnx 17 (x: f32[2], w: f32[1] = [2.0]) -> (y) y = Add(x, w)");
}

static void stands_in_for_unknown_operators(void **state)
{
    const char *first = "onnx 17 (x: f32[N,4]) -> (y) i = Identity(x) m = com.example.Mystery<level=1>(i) y = Neg(m)";
    VerifyResult result = expect(state, VERDICT_PARTIAL, first,
                                 "onnx 17 (x: f32[N,4]) -> (y) k = com.example.Mystery<level=1>(x) y = Neg(k)");
    assert_string_equal(result.stand_ins.items[0], "com.example.Mystery");
    result = expect(state, VERDICT_DIFFERENT, first,
                    "onnx 17 (x: f32[N,4]) -> (y) a = Abs(x) m = com.example.Mystery<level=1>(a) y = Neg(m)");
    assert_contains(result.difference.detail, "its input 0 differs");
    expect(state, VERDICT_DIFFERENT, first,
           "onnx 17 (x: f32[N,4]) -> (y) m = com.example.Mystery<level=2>(x) y = Neg(m)");
    expect(state, VERDICT_DIFFERENT, first,
           "onnx 17 (x: f32[N,4]) -> (y) m = com.example.Mystery<level=1>(x) y = Abs(m)");
    expect(state, VERDICT_UNVERIFIED, first, "onnx 17 (x: f32[N,4]) -> (y) y = com.example.Fused(x)");
    expect(state, VERDICT_UNVERIFIED, first,
           "onnx 17 (x: f32[N,4]) -> (y) m = com.example.Mystery<level=1, mode=0>(x) y = Neg(m)");
}

#define FROM_X "onnx 17 (x: f32[N]) -> "

static void random_nodes_draw_alike_in_both_models(void **state)
{
    const char *twice = FROM_X "(y) a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, b)";
    expect(state, VERDICT_VERIFIED, twice, FROM_X "(y) b = RandomNormalLike(x) a = RandomNormalLike(x) y = Sub(a, b)");
    expect(state, VERDICT_VERIFIED, twice, FROM_X "(y) c = RandomNormalLike(x) d = RandomNormalLike(x) y = Sub(c, d)");
    expect(state, VERDICT_DIFFERENT, twice, FROM_X "(y) a = RandomNormalLike(x) y = Sub(a, a)");
    expect(state, VERDICT_DIFFERENT, twice,
           FROM_X "(y) a = RandomNormalLike<seed=1.0>(x) b = RandomNormalLike(x) y = Sub(a, b)");
    expect(state, VERDICT_VERIFIED,
           FROM_X "(y, z) unread = RandomUniformLike(x) a = RandomUniformLike(x) b = RandomUniformLike(x) "
                  "y = Mul(1.0, b) z = Identity(a)",
           FROM_X "(y, z) y = RandomUniformLike(x) z = RandomUniformLike(x)");
    expect(state, VERDICT_VERIFIED,
           FROM_X "(y) y = If<then_branch=() -> (a) { a = RandomNormalLike(x) }, "
                  "else_branch=() -> (b) { b = RandomNormalLike(x) }>(false)",
           FROM_X "(y) y = RandomNormalLike(x)");
    const char *training = FROM_X "(y) i = Identity(x) y = Dropout(i, 0.5, true)";
    expect(state, VERDICT_VERIFIED, training, FROM_X "(y) y = Dropout(x, 0.5, true)");
    expect(state, VERDICT_DIFFERENT, training, FROM_X "(y) y = Dropout(x, 0.25, true)");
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
    const char *format = "onnx 17 (x: f32[N,4]) -> (y) a = %s m = com.example.Mystery(a) %s";
    VerifyOptions options = {.passes = &exact_passes};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        const char *first = arena_printf(*state, format, "Add(x, x)", readers[i]);
        const char *second = arena_printf(*state, format, "Mul(x, 2.0)", readers[i]);
        VerifyResult result = expect_with(state, VERDICT_PARTIAL, first, second, options);
        if (!result.backends.items[0].compared_outputs)
            fail_msg("%s\n%s", readers[i], result.reason);
        expect(state, VERDICT_PARTIAL, first, second);
    }
    const char *first = arena_printf(*state, format, "Neg(x)", "y = Add(m, f32[3]{1,2,3})");
    const char *second = arena_printf(*state, format, "Neg(x)", "y = Sub(m, f32[3]{1,2,3})");
    expect_with(state, VERDICT_DIFFERENT, first, second, options);
    assert_contains(expect(state, VERDICT_UNVERIFIED, first, second).reason, "shapes of stand-ins were guessed");
}

/* Nothing is learned from a reader in a loop. */
static void compares_up_to_a_stand_in_of_the_wrong_shape(void **state)
{
    const char *format =
        "onnx 17 (x: f32[N,4]) -> (y) a = %s m = com.example.Spectrum(a) "
        "y = Loop<body=(i: i64[], go: bool[], v: f32[N,4]) -> (go, w) { w = Add(m, f32[3]{1,2,3}) }>(2, true, x)";
    const char *first = arena_printf(*state, format, "Add(x, x)");
    VerifyOptions options = {.passes = &exact_passes};
    VerifyResult result =
        expect_with(state, VERDICT_PARTIAL, first, arena_printf(*state, format, "Mul(x, 2.0)"), options);
    assert_int_equal(result.reason_lines.count, 3);
    assert_contains(result.reason_lines.items[1], "only until the first failed, at Add 'w'");
    assert_contains(result.reason_lines.items[2], "declare the type and shape of 'm'");
    expect_with(state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Mul(x, x)"), options);
    assert_contains(expect(state, VERDICT_UNVERIFIED, first, first).reason, "the stand-in for com.example.Spectrum");
}

static void gives_dims_of_one_name_different_sizes_unless_names_are_trusted(void **state)
{
    const char *first = "onnx 17 (x: f32[N], z: f32[N]) -> (y, w) y = Shape(x) w = Shape(z)";
    const char *second = "onnx 17 (x: f32[N], z: f32[N]) -> (y, w) y = Shape(x) w = Shape(x)";
    expect(state, VERDICT_DIFFERENT, first, second);
    expect_with(state, VERDICT_VERIFIED, first, second, (VerifyOptions){.trust_dim_names = true});
}

static void says_what_would_help(void **state)
{
    const char *broken = "onnx 17 (x: f32[2,3]) -> (y) y = Reshape(x, [5])";
    VerifyResult result = expect(state, VERDICT_UNVERIFIED, broken, broken);
    assert_contains(result.reason, "Reshape 'y'");
    assert_contains(result.reason, "--test-shape");
}

static void keeps_to_given_sizes(void **state)
{
    const char *model = "onnx 17 (x: f32[N,M], z: f32[N]) -> (y, w) y = Neg(x) w = Neg(z)";
    GivenInput given[] = {{"x", {.rank = 2, .dims = {11, -1}}}, {"z", {.rank = 1, .dims = {12}}}};
    VerifyOptions options = {.given = {given, 1}, .trust_dim_names = true};
    VerifyResult result = expect_with(state, VERDICT_VERIFIED, model, model, options);
    for (size_t i = 0; i < result.trials.count; i++)
        assert_contains(result.trials.items[i], "N=11");
    assert_tried(&result, "M=1");
    expect_with(state, VERDICT_VERIFIED, model, model, (VerifyOptions){.given = {given, 2}});
    Diag diag;
    options.given.count = 2;
    Status status =
        verify_models(*state, &diag, model_from_text(*state, model), model_from_text(*state, model), &options, &result);
    assert_int_equal(status, STATUS_BAD_USAGE);
    assert_contains(diag.message, "dim 'N' is given as 11");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(tries_distinct_sizes_ones_and_zeros),
        ARENA_TEST(catches_errors_at_special_sizes),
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
        ARENA_TEST(sees_through_flat_outputs),
        ARENA_TEST(judges_discrete_results_before_the_flip),
        ARENA_TEST(takes_both_branches),
        ARENA_TEST(tells_unreachable_branches_from_missed_ones),
        ARENA_TEST(proves_a_branch_unreachable_for_any_size_when_strict),
        ARENA_TEST(compares_inside_loops),
        ARENA_TEST(overrides_defaults),
        ARENA_TEST(stands_in_for_unknown_operators),
        ARENA_TEST(random_nodes_draw_alike_in_both_models),
        ARENA_TEST(shapes_stand_ins_as_their_readers_need),
        ARENA_TEST(compares_up_to_a_stand_in_of_the_wrong_shape),
        ARENA_TEST(gives_dims_of_one_name_different_sizes_unless_names_are_trusted),
        ARENA_TEST(says_what_would_help),
        ARENA_TEST(keeps_to_given_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
