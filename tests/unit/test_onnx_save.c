/* The writer, driven by edits such as rules make. */
#include "formats/onnx/decode.h"
#include "op/expansion.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

typedef struct Spelling {
    const char *statement; /* in opset 21, over x: f32, n: i64 and b: bool */
    int first_opset;       /* that can express it; 0 for none */
} Spelling;

static const char interface[] = "(x: f32[N,4], n: i64[1], b: bool[4]) -> (y)";

static Model *rewritten(Arena *arena, Model *model)
{
    Diag diag;
    Model *result = NULL;
    model->rewritten = true;
    assert_ok(&diag, save_and_load(arena, &diag, model, &result));
    return result;
}

static const ModelProto *record_of(const Model *model)
{
    return ((const OnnxSource *)model->source)->record;
}

/* Replaces the node that makes y in |model| by one like the last of |pattern|, if the opset can spell that. */
static bool transplant(Model *model, const Model *pattern)
{
    const Node *wanted = pattern->graph->result->previous;
    Value *operands[8] = {0};
    for (int i = 0; i < wanted->input_count; i++) {
        const Value *value = node_input(wanted, i);
        if (value && value->constant) {
            operands[i] = graph_add_literal(model->graph, value->constant);
        } else if (value) {
            operands[i] = value_named(model, value->name);
            operands[i]->meta.dtype = value->declared->dtype;
        }
    }
    if (!target_spell(model, &(Proposal){&wanted->op, operands, wanted->input_count, wanted->output_count}))
        return false;
    node_remove(value_named(model, "y")->producer);
    Node *node = node_create(model->graph->result, &wanted->op, operands, wanted->input_count, wanted->output_count);
    for (int i = 0; i < node->output_count; i++)
        node_add_output(node, i, wanted->outputs[i]->name);
    graph_set_outputs(model->graph, node->outputs, 1);
    return true;
}

static void new_nodes_are_spelled_where_the_opset_allows(void **state)
{
    static const Spelling cases[] = {
        {"y = Reshape(x, [0,2,2])", 7},
        {"y = Reshape<allowzero=1>(x, n)", 14},
        {"y = Reshape(x, i32[1]{-1})", 0},
        {"y = Unsqueeze(x, [1])", 7},
        {"y = Unsqueeze(x, [-1])", 11},
        {"y = Unsqueeze(x, n)", 13},
        {"y = Flatten<axis=0>(n)", 9},
        {"y = Shape(x)", 7},
        {"y = Shape<start=1>(x)", 15},
        {"y = Concat<axis=-1>(x, x)", 11},
        {"y = Gather<axis=1>(x, -1)", 11},
        {"y = Slice(x, [0], [2], [1])", 7},
        {"y = Slice(x, [0], [4], [1], [2])", 10},
        {"y = Slice(x, [0], n)", 10},
        {"y, z = Split<axis=1>(x, [1,3])", 7},
        {"y, z = Split<num_outputs=2>(x)", 18},
        {"y = Transpose<perm=[1,0]>(x)", 7},
        {"y = Expand(x, [2,1,1])", 8},
        {"y = Pad(x, [0,1,0,1], 0.5)", 7},
        {"y = Pad(n, [1,1])", 11},
        {"y = Pad(x, [1,1], _, [1])", 18},
        {"y = Pad<mode=wrap>(x, [0,1,0,1])", 19},
        {"y = ConstantOfShape<value=i64[1]{3}>(n)", 9},
        {"y = Cast<to=bf16>(x)", 13},
        {"y = Max(n, n)", 12},
        {"y = Where(b, b, b)", 0},
        {"y = Mod<fmod=1>(x, x)", 10},
        {"y = Gelu<approximate=tanh>(x)", 20},
        {"y = ReduceMax<keepdims=0>(x, [1])", 7},
        {"y = ReduceSum<noop_with_empty_axes=1>(x, n)", 13},
        {"y = Softmax<axis=0>(x)", 13},
        {"y = LayerNormalization<epsilon=0.5>(x, x)", 17},
        {"y = Gemm<transB=1, alpha=2.0>(x, x, x)", 7},
        {"y = Gemm(x, x)", 11},
        {"y = Gemm(n, n, n)", 0},
        {"y = Conv<auto_pad=SAME_UPPER, group=2, strides=[2]>(x, x)", 7},
        {"y, h = LSTM<hidden_size=2, activations=[\"Relu\",\"Tanh\",\"Tanh\"], direction=reverse>(x, x, x, _, _, x)",
         7},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Model *pattern = model_from_text(*state, arena_printf(*state, "onnx 21 %s %s", interface, cases[i].statement));
        for (int opset = 7; opset <= 21; opset++) {
            Model *model = model_from_text(*state, arena_printf(*state, "onnx %d %s y = Relu(x)", opset, interface));
            bool is_spelled = transplant(model, pattern);
            if (is_spelled != (cases[i].first_opset && opset >= cases[i].first_opset))
                fail_msg("%s: %s in opset %d", cases[i].statement, is_spelled ? "spelled" : "refused", opset);
            if (is_spelled)
                assert_string_equal(canonical_text(*state, rewritten(*state, model)), canonical_text(*state, pattern));
        }
    }
}

static void the_operator_table_is_sorted_and_its_fields_exist(void **state)
{
    (void)state;
    for (size_t i = 0; i < onnx_operator_count; i++) {
        const OnnxOperator *row = &onnx_operators[i];
        assert_true(i == 0 || strcmp(row[-1].name, row->name) <= 0);
        assert_true(!row->expansion || expansion_named(row->expansion));
        FOR_EACH_ATTRIBUTE (attribute, row) {
            const OpField *field = op_fields(row->kind);
            while (field->name && field->offset != attribute->slot)
                field++;
            if (attribute_is_field(attribute) && !field->name)
                fail_msg("%s has no field for '%s'", row->name, attribute->name);
        }
    }
}

static void constants_and_attributes_change_places(void **state)
{
    Model *model = model_from_text(*state, "onnx 11 (x) -> (y)  k = [5]  c = Constant<value=i64[1]{2}>() "
                                           "a = Unsqueeze<axes=[0]>(x)  b = Squeeze<axes=[1]>(a) "
                                           "g = Gather(b, k)  y = Gather(g, k)");
    Value *literal = node_input(value_named(model, "a")->producer, 1);
    node_set_input(value_named(model, "b")->producer, 1, value_named(model, "c"));
    node_set_input(value_named(model, "g")->producer, 1, literal);
    node_set_input(value_named(model, "y")->producer, 1, graph_add_literal(model->graph, literal->constant));

    Model *result = rewritten(*state, model);
    assert_string_equal(canonical_text(*state, result), canonical_text(*state, model));
    assert_int_equal(record_of(result)->graph->n_node, 4);
    assert_int_equal(record_of(result)->graph->n_initializer, 1);
}

static void old_files_list_new_constants_as_inputs(void **state)
{
    Model *model = model_from_text(*state, "onnx 8 ir 3 (x: f32[4]) -> (y)  old = [2,2]  y = Reshape(x, old)");
    const Tensor *target = model_int_tensor(model, DTYPE_I64, 1, (int64_t[]){4, 1}, 2);
    node_set_input(value_named(model, "y")->producer, 1, graph_add_constant(model->graph, "new", target));
    const GraphProto *graph = record_of(rewritten(*state, model))->graph;
    assert_int_equal(graph->n_input, 2);
    assert_string_equal(graph->input[1]->name, "new");
    assert_int_equal(graph->n_initializer, 1);
}

static void a_body_never_returns_an_outer_value(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x, c) -> (y)  y = If<then_branch=() -> (a) { a = Identity(x) }, "
                                           "else_branch=() -> (b) { b = Neg(x) }>(c)");
    Node *copy = value_named(model, "a")->producer;
    node_set_input(copy->graph->result, 0, value_named(model, "x"));
    node_remove(copy);
    const Graph *branch = value_named(rewritten(*state, model), "y")->producer->bodies[0];
    assert_ptr_equal(graph_output(branch, 0)->graph, branch);
}

static void nodes_that_share_a_record_do_not_share_its_name(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x) -> (y)  a = Neg(x)  b = Neg(a)  y = Neg(b)");
    Node *first = value_named(model, "a")->producer;
    first->name = ((NodeProto *)first->source)->name = "negate";
    first->next->source = first->next->next->source = first->source;
    first->next->name = first->name;
    NodeProto **nodes = record_of(rewritten(*state, model))->graph->node;
    assert_string_equal(nodes[0]->name, "negate");
    assert_string_equal(or_empty(nodes[1]->name), "");
    assert_string_equal(or_empty(nodes[2]->name), "");
}

static void functions_that_are_no_longer_called_go(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x) -> (y)  t = f.Gone(x)  y = f.Outer(x) "
                                           "function f.Gone(p) -> (q) { q = Neg(p) } "
                                           "function f.Inner(p) -> (q) { q = Abs(p) } "
                                           "function f.Outer(p) -> (q) { q = f.Inner(p) }");
    node_remove(value_named(model, "t")->producer);
    const ModelProto *record = record_of(rewritten(*state, model));
    assert_int_equal(record->n_functions, 2);
    assert_string_equal(record->functions[0]->name, "Inner");
}

static const char *declaration(Arena *arena, const Model *model, const char *name)
{
    Text text = {.arena = arena};
    declared_print(&text, value_named(model, name)->declared);
    return text_string(&text);
}

static void stored_shapes_follow_the_metas(void **state)
{
    Model *model = model_from_text(*state, "onnx 17 (x: f32[N,4]) -> (y: f32[rows,4], z: f32[9]) "
                                           "t: f32[7] = Relu(x)  u: f32[N,5] = my.Op(t)  y = Neg(t)  z = Abs(t)");
    model->dims = dim_store_create(*state);
    Dim dims[] = {dim_symbol(model->dims, "N", (Bounds){0, INT32_MAX}), dim_constant(4)};
    Meta meta = {.kind = TYPE_TENSOR, .dtype = DTYPE_F32, .ranked = true, .rank = 2, .dims = dims};
    value_named(model, "t")->meta = value_named(model, "y")->meta = value_named(model, "z")->meta = meta;
    Model *result = rewritten(*state, model);
    assert_string_equal(declaration(*state, result, "t"), "f32[N,4]");
    assert_string_equal(declaration(*state, result, "u"), "f32[N,5]");
    assert_string_equal(declaration(*state, result, "y"), "f32[rows,4]");
    assert_string_equal(declaration(*state, result, "z"), "f32[N,4]");

    value_named(model, "x")->declared->dims[0] = (DeclaredDim){.size = 2};
    dims[0] = dim_constant(2);
    result = rewritten(*state, model);
    assert_string_equal(declaration(*state, result, "x"), "f32[2,4]");
    assert_string_equal(declaration(*state, result, "u"), "f32[?,?]");
    assert_string_equal(declaration(*state, result, "y"), "f32[2,4]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(new_nodes_are_spelled_where_the_opset_allows),
        ARENA_TEST(the_operator_table_is_sorted_and_its_fields_exist),
        ARENA_TEST(constants_and_attributes_change_places),
        ARENA_TEST(old_files_list_new_constants_as_inputs),
        ARENA_TEST(a_body_never_returns_an_outer_value),
        ARENA_TEST(nodes_that_share_a_record_do_not_share_its_name),
        ARENA_TEST(functions_that_are_no_longer_called_go),
        ARENA_TEST(stored_shapes_follow_the_metas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
