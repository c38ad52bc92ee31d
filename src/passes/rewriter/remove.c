/* Taking operands and nodes away, with everything that follows from it. */
#include "passes/state.h"

void set_operand(Rewriter *rw, Node *node, int index, Value *value)
{
    const Value *old = node_input(node, index);
    if (value && value->use_count == 0)
        rw->growth += budgeted_bytes(value);
    node_set_input(node, index, value);
    if (old && old->use_count == 0)
        rw->growth -= budgeted_bytes(old);
}

static bool is_dead(const Node *node)
{
    return node && node->graph && node_is_removable(node) && !node_is_read(node);
}

static void release_operands(Rewriter *rw, Node *node)
{
    for (int i = 0; i < node->body_count; i++)
        for (Node *inner = node->bodies[i]->first; inner; inner = inner->next)
            release_operands(rw, inner);
    for (int i = 0; i < node->input_count; i++) {
        Value *operand = node_input(node, i);
        if (!operand)
            continue;
        set_operand(rw, node, i, NULL);
        if (operand->use_count == 0 && operand->producer)
            VECTOR_PUSH(rw->arena, &rw->dying, operand->producer);
        else if (operand->use_count == 1 && !operand->constant)
            revisit(rw, operand->uses->node); /* it may now absorb the producer */
    }
}

static void unlink_released(Rewriter *rw, Node *node)
{
    VECTOR_PUSH(rw->arena, &rw->removed, link_of(node));
    release_operands(rw, node);
    if (rw->cursor == node)
        rw->cursor = node->next;
    node_remove(node);
}

static void remove_node(Rewriter *rw, Node *node)
{
    unlink_released(rw, node);
    while (rw->dying.count > 0) {
        Node *producer = rw->dying.items[--rw->dying.count];
        if (is_dead(producer))
            unlink_released(rw, producer);
    }
}

void remove_if_dead(Rewriter *rw, Node *node)
{
    if (is_dead(node))
        remove_node(rw, node);
}

Outcome remove_if_unread(Rewriter *rw)
{
    if (is_dead(rw->root)) {
        remove_node(rw, rw->root);
        return OUTCOME_FIRED;
    }
    /* The writer leaves unread constants out of any model in which a rule fired. */
    const Values *constants = &rw->root->graph->constants;
    for (size_t i = 0; rw->root->op.kind == OP_RESULT && i < constants->count; i++)
        if (constants->items[i]->use_count == 0)
            return OUTCOME_FIRED;
    return OUTCOME_DECLINED;
}
