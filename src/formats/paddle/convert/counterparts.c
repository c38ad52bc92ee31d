#include "formats/paddle/convert/counterparts.h"

#include <string.h>

// clang-format off
#define BOTH(types) {types, types}
#define RETYPED(legacy_type, legacy, pir_type, pir, usual) \
    {{legacy, pir}, {ATTRIBUTE_##legacy_type, ATTRIBUTE_##pir_type}, usual}
#define RENAMED(type, legacy, pir, usual) RETYPED(type, legacy, type, pir, usual)
#define SAME(type, name, usual) RENAMED(type, name, name, usual)
#define LEGACY(type, name, usual) RENAMED(type, name, NULL, usual)
#define PIR(type, name, usual) RENAMED(type, NULL, name, usual)
#define OPERAND(type, legacy, usual, ...) {{legacy}, {ATTRIBUTE_##type}, usual, __VA_ARGS__}
#define TENSOR(type, legacy, usual, slot) OPERAND(type, legacy, usual, slot, .may_be_tensor = true)
#define SIZES(type, legacy, slot) OPERAND(type, legacy, "", slot, .may_be_tensor = true, .holds_sizes = true)

#define CONVOLUTION(ones, zeros, layout) \
    SAME(INTS, "strides", ones), SAME(INTS, "paddings", zeros), SAME(STRING, "padding_algorithm", "EXPLICIT"), \
    SAME(INTS, "dilations", ones), SAME(INT, "groups", "1"), SAME(STRING, "data_format", layout)
#define POOLING(ones, zeros, layout) \
    SAME(INTS, "strides", ones), SAME(INTS, "paddings", zeros), SAME(BOOL, "ceil_mode", "0"), \
    SAME(BOOL, "exclusive", "1"), SAME(STRING, "data_format", layout), SAME(STRING, "pooling_type", "max"), \
    SAME(BOOL, "global_pooling", "0"), SAME(BOOL, "adaptive", "0"), SAME(STRING, "padding_algorithm", "EXPLICIT")
#define INTERPOLATION(method) \
    RENAMED(STRING, "data_layout", "data_format", "NCHW"), SAME(INT, "out_d", "-1"), SAME(INT, "out_h", "-1"), \
    SAME(INT, "out_w", "-1"), SAME(FLOATS, "scale", ""), SAME(STRING, "interp_method", method), \
    SAME(BOOL, "align_corners", "1"), SAME(INT, "align_mode", "1")
#define REDUCTION \
    RENAMED(BOOL, "keep_dim", "keepdim", "0"), LEGACY(DTYPE, "in_dtype", "-1"), LEGACY(DTYPE, "out_dtype", "-1")
#define REDUCED_AXES OPERAND(INTS, "dim", "", "dim")
#define BOUNDS TENSOR(INTS, "starts", "", "StartsTensor"), TENSOR(INTS, "ends", "", "EndsTensor")
#define ASSIGNMENT \
    OPERAND(LONGS, "starts", "", "StartsTensor"), OPERAND(LONGS, "ends", "", "EndsTensor"), \
    OPERAND(LONGS, "steps", "", "StepsTensor"), SAME(LONGS, "axes", ""), SAME(LONGS, "decrease_axes", ""), \
    SAME(LONGS, "none_axes", ""), LEGACY(DTYPE, "dtype", "5"), LEGACY(LONGS, "shape", "")
#define FILL SAME(DTYPE, "dtype", "5"), LEGACY(STRING, "str_value", ""), LEGACY(BOOL, "force_cpu", "0")
#define EPSILON SAME(FLOAT, "epsilon", "1e-5")
#define SPLIT_AXIS TENSOR(INT, "axis", "0", "AxisTensor")

/* PIR's types are those of its first version. */
static const Counterpart counterparts[] = {
    {BOTH("assign abs sign floor ceil reciprocal sqrt rsqrt square exp log erf sin cos tan asin acos atan sinh cosh "
          "tanh relu sigmoid softsign silu logical_not logical_and logical_or logical_xor where gather_nd bmm "
          "meshgrid")},
    {{"isnan_v2 size sum shape shape shape64", "isnan numel add_n shape shape64 shape64"}},
    {{"elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_floordiv elementwise_mod "
      "elementwise_pow elementwise_min elementwise_max",
      "add subtract multiply divide floor_divide remainder elementwise_pow minimum maximum"},
     {LEGACY(INT, "axis", "-1")}},
    {BOTH("equal not_equal less_than less_equal greater_than greater_equal"),
     {LEGACY(INT, "axis", "-1"), LEGACY(BOOL, "force_cpu", "0")}},
    {{"where", "masked_fill"}},

    {{"reshape2 reshape", "reshape"}, {SIZES(INTS, "shape", "Shape")}},
    {{"squeeze2 squeeze", "squeeze"}, {OPERAND(INTS, "axes", "", "axes")}},
    {{"unsqueeze2 unsqueeze", "unsqueeze"}, {TENSOR(INTS, "axes", "", "AxesTensor")}},
    {{"flatten_contiguous_range flatten2 flatten", "flatten"},
     {SAME(INT, "start_axis", "1"), SAME(INT, "stop_axis", "1")}},
    {{"transpose2 transpose", "transpose"}, {RENAMED(INTS, "axis", "perm", "")}},
    {BOTH("dropout"), {OPERAND(FLOAT, "dropout_prob", "0.5", "dropout_prob"), SAME(BOOL, "is_test", "0"),
     RENAMED(STRING, "dropout_implementation", "mode", "downgrade_in_infer"), SAME(INT, "seed", "0"),
     SAME(BOOL, "fix_seed", "0")}, "Out Mask"},

    {{"fill_constant", "full"}, {RETYPED(LONGS, "shape", SHAPE, "shape", ""),
     RETYPED(FLOAT, "value", DOUBLE, "value", "0"), FILL, PIR(PLACE, "place", "0")}},
    {{"fill_constant fill_constant_batch_size_like", "full_with_tensor"},
     {SIZES(LONGS, "shape", "ShapeTensor"), TENSOR(FLOAT, "value", "0", "ValueTensor"), FILL}},
    {{"fill_constant_batch_size_like", "full_batch_size_like"}, {SAME(INTS, "shape", ""),
     RETYPED(FLOAT, "value", DOUBLE, "value", "0"), FILL, SAME(INT, "input_dim_idx", "0"),
     SAME(INT, "output_dim_idx", "0")}},
    {{"fill_any_like fill_zeros_like", "full_like"},
     {OPERAND(FLOAT, "value", "0", "ValueTensor"), SAME(DTYPE, "dtype", "-1"), PIR(PLACE, "place", "0")}},
    {{"assign_value", "assign_value full_int_array"}, {SAME(INTS, "shape", ""), SAME(DTYPE, "dtype", "5")}},
    {{"range", "arange"}, {PIR(DTYPE, "dtype", "5"), PIR(PLACE, "place", "0")}},
    {{"one_hot_v2", "one_hot"}, {TENSOR(INT, "depth", "-1", "depth_tensor"), LEGACY(DTYPE, "dtype", "5"),
     LEGACY(BOOL, "allow_out_of_range", "0")}},

    {BOTH("concat"), {SPLIT_AXIS}},
    {BOTH("stack unbind"), {SAME(INT, "axis", "0")}},
    {BOTH("unstack"), {SAME(INT, "axis", "0"), SAME(INT, "num", "0")}},
    {BOTH("split"), {OPERAND(INTS, "sections", "", "Sections", .holds_sizes = true), SPLIT_AXIS,
     LEGACY(INT, "num", "0")}},
    {{"split", "split_with_num"}, {SAME(INT, "num", "0"), SPLIT_AXIS, LEGACY(INTS, "sections", "")}},
    {BOTH("slice"), {BOUNDS, RETYPED(INTS, "axes", LONGS, "axes", ""),
     RETYPED(INTS, "infer_flags", LONGS, "infer_flags", ""),
     RETYPED(INTS, "decrease_axis", LONGS, "decrease_axis", "")}},
    {BOTH("strided_slice"), {BOUNDS, TENSOR(INTS, "strides", "", "StridesTensor"), SAME(INTS, "axes", ""),
     LEGACY(INTS, "infer_flags", ""), LEGACY(INTS, "decrease_axis", "")}},
    {{"set_value", "set_value_with_tensor set_value"}, {ASSIGNMENT}},
    {{"expand_v2", "expand"}, {SIZES(INTS, "shape", "Shape")}},
    {{"expand_as_v2", "expand_as"}, {SAME(INTS, "target_shape", "")}},
    {BOTH("tile"), {SIZES(INTS, "repeat_times", "RepeatTimes")}},
    {BOTH("pad"), {SAME(INTS, "paddings", ""), OPERAND(FLOAT, "pad_value", "0", "pad_value")}},
    {BOTH("pad3d"), {SIZES(INTS, "paddings", "Paddings"), SAME(STRING, "mode", "constant"),
     RENAMED(FLOAT, "value", "pad_value", "0"), SAME(STRING, "data_format", "NCDHW")}},
    {BOTH("gather"), {TENSOR(INT, "axis", "0", "Axis")}},
    {BOTH("index_select"), {RENAMED(INT, "dim", "axis", "0")}},
    {BOTH("take_along_axis"), {RENAMED(INT, "Axis", "axis", "0")}},
    {{"lookup_table_v2", "embedding"}, {SAME(LONG, "padding_idx", "-1"), RENAMED(BOOL, "is_sparse", "sparse", "0")}},
    {{"tril_triu", "tril"}, {SAME(INT, "diagonal", "0"), LEGACY(BOOL, "lower", "1")}},
    {{"tril_triu", "triu"}, {SAME(INT, "diagonal", "0"), LEGACY(BOOL, "lower", "0")}},
    {BOTH("flip"), {SAME(INTS, "axis", "")}},
    {BOTH("roll"), {TENSOR(LONGS, "shifts", "", "ShiftsTensor"), SAME(LONGS, "axis", "")}},
    {BOTH("pixel_shuffle"), {SAME(INT, "upscale_factor", "1"), SAME(STRING, "data_format", "NCHW")}},
    {BOTH("channel_shuffle"), {SAME(INT, "groups", "1"), SAME(STRING, "data_format", "NCHW")}},
    {BOTH("shuffle_channel"), {SAME(INT, "group", "1")}},

    {BOTH("cast"), {RENAMED(DTYPE, "out_dtype", "dtype", "5"), LEGACY(DTYPE, "in_dtype", "5")}},
    {BOTH("scale"), {TENSOR(FLOAT, "scale", "1", "ScaleTensor"), SAME(FLOAT, "bias", "0"),
     SAME(BOOL, "bias_after_scale", "1")}},
    {BOTH("increment"), {RENAMED(FLOAT, "step", "value", "1")}},
    {BOTH("clip"), {TENSOR(FLOAT, "min", "-inf", "Min"), TENSOR(FLOAT, "max", "inf", "Max")}},
    {BOTH("pow"), {RENAMED(FLOAT, "factor", "y", "1")}},
    {BOTH("gelu"), {SAME(BOOL, "approximate", "0")}},
    {BOTH("mish"), {RENAMED(FLOAT, "threshold", "lambda", "20")}},
    {BOTH("softplus"), {SAME(FLOAT, "beta", "1"), SAME(FLOAT, "threshold", "20")}},
    {BOTH("swish"), {LEGACY(FLOAT, "beta", "1")}},
    {BOTH("relu6"), {LEGACY(FLOAT, "threshold", "6")}},
    {BOTH("elu"), {SAME(FLOAT, "alpha", "1")}},
    {BOTH("leaky_relu"), {RENAMED(FLOAT, "alpha", "negative_slope", "0.02")}},
    {BOTH("thresholded_relu"), {SAME(FLOAT, "threshold", "1"), PIR(FLOAT, "value", "0")}},
    {BOTH("prelu"), {SAME(STRING, "data_format", "NCHW"), SAME(STRING, "mode", "all")}},
    {{"hard_swish", "hardswish"},
     {LEGACY(FLOAT, "threshold", "6"), LEGACY(FLOAT, "scale", "6"), LEGACY(FLOAT, "offset", "3")}},
    {{"hard_sigmoid", "hardsigmoid"}, {SAME(FLOAT, "slope", "0.2"), SAME(FLOAT, "offset", "0.5")}},

    {{"reduce_sum", "sum"}, {REDUCED_AXES, REDUCTION, PIR(DTYPE, "dtype", "-1")}},
    {{"reduce_mean reduce_max reduce_min mean", "mean max min mean"}, {REDUCED_AXES, REDUCTION}},
    {{"reduce_prod", "prod"}, {REDUCED_AXES, REDUCTION, SAME(BOOL, "reduce_all", "0")}},
    {{"reduce_any reduce_all", "any all"}, {RETYPED(INTS, "dim", LONGS, "axis", ""), REDUCTION}},
    {BOTH("p_norm"), {SAME(FLOAT, "porder", "2"), SAME(INT, "axis", "-1"), SAME(FLOAT, "epsilon", "1e-12"),
     SAME(BOOL, "keepdim", "0"), SAME(BOOL, "asvector", "0")}},
    {{"arg_max arg_min", "argmax argmin"}, {OPERAND(LONG, "axis", "0", "axis"), SAME(BOOL, "keepdims", "0"),
     SAME(BOOL, "flatten", "0"), SAME(DTYPE, "dtype", "3")}},
    {{"top_k_v2", "topk"}, {TENSOR(INT, "k", "1", "K"), SAME(INT, "axis", "-1"), SAME(BOOL, "largest", "1"),
     SAME(BOOL, "sorted", "1")}},
    {BOTH("cumsum"), {OPERAND(INT, "axis", "-1", "axis"), SAME(BOOL, "flatten", "0"), SAME(BOOL, "exclusive", "0"),
     SAME(BOOL, "reverse", "0")}},
    {BOTH("softmax log_softmax"), {SAME(INT, "axis", "-1")}},

    {{"batch_norm", "batch_norm_ batch_norm"}, {SAME(BOOL, "is_test", "0"), SAME(FLOAT, "momentum", "0.9"), EPSILON,
     RENAMED(STRING, "data_layout", "data_format", "NCHW"), SAME(BOOL, "use_global_stats", "0"),
     SAME(BOOL, "trainable_statistics", "0")}, "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace"},
    {BOTH("layer_norm"), {EPSILON, SAME(INT, "begin_norm_axis", "1")}, "Y Mean Variance"},
    {BOTH("instance_norm"), {EPSILON}, "Y SavedMean SavedVariance"},
    {BOTH("group_norm"), {EPSILON, SAME(INT, "groups", "1"), RENAMED(STRING, "data_layout", "data_format", "NCHW")},
     "Y Mean Variance"},
    {{"matmul_v2", "matmul"},
     {RENAMED(BOOL, "trans_x", "transpose_x", "0"), RENAMED(BOOL, "trans_y", "transpose_y", "0")}},
    {BOTH("matmul"),
     {RENAMED(BOOL, "transpose_X", "transpose_x", "0"), RENAMED(BOOL, "transpose_Y", "transpose_y", "0")}},
    {{"mul", "matmul_with_flatten"}, {SAME(INT, "x_num_col_dims", "1"), SAME(INT, "y_num_col_dims", "1")}},
    {BOTH("fc"), {SAME(INT, "in_num_col_dims", "1"), SAME(STRING, "activation_type", ""),
     SAME(BOOL, "padding_weights", "0")}},
    {BOTH("conv2d depthwise_conv2d"), {CONVOLUTION("1 1", "0 0", "NCHW")}},
    {BOTH("conv3d"), {CONVOLUTION("1 1 1", "0 0 0", "NCDHW")}},
    {BOTH("conv2d_transpose depthwise_conv2d_transpose"), {CONVOLUTION("1 1", "0 0", "NCHW"),
     SAME(INTS, "output_padding", ""), OPERAND(INTS, "output_size", "", "output_size")}},
    {BOTH("pool2d"), {OPERAND(INTS, "ksize", "", "ksize"), POOLING("1 1", "0 0", "NCHW")}},
    {BOTH("pool3d"), {RENAMED(INTS, "ksize", "kernel_size", ""), POOLING("1 1 1", "0 0 0", "NCDHW")}},
    {BOTH("max_pool2d_with_index"), {RENAMED(INTS, "ksize", "kernel_size", ""), SAME(INTS, "strides", "1 1"),
     SAME(INTS, "paddings", "0 0"), SAME(BOOL, "global_pooling", "0"), SAME(BOOL, "adaptive", "0"),
     SAME(BOOL, "ceil_mode", "0")}, "Out Mask"},
    {{"nearest_interp_v2", "nearest_interp"}, {INTERPOLATION("nearest")}},
    {{"bilinear_interp_v2", "bilinear_interp"}, {INTERPOLATION("bilinear")}},
    {{"grid_sampler", "grid_sample"}, {SAME(STRING, "mode", "bilinear"), SAME(STRING, "padding_mode", "zeros"),
     SAME(BOOL, "align_corners", "1")}},
    {BOTH("rnn"), {SAME(FLOAT, "dropout_prob", "0"), SAME(BOOL, "is_bidirec", "0"), SAME(INT, "input_size", "10"),
     SAME(INT, "hidden_size", "100"), SAME(INT, "num_layers", "1"), SAME(STRING, "mode", "RNN_TANH"),
     SAME(INT, "seed", "0"), SAME(BOOL, "is_test", "0")}},
    {BOTH("viterbi_decode"), {SAME(BOOL, "include_bos_eos_tag", "1")}},

    {{"read_from_array lod_array_length", "array_read array_length"}},
    {{"tensor_array_to_tensor", "array_to_tensor"}, {SAME(INT, "axis", "0"), SAME(BOOL, "use_stack", "0")},
     "Out OutIndex"},

    {BOTH("deformable_conv"), {SAME(INTS, "strides", "1 1"), SAME(INTS, "paddings", "0 0"),
     SAME(INTS, "dilations", "1 1"), SAME(INT, "deformable_groups", "1"), SAME(INT, "groups", "1"),
     SAME(INT, "im2col_step", "64")}},
    {BOTH("multiclass_nms3"), {SAME(FLOAT, "score_threshold", "0"), SAME(INT, "nms_top_k", "-1"),
     SAME(INT, "keep_top_k", "-1"), SAME(FLOAT, "nms_threshold", "0.3"), SAME(BOOL, "normalized", "1"),
     SAME(FLOAT, "nms_eta", "1"), SAME(INT, "background_label", "0")}},
    {BOTH("yolo_box"), {SAME(INTS, "anchors", ""), SAME(INT, "class_num", "1"), SAME(FLOAT, "conf_thresh", "0.01"),
     SAME(INT, "downsample_ratio", "32"), SAME(BOOL, "clip_bbox", "1"), SAME(FLOAT, "scale_x_y", "1"),
     SAME(BOOL, "iou_aware", "0"), SAME(FLOAT, "iou_aware_factor", "0.5")}},
    {BOTH("prior_box"), {SAME(FLOATS, "min_sizes", ""), SAME(FLOATS, "max_sizes", ""),
     SAME(FLOATS, "aspect_ratios", ""), SAME(FLOATS, "variances", ""), SAME(BOOL, "flip", "1"),
     SAME(BOOL, "clip", "1"), SAME(FLOAT, "step_w", "0"), SAME(FLOAT, "step_h", "0"), SAME(FLOAT, "offset", "0.5"),
     SAME(BOOL, "min_max_aspect_ratios_order", "0")}},
    {BOTH("box_coder"), {SAME(STRING, "code_type", "encode_center_size"), SAME(BOOL, "box_normalized", "1"),
     SAME(INT, "axis", "0"), SAME(FLOATS, "variance", "")}},
};
// clang-format on

/* The name in |others| that goes with |type|, which is among |own|. */
static const char *paired_type(Arena *arena, const char *own, const char *others, const char *type)
{
    int index = 0;
    while (strchr(others, ' ') && strcmp(name_at(arena, own, index), type) != 0)
        index++;
    return name_at(arena, others, index);
}

const Counterpart *find_counterpart(Arena *arena, ProgramFormat from, const char *type, const char **other)
{
    for (const Counterpart *row = counterparts; row < counterparts + COUNT_OF(counterparts); row++) {
        if (!name_in(type, row->types[from]))
            continue;
        const char *found = paired_type(arena, row->types[from], row->types[!from], type);
        if (!*other || !strcmp(*other, found)) {
            *other = found;
            return row;
        }
    }
    return NULL;
}

const Setting *setting_of_operand(const Counterpart *counterpart, const char *operand)
{
    for (const Setting *setting = counterpart->settings; setting->usual; setting++)
        if (name_in(operand, setting->operand))
            return setting;
    return NULL;
}
