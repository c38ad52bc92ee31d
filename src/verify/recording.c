#include "verify/recording.h"

#include "verify/rounding.h"

#define MAX_RECORDED_BYTES ((size_t)768 << 20)

typedef struct Recorder {
    Arena *arena;
    Diag *diag;
    const Runner *runner;
    const Datum *inputs;
    Recording *recording;
    Snapshot **last_snapshots; /* by value id */
    RoundingTrace *trace;      /* NULL in a brief recording */
    size_t bytes;
} Recorder;

Tolerance recording_tolerance(const Recording *recording, Rounding rounding)
{
    static const ToleranceKind kinds[] = {
        [RECORD_BRIEF] = TOLERATE_ACCUMULATED, [RECORD_LOCAL] = TOLERATE_LOCAL, [RECORD_DRIFT] = TOLERATE_DRIFT};
    const RecordingOptions *options = &recording->options;
    if (options->mode == RECORD_DRIFT)
        rounding.precision = coarser_type(rounding.precision, recording->coarsest_type);
    rounding.precision = coarser_type(rounding.precision, options->float_type);
    return (Tolerance){options->exact ? TOLERATE_NOTHING : kinds[options->mode], rounding,
                       rounding.near_output ? options->channels : CHANNELS_NONE};
}

static void keep(Recorder *recorder, const Value *value, const Datum *datum, Rounding rounding, bool feeds_step)
{
    Recording *recording = recorder->recording;
    size_t bytes = datum_bytes(datum);
    /* Once one is left out, later occasions could no longer be told apart. */
    recording->complete &= bytes <= MAX_RECORDED_BYTES - recorder->bytes;
    if (!recording->complete)
        return;
    recorder->bytes += bytes;
    Snapshot *snapshot = ARENA_NEW(recorder->arena, Snapshot);
    *snapshot = (Snapshot){datum_clone(recorder->arena, datum), rounding, feeds_step};
    Snapshot **last = &recorder->last_snapshots[value->id];
    *(*last ? &(*last)->next : &recording->snapshots[value->id]) = snapshot;
    *last = snapshot;
    if (feeds_step)
        VECTOR_PUSH(recorder->arena, &recording->step_operands, snapshot);
}

/* Going on with a constant that is merely close would hide what its error adds up to. On a device, where nearly all
 * are so because the CPU folded them, the CPU has measured that already. */
static bool may_adopt(const Recorder *recorder, Agreement agreement, bool feeds_step)
{
    RecordingMode mode = recorder->recording->options.mode;
    return agreement <= AGREE_EQUAL ||
           (agreement == AGREE_CLOSE && (mode == RECORD_LOCAL || feeds_step || recorder->runner->on_device));
}

static void compare_with_constant(Recorder *recorder, const Value *constant, Datum *datum, Rounding rounding,
                                  bool feeds_step)
{
    Recording *recording = recorder->recording;
    const Datum folded = {*constant->constant};
    Tolerance tolerance = {recording->options.exact ? TOLERATE_NOTHING : TOLERATE_LOCAL, rounding};
    Comparison comparison = compare_data(datum, &folded, tolerance);
    if (comparison.agreement > recording->constants)
        recording->constants = comparison.agreement;
    if (!agrees(comparison) && !recording->wrong_constant.value)
        recording->wrong_constant = (Mismatch){constant, comparison_print(recorder->arena, datum, &folded, comparison)};
    if (!may_adopt(recorder, comparison.agreement, feeds_step))
        recording->adopted_constants = false;
    else if (comparison.agreement != AGREE_IDENTICAL)
        datum->tensor.data = folded.tensor.data;
}

/* A copy for each trip of a loop would take quadratic room. Its items and what is made of it are compared instead. */
static bool is_growing_sequence(const Value *value)
{
    return value->graph->owner && value->producer->op.kind == OP_SEQUENCE_INSERT;
}

static void observe_value(Recorder *recorder, const Value *value, Datum *datum)
{
    Recording *recording = recorder->recording;
    const Pairing *pairing = recording->options.pairing;
    const Value *counterpart = pairing->counterparts[value->id];
    Rounding rounding = {0};
    bool feeds_step = false;
    if (recorder->trace && !datum->is_sequence) {
        rounding = rounding_trace(recorder->trace, value, &datum->tensor, counterpart);
        recording->coarsest_type = rounding_coarsest_type(recorder->trace);
        feeds_step = dtype_is_float(datum->tensor.dtype) && value_feeds_step(value);
    }
    if (counterpart && counterpart->constant)
        compare_with_constant(recorder, counterpart, datum, rounding, feeds_step);
    else if (feeds_step || (recorder->trace ? counterpart != NULL : pairing->needed[value->id]))
        keep(recorder, value, datum, rounding, feeds_step);
}

bool is_unmatched_when_empty(const PassResult *passes, const Node *node)
{
    for (size_t i = 0; passes && i < passes->unmatched_when_empty.count; i++)
        if (passes->unmatched_when_empty.items[i] == (int)node->op.kind)
            return node->op.kind != OP_RESHAPE || node->op.reshape.zero != ZERO_COPIES;
    return false;
}

static Status observe(void *context, const Node *node, Datum *outputs)
{
    Recorder *recorder = context;
    if (is_unmatched_when_empty(recorder->recording->options.passes, node) && node->outputs[0])
        recorder->recording->is_outside_promise |= tensor_count(&outputs[0].tensor) == 0;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !is_growing_sequence(node->outputs[i]))
            observe_value(recorder, node->outputs[i], &outputs[i]);
    return STATUS_OK;
}

static unsigned find_interest(void *context, const Node *node)
{
    const Recorder *recorder = context;
    const Pairing *pairing = recorder->recording->options.pairing;
    bool wanted = recorder->trace || is_unmatched_when_empty(recorder->recording->options.passes, node);
    for (int i = 0; i < node->output_count && !wanted; i++) {
        const Value *counterpart = node->outputs[i] ? pairing->counterparts[node->outputs[i]->id] : NULL;
        wanted = counterpart && (counterpart->constant || pairing->needed[node->outputs[i]->id]);
    }
    return wanted ? EXEC_OBSERVE : 0;
}

static Status stand_in(void *context, const Node *node, const Datum *inputs, Datum *outputs)
{
    const Recorder *recorder = context;
    return stand_in_invent(&recorder->recording->stand_ins, recorder->diag, node, inputs, outputs);
}

static void start(void *context)
{
    Recorder *recorder = context;
    Recording *recording = recorder->recording;
    const Model *model = recorder->runner->model;
    Arena *arena = recorder->arena;
    arena_clear(arena);
    *recording = (Recording){
        .options = recording->options,
        .snapshots = ARENA_ARRAY(arena, Snapshot *, model->value_count),
        .complete = true,
        .adopted_constants = true,
        .stand_ins = {arena, {recorder->inputs}},
    };
    recorder->bytes = 0;
    recorder->last_snapshots = ARENA_ARRAY(arena, Snapshot *, model->value_count);
    if (recording->options.mode != RECORD_BRIEF)
        recorder->trace = rounding_trace_create(arena, model, recorder->inputs);
}

Status recording_make(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, RecordingOptions options,
                      Recording *recording)
{
    recording->options = options;
    Recorder recorder = {arena_create(arena), diag, runner, inputs, recording};
    Watcher watcher = {start, {.interest = find_interest, .observe = observe, .context = &recorder}, stand_in};
    Datum *outputs;
    Status status = runner_run(runner, arena, diag, &watcher, inputs, &outputs);
    recording->outputs = status == STATUS_OK ? outputs : NULL;
    return status;
}
