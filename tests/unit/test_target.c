/* What a target allows, and what the ONNX writer makes of one that is not the source's. */
#include "infer/analysis.h"
#include "rewrites/fit/fit.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

static Model *analyzed(Arena *arena, const char *text)
{
    Model *model = model_from_text(arena, text);
    Analysis *analysis = analysis_create(arena, model, (AnalysisOptions){0});
    analysis_run(analysis);
    model->dims = analysis->dims;
    return model;
}

static void a_target_says_which_nodes_may_be_written(void **state)
{
    static const struct {
        const char *statement; /* in opset 20 */
        int64_t opset;
        int max_rank;
        bool is_allowed;
    } cases[] = {
        {"y = Gelu(x)", 21, .is_allowed = true},
        {"y = Gelu(x)", 19},
        {"y = com.example.Mystery(x)", 20, .is_allowed = true},
        {"y = Mystery(x)", 19},
        {"y = MeanVarianceNormalization<axes=[1]>(x)", 9, .is_allowed = true},
        {"y = MeanVarianceNormalization<axes=[1]>(x)", 8},
        {"y = ScatterND<reduction=add>(x, i64[1,1]{0}, f32[1,4])", 16, .is_allowed = true},
        {"y = ScatterND<reduction=max>(x, i64[1,1]{0}, f32[1,4])", 16},
        {"y = Resize(x, _, [1.0,2.0])", 13, .is_allowed = true},
        {"y = Resize(x, _, [1.0,2.0])", 11},
        {"y = Loop<body=(i, c, a) -> (c, b) { b = Neg(a) }>(3, _, x)", 11, .is_allowed = true},
        {"y = Unsqueeze(x, [0,1])", 20, .max_rank = 4, .is_allowed = true},
        {"y = Unsqueeze(x, [0,1,2])", 20, .max_rank = 4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Model *model = analyzed(*state, arena_printf(*state, "onnx 20 (x: f32[N,4]) -> (y) %s", cases[i].statement));
        model->target.opsets.of[DOMAIN_STANDARD] = cases[i].opset;
        model->target.max_rank = cases[i].max_rank;
        if (target_allows(*state, value_named(model, "y")->producer) != cases[i].is_allowed)
            fail_msg("case %zu: %s", i, cases[i].statement);
    }
}

static Status save_in_opset(Arena *arena, Diag *diag, const char *text, int64_t opset, Model **saved)
{
    Model *model = analyzed(arena, text);
    model->target.opsets.of[DOMAIN_STANDARD] = opset;
    return save_and_load(arena, diag, model, saved);
}

static void nodes_are_written_anew_in_another_opset(void **state)
{
    Diag diag;
    Model *saved = NULL;
    assert_ok(&diag, save_in_opset(*state, &diag,
                                   "onnx 13 (x: f32[N,4], c: bool[]) -> (y) "
                                   "y = If<then_branch=() -> (a) { a = Unsqueeze(x, [0]) }, "
                                   "       else_branch=() -> (b) { n = local.Twice(x)  b = Unsqueeze(n, [1]) }>(c) "
                                   "function local.Twice(p) -> (q) { q = Add(p, p) }",
                                   11, &saved));
    assert_string_equal(saved->description, "ONNX, IR 6, opset 11");
    const Node *unsqueeze = value_named(saved, "a")->producer;
    assert_int_equal(unsqueeze->op.kind, OP_UNSQUEEZE);
    assert_int_equal(((const NodeProto *)unsqueeze->source)->n_input, 1);
    const Node *sum = node_input(value_named(saved, "n")->producer, 0)->producer;
    assert_int_equal(sum->op.kind, OP_ADD);
    assert_ptr_equal(node_input(sum, 0), value_named(saved, "x"));
}

static void a_node_that_the_opset_lacks_is_named(void **state)
{
    Diag diag;
    Model *saved = NULL;
    assert_int_equal(save_in_opset(*state, &diag, "onnx 20 (x: f32[4]) -> (y) y = Gelu(x)", 11, &saved),
                     STATUS_UNSUPPORTED);
    assert_contains(diag.message, "node 'y': this Gelu cannot be written");
}

static Status fit(Diag *diag, Model *model, FitOptions goal)
{
    return fold_and_fit(model->arena, diag, model, &(PassOptions){0}, &goal, &(PassResult){0});
}

static void fitting_writes_the_expansion_of_what_the_target_lacks(void **state)
{
    Model *model = model_from_text(*state, "onnx 20 (x: f16[N,4]) -> (y) "
                                           "g = Gelu(x)  n = LayerNormalization(g, f16[4]) "
                                           "y = MeanVarianceNormalization<axes=[1]>(n)");
    Diag diag;
    assert_ok(&diag, fit(&diag, model, (FitOptions){.opset = 18}));
    assert_int_equal(value_named(model, "g")->producer->op.kind, OP_MUL);
    assert_int_equal(value_named(model, "n")->producer->op.kind, OP_LAYER_NORM);
    assert_int_equal(value_named(model, "y")->producer->op.kind, OP_CALL);

    assert_ok(&diag, fit(&diag, model, (FitOptions){.opset = 11}));
    assert_int_equal(value_named(model, "n")->producer->op.kind, OP_MUL);
}

static void fitting_looks_into_functions(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N,4]) -> (y) y = local.F(x) function local.F(p) -> (q) "
                                           "{ u = Unsqueeze(p, [0,1,2])  q = Flatten<axis=4>(u) }");
    Diag diag;
    assert_int_equal(fit(&diag, model, (FitOptions){.max_rank = 4}), STATUS_OK);
    FOR_EACH_NODE (node, model->graph) {
        assert_int_not_equal(node->op.kind, OP_CALL);
        assert_true(node->outputs[0]->meta.ranked);
        assert_in_range(node->outputs[0]->meta.rank, 0, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_target_says_which_nodes_may_be_written),
        ARENA_TEST(nodes_are_written_anew_in_another_opset),
        ARENA_TEST(fitting_writes_the_expansion_of_what_the_target_lacks),
        ARENA_TEST(fitting_looks_into_functions),
        ARENA_TEST(a_node_that_the_opset_lacks_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
