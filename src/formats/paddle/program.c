#include "formats/paddle/program.h"

#include <string.h>

typedef struct ElementType {
    int code;
    const char *attribute_name, *type_name;
} ElementType;

static const ElementType element_types[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {0, "bool", "0.t_bool"},
    [DTYPE_I16] = {1, "int16", "0.t_i16"},
    [DTYPE_I32] = {2, "int32", "0.t_i32"},
    [DTYPE_I64] = {3, "int64", "0.t_i64"},
    [DTYPE_F16] = {4, "float16", "0.t_f16"},
    [DTYPE_F32] = {5, "float32", "0.t_f32"},
    [DTYPE_F64] = {6, "float64", "0.t_f64"},
    [DTYPE_U8] = {20, "uint8", "0.t_ui8"},
    [DTYPE_I8] = {21, "int8", "0.t_i8"},
    [DTYPE_BF16] = {22, "bfloat16", "0.t_bf16"},
    [DTYPE_C64] = {23, "complex64", "0.t_c64"},
    [DTYPE_C128] = {24, "complex128", "0.t_c128"},
    [DTYPE_F8E4M3FN] = {32, "float8_e4m3fn", "0.t_f8e4m3fn"},
    [DTYPE_F8E5M2] = {33, "float8_e5m2", "0.t_f8e5m2"},
};

DType dtype_of_code(int64_t code)
{
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (element_types[dtype].type_name && element_types[dtype].code == code)
            return dtype;
    return DTYPE_UNKNOWN;
}

int dtype_code(DType dtype)
{
    return element_types[dtype].type_name ? element_types[dtype].code : -1;
}

const char *dtype_attribute_name(DType dtype)
{
    return element_types[dtype].attribute_name;
}

const char *dtype_type_name(DType dtype)
{
    return element_types[dtype].type_name;
}

DType dtype_of_name(const char *either_name)
{
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const ElementType *type = &element_types[dtype];
        if (type->type_name && (!strcmp(either_name, type->type_name) || !strcmp(either_name, type->attribute_name)))
            return dtype;
    }
    return DTYPE_UNKNOWN;
}

Variable *variable_create(Arena *arena, Program *program, Block *block, const char *name)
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

bool block_encloses(const Block *outer, const Block *inner)
{
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

static const char *next_word(const char *words)
{
    words += strcspn(words, " ");
    return *words ? words + 1 : words;
}

bool word_in(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (; words && *words; words = next_word(words))
        if (strcspn(words, " ") == length && !strncmp(word, words, length))
            return true;
    return false;
}

const char *word_at(Arena *arena, const char *words, int index)
{
    for (; *words && index > 0; index--)
        words = next_word(words);
    return *words ? arena_printf(arena, "%.*s", (int)strcspn(words, " "), words) : NULL;
}

Slot *slot_find(const Slots *slots, const char *names)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].variables.count && word_in(slots->items[i].name, names))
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

Attribute *attribute_find(const Record *record, const char *names)
{
    for (size_t i = 0; i < record->attributes.count; i++)
        if (word_in(record->attributes.items[i].name, names))
            return &record->attributes.items[i];
    return NULL;
}

int64_t attribute_int(const Record *record, const char *names, int64_t fallback)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute && attribute->count ? attribute->ints[0] : fallback;
}

double attribute_float(const Record *record, const char *names, double fallback)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute && attribute->count ? attribute->floats[0] : fallback;
}

const char *attribute_text(const Record *record, const char *names, const char *fallback)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute && attribute->text ? attribute->text : fallback;
}

IntList attribute_ints(const Record *record, const char *names)
{
    const Attribute *attribute = attribute_find(record, names);
    return attribute ? (IntList){attribute->ints, attribute->count} : (IntList){0};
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

static Attribute *reset_attribute(Arena *arena, Record *record, const char *name, AttributeType type)
{
    Attribute *attribute = attribute_find(record, name);
    if (!attribute) {
        VECTOR_PUSH(arena, &record->attributes, (Attribute){0});
        attribute = &record->attributes.items[record->attributes.count - 1];
    }
    *attribute = (Attribute){.name = name, .type = type};
    return attribute;
}

void attribute_set_ints(Arena *arena, Record *record, const char *name, AttributeType type, IntList values)
{
    Tensor numbers = {.dtype = DTYPE_I64, .rank = 1, .dims = {values.count}, .data = (void *)values.items};
    attribute_fill(arena, reset_attribute(arena, record, name, type), &numbers);
}

void attribute_set_floats(Arena *arena, Record *record, const char *name, AttributeType type, const double *values,
                          int count)
{
    Tensor numbers = {.dtype = DTYPE_F64, .rank = 1, .dims = {count}, .data = (void *)values};
    attribute_fill(arena, reset_attribute(arena, record, name, type), &numbers);
}

void attribute_set_int(Arena *arena, Record *record, const char *name, AttributeType type, int64_t value)
{
    attribute_set_ints(arena, record, name, type, (IntList){&value, 1});
}

void attribute_set_float(Arena *arena, Record *record, const char *name, AttributeType type, double value)
{
    attribute_set_floats(arena, record, name, type, &value, 1);
}

void attribute_set_text(Arena *arena, Record *record, const char *name, const char *text)
{
    reset_attribute(arena, record, name, ATTRIBUTE_STRING)->text = text;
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

Record *record_copy(Arena *arena, const Record *record)
{
    Record *copy = ARENA_NEW(arena, Record);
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

const char *record_label(Arena *arena, const Record *record)
{
    for (size_t i = 0; i < record->outputs.count; i++) {
        const Variables *written = &record->outputs.items[i].variables;
        if (written->count && written->items[0])
            return arena_printf(arena, "operator '%s' that writes '%s'", record->type, written->items[0]->name);
    }
    return arena_printf(arena, "operator '%s'", record->type);
}
