#include "tests/support/models.h"

#include <inttypes.h>

#include "base/random.h"
#include "formats/format.h"
#include "graph/print.h"
#include "tests/support/testing.h"

const char *canonical_text(Arena *arena, const Model *model)
{
    Text text = {.arena = arena};
    graph_print(&text, model->graph, (PrintOptions){.canonical = true});
    return text_string(&text);
}

Status save_and_load(Arena *arena, Diag *diag, const Model *model, Model **loaded)
{
    const void *bytes = NULL;
    size_t size = 0;
    TRY(model_save_memory(arena, diag, model, &bytes, &size));
    return model_load_memory(arena, diag, bytes, size, (LoadOptions){0}, loaded);
}

static Tensor draw_noise(Arena *arena, Random *random, const Declared *declared, int64_t size)
{
    int64_t dims[MAX_RANK] = {0};
    for (int axis = 0; axis < declared->rank; axis++)
        dims[axis] = declared->dims[axis].size < 0 ? size : declared->dims[axis].size;
    Tensor tensor = tensor_allocate(arena, declared->dtype, dims, declared->rank);
    for (int64_t i = 0; i < tensor_count(&tensor); i++)
        tensor_set_float(&tensor, i, 2 * random_unit(random) - 1);
    return tensor;
}

Datum *noise_inputs(Arena *arena, const Model *model, int64_t size)
{
    const Values *declared = &model->graph->inputs;
    Datum *inputs = ARENA_ARRAY(arena, Datum, declared->count);
    Random random = {1};
    for (size_t i = 0; i < declared->count; i++)
        if (!declared->items[i]->fallback)
            inputs[i].tensor = draw_noise(arena, &random, declared->items[i]->declared, size);
    return inputs;
}

void assert_same_outputs(Arena *arena, const Model *model, Executor *first, Executor *second, int64_t size)
{
    Diag diag;
    int count = graph_output_count(model->graph);
    const Datum *inputs = noise_inputs(arena, model, size);
    Datum *expected = ARENA_ARRAY(arena, Datum, count);
    Datum *actual = ARENA_ARRAY(arena, Datum, count);
    assert_ok(&diag, executor_run(first, arena, &diag, inputs, expected));
    assert_ok(&diag, executor_run(second, arena, &diag, inputs, actual));
    for (int i = 0; i < count; i++)
        if (!tensor_identical(&expected[i].tensor, &actual[i].tensor))
            fail_msg("output '%s' differs at size %" PRId64, graph_output(model->graph, i)->name, size);
}
