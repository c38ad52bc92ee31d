/* What the loader makes of good files and of bad ones. Defaults are those of the ONNX specification. */
#include "formats/protobuf.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

typedef struct Decoding {
    int opset;
    const char *statement, *canonical;
} Decoding;

typedef struct Refusal {
    const char *text, *message;
} Refusal;

static Model *model_with(Arena *arena, int opset, const char *statements)
{
    return model_from_text(arena, arena_printf(arena, "onnx %d (x, s) -> (y) %s", opset, statements));
}

static void expect_refusal(Arena *arena, const char *text, Status status, const char *message)
{
    Diag diag;
    Model *model = NULL;
    if (onnx_text_load(arena, &diag, text, &model) != status)
        fail_msg("wrong status for %.200s", text);
    assert_contains(diag.message, message);
}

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
    assert_int_equal(value_named(model, "t")->declared->dims[2].size, 4);
    assert_non_null(value_named(model, "k")->fallback);
}

static void old_spellings_become_canonical(void **state)
{
    static const Decoding cases[] = {
        {11, "y = Unsqueeze<axes=[0,-1]>(x)", "Unsqueeze(x, [0,-1])"},
        {11, "y = Squeeze(x)", "Squeeze(x)"},
        {9, "y = Slice<starts=[1], ends=[5], axes=[2]>(x)", "Slice(x, [1], [5], [2])"},
        {17, "y = ReduceMean<axes=[1]>(x)", "ReduceMean<keepdims>(x, [1])"},
        {10, "y = Clip<max=6.0>(x)", "Clip(x, _, f32[]{6})"},
        {10, "y = Pad<pads=[1,1], mode=edge>(x)", "Pad<mode=edge>(x, [1,1])"},
        {9, "y, i = TopK<k=3>(x)", "TopK<axis=-1, largest, sorted>(x, [3])"},
        {12, "y = Softmax(x)", "Softmax<axis=1, spans_rest>(x)"},
        {13, "y = Softmax(x)", "Softmax<axis=-1>(x)"},
        {9, "y = ConstantOfShape(s)", "ConstantOfShape(s, f32[1]{0})"},
        {13, "y = Mod<fmod=1>(x, s)", "FMod(x, s)"},
        {20, "y = Gelu<approximate=tanh>(x)", "GeluTanh(x)"},
        {18, "y, z = Split<num_outputs=2>(x)", "Split<last_may_be_shorter>(x)"},
        {9, "y = Upsample(x, s)", "(x, _, s)"},
        {7, "y, mask = Dropout<ratio=0.5>(x)", "y = Identity(x)"},
        {13, "y = Dropout(x, 0.5, false)", "y = Identity(x)"},
        {13, "y = Dropout(x, 0.5, s)", "y = Dropout(x, f32[]{0.5}, s)"},
        {13, "c = Constant<value_ints=[1,2]>()  y = Reshape(x, c)", "Reshape(x, [1,2])"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(canonical_text(*state, model_with(*state, cases[i].opset, cases[i].statement)),
                        cases[i].canonical);
}

static void what_is_not_fully_understood_is_opaque(void **state)
{
    static const Decoding cases[] = {
        {17, "y = Relu<novel=1>(x)"},
        {17, "y = Flatten<axis=1, axis=2>(x)"},
        {17, "y = Flatten<axis=1.0>(x)"},
        {13, "y = Reshape<allowzero=1>(x, s)"},
        {17, "y = Reshape(x)"},
        {17, "y = Concat(x, x)"},
        {17, "y = Concat<axis=0>(x, _)"},
        {17, "y = Pad<mode=mirror>(x, s)"},
        {17, "y = Transpose<perm=[-1,0]>(x)"},
        {17, "y = Cast<to=99>(x)"},
        {19, "y = Cast<to=17, saturate=0>(x)"},
        {17, "y = BatchNormalization<training_mode=1>(x, s, s, s, s)"},
        {18, "y, z = Split<num_outputs=3>(x)"},
        {10, "y = Resize(x, [1.0, 0.5])"},
        {7, "t, y = Dropout(x)"},
        {6, "y = Add(x, s)"},
        {NEWEST_OPSET + 1, "y = Relu(x)"},
        {17, "y = com.example.Relu(x)"},
        {17, "y = If<then_branch=() -> (x) {}, else_branch=() -> (x, x) {}>(s)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (value_named(model_with(*state, cases[i].opset, cases[i].statement), "y")->producer->op.kind != OP_OPAQUE)
            fail_msg("decoded in opset %d: %s", cases[i].opset, cases[i].statement);
}

static uint64_t attribute_hash(Arena *arena, const char *statement)
{
    return value_named(model_with(arena, 17, statement), "y")->producer->attribute_hash;
}

static void opaque_attributes_are_hashed_in_any_order(void **state)
{
    uint64_t hash = attribute_hash(*state, "y = my.Op<a=1, b=[2.0]>(x)");
    assert_true(hash == attribute_hash(*state, "y = my.Op<b=[2.0], a=1>(x)"));
    assert_true(hash != attribute_hash(*state, "y = my.Op<a=1, b=[3.0]>(x)"));
}

static void an_opaque_body_reads_what_it_captures(void **state)
{
    Model *model = model_with(*state, 17, "t = Relu(x)  y = my.Map<body=(e) -> (r) { r = Add(e, t) }>(s)");
    assert_int_equal(value_named(model, "t")->use_count, 1);
}

static void only_newer_files_have_overridable_initializers(void **state)
{
    const char *rest = "(x, w: f32[1] = [2.0]) -> (y)  y = Add(x, w)";
    Model *old = model_from_text(*state, arena_printf(*state, "onnx 8 ir 3 %s", rest));
    assert_int_equal(value_named(old, "w")->kind, VALUE_CONSTANT);
    assert_int_equal(old->graph->inputs.count, 1);

    Diag diag;
    const void *bytes = NULL;
    size_t size = 0;
    Model *model = NULL;
    assert_ok(&diag, onnx_text_bytes(*state, &diag, arena_printf(*state, "onnx 9 ir 4 %s", rest), &bytes, &size));
    assert_ok(&diag, model_load_memory(*state, &diag, bytes, size, (LoadOptions){0}, &model));
    assert_null(value_named(model, "w")->constant);
    assert_true(tensor_get_float(value_named(model, "w")->fallback, 0) == 2);
    assert_ok(&diag, model_load_memory(*state, &diag, bytes, size, (LoadOptions){.freeze_initializers = true}, &model));
    assert_int_equal(value_named(model, "w")->kind, VALUE_CONSTANT);
}

static void nodes_are_put_in_order(void **state)
{
    const char *branches = "y = If<then_branch=() -> (p) { p = Neg(b) }, else_branch=() -> (y) { y = Abs(a) }>(s)";
    Model *sorted = model_with(*state, 17, arena_printf(*state, "a = Relu(x)  b = Add(a, a)  %s", branches));
    Model *shuffled = model_with(*state, 17, arena_printf(*state, "%s  b = Add(a, a)  a = Relu(x)", branches));
    assert_string_equal(canonical_text(*state, shuffled), canonical_text(*state, sorted));
}

static void a_name_that_hides_an_outer_one_is_replaced(void **state)
{
    Model *model = model_with(*state, 17, "y = Loop<body=(i, c, x) -> (c, r) { r = Neg(x) }>(s, _, x)");
    const Value *read = node_input(value_named(model, "r")->producer, 0);
    assert_non_null(read->graph->owner);
    assert_string_not_equal(read->name, "x");
}

static void each_call_has_its_own_body(void **state)
{
    Model *model = model_with(*state, 17,
                              "t = f.Outer<a=0.25>(x)  y = f.Outer(t, s) "
                              "function f.Outer<a>(p, low) -> (q) { r = f.Inner<b=@a>(p)  q = Clip(r, low) } "
                              "function f.Inner<b=0.75>(p) -> (q) { q = Elu<alpha=@b>(p) }");
    assert_true(value_named(model, "t/r/q")->producer->op.activation.alpha == 0.25F);
    assert_true(value_named(model, "y/r/q")->producer->op.activation.alpha == 0.75F);
    assert_null(node_input(value_named(model, "t/q")->producer, 1));
    assert_non_null(node_input(value_named(model, "y/q")->producer, 1));
}

static void contradictions_are_named(void **state)
{
    static const Refusal cases[] = {
        {"y = Relu(ghost)", "node 'y': reads 'ghost', which nothing defines"},
        {"t = Relu(x)", "nothing defines the output 'y'"},
        {"y = Relu(x)  y = Neg(x)", "the name 'y' is defined twice"},
        {"x = Relu(y)  y = [1]", "the name 'x' is defined twice"},
        {"y = [1]  y = [2]", "the name 'y' is defined twice"},
        {"a = Relu(b)  b = Relu(a)  y = Relu(a)", "node 'b': is on a cycle: it reads 'a'"},
        {"y = If<then_branch=() -> (y) {}, else_branch=() -> (x) {}>(x)", "is on a cycle"},
        {"y = f.A(x) function f.A(p) -> (q) { q = f.B(p) } function f.B(p) -> (q) { q = f.A(p) }",
         "function 'A': function 'B': function 'A': is recursive"},
        {"y = f.A(x) function f.A(p) -> (q) { q = Add(p, x) }", "function 'A': node 'q': reads 'x'"},
        {"y = f.A(x) function f.A(p) -> (p) {} function f.A(p) -> (p) {}", "the function 'A' is defined twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(*state, arena_printf(*state, "onnx 17 (x) -> (y) %s", cases[i].text), STATUS_BAD_MODEL,
                       cases[i].message);
}

static Status load_edited(Arena *arena, Diag *diag, const ModelProto *record, Model **model)
{
    const void *bytes = NULL;
    size_t size = 0;
    TRY(protobuf_pack(arena, diag, &record->base, &bytes, &size));
    return model_load_memory(arena, diag, bytes, size, (LoadOptions){0}, model);
}

static void tensors_must_match_their_dims(void **state)
{
    Diag diag;
    ModelProto *record = NULL;
    Model *model = NULL;
    assert_ok(&diag, onnx_text_parse(*state, &diag, "onnx 17 () -> (w)  w = f32[2,5]", &record));
    TensorProto *tensor = record->graph->initializer[0];
    tensor->dims[1] = 6;
    assert_int_equal(load_edited(*state, &diag, record, &model), STATUS_BAD_MODEL);
    assert_string_equal(diag.message, "initializer 'w': holds 40 bytes, its dims need 48");
    tensor->dims[0] = tensor->dims[1] = INT64_C(1) << 32;
    assert_int_equal(load_edited(*state, &diag, record, &model), STATUS_BAD_MODEL);
    assert_contains(diag.message, "negative or too large");
}

static void typed_fields_are_read(void **state)
{
    Diag diag;
    ModelProto *record = NULL;
    Model *model = NULL;
    assert_ok(&diag,
              onnx_text_parse(*state, &diag, "onnx 17 () -> (a, b, c)  a = i8[2]  b = f16[1]  c = f32[2]", &record));
    TensorProto **tensors = record->graph->initializer;
    for (int i = 0; i < 3; i++)
        tensors[i]->has_raw_data = false;
    tensors[0]->int32_data = (int32_t[]){-3, 7};
    tensors[0]->n_int32_data = 2;
    tensors[1]->int32_data = (int32_t[]){0x3e00};
    tensors[1]->n_int32_data = 1;
    tensors[2]->float_data = (float[]){1, -2};
    tensors[2]->n_float_data = 2;
    assert_ok(&diag, load_edited(*state, &diag, record, &model));
    assert_string_equal(canonical_text(*state, model), "return i8[2]{-3,7}, f16[1]{1.5}, f32[2]{1,-2}\n");
}

static void every_truncation_is_refused(void **state)
{
    Diag diag;
    const void *bytes = NULL;
    size_t size = 0;
    Model *model = NULL;
    assert_ok(&diag, onnx_text_bytes(*state, &diag, "onnx 17 (x: f32[N,2]) -> (y)  y = Add(x, f32[2])", &bytes, &size));
    for (size_t length = 1; length < size; length++) {
        const void *start = arena_copy(*state, bytes, length);
        assert_int_equal(model_load_memory(*state, &diag, start, length, (LoadOptions){0}, &model), STATUS_BAD_MODEL);
        assert_contains(diag.message, "truncated");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_documented_example_loads),
        ARENA_TEST(old_spellings_become_canonical),
        ARENA_TEST(what_is_not_fully_understood_is_opaque),
        ARENA_TEST(opaque_attributes_are_hashed_in_any_order),
        ARENA_TEST(an_opaque_body_reads_what_it_captures),
        ARENA_TEST(only_newer_files_have_overridable_initializers),
        ARENA_TEST(nodes_are_put_in_order),
        ARENA_TEST(a_name_that_hides_an_outer_one_is_replaced),
        ARENA_TEST(each_call_has_its_own_body),
        ARENA_TEST(contradictions_are_named),
        ARENA_TEST(tensors_must_match_their_dims),
        ARENA_TEST(typed_fields_are_read),
        ARENA_TEST(every_truncation_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
