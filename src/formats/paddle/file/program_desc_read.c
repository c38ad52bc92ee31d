#include <string.h>

#include "base/map.h"
#include "formats/paddle/file/codecs.h"
#include "formats/protobuf.h"
#include "schema/paddle.pb-c.h"

typedef struct Reader {
    Arena *arena;
    Diag *diag;
    PaddleProgram *program;
    const Paddle__ProgramDesc *message;
    bool *block_is_read;
    RecordNames names;
} Reader;

typedef struct Scope {
    const struct Scope *outer;
    Block *block;
    NameMap variables;
    int depth;
} Scope;

static Status read_block(Reader *reader, int64_t index, const Scope *outer, Block **block);

static Status declare(Reader *reader, Scope *scope, const Paddle__VarDesc *message)
{
    if (name_map_get(&scope->variables, message->name))
        return FAIL(reader->diag, STATUS_BAD_MODEL, "is declared twice");
    Variable *variable = variable_create(reader->arena, reader->program, scope->block, message->name);
    name_map_set(reader->arena, &scope->variables, message->name, variable);
    variable->raw = message;
    variable->type.kind = TYPE_OTHER;

    Paddle__VarType__Type kind = message->type->type;
    const Paddle__VarType__DenseTensorDesc *dense = message->type->dense_tensor;
    if (kind == PADDLE__VAR_TYPE__TYPE__DENSE_TENSOR && dense) {
        if (dense->tensor->n_dims > MAX_RANK)
            return FAIL(reader->diag, STATUS_LIMIT, "has more than %d dims", MAX_RANK);
        variable->type = declare_tensor(reader->arena, dtype_of_code(dense->tensor->data_type), dense->tensor->dims,
                                        (int)dense->tensor->n_dims);
        variable->has_lod = dense->legacy_lod_level > 0;
    }
    const Paddle__VarType__DenseTensorArrayDesc *array = message->type->tensor_array;
    variable->is_array = kind == PADDLE__VAR_TYPE__TYPE__DENSE_TENSOR_ARRAY;
    if (variable->is_array && array && array->legacy_lod_level == 0)
        variable->item_dtype = dtype_of_code(array->tensor->data_type);
    variable->is_parameter = message->persistable && !scope->outer && kind != PADDLE__VAR_TYPE__TYPE__RAW &&
                             kind != PADDLE__VAR_TYPE__TYPE__FEED_MINIBATCH &&
                             kind != PADDLE__VAR_TYPE__TYPE__FETCH_LIST;
    return STATUS_OK;
}

static Status resolve(Reader *reader, const Scope *scope, const char *name, Variable **variable)
{
    *variable = NULL;
    if (!strcmp(name, "@EMPTY@"))
        return STATUS_OK;
    *variable = name_map_get(&scope->variables, name);
    for (const Scope *outer = scope->outer; outer && !*variable; outer = outer->outer)
        *variable = name_map_get(&outer->variables, name);
    if (*variable)
        return STATUS_OK;
    if (((const Paddle__BlockDesc *)scope->block->raw)->forward_block_idx < 0)
        return FAIL(reader->diag, STATUS_BAD_MODEL, "names the variable '%s', which is not declared", name);
    /* It belongs to the forward block, and without a |raw| is not declared again. */
    *variable = variable_create(reader->arena, reader->program, scope->block, name);
    return STATUS_OK;
}

static Status read_slot(Reader *reader, const Scope *scope, Slot slot, char *const *names, size_t count, Slots *slots)
{
    for (size_t i = 0; i < count; i++) {
        Variable *variable;
        TRY(resolve(reader, scope, names[i], &variable));
        VECTOR_PUSH(reader->arena, &slot.variables, variable);
    }
    VECTOR_PUSH(reader->arena, slots, slot);
    return STATUS_OK;
}

static Status read_slots(Reader *reader, const Scope *scope, Paddle__OpDesc__Var *const *messages, size_t count,
                         Slots *slots)
{
    for (size_t i = 0; i < count; i++) {
        Slot slot = {.name = messages[i]->parameter};
        TRY(read_slot(reader, scope, slot, messages[i]->arguments, messages[i]->n_arguments, slots));
    }
    return STATUS_OK;
}

static void set_numbers(Arena *arena, Attribute *attribute, AttributeType type, DType dtype, const void *items,
                        size_t count)
{
    attribute->type = type;
    attribute_fill(arena, attribute, &(Tensor){dtype, 1, {(int64_t)count}, (void *)items});
}

static void set_scalars(Arena *arena, Attribute *attribute, Paddle__Scalar *const *scalars, size_t count)
{
    int64_t *ints = ARENA_ARRAY(arena, int64_t, count);
    double *floats = ARENA_ARRAY(arena, double, count);
    bool any_float = false;
    for (size_t i = 0; i < count; i++) {
        const Paddle__Scalar *scalar = scalars[i];
        if (!scalar || scalar->type == PADDLE__SCALAR__TYPE__COMPLEX128)
            return;
        bool is_float = scalar->type == PADDLE__SCALAR__TYPE__FLOAT64;
        ints[i] = scalar->type == PADDLE__SCALAR__TYPE__BOOLEAN ? scalar->b : scalar->i;
        floats[i] = is_float ? scalar->r : (double)ints[i];
        any_float |= is_float;
    }
    if (any_float)
        set_numbers(arena, attribute, ATTRIBUTE_DOUBLES, DTYPE_F64, floats, count);
    else
        set_numbers(arena, attribute, ATTRIBUTE_LONGS, DTYPE_I64, ints, count);
}

static Attribute read_attribute(Arena *arena, const Paddle__OpDesc__Attr *message)
{
    Attribute attribute = {.name = message->name, .raw = message};
    switch (message->type) {
    case PADDLE__ATTR_TYPE__STRING:
        attribute.type = ATTRIBUTE_STRING;
        attribute.text = message->s;
        break;
    case PADDLE__ATTR_TYPE__BOOLEAN:
        set_numbers(arena, &attribute, ATTRIBUTE_BOOL, DTYPE_I32, &message->b, 1);
        break;
    case PADDLE__ATTR_TYPE__INT:
        set_numbers(arena, &attribute, ATTRIBUTE_INT, DTYPE_I32, &message->i, 1);
        break;
    case PADDLE__ATTR_TYPE__LONG:
        set_numbers(arena, &attribute, ATTRIBUTE_INT, DTYPE_I64, &message->l, 1);
        break;
    case PADDLE__ATTR_TYPE__FLOAT:
        set_numbers(arena, &attribute, ATTRIBUTE_FLOAT, DTYPE_F32, &message->f, 1);
        break;
    case PADDLE__ATTR_TYPE__FLOAT64:
        set_numbers(arena, &attribute, ATTRIBUTE_DOUBLE, DTYPE_F64, &message->float64, 1);
        break;
    case PADDLE__ATTR_TYPE__BOOLEANS:
        set_numbers(arena, &attribute, ATTRIBUTE_BOOLS, DTYPE_I32, message->bools, message->n_bools);
        break;
    case PADDLE__ATTR_TYPE__INTS:
        set_numbers(arena, &attribute, ATTRIBUTE_INTS, DTYPE_I32, message->ints, message->n_ints);
        break;
    case PADDLE__ATTR_TYPE__LONGS:
        set_numbers(arena, &attribute, ATTRIBUTE_LONGS, DTYPE_I64, message->longs, message->n_longs);
        break;
    case PADDLE__ATTR_TYPE__FLOATS:
        set_numbers(arena, &attribute, ATTRIBUTE_FLOATS, DTYPE_F32, message->floats, message->n_floats);
        break;
    case PADDLE__ATTR_TYPE__FLOAT64S:
        set_numbers(arena, &attribute, ATTRIBUTE_DOUBLES, DTYPE_F64, message->float64s, message->n_float64s);
        break;
    case PADDLE__ATTR_TYPE__SCALAR:
        set_scalars(arena, &attribute, &message->scalar, 1);
        break;
    case PADDLE__ATTR_TYPE__SCALARS:
        set_scalars(arena, &attribute, message->scalars, message->n_scalars);
        break;
    default:
        break;
    }
    return attribute;
}

static Status read_sub_blocks(Reader *reader, const Scope *scope, const int32_t *indices, size_t count,
                              OpRecord *record)
{
    for (size_t i = 0; i < count; i++) {
        Block *block;
        TRY(read_block(reader, indices[i], scope, &block));
        VECTOR_PUSH(reader->arena, &record->blocks, block);
    }
    return STATUS_OK;
}

/* Some attributes name variables or blocks. */
static Status read_references(Reader *reader, const Scope *scope, const Paddle__OpDesc__Attr *message, OpRecord *record)
{
    Slot slot = {.name = message->name, .kind = SLOT_ATTRIBUTE};
    switch (message->type) {
    case PADDLE__ATTR_TYPE__VAR:
        return read_slot(reader, scope, slot, &message->var_name, message->var_name != NULL, &record->inputs);
    case PADDLE__ATTR_TYPE__VARS:
        return read_slot(reader, scope, slot, message->vars_name, message->n_vars_name, &record->inputs);
    case PADDLE__ATTR_TYPE__BLOCK:
        return read_sub_blocks(reader, scope, &message->block_idx, 1, record);
    case PADDLE__ATTR_TYPE__BLOCKS:
        return read_sub_blocks(reader, scope, message->blocks_idx, message->n_blocks_idx, record);
    default:
        return STATUS_OK;
    }
}

static Status read_record(Reader *reader, const Scope *scope, const Paddle__OpDesc *message)
{
    OpRecord *record = ARENA_NEW(reader->arena, OpRecord);
    *record = (OpRecord){.type = message->type, .raw = message};
    TRY(read_slots(reader, scope, message->inputs, message->n_inputs, &record->inputs));
    TRY(read_slots(reader, scope, message->outputs, message->n_outputs, &record->outputs));
    for (size_t i = 0; i < message->n_attrs; i++) {
        VECTOR_PUSH(reader->arena, &record->attributes, read_attribute(reader->arena, message->attrs[i]));
        TRY(read_references(reader, scope, message->attrs[i], record));
    }
    VECTOR_PUSH(reader->arena, &scope->block->records, record);
    return record_check_names(reader->arena, reader->diag, &reader->names, record);
}

static Status read_block(Reader *reader, int64_t index, const Scope *outer, Block **block)
{
    if (index < 0 || (size_t)index >= reader->message->n_blocks)
        return FAIL(reader->diag, STATUS_BAD_MODEL, "block %lld does not exist", (long long)index);
    if (reader->block_is_read[index])
        return FAIL(reader->diag, STATUS_BAD_MODEL, "block %lld is the body of two operators, or lies within itself",
                    (long long)index);
    reader->block_is_read[index] = true;
    Scope scope = {.outer = outer, .block = ARENA_NEW(reader->arena, Block), .depth = outer ? outer->depth + 1 : 0};
    if (scope.depth > MAX_NESTING)
        return FAIL(reader->diag, STATUS_LIMIT, "blocks are nested more than %d deep", MAX_NESTING);

    const Paddle__BlockDesc *message = reader->message->blocks[index];
    *scope.block = (Block){.index = (int)index, .parent = outer ? outer->block : NULL, .raw = message};
    reader->program->has_grad_blocks |= message->forward_block_idx >= 0;
    for (size_t i = 0; i < message->n_vars; i++)
        TRY_AT(reader->diag, declare(reader, &scope, message->vars[i]), "variable '%s'", message->vars[i]->name);
    for (size_t i = 0; i < message->n_ops; i++)
        TRY_AT(reader->diag, read_record(reader, &scope, message->ops[i]), "operator %zu (%s)", i,
               message->ops[i]->type);
    *block = scope.block;
    return STATUS_OK;
}

Status program_desc_read(Arena *arena, Diag *diag, MappedFile file, PaddleProgram *program)
{
    ProtobufCMessage *parsed;
    TRY_AT(diag, protobuf_unpack(arena, diag, &paddle__program_desc__descriptor, file.bytes, file.size, &parsed),
           "is damaged, or is no Paddle program");
    const Paddle__ProgramDesc *message = (const Paddle__ProgramDesc *)parsed;
    if (!message->n_blocks)
        return FAIL(diag, STATUS_BAD_MODEL, "is no Paddle program: it has no blocks");
    *program = (PaddleProgram){.format = FORMAT_PROGRAM_DESC, .raw = message};
    program->version = message->version ? message->version->version : 0;
    Reader reader = {arena, diag, program, message, ARENA_ARRAY(arena, bool, message->n_blocks)};
    return read_block(&reader, 0, NULL, &program->main);
}
