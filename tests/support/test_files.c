#include "tests/support/test_files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/support/testing.h"

static void remove_folder(void *path)
{
    path_remove_tree(path);
}

const char *make_test_folder(Arena *arena)
{
    const char *parent = getenv("TMPDIR");
    char *path = arena_printf(arena, "%s/refold-test-XXXXXX", parent ? parent : P_tmpdir);
    assert_non_null(mkdtemp(path));
    arena_defer(arena, remove_folder, path);
    return path;
}

void write_test_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if (!file || fclose(file) != 0 || !written)
        fail_msg("cannot write %s", path);
}

MappedFile read_test_file(Arena *arena, const char *path)
{
    Diag diag;
    MappedFile file;
    Arena *mapping = arena_create(arena);
    if (file_map(mapping, &diag, path, &file) != STATUS_OK)
        fail_msg("%s: %s", path, diag.message);
    file.bytes = memcpy(arena_alloc(arena, file.size + 1, 1), file.bytes, file.size);
    arena_destroy(mapping);
    return file;
}

void assert_file_is_current(Arena *arena, const char *path, const char *contents)
{
    if (getenv("REFOLD_UPDATE_DOCS"))
        write_test_file(path, contents, strlen(contents));
    if (strcmp((const char *)read_test_file(arena, path).bytes, contents) != 0)
        fail_msg("%s is out of date; run this test with REFOLD_UPDATE_DOCS=1", path);
}

const char *list_test_folder(Arena *arena, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    assert_true(count >= 0);
    Text names = {.arena = arena};
    for (int i = 0; i < count; i++) {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            text_printf(&names, "%s%s", names.length ? " " : "", entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return text_string(&names);
}
