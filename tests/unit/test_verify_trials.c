/* The inputs that verification tries: differences that only special ones show, and models that accept few. */
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

/* Two models that differ in what is put in the place of one %s. */
typedef struct Variants {
    const char *format, *first, *second;
} Variants;

static VerifyResult expect_of(Arena *arena, Verdict verdict, Variants variants, VerifyOptions options)
{
    return expect_with(arena, verdict, arena_printf(arena, variants.format, variants.first),
                       arena_printf(arena, variants.format, variants.second), options);
}

#define BRANCH_ON_C "y = If<then_branch=() -> (a) { a = %s(x) }, else_branch=() -> (b) { b = Relu(x) }>(c)"

static void tries_distinct_sizes_ones_and_zeros(void **state)
{
    VerifyResult result =
        expect(*state, VERDICT_VERIFIED, "(x: f32[A,B]) -> (y) u = Unsqueeze(x, [0]) t = Tanh(u) y = Squeeze(t, [0])",
               "(x: f32[A,B]) -> (y) y = Tanh(x)");
    assert_tried(&result, "A=2, B=3");
    assert_tried(&result, "A=1, B=1");
    assert_tried(&result, "A=0, B=3");
    assert_tried(&result, "A=2, B=0");
    assert_int_equal(result.changed_nodes, 1);
    assert_int_equal(result.changed_nodes_run, 1);
    assert_true(result.backends.items[0].identical);
}

static void catches_errors_at_special_sizes(void **state)
{
    static const struct {
        const char *first, *second, *inputs;
    } cases[] = {
        {"y = Identity(x)", "s = Shape(x) f = Reshape(x, [0,-1]) y = Reshape<allowzero=1>(f, s)", "f32[0,"},
        {"u = Unsqueeze(x, [0]) y = Squeeze(u, [0])", "u = Unsqueeze(x, [0]) y = Squeeze(u)", "1"},
        {"y = Identity(x)", "s = Shape(x) t = Transpose(x) y = Reshape<allowzero=1>(t, s)", "f32[2,3]"},
        {"y = Identity(x)", "y = Slice(x, [0], [50], [1])", "67]"},
        {"y = Identity(x)", "s = Shape(x) n = Gather(s, 1) c = Equal(n, 777) m = Neg(x) y = Where(c, m, x)", "777]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *header = "(x: f32[A,B]) -> (y)";
        VerifyResult result = expect(*state, VERDICT_DIFFERENT, arena_printf(*state, "%s %s", header, cases[i].first),
                                     arena_printf(*state, "%s %s", header, cases[i].second));
        assert_contains(result.difference.inputs, cases[i].inputs);
    }
}

static void overrides_defaults(void **state)
{
    expect(*state, VERDICT_DIFFERENT, "(x: f32[2,6], t: i64[2] = [4,3]) -> (y) y = Reshape(x, t)",
           "(x: f32[2,6], t: i64[2] = [4,3]) -> (y) y = Reshape(x, [4,3])");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[2], w: f32[1] = [0.0]) -> (y) y = Add(x, w)",
           "(x: f32[2], w: f32[1] = [0.0]) -> (y) y = Identity(x)");
    expect(*state, VERDICT_DIFFERENT, "(x: f32[2], w: f32[1] = [1.0]) -> (y) y = Add(x, w)",
           "(x: f32[2], w: f32[1] = [2.0]) -> (y) y = Add(x, w)");
}

static void keeps_to_given_sizes(void **state)
{
    const char *model = "(x: f32[N,M], z: f32[N]) -> (y, w) y = Neg(x) w = Neg(z)";
    GivenInput given[] = {{"x", {.rank = 2, .dims = {11, -1}}}, {"z", {.rank = 1, .dims = {12}}}};
    VerifyOptions options = {.given = {given, 1}, .trust_dim_names = true};
    VerifyResult result = expect_with(*state, VERDICT_VERIFIED, model, model, options);
    for (size_t i = 0; i < result.trials.count; i++)
        assert_contains(result.trials.items[i], "N=11");
    assert_tried(&result, "M=1");
    expect_with(*state, VERDICT_VERIFIED, model, model, (VerifyOptions){.given = {given, 2}});
    Diag diag;
    options.given.count = 2;
    Status status = verify_models(*state, &diag, model_in_opset_17(*state, model), model_in_opset_17(*state, model),
                                  &options, &result);
    assert_int_equal(status, STATUS_BAD_USAGE);
    assert_contains(diag.message, "dim 'N' is given as 11");
}

static void says_what_would_help(void **state)
{
    const char *broken = "(x: f32[2,3]) -> (y) y = Reshape(x, [5])";
    VerifyResult result = expect(*state, VERDICT_UNVERIFIED, broken, broken);
    assert_contains(result.reason, "Reshape 'y'");
    assert_contains(result.reason, "--test-shape");
}

static void dims_of_one_name_get_unequal_sizes(void **state)
{
    static const Variants cases[] = {
        /* Two sides of one input. */
        {"(x: f32[D,D]) -> (y) s = Shape(x) y = Gather(s, %s)", "0", "1"},
        /* Two of three must be equal. */
        {"(a: f32[N,2], b: f32[N,2], c: f32[N]) -> (j, y) j = Concat<axis=1>(a, b) y = Shape<end=1>(%s)", "b", "c"},
        /* They broadcast, and each in turn is the one that is 1. */
        {"(a: f32[N], b: f32[N]) -> (y) s = Add(a, b) y = Shape(%s)", "s", "a"},
        {"(a: f32[N], b: f32[N]) -> (y) s = Add(a, b) y = Shape(%s)", "s", "b"},
        /* Each is a multiple of 32. */
        {"(a: f32[N], b: f32[N]) -> (p, q, y) p = Reshape(a, [-1,32]) q = Reshape(b, [-1,32]) y = Size(%s)", "a", "b"},
        /* A branch is taken only where they are far apart. */
        {"(x: f32[N], z: f32[N]) -> (y) n = Size(x) m = Size(z) d = Sub(n, m) c = Equal(d, 40) " BRANCH_ON_C, "Neg",
         "Abs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_of(*state, VERDICT_DIFFERENT, cases[i], of_any_tool);
        expect_of(*state, VERDICT_DIFFERENT, cases[i], after_exact_rules);
        expect_of(*state, VERDICT_VERIFIED, cases[i], (VerifyOptions){.trust_dim_names = true});
    }
}

static void dims_of_one_name_may_have_to_differ(void **state)
{
    const char *model =
        "(p: f32[1,S], x: f32[1,S], m: f32[1,S]) -> (y) j = Concat<axis=1>(p, x) y = Concat<axis=0>(j, m)";
    VerifyResult result = expect(*state, VERDICT_VERIFIED, model, model);
    assert_string_equal(result.trials.items[0], "S=2, S_1=2, S_2=4");
}

static void a_computed_zero_is_tried(void **state)
{
    Variants variants = {"(x: f32[2,P,8]) -> (y) n = Shape<end=2>(x) t = Concat<axis=0>([1], n, [-1]) %s",
                         "y = Reshape(x, t)", "y = Unsqueeze(x, [0])"};
    assert_contains(expect_of(*state, VERDICT_DIFFERENT, variants, of_any_tool).difference.inputs, ",0,8]");
}

static void sizes_go_past_the_constants(void **state)
{
    static const Variants cases[] = {
        {"(x: f32[1,S]) -> (y) y = Slice(x, [%s], [9223372036854775807], [1])", "-512", "0"},
        {"(x: f32[1,S]) -> (y) y = Slice(x, [0], [%s], [1])", "9223372036854775807", "3000"},
        {"(x: f32[1,1,S]) -> (y) p = MaxPool<kernel_shape=[8], strides=[8]>(x) y = Slice(p, [0], [%s], [2])", "600",
         "601"},
        {"(x: f32[S]) -> (y) n = Size(x) r = Range(0, n, 1) y = %s(r, 700)", "Less", "LessOrEqual"},
        {"(x: f32[S,S]) -> (y) y = Trilu<upper=1>(x, %s)", "-70", "-80"},
        {"(x: f32[S]) -> (y) n = Size(x) d = Div(n, 4096) c = Greater(d, 0) " BRANCH_ON_C, "Neg", "Abs"},
        {"(x: f32[S]) -> (y) n = Size(x) f = Cast<to=f32>(n) c = Greater(f, 999.5) " BRANCH_ON_C, "Neg", "Abs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_of(*state, VERDICT_DIFFERENT, cases[i], of_any_tool);
        expect_of(*state, VERDICT_DIFFERENT, cases[i], after_exact_rules);
    }
}

static void values_go_past_the_constants(void **state)
{
    static const Variants cases[] = {
        {"(x: f32[N]) -> (y) y = %s", "Clip(x, -255.0, 255.0)", "Identity(x)"},
        {"(x: f32[N]) -> (y) y = %s", "Identity(x)", "Max(x, -1000.0)"},
        {"(x: i64[N]) -> (y) %s", "y = Identity(x)", "e = Equal(x, 50256) y = Where(e, 0, x)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_of(*state, VERDICT_DIFFERENT, cases[i], of_any_tool);
}

static void takes_both_branches(void **state)
{
    const char *format = "(x: f32[N], rate: i64[]) -> (y) c = Equal(rate, 16000) y = If<"
                         "then_branch=() -> (a) { a = %s(x) }, else_branch=() -> (b) { b = %s(x) }>(c)";
    const char *first = arena_printf(*state, format, "Neg", "Abs");
    assert_contains(
        expect(*state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Tanh", "Abs")).difference.inputs,
        "rate = 16000");
    expect(*state, VERDICT_DIFFERENT, first, arena_printf(*state, format, "Neg", "Tanh"));
}

static void tells_unreachable_branches_from_missed_ones(void **state)
{
    const char *format = "(x: f32[N,4]) -> (y) %s y = If<then_branch=() -> (a) { a = %s(x) }, else_branch=() "
                         "-> (b) { b = Abs(x) }>(c)";
    const char *never = "s = Size(x) c = Equal(s, 7)";
    VerifyResult result = expect(*state, VERDICT_VERIFIED, arena_printf(*state, format, never, "Neg"),
                                 arena_printf(*state, format, never, "Tanh"));
    assert_int_equal(result.changed_nodes_unreachable, 1);
    const char *rare = "s = ReduceSum<keepdims=0>(x) c = Greater(s, 1e9)";
    result = expect(*state, VERDICT_PARTIAL, arena_printf(*state, format, rare, "Neg"),
                    arena_printf(*state, format, rare, "Tanh"));
    assert_contains(result.reason, "1 changed node never ran");
    const char *likely = "s = ReduceMin<keepdims=0>(x) c = Greater(s, 0.0)";
    expect(*state, VERDICT_DIFFERENT, arena_printf(*state, format, likely, "Neg"),
           arena_printf(*state, format, likely, "Tanh"));
}

static void proves_a_branch_unreachable_for_any_size_when_strict(void **state)
{
    const char *format = "(x: f32[N]) -> (y) s = Size(x) c = Greater(s, 4294967296) "
                         "y = If<then_branch=() -> (a) { a = %s(x) }, else_branch=() -> (b) { b = Abs(x) }>(c)";
    const char *first = arena_printf(*state, format, "Neg");
    const char *second = arena_printf(*state, format, "Tanh");
    expect(*state, VERDICT_VERIFIED, first, second);
    expect_with(*state, VERDICT_PARTIAL, first, second, (VerifyOptions){.strict = true});
}

static void unreachable_needs_a_proof(void **state)
{
    /* The branch is taken at sizes that are too large to try. */
    Variants far = {"(x: f32[N]) -> (y) n = Size(x) c = Greater(n, 1000000000) " BRANCH_ON_C, "Neg", "Abs"};
    assert_int_equal(expect_of(*state, VERDICT_PARTIAL, far, of_any_tool).changed_nodes_unreachable, 0);

    GivenInput given = {"x", {.rank = 1, .dims = {5}}};
    VerifyResult result = expect_of(*state, VERDICT_VERIFIED, far, (VerifyOptions){.given = {&given, 1}});
    assert_int_equal(result.changed_nodes_unreachable, 1);

    /* A later node of the first model fails wherever the branch is taken. */
    Variants barred = {"(x: f32[N]) -> (y, z) n = Size(x) c = Greater(n, 9) " BRANCH_ON_C " z = Reshape(x, [4])", "Neg",
                       "Abs"};
    assert_int_equal(expect_of(*state, VERDICT_VERIFIED, barred, of_any_tool).changed_nodes_unreachable, 1);

    /* That only the second model fails in the branch proves nothing. */
    Variants broken = {"(x: f32[N,2]) -> (y) n = Size(x) c = Greater(n, 1000000000) " BRANCH_ON_C, "Neg",
                       "Transpose<perm=[0,2,1]>"};
    expect_of(*state, VERDICT_PARTIAL, broken, of_any_tool);
}

static void only_empty_inputs_count_by_proof_alone(void **state)
{
    const char *empty = "(x: f32[N,6]) -> (y) t = Reshape(x, [6,-1]) y = Reshape<allowzero=1>(t, [5,0])";
    assert_string_equal(expect(*state, VERDICT_VERIFIED, empty, empty).trials.items[0], "N=0");
    /* It also runs where every element is 77 or a little more, which is not found. */
    const char *picky = "(x: f32[N]) -> (y) d = Sub(x, 77.0) a = Abs(d) m = Mul(a, 9.0) i = Cast<to=i64>(m) y = "
                        "Gather([1.0], i)";
    expect(*state, VERDICT_UNVERIFIED, picky, picky);
}

static void a_loop_without_trips_has_inferred_types(void **state)
{
    const char *text = "(x: f64[3], n: i64[]) -> (y) z, y = Loop<body=(i: i64[], go: bool[], v) -> (go, w, o) "
                       "{ w = Neg(v) o = Abs(v) }>(n, true, x)";
    Model *model = model_in_opset_17(*state, text);
    GivenInput given = {"n", tensor_allocate(*state, DTYPE_I64, NULL, 0), true};
    tensor_set_int(&given.tensor, 0, 0);
    Datum inputs[2];
    Datum output;
    Diag diag;
    assert_ok(&diag, inputs_choose(*state, &diag, model, &(GivenInputs){&given, 1}, inputs));
    assert_ok(&diag, executor_run(executor_create(*state, model, (ExecOptions){0}), *state, &diag, inputs, &output));
    assert_int_equal(output.tensor.dtype, DTYPE_F64);
    assert_true(tensor_same_shape(&output.tensor, &(Tensor){.rank = 2, .dims = {0, 3}}));
    expect(*state, VERDICT_VERIFIED, text, text);
}

static void counts_in_a_batch_are_found(void **state)
{
    const char *model =
        "(x: f32[S,4], g: i64[N,2]) -> (y) r = Gather(g, 0) h = Div(r, 2) t = Concat<axis=0>(h, [2,2,4]) "
        "y = Reshape<allowzero=1>(x, t)";
    expect(*state, VERDICT_VERIFIED, model, model);
}

static void an_optional_that_nothing_reads_is_no_obstacle(void **state)
{
    Model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = model_in_opset_17(*state, "(x: f32[N], o: f32[1]) -> (y) y = Neg(x)");
        models[i]->graph->inputs.items[1]->declared = arena_copy(*state, &(Declared){TYPE_OTHER}, sizeof(Declared));
    }
    Diag diag;
    VerifyResult result;
    assert_ok(&diag, verify_models(*state, &diag, models[0], models[1], &(VerifyOptions){0}, &result));
    assert_int_equal(result.verdict, VERDICT_VERIFIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(tries_distinct_sizes_ones_and_zeros),
        ARENA_TEST(catches_errors_at_special_sizes),
        ARENA_TEST(overrides_defaults),
        ARENA_TEST(keeps_to_given_sizes),
        ARENA_TEST(says_what_would_help),
        ARENA_TEST(dims_of_one_name_get_unequal_sizes),
        ARENA_TEST(dims_of_one_name_may_have_to_differ),
        ARENA_TEST(a_computed_zero_is_tried),
        ARENA_TEST(sizes_go_past_the_constants),
        ARENA_TEST(values_go_past_the_constants),
        ARENA_TEST(takes_both_branches),
        ARENA_TEST(tells_unreachable_branches_from_missed_ones),
        ARENA_TEST(proves_a_branch_unreachable_for_any_size_when_strict),
        ARENA_TEST(unreachable_needs_a_proof),
        ARENA_TEST(only_empty_inputs_count_by_proof_alone),
        ARENA_TEST(a_loop_without_trips_has_inferred_types),
        ARENA_TEST(counts_in_a_batch_are_found),
        ARENA_TEST(an_optional_that_nothing_reads_is_no_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
