#include "api/outputs.h"

#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/staging.h"
#include "formats/npy/npy.h"

enum {
    MAX_STEM_BYTES = 200
};

/* An output's name may be any text, and its file has to stay in the folder, visible and apart from the others. */
static const char *choose_file_name(Arena *arena, NameMap *taken, const char *output, size_t index)
{
    Text escaped = {.arena = arena};
    text_append_escaped(&escaped, output);
    char *stem = arena_printf(arena, "%.*s", MAX_STEM_BYTES, text_string(&escaped));
    for (char *letter = stem; *letter; letter++)
        if (*letter == '/' || *letter == '\\' || (letter == stem && *letter == '.'))
            *letter = '_';
    while (!*stem || name_map_get(taken, stem))
        stem = arena_printf(arena, "%s_%zu", stem, index);
    name_map_set(arena, taken, stem, stem);
    return arena_printf(arena, "%s.npy", stem);
}

/* Splits |folder| into the part that exists and the rest, which the commit will make. */
static const char *find_existing_part(Arena *arena, const char *folder, const char **rest)
{
    char *existing = arena_strdup(arena, folder);
    while (access(existing, F_OK) != 0) {
        char *slash = strrchr(existing, '/');
        if (!slash || slash == existing) {
            *rest = folder + (slash != NULL);
            return slash ? "/" : ".";
        }
        *slash = '\0';
    }
    *rest = folder + strlen(existing);
    *rest += strspn(*rest, "/");
    return existing;
}

static Status stage_tensor(const Call *call, Staging *staging, const char *name, const Tensor *tensor)
{
    Text header = {.arena = call->scratch};
    StagedFile *file;
    TRY(npy_print_header(&header, call->diag, tensor));
    TRY(staging_add(staging, call->diag, name, NULL, &file));
    staged_file_write(file, header.bytes, header.length);
    staged_file_write(file, tensor->data, tensor_bytes(tensor));
    return staged_file_close(call->diag, file);
}

Status outputs_save(const Call *call, const char *folder)
{
    const char *rest;
    Staging *staging;
    const char *existing = find_existing_part(call->scratch, folder, &rest);
    TRY(staging_open(call->scratch, call->diag, existing, call->progress, &staging));
    NameMap taken = {0};
    for (size_t i = 0; i < call->report->run.outputs.count; i++) {
        RunValue *output = &call->report->run.outputs.items[i];
        const char *name = choose_file_name(call->scratch, &taken, output->name, i);
        output->file = path_join(call->results, folder, name);
        const char *staged_name = *rest ? path_join(call->scratch, rest, name) : name;
        TRY_AT(call->diag, stage_tensor(call, staging, staged_name, &output->tensor), "output '%s'", output->name);
    }
    return staging_commit(call->diag, staging);
}
