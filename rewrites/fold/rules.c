#include "rewrites/fold/rules.h"

#include "rewrites/fold/families.h"

/* What removes a node outright comes before what respells it. */
// clang-format off
static const Rule *const rules[] = {
    &rule_drop_unread,
    &rule_fold_shapes,
    &rule_fold_constants,
    &rule_reuse_shapes,
    &rule_drop_no_op,
    &rule_drop_neutral,
    &rule_drop_zero_addend,
    &rule_merge_views,
    &rule_compose_axes,
    &rule_constant_target,
    &rule_merge_transposes,
    &rule_copy_to_view,
    &rule_merge_constants,
    &rule_merge_nodes,
    &rule_merge_casts,
    &rule_drop_negation,
    &rule_drop_zero_state,
    &rule_drop_full_scatter,
    &rule_drop_expand,
    &rule_fold_fill,
    &rule_constant_expand,
    &rule_constant_bounds,
    &rule_merge_slices,
    &rule_pick_operand,
    &rule_merge_concats,
    &rule_unpack_sequence,
    &rule_inline_if,
    &rule_inline_loop,
    &rule_inline_call,
    &rule_rebuild_shapes,
    &rule_collapse_layout,
    &rule_gemm_to_matmul,
    &rule_absorb_into_reduction,
    &rule_absorb_transposes,
    &rule_pick_with_gather,
    &rule_split_to_gathers,
    &rule_merge_gathers,
    &rule_scatter_to_concat,
    &rule_hoist_views,
    &rule_sink_views,
    &rule_refill,
    &rule_drop_true_condition,
    &rule_replan_views,
    &rule_sink_expand,
    &rule_slices_to_split,
    &rule_merge_reductions,
    &rule_fuse_gelu,
    &rule_fuse_hard_swish,
    &rule_fuse_rotary,
    &rule_fuse_attention,
    &rule_fuse_normalization,
    &rule_merge_clips,
    &rule_fuse_pad,
    &rule_fuse_affine,
    &rule_merge_scales,
    &rule_fuse_input_bias,
    &rule_fuse_input_scale,
    &rule_matmul_to_gemm,
    &rule_fuse_transpose,
    &rule_avoid_runtime_faults,
};
// clang-format on

RuleList rules_all(void)
{
    return (RuleList){rules, (int)COUNT_OF(rules)};
}
