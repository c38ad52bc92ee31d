#include "tests/support/tensor_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

int tensors_from_text(Arena *arena, const char *text, Tensor tensors[MAX_TEXT_TENSORS])
{
    Random random = {1};
    int count = 0;
    for (char *rest = arena_strdup(arena, text); rest; count++) {
        char *at = strsep(&rest, ";");
        at += strspn(at, " ");
        Tensor *tensor = &tensors[count];
        *tensor = (Tensor){0};
        if (!*at)
            continue;
        const char *type = strsep(&at, "[");
        while (strcmp(dtype_name(tensor->dtype), type) != 0)
            tensor->dtype++;
        for (; *at != ']'; at += *at == ',')
            tensor->dims[tensor->rank++] = strtoll(at, &at, 10);
        *tensor = tensor_allocate(arena, tensor->dtype, tensor->dims, tensor->rank);
        bool is_random = !*++at;
        for (int64_t i = 0; i < tensor_count(tensor); i++) {
            if (is_random)
                tensor_set_float(tensor, i, 4 * random_unit(&random) - 2);
            else if (dtype_is_float(tensor->dtype))
                tensor_set_float(tensor, i, strtod(at, &at));
            else
                tensor_set_int(tensor, i, (int64_t)strtoull(at, &at, 10));
        }
    }
    return count;
}
