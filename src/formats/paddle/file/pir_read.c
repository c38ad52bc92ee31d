#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "formats/paddle/file/codecs.h"

/* What a value id stands for: one variable, or a list of them. */
typedef struct Binding {
    int64_t id;
    Slot slot;
    const Block *block;
} Binding;

typedef struct Reader {
    Arena *arena;
    Diag *diag;
    PaddleProgram *program;
    Table bindings;
    RecordNames names;
} Reader;

typedef struct AttributeKind {
    const char *tag;
    AttributeType single, list;
} AttributeKind;

static const AttributeKind number_kinds[] = {
    {"0.a_bool", ATTRIBUTE_BOOL, ATTRIBUTE_BOOLS},       {"0.a_i32", ATTRIBUTE_INT, ATTRIBUTE_INTS},
    {"0.a_i64", ATTRIBUTE_INT, ATTRIBUTE_LONGS},         {"0.a_index", ATTRIBUTE_INT, ATTRIBUTE_LONGS},
    {"0.a_f32", ATTRIBUTE_FLOAT, ATTRIBUTE_FLOATS},      {"0.a_f64", ATTRIBUTE_DOUBLE, ATTRIBUTE_DOUBLES},
    {"1.a_scalar", ATTRIBUTE_DOUBLE, ATTRIBUTE_DOUBLES},
};

static Status read_block(Reader *reader, const json_t *json, Block *parent, int depth, Block **block);

static const char *text_of(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : "";
}

static const char *tag_of(const json_t *json)
{
    return text_of(json_object_get(json, "#"));
}

static const json_t *data_of(const json_t *json)
{
    return json_object_get(json, "D");
}

/* |json| is a bare number, or one with its tag. */
static bool read_number(const json_t *json, int64_t *integer, double *real)
{
    const char *special = text_of(json_object_get(json, "VD"));
    const json_t *number = json_is_object(json) ? data_of(json) : json;
    if (json_is_array(number))
        number = json_array_get(number, 1); /* a scalar: its type, then its value */
    if (json_is_integer(number) || json_is_boolean(number)) {
        *integer = json_is_true(number) ? 1 : json_integer_value(number);
        *real = (double)*integer;
        return true;
    }
    if (json_is_real(number))
        *real = json_real_value(number);
    else if (name_in(special, "NaN INF -INF"))
        *real = strtod(special, NULL);
    else
        return false;
    *integer = truncate_saturating(*real);
    return true;
}

/* |json| is one number or an array of them. Anything else leaves the attribute without a type. */
static void read_numbers(Arena *arena, const json_t *json, AttributeType type, Attribute *attribute)
{
    size_t count = json_is_array(json) ? json_array_size(json) : 1;
    int64_t *ints = ARENA_ARRAY(arena, int64_t, count);
    double *floats = ARENA_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++)
        if (!read_number(json_is_array(json) ? json_array_get(json, i) : json, &ints[i], &floats[i]))
            return;
    *attribute = (Attribute){attribute->name, type, (int)count, ints, floats, .raw = attribute->raw};
}

static Attribute read_attribute(Arena *arena, const json_t *json)
{
    Attribute attribute = {.name = text_of(json_object_get(json, "N")), .raw = json};
    const json_t *value = json_object_get(json, "AT");
    const json_t *data = data_of(value);
    const char *tag = tag_of(value);
    bool is_list = !strcmp(tag, "0.a_array");
    if (name_in(tag, "0.a_str 1.a_layout")) {
        attribute.type = ATTRIBUTE_STRING;
        attribute.text = text_of(data);
    } else if (!strcmp(tag, "1.a_dtype")) {
        attribute.type = ATTRIBUTE_DTYPE;
        attribute_fill(arena, &attribute,
                       &(Tensor){DTYPE_I32, .data = &(int32_t){dtype_code(dtype_of_name(text_of(data)))}});
    } else if (!strcmp(tag, "1.a_intarray")) {
        read_numbers(arena, data, ATTRIBUTE_SHAPE, &attribute);
    } else if (is_list && !json_array_size(data)) {
        attribute.type = ATTRIBUTE_LONGS;
    }
    const char *number_tag = is_list ? tag_of(json_array_get(data, 0)) : tag;
    for (size_t i = 0; i < COUNT_OF(number_kinds); i++)
        if (!strcmp(number_tag, number_kinds[i].tag))
            read_numbers(arena, is_list ? data : value, is_list ? number_kinds[i].list : number_kinds[i].single,
                         &attribute);
    return attribute;
}

static Status read_variable(Reader *reader, Block *block, const json_t *type, int64_t id, Variables *variables)
{
    const char *name = id ? arena_printf(reader->arena, "%%%lld", (long long)id) : NULL;
    Variable *variable = variable_create(reader->arena, reader->program, block, name);
    VECTOR_PUSH(reader->arena, variables, variable);
    variable->id = id;
    variable->raw = type;
    variable->type.kind = TYPE_OTHER;
    if (!json_is_object(type))
        return FAIL(reader->diag, STATUS_BAD_MODEL, "a value has no type");
    variable->is_array = !strcmp(tag_of(type), "1.t_dense_tensor_array");
    if (variable->is_array)
        variable->item_dtype = dtype_of_name(tag_of(json_array_get(data_of(type), 0)));
    if (strcmp(tag_of(type), "0.t_dtensor") != 0)
        return STATUS_OK;

    const json_t *fields = data_of(type);
    const json_t *shape = json_array_get(fields, 1);
    int64_t dims[MAX_RANK];
    if (json_array_size(shape) > MAX_RANK)
        return FAIL(reader->diag, STATUS_LIMIT, "a value has more than %d dims", MAX_RANK);
    bool valid = json_is_array(shape) && json_array_size(fields) == 5;
    for (size_t i = 0; i < json_array_size(shape); i++) {
        valid &= json_is_integer(json_array_get(shape, i));
        dims[i] = json_integer_value(json_array_get(shape, i));
    }
    if (!valid)
        return FAIL(reader->diag, STATUS_BAD_MODEL, "a value has a malformed tensor type");
    DType dtype = dtype_of_name(tag_of(json_array_get(fields, 0)));
    variable->type = declare_tensor(reader->arena, dtype, dims, (int)json_array_size(shape));
    variable->has_lod = json_array_size(json_array_get(fields, 3)) > 0;
    return STATUS_OK;
}

static bool binding_has_id(const void *binding, const void *id)
{
    return ((const Binding *)binding)->id == *(const int64_t *)id;
}

static const Binding *find_binding(const Reader *reader, int64_t id)
{
    return table_find(&reader->bindings, hash_mix(0, (uint64_t)id), binding_has_id, &id);
}

/* A block's argument has its id under another key than a result. */
static int64_t id_of(const json_t *json)
{
    return json_integer_value(json_object_get(json, json_object_get(json, "%") ? "%" : "#"));
}

static Status bind(Reader *reader, const Block *block, int64_t id, Slot slot)
{
    if (id == 0 || id > PIR_MAX_ID || id < -PIR_MAX_ID)
        return FAIL(reader->diag, STATUS_BAD_MODEL, "a value has no valid id");
    if (find_binding(reader, id))
        return FAIL(reader->diag, STATUS_BAD_MODEL, "value %%%lld is defined twice", (long long)id);
    Binding *binding = arena_copy(reader->arena, &(Binding){id, slot, block}, sizeof *binding);
    table_insert(reader->arena, &reader->bindings, hash_mix(0, (uint64_t)id), binding);
    if (id > reader->program->last_id)
        reader->program->last_id = id;
    return STATUS_OK;
}

/* The members of a list have no ids until a split gives them some. */
static Status read_result(Reader *reader, Block *block, const json_t *json, bool may_be_list, Slot *slot)
{
    const json_t *type = json_object_get(json, "TT");
    *slot = (Slot){.name = ""};
    if (may_be_list && !strcmp(tag_of(type), "0.t_vec")) {
        slot->kind = SLOT_LIST;
        for (size_t i = 0; i < json_array_size(data_of(type)); i++)
            TRY(read_variable(reader, block, json_array_get(data_of(type), i), 0, &slot->variables));
    } else {
        TRY(read_variable(reader, block, type, id_of(json), &slot->variables));
    }
    return bind(reader, block, id_of(json), *slot);
}

static Status read_operands(Reader *reader, const Block *block, const json_t *json, Slots *slots)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        int64_t id = id_of(json_array_get(json, i));
        const Binding *binding = find_binding(reader, id);
        if (id && (!binding || !block_encloses(binding->block, block)))
            return FAIL(reader->diag, STATUS_BAD_MODEL, "reads %%%lld, which is not defined before it", (long long)id);
        VECTOR_PUSH(reader->arena, slots, binding ? binding->slot : (Slot){.name = ""});
    }
    return STATUS_OK;
}

static Status read_parameter(Reader *reader, Block *block, const json_t *json)
{
    const json_t *name = json_array_get(json_object_get(json, "A"), 3);
    const json_t *persistable = json_array_get(json_object_get(json, "OA"), 0);
    if (!json_is_string(name))
        return FAIL(reader->diag, STATUS_BAD_MODEL, "a parameter has no name");
    if (block->parent)
        return FAIL(reader->diag, STATUS_UNSUPPORTED, "parameter '%s' is declared within a block", text_of(name));
    Slot slot;
    TRY(read_result(reader, block, json_object_get(json, "O"), false, &slot));
    Variable *variable = slot.variables.items[0];
    variable->name = text_of(name);
    variable->is_unstored = persistable && !json_integer_value(persistable);
    variable->is_parameter = !variable->is_unstored;
    if (variable->is_unstored)
        variable->type.kind = TYPE_OTHER;
    variable->raw = json;
    return STATUS_OK;
}

static Status read_combine(Reader *reader, const Block *block, const OpRecord *record, const json_t *results)
{
    Slot list = {.name = "", .kind = SLOT_LIST};
    for (size_t i = 0; i < record->inputs.count; i++) {
        const Slot *member = &record->inputs.items[i];
        if (member->kind == SLOT_LIST || !member->variables.count)
            return FAIL(reader->diag, STATUS_UNSUPPORTED, "a list holds something other than single values");
        VECTOR_PUSH(reader->arena, &list.variables, member->variables.items[0]);
    }
    return bind(reader, block, id_of(json_array_get(results, 0)), list);
}

/* A split names all members of a list, and a slice the one at its index. */
static Status read_members(Reader *reader, const Block *block, const OpRecord *record, const json_t *results)
{
    const Variables *members = &record->inputs.items[0].variables;
    uint64_t first = (uint64_t)attribute_int(record, "index", 0);
    if (first > members->count || json_array_size(results) > members->count - first)
        return FAIL(reader->diag, STATUS_BAD_MODEL, "reads past the end of a list of %zu", members->count);
    for (size_t i = 0; i < json_array_size(results); i++) {
        int64_t id = id_of(json_array_get(results, i));
        Variable **member = &members->items[first + i];
        TRY(bind(reader, block, id, (Slot){.name = "", .variables = {member, 1, 1}}));
        if (!(*member)->id) {
            (*member)->id = id;
            (*member)->name = arena_printf(reader->arena, "%%%lld", (long long)id);
        }
    }
    return STATUS_OK;
}

static Status read_regions(Reader *reader, const json_t *json, Block *parent, int depth, OpRecord *record)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *blocks = json_object_get(json_array_get(json, i), "blocks");
        if (json_array_size(blocks) != 1)
            return FAIL(reader->diag, STATUS_UNSUPPORTED, "a region has %zu blocks, not one", json_array_size(blocks));
        Block *block;
        TRY(read_block(reader, json_array_get(blocks, 0), parent, depth, &block));
        VECTOR_PUSH(reader->arena, &record->blocks, block);
    }
    return STATUS_OK;
}

static Status read_record(Reader *reader, Block *block, int depth, const json_t *json)
{
    const char *tag = tag_of(json);
    if (!strcmp(tag, "p"))
        return read_parameter(reader, block, json);
    const json_t *attributes = json_object_get(json, "A");
    const json_t *results = json_object_get(json, "O");
    if (!strchr(tag, '.') || !json_is_array(results))
        return FAIL(reader->diag, STATUS_BAD_MODEL, "lacks its name or its results");

    OpRecord *record = ARENA_NEW(reader->arena, OpRecord);
    bool is_pd_op = strncmp(tag, "1.", 2) == 0 && !strchr(tag + 2, '.');
    *record = (OpRecord){.type = is_pd_op ? tag + 2 : tag, .raw = json};
    for (size_t i = 0; i < json_array_size(attributes); i++)
        VECTOR_PUSH(reader->arena, &record->attributes, read_attribute(reader->arena, json_array_get(attributes, i)));
    TRY(record_check_names(reader->arena, reader->diag, &reader->names, record));
    TRY(read_operands(reader, block, json_object_get(json, "I"), &record->inputs));
    if (!strcmp(tag, "0.combine"))
        return read_combine(reader, block, record, results);
    if (name_in(tag, "0.split 0.slice") && record->inputs.count && record->inputs.items[0].kind == SLOT_LIST)
        return read_members(reader, block, record, results);

    TRY(read_regions(reader, json_object_get(json, "regions"), block, depth + 1, record));
    for (size_t i = 0; i < json_array_size(results); i++) {
        Slot slot;
        TRY(read_result(reader, block, json_array_get(results, i), true, &slot));
        VECTOR_PUSH(reader->arena, &record->outputs, slot);
    }
    VECTOR_PUSH(reader->arena, &block->records, record);
    return STATUS_OK;
}

static Status read_block(Reader *reader, const json_t *json, Block *parent, int depth, Block **block)
{
    const json_t *arguments = json_object_get(json, "args");
    const json_t *records = json_object_get(json, "ops");
    if (depth > MAX_NESTING)
        return FAIL(reader->diag, STATUS_LIMIT, "blocks are nested more than %d deep", MAX_NESTING);
    if (!json_is_array(records))
        return FAIL(reader->diag, STATUS_BAD_MODEL, "a block has no list of operators");
    if (json_array_size(json_object_get(json, "kwargs")) || (!parent && json_array_size(arguments)))
        return FAIL(reader->diag, STATUS_UNSUPPORTED, "the program takes block arguments, so is no inference model");
    *block = ARENA_NEW(reader->arena, Block);
    **block = (Block){.parent = parent, .raw = json};
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        Slot slot;
        TRY(read_result(reader, *block, json_array_get(arguments, i), false, &slot));
        VECTOR_PUSH(reader->arena, &(*block)->arguments, slot.variables.items[0]);
    }
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        TRY_AT(reader->diag, read_record(reader, *block, depth, record), "operator %zu (%s)", i, tag_of(record));
    }
    return STATUS_OK;
}

static void name_unsplit_members(Arena *arena, PaddleProgram *program)
{
    for (size_t i = 0; i < program->variables.count; i++) {
        Variable *variable = program->variables.items[i];
        if (variable->id)
            continue;
        variable->id = ++program->last_id;
        variable->name = arena_printf(arena, "%%%lld", (long long)variable->id);
    }
}

void pir_release(void *json)
{
    json_decref(json);
}

Status pir_read(Arena *arena, Diag *diag, MappedFile file, PaddleProgram *program)
{
    json_error_t error = {0};
    json_t *root = json_loadb((const char *)file.bytes, file.size, 0, &error);
    if (!root && (!error.text[0] || json_error_code(&error) == json_error_out_of_memory))
        return FAIL(diag, STATUS_NO_MEMORY, "out of memory");
    if (!root)
        return FAIL(diag, STATUS_BAD_MODEL, "is not valid JSON: line %d, column %d: %s", error.line, error.column,
                    error.text);
    arena_defer(arena, pir_release, root);
    const json_t *header = json_object_get(root, "base_code");
    if (strcmp(text_of(json_object_get(header, "magic")), "pir") != 0)
        return FAIL(diag, STATUS_BAD_MODEL, "is JSON, but no Paddle program: base_code.magic is not \"pir\"");

    *program = (PaddleProgram){.format = FORMAT_PIR, .raw = root};
    program->version = json_integer_value(json_object_get(header, "version"));
    Reader reader = {.arena = arena, .diag = diag, .program = program};
    OpRecord module = {0};
    TRY(read_regions(&reader, json_object_get(json_object_get(root, "program"), "regions"), NULL, 0, &module));
    if (module.blocks.count != 1)
        return FAIL(diag, STATUS_BAD_MODEL, "the program has %zu regions, not one", module.blocks.count);
    program->main = module.blocks.items[0];
    name_unsplit_members(arena, program);
    return STATUS_OK;
}
