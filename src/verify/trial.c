#include "verify/trial.h"

#include <string.h>

#include "base/map.h"

enum {
    MAX_BLAME_NODES = 256
};

/* One comparison of two runners. */
typedef struct Bout {
    Judge *judge;
    Arena *arena;
    Diag *diag;
    Trial *trial;
    BackendReport *report;
    Bench bench;
    const Pairing *pairing;
    const Datum *first_inputs, *second_inputs;
    bool across_backends;
} Bout;

Judge *judge_create(Arena *arena, Arena *result_arena, const Pairing *pairing, const int *input_sources,
                    const VerifyOptions *options, VerifyResult *result)
{
    Judge *judge = ARENA_NEW(arena, Judge);
    *judge = (Judge){arena, result_arena, options, result, pairing, .input_sources = input_sources};
    judge->benches = ARENA_ARRAY(arena, Bench, options->device_count + 1);
    for (int i = 0; i <= options->device_count; i++) {
        Backend *device = i ? options->devices[i - 1] : NULL;
        ExecOptions exec = {.device = device, .threads = options->threads, .progress = options->progress};
        judge->benches[i] =
            (Bench){runner_create(arena, pairing->first, exec), runner_create(arena, pairing->second, exec)};
        BackendReport report = {device ? "opencl" : "cpu", device ? arena_strdup(result_arena, device->name) : "CPU",
                                .identical = true};
        VECTOR_PUSH(result_arena, &result->backends, report);
    }
    return judge;
}

static void add_once(Arena *arena, Strings *strings, const char *string)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], string) == 0)
            return;
    VECTOR_PUSH(arena, strings, arena_strdup(arena, string));
}

static void note_placement(const Bout *bout, const Runner *runner)
{
    const ExecStats *stats = executor_stats(runner->executor);
    BackendReport *report = bout->report;
    if (stats->device_nodes > report->device_nodes)
        report->device_nodes = stats->device_nodes;
    if (stats->fallback_nodes > report->fallback_nodes)
        report->fallback_nodes = stats->fallback_nodes;
    for (size_t i = 0; i < stats->fallback_types.count; i++)
        add_once(bout->judge->result_arena, &report->fallback_types, stats->fallback_types.items[i]);
}

/* The rule that made |value|, or else the nearest value that it comes from. */
static const char *find_rule(Arena *arena, const PassResult *passes, const Value *value)
{
    NameMap changes = {0};
    for (size_t i = 0; i < passes->changes.count; i++)
        name_map_set(arena, &changes, passes->changes.items[i].value, &passes->changes.items[i]);
    const Value *queue[MAX_BLAME_NODES] = {value};
    for (int next = 0, count = 1; next < count; next++) {
        const Change *change = queue[next]->name ? name_map_get(&changes, queue[next]->name) : NULL;
        if (change)
            return change->rule;
        const Node *producer = queue[next]->producer;
        for (int i = 0; producer && i < producer->input_count && count < MAX_BLAME_NODES; i++)
            if (node_input(producer, i))
                queue[count++] = node_input(producer, i);
    }
    return passes->fired.count == 1 ? passes->fired.items[0].rule : NULL;
}

static void report_difference(const Bout *bout, const Value *culprit, const char *detail)
{
    Arena *arena = bout->judge->result_arena;
    const PassResult *passes = bout->across_backends ? NULL : bout->judge->options->passes;
    const char *rule = passes && culprit ? find_rule(bout->arena, passes, culprit) : NULL;
    if (bout->across_backends)
        detail = arena_printf(bout->arena,
                              "the CPU and the device disagree on the first model, so one of them is at fault "
                              "(--device cpu leaves the device out): %s",
                              detail);
    bout->judge->result->difference = (Difference){
        .detail = arena_strdup(arena, detail),
        .value = culprit && culprit->name ? arena_strdup(arena, culprit->name) : NULL,
        .rule = rule ? arena_strdup(arena, rule) : NULL,
        .inputs = inputs_print(arena, bout->pairing->first, bout->first_inputs),
        .backend = bout->report->name,
    };
    bout->trial->verdict = TRIAL_DIFFERED;
}

static bool trusts_names(const Bout *bout)
{
    return bout->across_backends || bout->judge->options->passes;
}

/* Tells where the two part, and what comes of it. */
static void report_replay(const Bout *bout, const Replay *replay)
{
    if (replay->status == STATUS_UNSUPPORTED) {
        *bout->trial = (Trial){TRIAL_UNSUPPORTED, arena_printf(bout->arena, "the second model: %s", replay->failure)};
        return;
    }
    Text text = {.arena = bout->arena};
    const Mismatch *start = &replay->wrong_value;
    const Mismatch *end = &replay->wrong_output;
    if (start->value && start->value != end->value)
        text_printf(&text, "value '%s' differs %s%s", start->value->name, start->detail,
                    end->value || replay->failure ? "; further on, " : "");
    if (replay->failure)
        text_printf(&text, "the second %s: %s", bout->across_backends ? "fails" : "model fails where the first runs",
                    replay->failure);
    else if (end->value)
        text_printf(&text, "output '%s' differs %s", end->value->name, end->detail);
    const Value *failed = replay->failed_node ? node_output(replay->failed_node, 0) : NULL;
    report_difference(bout, start->value ? start->value : end->value ? end->value : failed, text_string(&text));
}

static bool ends_badly(const Replay *replay)
{
    return replay->status != STATUS_OK || replay->wrong_output.value;
}

static bool all_flat(const Model *model, const Datum *outputs)
{
    for (int i = 0; i < graph_output_count(model->graph); i++)
        if (!datum_is_flat(&outputs[i]))
            return false;
    return true;
}

/* Decides whether rounding explains what |glance| found. Where names promise nothing, a value that differs counts only
 * if the outputs differed too, or if they are flat and it is the last that tells anything. */
static Status look_closely(const Bout *bout, const Replay *glance)
{
    Recording recording;
    Replay replay;
    RecordOptions options = {bout->pairing, .full = true};
    TRY(recording_make(bout->arena, bout->diag, bout->bench.first, bout->first_inputs, options, &recording));
    TRY(replay_run(bout->arena, bout->diag, bout->bench.second, bout->second_inputs, &recording, &replay));
    bool differs = ends_badly(&replay);
    if (trusts_names(bout))
        differs |= replay.wrong_value.value != NULL;
    else
        differs |= ends_badly(glance) ? replay.wrong_elements.value != NULL : replay.ends_wrong;
    if (differs)
        report_replay(bout, &replay);
    return STATUS_OK;
}

/* Constants are folded by the CPU's kernels, and a rewrite may move small tensors between host and device. So only the
 * CPU is held to the bit. */
static RecordOptions brief_options(const Bout *bout)
{
    const PassResult *passes = bout->judge->options->passes;
    return (RecordOptions){bout->pairing,
                           .exact = passes && !passes->changed_rounding && !bout->bench.first->on_device};
}

static Status compare_models(const Bout *bout, Recording *recording)
{
    Replay replay;
    TRY(replay_run(bout->arena, bout->diag, bout->bench.second, bout->second_inputs, recording, &replay));
    note_placement(bout, bout->bench.second);
    bout->report->identical &= replay.agreement <= AGREE_EQUAL;
    if (replay.output_error > bout->report->max_error)
        bout->report->max_error = replay.output_error;
    bout->trial->suspicious |= replay.far_off;
    bool in_doubt = ends_badly(&replay) || (trusts_names(bout) && replay.wrong_value.value) ||
                    (replay.wrong_elements.value && all_flat(bout->pairing->first, recording->outputs));
    if (in_doubt && (recording->options.exact || replay.status == STATUS_UNSUPPORTED))
        report_replay(bout, &replay);
    else if (in_doubt)
        return look_closely(bout, &replay);
    return STATUS_OK;
}

/* |outputs| are the first model's on the device, or NULL if it failed there. */
static Status compare_backends(Bout bout, const Datum *outputs)
{
    Judge *judge = bout.judge;
    const Model *model = judge->pairing->first;
    Replay glance = {.status = outputs ? STATUS_OK : STATUS_REJECTED};
    if (outputs)
        replay_compare_outputs(bout.arena, model, bout.trial->outputs, outputs, false, &glance);
    if (!ends_badly(&glance))
        return STATUS_OK;
    if (!judge->self_pairing)
        judge->self_pairing = pairing_create(judge->arena, model, model);
    bout.pairing = judge->self_pairing;
    bout.bench = (Bench){judge->benches[0].first, bout.bench.first};
    bout.second_inputs = bout.first_inputs;
    bout.across_backends = true;
    return look_closely(&bout, &glance);
}

static Status try_on_device(const Bout *bout)
{
    Recording recording;
    Status status =
        recording_make(bout->arena, bout->diag, bout->bench.first, bout->first_inputs, brief_options(bout), &recording);
    if (status_is_fatal(status))
        return status;
    note_placement(bout, bout->bench.first);
    TRY(compare_backends(*bout, recording.outputs));
    if (bout->trial->verdict != TRIAL_AGREED || status != STATUS_OK)
        return STATUS_OK;
    TRY(compare_models(bout, &recording));
    bout->report->trials += bout->trial->verdict == TRIAL_AGREED;
    return STATUS_OK;
}

/* Reports the first input that the second model's declaration does not admit. */
static bool second_accepts(const Bout *bout)
{
    const Values *inputs = &bout->pairing->second->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const Datum *input = &bout->second_inputs[i];
        if (input->is_sequence || !tensor_is_present(&input->tensor) || input_accepts(inputs->items[i], &input->tensor))
            continue;
        Text text = {.arena = bout->arena};
        text_printf(&text, "the second model takes input '%s' only as ", inputs->items[i]->name);
        declared_print(&text, inputs->items[i]->declared);
        report_difference(bout, inputs->items[i], text_string(&text));
        return false;
    }
    return true;
}

static const char *explain_refusal(const Bout *bout, const Recording *recording)
{
    size_t count = recording->stand_ins.calls.count;
    if (!count)
        return bout->diag->message;
    const Node *node = recording->stand_ins.calls.items[count - 1].node;
    return arena_printf(
        bout->arena,
        "%s (the stand-in for %s '%s' is shaped as the model declares its outputs, or else like its first input)",
        bout->diag->message, node->type, node_label(node));
}

static void note_stand_ins(const Judge *judge, const Recording *recording)
{
    for (size_t i = 0; i < recording->stand_ins.calls.count; i++)
        add_once(judge->result_arena, &judge->result->stand_ins, recording->stand_ins.calls.items[i].node->type);
}

/* The second model is expected to fail where the first did, so only the values on the way there tell. */
static Status compare_prefix(const Bout *bout, Recording *recording)
{
    Replay replay;
    TRY(replay_run(bout->arena, bout->diag, bout->bench.second, bout->second_inputs, recording, &replay));
    if (replay.wrong_value.value) {
        report_replay(bout, &(Replay){.wrong_value = replay.wrong_value});
        return STATUS_OK;
    }
    note_stand_ins(bout->judge, recording);
    bout->report->identical &= replay.agreement <= AGREE_EQUAL;
    bout->report->trials++;
    return STATUS_OK;
}

/* The first model's outputs are put in |results|. */
static Status try_on_cpu(const Bout *bout, Arena *results)
{
    Judge *judge = bout->judge;
    Trial *trial = bout->trial;
    Recording recording;
    Status status =
        recording_make(bout->arena, bout->diag, bout->bench.first, bout->first_inputs, brief_options(bout), &recording);
    trial->work = bout->bench.first->work;
    if (status_is_fatal(status))
        return status;
    if (status == STATUS_REJECTED && judge->accepts_prefix && recording.stand_ins.calls.count)
        return compare_prefix(bout, &recording);
    if (status != STATUS_OK) {
        trial->verdict = status == STATUS_UNSUPPORTED ? TRIAL_UNSUPPORTED : TRIAL_INVALID;
        trial->reason = explain_refusal(bout, &recording);
        return STATUS_OK;
    }
    int output_count = graph_output_count(bout->pairing->first->graph);
    Datum *outputs = ARENA_ARRAY(results, Datum, output_count);
    for (int i = 0; i < output_count; i++)
        outputs[i] = datum_clone(results, &recording.outputs[i]);
    trial->outputs = outputs;
    note_stand_ins(judge, &recording);
    if (second_accepts(bout))
        TRY(compare_models(bout, &recording));
    bout->report->trials += trial->verdict == TRIAL_AGREED;
    return STATUS_OK;
}

Status judge_trial(Judge *judge, Arena *arena, Diag *diag, const Datum *inputs, Trial *trial)
{
    size_t input_count = judge->pairing->second->graph->inputs.count;
    Datum *second_inputs = ARENA_ARRAY(arena, Datum, input_count);
    for (size_t i = 0; i < input_count; i++)
        if (judge->input_sources[i] >= 0)
            second_inputs[i] = inputs[judge->input_sources[i]];
    *trial = (Trial){TRIAL_AGREED};
    for (size_t i = 0; i < judge->result->backends.count && trial->verdict == TRIAL_AGREED; i++) {
        Bout bout = {judge,
                     arena_create(arena),
                     diag,
                     trial,
                     &judge->result->backends.items[i],
                     judge->benches[i],
                     judge->pairing,
                     inputs,
                     second_inputs};
        TRY(i == 0 ? try_on_cpu(&bout, arena) : try_on_device(&bout));
        if (trial->reason)
            trial->reason = arena_strdup(arena, trial->reason);
        arena_destroy(bout.arena);
        if (!trial->outputs)
            break;
    }
    return STATUS_OK;
}

Coverage judge_coverage(const Judge *judge)
{
    return coverage_measure(judge->arena, judge->pairing, judge->benches[0].second->reached);
}
