#include "verify/samples.h"

#include <math.h>
#include <string.h>

#include "inputs/runner.h"
#include "verify/compare.h"

#define FORMER_ROUNDING_TOLERANCE 1e-2 /* the two then round at the same places, but for inside a node */
#define UNEXPLAINED_SHARE 0.2          /* of a deviation, that may remain with the roundings put back */
#define LEAST_SCALE 0.1                /* of an output's largest in any sample: in one, all may be small by chance */

static const Tensor *tensors_of(const Datum *datum, int64_t *count)
{
    *count = datum->is_sequence ? datum->item_count : tensor_is_present(&datum->tensor);
    return datum->is_sequence ? datum->items : &datum->tensor;
}

/* Of the finite elements above |floor|. */
static double largest_magnitude(const Datum *datum, double floor)
{
    int64_t count;
    const Tensor *tensors = tensors_of(datum, &count);
    double largest = 0;
    for (int64_t k = 0; k < count && dtype_is_float(tensors[k].dtype); k++) {
        for (int64_t i = tensor_count(&tensors[k]); i-- > 0;) {
            double value = element_at(&tensors[k], i);
            if (fabs(value) > largest && value > floor && value < INFINITY)
                largest = fabs(value);
        }
    }
    return largest;
}

static const Datum *clone_all(Arena *arena, const Datum *data, size_t count)
{
    Datum *clones = ARENA_ARRAY(arena, Datum, count);
    for (size_t i = 0; i < count; i++)
        clones[i] = datum_clone(arena, &data[i]);
    return clones;
}

void samples_add(Samples *samples, const Model *second, const Datum *inputs, const Datum *outputs)
{
    Arena *arena = samples->arena;
    size_t output_count = (size_t)graph_output_count(second->graph);
    Sample sample = {clone_all(arena, inputs, second->graph->inputs.count), clone_all(arena, outputs, output_count)};
    VECTOR_PUSH(arena, &samples->list, sample);
    if (!samples->scales)
        samples->scales = ARENA_ARRAY(arena, double, output_count);
    for (size_t i = 0; i < output_count; i++)
        samples->scales[i] = fmax(samples->scales[i], largest_magnitude(&outputs[i], MASK_LEVEL));
}

static double tensor_error(const Samples *samples, const Tensor *expected, const Tensor *actual, double scale)
{
    if (!dtype_is_float(expected->dtype) || expected->dtype != actual->dtype || !tensor_same_shape(expected, actual))
        return tensor_identical(expected, actual) ? 0 : INFINITY;
    double error = 0;
    for (int64_t i = tensor_count(expected); i-- > 0;) {
        double a = element_at(expected, i);
        double b = element_at(actual, i);
        if (a == b || isnan(a) || (isinf(a) && samples->excuses_overflow))
            continue;
        double unit = fabs(a) > scale ? fabs(a) : scale;
        double own = isfinite(a) && isfinite(b) ? fabs(a - b) / (unit > 0 ? unit : fabs(b)) : INFINITY;
        error = own > error ? own : error;
    }
    return error;
}

static double output_error(const Samples *samples, int output, const Datum *expected, const Datum *actual)
{
    int64_t count, actual_count;
    const Tensor *first = tensors_of(expected, &count);
    const Tensor *second = tensors_of(actual, &actual_count);
    double scale = fmax(largest_magnitude(expected, MASK_LEVEL), LEAST_SCALE * samples->scales[output]);
    double error = count == actual_count ? 0 : INFINITY;
    for (int64_t i = 0; i < count && count == actual_count; i++)
        error = fmax(error, tensor_error(samples, &first[i], &second[i], scale));
    return error;
}

static void start_run(void *context)
{
    (void)context;
}

static unsigned find_interest(void *context, const Node *node)
{
    (void)node;
    return context ? EXEC_OBSERVE : 0;
}

static void note_magnitude(double *magnitudes, const Value *value, const Datum *datum)
{
    if (value)
        magnitudes[value->id] = fmax(magnitudes[value->id], largest_magnitude(datum, -INFINITY));
}

static Status note_magnitudes(void *magnitudes, const Node *node, Datum *outputs)
{
    /* Only the new item is measured, since a loop may append thousands. */
    const Value *grown = node->op.kind == OP_SEQUENCE_INSERT ? node_output(node, 0) : NULL;
    if (grown && node->graph->owner && !node_input(node, INSERT_POSITION)) {
        note_magnitude(magnitudes, grown, &(Datum){outputs->items[outputs->item_count - 1]});
        return STATUS_OK;
    }
    for (int i = 0; i < node->output_count; i++)
        note_magnitude(magnitudes, node->outputs[i], &outputs[i]);
    return STATUS_OK;
}

static Status refuse_stand_in(void *context, const Node *node, const Datum *inputs, Datum *outputs)
{
    (void)context;
    (void)node;
    (void)inputs;
    (void)outputs;
    return STATUS_UNSUPPORTED;
}

static Status measure(const Samples *samples, Diag *diag, const Model *model, const Sample *sample, ExecOptions options,
                      ExecHooks hooks, Deviation *deviation)
{
    Arena *arena = arena_create(samples->arena);
    Runner *runner = runner_create(arena, model, options);
    Watcher watcher = {.start = start_run, .hooks = hooks, .stand_in = refuse_stand_in};
    Datum *outputs;
    Status status = runner_run(runner, arena, diag, &watcher, sample->inputs, &outputs);
    *deviation = (Deviation){status == STATUS_OK ? 0 : INFINITY, -1, runner->work};
    for (int i = 0; status == STATUS_OK && i < graph_output_count(model->graph); i++) {
        double error = output_error(samples, i, &sample->outputs[i], &outputs[i]);
        if (error >= deviation->error)
            *deviation = (Deviation){error, i, runner->work};
    }
    arena_destroy(arena);
    return status_is_fatal(status) ? status : STATUS_OK;
}

Status samples_measure(const Samples *samples, Diag *diag, const Model *model, size_t index, ExecOptions options,
                       double *magnitudes, Deviation *deviation)
{
    const Sample *sample = &samples->list.items[index];
    for (size_t i = 0; magnitudes && i < model->graph->inputs.count; i++)
        note_magnitude(magnitudes, model->graph->inputs.items[i], &sample->inputs[i]);
    ExecHooks hooks = {.interest = find_interest, .observe = note_magnitudes, .context = magnitudes};
    return measure(samples, diag, model, sample, options, hooks, deviation);
}

Tensor rounded_to_half(Arena *arena, const Tensor *tensor)
{
    Tensor rounded = tensor_clone(arena, tensor);
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        tensor_set_float(&rounded, i, f16_to_f32(f32_to_f16((float)tensor_get_float(&rounded, i))));
    return rounded;
}

/* --dtype float32 marks the tensors that it widens in their names. */
static Status round_widened_outputs(void *arena, const Node *node, Datum *outputs)
{
    for (int i = 0; i < node->output_count; i++) {
        const Value *value = node->outputs[i];
        bool is_widened = value && value->name && strstr(value->name, "_f32");
        if (is_widened && !outputs[i].is_sequence && outputs[i].tensor.dtype == DTYPE_F32)
            outputs[i].tensor = rounded_to_half(arena, &outputs[i].tensor);
    }
    return STATUS_OK;
}

Status samples_try_former_rounding(const Samples *samples, Diag *diag, const Model *model, size_t index,
                                   ExecOptions options, Deviation deviation, bool *is_due_to_rounding)
{
    *is_due_to_rounding = false;
    if (deviation.error == 0 || isinf(deviation.error))
        return STATUS_OK;
    Arena *arena = arena_create(samples->arena);
    ExecHooks hooks = {.interest = find_interest, .observe = round_widened_outputs, .context = arena};
    Deviation rounded;
    TRY(measure(samples, diag, model, &samples->list.items[index], options, hooks, &rounded));
    arena_destroy(arena);
    *is_due_to_rounding = rounded.error <= fmin(FORMER_ROUNDING_TOLERANCE, UNEXPLAINED_SHARE * deviation.error);
    return STATUS_OK;
}

const char *phrase_former_rounding(Arena *arena, double error)
{
    return arena_printf(arena,
                        "on some inputs the original overflows or loses its digits in float16, and is off by %.2g of "
                        "its scale from the result; with its roundings put back, the result agrees",
                        error);
}
