/* Products by dequantized constants, before and after they are specialized for a run. */
#include <math.h>

#include "exec/exec.h"
#include "rewrites/run/specialize.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

/* |body| makes y from x, which is f32[3,72]. Its bytes w and z are then read as |levels|, which no text can spell. */
typedef struct Case {
    DType levels;
    const char *body;
} Case;

static void read_as(Arena *arena, Value *bytes, DType levels)
{
    Tensor *narrow = arena_copy(arena, bytes->constant, sizeof(Tensor));
    narrow->dtype = levels;
    bytes->constant = narrow;
}

static Model *load_case(Arena *arena, const Case *test)
{
    Model *model =
        model_from_text(arena, arena_printf(arena, "onnx 21 (x: f32[3,72] = f32[3,72]) -> (y) %s", test->body));
    read_as(arena, value_named(model, "w"), test->levels);
    if (strstr(test->body, "z ="))
        read_as(arena, value_named(model, "z"), test->levels);
    return model;
}

static Tensor run_model(Arena *arena, const Model *model)
{
    Diag diag;
    Datum input = {*model->graph->inputs.items[0]->fallback}, output;
    assert_ok(&diag, executor_run(executor_create(arena, model, (ExecOptions){0}), arena, &diag, &input, &output));
    return output.tensor;
}

static bool is_packed(const Model *model)
{
    OpKind kind = graph_output(model->graph, 0)->producer->op.kind;
    return kind == OP_MATMUL_NBITS || kind == OP_STORED_NBITS;
}

#define SCALES "{0.01~0.02}"

static void dequantized_weights_stay_packed(void **state)
{
    static const Case cases[] = {
        {DTYPE_U8, "w = u8[72,5]{0~255} d = DequantizeLinear(w, 0.02) y = MatMul(x, d)"},
        {DTYPE_I8, "w = u8[72,67]{0~255} d = DequantizeLinear(w, f32[67]" SCALES ") y = MatMul(x, d)"},
        {DTYPE_I8, "w = u8[5,72]{0~255} z = u8[5]{0~255} d = DequantizeLinear<axis=0>(w, f32[5]" SCALES ", z)"
                   "y = Gemm<transB=1>(x, d, f32[5])"},
        {DTYPE_I4, "w = u8[72,5]{0~255} d = DequantizeLinear<axis=0, block_size=32>(w, f32[3,5]" SCALES ")"
                   "y = MatMul(x, d)"},
        {DTYPE_U4, "w = u8[5,72]{0~255} z = u8[5,2]{0~255}"
                   "d = DequantizeLinear<axis=-1, block_size=48>(w, f32[5,2]" SCALES ", z) t = Transpose(d)"
                   "y = MatMul(x, t)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Model *model = load_case(*state, &cases[i]);
        const Model *packed = specialize_model(*state, model, false);
        assert_true(is_packed(packed));
        assert_true(is_packed(specialize_model(*state, model, true)) == (strstr(cases[i].body, "block_size") != NULL));
        Tensor expected = run_model(*state, model), actual = run_model(*state, packed);
        assert_true(tensor_same_shape(&actual, &expected));
        for (int64_t k = 0; k < tensor_count(&expected); k++)
            assert_true(fabs(tensor_get_float(&actual, k) - tensor_get_float(&expected, k)) < 1e-4);
    }
}

static void what_a_packed_product_cannot_hold_is_left(void **state)
{
    static const char *const bodies[] = {
        "w = u8[72,72]{0~255} d = DequantizeLinear<axis=0>(w, f32[72]) y = MatMul(x, d)",
        "w = u8[72,5]{0~255} d = DequantizeLinear<axis=0, block_size=24>(w, f32[3,5]) y = MatMul(x, d)",
        "w = u8[72,32]{0~255} d = DequantizeLinear<axis=1, block_size=16>(w, f32[72,2]) y = MatMul(x, d)",
        "w = u8[2,72,5]{0~255} d = DequantizeLinear(w, 0.02) y = MatMul(x, d)",
        "w = u8[72,5]{0~255} d = DequantizeLinear(w, 0.02) y = Gemm<alpha=2.0>(x, d)",
        "w = u8[72,3]{0~255} d = DequantizeLinear(w, 0.02) y = Gemm(x, d, f32[3,1])",
        "w = u8[3,5]{0~255} d = DequantizeLinear(w, 0.02) y = Gemm<transA=1>(x, d)",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        const Model *model = load_case(*state, &(Case){DTYPE_U8, bodies[i]});
        run_model(*state, model);
        assert_false(is_packed(specialize_model(*state, model, false)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(dequantized_weights_stay_packed),
        ARENA_TEST(what_a_packed_product_cannot_hold_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
