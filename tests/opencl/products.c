/* The products that only GPUs have: tiles, vectors, depthwise tiles, quantized factors, half arithmetic and tuning. */
#include "tests/opencl/harness.h"

#include <math.h>

#include "kernels/opencl/tiles.h"
#include "kernels/opencl/tuning.h"
#include "tests/support/test_files.h"

#define NBITS "com.microsoft.MatMulNBits"

static Tensor run_case(const Rig *rig, const KernelCall *call)
{
    Tensor result;
    assert_ok(call->diag, run_on_device(rig, call, &result));
    return result;
}

/* The sizes nearly fill the first candidate. Together these reach every shape of tile, and every way to read. */
static void every_candidate_gives_the_same_bits(void **state)
{
    static const Case cases[] = {
        {"Gemm<transA=1>(f32[9,68], f32[9,68], f32[68,1])"},
        {"Conv<pads=[1,1]>(f32[2,3,19], f32[35,3,3], f32[35])"},
        {"Gemm<transB=1>(f32[17,68], f32[33,68], f32[33])"},
        {"MatMul(f32[17,259], f32[259,17])"},
    };
    const Rig *rig = *state;
    Tuning *tuning = &rig->device->tuning;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KernelCall call = prepare_case(rig->arena, &cases[i]);
        Tensor first = check_call(rig, cases[i].call, &call)[0];
        for (tuning->untimed_choice = 1; tuning->untimed_choice < MOST_CANDIDATES; tuning->untimed_choice++) {
            Tensor other = run_case(rig, &call);
            if (!tensor_identical(&first, &other))
                fail_msg("%s: candidate %d gives other bits", cases[i].call, tuning->untimed_choice);
        }
        tuning->untimed_choice = 0;
    }
}

static void every_split_has_a_tile_for_every_group(void **state)
{
    static const DType factors[] = {DTYPE_F32, DTYPE_I16};
    Job job = {((Rig *)*state)->device};
    const ProductArguments tiny = {.rows = 1, .columns = 1, .batches.count = 1};
    for (job.group_size = MIN_GROUP_SIZE; job.group_size <= MAX_GROUP_SIZE; job.group_size *= 2) {
        for (int split = 1; split <= 8; split *= 2) {
            for (size_t i = 0; i < COUNT_OF(factors); i++) {
                GpuTile tile = candidate_tiles(&job, &tiny, factors[i], split).items[0];
                assert_in_range(tile.group_size, MIN_GROUP_SIZE, job.group_size);
                assert_int_equal(tile.group_size * tile.shape.own_rows * tile.shape.own_columns,
                                 split * tile.shape.rows * tile.shape.columns);
            }
        }
    }
}

static void only_a_product_that_leaves_the_device_idle_is_split(void **state)
{
    Device large = {.compute_units = 132};
    ProductArguments product = {.rows = 128, .columns = 768, .depth = 768, .batches.count = 1};
    assert_int_equal(depth_split(&large, &product, DTYPE_F32), 8);
    large.prefers_general = true;
    assert_int_equal(depth_split(&large, &product, DTYPE_F32), 1);
    large.prefers_general = false;
    product.rows *= 32;
    assert_int_equal(depth_split(&large, &product, DTYPE_F32), 1);
    (void)state;
}

static void vectors_take_either_layout(void **state)
{
    static const Case cases[] = {
        {"MatMul(f32[1,37], f32[37,68])"},
        {"MatMul(f32[2,1,33], f32[2,33,4])"},
        {"MatMul(f32[7,35], f32[35,3])"},
        {"Gemm<transB=1>(f32[1,132], f32[37,132])"},
        {"MatMul(f32[2,13,36], f32[2,36,1])"},
        {"Conv(f32[1,36,1,1], f32[11,36,1,1])"},
        {"Gemm<transA=1, transB=1>(f32[35,2], f32[5,35], f32[2,1])"},
    };
    CHECK_CASES(state, cases);
}

static void depthwise_tiles_cover_their_edges(void **state)
{
    static const Case cases[] = {
        {"Conv<pads=[1,1,1,1], group=3>(f32[2,3,7,5], f32[3,1,3,3], f32[3])"},
        {"Conv<pads=[1,1,1,1]>(f32[1,1,4,1], f32[1,1,3,3], f32[1])"},
        {"Conv<pads=[2,0,1,3], group=2, strides=[2,3], dilations=[1,2]>(f32[1,2,11,9], f32[2,1,5,2], f32[2])"},
    };
    CHECK_CASES(state, cases);
}

static void quantized_factors_are_read_in_place(void **state)
{
    static const Case cases[] = {
        {"MatMulInteger(u8[2,9,132]{0~255}, i8[132,12]{-128~127}, u8[9]{0~255}, i8[12]{-128~127})"},
        {"MatMulInteger(i8[3,35]{-128~127}, u8[35,8]{0~255}, _, u8[8]{0~255})"},
        {"QLinearConv<pads=[1,1], group=2>(u8[1,4,7]{0~255}, 0.02, u8{120}, i8[18,2,3]{-99~99}, f32[18]{0.01~0.03},"
         "i8[18]{-9~9}, 0.2, u8{128}, i32[18]{-99~99})"},
        {"ConvInteger<pads=[1,1,1,1], group=2>(u8[1,2,5,3]{0~255}, u8[2,1,2,2]{0~255}, u8{9}, u8[2]{1,200})"},
        {NBITS "<K=40, N=7, block_size=16, bits=4>(f32[40], u8[7,3,8]{0~255}, f32[7,3], u8[7,2]{0~255})"},
        {NBITS "<K=37, N=5, block_size=16, bits=2>(f32[2,37], u8[5,3,4]{0~255}, f32[5,3], u8[5,1]{0~255})"},
        {NBITS "<K=36, N=9, block_size=32, bits=4>(f16[9,36], u8[9,2,16]{0~255}, f16[9,2], f16[9,2], _, f16[9])"},
    };
    const Rig *rig = *state;
    uint64_t launches = rig->device->launches;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_once(rig, cases[i].call);
    assert_int_equal(rig->device->launches - launches, COUNT_OF(cases));
}

/* Intel's CPU runtime can do it, though it does not promise the subnormal numbers that Device.has_half needs. */
static bool can_compile_half(const Rig *rig)
{
    char extensions[8192] = "";
    clGetDeviceInfo(rig->device->id, CL_DEVICE_EXTENSIONS, sizeof extensions - 1, extensions, NULL);
    return strstr(extensions, "cl_khr_fp16") != NULL;
}

static double largest_difference(const Tensor *a, const Tensor *b)
{
    double largest = 0;
    for (int64_t i = 0; i < tensor_count(a); i++) {
        double difference = fabs(tensor_get_float(a, i) - tensor_get_float(b, i));
        largest = difference <= largest ? largest : difference;
        assert_false(isnan(difference));
    }
    return largest;
}

static void half_sums_stay_accurate(void **state)
{
    const Rig *rig = *state;
    if (!can_compile_half(rig))
        skip();
    Device *device = rig->device;
    /* The sums are about 1000, where float16 has steps of 1, and a sum in half alone would lose most terms. */
    KernelCall deep = prepare_case(rig->arena, &(Case){"MatMul(f16[64,4100]{0~1}, f16[4100,64]{0~1})"});
    /* Every product overflows in half, and the sums are within 5000. */
    KernelCall large = prepare_case(rig->arena, &(Case){"Gemm<alpha=0.001>(f16[9,20]{300~500}, f16[20,12]{300~500})"});
    bool had_half = device->has_half;
    device->has_half = false;
    Tensor deep_in_float = run_case(rig, &deep), large_in_float = run_case(rig, &large);
    device->has_half = true;
    Tensor deep_in_half = run_case(rig, &deep), large_in_half = run_case(rig, &large);
    device->tuning.untimed_choice = 1;
    Tensor other_tile = run_case(rig, &deep);
    device->tuning.untimed_choice = 0;
    device->has_half = had_half;
    assert_false(tensor_identical(&deep_in_half, &deep_in_float));
    assert_true(largest_difference(&deep_in_half, &deep_in_float) <= 1);
    assert_true(tensor_identical(&deep_in_half, &other_tile));
    assert_true(tensor_identical(&large_in_half, &large_in_float));
}

/* Runs a product as a new process would, and returns whether any candidate was timed. */
static bool run_tuned(const Rig *rig, const char *folder, double spent_ms)
{
    const char *product = "MatMul(f32[17,259], f32[259,17])";
    Device *device = rig->device;
    device->tuning = (Tuning){.is_on = true, .spent_ms = spent_ms};
    device->cache_folder = folder;
    uint64_t before = device->launches;
    check_once(rig, product);
    uint64_t between = device->launches;
    check_once(rig, product);
    assert_int_equal(device->launches - between, 1);
    device->tuning = (Tuning){0};
    device->cache_folder = NULL;
    return between - before > 1;
}

static void the_fastest_tile_is_kept(void **state)
{
    const Rig *rig = *state;
    if (rig->simulated || rig->device->group_size < MAX_GROUP_SIZE)
        skip();
    const char *folder = make_test_folder(rig->arena), *tiles = path_join(rig->arena, folder, "tiles");
    assert_false(run_tuned(rig, folder, INFINITY));
    assert_true(run_tuned(rig, folder, 0));
    assert_false(run_tuned(rig, folder, 0));

    const char *entry = path_join(rig->arena, tiles, list_test_folder(rig->arena, tiles));
    write_test_file(entry, "damaged..", 9);
    assert_true(run_tuned(rig, folder, 0));
    assert_false(run_tuned(rig, folder, 0));
    assert_true(run_tuned(rig, path_join(rig->arena, entry, "unwritable"), 0));
}

/* Only the candidate that |context| points to works. */
static void queue_if_possible(Job *trial, const void *context, int candidate, int times)
{
    (void)times;
    job_require(trial, candidate == *(const int *)context, "this candidate");
}

static void a_candidate_that_fails_only_loses(void **state)
{
    const Rig *rig = *state;
    Diag diag;
    Job job = {.device = rig->device, .scratch = arena_create(rig->arena), .diag = &diag};
    assert_int_equal(fastest_candidate(&job, &(Contest){"one works", 4, queue_if_possible, &(int){2}}), 2);
    assert_int_equal(fastest_candidate(&job, &(Contest){"one works", 4, queue_if_possible, &(int){1}}), 2);
    assert_int_equal(fastest_candidate(&job, &(Contest){"none works", 4, queue_if_possible, &(int){-1}}), 0);
    assert_ok(&diag, job_end(&job));
}

static void queue_and_cancel(Job *trial, const void *context, int candidate, int times)
{
    (void)context;
    (void)candidate;
    (void)times;
    trial->status = FAIL(trial->diag, STATUS_CANCELLED, "interrupted");
}

static void cancelling_a_trial_cancels_the_job(void **state)
{
    const Rig *rig = *state;
    Diag diag;
    const Job fresh = {.device = rig->device, .scratch = arena_create(rig->arena), .diag = &diag};
    Job job = fresh;
    fastest_candidate(&job, &(Contest){"cancelled", 4, queue_and_cancel});
    assert_int_equal(job_end(&job), STATUS_CANCELLED);
    assert_contains(diag.message, "interrupted");

    job = fresh;
    assert_int_equal(fastest_candidate(&job, &(Contest){"cancelled", 4, queue_if_possible, &(int){3}}), 3);
    assert_ok(&diag, job_end(&job));
}

/* With one compute unit, the kernel and the tile follow from the sizes alone. Launches are counted, so none is
 * cut into slices. */
int test_products(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_candidate_gives_the_same_bits),
        RIG_TEST(every_split_has_a_tile_for_every_group),
        RIG_TEST(only_a_product_that_leaves_the_device_idle_is_split),
        RIG_TEST(vectors_take_either_layout),
        RIG_TEST(depthwise_tiles_cover_their_edges),
        RIG_TEST(quantized_factors_are_read_in_place),
        RIG_TEST(half_sums_stay_accurate),
        RIG_TEST(the_fastest_tile_is_kept),
        RIG_TEST(a_candidate_that_fails_only_loses),
        RIG_TEST(cancelling_a_trial_cancels_the_job),
    };
    rig->device->compute_units = 1;
    rig->device->slice_cost = MAX_ELEMENTS;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
