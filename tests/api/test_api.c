/* The public interface, as a C caller uses it. */
#include <jansson.h>

#include "tests/support/api_calls.h"
#include "tests/support/onnx_text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

static const char CHAIN[] = "onnx 17 (x: f32[N,2]) -> (y)  u = Unsqueeze(x, [1])  s = Squeeze(u, [1])  y = Relu(s)";

static refold_model *load_text(Arena *arena, refold_context *context, const char *text)
{
    Diag diag;
    const void *bytes;
    size_t size;
    refold_model *model;
    assert_ok(&diag, onnx_text_bytes(arena, &diag, text, &bytes, &size));
    assert_status(context, refold_load_memory(context, bytes, size, &model), REFOLD_OK);
    return model;
}

static void a_model_optimized_in_memory_can_be_saved_and_compared(void **state)
{
    refold_context *context = open_context(*state);
    refold_model *model = load_text(*state, context, CHAIN);
    refold_report *report;
    assert_status(context, refold_optimize(model, NULL, &report), REFOLD_OK);
    assert_contains(refold_report_render(report, REFOLD_JSON), "\"status\": \"verified\"");
    assert_contains(inspected(context, model), "\"nodes\": 1,");

    const void *bytes;
    size_t size;
    const char *path = path_join(*state, make_test_folder(*state), "out.onnx");
    assert_status(context, refold_save(model, path), REFOLD_OK);
    assert_status(context, refold_save_memory(model, &bytes, &size), REFOLD_OK);
    assert_int_equal(read_test_file(*state, path).size, size);
    assert_memory_equal(read_test_file(*state, path).bytes, bytes, size);

    refold_model *copy = load_file(context, path);
    assert_status(context, refold_verify(load_text(*state, context, CHAIN), copy, NULL), REFOLD_OK);
    assert_status(context, refold_verify(copy, copy, NULL), REFOLD_OK);
    refold_model_free(model);
    assert_contains(refold_report_render(report, REFOLD_TEXT), "Verification: verified");
}

static void a_failed_optimize_leaves_the_model_as_it_was(void **state)
{
    refold_context *context = open_context(*state);
    refold_model *model = load_text(*state, context, CHAIN);
    refold_report *report = (refold_report *)model; /* anything but NULL */
    const char *path = path_join(*state, make_test_folder(*state), "missing/out.onnx");
    assert_status(context, refold_set_option(context, "dim", "N=5"), REFOLD_OK);
    assert_status(context, refold_optimize(model, path, &report), REFOLD_ERROR_IO);
    assert_null(report);
    assert_contains(refold_error(context), "missing");

    refold_reset_options(context);
    assert_contains(inspected(context, model), "\"nodes\": 3,");
    assert_contains(inspected(context, model), "\"N\"");
    assert_string_equal(refold_error(context), "");
}

static void runs_again_at_other_sizes(void **state)
{
    static const float elements[] = {-1, 2, 3, -4, 5, 6}, expected[] = {0, 2, 3, 0, 5, 6};
    refold_context *context = open_context(*state);
    refold_model *model = load_text(*state, context, CHAIN);
    refold_report *reports[4];
    for (int rows = 0; rows < 4; rows++) {
        refold_tensor input = {"x", REFOLD_FLOAT32, 2, (int64_t[]){rows, 2}, rows ? elements : NULL};
        assert_status(context, refold_set_input(context, &input), REFOLD_OK);
        assert_status(context, refold_run(model, &reports[rows]), REFOLD_OK);
    }
    refold_model_free(model);
    for (int rows = 0; rows < 4; rows++) {
        const refold_tensor *output = refold_report_output(reports[rows], 0);
        assert_string_equal(output->name, "y");
        assert_int_equal(output->dtype, REFOLD_FLOAT32);
        assert_int_equal(output->dims[0], rows);
        assert_memory_equal(output->data, expected, (size_t)rows * 2 * sizeof(float));
        assert_null(refold_report_output(reports[rows], 1));
        refold_report_free(reports[rows]);
    }
}

static void the_outputs_of_a_step_outlast_the_context(void **state)
{
    enum {
        ROWS = 3000
    };
    float *elements = ARENA_ARRAY(*state, float, 2 * ROWS);
    elements[1] = 7;
    Arena *arena = arena_create(*state);
    refold_context *context = open_context(arena);
    refold_model *model = load_text(arena, context, CHAIN);
    const refold_tensor *outputs;
    size_t count;
    const float *kept[2];
    for (int i = 0; i < 2; i++) {
        refold_tensor input = {"x", REFOLD_FLOAT32, 2, (int64_t[]){i ? ROWS : 1, 2}, elements};
        assert_status(context, refold_step(model, &input, 1, &outputs, &count), REFOLD_OK);
        assert_int_equal(count, 1);
        assert_string_equal(outputs[0].name, "y");
        assert_int_equal(outputs[0].dims[0], input.dims[0]);
        kept[i] = outputs[0].data;
        assert_status(context, refold_step(model, (refold_tensor[]){input, input}, 2, &outputs, &count),
                      REFOLD_ERROR_USAGE);
        assert_contains(refold_error(context), "given twice");
        assert_int_equal(count, 0);
    }
    arena_destroy(arena);
    for (int i = 0; i < 2; i++) {
        assert_memory_equal(kept[i], elements, (i ? ROWS : 1) * sizeof(float[2]));
        refold_data_free(kept[i]);
    }
}

/* |shapes| are values of the option "test-shape", ended by NULL. */
static refold_report *run_on_threads(refold_context *context, refold_model *model, const char *const *shapes,
                                     const char *threads)
{
    refold_report *report;
    refold_reset_options(context);
    for (; *shapes; shapes++)
        assert_status(context, refold_set_option(context, "test-shape", *shapes), REFOLD_OK);
    assert_status(context, refold_set_option(context, "threads", threads), REFOLD_OK);
    assert_status(context, refold_run(model, &report), REFOLD_OK);
    return report;
}

static void expect_same_bits_on_any_threads(refold_context *context, refold_model *model, const char *const *shapes)
{
    static const char *const counts[] = {"2", "5"};
    const refold_report *alone = run_on_threads(context, model, shapes, "1");
    assert_non_null(refold_report_output(alone, 0));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const refold_report *shared = run_on_threads(context, model, shapes, counts[i]);
        const refold_tensor *expected;
        for (size_t j = 0; (expected = refold_report_output(alone, j)); j++) {
            Tensor shape = tensor_describe((DType)expected->dtype, expected->dims, expected->rank);
            assert_memory_equal(refold_report_output(shared, j)->data, expected->data, tensor_bytes(&shape));
        }
    }
}

static void whole_models_give_the_same_bits_on_any_number_of_threads(void **state)
{
    static const struct {
        const char *path, *shapes[3];
    } cases[] = {
        {SOURCE_DIR "/models/cnn.onnx", {"image:2,3,160,128"}},
        {SOURCE_DIR "/models/encoder.onnx", {"input_ids:24,50"}},
        {SOURCE_DIR "/models/decoder.onnx", {"input_ids:24,1", "past_key_0:24,4,60,8"}},
    };
    refold_context *context = open_context(*state);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_same_bits_on_any_threads(context, load_file(context, cases[i].path), cases[i].shapes);
    refold_model *wide = load_text(*state, context,
                                   "onnx 17 (x: f32[N,200]) -> (y)  h = MatMul(x, f32[200,700])  s = Sigmoid(h)"
                                   " g = Mul(h, s)  d = MatMul(g, f32[700,200])  y = Add(d, x)");
    expect_same_bits_on_any_threads(context, wide, (const char *[]){"x:1,200", NULL});
}

static void a_trace_has_each_step_and_keeps_names_as_text(void **state)
{
    refold_context *context = open_context(*state);
    const char *folder = make_test_folder(*state);
    const char *model_path = path_join(*state, folder, "model.onnx");
    const char *trace_path = path_join(*state, folder, "trace.json");
    onnx_text_write_file(*state, "onnx 17 (x: f32[2,3]) -> (y)  \"a\\\033\377\" = Neg(x)  y = Hardmax(\"a\\\033\377\")",
                         model_path);
    refold_model *model = load_file(context, model_path);
    assert_status(context, refold_set_option(context, "trace", model_path), REFOLD_OK);
    assert_status(context, refold_run(model, NULL), REFOLD_ERROR_USAGE);
    assert_contains(refold_error(context), "is part of the model");
    refold_reset_options(context);
    assert_status(context, refold_set_option(context, "trace", trace_path), REFOLD_OK);
    assert_status(context, refold_run(model, NULL), REFOLD_OK);

    json_t *trace = json_load_file(trace_path, 0, NULL);
    const char *type, *phase, *node, *inputs;
    double duration;
    assert_int_equal(json_unpack(trace, "{s:[{s:s, s:s, s:f, s:{s:s, s:s}}, {}!]}", "traceEvents", "name", &type, "ph",
                                 &phase, "dur", &duration, "args", "node", &node, "inputs", &inputs),
                     0);
    assert_string_equal(type, "Neg");
    assert_string_equal(phase, "X");
    assert_string_equal(inputs, "f32[2,3]");
    assert_contains(node, "\\x1b\\xff");
    json_decref(trace);
}

static void findings_come_with_a_report(void **state)
{
    refold_context *context = open_context(*state);
    refold_model *other = load_text(*state, context, "onnx 17 (x: f32[N,2]) -> (y)  y = Abs(x)");
    refold_model *broken = load_text(*state, context, "onnx 17 (x: f32[3,2]) -> (y)  y = Reshape(x, [5])");
    refold_report *report;
    assert_status(context, refold_verify(load_text(*state, context, CHAIN), other, &report), REFOLD_DIFFERENT);
    assert_contains(refold_report_render(report, REFOLD_JSON), "\"status\": \"different\"");
    assert_status(context, refold_check(broken, &report), REFOLD_INVALID);
    assert_contains(refold_error(context), "Reshape 'y'");
    assert_contains(refold_report_render(report, REFOLD_COLOR_TEXT), "\033[31merror");
    assert_null(refold_report_render(report, (refold_report_format)(REFOLD_JSON + 1)));
}

static void bad_arguments_get_a_message(void **state)
{
    static const struct {
        const char *name, *value, *message;
    } cases[] = {
        {"exakt", NULL, "did you mean 'exact'"}, {"exact", "no", "takes no value"},
        {"device", NULL, "needs a value"},       {"device", "opencl:", "is not cpu"},
        {"threads", "0", "from 1 to"},           {"growth-budget", "99999999999G", "is not a size"},
        {"growth-budget", "K", "is not a size"}, {"rules", "\033[2J", "'\\x1b[2J'"},
    };
    refold_context *context = open_context(*state);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_status(context, refold_set_option(context, cases[i].name, cases[i].value), REFOLD_ERROR_USAGE);
        assert_contains(refold_error(context), cases[i].message);
    }
    const refold_tensor inputs[] = {
        {"x", 8, 0, NULL, "a string"},
        {"x", REFOLD_INT8, -1, NULL, ""},
        {"x", REFOLD_INT8, 1, (int64_t[]){-1}, ""},
        {"x", REFOLD_INT8, 2, (int64_t[]){INT64_MAX, 4}, ""},
        {"x", REFOLD_INT8, 1, (int64_t[]){1}, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_status(context, refold_set_input(context, &inputs[i]), REFOLD_ERROR_USAGE);

    refold_model *model = load_text(*state, context, CHAIN);
    refold_model *foreign = load_text(*state, open_context(*state), CHAIN);
    assert_status(context, refold_verify(model, foreign, NULL), REFOLD_ERROR_USAGE);
    assert_status(context, refold_save(model, ""), REFOLD_ERROR_USAGE);
    assert_status(context, refold_load(context, "", &model), REFOLD_ERROR_USAGE);
    assert_status(context, refold_load_memory(context, "no model", 8, &model), REFOLD_ERROR_MODEL);
    assert_contains(refold_error(context), "model in memory: not an ONNX model");
    assert_null(model);
}

static int count_down(void *user, const char *stage, int64_t done, int64_t total)
{
    int *remaining = user;
    assert_true(*stage && (!total || done <= total));
    return (*remaining)-- == 0;
}

static void cancelling_at_any_stage_changes_no_file(void **state)
{
    const char *folder = make_test_folder(*state), *path = path_join(*state, folder, "model.onnx");
    onnx_text_write_file(*state, CHAIN, path);
    MappedFile original = read_test_file(*state, path);
    refold_context *context = open_context(*state);
    refold_model *model = load_file(context, path);
    assert_status(context, refold_set_option(context, "report", path_join(*state, folder, "page.html")), REFOLD_OK);

    int allowed = 0, remaining = 0;
    refold_set_progress(context, count_down, &remaining);
    refold_status status;
    while ((status = refold_optimize(model, path, NULL)) == REFOLD_ERROR_CANCELLED) {
        assert_string_equal(list_test_folder(*state, folder), "model.onnx");
        assert_memory_equal(read_test_file(*state, path).bytes, original.bytes, original.size);
        remaining = ++allowed;
    }
    assert_status(context, status, REFOLD_OK);
    assert_true(allowed >= 3 && remaining >= 0);
    assert_string_equal(list_test_folder(*state, folder), "model.onnx page.html");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_model_optimized_in_memory_can_be_saved_and_compared),
        ARENA_TEST(a_failed_optimize_leaves_the_model_as_it_was),
        ARENA_TEST(runs_again_at_other_sizes),
        ARENA_TEST(the_outputs_of_a_step_outlast_the_context),
        ARENA_TEST(whole_models_give_the_same_bits_on_any_number_of_threads),
        ARENA_TEST(a_trace_has_each_step_and_keeps_names_as_text),
        ARENA_TEST(findings_come_with_a_report),
        ARENA_TEST(bad_arguments_get_a_message),
        ARENA_TEST(cancelling_at_any_stage_changes_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
