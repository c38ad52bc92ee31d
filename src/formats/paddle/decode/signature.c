#include "formats/paddle/decode/signature.h"

#include "formats/paddle/decode/decoder.h"

// clang-format off
#define TENSOR(slot) {FORM_TENSOR, slot}
#define OPTIONAL(slot) {FORM_OPTIONAL, slot}
#define TENSORS(slot) {FORM_TENSORS, slot}
#define INTS(slot, list, attribute) {FORM_INTS, slot, list, attribute}
#define LIST_OR_INTS(list, slot, attribute) {FORM_INTS, slot, list, attribute, true}
#define ATTRIBUTE(name) {FORM_INTS, NULL, NULL, name}
#define DERIVED {FORM_DERIVED}

#define UNARY(legacy, pir, kind, decode) {legacy, pir, "X", kind, {TENSOR("X")}, decode}
#define SAME_UNARY(type, kind) UNARY(type, type, kind, NULL)
#define BINARY(legacy, pir, kind) {legacy, pir, "X Y", kind, {TENSOR("X"), TENSOR("Y")}, decode_binary}
#define REDUCE(legacy, pir, inputs, kind) \
    {legacy, pir, inputs, kind, {TENSOR("X"), INTS("dim", NULL, "dim axis")}, decode_reduce}
#define RESIZE(legacy, pir) \
    {legacy, pir, "X OutSize SizeTensor Scale", OP_RESIZE, \
     {TENSOR("X"), DERIVED, DERIVED, LIST_OR_INTS("SizeTensor", "OutSize", NULL)}, decode_resize}
#define SLICE_BOUNDS \
    INTS("StartsTensor", "StartsTensorList", "starts"), INTS("EndsTensor", "EndsTensorList", "ends"), ATTRIBUTE("axes")
#define VIEW_GRAD(legacy, pir, inputs) \
    {legacy, pir, inputs, OP_RESHAPE, {TENSOR("Out@GRAD"), DERIVED}, decode_view_grad, "X@GRAD"}
#define UNARY_GRAD(type, forward, kind) \
    {type, type, forward " Out@GRAD", kind, {TENSOR(forward), TENSOR("Out@GRAD")}, decode_unary_grad, "X@GRAD"}
#define BINARY_GRAD(legacy, pir, inputs, kind, decode) \
    {legacy, pir, inputs, kind, {TENSOR("X"), TENSOR("Y"), TENSOR("Out@GRAD"), OPTIONAL("Out")}, decode, "X@GRAD Y@GRAD"}
#define REDUCE_GRAD(legacy, pir, kind) \
    {legacy, pir, "X Out@GRAD dim", kind, {TENSOR("X"), INTS("dim", NULL, "dim axis"), TENSOR("Out@GRAD")}, \
     decode_reduce_grad, "X@GRAD"}

/* For each kind, the row that new nodes are written with comes first. */
static const Signature signatures[] = {
    UNARY("assign", "assign", OP_IDENTITY, NULL),
    {"dropout", "dropout", "X Seed dropout_prob", OP_IDENTITY, {TENSOR("X")}, decode_dropout},
    {"reshape2 reshape", "reshape", "X Shape", OP_RESHAPE, {TENSOR("X"), LIST_OR_INTS("ShapeTensor", "Shape", "shape")},
     decode_reshape, .has_xshape = true},
    {"view_shape", "view_shape", "input", OP_RESHAPE, {TENSOR("input"), ATTRIBUTE("dims")}, decode_view_shape, "out"},
    {"squeeze2 squeeze", "squeeze", "X axes", OP_SQUEEZE, {TENSOR("X"), INTS("axes", NULL, "axes")}, decode_squeeze,
     .has_xshape = true},
    {"unsqueeze2 unsqueeze", "unsqueeze", "X AxesTensor", OP_UNSQUEEZE,
     {TENSOR("X"), INTS("AxesTensor", "AxesTensorList", "axes")}, decode_unsqueeze, .has_xshape = true},
    {"flatten_contiguous_range", "flatten", "X", OP_MERGE_AXES, {TENSOR("X")}, decode_merge_axes, .has_xshape = true},
    UNARY("flatten2 flatten", NULL, OP_FLATTEN, decode_flatten),
    {"transpose2 transpose", "transpose", "X", OP_TRANSPOSE, {TENSOR("X")}, decode_transpose, .has_xshape = true},

    {"shape shape64", "shape64 shape", "Input", OP_SHAPE, {TENSOR("Input")}, decode_shape},
    {"size", "numel", "Input", OP_SIZE, {TENSOR("Input")}},
    {"fill_constant", "full_with_tensor", "ValueTensor ShapeTensor", OP_CONSTANT_OF_SHAPE,
     {INTS("ShapeTensor", "ShapeTensorList", "shape"), DERIVED}, decode_full},
    {NULL, "full", "", OP_CONSTANT_OF_SHAPE, {ATTRIBUTE("shape"), DERIVED}, decode_full},
    {"assign_value", "assign_value full_int_array", "", OP_CONSTANT, {{FORM_END}}, decode_values},
    {"fill_any_like fill_zeros_like", "full_like", "X ValueTensor", OP_CALL, {TENSOR("X")}, decode_full_like},
    {"fill_constant_batch_size_like", NULL, NULL, OP_CALL, {TENSOR("Input")}, decode_full_batch},
    {"range", "arange", "Start End Step", OP_CALL, {TENSOR("Start"), TENSOR("End"), TENSOR("Step")}, decode_range},
    {"one_hot_v2", "one_hot", "X depth_tensor", OP_ONE_HOT, {TENSOR("X"), DERIVED, DERIVED}, decode_one_hot},

    {"concat", "concat", "X AxisTensor", OP_CONCAT, {TENSORS("X")}, decode_axis},
    {"stack", "stack", "X", OP_STACK, {TENSORS("X")}, decode_axis, "Y"},
    {"split", "split", "X Sections AxisTensor", OP_SPLIT,
     {TENSOR("X"), INTS("Sections", "SectionsTensorList", "sections")}, decode_split, .output_list = "Out"},
    {NULL, "split_with_num", "X AxisTensor", OP_SPLIT, {TENSOR("X"), DERIVED}, decode_split, .output_list = "Out"},
    {"unstack", "unstack", "X", OP_CALL, {TENSOR("X")}, decode_unstack, "Y", .output_list = "Y"},
    {"unbind", "unbind", "X", OP_CALL, {TENSOR("X")}, decode_unstack, .output_list = "Out"},
    {"slice", "slice", "Input StartsTensor EndsTensor", OP_SLICE, {TENSOR("Input"), SLICE_BOUNDS}, decode_slice},
    {"strided_slice", "strided_slice", "Input StartsTensor EndsTensor StridesTensor", OP_SLICE,
     {TENSOR("Input"), SLICE_BOUNDS, INTS("StridesTensor", "StridesTensorList", "strides")}, decode_slice},
    {"set_value", "set_value_with_tensor", "Input ValueTensor StartsTensor EndsTensor StepsTensor", OP_SLICE_ASSIGN,
     {TENSOR("Input"), SLICE_BOUNDS, INTS("StepsTensor", "StepsTensorList", "steps"), OPTIONAL("ValueTensor")},
     decode_slice_assign},
    {NULL, "set_value", "Input StartsTensor EndsTensor StepsTensor", OP_SLICE_ASSIGN,
     {TENSOR("Input"), SLICE_BOUNDS, INTS("StepsTensor", NULL, NULL), DERIVED}, decode_slice_assign},
    {"expand_v2", "expand", "X Shape", OP_EXPAND, {TENSOR("X"), INTS("Shape", "expand_shapes_tensor", "shape")},
     decode_expand},
    {"expand_as_v2", "expand_as", "X Y", OP_CALL, {TENSOR("X"), TENSOR("Y")}, decode_expand_as},
    {"tile", "tile", "X RepeatTimes", OP_TILE,
     {TENSOR("X"), INTS("RepeatTimes", "repeat_times_tensor", "repeat_times")}, decode_tile},
    {"pad", "pad", "X pad_value", OP_PAD, {TENSOR("X"), DERIVED, DERIVED}, decode_pad},
    {"pad3d", "pad3d", "X Paddings", OP_PAD, {TENSOR("X"), DERIVED, DERIVED}, decode_pad},
    {"gather", "gather", "X Index Axis", OP_GATHER, {TENSOR("X"), TENSOR("Index")}, decode_gather},
    {"index_select", "index_select", "X Index", OP_GATHER, {TENSOR("X"), TENSOR("Index")}, decode_gather},
    {"lookup_table_v2", "embedding", "Ids W", OP_GATHER, {TENSOR("W"), TENSOR("Ids")}, decode_embedding},
    {"gather_nd", "gather_nd", "X Index", OP_GATHER_ND, {TENSOR("X"), TENSOR("Index")}},
    {"take_along_axis", "take_along_axis", "Input Index", OP_GATHER_ELEMENTS, {TENSOR("Input"), TENSOR("Index")},
     decode_axis, "Result"},
    {"tril_triu", "tril triu", "X", OP_TRILU, {TENSOR("X"), DERIVED}, decode_trilu},
    UNARY("flip", "flip", OP_CALL, decode_flip),
    UNARY("pixel_shuffle", "pixel_shuffle", OP_DEPTH_TO_SPACE, decode_pixel_shuffle),
    UNARY("shuffle_channel channel_shuffle", "shuffle_channel channel_shuffle", OP_CALL, decode_channel_shuffle),

    UNARY("cast", "cast", OP_CAST, decode_cast),
    SAME_UNARY("abs", OP_ABS),
    SAME_UNARY("sign", OP_SIGN),
    SAME_UNARY("floor", OP_FLOOR),
    SAME_UNARY("ceil", OP_CEIL),
    SAME_UNARY("reciprocal", OP_RECIPROCAL),
    SAME_UNARY("sqrt", OP_SQRT),
    SAME_UNARY("exp", OP_EXP),
    SAME_UNARY("log", OP_LOG),
    SAME_UNARY("erf", OP_ERF),
    SAME_UNARY("sin", OP_SIN),
    SAME_UNARY("cos", OP_COS),
    SAME_UNARY("tan", OP_TAN),
    SAME_UNARY("asin", OP_ASIN),
    SAME_UNARY("acos", OP_ACOS),
    SAME_UNARY("atan", OP_ATAN),
    SAME_UNARY("sinh", OP_SINH),
    SAME_UNARY("cosh", OP_COSH),
    SAME_UNARY("tanh", OP_TANH),
    SAME_UNARY("relu", OP_RELU),
    SAME_UNARY("sigmoid", OP_SIGMOID),
    SAME_UNARY("softsign", OP_SOFTSIGN),
    SAME_UNARY("logical_not", OP_NOT),
    UNARY("isnan_v2", "isnan", OP_IS_NAN, NULL),
    UNARY("gelu", "gelu", OP_GELU, decode_gelu),
    UNARY("mish", "mish", OP_MISH, decode_activation),
    UNARY("softplus", "softplus", OP_SOFTPLUS, decode_activation),
    UNARY("hard_swish", "hardswish", OP_HARD_SWISH, decode_activation),
    UNARY("hard_sigmoid", "hardsigmoid", OP_HARD_SIGMOID, decode_activation),
    UNARY("leaky_relu", "leaky_relu", OP_LEAKY_RELU, decode_activation),
    UNARY("thresholded_relu", "thresholded_relu", OP_THRESHOLDED_RELU, decode_activation),
    UNARY("elu", "elu", OP_ELU, decode_activation),
    UNARY("swish silu", "swish silu", OP_SWISH, decode_activation),
    UNARY("square", "square", OP_CALL, decode_square),
    UNARY("rsqrt", "rsqrt", OP_CALL, decode_rsqrt),
    {"scale", "scale", "X ScaleTensor", OP_SCALE, {TENSOR("X")}, decode_scale},
    UNARY("increment", "increment", OP_SCALE, decode_increment),
    {"clip", "clip", "X Min Max", OP_CLIP, {TENSOR("X"), DERIVED, DERIVED}, decode_clip},
    {"relu6", "relu6", "X", OP_CLIP, {TENSOR("X"), DERIVED, DERIVED}, decode_relu6},

    BINARY("elementwise_add", "add", OP_ADD),
    BINARY("elementwise_sub", "subtract", OP_SUB),
    BINARY("elementwise_mul", "multiply", OP_MUL),
    BINARY("elementwise_div", "divide", OP_DIV),
    BINARY("elementwise_floordiv", "floor_divide", OP_FLOOR_DIV),
    BINARY("elementwise_mod", "remainder", OP_MOD),
    BINARY("elementwise_pow", "elementwise_pow", OP_POW),
    BINARY("elementwise_min", "minimum", OP_MIN),
    BINARY("elementwise_max", "maximum", OP_MAX),
    BINARY("logical_and", "logical_and", OP_AND),
    BINARY("logical_or", "logical_or", OP_OR),
    BINARY("logical_xor", "logical_xor", OP_XOR),
    BINARY("equal", "equal", OP_EQUAL),
    BINARY("not_equal", "not_equal", OP_NOT_EQUAL),
    BINARY("less_than", "less_than", OP_LESS),
    BINARY("less_equal", "less_equal", OP_LESS_OR_EQUAL),
    BINARY("greater_than", "greater_than", OP_GREATER),
    BINARY("greater_equal", "greater_equal", OP_GREATER_OR_EQUAL),
    {"pow", "pow", "X", OP_POW, {TENSOR("X"), DERIVED}, decode_power},
    {"prelu", "prelu", "X Alpha", OP_PRELU, {TENSOR("X"), TENSOR("Alpha")}, decode_prelu},
    {"sum", "add_n", "X", OP_SUM, {TENSORS("X")}},
    {"where", "where", "Condition X Y", OP_WHERE, {TENSOR("Condition"), TENSOR("X"), TENSOR("Y")}},
    {NULL, "masked_fill", "Y Condition X", OP_WHERE, {TENSOR("Condition"), TENSOR("X"), TENSOR("Y")}},
    {"select_input", NULL, NULL, OP_CALL, {TENSOR("Mask"), TENSORS("X")}, decode_select},

    REDUCE("reduce_sum", "sum", "X dim", OP_REDUCE_SUM),
    REDUCE("reduce_mean mean", "mean", "X dim", OP_REDUCE_MEAN),
    REDUCE("reduce_max", "max", "X dim", OP_REDUCE_MAX),
    REDUCE("reduce_min", "min", "X dim", OP_REDUCE_MIN),
    REDUCE("reduce_prod", "prod", "X dim", OP_REDUCE_PROD),
    REDUCE("reduce_any", "any", "X", OP_REDUCE_MAX),
    REDUCE("reduce_all", "all", "X", OP_REDUCE_MIN),
    {"p_norm", "p_norm", "X", OP_REDUCE_L2, {TENSOR("X"), DERIVED}, decode_p_norm},
    {"arg_max", "argmax", "X axis", OP_ARG_MAX, {TENSOR("X")}, decode_arg},
    {"arg_min", "argmin", "X axis", OP_ARG_MIN, {TENSOR("X")}, decode_arg},
    {"top_k_v2", "topk", "X K", OP_TOP_K, {TENSOR("X"), DERIVED}, decode_top_k, "Out Indices"},
    {"cumsum", "cumsum", "X axis", OP_CUM_SUM, {TENSOR("X"), DERIVED}, decode_cumsum},
    UNARY("softmax", "softmax", OP_SOFTMAX, decode_softmax),
    UNARY("log_softmax", "log_softmax", OP_LOG_SOFTMAX, decode_softmax),

    {"batch_norm", "batch_norm", "X Mean Variance Scale Bias", OP_BATCH_NORM,
     {TENSOR("X"), TENSOR("Scale"), TENSOR("Bias"), TENSOR("Mean"), TENSOR("Variance")}, decode_norm, "Y"},
    {"layer_norm", "layer_norm", "X Scale Bias", OP_LAYER_NORM, {TENSOR("X"), OPTIONAL("Scale"), OPTIONAL("Bias")},
     decode_norm, "Y"},
    {"instance_norm", "instance_norm", "X Scale Bias", OP_INSTANCE_NORM, {TENSOR("X"), TENSOR("Scale"), TENSOR("Bias")},
     decode_norm, "Y"},
    {"group_norm", "group_norm", "X Scale Bias", OP_GROUP_NORM, {TENSOR("X"), TENSOR("Scale"), TENSOR("Bias")},
     decode_norm, "Y"},
    {"matmul_v2 matmul bmm", "matmul bmm", "X Y", OP_MATMUL, {TENSOR("X"), TENSOR("Y")}, decode_matmul},
    {"mul", "matmul_with_flatten", "X Y", OP_CALL, {TENSOR("X"), TENSOR("Y")}, decode_flat_product},
    {"fc", "fc", "Input W Bias", OP_CALL, {TENSOR("Input"), TENSOR("W"), OPTIONAL("Bias")}, decode_flat_product},
    {"conv2d depthwise_conv2d conv3d", "conv2d depthwise_conv2d conv3d", "Input Filter", OP_CONV,
     {TENSOR("Input"), TENSOR("Filter")}, decode_conv, "Output"},
    {"conv2d_transpose depthwise_conv2d_transpose", "conv2d_transpose depthwise_conv2d_transpose",
     "Input Filter output_size", OP_CONV_TRANSPOSE, {TENSOR("Input"), TENSOR("Filter")}, decode_conv, "Output"},
    {"pool2d pool3d", "pool2d pool3d", "X ksize", OP_AVERAGE_POOL, {TENSOR("X")}, decode_pool},
    UNARY("max_pool2d_with_index", "max_pool2d_with_index", OP_MAX_POOL, decode_pool),
    RESIZE("nearest_interp_v2", "nearest_interp"),
    RESIZE("bilinear_interp_v2", "bilinear_interp"),
    {"rnn", "rnn", "Input PreState WeightList SequenceLength DropoutStateIn", OP_CALL,
     {TENSOR("Input"), OPTIONAL("SequenceLength"), OPTIONAL("DropoutStateIn"), TENSORS("PreState"),
      TENSORS("WeightList")}, decode_recurrent, "Out State", "Out DropoutState State Reserve", "State"},
    {"viterbi_decode", "viterbi_decode", "Input Transition Length", OP_VITERBI,
     {TENSOR("Input"), TENSOR("Transition"), TENSOR("Length")}, decode_viterbi, "Scores Path"},
    {"multiclass_nms3", "multiclass_nms3", "BBoxes Scores RoisNum", OP_MULTICLASS_NMS,
     {TENSOR("BBoxes"), TENSOR("Scores")}, decode_nms, "Out Index NmsRoisNum"},

    VIEW_GRAD("reshape2_grad reshape_grad", "reshape_grad", "X Out@GRAD"),
    VIEW_GRAD("squeeze2_grad", "squeeze_grad", "X Out@GRAD axes"),
    VIEW_GRAD("unsqueeze2_grad", "unsqueeze_grad", "X Out@GRAD axes"),
    VIEW_GRAD("flatten_contiguous_range_grad flatten2_grad", "flatten_grad", "X Out@GRAD"),
    {"transpose2_grad", "transpose_grad", "Out@GRAD", OP_TRANSPOSE, {TENSOR("Out@GRAD")}, decode_transpose_grad,
     "X@GRAD"},
    UNARY_GRAD("relu_grad", "Out", OP_RELU),
    UNARY_GRAD("tanh_grad", "Out", OP_TANH),
    UNARY_GRAD("sigmoid_grad", "Out", OP_SIGMOID),
    UNARY_GRAD("exp_grad", "Out", OP_EXP),
    UNARY_GRAD("softmax_grad", "Out", OP_SOFTMAX),
    UNARY_GRAD("sin_grad", "X", OP_SIN),
    UNARY_GRAD("square_grad", "X", OP_POW),
    BINARY_GRAD("elementwise_add_grad", "add_grad", "X Y Out@GRAD", OP_ADD, decode_binary_grad),
    BINARY_GRAD("elementwise_sub_grad", "subtract_grad", "X Y Out@GRAD", OP_SUB, decode_binary_grad),
    BINARY_GRAD("elementwise_mul_grad", "multiply_grad", "X Y Out@GRAD", OP_MUL, decode_binary_grad),
    BINARY_GRAD("matmul_v2_grad", "matmul_grad", "X Y Out@GRAD", OP_MATMUL, decode_matmul_grad),
    REDUCE_GRAD("reduce_sum_grad", "sum_grad", OP_REDUCE_SUM),
    REDUCE_GRAD("reduce_mean_grad mean_grad", "mean_grad", OP_REDUCE_MEAN),
};
// clang-format on

NameMap signatures_index(Arena *arena, ProgramFormat format)
{
    NameMap index = {0};
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const char *types = signature_types(&signatures[i], format);
        const char *type;
        for (int j = 0; types && (type = name_at(arena, types, j)); j++)
            name_map_set(arena, &index, type, (void *)&signatures[i]);
    }
    return index;
}

const Signature *signature_of_kind(OpKind kind, ProgramFormat format)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (signatures[i].kind == kind && signature_types(&signatures[i], format))
            return &signatures[i];
    return NULL;
}
