#include "formats/onnx/parameters.h"

#include <math.h>

enum {
    MAX_ACTIVATIONS = 6,
    FIRST_OPSET_WITH_NEGATIVE_AXES = 11,
};

static const OpKind activation_kinds[] = {OP_SIGMOID, OP_TANH, OP_RELU, OP_SOFTSIGN, OP_SOFTPLUS};

static const OpField *field_of(OpKind kind, const OnnxAttribute *attribute)
{
    const OpField *field = op_fields(kind);
    while (field->offset != attribute->slot)
        field++;
    return field;
}

static void *member(const Op *op, const OpField *field)
{
    return (char *)op + field->offset;
}

/* NULL unless the attribute is a string that names one of several values. */
static const char *const *choices_of(const OnnxAttribute *attribute, const OpField *field)
{
    if (attribute->role == ROLE_FLAG)
        return NULL;
    return attribute->choices ? attribute->choices : field->choices;
}

/* These two are for bool, int and enum fields. */
static int64_t get_number(const Op *op, const OpField *field)
{
    if (field->type == FIELD_BOOL)
        return *(bool *)member(op, field);
    return field->type == FIELD_INT ? *(int64_t *)member(op, field) : *(unsigned *)member(op, field);
}

static void set_number(Op *op, const OpField *field, int64_t number)
{
    if (field->type == FIELD_BOOL)
        *(bool *)member(op, field) = number;
    else if (field->type == FIELD_INT)
        *(int64_t *)member(op, field) = number;
    else
        *(unsigned *)member(op, field) = (unsigned)number;
}

static int64_t preset_number(const OnnxAttribute *attribute)
{
    return isinf(attribute->preset) ? INT64_MAX : (int64_t)attribute->preset;
}

Op onnx_preset_op(const OnnxOperator *row)
{
    Op op;
    memset(&op, 0, sizeof op);
    op.kind = row->kind;
    FOR_EACH_ATTRIBUTE (attribute, row) {
        if (!attribute_is_field(attribute) || attribute->preset == 0)
            continue;
        const OpField *field = field_of(op.kind, attribute);
        if (field->type == FIELD_FLOAT)
            *(float *)member(&op, field) = (float)attribute->preset;
        else
            set_number(&op, field, preset_number(attribute));
    }
    return op;
}

Op onnx_default_op(OpKind kind)
{
    const OnnxOperator *newest = &(OnnxOperator){.kind = kind};
    for (const OnnxOperator *row = onnx_operators; row < onnx_operators + onnx_operator_count; row++)
        if (row->kind == kind && !row->expansion && row->opsets.first > newest->opsets.first)
            newest = row;
    Op op = onnx_preset_op(newest);
    FOR_EACH_ATTRIBUTE (attribute, newest) {
        if (attribute->role == ROLE_FIELD && attribute->required && field_of(kind, attribute)->type == FIELD_INT)
            set_number(&op, field_of(kind, attribute), INT64_MIN);
    }
    return op;
}

static bool read_choice(const char *const *choices, const AttributeProto *record, Op *op, const OpField *field)
{
    for (int i = 0; record->type == ATTRIBUTE_TYPE(STRING) && choices[i]; i++) {
        if (bytes_spell(record->s, choices[i])) {
            set_number(op, field, i);
            return true;
        }
    }
    return false;
}

static bool read_activations(Arena *arena, const AttributeProto *record, IntList *list)
{
    if (record->type != ATTRIBUTE_TYPE(STRINGS) || record->n_strings > MAX_ACTIVATIONS)
        return false;
    int64_t *kinds = ARENA_ARRAY(arena, int64_t, record->n_strings);
    for (size_t i = 0; i < record->n_strings; i++) {
        for (size_t k = 0; k < COUNT_OF(activation_kinds); k++)
            if (bytes_spell(record->strings[i], op_name(activation_kinds[k])))
                kinds[i] = activation_kinds[k];
        if (kinds[i] == OP_OPAQUE)
            return false;
    }
    *list = (IntList){kinds, (int)record->n_strings};
    return true;
}

static bool read_string(Arena *arena, const AttributeProto *record, const char **string)
{
    if (record->type != ATTRIBUTE_TYPE(STRING) || !record->s.len || memchr(record->s.data, 0, record->s.len))
        return false;
    *string = memcpy(arena_alloc(arena, record->s.len + 1, 1), record->s.data, record->s.len);
    return true;
}

static bool read_number(const OnnxAttribute *attribute, const AttributeProto *record, Op *op, const OpField *field)
{
    bool fits = field->type == FIELD_INT || record->i == preset_number(attribute) ||
                (field->type == FIELD_DTYPE ? record->i > 0 && record->i < DTYPE_COUNT : (uint64_t)record->i <= 1);
    set_number(op, field, record->i);
    return fits && record->type == ATTRIBUTE_TYPE(INT);
}

bool onnx_read_parameter(Arena *arena, const OnnxAttribute *attribute, const AttributeProto *record, Op *op)
{
    const OpField *field = field_of(op->kind, attribute);
    if (attribute->role == ROLE_PRESENCE) {
        set_number(op, field, true);
        return true;
    }
    if (attribute->role == ROLE_ACTIVATIONS)
        return read_activations(arena, record, member(op, field));
    if (choices_of(attribute, field))
        return read_choice(choices_of(attribute, field), record, op, field);
    switch (field->type) {
    case FIELD_FLOAT:
        *(float *)member(op, field) = record->f;
        return record->type == ATTRIBUTE_TYPE(FLOAT);
    case FIELD_INTS:
        *(IntList *)member(op, field) = (IntList){record->ints, (int)record->n_ints};
        return record->type == ATTRIBUTE_TYPE(INTS);
    case FIELD_STRING:
        return read_string(arena, record, member(op, field));
    default:
        return read_number(attribute, record, op, field);
    }
}

/* Gives |spelled| the field's value in |op|, as far as the attribute can say it. */
static void carry_over(const OnnxAttribute *attribute, const Op *op, Op *spelled)
{
    const OpField *field = field_of(op->kind, attribute);
    if (field->type == FIELD_FLOAT)
        *(float *)member(spelled, field) = *(float *)member(op, field);
    else if (field->type == FIELD_INTS)
        *(IntList *)member(spelled, field) = *(IntList *)member(op, field);
    else if (field->type == FIELD_STRING)
        *(const char **)member(spelled, field) = *(const char **)member(op, field);
    else if (attribute->role != ROLE_FLAG || get_number(op, field) <= 1)
        set_number(spelled, field, get_number(op, field));
}

static bool is_early_negative_axis(const OnnxAttribute *attribute, int64_t opset, const Op *op)
{
    if (opset >= FIRST_OPSET_WITH_NEGATIVE_AXES || strcmp(attribute->name, "axis") != 0)
        return false;
    int64_t axis = get_number(op, field_of(op->kind, attribute));
    return axis < 0 && axis != preset_number(attribute);
}

bool onnx_parameters_fit(const OnnxOperator *row, int64_t opset, const Op *op)
{
    Op spelled = onnx_preset_op(row);
    FOR_EACH_ATTRIBUTE (attribute, row) {
        if (!attribute_is_field(attribute) || attribute->role == ROLE_IMPLIED || opset < attribute->since)
            continue;
        if (is_early_negative_axis(attribute, opset, op))
            return false;
        carry_over(attribute, op, &spelled);
    }
    return op_equal(&spelled, op);
}

AttributeProto *onnx_new_attribute(Arena *arena, const char *name, AttributeType type)
{
    AttributeProto *record = new_record(arena, &onnx__attribute_proto__descriptor);
    record->name = (char *)name;
    record->has_type = true;
    record->type = type;
    return record;
}

AttributeProto *onnx_int_attribute(Arena *arena, const char *name, int64_t value)
{
    AttributeProto *record = onnx_new_attribute(arena, name, ATTRIBUTE_TYPE(INT));
    record->has_i = true;
    record->i = value;
    return record;
}

AttributeProto *onnx_float_attribute(Arena *arena, const char *name, float value)
{
    AttributeProto *record = onnx_new_attribute(arena, name, ATTRIBUTE_TYPE(FLOAT));
    record->has_f = true;
    record->f = value;
    return record;
}

static ProtobufCBinaryData bytes_of(const char *string)
{
    return (ProtobufCBinaryData){strlen(string), (uint8_t *)string};
}

AttributeProto *onnx_string_attribute(Arena *arena, const char *name, const char *value)
{
    AttributeProto *record = onnx_new_attribute(arena, name, ATTRIBUTE_TYPE(STRING));
    record->has_s = true;
    record->s = bytes_of(value);
    return record;
}

static AttributeProto *write_list(Arena *arena, const OnnxAttribute *attribute, IntList list)
{
    AttributeProto *record = onnx_new_attribute(arena, attribute->name, ATTRIBUTE_TYPE(INTS));
    if (attribute->role != ROLE_ACTIVATIONS) {
        record->ints = (int64_t *)list.items;
        record->n_ints = (size_t)list.count;
        return record;
    }
    record->type = ATTRIBUTE_TYPE(STRINGS);
    record->strings = ARENA_ARRAY(arena, ProtobufCBinaryData, list.count);
    for (int i = 0; i < list.count; i++)
        record->strings[record->n_strings++] = bytes_of(op_name((OpKind)list.items[i]));
    return record;
}

/* The entry that records whether |attribute| was given, which follows it in its row; or NULL. */
static const OnnxAttribute *presence_flag_of(const OnnxAttribute *attribute)
{
    const OnnxAttribute *next = attribute + 1;
    return next->role == ROLE_PRESENCE && strcmp(next->name, attribute->name) == 0 ? next : NULL;
}

AttributeProto *onnx_write_parameter(Arena *arena, const OnnxAttribute *attribute, const Op *op)
{
    const OpField *field = field_of(op->kind, attribute);
    const OnnxAttribute *presence = presence_flag_of(attribute);
    if (presence && !get_number(op, field_of(op->kind, presence)))
        return NULL;
    if (field->type == FIELD_STRING)
        return onnx_string_attribute(arena, attribute->name, *(const char **)member(op, field));
    if (field->type == FIELD_INTS) {
        IntList list = *(IntList *)member(op, field);
        return list.count ? write_list(arena, attribute, list) : NULL;
    }
    if (field->type == FIELD_FLOAT) {
        float value = *(float *)member(op, field);
        bool is_implied = value == (float)attribute->preset && !presence;
        return is_implied ? NULL : onnx_float_attribute(arena, attribute->name, value);
    }
    int64_t number = get_number(op, field);
    /* Runtimes' fusions look for a spelled-out axis and group. */
    bool is_customary =
        !attribute->since && (strcmp(attribute->name, "axis") == 0 || strcmp(attribute->name, "group") == 0);
    if (number == preset_number(attribute) && !attribute->required && !is_customary)
        return NULL;
    const char *const *choices = choices_of(attribute, field);
    return choices ? onnx_string_attribute(arena, attribute->name, choices[number])
                   : onnx_int_attribute(arena, attribute->name, number);
}

bool onnx_read_composite_attribute(Arena *arena, const AttributeProto *record, CompositeAttribute *attribute)
{
    AttributeType type = record->type;
    *attribute = (CompositeAttribute){.name = arena_strdup(arena, or_empty(record->name)),
                                      .is_list = type == ATTRIBUTE_TYPE(INTS) || type == ATTRIBUTE_TYPE(FLOATS),
                                      .is_float = type == ATTRIBUTE_TYPE(FLOAT) || type == ATTRIBUTE_TYPE(FLOATS)};
    if (record->ref_attr_name || record->g || record->n_graphs)
        return false;
    if (!attribute->is_list && !attribute->is_float && type != ATTRIBUTE_TYPE(INT))
        return read_string(arena, record, &attribute->text);
    Tensor numbers = {DTYPE_I64, 1, {(int64_t)record->n_ints}, record->ints};
    if (attribute->is_float)
        numbers = (Tensor){DTYPE_F32, 1, {(int64_t)record->n_floats}, record->floats};
    if (!attribute->is_list)
        numbers = (Tensor){numbers.dtype, .data = attribute->is_float ? (void *)&record->f : (void *)&record->i};
    attribute->count = (int)tensor_count(&numbers);
    int64_t *ints = ARENA_ARRAY(arena, int64_t, attribute->count);
    double *floats = ARENA_ARRAY(arena, double, attribute->count);
    for (int i = 0; i < attribute->count; i++) {
        ints[i] = tensor_get_int(&numbers, i);
        floats[i] = tensor_get_float(&numbers, i);
    }
    attribute->ints = ints;
    attribute->floats = floats;
    return true;
}

AttributeProto *onnx_write_composite_attribute(Arena *arena, const CompositeAttribute *attribute)
{
    if (attribute->text)
        return onnx_string_attribute(arena, attribute->name, attribute->text);
    if (!attribute->is_list)
        return attribute->is_float ? onnx_float_attribute(arena, attribute->name, (float)attribute->floats[0])
                                   : onnx_int_attribute(arena, attribute->name, attribute->ints[0]);
    if (!attribute->is_float)
        return write_list(arena, &(OnnxAttribute){attribute->name}, (IntList){attribute->ints, attribute->count});
    AttributeProto *record = onnx_new_attribute(arena, attribute->name, ATTRIBUTE_TYPE(FLOATS));
    record->floats = ARENA_ARRAY(arena, float, attribute->count);
    for (int i = 0; i < attribute->count; i++)
        record->floats[record->n_floats++] = (float)attribute->floats[i];
    return record;
}
