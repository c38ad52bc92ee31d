/* Writes PIR as Paddle does: compact, with sorted keys. What was read is written back by jansson. */
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "formats/paddle/file/codecs.h"

typedef struct Writer {
    Arena *arena;
    StagedFile *file;
    int64_t last_id; /* lists get theirs here */
    int region_count;
    bool trainable; /* results have flags */
    bool out_of_memory;
} Writer;

static void write_regions(Writer *writer, Block *const *blocks, size_t count);

static void put(Writer *writer, const char *text)
{
    staged_file_write(writer->file, text, strlen(text));
}

/* For short pieces that hold no text from the model. */
PRINTF_LIKE(2) static void put_format(Writer *writer, const char *format, ...)
{
    char piece[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    put(writer, piece);
}

static void separate(Writer *writer, size_t index)
{
    put(writer, index ? "," : "");
}

static int put_dumped(const char *bytes, size_t size, void *file)
{
    staged_file_write(file, bytes, size);
    return 0;
}

static void put_json(Writer *writer, const json_t *json)
{
    if (json_dump_callback(json, put_dumped, writer->file, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY) != 0)
        writer->out_of_memory = true;
}

static void put_new(Writer *writer, json_t *json)
{
    put_json(writer, json);
    json_decref(json);
}

/* Copies one member of |object|, with a comma before it, if there is such a member. */
static void put_member(Writer *writer, const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    if (!member)
        return;
    put_format(writer, ",\"%s\":", key);
    put_json(writer, member);
}

static void write_type(Writer *writer, const Variable *variable)
{
    if (!variable->retyped) {
        const json_t *declared = json_object_get(json_object_get(variable->raw, "O"), "TT");
        put_json(writer, variable->is_parameter || variable->is_unstored ? declared : variable->raw);
        return;
    }
    put_format(writer, "{\"#\":\"0.t_dtensor\",\"D\":[{\"#\":\"%s\"},[", dtype_type_name(variable->type.dtype));
    for (int i = 0; i < variable->type.rank; i++)
        put_format(writer, "%s%lld", i ? "," : "", (long long)variable->type.dims[i].size);
    put(writer, "],\"NCHW\",[],0]}");
}

static void write_number(Writer *writer, const Attribute *attribute, int index)
{
    AttributeType type = attribute->type;
    long long integer = attribute->ints[index];
    double real = attribute->floats[index];
    bool is_long = type == ATTRIBUTE_LONG || type == ATTRIBUTE_LONGS;
    if (type == ATTRIBUTE_BOOL) {
        put_format(writer, "{\"#\":\"0.a_bool\",\"D\":%s}", integer ? "true" : "false");
    } else if (type == ATTRIBUTE_INT || type == ATTRIBUTE_INTS || is_long) {
        put_format(writer, "{\"#\":\"0.a_i%d\",\"D\":%lld}", is_long ? 64 : 32, integer);
    } else {
        put_format(writer, "{\"#\":\"0.a_f%d\",", type == ATTRIBUTE_FLOAT || type == ATTRIBUTE_FLOATS ? 32 : 64);
        if (isfinite(real)) {
            put(writer, "\"D\":");
            put_new(writer, json_real(real));
        } else if (isnan(real)) {
            put(writer, "\"VD\":\"NaN\"");
        } else {
            put_format(writer, "\"VD\":\"%s\"", real > 0 ? "INF" : "-INF");
        }
        put(writer, "}");
    }
}

static void write_attribute_value(Writer *writer, const Attribute *attribute)
{
    switch (attribute->type) {
    case ATTRIBUTE_STRING:
        put_new(writer, json_pack("{ssss}", "#", "0.a_str", "D", attribute->text));
        break;
    case ATTRIBUTE_DTYPE: {
        const char *name = dtype_attribute_name(dtype_of_code(attribute->ints[0]));
        put_format(writer, "{\"#\":\"1.a_dtype\",\"D\":\"%s\"}", name ? name : "Undefined(ALL_DTYPE)");
        break;
    }
    case ATTRIBUTE_PLACE:
        put_format(writer, "{\"#\":\"1.a_place\",\"D\":[%d,0,\"\"]}", (int)attribute->ints[0]);
        break;
    case ATTRIBUTE_SHAPE:
        put(writer, "{\"#\":\"1.a_intarray\",\"D\":[");
        for (int i = 0; i < attribute->count; i++)
            put_format(writer, "%s%lld", i ? "," : "", (long long)attribute->ints[i]);
        put(writer, "]}");
        break;
    case ATTRIBUTE_INTS:
    case ATTRIBUTE_LONGS:
    case ATTRIBUTE_FLOATS:
    case ATTRIBUTE_DOUBLES:
        put(writer, "{\"#\":\"0.a_array\",\"D\":[");
        for (int i = 0; i < attribute->count; i++) {
            separate(writer, (size_t)i);
            write_number(writer, attribute, i);
        }
        put(writer, "]}");
        break;
    default:
        write_number(writer, attribute, 0);
        break;
    }
}

static void write_attributes(Writer *writer, const OpRecord *record)
{
    put(writer, ",\"A\":[");
    for (size_t i = 0; i < record->attributes.count; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        separate(writer, i);
        if (attribute->raw) {
            put_json(writer, attribute->raw);
            continue;
        }
        put(writer, "{\"AT\":");
        write_attribute_value(writer, attribute);
        put_format(writer, ",\"N\":\"%s\"}", attribute->name);
    }
    put(writer, "]");
}

static void write_result(Writer *writer, const char *key, const Variable *variable)
{
    put_format(writer, "{\"%s\":%lld,\"TT\":", key, (long long)variable->id);
    write_type(writer, variable);
    put(writer, "}");
}

static void write_results(Writer *writer, const char *key, const Variables *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        separate(writer, i);
        write_result(writer, key, variables->items[i]);
    }
}

static void write_list_result(Writer *writer, int64_t id, const Variables *members)
{
    put_format(writer, "{\"%%\":%lld,\"TT\":{\"#\":\"0.t_vec\",\"D\":[", (long long)id);
    for (size_t i = 0; i < members->count; i++) {
        separate(writer, i);
        write_type(writer, members->items[i]);
    }
    put(writer, "]}}");
}

/* A new operator lets gradients through where it can, as the one that it replaces may have. */
static void write_new_flags(Writer *writer, size_t result_count, const Variables *results, bool has_operands)
{
    if (!writer->trainable)
        return;
    bool stops = !has_operands || !results->count || !dtype_is_float(results->items[0]->type.dtype);
    put(writer, ",\"OA\":[{\"AT\":{\"#\":\"0.a_array\",\"D\":[");
    for (size_t i = 0; i < result_count; i++)
        put_format(writer, "%s{\"#\":\"0.a_bool\",\"D\":%s}", i ? "," : "", stops ? "true" : "false");
    put(writer, "]},\"N\":\"stop_gradient\"}]");
}

static void write_combine(Writer *writer, int64_t id, const Variables *members)
{
    put(writer, "{\"#\":\"0.combine\",\"A\":[],\"I\":[");
    for (size_t i = 0; i < members->count; i++)
        put_format(writer, "%s{\"%%\":%lld}", i ? "," : "", (long long)members->items[i]->id);
    put(writer, "],\"O\":[");
    write_list_result(writer, id, members);
    put(writer, "]");
    write_new_flags(writer, 1, members, true);
    put(writer, "},");
}

static void write_split(Writer *writer, int64_t id, const Variables *members)
{
    put_format(writer, ",{\"#\":\"0.split\",\"A\":[],\"I\":[{\"%%\":%lld}],\"O\":[", (long long)id);
    write_results(writer, "%", members);
    put(writer, "]");
    write_new_flags(writer, members->count, members, true);
    put(writer, "}");
}

/* The id of each slot, which is new for a list. Captured slots come last, and are left out of |count|. */
static const int64_t *number_slots(Writer *writer, const Slots *slots, size_t *count)
{
    int64_t *ids = ARENA_ARRAY(writer->arena, int64_t, slots->count);
    for (*count = 0; *count < slots->count && slots->items[*count].kind != SLOT_CAPTURED; ++*count) {
        const Slot *slot = &slots->items[*count];
        if (slot->kind == SLOT_LIST)
            ids[*count] = ++writer->last_id;
        else if (slot->variables.count)
            ids[*count] = slot->variables.items[0]->id;
    }
    return ids;
}

static void write_record(Writer *writer, const OpRecord *record)
{
    size_t input_count;
    size_t output_count;
    const int64_t *inputs = number_slots(writer, &record->inputs, &input_count);
    const int64_t *outputs = number_slots(writer, &record->outputs, &output_count);
    for (size_t i = 0; i < input_count; i++)
        if (record->inputs.items[i].kind == SLOT_LIST)
            write_combine(writer, inputs[i], &record->inputs.items[i].variables);

    put(writer, "{\"#\":");
    put_new(writer, json_sprintf("%s%s", strchr(record->type, '.') ? "" : "1.", record->type));
    write_attributes(writer, record);
    put(writer, ",\"I\":[");
    for (size_t i = 0; i < input_count; i++)
        put_format(writer, "%s{\"%%\":%lld}", i ? "," : "", (long long)inputs[i]);
    put(writer, "],\"O\":[");
    for (size_t i = 0; i < output_count; i++) {
        const Slot *slot = &record->outputs.items[i];
        separate(writer, i);
        if (slot->kind == SLOT_LIST)
            write_list_result(writer, outputs[i], &slot->variables);
        else
            write_result(writer, "%", slot->variables.items[0]);
    }
    put(writer, "]");
    if (record->raw)
        put_member(writer, record->raw, "OA");
    else if (output_count)
        write_new_flags(writer, output_count, &record->outputs.items[0].variables, input_count > 0);
    else
        put(writer, writer->trainable ? ",\"OA\":[]" : "");
    if (record->blocks.count) {
        put(writer, ",");
        write_regions(writer, record->blocks.items, record->blocks.count);
    }
    put(writer, "}");

    for (size_t i = 0; i < output_count; i++)
        if (record->outputs.items[i].kind == SLOT_LIST && record->outputs.items[i].variables.count)
            write_split(writer, outputs[i], &record->outputs.items[i].variables);
}

static void write_parameter(Writer *writer, const Variable *parameter)
{
    if (parameter->raw) {
        put_json(writer, parameter->raw);
        return;
    }
    put(writer, "{\"#\":\"p\",\"A\":");
    put_new(writer, json_pack("[iiis]", 0, 1, 1, parameter->name));
    put(writer, ",\"DA\":[],\"O\":");
    write_result(writer, "%", parameter);
    put(writer, ",\"OA\":[1,0,1],\"QA\":[]}");
}

static void write_block(Writer *writer, const Block *block, int number)
{
    put_format(writer, "{\"#\":\"block_%d\",\"args\":[", number);
    write_results(writer, "#", &block->arguments);
    put(writer, "],\"ops\":[");
    size_t written = 0;
    for (size_t i = 0; i < block->variables.count; i++) {
        if (block->variables.items[i]->is_parameter || block->variables.items[i]->is_unstored) {
            separate(writer, written++);
            write_parameter(writer, block->variables.items[i]);
        }
    }
    for (size_t i = 0; i < block->records.count; i++) {
        separate(writer, written++);
        write_record(writer, block->records.items[i]);
    }
    put(writer, "]}");
}

static void write_regions(Writer *writer, Block *const *blocks, size_t count)
{
    put(writer, "\"regions\":[");
    for (size_t i = 0; i < count; i++) {
        int number = writer->region_count++;
        put_format(writer, "%s{\"#\":\"region_%d\",\"blocks\":[", i ? "," : "", number);
        write_block(writer, blocks[i], number);
        put(writer, "]}");
    }
    put(writer, "]");
}

Status pir_write(Arena *scratch, Diag *diag, const PaddleProgram *program, StagedFile *file)
{
    const json_t *header = json_object_get(program->raw, "base_code");
    Writer writer = {.arena = scratch, .file = file, .last_id = program->last_id};
    writer.trainable = json_is_true(json_object_get(header, "trainable"));
    put(&writer, "{\"base_code\":");
    put_json(&writer, header);
    put(&writer, ",\"program\":{");
    write_regions(&writer, &program->main, 1);
    put(&writer, "}}");
    if (writer.last_id > PIR_MAX_ID)
        return FAIL(diag, STATUS_LIMIT, "the ids of its new values would pass %d", PIR_MAX_ID);
    return writer.out_of_memory ? FAIL(diag, STATUS_NO_MEMORY, "out of memory") : STATUS_OK;
}
