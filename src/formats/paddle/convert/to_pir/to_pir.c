/* The operands of PIR's records, and its inputs and outputs. */
#include "formats/paddle/convert/to_pir/to_pir.h"

#include <string.h>

static Slot current_slot(Translator *t, const char *name, const Slot *from, bool is_list)
{
    Slot slot = {name, from && is_list ? SLOT_LIST : SLOT_PLAIN};
    for (size_t i = 0; from && i < from->variables.count; i++)
        VECTOR_PUSH(t->arena, &slot.variables, current_of(t, from->variables.items[i]));
    return slot;
}

static Variable *append_setting(Translation *tr, const Setting *setting)
{
    Attribute value = setting_value(tr, setting);
    switch (setting->types[FORMAT_PROGRAM_DESC]) {
    case ATTRIBUTE_FLOAT:
        return append_number(tr->t, DTYPE_F32, value.floats[0]);
    case ATTRIBUTE_INT:
        return append_number(tr->t, DTYPE_I32, value.floats[0]);
    case ATTRIBUTE_LONG:
        return append_number(tr->t, DTYPE_I64, value.floats[0]);
    default:
        return append_ints(tr->t, (IntList){value.ints, value.count});
    }
}

static bool takes_list(const Signature *signature, const char *name)
{
    for (const OperandSlots *operand = signature->operands; operand->form != FORM_END; operand++)
        if (name_in(name, operand->form == FORM_TENSORS ? operand->slot : operand->list))
            return true;
    return false;
}

/* Says how many of the source's slots it stands for. */
static size_t put_operand(Translation *tr, const char *name)
{
    Translator *t = tr->t;
    const Setting *setting = setting_of_operand(tr->row, name);
    const OperandSlots *slots = setting ? legacy_slots(tr, name) : NULL;
    const Slot *tensor = slot_find(&tr->from->inputs, name);
    const Slot *list = slots ? slot_find(&tr->from->inputs, slots->list) : NULL;
    bool uses_list = list && (slots->list_wins || !tensor);
    bool is_list = uses_list || takes_list(tr->signatures[FORMAT_PIR], name) || (tensor && tensor->variables.count > 1);
    Slot slot = current_slot(t, name, uses_list ? list : tensor, is_list);
    if (setting && !slot.variables.count)
        VECTOR_PUSH(t->arena, &slot.variables, append_setting(tr, setting));
    if (slot.variables.count || strcmp(tr->to->type, "pool3d") != 0) /* whose size is an attribute */
        VECTOR_PUSH(t->arena, &tr->to->inputs, slot);
    return (tensor != NULL) + (list != NULL);
}

static bool put_operands(Translation *tr)
{
    size_t unplaced = 0;
    for (size_t i = 0; i < tr->from->inputs.count; i++)
        unplaced += tr->from->inputs.items[i].variables.count > 0;
    const char *name;
    for (int i = 0; (name = signature_pir_input(tr->t->arena, tr->signatures[FORMAT_PIR], i)); i++)
        unplaced -= put_operand(tr, name);
    return !unplaced || !strcmp(tr->from->type, "fill_constant_batch_size_like");
}

static const char *choose_type(const OpRecord *record)
{
    if (!strcmp(record->type, "fill_constant") && slot_find(&record->inputs, "ValueTensor ShapeTensor ShapeTensorList"))
        return "full_with_tensor";
    if (!strcmp(record->type, "split") && attribute_int(record, "num", 0) > 0)
        return "split_with_num";
    if (!strcmp(record->type, "tril_triu") && !attribute_int(record, "lower", false))
        return "triu";
    return NULL;
}

static void put_inputs(Translator *t)
{
    for (size_t i = 0; i < t->source->feeds.count; i++) {
        const Variable *source = variable_at(&t->source->feeds.items[i]->outputs, 0);
        int64_t sizes[MAX_RANK];
        for (int axis = 0; axis < source->type.rank; axis++)
            sizes[axis] = source->type.dims[axis].size;
        OpRecord *record = start_record(t, "data", NULL);
        attribute_set_text(t->arena, record, "name", source->name);
        attribute_set_ints(t->arena, record, "shape", ATTRIBUTE_SHAPE, (IntList){sizes, source->type.rank});
        t->current[source->index] = append_placed(t, record, source->type, PLACE_ANYWHERE);
    }
}

static void put_outputs(Translator *t)
{
    for (size_t i = 0; i < t->source->fetches.count; i++) {
        const Variable *source = variable_at(&t->source->fetches.items[i]->inputs, 0);
        OpRecord *record = start_record(t, "fetch", current_of(t, source));
        attribute_set_text(t->arena, record, "name", source->name);
        attribute_set_int(t->arena, record, "col", ATTRIBUTE_INT, (int64_t)i);
        append_with_result(t, record, add_variable(t, NULL, source->type));
    }
}

const Destination pir_destination = {put_inputs,  put_outputs,  put_pir_control_flow,
                                     choose_type, put_operands, adjustments_for_pir};
