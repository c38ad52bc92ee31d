/* What verification makes of a device that computes wrongly or fails. */
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"
#include "verify/verify.h"

#define NEGATES "onnx 17 (x: f32[N,128]) -> (y) y = Neg(x)"
#define ALSO_NEGATES "onnx 17 (x: f32[N,128]) -> (y) a = Mul(x, 2.0) n = Neg(a) y = Mul(n, 0.5)"

/* A device in host memory that runs Neg alone. */
typedef struct FaultyDevice {
    Backend backend;
    Arena *arena;
    float factor;   /* by which its results are off */
    Status failure; /* of every call after the first |good_calls| that can fail */
    int good_calls;
    int calls;
} FaultyDevice;

static Status faulty_call(Backend *backend, Diag *diag)
{
    FaultyDevice *device = (FaultyDevice *)backend;
    return device->calls++ < device->good_calls || !device->failure ? STATUS_OK
                                                                    : FAIL(diag, device->failure, "it broke");
}

static bool faulty_supports(Backend *backend, const KernelCall *call)
{
    (void)backend;
    return call->op->kind == OP_NEG;
}

static Status faulty_run(Backend *backend, const KernelCall *call)
{
    for (int64_t i = 0; i < tensor_count(call->outputs); i++)
        tensor_set_float(call->outputs, i, -tensor_get_float(call->inputs, i) * ((FaultyDevice *)backend)->factor);
    return faulty_call(backend, call->diag);
}

static Status faulty_allocate(Backend *backend, Diag *diag, size_t size, void **buffer)
{
    TRY(faulty_call(backend, diag));
    *buffer = arena_buffer(((FaultyDevice *)backend)->arena, size);
    return STATUS_OK;
}

static void faulty_release(Backend *backend, void *buffer)
{
    (void)backend, (void)buffer;
}

static Status faulty_copy(Backend *backend, Diag *diag, void *target, const void *source, size_t size)
{
    memcpy(target, source, size);
    return faulty_call(backend, diag);
}

static Status faulty_download(Backend *backend, Diag *diag, void *host, void *buffer, size_t size)
{
    return faulty_copy(backend, diag, host, buffer, size);
}

static FaultyDevice faulty_device(Arena *arena, float factor)
{
    Backend backend = {.name = "faulty",
                       .supports = faulty_supports,
                       .run = faulty_run,
                       .allocate = faulty_allocate,
                       .release = faulty_release,
                       .upload = faulty_copy,
                       .download = faulty_download,
                       .finish = faulty_call};
    return (FaultyDevice){backend, arena, factor};
}

static Status verify_on(FaultyDevice *device, bool is_optional, const char *first, const char *second,
                        VerifyResult *result)
{
    Arena *arena = device->arena;
    VerifyOptions options = {
        .devices = &(Backend *){&device->backend}, .device_count = 1, .devices_are_optional = is_optional};
    return verify_models(arena, &(Diag){0}, model_from_text(arena, first), model_from_text(arena, second), &options,
                         result);
}

static void assert_set_aside(const VerifyResult *result, const char *cause)
{
    assert_int_equal(result->verdict, VERDICT_VERIFIED);
    assert_int_equal(result->backends.count, 1);
    assert_int_equal(result->backends.items[0].trials, result->trials.count);
    assert_int_equal(result->notes.count, 1);
    assert_contains(result->notes.items[0], "the device faulty was set aside");
    assert_contains(result->notes.items[0], cause);
}

static void a_rounding_error_may_tip_a_step_over(void **state)
{
    const char *model = "onnx 17 (x: f32[N,128]) -> (y) n = Neg(x) m = Mul(x, -1.0) y = Less(n, m)";
    FaultyDevice device = faulty_device(*state, 1.0000002F);
    VerifyResult result;
    assert_int_equal(verify_on(&device, false, model, model, &result), STATUS_OK);
    assert_int_equal(result.verdict, VERDICT_VERIFIED);
    assert_true(result.backends.items[1].device_nodes > 0);
    assert_int_equal(result.backends.items[1].trials, result.backends.items[0].trials);
}

static void a_device_that_disagrees_on_the_first_model_is_set_aside_unless_asked_for(void **state)
{
    FaultyDevice device = faulty_device(*state, 1.01F);
    VerifyResult result;
    assert_int_equal(verify_on(&device, true, NEGATES, ALSO_NEGATES, &result), STATUS_OK);
    assert_set_aside(&result, "disagree on the first model: output 'y' differs");
    assert_int_equal(verify_on(&device, false, NEGATES, ALSO_NEGATES, &result), STATUS_OK);
    assert_int_equal(result.verdict, VERDICT_DIFFERENT);
    assert_string_equal(result.difference.backend, "faulty");
}

static void a_second_model_that_differs_only_on_the_device_differs(void **state)
{
    FaultyDevice device = faulty_device(*state, 1.01F);
    VerifyResult result;
    assert_int_equal(verify_on(&device, true, "onnx 17 (x: f32[N,128]) -> (y) y = Mul(x, -1.0)", NEGATES, &result),
                     STATUS_OK);
    assert_int_equal(result.verdict, VERDICT_DIFFERENT);
    assert_string_equal(result.difference.backend, "faulty");
}

/* The calls span the runs of both models in the first trials. */
static void a_device_that_fails_at_any_call_is_set_aside_unless_asked_for(void **state)
{
    static const Status failures[] = {STATUS_DEVICE, STATUS_NO_MEMORY, STATUS_LIMIT, STATUS_IO};
    VerifyResult result;
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        for (int good_calls = 0; good_calls < 24; good_calls++) {
            FaultyDevice device = faulty_device(*state, 1);
            device.failure = failures[i];
            device.good_calls = good_calls;
            assert_int_equal(verify_on(&device, true, NEGATES, ALSO_NEGATES, &result), STATUS_OK);
            assert_set_aside(&result, "it broke");
            device.calls = 0;
            assert_int_equal(verify_on(&device, false, NEGATES, ALSO_NEGATES, &result), failures[i]);
        }
    }
}

static void the_cpu_still_finds_a_difference_afterwards(void **state)
{
    FaultyDevice device = faulty_device(*state, 1);
    device.failure = STATUS_DEVICE;
    VerifyResult result;
    const char *second = "onnx 17 (x: f32[N,128]) -> (y) s = Slice(x, [0], [10], [0]) y = Neg(s)";
    assert_int_equal(verify_on(&device, true, NEGATES, second, &result), STATUS_OK);
    assert_int_equal(result.verdict, VERDICT_DIFFERENT);
    assert_string_equal(result.difference.backend, "CPU");
    assert_contains(result.notes.items[0], "was set aside");
}

static void cancellation_is_no_failure_of_the_device(void **state)
{
    FaultyDevice device = faulty_device(*state, 1);
    device.failure = STATUS_CANCELLED;
    VerifyResult result;
    assert_int_equal(verify_on(&device, true, NEGATES, ALSO_NEGATES, &result), STATUS_CANCELLED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_rounding_error_may_tip_a_step_over),
        ARENA_TEST(a_device_that_disagrees_on_the_first_model_is_set_aside_unless_asked_for),
        ARENA_TEST(a_second_model_that_differs_only_on_the_device_differs),
        ARENA_TEST(a_device_that_fails_at_any_call_is_set_aside_unless_asked_for),
        ARENA_TEST(the_cpu_still_finds_a_difference_afterwards),
        ARENA_TEST(cancellation_is_no_failure_of_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
