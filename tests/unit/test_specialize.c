/* The graph that a run plans, held against the stored one node by node. These passes change no bit. */
#include "rewrites/run/specialize.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

typedef struct Tally {
    OpKind kind;
    int count;
} Tally;

static void count_node(void *context, Node *node)
{
    Tally *tally = context;
    tally->count += node->op.kind == tally->kind;
}

static int count_nodes(const Model *model, OpKind kind)
{
    Tally tally = {kind};
    graph_walk(model->graph, count_node, &tally);
    return tally.count;
}

/* |count| nodes of that kind are left. */
static void expect(Arena *arena, const char *text, OpKind kind, int count)
{
    Model *model = model_from_text(arena, text);
    const Model *specialized = specialize_model(arena, model, true);
    assert_int_equal(count_nodes(specialized, kind), count);
    Executor *plain = executor_create(arena, model, (ExecOptions){0});
    Executor *planned = executor_create(arena, specialized, (ExecOptions){.plan = true});
    static const int64_t sizes[] = {1, 3, 0, 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_same_outputs(arena, model, plain, planned, sizes[i]);
}

static void calls_and_decided_branches_are_inlined(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[N,2]) -> (y, same)  a, same = local.Outer(x)  y = local.Inner(a)"
           " function local.Outer(u) -> (v, w) { t = local.Inner(u)  v = Mul(t, u)  w = Identity(u) }"
           " function local.Inner(p) -> (q) { q = Sub(p, 1.0) }",
           OP_CALL, 0);
    const char *choice = "onnx 17 (x: f32[N,2]) -> (y)  s = Shape(x)  d = Gather(s, %d)  c = Equal(d, 2)"
                         " y = If<then_branch=() -> (a) { a = Neg(x) }, else_branch=() -> (b) { b = Abs(x) }>(c)";
    expect(*state, arena_printf(*state, choice, 1), OP_IF, 0);
    expect(*state, arena_printf(*state, choice, 0), OP_IF, 1);
}

static void a_loop_without_trips_keeps_its_declared_output(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[2], m: f32[N]) -> (trail)  n = Size(m)"
           " trail = Loop<body=(i: i64[], go: bool[]) -> (more, seen: f32[2]) {"
           "   seen = local.Twice(x)  more = Identity(go) }>(n, true)"
           " function local.Twice(p) -> (q) { q = Add(p, p) }",
           OP_CALL, 0);
}

static void random_nodes_keep_their_streams(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[N,3]) -> (y, z)  y = local.Noise(x)  z = local.Noise(x)"
           " function local.Noise(p) -> (q) { q = RandomUniformLike(p) }",
           OP_CALL, 2);
}

static void expect_rejection(Arena *arena, const char *text, const char *message)
{
    Model *model = model_from_text(arena, text);
    Executor *executor = executor_create(arena, specialize_model(arena, model, true), (ExecOptions){.plan = true});
    Diag diag;
    Datum output;
    assert_int_equal(executor_run(executor, arena, &diag, noise_inputs(arena, model, 3), &output), STATUS_REJECTED);
    assert_contains(diag.message, message);
}

static void failures_name_the_users_node(void **state)
{
    const char *text = "onnx 17 (x: f32[%s]) -> (y)  y = local.Outer(x)"
                       " function local.Outer(u) -> (v) { v = local.Inner(u) }"
                       " function local.Inner(p) -> (q) { q = Add(p, f32[2]) }";
    expect_rejection(*state, arena_printf(*state, text, "N"), "local.Outer 'y': local.Inner ");
    expect_rejection(*state, arena_printf(*state, text, "3"), "local.Outer 'y': local.Inner ");
}

static void fixed_and_repeated_shape_arithmetic_goes(void **state)
{
    const char *text = "onnx 17 (x: f32[N,6], z: f32[N,6]) -> (a, b, c, d)"
                       " s = Shape(x)  t = Shape(x)  u = Shape(z)"
                       " a = Gather(s, 0)  b = Gather(t, 0)  c = Gather(u, 0)  d = Gather(u, 1)";
    expect(*state, text, OP_GATHER, 2);
    expect(*state, text, OP_SHAPE, 2);
    expect(*state,
           "onnx 17 (x: f32[N,6]) -> (y)  a = Softmax<axis=0>(x)  b = Softmax<axis=0>(x)  c = Softmax<axis=1>(x)"
           " y = Sum(a, b, c)",
           OP_SOFTMAX, 2);
    expect(*state, "onnx 17 (x: f32[N]) -> (y)  a = RandomUniformLike(x)  b = RandomUniformLike(x)  y = Sub(a, b)",
           OP_RANDOM_LIKE, 2);
    expect_rejection(*state, "onnx 17 (x: f32[N], z: f32[4]) -> (y)  s = Shape(x)  y = Reshape(z, s)", "Reshape 'y'");
}

static void expect_swapped_halves(Arena *arena, const char *halves, const char *rest, int count)
{
    const char *inputs = "x: f32[N,2,N,38], cos: f32[N,38], sin: f32[2,1,1,1,38]";
    expect(arena, arena_printf(arena, "onnx 17 (%s) -> (y)  %s  %s", inputs, halves, rest), OP_ROTATE_HALVES, count);
}

static void rotations_by_swapped_halves_are_joined(void **state)
{
    const char *split = "a, b = Split<axis=3>(x)";
    const char *usual = "n = Neg(b)  r = Concat<axis=-1>(n, a)  p = Mul(x, cos)  q = Mul(r, sin)  y = Add(p, q)";
    expect_swapped_halves(*state, split, usual, 1);
    expect_swapped_halves(*state, "a = Slice(x, [0], [19], [-1])  b = Slice(x, [19], [999], [3], [1])",
                          "n = Neg(b)  r = Concat<axis=3>(n, a)  p = Mul(cos, x)  q = Mul(sin, r)  y = Add(q, p)", 1);
    expect_swapped_halves(*state, "b, a = Split<axis=3>(x)", usual, 0);
    expect_swapped_halves(*state, "a, b = Split<axis=3>(x, [20,18])", usual, 0);
    expect_swapped_halves(*state, "a = Slice(x, [0], [38], [3], [2])  b = Slice(x, [19], [38], [3])", usual, 0);
    expect_swapped_halves(*state, "a = Slice(x, [0], [19], [3])  z = Abs(x)  b = Slice(z, [19], [38], [3])", usual, 0);
    expect_swapped_halves(*state, split,
                          "n = Neg(a)  r = Concat<axis=-1>(b, n)  p = Mul(x, cos)  q = Mul(r, sin)  y = Add(p, q)", 0);
    expect_swapped_halves(*state, split,
                          "n = Neg(b)  r = Concat<axis=-1>(n, a)  p = Mul(x, 0.5)  q = Mul(r, sin)  y = Add(p, q)", 0);
}

static void rotations_of_each_half_are_joined(void **state)
{
    const char *text = "onnx 17 (x: f32[N,3,11], cos: f32[N,1,4], sin: f32[N,1,4]) -> (y)"
                       " a = Slice(x, [0], [4], [2])  b = Slice(x, [4], [8], [2])"
                       " ac = Mul(a, cos)  bs = Mul(sin, b)  d = Sub(ac, bs)  %s  s = Add(q, p)"
                       " y = Concat<axis=2>(d, s)";
    expect(*state, arena_printf(*state, text, "p = Mul(b, cos)  q = Mul(a, sin)"), OP_ROTATE_HALVES, 1);
    expect(*state, arena_printf(*state, text, "p = Mul(a, cos)  q = Mul(b, sin)"), OP_ROTATE_HALVES, 0);
}

static void a_joined_rotation_still_checks_its_sizes(void **state)
{
    expect_rejection(*state,
                     "onnx 17 (x: f32[N,4], cos: f32[2,4], sin: f32[2,4]) -> (y)  a, b = Split<axis=1>(x)  n = Neg(b)"
                     " r = Concat<axis=1>(n, a)  p = Mul(x, cos)  q = Mul(r, sin)  y = Add(p, q)",
                     "RotateHalves 'y'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(calls_and_decided_branches_are_inlined),
        ARENA_TEST(a_loop_without_trips_keeps_its_declared_output),
        ARENA_TEST(random_nodes_keep_their_streams),
        ARENA_TEST(failures_name_the_users_node),
        ARENA_TEST(fixed_and_repeated_shape_arithmetic_goes),
        ARENA_TEST(rotations_by_swapped_halves_are_joined),
        ARENA_TEST(rotations_of_each_half_are_joined),
        ARENA_TEST(a_joined_rotation_still_checks_its_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
