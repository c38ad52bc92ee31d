/* What `check` says of views that are sound, conditional or impossible. */
#include "check/check.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

static CheckResult check_text(void **state, const char *text)
{
    CheckResult result;
    check_model(*state, model_from_text(*state, text), (CheckOptions){0}, &result);
    return result;
}

static void proves_sound_views(void **state)
{
    CheckResult result =
        check_text(state, "onnx 17 (x: f32[B,S,8]) -> (y) s = Shape<end=2>(x) t = Concat<axis=0>(s, [2,4])"
                          "h = Reshape(x, t) u = Unsqueeze(h, [0]) q = Squeeze(u, [0]) y = Flatten(q)");
    assert_int_equal(result.views, 4);
    assert_int_equal(result.proved_views, 4);
    assert_int_equal(result.findings.count, 0);
}

static void explains_the_others(void **state)
{
    static const struct {
        const char *model;
        Severity severity;
        const char *kind, *message, *failing;
    } cases[] = {
        {"(x: f32[2,3]) -> (y) y = Reshape(x, [5])", SEVERITY_ERROR, "never-runs", "can never succeed"},
        {"(x: f32[N,3]) -> (y) y = Squeeze(x, [1])", SEVERITY_ERROR, "never-runs", "can never succeed"},
        {"(x: f32[N,6]) -> (y) y = Reshape(x, [0,4])", SEVERITY_ERROR, "never-runs", "only for empty inputs", "N=2"},
        {"(x: f32[N,6]) -> (y) y = Reshape(x, [5,5])", SEVERITY_ERROR, "never-runs", ""},
        {"(x: f32[B,seq,4]) -> (y) y = Reshape(x, [0,9,2,2])", SEVERITY_WARNING, "baked-dim", "only at seq = 9",
         "B=2, seq=3"},
        {"(x: f32[seq,4]) -> (y) y = Reshape(x, [9000,2,2])", SEVERITY_WARNING, "baked-dim", "only at seq = 9000",
         "seq=2"},
        {"(x: f32[N,4]) -> (y) y = Squeeze(x, [0])", SEVERITY_WARNING, "baked-dim", "only at N = 1", "N=2"},
        {"(x: f32[seq,4]) -> (y) y = Add(x, f32[9,4])", SEVERITY_WARNING, "baked-dim", "only at seq = 9 or 1",
         "seq=10"},
        {"(x: f32[N,2]) -> (y) y = Reshape(x, [-1,8])", SEVERITY_NOTE, "divisibility", "N is a multiple of 4", "N=2"},
        {"(x: f32[A,B]) -> (y) y = Reshape(x, [-1,7])", SEVERITY_NOTE, "divisibility", "divisible by 7", "A=2, B=3"},
        {"(x: f32[A], z: f32[B]) -> (y) s = Shape(z) y = Reshape<allowzero=1>(x, s)", SEVERITY_WARNING,
         "size-condition", "A = B", "A=2, B=3"},
        {"(x: f32[N,3,4]) -> (y) y = Reshape(x, [0,-1])", SEVERITY_NOTE, "empty-input", "only on empty", "N=0"},
        {"(x: f32[N,3]) -> (y) y = Squeeze(x)", SEVERITY_WARNING, "input-dependent-rank", "f32[N,3]"},
        {"(x: f32[N,3], t: i64[2]) -> (y) y = Reshape(x, t)", SEVERITY_NOTE, "unproved", "only at run time"},
        {"(x: f32[2,3], t: i64[2] = [3,2]) -> (y) y = Reshape(x, t)", SEVERITY_NOTE, "unproved", "only at run time"},
        {"(x: f32[*]) -> (y) y = Reshape(x, [6])", SEVERITY_NOTE, "unproved", "rank of its input"},
        {"(x: f32[N,3]) -> (z) y: f32[1,3] = Neg(x) z = Abs(y)", SEVERITY_WARNING, "stale-shape",
         "as f32[1,3], but it is f32[N,3]"},
        {"(x: f32[2,3], c: bool[]) -> (z) z = If<then_branch=() -> (y) { y = Reshape(x, [5]) }, else_branch=() -> (b) "
         "{ b = Neg(x) }>(c)",
         SEVERITY_WARNING, "never-runs", "whenever its branch is taken"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CheckResult result = check_text(state, arena_printf(*state, "onnx 17 %s", cases[i].model));
        const Finding *finding = result.findings.items;
        if (result.findings.count != 1 || finding->severity != cases[i].severity ||
            strcmp(finding->kind, cases[i].kind) != 0)
            fail_msg("%s\n%zu findings; %s", cases[i].model, result.findings.count, finding ? finding->message : "");
        assert_string_equal(finding->node, "y");
        assert_contains(finding->message, cases[i].message);
        if (cases[i].failing)
            assert_string_equal(finding->failing, cases[i].failing);
        assert_int_equal(result.proved_views, 0);
        assert_int_equal(result.errors, cases[i].severity == SEVERITY_ERROR);
    }
}

static void uses_the_condition_of_a_branch(void **state)
{
    CheckResult result =
        check_text(state, "onnx 17 (x: f32[N,4]) -> (z) s = Shape(x) n = Gather(s, 0) c = Equal(n, 1) z = If<"
                          "then_branch=() -> (y) { y = Squeeze(x, [0]) }, else_branch=() -> (b) { b = Neg(x) }>(c)");
    assert_int_equal(result.proved_views, 1);
    assert_int_equal(result.findings.count, 0);
}

static void counts_like_findings_together(void **state)
{
    CheckResult result =
        check_text(state, "onnx 17 (x: f32[N,3], z: f32[M,3]) -> (a, b) a = Reshape(x, [0,-1]) b = Reshape(z, [0,-1])");
    assert_int_equal(result.findings.count, 1);
    assert_int_equal(result.findings.items[0].count, 2);
}

static void reads_a_shared_name_as_a_claim_unless_strict(void **state)
{
    const char *text = "onnx 17 (x: f32[N], z: f32[N]) -> (y) s = Shape(z) y = Reshape<allowzero=1>(x, s)";
    const CheckOptions choices[] = {{0}, {.strict = true}, {.strict = true, .trust_dim_names = true}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        CheckResult result;
        check_model(*state, model_from_text(*state, text), choices[i], &result);
        assert_int_equal(result.warnings, i == 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(proves_sound_views),
        ARENA_TEST(explains_the_others),
        ARENA_TEST(uses_the_condition_of_a_branch),
        ARENA_TEST(counts_like_findings_together),
        ARENA_TEST(reads_a_shared_name_as_a_claim_unless_strict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
