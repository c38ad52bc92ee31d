/* The text form of a graph, and the counts of its operators. */
#include "graph/census.h"
#include "graph/print.h"
#include "infer/analysis.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

static const char *printed(Arena *arena, const Model *model, PrintOptions options)
{
    Text text = {.arena = arena};
    graph_print(&text, model->graph, options);
    return text_string(&text);
}

static const char *canonical(Arena *arena, const char *source)
{
    return canonical_text(arena, model_from_text(arena, source));
}

static void shows_shapes_and_small_constants(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N,3,4]) -> (y)  w = f32[12,2]"
                                           " r = Reshape(x, [0,12])  m = MatMul(r, w)  y = Mul(m, 0.5)");
    Analysis *analysis = analysis_create(*state, model, (AnalysisOptions){0});
    analysis_run(analysis);
    assert_string_equal(printed(*state, model, (PrintOptions){.dims = analysis->dims}),
                        "r: f32[N,12] = Reshape(x, [0,12])\n"
                        "m: f32[N,2] = MatMul(r, w: f32[12,2])\n"
                        "y: f32[N,2] = Mul(m, f32[]{0.5})\n"
                        "return y\n");
}

static void indents_bodies_and_escapes_names(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (c: bool[], x: f32[2]) -> (y)"
                                           " y = If<then_branch=() -> (a) { a = Relu(x) },"
                                           "        else_branch=() -> (b) { b = Neg(x) }>(c)");
    value_named(model, "a")->name = "\033[2J";
    assert_string_equal(printed(*state, model, (PrintOptions){0}), "y = If(c)\n"
                                                                   "  body():\n"
                                                                   "    \\x1b[2J = Relu(x)\n"
                                                                   "    return \\x1b[2J\n"
                                                                   "  body():\n"
                                                                   "    b = Neg(x)\n"
                                                                   "    return b\n"
                                                                   "return y\n");
}

static void the_canonical_form_ignores_inner_names_but_not_elements(void **state)
{
    const char *first = canonical(*state, "onnx 17 (x: f32[20]) -> (y)  a = Relu(x)  y = Add(a, f32[20]{1})");
    assert_string_equal(first, canonical(*state, "onnx 17 (x: f32[20]) -> (y)  b = Relu(x)  y = Add(b, f32[20]{1})"));
    assert_string_not_equal(first,
                            canonical(*state, "onnx 17 (x: f32[20]) -> (y)  a = Relu(x)  y = Add(a, f32[20]{2})"));
}

static void counts_views_and_shape_arithmetic(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N,6], c: bool[]) -> (y)"
                                           " zero = Constant<value=i64{0}>()"
                                           " s = Shape(x)  n = Gather(s, zero)  u = Unsqueeze(n, [0])"
                                           " tail = Add([1,2], [1,1])  target = Concat<axis=0>(u, tail)"
                                           " y = If<then_branch=() -> (a) { a = Reshape(x, target) },"
                                           "        else_branch=() -> (b) { t = Abs(target)  b = Reshape(x, t) }>(c)");
    Census census = census_take(*state, model);
    assert_int_equal(census.nodes, 9);
    assert_int_equal(census.views, 3);
    assert_int_equal(census.shape_nodes, 5);
    assert_int_equal(census.operators.count, 8);
    assert_string_equal(census.operators.items[5].type, "Reshape");
    assert_int_equal(census.operators.items[5].count, 2);
}

static void counts_a_function_call_with_its_body(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[2]) -> (y)  y = local.Twice(x)"
                                           " function local.Twice(p) -> (q) { r = Relu(p)  q = Mul(r, 2.0) }");
    assert_int_equal(census_take(*state, model).nodes, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(shows_shapes_and_small_constants),
        ARENA_TEST(indents_bodies_and_escapes_names),
        ARENA_TEST(the_canonical_form_ignores_inner_names_but_not_elements),
        ARENA_TEST(counts_views_and_shape_arithmetic),
        ARENA_TEST(counts_a_function_call_with_its_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
