/* The attention kernels, and those that measure a row and write it in one launch. */
#include "tests/opencl/harness.h"

#include <math.h>

#include "op/attention.h"

#define LIST(...)                                                                       \
    {                                                                                   \
        (const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__})) \
    }

enum {
    ANY_LAUNCHES = 0
};

/* On the kernels that the device prefers. Launches that are cut into slices are not counted. */
static void check_launches(const Rig *rig, const Case *cases, size_t count, uint64_t launches)
{
    Arena *arena = arena_create(rig->arena);
    for (size_t i = 0; i < count; i++) {
        uint64_t before = rig->device->launches;
        KernelCall call = prepare_case(arena, &cases[i]);
        check_call(rig, cases[i].call, &call);
        if (launches != ANY_LAUNCHES && rig->device->slice_cost > 1)
            assert_int_equal(rig->device->launches - before, launches);
    }
    arena_destroy(arena);
}

/* The cases differ only in their sizes where they can, since any other difference is a program to compile. */
static void fused_attention_is_one_launch(void **state)
{
    const Op grouped = {OP_FUSED_ATTENTION, .fused_attention = {.output_axes = LIST(0, 2, 1, 3),
                                                                .key_heads = 2,
                                                                .group_size = 2,
                                                                .query_scale = 0.5F,
                                                                .scale = 2,
                                                                .hidden_score = -INFINITY,
                                                                .zeroes_nan = true}};
    /* Two heads of 3 from each third of a token. */
#define THIRD(index) LIST(0, 0, 6 * (index), 0, 1, WHOLE_AXIS, 2, 3, 2, 1, 1, WHOLE_AXIS, 2, 1, 3)
    const Op packed = {OP_FUSED_ATTENTION,
                       .fused_attention = {THIRD(0), THIRD(1), THIRD(2), .windows = 2, .windowed_masks = 1,
                                           .query_scale = 1, .scale = 1, .softcap = 2}};
    const Case cases[] = {
        {"(f32[1,4,5,19], f32[1,2,67,19], f32[1,2,67,65], f32[5,67], bool[5,1]{1,0,1,1,1})", .op = grouped},
        {"(f32[1,4,33,2], f32[1,2,3,2], f32[1,2,3,65]{inf}, f32[33,3], bool[33,1])", .op = grouped},
        {"(f32[1,4,5,131], f32[1,2,2,131], f32[1,2,2,133], f32[5,2], bool[5,1])", .op = grouped},
        {"(f32[1,4,5,2], f32[1,2,0,2], f32[1,2,0,65], f32[5,0], bool[5,1])", .op = grouped},
        {"(f32[1,4,2,17], f32[1,2,259,17], f32[1,2,259,65], f32[2,259], bool[2,1]{0,1})", .op = grouped},
        {"(f32[1,4,1,2], f32[1,2,2,2], f32[1,2,2,133], f32[1,2], bool[1,1]{1})", .op = grouped},
        {"(f32[1,4,1,2], f32[1,2,0,2], f32[1,2,0,65], f32[1,0], bool[1,1])", .op = grouped},
        {"(f16[4,9,18], f16[4,9,18], f16[4,9,18], f16[2,1,9,9])", .op = packed},
    };
    const Case small_cases[] = {
        {"(f32[1,4,5,3], f32[1,2,65,3], f32[1,2,65,3], f32[5,65], bool[5,1]{1,0,1,1,1})", .op = grouped},
        {"(f32[1,4,1,17], f32[1,2,65,17], f32[1,2,65,3], f32[1,65], bool[1,1]{1})", .op = grouped},
    };
    const Rig *rig = *state;
    if (rig->simulated)
        check_launches(rig, small_cases, COUNT_OF(small_cases), 1);
    else
        check_launches(rig, cases, COUNT_OF(cases), 1);
}

static const Case operator_cases[] = {
    {"Attention<is_causal=1, q_num_heads=2, kv_num_heads=1>(f32[2,5,6], f32[2,5,3], f32[2,5,4], "
     "bool[5,6], f32[2,1,2,3], f32[2,1,2,4])",
     3},
    {"(f32[2,2,3,3], f32[2,2,7,3], f32[2,2,7,4], _, _, _, i64[2]{0,5})",
     .op = {OP_ATTENTION, .attention = {.is_causal = true, .left_window_size = 2, .has_left_window = true}}},
};

static void the_operator_hides_keys(void **state)
{
    check_launches(*state, operator_cases, 1, ANY_LAUNCHES);
}

static void the_operator_composes_for_a_verification(void **state)
{
    static const Case reporting[] = {
        {"Attention<qk_matmul_output_mode=2, softcap=2.0>(f32[1,2,3,3], f32[1,1,5,3], f32[1,1,5,4], f32[3,5])", 4},
    };
    const Rig *rig = *state;
    rig->device->prefers_general = true;
    check_launches(rig, operator_cases, COUNT_OF(operator_cases), ANY_LAUNCHES);
    check_launches(rig, reporting, COUNT_OF(reporting), ANY_LAUNCHES);
    rig->device->prefers_general = false;
}

static void rows_take_one_launch(void **state)
{
    static const Case cases[] = {
        {"Softmax(f32[261,7]{-90~90})"},
        {"Softmax(f32[11,33])"},
        {"Softmax(f32[2,2053])"},
        {"Softmax(f32[2,3]{-inf,-inf,-inf,1,nan,2})"},
        {"LayerNormalization(f16[9,515], f16[515], f16[515])"},
    };
    check_launches(*state, cases, COUNT_OF(cases), 1);
}

static void very_long_rows_fold_in_parts(void **state)
{
    static const Case cases[] = {{"ReduceMean(f32[2,262147]{0~1}, [1])"}};
    const Rig *rig = *state;
    if (rig->simulated)
        skip(); /* it would take minutes */
    check_launches(rig, cases, COUNT_OF(cases), rig->device->variant == VARIANT_GPU ? 2 : 1);
}

int test_attention(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(fused_attention_is_one_launch),
        RIG_TEST(the_operator_hides_keys),
        RIG_TEST(the_operator_composes_for_a_verification),
        RIG_TEST(rows_take_one_launch),
        RIG_TEST(very_long_rows_fold_in_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
