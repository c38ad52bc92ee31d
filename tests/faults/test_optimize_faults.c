/* Fails each allocation, write, sync and rename of a whole run in place. The sanitizer build finds any leak. */
#include "api/refold.h"
#include "tests/faults/faults.h"
#include "tests/support/onnx_text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

static const char model_text[] = "onnx 17 (x: f32[N,4], c: bool[]) -> (y) "
                                 "u = Unsqueeze(x, [1])  v = Reshape(u, [0,4])  w = MatMul(v, f32[4,4]) "
                                 "y = If<then_branch=() -> (a) { a = f.Twice(w) }, "
                                 "       else_branch=() -> (b) { t = Transpose(w)  b = Transpose(t) }>(c) "
                                 "function f.Twice(p) -> (q) { q = Add(p, p) }";

static refold_status optimize_in_place(const char *path)
{
    refold_context *context = refold_context_create();
    if (!context)
        return REFOLD_ERROR_MEMORY;
    refold_model *model = NULL;
    refold_status status = refold_set_option(context, "device", "cpu");
    if (status == REFOLD_OK)
        status = refold_load(context, path, &model);
    if (status == REFOLD_OK)
        status = refold_optimize(model, path, NULL);
    assert_true(status == REFOLD_OK || refold_error(context)[0]);
    refold_context_free(context);
    return status;
}

static void fail_each_call(Arena *arena, Fault fault, refold_status expected)
{
    const char *folder = make_test_folder(arena);
    const char *path = path_join(arena, folder, "model.onnx");
    onnx_text_write_file(arena, model_text, path);
    MappedFile original = read_test_file(arena, path);
    const char *descriptors = list_test_folder(arena, "/proc/self/fd");
    for (int delay = 0;; delay++) {
        fault_arm(fault, delay);
        refold_status status = optimize_in_place(path);
        bool struck = fault_disarm();
        Arena *scratch = arena_create(arena);
        MappedFile now = read_test_file(scratch, path);
        bool is_unchanged = now.size == original.size && memcmp(now.bytes, original.bytes, now.size) == 0;
        if (status != (struck ? expected : REFOLD_OK) || is_unchanged != struck)
            fail_msg("call %d: status %d, file %s", delay, status, is_unchanged ? "unchanged" : "changed");
        assert_string_equal(list_test_folder(scratch, folder), "model.onnx");
        assert_string_equal(list_test_folder(scratch, "/proc/self/fd"), descriptors);
        arena_destroy(scratch);
        if (!struck) {
            assert_true(delay > 0);
            return;
        }
    }
}

static void each_allocation_may_fail(void **state)
{
    fail_each_call(*state, FAULT_MEMORY, REFOLD_ERROR_MEMORY);
}

static void each_disk_operation_may_fail(void **state)
{
    fail_each_call(*state, FAULT_DISK, REFOLD_ERROR_IO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(each_allocation_may_fail), ARENA_TEST(each_disk_operation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
