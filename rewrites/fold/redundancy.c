/* What every compiler does: dead code, constants and common subexpressions. Each use removes a node or a constant. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"

static Outcome drop_unread(Rewriter *rw, Node *root)
{
    (void)root;
    return remove_if_unread(rw);
}

const Rule rule_drop_unread = {
    .name = "drop-unread",
    .summary = "Removes nodes and stored constants that no output depends on",
    .stage = STAGE_PRUNE,
    .apply = drop_unread,
};

/* Integer weights that are cast to floats are a quantized model's, spelled without DequantizeLinear. */
static bool widens_quantized_weight(const Node *node)
{
    const Value *x = node_input(node, 0);
    return node->op.kind == OP_CAST && dtype_is_float(node->op.cast.to) && dtype_is_integer(x->meta.dtype) &&
           dtype_size(x->meta.dtype) == 1 && meta_constant_count(&x->meta) > MAX_CONTENTS;
}

static bool is_too_much_work(const Node *node)
{
    if (!node_has_trait(node, OP_CONTRACTS))
        return false;
    /* Each result sums at most as many products as the second operand has elements. */
    const Value *weights = node_input(node, node->input_count > 1);
    double results = node->outputs[0] ? (double)meta_constant_count(&node->outputs[0]->meta) : -1;
    if (!has_shape(weights))
        return true;
    double terms = (double)meta_constant_count(&weights->meta);
    if (node->op.kind == OP_MATMUL && weights->meta.rank > 1 && terms > 0)
        terms /= (double)weights->meta.dims[weights->meta.rank - (node->op.matmul.transpose_b ? 2 : 1)].offset;
    return results < 0 || terms < 0 || results * terms > (double)MAX_FOLD_WORK;
}

static Outcome fold_constants(Rewriter *rw, Node *root)
{
    if (root->op.kind == OP_CONSTANT || node_has_trait(root, OP_IMPURE | OP_CONTROL | OP_SEQUENCE | OP_QUANTIZED))
        return OUTCOME_DECLINED;
    for (int i = 0; i < root->input_count; i++)
        if (node_input(root, i) && !value_is_foldable(rw, node_input(root, i)))
            return OUTCOME_DECLINED;
    if (root->op.kind == OP_IDENTITY && node_input(root, 0)->constant)
        return replace(rw, node_input(root, 0));
    if (widens_quantized_weight(root) || is_too_much_work(root))
        return OUTCOME_DECLINED;

    Value **constants = ARENA_ARRAY(rewriter_scratch(rw), Value *, root->output_count);
    const char *obstacle = draft_folded(rw, constants);
    if (obstacle)
        return decline(rw, obstacle);
    return replace_values(rw, root->outputs, constants, root->output_count, DEMAND_NOTHING);
}

const Rule rule_fold_constants = {
    .name = "fold-constants",
    .summary = "Computes nodes whose operands are constants, within the growth budget",
    .apply = fold_constants,
};

static Outcome merge_constants(Rewriter *rw, Node *root)
{
    for (int i = 0; i < root->input_count; i++) {
        Value *constant = node_input(root, i);
        if (!constant || !constant->constant || constant->kind == VALUE_LITERAL)
            continue;
        Value *first = find_first_constant(rw, constant);
        if (first != constant && replace_values(rw, &constant, &first, 1, DEMAND_NOTHING) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_merge_constants = {
    .name = "merge-constants",
    .summary = "Stores identical constants once",
    .apply = merge_constants,
};

static Outcome merge_nodes(Rewriter *rw, Node *root)
{
    const Node *twin = find_equal_node(rw, root);
    if (!twin || twin->output_count != root->output_count)
        return replace_if_cheaper(rw, find_equal_view(rw, root));
    return replace_values(rw, root->outputs, twin->outputs, root->output_count, DEMAND_CHEAPER);
}

const Rule rule_merge_nodes = {
    .name = "merge-nodes",
    .summary = "Computes the same operator on the same operands once",
    .apply = merge_nodes,
};
