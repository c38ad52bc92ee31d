/* The infer-meta rules, by the file that holds them. table.c says which operators each one serves. */
#ifndef REFOLD_INFER_RULES_H
#define REFOLD_INFER_RULES_H

#include "infer/rule.h"

/* rules/views.c, rules/reshape.c */
InferRule infer_identity, infer_squeeze, infer_unsqueeze, infer_flatten, infer_merge_axes, infer_reshape;

/* rules/creation.c */
InferRule infer_shape, infer_size, infer_pack, infer_constant_of_shape, infer_range, infer_eye_like, infer_one_hot,
    infer_random, infer_random_like;
/* The axes from *begin up to *end are those that a Shape reads. */
void shape_op_range(const ShapeParams *params, int rank, int *begin, int *end);

/* rules/movement.c */
InferRule infer_transpose, infer_expand, infer_tile, infer_pad, infer_depth_to_space, infer_space_to_depth, infer_trilu,
    infer_reverse_sequence;

/* rules/parts.c */
InferRule infer_concat, infer_stack, infer_split, infer_slice, infer_slice_assign;

/* rules/indexing.c */
InferRule infer_gather, infer_gather_elements, infer_gather_nd, infer_scatter_elements, infer_scatter_nd;

/* rules/elementwise.c */
InferRule infer_elementwise, infer_cast, infer_cast_like, infer_dropout, infer_broadcasting;

/* rules/reduction.c */
InferRule infer_reduce, infer_arg, infer_top_k, infer_cumulate, infer_softmax;

/* rules/normalization.c */
InferRule infer_channel_norm, infer_group_norm, infer_layer_norm, infer_lp_norm, infer_mean_variance_norm, infer_lrn;

/* rules/products.c */
InferRule infer_matmul, infer_gemm, infer_einsum;
/* The shape of the product of two operands. */
Status infer_matrix_product(Infer *in, const MatMulParams *params, const Meta *a, const Meta *b, Meta *out);

/* rules/windows.c */
InferRule infer_conv, infer_conv_transpose, infer_pool, infer_global_pool, infer_adaptive_pool;
/* The shape of the convolution of operand 0 with the operand |weights|. */
Status infer_convolution(Infer *in, const ConvParams *params, int weights, Meta *out);

/* rules/sampling.c */
InferRule infer_resize, infer_grid_sample, infer_roi_align;

/* rules/layers.c */
InferRule infer_recurrent, infer_attention, infer_rotary_embedding;

/* rules/quantization.c */
InferRule infer_quantize, infer_dequantize, infer_dynamic_quantize, infer_matmul_integer, infer_conv_integer,
    infer_qlinear_matmul, infer_qlinear_conv;

/* rules/selection.c */
InferRule infer_non_zero, infer_compress, infer_unique, infer_non_max_suppression, infer_multiclass_nms, infer_viterbi;

/* rules/sequences.c */
InferRule infer_sequence_empty, infer_sequence_construct, infer_sequence_erase, infer_sequence_at,
    infer_sequence_length, infer_split_to_sequence, infer_concat_from_sequence;

#endif
