#include "verify/batch_trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "inputs/stand_in.h"
#include "verify/batch_answers.h"

#define STAND_IN_NUMBER 0.5

/* The part of a trial on one backend. */
typedef struct BatchRun {
    Arena *arena;
    Diag *diag;
    const BatchTrial *batch;
    Comparer *comparer;
    Trial *trial;
    RunnerPair runners;
    BackendReport *report;
    BatchAnswers answers;
} BatchRun;

static void start_nothing(void *context)
{
    (void)context;
}

typedef struct Watch {
    StandInLog log;
    Comparer *comparer;
    bool is_outside_promise;
} Watch;

static void note_stand_in(const Comparer *comparer, const char *type)
{
    Strings *types = &comparer->result->stand_ins;
    for (size_t i = 0; i < types->count; i++)
        if (strcmp(types->items[i], type) == 0)
            return;
    VECTOR_PUSH(comparer->result_arena, types, arena_strdup(comparer->result_arena, type));
}

/* One number everywhere, since nothing else is the same for a sample in any batch. */
static Status stand_in(void *context, const Node *node, const Datum *inputs, Datum *outputs)
{
    Watch *watch = context;
    const Tensor *shapes = stand_in_describe(&watch->log, node, inputs);
    note_stand_in(watch->comparer, node->type);
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        size_t bytes;
        if (!dtype_is_computable(shapes[i].dtype) ||
            !tensor_checked_size(shapes[i].dtype, shapes[i].dims, shapes[i].rank, &bytes) || bytes > MAX_VERIFY_BYTES)
            return STATUS_UNSUPPORTED;
        outputs[i].tensor = tensor_allocate(watch->log.arena, shapes[i].dtype, shapes[i].dims, shapes[i].rank);
        for (int64_t element = 0; element < tensor_count(&shapes[i]); element++)
            tensor_set_float(&outputs[i].tensor, element, STAND_IN_NUMBER);
    }
    return STATUS_OK;
}

static unsigned find_interest(void *context, const Node *node)
{
    const Watch *watch = context;
    return is_unmatched_when_empty(watch->comparer->options->passes, node) && node->outputs[0] ? EXEC_OBSERVE : 0;
}

static Status note_empty_tensor(void *context, const Node *node, Datum *outputs)
{
    (void)node;
    ((Watch *)context)->is_outside_promise |= tensor_count(&outputs[0].tensor) == 0;
    return STATUS_OK;
}

static Status run_model(const BatchRun *run, Arena *arena, Runner *runner, const Datum *inputs, Datum **outputs)
{
    Watch watch = {{arena, {inputs}}, run->comparer};
    Watcher watcher = {start_nothing, {.observe = note_empty_tensor, .context = &watch}, stand_in};
    watcher.hooks.interest = runner == run->runners.first ? find_interest : NULL;
    TRY(runner_run(runner, arena, run->diag, &watcher, inputs, outputs));
    if (watch.is_outside_promise)
        return FAIL(run->diag, STATUS_REJECTED,
                    "they make a tensor empty where the conversion does not match the original");
    return STATUS_OK;
}

/* A stand-in knows no batch, so it may be the cause. */
static void report_difference(const BatchRun *run, const Value *value, int64_t size, const char *what)
{
    const Comparer *comparer = run->comparer;
    Arena *arena = comparer->result_arena;
    const char *detail = arena_printf(arena, "at a batch of %" PRId64 ", %s", size, what);
    if (comparer->result->stand_ins.count) {
        *run->trial = (Trial){TRIAL_UNSUPPORTED, arena_printf(arena, "behind a stand-in for %s, and %s",
                                                              comparer->result->stand_ins.items[0], detail)};
        return;
    }
    comparer->result->difference = (Difference){
        .detail = detail,
        .value = value ? arena_strdup(arena, value->name) : NULL,
        .inputs = inputs_print(arena, comparer->pairing->first, run->batch->groups[0]),
        .backend = run->report->name,
    };
    const PassResult *passes = comparer->options->passes;
    if (passes && passes->changed_rounding)
        comparer->result->rounding_doubt = arena_printf(arena, "with those that change rounding, %s", detail);
    run->trial->verdict = TRIAL_DIFFERED;
}

static void compare_outputs(const BatchRun *run, Arena *arena, const Datum *outputs, int64_t size)
{
    const Graph *graph = run->comparer->pairing->second->graph;
    for (int i = 0; i < graph_output_count(graph) && run->trial->verdict == TRIAL_AGREED; i++) {
        SampleComparison outcome = compare_with_answers(&run->answers, arena, &outputs[i], i, size);
        run->report->identical &= outcome.comparison.agreement <= AGREE_EQUAL;
        run->report->max_error = fmax(run->report->max_error, outcome.comparison.error);
        if (!agrees(outcome.comparison))
            report_difference(
                run, graph_output(graph, i), size,
                arena_printf(arena, "output '%s' differs %s", graph_output(graph, i)->name,
                             comparison_print(arena, &outcome.expected, &outputs[i], outcome.comparison)));
    }
}

/* NULL, with a difference, when the second model's declaration does not admit them. */
static const Datum *make_batch(const BatchRun *run, Arena *arena, int64_t size)
{
    const Comparer *comparer = run->comparer;
    const Values *declared = &comparer->pairing->second->graph->inputs;
    Datum *inputs = ARENA_ARRAY(arena, Datum, declared->count);
    for (size_t i = 0; i < declared->count; i++) {
        int source = comparer->input_sources[i];
        int axis = source < 0 ? -1 : comparer->options->batch_axes[source];
        inputs[i] = source < 0 ? (Datum){0} : run->batch->groups[0][source];
        Tensor *tensor = &inputs[i].tensor;
        if (axis >= 0) {
            tensor->dims[axis] = size;
            *tensor = tensor_allocate(arena, tensor->dtype, tensor->dims, tensor->rank);
        }
        if (axis >= 0 && tensor_count(tensor) > 0)
            gather_samples(run->batch, run->batch->groups, source, tensor_span(tensor, 0, axis), size, tensor);
        if (inputs[i].is_sequence || !tensor_is_present(tensor) || input_accepts(declared->items[i], tensor))
            continue;
        Text text = {.arena = arena};
        text_printf(&text, "the second model takes input '%s' only as ", declared->items[i]->name);
        declared_print(&text, declared->items[i]->declared);
        report_difference(run, declared->items[i], size, text_string(&text));
        return NULL;
    }
    return inputs;
}

static Status try_batch(const BatchRun *run, Arena *arena, int64_t size)
{
    const Datum *inputs = make_batch(run, arena, size);
    Datum *outputs;
    if (!inputs)
        return STATUS_OK;
    Status status = run_model(run, arena, run->runners.second, inputs, &outputs);
    if (status == STATUS_OK)
        compare_outputs(run, arena, outputs, size);
    else if (status == STATUS_REJECTED)
        report_difference(run, NULL, size, arena_printf(arena, "the second model fails: %s", run->diag->message));
    else if (status_is_fatal(status) || run->runners.second->on_device)
        return status;
    else
        *run->trial =
            (Trial){TRIAL_UNSUPPORTED, arena_printf(run->batch->arena, "the second model: %s", run->diag->message)};
    return STATUS_OK;
}

static int64_t next_larger_size(const BatchTrial *batch, int64_t size)
{
    int64_t next = INT64_MAX;
    for (int i = 0; i < batch->size_count; i++)
        if (batch->sizes[i] > size && batch->sizes[i] < next)
            next = batch->sizes[i];
    return next;
}

static void note_sizes(const BatchRun *run)
{
    Text text = {.arena = run->comparer->result_arena};
    int64_t size = next_larger_size(run->batch, 0);
    text_printf(&text, "the models were compared sample by sample, at batches of %" PRId64, size);
    for (int i = 1; i < run->batch->size_count; i++) {
        size = next_larger_size(run->batch, size);
        text_printf(&text, "%s%" PRId64, i + 1 < run->batch->size_count ? ", " : " and ", size);
    }
    VECTOR_PUSH(text.arena, &run->comparer->result->notes, text_string(&text));
}

static bool can_split_inputs(const BatchRun *run)
{
    for (size_t i = 0; i < run->comparer->pairing->first->graph->inputs.count; i++)
        if (run->comparer->options->batch_axes[i] >= 0 && !dtype_size(run->batch->groups[0][i].tensor.dtype))
            return false;
    return true;
}

static Status run_groups(BatchRun *run)
{
    if (!can_split_inputs(run))
        return FAIL(run->diag, STATUS_UNSUPPORTED, "the samples of an input do not fill whole bytes");
    const BatchTrial *batch = run->batch;
    for (int group = 0; group < batch->group_count; group++)
        TRY(run_model(run, run->arena, run->runners.first, batch->groups[group], &run->answers.outputs[group]));
    return STATUS_OK;
}

/* Makes the first group's answers what the second model gives at the exported size. */
static void give_scalars_a_batch_axis(const BatchRun *run, int output_count)
{
    for (int i = 0; i < output_count; i++) {
        Tensor *answer = &run->answers.outputs[0][i].tensor;
        if (run->answers.rows[i] && answer->rank == 0)
            *answer = (Tensor){answer->dtype, 1, {1}, answer->data};
    }
}

Status batch_trial_run(BatchTrial *batch, Comparer *comparer, size_t backend, Diag *diag, Trial *trial)
{
    int output_count = graph_output_count(comparer->pairing->first->graph);
    BatchRun run = {
        .arena = batch->arena,
        .diag = diag,
        .batch = batch,
        .comparer = comparer,
        .trial = trial,
        .runners = comparer->runners[backend],
        .report = &comparer->result->backends.items[backend],
        .answers = {.batch = batch,
                    .tolerance = {TOLERATE_ACCUMULATED, {.precision = comparer->options->float_type}},
                    .rows = ARENA_ARRAY(batch->arena, int64_t, output_count)},
    };
    Status status = run_groups(&run);
    if (status_is_fatal(status) || (status != STATUS_OK && backend > 0))
        return status;
    if (status != STATUS_OK) {
        *trial = (Trial){status == STATUS_UNSUPPORTED ? TRIAL_UNSUPPORTED : TRIAL_INVALID, diag->message};
        return STATUS_OK;
    }
    if (backend == 0) {
        trial->outputs = run.answers.outputs[0];
        trial->work = run.runners.first->work * batch->group_count;
    }
    for (int i = 0; i < batch->size_count && trial->verdict == TRIAL_AGREED; i++) {
        Arena *arena = arena_create(batch->arena);
        TRY(try_batch(&run, arena, batch->sizes[i]));
        arena_destroy(arena);
    }
    if (trial->verdict != TRIAL_AGREED)
        return STATUS_OK;
    give_scalars_a_batch_axis(&run, output_count);
    if (backend == 0 && !run.report->trials)
        note_sizes(&run);
    run.report->trials++;
    run.report->compared_outputs = true;
    return STATUS_OK;
}
