#include "api/runner.h"

#include <string.h>

#include "api/requests.h"
#include "kernels/opencl/opencl.h"
#include "rewrites/run/specialize.h"

static bool forward_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    const Progress *progress = context;
    return !progress->report || progress->report(progress->context, stage, done, total);
}

static bool runner_fits(const Runner *runner, const Options *options)
{
    return runner->executor && runner->device.kind == options->device.kind &&
           runner->device.index == options->device.index && runner->threads == options->threads &&
           runner->profile == options->profile && runner->trace == (options->trace_path != NULL);
}

static Status start_runner(const Call *call, const Model *model, Runner *runner)
{
    const Options *options = call->options;
    arena_clear(runner->arena);
    *runner = (Runner){
        .arena = runner->arena,
        .model = model,
        .device_name = "CPU",
        .device = options->device,
        .threads = options->threads,
        .profile = options->profile,
        .trace = options->trace_path != NULL,
    };
    runner->step_arena = arena_create(runner->arena);
    ExecOptions exec = {
        .threads = threads_create(runner->arena, options->threads),
        .plan = true,
        .profile = runner->profile,
        .trace = runner->trace,
        .progress = {forward_progress, &runner->progress},
    };
    if (options->device.kind == DEVICE_OPENCL) {
        TRY(opencl_open(runner->arena, call->diag, options->device.index, &exec.device));
        opencl_watch(exec.device, exec.progress);
        opencl_allow_tuning(exec.device);
        runner->device_name = exec.device->name;
    }
    runner->executor = executor_create(runner->arena, specialize_model(runner->arena, model, !exec.device), exec);
    return STATUS_OK;
}

static Status open_runner(const Call *call, const Model *model, Runner **runner)
{
    refold_model *handle = call->model;
    if (call->options->device.kind == DEVICE_ALL)
        return FAIL(call->diag, STATUS_BAD_USAGE, "--device: a model runs on one device; choose cpu or opencl");
    if (!handle->runner) {
        Arena *arena = arena_create(handle->graph_arena);
        handle->runner = arena_copy(handle->graph_arena, &(Runner){arena}, sizeof(Runner));
    }
    *runner = handle->runner;
    if (!runner_fits(*runner, call->options))
        TRY(start_runner(call, model, *runner));
    (*runner)->progress = call->progress;
    return STATUS_OK;
}

static bool has_given_data(const Call *call)
{
    return call->options->inputs.count || call->options->input_files.count;
}

/* Seeding an input that was forgotten would give plausible nonsense. */
static Status require_all_or_none(const Call *call, const Model *model, const GivenInputs *given)
{
    if (!has_given_data(call))
        return STATUS_OK;
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        if (input->fallback || value_is_optional(input) || given_find(given, input->name))
            continue;
        Text type = {.arena = call->scratch};
        declared_print(&type, input->declared ? input->declared : &(Declared){0});
        return FAIL(call->diag, STATUS_BAD_USAGE,
                    "input '%s' is missing; expected %s (give it with --input, or seed it with --test-shape)",
                    input->name, text_string(&type));
    }
    return STATUS_OK;
}

static Status choose_inputs(const Call *call, Model *model, Execution *execution)
{
    GivenInputs *given = &execution->given;
    TRY_AT(call->diag, requests_given_inputs(call, model, given), "%s", model->path);
    TRY_AT(call->diag, require_all_or_none(call, model, given), "%s", model->path);
    TRY(inputs_choose(call->scratch, call->diag, model, given, execution->inputs));
    for (size_t i = 0; i < model->graph->inputs.count && has_given_data(call); i++) {
        const Value *input = model->graph->inputs.items[i];
        if (value_is_optional(input) && !given_find(given, input->name))
            execution->inputs[i] = datum_nothing();
    }
    return STATUS_OK;
}

/* Looks from |start| on and then from the front, since callers mostly keep the model's order. */
static bool find_input(const Values *inputs, const char *name, size_t start, size_t *index)
{
    for (size_t i = 0; i < inputs->count; i++) {
        *index = (start + i) % inputs->count;
        if (strcmp(inputs->items[*index]->name, name) == 0)
            return true;
    }
    return false;
}

/* The quick way, for data in memory that is complete and fits. False leaves it to choose_inputs(). */
static bool take_inputs_as_given(const Options *options, const Values *inputs, Execution *execution)
{
    if (!options->inputs.count || options->input_files.count || options->test_shapes.count)
        return false;
    size_t next = 0;
    for (size_t i = 0; i < options->inputs.count; i++) {
        const GivenInput *given = &options->inputs.items[i];
        size_t index;
        if (!find_input(inputs, given->name, next, &index) || !input_accepts(inputs->items[index], &given->tensor) ||
            tensor_is_present(&execution->inputs[index].tensor))
            return false;
        execution->inputs[index].tensor = given->tensor;
        next = index + 1;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        if (tensor_is_present(&execution->inputs[i].tensor))
            continue;
        if (value_is_optional(inputs->items[i]))
            execution->inputs[i] = datum_nothing();
        else if (!inputs->items[i]->fallback)
            return false;
    }
    execution->given = options->inputs;
    return true;
}

Status execution_prepare(const Call *call, Execution *execution)
{
    Model *model;
    TRY(handle_read(call, call->model, &model));
    *execution = (Execution){
        .inputs = ARENA_ARRAY(call->scratch, Datum, model->graph->inputs.count),
        .outputs = ARENA_ARRAY(call->scratch, Datum, graph_output_count(model->graph)),
    };
    /* Choosing inputs also checks the model, which one that has a runner has passed. */
    if (!call->model->runner || !take_inputs_as_given(call->options, &model->graph->inputs, execution))
        TRY(choose_inputs(call, model, execution));
    return open_runner(call, model, &execution->runner);
}

/* The executor holds only their digests. */
static Status refuse_strings(Diag *diag, const Graph *graph, const Datum *outputs)
{
    for (int i = 0; i < graph_output_count(graph); i++)
        if (outputs[i].tensor.dtype == DTYPE_STRING)
            return FAIL(diag, STATUS_UNSUPPORTED, "output '%s' holds strings, which a run cannot give back",
                        graph_output(graph, i)->name);
    return STATUS_OK;
}

Status execution_run(const Call *call, const Execution *execution, Arena *results)
{
    const Runner *runner = execution->runner;
    const char *path = runner->model->path;
    TRY_AT(call->diag, executor_run(runner->executor, results, call->diag, execution->inputs, execution->outputs), "%s",
           path);
    TRY_AT(call->diag, refuse_strings(call->diag, runner->model->graph, execution->outputs), "%s", path);
    return STATUS_OK;
}

RunValues execution_outputs(Arena *arena, const Execution *execution)
{
    const Graph *graph = execution->runner->model->graph;
    RunValues values = {0};
    for (int i = 0; i < graph_output_count(graph); i++) {
        const char *name = graph_output(graph, i)->name;
        const Datum *output = &execution->outputs[i];
        if (!output->is_sequence)
            VECTOR_PUSH(arena, &values, (RunValue){arena_strdup(arena, name), output->tensor});
        for (int item = 0; item < output->item_count; item++)
            VECTOR_PUSH(arena, &values, (RunValue){arena_printf(arena, "%s[%d]", name, item), output->items[item]});
    }
    return values;
}

refold_tensor *public_tensors(Arena *arena, const RunValues *values)
{
    refold_tensor *tensors = ARENA_ARRAY(arena, refold_tensor, values->count);
    for (size_t i = 0; i < values->count; i++) {
        const Tensor *tensor = &values->items[i].tensor;
        tensors[i] = (refold_tensor){values->items[i].name, (refold_dtype)tensor->dtype, tensor->rank, tensor->dims,
                                     tensor->data};
    }
    return tensors;
}

void runner_recover(refold_model *handle, refold_status status)
{
    /* The executor may have been left halfway through changing its plan. */
    if (status == REFOLD_ERROR_MEMORY)
        handle_unload(handle);
    /* The device may have been given up on. */
    Runner *runner = handle->runner;
    if (runner && runner->device.kind == DEVICE_OPENCL &&
        (status == REFOLD_ERROR_DEVICE || status == REFOLD_ERROR_CANCELLED))
        runner->executor = NULL;
}
