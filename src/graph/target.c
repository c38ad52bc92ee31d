#include "graph/target.h"

#include <string.h>

#include "graph/graph.h"

const char *target_spell(const Model *model, const Proposal *proposal)
{
    return model->target.format->spell(model, proposal);
}

/* A tensor of unknown rank is left alone. */
static bool allows_rank(const Target *target, const Value *value)
{
    return !value || !target->max_rank || !value->meta.ranked || value->meta.rank <= target->max_rank;
}

bool target_allows_tensors(const Node *node)
{
    const Target *target = &node->graph->model->target;
    for (int i = 0; i < node->input_count; i++)
        if (!allows_rank(target, node_input(node, i)))
            return false;
    for (int i = 0; i < node->output_count; i++)
        if (!allows_rank(target, node->outputs[i]))
            return false;
    return true;
}

Status target_set_opset(Diag *diag, Model *model, int opset)
{
    const Format *format = model->target.format;
    if (!format->newest_opset)
        return FAIL(diag, STATUS_BAD_USAGE, "%s is no ONNX model, so it has no opset", model->path);
    if (opset < format->oldest_opset || opset > format->newest_opset)
        return FAIL(diag, STATUS_BAD_USAGE, "%d is not an opset from %d to %d", opset, format->oldest_opset,
                    format->newest_opset);
    TRY(format->prepare_opset(diag, model, opset));
    model->target.opsets = (Opsets){.of[DOMAIN_STANDARD] = opset};
    model->target.is_standard = model->rewritten = true;
    return STATUS_OK;
}

bool target_keeps_records(const Model *model)
{
    return model->target.format == model->read_as.format && !model->target.is_standard &&
           memcmp(&model->target.opsets, &model->read_as.opsets, sizeof(Opsets)) == 0;
}

Proposal node_as_proposal(Arena *arena, const Node *node)
{
    if (node->op.kind == OP_CONSTANT)
        return (Proposal){&node->op, node->outputs, 1, 1};
    Value **inputs = ARENA_ARRAY(arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node_input(node, i);
    return (Proposal){&node->op, inputs, node->input_count, node->output_count, node->composite};
}

const char *target_spell_node(Arena *scratch, const Node *node)
{
    const Model *model = node->graph->model;
    bool keeps_records = target_keeps_records(model);
    if ((node->source || node->implicit) && keeps_records)
        return node->type;
    if (!keeps_records && model->target.format->spell_node)
        return model->target.format->spell_node(scratch, node);
    Proposal proposal = node_as_proposal(scratch, node);
    return target_spell(model, &proposal);
}

bool target_allows(Arena *scratch, const Node *node)
{
    return target_allows_tensors(node) && target_spell_node(scratch, node);
}
