#include "verify/replay.h"

#include <math.h>

#include "verify/rounding.h"

enum {
    MAX_STEP_OPERANDS_TRIED = 64
};

#define FAR_OFF 1e-2
#define VANISHED 1e-2 /* the share of an error below which nothing counts as left of it */

typedef struct Replayer {
    Arena *arena;
    Diag *diag;
    Recording *recording;
    const Pairing *pairing;
    Replay *replay;
    const Snapshot **cursors; /* by value id in the first model: the next occasion */
    /* By value id in the second model: the largest error among the values with wrong elements that it comes from, since
     * the last that agreed. */
    double *open_errors;
    size_t next_step_operand;
    bool may_share, sharing;
    bool lost; /* a shared node ran whose twin had not, so the run must be repeated without sharing */
} Replayer;

static const Value *partner_of(const Replayer *replayer, const Value *value)
{
    return value ? replayer->pairing->partners[value->id] : NULL;
}

static bool is_brief(const Replayer *replayer)
{
    return replayer->recording->options.mode == RECORD_BRIEF;
}

static unsigned find_interest(void *context, const Node *node)
{
    const Replayer *replayer = context;
    if (replayer->sharing && replayer->pairing->kinships[node->id] == KIN_SHARED)
        return EXEC_OFFER;
    return !is_brief(replayer) || pairing_checks(replayer->pairing, node) ? EXEC_OBSERVE : 0;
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
        const Snapshot *snapshot = replayer->recording->snapshots[partner->id];
        replayer->lost = !snapshot && replayer->pairing->needed[partner->id];
        if (replayer->lost)
            return FAIL(replayer->diag, STATUS_REJECTED, "it does not run in the first model");
        outputs[i] = snapshot ? snapshot->datum : (Datum){{DTYPE_F32, .rank = 1, .data = replayer}};
    }
    *provided = PROVIDED_LASTING;
    return STATUS_OK;
}

static void note_comparison(Replayer *replayer, const Value *value, const Snapshot *snapshot, const Datum *datum,
                            Comparison comparison)
{
    Replay *replay = replayer->replay;
    bool wrong_elements = comparison.agreement == DIFFER_IN_VALUES;
    if (comparison.agreement > replay->agreement)
        replay->agreement = comparison.agreement;
    replay->far_off |= wrong_elements && (comparison.error > FAR_OFF || !dtype_is_float(datum->tensor.dtype));
    if (!is_brief(replayer) && comparison.agreement != DIFFER_IN_TYPE && !datum_is_flat(&snapshot->datum))
        replay->ends_wrong = wrong_elements;
    if (agrees(comparison) || replay->wrong_elements.value || (replay->wrong_value.value && !wrong_elements))
        return;
    Mismatch mismatch = {value, comparison_print(replayer->arena, &snapshot->datum, datum, comparison),
                         snapshot->rounding.overflowed || isinf(comparison.error)};
    if (!replay->wrong_value.value)
        replay->wrong_value = mismatch;
    if (wrong_elements)
        replay->wrong_elements = mismatch;
}

/* Finds the first model's version of a step's operand, whose name or shape has changed, by its elements alone. */
static void align_step_operand(Replayer *replayer, Datum *datum)
{
    const Recording *recording = replayer->recording;
    for (size_t i = 0; i < recording->step_operands.count && i < MAX_STEP_OPERANDS_TRIED; i++) {
        size_t index = (replayer->next_step_operand + i) % recording->step_operands.count;
        const Snapshot *snapshot = recording->step_operands.items[index];
        const Tensor *recorded = &snapshot->datum.tensor;
        if (recorded->dtype != datum->tensor.dtype || tensor_count(recorded) != tensor_count(&datum->tensor))
            continue;
        Datum reshaped = *datum;
        reshaped.tensor.data = recorded->data;
        if (agrees(compare_data(&reshaped, datum, recording_tolerance(replayer->recording, snapshot->rounding)))) {
            *datum = reshaped;
            replayer->next_step_operand = index + 1;
            return;
        }
    }
}

static bool goes_on_from(const Replayer *replayer, const Snapshot *snapshot)
{
    return replayer->recording->options.mode == RECORD_LOCAL || snapshot->feeds_step || snapshot->rounding.stepped ||
           snapshot->rounding.overflowed;
}

static void follow_error(Replayer *replayer, const Value *value, Comparison comparison)
{
    double open = 0;
    for (int i = 0; i < value->producer->input_count; i++)
        if (node_input(value->producer, i))
            open = fmax(open, replayer->open_errors[node_input(value->producer, i)->id]);
    if (agrees(comparison))
        replayer->replay->has_fading_error |= open > 0 && comparison.error > VANISHED * open;
    replayer->open_errors[value->id] = agrees(comparison)                         ? 0
                                       : comparison.agreement == DIFFER_IN_VALUES ? comparison.error
                                                                                  : open;
}

static void observe_value(Replayer *replayer, const Value *value, Datum *datum)
{
    const Value *partner = partner_of(replayer, value);
    const Snapshot *snapshot = partner ? replayer->cursors[partner->id] : NULL;
    Comparison comparison = {DIFFER_IN_TYPE};
    if (snapshot) {
        replayer->cursors[partner->id] = snapshot->next;
        comparison =
            compare_data(&snapshot->datum, datum, recording_tolerance(replayer->recording, snapshot->rounding));
        note_comparison(replayer, value, snapshot, datum, comparison);
    }
    if (!is_brief(replayer))
        follow_error(replayer, value, comparison);
    if (partner && comparison.agreement != AGREE_IDENTICAL)
        replayer->sharing = false;
    if (is_brief(replayer) || datum->is_sequence || comparison.agreement == AGREE_IDENTICAL)
        return;
    if (snapshot && agrees(comparison) && goes_on_from(replayer, snapshot))
        datum->tensor.data = snapshot->datum.tensor.data;
    else if (dtype_is_float(datum->tensor.dtype) && value_feeds_step(value))
        align_step_operand(replayer, datum);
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
    const Node *twin = partner ? partner->producer : NULL;
    if (twin && twin->op.kind == OP_OPAQUE && node->attribute_count > twin->attribute_count)
        return FAIL(replayer->diag, STATUS_UNSUPPORTED,
                    "it is unknown, and has more attributes than in the first model, which may or may not be defaults");
    StandInLog *log = &replayer->recording->stand_ins;
    if (stand_in_replay(log, replayer->diag, node, twin, inputs, (Tolerance){TOLERATE_NOTHING}, outputs) == STATUS_OK)
        return STATUS_OK;
    Tolerance tolerance = recording_tolerance(replayer->recording, (Rounding){0});
    TRY(stand_in_replay(log, replayer->diag, node, twin, inputs, tolerance, outputs));
    if (!replayer->replay->blind_stand_in)
        replayer->replay->blind_stand_in = node;
    return STATUS_OK;
}

static void start(void *context)
{
    Replayer *replayer = context;
    Recording *recording = replayer->recording;
    *replayer->replay = (Replay){.agreement = recording->constants, .wrong_value = recording->wrong_constant};
    replayer->cursors = arena_copy(replayer->arena, recording->snapshots,
                                   replayer->pairing->first->value_count * sizeof *recording->snapshots);
    replayer->open_errors = ARENA_ARRAY(replayer->arena, double, replayer->pairing->second->value_count);
    replayer->next_step_operand = 0;
    replayer->sharing = replayer->may_share;
    stand_in_rewind(&recording->stand_ins);
}

void replay_compare_output(Arena *arena, const Value *output, const Datum *first, const Datum *second,
                           Tolerance tolerance, Replay *replay)
{
    Comparison comparison = compare_data(first, second, tolerance);
    if (comparison.agreement > replay->agreement)
        replay->agreement = comparison.agreement;
    replay->output_error = fmax(replay->output_error, comparison.error);
    Mismatch *mismatch = comparison.only_in_channel ? &replay->wrong_channel : &replay->wrong_output;
    if (!agrees(comparison) && !mismatch->value)
        *mismatch = (Mismatch){output, comparison_print(arena, first, second, comparison)};
}

static Tolerance output_tolerance(const Recording *recording, int index)
{
    const Snapshot *snapshot = recording->snapshots[graph_output(recording->options.pairing->first->graph, index)->id];
    Tolerance tolerance = recording_tolerance(recording, snapshot ? snapshot->rounding : (Rounding){0});
    if (tolerance.kind == TOLERATE_LOCAL)
        tolerance.kind = TOLERATE_ACCUMULATED;
    if (recording->options.mode == RECORD_BRIEF)
        tolerance.channels = recording->options.channels;
    return tolerance;
}

Status replay_run(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, Recording *recording, Replay *replay)
{
    Replayer replayer = {arena, diag, recording, recording->options.pairing, replay};
    replayer.may_share =
        recording->outputs && is_brief(&replayer) && recording->complete && recording->adopted_constants;
    Watcher watcher = {start, {find_interest, provide, observe, &replayer}, stand_in};
    Datum *outputs;
    Status status = runner_run(runner, arena, diag, &watcher, inputs, &outputs);
    if (replayer.lost) {
        replayer.may_share = false;
        status = runner_run(runner, arena, diag, &watcher, inputs, &outputs);
    }
    replay->status = status;
    if (status == STATUS_OK && recording->outputs) {
        const Graph *graph = runner->model->graph;
        for (int i = 0; i < graph_output_count(graph); i++)
            replay_compare_output(arena, graph_output(graph, i), &recording->outputs[i], &outputs[i],
                                  output_tolerance(recording, i), replay);
    } else if (status != STATUS_OK) {
        replay->failure = arena_strdup(arena, diag->message);
        replay->failed_node = executor_stats(runner->executor)->failed_node;
    }
    return status_is_fatal(status) ? status : STATUS_OK;
}
