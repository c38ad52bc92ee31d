/* New nodes. They stand before the root, and one that the target cannot hold makes the lowering fail. */
#include "rewrites/fit/rank/lowering.h"

/* A format may be unable to write an operator anew, yet keep its record for other operands. */
static bool root_record_serves(const Lowering *l, const Op *op, Value *const *inputs, int input_count)
{
    const Node *root = l->root;
    if (!root->source || !target_keeps_records(l->fitting->model) || !op_equal(&root->op, op) ||
        root->input_count != input_count)
        return false;
    for (int i = 0; i < input_count; i++)
        if (!inputs[i] != !node_input(root, i) || (inputs[i] && node_input(root, i)->constant && !inputs[i]->constant))
            return false;
    return true;
}

bool can_emit(const Lowering *l, Op op, Value *const *inputs, int input_count)
{
    return target_spell(l->fitting->model, &(Proposal){&op, inputs, input_count, 1}) != NULL;
}

Node *emit_node(Lowering *l, Op op, Value *const *inputs, int input_count, int output_count)
{
    Node *node = node_create(l->root, &op, inputs, input_count, output_count);
    const char *type = target_spell(l->fitting->model, &(Proposal){&op, inputs, input_count, output_count});
    if (type) {
        node->type = type;
    } else if (output_count == l->root->output_count && root_record_serves(l, &op, inputs, input_count)) {
        node->type = l->root->type;
        node->source = l->root->source;
    } else {
        l->failed = true;
    }
    for (int i = 0; i < output_count; i++)
        if (i == 0 || node_output(l->root, i))
            node_add_output(node, i, fitting_new_name(l->fitting))->created = true;
    analysis_infer_draft(l->fitting->analysis, node);
    return node;
}

Node *emit_like_root(Lowering *l, Op op, Value *const *inputs, int input_count)
{
    const Node *root = l->root;
    Value **operands = ARENA_ARRAY(l->arena, Value *, root->input_count);
    for (int i = 0; i < root->input_count; i++)
        operands[i] = i < input_count ? inputs[i] : node_input(root, i);
    Node *node = emit_node(l, op, operands, root->input_count, root->output_count);
    for (int i = 0; i < root->input_count; i++)
        l->failed |= operands[i] && operands[i]->meta.rank > l->max_rank;
    return node;
}

Value *emit_integers(Lowering *l, int rank, const int64_t *items, int count)
{
    Model *model = l->fitting->model;
    Value *value = graph_add_literal(l->root->graph, model_int_tensor(model, DTYPE_I64, rank, items, count));
    analysis_describe_constant(l->fitting->analysis, value);
    return value;
}

Value *declare_shape(Lowering *l, Value *value, const Sizes *sizes)
{
    Dim *dims = ARENA_ARRAY(l->fitting->analysis->arena, Dim, sizes->rank);
    for (int i = 0; i < sizes->rank; i++)
        dims[i] = sizes->of[i].dim;
    value->meta = (Meta){TYPE_TENSOR, value->meta.dtype, .ranked = true, .rank = sizes->rank, .dims = dims};
    return value;
}
