/* Shape arithmetic. Inference has worked out the contents of small integer tensors, so no rule here matches operators.
 */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/shape_vector.h"

static bool computes_shapes(const Node *node)
{
    bool names_constant = node->op.kind == OP_IDENTITY && node_input(node, 0)->constant;
    return node->op.kind != OP_CONSTANT && !names_constant && !node_has_trait(node, OP_IMPURE);
}

/* The constant that inference has proved |value| to be, or NULL. An empty tensor has nothing left to prove. */
static Value *draft_known_value(Rewriter *rw, const Value *value)
{
    if (!has_shape(value) || !dtype_is_computable(value->meta.dtype))
        return NULL;
    int64_t count = meta_constant_count(&value->meta);
    if (count != 0 && !value->meta.contents)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        if (!dim_is_constant(dim_simplify(rewriter_dims(rw), value->meta.contents[i])))
            return NULL;

    Tensor tensor = {.dtype = value->meta.dtype, .rank = value->meta.rank};
    for (int i = 0; i < tensor.rank; i++)
        tensor.dims[i] = value->meta.dims[i].offset;
    size_t bytes = 0;
    if (!tensor_checked_size(tensor.dtype, tensor.dims, tensor.rank, &bytes))
        return NULL;
    tensor.data = arena_buffer(rewriter_scratch(rw), bytes);
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(&tensor, i, dim_simplify(rewriter_dims(rw), value->meta.contents[i]).offset);
    return draft_copied_constant(rw, &tensor);
}

static Outcome fold_shapes(Rewriter *rw, Node *root)
{
    for (int i = 0; computes_shapes(root) && i < root->output_count; i++) {
        Value *output = root->outputs[i];
        Value *constant = output && output->use_count > 0 ? draft_known_value(rw, output) : NULL;
        if (constant && replace_values(rw, &output, &constant, 1, DEMAND_NOTHING) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_fold_shapes = {
    .name = "fold-shapes",
    .summary = "Replaces shape arithmetic whose result is known by a constant",
    .apply = fold_shapes,
};

static Outcome reuse_shapes(Rewriter *rw, Node *root)
{
    const Value *output = node_output(root, 0);
    if (!computes_shapes(root) || !output || !output->meta.contents || root->implicit)
        return OUTCOME_DECLINED;
    Value *earlier = find_equal_contents(rw, &output->meta);
    return earlier ? replace_if_cheaper(rw, earlier) : OUTCOME_DECLINED;
}

const Rule rule_reuse_shapes = {
    .name = "reuse-shapes",
    .summary = "Computes each shape vector once, however it was spelled",
    .apply = reuse_shapes,
};

static Outcome rebuild_shapes(Rewriter *rw, Node *root)
{
    const Value *output = node_output(root, 0);
    if (!computes_shapes(root) || !output || !output->meta.contents || !dtype_is_integer(output->meta.dtype))
        return OUTCOME_DECLINED;
    const Meta *meta = &output->meta;
    int64_t count = meta_constant_count(meta);
    if (meta->rank > 1 || count < 1 || count > MAX_RANK)
        return OUTCOME_DECLINED;
    Shape elements = {.rank = (int)count};
    for (int i = 0; i < count; i++)
        elements.dims[i] = dim_simplify(rewriter_dims(rw), meta->contents[i]);

    for (int reuse = REUSE_ANY; reuse <= REUSE_SHARED; reuse++) {
        Value *rebuilt = meta->rank == 0 ? draft_shape_scalar(rw, meta->dtype, elements.dims[0], (Reuse)reuse)
                                         : draft_shape_vector(rw, meta->dtype, &elements, (Reuse)reuse);
        if (replace_if_cheaper(rw, rebuilt) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_rebuild_shapes = {
    .name = "rebuild-shapes",
    .summary = "Computes a shape vector that must stay in the fewest nodes",
    .stage = STAGE_LATE,
    .apply = rebuild_shapes,
};

/* Expand leaves a dim alone where its shape says 1, so only dims that really grow have to be named. */
static Outcome constant_expand(Rewriter *rw, Node *root)
{
    const Value *shape = node_input(root, EXPAND_SHAPE);
    Shape from;
    if (shape->constant || !aligned_operand_shape(rw, root, 0, &from))
        return OUTCOME_DECLINED;
    Shape to = shape_of(rw, root->outputs[0]);
    int new_axes = to.rank - node_input(root, EXPAND_X)->meta.rank;
    int64_t entries[MAX_RANK];
    for (int i = 0; i < to.rank; i++) {
        if (dim_is_constant(to.dims[i]))
            entries[i] = to.dims[i].offset;
        else if (i >= new_axes && dims_are_equal(rw, from.dims[i], to.dims[i]))
            entries[i] = root->op.expand.minus_one_keeps ? -1 : 1;
        else
            return decline(rw, "it repeats along a dynamic dim");
    }
    return replace_operand(rw, EXPAND_SHAPE, draft_vector(rw, entries, to.rank));
}

const Rule rule_constant_expand = {
    .name = "constant-expand",
    .summary = "Makes an Expand's shape constant when only fixed dims grow",
    .root_kinds = {OP_EXPAND},
    .apply = constant_expand,
};
