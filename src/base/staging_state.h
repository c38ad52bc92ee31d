/* What staging.c, staged_file.c and staging_commit.c share. */
#ifndef REFOLD_BASE_STAGING_STATE_H
#define REFOLD_BASE_STAGING_STATE_H

#include <string.h>
#include <sys/stat.h>

#include "base/staging.h"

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

static inline Status fail_to(Diag *diag, const char *action, const char *path, int error)
{
    return FAIL(diag, STATUS_IO, "%s: cannot %s: %s", path, action, strerror(error));
}

static inline bool is_in_use(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* Creates the file at its staged path. */
Status staged_file_open(Diag *diag, StagedFile *file, mode_t mode);

#endif
