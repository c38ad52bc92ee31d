#include "verify/trial_part.h"

#include <math.h>
#include <string.h>

#include "verify/blame.h"
#include "verify/half_effects.h"

static void add_once(Arena *arena, Strings *strings, const char *string)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], string) == 0)
            return;
    VECTOR_PUSH(arena, strings, arena_strdup(arena, string));
}

void trial_part_note_placement(const TrialPart *part, const Runner *runner)
{
    const ExecStats *stats = executor_stats(runner->executor);
    BackendReport *report = part->report;
    if (stats->device_nodes > report->device_nodes)
        report->device_nodes = stats->device_nodes;
    if (stats->fallback_nodes > report->fallback_nodes)
        report->fallback_nodes = stats->fallback_nodes;
    for (size_t i = 0; i < stats->fallback_types.count; i++)
        add_once(part->comparer->result_arena, &report->fallback_types, stats->fallback_types.items[i]);
}

static bool is_on_cpu(const TrialPart *part)
{
    return !part->runners.second->on_device;
}

static bool rules_changed_rounding(const TrialPart *part)
{
    const PassResult *passes = part->comparer->options->passes;
    return passes && passes->changed_rounding && !part->across_backends;
}

static void report_difference(const TrialPart *part, const Value *culprit, const char *detail)
{
    Arena *arena = part->comparer->result_arena;
    const PassResult *passes = part->across_backends ? NULL : part->comparer->options->passes;
    const char *rule = passes && culprit ? blame_rule(part->arena, passes, culprit) : NULL;
    if (part->across_backends)
        detail = arena_printf(part->arena, "the CPU and the device disagree on the first model: %s", detail);
    part->comparer->result->difference = (Difference){
        .detail = arena_strdup(arena, detail),
        .value = culprit && culprit->name ? arena_strdup(arena, culprit->name) : NULL,
        .rule = rule ? arena_strdup(arena, rule) : NULL,
        .inputs = inputs_print(arena, part->pairing->first, part->first_inputs),
        .backend = part->report->name,
    };
    part->trial->verdict = TRIAL_DIFFERED;
}

/* Says of the difference just reported that the exact rules would not have made it. */
static void blame_rounding(const TrialPart *part)
{
    VerifyResult *result = part->comparer->result;
    if (rules_changed_rounding(part) && part->trial->verdict == TRIAL_DIFFERED)
        result->rounding_doubt = arena_printf(part->comparer->result_arena, "with those that change rounding, %s",
                                              result->difference.detail);
}

static bool trusts_names(const TrialPart *part)
{
    return part->across_backends || part->comparer->options->passes;
}

static const Mismatch *wrong_output(const Replay *replay)
{
    return replay->wrong_output.value ? &replay->wrong_output : &replay->wrong_channel;
}

/* Tells where the two part, and what comes of it. */
static void report_replay(const TrialPart *part, const Replay *replay)
{
    if (replay->status == STATUS_UNSUPPORTED) {
        *part->trial = (Trial){TRIAL_UNSUPPORTED, arena_printf(part->arena, "the second model: %s", replay->failure)};
        return;
    }
    Text text = {.arena = part->arena};
    const Mismatch *start = &replay->wrong_value;
    const Mismatch *end = wrong_output(replay);
    if (start->value && start->value != end->value)
        text_printf(&text, "value '%s' differs %s%s", start->value->name, start->detail,
                    end->value || replay->failure ? "; further on, " : "");
    if (replay->failure)
        text_printf(&text, "the second %s: %s", part->across_backends ? "fails" : "model fails where the first runs",
                    replay->failure);
    else if (end->value)
        text_printf(&text, "output '%s' differs %s", end->value->name, end->detail);
    const Value *failed = replay->failed_node ? node_output(replay->failed_node, 0) : NULL;
    report_difference(part, start->value ? start->value : end->value ? end->value : failed, text_string(&text));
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

/* Without a trace of the rounding, a channel of few elements would often look wrong. That is worth a closer look only
 * for another tool's result, where no value inside need be what its name says. */
static ChannelCheck channels_to_check(const TrialPart *part, RecordingMode mode)
{
    if (!is_on_cpu(part))
        return CHANNELS_NONE;
    return mode == RECORD_BRIEF && trusts_names(part) ? CHANNELS_POPULOUS : CHANNELS_ALL;
}

/* Constants are folded by the CPU's kernels, and a rewrite may move small tensors between host and device. So only the
 * CPU is held to the bit. */
static Status record_first(const TrialPart *part, RecordingMode mode, Recording *recording)
{
    const PassResult *passes = part->comparer->options->passes;
    bool is_exact = passes && !passes->changed_rounding && !passes->converted;
    RecordingOptions options = {part->pairing,
                                mode,
                                .exact = is_exact && is_on_cpu(part),
                                .channels = channels_to_check(part, mode),
                                .passes = passes,
                                .float_type =
                                    part->across_backends ? DTYPE_UNKNOWN : part->comparer->options->float_type};
    return recording_make(part->arena, part->diag, part->runners.first, part->first_inputs, options, recording);
}

/* The CPU has run the second model on these inputs, so what else stops a device is its own failure. Only a refusal of
 * the inputs can be the model's. */
static Status replay_second(const TrialPart *part, Recording *recording, Replay *replay)
{
    TRY(replay_run(part->arena, part->diag, part->runners.second, part->second_inputs, recording, replay));
    return is_on_cpu(part) || replay->status == STATUS_REJECTED ? STATUS_OK : replay->status;
}

/* Where names promise nothing, a value that differs counts only if the outputs differed too and its error lived on in a
 * later value, or if they are flat and it is the last that tells anything. */
static bool shows_difference(const TrialPart *part, const Recording *recording, const Replay *first_look,
                             const Replay *local)
{
    if (ends_badly(local) || local->wrong_channel.value)
        return true;
    if (trusts_names(part))
        return local->wrong_value.value;
    if (ends_badly(first_look))
        return local->has_fading_error;
    return local->ends_wrong && all_flat(part->pairing->first, recording->outputs);
}

/* Runs both models again, a few nodes at a time from the same data. */
static Status check_each_value(TrialPart part, const Replay *first_look)
{
    Recording recording;
    Replay replay;
    part.arena = arena_create(part.arena);
    TRY(record_first(&part, RECORD_LOCAL, &recording));
    TRY(replay_second(&part, &recording, &replay));
    if (shows_difference(&part, &recording, first_look, &replay)) {
        report_replay(&part, &replay);
        if (replay.wrong_value.out_of_range)
            blame_rounding(&part);
    } else {
        arena_destroy(part.arena);
    }
    return STATUS_OK;
}

/* Errors that are small at each node must not add up to much. A step whose operand was not kept may tip over, so an
 * incomplete recording tells nothing. */
static Status check_drift(const TrialPart *part)
{
    Recording recording;
    Replay replay;
    TRY(record_first(part, RECORD_DRIFT, &recording));
    if (!recording.complete)
        return STATUS_OK;
    TRY(replay_second(part, &recording, &replay));
    const Mismatch *output = wrong_output(&replay);
    if (output->value)
        report_difference(part, output->value,
                          arena_printf(part->arena, "small errors add up until output '%s' differs %s",
                                       output->value->name, output->detail));
    else if (replay.status != STATUS_OK)
        report_replay(part, &replay);
    blame_rounding(part);
    return STATUS_OK;
}

/* Decides whether rounding explains what |first_look| found, and whether that will do. */
static Status look_closely(const TrialPart *part, const Replay *first_look)
{
    TRY(check_each_value(*part, first_look));
    const Mismatch *output = wrong_output(first_look);
    if (part->trial->verdict != TRIAL_AGREED || (first_look->status == STATUS_OK && !output->value))
        return STATUS_OK;
    if (rules_changed_rounding(part) && is_on_cpu(part) && ends_badly(first_look)) {
        Replay ending = *first_look;
        ending.wrong_value.value = NULL;
        report_replay(part, &ending);
        blame_rounding(part);
        return STATUS_OK;
    }
    TRY(check_drift(part));
    Comparer *comparer = part->comparer;
    bool is_excused = part->trial->verdict == TRIAL_AGREED && first_look->wrong_output.value;
    if (is_excused && is_on_cpu(part) && !comparer->excused_output)
        comparer->excused_output =
            arena_printf(comparer->arena, "output '%s' differs %s", output->value->name, output->detail);
    return STATUS_OK;
}

static Status compare_models(const TrialPart *part, Recording *recording)
{
    Replay replay;
    TRY(replay_second(part, recording, &replay));
    trial_part_note_placement(part, part->runners.second);
    part->report->identical &= replay.agreement <= AGREE_EQUAL;
    part->trial->suspicious |= replay.far_off;
    if (is_on_cpu(part) && !part->comparer->blind_stand_in)
        part->comparer->blind_stand_in = replay.blind_stand_in;
    bool in_doubt = ends_badly(&replay) || replay.wrong_channel.value ||
                    (trusts_names(part) && replay.wrong_value.value) ||
                    (replay.wrong_elements.value && all_flat(part->pairing->first, recording->outputs));
    if (in_doubt && (recording->options.exact || replay.status == STATUS_UNSUPPORTED))
        report_replay(part, &replay);
    else if (in_doubt)
        TRY(look_closely(part, &replay));
    bool differs = part->trial->verdict == TRIAL_DIFFERED;
    bool may_be_excused = differs && is_on_cpu(part) && part->trial->outputs;
    if (may_be_excused && part->comparer->excuses_unstable_inputs)
        TRY(excuse_unstable_inputs(part));
    if (may_be_excused && part->comparer->options->float_type == DTYPE_F32)
        TRY(excuse_lost_rounding(part));
    if (!differs || part->trial->verdict == TRIAL_DIFFERED)
        part->report->max_error = fmax(part->report->max_error, replay.output_error);
    part->report->trials += part->trial->verdict == TRIAL_AGREED;
    part->report->compared_outputs |= part->trial->verdict == TRIAL_AGREED;
    return STATUS_OK;
}

/* |outputs| are the first model's on the device, or NULL if it refused the inputs there. */
static Status compare_backends(TrialPart part, const Datum *outputs)
{
    Comparer *comparer = part.comparer;
    const Model *model = comparer->pairing->first;
    Replay first_look = {.status = outputs ? STATUS_OK : STATUS_REJECTED};
    for (int i = 0; outputs && i < graph_output_count(model->graph); i++)
        replay_compare_output(part.arena, graph_output(model->graph, i), &part.trial->outputs[i], &outputs[i],
                              (Tolerance){TOLERATE_ACCUMULATED}, &first_look);
    if (!ends_badly(&first_look))
        return STATUS_OK;
    if (!comparer->self_pairing)
        comparer->self_pairing = pairing_create(comparer->arena, model, model);
    part.pairing = comparer->self_pairing;
    part.runners = (RunnerPair){comparer->runners[0].first, part.runners.first};
    part.second_inputs = part.first_inputs;
    part.across_backends = true;
    return look_closely(&part, &first_look);
}

Status trial_part_run_on_device(const TrialPart *part)
{
    Recording recording;
    Status status = record_first(part, RECORD_BRIEF, &recording);
    if (status != STATUS_OK && status != STATUS_REJECTED)
        return status;
    trial_part_note_placement(part, part->runners.first);
    TRY(compare_backends(*part, recording.outputs));
    if (part->trial->verdict == TRIAL_DIFFERED && part->comparer->options->devices_are_optional)
        return FAIL(part->diag, STATUS_DEVICE, "%s", part->comparer->result->difference.detail);
    return part->trial->verdict == TRIAL_AGREED && status == STATUS_OK ? compare_models(part, &recording) : STATUS_OK;
}

/* Reports the first input that the second model's declaration does not admit. */
static bool second_accepts(const TrialPart *part)
{
    const Values *inputs = &part->pairing->second->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const Datum *input = &part->second_inputs[i];
        if (input->is_sequence || !tensor_is_present(&input->tensor) || input_accepts(inputs->items[i], &input->tensor))
            continue;
        Text text = {.arena = part->arena};
        text_printf(&text, "the second model takes input '%s' only as ", inputs->items[i]->name);
        declared_print(&text, inputs->items[i]->declared);
        report_difference(part, inputs->items[i], text_string(&text));
        return false;
    }
    return true;
}

static void note_refusal(const TrialPart *part)
{
    const Runner *runner = part->runners.first;
    const Node *node = executor_stats(runner->executor)->failed_node;
    Refusal *refusal = &part->comparer->refusal;
    if (node && runner->steps > refusal->steps)
        *refusal = (Refusal){node, stand_in_nearest(part->arena, node), runner->steps};
}

/* Another tool may have known the true shapes, and have relied on them. */
static void doubt_learned_shapes(const TrialPart *part, const Recording *recording)
{
    VerifyResult *result = part->comparer->result;
    if (part->trial->verdict != TRIAL_DIFFERED || trusts_names(part) || !recording->stand_ins.shapes.has_learned)
        return;
    *part->trial =
        (Trial){TRIAL_UNSUPPORTED, arena_printf(part->arena, "%s, perhaps because the shapes of stand-ins were guessed",
                                                result->difference.detail)};
    result->difference = (Difference){0};
}

static void note_stand_ins(const Comparer *comparer, const Recording *recording)
{
    for (size_t i = 0; i < recording->stand_ins.calls.count; i++)
        add_once(comparer->result_arena, &comparer->result->stand_ins, recording->stand_ins.calls.items[i].node->type);
}

/* The second model is expected to fail where the first did, so only the values on the way there tell. */
static Status compare_prefix(const TrialPart *part, Recording *recording)
{
    Replay replay;
    TRY(replay_second(part, recording, &replay));
    if (replay.wrong_value.value) {
        report_replay(part, &(Replay){.wrong_value = replay.wrong_value});
        blame_rounding(part);
        return STATUS_OK;
    }
    note_stand_ins(part->comparer, recording);
    part->report->identical &= replay.agreement <= AGREE_EQUAL;
    part->report->trials++;
    return STATUS_OK;
}

Status trial_part_run_on_cpu(const TrialPart *part, Arena *results)
{
    Comparer *comparer = part->comparer;
    Trial *trial = part->trial;
    Recording recording;
    Status status = record_first(part, RECORD_BRIEF, &recording);
    trial->work = part->runners.first->work;
    if (status_is_fatal(status))
        return status;
    if (status == STATUS_REJECTED)
        note_refusal(part);
    if (status == STATUS_REJECTED && comparer->accepts_prefix && recording.stand_ins.calls.count)
        return compare_prefix(part, &recording);
    if (status != STATUS_OK) {
        trial->verdict = status == STATUS_UNSUPPORTED ? TRIAL_UNSUPPORTED : TRIAL_INVALID;
        trial->reason = part->diag->message;
        return STATUS_OK;
    }
    if (recording.is_outside_promise) {
        trial->verdict = TRIAL_INVALID;
        trial->reason = "they make a tensor empty where the conversion does not match the original";
        return STATUS_OK;
    }
    int output_count = graph_output_count(part->pairing->first->graph);
    Datum *outputs = ARENA_ARRAY(results, Datum, output_count);
    for (int i = 0; i < output_count; i++)
        outputs[i] = datum_clone(results, &recording.outputs[i]);
    trial->outputs = outputs;
    note_stand_ins(comparer, &recording);
    if (!second_accepts(part))
        return STATUS_OK;
    TRY(compare_models(part, &recording));
    doubt_learned_shapes(part, &recording);
    return STATUS_OK;
}
