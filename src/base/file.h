/* Read-only files mapped into memory, and the paths that lead to them. */
#ifndef REFOLD_BASE_FILE_H
#define REFOLD_BASE_FILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef struct MappedFile {
    const uint8_t *bytes; /* never NULL */
    size_t size;
} MappedFile;

typedef struct MappedFiles {
    MappedFile *items; /* a vector */
    size_t count, capacity;
} MappedFiles;

/* Maps a regular file for as long as |arena| lasts; no descriptor stays open. The error gives only the cause, so the
 * caller adds the path. */
Status file_map(Arena *arena, Diag *diag, const char *path, MappedFile *file);

/* Gives back the resident memory of a range within one of |files|, which stays readable. Does nothing for any other
 * range. */
void file_drop_pages(const MappedFiles *files, const void *bytes, size_t size);

/* These follow links. */
bool path_is_file(const char *path);
bool path_is_folder(const char *path);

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
