/* Accuracy, bits that must not change with an element's position, and fused kernels. */
#include "tests/opencl/harness.h"

#include <math.h>

#include "exec/exec.h"
#include "tests/support/onnx_text.h"

static void erf_and_tanh_are_within_three_ulp(void **state)
{
    const Rig *rig = *state;
    static const struct {
        const char *name;
        double (*exact)(double);
    } functions[] = {{"Erf", erf}, {"Tanh", tanh}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const char *text = arena_printf(rig->arena, "%s(f32[100000]{-5~5})", functions[i].name);
        KernelCall call = prepare_case(rig->arena, &(Case){text});
        Tensor y;
        assert_ok(call.diag, run_on_device(rig, &call, &y));
        for (int64_t k = 0; k < tensor_count(&y); k++) {
            double exact = functions[i].exact(tensor_get_float(call.inputs, k));
            if (fabs(tensor_get_float(&y, k) - exact) > 3 * ldexp(1, ilogb(exact) - 23))
                fail_msg("%s(%.9g) is %.9g", functions[i].name, tensor_get_float(call.inputs, k),
                         tensor_get_float(&y, k));
        }
    }
}

/* The last |rows| of operand 0 must give the same bits alone as they do after the others. */
static void check_rows_alone(const Rig *rig, const char *text, int64_t rows)
{
    KernelCall call = prepare_case(rig->arena, &(Case){text});
    Tensor whole, part;
    assert_ok(call.diag, run_on_device(rig, &call, &whole));
    Tensor *inputs = arena_copy(rig->arena, call.inputs, sizeof(Tensor) * (size_t)call.input_count);
    size_t all_bytes = tensor_bytes(inputs);
    inputs[0].dims[0] = call.outputs[0].dims[0] = rows;
    inputs[0].data = (char *)inputs[0].data + all_bytes - tensor_bytes(inputs);
    call.inputs = inputs;
    assert_ok(call.diag, run_on_device(rig, &call, &part));
    if (memcmp(part.data, (char *)whole.data + tensor_bytes(&whole) - tensor_bytes(&part), tensor_bytes(&part)) != 0)
        fail_msg("%s changes with the rows before it", text);
}

static void bits_do_not_depend_on_position(void **state)
{
    static const char *const calls[] = {
        "Erf(f32[67,13]{-3~3})",
        "Sin(f32[67,13]{-300~300})",
        "ReduceSum(f32[67,531], [1])",
        "MatMul(f32[67,131], f32[131,19])",
        "Conv<pads=[1,1,1,1]>(f32[11,3,7,5], f32[11,3,3,3], f32[11])",
    };
    const Rig *rig = *state;
    bool prefers_general = rig->device->prefers_general;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        /* Only a verification's products promise it on a GPU. */
        rig->device->prefers_general =
            prefers_general || (rig->device->variant == VARIANT_GPU && strstr(calls[i], "MatMul"));
        check_rows_alone(rig, calls[i], 1);
        check_rows_alone(rig, calls[i], 10);
    }
    rig->device->prefers_general = prefers_general;
}

/* Feeds each input its default. */
static Tensor run_model(Arena *arena, const Model *model, ExecOptions options, int64_t *device_nodes)
{
    Executor *executor = executor_create(arena, model, options);
    const Values *declared = &model->graph->inputs;
    Datum *inputs = ARENA_ARRAY(arena, Datum, declared->count), output;
    for (size_t i = 0; i < declared->count; i++)
        inputs[i].tensor = *declared->items[i]->fallback;
    Diag diag;
    assert_ok(&diag, executor_run(executor, arena, &diag, inputs, &output));
    assert_int_equal(executor_stats(executor)->fallback_nodes, 0);
    *device_nodes = executor_stats(executor)->device_nodes;
    return output.tensor;
}

static void neighbours_fuse_into_one_node(void **state)
{
    static const char *const models[] = {
        "(x: f32[2,3,9,7] = f32[2,3,9,7]) -> (y) c = Conv<pads=[1,1,1,1]>(x, f32[11,3,3,3], f32[11])"
        "s = Add(c, f32[2,11,9,7]) h = HardSigmoid(s) y = Mul(s, h)",
        "(x: f32[2,19,3,5] = f32[2,19,3,5], k: f32[2,17,3,5] = f32[2,17,3,5]) -> (y) a = Transpose<perm=[0,2,1,3]>(x)"
        "b = Transpose<perm=[0,2,3,1]>(k) p = MatMul(a, b) y = Add(p, f32[2,1,1,17])",
        "(x: f32[37,19] = f32[37,19]) -> (y) s = Softmax(x) d = Sub(s, 0.04) r = Sqrt(d) "
        "bad = IsNaN(r) w = Where(bad, 0.25, r) y = Clip(w, 0.1, 0.9)",
    };
    const Rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        Arena *arena = arena_create(rig->arena);
        const Model *model = model_from_text(arena, arena_printf(arena, "onnx 17 %s", models[i]));
        int64_t nodes = 0;
        Tensor expected = run_model(arena, model, (ExecOptions){0}, &nodes);
        Tensor fused = run_model(arena, model, (ExecOptions){.device = &rig->device->backend, .plan = true}, &nodes);
        assert_close(models[i], &fused, &expected);
        assert_int_equal(nodes, 1);
        arena_destroy(arena);
    }
}

int test_numerics(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(bits_do_not_depend_on_position),
        RIG_TEST(erf_and_tanh_are_within_three_ulp),
        RIG_TEST(neighbours_fuse_into_one_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
