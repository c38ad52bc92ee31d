/* Files for tests. An error fails the running cmocka test. */
#ifndef REFOLD_TESTS_SUPPORT_TEST_FILES_H
#define REFOLD_TESTS_SUPPORT_TEST_FILES_H

#include "base/file.h"

/* A new empty folder, which is removed with |arena|. */
const char *make_test_folder(Arena *arena);

void write_test_file(const char *path, const void *bytes, size_t size);

/* A copy in |arena|, with a NUL after it. */
MappedFile read_test_file(Arena *arena, const char *path);

/* For a file that is generated from the code. With REFOLD_UPDATE_DOCS set, it is first written anew. */
void assert_file_is_current(Arena *arena, const char *path, const char *contents);

/* The names in |folder|, hidden ones included, sorted and with spaces between them. */
const char *list_test_folder(Arena *arena, const char *folder);

#endif
