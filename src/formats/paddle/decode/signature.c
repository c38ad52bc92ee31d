#include "formats/paddle/decode/signature.h"

#include "formats/paddle/decode/decoder.h"

// clang-format off
#define TENSOR(name) {FORM_TENSOR, .slot = (name)}
#define OPTIONAL(name) {FORM_OPTIONAL, .slot = (name)}
#define TENSORS(name) {FORM_TENSORS, .slot = (name)}
#define INTS(...) {FORM_INTS, __VA_ARGS__}
#define DERIVED {FORM_DERIVED}

#define BOTH(names) .legacy = (names), .pir = (names)
#define X_ONLY .operands = {TENSOR("X")}
#define BINARY .operands = {TENSOR("X"), TENSOR("Y")}, .decode = decode_binary
#define REDUCED_AXES INTS(.slot = "dim", .attribute = "dim axis")
#define REDUCE .operands = {TENSOR("X"), REDUCED_AXES}, .decode = decode_reduce
#define RESIZE \
    .operands = {TENSOR("X"), DERIVED, DERIVED, INTS(.slot = "OutSize", .list = "SizeTensor", .list_wins = true)}, \
    .pir_inputs = "X OutSize SizeTensor Scale", .decode = decode_resize
#define SLICE_BOUNDS \
    INTS(.slot = "StartsTensor", .list = "StartsTensorList", .attribute = "starts"), \
    INTS(.slot = "EndsTensor", .list = "EndsTensorList", .attribute = "ends"), INTS(.attribute = "axes")
#define VIEW_GRAD .operands = {TENSOR("Out@GRAD"), DERIVED}, .outputs = "X@GRAD", .decode = decode_view_grad
#define UNARY_GRAD(forward) \
    .operands = {TENSOR(forward), TENSOR("Out@GRAD")}, .outputs = "X@GRAD", .decode = decode_unary_grad
#define BINARY_GRAD \
    .operands = {TENSOR("X"), TENSOR("Y"), TENSOR("Out@GRAD"), OPTIONAL("Out")}, .outputs = "X@GRAD Y@GRAD", \
    .pir_inputs = "X Y Out@GRAD"
#define REDUCE_GRAD \
    .operands = {TENSOR("X"), REDUCED_AXES, TENSOR("Out@GRAD")}, .outputs = "X@GRAD", \
    .pir_inputs = "X Out@GRAD dim", .decode = decode_reduce_grad

/* For each kind, the row that new nodes are written with comes first. */
static const Signature signatures[] = {
    {OP_IDENTITY, BOTH("assign"), X_ONLY},
    {OP_IDENTITY, BOTH("dropout"), X_ONLY, .pir_inputs = "X Seed dropout_prob", .decode = decode_dropout},
    {OP_RESHAPE, .legacy = "reshape2 reshape", .pir = "reshape", .operands = {TENSOR("X"),
     INTS(.slot = "Shape", .list = "ShapeTensor", .attribute = "shape", .list_wins = true)}, .has_xshape = true,
     .decode = decode_reshape},
    {OP_RESHAPE, BOTH("view_shape"), .operands = {TENSOR("input"), INTS(.attribute = "dims")}, .outputs = "out",
     .decode = decode_view_shape},
    {OP_SQUEEZE, .legacy = "squeeze2 squeeze", .pir = "squeeze", .operands = {TENSOR("X"),
     INTS(.slot = "axes", .attribute = "axes")}, .has_xshape = true, .decode = decode_squeeze},
    {OP_UNSQUEEZE, .legacy = "unsqueeze2 unsqueeze", .pir = "unsqueeze", .operands = {TENSOR("X"),
     INTS(.slot = "AxesTensor", .list = "AxesTensorList", .attribute = "axes")}, .has_xshape = true,
     .decode = decode_unsqueeze},
    {OP_MERGE_AXES, .legacy = "flatten_contiguous_range", .pir = "flatten", X_ONLY, .has_xshape = true,
     .decode = decode_merge_axes},
    {OP_FLATTEN, .legacy = "flatten2 flatten", X_ONLY, .decode = decode_flatten},
    {OP_TRANSPOSE, .legacy = "transpose2 transpose", .pir = "transpose", X_ONLY, .has_xshape = true,
     .decode = decode_transpose},

    {OP_SHAPE, .legacy = "shape shape64", .pir = "shape64 shape", .operands = {TENSOR("Input")},
     .decode = decode_shape},
    {OP_SIZE, .legacy = "size", .pir = "numel", .operands = {TENSOR("Input")}},
    {OP_CONSTANT_OF_SHAPE, .legacy = "fill_constant", .pir = "full_with_tensor",
     .operands = {INTS(.slot = "ShapeTensor", .list = "ShapeTensorList", .attribute = "shape"), DERIVED},
     .pir_inputs = "ValueTensor ShapeTensor", .decode = decode_full},
    {OP_CONSTANT_OF_SHAPE, .pir = "full", .operands = {INTS(.attribute = "shape"), DERIVED}, .decode = decode_full},
    {OP_CONSTANT, .legacy = "assign_value", .pir = "assign_value full_int_array", .decode = decode_values},
    {OP_CALL, .legacy = "fill_any_like fill_zeros_like", .pir = "full_like", X_ONLY, .pir_inputs = "X ValueTensor",
     .decode = decode_full_like},
    {OP_CALL, .legacy = "fill_constant_batch_size_like", .pir = "full_batch_size_like", .operands = {TENSOR("Input")},
     .decode = decode_full_batch},
    {OP_CALL, .legacy = "range", .pir = "arange", .operands = {TENSOR("Start"), TENSOR("End"), TENSOR("Step")},
     .decode = decode_range},
    {OP_ONE_HOT, .legacy = "one_hot_v2", .pir = "one_hot", .operands = {TENSOR("X"), DERIVED, DERIVED},
     .pir_inputs = "X depth_tensor", .decode = decode_one_hot},

    {OP_CONCAT, BOTH("concat"), .operands = {TENSORS("X")}, .pir_inputs = "X AxisTensor", .decode = decode_axis},
    {OP_STACK, BOTH("stack"), .operands = {TENSORS("X")}, .outputs = "Y", .decode = decode_axis},
    {OP_SPLIT, BOTH("split"), .operands = {TENSOR("X"),
     INTS(.slot = "Sections", .list = "SectionsTensorList", .attribute = "sections")}, .output_list = "Out",
     .pir_inputs = "X Sections AxisTensor", .decode = decode_split},
    {OP_SPLIT, .pir = "split_with_num", .operands = {TENSOR("X"), DERIVED}, .output_list = "Out",
     .pir_inputs = "X AxisTensor", .decode = decode_split},
    {.expansion = "Unstack", BOTH("unstack"), X_ONLY, .outputs = "Y", .output_list = "Y"},
    {.expansion = "Unstack", BOTH("unbind"), X_ONLY, .output_list = "Out"},
    {OP_SLICE, BOTH("slice"), .operands = {TENSOR("Input"), SLICE_BOUNDS}, .decode = decode_slice},
    {OP_SLICE, BOTH("strided_slice"), .operands = {TENSOR("Input"), SLICE_BOUNDS,
     INTS(.slot = "StridesTensor", .list = "StridesTensorList", .attribute = "strides")}, .decode = decode_slice},
    {OP_SLICE_ASSIGN, .legacy = "set_value", .pir = "set_value_with_tensor", .operands = {TENSOR("Input"),
     SLICE_BOUNDS, INTS(.slot = "StepsTensor", .list = "StepsTensorList", .attribute = "steps"),
     OPTIONAL("ValueTensor")}, .pir_inputs = "Input ValueTensor StartsTensor EndsTensor StepsTensor",
     .decode = decode_slice_assign},
    {OP_SLICE_ASSIGN, .pir = "set_value", .operands = {TENSOR("Input"), SLICE_BOUNDS, INTS(.slot = "StepsTensor"),
     DERIVED}, .decode = decode_slice_assign},
    {OP_EXPAND, .legacy = "expand_v2", .pir = "expand", .operands = {TENSOR("X"),
     INTS(.slot = "Shape", .list = "expand_shapes_tensor", .attribute = "shape")}, .decode = decode_expand},
    {.expansion = "ExpandAs", .legacy = "expand_as_v2", .pir = "expand_as", .operands = {TENSOR("X"), TENSOR("Y")}},
    {.expansion = "TileAnyRank", BOTH("tile"), .operands = {TENSOR("X"),
     INTS(.slot = "RepeatTimes", .list = "repeat_times_tensor", .attribute = "repeat_times")}},
    {OP_PAD, BOTH("pad"), .operands = {TENSOR("X"), DERIVED, DERIVED}, .pir_inputs = "X pad_value",
     .decode = decode_pad},
    {OP_PAD, BOTH("pad3d"), .operands = {TENSOR("X"), DERIVED, DERIVED}, .pir_inputs = "X Paddings",
     .decode = decode_pad},
    {OP_GATHER, BOTH("gather"), .operands = {TENSOR("X"), TENSOR("Index")}, .pir_inputs = "X Index Axis",
     .decode = decode_gather},
    {OP_GATHER, BOTH("index_select"), .operands = {TENSOR("X"), TENSOR("Index")}, .decode = decode_gather},
    {OP_GATHER, .legacy = "lookup_table_v2", .pir = "embedding", .operands = {TENSOR("W"), TENSOR("Ids")},
     .pir_inputs = "Ids W", .decode = decode_embedding},
    {OP_GATHER_ND, BOTH("gather_nd"), .operands = {TENSOR("X"), TENSOR("Index")}},
    {OP_GATHER_ELEMENTS, BOTH("take_along_axis"), .operands = {TENSOR("Input"), TENSOR("Index")}, .outputs = "Result",
     .decode = decode_axis},
    {OP_TRILU, .legacy = "tril_triu", .pir = "tril triu", .operands = {TENSOR("X"), DERIVED}, .decode = decode_trilu},
    {.expansion = "Flip", BOTH("flip"), X_ONLY},
    {.expansion = "Roll", BOTH("roll"), .operands = {TENSOR("X"), INTS(.slot = "ShiftsTensor", .attribute = "shifts")}},
    {.expansion = "Meshgrid", BOTH("meshgrid"), .operands = {TENSORS("X")}, .output_list = "Out"},
    {OP_DEPTH_TO_SPACE, BOTH("pixel_shuffle"), X_ONLY, .decode = decode_pixel_shuffle},
    {.expansion = "ChannelShuffle", BOTH("shuffle_channel channel_shuffle"), X_ONLY, .decode = decode_channels_first},

    {OP_CAST, BOTH("cast"), X_ONLY, .decode = decode_cast},
    {OP_ABS, BOTH("abs"), X_ONLY},
    {OP_SIGN, BOTH("sign"), X_ONLY},
    {OP_FLOOR, BOTH("floor"), X_ONLY},
    {OP_CEIL, BOTH("ceil"), X_ONLY},
    {OP_RECIPROCAL, BOTH("reciprocal"), X_ONLY},
    {OP_SQRT, BOTH("sqrt"), X_ONLY},
    {OP_EXP, BOTH("exp"), X_ONLY},
    {OP_LOG, BOTH("log"), X_ONLY},
    {OP_ERF, BOTH("erf"), X_ONLY},
    {OP_SIN, BOTH("sin"), X_ONLY},
    {OP_COS, BOTH("cos"), X_ONLY},
    {OP_TAN, BOTH("tan"), X_ONLY},
    {OP_ASIN, BOTH("asin"), X_ONLY},
    {OP_ACOS, BOTH("acos"), X_ONLY},
    {OP_ATAN, BOTH("atan"), X_ONLY},
    {OP_SINH, BOTH("sinh"), X_ONLY},
    {OP_COSH, BOTH("cosh"), X_ONLY},
    {OP_TANH, BOTH("tanh"), X_ONLY},
    {OP_RELU, BOTH("relu"), X_ONLY},
    {OP_SIGMOID, BOTH("sigmoid"), X_ONLY},
    {OP_SOFTSIGN, BOTH("softsign"), X_ONLY},
    {OP_NOT, BOTH("logical_not"), X_ONLY},
    {OP_IS_NAN, .legacy = "isnan_v2", .pir = "isnan", X_ONLY},
    {OP_GELU, BOTH("gelu"), X_ONLY, .decode = decode_gelu},
    {OP_MISH, BOTH("mish"), X_ONLY, .decode = decode_activation},
    {OP_SOFTPLUS, BOTH("softplus"), X_ONLY, .decode = decode_activation},
    {OP_HARD_SWISH, .legacy = "hard_swish", .pir = "hardswish", X_ONLY, .decode = decode_activation},
    {OP_HARD_SIGMOID, .legacy = "hard_sigmoid", .pir = "hardsigmoid", X_ONLY, .decode = decode_activation},
    {OP_LEAKY_RELU, BOTH("leaky_relu"), X_ONLY, .decode = decode_activation},
    {OP_THRESHOLDED_RELU, BOTH("thresholded_relu"), X_ONLY, .decode = decode_activation},
    {OP_ELU, BOTH("elu"), X_ONLY, .decode = decode_activation},
    {OP_SWISH, BOTH("swish silu"), X_ONLY, .decode = decode_activation},
    {.expansion = "Square", BOTH("square"), X_ONLY},
    {.expansion = "Rsqrt", BOTH("rsqrt"), X_ONLY, .decode = decode_same_type},
    {OP_SCALE, BOTH("scale"), X_ONLY, .pir_inputs = "X ScaleTensor", .decode = decode_scale},
    {OP_SCALE, BOTH("increment"), X_ONLY, .decode = decode_increment},
    {OP_CLIP, BOTH("clip"), .operands = {TENSOR("X"), DERIVED, DERIVED}, .pir_inputs = "X Min Max",
     .decode = decode_clip},
    {OP_CLIP, BOTH("relu6"), .operands = {TENSOR("X"), DERIVED, DERIVED}, .decode = decode_relu6},

    {OP_ADD, .legacy = "elementwise_add", .pir = "add", BINARY},
    {OP_SUB, .legacy = "elementwise_sub", .pir = "subtract", BINARY},
    {OP_MUL, .legacy = "elementwise_mul", .pir = "multiply", BINARY},
    {OP_DIV, .legacy = "elementwise_div", .pir = "divide", BINARY},
    {OP_FLOOR_DIV, .legacy = "elementwise_floordiv", .pir = "floor_divide", BINARY},
    {OP_MOD, .legacy = "elementwise_mod", .pir = "remainder", BINARY},
    {OP_POW, BOTH("elementwise_pow"), BINARY},
    {OP_MIN, .legacy = "elementwise_min", .pir = "minimum", BINARY},
    {OP_MAX, .legacy = "elementwise_max", .pir = "maximum", BINARY},
    {OP_AND, BOTH("logical_and"), BINARY},
    {OP_OR, BOTH("logical_or"), BINARY},
    {OP_XOR, BOTH("logical_xor"), BINARY},
    {OP_EQUAL, BOTH("equal"), BINARY},
    {OP_NOT_EQUAL, BOTH("not_equal"), BINARY},
    {OP_LESS, BOTH("less_than"), BINARY},
    {OP_LESS_OR_EQUAL, BOTH("less_equal"), BINARY},
    {OP_GREATER, BOTH("greater_than"), BINARY},
    {OP_GREATER_OR_EQUAL, BOTH("greater_equal"), BINARY},
    {OP_POW, BOTH("pow"), .operands = {TENSOR("X"), DERIVED}, .decode = decode_power},
    {OP_PRELU, BOTH("prelu"), .operands = {TENSOR("X"), TENSOR("Alpha")}, .decode = decode_prelu},
    {OP_SUM, .legacy = "sum", .pir = "add_n", .operands = {TENSORS("X")}},
    {OP_WHERE, BOTH("where"), .operands = {TENSOR("Condition"), TENSOR("X"), TENSOR("Y")}},
    {OP_WHERE, .pir = "masked_fill", .operands = {TENSOR("Condition"), TENSOR("X"), TENSOR("Y")},
     .pir_inputs = "Y Condition X"},
    {.expansion = "SelectOfTwo", .legacy = "select_input", .operands = {TENSOR("Mask"), TENSORS("X")}},

    {OP_REDUCE_SUM, .legacy = "reduce_sum", .pir = "sum", REDUCE},
    {OP_REDUCE_MEAN, .legacy = "reduce_mean mean", .pir = "mean", REDUCE},
    {OP_REDUCE_MAX, .legacy = "reduce_max", .pir = "max", REDUCE},
    {OP_REDUCE_MIN, .legacy = "reduce_min", .pir = "min", REDUCE},
    {OP_REDUCE_PROD, .legacy = "reduce_prod", .pir = "prod", REDUCE},
    {OP_REDUCE_MAX, .legacy = "reduce_any", .pir = "any", REDUCE, .pir_inputs = "X"},
    {OP_REDUCE_MIN, .legacy = "reduce_all", .pir = "all", REDUCE, .pir_inputs = "X"},
    {OP_REDUCE_L2, BOTH("p_norm"), .operands = {TENSOR("X"), DERIVED}, .decode = decode_p_norm},
    {OP_ARG_MAX, .legacy = "arg_max", .pir = "argmax", X_ONLY, .pir_inputs = "X axis", .decode = decode_arg},
    {OP_ARG_MIN, .legacy = "arg_min", .pir = "argmin", X_ONLY, .pir_inputs = "X axis", .decode = decode_arg},
    {OP_TOP_K, .legacy = "top_k_v2", .pir = "topk", .operands = {TENSOR("X"), DERIVED}, .outputs = "Out Indices",
     .pir_inputs = "X K", .decode = decode_top_k},
    {OP_CUM_SUM, BOTH("cumsum"), .operands = {TENSOR("X"), DERIVED}, .pir_inputs = "X axis", .decode = decode_cumsum},
    {OP_SOFTMAX, BOTH("softmax"), X_ONLY, .decode = decode_softmax},
    {OP_LOG_SOFTMAX, BOTH("log_softmax"), X_ONLY, .decode = decode_softmax},

    {OP_BATCH_NORM, BOTH("batch_norm"), .operands = {TENSOR("X"), TENSOR("Scale"), TENSOR("Bias"), TENSOR("Mean"),
     TENSOR("Variance")}, .outputs = "Y", .pir_inputs = "X Mean Variance Scale Bias", .decode = decode_norm},
    {OP_LAYER_NORM, BOTH("layer_norm"), .operands = {TENSOR("X"), OPTIONAL("Scale"), OPTIONAL("Bias")}, .outputs = "Y",
     .decode = decode_norm},
    {OP_INSTANCE_NORM, BOTH("instance_norm"), .operands = {TENSOR("X"), TENSOR("Scale"), TENSOR("Bias")},
     .outputs = "Y", .decode = decode_norm},
    {OP_GROUP_NORM, BOTH("group_norm"), .operands = {TENSOR("X"), TENSOR("Scale"), TENSOR("Bias")}, .outputs = "Y",
     .decode = decode_norm},
    {OP_MATMUL, .legacy = "matmul_v2 matmul bmm", .pir = "matmul bmm", .operands = {TENSOR("X"), TENSOR("Y")},
     .decode = decode_matmul},
    {.expansion = "FlatProduct", .legacy = "mul", .pir = "matmul_with_flatten", .operands = {TENSOR("X"), TENSOR("Y")}},
    {.expansion = "FlatProduct", BOTH("fc"), .operands = {TENSOR("Input"), TENSOR("W"), OPTIONAL("Bias")}},
    {OP_CONV, BOTH("conv2d depthwise_conv2d conv3d"), .operands = {TENSOR("Input"), TENSOR("Filter")},
     .outputs = "Output", .decode = decode_conv},
    {OP_CONV_TRANSPOSE, BOTH("conv2d_transpose depthwise_conv2d_transpose"), .operands = {TENSOR("Input"),
     TENSOR("Filter")}, .outputs = "Output", .pir_inputs = "Input Filter output_size", .decode = decode_conv},
    {OP_DEFORM_CONV, .legacy = "deformable_conv deformable_conv_v1", .pir = "deformable_conv", .operands = {
     TENSOR("Input"), TENSOR("Filter"), TENSOR("Offset"), DERIVED, OPTIONAL("Mask")}, .outputs = "Output",
     .pir_inputs = "Input Offset Filter Mask", .decode = decode_deform_conv},
    {OP_AVERAGE_POOL, BOTH("pool2d pool3d"), X_ONLY, .pir_inputs = "X ksize", .decode = decode_pool},
    {OP_MAX_POOL, BOTH("max_pool2d_with_index"), X_ONLY, .decode = decode_pool},
    {OP_RESIZE, .legacy = "nearest_interp_v2", .pir = "nearest_interp", RESIZE},
    {OP_RESIZE, .legacy = "bilinear_interp_v2", .pir = "bilinear_interp", RESIZE},
    {OP_GRID_SAMPLE, .legacy = "grid_sampler", .pir = "grid_sample", .operands = {TENSOR("X"), TENSOR("Grid")},
     .outputs = "Output", .decode = decode_grid_sample},
    {OP_CALL, BOTH("rnn"), .operands = {TENSOR("Input"), OPTIONAL("SequenceLength"), OPTIONAL("DropoutStateIn"),
     TENSORS("PreState"), TENSORS("WeightList")}, .outputs = "Out State",
     .pir_outputs = "Out DropoutState State Reserve", .output_list = "State",
     .pir_inputs = "Input PreState WeightList SequenceLength DropoutStateIn", .decode = decode_recurrent},
    {OP_VITERBI, BOTH("viterbi_decode"), .operands = {TENSOR("Input"), TENSOR("Transition"), TENSOR("Length")},
     .outputs = "Scores Path", .decode = decode_viterbi},
    {OP_MULTICLASS_NMS, BOTH("multiclass_nms3"), .operands = {TENSOR("BBoxes"), TENSOR("Scores")},
     .outputs = "Out Index NmsRoisNum", .pir_inputs = "BBoxes Scores RoisNum", .decode = decode_nms},
    {.expansion = "YoloBox", BOTH("yolo_box"), .operands = {TENSOR("X"), TENSOR("ImgSize")}, .outputs = "Boxes Scores"},
    {.expansion = "PriorBox", BOTH("prior_box"), .operands = {TENSOR("Input"), TENSOR("Image")},
     .outputs = "Boxes Variances", .decode = decode_same_type},
    {.expansion = "BoxCoder", BOTH("box_coder"), .operands = {TENSOR("PriorBox"), OPTIONAL("PriorBoxVar"),
     TENSOR("TargetBox")}, .outputs = "OutputBox"},

    /* A write gets its slot "Array" from lift/arrays.c. */
    {OP_SEQUENCE_EMPTY, .pir = "create_array", .decode = decode_new_array},
    {.expansion = "ArrayWrite", .legacy = "write_to_array", .operands = {TENSOR("Array"), TENSOR("I"), TENSOR("X")},
     .decode = decode_array_write},
    {.expansion = "ArrayWrite", .pir = "array_write", .operands = {TENSOR("Array"), TENSOR("I"), TENSOR("X")},
     .outputs = "Array", .pir_inputs = "Array X I", .pir_outputs = "Out Array", .decode = decode_array_write},
    {.expansion = "ArrayRead", .legacy = "read_from_array", .pir = "array_read", .operands = {TENSOR("X"), TENSOR("I")},
     .decode = decode_same_type},
    {.expansion = "ArrayLength", .legacy = "lod_array_length", .pir = "array_length", X_ONLY},
    {.expansion = "ArrayJoin", .legacy = "tensor_array_to_tensor", .pir = "array_to_tensor", X_ONLY,
     .decode = decode_same_type},

    {OP_RESHAPE, .legacy = "reshape2_grad reshape_grad", .pir = "reshape_grad", VIEW_GRAD, .pir_inputs = "X Out@GRAD"},
    {OP_RESHAPE, .legacy = "squeeze2_grad", .pir = "squeeze_grad", VIEW_GRAD, .pir_inputs = "X Out@GRAD axes"},
    {OP_RESHAPE, .legacy = "unsqueeze2_grad", .pir = "unsqueeze_grad", VIEW_GRAD, .pir_inputs = "X Out@GRAD axes"},
    {OP_RESHAPE, .legacy = "flatten_contiguous_range_grad flatten2_grad", .pir = "flatten_grad", VIEW_GRAD,
     .pir_inputs = "X Out@GRAD"},
    {OP_TRANSPOSE, .legacy = "transpose2_grad", .pir = "transpose_grad", .operands = {TENSOR("Out@GRAD")},
     .outputs = "X@GRAD", .decode = decode_transpose_grad},
    {OP_RELU, BOTH("relu_grad"), UNARY_GRAD("Out")},
    {OP_TANH, BOTH("tanh_grad"), UNARY_GRAD("Out")},
    {OP_SIGMOID, BOTH("sigmoid_grad"), UNARY_GRAD("Out")},
    {OP_EXP, BOTH("exp_grad"), UNARY_GRAD("Out")},
    {OP_SOFTMAX, BOTH("softmax_grad"), UNARY_GRAD("Out")},
    {OP_SIN, BOTH("sin_grad"), UNARY_GRAD("X")},
    {OP_POW, BOTH("square_grad"), UNARY_GRAD("X")},
    {OP_ADD, .legacy = "elementwise_add_grad", .pir = "add_grad", BINARY_GRAD, .decode = decode_binary_grad},
    {OP_SUB, .legacy = "elementwise_sub_grad", .pir = "subtract_grad", BINARY_GRAD, .decode = decode_binary_grad},
    {OP_MUL, .legacy = "elementwise_mul_grad", .pir = "multiply_grad", BINARY_GRAD, .decode = decode_binary_grad},
    {OP_MATMUL, .legacy = "matmul_v2_grad", .pir = "matmul_grad", BINARY_GRAD, .decode = decode_matmul_grad},
    {OP_REDUCE_SUM, .legacy = "reduce_sum_grad", .pir = "sum_grad", REDUCE_GRAD},
    {OP_REDUCE_MEAN, .legacy = "reduce_mean_grad mean_grad", .pir = "mean_grad", REDUCE_GRAD},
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

const char *signature_pir_input(Arena *arena, const Signature *signature, int index)
{
    if (signature->pir_inputs)
        return name_at(arena, signature->pir_inputs, index);
    for (const OperandSlots *operand = signature->operands; operand->form != FORM_END; operand++)
        if (operand->slot && index-- == 0)
            return operand->slot;
    return NULL;
}

const char *signature_pir_output(Arena *arena, const Signature *signature, int index)
{
    return name_at(arena, signature->pir_outputs ? signature->pir_outputs : signature_outputs(signature), index);
}
