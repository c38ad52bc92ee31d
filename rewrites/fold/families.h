/* The rules, by the file that defines them. docs/rules.md shows each with its condition. */
#ifndef REFOLD_REWRITES_FAMILIES_H
#define REFOLD_REWRITES_FAMILIES_H

#include "passes/passes.h"

/* redundancy.c */
extern const Rule rule_drop_unread, rule_fold_constants, rule_merge_constants, rule_merge_nodes;
/* shapes.c */
extern const Rule rule_fold_shapes, rule_reuse_shapes, rule_rebuild_shapes, rule_constant_expand;
/* views.c */
extern const Rule rule_merge_views, rule_constant_target, rule_copy_to_view, rule_replan_views;
/* unit_axes.c */
extern const Rule rule_compose_axes;
/* transposes.c */
extern const Rule rule_merge_transposes, rule_collapse_layout;
/* hoist.c */
extern const Rule rule_hoist_views, rule_sink_views;
/* along_axes.c */
extern const Rule rule_absorb_transposes;
/* reductions.c */
extern const Rule rule_absorb_into_reduction, rule_merge_reductions;
/* slices.c */
extern const Rule rule_merge_slices, rule_constant_bounds, rule_slices_to_split;
/* gathers.c */
extern const Rule rule_pick_with_gather, rule_split_to_gathers, rule_merge_gathers;
/* scatters.c */
extern const Rule rule_drop_full_scatter, rule_scatter_to_concat;
/* concats.c */
extern const Rule rule_merge_concats, rule_pick_operand, rule_unpack_sequence;
/* no_ops.c */
extern const Rule rule_drop_no_op, rule_drop_neutral, rule_drop_zero_addend, rule_merge_casts, rule_drop_negation,
    rule_drop_zero_state;
/* broadcasts.c */
extern const Rule rule_drop_expand, rule_sink_expand, rule_fold_fill, rule_refill;
/* masks.c */
extern const Rule rule_drop_true_condition;
/* control.c */
extern const Rule rule_inline_if, rule_inline_loop, rule_inline_call;
/* affine.c */
extern const Rule rule_fuse_affine;
/* input_affine.c */
extern const Rule rule_fuse_input_bias, rule_fuse_input_scale;
/* scalars.c */
extern const Rule rule_merge_scales, rule_merge_clips;
/* spelled_out.c */
extern const Rule rule_fuse_gelu, rule_fuse_normalization;
/* hard_swish.c */
extern const Rule rule_fuse_hard_swish;
/* attention.c */
extern const Rule rule_fuse_rotary, rule_fuse_attention;
/* products.c */
extern const Rule rule_fuse_pad, rule_matmul_to_gemm, rule_gemm_to_matmul, rule_fuse_transpose;
/* runtime_faults.c */
extern const Rule rule_avoid_runtime_faults;

#endif
