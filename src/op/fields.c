#include "op/fields.h"

static const char *const reshape_zeros[] = {"copies", "literal", "copies_unless_empty", NULL};
static const char *const pad_modes[] = {"constant", "reflect", "edge", "wrap", NULL};
static const char *const scatter_reductions[] = {"none", "add", "mul", "max", "min", NULL};
static const char *const auto_pads[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
static const char *const interpolations[] = {"nearest", "linear", "cubic", NULL};
static const char *const resize_coordinates[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
static const char *const nearest_modes[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
static const char *const aspect_policies[] = {"stretch", "not_larger", "not_smaller", NULL};
static const char *const grid_paddings[] = {"zeros", "border", "reflection", NULL};
static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are member names
#define TYPE_OF(member) \
    _Generic(((Op *)NULL)->member, bool: FIELD_BOOL, int64_t: FIELD_INT, float: FIELD_FLOAT, double: FIELD_DOUBLE, \
             IntList: FIELD_INTS, const char *: FIELD_STRING, DType: FIELD_DTYPE)
#define FIELD(params, name) {#name, TYPE_OF(params.name), offsetof(Op, params.name), NULL}
#define CHOICE(params, name, choices) {#name, FIELD_CHOICE, offsetof(Op, params.name), choices}
#define WINDOW(window) \
    FIELD(window, kernel), FIELD(window, strides), FIELD(window, dilations), FIELD(window, pads), \
    CHOICE(window, auto_pad, auto_pads)
#define PARAMS(params, ...) static const OpField params##_fields[] = {__VA_ARGS__, {NULL}}
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

/* A field that is missing here would make different operators equal. */
static const OpField none_fields[] = {{NULL}};
PARAMS(along, FIELD(along, axis));
PARAMS(reshape, CHOICE(reshape, zero, reshape_zeros));
PARAMS(squeeze, FIELD(squeeze, lenient));
PARAMS(unsqueeze, FIELD(unsqueeze, sequential));
PARAMS(merge_axes, FIELD(merge_axes, first), FIELD(merge_axes, last));
PARAMS(shape, FIELD(shape, start), FIELD(shape, end), FIELD(shape, dtype));
PARAMS(eye, FIELD(eye, k), FIELD(eye, dtype));
PARAMS(random, FIELD(random, normal), FIELD(random, first), FIELD(random, second), FIELD(random, dtype));
PARAMS(transpose, FIELD(transpose, perm));
PARAMS(split, FIELD(split, axis), FIELD(split, last_may_be_shorter));
PARAMS(slice, FIELD(slice, drop_axes));
PARAMS(expand, FIELD(expand, minus_one_keeps));
PARAMS(pad, CHOICE(pad, mode, pad_modes));
PARAMS(gather_nd, FIELD(gather_nd, batch_dims));
PARAMS(scatter, FIELD(scatter, axis), CHOICE(scatter, reduction, scatter_reductions));
PARAMS(blocks, FIELD(blocks, blocksize), FIELD(blocks, channels_first));
PARAMS(trilu, FIELD(trilu, upper));
PARAMS(reverse_sequence, FIELD(reverse_sequence, batch_axis), FIELD(reverse_sequence, time_axis));
PARAMS(cast, FIELD(cast, to));
PARAMS(activation, FIELD(activation, alpha), FIELD(activation, beta));
PARAMS(scale, FIELD(scale, factor), FIELD(scale, bias), FIELD(scale, bias_first));
PARAMS(is_inf, FIELD(is_inf, detect_negative), FIELD(is_inf, detect_positive));
PARAMS(broadcast, FIELD(broadcast, anchored), FIELD(broadcast, axis));
PARAMS(reduce, FIELD(reduce, keepdims), FIELD(reduce, noop_with_empty_axes));
PARAMS(arg, FIELD(arg, axis), FIELD(arg, keepdims), FIELD(arg, select_last_index));
PARAMS(top_k, FIELD(top_k, axis), FIELD(top_k, largest), FIELD(top_k, sorted));
PARAMS(cumulate, FIELD(cumulate, exclusive), FIELD(cumulate, reverse));
PARAMS(softmax, FIELD(softmax, axis), FIELD(softmax, spans_rest));
PARAMS(norm, FIELD(norm, axis), FIELD(norm, num_groups), FIELD(norm, p), FIELD(norm, epsilon),
       FIELD(norm, flat_weights));
PARAMS(lrn, FIELD(lrn, size), FIELD(lrn, alpha), FIELD(lrn, beta), FIELD(lrn, bias));
PARAMS(matmul, FIELD(matmul, transpose_a), FIELD(matmul, transpose_b), FIELD(matmul, alpha), FIELD(matmul, beta));
PARAMS(einsum, FIELD(einsum, equation));
PARAMS(conv, WINDOW(conv.window), FIELD(conv, group), FIELD(conv, output_padding), FIELD(conv, output_shape));
PARAMS(pool, WINDOW(pool.window), FIELD(pool, ceil_mode), FIELD(pool, count_include_pad),
       FIELD(pool, column_major_indices), FIELD(pool, keeps_overhang), FIELD(pool, p));
PARAMS(resize, CHOICE(resize, mode, interpolations), CHOICE(resize, coordinates, resize_coordinates),
       CHOICE(resize, nearest_mode, nearest_modes), CHOICE(resize, aspect, aspect_policies), FIELD(resize, axes),
       FIELD(resize, cubic_coeff_a), FIELD(resize, extrapolation_value), FIELD(resize, exclude_outside),
       FIELD(resize, antialias));
PARAMS(grid_sample, CHOICE(grid_sample, mode, interpolations), CHOICE(grid_sample, padding_mode, grid_paddings),
       FIELD(grid_sample, align_corners));
PARAMS(roi_align, FIELD(roi_align, output_height), FIELD(roi_align, output_width), FIELD(roi_align, sampling_ratio),
       FIELD(roi_align, spatial_scale), FIELD(roi_align, takes_max), FIELD(roi_align, half_pixel));
PARAMS(recurrent, FIELD(recurrent, hidden_size), CHOICE(recurrent, direction, directions),
       FIELD(recurrent, activations), FIELD(recurrent, clip), FIELD(recurrent, batch_first),
       FIELD(recurrent, linear_before_reset), FIELD(recurrent, input_forget));
PARAMS(attention, FIELD(attention, q_num_heads), FIELD(attention, kv_num_heads),
       FIELD(attention, qk_matmul_output_mode), FIELD(attention, scale), FIELD(attention, softcap),
       FIELD(attention, has_scale), FIELD(attention, is_causal));
PARAMS(rotary, FIELD(rotary, num_heads), FIELD(rotary, rotary_embedding_dim), FIELD(rotary, interleaved));
PARAMS(quantize, FIELD(quantize, axis), FIELD(quantize, block_size), FIELD(quantize, output_dtype));
PARAMS(optional_axis, FIELD(optional_axis, axis), FIELD(optional_axis, has_axis), FIELD(optional_axis, sorted));
PARAMS(suppression, FIELD(suppression, center_point_box));
PARAMS(multiclass_nms, FIELD(multiclass_nms, background_label), FIELD(multiclass_nms, nms_top_k),
       FIELD(multiclass_nms, keep_top_k), FIELD(multiclass_nms, score_threshold), FIELD(multiclass_nms, nms_threshold),
       FIELD(multiclass_nms, nms_eta), FIELD(multiclass_nms, normalized));
PARAMS(viterbi, FIELD(viterbi, has_boundary_tags));
PARAMS(scan, FIELD(scan, num_scan_inputs), FIELD(scan, input_axes), FIELD(scan, input_directions),
       FIELD(scan, output_axes), FIELD(scan, output_directions));
PARAMS(call, FIELD(call, may_inline));
PARAMS(sequence, FIELD(sequence, axis), FIELD(sequence, keepdims), FIELD(sequence, new_axis));

const OpField *op_fields(OpKind kind)
{
#define FIELDS_OF(kind, name, params, traits, sizing) params##_fields,
    static const OpField *const fields[OP_COUNT] = {OP_KINDS(FIELDS_OF)};
#undef FIELDS_OF
    return fields[kind];
}
