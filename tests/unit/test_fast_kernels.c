/* Each instruction set's fast kernels against the general kernels in double precision. */
#include <float.h>
#include <math.h>

#include "exec/exec.h"
#include "tests/support/kernel_bench.h"
#include "tests/support/testing.h"

enum {
    MAX_OPERANDS = 5
};

static const uint64_t SEED = 2024;

typedef struct Operands {
    Tensor items[MAX_OPERANDS];
    int count;
} Operands;

/* Operands that the operator rejects or that no fast kernel takes are not counted as compared. */
static void compare(Bench *bench, const Op *op, const Operands *operands, double absolute)
{
    Operands wide = *operands;
    for (int i = 0; i < wide.count; i++)
        wide.items[i] = widened(bench->arena, &wide.items[i]);
    Tensor expected;
    Diag diag;
    Status status = exec_evaluate(bench->arena, &diag, op, wide.items, wide.count, &expected, 1, INT64_MAX);
    assert_true(status == STATUS_OK || status == STATUS_REJECTED);
    for (int variant = 0; status == STATUS_OK && simd_variant(variant); variant++) {
        KernelCall call = {.op = op, .inputs = operands->items, .input_count = operands->count};
        WeightCache cache = {.arena = bench->arena};
        Tensor alone = run_fast_kernel(bench->arena, simd_variant(variant), call, &expected);
        if (!tensor_is_present(&alone))
            break;
        assert_tensors_close(op_name(op->kind), &alone, &expected, (Tolerance){absolute, 5 * FLT_EPSILON});
        call.threads = bench->threads;
        call.weights = op->kind == OP_MATMUL ? &cache : NULL;
        for (int repeat = 0; repeat < (op->kind == OP_MATMUL ? 2 : 1); repeat++) {
            Tensor threaded = run_fast_kernel(bench->arena, simd_variant(variant), call, &expected);
            assert_true(tensor_identical(&alone, &threaded));
        }
        bench->compared += variant == 0;
    }
    arena_clear(bench->arena);
}

static Tensor random_factor(Bench *bench, int64_t rows, int64_t columns, bool transposed, int batch_rank)
{
    int64_t dims[] = {between(bench, 0, 1) ? 2 : 1, between(bench, 0, 1) ? 3 : 1, transposed ? columns : rows,
                      transposed ? rows : columns};
    Tensor factor = random_tensor(bench, DTYPE_F32, -1, 1, dims + 2 - batch_rank, 2 + batch_rank);
    return unaligned_copy(bench->arena, &factor);
}

static void products_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 120; round++) {
        int64_t m = awkward_size(&bench, 67), n = awkward_size(&bench, m > 9 ? 130 : 601);
        int64_t k = round % 20 == 0 ? 0 : awkward_size(&bench, m * n > 600 ? 33 : 601);
        Op op = {round % 3 ? OP_MATMUL : OP_GEMM, .matmul = {between(&bench, 0, 1), between(&bench, 0, 1), 0.5F, 2}};
        int batch_rank = op.kind == OP_MATMUL ? 2 : 0;
        Operands operands = {.count = 2};
        operands.items[0] = random_factor(&bench, m, k, op.matmul.transpose_a, (int)between(&bench, 0, batch_rank));
        operands.items[1] = random_factor(&bench, k, n, op.matmul.transpose_b, (int)between(&bench, 0, batch_rank));
        if (op.kind == OP_GEMM)
            operands.items[operands.count++] = NOISE(&bench, round % 2 ? m : 1, round % 4 < 2 ? n : 1);
        else if (round % 7 < 2)
            operands.items[round % 7] = NOISE(&bench, k);
        compare(&bench, &op, &operands, 1e-7 * (double)(k + 8));
    }
    assert_int_equal(bench.compared, 120);
}

static void each_element_of_a_product_is_one_chain(void **state)
{
    enum {
        M = 37,
        N = 150,
        K = 300
    };
    Bench bench = bench_create(*state, SEED);
    Tensor factors[] = {NOISE(&bench, M, K), NOISE(&bench, K, N)}, expected = NOISE(&bench, M, N);
    const float *a = factors[0].data, *b = factors[1].data;
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int p = 0; p < K; p++)
            sum = fmaf(a[i / N * K + p], b[p * N + i % N], sum);
        ((float *)expected.data)[i] = sum;
    }
    KernelCall call = {.op = &(Op){OP_MATMUL}, .inputs = factors, .input_count = 2, .threads = bench.threads};
    for (int variant = 0; simd_variant(variant); variant++) {
        Tensor product = run_fast_kernel(bench.arena, simd_variant(variant), call, &expected);
        assert_true(tensor_identical(&product, &expected));
    }
    float corner[2][5];
    fast_sgemm(NULL, bench.arena, 2, 3, K, (Matrix){a, K, 1}, (Matrix){b, N, 1}, corner[0], 5);
    assert_memory_equal(corner[1], (float *)expected.data + N, 3 * sizeof(float));
}

static void few_rows_of_packed_weights_have_the_bits_of_many(void **state)
{
    enum {
        MANY = 2 * TILE_ROWS
    };
    Bench bench = bench_create(*state, SEED);
    static const int64_t sizes[][2] = {{0, 70}, {1, 1}, {33, 127}, {40, 453}, {401, 130}, {800, 700}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int64_t depth = sizes[i][0];
        int64_t columns = sizes[i][1];
        Tensor factors[] = {NOISE(&bench, MANY, depth), NOISE(&bench, depth, columns)};
        Tensor shape = {DTYPE_F32, 2, {MANY, columns}};
        for (int variant = 0; simd_variant(variant); variant++) {
            KernelCall call = {.op = &(Op){OP_MATMUL}, .inputs = factors, .input_count = 2};
            factors[0].dims[0] = shape.dims[0] = MANY;
            Tensor expected = run_fast_kernel(bench.arena, simd_variant(variant), call, &shape);
            call.weights = &(WeightCache){bench.arena};
            for (int rows = 1; rows <= 3; rows++) {
                factors[0].dims[0] = shape.dims[0] = expected.dims[0] = rows;
                call.threads = (i + (size_t)rows) % 3 ? bench.threads : NULL;
                Tensor product = run_fast_kernel(bench.arena, simd_variant(variant), call, &shape);
                assert_true(tensor_identical(&product, &expected));
            }
        }
    }
}

static Tensor random_image(Bench *bench, int64_t channels, int rank)
{
    int64_t dims[] = {between(bench, 1, 2), channels, awkward_size(bench, rank == 1 ? 130 : 13),
                      awkward_size(bench, 33)};
    return random_tensor(bench, DTYPE_F32, -1, 1, dims, rank + 2);
}

static void convolutions_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 250; round++) {
        int rank = round % 4 ? 2 : 1;
        Op op = {OP_CONV, .conv = {random_window(&bench, rank), between(&bench, 1, 3)}};
        int64_t channels = round % 3 ? awkward_size(&bench, round % 25 == 1 ? 33 : 5) : 1;
        int64_t filters = op.conv.group * awkward_size(&bench, round % 25 == 2 ? 49 : 9);
        const int64_t *kernel = op.conv.window.kernel.items;
        int64_t weight_dims[] = {filters, channels, kernel[0], kernel[rank - 1]};
        Operands operands = {.count = 2 + round % 2};
        operands.items[0] = random_image(&bench, channels * op.conv.group, rank);
        operands.items[1] = random_tensor(&bench, DTYPE_F32, -1, 1, weight_dims, rank + 2);
        operands.items[2] = NOISE(&bench, filters);
        compare(&bench, &op, &operands, 2e-6 * (double)channels);
    }
    assert_in_range(bench.compared, 150, 250);
}

static void pools_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 300; round++) {
        int rank = round % 5 ? 2 : 1;
        Op op = {round % 2 ? OP_MAX_POOL : OP_AVERAGE_POOL,
                 .pool = {random_window(&bench, rank), between(&bench, 0, 1), between(&bench, 0, 1)}};
        Operands operands = {{random_image(&bench, awkward_size(&bench, 9), rank)}, 1};
        if (round % 7 == 0)
            tensor_set_float(&operands.items[0], 0, NAN);
        compare(&bench, &op, &operands, op.kind == OP_MAX_POOL ? 0 : 3e-7);
    }
    assert_in_range(bench.compared, 120, 300);
}

/* Ordinary numbers of every size, and the special ones. */
static Tensor every_kind_of_number(Bench *bench, int64_t count)
{
    static const double specials[] = {0, -0.0, 1, -1, 2, 3, INFINITY, -INFINITY, NAN, 1e-30, 88.7, 89, -87, -103, 1e30};
    Tensor tensor = random_tensor(bench, DTYPE_F32, -1, 1, &count, 1);
    for (int64_t i = 0; i < count; i++) {
        double scaled = ldexp(tensor_get_float(&tensor, i), (int)between(bench, -8, 7));
        tensor_set_float(&tensor, i, i % 8 ? scaled : specials[between(bench, 0, COUNT_OF(specials) - 1)]);
    }
    return tensor;
}

static void maps_match_on_every_kind_of_number(void **state)
{
    static const struct {
        OpKind kind;
        int operands;
        double absolute; /* where the formula cancels or underflows */
    } maps[] = {
        {OP_ABS, 1},
        {OP_NEG, 1},
        {OP_RECIPROCAL, 1},
        {OP_SQRT, 1},
        {OP_EXP, 1, 1e-44},
        {OP_ERF, 1},
        {OP_TANH, 1},
        {OP_RELU, 1},
        {OP_SIGMOID, 1, 1e-38},
        {OP_GELU, 1, 1e-6},
        {OP_GELU_TANH, 1, 1e-6},
        {OP_HARD_SWISH, 1, 2e-7},
        {OP_HARD_SIGMOID, 1, 1e-7},
        {OP_LEAKY_RELU, 1},
        {OP_SWISH, 1, 1e-36},
        {OP_ADD, 2},
        {OP_SUM, 2},
        {OP_SUB, 2},
        {OP_MUL, 2},
        {OP_DIV, 2},
        {OP_POW, 2, 1e-44},
        {OP_MIN, 2},
        {OP_MAX, 2},
        {OP_PRELU, 2},
    };
    Bench bench = bench_create(*state, SEED);
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        Op op = {maps[i].kind};
        if (maps[i].operands == 1)
            op.activation = (ActivationParams){0.25F, 0.5F};
        Operands operands = {{every_kind_of_number(&bench, 4099), every_kind_of_number(&bench, 4099)},
                             maps[i].operands};
        compare(&bench, &op, &operands, maps[i].absolute);
    }
    Tensor low = random_tensor(&bench, DTYPE_F32, -2, -1, NULL, 0),
           high = random_tensor(&bench, DTYPE_F32, 1, 2, NULL, 0);
    compare(&bench, &(Op){OP_CLIP}, &(Operands){{every_kind_of_number(&bench, 99), low, high}, 3}, 0);
    assert_int_equal(bench.compared, COUNT_OF(maps) + 1);
}

static void an_element_has_the_same_bits_anywhere_in_a_vector(void **state)
{
    Bench bench = bench_create(*state, SEED);
    Tensor x = every_kind_of_number(&bench, 100);
    for (int variant = 0; simd_variant(variant); variant++) {
        for (int kind = MAP_NONE + 1; kind < MAP_COUNT; kind++) {
            float together[98], apart[98];
            const float *data = x.data;
            MapKernel map = simd_variant(variant)->maps[kind];
            map((Matrix[]){{data, 0, 1}, {data + 1, 0, 1}, {data + 2, 0, 1}}, &(Tile){together, 0, 1, 98});
            map((Matrix[]){{data, 1, 1}, {data + 1, 1, 0}, {data + 2, 1, 0}}, &(Tile){apart, 1, 98, 1});
            for (int i = 0; i < 98; i++) {
                if (!isnan(together[i]) || !isnan(apart[i]))
                    assert_memory_equal(&together[i], &apart[i], sizeof(float));
            }
        }
    }
}

static Tensor random_shape(Bench *bench, int rank)
{
    Tensor shape = {.rank = rank};
    for (int64_t axis = 0, room = 40000; axis < rank; axis++) {
        shape.dims[axis] = awkward_size(bench, between(bench, 0, 2) ? smaller(room, 9) : room);
        room /= shape.dims[axis];
    }
    return random_tensor(bench, DTYPE_F32, -3, 3, shape.dims, rank);
}

static Tensor broadcastable_to(Bench *bench, Tensor shape)
{
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = between(bench, 0, 2) ? shape.dims[axis] : 1;
    int dropped = between(bench, 0, 1) ? 0 : (int)between(bench, 0, shape.rank);
    return random_tensor(bench, DTYPE_F32, -1, 2, shape.dims + dropped, shape.rank - dropped);
}

static void broadcasting_matches(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 150; round++) {
        Tensor shape = random_shape(&bench, round % 6);
        Operands operands = {.count = 2 + round % 2};
        for (int i = 0; i < operands.count; i++)
            operands.items[i] = broadcastable_to(&bench, shape);
        if (operands.count == 3) {
            Tensor whole = copy_as_type(bench.arena, &operands.items[0], DTYPE_I32);
            operands.items[0] = copy_as_type(bench.arena, &whole, DTYPE_BOOL);
        }
        compare(&bench, &(Op){operands.count == 3 ? OP_WHERE : OP_SUB}, &operands, 0);
    }
    compare(&bench, &(Op){OP_DIV, .broadcast = {true, 1}}, &(Operands){{NOISE(&bench, 2, 3, 5), NOISE(&bench, 3)}, 2},
            0);
    compare(&bench, &(Op){OP_SCALE, .scale = {3, 0.5, true}}, &(Operands){{NOISE(&bench, 70001)}, 1}, 1e-6);
    compare(&bench, &(Op){OP_SCALE, .scale = {3, 0.5, false}}, &(Operands){{NOISE(&bench, 9)}, 1}, 1e-6);
    assert_int_equal(bench.compared, 153);
}

static void transposes_match(void **state)
{
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 150; round++) {
        int rank = 1 + round % 5;
        int64_t perm[5] = {0};
        for (int axis = 1; axis < rank; axis++) {
            int64_t other = between(&bench, 0, axis);
            perm[axis] = perm[other];
            perm[other] = axis;
        }
        compare(&bench, &(Op){OP_TRANSPOSE, .transpose = {{perm, rank}}}, &(Operands){{random_shape(&bench, rank)}, 1},
                0);
    }
    assert_int_equal(bench.compared, 150);
}

static void softmax_and_reductions_match(void **state)
{
    static const OpKind kinds[] = {OP_SOFTMAX, OP_REDUCE_SUM, OP_REDUCE_MEAN, OP_REDUCE_MAX, OP_GLOBAL_AVERAGE_POOL};
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 200; round++) {
        Op op = {kinds[round % COUNT_OF(kinds)]};
        Operands operands = {{random_shape(&bench, 3)}, 1};
        int64_t axis = between(&bench, -3, 2);
        if (op.kind == OP_SOFTMAX)
            op.softmax = (SoftmaxParams){axis, between(&bench, 0, 1)};
        if (op_has_trait(op.kind, OP_REDUCES))
            operands.items[operands.count++] = (Tensor){DTYPE_I64, 1, {1}, &axis};
        if (round % 3 == 0)
            tensor_set_float(&operands.items[0], 0, round % 2 ? -INFINITY : NAN);
        compare(&bench, &op, &operands, op.kind == OP_REDUCE_SUM ? 3e-5 : 3e-7);
    }
    assert_in_range(bench.compared, 150, 200);
}

static void normalizations_match(void **state)
{
    static const OpKind kinds[] = {OP_LAYER_NORM, OP_RMS_NORM, OP_INSTANCE_NORM, OP_GROUP_NORM, OP_BATCH_NORM};
    static const int operand_counts[] = {3, 2, 3, 3, 5};
    Bench bench = bench_create(*state, SEED);
    for (int round = 0; round < 100; round++) {
        int which = round % COUNT_OF(kinds);
        Op op = {kinds[which], .norm = {.axis = between(&bench, 1, 2), .num_groups = 2, .epsilon = 0.01F}};
        Tensor x = NOISE(&bench, between(&bench, 1, 3), 2 * awkward_size(&bench, 17), awkward_size(&bench, 601));
        int first = which < 2 ? (int)op.norm.axis : 1;
        Operands operands = {{x}, operand_counts[which]};
        for (int i = 1; i < operands.count; i++)
            operands.items[i] = random_tensor(&bench, DTYPE_F32, 0.5, 1.5, x.dims + first, which < 2 ? 3 - first : 1);
        compare(&bench, &op, &operands, 2e-6);
    }
    assert_int_equal(bench.compared, 100);
}

static void empty_operands_give_what_the_operators_define(void **state)
{
    Bench bench = bench_create(*state, SEED);
    Tensor operands[] = {NOISE(&bench, 1, 0, 4), NOISE(&bench, 2, 0, 3), NOISE(&bench, 2)}, result;
    Diag diag;
    Op conv = {OP_CONV, .conv = {.group = 1}};
    assert_ok(&diag, exec_evaluate(bench.arena, &diag, &conv, operands, 3, &result, 1, INT64_MAX));
    assert_int_equal(tensor_count(&result), 4);
    assert_true(tensor_get_float(&result, 3) == tensor_get_float(&operands[2], 1));
    assert_ok(&diag, exec_evaluate(bench.arena, &diag, &(Op){OP_REDUCE_SUM}, operands, 1, &result, 1, INT64_MAX));
    assert_true(tensor_get_float(&result, 0) == 0);
    assert_ok(&diag, exec_evaluate(bench.arena, &diag, &(Op){OP_SOFTMAX}, operands, 1, &result, 1, INT64_MAX));
    assert_true(tensor_same_shape(&result, operands));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(products_match),
        ARENA_TEST(each_element_of_a_product_is_one_chain),
        ARENA_TEST(few_rows_of_packed_weights_have_the_bits_of_many),
        ARENA_TEST(convolutions_match),
        ARENA_TEST(pools_match),
        ARENA_TEST(maps_match_on_every_kind_of_number),
        ARENA_TEST(an_element_has_the_same_bits_anywhere_in_a_vector),
        ARENA_TEST(broadcasting_matches),
        ARENA_TEST(transposes_match),
        ARENA_TEST(softmax_and_reductions_match),
        ARENA_TEST(normalizations_match),
        ARENA_TEST(empty_operands_give_what_the_operators_define),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
