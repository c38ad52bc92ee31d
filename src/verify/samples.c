#include "verify/samples.h"

#include <math.h>

#include "inputs/runner.h"
#include "verify/compare.h"

#define LEAST_SCALE 0.1 /* of an output's largest in any sample: in one, all may be small by chance */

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
        double own = isfinite(a) && isfinite(b) ? fabs(a - b) / (fabs(a) > scale ? fabs(a) : scale) : INFINITY;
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

static void start_run(void *magnitudes)
{
    (void)magnitudes;
}

static unsigned find_interest(void *magnitudes, const Node *node)
{
    (void)node;
    return magnitudes ? EXEC_OBSERVE : 0;
}

static void note_magnitude(double *magnitudes, const Value *value, const Datum *datum)
{
    if (value)
        magnitudes[value->id] = fmax(magnitudes[value->id], largest_magnitude(datum, -INFINITY));
}

static Status observe(void *magnitudes, const Node *node, Datum *outputs)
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

static Status refuse_stand_in(void *magnitudes, const Node *node, const Datum *inputs, Datum *outputs)
{
    (void)magnitudes;
    (void)node;
    (void)inputs;
    (void)outputs;
    return STATUS_UNSUPPORTED;
}

Status samples_measure(const Samples *samples, Diag *diag, const Model *model, size_t index, ExecOptions options,
                       double *magnitudes, Deviation *deviation)
{
    const Sample *sample = &samples->list.items[index];
    for (size_t i = 0; magnitudes && i < model->graph->inputs.count; i++)
        note_magnitude(magnitudes, model->graph->inputs.items[i], &sample->inputs[i]);
    Arena *arena = arena_create(samples->arena);
    Runner *runner = runner_create(arena, model, options);
    Watcher watcher = {.start = start_run,
                       .hooks = {.interest = find_interest, .observe = observe, .context = magnitudes},
                       .stand_in = refuse_stand_in};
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
