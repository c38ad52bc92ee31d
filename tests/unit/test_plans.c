/* A planned run against one that goes node by node: it gives the same bits, in fewer steps. */
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

static int64_t count_calls(const Executor *executor)
{
    const ExecStats *stats = executor_stats(executor);
    int64_t calls = 0;
    for (size_t i = 0; i < stats->profile.count; i++)
        calls += stats->profile.items[i].calls;
    return calls;
}

/* |steps| are those of a run that repeats a size. The first sizes are those at which most coincidences hold. */
static void expect_plan(Arena *arena, const char *text, int64_t steps)
{
    static const int64_t sizes[] = {0, 1, 2, 0, 1, 3, 4, 5, 6, 7, 9, 17, 40, 2, 1, 70, 69, 70, 70};
    const Model *model = model_from_text(arena, text);
    Executor *plain = executor_create(arena, model, (ExecOptions){0});
    Executor *planned = executor_create(
        arena, model, (ExecOptions){.plan = true, .profile = true, .threads = threads_create(arena, 2)});
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_same_outputs(arena, model, plain, planned, sizes[i]);
    assert_int_equal(count_calls(planned), steps);
}

static void plans_fuse_without_changing_a_bit(void **state)
{
    expect_plan(*state,
                "onnx 17 (x: f32[N,5]) -> (y)  w = Transpose(f32[40,5])  m = MatMul(x, w)  b = Add(f32[40], m)"
                " d = Div(b, 1.4)  e = Erf(d)  p = Add(e, 1.0)  g = Mul(b, p)  y = Mul(g, 0.5)",
                1);
    expect_plan(
        *state,
        "onnx 17 (x: f32[N,4,9,9], gate: f32[N,8,1,1]) -> (y)  a = Conv<pads=[1,1,1,1]>(x, f32[8,4,3,3], f32[8])"
        " b = Conv<group=4>(x, f32[8,1,1,1])  g = Mul(b, gate)  s = Add(a, g)  r = Add(s, f32[9])"
        " y = Clip(r, 0.0)",
        2);
    expect_plan(*state,
                "onnx 17 (q: f32[2,N,3,8], k: f32[2,N,3,8]) -> (y)  a = Transpose<perm=[0,2,1,3]>(q)"
                " b = Transpose<perm=[0,2,3,1]>(k)  m = MatMul(a, b)  r = Sqrt(m)  n = IsNaN(r)  y = Where(n, 0.0, r)",
                1);
    expect_plan(*state,
                "onnx 17 (x: f32[N,3,5]) -> (y)  b = BatchNormalization(x, f32[3], f32[3], f32[3], f32[3]{1~2})"
                " s = Sigmoid(b)  y = Mul(s, b)",
                1);
    expect_plan(*state, "onnx 17 (x: f32[N,3]) -> (y)  m = MatMul(x, f32[3,1100])  y = Sub(f32[1100], m)", 1);
    expect_plan(*state, "onnx 17 (x: f32[N,9]) -> (y)  s = Softmax(x)  n = IsNaN(s)  y = Where(n, x, s)", 1);
}

static void plans_keep_what_others_read(void **state)
{
    expect_plan(*state,
                "onnx 17 (x: f32[N,6]) -> (y, r, z, p)  m = MatMul(x, f32[6,6])  r = Relu(m)  y = Tanh(r)"
                " t = Transpose(x)  p = MatMul(t, x)  z = Add(t, f32[2,1,1])",
                5);
    expect_plan(*state,
                "onnx 17 (x: f32[N,N]) -> (y)  s = Shape(x)  w = ConstantOfShape<value=f32[1]{0.5}>(s)"
                " y = MatMul(x, w)",
                1);
}

static void plans_follow_sizes_that_change_what_can_be_fused(void **state)
{
    expect_plan(*state, "onnx 17 (x: f32[N,1], z: f32[1,N]) -> (y)  r = Relu(x)  s = Add(r, z)  y = Tanh(s)", 2);
    expect_plan(*state, "onnx 17 (x: f32[N,1,2]) -> (y)  s = Squeeze(x)  t = Transpose(s)  y = MatMul(t, s)", 2);
    expect_plan(*state, "onnx 17 (x: f32[N,1,3]) -> (y, z)  y = Transpose(x)  z = Expand(x, [2,1])", 2);
}

static void plans_reuse_what_depends_only_on_shapes(void **state)
{
    expect_plan(*state,
                "onnx 17 (x: f32[N,N]) -> (y, mask)  s = Shape(x)  ones = ConstantOfShape<value=f32[1]{1}>(s)"
                " upper = Trilu(ones)  mask = Neg(upper)  y = Add(x, mask)",
                1);
    expect_plan(*state,
                "onnx 17 (x: f32[N,50]) -> (y)  s = Shape<start=1>(x)  t = Concat<axis=0>(s, s)"
                " wide = ConstantOfShape<value=f32[1]{2}>(t)  n = Size(x)  f = Cast<to=f32>(n)  w = Mul(wide, f)"
                " y = MatMul(x, w)",
                1);
    expect_plan(*state,
                "onnx 17 (x: f32[N,3]) -> (y)  m = MatMul(x, f32[3,4])  t = Transpose(m)  s = Shape(t)"
                " r = Relu(m)  y = Reshape<allowzero=1>(r, s)",
                2);
}

static void expect_column(Arena *arena, Executor *executor, const Datum *inputs, float top, float bottom)
{
    Diag diag;
    Datum output;
    assert_ok(&diag, executor_run(executor, arena, &diag, inputs, &output));
    assert_true(tensor_identical(&output.tensor, &(Tensor){DTYPE_F32, 2, {2, 1}, (float[]){top, bottom}}));
}

static void plans_check_each_size_and_notice_given_defaults(void **state)
{
    const char *text = "onnx 17 (x: f32[N,K], w: f32[2,1] = f32[2,1]{3}) -> (y)  v = Neg(w)  y = MatMul(x, v)";
    Executor *executor = executor_create(*state, model_from_text(*state, text), (ExecOptions){.plan = true});
    float elements[] = {1, 2, 3, 4};
    const Datum square = {{DTYPE_F32, 2, {2, 2}, elements}};
    const Datum too_wide = {{DTYPE_F32, 2, {1, 3}, elements}};
    const Datum one_and_two = {{DTYPE_F32, 2, {2, 1}, elements}};
    const Datum two_and_three = {{DTYPE_F32, 2, {2, 1}, elements + 1}};
    const Datum absent = {0};
    for (int round = 0; round < 2; round++) {
        expect_column(*state, executor, (Datum[]){square, absent}, -9, -21);
        expect_column(*state, executor, (Datum[]){square, one_and_two}, -5, -11);
        expect_column(*state, executor, (Datum[]){square, two_and_three}, -8, -18);
        Diag diag;
        Datum output;
        assert_int_equal(executor_run(executor, *state, &diag, (Datum[]){too_wide, one_and_two}, &output),
                         STATUS_REJECTED);
        assert_contains(diag.message, "MatMul 'y'");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(plans_fuse_without_changing_a_bit),
        ARENA_TEST(plans_keep_what_others_read),
        ARENA_TEST(plans_follow_sizes_that_change_what_can_be_fused),
        ARENA_TEST(plans_reuse_what_depends_only_on_shapes),
        ARENA_TEST(plans_check_each_size_and_notice_given_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
