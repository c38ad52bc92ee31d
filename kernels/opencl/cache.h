/* Compiled programs on disk, each under a key that holds all that it was made from. Nothing here can fail: an entry
 * that is missing, damaged or cannot be written only costs a compilation. */
#ifndef REFOLD_KERNELS_OPENCL_CACHE_H
#define REFOLD_KERNELS_OPENCL_CACHE_H

#include "base/file.h"

/* refold/opencl under $XDG_CACHE_HOME or ~/.cache; NULL when the environment names neither. */
const char *cache_default_folder(Arena *arena);

/* |binary| lasts as long as |arena|. */
bool cache_load(Arena *arena, const char *folder, const char *key, MappedFile *binary);

void cache_store(Arena *scratch, const char *folder, const char *key, const void *binary, size_t size);

#endif
