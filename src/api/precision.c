#include "api/precision.h"

#include <math.h>

#include "api/batch.h"
#include "api/compare.h"
#include "api/model.h"
#include "api/requests.h"
#include "graph/clone.h"
#include "inputs/inputs.h"
#include "rewrites/fit/precision/precision.h"

typedef struct Measuring {
    const Call *call;
    const Samples *samples;
    ExecOptions exec;
} Measuring;

static double tolerance_of(const Call *call)
{
    return call->options->float_type == DTYPE_F16 ? NARROWING_TOLERANCE : WIDENING_TOLERANCE;
}

static Measuring start_measuring(const Call *call, const Samples *samples, Arena *arena)
{
    return (Measuring){
        call, samples, {.threads = threads_create(arena, call->options->threads), .progress = call->progress}};
}

static Status run_sample(void *context, const Model *model, size_t sample, double *magnitudes, double *error,
                         double *work)
{
    const Measuring *measuring = context;
    Deviation deviation;
    TRY(samples_measure(measuring->samples, measuring->call->diag, model, sample, measuring->exec, magnitudes,
                        &deviation));
    *error = deviation.error;
    *work = deviation.work;
    return STATUS_OK;
}

static Status verify_folded(Call *call, const Model *model, Samples *samples)
{
    Arena *arena = arena_create(call->scratch);
    Model *original;
    TRY(location_load(call, arena, &call->model->location, &original));
    TRY(requests_change_interface(call, original));
    fix_batch_of_copy(call, original);
    TRY(compare_models(call, original, model_clone(arena, model), &call->report->passes, samples));
    arena_destroy(arena);
    /* What an unknown operator makes of rounded operands cannot be told. */
    if (call->report->verification.stand_ins.count)
        samples->list.count = 0;
    return STATUS_OK;
}

Status precision_convert(Call *call, Model *model, const PassOptions *folding, Samples *samples)
{
    Report *report = call->report;
    if (!model->target.format->newest_opset)
        return FAIL(call->diag, STATUS_BAD_USAGE, "--dtype: only a result in ONNX can change its float type");
    samples->excuses_overflow = call->options->float_type == DTYPE_F32;
    if (!call->options->no_verify)
        TRY(verify_folded(call, model, samples));
    if (call->finding != REFOLD_OK || report->verification.rounding_doubt)
        return STATUS_OK;

    Arena *arena = arena_create(call->scratch);
    Measuring measuring = start_measuring(call, samples, arena);
    bool *is_extreme = ARENA_ARRAY(arena, bool, samples->list.count);
    for (size_t i = 0; i < samples->list.count; i++)
        is_extreme[i] = samples->list.items[i].is_extreme;
    PrecisionOptions options = {
        .float_type = call->options->float_type,
        .referee = {samples->list.count, is_extreme, tolerance_of(call), run_sample, &measuring},
        .folder = call->path ? path_folder(arena, call->path) : NULL,
        .folding = folding};
    TRY(fit_precision(call->results, call->diag, model, &options, &report->passes));
    arena_destroy(arena);
    if (!samples->list.count && report->passes.converted)
        VECTOR_PUSH(call->results, &report->passes.fitting_notes,
                    "the conversion was not run, so its error is unknown and only the graph decided what stays");
    return STATUS_OK;
}

static void report_deviation(Call *call, const Model *saved, const Sample *sample, Deviation deviation)
{
    Arena *arena = call->results;
    VerifyResult *result = &call->report->verification;
    const char *name =
        deviation.output < 0 ? NULL : arena_strdup(arena, graph_output(saved->graph, deviation.output)->name);
    const char *detail = name ? arena_printf(arena, "after the conversion, output '%s' is off by %.2g of its scale",
                                             name, deviation.error)
                              : arena_printf(arena, "the converted model fails: %s", call->diag->message);
    result->verdict = VERDICT_DIFFERENT;
    result->difference = (Difference){detail, name, "--dtype", inputs_print(arena, saved, sample->inputs), "CPU"};
    call->finding = REFOLD_DIFFERENT;
    diag_set(call->diag, "the models differ: %s", detail);
}

Status precision_verify(Call *call, const Model *saved, const Samples *samples)
{
    Report *report = call->report;
    Arena *arena = arena_create(call->scratch);
    Measuring measuring = start_measuring(call, samples, arena);
    double error = 0;
    double former_rounding_error = 0;
    for (size_t i = 0; i < samples->list.count && call->finding == REFOLD_OK; i++) {
        Deviation deviation;
        TRY(samples_measure(samples, call->diag, saved, i, measuring.exec, NULL, &deviation));
        bool is_due_to_rounding = false;
        if (call->options->float_type == DTYPE_F32 && deviation.error > WIDENING_TOLERANCE)
            TRY(samples_try_former_rounding(samples, call->diag, saved, i, measuring.exec, deviation,
                                            &is_due_to_rounding));
        if (is_due_to_rounding) {
            former_rounding_error = fmax(former_rounding_error, deviation.error);
            continue;
        }
        error = fmax(error, deviation.error);
        if (deviation.error > tolerance_of(call))
            report_deviation(call, saved, &samples->list.items[i], deviation);
    }
    arena_destroy(arena);
    if (!samples->list.count || call->finding != REFOLD_OK)
        return STATUS_OK;
    BackendReport *cpu = &report->verification.backends.items[0];
    cpu->identical &= error == 0 && former_rounding_error == 0;
    cpu->max_error = error;
    VECTOR_PUSH(call->results, &report->passes.fitting_notes,
                arena_printf(call->results, "the outputs are within %.2g of their scale; the tolerance is %.2g", error,
                             tolerance_of(call)));
    if (former_rounding_error > 0)
        VECTOR_PUSH(call->results, &report->verification.notes,
                    phrase_former_rounding(call->results, former_rounding_error));
    if (report->verification.backends.count > 1)
        VECTOR_PUSH(call->results, &report->verification.notes,
                    "the conversion of the float type was run on the CPU alone");
    return STATUS_OK;
}
