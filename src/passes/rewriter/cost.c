/* The measure that late rules shrink, and what a replacement would save of it. */
#include "passes/state.h"

enum {
    NODE_COST = 64,     /* the differences between kinds below only break ties */
    MOST_WEIGHED = 512, /* nodes in one saving; a larger one is underestimated */
};

int node_cost(const Node *node)
{
    if (node->implicit)
        return 0;
    switch (node->op.kind) {
    case OP_CONSTANT:
        return 0;
    case OP_SHAPE: /* reading an input's shape holds on to no other node */
        return node_input(node, 0)->kind == VALUE_INPUT ? NODE_COST - 2 : NODE_COST - 1;
    case OP_RESHAPE: /* a computed target may be shared, and goes only when all its readers do without */
        return node_input(node, RESHAPE_SHAPE) && node_input(node, RESHAPE_SHAPE)->constant ? NODE_COST : NODE_COST + 3;
    case OP_TRANSPOSE:
    case OP_BATCH_NORM:
        return NODE_COST + 1;
    default:
        return NODE_COST;
    }
}

int64_t budgeted_bytes(const Value *value)
{
    int64_t bytes = value->constant ? (int64_t)tensor_bytes(value->constant) : 0;
    return bytes > NEGLIGIBLE_BYTES ? bytes : 0;
}

static int *lost_uses(Rewriter *rw, const Value *value)
{
    ValueNotes *notes = value_notes(rw, value);
    if (notes->stamp != rw->stamp) {
        notes->stamp = rw->stamp;
        notes->lost_uses = 0;
    }
    return &notes->lost_uses;
}

static bool would_be_unread(Rewriter *rw, const Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && *lost_uses(rw, node->outputs[i]) < node->outputs[i]->use_count)
            return false;
    return true;
}

typedef struct Tally {
    Saving saving;
    const Node *dead[MOST_WEIGHED];
    int dead_count;
} Tally;

static void lose_uses(Rewriter *rw, Tally *tally, const Value *value, int count)
{
    int *lost = lost_uses(rw, value);
    *lost += count;
    if (count == 0 || *lost != value->use_count)
        return;
    tally->saving.bytes += budgeted_bytes(value);
    const Node *node = value->producer;
    if (node && tally->dead_count < MOST_WEIGHED && node_is_removable(node) && would_be_unread(rw, node))
        tally->dead[tally->dead_count++] = node;
}

Saving measure_saving(Rewriter *rw, Value *const *values, int count, Value *const *kept, int kept_count)
{
    Tally tally;
    tally.saving = (Saving){0};
    tally.dead_count = 0;
    rw->stamp++;
    for (int i = 0; i < kept_count; i++)
        if (kept[i])
            *lost_uses(rw, kept[i]) = -1;
    for (int i = 0; i < count; i++)
        if (values[i])
            lose_uses(rw, &tally, values[i], values[i]->use_count);
    for (int next = 0; next < tally.dead_count; next++) {
        const Node *node = tally.dead[next];
        tally.saving.cost += node_cost(node);
        for (int i = 0; i < node->input_count; i++)
            if (node_input(node, i))
                lose_uses(rw, &tally, node_input(node, i), 1);
    }
    return tally.saving;
}
