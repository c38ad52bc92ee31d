/* Composite operators. Peers' tests hold the kernels and the named expansions against ONNX Runtime and Paddle. */
#include <math.h>

#include "exec/exec.h"
#include "graph/census.h"
#include "graph/expand.h"
#include "infer/analysis.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

enum {
    MAX_OUTPUTS = 3
};

static const char *inner_name(void *arena)
{
    static int count;
    return arena_printf(arena, "inner%d", count++);
}

/* Makes the node that gives y a call of |composite|. */
static bool expand_y(Arena *arena, Model *model, const Composite *composite)
{
    Node *node = value_named(model, "y")->producer;
    node->op = PLAIN(OP_CALL);
    return call_expand(arena, node, composite, (Namer){inner_name, arena});
}

static void run(Arena *arena, const Model *model, Datum *outputs)
{
    Diag diag;
    assert_ok(&diag, executor_run(executor_create(arena, model, (ExecOptions){0}), arena, &diag, NULL, outputs));
}

static void assert_close(const Tensor *got, const Tensor *want)
{
    assert_int_equal(got->dtype, want->dtype);
    assert_int_equal(got->rank, want->rank);
    assert_memory_equal(got->dims, want->dims, (size_t)want->rank * sizeof want->dims[0]);
    for (int64_t i = 0; i < tensor_count(want); i++)
        assert_true(fabs(tensor_get_float(got, i) - tensor_get_float(want, i)) <
                    (want->dtype == DTYPE_F16 ? 4e-3 : 1e-5));
}

#define NBITS "(y) y = com.microsoft.MatMulNBits<K=40, N=3, block_size=16, "
#define LOOKUP "(y) y = com.microsoft.GatherBlockQuantized<block_size=16, "

static void an_expansion_gives_what_the_kernel_does(void **state)
{
    static const char *const models[] = {
        "(y) y = Gelu(f32[3,5]{-4~4})",
        "(y) y = Gelu(f16[7])",
        "(y) y = Gelu(f16[2]{60000, -60000})",
        "(y) y = Expm1(f32[9]{-3~2})",
        "(y) y = Log1p(f32[6]{0, 1e-10, 1e-4, -0.99, 3, 1e10})",
        "(y) y = HannWindow(i64[]{7})",
        "(y) y = HannWindow(i64[]{0})",
        "(y) y = BlackmanWindow<periodic=0, output_datatype=10>(i64[]{6})",
        "(y) y = DFT(f32[2,6,1])",
        "(y) y = DFT(f32[0,6,2])",
        "(y) y = DFT<inverse=1>(f32[2,0,2])",
        "(y) y = DFT<onesided=1>(f32[2,5,3,1], i64[]{8}, i64[]{1})",
        "(y) y = DFT<inverse=1>(f32[7,2,2], i64[]{5}, i64[]{-3})",
        "(y) y = DFT<inverse=1, onesided=1>(f32[2,4,2])",
        "(y) y = DFT<inverse=1, onesided=1>(f32[2,6,2], i64[]{7})",
        "(y) y = STFT(f32[2,17,1], i64[]{3}, f32[6])",
        "(y) y = STFT(f32[2,17], i64[]{4}, _, i64[]{5})",
        "(y) y = STFT<onesided=0>(f32[1,9,2], i64[]{1})",
        "(y) y = Col2Im(f32[2,8,6], [3,4], [2,2])",
        "(y) y = Col2Im<strides=[2,3], dilations=[2,1], pads=[1,0,2,1]>(f32[1,4,6], [5,6], [2,2])",
        "(y) y = Col2Im<strides=[2], pads=[1,1]>(f32[1,10,3], [7], [5])",
        "(y) y = Col2Im<strides=[1,3,2]>(f32[1,12,4], [3,6,3], [2,2,3])",
        "(y) y = Col2Im(f32[0,8,6], [3,4], [2,2])",
        "(y) y = LayerNormalization(f32[2,3,4], f32[4])",
        "(y) y = LayerNormalization(f32[0,4], f32[4])",
        "(y) y = LayerNormalization(f16[2,8]{-900~900}, f16[8], f16[8])",
        "(y, m, r) y, m, r = LayerNormalization<axis=1, epsilon=0.5>(f32[2,3,4], f32[3,4], f32[4])",
        "(y, r) y, _, r = LayerNormalization<axis=-2>(f32[2,3,4], f32[3,4])",
        NBITS "bits=4>(f32[2,5,40], u8[3,3,8]{0~255}, f32[3,3]{0~0.02}, u8[3,2]{0~255}, _, f32[3])",
        NBITS "bits=4>(f32[40], u8[3,3,8]{0~255}, f32[9]{0~0.02}, f32[3,3], i32[40]{0~2})",
        NBITS "bits=2>(f32[1,40], u8[3,3,4]{0~255}, f32[9]{0~0.02})",
        NBITS "bits=8, accuracy_level=4>(f32[2,40], u8[3,3,16]{0~255}, f32[3,3]{0~0.002})",
        NBITS "bits=4, accuracy_level=4>(f32[2,40]{-1e-37~1e-37}, u8[3,3,8]{0~255}, f32[3,3])",
        NBITS "bits=4, accuracy_level=4>(f16[0,40], u8[3,3,8], f16[3,3])",
        LOOKUP "bits=4>(u8[5,24]{0~255}, [4,-5,5], f32[5,3], u8[5,2]{0~255})",
        LOOKUP "bits=2>(u8[5,10]{0~255}, i32[2,2]{0,4,-6,1}, f16[5,3])",
    };
    bool is_tested[OP_COUNT] = {0};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        Model *model = model_from_text(*state, arena_printf(*state, "onnx 29 () -> %s", models[i]));
        Datum want[MAX_OUTPUTS];
        Datum got[MAX_OUTPUTS];
        run(*state, model, want);
        analysis_run(analysis_create(*state, model, (AnalysisOptions){0}));
        Op op = value_named(model, "y")->producer->op;
        Composite composite = {expansion_of_kind(op.kind), &op};
        assert_true(expand_y(*state, model, &composite));
        run(*state, model, got);
        for (int k = 0; k < graph_output_count(model->graph); k++)
            assert_close(&got[k].tensor, &want[k].tensor);
        is_tested[op.kind] = true;
    }
    for (OpKind kind = 0; kind < OP_COUNT; kind++)
        if (expansion_of_kind(kind) && !is_tested[kind])
            fail_msg("the expansion of %s needs a case here", op_name(kind));
}

static bool computes_a_reciprocal(Arena *arena, const char *outputs)
{
    Model *model =
        model_from_text(arena, arena_printf(arena, "onnx 21 (x, s) -> (y) %s = LayerNormalization(x, s)", outputs));
    Op op = value_named(model, "y")->producer->op;
    Composite composite = {expansion_of_kind(op.kind), &op};
    assert_true(expand_y(arena, model, &composite));
    FOR_EACH_NODE (node, value_named(model, "y")->producer->bodies[0])
        if (node->op.kind == OP_RECIPROCAL)
            return true;
    return false;
}

static void an_absent_output_is_not_computed(void **state)
{
    assert_true(computes_a_reciprocal(*state, "y, mean, inverse_deviation"));
    assert_false(computes_a_reciprocal(*state, "y, mean, _"));
}

static void a_composite_is_one_node_with_a_shape(void **state)
{
    Model *model =
        model_from_text(*state, "onnx 13 (x: f16[N,3,H]) -> (y) y = MeanVarianceNormalization<axes=[0,2]>(x)");
    assert_int_equal(census_take(*state, model).nodes, 1);
    analysis_run(analysis_create(*state, model, (AnalysisOptions){0}));
    const Meta *x = &value_named(model, "x")->meta;
    const Meta *y = &value_named(model, "y")->meta;
    assert_int_equal(y->dtype, DTYPE_F16);
    assert_int_equal(y->rank, 3);
    for (int i = 0; i < y->rank; i++)
        assert_true(dim_identical(x->dims[i], y->dims[i]));
}

static void what_an_expansion_does_not_cover_is_opaque(void **state)
{
    static const char *const statements[] = {
        "y = MeanVarianceNormalization<unheard_of=1>(x)",
        "y = MeanVarianceNormalization<axes=last>(x)",
        "y = MeanVarianceNormalization<axes=[0], axes=[1]>(x)",
        "y = MeanVarianceNormalization<axes=i64[1]{0}>(x)",
        "y = MeanVarianceNormalization(x, x)",
        "y = com.microsoft.MeanVarianceNormalization(x)",
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        Model *model = model_from_text(*state, arena_printf(*state, "onnx 13 (x) -> (y) %s", statements[i]));
        const Node *node = value_named(model, "y")->producer;
        assert_int_equal(node->op.kind, OP_OPAQUE);
        assert_int_equal(node->body_count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(an_expansion_gives_what_the_kernel_does),
        ARENA_TEST(an_absent_output_is_not_computed),
        ARENA_TEST(a_composite_is_one_node_with_a_shape),
        ARENA_TEST(what_an_expansion_does_not_cover_is_opaque),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
