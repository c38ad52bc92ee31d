#include "api/saving.h"

#include "api/model.h"
#include "base/staging.h"

bool saving_is_in_place(const Call *call, const StagedModel *staged)
{
    return call->model->location.path && path_is_same_entry(call->scratch, staged->final_path, call->model->main_file);
}

Status saving_check_path(const Call *call, const char *path)
{
    const refold_model *handle = call->model;
    if (path && stamps_find(&handle->files, path) && !path_is_same_file(path, handle->main_file))
        return FAIL(call->diag, STATUS_BAD_USAGE, "%s: holds the weights of %s; give another name", path,
                    handle->main_file);
    return STATUS_OK;
}

/* Of the model that is at |path| now. Empty when there is none that can be read. */
static FileStamps former_files(const Call *call, const char *path)
{
    Arena *arena = arena_create(call->scratch);
    FileStamps files = {0};
    Model *unused;
    Diag ignored;
    if (path_is_file(path) &&
        model_load(arena, &ignored, path, (LoadOptions){.files_only = true}, &unused) == STATUS_OK)
        files = files_stamp(call->scratch, arena);
    arena_destroy(arena);
    return files;
}

static void record_unused_files(const Call *call, const StagedModel *staged, const Strings *written, bool is_in_place)
{
    const FileStamps *inputs = &call->model->files;
    FileStamps former = is_in_place ? *inputs : former_files(call, staged->final_path);
    bool *is_replaced = ARENA_ARRAY(call->scratch, bool, former.count);
    for (size_t i = 0; i < written->count; i++) {
        const FileStamp *file = stamps_find(&former, written->items[i]);
        if (file)
            is_replaced[file - former.items] = true;
    }
    for (size_t i = 0; i < former.count; i++) {
        const FileStamp *file = &former.items[i];
        staging_restrict(staged->staging, file->status.st_mode);
        bool is_first_mention = stamps_find(&former, file->real_path) == file;
        if (is_first_mention && !is_replaced[i] && (is_in_place || !stamps_find(inputs, file->real_path)))
            VECTOR_PUSH(call->results, &call->report->unused_files, arena_strdup(call->results, file->path));
    }
}

Status saving_prepare(const Call *call, const StagedModel *staged, const char *report_path)
{
    const refold_model *handle = call->model;
    TRY(files_check(call->diag, handle->graph_arena));
    if (!staged)
        return STATUS_OK;
    bool is_in_place = saving_is_in_place(call, staged);
    if (is_in_place) /* what was put there meanwhile is newer than the result */
        TRY(stamps_check(call->diag, &handle->files));
    Strings written = staging_final_paths(call->scratch, staged->staging);
    /* A copy that is made of links loses only those. */
    bool is_own_copy = handle->location.path && path_is_same_file(staged->final_path, handle->main_file);
    for (size_t i = 0; i < written.count; i++) {
        if (!is_own_copy)
            TRY(saving_check_path(call, written.items[i]));
        if (report_path && path_is_same_entry(call->scratch, report_path, written.items[i]))
            return FAIL(call->diag, STATUS_BAD_USAGE,
                        "--report: '%s' is part of the result; give the report a name of its own", report_path);
    }
    record_unused_files(call, staged, &written, is_in_place);
    return STATUS_OK;
}
