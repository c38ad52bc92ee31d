/* Verification is the second line of defence: a wrong rule must not reach the user's file. */
#include "api/refold.h"
#include "passes/rewriter.h"
#include "rewrites/fold/rules.h"
#include "tests/support/onnx_text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

/* The classic mistake: the Transpose of a square has the shape of its input. */
static Outcome drop_transpose(Rewriter *rw, Node *root)
{
    return replace(rw, node_input(root, 0));
}

/* The linker takes this list in place of the library's. */
RuleList rules_all(void)
{
    static const Rule rule = {.name = "drop-transpose", .root_kinds = {OP_TRANSPOSE}, .apply = drop_transpose};
    static const Rule *const rules[] = {&rule};
    return (RuleList){rules, 1};
}

static void a_wrong_result_is_not_saved(void **state)
{
    const char *folder = make_test_folder(*state), *path = path_join(*state, folder, "model.onnx");
    onnx_text_write_file(*state, "onnx 17 (x: f32[N,N]) -> (y)  t = Transpose(x)  y = Relu(t)", path);
    MappedFile original = read_test_file(*state, path);
    refold_context *context = refold_context_create();
    refold_model *model;
    refold_report *report;
    assert_int_equal(refold_set_option(context, "device", "cpu"), REFOLD_OK);
    assert_int_equal(refold_load(context, path, &model), REFOLD_OK);

    assert_int_equal(refold_optimize(model, path, &report), REFOLD_DIFFERENT);
    assert_contains(refold_report_render(report, REFOLD_TEXT), "Nothing was saved. Try --skip-rules drop-transpose");
    assert_string_equal(list_test_folder(*state, folder), "model.onnx");
    assert_memory_equal(read_test_file(*state, path).bytes, original.bytes, original.size);

    /* It was verification that stopped it. */
    assert_int_equal(refold_set_option(context, "no-verify", NULL), REFOLD_OK);
    assert_int_equal(refold_optimize(model, path, NULL), REFOLD_OK);
    assert_int_not_equal(read_test_file(*state, path).size, original.size);
    refold_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(a_wrong_result_is_not_saved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
