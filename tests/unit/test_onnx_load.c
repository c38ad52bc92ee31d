#include "graph/print.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

static void the_documented_example_loads(void **state)
{
    Model *model = model_from_text(
        *state, "onnx 17 (x: f32[N,3,4], flag: bool[], k: i64[1] = [2]) -> (y, z: f32[N,?])\n"
                "w = f32[4,4]  # an initializer\n"
                "u, _, v = Split<axis=1>(x)\n"
                "t: f32[N,1,4] = MatMul(u, w)\n"
                "y = Reshape<allowzero=1>(t, [0,4])\n"
                "z = If<then_branch=() -> (a) { a = local.Twice<slope=0.5>(y) },\n"
                "       else_branch=() -> (b) { b = com.example.Mystery(y) }>(flag)\n"
                "function local.Twice<slope>(p) -> (q) { r = LeakyRelu<alpha=@slope>(p)  q = Mul(r, 2.0) }");
    assert_int_equal(value_named(model, "y")->producer->op.reshape.zero, ZERO_IS_LITERAL);
    assert_int_equal(value_named(model, "z")->producer->op.kind, OP_IF);
    assert_int_equal(value_named(model, "a")->producer->op.kind, OP_CALL);
    assert_true(value_named(model, "a/r")->producer->op.activation.alpha == 0.5F);
    assert_string_equal(value_named(model, "b")->producer->type, "com.example.Mystery");
    assert_int_equal(value_named(model, "u")->producer->op.kind, OP_SPLIT);
    assert_non_null(value_named(model, "k")->fallback);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(the_documented_example_loads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
