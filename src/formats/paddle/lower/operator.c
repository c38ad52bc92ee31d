/* One node as one record: its own or a new one, with the variables that now hold its operands and outputs. */
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

/* Whether the record's attributes still spell this operand. */
static bool is_unchanged_attribute(const NodeSource *node_source, const OperandSlots *operand, int index,
                                   const Value *value)
{
    if (!node_source || slot_find(&node_source->record->inputs, operand->slot) ||
        slot_find(&node_source->record->inputs, operand->list))
        return false;
    const Value *old = node_source->operands.items[index];
    return old && old->constant && value->constant && tensor_identical(old->constant, value->constant);
}

static int put_tensors(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, const Node *node, int first)
{
    Slot *slot = slot_get(lowerer->arena, &record->inputs, operand->slot);
    int count = node->source ? (int)slot->variables.count : node->input_count - first;
    slot->variables = (Variables){0};
    slot->kind = lowers_to_pir(lowerer) ? SLOT_LIST : SLOT_PLAIN;
    for (int i = 0; i < count; i++)
        VECTOR_PUSH(lowerer->arena, &slot->variables, locate_value(lowerer, node_input(node, first + i)));
    return count;
}

/* ProgramDesc's fusions know a convolution's bias as a vector that is added at axis 1. */
static Variable *locate_bias(Lowerer *lowerer, OpRecord *record, const Node *node, const Value *value)
{
    const Node *conv = node_input(node, 0)->producer;
    const Tensor *bias = value->constant;
    if (lowers_to_pir(lowerer) || node->op.kind != OP_ADD || node->op.broadcast.anchored || !value->created || !bias ||
        !conv || (conv->op.kind != OP_CONV && conv->op.kind != OP_CONV_TRANSPOSE) ||
        bias->rank != conv->outputs[0]->meta.rank || bias->rank < 2 || tensor_count(bias) != bias->dims[1])
        return locate_value(lowerer, value);
    attribute_set_int(lowerer->arena, record, "axis", ATTRIBUTE_INT, 1);
    return locate_constant(lowerer, &(Tensor){bias->dtype, 1, {bias->dims[1]}, bias->data}, CONSTANT_DATA, value->name);
}

/* The inputs of a node's own record that the node does not read. */
static void put_non_operands(Lowerer *lowerer, OpRecord *record, const Node *node)
{
    const NodeSource *node_source = node->source;
    for (size_t i = 0; i < record->inputs.count; i++) {
        Variables *variables = &record->inputs.items[i].variables;
        if (node_source->absorbed[i])
            variables->items[0] = locate_constant(lowerer, node_source->absorbed[i], setting_use(node), NULL);
        else if (variables->count && variables->items[0] && variables->items[0]->is_unstored)
            variables->items[0] = carry_variable(lowerer, variables->items[0]);
    }
}

static Status put_operands(Lowerer *lowerer, OpRecord *record, const Signature *signature, const Node *node)
{
    const NodeSource *node_source = node->source;
    if (node_source)
        put_non_operands(lowerer, record, node);
    const OperandSlots *operand = signature->operands;
    for (int index = 0; index < node->input_count && operand->form != FORM_END; operand++) {
        const Value *value = node_input(node, index);
        if (operand->form == FORM_TENSORS) {
            index += put_tensors(lowerer, record, operand, node, index);
            continue;
        }
        if (value && !is_unchanged_attribute(node_source, operand, index, value)) {
            if (operand->form == FORM_DERIVED || (!operand->slot && !value->constant))
                return FAIL(lowerer->diag, STATUS_UNSUPPORTED, "Paddle cannot express its new operand %d", index);
            if (operand->form == FORM_INTS)
                put_ints(lowerer, record, operand, node, value);
            else
                slot_set(lowerer->arena, &record->inputs, operand->slot,
                         index == 1 ? locate_bias(lowerer, record, node, value) : locate_value(lowerer, value));
        }
        index++;
    }
    return STATUS_OK;
}

/* An output that nothing reads. Two nodes may come from one record, and each needs its own. */
static Variable *spare_output(Lowerer *lowerer, const Variable *variable)
{
    if (!variable || variable->is_parameter || !lowerer->copies[variable->index])
        return carry_variable(lowerer, variable);
    Variable *spare = new_variable(lowerer, NULL, variable->type);
    spare->raw = variable->raw;
    spare->retyped = false;
    return spare;
}

static void put_spare_outputs(Lowerer *lowerer, OpRecord *record, const Signature *signature, const Node *node)
{
    static const char *const statistics[][2] = {{"Mean", "MeanOut"}, {"Variance", "VarianceOut"}};
    bool is_legacy_norm = !lowers_to_pir(lowerer) && signature->kind == OP_BATCH_NORM;
    bool needs_xshape = signature->has_xshape && !lowers_to_pir(lowerer) && node->output_count == 1 &&
                        name_in(record->type, name_at(lowerer->arena, signature->legacy, 0));
    for (size_t i = 0; i < record->outputs.count; i++) {
        Slot *slot = &record->outputs.items[i];
        bool is_xshape = !strcmp(slot->name, "XShape");
        if (name_in(slot->name, signature_outputs(signature)) ||
            (is_xshape && (needs_xshape || node->output_count > 1)) ||
            (is_legacy_norm && name_in(slot->name, "MeanOut VarianceOut")))
            continue;
        for (size_t j = 0; j < slot->variables.count; j++)
            slot->variables.items[j] = spare_output(lowerer, slot->variables.items[j]);
    }
    for (size_t i = 0; i < COUNT_OF(statistics) && is_legacy_norm; i++)
        slot_set(lowerer->arena, &record->outputs, statistics[i][1], slot_single(&record->inputs, statistics[i][0]));
    if (needs_xshape)
        add_xshape(lowerer, record, slot_single(&record->inputs, "X"));
}

static void put_outputs(Lowerer *lowerer, OpRecord *record, const Signature *signature, const Node *node)
{
    const char *name;
    int index = 0;
    for (int i = 0; (name = name_at(lowerer->arena, signature_outputs(signature), i)); i++) {
        Slot *slot =
            node->source ? slot_find(&record->outputs, name) : slot_get(lowerer->arena, &record->outputs, name);
        if (!node->source)
            VECTOR_PUSH(lowerer->arena, &slot->variables, NULL);
        for (size_t j = 0; slot && j < slot->variables.count; j++) {
            const Value *value = node_output(node, index++);
            slot->variables.items[j] =
                value ? define_value(lowerer, value) : spare_output(lowerer, slot->variables.items[j]);
        }
        index += !slot;
    }
    if (node_output(node, index))
        slot_set(lowerer->arena, &record->outputs, "XShape", define_value(lowerer, node_output(node, index)));
    put_spare_outputs(lowerer, record, signature, node);
}

/* The operands and outputs are the record's variables, in order. Its blocks go on naming the shared ones. */
static void put_variables_in_order(Lowerer *lowerer, OpRecord *record, const Node *node)
{
    int index = 0;
    for (size_t i = 0; i < record->inputs.count; i++) {
        Variables *variables = &record->inputs.items[i].variables;
        for (size_t j = 0; j < variables->count; j++) {
            const Value *value = node_input(node, index++);
            variables->items[j] = value ? locate_value(lowerer, value) : carry_variable(lowerer, variables->items[j]);
        }
    }
    index = 0;
    for (size_t i = 0; i < record->outputs.count; i++) {
        Variables *variables = &record->outputs.items[i].variables;
        for (size_t j = 0; j < variables->count; j++) {
            const Value *value = node_output(node, index++);
            variables->items[j] = value ? define_value(lowerer, value) : spare_output(lowerer, variables->items[j]);
        }
    }
}

Status lower_operator(Lowerer *lowerer, const Node *node)
{
    const NodeSource *node_source = node->source;
    vacate_outputs(lowerer, node);
    Value *operands[] = {node_input(node, 0), node_input(node, 1)};
    if (is_constant_pick(&node->op, operands)) {
        int64_t axis = node->op.along.axis < 0 ? node->op.along.axis + operands[0]->meta.rank : node->op.along.axis;
        Variable *x = locate_value(lowerer, operands[0]);
        emit_pick(lowerer, x, axis, tensor_get_int(operands[1]->constant, 0), define_value(lowerer, node->outputs[0]));
        return STATUS_OK;
    }
    if (!node_source && !lowers_to_pir(lowerer) && node->op.kind == OP_SHAPE && node->op.shape.dtype == DTYPE_I64) {
        emit_legacy_shape(lowerer, node);
        return STATUS_OK;
    }
    const Signature *signature = node_source ? node_source->signature : NULL;
    OpRecord *record =
        node_source ? record_copy(lowerer->arena, node_source->record) : encode_operator(lowerer, node, &signature);
    if (!record)
        return FAIL(lowerer->diag, STATUS_UNSUPPORTED, "Paddle has no such operator");
    if (signature) {
        TRY(put_operands(lowerer, record, signature, node));
        put_outputs(lowerer, record, signature, node);
    } else {
        put_variables_in_order(lowerer, record, node);
    }
    VECTOR_PUSH(lowerer->arena, &lowerer->block->records, record);
    return STATUS_OK;
}
