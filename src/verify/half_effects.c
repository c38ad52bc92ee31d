#include "verify/half_effects.h"

#include <math.h>

#define GREATEST_EXCESS 4 /* of the second model's error over the first's own, since it rounds more than the inputs */

static const Datum *rounded_inputs(const TrialPart *part)
{
    size_t count = part->pairing->first->graph->inputs.count;
    Datum *inputs = arena_copy(part->arena, part->first_inputs, count * sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        if (!inputs[i].is_sequence && inputs[i].tensor.dtype == DTYPE_F32)
            inputs[i].tensor = rounded_to_half(part->arena, &inputs[i].tensor);
    return inputs;
}

/* With the trial's outputs as the only sample. */
static Samples samples_of(const TrialPart *part, const Model *model, const Datum *inputs)
{
    Samples samples = {part->arena, .excuses_overflow = part->comparer->options->float_type == DTYPE_F32};
    samples_add(&samples, model, inputs, part->trial->outputs);
    return samples;
}

static ExecOptions exec_options_of(const TrialPart *part)
{
    const VerifyOptions *options = part->comparer->options;
    return (ExecOptions){
        .threads = options->threads, .progress = options->progress, .seeded_like = part->pairing->first};
}

/* How far the outputs of |model| on |inputs| are from the trial's; see Deviation. */
static Status measure_error(const TrialPart *part, const Model *model, const Datum *inputs, double *error)
{
    Samples samples = samples_of(part, model, inputs);
    Deviation deviation;
    TRY(samples_measure(&samples, part->diag, model, 0, exec_options_of(part), NULL, &deviation));
    *error = deviation.error;
    return STATUS_OK;
}

Status excuse_unstable_inputs(const TrialPart *part)
{
    double own_error;
    double second_error;
    TRY(measure_error(part, part->pairing->first, rounded_inputs(part), &own_error));
    TRY(measure_error(part, part->pairing->second, part->second_inputs, &second_error));
    if (own_error <= NARROWING_TOLERANCE || isinf(own_error) || second_error > GREATEST_EXCESS * own_error)
        return STATUS_OK;
    Arena *arena = part->comparer->result_arena;
    VerifyResult *result = part->comparer->result;
    VECTOR_PUSH(arena, &result->notes,
                arena_printf(arena,
                             "on large values, with %s, the outputs differ by %.2g of their scale; that does not "
                             "count, since rounding the inputs to float16 moves the first model's own by %.2g",
                             result->difference.inputs, second_error, own_error));
    result->difference = (Difference){0};
    *part->trial = (Trial){TRIAL_INVALID};
    return STATUS_OK;
}

Status excuse_lost_rounding(const TrialPart *part)
{
    const Model *second = part->pairing->second;
    Samples samples = samples_of(part, second, part->second_inputs);
    Deviation deviation;
    bool is_due_to_rounding;
    TRY(samples_measure(&samples, part->diag, second, 0, exec_options_of(part), NULL, &deviation));
    TRY(samples_try_former_rounding(&samples, part->diag, second, 0, exec_options_of(part), deviation,
                                    &is_due_to_rounding));
    if (!is_due_to_rounding)
        return STATUS_OK;
    Comparer *comparer = part->comparer;
    comparer->former_rounding_error = fmax(comparer->former_rounding_error, deviation.error);
    comparer->result->difference = (Difference){0};
    *part->trial = (Trial){TRIAL_AGREED};
    return STATUS_OK;
}
