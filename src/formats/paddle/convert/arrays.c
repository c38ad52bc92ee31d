/* Tensor arrays. In both formats one is a variable of the main block that each write changes. */
#include <string.h>

#include "formats/paddle/convert/translator.h"

static Variable *add_array(Translator *t, const char *name, DType dtype)
{
    Variable *array = add_variable(t, name, (Declared){TYPE_OTHER});
    array->is_array = true;
    array->item_dtype = dtype;
    array->raw = blank_array(t->arena, t->program->format, dtype);
    array->retyped = false;
    return array;
}

void put_arrays(Translator *t)
{
    const Variables *variables = &t->source->program.variables;
    for (size_t i = 0; i < variables->count; i++) {
        const Variable *source = variables->items[i];
        if (source->type.kind != TYPE_SEQUENCE)
            continue;
        Variable *array = t->current[i] = add_array(t, source->name, source->type.dtype);
        if (!makes_pir(t))
            continue;
        OpRecord *record = start_record(t, "create_array", NULL);
        attribute_set_int(t->arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(source->type.dtype));
        append_with_result(t, record, array);
    }
}

static Variable *operand(const Translator *t, const OpRecord *record, const char *slot)
{
    return current_of(t, slot_single(&record->inputs, slot));
}

static void put_write(Translator *t, const OpRecord *from)
{
    Variable *array = operand(t, from, "Array");
    OpRecord *record = start_record(t, makes_pir(t) ? "array_write_" : "write_to_array", NULL);
    if (makes_pir(t))
        slot_set(t->arena, &record->inputs, "Array", array);
    slot_set(t->arena, &record->inputs, "X", operand(t, from, "X"));
    slot_set(t->arena, &record->inputs, "I", operand(t, from, "I"));
    append_with_result(t, record, makes_pir(t) ? add_array(t, NULL, array->item_dtype) : array);
}

bool translate_array_record(Translator *t, const OpRecord *record)
{
    if (name_in(record->type, "write_to_array array_write_")) {
        put_write(t, record);
        return true;
    }
    return !strcmp(record->type, "create_array") && !t->block->parent;
}

bool passes_array(Arena *arena, const OpRecord *record)
{
    Variables results = flatten_slots(arena, &record->outputs);
    for (size_t i = 0; i < results.count; i++)
        if (results.items[i] && results.items[i]->type.kind == TYPE_SEQUENCE)
            return true;
    return false;
}
