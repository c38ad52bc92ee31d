#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sanitizer/asan_interface.h>

/* The bytes between the end of a mapped file and the end of its last page. */
static size_t slack_size(const MappedFile *file)
{
    return -file->size % (size_t)sysconf(_SC_PAGESIZE);
}

static void unmap(void *resource)
{
    const MappedFile *file = resource;
    ASAN_UNPOISON_MEMORY_REGION(file->bytes + file->size, slack_size(file));
    munmap((void *)file->bytes, file->size);
}

static Status map_descriptor(Diag *diag, int descriptor, MappedFile *file)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return FAIL(diag, STATUS_IO, "cannot read: %s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(diag, STATUS_IO, "is %s", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    *file = (MappedFile){.bytes = (const uint8_t *)"", .size = (size_t)status.st_size};
    if (!file->size)
        return STATUS_OK;
    file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file->bytes == MAP_FAILED)
        return FAIL(diag, STATUS_IO, "cannot map into memory: %s", strerror(errno));
    ASAN_POISON_MEMORY_REGION(file->bytes + file->size, slack_size(file));
    return STATUS_OK;
}

Status file_map(Arena *arena, Diag *diag, const char *path, MappedFile *file)
{
    MappedFile *mapping = ARENA_NEW(arena, MappedFile);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block us */
    if (descriptor < 0)
        return FAIL(diag, STATUS_IO, "cannot open: %s", strerror(errno));
    Status status = map_descriptor(diag, descriptor, mapping);
    close(descriptor);
    TRY(status);
    if (mapping->size)
        arena_defer(arena, unmap, mapping);
    *file = *mapping;
    return STATUS_OK;
}

void file_drop_pages(const MappedFiles *files, const void *bytes, size_t size)
{
    for (size_t i = 0; i < files->count; i++) {
        const MappedFile *file = &files->items[i];
        size_t offset = (uintptr_t)bytes - (uintptr_t)file->bytes;
        if (offset < file->size && size <= file->size - offset) {
            size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
            madvise((void *)(file->bytes + offset - lead), lead + size, MADV_DONTNEED);
            return;
        }
    }
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    (void)remove(path);
    return 0;
}

void path_remove_tree(const char *path)
{
    const int open_folders = 8;
    nftw(path, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(Arena *arena, const char *path)
{
    int length = (int)(path_name(path) - path);
    return length ? arena_printf(arena, "%.*s", length > 1 ? length - 1 : 1, path) : ".";
}

const char *path_join(Arena *arena, const char *folder, const char *name)
{
    if (strcmp(folder, ".") == 0)
        return arena_strdup(arena, name);
    return arena_printf(arena, "%s%s%s", folder, path_has_suffix(folder, "/") ? "" : "/", name);
}

bool path_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

bool path_stays_inside(const char *name)
{
    if (!name[0] || name[0] == '/')
        return false;
    while (*name) {
        size_t length = strcspn(name, "/");
        if (length == 2 && name[0] == '.' && name[1] == '.')
            return false;
        name += length + (name[length] == '/');
    }
    return true;
}

static bool lies_within(const char *real_path, const char *real_folder)
{
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 && (real_path[length] == '/' || length == 1);
}

Status file_map_beside(Arena *arena, Diag *diag, const char *model_path, const char *name, MappedFile *file)
{
    if (!path_stays_inside(name))
        return FAIL(diag, STATUS_BAD_MODEL, "is not a relative path within the model's folder");
    const char *folder = path_folder(arena, model_path);
    char real_file[PATH_MAX];
    char real_folder[PATH_MAX];
    char real_model[PATH_MAX];
    if (!realpath(path_join(arena, folder, name), real_file) || !realpath(folder, real_folder) ||
        !realpath(model_path, real_model))
        return FAIL(diag, STATUS_IO, "cannot open: %s", strerror(errno));
    if (!lies_within(real_file, real_folder) && !lies_within(real_file, path_folder(arena, real_model)))
        return FAIL(diag, STATUS_BAD_MODEL, "is a link that leaves the model's folder; copy the file there instead");
    return file_map(arena, diag, real_file, file);
}
