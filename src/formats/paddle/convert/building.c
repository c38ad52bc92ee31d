/* The pieces of a translated program. */
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/translator.h"

/* PIR's variables get no record, so that the writer gives them their inferred types: ProgramDesc's may be wrong. */
Variable *add_variable(Translator *t, const char *name, Declared type)
{
    if (!name)
        name = arena_printf(t->arena, "converted.tmp_%zu", t->program->variables.count);
    Variable *variable = variable_create(t->arena, t->program, t->block, name);
    variable->type = type;
    variable->retyped = true;
    if (t->program->format == FORMAT_PIR)
        variable->id = ++t->program->last_id;
    else
        variable->raw = blank_declaration(t->arena, VARIABLE_TENSOR);
    VECTOR_PUSH(t->arena, &t->makers, NULL);
    return variable;
}

Variable *add_vector(Translator *t, DType dtype, int64_t length)
{
    return add_variable(t, NULL, declare_tensor(t->arena, dtype, &length, 1));
}

Variable *add_successor(Translator *t, const Variable *source)
{
    return t->current[source->index] = add_variable(t, source->name, source->type);
}

Variable *current_of(const Translator *t, const Variable *source)
{
    return source ? t->current[source->index] : NULL;
}

const OpRecord *maker_of(const Translator *t, const Variable *variable, const char *types)
{
    const OpRecord *maker = t->makers.items[variable->index];
    return maker && name_in(maker->type, types) ? maker : NULL;
}

OpRecord *start_record(Translator *t, const char *type, Variable *x)
{
    OpRecord *record = ARENA_NEW(t->arena, OpRecord);
    record->type = type;
    if (x)
        slot_set(t->arena, &record->inputs, "X", x);
    return record;
}

/* State is only ever written by copies. */
void append_record(Translator *t, OpRecord *record)
{
    VECTOR_PUSH(t->arena, &t->block->records, record);
    const Variable *result = slot_single(&record->outputs, "Out Y");
    if (result && strcmp(record->type, "assign") != 0 && !record->blocks.count)
        t->makers.items[result->index] = record;
}

Variable *append_with_result(Translator *t, OpRecord *record, Variable *result)
{
    slot_set(t->arena, &record->outputs, "Out", result);
    append_record(t, record);
    return result;
}

void follow_with(Translation *tr, const char *type, Declared between)
{
    Translator *t = tr->t;
    Variable **output = &tr->to->outputs.items[0].variables.items[0], *result = *output;
    *output = add_variable(t, NULL, between);
    append_record(t, tr->to);
    tr->to = start_record(t, type, *output);
    slot_set(t->arena, &tr->to->outputs, "Out", result);
}

void put_attribute(Translator *t, OpRecord *record, const char *name, AttributeType type, Attribute value)
{
    value.name = name;
    value.type = type;
    value.raw = NULL;
    if (type == ATTRIBUTE_FLOAT || type == ATTRIBUTE_FLOATS) {
        double *rounded = ARENA_ARRAY(t->arena, double, value.count);
        for (int i = 0; i < value.count; i++)
            rounded[i] = (float)value.floats[i];
        value.floats = rounded;
    }
    Attribute *former = attribute_find(record, name);
    if (former)
        *former = value;
    else
        VECTOR_PUSH(t->arena, &record->attributes, value);
}

/* Older releases have an attribute for each element type, and leave the others empty. */
Variable *append_listed_values(Translation *tr, DType dtype)
{
    Translator *t = tr->t;
    Attribute values = {0};
    for (size_t i = 0; i < tr->from->attributes.count && !values.count; i++) {
        const Attribute *attribute = &tr->from->attributes.items[i];
        if (name_in(attribute->name, "value values") || strstr(attribute->name, "_values"))
            values = *attribute;
    }
    int64_t length = values.count;
    IntList shape = attribute_find(tr->from, "shape") ? attribute_ints(tr->from, "shape") : (IntList){&length, 1};
    OpRecord *record = start_record(t, "assign_value", NULL);
    attribute_set_ints(t->arena, record, "shape", ATTRIBUTE_INTS, shape);
    attribute_set_int(t->arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(dtype));
    put_attribute(t, record, "values", ATTRIBUTE_DOUBLES, values);
    return append_with_result(t, record,
                              add_variable(t, NULL, declare_tensor(t->arena, dtype, shape.items, shape.count)));
}

Attribute setting_value(const Translation *tr, const Setting *setting)
{
    ProgramFormat from = tr->t->source->program.format;
    const Attribute *given = attribute_find(tr->from, setting->names[from]);
    bool is_text = setting->types[FORMAT_PROGRAM_DESC] == ATTRIBUTE_STRING;
    if (given && (is_text ? given->text != NULL : given->count > 0))
        return *given;
    if (is_text)
        return (Attribute){.text = setting->usual};
    double numbers[MAX_RANK];
    int64_t count = 0;
    for (char *rest = (char *)setting->usual; *rest;)
        numbers[count++] = strtod(rest, &rest);
    Attribute usual = {0};
    attribute_fill(tr->t->arena, &usual, &(Tensor){DTYPE_F64, 1, {count}, numbers});
    return usual;
}

const OperandSlots *legacy_slots(const Translation *tr, const char *operand)
{
    for (const OperandSlots *slots = tr->signatures[FORMAT_PROGRAM_DESC]->operands; slots->form != FORM_END; slots++)
        if (slots->form == FORM_INTS && name_in(operand, slots->slot))
            return slots;
    return NULL;
}
