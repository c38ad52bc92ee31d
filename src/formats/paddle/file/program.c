#include "formats/paddle/file/program.h"

#include <string.h>

Variable *variable_create(Arena *arena, PaddleProgram *program, Block *block, const char *name)
{
    Variable *variable = ARENA_NEW(arena, Variable);
    *variable = (Variable){.name = name, .index = program->variables.count, .block = block};
    VECTOR_PUSH(arena, &program->variables, variable);
    VECTOR_PUSH(arena, &block->variables, variable);
    return variable;
}

Declared declare_tensor(Arena *arena, DType dtype, const int64_t *dims, int rank)
{
    Declared type = {.kind = TYPE_TENSOR, .dtype = dtype, .ranked = true, .rank = rank};
    type.dims = ARENA_ARRAY(arena, DeclaredDim, rank);
    for (int i = 0; i < rank; i++)
        type.dims[i].size = dims[i] < 0 ? -1 : dims[i];
    return type;
}

Declared xshape_type(Arena *arena, const Declared *x)
{
    int64_t dims[MAX_RANK + 1] = {0};
    for (int i = 0; i < x->rank; i++)
        dims[i + 1] = x->dims[i].size;
    /* Paddle refuses to read a longer list of dims. */
    int rank = x->rank < PADDLE_MAX_RANK ? x->rank + 1 : PADDLE_MAX_RANK;
    return declare_tensor(arena, x->dtype, dims, rank);
}

bool block_encloses(const Block *outer, const Block *inner)
{
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

Slot *slot_find(const Slots *slots, const char *names)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].variables.count && name_in(slots->items[i].name, names))
            return &slots->items[i];
    return NULL;
}

Variable *slot_single(const Slots *slots, const char *names)
{
    const Slot *slot = slot_find(slots, names);
    return slot && slot->kind != SLOT_LIST && slot->variables.count == 1 ? slot->variables.items[0] : NULL;
}

Slot *slot_get(Arena *arena, Slots *slots, const char *name)
{
    for (size_t i = 0; i < slots->count; i++)
        if (!strcmp(slots->items[i].name, name))
            return &slots->items[i];
    VECTOR_PUSH(arena, slots, (Slot){.name = name});
    return &slots->items[slots->count - 1];
}

void slot_set(Arena *arena, Slots *slots, const char *name, Variable *variable)
{
    Slot *slot = slot_get(arena, slots, name);
    *slot = (Slot){.name = name, .kind = slot->kind == SLOT_LIST ? SLOT_PLAIN : slot->kind};
    if (variable)
        VECTOR_PUSH(arena, &slot->variables, variable);
}

Variable *variable_at(const Slots *slots, size_t index)
{
    return index < slots->count && slots->items[index].variables.count ? slots->items[index].variables.items[0] : NULL;
}

Variables flatten_slots(Arena *arena, const Slots *slots)
{
    Variables all = {0};
    for (size_t i = 0; i < slots->count; i++)
        for (size_t j = 0; j < slots->items[i].variables.count; j++)
            VECTOR_PUSH(arena, &all, slots->items[i].variables.items[j]);
    return all;
}

Attribute *attribute_find(const OpRecord *record, const char *names)
{
    for (size_t i = 0; i < record->attributes.count; i++)
        if (name_in(record->attributes.items[i].name, names))
            return &record->attributes.items[i];
    return NULL;
}

int64_t attribute_int(const OpRecord *record, const char *names, int64_t fallback)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute && attribute->count ? attribute->ints[0] : fallback;
}

double attribute_float(const OpRecord *record, const char *names, double fallback)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute && attribute->count ? attribute->floats[0] : fallback;
}

const char *attribute_text(const OpRecord *record, const char *names, const char *fallback)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute && attribute->text ? attribute->text : fallback;
}

IntList attribute_ints(const OpRecord *record, const char *names)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute ? (IntList){attribute->ints, attribute->count} : (IntList){0};
}

bool int_list_has(IntList list, int64_t number)
{
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == number)
            return true;
    return false;
}

void attribute_fill(Arena *arena, Attribute *attribute, const Tensor *numbers)
{
    int count = (int)tensor_count(numbers);
    int64_t *ints = ARENA_ARRAY(arena, int64_t, count);
    double *floats = ARENA_ARRAY(arena, double, count);
    for (int i = 0; i < count; i++) {
        ints[i] = tensor_get_int(numbers, i);
        floats[i] = tensor_get_float(numbers, i);
    }
    attribute->count = count;
    attribute->ints = ints;
    attribute->floats = floats;
}

static Attribute *reset_attribute(Arena *arena, OpRecord *record, const char *name, AttributeType type)
{
    Attribute *attribute = attribute_find(record, name);
    if (!attribute) {
        VECTOR_PUSH(arena, &record->attributes, (Attribute){0});
        attribute = &record->attributes.items[record->attributes.count - 1];
    }
    *attribute = (Attribute){.name = name, .type = type};
    return attribute;
}

void attribute_set_ints(Arena *arena, OpRecord *record, const char *name, AttributeType type, IntList values)
{
    Tensor numbers = {.dtype = DTYPE_I64, .rank = 1, .dims = {values.count}, .data = (void *)values.items};
    attribute_fill(arena, reset_attribute(arena, record, name, type), &numbers);
}

void attribute_set_int(Arena *arena, OpRecord *record, const char *name, AttributeType type, int64_t value)
{
    attribute_set_ints(arena, record, name, type, (IntList){&value, 1});
}

void attribute_set_float(Arena *arena, OpRecord *record, const char *name, AttributeType type, double value)
{
    attribute_fill(arena, reset_attribute(arena, record, name, type), &(Tensor){DTYPE_F64, .data = &value});
}

void attribute_set_text(Arena *arena, OpRecord *record, const char *name, const char *text)
{
    reset_attribute(arena, record, name, ATTRIBUTE_STRING)->text = text;
}

static Status claim_name(Arena *arena, Diag *diag, NameMap *seen, const char *name, OpRecord *record)
{
    if (name[0] && name_map_get(seen, name) == record)
        return FAIL(diag, STATUS_BAD_MODEL, "lists '%s' twice", name);
    name_map_set(arena, seen, name, record);
    return STATUS_OK;
}

Status record_check_names(Arena *arena, Diag *diag, RecordNames *seen, OpRecord *record)
{
    for (size_t i = 0; i < record->inputs.count; i++)
        TRY(claim_name(arena, diag, &seen->inputs, record->inputs.items[i].name, record));
    for (size_t i = 0; i < record->outputs.count; i++)
        TRY(claim_name(arena, diag, &seen->outputs, record->outputs.items[i].name, record));
    for (size_t i = 0; i < record->attributes.count; i++)
        TRY(claim_name(arena, diag, &seen->attributes, record->attributes.items[i].name, record));
    return STATUS_OK;
}

static Slots copy_slots(Arena *arena, const Slots *slots)
{
    Slots copy = {0};
    for (size_t i = 0; i < slots->count; i++) {
        Slot slot = slots->items[i];
        slot.variables.items = arena_copy(arena, slot.variables.items, slot.variables.count * sizeof(Variable *));
        slot.variables.capacity = slot.variables.count;
        VECTOR_PUSH(arena, &copy, slot);
    }
    return copy;
}

OpRecord *record_copy(Arena *arena, const OpRecord *record)
{
    OpRecord *copy = ARENA_NEW(arena, OpRecord);
    copy->type = record->type;
    copy->raw = record->raw;
    copy->inputs = copy_slots(arena, &record->inputs);
    copy->outputs = copy_slots(arena, &record->outputs);
    for (size_t i = 0; i < record->attributes.count; i++)
        VECTOR_PUSH(arena, &copy->attributes, record->attributes.items[i]);
    for (size_t i = 0; i < record->blocks.count; i++)
        VECTOR_PUSH(arena, &copy->blocks, record->blocks.items[i]);
    return copy;
}

const char *record_label(Arena *arena, const OpRecord *record)
{
    for (size_t i = 0; i < record->outputs.count; i++) {
        const Variables *written = &record->outputs.items[i].variables;
        if (written->count && written->items[0])
            return arena_printf(arena, "operator '%s' that writes '%s'", record->type, written->items[0]->name);
    }
    return arena_printf(arena, "operator '%s'", record->type);
}
