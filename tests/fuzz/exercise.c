#include <stdio.h>
#include <stdlib.h>

#include "check/check.h"
#include "graph/print.h"
#include "rewrites/fold/rules.h"
#include "rewrites/run/specialize.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_files.h"
#include "verify/verify.h"

enum {
    MAX_ALLOCATION = (1 << 20) + (1 << 10), /* an arena's largest block */
    MAX_TENSOR_BYTES = 1 << 15,
    DISTINCT_ELEMENTS = 3,
    MAX_RUN_BYTES = 1 << 17,
    MAX_RUN_TRIPS = 20,
    THOROUGH_SHARE = 64,
};

typedef struct Guarded {
    FuzzCase fuzz;
    Status (*body)(FuzzCase *fuzz);
} Guarded;

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

/* A model may ask for a lot of memory; being refused is a path worth fuzzing too. */
void *__wrap_malloc(size_t size)
{
    return size > MAX_ALLOCATION ? NULL : __real_malloc(size);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

static Status run_guarded(void *context)
{
    Guarded *guarded = context;
    return guarded->body(&guarded->fuzz);
}

int fuzz_run(Status (*body)(FuzzCase *fuzz), const uint8_t *bytes, size_t size)
{
    Guarded guarded = {{.arena = arena_create_root(), .bytes = bytes, .size = size}, body};
    if (guarded.fuzz.arena)
        arena_guard(guarded.fuzz.arena, &guarded.fuzz.diag, run_guarded, &guarded);
    arena_destroy(guarded.fuzz.arena);
    return 0;
}

const char *fuzz_path(FuzzCase *fuzz, const char *name)
{
    if (!fuzz->folder)
        fuzz->folder = make_test_folder(fuzz->arena);
    return path_join(fuzz->arena, fuzz->folder, name);
}

const char *fuzz_write_file(FuzzCase *fuzz, const char *name, const void *bytes, size_t size)
{
    const char *path = fuzz_path(fuzz, name);
    write_test_file(path, bytes, size);
    return path;
}

static Status load(FuzzCase *fuzz, const char *path, Model **model)
{
    if (path)
        return model_load(fuzz->arena, &fuzz->diag, path, (LoadOptions){0}, model);
    return model_load_memory(fuzz->arena, &fuzz->diag, fuzz->bytes, fuzz->size, (LoadOptions){0}, model);
}

/* Only a stated limit may keep a rewritten model from being saved, and nothing from being read back. */
static Status save_and_reload(FuzzCase *fuzz, const char *path, Model **model)
{
    StagedModel staged;
    const void *bytes = NULL;
    size_t size = 0;
    Status status = path ? model_stage(fuzz->arena, &fuzz->diag, *model, path, (Progress){0}, &staged)
                         : model_save_memory(fuzz->arena, &fuzz->diag, *model, &bytes, &size);
    if (status == STATUS_LIMIT)
        return status;
    if (status == STATUS_OK)
        status = path ? load(fuzz, staged.path, model)
                      : model_load_memory(fuzz->arena, &fuzz->diag, bytes, size, (LoadOptions){0}, model);
    if (status != STATUS_OK) {
        (void)fprintf(stderr, "a model that loaded is lost by rewriting it: %s\n", fuzz->diag.message);
        abort();
    }
    return STATUS_OK;
}

/* Checking a model, choosing its inputs and verifying it search for sizes, which takes far longer than the rest. */
static bool is_thorough(const FuzzCase *fuzz)
{
    return hash_bytes(0, fuzz->bytes, fuzz->size) % THOROUGH_SHARE == 0;
}

static int64_t choose_size(const FuzzCase *fuzz, DeclaredDim dim)
{
    static const int64_t dynamic_sizes[] = {2, 0, 1, 3, 6};
    if (dim.size >= 0)
        return dim.size;
    return dim.hint > 0 ? dim.hint : dynamic_sizes[fuzz->size % COUNT_OF(dynamic_sizes)];
}

bool fuzz_make_tensor(FuzzCase *fuzz, const Declared *declared, Tensor *tensor)
{
    if (!declared || declared->kind != TYPE_TENSOR || declared->rank > MAX_RANK)
        return false;
    *tensor = (Tensor){.dtype = declared->dtype, .rank = declared->ranked ? declared->rank : 2};
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->dims[axis] = choose_size(fuzz, declared->ranked ? declared->dims[axis] : (DeclaredDim){.size = -1});
    size_t bytes = 0;
    if (!dtype_bits(tensor->dtype) || !tensor_checked_size(tensor->dtype, tensor->dims, tensor->rank, &bytes) ||
        bytes > MAX_TENSOR_BYTES)
        return false;
    tensor->data = arena_alloc(fuzz->arena, bytes, 1);
    int64_t count = dtype_is_computable(tensor->dtype) ? tensor_count(tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(tensor, i, (i + 1) % DISTINCT_ELEMENTS);
    return true;
}

/* Large inputs would take all the time and reach no other code. */
static Status make_inputs(FuzzCase *fuzz, Model *model, Datum *inputs)
{
    TRY(require_weights(&fuzz->diag, model));
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        bool is_tensor = input->declared && input->declared->kind == TYPE_TENSOR;
        bool is_made_here = !input->fallback && (is_tensor || !is_thorough(fuzz));
        if (is_made_here && !fuzz_make_tensor(fuzz, input->declared, &inputs[i].tensor))
            return STATUS_LIMIT;
    }
    return is_thorough(fuzz) ? inputs_choose(fuzz->arena, &fuzz->diag, model, &(GivenInputs){0}, inputs) : STATUS_OK;
}

static Status execute(FuzzCase *fuzz, Model *model, bool plan)
{
    Datum *inputs = ARENA_ARRAY(fuzz->arena, Datum, model->graph->inputs.count);
    Datum *outputs = ARENA_ARRAY(fuzz->arena, Datum, graph_output_count(model->graph));
    TRY(make_inputs(fuzz, model, inputs));
    ExecOptions options = {.plan = plan, .max_bytes = MAX_RUN_BYTES, .max_trips = MAX_RUN_TRIPS};
    const Model *to_run = plan ? specialize_model(fuzz->arena, model, true) : model;
    return executor_run(executor_create(fuzz->arena, to_run, options), fuzz->arena, &fuzz->diag, inputs, outputs);
}

/* Any verdict will do: no rule promises anything about a model that runtimes refuse. */
static Status verify(FuzzCase *fuzz, const char *path, Model *result, const PassResult *passes)
{
    Model *original = NULL;
    VerifyResult verified;
    TRY(load(fuzz, path, &original));
    return verify_models(fuzz->arena, &fuzz->diag, original, result, &(VerifyOptions){.passes = passes}, &verified);
}

static void convert_and_run(FuzzCase *fuzz, const char *path, bool may_run)
{
    const char *result = fuzz_convert(fuzz, path, may_run);
    Model *model = NULL;
    if (result && load(fuzz, result, &model) == STATUS_OK)
        execute(fuzz, model, true);
}

Status fuzz_exercise(FuzzCase *fuzz, const char *path)
{
    Model *model = NULL;
    TRY(load(fuzz, path, &model));
    graph_print(&(Text){.arena = fuzz->arena}, model->graph, (PrintOptions){0});
    if (is_thorough(fuzz))
        check_model(fuzz->arena, model, (CheckOptions){0}, &(CheckResult){0});
    Status first_run = execute(fuzz, model, false);
    /* Verification has limits of its own, which are too wide for a model that breaks ours. */
    bool may_verify = is_thorough(fuzz) && first_run != STATUS_LIMIT;
    convert_and_run(fuzz, path, may_verify);

    PassOptions options = {.rules = rules_all(), .growth_budget = -1, .explain = true};
    PassResult passes = {0};
    TRY(passes_run(fuzz->arena, &fuzz->diag, model, &options, &passes));
    TRY(save_and_reload(fuzz, path, &model));
    execute(fuzz, model, true);
    return may_verify ? verify(fuzz, path, model, &passes) : STATUS_OK;
}
