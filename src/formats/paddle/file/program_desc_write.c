#include <string.h>

#include "formats/paddle/file/codecs.h"
#include "formats/protobuf.h"
#include "op/geometry.h"
#include "schema/paddle.pb-c.h"

/* Blocks keep their order, and are numbered again without those that are gone. */
typedef struct Writer {
    Arena *arena;
    size_t old_count;
    const Block **blocks; /* by old index; NULL where gone */
    int32_t *new_index;
} Writer;

static void find_blocks(Writer *writer, const Block *block)
{
    writer->blocks[block->index] = block;
    for (size_t i = 0; i < block->records.count; i++) {
        const OpRecord *record = block->records.items[i];
        for (size_t j = 0; j < record->blocks.count; j++)
            find_blocks(writer, record->blocks.items[j]);
    }
}

static Paddle__VarType *write_type(Arena *arena, const Variable *variable, const Paddle__VarType *old)
{
    Paddle__VarType__TensorDesc *tensor = ARENA_NEW(arena, Paddle__VarType__TensorDesc);
    paddle__var_type__tensor_desc__init(tensor);
    tensor->data_type = (Paddle__VarType__Type)dtype_code(variable->type.dtype);
    tensor->n_dims = (size_t)variable->type.rank;
    tensor->dims = ARENA_ARRAY(arena, int64_t, tensor->n_dims);
    for (size_t i = 0; i < tensor->n_dims; i++)
        tensor->dims[i] = variable->type.dims[i].size;

    Paddle__VarType__DenseTensorDesc *dense = ARENA_NEW(arena, Paddle__VarType__DenseTensorDesc);
    paddle__var_type__dense_tensor_desc__init(dense);
    if (old && old->dense_tensor)
        *dense = *old->dense_tensor;
    dense->tensor = tensor;

    Paddle__VarType *type = ARENA_NEW(arena, Paddle__VarType);
    paddle__var_type__init(type);
    type->type = PADDLE__VAR_TYPE__TYPE__DENSE_TENSOR;
    type->dense_tensor = dense;
    return type;
}

static Paddle__VarDesc *write_variable(Arena *arena, const Variable *variable)
{
    Paddle__VarDesc *message = ARENA_NEW(arena, Paddle__VarDesc);
    if (variable->raw) {
        *message = *(const Paddle__VarDesc *)variable->raw;
    } else {
        paddle__var_desc__init(message);
        message->has_persistable = message->has_is_parameter = true;
        message->persistable = message->is_parameter = variable->is_parameter;
    }
    message->name = (char *)variable->name;
    if (variable->retyped)
        message->type = write_type(arena, variable, message->type);
    return message;
}

static char **write_names(Arena *arena, const Variables *variables)
{
    char **names = ARENA_ARRAY(arena, char *, variables->count);
    for (size_t i = 0; i < variables->count; i++)
        names[i] = (char *)(variables->items[i] ? variables->items[i]->name : "@EMPTY@");
    return names;
}

static Paddle__OpDesc__Var **write_slots(Arena *arena, const Slots *slots, size_t *count)
{
    Paddle__OpDesc__Var **messages = ARENA_ARRAY(arena, Paddle__OpDesc__Var *, slots->count);
    *count = 0;
    for (size_t i = 0; i < slots->count; i++) {
        const Slot *slot = &slots->items[i];
        if (slot->kind == SLOT_ATTRIBUTE || slot->kind == SLOT_CAPTURED)
            continue;
        Paddle__OpDesc__Var *message = ARENA_NEW(arena, Paddle__OpDesc__Var);
        paddle__op_desc__var__init(message);
        message->parameter = (char *)slot->name;
        message->n_arguments = slot->variables.count;
        message->arguments = write_names(arena, &slot->variables);
        messages[(*count)++] = message;
    }
    return messages;
}

/* Saturates, since a slice may end at INT64_MAX. */
static int32_t *narrow_ints(Arena *arena, const Attribute *attribute)
{
    int32_t *items = ARENA_ARRAY(arena, int32_t, attribute->count);
    for (int i = 0; i < attribute->count; i++)
        items[i] = (int32_t)smaller(larger(attribute->ints[i], INT32_MIN), INT32_MAX);
    return items;
}

static Paddle__Scalar **write_scalars(Arena *arena, const Attribute *attribute)
{
    Paddle__Scalar **scalars = ARENA_ARRAY(arena, Paddle__Scalar *, attribute->count);
    for (int i = 0; i < attribute->count; i++) {
        Paddle__Scalar *scalar = scalars[i] = ARENA_NEW(arena, Paddle__Scalar);
        paddle__scalar__init(scalar);
        scalar->has_i = attribute->type == ATTRIBUTE_INT_SCALARS;
        scalar->has_r = !scalar->has_i;
        scalar->type = scalar->has_i ? PADDLE__SCALAR__TYPE__LONG : PADDLE__SCALAR__TYPE__FLOAT64;
        scalar->i = attribute->ints[i];
        scalar->r = attribute->floats[i];
    }
    return scalars;
}

static void encode_list(Arena *arena, const Attribute *attribute, Paddle__OpDesc__Attr *message)
{
    size_t count = (size_t)attribute->count;
    if (attribute->type == ATTRIBUTE_INTS) {
        message->type = PADDLE__ATTR_TYPE__INTS;
        message->n_ints = count;
        message->ints = narrow_ints(arena, attribute);
    } else if (attribute->type == ATTRIBUTE_INT_SCALARS || attribute->type == ATTRIBUTE_DOUBLES) {
        message->type = PADDLE__ATTR_TYPE__SCALARS;
        message->n_scalars = count;
        message->scalars = write_scalars(arena, attribute);
    } else if (attribute->type == ATTRIBUTE_FLOATS) {
        message->type = PADDLE__ATTR_TYPE__FLOATS;
        message->n_floats = count;
        message->floats = ARENA_ARRAY(arena, float, count);
        for (size_t i = 0; i < count; i++)
            message->floats[i] = (float)attribute->floats[i];
    } else {
        message->type = PADDLE__ATTR_TYPE__LONGS;
        message->n_longs = count;
        message->longs = (int64_t *)attribute->ints;
    }
}

static void encode_attribute(Arena *arena, const Attribute *attribute, Paddle__OpDesc__Attr *message)
{
    paddle__op_desc__attr__init(message);
    message->name = (char *)attribute->name;
    switch (attribute->type) {
    case ATTRIBUTE_STRING:
        message->type = PADDLE__ATTR_TYPE__STRING;
        message->s = (char *)attribute->text;
        break;
    case ATTRIBUTE_BOOL:
        message->type = PADDLE__ATTR_TYPE__BOOLEAN;
        message->has_b = true;
        message->b = attribute->ints[0] != 0;
        break;
    case ATTRIBUTE_INT:
    case ATTRIBUTE_DTYPE:
        message->type = PADDLE__ATTR_TYPE__INT;
        message->has_i = true;
        message->i = (int32_t)attribute->ints[0];
        break;
    case ATTRIBUTE_LONG:
        message->type = PADDLE__ATTR_TYPE__LONG;
        message->has_l = true;
        message->l = attribute->ints[0];
        break;
    case ATTRIBUTE_FLOAT:
        message->type = PADDLE__ATTR_TYPE__FLOAT;
        message->has_f = true;
        message->f = (float)attribute->floats[0];
        break;
    default:
        encode_list(arena, attribute, message);
        break;
    }
}

/* Brings an attribute that names variables or blocks up to date. */
static void update_references(const Writer *writer, const OpRecord *record, Paddle__OpDesc__Attr *message)
{
    for (size_t i = 0; i < record->inputs.count; i++) {
        const Slot *slot = &record->inputs.items[i];
        if (slot->kind != SLOT_ATTRIBUTE || !slot->variables.count || strcmp(slot->name, message->name) != 0)
            continue;
        char **names = write_names(writer->arena, &slot->variables);
        bool single = message->type == PADDLE__ATTR_TYPE__VAR && slot->variables.count == 1;
        paddle__op_desc__attr__init(message);
        message->name = (char *)slot->name;
        message->type = single ? PADDLE__ATTR_TYPE__VAR : PADDLE__ATTR_TYPE__VARS;
        message->var_name = single ? names[0] : NULL;
        message->vars_name = names;
        message->n_vars_name = single ? 0 : slot->variables.count;
    }
    if (message->type == PADDLE__ATTR_TYPE__BLOCK)
        message->block_idx = writer->new_index[message->block_idx];
    if (message->type == PADDLE__ATTR_TYPE__BLOCKS) {
        message->blocks_idx = arena_copy(writer->arena, message->blocks_idx, message->n_blocks_idx * sizeof(int32_t));
        for (size_t i = 0; i < message->n_blocks_idx; i++)
            message->blocks_idx[i] = writer->new_index[message->blocks_idx[i]];
    }
}

static Paddle__OpDesc *write_record(const Writer *writer, const OpRecord *record)
{
    Arena *arena = writer->arena;
    Paddle__OpDesc *message = ARENA_NEW(arena, Paddle__OpDesc);
    paddle__op_desc__init(message);
    if (record->raw)
        *message = *(const Paddle__OpDesc *)record->raw;
    message->type = (char *)record->type;
    message->inputs = write_slots(arena, &record->inputs, &message->n_inputs);
    message->outputs = write_slots(arena, &record->outputs, &message->n_outputs);
    message->n_attrs = record->attributes.count;
    message->attrs = ARENA_ARRAY(arena, Paddle__OpDesc__Attr *, message->n_attrs);
    for (size_t i = 0; i < message->n_attrs; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        message->attrs[i] = ARENA_NEW(arena, Paddle__OpDesc__Attr);
        if (attribute->raw)
            *message->attrs[i] = *(const Paddle__OpDesc__Attr *)attribute->raw;
        else
            encode_attribute(arena, attribute, message->attrs[i]);
        update_references(writer, record, message->attrs[i]);
    }
    return message;
}

static Paddle__BlockDesc *write_block(const Writer *writer, const Block *block)
{
    Paddle__BlockDesc *message = arena_copy(writer->arena, block->raw, sizeof *message);
    message->idx = writer->new_index[block->index];
    message->parent_idx = block->parent ? writer->new_index[block->parent->index] : -1;
    int32_t forward = message->forward_block_idx;
    if (forward >= 0 && (size_t)forward < writer->old_count) /* one that is gone gives way to the main block */
        message->forward_block_idx = writer->blocks[forward] ? writer->new_index[forward] : 0;

    message->n_vars = 0;
    message->vars = ARENA_ARRAY(writer->arena, Paddle__VarDesc *, block->variables.count);
    for (size_t i = 0; i < block->variables.count; i++) {
        const Variable *variable = block->variables.items[i];
        if (variable->raw || variable->retyped)
            message->vars[message->n_vars++] = write_variable(writer->arena, variable);
    }
    message->n_ops = block->records.count;
    message->ops = ARENA_ARRAY(writer->arena, Paddle__OpDesc *, message->n_ops);
    for (size_t i = 0; i < message->n_ops; i++)
        message->ops[i] = write_record(writer, block->records.items[i]);
    return message;
}

Status program_desc_write(Arena *scratch, Diag *diag, const PaddleProgram *program, StagedFile *file)
{
    Paddle__ProgramDesc message = *(const Paddle__ProgramDesc *)program->raw;
    Writer writer = {.arena = scratch, .old_count = message.n_blocks};
    writer.blocks = ARENA_ARRAY(scratch, const Block *, writer.old_count);
    writer.new_index = ARENA_ARRAY(scratch, int32_t, writer.old_count);
    find_blocks(&writer, program->main);

    message.n_blocks = 0;
    for (size_t i = 0; i < writer.old_count; i++)
        writer.new_index[i] = writer.blocks[i] ? (int32_t)message.n_blocks++ : -1;
    message.blocks = ARENA_ARRAY(scratch, Paddle__BlockDesc *, message.n_blocks);
    for (size_t i = 0; i < writer.old_count; i++)
        if (writer.blocks[i])
            message.blocks[writer.new_index[i]] = write_block(&writer, writer.blocks[i]);
    return protobuf_write(diag, &message.base, file);
}
