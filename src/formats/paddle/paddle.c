#include "formats/paddle/paddle.h"

#include <string.h>
#include <sys/stat.h>

#include "formats/mistakes.h"
#include "formats/paddle/convert/convert.h"
#include "formats/paddle/file/codecs.h"
#include "formats/paddle/interface.h"
#include "formats/paddle/lift/lift.h"
#include "formats/paddle/lower/lower.h"

/* In PIR a value's name is its id. */
static const char *fresh_pir_name(Model *model)
{
    PaddleSource *source = model->source;
    const char *name;
    do
        name = arena_printf(model->arena, "%%%lld", (long long)++source->program.last_id);
    while (name_map_get(&source->variables, name));
    Variable *variable = variable_create(model->arena, &source->program, source->program.main, name);
    variable->id = source->program.last_id;
    name_map_set(model->arena, &source->variables, name, variable);
    return name;
}

static const char *fresh_legacy_name(Model *model)
{
    return source_make_name(model->arena, model->source, "refold", NULL);
}

static bool paddle_recognizes(Arena *arena, const char *path)
{
    return path_is_folder(path) || names_paddle_model(arena, path);
}

static Status read_program(Arena *arena, Diag *diag, PaddleSource *source)
{
    TRY(file_map(arena, diag, source->files.program, &source->text));
    Status status = (source->files.format == FORMAT_PIR ? pir_read : program_desc_read)(arena, diag, source->text,
                                                                                        &source->program);
    const char *mistake = status == STATUS_BAD_MODEL && !source->program.raw ? mistaken_file(source->text) : NULL;
    if (mistake && !(source->files.format == FORMAT_PIR && memchr(source->text.bytes, '{', source->text.size)))
        return FAIL(diag, status, "%s", mistake);
    return status;
}

/* ProgramDesc's version is that of the release that wrote it, or 0. */
static const char *describe(Arena *arena, const PaddleProgram *program)
{
    long long version = program->version;
    if (program->format == FORMAT_PIR)
        return arena_printf(arena, "Paddle PIR, version %lld", version);
    if (version <= 0)
        return "Paddle ProgramDesc";
    return arena_printf(arena, "Paddle ProgramDesc, from %lld.%lld.%lld", version / 1000000, version / 1000 % 1000,
                        version % 1000);
}

static Status lift_model(Arena *arena, Diag *diag, PaddleSource *source, Model **result)
{
    const Format *format = source->files.format == FORMAT_PIR ? &paddle_pir_format : &paddle_program_format;
    Model *model = model_create(arena, (Target){format}, source->files.program);
    model->source = source;
    model->description = describe(arena, &source->program);
    model->files = &source->parameters.mapped;
    model->file_bytes = (int64_t)(source->text.size + source->parameters.info.size) + source->parameters.bytes;
    TRY_AT(diag, lift_program(diag, model), "%s", source->files.program);
    model->lacks_weights = model->graph->constants.count && !source->parameters.mapped.count;
    *result = model;
    return STATUS_OK;
}

static Status paddle_load(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **result)
{
    PaddleSource *source = ARENA_NEW(arena, PaddleSource);
    TRY(find_model_files(arena, diag, path, &source->files));
    TRY_AT(diag, read_program(arena, diag, source), "%s", source->files.program);
    TRY(parameters_read(arena, diag, &source->program, &source->files, &source->parameters));
    if (options.files_only)
        return STATUS_OK;

    return lift_model(arena, diag, source, result);
}

Status paddle_translate(Diag *diag, const Model *model, Model **result)
{
    Arena *arena = model->arena;
    const PaddleSource *original = model->source;
    PaddleSource *source = ARENA_NEW(arena, PaddleSource);
    *source = (PaddleSource){original->files, original->text, original->parameters};
    source->parameters.info = (MappedFile){0};
    Strings refused = {0};
    TRY(translate_program(diag, model, &source->program, &refused));
    source->files.format = source->program.format;
    /* Without parameters, the predictor wants an empty file beside ProgramDesc, and none beside PIR. */
    source->parameters.has_combined_file = source->files.format == FORMAT_PROGRAM_DESC;
    if (!refused.count) {
        TRY(lift_model(arena, diag, source, result));
        list_opaque_types(*result, &refused);
        forget_value_lists((*result)->graph);
        (*result)->rewritten = true;
    }
    Text types = {.arena = arena};
    for (size_t i = 0; i < refused.count; i++)
        text_printf(&types, "%s%s", i ? ", " : "", refused.items[i]);
    if (refused.count)
        return FAIL(diag, STATUS_UNSUPPORTED, "%s: these operators cannot be converted to %s as they are used: %s",
                    model->path, source->files.format == FORMAT_PIR ? "PIR" : "ProgramDesc", text_string(&types));
    return STATUS_OK;
}

void paddle_release(Model *model)
{
    release_graph(model);
}

/* Opens the staging in the nearest folder that exists. |name| is what is left of the path. */
static Status open_staging(Arena *arena, Diag *diag, const char *path, Progress progress, Staging **staging,
                           const char **name)
{
    const char *folder = path_folder(arena, path);
    *name = path_name(path);
    struct stat ignored;
    while (stat(folder, &ignored) != 0 && strcmp(folder, path_folder(arena, folder)) != 0) {
        if (path_name(folder)[0])
            *name = path_join(arena, path_name(folder), *name);
        folder = path_folder(arena, folder);
    }
    return staging_open(arena, diag, folder, progress, staging);
}

/* New parameters must not take the place of those that the input, or a program in the other format, still needs. */
static Status check_shared_parameters(Arena *arena, Diag *diag, const PaddleSource *source, const ModelFiles *files)
{
    const char *old_path = path_join(arena, path_folder(arena, source->files.program), source->files.parameters);
    const char *new_path = path_join(arena, path_folder(arena, files->program), files->parameters);
    if (!source->parameters.mapped.count || !path_is_file(new_path))
        return STATUS_OK;
    bool is_the_inputs =
        path_is_same_file(old_path, new_path) && !path_is_same_file(source->files.program, files->program);
    const char *other = is_the_inputs ? source->files.program : find_twin_program(arena, files);
    if (other)
        return FAIL(diag, STATUS_BAD_USAGE,
                    "%s: also belongs to %s, which would no longer load; save to another folder", new_path, other);
    return STATUS_OK;
}

static Status write_program(Arena *scratch, Diag *diag, const Model *model, const PaddleProgram *program,
                            Staging *staging, const char *name)
{
    const PaddleSource *source = model->source;
    StagedFile *file;
    TRY(staging_add(staging, diag, name, NULL, &file));
    if (model->rewritten)
        TRY((program->format == FORMAT_PIR ? pir_write : program_desc_write)(scratch, diag, program, file));
    else
        staged_file_write(file, source->text.bytes, source->text.size);
    return staged_file_close(diag, file);
}

static Status paddle_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                           StagedModel *staged)
{
    const PaddleSource *source = model->source;
    Arena *scratch = arena_create(arena);
    ModelFiles files;
    TRY(choose_model_files(scratch, diag, &source->files, path, &files));
    PaddleProgram program = source->program;
    if (model->rewritten) {
        TRY(check_shared_parameters(scratch, diag, source, &files));
        TRY_AT(diag, lower_model(scratch, diag, model, &program), "%s", files.program);
    }
    Staging *staging;
    const char *name;
    TRY(open_staging(arena, diag, arena_strdup(arena, files.program), progress, &staging, &name));
    const char *folder = arena_printf(scratch, "%.*s", (int)(path_name(name) - name), name);
    TRY(parameters_write(scratch, diag, &program, &source->parameters, &files, staging, folder));
    TRY(write_program(scratch, diag, model, &program, staging, name));
    *staged =
        (StagedModel){staging_path(staging, name), staging_final_path(staging, name), staging_bytes(staging), staging};
    arena_destroy(scratch);
    return STATUS_OK;
}

const Format paddle_program_format = {"paddle-program",
                                      paddle_recognizes,
                                      paddle_load,
                                      paddle_stage,
                                      .spell = spell_node,
                                      .fresh_name = fresh_legacy_name,
                                      .adopt_interface = paddle_adopt_interface};
const Format paddle_pir_format = {"paddle-pir",
                                  paddle_recognizes,
                                  paddle_load,
                                  paddle_stage,
                                  .spell = spell_node,
                                  .fresh_name = fresh_pir_name,
                                  .adopt_interface = paddle_adopt_interface};
