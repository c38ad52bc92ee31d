/* Writing files so that no failure damages what exists. They are written under their final names into a hidden
 * folder within their destination, where they can be read back, and are then moved into place. */
#ifndef REFOLD_BASE_STAGING_H
#define REFOLD_BASE_STAGING_H

#include "base/file.h"
#include "base/progress.h"

typedef struct Staging Staging;
typedef struct StagedFile StagedFile;

/* |folder| is the destination, and must exist. The hidden folder is removed with |arena|. */
Status staging_open(Arena *arena, Diag *diag, const char *folder, Progress progress, Staging **result);

/* Where the file |name| is before the commit, and after it. */
const char *staging_path(const Staging *staging, const char *name);
const char *staging_final_path(const Staging *staging, const char *name);

/* Of the files that were added, in |arena|. */
Strings staging_final_paths(Arena *arena, const Staging *staging);

/* Of all closed files. */
int64_t staging_bytes(const Staging *staging);

/* Starts a file. |name| must stay inside the destination; the commit makes any folders that it has. Bytes that are
 * written out of |sources|, which may be NULL and is borrowed until the file is closed, do not stay resident. */
Status staging_add(Staging *staging, Diag *diag, const char *name, const MappedFiles *sources, StagedFile **result);

/* As staging_add(), for a file that must replace none: STEM.EXTENSION, or STEM.1.EXTENSION and so on while that name
 * is in use or another save is about to use it. */
Status staging_add_fresh(Staging *staging, Diag *diag, const char *stem, const char *extension,
                         const MappedFiles *sources, StagedFile **result);
const char *staged_file_name(const StagedFile *file);

/* A file keeps the owner and the mode of the one that it replaces. Any other takes those of the file that the last
 * one replaces, less the permissions that a |mode| given here lacks. */
void staging_restrict(Staging *staging, mode_t mode);

/* Buffered. After a failure or a cancellation, writes do nothing and staged_file_close() reports it. */
void staged_file_write(StagedFile *file, const void *bytes, size_t size);
int64_t staged_file_size(const StagedFile *file);
Status staged_file_close(Diag *diag, StagedFile *file);

/* Waits until the files, which must all be closed, are on the disk. The commit then need not. */
Status staging_sync(Diag *diag, Staging *staging);

/* Syncs the files and moves them into place in the order they were added, so add last the one that refers to the
 * others. On an error the destination is as it was. Commits that could mix their files take turns. Does not
 * allocate.
 *
 * A kill leaves the old last file or the new one. Only when one of the others replaces a file too, it may leave
 * neither: old and new files are then never taken for one model, and staging_find_displaced() finds the old ones. */
Status staging_commit(Diag *diag, Staging *staging);

/* The folder in which a killed commit left the former files, or NULL. |path| is one of them, the start of its path, or
 * their folder. */
const char *staging_find_displaced(Arena *arena, const char *path);

#endif
