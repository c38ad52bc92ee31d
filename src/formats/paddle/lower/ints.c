/* A list of sizes or axes, which a record takes as an attribute, as a vector, or as a list of single elements. */
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

ConstantUse setting_use(const Node *node)
{
    return needs_own_constants(node) ? CONSTANT_OWN_SETTING : CONSTANT_SETTING;
}

/* Whether its record is of that kind, also where the node is a call with more steps around it. */
static bool is_written_as(const Node *node, OpKind kind)
{
    const NodeSource *source = node->source;
    return (source ? source->signature->kind : node->op.kind) == kind;
}

static bool has_slot(const OpRecord *record, const char *name)
{
    for (size_t i = 0; name && i < record->inputs.count; i++)
        if (!strcmp(record->inputs.items[i].name, name))
            return true;
    return false;
}

static void clear_slot(Lowerer *lowerer, OpRecord *record, const char *name)
{
    if (has_slot(record, name))
        slot_set(lowerer->arena, &record->inputs, name, NULL);
}

static bool can_hold(AttributeType type, IntList ints)
{
    return type == ATTRIBUTE_INTS || type == ATTRIBUTE_LONGS || type == ATTRIBUTE_SHAPE ||
           (type == ATTRIBUTE_INT && ints.count == 1);
}

static void set_ints_attribute(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, IntList ints)
{
    const Attribute *old = attribute_find(record, operand->attribute);
    bool is_long = lowers_to_pir(lowerer) || !strcmp(record->type, "fill_constant");
    AttributeType type = is_long ? ATTRIBUTE_LONGS : ATTRIBUTE_INTS;
    if (old && can_hold(old->type, ints))
        type = old->type;
    attribute_set_ints(lowerer->arena, record, old ? old->name : name_at(lowerer->arena, operand->attribute, 0), type,
                       ints);
}

/* Attributes hold int32, to which the bounds of a slice may be cut. */
static bool fits_legacy_attribute(const OperandSlots *operand, const Node *node, IntList ints)
{
    bool must_be_exact = operand->slot && !is_written_as(node, OP_SLICE) && !is_written_as(node, OP_SLICE_ASSIGN);
    for (int i = 0; must_be_exact && i < ints.count; i++)
        if (ints.items[i] < INT32_MIN || ints.items[i] > INT32_MAX)
            return false;
    return operand->attribute != NULL;
}

static void put_constant_ints(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, const Node *node,
                              const Value *value)
{
    Attribute numbers = {0};
    attribute_fill(lowerer->arena, &numbers, value->constant);
    IntList ints = {numbers.ints, numbers.count};
    if (lowers_to_pir(lowerer) ? !has_slot(record, operand->slot) : fits_legacy_attribute(operand, node, ints)) {
        set_ints_attribute(lowerer, record, operand, ints);
        return;
    }
    Variable *variable;
    if (is_written_as(node, OP_RESIZE)) {
        Tensor sizes = tensor_allocate(lowerer->arena, DTYPE_I32, &(int64_t){ints.count}, 1);
        for (int i = 0; i < ints.count; i++)
            tensor_set_int(&sizes, i, ints.items[i]);
        variable = locate_constant(lowerer, &sizes, CONSTANT_SETTING, NULL);
    } else {
        variable = locate_ints(lowerer, ints, setting_use(node));
    }
    slot_set(lowerer->arena, &record->inputs, operand->slot, variable);
}

/* Beside a list, ProgramDesc's attribute has the entries that are constant, and -1 for the others. */
static void put_list(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, const Node *pack)
{
    Variables members = {0};
    int64_t *known = ARENA_ARRAY(lowerer->arena, int64_t, pack->input_count);
    for (int i = 0; i < pack->input_count; i++) {
        const Value *member = node_input(pack, i);
        VECTOR_PUSH(lowerer->arena, &members, locate_value(lowerer, member));
        known[i] = member->constant && tensor_count(member->constant) == 1 ? tensor_get_int(member->constant, 0) : -1;
    }
    bool has_list_slot = lowers_to_pir(lowerer) ? has_slot(record, operand->list) : operand->list != NULL;
    Slot *slot = slot_get(lowerer->arena, &record->inputs, has_list_slot ? operand->list : operand->slot);
    slot->variables = members;
    if (lowers_to_pir(lowerer))
        slot->kind = SLOT_LIST;
    else if (has_list_slot && attribute_ints(record, operand->attribute).count)
        set_ints_attribute(lowerer, record, operand, (IntList){known, pack->input_count});
}

/* ProgramDesc's set_value and split take lists only. */
static void put_as_list(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, const Value *value)
{
    Variable *vector = locate_value(lowerer, value);
    int64_t count = meta_constant_count(&value->meta);
    slot_set(lowerer->arena, &record->inputs, operand->list, count > 1 ? NULL : vector);
    for (int64_t i = 0; count > 1 && i < count; i++) {
        Variable *element = new_variable(lowerer, NULL, declare_tensor(lowerer->arena, vector->type.dtype, NULL, 0));
        emit_pick(lowerer, vector, 0, i, element);
        VECTOR_PUSH(lowerer->arena, &slot_get(lowerer->arena, &record->inputs, operand->list)->variables, element);
    }
}

void put_ints(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, const Node *node, const Value *value)
{
    bool had_vector = slot_find(&record->inputs, operand->slot) != NULL;
    bool takes_list = lowers_to_pir(lowerer) || operand->list || had_vector;
    clear_slot(lowerer, record, operand->slot);
    clear_slot(lowerer, record, operand->list);
    if (value->constant && (!value->overwritten || !had_vector)) {
        put_constant_ints(lowerer, record, operand, node, value);
    } else if (takes_list && value->producer && value->producer->op.kind == OP_PACK) {
        put_list(lowerer, record, operand, value->producer);
    } else if (!lowers_to_pir(lowerer) && name_in(record->type, "set_value split")) {
        put_as_list(lowerer, record, operand, value);
    } else {
        Variable *vector = locate_value(lowerer, value);
        if (is_written_as(node, OP_RESIZE) && !had_vector)
            vector = emit_cast(lowerer, vector, DTYPE_I32);
        slot_set(lowerer->arena, &record->inputs, operand->slot, vector);
        /* The attribute would be taken for the rank, or checked against the operand's shape. */
        if (!lowers_to_pir(lowerer) && !had_vector && is_written_as(node, OP_RESHAPE))
            set_ints_attribute(lowerer, record, operand, (IntList){0});
    }
}
