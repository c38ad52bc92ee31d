#include "tests/support/rewriting.h"

#include <math.h>

#include "base/random.h"
#include "tests/support/models.h"
#include "tests/support/testing.h"

enum {
    MOST_DYNAMIC_DIMS = 8,
    LEAST_TRIALS = 16, /* so that conditions and unranked inputs vary */
};

Model *rewrite_and_reload(Arena *arena, Model *model, const PassOptions *options, PassResult *result)
{
    Diag diag;
    Model *reloaded = NULL;
    assert_ok(&diag, passes_run(arena, &diag, model, options, result));
    assert_ok(&diag, save_and_load(arena, &diag, model, &reloaded));
    return reloaded;
}

/* Reads a combination's number digit by digit, one digit for each dynamic dim. */
typedef struct Sizer {
    const Agreement *agreement;
    int64_t digits;
    int count;
    const char *names[MOST_DYNAMIC_DIMS];
    int64_t sizes[MOST_DYNAMIC_DIMS];
} Sizer;

static int64_t next_size(Sizer *sizer, const char *name)
{
    for (int i = 0; name && i < sizer->count; i++)
        if (sizer->names[i] && strcmp(sizer->names[i], name) == 0)
            return sizer->sizes[i];
    assert_true(sizer->count < MOST_DYNAMIC_DIMS);
    int64_t size = sizer->agreement->sizes[sizer->digits % sizer->agreement->size_count];
    sizer->digits /= sizer->agreement->size_count;
    sizer->names[sizer->count] = name;
    sizer->sizes[sizer->count++] = size;
    return size;
}

static Tensor draw_input(Arena *arena, Sizer *sizer, Random *random, const Declared *declared)
{
    int64_t dims[MAX_RANK];
    int rank = declared->ranked ? declared->rank : (int)next_size(sizer, NULL);
    for (int i = 0; i < rank; i++) {
        if (!declared->ranked)
            dims[i] = random_between(random, 0, 1) ? 1 : i + 2;
        else
            dims[i] = declared->dims[i].size >= 0 ? declared->dims[i].size : next_size(sizer, declared->dims[i].name);
    }
    Tensor tensor = tensor_allocate(arena, declared->dtype, dims, rank);
    bool is_byte = dtype_size(tensor.dtype) == 1 && tensor.dtype != DTYPE_BOOL;
    int64_t highest = is_byte ? 100 : 1; /* wider integers may be indices */
    for (int64_t i = 0; i < tensor_count(&tensor); i++) {
        if (dtype_is_float(tensor.dtype))
            tensor_set_float(&tensor, i, 2 * random_unit(random) - 1);
        else
            tensor_set_int(&tensor, i, random_between(random, 0, highest));
    }
    return tensor;
}

static bool tensors_agree(const Tensor *want, const Tensor *got, double tolerance)
{
    if (tolerance == 0 || !dtype_is_float(want->dtype) || want->dtype != got->dtype || !tensor_same_shape(want, got))
        return tensor_identical(want, got);
    double scale = 0;
    for (int64_t i = 0; i < tensor_count(want); i++)
        scale = fmax(scale, fabs(tensor_get_float(want, i)));
    for (int64_t i = 0; i < tensor_count(want); i++)
        if (!(fabs(tensor_get_float(want, i) - tensor_get_float(got, i)) <= tolerance * scale))
            return false;
    return true;
}

static const char *compare_run(Arena *arena, const Model *first, const Model *second, const Agreement *agreement,
                               const Datum *inputs, int *runs)
{
    Diag diag;
    int count = graph_output_count(first->graph);
    Datum *want = ARENA_ARRAY(arena, Datum, count);
    Datum *got = ARENA_ARRAY(arena, Datum, count);
    Executor *original = executor_create(arena, first, (ExecOptions){.device = agreement->device});
    Status status = executor_run(original, arena, &diag, inputs, want);
    if (status == STATUS_REJECTED)
        return NULL;
    if (status != STATUS_OK)
        return arena_printf(arena, "the original cannot be run: %s", diag.message);
    ++*runs;
    Executor *result = executor_create(arena, second, (ExecOptions){.device = agreement->device});
    if (executor_run(result, arena, &diag, inputs, got) != STATUS_OK)
        return arena_printf(arena, "the result fails: %s", diag.message);
    for (int i = 0; i < count; i++) {
        const char *name = graph_output(first->graph, i)->name;
        if (strcmp(name, graph_output(second->graph, i)->name) != 0 ||
            !tensors_agree(&want[i].tensor, &got[i].tensor, agreement->tolerance))
            return arena_printf(arena, "output '%s' differs", name);
    }
    return NULL;
}

const char *find_disagreement(Arena *arena, const Model *first, const Model *second, const Agreement *agreement)
{
    const Values *declared = &first->graph->inputs;
    assert_int_equal(graph_output_count(first->graph), graph_output_count(second->graph));
    int runs = 0;
    for (int64_t combination = 0;; combination++) {
        Sizer sizer = {.agreement = agreement, .digits = combination};
        Random random = {(uint64_t)combination};
        Datum *inputs = ARENA_ARRAY(arena, Datum, declared->count);
        Text shapes = {.arena = arena};
        for (size_t i = 0; i < declared->count; i++) {
            if (!declared->items[i]->fallback)
                inputs[i].tensor = draw_input(arena, &sizer, &random, declared->items[i]->declared);
            text_append(&shapes, " ");
            tensor_print_type(&shapes, &inputs[i].tensor);
        }
        if (sizer.digits > 0 && combination >= LEAST_TRIALS)
            return runs ? NULL : "the original never runs";
        const char *fault = compare_run(arena, first, second, agreement, inputs, &runs);
        if (fault)
            return arena_printf(arena, "%s, at%s", fault, text_string(&shapes));
    }
}
