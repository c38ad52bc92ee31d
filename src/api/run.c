/* Executing a model, and timing it. */
#include <stdlib.h>
#include <string.h>

#include "api/model.h"
#include "api/outputs.h"
#include "api/requests.h"
#include "kernels/opencl/opencl.h"
#include "rewrites/run/specialize.h"

/* An executor that stays with its model, and the options that it was made for. */
typedef struct Runner {
    Arena *arena;
    Executor *executor; /* NULL when it has to be made anew */
    const char *device_name;
    DeviceChoice device;
    int threads;
    bool profile;
    Progress progress; /* of the current call */
} Runner;

static bool forward_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    const Progress *progress = context;
    return !progress->report || progress->report(progress->context, stage, done, total);
}

static bool runner_fits(const Runner *runner, const Options *options)
{
    return runner->executor && runner->device.kind == options->device.kind &&
           runner->device.index == options->device.index && runner->threads == options->threads &&
           runner->profile == options->profile;
}

static Status prepare_runner(const Call *call, const Model *model, Runner *runner)
{
    const Options *options = call->options;
    if (options->device.kind == DEVICE_ALL)
        return FAIL(call->diag, STATUS_BAD_USAGE, "--device: a model runs on one device; choose cpu or opencl");
    if (runner_fits(runner, options))
        return STATUS_OK;
    arena_clear(runner->arena);
    *runner = (Runner){runner->arena, NULL, "CPU", options->device, options->threads, options->profile};
    ExecOptions exec = {
        .threads = threads_create(runner->arena, options->threads),
        .plan = true,
        .profile = options->profile,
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
    if (!handle->runner) {
        Arena *arena = arena_create(handle->graph_arena);
        handle->runner = arena_copy(handle->graph_arena, &(Runner){arena}, sizeof(Runner));
    }
    *runner = handle->runner;
    TRY(prepare_runner(call, model, *runner));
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

static Status gather_inputs(const Call *call, Model *model, Datum *inputs)
{
    GivenInputs given;
    TRY_AT(call->diag, requests_given_inputs(call, model, &given), "%s", model->path);
    TRY_AT(call->diag, require_all_or_none(call, model, &given), "%s", model->path);
    TRY(inputs_choose(call->scratch, call->diag, model, &given, inputs));
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const char *name = model->graph->inputs.items[i]->name;
        const GivenInput *source = given_find(&given, name);
        if (!source && has_given_data(call) && value_is_optional(model->graph->inputs.items[i]))
            inputs[i] = datum_nothing();
        RunValue value = {arena_strdup(call->results, name), inputs[i].tensor, !source || !source->has_data};
        value.tensor.data = NULL;
        if (tensor_is_present(&value.tensor))
            VECTOR_PUSH(call->results, &call->report->run.inputs, value);
    }
    return STATUS_OK;
}

/* The executor holds only their digests. */
static Status refuse_strings(const Call *call, const Graph *graph, const Datum *outputs)
{
    for (int i = 0; i < graph_output_count(graph); i++)
        if (outputs[i].tensor.dtype == DTYPE_STRING)
            return FAIL(call->diag, STATUS_UNSUPPORTED, "output '%s' holds strings, which a run cannot give back",
                        graph_output(graph, i)->name);
    return STATUS_OK;
}

/* A sequence gives one output for each of its tensors. */
static void record_outputs(const Call *call, const Graph *graph, const Datum *outputs)
{
    RunValues *values = &call->report->run.outputs;
    for (int i = 0; i < graph_output_count(graph); i++) {
        const char *name = graph_output(graph, i)->name;
        if (!outputs[i].is_sequence)
            VECTOR_PUSH(call->results, values, (RunValue){arena_strdup(call->results, name), outputs[i].tensor});
        for (int item = 0; item < outputs[i].item_count; item++)
            VECTOR_PUSH(call->results, values,
                        (RunValue){arena_printf(call->results, "%s[%d]", name, item), outputs[i].items[item]});
    }
    call->handle->outputs = ARENA_ARRAY(call->results, refold_tensor, values->count);
    for (size_t i = 0; i < values->count; i++) {
        const Tensor *tensor = &values->items[i].tensor;
        call->handle->outputs[i] = (refold_tensor){values->items[i].name, (refold_dtype)tensor->dtype, tensor->rank,
                                                   tensor->dims, tensor->data};
    }
}

static int slowest_first(const void *a, const void *b)
{
    double first = ((const ProfileRow *)a)->ms, second = ((const ProfileRow *)b)->ms;
    return (first < second) - (first > second);
}

static void record_stats(const Call *call, const Runner *runner)
{
    const ExecStats *stats = executor_stats(runner->executor);
    RunReport *run = &call->report->run;
    run->backend = (BackendReport){
        .kind = runner->device.kind == DEVICE_OPENCL ? "opencl" : "cpu",
        .name = arena_strdup(call->results, runner->device_name),
        .device_nodes = stats->device_nodes,
        .fallback_nodes = stats->fallback_nodes,
    };
    for (size_t i = 0; i < stats->fallback_types.count; i++)
        VECTOR_PUSH(call->results, &run->backend.fallback_types,
                    arena_strdup(call->results, stats->fallback_types.items[i]));
    run->profiled = runner->profile;
    for (size_t i = 0; i < stats->profile.count; i++) {
        const OpProfile *entry = &stats->profile.items[i];
        ProfileRow row = {arena_strdup(call->results, entry->type), entry->calls, entry->seconds * 1e3};
        VECTOR_PUSH(call->results, &run->profile, row);
    }
    if (run->profile.count)
        qsort(run->profile.items, run->profile.count, sizeof(ProfileRow), slowest_first);
}

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The first run plans and is timed apart. The outputs are those of the last. */
static Status execute(const Call *call, Executor *executor, const Datum *inputs, Datum *outputs)
{
    int repeat = call->options->repeat;
    double *times = ARENA_ARRAY(call->scratch, double, 1 + repeat);
    Arena *results = arena_create(call->results);
    for (int i = 0; i <= repeat; i++) {
        arena_clear(results);
        double start = now_ms();
        TRY(executor_run(executor, results, call->diag, inputs, outputs));
        times[i] = now_ms() - start;
    }
    RunReport *run = &call->report->run;
    run->first_ms = times[0];
    run->repeat = repeat;
    if (repeat) {
        double *repeats = times + 1;
        qsort(repeats, (size_t)repeat, sizeof *repeats, ascending);
        run->min_ms = repeats[0];
        run->median_ms = (repeats[(repeat - 1) / 2] + repeats[repeat / 2]) / 2;
    }
    return STATUS_OK;
}

static Status run(Call *call)
{
    Model *model;
    Runner *runner;
    TRY(handle_read(call, call->model, &model));
    Datum *inputs = ARENA_ARRAY(call->scratch, Datum, model->graph->inputs.count);
    Datum *outputs = ARENA_ARRAY(call->scratch, Datum, graph_output_count(model->graph));
    call->report->kind = REPORT_RUN;
    call->report->first.path = arena_strdup(call->results, model->path);
    TRY(gather_inputs(call, model, inputs));
    TRY(open_runner(call, model, &runner));
    TRY_AT(call->diag, execute(call, runner->executor, inputs, outputs), "%s", model->path);
    TRY_AT(call->diag, refuse_strings(call, model->graph, outputs), "%s", model->path);
    record_outputs(call, model->graph, outputs);
    record_stats(call, runner);
    if (!call->options->output_folder)
        return STATUS_OK;
    TRY(files_check(call->diag, call->model->graph_arena));
    TRY(outputs_save(call, call->options->output_folder));
    call->has_saved = true;
    return STATUS_OK;
}

refold_status refold_run(refold_model *model, refold_report **report)
{
    refold_status status = call_run((Call){model->context, model}, run, report);
    /* The executor may have been left halfway through changing its plan. */
    if (status == REFOLD_ERROR_MEMORY)
        handle_unload(model);
    /* The device may have been given up on. */
    Runner *runner = model->runner;
    if (runner && runner->device.kind == DEVICE_OPENCL &&
        (status == REFOLD_ERROR_DEVICE || status == REFOLD_ERROR_CANCELLED))
        runner->executor = NULL;
    return status;
}
