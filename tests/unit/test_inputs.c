/* Models that accept few inputs. Whatever is chosen for them must run. */
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

static const char *const demanding_models[] = {
    /* Sizes. */
    "(s: f32[B,S], p: f32[B,P], m: f32[B,T]) -> (y) c = Concat<axis=1>(p, s) y = Concat<axis=0>(c, m)",
    ("(x: f32[1,1,H,W]) -> (y) p = MaxPool<kernel_shape=[32,32], strides=[32,32]>(x) u = Resize(p, _, [1.0,1,32,32]) y "
     "= Concat<axis=1>(u, x)"),
    "(x: f32[N,1,T]) -> (y) y = Conv(x, f32[1,1,400])",
    "(x: f32[N,L]) -> (y) y = Reshape(x, [0,3,224,224])",
    "(x: f32[H,W]) -> (y) y = Reshape(x, [221])",
    ("(a: f32[?,?], b: f32[?,?], c: f32[?,?]) -> (y) m = MatMul(a, b) j = Concat<axis=1>(m, c) y = Reshape(j, "
     "[7,-1,5])"),
    "(x: f32[*]) -> (y) y = Conv(x, f32[2,3,3,3])",
    "(x: f32[N], z: f32[M]) -> (y) s = Size(z) r = Range(0, s, 1) y = Gather(x, r)",
    "(x: seq(f32[N,2])) -> (y) y = ConcatFromSequence<axis=0>(x)",
    "(x: f32[A], z: f32[B]) -> (y) s = Shape(z) r = Reshape(x, s) y = Gather(r, [8])",
    "(x: f32[A,B,C]) -> (y) s = Shape<start=2>(x) y = Reshape<allowzero=1>(x, s)",
    /* Elements. */
    "(i: i32[N,50]) -> (y) c = Cast<to=i64>(i) y = Gather(f32[3,2], c)",
    "(x: f32[A,B], i: i64[9,2]) -> (y) y = GatherND(x, i)",
    "(x: f32[A,B,7], t: i64[3]) -> (y) y = Reshape(x, t)",
    "(x: f32[3,1,4,1], a: i64[2]) -> (y) y = Squeeze(x, a)",
    "(x: f32[3], a: i64[3]) -> (y) y = Unsqueeze(x, a)",
    "(x: f32[3,4,5], a: i64[2]) -> (y) y = ReduceSum(x, a)",
    "(x: f32[N,11], p: i64[3]) -> (a, b, c) a, b, c = Split<axis=1>(x, p)",
    "(x: f32[N,1,5], s: i64[3]) -> (y) y = Expand(x, s)",
    "(x: f32[N], k: i64[1]) -> (y, i) y, i = TopK(x, k)",
    "(x: f32[T,B,2], n: i32[B]) -> (y) y = GRU<hidden_size=1>(x, f32[1,3,2], f32[1,3,1], _, n)",
    "(a: i32[N,30], b: i32[N,30]) -> (y) y = Div(a, b)",
    "(x: f32[1,1,H,W], s: f32[4]) -> (y) y = Resize(x, _, s)",
    /* Elements that are sizes. */
    ("(x: f32[S,4], g: i64[1,2]) -> (y) f = Reshape(g, [-1]) h = Div(f, 14) t = Concat<axis=0>(h, [14,14,4]) y = "
     "Reshape(x, t)"),
    /* The number of times that a token occurs. */
    ("(ids: i64[S], x: f32[S,4], v: f32[576,4]) -> (y) m = Equal(ids, 32000) n = NonZero(m) i = Transpose(n) y = "
     "ScatterND(x, i, v)"),
    ("(ids: i64[B,S], x: f32[B,S,8], v: f32[V,49,8]) -> (y) e = Equal(ids, 7) u = Unsqueeze(e, [2]) s = Shape(x) m = "
     "Expand(u, s) n = NonZero(m) i = Transpose(n) f = Reshape(v, [-1]) y = ScatterND(x, i, f)"),
    "(m: bool[S], x: f32[S]) -> (y) c = Compress(x, m) y = Reshape(c, [10,10])",
};

static void chosen_inputs_run(void **state)
{
    for (size_t i = 0; i < COUNT_OF(demanding_models); i++) {
        Model *model = model_in_opset_17(*state, demanding_models[i]);
        Datum *inputs = ARENA_ARRAY(*state, Datum, model->graph->inputs.count);
        Datum *outputs = ARENA_ARRAY(*state, Datum, graph_output_count(model->graph));
        Diag diag;
        assert_ok(&diag, inputs_choose(*state, &diag, model, NULL, inputs));
        if (executor_run(executor_create(*state, model, (ExecOptions){0}), *state, &diag, inputs, outputs) != STATUS_OK)
            fail_msg("%s\n%s", demanding_models[i], diag.message);
    }
}

static void verification_finds_several(void **state)
{
    for (size_t i = 0; i < COUNT_OF(demanding_models); i++) {
        const char *model = demanding_models[i];
        VerifyOptions options = {.trust_dim_names = i % 2 == 1};
        VerifyResult result = expect_with(*state, VERDICT_VERIFIED, model, model, options);
        if (result.trials.count < 3)
            fail_msg("only %zu trials for\n%s", result.trials.count, model);
    }
}

static void dims_of_one_name_may_be_given_unequal(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[B,N], z: f32[B,N]) -> (y) y = Concat<axis=1>(x, z)");
    GivenInput given[] = {{"x", {.rank = 2, .dims = {-1, 11}}}, {"z", {.rank = 2, .dims = {5, 12}}}};
    Datum inputs[2];
    Diag diag;
    assert_ok(&diag, inputs_choose(*state, &diag, model, &(GivenInputs){given, 2}, inputs));
    assert_true(tensor_same_shape(&inputs[0].tensor, &(Tensor){.rank = 2, .dims = {5, 11}}));
    assert_true(tensor_same_shape(&inputs[1].tensor, &given[1].tensor));
}

static void indices_vary_and_masks_are_binary(void **state)
{
    Model *model =
        model_from_text(*state, "onnx 17 (i: i64[200], m: i64[200]) -> (y, z) y = Gather(f32[50], i) z = Sub(1, m)");
    Datum inputs[2];
    Diag diag;
    assert_ok(&diag, inputs_choose(*state, &diag, model, NULL, inputs));
    uint64_t seen[2] = {0};
    for (int input = 0; input < 2; input++) {
        for (int i = 0; i < 200; i++) {
            assert_in_range(tensor_get_int(&inputs[input].tensor, i), 0, 49);
            seen[input] |= (uint64_t)1 << tensor_get_int(&inputs[input].tensor, i);
        }
    }
    assert_true(__builtin_popcountll(seen[0]) > 40);
    assert_int_equal(seen[1], 3);
}

static void given_inputs_are_kept_and_checked(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N,3], z: f32[N], w: f32[1] = [1.0]) -> (y) y = Neg(x)");
    GivenInput given = {"x", tensor_allocate(*state, DTYPE_F32, (int64_t[]){9, 3}, 2), true};
    const GivenInputs list = {&given, 1};
    Datum inputs[3];
    Diag diag;
    assert_ok(&diag, inputs_choose(*state, &diag, model, &list, inputs));
    assert_ptr_equal(inputs[0].tensor.data, given.tensor.data);
    assert_int_equal(inputs[1].tensor.dims[0], 9);
    assert_false(tensor_is_present(&inputs[2].tensor));

    given.tensor.dims[1] = 2;
    assert_int_equal(inputs_choose(*state, &diag, model, &list, inputs), STATUS_BAD_USAGE);
    assert_contains(diag.message, "input 'x' expects f32[N,3], but was given f32[9,2]");
    given.name = "q";
    assert_int_equal(inputs_choose(*state, &diag, model, &list, inputs), STATUS_BAD_USAGE);
    assert_contains(diag.message, "the inputs are 'x', 'z', 'w'");
}

static void a_missing_kernel_is_named_if_every_run_needs_it(void **state)
{
    const char *format = "onnx 17 (x: f32[N], c: bool[]) -> (y) "
                         "y = If<then_branch=() -> (a) { a = %s(x) }, else_branch=() -> (b) { b = my.Other(x) }>(c)";
    Datum inputs[2];
    Diag diag;
    Model *model = model_from_text(*state, arena_printf(*state, format, "my.Op"));
    assert_int_equal(inputs_choose(*state, &diag, model, NULL, inputs), STATUS_UNSUPPORTED);
    assert_contains(diag.message, "my.Other 'b': there is no kernel");
    model = model_from_text(*state, arena_printf(*state, format, "Neg"));
    assert_ok(&diag, inputs_choose(*state, &diag, model, NULL, inputs));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(chosen_inputs_run),
        ARENA_TEST(verification_finds_several),
        ARENA_TEST(dims_of_one_name_may_be_given_unequal),
        ARENA_TEST(indices_vary_and_masks_are_binary),
        ARENA_TEST(given_inputs_are_kept_and_checked),
        ARENA_TEST(a_missing_kernel_is_named_if_every_run_needs_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
