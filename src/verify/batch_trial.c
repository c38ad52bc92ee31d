#include "verify/batch_trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "inputs/stand_in.h"

enum {
    MOST_SIZES = 4,
    MOST_GROUPS = 5,
    LARGEST_BATCH_TO_PASS = 4, /* a larger exported batch is not worth a second group */
};

#define STAND_IN_NUMBER 0.5

struct BatchTrial {
    Arena *arena;
    int64_t exported;
    int64_t sizes[MOST_SIZES]; /* the first is neither 1 nor the exported size, so it shows where the batch is */
    int size_count;
    const Datum *groups[MOST_GROUPS];
    int group_count;
};

/* The part of a trial on one backend. */
typedef struct BatchRun {
    Arena *arena;
    Diag *diag;
    const BatchTrial *batch;
    Comparer *comparer;
    Trial *trial;
    RunnerPair runners;
    BackendReport *report;
    Datum *answers[MOST_GROUPS]; /* of the first model */
    int64_t *rows;               /* by output: the product of the sizes before the batch; 0 until a run shows it */
} BatchRun;

static void choose_sizes(BatchTrial *batch, size_t earlier_trials)
{
    static const int64_t others[] = {3, 2, 5};
    size_t turn = earlier_trials % COUNT_OF(others);
    int64_t exported = batch->exported;
    if (others[turn] == exported)
        turn = (turn + 1) % COUNT_OF(others);
    batch->sizes[batch->size_count++] = others[turn];
    if (earlier_trials)
        return;
    batch->sizes[batch->size_count++] = 1;
    if (exported > 1)
        batch->sizes[batch->size_count++] = exported;
    if (exported <= LARGEST_BATCH_TO_PASS && exported + 1 != batch->sizes[0])
        batch->sizes[batch->size_count++] = exported + 1;
}

/* For data that the user gave, which would be the same in each group. */
static Datum scaled(Arena *arena, const Datum *datum, double factor)
{
    Datum copy = datum_clone(arena, datum);
    for (int64_t i = 0; dtype_is_float(copy.tensor.dtype) && i < tensor_count(&copy.tensor); i++)
        tensor_set_float(&copy.tensor, i, factor * tensor_get_float(&copy.tensor, i));
    return copy;
}

BatchTrial *batch_trial_draw(Arena *arena, const Comparer *comparer, const InputSpace *space, const int64_t *sizes,
                             DrawStyle style, const Datum *inputs)
{
    const VerifyOptions *options = comparer->options;
    BatchTrial *batch = ARENA_NEW(arena, BatchTrial);
    *batch = (BatchTrial){arena, options->batch_size, .groups = {inputs}, .group_count = 1};
    choose_sizes(batch, comparer->result->trials.count);
    int64_t largest = 0;
    for (int i = 0; i < batch->size_count; i++)
        largest = batch->sizes[i] > largest ? batch->sizes[i] : largest;
    for (; batch->group_count * batch->exported < largest; batch->group_count++) {
        Datum *group = ARENA_ARRAY(arena, Datum, space->input_count);
        style.seed = hash_mix(style.seed, (uint64_t)batch->group_count);
        bool is_drawn = draw_inputs(arena, space, sizes, style, group);
        for (int i = 0; i < space->input_count; i++) {
            if (options->batch_axes[i] < 0 || !is_drawn)
                group[i] = inputs[i];
            else if (space->inputs[i].given && space->inputs[i].given->has_data)
                group[i] = scaled(arena, &inputs[i], 1 - batch->group_count / (2.0 * MOST_GROUPS));
        }
        batch->groups[batch->group_count] = group;
    }
    return batch;
}

/* Fills |to|, which has |size| samples behind |rows| other elements, from item |index| of each group. */
static void gather_samples(const BatchTrial *batch, const Datum *const *groups, int index, int64_t rows, int64_t size,
                           const Tensor *to)
{
    size_t row_bytes = tensor_bytes(to) / (size_t)(rows * size);
    for (int64_t position = 0; position < size && row_bytes > 0; position++) {
        int64_t sample = (position + 1) % (batch->group_count * batch->exported);
        const char *from = groups[sample / batch->exported][index].tensor.data;
        for (int64_t row = 0; row < rows; row++)
            memcpy((char *)to->data + (size_t)(row * size + position) * row_bytes,
                   from + (size_t)(row * batch->exported + sample % batch->exported) * row_bytes, row_bytes);
    }
}

/* ---- Running ---- */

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

/* ---- Comparing ---- */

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

static Tolerance tolerance_of(const BatchRun *run)
{
    return (Tolerance){TOLERATE_ACCUMULATED, {.precision = run->comparer->options->float_type}};
}

/* The axis of |got| that has the batch, if its shape is that of |answer| but for that axis; else -1. A single sample
 * may have left it out. */
static int find_batch_axis(const Tensor *answer, const Tensor *got, int64_t exported, int64_t size)
{
    bool is_added = exported == 1 && got->rank == answer->rank + 1;
    for (int axis = 0; axis < got->rank && (is_added || got->rank == answer->rank); axis++) {
        int64_t dim = is_added ? 1 : answer->dims[axis];
        bool fits = dim % exported == 0 && got->dims[axis] == dim / exported * size;
        for (int other = 0; other < got->rank && fits; other++)
            fits = other == axis || got->dims[other] == answer->dims[other - (is_added && other > axis)];
        if (fits)
            return axis;
    }
    return -1;
}

typedef struct Outcome {
    Comparison comparison;
    Datum expected;
} Outcome;

static Outcome compare_with_rows(const BatchRun *run, Datum expected, const Datum *got, int output, int64_t rows,
                                 int64_t size)
{
    gather_samples(run->batch, (const Datum *const *)run->answers, output, rows, size, &expected.tensor);
    return (Outcome){compare_data(&expected, got, tolerance_of(run)), expected};
}

/* An axis that the batch shares with other dims does not show which factor it is. The first batch tries each. */
static Outcome compare_samples(const BatchRun *run, Arena *arena, const Datum *got, int output, int axis, int64_t size)
{
    const Tensor *tensor = &got->tensor;
    Datum expected = {tensor_allocate(arena, tensor->dtype, tensor->dims, tensor->rank)};
    if (run->rows[output])
        return compare_with_rows(run, expected, got, output, run->rows[output], size);
    int64_t each = tensor->dims[axis] / size;
    for (int64_t outer = 1; outer <= each; outer++) {
        int64_t rows = tensor_span(tensor, 0, axis) * outer;
        Outcome outcome = {{DIFFER_IN_VALUES}};
        if (each % outer == 0)
            outcome = compare_with_rows(run, expected, got, output, rows, size);
        if (agrees(outcome.comparison)) {
            run->rows[output] = rows;
            return outcome;
        }
    }
    return compare_with_rows(run, expected, got, output, tensor_span(tensor, 0, axis), size);
}

static bool has_samples(const BatchRun *run, int output, const Datum *got)
{
    bool has = !got->is_sequence && dtype_size(got->tensor.dtype) > 0 && tensor_count(&got->tensor) > 0;
    for (int group = 0; group < run->batch->group_count && has; group++) {
        const Datum *answer = &run->answers[group][output];
        has = !answer->is_sequence && answer->tensor.dtype == got->tensor.dtype &&
              tensor_same_shape(&answer->tensor, &run->answers[0][output].tensor);
    }
    return has;
}

/* An output without a batch must be what every group got. */
static Outcome compare_output(const BatchRun *run, Arena *arena, const Datum *got, int output, int64_t size)
{
    const BatchTrial *batch = run->batch;
    const Datum *answer = &run->answers[0][output];
    bool may_show_batch = size != batch->exported || run->rows[output];
    int axis = may_show_batch ? find_batch_axis(&answer->tensor, &got->tensor, batch->exported, size) : -1;
    if (axis >= 0 && has_samples(run, output, got))
        return compare_samples(run, arena, got, output, axis, size);
    bool is_empty = !got->is_sequence && !answer->is_sequence && !tensor_count(&answer->tensor) &&
                    !tensor_count(&got->tensor) && (axis >= 0 || size == batch->exported);
    Outcome outcome = {{AGREE_IDENTICAL}};
    for (int group = 0; group < batch->group_count && agrees(outcome.comparison) && !is_empty; group++) {
        outcome.expected = run->answers[group][output];
        outcome.comparison = compare_data(&outcome.expected, got, tolerance_of(run));
    }
    return outcome;
}

static void compare_outputs(const BatchRun *run, Arena *arena, const Datum *outputs, int64_t size)
{
    const Graph *graph = run->comparer->pairing->second->graph;
    for (int i = 0; i < graph_output_count(graph) && run->trial->verdict == TRIAL_AGREED; i++) {
        Outcome outcome = compare_output(run, arena, &outputs[i], i, size);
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
        TRY(run_model(run, run->arena, run->runners.first, batch->groups[group], &run->answers[group]));
    return STATUS_OK;
}

/* Makes the first group's answers what the second model gives at the exported size. */
static void give_scalars_a_batch_axis(const BatchRun *run, int output_count)
{
    for (int i = 0; i < output_count; i++) {
        Tensor *answer = &run->answers[0][i].tensor;
        if (run->rows[i] && answer->rank == 0)
            *answer = (Tensor){answer->dtype, 1, {1}, answer->data};
    }
}

Status batch_trial_run(BatchTrial *batch, Comparer *comparer, size_t backend, Diag *diag, Trial *trial)
{
    int output_count = graph_output_count(comparer->pairing->first->graph);
    BatchRun run = {batch->arena,
                    diag,
                    batch,
                    comparer,
                    trial,
                    comparer->runners[backend],
                    &comparer->result->backends.items[backend],
                    .rows = ARENA_ARRAY(batch->arena, int64_t, output_count)};
    Status status = run_groups(&run);
    if (status_is_fatal(status) || (status != STATUS_OK && backend > 0))
        return status;
    if (status != STATUS_OK) {
        *trial = (Trial){status == STATUS_UNSUPPORTED ? TRIAL_UNSUPPORTED : TRIAL_INVALID, diag->message};
        return STATUS_OK;
    }
    if (backend == 0) {
        trial->outputs = run.answers[0];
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
