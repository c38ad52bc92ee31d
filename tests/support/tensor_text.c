#include "tests/support/tensor_text.h"

#include <stdlib.h>

#include "base/random.h"
#include "tests/support/testing.h"

static DType dtype_named(const char *name)
{
    for (DType dtype = DTYPE_F32; dtype < DTYPE_COUNT; dtype++)
        if (strcmp(dtype_name(dtype), name) == 0)
            return dtype;
    fail_msg("no element type is named '%s'", name);
    return DTYPE_UNKNOWN;
}

/* |at| is one entry of the list, such as "i32[2] 5 -1". */
static Tensor tensor_from_text(Arena *arena, Random *random, char *at)
{
    DType dtype = dtype_named(strsep(&at, "["));
    int64_t dims[MAX_RANK] = {0};
    int rank = 0;
    for (; *at != ']'; at += *at == ',')
        dims[rank++] = strtoll(at, &at, 10);
    at++;
    Tensor tensor = tensor_allocate(arena, dtype, dims, rank);
    bool is_random = *at == '\0';
    for (int64_t i = 0; i < tensor_count(&tensor); i++) {
        if (is_random)
            tensor_set_float(&tensor, i, 4 * random_unit(random) - 2);
        else if (dtype_is_float(dtype))
            tensor_set_float(&tensor, i, strtod(at, &at));
        else
            tensor_set_int(&tensor, i, (int64_t)strtoull(at, &at, 10));
    }
    return tensor;
}

int tensors_from_text(Arena *arena, const char *text, Tensor tensors[MAX_TEXT_TENSORS])
{
    Random random = {1};
    int count = 0;
    for (char *rest = arena_strdup(arena, text); rest; count++) {
        assert_true(count < MAX_TEXT_TENSORS);
        char *entry = strsep(&rest, ";");
        entry += strspn(entry, " ");
        tensors[count] = *entry ? tensor_from_text(arena, &random, entry) : (Tensor){0};
    }
    return count;
}
