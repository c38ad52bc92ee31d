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

#include "base/fault_guard.h"

enum {
    /* A descriptor tells of changes to a file that has lost its name. A model may have thousands of files, though, and
     * most of the process's descriptors are not ours to use. */
    LAST_KEPT_DESCRIPTOR = 255,
};

typedef struct Mapping {
    MappedFile file;
    FileStamp stamp;
    GuardedRange range;
    int descriptor; /* or -1 */
} Mapping;

/* The bytes between the end of a mapped file and the end of its last page. */
static size_t slack_size(const MappedFile *file)
{
    return -file->size % (size_t)sysconf(_SC_PAGESIZE);
}

static void unmap(void *resource)
{
    Mapping *mapping = resource;
    const MappedFile *file = &mapping->file;
    if (mapping->descriptor >= 0)
        close(mapping->descriptor);
    if (!file->size)
        return;
    fault_guard_remove(&mapping->range);
    ASAN_UNPOISON_MEMORY_REGION(file->bytes + file->size, slack_size(file));
    munmap((void *)file->bytes, file->size);
}

static Status map_descriptor(Diag *diag, int descriptor, Mapping *mapping)
{
    struct stat *status = &mapping->stamp.status;
    if (fstat(descriptor, status) != 0)
        return FAIL(diag, STATUS_IO, "cannot read: %s", strerror(errno));
    if (!S_ISREG(status->st_mode))
        return FAIL(diag, STATUS_IO, "is %s", S_ISDIR(status->st_mode) ? "a folder" : "not a regular file");
    MappedFile *file = &mapping->file;
    *file = (MappedFile){.bytes = (const uint8_t *)"", .size = (size_t)status->st_size};
    if (!file->size)
        return STATUS_OK;
    file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file->bytes == MAP_FAILED)
        return FAIL(diag, STATUS_IO, "cannot map into memory: %s", strerror(errno));
    ASAN_POISON_MEMORY_REGION(file->bytes + file->size, slack_size(file));
    mapping->range.start = (void *)file->bytes;
    mapping->range.size = file->size;
    fault_guard_add(&mapping->range);
    return STATUS_OK;
}

static Status map_path(Arena *arena, Diag *diag, const char *path, const char *real_path, MappedFile *file)
{
    Mapping *mapping = ARENA_NEW(arena, Mapping);
    mapping->stamp.path = arena_strdup(arena, path);
    mapping->stamp.real_path = arena_strdup(arena, real_path);
    int descriptor = open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block us */
    if (descriptor < 0)
        return FAIL(diag, STATUS_IO, "cannot open: %s", strerror(errno));
    Status status = map_descriptor(diag, descriptor, mapping);
    mapping->descriptor = status == STATUS_OK && descriptor <= LAST_KEPT_DESCRIPTOR ? descriptor : -1;
    if (mapping->descriptor < 0)
        close(descriptor);
    TRY(status);
    arena_defer(arena, unmap, mapping);
    *file = mapping->file;
    return STATUS_OK;
}

Status file_map(Arena *arena, Diag *diag, const char *path, MappedFile *file)
{
    char real_path[PATH_MAX]; /* a file in memory, such as /proc/self/fd/3, has none */
    return map_path(arena, diag, path, realpath(path, real_path) ? real_path : path, file);
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* |descriptor| is the file's, or -1 to go by its path. */
static bool is_unchanged(const FileStamp *stamp, int descriptor)
{
    const struct stat *then = &stamp->status;
    struct stat now;
    return (descriptor >= 0 ? fstat(descriptor, &now) : stat(stamp->real_path, &now)) == 0 &&
           is_same_inode(&now, then) && now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static Status fail_as_changed(Diag *diag, const FileStamp *stamp)
{
    return FAIL(diag, STATUS_IO, "%s: has changed since it was opened; load it again once it is complete", stamp->path);
}

static void find_changed(void *context, void *resource)
{
    const Mapping *mapping = resource;
    if (mapping->range.is_lost || !is_unchanged(&mapping->stamp, mapping->descriptor))
        *(const FileStamp **)context = &mapping->stamp;
}

Status files_check(Diag *diag, const Arena *arena)
{
    const FileStamp *changed = NULL;
    arena_visit(arena, unmap, find_changed, (void *)&changed);
    return changed ? fail_as_changed(diag, changed) : STATUS_OK;
}

typedef struct Stamping {
    Arena *results;
    FileStamps stamps;
} Stamping;

static void add_stamp(void *context, void *resource)
{
    Stamping *stamping = context;
    FileStamp stamp = ((const Mapping *)resource)->stamp;
    stamp.path = arena_strdup(stamping->results, stamp.path);
    stamp.real_path = arena_strdup(stamping->results, stamp.real_path);
    VECTOR_PUSH(stamping->results, &stamping->stamps, stamp);
}

FileStamps files_stamp(Arena *results, const Arena *arena)
{
    Stamping stamping = {results};
    arena_visit(arena, unmap, add_stamp, &stamping);
    return stamping.stamps;
}

Status stamps_check(Diag *diag, const FileStamps *stamps)
{
    for (size_t i = 0; i < stamps->count; i++)
        if (!is_unchanged(&stamps->items[i], -1))
            return fail_as_changed(diag, &stamps->items[i]);
    return STATUS_OK;
}

const FileStamp *stamps_find(const FileStamps *stamps, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    for (size_t i = 0; i < stamps->count; i++)
        if (is_same_inode(&stamps->items[i].status, &status))
            return &stamps->items[i];
    return NULL;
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

bool path_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && is_same_inode(&first, &second);
}

bool path_is_same_entry(Arena *scratch, const char *a, const char *b)
{
    return strcmp(path_name(a), path_name(b)) == 0 &&
           path_is_same_file(path_folder(scratch, a), path_folder(scratch, b));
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
    return map_path(arena, diag, path_join(arena, folder, name), real_file, file);
}
