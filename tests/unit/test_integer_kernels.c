/* Each instruction set's integer kernels against the general kernels, bit for bit. */
#include <math.h>

#include "exec/evaluate.h"
#include "infer/concrete.h"
#include "kernels/cpu/fast/integer/integer.h"
#include "op/packed.h"
#include "tests/support/kernel_bench.h"
#include "tests/support/testing.h"

/* The general kernels. */
typedef Status Kernel(const KernelCall *call);
#define CPU(kernel, types) Kernel kernel;
#include "op/defs/all.def"

enum {
    MAX_OPERANDS = QUANTIZED_TABLE + 1,
    MAX_RESULTS = 3,
};

static const uint64_t SEED = 2025;

typedef struct Case {
    Op op;
    Kernel *general;
    Tensor inputs[MAX_OPERANDS];
    int input_count, output_count;
    double tolerance; /* 0 for the same bits */
} Case;

/* A test's second round is empty for sure, so at least one of its cases is left to the general kernel. */
static int64_t awkward_or_empty(Bench *bench, int round, int64_t limit)
{
    return round == 1 || one_in(bench, 40) ? 0 : awkward_size(bench, limit);
}

/* Some have only the extreme levels, whose products are those that a narrow sum would saturate on. */
static Tensor levels(Bench *bench, DType dtype, const int64_t *dims, int rank)
{
    Tensor tensor = tensor_allocate(bench->arena, dtype, dims, rank);
    bool is_extreme = one_in(bench, 6);
    for (int64_t i = 0, count = tensor_count(&tensor); i < count; i++) {
        uint8_t level = (uint8_t)(random_next(&bench->random) >> 8);
        ((uint8_t *)tensor.data)[i] = is_extreme ? (uint8_t)(level % 2 * HIGHEST_LEVEL) ^ unsigned_flip(dtype) : level;
    }
    return unaligned_copy(bench->arena, &tensor);
}

static DType level_type(Bench *bench)
{
    return one_in(bench, 2) ? DTYPE_U8 : DTYPE_I8;
}

static void set_quantization(Bench *bench, Tensor *scale, DType dtype, double typical_scale)
{
    scale[0] = random_tensor(bench, DTYPE_F32, typical_scale / 2, typical_scale * 2, NULL, 0);
    scale[1] = levels(bench, dtype, NULL, 0);
}

static KernelCall prepare_call(Bench *bench, const Case *test, const Tensor *shapes, Tensor *outputs)
{
    for (int i = 0; i < test->output_count; i++)
        outputs[i] = unwritten_tensor(bench->arena, shapes[i].dtype, shapes[i].dims, shapes[i].rank);
    return (KernelCall){&test->op,
                        test->inputs,
                        outputs,
                        test->input_count,
                        test->output_count,
                        .scratch = bench->arena,
                        .diag = ARENA_NEW(bench->arena, Diag)};
}

/* Each variant runs alone and then with threads, from the weights that it kept. What they all refuse, such as an empty
 * operand, must still run. */
static void compare(Bench *bench, Case *test)
{
    Tensor expected[MAX_RESULTS];
    Tensor actual[MAX_RESULTS];
    Tensor first = {0};
    Diag diag;
    test->output_count = test->op.kind == OP_DYNAMIC_QUANTIZE ? MAX_RESULTS : 1;
    if (infer_concrete(bench->arena, &diag, &test->op, test->inputs, test->input_count, expected, test->output_count))
        fail_msg("%s: %s", op_name(test->op.kind), diag.message);
    KernelCall call = prepare_call(bench, test, expected, expected);
    if (call_has_work(&call))
        assert_int_equal(test->general(&call), STATUS_OK);
    bool is_accepted = integer_accepts(&call);
    for (int variant = 0; is_accepted && integer_variant(variant); variant++) {
        const char *what = arena_printf(bench->arena, "%s, variant %d", op_name(test->op.kind), variant);
        WeightCache cache = {.arena = bench->arena};
        for (int run = 0; run < 2; run++) {
            call = prepare_call(bench, test, expected, actual);
            call.weights = &cache;
            call.threads = run == variant % 2 ? NULL : bench->threads;
            assert_true(integer_run(integer_variant(variant), &call));
            for (int i = 0; i < test->output_count; i++)
                assert_tensors_close(what, &actual[i], &expected[i], (Tolerance){test->tolerance});
            first = tensor_is_present(&first) ? first : actual[0];
            assert_tensors_close(what, &actual[0], &first, (Tolerance){0});
        }
    }
    bench->compared += is_accepted;
    arena_clear(bench->arena);
}

static Tensor output_shape(Bench *bench, const Case *test)
{
    Tensor shape;
    Diag diag;
    assert_int_equal(infer_concrete(bench->arena, &diag, &test->op, test->inputs, test->input_count, &shape, 1),
                     STATUS_OK);
    return shape;
}

/* Adds some of the operands that follow the two factors. */
static void draw_epilogue(Bench *bench, Case *test, int64_t depth)
{
    Tensor *inputs = test->inputs;
    test->input_count = MAX_OPERANDS;
    Tensor shape = output_shape(bench, test);
    int64_t count = one_in(bench, 2) ? 1 : shape.dims[shape.rank - 1];
    if (!one_in(bench, 4))
        inputs[QUANTIZED_X_ZERO] = levels(bench, inputs[QUANTIZED_X].dtype, NULL, 0);
    if (one_in(bench, 2))
        inputs[QUANTIZED_WEIGHTS_ZERO] = levels(bench, inputs[QUANTIZED_WEIGHTS].dtype, DIMS(count));
    if (one_in(bench, 2))
        inputs[QUANTIZED_BIAS] = random_tensor(bench, DTYPE_I32, -9000, 9000, DIMS(count));
    if (one_in(bench, 5))
        return;
    inputs[QUANTIZED_X_SCALE] = random_tensor(bench, DTYPE_F32, 0.01, 0.02, NULL, 0);
    inputs[QUANTIZED_WEIGHTS_SCALE] = random_tensor(bench, DTYPE_F32, 0.01, 0.02, DIMS(count));
    if (one_in(bench, 4))
        return;
    set_quantization(bench, &inputs[QUANTIZED_Y_SCALE], level_type(bench), 0.05 * sqrt((double)depth + 1));
    if (one_in(bench, 2)) {
        DType dtype = level_type(bench);
        int rank = one_in(bench, 3) ? 1 : shape.rank;
        inputs[QUANTIZED_LEFT_ADDEND + between(bench, 0, 1)] =
            levels(bench, dtype, shape.dims + shape.rank - rank, rank);
        set_quantization(bench, &inputs[QUANTIZED_ADDEND_SCALE], dtype, 0.3);
        set_quantization(bench, &inputs[QUANTIZED_SUM_SCALE], level_type(bench), 0.5);
    }
    if (one_in(bench, 3))
        inputs[QUANTIZED_TABLE] = levels(bench, level_type(bench), DIMS(LEVEL_COUNT));
}

static void products_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 100; round++) {
        int64_t m = awkward_or_empty(&bench, round, 130);
        int64_t n = awkward_or_empty(&bench, round, m > 8 ? 67 : 300);
        int64_t k = awkward_or_empty(&bench, round, m * n > 300 ? 67 : 601);
        int64_t batch = round % 3 ? 1 : 3;
        bool flips = one_in(&bench, 2);
        Case test = {{OP_QUANTIZED_MATMUL, .matmul.transpose_b = flips}, run_quantized_matmul};
        test.inputs[0] = levels(&bench, level_type(&bench), DIMS(batch, m, k));
        test.inputs[1] = levels(&bench, level_type(&bench), DIMS(round % 2 ? batch : 1, flips ? n : k, flips ? k : n));
        draw_epilogue(&bench, &test, k);
        compare(&bench, &test);
    }
    assert_in_range(bench.compared, 80, 99);
}

/* The standard operators, with several bands of rows and with enough work for each thread to have some. */
static void large_products_match(void **state)
{
    static const int64_t sizes[][3] = {{601, 20, 40}, {410, 66, 2100}};
    Bench bench = bench_create(*state, SEED);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Case test = {{OP_MATMUL_INTEGER}, run_matmul_integer, .input_count = 4};
        test.inputs[INTEGER_A] = levels(&bench, DTYPE_U8, DIMS(sizes[i][0], sizes[i][2]));
        test.inputs[INTEGER_B] = levels(&bench, DTYPE_U8, DIMS(sizes[i][2], sizes[i][1]));
        test.inputs[INTEGER_A_ZERO] = levels(&bench, DTYPE_U8, NULL, 0);
        test.inputs[INTEGER_B_ZERO] = levels(&bench, DTYPE_U8, DIMS(sizes[i][1]));
        compare(&bench, &test);
    }
    Case test = {{OP_QLINEAR_MATMUL}, run_qlinear_matmul, .input_count = QLINEAR_Y_ZERO + 1};
    test.inputs[QLINEAR_A] = levels(&bench, DTYPE_I8, DIMS(2, 13, 33));
    test.inputs[QLINEAR_B] = levels(&bench, DTYPE_U8, DIMS(33, 17));
    set_quantization(&bench, &test.inputs[QLINEAR_A_SCALE], DTYPE_I8, 0.01);
    set_quantization(&bench, &test.inputs[QLINEAR_B_SCALE], DTYPE_U8, 0.01);
    set_quantization(&bench, &test.inputs[QLINEAR_Y_SCALE], DTYPE_I8, 0.1);
    compare(&bench, &test);
    assert_int_equal(bench.compared, 3);
}

static void convolutions_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 120; round++) {
        int rank = round % 5 ? 2 : 1;
        bool is_depthwise = round % 3 == 0;
        int64_t groups = is_depthwise ? awkward_size(&bench, 67) : between(&bench, 1, round % 3 == 1 ? 1 : 3);
        int64_t channels = is_depthwise ? 1 : awkward_or_empty(&bench, round, 17);
        int64_t filters = is_depthwise ? 1 : awkward_or_empty(&bench, round, groups == 1 ? 67 : 17);
        int64_t x[4] = {between(&bench, 1, 2)};
        int64_t weights[4] = {groups * filters, channels, 1, 1};
        int64_t strides[2];
        int64_t dilations[2];
        int64_t pads[4];
        for (int axis = 0; axis < rank; axis++) {
            weights[2 + axis] = between(&bench, 1, 3);
            strides[axis] = between(&bench, 1, 3);
            dilations[axis] = one_in(&bench, 4) ? 2 : 1;
            pads[axis] = round % 4 ? between(&bench, 0, 2) : 0;
            pads[rank + axis] = round % 4 ? between(&bench, 0, 2) : 0;
            x[1 + axis] = (weights[2 + axis] - 1) * dilations[axis] + between(&bench, 1, 8);
        }
        x[1 + rank] = groups * channels;
        Window window = {.strides = {strides, rank}, .dilations = {dilations, rank}, .pads = {pads, 2 * rank}};
        window.auto_pad = one_in(&bench, 8) ? AUTO_PAD_SAME_LOWER : AUTO_PAD_NONE;
        Case test = {{OP_QUANTIZED_CONV, .conv = {window, groups}}, run_quantized_conv};
        test.inputs[0] = levels(&bench, level_type(&bench), x, rank + 2);
        test.inputs[1] = levels(&bench, level_type(&bench), weights, rank + 2);
        draw_epilogue(&bench, &test, channels * weights[2] * weights[3]);
        compare(&bench, &test);
    }
    assert_in_range(bench.compared, 100, 119);
}

static void levelwise_operators_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 40; round++) {
        int64_t rows = awkward_or_empty(&bench, round, round ? 17 : 67);
        int64_t columns = awkward_or_empty(&bench, round, 300);
        Case pair = {{round % 2 ? OP_QUANTIZED_ADD : OP_QUANTIZED_MUL}, run_quantized_pair, .input_count = 8};
        for (int i = 0; i < 2; i++) {
            pair.inputs[i] =
                levels(&bench, level_type(&bench), DIMS(one_in(&bench, 3) ? 1 : rows, one_in(&bench, 3) ? 1 : columns));
            set_quantization(&bench, &pair.inputs[QUANTIZED_PAIR_A_SCALE + 2 * i], pair.inputs[i].dtype, 0.02);
        }
        set_quantization(&bench, &pair.inputs[QUANTIZED_PAIR_Y_SCALE], level_type(&bench), 0.03);
        compare(&bench, &pair);

        Case pool = {{OP_QUANTIZED_GLOBAL_POOL}, run_quantized_global_pool, .input_count = 5};
        pool.inputs[0] = levels(&bench, level_type(&bench), DIMS(2, rows, 2, columns));
        set_quantization(&bench, &pool.inputs[QUANTIZED_POOL_X_SCALE], pool.inputs[0].dtype, 0.02);
        set_quantization(&bench, &pool.inputs[QUANTIZED_POOL_Y_SCALE], level_type(&bench), 0.02);
        compare(&bench, &pool);

        Case lookup = {{OP_LOOKUP}, run_lookup, .input_count = 2};
        lookup.inputs[LOOKUP_X] = levels(&bench, level_type(&bench), DIMS(rows, columns));
        lookup.inputs[LOOKUP_TABLE] = levels(&bench, level_type(&bench), DIMS(LEVEL_COUNT));
        compare(&bench, &lookup);

        Case transpose = {{OP_TRANSPOSE, .transpose = {{DIMS(1, 0, 2)}}}, run_strided_copy, .input_count = 1};
        transpose.inputs[0] = levels(&bench, level_type(&bench), DIMS(3, rows, QUAD * smaller(columns, 17)));
        compare(&bench, &transpose);
    }
    assert_in_range(bench.compared, 130, 159);
}

/* Puts numbers that are almost or exactly halfway between two levels, and ones that have no level, among |x|. */
static void add_hard_numbers(Bench *bench, const Tensor *x, float scale)
{
    static const float extremes[] = {INFINITY, -INFINITY, NAN, 1e30F, -1e30F, -0.0F, 1e-40F};
    for (int64_t i = 0, count = tensor_count(x); i < count; i += between(bench, 1, 150)) {
        float tie = ((float)between(bench, -260, 260) + 0.5F) * scale;
        tie = one_in(bench, 2) ? tie : nextafterf(tie, one_in(bench, 2) ? 0 : 2 * tie);
        ((float *)x->data)[i] = one_in(bench, 6) ? extremes[between(bench, 0, COUNT_OF(extremes) - 1)] : tie;
    }
}

static void conversions_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 40; round++) {
        int64_t dims[] = {2, awkward_or_empty(&bench, round, 7),
                          round < 3 ? 4099 : awkward_or_empty(&bench, round, 601)};
        int64_t scales = round % 3 ? 1 : dims[1];
        for (int quantizes = 0; quantizes < 2; quantizes++) {
            Op op = {quantizes ? OP_QUANTIZE : OP_DEQUANTIZE, .quantize.axis = 1};
            Case test = {op, quantizes ? run_quantize : run_dequantize, .input_count = round % 4 ? 3 : 2};
            DType dtype = level_type(&bench);
            test.inputs[0] =
                quantizes ? random_tensor(&bench, DTYPE_F32, -3, 3, dims, 3) : levels(&bench, dtype, dims, 3);
            test.inputs[1] = random_tensor(&bench, DTYPE_F32, round % 10 == 7 ? 0 : 0.01,
                                           round % 10 == 7 ? 1e-39 : 0.03, DIMS(scales));
            test.inputs[2] = levels(&bench, dtype, DIMS(scales));
            if (quantizes && scales > 0)
                add_hard_numbers(&bench, &test.inputs[0], *(float *)test.inputs[1].data);
            compare(&bench, &test);
        }
        Case dynamic = {{OP_DYNAMIC_QUANTIZE}, run_dynamic_quantize, .input_count = 1};
        dynamic.inputs[0] =
            random_tensor(&bench, DTYPE_F32, (double)between(&bench, -2, 1), (double)between(&bench, -1, 2), dims, 3);
        if (round % 8 == 5)
            add_hard_numbers(&bench, &dynamic.inputs[0], 1);
        compare(&bench, &dynamic);
    }
    assert_in_range(bench.compared, 90, 119);
}

/* Rounded activations are summed as integers, and the general kernel sums them as floats. */
static void packed_products_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 90; round++) {
        int64_t m = round == 0 ? 300 : awkward_or_empty(&bench, round, round % 2 ? 4 : 33);
        int64_t n = awkward_size(&bench, m > 4 ? 67 : 300);
        int64_t k = awkward_size(&bench, m * n > 300 ? 130 : 601);
        NBitsParams params = {k, n, 2 << round % 3, 16 << between(&bench, 0, 4),
                              one_in(&bench, 2) ? INT8_ACCURACY_LEVEL : 0};
        PackedColumn column = packed_column(&params);
        Case test = {{OP_STORED_NBITS, .nbits = params}, run_packed_product, .input_count = NBITS_BIAS + 1};
        test.inputs[NBITS_A] = random_tensor(&bench, DTYPE_F32, -1, 1, DIMS(m, k));
        test.inputs[NBITS_WEIGHTS] = levels(&bench, DTYPE_U8, DIMS(n, column.weight_bytes));
        test.inputs[NBITS_SCALES] = random_tensor(&bench, DTYPE_F32, -0.01, 0.01, DIMS(n, column.blocks));
        if (one_in(&bench, 2))
            test.inputs[NBITS_ZEROS] = one_in(&bench, 3)
                                           ? random_tensor(&bench, DTYPE_F32, 0, 4, DIMS(n, column.blocks))
                                           : levels(&bench, DTYPE_U8, DIMS(n, column.zero_bytes));
        if (one_in(&bench, 2))
            test.inputs[NBITS_BIAS] = random_tensor(&bench, DTYPE_F32, -1, 1, DIMS(n));
        if (m > 0 && round % 9 == 4)
            ((float *)test.inputs[NBITS_A].data)[k / 2] = NAN;
        if (rounds_activations(&test.op, test.inputs[NBITS_ZEROS].dtype, false))
            test.tolerance = 2e-9 * (double)((k + 64) << params.bits);
        compare(&bench, &test);
    }
    assert_in_range(bench.compared, 80, 90);
}

/* The inverse of a tiny block's step would overflow. A block with an infinity has no levels, and makes its row NaN. */
static void extreme_blocks_of_activations_match(void **state)
{
    enum {
        BLOCK = 32,
        COLUMNS = 5
    };
    static const float extremes[] = {1e-38F, 1e-42F, INFINITY, -INFINITY};
    Bench bench = bench_create(*state, SEED);
    NBitsParams params = {2 * BLOCK, COLUMNS, 4, BLOCK, INT8_ACCURACY_LEVEL};
    for (size_t i = 0; i < COUNT_OF(extremes); i++) {
        Case test = {{OP_STORED_NBITS, .nbits = params}, run_packed_product, .input_count = NBITS_SCALES + 1};
        test.tolerance = 1e-6;
        test.inputs[NBITS_A] = NOISE(&bench, 2, 2 * BLOCK);
        test.inputs[NBITS_WEIGHTS] = levels(&bench, DTYPE_U8, DIMS(COLUMNS, packed_column(&params).weight_bytes));
        test.inputs[NBITS_SCALES] = random_tensor(&bench, DTYPE_F32, 0.005, 0.01, DIMS(COLUMNS, 2));
        for (int k = 0; k < BLOCK; k++)
            tensor_set_float(&test.inputs[NBITS_A], k, k == 1 ? extremes[i] : 0);
        compare(&bench, &test);
    }
    assert_int_equal(bench.compared, COUNT_OF(extremes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(products_match),
        ARENA_TEST(large_products_match),
        ARENA_TEST(convolutions_match),
        ARENA_TEST(levelwise_operators_match),
        ARENA_TEST(conversions_match),
        ARENA_TEST(packed_products_match),
        ARENA_TEST(extreme_blocks_of_activations_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
