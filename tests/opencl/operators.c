/* Every operator, with its options and the types and values that take a path of their own. */
#include "tests/opencl/harness.h"

#define SPECIAL "(f32[19]{nan,inf,-inf,0,-0.0,1,-1,0.5,-0.5,1.5,2.5,-2.5,0.62,0.63,3.9,-7,100,-100,1e-20})"
#define MIN64 "-9223372036854775808"

static void check_each(const Rig *rig, const char *const *operators, size_t count, const char *operands)
{
    for (size_t i = 0; i < count; i++)
        check_cases(rig, &(Case){arena_printf(rig->arena, "%s%s", operators[i], operands)}, 1);
}

static void float_functions(void **state)
{
    static const char *const functions[] = {
        "Abs",           "Neg",
        "Sign",          "Floor",
        "Ceil",          "Round",
        "Reciprocal",    "Sqrt",
        "Exp",           "Log",
        "Erf",           "Sin",
        "Cos",           "Tan",
        "Asin",          "Acos",
        "Atan",          "Sinh",
        "Cosh",          "Tanh",
        "Asinh",         "Acosh",
        "Atanh",         "Relu",
        "Sigmoid",       "Softplus",
        "Softsign",      "Mish",
        "Gelu",          "Gelu<approximate=tanh>",
        "HardSwish",     "HardSigmoid",
        "LeakyRelu",     "ThresholdedRelu",
        "Elu",           "Celu<alpha=2.0>",
        "Selu",          "Shrink<bias=0.25>",
        "IsNaN",         "IsInf<detect_negative=0>",
        "Clip",          "Cast<to=f16>",
        "Cast<to=bf16>", "Cast<to=bool>",
        "Cast<to=i32>",  "Cast<to=u64>",
    };
    check_each(*state, functions, COUNT_OF(functions), SPECIAL);
    const Case beyond_onnx[] = {{SPECIAL, .op = {OP_EXPM1}}, {SPECIAL, .op = {OP_LOG1P}}};
    CHECK_CASES(state, beyond_onnx);
}

static void arithmetic(void **state)
{
    static const char *const on_floats[] = {"Sub", "Mul", "Div", "Mod<fmod=1>", "Pow", "PRelu", "Min", "Max", "Less"};
    static const char *const on_signed[] = {"Add",         "Sub", "Mul",   "Div",    "Mod",
                                            "Mod<fmod=1>", "Pow", "Equal", "Greater"};
    static const char *const on_unsigned[] = {"Div",
                                              "Mod",
                                              "BitwiseAnd",
                                              "BitwiseOr",
                                              "BitwiseXor",
                                              "BitShift<direction=LEFT>",
                                              "BitShift<direction=RIGHT>",
                                              "LessOrEqual",
                                              "GreaterOrEqual"};
    static const char *const on_bool[] = {"And", "Or", "Xor"};
    check_each(*state, on_floats, COUNT_OF(on_floats), "(f32[7]{nan,1,-2.5,3,inf,0,-1.5}, f32[7]{1,nan,2,0.5,-2,0,3})");
    check_each(*state, on_signed, COUNT_OF(on_signed), "(i64[6]{7,-7,7,-6," MIN64 ",-1}, i64[6]{2,2,-2,3,-1,-1})");
    check_each(*state, on_unsigned, COUNT_OF(on_unsigned), "(u32[4]{4000000000,7,1,9}, u32[4]{3,7,32,70})");
    check_each(*state, on_bool, COUNT_OF(on_bool), "([true,true,false,false], [true,false,true,false])");

    static const Case cases[] = {
        {"Not([true,false])"},
        {"BitwiseNot(i8[3]{-128,0,5})"},
        {"Abs(i8[3]{-128,-3,5})"},
        {"Mul(f16[37], f16[37])"},
        {"Add(bf16[37], bf16[1])"},
        {"Pow(f32[5], i32[5]{0,1,2,3,-2})"},
        {"Clip(i32[9]{-9~9}, _, i32{3})"},
        {"Mean(f32[3,1], f32[5], f32[], f32[3,5])"},
        {"Where(bool[3,1], f16[5], f16[3,5])"},
        {"CastLike(i64[3]{300,-1,0}, u8[1])"},
        {"(f32[7])", .op = {OP_SCALE, .scale = {2.5, -1, true}}},
        {"(i64[3]{9007199254740993,-4,0})", .op = {OP_SCALE, .scale = {3, 1}}},
        {"(f32[7])", .op = {OP_SWISH, .activation = {1.5F}}},
        {"(f32[2,3,5,3], f32[3,5])", .op = {OP_SUB, .broadcast = {true, 1}}},
        {"(i32[4]{7,-7,7,-6}, i32[4]{2,2,-2,3})", .op = {OP_FLOOR_DIV}},
        {"(f32[3]{1,-7,5}, f32[3]{0.1,2,0})", .op = {OP_FLOOR_DIV}},
        {"(i32[9], i32[9])", .op = {OP_NOT_EQUAL}},
    };
    CHECK_CASES(state, cases);
}

static void doubles(void **state)
{
    static const Case cases[] = {
        {"Gelu(f64[19]{-4~4})"},
        {"Softmax(f64[3,19])"},
        {"MatMul(f64[9,5], f64[5,19])"},
        {"Pow(i32[3]{2,9,4}, f32[3]{3,0.5,-1})"},
    };
    if (!((Rig *)*state)->device->has_double)
        skip();
    CHECK_CASES(state, cases);
}

static void generators_and_movement(void **state)
{
    static const Case cases[] = {
        {"ConstantOfShape<value=i16[1]{-3}>([3,5])"},
        {"Range(7, -9, -3)"},
        {"Range(0.5, 4.0, 0.3)"},
        {"EyeLike<k=1>(f32[3,5])"},
        {"OneHot<axis=1>(i64[3,2]{-7~7}, 5, [0.5,2])"},
        {"Expand(bool[3,1], [2,1,5])"},
        {"Tile(i64[2,3]{0~99}, [3,2])"},
        {"DepthToSpace<blocksize=2, mode=CRD>(f32[1,12,3,5])"},
        {"SpaceToDepth<blocksize=3>(f32[1,2,6,3])"},
        {"Split<axis=1>(f32[3,5,3], [2,0,3])", 3},
        {"Pad(f32[3,5], [1,-2,2,3], 0.5)"},
        {"Pad(f32[0,5], [1,0,2,-1])"},
        {"Pad<mode=reflect>(f32[3,5], [2,-1,1,3])"},
        {"Pad<mode=edge>(f32[3,5], [2,0,1,0])"},
        {"Pad<mode=wrap>(f32[3,5], [0,7,0,3])"},
        {"Trilu(f32[2,3,5], -1)"},
        {"Trilu<upper=0>(f32[5,3])"},
        {"Trilu(f32[3,3], u32{1})"},
        {"ReverseSequence(f32[5,3,2], [5,0,2])"},
        {"(f32[3,5], f32[3,5])", .op = {OP_STACK, .along = {-2}}},
        {"(f32[5,7], [1,6], [4,0], [0,1], [1,-2], f32[3,1])", .op = {OP_SLICE_ASSIGN}},
    };
    CHECK_CASES(state, cases);
}

static void indexing(void **state)
{
    static const Case cases[] = {
        {"Gather<axis=1>(f32[3,5,7], i64[2,3]{-5~4})"},
        {"Gather(u8[5]{0~255}, i32{-1})"},
        {"GatherElements<axis=1>(f32[3,5,7], i64[2,9,6]{-5~4})"},
        {"GatherND<batch_dims=1>(f32[2,3,5,3], i64[2,7,2]{-3~2})"},
        {"ScatterElements(f32[3,5], i64[7,5]{-3~2}, f32[7,5])"},
        {"ScatterND(f32[3,5,3], i64[19,2]{-3~2}, f32[19,3])"},
        {"ScatterND<reduction=max>(i32[5], i64[9,1]{0~4}, i32[9]{-9~9})"},
    };
    CHECK_CASES(state, cases);
}

static void reductions(void **state)
{
    static const char *const reducers[] = {"ReduceMean",      "ReduceMax",    "ReduceMin",
                                           "ReduceProd",      "ReduceL1",     "ReduceL2",
                                           "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"};
    check_each(*state, reducers, COUNT_OF(reducers), "(f32[3,2,19]{0.5~1.5}, [-1])");
    check_each(*state, reducers, COUNT_OF(reducers), "(f32[3,0], [1])");
    static const Case cases[] = {
        {"ReduceMax(f32[2,3]{1,nan,2,-inf,-inf,-inf}, [1])"},
        {"ReduceLogSumExp(f32[2,2]{-inf,-inf,200,100}, [1])"},
        {"ReduceMean(i32[2,5]{-9~9}, [1])"},
        {"ReduceSum(f16[2,37], [1])"},
        {"GlobalAveragePool(f32[2,3,5,7])"},
        {"GlobalMaxPool(f32[2,3,5])"},
        {"ArgMax<axis=1>(f32[2,5]{1,3,3,0,2,1,nan,9,nan,0})"},
        {"ArgMin<axis=1, select_last_index=1>(i32[3,19,2]{0~3})"},
        {"Softmax(f32[3,37]{-90~90})"},
        {"LogSoftmax<axis=1>(f32[3,5,7])"},
        {"Hardmax(f32[3,5])"},
        {"TopK<largest=0>(i32[2,19]{0~4}, [19])", 2},
        {"TopK(f32[5]{1,nan,inf,nan,2}, [4])", 2},
        {"(i64[3,5]{-3~3}, 0)", .op = {OP_CUM_PROD}},
    };
    CHECK_CASES(state, cases);
}

static void normalizations(void **state)
{
    static const Case cases[] = {
        {"BatchNormalization(f32[2,3,5,7], f32[3], f32[3], f32[3], f32[3]{0.5~2})"},
        {"InstanceNormalization(f32[2,3,19], f32[3], f32[3])"},
        {"GroupNormalization<num_groups=2>(f32[2,6,5], f32[6], f32[6])"},
        {"LayerNormalization<axis=1>(f32[3,5,7], f32[5,7], f32[7])", 3},
        {"(f32[3,5,7], _, f32[35])",
         .op = {OP_LAYER_NORM, .norm = {.axis = 1, .epsilon = 1e-5F, .flat_weights = true}}},
        {"RMSNormalization(f32[3,19], f32[19])"},
        {"LpNormalization(f32[2,3]{0,0,0,1,-2,3})"},
        {"LpNormalization<p=1>(f32[3,5])"},
        {"LRN<size=4, alpha=0.5>(f32[2,7,3,3])"},
    };
    CHECK_CASES(state, cases);
}

static void products_and_windows(void **state)
{
    static const int64_t sizes[] = {3, 4};
    static const Case cases[] = {
        {"MatMul(f16[3,19], f16[19,17])"},
        {"(f32[2,5,3], f32[7,5])", .op = {OP_MATMUL, .matmul = {true, true}}},
        {"Einsum<equation=\"bhid,bjhd->bijh\">(f32[2,3,2,5], f32[1,4,3,5])"},
        {"Einsum<equation=\"iij->i\">(f32[3,3,5])"},
        {"ConvTranspose<strides=[2], output_padding=[1]>(f32[1,3,5], f32[3,2,3])"},
        {"AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(f32[2,3,6])"},
        {"MaxPool<kernel_shape=[2,2], storage_order=1>(u8[1,2,3,5]{0~3})", 2},
        {"LpPool<kernel_shape=[2,3], p=3>(f32[1,2,3,5])"},
        {"(f32[2,3,7,3])", .op = {OP_ADAPTIVE_AVERAGE_POOL, .pool = {.window.kernel = {sizes, 2}}}},
        {"(f32[2,3,7,9])", .op = {OP_ADAPTIVE_MAX_POOL, .pool = {.window.kernel = {sizes, 2}}}},
        {"Resize(f32[1,2,3,5], _, [1.0,1,2,1.5])"},
        {"Resize(f32[2,3], _, [1.0,1])"},
        {"Resize<mode=cubic, antialias=1>(f32[9,11], _, _, [4,5])"},
        {"Resize<mode=linear, coordinate_transformation_mode=tf_crop_and_resize, extrapolation_value=7.0>"
         "(f32[4,5], [0.2,-0.3,1.4,0.9], _, [5,7])"},
    };
    CHECK_CASES(state, cases);
}

static void windows_in_the_padding(void **state)
{
    static const Case cases[] = {
        {"MaxPool<kernel_shape=[2], dilations=[3], pads=[1,1]>(f32[1,2,2])", 2},
        {"MaxPool<kernel_shape=[2], dilations=[3], pads=[1,1]>(f16[1,2,2])"},
        {"MaxPool<kernel_shape=[3]>(f32[1,2,3]{nan,nan,1,-inf,-inf,-inf})", 2},
        {"AveragePool<kernel_shape=[2], dilations=[3], pads=[1,1]>(f32[1,2,2])"},
    };
    CHECK_CASES(state, cases);
}

/* Inference checks only how many elements these have. */
static void vectors_of_parameters_have_any_shape(void **state)
{
    static const Case cases[] = {
        {"Conv(f32[1,2,5], f32[3,2,1], f32[1,3])"},
        {"BatchNormalization(f32[2,3,5], f32[1,3], f32[3,1], f32[1,1,3], f32[3,1,1,1]{0.5~2})"},
        {"MatMulInteger(u8[3,2]{0~255}, u8[2,4]{0~255}, u8[1,3]{0~255}, u8[4,1]{0~255})"},
        {"QLinearMatMul(u8[3,7]{0~255}, 0.02, u8{120}, u8[7,5]{0~255}, f32[5,1]{0.01~0.03}, u8{130}, 0.1, u8{128})"},
    };
    CHECK_CASES(state, cases);
}

static void recurrences(void **state)
{
    static const Case cases[] = {
        {"RNN<hidden_size=5, direction=reverse>(f32[3,2,4], f32[1,5,4], f32[1,5,5], f32[1,10])", 2},
        {"GRU<hidden_size=3, layout=1>(f32[2,3,4], f32[1,9,4], f32[1,9,3], f32[1,18], _, f32[2,1,3])", 2},
        {"GRU<hidden_size=3, linear_before_reset=1>(f32[3,2,4], f32[1,9,4], f32[1,9,3], f32[1,18])", 2},
        {"LSTM<hidden_size=3, direction=bidirectional, clip=0.9>(f32[3,3,2], f32[2,12,2], f32[2,12,3], f32[2,24],"
         "i32[3]{3,1,0}, f32[2,3,3], f32[2,3,3], f32[2,9])",
         3},
        {"LSTM<hidden_size=3, input_forget=1>(f32[2,2,2], f32[1,12,2], f32[1,12,3], f32[1,24])", 3},
        {"LSTM<hidden_size=3>(f32[0,2,2], f32[1,12,2], f32[1,12,3], f32[1,24], _, f32[1,2,3])", 3},
    };
    CHECK_CASES(state, cases);
}

static void quantization(void **state)
{
    static const Case cases[] = {
        {"QuantizeLinear(f32[2,3,7]{-9~9}, [0.05,0.5,1], i8[3]{-5,0,9})"},
        {"QuantizeLinear(f32[5]{nan,0.5,1.5,-3,999}, 1.0)"},
        {"DequantizeLinear<block_size=2>(u8[3,5]{0~255}, f32[3,3], u8[3,3]{0~255})"},
        {"DynamicQuantizeLinear(f32[3,19])", 3},
        {"DynamicQuantizeLinear(f32[3]{0})", 3},
        {"DynamicQuantizeLinear(f32[4]{-1,nan,2,0.5})", 3},
        {"DynamicQuantizeLinear(f32[2]{-inf,2})", 3},
        {"MatMulInteger(u8[3,19]{0~255}, i8[19,5]{-128~127}, u8[3]{0~255}, i8[5]{-9~9})"},
        {"QLinearMatMul(u8[3,7]{0~255}, 0.02, u8{120}, u8[7,5]{0~255}, 0.03, u8{130}, 0.1, u8{128})"},
        {"ConvInteger<pads=[1,1]>(u8[1,2,7]{0~255}, u8[3,2,3]{0~255}, u8{9}, u8[3]{1,2,3})"},
        {"QLinearConv(u8[1,2,7]{0~255}, 0.02, u8{120}, u8[3,2,3]{0~255}, [0.01,0.02,0.03], u8[3]{120~130}, 0.1,"
         "u8{128}, i32[3]{-999~999})"},
    };
    CHECK_CASES(state, cases);
}

static void packed_weights(void **state)
{
#define NBITS "com.microsoft.MatMulNBits<K=40, N=3, block_size=16, "
#define LOOKUP "com.microsoft.GatherBlockQuantized<block_size=16, "
    static const Case cases[] = {
        {NBITS "bits=4>(f32[2,5,40], u8[3,3,8]{0~255}, f32[3,3], u8[3,2]{0~255}, _, f32[3])"},
        {NBITS "bits=2>(f16[40], u8[3,3,4]{0~255}, f16[3,3], f16[3,3], i32[40]{0~2})"},
        {NBITS "bits=8, accuracy_level=4>(f32[2,40], u8[3,3,16]{0~255}, f32[3,3])"},
        {NBITS "bits=8, accuracy_level=4>(f32[2,40]{-1e-37~1e-37}, u8[3,3,16]{0~255}, f32[3,3])"},
        {LOOKUP "bits=4>(u8[5,24]{0~255}, [4,-5,5], f32[5,3], u8[5,2]{0~255})"},
        {LOOKUP "bits=8, quantize_axis=0>(u8[20,3]{0~255}, i32[2,2]{0,19,16,-6}, f16[2,3])"},
    };
#undef NBITS
#undef LOOKUP
    CHECK_CASES(state, cases);
}

static void bad_elements_are_reported_once(void **state)
{
    static const struct {
        Case test;
        const char *message;
    } faults[] = {
        {{"Gather<axis=1>(f32[3,5,7], [0,5])"}, "Gather met an index that is out of range"},
        {{"Gather<axis=1>(f32[3,5,7], [0,4294967296])"}, "out of range"},
        {{"GatherElements<axis=1>(f32[1,3], i64[1,2]{-4,0})"}, "GatherElements met an index"},
        {{"ScatterND(f32[3,5,3], i64[2,2]{0,0,1,5}, f32[2,3])"}, "ScatterND met an index"},
        {{"CumSum(f32[3,5], 2)"}, "CumSum met an index"},
        {{"ReverseSequence(f32[5,3,2], [6,0,2])"}, "ReverseSequence met an index"},
        {{"Div([1,2], [1,0])"}, "Div met an integer division by zero"},
    };
    const Rig *rig = *state;
    for (size_t run = 0; run < 2 * COUNT_OF(faults); run++) {
        size_t i = run / 2;
        KernelCall call = prepare_case(rig->arena, &faults[i].test);
        Tensor output;
        rig->device->prefers_general = run % 2 == 0;
        assert_int_equal(run_on_device(rig, &call, &output), STATUS_REJECTED);
        assert_contains(call.diag->message, faults[i].message);
        assert_ok(call.diag, rig->device->backend.finish(&rig->device->backend, call.diag));
    }
}

int test_operators(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(float_functions),
        RIG_TEST(arithmetic),
        RIG_TEST(doubles),
        RIG_TEST(generators_and_movement),
        RIG_TEST(indexing),
        RIG_TEST(reductions),
        RIG_TEST(normalizations),
        RIG_TEST(products_and_windows),
        RIG_TEST(recurrences),
        RIG_TEST(quantization),
        RIG_TEST(windows_in_the_padding),
        RIG_TEST(vectors_of_parameters_have_any_shape),
        RIG_TEST(packed_weights),
        RIG_TEST(bad_elements_are_reported_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
