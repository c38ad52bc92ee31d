#include "base/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/access.h"
#include "base/text.h"

#define HIDDEN_PREFIX ".refold-"
#define DISPLACED_PREFIX "old"
#define LOCK_NAME HIDDEN_PREFIX "lock"

enum {
    /* Every write but the last is one full buffer. The kernel takes whole, aligned pieces from the processor's cache
     * far faster than it takes the odd ranges of a mapped file, so the extra copy saves time. */
    BUFFER_SIZE = 1 << 18,
    WRITEBACK_SIZE = 1 << 21,
    PIECE_SIZE = 1 << 22, /* of a mapped source, that is resident at a time */
    LEAST_DROPPED_SIZE = 1 << 16,
    LOCK_RETRY_MICROSECONDS = 2000,
};

/* Where something is written, where it goes, and where what it replaces is kept during the commit. */
typedef struct Places {
    const char *staged, *final, *displaced;
} Places;

struct StagedFile {
    Staging *staging;
    Places path;
    const MappedFiles *sources;
    Arena *while_open; /* owns the descriptor and the buffer */
    int descriptor;
    uint8_t *buffer;
    size_t buffered;
    int64_t written, sent_to_disk;
    int error;     /* an errno, or 0 */
    bool is_fresh; /* must replace nothing */
    bool synced, replaces, displaced, placed;
};

typedef struct Subfolder {
    Places path;
    bool made; /* at its final place */
} Subfolder;

struct Staging {
    Arena *arena;
    Progress progress;
    Places root;
    VECTOR(StagedFile *) files;
    VECTOR(Subfolder) subfolders; /* parents first */
    int64_t bytes;
    mode_t most_permissions; /* of a file that replaces none */
    const char *lock_path;   /* beside the last file */
    int lock;                /* a descriptor during a commit that holds the lock, or -1 */
    pid_t process;
    bool holds_only_copy; /* of a file that could not be put back */
};

static Status fail_to(Diag *diag, const char *action, const char *path, int error)
{
    return FAIL(diag, STATUS_IO, "%s: cannot %s: %s", path, action, strerror(error));
}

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

static void close_descriptor(void *resource)
{
    StagedFile *file = resource;
    if (close(file->descriptor) != 0 && !file->error)
        file->error = errno;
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

    file->while_open = arena_create(staging->arena);
    file->buffer = arena_buffer(file->while_open, BUFFER_SIZE);
    mode_t mode = exists ? (old.st_mode & DEFFILEMODE) | S_IRUSR : DEFFILEMODE; /* a private file stays private */
    file->descriptor = open(file->path.staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->descriptor < 0)
        return fail_to(diag, "write", file->path.final, errno);
    arena_defer(file->while_open, close_descriptor, file);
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

static bool is_in_use(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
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
        file->is_fresh =
            find_hidden(arena, staging->root.final, "", name)->gl_pathc <= 1 && !is_in_use(file->path.final);
        if (file->is_fresh)
            return STATUS_OK;
        arena_destroy(file->while_open);
        unlink(file->path.staged);
        staging->files.count--;
    }
}

const char *staged_file_name(const StagedFile *file)
{
    return path_name(file->path.final);
}

/* Lets the disk work while we go on, so that the commit has little to wait for. */
static void start_writeback(StagedFile *file)
{
    sync_file_range(file->descriptor, file->sent_to_disk, file->written - file->sent_to_disk, SYNC_FILE_RANGE_WRITE);
    file->sent_to_disk = file->written;
}

static void flush(StagedFile *file)
{
    for (size_t done = 0; done < file->buffered && !file->error;) {
        ssize_t count = write(file->descriptor, file->buffer + done, file->buffered - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            file->error = errno;
    }
    file->written += (int64_t)file->buffered;
    file->buffered = 0;
    if (file->written - file->sent_to_disk >= WRITEBACK_SIZE)
        start_writeback(file);
    Progress progress = file->staging->progress;
    if (!file->error && progress.report &&
        !progress.report(progress.context, "writing", file->staging->bytes + file->written, 0))
        file->error = ECANCELED;
}

static void append(StagedFile *file, const uint8_t *bytes, size_t size)
{
    while (size && !file->error) {
        size_t room = BUFFER_SIZE - file->buffered;
        size_t count = size < room ? size : room;
        memcpy(file->buffer + file->buffered, bytes, count);
        file->buffered += count;
        bytes += count;
        size -= count;
        if (file->buffered == BUFFER_SIZE)
            flush(file);
    }
}

void staged_file_write(StagedFile *file, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !file->error; done += PIECE_SIZE) {
        const uint8_t *piece = (const uint8_t *)bytes + done;
        size_t count = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
        append(file, piece, count);
        if (file->sources && count >= LEAST_DROPPED_SIZE)
            file_drop_pages(file->sources, piece, count);
    }
}

int64_t staged_file_size(const StagedFile *file)
{
    return file->written + (int64_t)file->buffered;
}

Status staged_file_close(Diag *diag, StagedFile *file)
{
    flush(file);
    start_writeback(file);
    arena_destroy(file->while_open);
    file->staging->bytes += file->written;
    if (file->error == ECANCELED)
        return FAIL(diag, STATUS_CANCELLED, "interrupted");
    return file->error ? fail_to(diag, "write", file->path.final, file->error) : STATUS_OK;
}

static Status sync_path(Diag *diag, const char *path, const char *shown_path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int error = descriptor < 0 || fsync(descriptor) != 0 ? errno : 0;
    if (descriptor >= 0)
        close(descriptor);
    bool has_no_sync = error == EINVAL; /* folders on some network file systems */
    return error && !has_no_sync ? fail_to(diag, "sync", shown_path, error) : STATUS_OK;
}

Status staging_sync(Diag *diag, Staging *staging)
{
    for (size_t i = 0; i < staging->files.count; i++) {
        StagedFile *file = staging->files.items[i];
        if (!file->synced)
            TRY(sync_path(diag, file->path.staged, file->path.final));
        file->synced = true;
    }
    return STATUS_OK;
}

static Status sync_folders(Diag *diag, const Staging *staging)
{
    for (size_t i = 0; i < staging->subfolders.count; i++)
        TRY(sync_path(diag, staging->subfolders.items[i].path.final, staging->subfolders.items[i].path.final));
    return sync_path(diag, staging->root.final, staging->root.final);
}

static Status make_subfolders(Diag *diag, Staging *staging)
{
    for (size_t i = 0; i < staging->subfolders.count; i++) {
        Subfolder *folder = &staging->subfolders.items[i];
        folder->made = mkdir(folder->path.final, ACCESSPERMS) == 0;
        if (!folder->made && errno != EEXIST)
            return fail_to(diag, "make this folder", folder->path.final, errno);
    }
    return STATUS_OK;
}

static Status make_displaced_folders(Diag *diag, const Staging *staging)
{
    bool made = mkdir(staging->root.displaced, S_IRWXU) == 0;
    for (size_t i = 0; made && i < staging->subfolders.count; i++)
        made = mkdir(staging->subfolders.items[i].path.displaced, S_IRWXU) == 0;
    return made ? STATUS_OK : fail_to(diag, "write to this folder", staging->root.final, errno);
}

/* Keeps the files that are about to be replaced, so that the commit can be undone. */
static Status displace_old_files(Diag *diag, Staging *staging)
{
    StagedFile *last = staging->files.items[staging->files.count - 1];
    bool replaces_others = false;
    for (size_t i = 0; i < staging->files.count; i++) {
        StagedFile *file = staging->files.items[i];
        file->replaces = is_in_use(file->path.final);
        if (file->replaces && file->is_fresh)
            return FAIL(diag, STATUS_IO, "%s: another program has just made this file; try again", file->path.final);
        replaces_others |= file->replaces && file != last;
    }
    if (replaces_others || last->replaces)
        TRY(make_displaced_folders(diag, staging));
    if (!replaces_others) {
        /* One rename decides, so the old file can stay until then. */
        last->displaced = last->replaces && link(last->path.final, last->path.displaced) == 0;
        return STATUS_OK;
    }
    for (size_t i = staging->files.count; i-- > 0;) {
        StagedFile *file = staging->files.items[i];
        file->displaced = file->replaces && rename(file->path.final, file->path.displaced) == 0;
        if (file->replaces && !file->displaced)
            return fail_to(diag, "replace", file->path.final, errno);
    }
    return sync_folders(diag, staging);
}

static void keep_access(const Staging *staging)
{
    const StagedFile *last = staging->files.items[staging->files.count - 1];
    for (size_t i = 0; i < staging->files.count; i++) {
        const Places *path = &staging->files.items[i]->path;
        if (path_is_file(path->final))
            access_copy(path->final, path->staged, ACCESSPERMS);
        else
            access_copy(last->path.final, path->staged, staging->most_permissions);
    }
}

static bool is_at(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

/* The holder removes the file, so a lock counts only while the file still has its name. */
static Status take_lock(Diag *diag, Staging *staging)
{
    for (;;) {
        int descriptor = open(staging->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
        if (descriptor < 0)
            return fail_to(diag, "lock", staging->lock_path, errno);
        bool is_taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!is_taken && is_at(descriptor, staging->lock_path)) {
            fchmod(descriptor, DEFFILEMODE); /* for the next user, should we be killed */
            staging->lock = descriptor;
            return STATUS_OK;
        }
        close(descriptor);
        TRY(progress_step(staging->progress, diag, "waiting for another save", 0, 0));
        usleep(LOCK_RETRY_MICROSECONDS);
    }
}

static void release_lock(Staging *staging)
{
    if (staging->lock < 0)
        return;
    unlink(staging->lock_path);
    close(staging->lock);
    staging->lock = -1;
}

/* With fresh names for the others, the rename of the last file decides alone. */
static bool needs_lock(const Staging *staging)
{
    for (size_t i = 0; i + 1 < staging->files.count; i++)
        if (!staging->files.items[i]->is_fresh)
            return true;
    return false;
}

static Status place_files(Diag *diag, Staging *staging)
{
    TRY(staging_sync(diag, staging));
    TRY(make_subfolders(diag, staging));
    if (needs_lock(staging))
        TRY(take_lock(diag, staging));
    keep_access(staging);
    TRY(displace_old_files(diag, staging));
    for (size_t i = 0; i < staging->files.count; i++) {
        StagedFile *file = staging->files.items[i];
        if (i > 0 && i + 1 == staging->files.count)
            TRY(sync_folders(diag, staging));
        file->placed = rename(file->path.staged, file->path.final) == 0;
        if (!file->placed)
            return fail_to(diag, "write", file->path.final, errno);
    }
    return sync_folders(diag, staging);
}

static void undo_commit(Diag *diag, Staging *staging)
{
    const StagedFile *last = staging->files.items[staging->files.count - 1];
    if (last->placed && last->replaces && !last->displaced)
        return; /* the file system has no links, and the new files are complete */
    /* The last file goes first, so that it is never seen beside files of the other version. */
    for (size_t i = staging->files.count; i-- > 0;) {
        const StagedFile *file = staging->files.items[i];
        bool is_swapped_atomically = staging->files.count == 1 && file->displaced;
        if (file->placed && !is_swapped_atomically)
            unlink(file->path.final);
    }
    for (size_t i = 0; i < staging->files.count && !staging->holds_only_copy; i++) {
        const StagedFile *file = staging->files.items[i];
        staging->holds_only_copy = file->displaced && rename(file->path.displaced, file->path.final) != 0;
    }
    release_lock(staging);
    for (size_t i = staging->subfolders.count; i-- > 0;)
        if (staging->subfolders.items[i].made)
            rmdir(staging->subfolders.items[i].path.final);
    if (staging->holds_only_copy)
        diag_locate(diag, "the former files are kept in %s", staging->root.displaced);
}

Status staging_commit(Diag *diag, Staging *staging)
{
    if (!staging->files.count)
        return STATUS_OK;
    Status status = place_files(diag, staging);
    if (status != STATUS_OK)
        undo_commit(diag, staging);
    release_lock(staging);
    return status;
}

const char *staging_find_displaced(Arena *arena, const char *path)
{
    bool is_folder = path_is_folder(path);
    const glob_t *matches = find_hidden(arena, is_folder ? path : path_folder(arena, path), DISPLACED_PREFIX "-*/",
                                        is_folder ? "" : path_name(path));
    return matches->gl_pathc ? path_folder(arena, matches->gl_pathv[0]) : NULL;
}
