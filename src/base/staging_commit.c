/* Moves the staged files into place, and back again if that fails. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/access.h"
#include "base/staging_state.h"

enum {
    LOCK_RETRY_MICROSECONDS = 2000
};

/* The one that refers to the others. */
static StagedFile *last_file(const Staging *staging)
{
    return staging->files.items[staging->files.count - 1];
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
    StagedFile *last = last_file(staging);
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
    const StagedFile *last = last_file(staging);
    for (size_t i = 0; i < staging->files.count; i++) {
        const Places *path = &staging->files.items[i]->path;
        if (path_is_file(path->final))
            access_copy(path->final, path->staged, ACCESSPERMS);
        else
            access_copy(last->path.final, path->staged, staging->most_permissions);
    }
}

static bool still_has_name(int descriptor, const char *path)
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
        bool is_held_by_another = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!is_held_by_another && still_has_name(descriptor, staging->lock_path)) {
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
    const StagedFile *last = last_file(staging);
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
