#include "formats/format.h"

#include "base/staging.h"
#include "formats/onnx/onnx.h"
#include "formats/paddle/paddle.h"

/* ONNX comes last, since it takes any path. */
static const Format *const formats[] = {&paddle_pir_format, &paddle_program_format, &onnx_format};

static const Format *format_of_path(Arena *arena, const char *path)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(formats) && !formats[row]->recognizes(arena, path))
        row++;
    return formats[row];
}

Status model_load(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **model)
{
    Status status = format_of_path(arena, path)->load(arena, diag, path, options, model);
    const char *displaced = status != STATUS_OK && !path_is_file(path) ? staging_find_displaced(arena, path) : NULL;
    if (displaced)
        diag_locate(diag, "a save was killed; to get the former model, move back the files in %s", displaced);
    return status;
}

Status model_load_memory(Arena *arena, Diag *diag, const void *bytes, size_t size, LoadOptions options, Model **model)
{
    return onnx_load_bytes(arena, diag, NULL, (MappedFile){bytes, size}, options, model);
}

void model_drop_records(Model *model)
{
    if (model->read_as.format->drop_records)
        model->read_as.format->drop_records(model);
}

const Format *format_to_write(const Model *model, const char *path)
{
    const Format *own = model->target.format;
    if (own == &onnx_format || !path || path_is_folder(path))
        return own;
    if (path_has_suffix(path, ".onnx"))
        return &onnx_format;
    if (path_has_suffix(path, ".pdmodel"))
        return &paddle_program_format;
    return path_has_suffix(path, ".json") ? &paddle_pir_format : own;
}

static void note_empty_name(void *context, Value *value)
{
    *(bool *)context |= !value->name[0];
}

Status model_convert(Diag *diag, const Format *format, Model **model)
{
    if (format != &onnx_format)
        return paddle_translate(diag, *model, model);
    if ((*model)->lacks_weights)
        return FAIL(diag, STATUS_BAD_MODEL,
                    "%s: an ONNX model holds its weights; put the parameter file beside the program", (*model)->path);
    bool has_empty_name = false;
    graph_walk_values((*model)->graph, note_empty_name, &has_empty_name);
    if (has_empty_name)
        return FAIL(diag, STATUS_UNSUPPORTED, "%s: a variable has an empty name, which in ONNX means that it is absent",
                    (*model)->path);
    paddle_release(*model);
    (*model)->target = (Target){format};
    (*model)->rewritten = true;
    return STATUS_OK;
}

Status model_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                   StagedModel *staged)
{
    const Format *format = model->target.format;
    if (format == &onnx_format && !path_is_folder(path) && format_of_path(arena, path) != format)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: an ONNX model cannot be saved as Paddle's; give a .onnx file", path);
    return format->stage(arena, diag, model, path, progress, staged);
}

Status model_commit(Diag *diag, StagedModel *staged)
{
    return staging_commit(diag, staged->staging);
}

Status model_save_memory(Arena *arena, Diag *diag, const Model *model, const void **bytes, size_t *size)
{
    if (model->target.format != &onnx_format)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: a Paddle model is several files; save it to a path", model->path);
    return onnx_save_memory(arena, diag, model, bytes, size);
}
