/* Questions about the graph and the rewriter that change neither. */
#include "passes/state.h"

DimStore *rewriter_dims(const Rewriter *rw)
{
    return rw->analysis->dims;
}

const Node *rewriter_root(const Rewriter *rw)
{
    return rw->root;
}

Arena *rewriter_scratch(const Rewriter *rw)
{
    return rw->scratch;
}

Outcome decline(Rewriter *rw, const char *reason)
{
    if (!rw->reason)
        rw->reason = reason;
    return OUTCOME_DECLINED;
}

ValueNotes *value_notes(Rewriter *rw, const Value *value)
{
    rw->value_notes.items = vector_reserve(rw->arena, rw->value_notes.items, rw->model->value_count,
                                           &rw->value_notes.capacity, sizeof(ValueNotes));
    return &rw->value_notes.items[value->id];
}

NodeNotes *node_notes(Rewriter *rw, const Node *node)
{
    rw->node_notes.items = vector_reserve(rw->arena, rw->node_notes.items, rw->model->node_count,
                                          &rw->node_notes.capacity, sizeof(NodeNotes));
    return &rw->node_notes.items[node->id];
}

bool node_is_replaceable(const Node *node)
{
    if (node->has_effect || node->op.kind == OP_OPAQUE)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && node_input(node, i)->overwritten)
            return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->overwritten)
            return false;
    return true;
}

bool node_is_open(const Node *node)
{
    return !node->pinned && node_is_replaceable(node);
}

Node *source_node_of(const Value *value)
{
    if (!value)
        return NULL;
    return value->kind == VALUE_INPUT ? value->graph->owner : value->producer;
}

static bool is_read_from(const Node *node, int first_output)
{
    for (int i = first_output; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->use_count > 0)
            return true;
    return false;
}

bool node_is_read(const Node *node)
{
    return is_read_from(node, 0);
}

/* The two lists are searched through the shorter one: either may be huge. */
int count_output_uses(const Value *value)
{
    int count = 0;
    if (value->use_count < graph_output_count(value->graph)) {
        FOR_EACH_USE (use, value)
            count += use->node == value->graph->result;
    } else {
        for (int i = 0; i < graph_output_count(value->graph); i++)
            count += graph_output(value->graph, i) == value;
    }
    return count;
}

bool only_first_output_is_read(const Node *node)
{
    return node_output(node, 0) && !is_read_from(node, 1);
}

bool node_is_removable(const Node *node)
{
    return !node->has_effect && node->output_count > 0;
}

Node *producer_of(const Value *value)
{
    Node *node = value ? value->producer : NULL;
    return node && node->outputs[0] == value && node_is_open(node) ? node : NULL;
}

Node *sole_producer(const Value *value)
{
    if (!value || value->use_count != 1)
        return NULL;
    Node *node = producer_of(value);
    return node && node->graph == value->uses->node->graph && only_first_output_is_read(node) ? node : NULL;
}

int count_calls(const Rewriter *rw, const Node *call)
{
    const int *count = name_map_get(&rw->call_counts, call->type);
    return count ? *count : 0;
}

bool can_spell(const Rewriter *rw, const Op *op, Value *const *inputs, int input_count)
{
    return target_spell(rw->model, &(Proposal){op, inputs, input_count, 1}) != NULL;
}
