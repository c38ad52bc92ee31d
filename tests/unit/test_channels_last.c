/* Each instruction set's kernels for channels-last images against the general kernels in double precision. */
#include <float.h>
#include <math.h>

#include "exec/exec.h"
#include "kernels/cpu/fast/images/layer.h"
#include "op/operands.h"
#include "tests/support/kernel_bench.h"
#include "tests/support/testing.h"

static const uint64_t SEED = 7;

typedef struct Case {
    Op op;
    Tensor inputs[3];
    int input_count;
} Case;

static Status evaluate(Bench *bench, const Op *op, const Tensor *inputs, int input_count, Tensor *output)
{
    Diag diag;
    return exec_evaluate(bench->arena, &diag, op, inputs, input_count, output, 1, INT64_MAX);
}

static Status evaluate_in_double(Bench *bench, const Case *c, Tensor *output)
{
    Tensor wide[COUNT_OF(c->inputs)];
    for (int i = 0; i < c->input_count; i++)
        wide[i] = copy_as_type(bench->arena, &c->inputs[i], DTYPE_F64);
    return evaluate(bench, &c->op, wide, c->input_count, output);
}

/* Absent where no fast kernel takes the case. Weights are passed unaligned, as they lie in a file. */
static Tensor run_fast(Bench *bench, const Simd *simd, const Case *c, const Tensor *shape, KernelCall call)
{
    Tensor inputs[COUNT_OF(c->inputs)];
    for (int i = 0; i < c->input_count; i++)
        inputs[i] = op_operand(c->op.kind, i)->unaligned ? unaligned_copy(bench->arena, &c->inputs[i]) : c->inputs[i];
    call.op = &c->op;
    call.inputs = inputs;
    call.input_count = c->input_count;
    return run_fast_kernel(bench->arena, simd, call, shape);
}

/* The second run of each variant has threads, and the weights that the first one packed. */
static void compare(Bench *bench, const Case *c, double tolerance)
{
    Tensor expected;
    Status status = evaluate_in_double(bench, c, &expected);
    assert_true(status == STATUS_OK || status == STATUS_REJECTED);
    for (int64_t i = 0; status == STATUS_OK && i < tensor_count(&expected); i++) {
        if (tensor_get_float(&expected, i) == -DBL_MAX) /* the maximum of nothing */
            tensor_set_float(&expected, i, -FLT_MAX);
    }
    for (int variant = 0; status == STATUS_OK && simd_variant(variant); variant++) {
        KernelCall call = {.weights = &(WeightCache){.arena = bench->arena}};
        Tensor alone = run_fast(bench, simd_variant(variant), c, &expected, call);
        if (!tensor_is_present(&alone))
            break;
        assert_tensors_close(op_name(c->op.kind), &alone, &expected, (Tolerance){tolerance});
        call.threads = bench->threads;
        Tensor threaded = run_fast(bench, simd_variant(variant), c, &expected, call);
        assert_true(tensor_identical(&alone, &threaded));
        bench->compared += variant == 0;
    }
    arena_clear(bench->arena);
}

static Tensor random_image(Bench *bench, int axes, int64_t channels)
{
    int64_t images = between(bench, 1, 2);
    if (axes == 1)
        return NOISE(bench, images, ONE_OF(bench, 1, 2, 7, 25, 171), channels);
    return NOISE(bench, images, ONE_OF(bench, 1, 2, 3, 5), ONE_OF(bench, 1, 2, 6, 7, 8, 9, 15), channels);
}

static Case conv_case(Bench *bench, Op op, Tensor x, int64_t filters)
{
    const IntList *kernel = &op.conv.window.kernel;
    int64_t channels = x.dims[x.rank - 1];
    bool is_transposed = op.kind == OP_CHANNELS_LAST_CONV_TRANSPOSE;
    int64_t dims[] = {is_transposed ? channels : filters, (is_transposed ? filters : channels) / op.conv.group,
                      kernel->items[0], kernel->items[kernel->count - 1]};
    return (Case){op,
                  {x, random_tensor(bench, DTYPE_F32, -1, 1, dims, x.rank), NOISE(bench, filters)},
                  (int)between(bench, 2, 3)};
}

static Op square_conv(Bench *bench, int64_t kernel, int64_t stride, int64_t groups)
{
    Window window = {.kernel = random_list(bench, 2, kernel, kernel), .strides = random_list(bench, 2, stride, stride)};
    window.pads = random_list(bench, 4, kernel / 2, kernel / 2);
    return (Op){OP_CHANNELS_LAST_CONV, .conv = {window, groups}};
}

static void convolutions_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 240; round++) {
        int axes = round % 5 ? 2 : 1;
        Op op = {round % 2 ? OP_CHANNELS_LAST_CONV : OP_CHANNELS_LAST_CONV_TRANSPOSE,
                 .conv = {random_window(&bench, axes), ONE_OF(&bench, 1, 1, 1, 2)}};
        if (round % 8 == 0)
            op.conv.output_padding = random_list(&bench, axes, 0, 1);
        if (round % 8 == 2)
            op.conv.window = (Window){op.conv.window.kernel, op.conv.window.kernel};
        bool is_deep = round % 12 < 2;
        int64_t channels = is_deep ? 33 : ONE_OF(&bench, 1, 2, 3);
        int64_t filters = is_deep ? ONE_OF(&bench, 1, 5) : ONE_OF(&bench, 1, 3, 8, 13, 16, 17, 35, 49, 67);
        Case c = conv_case(&bench, op, random_image(&bench, axes, channels * op.conv.group), filters * op.conv.group);
        compare(&bench, &c, 2e-6 * (double)channels);
    }
    assert_in_range(bench.compared, 140, 240);
}

/* Sums that go on from block to block of the weights, and weights that threads share by panels. */
static void deep_convolutions_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    Case c = conv_case(&bench, square_conv(&bench, 1, 1, 1), NOISE(&bench, 1, 1, 3, 1031), 161);
    compare(&bench, &c, 1e-4);
    c = conv_case(&bench, square_conv(&bench, 3, 2, 1), NOISE(&bench, 1, 5, 5, 67), 19);
    compare(&bench, &c, 5e-5);
    c = conv_case(&bench, square_conv(&bench, 1, 1, 1), NOISE(&bench, 2, 41, 37, 3), 18);
    compare(&bench, &c, 1e-6);
    assert_int_equal(bench.compared, 3);
}

static void depthwise_convolutions_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 90; round++) {
        int axes = round % 6 ? 2 : 1;
        int64_t channels = ONE_OF(&bench, 2, 7, 8, 16, 19, round % 5 ? 3 : 131);
        Op op = {OP_CHANNELS_LAST_CONV, .conv = {random_window(&bench, axes), channels}};
        if (round % 3)
            op = square_conv(&bench, ONE_OF(&bench, 3, 3, 5, 5, 7, 7, 9), between(&bench, 1, 2), channels);
        Case c = conv_case(&bench, op, random_image(&bench, axes, channels), channels);
        compare(&bench, &c, 6e-6);
    }
    /* Threads share the channels of a small image, and the rows of a large one. */
    Case small = conv_case(&bench, square_conv(&bench, 3, 1, 210), NOISE(&bench, 1, 7, 7, 210), 210);
    compare(&bench, &small, 2e-6);
    Case large = conv_case(&bench, square_conv(&bench, 3, 1, 17), NOISE(&bench, 2, 5, 173, 17), 17);
    compare(&bench, &large, 2e-6);
    assert_in_range(bench.compared, 75, 92);
}

static void narrow_groups_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 24; round++) {
        int64_t groups = ONE_OF(&bench, 2, 3, 5, 9);
        int64_t channels = groups * ONE_OF(&bench, 2, 4, 6, 8);
        Op op = square_conv(&bench, 3, 1 + round % 2, groups);
        Case c = conv_case(&bench, op, random_image(&bench, 2, channels), channels);
        if (round % 3 == 0) /* it must stay within its group */
            tensor_set_float(&c.inputs[0], 1, NAN);
        compare(&bench, &c, 6e-6);
    }
    assert_int_equal(bench.compared, 24);
}

static int tile_size_for(Bench *bench, const Case *c)
{
    Tensor output;
    assert_int_equal(evaluate(bench, &c->op, c->inputs, c->input_count, &output), STATUS_OK);
    KernelCall call = {&c->op, c->inputs, &output, c->input_count, 1, .weights = &(WeightCache){0}};
    Layer layer = layer_describe(simd_variant(0), &call);
    return winograd_tile_size(&layer);
}

static void winograd_matches_and_keeps_infinities(void **state)
{
    static const struct {
        int64_t height, width, channels, filters;
        int tile_size;
    } sizes[] = {{21, 22, 25, 33, 4}, {14, 17, 24, 32, 4}, {2, 63, 40, 67, 2}, {4, 9, 64, 67, 2}, {20, 21, 33, 13, 4}};
    Bench bench = bench_create(*state, SEED);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Op op = square_conv(&bench, 3, 1, 1);
        op.conv.window.pads = (IntList){(int64_t[]){1, 2 - i % 2, 1, 1}, 4};
        Tensor x = NOISE(&bench, 1 + i % 2, sizes[i].height, sizes[i].width, sizes[i].channels);
        if (i % 2)
            tensor_set_float(&x, tensor_count(&x) * 3 / 4 + 1, INFINITY);
        Case c = conv_case(&bench, op, x, sizes[i].filters);
        assert_int_equal(tile_size_for(&bench, &c), sizes[i].tile_size);
        compare(&bench, &c, 5e-5);
    }
    assert_int_equal(bench.compared, COUNT_OF(sizes));
}

/* Each size of image takes another form of the weights, and the infinity takes two in one call. */
static void kept_weights_serve_every_size(void **state)
{
    static const struct {
        int64_t height, width;
        int tile_size;
    } sizes[] = {{21, 22, 4}, {2, 3, 0}, {2, 63, 2}, {14, 17, 4}};
    enum {
        CHANNELS = 40,
        FILTERS = 35
    };
    Bench bench = bench_create(*state, SEED);
    Case c = conv_case(&bench, square_conv(&bench, 3, 1, 1), NOISE(&bench, 1, 1, 1, CHANNELS), FILTERS);
    KernelCall keeping = {.threads = bench.threads, .weights = &(WeightCache){.arena = bench.arena}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        c.inputs[0] = NOISE(&bench, 1, sizes[i].height, sizes[i].width, CHANNELS);
        if (i == 0)
            tensor_set_float(&c.inputs[0], 0, INFINITY);
        assert_int_equal(tile_size_for(&bench, &c), sizes[i].tile_size);
        Tensor shape = {DTYPE_F32, 4, {1, sizes[i].height, sizes[i].width, FILTERS}};
        KernelCall fresh = {.weights = &(WeightCache){.arena = bench.arena}};
        Tensor expected = run_fast(&bench, simd_variant(0), &c, &shape, fresh);
        Tensor actual = run_fast(&bench, simd_variant(0), &c, &shape, keeping);
        assert_true(tensor_is_present(&actual) && tensor_identical(&actual, &expected));
    }
}

static void pools_match(void **state)
{
    static const OpKind kinds[] = {OP_CHANNELS_LAST_MAX_POOL, OP_CHANNELS_LAST_AVERAGE_POOL};
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 120; round++) {
        int axes = round % 5 ? 2 : 1;
        Op op = {kinds[round % 2], .pool = {random_window(&bench, axes), between(&bench, 0, 1), between(&bench, 0, 1)}};
        if (round % 7 == 0)
            op = (Op){OP_CHANNELS_LAST_GLOBAL_AVERAGE_POOL};
        Case c = {op, {random_image(&bench, axes, ONE_OF(&bench, 1, 3, 8, 17, 69))}, 1};
        if (round % 9 == 0)
            tensor_set_float(&c.inputs[0], 0, NAN);
        compare(&bench, &c, op.kind == OP_CHANNELS_LAST_MAX_POOL ? 0 : 3e-7);
    }
    compare(&bench, &(Case){{OP_CHANNELS_LAST_GLOBAL_AVERAGE_POOL}, {NOISE(&bench, 2, 37, 41, 19)}, 1}, 1e-7);
    assert_in_range(bench.compared, 90, 121);
}

static void group_norms_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 20; round++) {
        int64_t groups = ONE_OF(&bench, 1, 3, 17);
        int64_t channels = groups * ONE_OF(&bench, 1, 2, 7);
        int64_t weights = round % 2 ? groups : channels;
        Op op = {OP_CHANNELS_LAST_GROUP_NORM, .norm = {.num_groups = groups, .epsilon = 0.01F}};
        Tensor x = round ? random_image(&bench, round % 5 ? 2 : 1, channels) : NOISE(&bench, 2, 23, 25, channels);
        compare(&bench, &(Case){op, {x, NOISE(&bench, weights), NOISE(&bench, weights)}, 3}, 2e-6);
    }
    assert_int_equal(bench.compared, 20);
}

static void byte_max_pools_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 40; round++) {
        int axes = round % 5 ? 2 : 1;
        Case c = {{OP_CHANNELS_LAST_MAX_POOL, .pool = {random_window(&bench, axes)}}, .input_count = 1};
        Tensor shape = random_image(&bench, axes, ONE_OF(&bench, 1, 16, 37));
        c.inputs[0] = tensor_allocate(bench.arena, round % 2 ? DTYPE_I8 : DTYPE_U8, shape.dims, shape.rank);
        for (int64_t i = 0; i < tensor_count(&shape); i++)
            tensor_set_int(&c.inputs[0], i, between(&bench, 0, UINT8_MAX));
        Tensor actual, expected;
        if (evaluate_in_double(&bench, &c, &expected) != STATUS_OK)
            continue;
        assert_int_equal(evaluate(&bench, &c.op, c.inputs, 1, &actual), STATUS_OK);
        for (int64_t i = 0; i < tensor_count(&expected); i++)
            assert_int_equal(tensor_get_int(&actual, i),
                             larger(tensor_get_int(&expected, i), dtype_lowest(actual.dtype)));
        bench.compared++;
    }
    assert_in_range(bench.compared, 30, 40);
}

#define RESULT(index)       \
    {                       \
        FUSED_RESULT, index \
    }
#define EXTRA(index)       \
    {                      \
        FUSED_EXTRA, index \
    }

static Tensor apply_one_by_one(Bench *bench, const Fusion *fusion, Tensor first)
{
    Tensor results[MAX_FUSED_STEPS + 1] = {first};
    for (int i = 0; i < fusion->step_count; i++) {
        Tensor operands[MAX_STEP_OPERANDS];
        int count = 0;
        for (const FusedOperand *at = fusion->steps[i].operands; count < MAX_STEP_OPERANDS && at->origin; at++)
            operands[count++] = at->origin == FUSED_EXTRA ? fusion->extras[at->index] : results[at->index];
        assert_int_equal(evaluate(bench, fusion->steps[i].op, operands, count, &results[i + 1]), STATUS_OK);
    }
    return results[fusion->step_count];
}

static void assert_fusions_change_no_bit(Bench *bench, const Case *c)
{
    enum {
        RESIDUAL,
        LOW,
        HIGH,
        BY_CHANNEL
    };
    const Op add = {OP_ADD}, mul = {OP_MUL}, relu = {OP_RELU}, clip = {OP_CLIP}, hard_swish = {OP_HARD_SWISH};
    const Op gate = {OP_HARD_SIGMOID, .activation = {0.2F, 0.5F}};
    const FusedStep lists[][4] = {
        {{&add, DTYPE_F32, {EXTRA(RESIDUAL), RESULT(0)}}, {&relu, DTYPE_F32, {RESULT(1)}}},
        {{&clip, DTYPE_F32, {RESULT(0), EXTRA(LOW), EXTRA(HIGH)}}, {&mul, DTYPE_F32, {RESULT(1), EXTRA(LOW)}}},
        {{&hard_swish, DTYPE_F32, {RESULT(0)}}},
        {{&gate, DTYPE_F32, {RESULT(0)}},
         {&mul, DTYPE_F32, {RESULT(0), RESULT(1)}},
         {&mul, DTYPE_F32, {EXTRA(HIGH), RESULT(2)}},
         {&add, DTYPE_F32, {RESULT(3), EXTRA(LOW)}}},
        /* Near misses of those that are done in registers. */
        {{&gate, DTYPE_F32, {RESULT(0)}}, {&mul, DTYPE_F32, {RESULT(1), RESULT(1)}}},
        {{&add, DTYPE_F32, {RESULT(0), EXTRA(BY_CHANNEL)}}, {&relu, DTYPE_F32, {RESULT(1)}}},
    };
    Tensor shape;
    assert_int_equal(evaluate(bench, &c->op, c->inputs, c->input_count, &shape), STATUS_OK);
    Tensor extras[] = {random_tensor(bench, DTYPE_F32, -1, 1, shape.dims, shape.rank),
                       {DTYPE_F32, .data = &(float){-0.3F}},
                       {DTYPE_F32, .data = &(float){0.7F}},
                       NOISE(bench, shape.dims[shape.rank - 1])};
    for (int variant = 0; simd_variant(variant); variant++) {
        KernelCall call = {.threads = bench->threads, .weights = &(WeightCache){.arena = bench->arena}};
        Tensor plain = run_fast(bench, simd_variant(variant), c, &shape, call);
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            Fusion fusion = {.steps = lists[i], .extras = extras, .extra_count = COUNT_OF(extras)};
            while (fusion.step_count < 4 && lists[i][fusion.step_count].op)
                fusion.step_count++;
            call.fusion = &fusion;
            Tensor fused = run_fast(bench, simd_variant(variant), c, &shape, call);
            Tensor expected = apply_one_by_one(bench, &fusion, plain);
            assert_true(tensor_identical(&fused, &expected));
        }
    }
    arena_clear(bench->arena);
}

static void fusion_changes_no_bit(void **state)
{
    Bench bench = bench_create(*state, SEED);
    Case c = conv_case(&bench, square_conv(&bench, 3, 2, 2), NOISE(&bench, 2, 5, 9, 4), 38);
    assert_fusions_change_no_bit(&bench, &c);
    for (int kernel = 2; kernel <= 3; kernel++) {
        c = conv_case(&bench, square_conv(&bench, kernel, 1, 19), NOISE(&bench, 2, 3, 10, 19), 19);
        assert_fusions_change_no_bit(&bench, &c);
    }
    c = conv_case(&bench, square_conv(&bench, 3, 1, 1), NOISE(&bench, 1, 21, 19, 24), 35);
    assert_int_equal(tile_size_for(&bench, &c), 4);
    assert_fusions_change_no_bit(&bench, &c);
    Op transposed = square_conv(&bench, 3, 2, 1);
    transposed.kind = OP_CHANNELS_LAST_CONV_TRANSPOSE;
    c = conv_case(&bench, transposed, NOISE(&bench, 1, 3, 4, 2), 5);
    assert_fusions_change_no_bit(&bench, &c);
}

static void empty_images_give_the_bias_or_nothing(void **state)
{
    Bench bench = bench_create(*state, SEED);
    Op op = square_conv(&bench, 1, 1, 1);
    op.conv.window.pads = random_list(&bench, 4, 1, 1);
    Case c = conv_case(&bench, op, NOISE(&bench, 1, 0, 3, 2), 3);
    Tensor result;
    assert_int_equal(evaluate(&bench, &op, c.inputs, 3, &result), STATUS_OK);
    assert_int_equal(tensor_count(&result), 2 * 5 * 3);
    assert_memory_equal((float *)result.data + 27, c.inputs[2].data, 3 * sizeof(float));
    c.inputs[0] = NOISE(&bench, 0, 4, 3, 2);
    assert_int_equal(evaluate(&bench, &op, c.inputs, 3, &result), STATUS_OK);
    assert_memory_equal(result.dims, ((int64_t[]){0, 6, 5, 3}), 4 * sizeof(int64_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(convolutions_match),
        ARENA_TEST(deep_convolutions_match),
        ARENA_TEST(depthwise_convolutions_match),
        ARENA_TEST(narrow_groups_match),
        ARENA_TEST(winograd_matches_and_keeps_infinities),
        ARENA_TEST(kept_weights_serve_every_size),
        ARENA_TEST(pools_match),
        ARENA_TEST(group_norms_match),
        ARENA_TEST(byte_max_pools_match),
        ARENA_TEST(fusion_changes_no_bit),
        ARENA_TEST(empty_images_give_the_bias_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
