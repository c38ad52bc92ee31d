/* The driver's options and what it reports. The rules themselves are tested in tests/rewrites. */
#include "graph/census.h"
#include "rewrites/edit/cuts.h"
#include "rewrites/edit/interface.h"
#include "rewrites/fold/rules.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rewriting.h"
#include "tests/support/testing.h"

static PassOptions defaults(void)
{
    return (PassOptions){.rules = rules_all(), .growth_budget = -1};
}

static int64_t nodes_left(Arena *arena, Model *model, const PassOptions *options)
{
    PassResult result;
    return census_take(arena, rewrite_and_reload(arena, model, options, &result)).nodes;
}

static void shared_names_are_trusted_and_listed_only_on_request(void **state)
{
    const char *text = "onnx 17 (x: f32[N,K], z: f32[N,M]) -> (y, w)"
                       "n = Shape<end=1>(z)  target = Concat<axis=0>(n, [-1,1])  y = Reshape(x, target)  w = Relu(z)";
    PassOptions options = defaults();
    PassResult result;
    rewrite_and_reload(*state, model_from_text(*state, text), &options, &result);
    assert_int_equal(result.fired.count, 0);
    assert_int_equal(result.assumed_names.count, 0);

    options.trust_dim_names = true;
    rewrite_and_reload(*state, model_from_text(*state, text), &options, &result);
    assert_true(result.fired.count > 0);
    assert_int_equal(result.assumed_names.count, 1);
    assert_string_equal(result.assumed_names.items[0], "N");
}

static void the_growth_budget_bounds_all_folds_together(void **state)
{
    const char *text = "onnx 17 (x: f32[N,1]) -> (y)"
                       "a = Expand(1.5, [1000])  b = Expand(2.5, [1000])  c = Max(x, a)  y = Pow(c, b)";
    PassOptions options = defaults();
    const Rule *folding = NULL;
    for (int i = 0; i < options.rules.count; i++)
        if (strcmp(options.rules.items[i]->name, "fold-constants") == 0)
            folding = options.rules.items[i];
    options.rules = (RuleList){&folding, 1};
    assert_int_equal(nodes_left(*state, model_from_text(*state, text), &options), 3);
    options.growth_budget = 8000;
    assert_int_equal(nodes_left(*state, model_from_text(*state, text), &options), 2);
    options.growth_budget = 0;
    assert_int_equal(nodes_left(*state, model_from_text(*state, text), &options), 4);
}

static void a_kept_node_stays_and_an_unknown_one_is_an_error(void **state)
{
    const char *text = "onnx 17 (x: f32[N]) -> (y)  a = Unsqueeze(x, [0])  b = Squeeze(a, [0])  y = Relu(b)";
    PassOptions options = defaults();
    VECTOR_PUSH(*state, &options.keep_nodes, "a");
    assert_int_equal(nodes_left(*state, model_from_text(*state, text), &options), 3);

    Diag diag;
    PassResult result;
    options.keep_nodes.items[0] = "c";
    assert_int_equal(passes_run(*state, &diag, model_from_text(*state, text), &options, &result), STATUS_BAD_USAGE);
    assert_contains(diag.message, "no node named 'c'");
}

static void a_fixed_dim_and_fewer_outputs_let_more_fold(void **state)
{
    Diag diag;
    PassOptions options = defaults();
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N,M]) -> (y, z)  y = Shape(x)  z = Relu(x)");
    Strings outputs = {0};
    VECTOR_PUSH(*state, &outputs, "y");
    assert_int_equal(interface_set_dim(&diag, model, "K", 2), STATUS_BAD_USAGE);
    assert_int_equal(interface_set_input_shape(&diag, model, "x", &(DeclaredDim){.size = 1}, 1), STATUS_BAD_USAGE);
    assert_ok(&diag, interface_set_input_shape(&diag, model, "x", (DeclaredDim[]){{.size = 2}, {.size = -1}}, 2));
    assert_ok(&diag, interface_set_dim(&diag, model, "M", 3));
    assert_ok(&diag, cuts_make(&diag, model, &(Strings){0}, &outputs));
    assert_int_equal(nodes_left(*state, model, &options), 0);
    assert_int_equal(tensor_get_int(graph_output(model->graph, 0)->constant, 1), 3);
}

static void order_survives_many_insertions_at_one_place(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N]) -> (y)  a = Relu(x)  y = Neg(a)");
    Node *before = model->graph->first->next;
    for (int i = 0; i < 5000; i++) {
        Node *node = node_create(before, &(Op){.kind = OP_OPAQUE}, NULL, 0, 0);
        before = i % 2 ? node : before;
    }
    FOR_EACH_NODE (node, model->graph)
        assert_true(node->order < node->next->order);
}

/* A runtime that saw the 4 while loading might find that the branch cannot run, and refuse the model. */
static void no_shape_is_sharpened_for_an_unknown_operator_that_a_branch_depends_on(void **state)
{
    static const struct {
        const char *before, *inside, *after;
        bool folds;
    } cases[] = {
        {"", "my.Product(r)", "Neg(z)", false},
        {"m = my.Product(r)", "Squeeze(m, [1])", "Neg(z)", false},
        {"", "Abs(r)", "my.Product(z)", true},
        {"", "my.Product(x)", "Neg(z)", true},
    };
    const char *format = "onnx 17 (x: f32[N,4], c: bool[]) -> (y) n = Shape<start=1>(x) t = Concat<axis=0>([-1], n) "
                         "r = Reshape(x, t) %s z = If<then_branch=() -> (p) { p = %s }, "
                         "else_branch=() -> (q) { q = Tanh(r) }>(c) y = %s";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = arena_printf(*state, format, cases[i].before, cases[i].inside, cases[i].after);
        PassOptions options = defaults();
        PassResult result;
        rewrite_and_reload(*state, model_from_text(*state, text), &options, &result);
        assert_int_equal(result.fired.count > 0, cases[i].folds);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(shared_names_are_trusted_and_listed_only_on_request),
        ARENA_TEST(the_growth_budget_bounds_all_folds_together),
        ARENA_TEST(a_kept_node_stays_and_an_unknown_one_is_an_error),
        ARENA_TEST(a_fixed_dim_and_fewer_outputs_let_more_fold),
        ARENA_TEST(no_shape_is_sharpened_for_an_unknown_operator_that_a_branch_depends_on),
        ARENA_TEST(order_survives_many_insertions_at_one_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
