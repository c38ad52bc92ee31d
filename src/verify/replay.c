#include "verify/replay.h"

enum {
    MAX_BRINK_TRIES = 64
};

#define FAR_OFF 1e-2

typedef struct Replayer {
    Arena *arena;
    Diag *diag;
    Recording *recording;
    const Pairing *pairing;
    Replay *replay;
    const Record **cursors; /* by value id in the first model: the next occasion */
    size_t next_brink;
    bool may_share, sharing;
    bool lost; /* a shared node ran whose twin had not, so the run must be repeated without sharing */
} Replayer;

static const Value *partner_of(const Replayer *replayer, const Value *value)
{
    return value ? replayer->pairing->partners[value->id] : NULL;
}

static Tolerance find_tolerance(const Replayer *replayer, Rounding rounding)
{
    const RecordOptions *options = &replayer->recording->options;
    return (Tolerance){options->exact  ? TOLERATE_NOTHING
                       : options->full ? TOLERATE_LOCAL
                                       : TOLERATE_ACCUMULATED,
                       rounding};
}

static unsigned find_interest(void *context, const Node *node)
{
    const Replayer *replayer = context;
    if (replayer->sharing && replayer->pairing->kinships[node->id] == KIN_SHARED)
        return EXEC_OFFER;
    return replayer->recording->options.full || pairing_checks(replayer->pairing, node) ? EXEC_OBSERVE : 0;
}

/* An output that only shared nodes read needs no data. */
static Status provide(void *context, Arena *scratch, const Node *node, const Datum *inputs, Datum *outputs,
                      Provided *provided)
{
    (void)scratch;
    (void)inputs;
    Replayer *replayer = context;
    for (int i = 0; i < node->output_count; i++) {
        const Value *partner = partner_of(replayer, node->outputs[i]);
        if (!partner)
            continue;
        const Record *record = replayer->recording->records[partner->id];
        replayer->lost = !record && replayer->pairing->needed[partner->id];
        if (replayer->lost)
            return FAIL(replayer->diag, STATUS_REJECTED, "it does not run in the first model");
        outputs[i] = record ? record->datum : (Datum){{DTYPE_F32, .rank = 1, .data = replayer}};
    }
    *provided = PROVIDED_LASTING;
    return STATUS_OK;
}

static void note_comparison(Replayer *replayer, const Value *value, const Record *record, const Datum *datum,
                            Comparison comparison)
{
    Replay *replay = replayer->replay;
    bool wrong_elements = comparison.agreement == DIFFER_IN_VALUES;
    if (comparison.agreement > replay->agreement)
        replay->agreement = comparison.agreement;
    replay->far_off |= wrong_elements && (comparison.error > FAR_OFF || !dtype_is_float(datum->tensor.dtype));
    if (replayer->recording->options.full && comparison.agreement != DIFFER_IN_TYPE && !datum_is_flat(&record->datum))
        replay->ends_wrong = wrong_elements;
    if (agrees(comparison) || replay->wrong_elements.value || (replay->wrong_value.value && !wrong_elements))
        return;
    Mismatch mismatch = {value, comparison_print(replayer->arena, &record->datum, datum, comparison)};
    if (!replay->wrong_value.value)
        replay->wrong_value = mismatch;
    if (wrong_elements)
        replay->wrong_elements = mismatch;
}

/* Finds the first model's version of a brink whose name or shape has changed by its elements alone. */
static void align_brink(Replayer *replayer, Datum *datum)
{
    const Recording *recording = replayer->recording;
    for (size_t i = 0; i < recording->brinks.count && i < MAX_BRINK_TRIES; i++) {
        size_t index = (replayer->next_brink + i) % recording->brinks.count;
        const Record *record = recording->brinks.items[index];
        const Tensor *recorded = &record->datum.tensor;
        if (recorded->dtype != datum->tensor.dtype || tensor_count(recorded) != tensor_count(&datum->tensor))
            continue;
        Datum reshaped = *datum;
        reshaped.tensor.data = recorded->data;
        if (agrees(compare_data(&reshaped, datum, find_tolerance(replayer, record->rounding)))) {
            *datum = reshaped;
            replayer->next_brink = index + 1;
            return;
        }
    }
}

static void observe_value(Replayer *replayer, const Value *value, Datum *datum)
{
    const Value *partner = partner_of(replayer, value);
    const Record *record = partner ? replayer->cursors[partner->id] : NULL;
    Comparison comparison = {DIFFER_IN_TYPE};
    if (record) {
        replayer->cursors[partner->id] = record->next;
        comparison = compare_data(&record->datum, datum, find_tolerance(replayer, record->rounding));
        note_comparison(replayer, value, record, datum, comparison);
    }
    if (partner && comparison.agreement != AGREE_IDENTICAL)
        replayer->sharing = false;
    if (!replayer->recording->options.full || datum->is_sequence || comparison.agreement == AGREE_IDENTICAL)
        return;
    if (record && agrees(comparison))
        datum->tensor.data = record->datum.tensor.data;
    else if (dtype_is_float(datum->tensor.dtype) && value_is_brink(value))
        align_brink(replayer, datum);
}

static Status observe(void *context, const Node *node, Datum *outputs)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            observe_value(context, node->outputs[i], &outputs[i]);
    return STATUS_OK;
}

static Status stand_in(void *context, const Node *node, const Datum *inputs, Datum *outputs)
{
    const Replayer *replayer = context;
    const Value *partner = partner_of(replayer, node_output(node, 0));
    return stand_in_replay(&replayer->recording->stand_ins, replayer->diag, node, partner ? partner->producer : NULL,
                           inputs, find_tolerance(replayer, (Rounding){0}), outputs);
}

static void start(void *context)
{
    Replayer *replayer = context;
    Recording *recording = replayer->recording;
    *replayer->replay = (Replay){.agreement = recording->constants, .wrong_value = recording->wrong_constant};
    replayer->cursors = arena_copy(replayer->arena, recording->records,
                                   replayer->pairing->first->value_count * sizeof *recording->records);
    replayer->next_brink = 0;
    replayer->sharing = replayer->may_share;
    stand_in_rewind(&recording->stand_ins);
}

void replay_compare_outputs(Arena *arena, const Model *model, const Datum *first, const Datum *second, bool exact,
                            Replay *replay)
{
    for (int i = 0; i < graph_output_count(model->graph); i++) {
        Comparison comparison =
            compare_data(&first[i], &second[i], (Tolerance){exact ? TOLERATE_NOTHING : TOLERATE_ACCUMULATED});
        if (comparison.agreement > replay->agreement)
            replay->agreement = comparison.agreement;
        if (comparison.error > replay->output_error)
            replay->output_error = comparison.error;
        if (!agrees(comparison) && !replay->wrong_output.value)
            replay->wrong_output =
                (Mismatch){graph_output(model->graph, i), comparison_print(arena, &first[i], &second[i], comparison)};
    }
}

Status replay_run(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, Recording *recording, Replay *replay)
{
    Replayer replayer = {arena, diag, recording, recording->options.pairing, replay};
    replayer.may_share =
        recording->outputs && !recording->options.full && recording->complete && recording->constants <= AGREE_CLOSE;
    Watcher watcher = {start, {find_interest, provide, observe, &replayer}, stand_in};
    Datum *outputs;
    Status status = runner_run(runner, arena, diag, &watcher, inputs, &outputs);
    if (replayer.lost) {
        replayer.may_share = false;
        status = runner_run(runner, arena, diag, &watcher, inputs, &outputs);
    }
    replay->status = status;
    if (status == STATUS_OK && recording->outputs) {
        replay_compare_outputs(arena, runner->model, recording->outputs, outputs, recording->options.exact, replay);
    } else if (status != STATUS_OK) {
        replay->failure = arena_strdup(arena, diag->message);
        replay->failed_node = executor_stats(runner->executor)->failed_node;
    }
    return status_is_fatal(status) ? status : STATUS_OK;
}
