#include <stdio.h>
#include <stdlib.h>

#include <sanitizer/asan_interface.h>

#include "graph/print.h"
#include "rewrites/rules.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_files.h"
#include "verify/check.h"
#include "verify/inputs.h"

enum {
    MAX_INPUT_ELEMENTS = 1 << 10,
    USUAL_DYNAMIC_SIZE = 3,
    MAX_RUN_BYTES = 1 << 17,
    MAX_RUN_TRIPS = 20,
};

typedef struct Guarded {
    Trial trial;
    Status (*body)(Trial *trial);
} Guarded;

/* A model may ask for a lot of memory; being refused is a path worth fuzzing too. */
const char *__asan_default_options(void) // NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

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

/* Returns the file's path. */
static const char *write_file(Trial *trial, const char *name, const void *bytes, size_t size)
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

static Status save_and_reload(Trial *trial, const char *path, Model **model)
{
    if (path) {
        StagedModel staged;
        TRY(model_stage(trial->arena, &trial->diag, *model, path, (Progress){0}, &staged));
        return load(trial, staged.path, model);
    }
    const void *bytes = NULL;
    size_t size = 0;
    TRY(model_save_memory(trial->arena, &trial->diag, *model, &bytes, &size));
    return model_load_memory(trial->arena, &trial->diag, bytes, size, (LoadOptions){0}, model);
}

/* Large inputs would take all the time and reach no other code. */
static bool has_small_inputs(const Model *model)
{
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Declared *declared = model->graph->inputs.items[i]->declared;
        double elements = 1;
        for (int axis = 0; declared && axis < declared->rank; axis++)
            elements *= declared->dims[axis].size < 0 ? USUAL_DYNAMIC_SIZE : (double)declared->dims[axis].size;
        if (elements > MAX_INPUT_ELEMENTS)
            return false;
    }
    return true;
}

static Status execute(Trial *trial, Model *model, bool plan)
{
    if (!has_small_inputs(model))
        return STATUS_OK;
    Datum *inputs = ARENA_ARRAY(trial->arena, Datum, model->graph->inputs.count);
    Datum *outputs = ARENA_ARRAY(trial->arena, Datum, graph_output_count(model->graph));
    TRY(inputs_choose(trial->arena, &trial->diag, model, &(GivenInputs){0}, inputs));
    ExecOptions options = {.plan = plan, .max_bytes = MAX_RUN_BYTES, .max_trips = MAX_RUN_TRIPS};
    return executor_run(executor_create(trial->arena, model, options), trial->arena, &trial->diag, inputs, outputs);
}

Status trial_exercise(Trial *trial, const char *path)
{
    Model *model = NULL;
    TRY(load(trial, path, &model));
    graph_print(&(Text){.arena = trial->arena}, model->graph, (PrintOptions){0});
    check_model(trial->arena, model, false, &(CheckResult){0});
    execute(trial, model, false);

    PassOptions options = {.rules = rules_all(), .growth_budget = -1, .explain = true};
    TRY(passes_run(trial->arena, &trial->diag, model, &options, &(PassResult){0}));
    if (save_and_reload(trial, path, &model) != STATUS_OK) {
        (void)fprintf(stderr, "a model that loaded is lost by rewriting it: %s\n", trial->diag.message);
        abort();
    }
    return execute(trial, model, true);
}

static MappedFile seed(Trial *trial, const char *name)
{
    return read_test_file(trial->arena, path_join(trial->arena, SOURCE_DIR "/tests/fuzz/cases", name));
}

Status trial_exercise_program(Trial *trial, const char *name)
{
    const char *path = write_file(trial, name, trial->bytes, trial->size);
    MappedFile parameters = seed(trial, "paddle_parameters/attention.pdiparams");
    const char *parameters_path = write_file(trial, "model.pdiparams", parameters.bytes, parameters.size);
    if (load(trial, path, &(Model *){NULL}) != STATUS_OK)
        (void)remove(parameters_path);
    return trial_exercise(trial, path);
}

Status trial_exercise_parameters(Trial *trial)
{
    MappedFile program = seed(trial, "paddle_program/attention.pdmodel");
    write_file(trial, "model.pdiparams", trial->bytes, trial->size);
    return trial_exercise(trial, write_file(trial, "model.pdmodel", program.bytes, program.size));
}
