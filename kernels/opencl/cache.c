/* An entry is a checksum of the key and the binary, then the binary. Drivers crash on damaged binaries, so none
 * reaches them unchecked. */
#include "kernels/opencl/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"

enum {
    NAME_SEED,
    CHECKSUM_SEED
};

const char *cache_default_folder(Arena *arena)
{
    const char *caches = getenv("XDG_CACHE_HOME");
    if (caches && caches[0] == '/')
        return path_join(arena, caches, "refold/opencl");
    const char *home = getenv("HOME");
    return home && home[0] == '/' ? path_join(arena, home, ".cache/refold/opencl") : NULL;
}

static const char *entry_path(Arena *arena, const char *folder, const char *key)
{
    return arena_printf(arena, "%s/%016" PRIx64 ".bin", folder, hash_bytes(NAME_SEED, key, strlen(key)));
}

static uint64_t checksum_of(const char *key, const void *binary, size_t size)
{
    return hash_bytes(hash_bytes(CHECKSUM_SEED, key, strlen(key)), binary, size);
}

bool cache_load(Arena *arena, const char *folder, const char *key, MappedFile *binary)
{
    Diag ignored;
    MappedFile entry;
    uint64_t checksum = 0;
    if (file_map(arena, &ignored, entry_path(arena, folder, key), &entry) != STATUS_OK || entry.size <= sizeof checksum)
        return false;
    memcpy(&checksum, entry.bytes, sizeof checksum);
    *binary = (MappedFile){entry.bytes + sizeof checksum, entry.size - sizeof checksum};
    return checksum == checksum_of(key, binary->bytes, binary->size);
}

static void make_parent_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* The rename lets processes share the folder. */
void cache_store(Arena *scratch, const char *folder, const char *key, const void *binary, size_t size)
{
    const char *path = entry_path(scratch, folder, key);
    char *temporary = arena_printf(scratch, "%s.XXXXXX", path);
    make_parent_folders(temporary);
    int descriptor = mkstemp(temporary);
    if (descriptor < 0)
        return;
    uint64_t checksum = checksum_of(key, binary, size);
    bool written = write(descriptor, &checksum, sizeof checksum) == sizeof checksum &&
                   write(descriptor, binary, size) == (ssize_t)size;
    if (close(descriptor) != 0 || !written || rename(temporary, path) != 0)
        unlink(temporary);
}
