/* Every kernel, at sizes that are odd, empty, and on either side of its blocks and tiles. */
#include "tests/opencl/harness.h"

static void maps_follow_strides(void **state)
{
    static const Case cases[] = {
        {"Add(f32[1031], f32[1031])"},
        {"Add(f32[], f32[])"},
        {"Add(f32[3,1,37], f32[5,1])"},
        {"Transpose<perm=[2,0,3,1]>(f32[2,3,5,7])"},
        {"Transpose(f32[2,2,3,2,2,3,2])"},
        {"Slice(f32[5,19], [4,17], [-9,0], [0,1], [-2,-3])"},
        {"Concat<axis=1>(f32[3,0,5], f32[3,2,5], f32[3,1,5])"},
    };
    CHECK_CASES(state, cases);
}

static void folds_take_any_length(void **state)
{
    static const Case cases[] = {
        {"ReduceSum(f32[3,0], [1])"},        {"ReduceSum(f32[259,1], [1])"},  {"ReduceSum(f32[261,7], [1])"},
        {"ReduceSum(f32[11,33], [1])"},      {"ReduceSum(f32[2,2053], [1])"}, {"ReduceSum(f32[3,5,7,2], [0,2])"},
        {"ReduceMax(i64[3,17]{-9~9}, [1])"},
    };
    CHECK_CASES(state, cases);
}

static void products_cover_their_edges(void **state)
{
    static const Case cases[] = {
        {"MatMul(f32[1,131], f32[131,19])"},
        {"MatMul(f32[5], f32[5])"},
        {"MatMul(f32[13,0], f32[0,5])"},
        {"MatMul(f32[3,0], f32[0,5])"},
        {"MatMul(f32[13,9], f32[9,65])"},
        {"MatMul(f32[271,3], f32[3,2])"},
        {"MatMul(f32[2,9,5], f32[2,5,3])"},
        {"MatMul(f32[3,4,17], f32[17,3])"},
        {"MatMul(f32[2,1,3,5], f32[2,5,3])"},
        {"Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(f32[19,11], f32[17,19], f32[11,1])"},
        {"Einsum<equation=\"bik,bkj->jbi\">(f32[2,11,3], f32[2,3,5])"},
        {"com.microsoft.MatMulNBits<K=133, N=67, block_size=32, bits=4>(f32[7,133]{-0.1~0.1}, u8[67,5,16]{0~255},"
         "f32[67,5], u8[67,3]{0~255})"},
        {"MatMul(i64[9,3]{-4e9~4e9}, i64[3,17]{-4e9~4e9})"},
    };
    CHECK_CASES(state, cases);
}

static void convolutions_cover_their_edges(void **state)
{
    static const Case cases[] = {
        {"Conv<pads=[1,1,1,1]>(f32[2,3,7,5], f32[11,3,3,3], f32[11])"},
        {"Conv<pads=[0,2,1,0], strides=[2,2], dilations=[1,2]>(f32[1,2,3,71], f32[9,2,2,3], f32[9])"},
        {"Conv<strides=[3], group=2>(f32[2,4,29], f32[18,2,4], f32[18])"},
        {"Conv(f32[3,5,3,7], f32[13,5,1,1], f32[13])"},
        {"Conv<pads=[2,2,2,2], group=3, dilations=[1,2]>(f32[2,3,5,19], f32[3,1,5,3], f32[3])"},
        {"Conv<pads=[1,0,1,1], strides=[1,2]>(f32[1,1,13,131], f32[2,1,1,3], f32[2])"},
        {"Conv<pads=[1,1], group=2>(f32[1,2,3], f32[2,1,3], f32[2])"},
        {"Conv<pads=[1,1]>(f32[1,2,0], f32[9,2,1], f32[9])"},
        {"Conv<pads=[1,1,1,1]>(f32[1,0,3,3], f32[9,0,3,3], f32[9])"},
        {"Conv<pads=[1,0,1,1,0,1]>(f32[1,2,3,4,5], f32[9,2,2,2,3], f32[9])"},
        {"ConvTranspose<strides=[2,3], pads=[1,0,0,1], dilations=[2,1], group=2>(f32[2,4,3,5], f32[4,3,2,3], f32[6])"},
    };
    CHECK_CASES(state, cases);
}

static void lanes_and_windows(void **state)
{
    static const Case cases[] = {
        {"MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,0], ceil_mode=1>(f32[2,3,7,9])", 2},
        {"AveragePool<kernel_shape=[2,3,2], pads=[1,1,0,0,1,1], dilations=[1,2,1]>(f32[1,3,3,7,5])"},
        {"Resize<mode=linear>(f32[1,3,5,7], _, _, [1,3,9,11])"},
        {"ScatterElements<axis=1, reduction=add>(f32[3,5,7], i64[3,9,6]{-5~4}, f32[3,9,6])"},
        {"ScatterElements<axis=1, reduction=add>(f32[3,5], i64[3,0], f32[3,0])"},
        {"CumSum<exclusive=1, reverse=1>(f32[3,5,7], -2)"},
        {"TopK<axis=1>(f32[3,37,5], [11])", 2},
        {"TopK<axis=1>(f32[3,1], [1])", 2},
    };
    CHECK_CASES(state, cases);
}

static void long_lanes_are_shared_out(void **state)
{
    static const Case cases[] = {
        {"CumSum(i32[257]{-9~9}, 0)"},
        {"CumSum<exclusive=1, reverse=1>(i32[2,600,3]{-9~9}, 1)"},
        {"CumSum(i32[300,2]{-9~9}, 1)"},
        {"TopK<axis=1>(f32[2,70,3], [5])", 2},
        {"TopK<largest=0>(i32[2,131]{0~9}, [131])", 2},
        {"ScatterElements<axis=1, reduction=add>(f32[2,9,3], i64[2,129,2]{-9~8}, f32[2,129,2])"},
        {"ScatterND(f32[50,3], i64[130,1]{0~49}, f32[130,3])"},
    };
    CHECK_CASES(state, cases);
}

static void lanes_longer_than_a_chain(void **state)
{
    static const Case cases[] = {
        {"CumSum(i32[70001]{-9~9}, 0)"},
        {"ScatterND<reduction=add>(i32[3], i64[70001,1]{0~2}, i32[70001]{-9~9})"},
    };
    if (((Rig *)*state)->simulated)
        skip(); /* it would take minutes */
    CHECK_CASES(state, cases);
}

int test_kernels(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(maps_follow_strides),        RIG_TEST(folds_take_any_length),
        RIG_TEST(products_cover_their_edges), RIG_TEST(convolutions_cover_their_edges),
        RIG_TEST(lanes_and_windows),          RIG_TEST(long_lanes_are_shared_out),
        RIG_TEST(lanes_longer_than_a_chain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
