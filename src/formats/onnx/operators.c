#include "formats/onnx/operators.h"

#include <math.h>

#include "formats/onnx/row_macros.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are member names and initializers
#define WINDOW(params, has_kernel, dilations_since) \
    FIELD("auto_pad", params.window.auto_pad, AUTO_PAD_NONE), \
    FIELD("dilations", params.window.dilations, .since = dilations_since), \
    FIELD("kernel_shape", params.window.kernel, .required = has_kernel), \
    FIELD("pads", params.window.pads, 0), \
    FIELD("strides", params.window.strides, 0)
#define RECURRENT \
    {"activations", ROLE_ACTIVATIONS, offsetof(Op, recurrent.activations)}, \
    FIELD("clip", recurrent.clip, 0), \
    FIELD("direction", recurrent.direction, DIRECTION_FORWARD), \
    REQUIRED("hidden_size", recurrent.hidden_size), \
    FIELD("layout", recurrent.batch_first, 0, .since = 14)
#define UPSAMPLE \
    FIELD("mode", resize.mode, INTERPOLATE_NEAREST), IMPLIED(resize.coordinates, RESIZE_ASYMMETRIC), \
    IMPLIED(resize.nearest_mode, NEAREST_FLOOR), IMPLIED(resize.cubic_coeff_a, -0.75)
#define COSINE_WINDOW \
    FIELD("output_datatype", cosine_window.dtype, DTYPE_F32), FIELD("periodic", cosine_window.periodic, 1)
#define SEED FIELD("seed", random.seed, 0), PRESENCE("seed", random.has_seed)
#define NORMAL IMPLIED(random.normal, 1), FIELD("mean", random.first, 0), FIELD("scale", random.second, 1), SEED
#define UNIFORM FIELD("low", random.first, 0), FIELD("high", random.second, 1), SEED
#define RANDOM_SHAPE FIELD("dtype", random.dtype, DTYPE_F32), {"shape", ROLE_INTS_OPERAND, RANDOM_DIMS, .required = true}
#define SATURATING FIXED("saturate", 1), FIXED("round_mode", .word = "up")
#define EPSILON FIELD("epsilon", norm.epsilon, 1e-5)
#define AXES(operand) {"axes", ROLE_INTS_OPERAND, operand}

/* Two rows, since the axes were an attribute up to opset |last|. */
#define REDUCTION(name, kind, last, types) \
    {name, kind, {1, last}, {types}, reduce_1}, {name, kind, {last + 1}, {types}, reduce}
// NOLINTEND(bugprone-macro-parentheses)

static const char *const block_modes[] = {"DCR", "CRD", NULL};
static const char *const grid_modes_16[] = {"nearest", "bilinear", "bicubic", NULL};
static const char *const roi_modes[] = {"avg", "max", NULL};
static const char *const roi_coordinates[] = {"output_half_pixel", "half_pixel", NULL};

ATTRIBUTES(along_first, FIELD("axis", along.axis, 0));
ATTRIBUTES(arg, FIELD("axis", arg.axis, 0), FIELD("keepdims", arg.keepdims, 1),
           FIELD("select_last_index", arg.select_last_index, 0, .since = 12));
ATTRIBUTES(attention, FIELD("is_causal", attention.is_causal, 0), FIELD("kv_num_heads", attention.kv_num_heads, 0),
           FIELD("q_num_heads", attention.q_num_heads, 0), FIELD("softcap", attention.softcap, 0),
           FIELD("qk_matmul_output_mode", attention.qk_matmul_output_mode, 0), FIELD("scale", attention.scale, 0),
           PRESENCE("scale", attention.has_scale), FIXED("softmax_precision", DTYPE_F32),
           FIELD("left_window_size", attention.left_window_size, 0, .since = 25),
           {"left_window_size", ROLE_PRESENCE, offsetof(Op, attention.has_left_window), .since = 25},
           FIELD("right_window_size", attention.right_window_size, 0, .since = 25),
           {"right_window_size", ROLE_PRESENCE, offsetof(Op, attention.has_right_window), .since = 25});
ATTRIBUTES(average_pool, WINDOW(pool, true, 19), FIELD("ceil_mode", pool.ceil_mode, 0, .since = 10),
           FIELD("count_include_pad", pool.count_include_pad, 0));
ATTRIBUTES(batch_norm, EPSILON, IGNORED("momentum"), FIXED("spatial", 1), FIXED("training_mode", 0));
ATTRIBUTES(bit_cast, REQUIRED("to", cast.to));
ATTRIBUTES(blackman, COSINE_WINDOW, IMPLIED(cosine_window.alpha, 0.42), IMPLIED(cosine_window.beta, 0.5),
           IMPLIED(cosine_window.gamma, 0.08));
ATTRIBUTES(cast, REQUIRED("to", cast.to), SATURATING);
ATTRIBUTES(cast_like, SATURATING);
ATTRIBUTES(clip_6, {"min", ROLE_FLOAT_OPERAND, CLIP_MIN}, {"max", ROLE_FLOAT_OPERAND, CLIP_MAX});
ATTRIBUTES(col2im, FIELD("dilations", pool.window.dilations, 0), FIELD("pads", pool.window.pads, 0),
           FIELD("strides", pool.window.strides, 0));
ATTRIBUTES(compress, FIELD("axis", optional_axis.axis, 0), PRESENCE("axis", optional_axis.has_axis));
ATTRIBUTES(concat, REQUIRED("axis", along.axis));
ATTRIBUTES(concat_sequence, REQUIRED("axis", sequence.axis), FIELD("new_axis", sequence.new_axis, 0));
ATTRIBUTES(constant_of_shape, {"value", ROLE_TENSOR_OPERAND, FILL_VALUE});
ATTRIBUTES(conv, WINDOW(conv, false, 1), FIELD("group", conv.group, 1));
ATTRIBUTES(conv_transpose, WINDOW(conv, false, 1), FIELD("group", conv.group, 1),
           FIELD("output_padding", conv.output_padding, 0), FIELD("output_shape", conv.output_shape, 0));
ATTRIBUTES(cumulate, FIELD("exclusive", cumulate.exclusive, 0), FIELD("reverse", cumulate.reverse, 0));
ATTRIBUTES(deform_conv, FIELD("dilations", conv.window.dilations, 0), FIELD("group", conv.group, 1),
           FIELD("kernel_shape", conv.window.kernel, 0), FIELD("offset_group", conv.offset_group, 1),
           FIELD("pads", conv.window.pads, 0), FIELD("strides", conv.window.strides, 0));
ATTRIBUTES(depth_to_space, REQUIRED("blocksize", blocks.blocksize),
           FIELD("mode", blocks.channels_first, 0, .since = 11, .choices = block_modes));
#define FOURIER FIELD("inverse", fourier.inverse, 0), FIELD("onesided", fourier.onesided, 0)
ATTRIBUTES(dft, FOURIER);
ATTRIBUTES(dft_17, FOURIER, {"axis", ROLE_INT_OPERAND, DFT_AXIS});
ATTRIBUTES(dropout, IGNORED("ratio"), IGNORED("seed"));
ATTRIBUTES(einsum, REQUIRED("equation", einsum.equation));
ATTRIBUTES(eye, FIELD("dtype", eye.dtype, DTYPE_UNKNOWN), FIELD("k", eye.k, 0));
ATTRIBUTES(flatten, FIELD("axis", along.axis, 1));
ATTRIBUTES(floor_mod, FIXED("fmod", 0));
ATTRIBUTES(gather_nd, FIELD("batch_dims", gather_nd.batch_dims, 0, .since = 12));
ATTRIBUTES(gelu, FIXED("approximate", .word = "none"));
ATTRIBUTES(gelu_tanh, FIXED("approximate", .word = "tanh", .required = true));
ATTRIBUTES(gemm, FIELD("alpha", matmul.alpha, 1), FIELD("beta", matmul.beta, 1),
           FIELD("transA", matmul.transpose_a, 0), FIELD("transB", matmul.transpose_b, 0));
ATTRIBUTES(grid_sample, FIELD("align_corners", grid_sample.align_corners, 0),
           FIELD("mode", grid_sample.mode, INTERPOLATE_LINEAR), FIELD("padding_mode", grid_sample.padding_mode, 0));
ATTRIBUTES(grid_sample_16, FIELD("align_corners", grid_sample.align_corners, 0),
           FIELD("mode", grid_sample.mode, INTERPOLATE_LINEAR, .choices = grid_modes_16),
           FIELD("padding_mode", grid_sample.padding_mode, 0));
ATTRIBUTES(group_norm, EPSILON, REQUIRED("num_groups", norm.num_groups), FIXED("stash_type", DTYPE_F32));
ATTRIBUTES(gru, RECURRENT, FIELD("linear_before_reset", recurrent.linear_before_reset, 0));
ATTRIBUTES(hamming, COSINE_WINDOW, FIELD("alpha", cosine_window.alpha, 0.54), FIELD("beta", cosine_window.beta, 0.46));
ATTRIBUTES(hamming_17, COSINE_WINDOW, IMPLIED(cosine_window.alpha, 25.0 / 46), IMPLIED(cosine_window.beta, 21.0 / 46));
ATTRIBUTES(hann, COSINE_WINDOW, IMPLIED(cosine_window.alpha, 0.5), IMPLIED(cosine_window.beta, 0.5));
ATTRIBUTES(hard_sigmoid, FIELD("alpha", activation.alpha, 0.2), FIELD("beta", activation.beta, 0.5));
ATTRIBUTES(if_else, BODY("then_branch", 0), BODY("else_branch", 1));
ATTRIBUTES(instance_norm, EPSILON);
ATTRIBUTES(is_inf, FIELD("detect_negative", is_inf.detect_negative, 1),
           FIELD("detect_positive", is_inf.detect_positive, 1));
ATTRIBUTES(layer_norm, FIELD("axis", norm.axis, -1), EPSILON, FIXED("stash_type", DTYPE_F32));
ATTRIBUTES(leaky_relu, FIELD("alpha", activation.alpha, 0.01));
ATTRIBUTES(log_cum_sum_exp, FIELD("axis", softmax.axis, 0));
ATTRIBUTES(loop, BODY("body", 0));
ATTRIBUTES(lp_norm, FIELD("axis", norm.axis, -1), FIELD("p", norm.p, 2));
ATTRIBUTES(lp_pool, WINDOW(pool, true, 18), FIELD("ceil_mode", pool.ceil_mode, 0, .since = 18), FIELD("p", pool.p, 2));
ATTRIBUTES(lrn, FIELD("alpha", lrn.alpha, 1e-4), FIELD("beta", lrn.beta, 0.75), FIELD("bias", lrn.bias, 1),
           REQUIRED("size", lrn.size));
ATTRIBUTES(lstm, RECURRENT, FIELD("input_forget", recurrent.input_forget, 0));
ATTRIBUTES(max_pool, WINDOW(pool, true, 10), FIELD("ceil_mode", pool.ceil_mode, 0, .since = 10),
           FIELD("storage_order", pool.column_major_indices, 0, .since = 8));
ATTRIBUTES(mel_weights, FIELD("output_datatype", cast.to, DTYPE_F32));
ATTRIBUTES(multinomial, FIELD("dtype", random.dtype, DTYPE_I32), FIELD("sample_size", random.sample_size, 1), SEED);
ATTRIBUTES(normal, NORMAL, RANDOM_SHAPE);
ATTRIBUTES(normal_like, NORMAL, FIELD("dtype", random.dtype, DTYPE_UNKNOWN));
ATTRIBUTES(one_hot, FIELD("axis", along.axis, -1));
ATTRIBUTES(optional, IGNORED("type"));
ATTRIBUTES(pad, FIELD("mode", pad.mode, PAD_CONSTANT));
ATTRIBUTES(pad_2, FIELD("mode", pad.mode, PAD_CONSTANT), {"pads", ROLE_INTS_OPERAND, PAD_PADS, .required = true},
           {"value", ROLE_FLOAT_OPERAND, PAD_VALUE});
ATTRIBUTES(quantize, FIELD("axis", quantize.axis, 1, .since = 13), FIXED("saturate", 1), FIXED("precision", 0),
           FIELD("block_size", quantize.block_size, 0, .since = 21),
           FIELD("output_dtype", quantize.output_dtype, DTYPE_UNKNOWN, .since = 21));
ATTRIBUTES(range, FIXED("stash_type", DTYPE_F32));
ATTRIBUTES(reduce, FIELD("keepdims", reduce.keepdims, 1), FIELD("noop_with_empty_axes", reduce.noop_with_empty_axes, 0));
ATTRIBUTES(reduce_1, AXES(REDUCE_AXES), FIELD("keepdims", reduce.keepdims, 1));
ATTRIBUTES(reshape, {"allowzero", ROLE_FLAG, offsetof(Op, reshape.zero), .since = 14});
ATTRIBUTES(resize, FIELD("antialias", resize.antialias, 0, .since = 18), FIELD("axes", resize.axes, .since = 18),
           FIELD("coordinate_transformation_mode", resize.coordinates, RESIZE_HALF_PIXEL),
           FIELD("cubic_coeff_a", resize.cubic_coeff_a, -0.75), FIELD("exclude_outside", resize.exclude_outside, 0),
           FIELD("extrapolation_value", resize.extrapolation_value, 0), FIELD("mode", resize.mode, INTERPOLATE_NEAREST),
           FIELD("keep_aspect_ratio_policy", resize.aspect, ASPECT_STRETCH, .since = 18),
           FIELD("nearest_mode", resize.nearest_mode, NEAREST_ROUND_PREFER_FLOOR));
ATTRIBUTES(reverse_sequence, FIELD("batch_axis", reverse_sequence.batch_axis, 1),
           FIELD("time_axis", reverse_sequence.time_axis, 0));
ATTRIBUTES(rnn, RECURRENT);
#define ROI_ALIGN \
    FIELD("mode", roi_align.takes_max, 0, .choices = roi_modes), FIELD("output_height", roi_align.output_height, 1), \
    FIELD("output_width", roi_align.output_width, 1), FIELD("sampling_ratio", roi_align.sampling_ratio, 0), \
    FIELD("spatial_scale", roi_align.spatial_scale, 1)
ATTRIBUTES(roi_align, ROI_ALIGN,
           FIELD("coordinate_transformation_mode", roi_align.half_pixel, 1, .choices = roi_coordinates));
ATTRIBUTES(roi_align_10, ROI_ALIGN);
ATTRIBUTES(rotary, FIELD("interleaved", rotary.interleaved, 0), FIELD("num_heads", rotary.num_heads, 0),
           FIELD("rotary_embedding_dim", rotary.rotary_embedding_dim, 0));
ATTRIBUTES(scan, BODY("body", 0), REQUIRED("num_scan_inputs", scan.num_scan_inputs),
           FIELD("scan_input_axes", scan.input_axes, 0), FIELD("scan_input_directions", scan.input_directions, 0),
           FIELD("scan_output_axes", scan.output_axes, 0), FIELD("scan_output_directions", scan.output_directions, 0));
ATTRIBUTES(scatter, FIELD("axis", scatter.axis, 0), FIELD("reduction", scatter.reduction, 0, .since = 16));
ATTRIBUTES(scatter_nd, FIELD("reduction", scatter.reduction, 0, .since = 16));
ATTRIBUTES(selu, FIELD("alpha", activation.alpha, 1.67326319), FIELD("gamma", activation.beta, 1.05070102));
ATTRIBUTES(sequence_empty, FIELD("dtype", cast.to, DTYPE_F32));
ATTRIBUTES(shape, FIELD("end", shape.end, INFINITY, .since = 15), FIELD("start", shape.start, 0, .since = 15),
           IMPLIED(shape.dtype, DTYPE_I64));
ATTRIBUTES(shift_left, FIXED("direction", .word = "LEFT", .required = true));
ATTRIBUTES(shift_right, FIXED("direction", .word = "RIGHT", .required = true));
ATTRIBUTES(shrink, FIELD("bias", activation.beta, 0), FIELD("lambd", activation.alpha, 0.5));
ATTRIBUTES(slice_1, {"axes", ROLE_INTS_OPERAND, SLICE_AXES}, {"ends", ROLE_INTS_OPERAND, SLICE_ENDS, .required = true},
           {"starts", ROLE_INTS_OPERAND, SLICE_STARTS, .required = true});
ATTRIBUTES(softmax, FIELD("axis", softmax.axis, -1));
ATTRIBUTES(softmax_1, FIELD("axis", softmax.axis, 1), IMPLIED(softmax.spans_rest, 1));
ATTRIBUTES(space_to_depth, REQUIRED("blocksize", blocks.blocksize),
           FIELD("mode", blocks.channels_first, 0, .since = 28, .choices = block_modes));
ATTRIBUTES(split, FIELD("axis", split.axis, 0));
ATTRIBUTES(split_2, FIELD("axis", split.axis, 0), {"split", ROLE_INTS_OPERAND, SPLIT_SIZES});
ATTRIBUTES(split_18, FIELD("axis", split.axis, 0), PRESENCE("num_outputs", split.last_may_be_shorter));
ATTRIBUTES(split_sequence, FIELD("axis", sequence.axis, 0), FIELD("keepdims", sequence.keepdims, 1));
ATTRIBUTES(squeeze_1, AXES(SQUEEZE_AXES));
ATTRIBUTES(stft, FIELD("onesided", fourier.onesided, 1));
ATTRIBUTES(suppression, FIELD("center_point_box", suppression.center_point_box, 0));
#define TOP_K \
    FIELD("axis", top_k.axis, -1), FIELD("largest", top_k.largest, 1, .since = 11), \
    FIELD("sorted", top_k.sorted, 1, .since = 11)
ATTRIBUTES(top_k, TOP_K);
ATTRIBUTES(top_k_1, TOP_K, {"k", ROLE_INT_OPERAND, TOP_K_COUNT, .required = true});
ATTRIBUTES(transpose, FIELD("perm", transpose.perm, 0));
ATTRIBUTES(trilu, FIELD("upper", trilu.upper, 1));
ATTRIBUTES(trunc_mod, FIXED("fmod", 1, .required = true));
ATTRIBUTES(uniform, UNIFORM, RANDOM_SHAPE);
ATTRIBUTES(uniform_like, UNIFORM, FIELD("dtype", random.dtype, DTYPE_UNKNOWN));
ATTRIBUTES(unique, FIELD("axis", optional_axis.axis, 0), PRESENCE("axis", optional_axis.has_axis),
           FIELD("sorted", optional_axis.sorted, 1));
ATTRIBUTES(unit_alpha, FIELD("alpha", activation.alpha, 1));
ATTRIBUTES(unsqueeze_1, {"axes", ROLE_INTS_OPERAND, UNSQUEEZE_AXES, .required = true});
ATTRIBUTES(upsample, UPSAMPLE);
ATTRIBUTES(upsample_7, UPSAMPLE, {"scales", ROLE_FLOATS_OPERAND, RESIZE_SCALES, .required = true});

const OnnxOperator onnx_operators[] = {
    {"Abs", OP_ABS, {6}, {NUMBERS}},
    {"Acos", OP_ACOS, {7}, {F32}},
    {"Acosh", OP_ACOSH, {9}, {F32}},
    {"Add", OP_ADD, {7}, {WIDE, 14, NUMBERS}},
    COMPOSITE("AffineGrid", {20}, {FLOATS}, .inputs = {2, 2}, .outputs = {1, 1}),
    {"And", OP_AND, {7}, {BOOLS}},
    {"ArgMax", OP_ARG_MAX, {1}, {WIDE | BYTES}, arg},
    {"ArgMin", OP_ARG_MIN, {1}, {WIDE | BYTES}, arg},
    {"Asin", OP_ASIN, {7}, {F32}},
    {"Asinh", OP_ASINH, {9}, {F32}},
    {"Atan", OP_ATAN, {7}, {F32}},
    {"Atanh", OP_ATANH, {9}, {F32}},
    {"Attention", OP_ATTENTION, {23}, {F32}, attention},
    {"AveragePool", OP_AVERAGE_POOL, {1}, {F32}, average_pool},
    {"BatchNormalization", OP_BATCH_NORM, {7}, {FLOATS}, batch_norm},
    COMPOSITE("Bernoulli", {15}, {FLOATS}, .inputs = {1, 1}, .outputs = {1, 1}),
    {"BitCast", OP_BIT_CAST, {26}, {NUMBERS}, bit_cast},
    {"BitShift", OP_SHIFT_LEFT, {11}, {UNSIGNED}, shift_left},
    {"BitShift", OP_SHIFT_RIGHT, {11}, {UNSIGNED}, shift_right},
    {"BitwiseAnd", OP_BITWISE_AND, {18}, {INTEGERS}},
    {"BitwiseNot", OP_BITWISE_NOT, {18}, {INTEGERS}},
    {"BitwiseOr", OP_BITWISE_OR, {18}, {INTEGERS}},
    {"BitwiseXor", OP_BITWISE_XOR, {18}, {INTEGERS}},
    {"BlackmanWindow", OP_COSINE_WINDOW, {17}, {FLOATS}, blackman},
    {"Cast", OP_CAST, {6}, {PLAIN | TYPE_BIT(DTYPE_UNKNOWN), 13, TYPE_BIT(DTYPE_BF16)}, cast},
    {"CastLike", OP_CAST_LIKE, {15}, {PLAIN}, cast_like},
    COMPOSITE("CausalConvWithState", {27}, {F32}, .inputs = {2, 4}, .outputs = {2, 2}),
    {"Ceil", OP_CEIL, {6}, {FLOATS}},
    {"Celu", OP_CELU, {12}, {TYPE_BIT(DTYPE_F32)}, unit_alpha},
    COMPOSITE("CenterCropPad", {18}, {WIDE | BYTES | BOOLS}, .inputs = {2, 2}, .outputs = {1, 1}),
    {"Clip", OP_CLIP, {6, 10}, {F32}, clip_6},
    {"Clip", OP_CLIP, {11}, {F32, 12, WIDE | BYTES}},
    {"Col2Im", OP_COL2IM, {18}, {F32}, col2im},
    {"Compress", OP_COMPRESS, {9}, {ANY}, compress},
    {"Concat", OP_CONCAT, {4}, MOVABLE, concat},
    {"ConcatFromSequence", OP_CONCAT_FROM_SEQUENCE, {11}, {ANY}, concat_sequence},
    {"ConstantOfShape", OP_CONSTANT_OF_SHAPE, {9}, {PLAIN}, constant_of_shape},
    {"Conv", OP_CONV, {1}, {F32}, conv},
    {"ConvInteger", OP_CONV_INTEGER, {10}, {BYTES}, conv},
    {"ConvTranspose", OP_CONV_TRANSPOSE, {1}, {F32}, conv_transpose},
    {"Cos", OP_COS, {7}, {F32}},
    {"Cosh", OP_COSH, {9}, {F32}},
    {"CumProd", OP_CUM_PROD, {26}, {WIDE}, cumulate},
    {"CumSum", OP_CUM_SUM, {11}, {WIDE & ~TYPE_BIT(DTYPE_F16), 14, WIDE}, cumulate},
    {"DFT", OP_DFT, {17, 19}, {FLOATS}, dft_17},
    {"DFT", OP_DFT, {20}, {FLOATS}, dft},
    {"DeformConv", OP_DEFORM_CONV, {19}, {FLOATS}, deform_conv},
    {"DepthToSpace", OP_DEPTH_TO_SPACE, {1}, {FLOATS}, depth_to_space},
    {"DequantizeLinear", OP_DEQUANTIZE, {10}, {BYTES | TYPE_BIT(DTYPE_I32), 21, QUANTIZED}, quantize},
    {"Div", OP_DIV, {7}, {WIDE, 14, NUMBERS}},
    {"Dropout", OP_DROPOUT, {7}, {FLOATS}, dropout},
    {"DynamicQuantizeLinear", OP_DYNAMIC_QUANTIZE, {11}, {TYPE_BIT(DTYPE_F32)}},
    {"Einsum", OP_EINSUM, {12}, {WIDE}, einsum},
    {"Elu", OP_ELU, {6}, {F32}, unit_alpha},
    {"Equal", OP_EQUAL, {7}, {INTS | BOOLS, 11, NUMBERS}},
    {"Erf", OP_ERF, {9}, {F32}},
    {"Exp", OP_EXP, {6}, {FLOATS}},
    {"Expand", OP_EXPAND, {8}, {ANY}},
    {"Expm1", OP_EXPM1, {29}, {FLOATS}},
    {"EyeLike", OP_EYE_LIKE, {9}, {WIDE}, eye},
    {"Flatten", OP_FLATTEN, {1, 8}, {FLOATS}, flatten},
    {"Flatten", OP_FLATTEN, {9}, MOVABLE, flatten},
    {"Floor", OP_FLOOR, {6}, {FLOATS}},
    {"GRU", OP_GRU, {7}, {F32}, gru},
    {"Gather", OP_GATHER, {1}, MOVABLE, along_first},
    {"GatherElements", OP_GATHER_ELEMENTS, {11}, MOVABLE, along_first},
    {"GatherND", OP_GATHER_ND, {11}, MOVABLE, gather_nd},
    COMPOSITE("GeGLU", {29}, {F32}, .inputs = {2, 2}, .outputs = {1, 1}),
    {"Gelu", OP_GELU, {20}, {F32}, gelu},
    {"Gelu", OP_GELU_TANH, {20}, {F32}, gelu_tanh},
    {"Gemm", OP_GEMM, {7, 10}, {FLOATS}, gemm, .inputs = {3, 3}},
    COMPOSITE("Gemm", {29}, {FLOATS}, .inputs = {2, 3}, .outputs = {1, 1}), /* its first operand may have any rank */
    {"Gemm", OP_GEMM, {11}, {FLOATS}, gemm},                                /* so from opset 29 this is only written */
    {"GlobalAveragePool", OP_GLOBAL_AVERAGE_POOL, {1}, {F32}},
    {"GlobalMaxPool", OP_GLOBAL_MAX_POOL, {1}, {F32}},
    {"Greater", OP_GREATER, {7}, {FLOATS, 9, NUMBERS}},
    {"GreaterOrEqual", OP_GREATER_OR_EQUAL, {12}, {NUMBERS}},
    {"GridSample", OP_GRID_SAMPLE, {16, 19}, {F32}, grid_sample_16},
    {"GridSample", OP_GRID_SAMPLE, {20}, {F32}, grid_sample},
    {"GroupNormalization", OP_GROUP_NORM, {18}, {FLOATS}, group_norm},
    {"HammingWindow", OP_COSINE_WINDOW, {17, 28}, {FLOATS}, hamming_17},
    {"HammingWindow", OP_COSINE_WINDOW, {29}, {FLOATS}, hamming},
    {"HannWindow", OP_COSINE_WINDOW, {17}, {FLOATS}, hann},
    {"HardSigmoid", OP_HARD_SIGMOID, {6}, {F32}, hard_sigmoid},
    {"HardSwish", OP_HARD_SWISH, {14}, {F32}},
    {"Hardmax", OP_HARDMAX, {1, 12}, {F32}, softmax_1},
    {"Hardmax", OP_HARDMAX, {13}, {F32}, softmax},
    {"Identity", OP_IDENTITY, {1}, {~(TypeSet)0}},
    {"If", OP_IF, {1}, {BOOLS}, if_else},
    {"InstanceNormalization", OP_INSTANCE_NORM, {6}, {F32}, instance_norm},
    {"IsInf", OP_IS_INF, {10}, {FLOATS & ~TYPE_BIT(DTYPE_F16), 20, FLOATS}, is_inf},
    {"IsNaN", OP_IS_NAN, {9}, {FLOATS}},
    {"LRN", OP_LRN, {1}, {F32}, lrn},
    {"LSTM", OP_LSTM, {7}, {F32}, lstm},
    {"LayerNormalization", OP_LAYER_NORM, {17}, {FLOATS}, layer_norm, .inputs = {2, 3}},
    {"LeakyRelu", OP_LEAKY_RELU, {6}, {F32}, leaky_relu},
    {"Less", OP_LESS, {7}, {FLOATS, 9, NUMBERS}},
    {"LessOrEqual", OP_LESS_OR_EQUAL, {12}, {NUMBERS}},
    {"Log", OP_LOG, {6}, {FLOATS}},
    {"Log1p", OP_LOG1P, {29}, {FLOATS}},
    {"LogCumSumExp", OP_LOG_CUM_SUM_EXP, {29}, {FLOATS}, log_cum_sum_exp},
    {"LogSoftmax", OP_LOG_SOFTMAX, {1, 12}, {FLOATS}, softmax_1},
    {"LogSoftmax", OP_LOG_SOFTMAX, {13}, {FLOATS}, softmax},
    {"Loop", OP_LOOP, {1}, {TYPE_BIT(DTYPE_I64)}, loop},
    {"LpNormalization", OP_LP_NORM, {1}, {FLOATS}, lp_norm},
    {"LpPool", OP_LP_POOL, {2}, {F32}, lp_pool},
    {"MatMul", OP_MATMUL, {1}, {FLOATS, 9, INTS}},
    {"MatMulInteger", OP_MATMUL_INTEGER, {10}, {BYTES}},
    {"Max", OP_MAX, {6, 7}, ONLY_AS_READ}, /* these four broadcast from opset 8 */
    {"Max", OP_MAX, {8}, {FLOATS, 12, INTS | BYTES}},
    {"MaxPool", OP_MAX_POOL, {1}, {F32}, max_pool},
    COMPOSITE("MaxUnpool", {9}, {F32}, .inputs = {2, 3}, .outputs = {1, 1}),
    {"Mean", OP_MEAN, {6}, {0, 8, F32}},
    COMPOSITE("MeanVarianceNormalization", {9}, {F32}, .inputs = {1, 1}, .outputs = {1, 1}),
    {"MelWeightMatrix", OP_MEL_WEIGHTS, {17}, {FLOATS}, mel_weights},
    {"Min", OP_MIN, {6, 7}, ONLY_AS_READ},
    {"Min", OP_MIN, {8}, {FLOATS, 12, INTS | BYTES}},
    {"Mish", OP_MISH, {18}, {F32}},
    {"Mod", OP_MOD, {10}, {INTEGERS}, floor_mod},
    {"Mod", OP_FMOD, {10}, {NUMBERS}, trunc_mod},
    {"Mul", OP_MUL, {7}, {WIDE, 14, NUMBERS}},
    {"Multinomial", OP_MULTINOMIAL, {7}, {F32}, multinomial},
    {"Neg", OP_NEG, {6}, {WIDE}},
    {"NonMaxSuppression", OP_NON_MAX_SUPPRESSION, {10}, {TYPE_BIT(DTYPE_F32)}, suppression},
    {"NonZero", OP_NON_ZERO, {9}, {F32 | INTS | BOOLS}},
    {"Not", OP_NOT, {1}, {BOOLS}},
    {"OneHot", OP_ONE_HOT, {9}, {F32 | INTS}, one_hot},
    {"Optional", OP_OPTIONAL_OF, {15}, {ANY}, optional},
    {"Optional", OP_OPTIONAL_EMPTY, {15}, ONLY_AS_READ, optional, .inputs = {0, 1}},
    {"OptionalGetElement", OP_OPTIONAL_GET, {15}, {ANY}},
    {"OptionalHasElement", OP_OPTIONAL_HAS, {15, 17}, {ANY}, .inputs = {1, 1}},
    {"OptionalHasElement", OP_OPTIONAL_HAS, {18}, {ANY}},
    {"Or", OP_OR, {7}, {BOOLS}},
    {"PRelu", OP_PRELU, {7}, {F32}},
    {"Pad", OP_PAD, {2, 10}, {FLOATS}, pad_2},
    {"Pad", OP_PAD, {11, 17}, {WIDE | BYTES, 13, BOOLS}, pad, .inputs = {2, 3}},
    {"Pad", OP_PAD, {18}, {WIDE | BYTES | BOOLS}, pad},
    {"Pow", OP_POW, {7}, {FLOATS, 12, INTS}},
    {"QLinearConv", OP_QLINEAR_CONV, {10}, {BYTES}, conv},
    {"QLinearMatMul", OP_QLINEAR_MATMUL, {10}, {BYTES}},
    {"QuantizeLinear", OP_QUANTIZE, {10}, {TYPE_BIT(DTYPE_F32), 19, F32}, quantize},
    {"RMSNormalization", OP_RMS_NORM, {23}, {FLOATS}, layer_norm},
    {"RNN", OP_RNN, {7}, {F32}, rnn},
    {"RandomNormal", OP_RANDOM, {1}, {FLOATS}, normal},
    {"RandomNormalLike", OP_RANDOM_LIKE, {1}, {ANY}, normal_like},
    {"RandomUniform", OP_RANDOM, {1}, {FLOATS}, uniform},
    {"RandomUniformLike", OP_RANDOM_LIKE, {1}, {ANY}, uniform_like},
    {"Range", OP_RANGE, {11}, {WIDE & ~TYPE_BIT(DTYPE_F16)}, range},
    {"Reciprocal", OP_RECIPROCAL, {6}, {FLOATS}},
    REDUCTION("ReduceL1", OP_REDUCE_L1, 17, WIDE),
    REDUCTION("ReduceL2", OP_REDUCE_L2, 17, WIDE),
    REDUCTION("ReduceLogSum", OP_REDUCE_LOG_SUM, 17, FLOATS),
    REDUCTION("ReduceLogSumExp", OP_REDUCE_LOG_SUM_EXP, 17, FLOATS),
    REDUCTION("ReduceMax", OP_REDUCE_MAX, 17, WIDE),
    REDUCTION("ReduceMean", OP_REDUCE_MEAN, 17, WIDE),
    REDUCTION("ReduceMin", OP_REDUCE_MIN, 17, WIDE),
    REDUCTION("ReduceProd", OP_REDUCE_PROD, 17, WIDE),
    REDUCTION("ReduceSum", OP_REDUCE_SUM, 12, WIDE),
    REDUCTION("ReduceSumSquare", OP_REDUCE_SUM_SQUARE, 17, WIDE),
    {"Relu", OP_RELU, {6}, {FLOATS, 14, TYPE_BIT(DTYPE_I32) | TYPE_BIT(DTYPE_I8)}},
    {"Reshape", OP_RESHAPE, {5}, MOVABLE, reshape},
    {"Resize", OP_RESIZE, {10, 10}, ONLY_AS_READ, upsample, .lacks_roi = true, .inputs = {2, 2}},
    {"Resize", OP_RESIZE, {11}, {F32 | BYTES | TYPE_BIT(DTYPE_I32)}, resize},
    {"ReverseSequence", OP_REVERSE_SEQUENCE, {10}, {ANY}, reverse_sequence},
    {"RoiAlign", OP_ROI_ALIGN, {10, 15}, {FLOATS}, roi_align_10},
    {"RoiAlign", OP_ROI_ALIGN, {16}, {FLOATS}, roi_align},
    {"RotaryEmbedding", OP_ROTARY_EMBEDDING, {23}, {F32}, rotary},
    {"Round", OP_ROUND, {11}, {FLOATS}},
    {"STFT", OP_STFT, {17}, {FLOATS}, stft},
    {"Scan", OP_SCAN, {9}, {ANY}, scan},
    {"Scatter", OP_SCATTER_ELEMENTS, {9, 10}, {ANY}, scatter},
    {"ScatterElements", OP_SCATTER_ELEMENTS, {11}, MOVABLE, scatter},
    {"ScatterND", OP_SCATTER_ND, {11}, MOVABLE, scatter_nd},
    {"Selu", OP_SELU, {6}, {F32}, selu},
    {"SequenceAt", OP_SEQUENCE_AT, {11}, {ANY}},
    {"SequenceConstruct", OP_SEQUENCE_CONSTRUCT, {11}, {ANY}},
    {"SequenceEmpty", OP_SEQUENCE_EMPTY, {11}, {ANY}, sequence_empty},
    {"SequenceErase", OP_SEQUENCE_ERASE, {11}, {ANY}},
    {"SequenceInsert", OP_SEQUENCE_INSERT, {11}, {ANY}},
    {"SequenceLength", OP_SEQUENCE_LENGTH, {11}, {ANY}},
    {"Shape", OP_SHAPE, {1}, MOVABLE, shape},
    {"Shrink", OP_SHRINK, {9}, {FLOATS}, shrink},
    {"Sigmoid", OP_SIGMOID, {6}, {FLOATS}},
    {"Sign", OP_SIGN, {9}, {NUMBERS}},
    {"Sin", OP_SIN, {7}, {FLOATS}},
    {"Sinh", OP_SINH, {9}, {F32}},
    {"Size", OP_SIZE, {1}, {ANY}},
    {"Slice", OP_SLICE, {1, 9}, {ANY}, slice_1},
    {"Slice", OP_SLICE, {10}, MOVABLE},
    {"Softmax", OP_SOFTMAX, {1, 12}, {FLOATS}, softmax_1},
    {"Softmax", OP_SOFTMAX, {13}, {FLOATS}, softmax},
    {"Softplus", OP_SOFTPLUS, {1}, {F32}},
    {"Softsign", OP_SOFTSIGN, {1}, {F32}},
    {"SpaceToDepth", OP_SPACE_TO_DEPTH, {1}, {FLOATS}, space_to_depth},
    {"Split", OP_SPLIT, {2, 12}, {ANY}, split_2},
    {"Split", OP_SPLIT, {13, 17}, MOVABLE, split},
    {"Split", OP_SPLIT, {18}, MOVABLE, split_18},
    {"SplitToSequence", OP_SPLIT_TO_SEQUENCE, {11}, {WIDE | BOOLS}, split_sequence},
    {"Sqrt", OP_SQRT, {6}, {FLOATS}},
    {"Squeeze", OP_SQUEEZE, {1, 12}, {ANY}, squeeze_1},
    {"Squeeze", OP_SQUEEZE, {13}, MOVABLE},
    {"Sub", OP_SUB, {7}, {WIDE, 14, NUMBERS}},
    {"Sum", OP_SUM, {6}, {0, 8, FLOATS}},
    COMPOSITE("SwiGLU", {28}, {F32}, .inputs = {2, 2}, .outputs = {1, 1}),
    {"Swish", OP_SWISH, {24}, {F32}, unit_alpha},
    {"Tan", OP_TAN, {7}, {F32}},
    {"Tanh", OP_TANH, {6}, {FLOATS}},
    COMPOSITE("TensorScatter", {24}, {PLAIN}, .inputs = {2, 3}, .outputs = {1, 1}),
    {"ThresholdedRelu", OP_THRESHOLDED_RELU, {10}, {F32}, unit_alpha},
    {"Tile", OP_TILE, {6}, {ANY}},
    {"TopK", OP_TOP_K, {1, 9}, {FLOATS}, top_k_1},
    {"TopK", OP_TOP_K, {10}, {FLOATS, 11, INTS}, top_k},
    {"Transpose", OP_TRANSPOSE, {1}, MOVABLE, transpose},
    {"Trilu", OP_TRILU, {14}, {WIDE | BOOLS}, trilu},
    {"Unique", OP_UNIQUE, {11}, {FLOATS | TYPE_BIT(DTYPE_I64)}, unique},
    {"Unsqueeze", OP_UNSQUEEZE, {1, 12}, {ANY}, unsqueeze_1},
    {"Unsqueeze", OP_UNSQUEEZE, {13}, MOVABLE},
    {"Upsample", OP_RESIZE, {7, 8}, ONLY_AS_READ, upsample_7, .inputs = {1, 1}},
    {"Upsample", OP_RESIZE, {9, 9}, ONLY_AS_READ, upsample, .lacks_roi = true, .inputs = {2, 2}},
    {"Where", OP_WHERE, {9}, {WIDE | TYPE_BIT(DTYPE_U8)}},
    {"Xor", OP_XOR, {7}, {BOOLS}},
};
// clang-format on

const size_t onnx_operator_count = COUNT_OF(onnx_operators);

const OnnxOperator *onnx_first_row(const char *name)
{
    size_t low = 0;
    size_t high = onnx_operator_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(onnx_operators[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < onnx_operator_count && strcmp(onnx_operators[low].name, name) == 0 ? &onnx_operators[low] : NULL;
}

Arity operator_inputs(const OnnxOperator *row)
{
    if (row->inputs.most)
        return row->inputs;
    Arity arity = op_operand_arity(row->kind);
    FOR_EACH_ATTRIBUTE (attribute, row)
        if (attribute_is_operand(attribute) && attribute->slot < (size_t)arity.most)
            arity.most = (int)attribute->slot;
    if (arity.required > arity.most)
        arity.required = arity.most;
    return arity;
}

Arity operator_outputs(const OnnxOperator *row)
{
    return row->outputs.most ? row->outputs : op_output_arity(row->kind);
}
