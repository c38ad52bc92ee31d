#include "verify/recording.h"

#include <math.h>

#define MAX_RECORDED_BYTES ((size_t)768 << 20)

typedef struct Recorder {
    Arena *arena;
    Diag *diag;
    const Runner *runner;
    const Datum *inputs;
    Recording *recording;
    Record **last_records; /* by value id */
    Rounding *roundings;   /* by value id, in a full recording: what the readers inherit */
    size_t bytes;
} Recorder;

static bool is_stepped(const Node *node)
{
    switch (node->op.kind) {
    case OP_CAST:
        return !dtype_is_float(node->op.cast.to);
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_SIGN:
    case OP_FLOOR_DIV:
    case OP_MOD:
    case OP_FMOD:
    case OP_SHRINK:
    case OP_THRESHOLDED_RELU:
    case OP_GRID_SAMPLE:
        return true;
    default:
        return node_has_trait(node, OP_DISCRETE | OP_PREDICATE);
    }
}

bool value_is_brink(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (is_stepped(use->node))
            return true;
    return false;
}

static Rounding own_rounding(const Tensor *tensor)
{
    return (Rounding){tensor->dtype, tensor_magnitude(tensor)};
}

static Rounding operand_rounding(const Recorder *recorder, const Value *operand)
{
    if (!operand)
        return (Rounding){0};
    return operand->constant ? own_rounding(operand->constant) : recorder->roundings[operand->id];
}

/* Whether an error in the output is as large as one in the operands, however small the output. */
static bool carries_error(const Node *node)
{
    static const OpKind kinds[] = {OP_ADD,
                                   OP_SUB,
                                   OP_SUM,
                                   OP_MEAN,
                                   OP_NEG,
                                   OP_ABS,
                                   OP_RELU,
                                   OP_CAST,
                                   OP_CUM_SUM,
                                   OP_BATCH_NORM,
                                   OP_AVERAGE_POOL,
                                   OP_GLOBAL_AVERAGE_POOL,
                                   OP_ADAPTIVE_AVERAGE_POOL,
                                   OP_REDUCE_SUM,
                                   OP_REDUCE_MEAN,
                                   OP_LOG_SOFTMAX,
                                   OP_REDUCE_LOG_SUM_EXP,
                                   OP_GELU,
                                   OP_GELU_TANH,
                                   OP_RESIZE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (node->op.kind == kinds[i])
            return true;
    return node_has_trait(node, OP_VIEW | OP_MOVES);
}

static Rounding trace_rounding(const Recorder *recorder, const Node *node, const Tensor *output)
{
    Rounding rounding = own_rounding(output);
    bool multiplies = node->op.kind == OP_MUL || node_has_trait(node, OP_CONTRACTS);
    double product = multiplies;
    for (int i = 0; i < node->input_count; i++) {
        Rounding operand = operand_rounding(recorder, node_input(node, i));
        rounding.precision = coarser_type(rounding.precision, operand.precision);
        if (multiplies && i < 2)
            product *= operand.gross;
        else if (multiplies || carries_error(node))
            rounding.gross = fmax(rounding.gross, operand.gross);
    }
    rounding.gross = fmax(rounding.gross, product);
    rounding.stepped = node_has_trait(node, OP_QUANTIZED) && node_has_trait(node, OP_DISCRETE);
    return rounding;
}

static const Record *keep(Recorder *recorder, const Value *value, const Datum *datum, Rounding rounding)
{
    Recording *recording = recorder->recording;
    size_t bytes = datum_bytes(datum);
    /* Once one is left out, later occasions could no longer be told apart. */
    recording->complete &= bytes <= MAX_RECORDED_BYTES - recorder->bytes;
    if (!recording->complete)
        return NULL;
    recorder->bytes += bytes;
    Record *record = ARENA_NEW(recorder->arena, Record);
    *record = (Record){datum_clone(recorder->arena, datum), rounding};
    Record **last = &recorder->last_records[value->id];
    *(*last ? &(*last)->next : &recording->records[value->id]) = record;
    *last = record;
    return record;
}

static void compare_with_constant(Recorder *recorder, const Value *constant, Datum *datum, Rounding rounding)
{
    Recording *recording = recorder->recording;
    const Datum folded = {*constant->constant};
    Tolerance tolerance = {recording->options.exact ? TOLERATE_NOTHING : TOLERATE_LOCAL, rounding};
    Comparison comparison = compare_data(datum, &folded, tolerance);
    if (comparison.agreement > recording->constants)
        recording->constants = comparison.agreement;
    if (!agrees(comparison) && !recording->wrong_constant.value)
        recording->wrong_constant = (Mismatch){constant, comparison_print(recorder->arena, datum, &folded, comparison)};
    if (agrees(comparison) && comparison.agreement != AGREE_IDENTICAL)
        datum->tensor.data = folded.tensor.data;
}

static void observe_value(Recorder *recorder, const Value *value, Datum *datum)
{
    Recording *recording = recorder->recording;
    const Value *counterpart = recording->options.pairing->counterparts[value->id];
    bool full = recording->options.full;
    Rounding rounding = {0};
    if (full && !datum->is_sequence) {
        rounding = trace_rounding(recorder, value->producer, &datum->tensor);
        recorder->roundings[value->id] = counterpart ? own_rounding(&datum->tensor) : rounding;
    }
    bool is_brink = full && !datum->is_sequence && dtype_is_float(datum->tensor.dtype) && value_is_brink(value);
    if (counterpart && counterpart->constant) {
        compare_with_constant(recorder, counterpart, datum, rounding);
    } else if (is_brink || (full ? counterpart != NULL : recording->options.pairing->needed[value->id])) {
        const Record *record = keep(recorder, value, datum, rounding);
        if (record && is_brink)
            VECTOR_PUSH(recorder->arena, &recording->brinks, record);
    }
}

static Status observe(void *context, const Node *node, Datum *outputs)
{
    Recorder *recorder = context;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            observe_value(recorder, node->outputs[i], &outputs[i]);
    return STATUS_OK;
}

static unsigned find_interest(void *context, const Node *node)
{
    const Recorder *recorder = context;
    const Pairing *pairing = recorder->recording->options.pairing;
    bool wanted = recorder->recording->options.full;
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
        .records = ARENA_ARRAY(arena, Record *, model->value_count),
        .complete = true,
        .stand_ins = {arena, recorder->inputs},
    };
    recorder->bytes = 0;
    recorder->last_records = ARENA_ARRAY(arena, Record *, model->value_count);
    if (!recording->options.full)
        return;
    recorder->roundings = ARENA_ARRAY(arena, Rounding, model->value_count);
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        const Datum *given = &recorder->inputs[i];
        const Tensor *tensor = tensor_is_present(&given->tensor) ? &given->tensor : input->fallback;
        if (tensor && !given->is_sequence)
            recorder->roundings[input->id] = own_rounding(tensor);
    }
}

Status recording_make(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, RecordOptions options,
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
