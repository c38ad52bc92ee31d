/* PIR's operands that say how an operator works become attributes where they are constant. */
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/to_program_desc/to_program_desc.h"

/* The elements of a list of values, or the only one of a fill. */
static bool constant_of(Translator *t, const Variable *variable, Attribute *numbers)
{
    const OpRecord *copy = maker_of(t, variable, "assign_value");
    if (copy) {
        *numbers = *attribute_find(copy, "values");
        return true;
    }
    const OpRecord *fill = maker_of(t, variable, "fill_constant");
    if (!fill || slot_find(&fill->inputs, "ValueTensor ShapeTensor ShapeTensorList"))
        return false;
    IntList shape = attribute_ints(fill, "shape");
    if (shape.count > 1 || (shape.count == 1 && shape.items[0] != 1))
        return false;
    Tensor element = tensor_allocate(t->arena, variable->type.dtype, NULL, 0);
    tensor_set_float(&element, 0, strtod(attribute_text(fill, "str_value", ""), NULL));
    attribute_fill(t->arena, numbers, &element);
    return true;
}

static bool is_widened(const Translator *t, const Variable *variable)
{
    const OpRecord *cast = maker_of(t, variable, "cast");
    return cast && variable_at(&cast->inputs, 0)->type.dtype == DTYPE_I32;
}

/* Sizes as int32. Those that PIR takes from an int64 shape come from the int32 one, without a cast. */
static Variable *narrow_sizes(Translator *t, Variable *sizes)
{
    if (sizes->type.dtype == DTYPE_I32)
        return sizes;
    if (is_widened(t, sizes))
        return variable_at(&maker_of(t, sizes, "cast")->inputs, 0);
    const OpRecord *maker = maker_of(t, sizes, "slice fill_constant");
    Variable *whole = maker ? slot_single(&maker->inputs, "Input") : NULL;
    Attribute numbers = {0};
    bool has_narrow_twin = whole ? is_widened(t, whole) : maker && constant_of(t, sizes, &numbers);
    if (!has_narrow_twin)
        return append_cast(t, sizes, DTYPE_I32);
    OpRecord *twin = record_copy(t->arena, maker);
    if (whole)
        slot_set(t->arena, &twin->inputs, "Input", narrow_sizes(t, whole));
    else
        attribute_set_int(t->arena, twin, "dtype", ATTRIBUTE_DTYPE, dtype_code(DTYPE_I32));
    return append_with_result(t, twin, add_variable(t, NULL, with_dtype(sizes->type, DTYPE_I32)));
}

Variable *append_element(Translator *t, Variable *vector, int64_t index)
{
    OpRecord *record = start_record(t, "slice", NULL);
    slot_set(t->arena, &record->inputs, "Input", vector);
    attribute_set_int(t->arena, record, "axes", ATTRIBUTE_INTS, 0);
    attribute_set_int(t->arena, record, "starts", ATTRIBUTE_INTS, index);
    attribute_set_int(t->arena, record, "ends", ATTRIBUTE_INTS, index + 1);
    attribute_set_int(t->arena, record, "infer_flags", ATTRIBUTE_INTS, 1);
    attribute_set_ints(t->arena, record, "decrease_axis", ATTRIBUTE_INTS, (IntList){0});
    return append_with_result(t, record, add_vector(t, vector->type.dtype, 1));
}

/* The single elements of an operand. None for a vector, unless it is stacked from them or |may_cut|. */
static Variables list_elements(Translator *t, const Slot *operand, bool may_cut)
{
    if (operand->kind == SLOT_LIST)
        return operand->variables;
    Variable *vector = operand->variables.items[0];
    const OpRecord *stack = maker_of(t, vector, "stack");
    if (stack && vector->type.rank == 1)
        return stack->inputs.items[0].variables;
    Variables elements = {0};
    int64_t count = vector->type.rank ? vector->type.dims[0].size : 1;
    for (int64_t i = 0; may_cut && i < count && count <= MAX_CONTENTS; i++)
        VECTOR_PUSH(t->arena, &elements, count == 1 ? vector : append_element(t, vector, i));
    return elements;
}

/* Beside a list, the attribute has the entries that are constant, and -1 for the others. */
static void put_list(Translation *tr, const Setting *setting, const char *slot_name, Variables elements)
{
    Translator *t = tr->t;
    int64_t *known = ARENA_ARRAY(t->arena, int64_t, elements.count);
    bool is_constant = true;
    for (size_t i = 0; i < elements.count; i++) {
        Attribute numbers = {0};
        bool is_known = constant_of(t, elements.items[i], &numbers) && numbers.count == 1;
        known[i] = is_known ? numbers.ints[0] : -1;
        is_constant &= is_known;
    }
    attribute_set_ints(t->arena, tr->to, setting->names[FORMAT_PROGRAM_DESC], setting->types[FORMAT_PROGRAM_DESC],
                       (IntList){known, (int)elements.count});
    Slot slot = {slot_name};
    for (size_t i = 0; i < elements.count && !is_constant; i++)
        VECTOR_PUSH(t->arena, &slot.variables,
                    setting->holds_sizes ? narrow_sizes(t, elements.items[i]) : elements.items[i]);
    VECTOR_PUSH(t->arena, &tr->to->inputs, slot);
}

/* A float that the attribute would round stays a tensor where it can. */
static bool suits_attribute(const Setting *setting, const Attribute *numbers)
{
    AttributeType type = setting->types[FORMAT_PROGRAM_DESC];
    if (!numbers->count)
        return type == ATTRIBUTE_INTS || type == ATTRIBUTE_LONGS;
    return type != ATTRIBUTE_FLOAT || !setting->may_be_tensor || (float)numbers->floats[0] == numbers->floats[0];
}

static bool put_setting(Translation *tr, const Setting *setting, const Slot *operand)
{
    Translator *t = tr->t;
    Variable *first = operand->variables.items[0];
    Attribute numbers = {0};
    if (operand->kind != SLOT_LIST && constant_of(t, first, &numbers) && suits_attribute(setting, &numbers)) {
        put_attribute(t, tr->to, setting->names[FORMAT_PROGRAM_DESC], setting->types[FORMAT_PROGRAM_DESC], numbers);
        return true;
    }
    const OperandSlots *slots = legacy_slots(tr, setting->operand);
    Variables elements = slots && slots->list ? list_elements(t, operand, !setting->may_be_tensor) : (Variables){0};
    if (elements.count)
        put_list(tr, setting, slots->list, elements);
    else if (setting->may_be_tensor && operand->kind != SLOT_LIST)
        slot_set(t->arena, &tr->to->inputs, setting->operand, setting->holds_sizes ? narrow_sizes(t, first) : first);
    else
        return false;
    return true;
}

bool put_legacy_operands(Translation *tr)
{
    Translator *t = tr->t;
    for (size_t i = 0; i < tr->from->inputs.count; i++) {
        const Slot *from = &tr->from->inputs.items[i];
        if (!from->variables.count || !strcmp(from->name, "DropoutStateIn"))
            continue;
        Slot slot = {from->name, from->kind};
        for (size_t j = 0; j < from->variables.count; j++) {
            Variable *variable = current_of(t, from->variables.items[j]);
            if (!variable)
                return false;
            VECTOR_PUSH(t->arena, &slot.variables,
                        name_in(slot.name, "OutSize SizeTensor") ? narrow_sizes(t, variable) : variable);
        }
        const Setting *setting = setting_of_operand(tr->row, slot.name);
        if (setting && !put_setting(tr, setting, &slot))
            return false;
        slot.kind = SLOT_PLAIN;
        if (!setting)
            VECTOR_PUSH(t->arena, &tr->to->inputs, slot);
    }
    return true;
}
