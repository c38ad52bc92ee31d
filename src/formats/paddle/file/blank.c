#include "formats/paddle/file/blank.h"

#include <jansson.h>

#include "formats/paddle/file/codecs.h"
#include "schema/paddle.pb-c.h"

enum {
    PIR_VERSION = 1,               /* later releases patch it as they load it */
    PROGRAM_DESC_VERSION = 2006000 /* the first release whose operators all take tensors of rank 0 */
};

/* The writer of PIR needs no record of a block, but blocks are told apart by theirs. */
static Block *new_block(Arena *arena, PaddleProgram *program, Block *parent)
{
    Paddle__BlockDesc *message = ARENA_NEW(arena, Paddle__BlockDesc);
    paddle__block_desc__init(message);
    Block *block = ARENA_NEW(arena, Block);
    *block = (Block){.parent = parent, .raw = message};
    if (program->format == FORMAT_PROGRAM_DESC)
        block->index = (int)((Paddle__ProgramDesc *)program->raw)->n_blocks++;
    return block;
}

Status blank_program(Arena *arena, Diag *diag, ProgramFormat format, PaddleProgram *program)
{
    *program = (PaddleProgram){format, format == FORMAT_PIR ? PIR_VERSION : PROGRAM_DESC_VERSION};
    if (format == FORMAT_PIR) {
        json_t *root = json_pack("{s{sssbsi}}", "base_code", "magic", "pir", "trainable", 1, "version", PIR_VERSION);
        if (!root)
            return FAIL(diag, STATUS_NO_MEMORY, "out of memory");
        arena_defer(arena, pir_release, root);
        program->raw = root;
    } else {
        Paddle__ProgramDesc *message = ARENA_NEW(arena, Paddle__ProgramDesc);
        paddle__program_desc__init(message);
        message->version = ARENA_NEW(arena, Paddle__Version);
        paddle__version__init(message->version);
        message->version->has_version = true;
        message->version->version = PROGRAM_DESC_VERSION;
        program->raw = message;
    }
    program->main = new_block(arena, program, NULL);
    return STATUS_OK;
}

Block *blank_block(Arena *arena, PaddleProgram *program, Block *parent, OpRecord *record)
{
    Block *block = new_block(arena, program, parent);
    VECTOR_PUSH(arena, &record->blocks, block);
    if (program->format == FORMAT_PROGRAM_DESC) {
        Paddle__OpDesc__Attr *message = ARENA_NEW(arena, Paddle__OpDesc__Attr);
        paddle__op_desc__attr__init(message);
        message->name = "sub_block";
        message->type = PADDLE__ATTR_TYPE__BLOCK;
        message->has_block_idx = true;
        message->block_idx = block->index;
        VECTOR_PUSH(arena, &record->attributes, (Attribute){.name = message->name, .raw = message});
    }
    return block;
}

static Paddle__VarType__Type type_of_kind(VariableKind kind)
{
    switch (kind) {
    case VARIABLE_FEED_HOLDER:
        return PADDLE__VAR_TYPE__TYPE__FEED_MINIBATCH;
    case VARIABLE_FETCH_HOLDER:
        return PADDLE__VAR_TYPE__TYPE__FETCH_LIST;
    case VARIABLE_SCOPES:
        return PADDLE__VAR_TYPE__TYPE__STEP_SCOPES;
    default:
        return PADDLE__VAR_TYPE__TYPE__DENSE_TENSOR;
    }
}

const void *blank_declaration(Arena *arena, VariableKind kind)
{
    Paddle__VarDesc *message = ARENA_NEW(arena, Paddle__VarDesc);
    paddle__var_desc__init(message);
    message->type = ARENA_NEW(arena, Paddle__VarType);
    paddle__var_type__init(message->type);
    message->type->type = type_of_kind(kind);
    message->has_persistable = message->has_is_parameter = message->has_need_check_feed = true;
    message->is_parameter = kind == VARIABLE_PARAMETER;
    message->persistable = message->is_parameter || kind == VARIABLE_FEED_HOLDER || kind == VARIABLE_FETCH_HOLDER;
    message->need_check_feed = kind == VARIABLE_INPUT;
    return message;
}

const void *blank_array(Arena *arena, ProgramFormat format, DType dtype)
{
    if (format == FORMAT_PIR) {
        json_t *type =
            json_pack("{sss[{ss}[]s]}", "#", "1.t_dense_tensor_array", "D", "#", dtype_type_name(dtype), "NCHW");
        arena_defer(arena, pir_release, type);
        return type; /* the writer reports a NULL as a lack of memory */
    }
    const Paddle__VarDesc *message = blank_declaration(arena, VARIABLE_TENSOR);
    Paddle__VarType__DenseTensorArrayDesc *array = ARENA_NEW(arena, Paddle__VarType__DenseTensorArrayDesc);
    paddle__var_type__dense_tensor_array_desc__init(array);
    array->tensor = ARENA_NEW(arena, Paddle__VarType__TensorDesc);
    paddle__var_type__tensor_desc__init(array->tensor);
    array->tensor->data_type = (Paddle__VarType__Type)dtype_code(dtype);
    message->type->type = PADDLE__VAR_TYPE__TYPE__DENSE_TENSOR_ARRAY;
    message->type->tensor_array = array;
    return message;
}
