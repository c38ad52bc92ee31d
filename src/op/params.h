/* Typed parameters of the operators. Fields mean what the ONNX attributes of those names mean; the comments cover
 * the rest. A decoder fills in every default, except that an empty list stands for one that depends on the rank.
 * Axes may be negative. Each field is also listed in fields.c. */
#ifndef REFOLD_OP_PARAMS_H
#define REFOLD_OP_PARAMS_H

#include <stdbool.h>
#include <stdint.h>

#include "tensor/dtype.h"

typedef struct IntList {
    const int64_t *items;
    int count;
} IntList;

typedef struct AlongParams {
    int64_t axis;
} AlongParams;

/* What a 0 in a Reshape's target means. */
typedef enum ReshapeZero {
    ZERO_COPIES,              /* the input's dim at that index */
    ZERO_IS_LITERAL,          /* allowzero */
    ZERO_COPIES_UNLESS_EMPTY, /* literal when the input has no elements */
} ReshapeZero;

typedef struct ReshapeParams {
    ReshapeZero zero;
} ReshapeParams;

/* Without axes every dim of 1 goes. A lenient squeeze keeps a listed axis that is not 1, allows repeats, and reads an
 * empty list as none. Runtimes disagree about a strict one with an empty list. */
typedef struct SqueezeParams {
    bool lenient;
} SqueezeParams;

typedef struct UnsqueezeParams {
    bool sequential; /* axes apply one at a time, each counted in the rank so far */
} UnsqueezeParams;

typedef struct MergeAxesParams {
    int64_t first, last;
} MergeAxesParams;

typedef struct ShapeParams {
    int64_t start, end; /* INT64_MAX for no end */
    DType dtype;
} ShapeParams;

typedef struct EyeParams {
    int64_t k;
    DType dtype; /* unknown: the input's */
} EyeParams;

typedef struct RandomParams {
    bool normal;
    float first, second; /* mean and scale, or low and high */
    DType dtype;         /* unknown: the input's */
} RandomParams;

typedef struct TransposeParams {
    IntList perm; /* never negative; empty reverses the axes */
} TransposeParams;

/* One part for each output. Without sizes the parts are equal. One of the sizes may be -1, for what is left. */
typedef struct SplitParams {
    int64_t axis;
    bool last_may_be_shorter;
} SplitParams;

typedef struct SliceParams {
    IntList drop_axes; /* axes of length 1 that the part loses */
} SliceParams;

typedef struct ExpandParams {
    bool minus_one_keeps; /* -1 in the shape keeps the input's dim */
} ExpandParams;

typedef enum PadMode {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP
} PadMode;

typedef struct PadParams {
    PadMode mode;
} PadParams;

typedef struct GatherNdParams {
    int64_t batch_dims;
} GatherNdParams;

typedef enum ScatterReduction {
    SCATTER_REPLACE,
    SCATTER_ADD,
    SCATTER_MUL,
    SCATTER_MAX,
    SCATTER_MIN
} ScatterReduction;

typedef struct ScatterParams {
    int64_t axis;
    ScatterReduction reduction;
} ScatterParams;

typedef struct BlocksParams {
    int64_t blocksize;
    bool channels_first; /* mode CRD */
} BlocksParams;

typedef struct TriluParams {
    bool upper;
} TriluParams;

typedef struct ReverseSequenceParams {
    int64_t batch_axis, time_axis;
} ReverseSequenceParams;

typedef struct CastParams {
    DType to;
} CastParams;

typedef struct ActivationParams {
    float alpha, beta;
} ActivationParams;

typedef struct ScaleParams {
    double factor, bias;
    bool bias_first; /* (x + bias) * factor */
} ScaleParams;

typedef struct IsInfParams {
    bool detect_negative, detect_positive;
} IsInfParams;

/* When |anchored|, the lower-ranked of two operands starts at |axis| of the other instead of ending with it. */
typedef struct BroadcastParams {
    bool anchored;
    int64_t axis;
} BroadcastParams;

typedef struct ReduceParams {
    bool keepdims, noop_with_empty_axes;
} ReduceParams;

typedef struct ArgParams {
    int64_t axis;
    bool keepdims, select_last_index;
} ArgParams;

typedef struct TopKParams {
    int64_t axis;
    bool largest, sorted;
} TopKParams;

typedef struct CumulateParams {
    bool exclusive, reverse;
} CumulateParams;

typedef struct SoftmaxParams {
    int64_t axis;
    bool spans_rest; /* over all axes from |axis| on, as before opset 13 */
} SoftmaxParams;

typedef struct NormParams {
    int64_t axis, num_groups, p;
    float epsilon;
    bool flat_weights; /* a LayerNormalization's scale and bias are vectors over all the normalized axes */
} NormParams;

typedef struct LrnParams {
    int64_t size;
    float alpha, beta, bias;
} LrnParams;

/* MatMul has no alpha and beta. Its flags swap an operand's last two axes, and do nothing to a vector. */
typedef struct MatMulParams {
    bool transpose_a, transpose_b;
    float alpha, beta;
} MatMulParams;

typedef struct EinsumParams {
    const char *equation;
} EinsumParams;

typedef enum AutoPad {
    AUTO_PAD_NONE,
    AUTO_PAD_SAME_UPPER,
    AUTO_PAD_SAME_LOWER,
    AUTO_PAD_VALID
} AutoPad;

typedef struct Window {
    IntList kernel, strides, dilations, pads; /* pads: all beginnings, then all ends */
    AutoPad auto_pad;
} Window;

typedef struct ConvParams {
    Window window;
    int64_t group;
    IntList output_padding, output_shape; /* ConvTranspose only */
} ConvParams;

typedef struct PoolParams {
    Window window;
    bool ceil_mode, count_include_pad, column_major_indices;
    bool keeps_overhang; /* in ceil mode, a last window that starts in the padding still counts */
    int64_t p;
} PoolParams;

typedef enum Interpolation {
    INTERPOLATE_NEAREST,
    INTERPOLATE_LINEAR,
    INTERPOLATE_CUBIC
} Interpolation;

typedef enum ResizeCoordinates {
    RESIZE_HALF_PIXEL,
    RESIZE_HALF_PIXEL_SYMMETRIC,
    RESIZE_PYTORCH_HALF_PIXEL,
    RESIZE_ALIGN_CORNERS,
    RESIZE_ASYMMETRIC,
    RESIZE_TF_HALF_PIXEL_FOR_NN,
    RESIZE_TF_CROP_AND_RESIZE,
} ResizeCoordinates;

typedef enum NearestMode {
    NEAREST_ROUND_PREFER_FLOOR,
    NEAREST_ROUND_PREFER_CEIL,
    NEAREST_FLOOR,
    NEAREST_CEIL
} NearestMode;

typedef enum AspectPolicy {
    ASPECT_STRETCH,
    ASPECT_NOT_LARGER,
    ASPECT_NOT_SMALLER
} AspectPolicy;

typedef struct ResizeParams {
    Interpolation mode;
    ResizeCoordinates coordinates;
    NearestMode nearest_mode;
    AspectPolicy aspect;
    IntList axes;
    float cubic_coeff_a, extrapolation_value;
    bool exclude_outside, antialias;
} ResizeParams;

typedef enum GridPadding {
    GRID_ZEROS,
    GRID_BORDER,
    GRID_REFLECTION
} GridPadding;

typedef struct GridSampleParams {
    Interpolation mode;
    GridPadding padding_mode;
    bool align_corners;
} GridSampleParams;

typedef struct RoiAlignParams {
    int64_t output_height, output_width, sampling_ratio;
    float spatial_scale;
    bool takes_max, half_pixel;
} RoiAlignParams;

typedef enum Direction {
    DIRECTION_FORWARD,
    DIRECTION_REVERSE,
    DIRECTION_BOTH
} Direction;

typedef struct RecurrentParams {
    int64_t hidden_size;
    Direction direction;
    IntList activations; /* OpKinds without parameters, for each direction in turn; empty for the defaults */
    float clip;          /* 0 for none */
    bool batch_first, linear_before_reset, input_forget;
} RecurrentParams;

typedef struct AttentionParams {
    int64_t q_num_heads, kv_num_heads, qk_matmul_output_mode;
    float scale, softcap;
    bool has_scale, is_causal;
} AttentionParams;

typedef struct RotaryParams {
    int64_t num_heads, rotary_embedding_dim;
    bool interleaved;
} RotaryParams;

typedef struct QuantizeParams {
    int64_t axis, block_size;
    DType output_dtype; /* unknown: follows from the operands */
} QuantizeParams;

/* Without an axis the input is flattened. */
typedef struct OptionalAxisParams {
    int64_t axis;
    bool has_axis, sorted;
} OptionalAxisParams;

typedef struct SuppressionParams {
    bool center_point_box;
} SuppressionParams;

typedef struct MulticlassNmsParams {
    int64_t background_label, nms_top_k, keep_top_k;
    float score_threshold, nms_threshold, nms_eta;
    bool normalized;
} MulticlassNmsParams;

typedef struct ViterbiParams {
    bool has_boundary_tags; /* the last tag starts a sequence, and the one before it ends it */
} ViterbiParams;

typedef struct ScanParams {
    int64_t num_scan_inputs;
    IntList input_axes, input_directions, output_axes, output_directions;
} ScanParams;

typedef struct CallParams {
    bool may_inline; /* the format can save the body's nodes in place of the call */
} CallParams;

typedef struct SequenceParams {
    int64_t axis;
    bool keepdims, new_axis;
} SequenceParams;

#endif
