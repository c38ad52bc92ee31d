/* An operator whose operands are all functions of one tensor's levels is such a function too. So an activation that
 * is quantized after each of its steps becomes one Lookup, with the same results. */
#include "rewrites/run/quantized/levels.h"

typedef struct Tabulated {
    Value *levels; /* NULL for an operand with one element */
    Value *table;  /* NULL for the levels themselves; for one element, that operand */
} Tabulated;

static Tabulated read_operand(Value *operand)
{
    if (has_one_element(operand))
        return (Tabulated){NULL, operand};
    const Node *lookup = specializable_producer(operand, OP_LOOKUP);
    return lookup ? (Tabulated){node_input(lookup, LOOKUP_X), node_input(lookup, LOOKUP_TABLE)} : (Tabulated){operand};
}

static void tabulate_pair(Specializer *s, Node *pair)
{
    Tabulated a = read_operand(node_input(pair, QUANTIZED_PAIR_A));
    Tabulated b = read_operand(node_input(pair, QUANTIZED_PAIR_B));
    Value *levels = a.levels ? a.levels : b.levels;
    if (!levels || !has_rank_between(levels, 0, MAX_RANK) || (b.levels && b.levels != levels) ||
        !has_rank_between(pair->outputs[0], 0, levels->meta.rank))
        return;
    /* Tables differ in their rank, but all have their levels along the last axis. */
    Value *bytes = add_all_bytes(s, levels->meta.dtype);
    Value *inputs[QUANTIZED_PAIR_Y_ZERO + 1] = {a.table ? a.table : bytes, b.table ? b.table : bytes};
    for (int i = QUANTIZED_PAIR_A_SCALE; i <= QUANTIZED_PAIR_Y_ZERO; i++)
        inputs[i] = node_input(pair, i);
    Value *table = add_copy_before(s, pair, pair, inputs);
    specializer_replace(s, pair->outputs[0], ADD_BEFORE(s, pair, &(Op){OP_LOOKUP}, levels, table));
}

static void join_lookups(Specializer *s, Node *outer)
{
    Tabulated inner = read_operand(node_input(outer, LOOKUP_X));
    if (!inner.levels || !inner.table)
        return;
    Value *table = ADD_BEFORE(s, outer, &outer->op, inner.table, node_input(outer, LOOKUP_TABLE));
    specializer_replace(s, outer->outputs[0], ADD_BEFORE(s, outer, &outer->op, inner.levels, table));
}

static void join_node(void *context, Node *node)
{
    if (node->op.kind == OP_LOOKUP)
        join_lookups(context, node);
    else if (node->op.kind == OP_QUANTIZED_ADD || node->op.kind == OP_QUANTIZED_MUL)
        tabulate_pair(context, node);
}

void join_level_tables(Specializer *s)
{
    graph_walk(s->model->graph, join_node, s);
}
