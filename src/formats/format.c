#include "formats/format.h"

#include "base/staging.h"
#include "formats/mistakes.h"
#include "formats/onnx/onnx.h"
#include "formats/paddle/paddle.h"

static Status load_onnx(Arena *arena, Diag *diag, const char *path, MappedFile file, LoadOptions options, Model **model)
{
    const char *mistake = mistaken_file(file);
    if (mistake)
        return FAIL(diag, STATUS_BAD_MODEL, "%s", mistake);
    Status status = onnx_load(arena, diag, path, file, options, model);
    const uint8_t ir_version_key = 0x08; /* the first byte that every exporter writes */
    if (status == STATUS_BAD_MODEL && file.bytes[0] != ir_version_key)
        diag_locate(diag, "not an ONNX model");
    return status;
}

static Status load_path(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **model)
{
    if (paddle_recognizes(arena, path))
        return paddle_load(arena, diag, path, options, model);
    MappedFile file;
    TRY_AT(diag, file_map(arena, diag, path, &file), "%s", path);
    TRY_AT(diag, load_onnx(arena, diag, path, file, options, model), "%s", path);
    return STATUS_OK;
}

Status model_load(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **model)
{
    Status status = load_path(arena, diag, path, options, model);
    const char *displaced = status != STATUS_OK && !path_is_file(path) ? staging_find_displaced(arena, path) : NULL;
    if (displaced)
        diag_locate(diag, "a save was killed; to get the former model, move back the files in %s", displaced);
    return status;
}

Status model_load_memory(Arena *arena, Diag *diag, const void *bytes, size_t size, LoadOptions options, Model **model)
{
    return load_onnx(arena, diag, NULL, (MappedFile){bytes, size}, options, model);
}

void model_drop_records(Model *model)
{
    if (!paddle_owns(model))
        onnx_drop_records(model);
}

Status model_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                   StagedModel *staged)
{
    if (paddle_owns(model))
        return paddle_stage(arena, diag, model, path, progress, staged);
    if (!path_is_folder(path) && paddle_recognizes(arena, path))
        return FAIL(diag, STATUS_BAD_USAGE, "%s: the result is in the format of the input; give a .onnx file", path);
    return onnx_stage(arena, diag, model, path, progress, staged);
}

Status model_commit(Diag *diag, StagedModel *staged)
{
    return staging_commit(diag, staged->staging);
}

Status model_save_memory(Arena *arena, Diag *diag, const Model *model, const void **bytes, size_t *size)
{
    if (paddle_owns(model))
        return FAIL(diag, STATUS_BAD_USAGE, "%s: a Paddle model is several files; save it to a path", model->path);
    return onnx_save_memory(arena, diag, model, bytes, size);
}
