#include "verify/trial.h"

#include "verify/batch_trial.h"
#include "verify/trial_part.h"

Comparer *comparer_create(Arena *arena, Arena *result_arena, const Pairing *pairing, const int *input_sources,
                          const VerifyOptions *options, VerifyResult *result)
{
    Comparer *comparer = ARENA_NEW(arena, Comparer);
    *comparer = (Comparer){arena, result_arena, options, result, pairing, .input_sources = input_sources};
    comparer->runners = ARENA_ARRAY(arena, RunnerPair, options->device_count + 1);
    for (int i = 0; i <= options->device_count; i++) {
        Backend *device = i ? options->devices[i - 1] : NULL;
        if (device && options->prepare_device)
            options->prepare_device(device);
        ExecOptions exec = {.device = device, .threads = options->threads, .progress = options->progress};
        exec.seeded_like = pairing->first;
        comparer->runners[i] =
            (RunnerPair){runner_create(arena, pairing->first, exec), runner_create(arena, pairing->second, exec)};
        BackendReport report = {device ? "opencl" : "cpu", device ? arena_strdup(result_arena, device->name) : "CPU",
                                .identical = true};
        VECTOR_PUSH(result_arena, &result->backends, report);
    }
    return comparer;
}

static Status try_on_backend(const TrialPart *part, size_t index, Arena *results)
{
    if (!part->comparer->batch)
        return index == 0 ? trial_part_run_on_cpu(part, results) : trial_part_run_on_device(part);
    TRY(batch_trial_run(part->comparer->batch, part->comparer, index, part->diag, part->trial));
    trial_part_note_placement(part, part->runners.second);
    return STATUS_OK;
}

/* Takes the device out of this trial and all later ones, and out of the report. */
static void set_device_aside(Comparer *comparer, size_t index, const char *cause)
{
    VerifyResult *result = comparer->result;
    VECTOR_PUSH(comparer->result_arena, &result->notes,
                arena_printf(comparer->result_arena, "the device %s was set aside: %s",
                             result->backends.items[index].name, cause));
    result->difference = (Difference){0};
    result->backends.count--;
    for (size_t i = index; i < result->backends.count; i++) {
        result->backends.items[i] = result->backends.items[i + 1];
        comparer->runners[i] = comparer->runners[i + 1];
    }
}

Status comparer_run_trial(Comparer *comparer, Arena *arena, Diag *diag, const Datum *inputs, Trial *trial)
{
    size_t input_count = comparer->pairing->second->graph->inputs.count;
    Datum *second_inputs = ARENA_ARRAY(arena, Datum, input_count);
    for (size_t i = 0; i < input_count; i++)
        if (comparer->input_sources[i] >= 0)
            second_inputs[i] = inputs[comparer->input_sources[i]];
    *trial = (Trial){TRIAL_AGREED};
    size_t index = 0;
    while (index < comparer->result->backends.count && trial->verdict == TRIAL_AGREED &&
           (index == 0 || trial->outputs)) {
        TrialPart part = {.comparer = comparer,
                          .arena = arena_create(arena),
                          .diag = diag,
                          .trial = trial,
                          .report = &comparer->result->backends.items[index],
                          .runners = comparer->runners[index],
                          .pairing = comparer->pairing,
                          .first_inputs = inputs,
                          .second_inputs = second_inputs};
        Status status = try_on_backend(&part, index, arena);
        if (trial->reason)
            trial->reason = arena_strdup(arena, trial->reason);
        arena_destroy(part.arena);
        if (status == STATUS_OK) {
            index++;
        } else if (index > 0 && status != STATUS_CANCELLED && comparer->options->devices_are_optional) {
            set_device_aside(comparer, index, diag->message);
            trial->verdict = TRIAL_AGREED;
        } else {
            return status;
        }
    }
    if (comparer->options->samples && trial->verdict == TRIAL_AGREED && trial->outputs)
        samples_add(comparer->options->samples, comparer->pairing->second, second_inputs, trial->outputs);
    return STATUS_OK;
}

Coverage comparer_coverage(const Comparer *comparer)
{
    return coverage_measure(comparer->pairing, comparer->runners[0].second->reached, comparer->unreachable);
}
