#include <stdio.h>
#include <stdlib.h>

#include "check/check.h"
#include "graph/print.h"
#include "rewrites/fold/rules.h"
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
    Trial trial;
    Status (*body)(Trial *trial);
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
    return guarded->body(&guarded->trial);
}

int trial_run(Status (*body)(Trial *trial), const uint8_t *bytes, size_t size)
{
    Guarded guarded = {{.arena = arena_create_root(), .bytes = bytes, .size = size}, body};
    if (guarded.trial.arena)
        arena_guard(guarded.trial.arena, &guarded.trial.diag, run_guarded, &guarded);
    arena_destroy(guarded.trial.arena);
    return 0;
}

const char *trial_write_file(Trial *trial, const char *name, const void *bytes, size_t size)
{
    if (!trial->folder)
        trial->folder = make_test_folder(trial->arena);
    const char *path = path_join(trial->arena, trial->folder, name);
    write_test_file(path, bytes, size);
    return path;
}

static Status load(Trial *trial, const char *path, Model **model)
{
    if (path)
        return model_load(trial->arena, &trial->diag, path, (LoadOptions){0}, model);
    return model_load_memory(trial->arena, &trial->diag, trial->bytes, trial->size, (LoadOptions){0}, model);
}

/* Only a stated limit may keep a rewritten model from being saved, and nothing from being read back. */
static Status save_and_reload(Trial *trial, const char *path, Model **model)
{
    StagedModel staged;
    const void *bytes = NULL;
    size_t size = 0;
    Status status = path ? model_stage(trial->arena, &trial->diag, *model, path, (Progress){0}, &staged)
                         : model_save_memory(trial->arena, &trial->diag, *model, &bytes, &size);
    if (status == STATUS_LIMIT)
        return status;
    if (status == STATUS_OK)
        status = path ? load(trial, staged.path, model)
                      : model_load_memory(trial->arena, &trial->diag, bytes, size, (LoadOptions){0}, model);
    if (status != STATUS_OK) {
        (void)fprintf(stderr, "a model that loaded is lost by rewriting it: %s\n", trial->diag.message);
        abort();
    }
    return STATUS_OK;
}

/* Checking a model, choosing its inputs and verifying it search for sizes, which takes far longer than the rest. */
static bool is_thorough(const Trial *trial)
{
    return hash_bytes(0, trial->bytes, trial->size) % THOROUGH_SHARE == 0;
}

static int64_t choose_size(const Trial *trial, DeclaredDim dim)
{
    static const int64_t dynamic_sizes[] = {2, 0, 1, 3, 6};
    if (dim.size >= 0)
        return dim.size;
    return dim.hint > 0 ? dim.hint : dynamic_sizes[trial->size % COUNT_OF(dynamic_sizes)];
}

bool trial_make_tensor(Trial *trial, const Declared *declared, Tensor *tensor)
{
    if (!declared || declared->kind != TYPE_TENSOR || declared->rank > MAX_RANK)
        return false;
    *tensor = (Tensor){.dtype = declared->dtype, .rank = declared->ranked ? declared->rank : 2};
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->dims[axis] = choose_size(trial, declared->ranked ? declared->dims[axis] : (DeclaredDim){.size = -1});
    size_t bytes = 0;
    if (!dtype_bits(tensor->dtype) || !tensor_checked_size(tensor->dtype, tensor->dims, tensor->rank, &bytes) ||
        bytes > MAX_TENSOR_BYTES)
        return false;
    tensor->data = arena_alloc(trial->arena, bytes, 1);
    int64_t count = dtype_is_computable(tensor->dtype) ? tensor_count(tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(tensor, i, (i + 1) % DISTINCT_ELEMENTS);
    return true;
}

/* Large inputs would take all the time and reach no other code. */
static Status make_inputs(Trial *trial, Model *model, Datum *inputs)
{
    TRY(require_weights(&trial->diag, model));
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        bool is_tensor = input->declared && input->declared->kind == TYPE_TENSOR;
        bool is_made_here = !input->fallback && (is_tensor || !is_thorough(trial));
        if (is_made_here && !trial_make_tensor(trial, input->declared, &inputs[i].tensor))
            return STATUS_LIMIT;
    }
    return is_thorough(trial) ? inputs_choose(trial->arena, &trial->diag, model, &(GivenInputs){0}, inputs) : STATUS_OK;
}

static Status execute(Trial *trial, Model *model, bool plan)
{
    Datum *inputs = ARENA_ARRAY(trial->arena, Datum, model->graph->inputs.count);
    Datum *outputs = ARENA_ARRAY(trial->arena, Datum, graph_output_count(model->graph));
    TRY(make_inputs(trial, model, inputs));
    ExecOptions options = {.plan = plan, .max_bytes = MAX_RUN_BYTES, .max_trips = MAX_RUN_TRIPS};
    return executor_run(executor_create(trial->arena, model, options), trial->arena, &trial->diag, inputs, outputs);
}

/* Any verdict will do: no rule promises anything about a model that runtimes refuse. */
static Status verify(Trial *trial, const char *path, Model *result, const PassResult *passes)
{
    Model *original = NULL;
    VerifyResult verified;
    TRY(load(trial, path, &original));
    return verify_models(trial->arena, &trial->diag, original, result, &(VerifyOptions){.passes = passes}, &verified);
}

Status trial_exercise(Trial *trial, const char *path)
{
    Model *model = NULL;
    TRY(load(trial, path, &model));
    graph_print(&(Text){.arena = trial->arena}, model->graph, (PrintOptions){0});
    if (is_thorough(trial))
        check_model(trial->arena, model, (CheckOptions){0}, &(CheckResult){0});
    Status first_run = execute(trial, model, false);

    PassOptions options = {.rules = rules_all(), .growth_budget = -1, .explain = true};
    PassResult passes = {0};
    TRY(passes_run(trial->arena, &trial->diag, model, &options, &passes));
    TRY(save_and_reload(trial, path, &model));
    execute(trial, model, true);
    /* Verification has limits of its own, which are too wide for a model that breaks ours. */
    return is_thorough(trial) && first_run != STATUS_LIMIT ? verify(trial, path, model, &passes) : STATUS_OK;
}
