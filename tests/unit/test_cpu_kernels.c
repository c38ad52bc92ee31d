/* What the comparison with ONNX Runtime cannot reach: operators that ONNX lacks, the ends of the integer types, bad
 * element values, and independence from threads. The expected values follow from the operators' definitions. */
#include "tests/support/testing.h"

#include "exec/exec.h"
#include "infer/concrete.h"
#include "kernels/cpu/cpu.h"
#include "tests/support/tensor_text.h"

typedef struct Example {
    Op op;
    const char *inputs;
    const char *expected; /* the outputs, or a part of the message of a failure */
} Example;

static void check_examples(Arena *arena, const Example *examples, size_t count)
{
    for (const Example *example = examples; example < examples + count; example++) {
        Tensor inputs[MAX_TEXT_TENSORS];
        Tensor expected[MAX_TEXT_TENSORS];
        Tensor actual[MAX_TEXT_TENSORS];
        int input_count = tensors_from_text(arena, example->inputs, inputs);
        int output_count = tensors_from_text(arena, example->expected, expected);
        Diag diag;
        if (exec_evaluate(arena, &diag, &example->op, inputs, input_count, actual, output_count, INT64_MAX))
            fail_msg("%s(%s): %s", op_name(example->op.kind), example->inputs, diag.message);
        for (int i = 0; i < output_count; i++)
            if (!tensor_identical(&actual[i], &expected[i]))
                fail_msg("%s(%s) is not %s", op_name(example->op.kind), example->inputs, example->expected);
    }
}

static void check_failures(Arena *arena, const Example *examples, size_t count, Status status)
{
    for (const Example *example = examples; example < examples + count; example++) {
        Tensor inputs[MAX_TEXT_TENSORS];
        Tensor output;
        Diag diag;
        int input_count = tensors_from_text(arena, example->inputs, inputs);
        if (exec_evaluate(arena, &diag, &example->op, inputs, input_count, &output, 1, INT64_MAX) != status)
            fail_msg("%s(%s) does not fail as it should", op_name(example->op.kind), example->inputs);
        assert_contains(diag.message, example->expected);
    }
}

#define MIN64 "-9223372036854775808"
#define MAX64 "9223372036854775807"
#define MAXU64 "18446744073709551615"

static void integers_are_exact_and_wrap(void **state)
{
    const Example examples[] = {
        {{OP_ADD}, "i64[2] 9007199254740992 " MAX64 "; i64[] 1", "i64[2] 9007199254740993 " MIN64},
        {{OP_MUL}, "i8[2] 100 -128; i8[2] 3 -1", "i8[2] 44 -128"},
        {{OP_DIV}, "i64[3] -7 7 " MIN64 "; i64[3] 2 -2 -1", "i64[3] -3 -3 " MIN64},
        {{OP_DIV}, "u64[] " MAXU64 "; u64[] 2", "u64[] " MAX64},
        {{OP_FLOOR_DIV}, "i32[4] -7 7 -6 7; i32[4] 2 -2 2 2", "i32[4] -4 -4 -3 3"},
        {{OP_MOD}, "i64[3] -7 7 " MIN64 "; i64[3] 3 -3 -1", "i64[3] 2 -2 0"},
        {{OP_FMOD}, "i64[2] -7 9007199254740993; i64[2] 3 2", "i64[2] -1 1"},
        {{OP_POW}, "i64[4] 3 2 -1 2; i64[4] 39 -1 -3 64", "i64[4] 4052555153018976267 0 -1 0"},
        {{OP_SHIFT_LEFT}, "u64[2] 1 1; u64[2] 63 64", "u64[2] 9223372036854775808 0"},
        {{OP_SHIFT_RIGHT}, "u8[2] 255 255; u8[2] 7 200", "u8[2] 1 0"},
        {{OP_LESS}, "u64[2] " MAXU64 " 1; u64[] 2", "bool[2] 0 1"},
        {{OP_ABS}, "i64[2] " MIN64 " -3", "i64[2] " MIN64 " 3"},
        {{OP_SIGN}, "u64[2] " MAXU64 " 0", "u64[2] 1 0"},
        {{OP_CLIP}, "i64[2] " MIN64 " " MAX64 "; ; i64[] 9007199254740993", "i64[2] " MIN64 " 9007199254740993"},
        {{OP_REDUCE_SUM}, "i64[2] 9007199254740992 1", "i64[] 9007199254740993"},
        {{OP_ARG_MAX}, "i64[2] 9007199254740992 9007199254740993", "i64[] 1"},
        {{OP_MATMUL}, "i64[1] 4294967297; i64[1] 4194305", "i64[] 18014402808643585"},
        {{OP_CAST, .cast = {DTYPE_F32}}, "i64[] 9007199791611905", "f32[] 9007200328482816"},
        {{OP_CAST, .cast = {DTYPE_F32}}, "u64[] " MAXU64, "f32[] 18446744073709551616"},
        {{OP_CAST, .cast = {DTYPE_I64}}, "f32[4] nan inf -inf -1.9", "i64[4] 0 " MAX64 " " MIN64 " -1"},
        {{OP_SLICE}, "i8[2,2] 1 2 3 4; i64[1] " MAX64 "; i64[1] " MIN64 "; ; i64[1] " MIN64, "i8[1,2] 3 4"},
        {{OP_TRILU}, "i8[1,2] 1 2; i64[] " MAX64, "i8[1,2] 1 2"},
    };
    check_examples(*state, examples, COUNT_OF(examples));
}

static void sums_over_nothing_have_their_identity(void **state)
{
    const Example examples[] = {
        {{OP_REDUCE_PROD}, "i32[0,2]; i64[1] 0", "i32[2] 1 1"},
        {{OP_REDUCE_MAX}, "i8[2,0]; i64[1] -1", "i8[2] -128 -128"},
        {{OP_REDUCE_MIN}, "f64[0]", "f64[] inf"},
        {{OP_REDUCE_LOG_SUM_EXP}, "f32[0]", "f32[] -inf"},
        {{OP_MATMUL}, "f64[2,0]; f64[0]", "f64[2] 0 0"},
        {{OP_MATMUL_INTEGER}, "u8[1,0]; i8[0,2]", "i32[1,2] 0 0"},
        {{OP_EINSUM, .einsum = {"ij->i"}}, "f32[2,0]", "f32[2] 0 0"},
        {{OP_CONV, .conv = {.group = 1}}, "f64[1,0,2]; f64[1,0,1]; f64[1] 5", "f64[1,1,2] 5 5"},
        {{OP_NON_MAX_SUPPRESSION}, "f32[1099511627776,0,4]; f32[1099511627776,9,0]; i64[] 1", "i64[0,3]"},
        {{OP_MULTICLASS_NMS}, "f32[2,0,4]; f32[2,3,0]", "f32[0,6]; i32[0,1]; i32[2] 0 0"},
        {{OP_UNIQUE}, "f32[0]", "f32[0]; i64[0]; i64[0]; i64[0]"},
    };
    check_examples(*state, examples, COUNT_OF(examples));
}

static void runs_what_onnx_runtime_lacks(void **state)
{
    const IntList two = {(int64_t[]){2}, 1};
    const IntList first_axis = {(int64_t[]){0}, 1};
    const Example examples[] = {
        {{OP_ADD}, "bf16[2] 256 1; bf16[] 1", "bf16[2] 256 2"},
        {{OP_CONV_TRANSPOSE, .conv = {{.strides = two}, 1}},
         "f64[1,1,2] 1 2; f64[1,1,3] 1 10 100",
         "f64[1,1,5] 1 10 102 20 200"},
        {{OP_MATMUL_INTEGER}, "u8[1,2] 255 255; i8[2,1] -128 -128; ; i8[] 127", "i32[1,1] -130050"},
        {{OP_MATMUL_INTEGER}, "u8[2,1] 5 5; u8[1,2] 1 2; u8[2] 1 3", "i32[2,2] 4 8 2 4"},
        {{OP_MATMUL_INTEGER}, "u8[2,2,1] 5 5 5 5; u8[1,1] 2; u8[2,2,1] 1 2 3 4", "i32[2,2,1] 8 6 4 2"},
        {{OP_PACK, .cast = {DTYPE_I64}}, "i32[] 3; i64[1,1] -1", "i64[2] 3 -1"},
        {{OP_STACK, .along = {-1}}, "i16[2] 1 2; i16[2] 3 4", "i16[2,2] 1 3 2 4"},
        {{OP_SLICE, .slice = {first_axis}}, "u8[2,2] 1 2 3 4; i32[1] -1; i32[1] 2", "u8[2] 3 4"},
        {{OP_SLICE_ASSIGN},
         "u8[2,3] 1 2 3 4 5 6; i64[1] 2; i64[1] -9; i64[1] 1; i64[1] -2; u8[2] 8 9",
         "u8[2,3] 9 2 8 9 5 8"},
        {{OP_SUB, .broadcast = {true, 0}}, "f32[2,2] 1 2 3 4; f32[2] 1 3", "f32[2,2] 0 1 0 1"},
        {{OP_FLOOR_DIV}, "f64[2] -7 1; f64[2] 2 0.1", "f64[2] -4 9"},
        {{OP_SCALE, .scale = {2, 1, true}}, "i32[2] 1 2", "i32[2] 4 6"},
        {{OP_SCALE, .scale = {2, 1, false}}, "f16[2] 1 2", "f16[2] 3 5"},
        {{OP_MATMUL, .matmul = {true, true}}, "i32[2,1] 1 2; i32[2,2] 1 2 3 4", "i32[1,2] 5 11"},
        {{OP_ADAPTIVE_AVERAGE_POOL, .pool = {{two}}}, "f32[1,1,3] 1 2 4", "f32[1,1,2] 1.5 3"},
        {{OP_ADAPTIVE_MAX_POOL, .pool = {{two}}}, "f32[1,1,3] 1 4 2", "f32[1,1,2] 4 4"},
        {{OP_LAYER_NORM, .norm = {.flat_weights = true}}, "f64[2,1] 1 3; f64[2] 2 3; f64[2] 1 1", "f64[2,1] -1 4"},
        /* Box 1 overlaps box 0 by 0.8. Label 0 is the background, and only the best three detections stay. */
        {{OP_MULTICLASS_NMS, .multiclass_nms = {0, -1, 3, 0.125F, 0.5F, 1, true}},
         "f32[1,3,4] 0 0 5 1 0 0 4 1 7 7 8 8; f32[1,3,3] 1 1 1 0.75 0.5 0.25 0 0.875 0.5",
         "f32[3,6] 1 0.75 0 0 5 1 2 0.875 0 0 4 1 2 0.5 7 7 8 8; i32[3,1] 0 1 2; i32[1] 3"},
        /* Changing tags costs 5, which is more than the second step would gain. */
        {{OP_VITERBI}, "f32[2,2,2] 0 4 3 0 2 1 9 9; f32[2,2] 0 -5 -5 0; i64[2] 2 1", "f32[2] 4 2; i64[2,2] 1 1 0 0"},
        {{OP_VITERBI, .viterbi = {true}},
         "f32[1,1,3] 0 1 1; f32[3,3] 9 9 9 2 0 0 4 0 0; i64[1] 1",
         "f32[1] 6; i64[1,1] 0"},
    };
    check_examples(*state, examples, COUNT_OF(examples));
}

static void rejects_bad_elements(void **state)
{
    const Example examples[] = {
        {{OP_DIV}, "i32[2] 1 1; i32[2] 1 0", "division by zero"},
        {{OP_MOD}, "u8[] 1; u8[] 0", "division by zero"},
        {{OP_GATHER}, "f32[3]; i64[] 3", "out of range"},
        {{OP_GATHER}, "f32[3]; i64[] " MIN64, "out of range"},
        {{OP_GATHER_ELEMENTS}, "f32[3]; i32[1] -4", "out of range"},
        {{OP_GATHER_ND}, "f32[2,3]; i64[2] 0 3", "out of range"},
        {{OP_SCATTER_ELEMENTS}, "f32[3]; i64[1] 3; f32[1]", "out of range"},
        {{OP_SCATTER_ND}, "f32[3]; i64[1,1] -4; f32[1]", "out of range"},
        {{OP_CUM_SUM}, "f32[3]; i64[] 1", "axis"},
        {{OP_REVERSE_SEQUENCE, .reverse_sequence = {1, 0}}, "f32[2,1]; i64[1] 3", "length 3"},
        {{OP_RNN, .recurrent = {1}}, "f32[2,1,1]; f32[1,1,1]; f32[1,1,1]; ; i32[1] -1", "length -1"},
        {{OP_ROI_ALIGN, .roi_align = {1, 1, 1, 1}}, "f32[1,1,2,2]; f32[1,4]; i64[1] 1", "batch index"},
        {{OP_ROTARY_EMBEDDING}, "f32[1,1,1,2]; f32[4,1]; f32[4,1]; i64[1,1] 4", "position"},
    };
    check_failures(*state, examples, COUNT_OF(examples), STATUS_REJECTED);
}

/* A bin's samples are a pixel apart without a ratio, so only the first of them touches this image. */
static void roi_align_stops_at_its_limits(void **state)
{
    const Example within[] = {
        {{OP_ROI_ALIGN, .roi_align = {1, 1, 32, 1}}, "f32[1,1,1,1] 3; f32[1,4] 0 0 1 1; i64[1] 0", "f32[1,1,1,1] 3"},
        {{OP_ROI_ALIGN, .roi_align = {1, 1, 0, 1}},
         "f32[1,1,1,1] 16777216; f32[1,4] 0 0 4096 4096; i64[1] 0",
         "f32[1,1,1,1] 1"},
    };
    check_examples(*state, within, COUNT_OF(within));
    const Example past[] = {
        {{OP_ROI_ALIGN, .roi_align = {1, 1, 33, 1}}, "f32[1,1,1,1] 3; f32[1,4] 0 0 1 1; i64[1] 0", "more than 32"},
        {{OP_ROI_ALIGN, .roi_align = {1, 1, 0, 1}}, "f32[1,1,1,1] 3; f32[1,4] 0 0 1 4097; i64[1] 0", "more than 4096"},
    };
    check_failures(*state, past, COUNT_OF(past), STATUS_LIMIT);
}

static void einsum_stops_at_its_limit(void **state)
{
    const Example past = {
        {OP_EINSUM, .einsum = {"a,b,a,b->"}}, "f32[65536]; f32[65537]; f32[65536]; f32[65537]", "partial result"};
    check_failures(*state, &past, 1, STATUS_LIMIT);
}

static Tensor run_on(Arena *arena, Threads *threads, const Example *example)
{
    Tensor inputs[MAX_TEXT_TENSORS];
    Tensor output;
    Diag diag;
    int count = tensors_from_text(arena, example->inputs, inputs);
    assert_ok(&diag, infer_concrete(arena, &diag, &example->op, inputs, count, &output, 1));
    output = tensor_allocate(arena, output.dtype, output.dims, output.rank);
    assert_ok(&diag, cpu_run(&(KernelCall){&example->op, inputs, &output, count, 1, threads, arena, &diag}));
    return output;
}

/* Each is large enough to be cut into several tasks. */
static void threads_change_no_bit(void **state)
{
    const Window three = {{(int64_t[]){3, 3}, 2}};
    const Example examples[] = {
        {{OP_POW}, "f64[37,1,41]; i32[53,1]"},
        {{OP_TRANSPOSE}, "i16[37,53,41]"},
        {{OP_CONCAT, .along = {1}}, "u8[301,259]; u8[301,1]"},
        {{OP_PAD, .pad = {PAD_REFLECT}}, "f32[301,259]; i64[4] 1 2 3 4"},
        {{OP_REDUCE_L2}, "f64[301,7,41]; i64[1] 1"},
        {{OP_REDUCE_MEAN}, "f64[7,301,41]; i64[2] 0 2"},
        {{OP_SOFTMAX, .softmax = {1}}, "f64[37,53,41]"},
        {{OP_TOP_K, .top_k = {1, true}}, "f32[301,259]; i64[1] 5"},
        {{OP_MATMUL}, "f64[37,53]; f64[53,41]"},
        {{OP_CONV_TRANSPOSE, .conv = {.group = 1}}, "f64[1,2,37,41]; f64[2,7,3,3]"},
        {{OP_AVERAGE_POOL, .pool = {three}}, "f64[3,17,37,41]"},
        {{OP_RESIZE, .resize = {INTERPOLATE_CUBIC}}, "f32[17,37,41]; ; f32[3] 1 2 1.5"},
    };
    Threads *threads = threads_create(*state, 3);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Tensor alone = run_on(*state, NULL, &examples[i]);
        Tensor shared = run_on(*state, threads, &examples[i]);
        if (!tensor_identical(&alone, &shared))
            fail_msg("threads change the result of %s", op_name(examples[i].op.kind));
    }
}

/* 255 * 255 is odd, so float32 would round the sum as soon as it passed 2^24. */
static void long_integer_products_are_exact(void **state)
{
    Tensor factors[MAX_TEXT_TENSORS];
    tensors_from_text(*state, "u8[1,1001]; u8[1001,1]", factors);
    memset(factors[0].data, 255, 1001);
    memset(factors[1].data, 255, 1001);
    Tensor product;
    Diag diag;
    assert_ok(&diag, exec_evaluate(*state, &diag, &(Op){OP_MATMUL_INTEGER}, factors, 2, &product, 1, INT64_MAX));
    assert_int_equal(tensor_get_int(&product, 0), 1001 * 255 * 255);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(integers_are_exact_and_wrap),   ARENA_TEST(sums_over_nothing_have_their_identity),
        ARENA_TEST(runs_what_onnx_runtime_lacks),  ARENA_TEST(rejects_bad_elements),
        ARENA_TEST(roi_align_stops_at_its_limits), ARENA_TEST(einsum_stops_at_its_limit),
        ARENA_TEST(threads_change_no_bit),         ARENA_TEST(long_integer_products_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
