#include "formats/paddle/file/parameters.h"

#include <stdlib.h>
#include <string.h>

#include "formats/protobuf.h"
#include "formats/steering.h"
#include "schema/paddle.pb-c.h"

typedef struct Cursor {
    const uint8_t *at;
    size_t left;
} Cursor;

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(Variable *const *)a)->name, (*(Variable *const *)b)->name);
}

Variables sorted_parameters(Arena *arena, const PaddleProgram *program)
{
    Variables parameters = {0};
    for (size_t i = 0; i < program->variables.count; i++)
        if (program->variables.items[i]->is_parameter)
            VECTOR_PUSH(arena, &parameters, program->variables.items[i]);
    if (parameters.count)
        qsort((void *)parameters.items, parameters.count, sizeof(Variable *), compare_names);
    return parameters;
}

static Status skip(Diag *diag, Cursor *cursor, uint64_t size)
{
    if (size > cursor->left)
        return FAIL(diag, STATUS_BAD_MODEL, "the file ends %llu bytes too soon; it is cut short or is another model's",
                    (unsigned long long)(size - cursor->left));
    cursor->at += size;
    cursor->left -= size;
    return STATUS_OK;
}

static Status take_number(Diag *diag, Cursor *cursor, size_t size, uint64_t *number)
{
    TRY(skip(diag, cursor, size));
    *number = 0;
    memcpy(number, cursor->at - size, size);
    return STATUS_OK;
}

static Status take_version(Diag *diag, Cursor *cursor)
{
    static const char lfs_pointer[] = "version https://git-lfs";
    if (cursor->left >= strlen(lfs_pointer) && !memcmp(cursor->at, lfs_pointer, strlen(lfs_pointer)))
        return FAIL(diag, STATUS_BAD_MODEL, "the file is a Git LFS pointer; fetch it with 'git lfs pull'");
    uint64_t version;
    TRY(take_number(diag, cursor, sizeof(uint32_t), &version));
    return version ? FAIL(diag, STATUS_BAD_MODEL, "no tensor starts where it should") : STATUS_OK;
}

/* A record is a version, sequence offsets, another version, a TensorDesc and the elements. */
static Status read_header(Arena *arena, Diag *diag, Cursor *cursor, Tensor *tensor)
{
    uint64_t levels;
    uint64_t size;
    TRY(take_version(diag, cursor));
    TRY(take_number(diag, cursor, sizeof(uint64_t), &levels));
    for (; levels > 0; levels--) {
        TRY(take_number(diag, cursor, sizeof(uint64_t), &size));
        TRY(skip(diag, cursor, size));
    }
    TRY(take_version(diag, cursor));
    TRY(take_number(diag, cursor, sizeof(uint32_t), &size));
    TRY(skip(diag, cursor, size));
    ProtobufCMessage *parsed;
    TRY(protobuf_unpack(arena, diag, &paddle__var_type__tensor_desc__descriptor, cursor->at - size, size, &parsed));

    const Paddle__VarType__TensorDesc *message = (const Paddle__VarType__TensorDesc *)parsed;
    DType dtype = dtype_of_code(message->data_type);
    size_t bytes;
    if (dtype == DTYPE_UNKNOWN)
        return FAIL(diag, STATUS_BAD_MODEL, "has the unknown element type %d", (int)message->data_type);
    if (message->n_dims > MAX_RANK || !tensor_checked_size(dtype, message->dims, (int)message->n_dims, &bytes))
        return FAIL(diag, STATUS_BAD_MODEL, "its dims are negative, too large or too many");
    *tensor = tensor_describe(dtype, message->dims, (int)message->n_dims);
    return STATUS_OK;
}

/* Records have no names, so this is all that shows a file to be another model's. */
static bool fits_declaration(const Tensor *tensor, const Declared *type)
{
    if (tensor->dtype != type->dtype)
        return false;
    if (type->rank == 0)
        return tensor_count(tensor) <= 1; /* older releases store scalars as [1], and unused state as [0] */
    bool fits = tensor->rank == type->rank;
    for (int i = 0; fits && i < type->rank; i++)
        fits = type->dims[i].size < 0 || type->dims[i].size == tensor->dims[i];
    return fits;
}

static Status read_parameter(Arena *arena, Diag *diag, Cursor *cursor, Variable *parameter)
{
    if (parameter->type.kind != TYPE_TENSOR)
        return FAIL(diag, STATUS_UNSUPPORTED, "is not a dense tensor, the only kind that refold reads");
    const uint8_t *start = cursor->at;
    Tensor *tensor = ARENA_NEW(arena, Tensor);
    TRY(read_header(arena, diag, cursor, tensor));
    if (!fits_declaration(tensor, &parameter->type)) {
        Text stored = {.arena = arena};
        Text declared = {.arena = arena};
        tensor_print_type(&stored, tensor);
        declared_print(&declared, &parameter->type);
        return FAIL(diag, STATUS_BAD_MODEL, "is stored as %s, but the program declares %s; the files do not match",
                    text_string(&stored), text_string(&declared));
    }
    tensor->data = (void *)cursor->at;
    TRY(skip(diag, cursor, tensor_bytes(tensor)));
    copy_if_steering(arena, tensor);
    parameter->tensor = tensor;
    parameter->stored = start;
    parameter->stored_size = (size_t)(cursor->at - start);
    return STATUS_OK;
}

static Status read_file(Arena *arena, Diag *diag, const char *program, const char *name, Variable *const *parameters,
                        size_t count, ParameterFiles *found)
{
    MappedFile file;
    TRY_AT(diag, file_map_beside(arena, diag, program, name, &file), "parameter '%s'", parameters[0]->name);
    VECTOR_PUSH(arena, &found->mapped, file);
    found->bytes += (int64_t)file.size;
    Cursor cursor = {file.bytes, file.size};
    for (size_t i = 0; i < count; i++)
        TRY_AT(diag, read_parameter(arena, diag, &cursor, parameters[i]), "parameter '%s'", parameters[i]->name);
    if (cursor.left)
        return FAIL(diag, STATUS_BAD_MODEL, "%zu bytes follow '%s', the last parameter; the files do not match",
                    cursor.left, parameters[count - 1]->name);
    file_drop_pages(&found->mapped, file.bytes, file.size);
    return STATUS_OK;
}

static const char *info_name(Arena *arena, const ModelFiles *files)
{
    return arena_printf(arena, "%s.info", files->parameters);
}

static bool exists_beside(Arena *arena, const ModelFiles *files, const char *name)
{
    return path_stays_inside(name) && path_is_file(path_join(arena, path_folder(arena, files->program), name));
}

Status parameters_read(Arena *arena, Diag *diag, const PaddleProgram *program, ModelFiles *files, ParameterFiles *found)
{
    Variables parameters = sorted_parameters(arena, program);
    for (size_t i = 1; i < parameters.count; i++)
        if (!strcmp(parameters.items[i - 1]->name, parameters.items[i]->name))
            return FAIL(diag, STATUS_BAD_MODEL, "%s: two parameters are named '%s'", files->program,
                        parameters.items[i]->name);

    const char *folder = path_folder(arena, files->program);
    const char *info = info_name(arena, files);
    if (exists_beside(arena, files, info))
        TRY_AT(diag, file_map_beside(arena, diag, files->program, info, &found->info), "%s/%s", folder, info);
    found->has_combined_file = exists_beside(arena, files, files->parameters);
    if (parameters.count && found->has_combined_file) {
        TRY_AT(diag,
               read_file(arena, diag, files->program, files->parameters, parameters.items, parameters.count, found),
               "%s/%s", folder, files->parameters);
        return STATUS_OK;
    }
    for (size_t i = 0; i < parameters.count && !files->per_variable; i++)
        files->per_variable = exists_beside(arena, files, parameters.items[i]->name);
    for (size_t i = 0; i < parameters.count && files->per_variable; i++)
        TRY_AT(diag, read_file(arena, diag, files->program, parameters.items[i]->name, &parameters.items[i], 1, found),
               "%s", folder);
    return STATUS_OK;
}

static Status write_parameter(Arena *scratch, Diag *diag, const Variable *parameter, StagedFile *file)
{
    if (parameter->stored) {
        staged_file_write(file, parameter->stored, parameter->stored_size);
        return STATUS_OK;
    }
    Tensor tensor = *parameter->tensor;
    Paddle__VarType__TensorDesc message = PADDLE__VAR_TYPE__TENSOR_DESC__INIT;
    message.data_type = (Paddle__VarType__Type)dtype_code(tensor.dtype);
    message.n_dims = (size_t)tensor.rank;
    message.dims = tensor.dims;
    const void *packed;
    size_t size;
    TRY(protobuf_pack(scratch, diag, &message.base, &packed, &size));
    const uint32_t header[5] = {[4] = (uint32_t)size};
    staged_file_write(file, header, sizeof header);
    staged_file_write(file, packed, size);
    staged_file_write(file, tensor.data, tensor_bytes(&tensor));
    return STATUS_OK;
}

static Status write_file(Arena *scratch, Diag *diag, Staging *staging, const char *name, const ParameterFiles *source,
                         Variable *const *parameters, size_t count)
{
    StagedFile *file;
    TRY(staging_add(staging, diag, name, &source->mapped, &file));
    for (size_t i = 0; i < count; i++)
        TRY(write_parameter(scratch, diag, parameters[i], file));
    return staged_file_close(diag, file);
}

static void pickle_string(StagedFile *file, const char *text)
{
    uint32_t length = (uint32_t)strlen(text);
    staged_file_write(file, "X", 1);
    staged_file_write(file, &length, sizeof length);
    staged_file_write(file, text, length);
}

/* The .info file is a pickled dict that paddle.jit.load needs every parameter to be in, if it exists at all. Entries
 * are added before the pickle's final stop, so the old ones need not be understood. */
static Status write_info(Diag *diag, Staging *staging, const char *name, MappedFile old, const Variables *parameters)
{
    static const char empty_dict[] = "\x80\x02}";
    static const char start_dict[] = "}";
    static const char set_true[] = "\x88s";
    static const char set_item[] = "s";
    StagedFile *file;
    TRY(staging_add(staging, diag, name, NULL, &file));
    bool extend = old.bytes && old.size && old.bytes[old.size - 1] == '.';
    staged_file_write(file, extend ? (const void *)old.bytes : empty_dict, extend ? old.size - 1 : strlen(empty_dict));
    for (size_t i = 0; i < parameters->count; i++) {
        if (extend && parameters->items[i]->raw)
            continue;
        pickle_string(file, parameters->items[i]->name);
        staged_file_write(file, start_dict, strlen(start_dict));
        pickle_string(file, "stop_gradient");
        staged_file_write(file, set_true, strlen(set_true));
        staged_file_write(file, set_item, strlen(set_item));
    }
    staged_file_write(file, ".", 1);
    return staged_file_close(diag, file);
}

Status parameters_write(Arena *scratch, Diag *diag, const PaddleProgram *program, const ParameterFiles *source,
                        const ModelFiles *files, Staging *staging, const char *folder)
{
    Variables parameters = sorted_parameters(scratch, program);
    const char *info = info_name(scratch, files);
    if (source->info.bytes || exists_beside(scratch, files, info))
        TRY(write_info(diag, staging, arena_printf(scratch, "%s%s", folder, info), source->info, &parameters));
    if (files->per_variable) {
        for (size_t i = 0; i < parameters.count; i++) {
            const char *name = arena_printf(scratch, "%s%s", folder, parameters.items[i]->name);
            TRY(write_file(scratch, diag, staging, name, source, &parameters.items[i], 1));
        }
        return STATUS_OK;
    }
    /* A program without parameters empties a file that it would otherwise be paired with. */
    bool needs_empty_file = source->has_combined_file || exists_beside(scratch, files, files->parameters);
    if (parameters.count ? !source->mapped.count : !needs_empty_file)
        return STATUS_OK;
    const char *name = arena_printf(scratch, "%s%s", folder, files->parameters);
    return write_file(scratch, diag, staging, name, source, parameters.items, parameters.count);
}
