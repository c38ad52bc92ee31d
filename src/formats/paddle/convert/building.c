/* The pieces of a translated program. */
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/translator.h"

Declared with_dtype(Declared type, DType dtype)
{
    type.dtype = dtype;
    return type;
}

Declared any_of_rank(Translator *t, DType dtype, int rank)
{
    int64_t dims[MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = -1;
    return declare_tensor(t->arena, dtype, dims, rank);
}

/* PIR's variables get no record, so that the writer gives them their inferred types: ProgramDesc's may be wrong. */
Variable *add_variable(Translator *t, const char *name, Declared type)
{
    if (!name)
        name = arena_printf(t->arena, "converted.tmp_%zu", t->program->variables.count);
    Variable *variable = variable_create(t->arena, t->program, t->block, name);
    variable->type = type;
    variable->retyped = true;
    if (makes_pir(t))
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

void put_cast_types(Translator *t, OpRecord *cast, DType to)
{
    DType from = variable_at(&cast->inputs, 0)->type.dtype;
    if (!makes_pir(t))
        attribute_set_int(t->arena, cast, "in_dtype", ATTRIBUTE_DTYPE, dtype_code(from));
    attribute_set_int(t->arena, cast, makes_pir(t) ? "dtype" : "out_dtype", ATTRIBUTE_DTYPE, dtype_code(to));
}

Variable *append_cast(Translator *t, Variable *x, DType dtype)
{
    OpRecord *record = start_record(t, "cast", x);
    put_cast_types(t, record, dtype);
    Declared type = makes_pir(t) ? any_of_rank(t, dtype, x->type.rank) : with_dtype(x->type, dtype);
    return append_with_result(t, record, add_variable(t, NULL, type));
}

int rank_in(const Translation *tr, const char *slot)
{
    return tr->t->ranks[slot_single(&tr->from->inputs, slot)->index];
}

Variable *result_of(const Translation *tr)
{
    return variable_at(&tr->to->outputs, 0);
}

void follow_with(Translation *tr, const char *type, Declared between)
{
    Translator *t = tr->t;
    Variable *result = result_of(tr);
    Variable **output = &tr->to->outputs.items[0].variables.items[0];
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

Variable *append_listed_values(Translation *tr, DType dtype)
{
    Translator *t = tr->t;
    Attribute values = values_listed_by(tr->from);
    int64_t length = values.count;
    bool has_shape = attribute_find(tr->from, "shape") && strcmp(tr->from->type, "full_int_array") != 0;
    IntList shape = has_shape ? attribute_ints(tr->from, "shape") : (IntList){&length, 1};
    OpRecord *record = start_record(t, "assign_value", NULL);
    attribute_set_ints(t->arena, record, "shape", ATTRIBUTE_INTS, shape);
    attribute_set_int(t->arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(dtype));
    put_attribute(t, record, "values", ATTRIBUTE_DOUBLES, values);
    return append_with_result(t, record,
                              add_variable(t, NULL, declare_tensor(t->arena, dtype, shape.items, shape.count)));
}

bool name_result_type(Translation *tr)
{
    attribute_set_int(tr->t->arena, tr->to, "dtype", ATTRIBUTE_DTYPE, dtype_code(result_of(tr)->type.dtype));
    return true;
}

/* Each release of Paddle reads another of the attributes with the values, but all read a tensor. */
bool assign_a_tensor(Translation *tr)
{
    if (!slot_find(&tr->to->inputs, "ValueTensor"))
        slot_set(tr->t->arena, &tr->to->inputs, "ValueTensor", append_listed_values(tr, result_of(tr)->type.dtype));
    return true;
}

bool interpolate_doubles(Translation *tr)
{
    Translator *t = tr->t;
    Declared result = result_of(tr)->type;
    if (result.dtype != DTYPE_F32)
        return true;
    slot_set(t->arena, &tr->to->inputs, "X", append_cast(t, slot_single(&tr->to->inputs, "X"), DTYPE_F64));
    follow_with(tr, "cast", makes_pir(t) ? any_of_rank(t, DTYPE_F64, rank_in(tr, "X")) : with_dtype(result, DTYPE_F64));
    put_cast_types(t, tr->to, DTYPE_F32);
    return true;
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
