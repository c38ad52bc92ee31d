/* Stands in for libFuzzer: runs the target on each file that is named. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"
#include "tests/support/test_files.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity) // NOLINT(readability-non-const-parameter)
{
    (void)bytes, (void)capacity;
    return size;
}

int main(int count, char **paths)
{
    Arena *arena = arena_create_root();
    for (int i = 1; i < count; i++) {
        (void)fprintf(stderr, "%s\n", paths[i]);
        MappedFile file = read_test_file(arena, paths[i]);
        LLVMFuzzerTestOneInput(file.bytes, file.size);
        arena_clear(arena);
    }
    arena_destroy(arena);
    return count > 1 ? 0 : 1;
}
