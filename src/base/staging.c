/* The hidden folder, and the names of the files in it. */
#include "base/staging.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/staging_state.h"
#include "base/text.h"

#define HIDDEN_PREFIX ".refold-"
#define DISPLACED_PREFIX "old"
#define LOCK_NAME HIDDEN_PREFIX "lock"

static void remove_hidden_folder(void *resource)
{
    const Staging *staging = resource;
    if (!staging->holds_only_copy && staging->process == getpid())
        path_remove_tree(staging->root.staged);
}

static Places places_of(const Staging *staging, const char *name)
{
    return (Places){.staged = staging_path(staging, name),
                    .final = staging_final_path(staging, name),
                    .displaced = path_join(staging->arena, staging->root.displaced, name)};
}

Status staging_open(Arena *arena, Diag *diag, const char *folder, Progress progress, Staging **result)
{
    Staging *staging = ARENA_NEW(arena, Staging);
    *staging = (Staging){.arena = arena,
                         .progress = progress,
                         .root.final = arena_strdup(arena, folder),
                         .most_permissions = ACCESSPERMS,
                         .lock = -1,
                         .process = getpid()};
    const char *hidden = mkdtemp(arena_printf(arena, "%s/" HIDDEN_PREFIX "XXXXXX", folder));
    if (!hidden)
        return fail_to(diag, "write to this folder", folder, errno);
    staging->root.staged = hidden;
    arena_defer(arena, remove_hidden_folder, staging);
    /* With the same random ending, so that no file of the model has its name. */
    staging->root.displaced = arena_printf(arena, "%s/" DISPLACED_PREFIX "%s", hidden, strrchr(hidden, '-'));
    *result = staging;
    return STATUS_OK;
}

const char *staging_path(const Staging *staging, const char *name)
{
    return path_join(staging->arena, staging->root.staged, name);
}

const char *staging_final_path(const Staging *staging, const char *name)
{
    return path_join(staging->arena, staging->root.final, name);
}

Strings staging_final_paths(Arena *arena, const Staging *staging)
{
    Strings paths = {0};
    for (size_t i = 0; i < staging->files.count; i++)
        VECTOR_PUSH(arena, &paths, staging->files.items[i]->path.final);
    return paths;
}

void staging_restrict(Staging *staging, mode_t mode)
{
    staging->most_permissions &= mode;
}

int64_t staging_bytes(const Staging *staging)
{
    return staging->bytes;
}

static Status add_subfolders(Staging *staging, Diag *diag, const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        Places folder = places_of(staging, arena_printf(staging->arena, "%.*s", (int)(slash - name), name));
        if (path_is_folder(folder.staged))
            continue;
        if (mkdir(folder.staged, S_IRWXU) != 0)
            return fail_to(diag, "make this folder", folder.final, errno);
        VECTOR_PUSH(staging->arena, &staging->subfolders, (Subfolder){.path = folder});
    }
    return STATUS_OK;
}

Status staging_add(Staging *staging, Diag *diag, const char *name, const MappedFiles *sources, StagedFile **result)
{
    StagedFile *file = ARENA_NEW(staging->arena, StagedFile);
    *file = (StagedFile){.staging = staging, .path = places_of(staging, name), .sources = sources};
    struct stat old;
    bool exists = stat(file->path.final, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return FAIL(diag, STATUS_IO, "%s: is %s; give the path of a file to write", file->path.final,
                    S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
    if (!path_stays_inside(name))
        return FAIL(diag, STATUS_BAD_MODEL, "'%s' is not a relative path within the output's folder", name);
    TRY(add_subfolders(staging, diag, name));

    mode_t mode = exists ? (old.st_mode & DEFFILEMODE) | S_IRUSR : DEFFILEMODE; /* a private file stays private */
    TRY(staged_file_open(diag, file, mode));
    VECTOR_PUSH(staging->arena, &staging->files, file);
    staging->lock_path = path_join(staging->arena, path_folder(staging->arena, file->path.final), LOCK_NAME);
    *result = file;
    return STATUS_OK;
}

/* Has glob() take |text| literally. */
static void append_literally(Text *pattern, const char *text)
{
    for (; *text; text++)
        text_printf(pattern, "%s%c", strchr("*?[\\", *text) ? "\\" : "", *text);
}

static void free_matches(void *matches)
{
    globfree(matches);
}

/* Finds the paths that start as |name| does in |place|, a pattern within the hidden folders of |folder|. */
static const glob_t *find_hidden(Arena *arena, const char *folder, const char *place, const char *name)
{
    Text pattern = {.arena = arena};
    append_literally(&pattern, folder);
    text_printf(&pattern, "/" HIDDEN_PREFIX "*/%s", place);
    append_literally(&pattern, name);
    text_append(&pattern, "*");
    glob_t *matches = ARENA_NEW(arena, glob_t);
    arena_defer(arena, free_matches, matches);
    glob(text_string(&pattern), 0, NULL, matches);
    return matches;
}

/* Each save makes its file before it looks for others, so of two that want one name, at least one gives way. */
Status staging_add_fresh(Staging *staging, Diag *diag, const char *stem, const char *extension,
                         const MappedFiles *sources, StagedFile **result)
{
    Arena *arena = staging->arena;
    for (unsigned serial = 0;; serial++) {
        const char *name = serial ? arena_printf(arena, "%s.%u.%s", stem, serial, extension)
                                  : arena_printf(arena, "%s.%s", stem, extension);
        if (is_in_use(staging_final_path(staging, name)))
            continue;
        TRY(staging_add(staging, diag, name, sources, result));
        StagedFile *file = *result;
        bool is_wanted_by_another = find_hidden(arena, staging->root.final, "", name)->gl_pathc > 1;
        file->is_fresh = !is_wanted_by_another && !is_in_use(file->path.final);
        if (file->is_fresh)
            return STATUS_OK;
        arena_destroy(file->while_open);
        unlink(file->path.staged);
        staging->files.count--;
    }
}

const char *staging_find_displaced(Arena *arena, const char *path)
{
    bool is_folder = path_is_folder(path);
    const glob_t *matches = find_hidden(arena, is_folder ? path : path_folder(arena, path), DISPLACED_PREFIX "-*/",
                                        is_folder ? "" : path_name(path));
    return matches->gl_pathc ? path_folder(arena, matches->gl_pathv[0]) : NULL;
}
