/* Read-only files mapped into memory, and the paths that lead to them. */
#ifndef REFOLD_BASE_FILE_H
#define REFOLD_BASE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/vector.h"

typedef struct MappedFile {
    const uint8_t *bytes; /* never NULL */
    size_t size;
} MappedFile;

typedef struct MappedFiles {
    MappedFile *items; /* a vector */
    size_t count, capacity;
} MappedFiles;

/* A file as it was when it was mapped. */
typedef struct FileStamp {
    const char *path, *real_path;
    struct stat status;
} FileStamp;

typedef VECTOR(FileStamp) FileStamps;

/* Maps a regular file for as long as |arena| lasts. The error gives only the cause, so the caller adds the path.
 * Another program may change the bytes: read them under the fault guard, and trust them after files_check(). */
Status file_map(Arena *arena, Diag *diag, const char *path, MappedFile *file);

/* Fails if a file that is mapped in |arena| or below it has been written to. Does not allocate. */
Status files_check(Diag *diag, const Arena *arena);

/* Of the files that are mapped in |arena| or below it. */
FileStamps files_stamp(Arena *results, const Arena *arena);

/* Fails unless each path still leads to the same file, unchanged. */
Status stamps_check(Diag *diag, const FileStamps *stamps);

/* The first stamp of the file that |path| leads to, or NULL. */
const FileStamp *stamps_find(const FileStamps *stamps, const char *path);

/* Gives back the resident memory of a range within one of |files|, which stays readable. Does nothing for any other
 * range. */
void file_drop_pages(const MappedFiles *files, const void *bytes, size_t size);

/* These follow links. */
bool path_is_file(const char *path);
bool path_is_folder(const char *path);
bool path_is_same_file(const char *a, const char *b);

/* Whether both are one name in one folder, which need not be in use. */
bool path_is_same_entry(Arena *scratch, const char *a, const char *b);

/* Removes what it can, and follows no links. */
void path_remove_tree(const char *path);

/* "a/b" of "a/b/c", and "." of "c". */
const char *path_folder(Arena *arena, const char *path);
/* "c" of "a/b/c", as a pointer into |path|. */
const char *path_name(const char *path);
const char *path_join(Arena *arena, const char *folder, const char *name);

/* Ignores case. */
bool path_has_suffix(const char *path, const char *suffix);

/* Whether |name| is spelled so that it stays within the folder it is joined to: not empty, not absolute, no "..". */
bool path_stays_inside(const char *name);

/* Maps a file that the model at |model_path| names. |name| must stay inside the model's folder. Links are followed,
 * but must end within that folder, or within the one that the model file itself is a link into, as in a Hugging Face
 * cache. The error gives only the cause. */
Status file_map_beside(Arena *arena, Diag *diag, const char *model_path, const char *name, MappedFile *file);

#endif
