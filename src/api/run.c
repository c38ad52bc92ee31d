/* Executing a model, and timing it. */
#include <stdlib.h>

#include "api/outputs.h"
#include "api/runner.h"
#include "api/tracing.h"

static void record_inputs(const Call *call, const Execution *execution)
{
    const Values *inputs = &execution->runner->model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *name = inputs->items[i]->name;
        const GivenInput *source = given_find(&execution->given, name);
        RunValue value = {arena_strdup(call->results, name), execution->inputs[i].tensor, !source || !source->has_data};
        value.tensor.data = NULL;
        if (tensor_is_present(&value.tensor))
            VECTOR_PUSH(call->results, &call->report->run.inputs, value);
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
    for (size_t i = 0; runner->profile && i < stats->profile.count; i++) {
        const OpProfile *entry = &stats->profile.items[i];
        ProfileRow row = {arena_strdup(call->results, entry->type), entry->calls, entry->ms};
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
static Status execute(const Call *call, const Execution *execution)
{
    int repeat = call->options->repeat;
    double *times = ARENA_ARRAY(call->scratch, double, 1 + repeat);
    Arena *results = arena_create(call->results);
    for (int i = 0; i <= repeat; i++) {
        arena_clear(results);
        double start = now_ms();
        TRY(execution_run(call, execution, results));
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

/* |trace| may be NULL. */
static Status save_files(Call *call, const Runner *runner, Staging *trace)
{
    const char *folder = call->options->output_folder;
    if (!trace && !folder)
        return STATUS_OK;
    if (trace) {
        TRY(trace_write(call, trace, executor_stats(runner->executor)));
        TRY(staging_sync(call->diag, trace));
    }
    TRY(files_check(call->diag, call->model->graph_arena));
    if (folder)
        TRY(outputs_save(call, folder));
    if (trace)
        TRY(staging_commit(call->diag, trace));
    call->has_saved = true;
    return STATUS_OK;
}

static Status run(Call *call)
{
    Execution execution;
    Staging *trace;
    TRY(execution_prepare(call, &execution));
    TRY(trace_open(call, &trace));
    TRY(execute(call, &execution));
    Report *report = call->report;
    report->kind = REPORT_RUN;
    report->first.path = arena_strdup(call->results, execution.runner->model->path);
    report->run.outputs = execution_outputs(call->results, &execution);
    call->handle->outputs = public_tensors(call->results, &report->run.outputs);
    record_inputs(call, &execution);
    record_stats(call, execution.runner);
    return save_files(call, execution.runner, trace);
}

refold_status refold_run(refold_model *model, refold_report **report)
{
    refold_status status = call_run((Call){model->context, model}, run, report);
    runner_recover(model, status);
    return status;
}
