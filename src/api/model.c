#include "api/model.h"

#include "api/requests.h"
#include "api/saving.h"

Status location_load(const Call *call, Arena *arena, const ModelLocation *location, Model **model)
{
    TRY(progress_step(call->progress, call->diag, "loading", 0, 0));
    LoadOptions options = {.freeze_initializers = call->options->freeze_initializers};
    if (location->path)
        return model_load(arena, call->diag, location->path, options, model);
    TRY_AT(call->diag, model_load_memory(arena, call->diag, location->bytes, location->size, options, model),
           "model in memory");
    return STATUS_OK;
}

void handle_unload(refold_model *handle)
{
    arena_clear(handle->graph_arena);
    handle->graph = NULL;
    handle->runner = NULL;
}

/* Another program, or another save, may replace the files between two reads, or between one file and the next. */
static Status read_same_files(const Call *call, refold_model *handle, Model **model)
{
    Status status = location_load(call, handle->graph_arena, &handle->location, model);
    TRY(stamps_check(call->diag, &handle->files));
    TRY(status);
    if (handle->files.count && !stamps_find(&handle->files, (*model)->path))
        return FAIL(call->diag, STATUS_IO, "%s: leads to another file than when it was opened", (*model)->path);
    if (handle->location.path && !handle->files.count) {
        handle->main_file = arena_strdup(handle->location_arena, (*model)->path);
        handle->files = files_stamp(handle->location_arena, handle->graph_arena);
    }
    return stamps_check(call->diag, &handle->files);
}

Status handle_read(const Call *call, refold_model *handle, Model **model)
{
    if (!handle->graph || handle->is_spent || handle->is_frozen != call->options->freeze_initializers) {
        handle_unload(handle);
        TRY(read_same_files(call, handle, model));
        handle->graph = *model;
        handle->is_frozen = call->options->freeze_initializers;
        handle->is_spent = false;
    }
    *model = handle->graph;
    return STATUS_OK;
}

Status handle_take(const Call *call, refold_model *handle, Model **model)
{
    TRY(handle_read(call, handle, model));
    handle->is_spent = true;
    return requests_change_interface(call, *model);
}

void handle_replace(refold_model *handle, Arena *arena, ModelLocation location)
{
    handle_unload(handle);
    arena_destroy(handle->location_arena);
    handle->location_arena = arena;
    handle->location = location;
    handle->files = (FileStamps){0};
    handle->main_file = NULL;
}

typedef struct Loading {
    ModelLocation location;
    Arena *arena;
    refold_model *handle;
} Loading;

static Status load(Call *call)
{
    Loading *loading = call->arguments;
    loading->arena = arena_create(call->context->arena);
    refold_model *handle = ARENA_NEW(loading->arena, refold_model);
    *handle = (refold_model){call->context, loading->arena, loading->location};
    handle->location_arena = arena_create(handle->arena);
    handle->saved_arena = arena_create(handle->arena);
    handle->graph_arena = arena_create(handle->arena);
    if (handle->location.path)
        handle->location.path = arena_strdup(handle->location_arena, handle->location.path);
    Model *model;
    TRY(handle_read(call, handle, &model));
    loading->handle = handle;
    return STATUS_OK;
}

static refold_status open_location(refold_context *context, ModelLocation location, refold_model **model)
{
    Loading loading = {location};
    refold_status status = call_run((Call){context, .path = location.path, .arguments = &loading}, load, NULL);
    if (status != REFOLD_OK)
        arena_destroy(loading.arena);
    *model = loading.handle;
    return status;
}

refold_status refold_load(refold_context *context, const char *path, refold_model **model)
{
    return open_location(context, (ModelLocation){.path = path}, model);
}

refold_status refold_load_memory(refold_context *context, const void *bytes, size_t size, refold_model **model)
{
    return open_location(context, (ModelLocation){.bytes = bytes, .size = size}, model);
}

void refold_model_free(refold_model *model)
{
    if (model)
        arena_destroy(model->arena);
}

static Status save(Call *call)
{
    Model *model;
    StagedModel staged;
    TRY(handle_read(call, call->model, &model));
    TRY(saving_check_path(call, call->path));
    TRY(model_stage(call->scratch, call->diag, model, call->path, call->progress, &staged));
    TRY(saving_prepare(call, &staged, NULL));
    bool is_in_place = saving_is_in_place(call, &staged);
    TRY(model_commit(call->diag, &staged));
    call->has_saved = true;
    if (is_in_place) {
        handle_unload(call->model);
        call->model->files = (FileStamps){0};
    }
    return STATUS_OK;
}

refold_status refold_save(refold_model *model, const char *path)
{
    return call_run((Call){model->context, model, .path = path}, save, NULL);
}

static Status save_memory(Call *call)
{
    ModelLocation *saved = call->arguments;
    Model *model;
    arena_clear(call->model->saved_arena);
    TRY(handle_read(call, call->model, &model));
    return model_save_memory(call->model->saved_arena, call->diag, model, &saved->bytes, &saved->size);
}

refold_status refold_save_memory(refold_model *model, const void **bytes, size_t *size)
{
    ModelLocation saved = {0};
    refold_status status = call_run((Call){model->context, model, .arguments = &saved}, save_memory, NULL);
    *bytes = saved.bytes;
    *size = saved.size;
    return status;
}
