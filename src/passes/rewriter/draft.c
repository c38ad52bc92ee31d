/* Nodes that a rule proposes. */
#include "passes/state.h"

/* Whether the record of |ancestor| also spells the new node. */
static bool can_share_source(const Node *ancestor, const Op *op, Value *const *inputs, int input_count,
                             int output_count)
{
    if (!ancestor || !ancestor->source || ancestor->implicit || !op_equal(&ancestor->op, op))
        return false;
    if (ancestor->input_count != input_count || ancestor->output_count != output_count)
        return false;
    for (int i = 0; i < input_count; i++) {
        const Value *old = node_input(ancestor, i);
        if (!old != !inputs[i])
            return false;
        if (old && (old->meta.dtype != inputs[i]->meta.dtype || (old->constant && !inputs[i]->constant)))
            return false;
    }
    return true;
}

/* A record that the target does not vouch for may be one that takes only these shapes, as Sum did before opset 8. */
static bool keeps_operand_shapes(const Node *ancestor, Value *const *inputs)
{
    for (int i = 0; i < ancestor->input_count; i++) {
        const Value *old = node_input(ancestor, i);
        if (old == inputs[i])
            continue;
        if (!old->meta.ranked || !inputs[i]->meta.ranked || old->meta.rank != inputs[i]->meta.rank)
            return false;
        for (int axis = 0; axis < old->meta.rank; axis++)
            if (!dim_identical(old->meta.dims[axis], inputs[i]->meta.dims[axis]))
                return false;
    }
    return true;
}

static const char *name_stem(const Rewriter *rw)
{
    const Value *output = node_output(rw->root, 0);
    return output ? output->name : "value";
}

static bool raises_rank(const Rewriter *rw, const Node *node)
{
    bool raises = false;
    for (int i = 0; i < node->input_count; i++)
        raises |= node_input(node, i) && node_input(node, i)->meta.rank > rw->highest_rank;
    for (int i = 0; i < node->output_count; i++)
        raises |= node->outputs[i]->meta.rank > rw->highest_rank;
    return raises;
}

Node *draft_node(Rewriter *rw, const Op *op, Value *const *inputs, int input_count, int output_count, Node *ancestor)
{
    const char *type = target_spell(rw->model, &(Proposal){op, inputs, input_count, output_count});
    bool shares_source = can_share_source(ancestor, op, inputs, input_count, output_count) &&
                         (type || op_has_trait(op->kind, OP_ELEMENTWISE) || keeps_operand_shapes(ancestor, inputs));
    shares_source &= target_keeps_records(rw->model);
    if (shares_source)
        type = ancestor->type;
    if (!type)
        return NULL;

    Node *node = node_create(rw->root, op, ARENA_ARRAY(rw->scratch, Value *, input_count), input_count, output_count);
    node->type = type;
    node->source = shares_source ? ancestor->source : NULL;
    node->rule = rw->rule->name;
    for (int i = 0; i < input_count; i++)
        set_operand(rw, node, i, inputs[i]);
    for (int i = 0; i < output_count; i++) {
        Value *output = node_add_output(node, i, name_stem(rw));
        output->created = true;
        value_notes(rw, output)->borrows_name = true;
    }
    VECTOR_PUSH(rw->arena, &rw->drafts, (Draft){node, ancestor});
    if (!analysis_infer_draft(rw->analysis, node) || raises_rank(rw, node))
        return NULL;
    rounding_mark_node(rw, node);
    return node;
}

Value *draft(Rewriter *rw, const Op *op, Value *const *inputs, int input_count)
{
    for (int i = 0; i < input_count; i++)
        if (!inputs[i])
            return NULL;
    Node *node = find_equal_operation(rw, op, inputs, input_count);
    if (!node)
        node = draft_node(rw, op, inputs, input_count, 1, NULL);
    return node ? node->outputs[0] : NULL;
}

void unify_dims(Rewriter *rw, const Meta *meta, const Dim *dims, int rank)
{
    if (meta->kind != TYPE_TENSOR || !meta->ranked || meta->rank != rank)
        return;
    for (int i = 0; i < rank; i++)
        if (!dim_identical(meta->dims[i], dims[i]))
            dim_assume_equal(rewriter_dims(rw), meta->dims[i], dims[i]);
}

Value *draft_has_shape(Rewriter *rw, Value *value, const Shape *shape)
{
    if (value)
        unify_dims(rw, &value->meta, shape->dims, shape->rank);
    return value;
}

IntList draft_list(Rewriter *rw, const int64_t *items, int count)
{
    return (IntList){arena_copy(rw->model->arena, items, (size_t)count * sizeof *items), count};
}

static bool makes_any(const Node *node, Value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] && values[i]->producer == node)
            return true;
    return false;
}

void discard_drafts(Rewriter *rw, Value *const *kept, int count)
{
    for (size_t i = rw->drafts.count; i-- > 0;) {
        Node *node = rw->drafts.items[i].node;
        if (node_is_read(node) || makes_any(node, kept, count))
            continue;
        for (int j = 0; j < node->input_count; j++)
            set_operand(rw, node, j, NULL);
        node_remove(node);
    }
    size_t live = 0;
    for (size_t i = 0; i < rw->drafts.count; i++)
        if (rw->drafts.items[i].node->graph)
            rw->drafts.items[live++] = rw->drafts.items[i];
    rw->drafts.count = live;
}
