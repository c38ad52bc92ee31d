/* Verification is the second line of defence: a wrong rule must not reach the user's file. */
#include "passes/rewriter.h"
#include "rewrites/fold/rules.h"
#include "tests/support/api_calls.h"
#include "tests/support/onnx_text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

static Outcome drop_node(Rewriter *rw, Node *root)
{
    return replace(rw, node_input(root, 0));
}

/* The linker takes this list in place of the library's. */
RuleList rules_all(void)
{
    /* The classic mistake: the Transpose of a square has the shape of its input. */
    static const Rule wrong = {.name = "drop-transpose", .root_kinds = {OP_TRANSPOSE}, .apply = drop_node};
    /* The models here divide by nearly 1. */
    static const Rule rounding = {
        .name = "drop-div", .changes_rounding = true, .root_kinds = {OP_DIV}, .apply = drop_node};
    static const Rule exact = {.name = "drop-identity", .root_kinds = {OP_IDENTITY}, .apply = drop_node};
    static const Rule *const rules[] = {&wrong, &rounding, &exact};
    return (RuleList){rules, COUNT_OF(rules)};
}

static void a_wrong_result_is_not_saved(void **state)
{
    const char *folder = make_test_folder(*state), *path = path_join(*state, folder, "model.onnx");
    onnx_text_write_file(*state, "onnx 17 (x: f32[N,N]) -> (y)  t = Transpose(x)  y = Relu(t)", path);
    MappedFile original = read_test_file(*state, path);
    refold_context *context = open_context(*state);
    refold_model *model = load_file(context, path);
    refold_report *report;

    assert_int_equal(refold_optimize(model, path, &report), REFOLD_DIFFERENT);
    assert_contains(refold_report_render(report, REFOLD_TEXT), "Nothing was saved. Try --skip-rules drop-transpose");
    assert_string_equal(list_test_folder(*state, folder), "model.onnx");
    assert_memory_equal(read_test_file(*state, path).bytes, original.bytes, original.size);

    /* It was verification that stopped it. */
    assert_int_equal(refold_set_option(context, "no-verify", NULL), REFOLD_OK);
    assert_int_equal(refold_optimize(model, path, NULL), REFOLD_OK);
    assert_int_not_equal(read_test_file(*state, path).size, original.size);
}

/* |nodes| lead from i to y. Returns the summary, and in |saved| a listing of the result. */
static const char *optimize_nodes(Arena *arena, const char *nodes, const char **saved)
{
    const char *folder = make_test_folder(arena), *path = path_join(arena, folder, "model.onnx");
    onnx_text_write_file(arena, arena_printf(arena, "onnx 19 (x: f32[N,8]) -> (y) i = Identity(x) %s", nodes), path);
    refold_context *context = open_context(arena);
    refold_model *model = load_file(context, path);
    refold_report *report;
    assert_int_equal(refold_optimize(model, path, &report), REFOLD_OK);
    assert_string_equal(list_test_folder(arena, folder), "model.onnx");
    *saved = inspected(context, load_file(context, path));
    return refold_report_render(report, REFOLD_TEXT);
}

#define RARELY "m = ReduceSum<keepdims=0>(x) c = Greater(m, 123456789.0) e = Less(m, 123456799.0) rare = And(c, e) "

static void rounding_that_may_move_an_output_is_given_up(void **state)
{
    static const struct {
        const char *nodes, *cause;
    } cases[] = {
        {"d = Div(i, 1.000001) a = Mul(d, 1000.0) y = Sin(a)", "with those that change rounding, output 'y' differs"},
        /* Our kernel cannot run a DeformConv with so many axes. */
        {"d = Div(i, 1.000001) u = Unsqueeze(d, [2,3,4,5]) o = Slice(u, [0], [4], [1]) "
         "y = DeformConv(u, f32[1,8,1,1,1,1], o)",
         "moved an input of DeformConv"},
        {"d = Div(i, 1.000001) s = com.example.Spectrum(i) y = Einsum<equation=\"abcde,ab->a\">(s, d)",
         "never reached"},
        {RARELY "y = If<then_branch=() -> (a) { d = Div(i, 1.000001) a = Neg(d) }, else_branch=() -> (b) { b = Abs(i) "
                "}>(rare)",
         "nodes that never ran"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *saved, *summary = optimize_nodes(*state, cases[i].nodes, &saved);
        assert_contains(summary, "only the exact rules were used");
        assert_contains(summary, cases[i].cause);
        assert_contains(saved, "\"Div\"");
        assert_null(strstr(saved, "\"Identity\""));
    }
}

static void rounding_that_is_seen_to_be_harmless_stays(void **state)
{
    static const char *const cases[] = {
        "d = Div(i, 1.000001) y = Sin(d)",
        "s = com.example.Spectrum(i) d = Div(s, 1.000001) y = Sin(d)",
        RARELY "d = Div(i, 1.000001) y = If<then_branch=() -> (a) { j = Identity(d) a = Neg(j) }, else_branch=() -> "
               "(b) { b = Abs(d) }>(rare)",
        RARELY "y = If<then_branch=() -> (a) { a = Tanh(i) }, else_branch=() -> (b) { d = Div(i, 1.000001) b = Abs(d) "
               "}>(rare)",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *saved, *summary = optimize_nodes(*state, cases[i], &saved);
        assert_contains(summary, "equal within");
        assert_null(strstr(saved, "\"Div\""));
    }
}

static void the_summary_says_what_was_compared(void **state)
{
    const char *saved;
    assert_contains(optimize_nodes(*state, "s = com.example.Spectrum(i) y = Einsum<equation=\"abcde->a\">(s)", &saved),
                    "no output was reached; the values on the way were bit for bit the same");
    assert_contains(optimize_nodes(*state, "d = Div(i, 1.000001) n = Neg(d) y = Sub(n, n)", &saved),
                    "the same outputs on");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_wrong_result_is_not_saved),
        ARENA_TEST(rounding_that_may_move_an_output_is_given_up),
        ARENA_TEST(rounding_that_is_seen_to_be_harmless_stays),
        ARENA_TEST(the_summary_says_what_was_compared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
