/* Random operators. What they give follows from the call's seed. */
#include <math.h>

#include "base/map.h"
#include "base/random.h"
#include "kernels/cpu/general.h"

static Random start_drawing(const KernelCall *call)
{
    return (Random){hash_bytes(call->seed, &call->op->random.seed, sizeof call->op->random.seed)};
}

/* By Box and Muller's method. */
static double draw_normal(Random *random)
{
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}

Status run_random(const KernelCall *call)
{
    const RandomParams *params = &call->op->random;
    const Tensor *output = &call->outputs[0];
    if (!dtype_is_float(output->dtype))
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel draws %s elements", dtype_name(output->dtype));
    Random random = start_drawing(call);
    double first = params->first, second = params->second;
    int64_t count = tensor_count(output);
    for (int64_t i = 0; i < count; i++) {
        double offset = params->normal ? second * draw_normal(&random) : (second - first) * random_unit(&random);
        tensor_set_float(output, i, first + offset);
    }
    return STATUS_OK;
}

/* Turns logits into the running sum of their weights. */
static void accumulate_weights(double *values, int64_t count)
{
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        largest = isfinite(values[i]) ? fmax(largest, values[i]) : largest;
    for (int64_t i = 0; i < count; i++)
        values[i] = sum += isfinite(values[i]) ? exp(values[i] - largest) : 0;
}

/* The first of the ascending |sums| that is above |point|, or else the last. */
static int64_t find_class(const double *sums, int64_t count, double point)
{
    int64_t low = 0, high = count - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sums[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

Status run_multinomial(const KernelCall *call)
{
    const Tensor *logits = &call->inputs[REAL_X];
    const Tensor *output = &call->outputs[0];
    int64_t classes = logits->dims[1], samples = output->dims[1];
    double *sums = ARENA_ARRAY(call->scratch, double, classes);
    Random random = start_drawing(call);
    for (int64_t row = 0; row < logits->dims[0]; row++) {
        load_reals((Span){logits, row * classes, 1, classes}, sums);
        accumulate_weights(sums, classes);
        for (int64_t i = row * samples; i < (row + 1) * samples; i++)
            tensor_set_int(output, i, find_class(sums, classes, sums[classes - 1] * random_unit(&random)));
    }
    return STATUS_OK;
}

/* The share of the elements that this call drops. */
static double dropped_share(const KernelCall *call)
{
    const Tensor *ratio = call_input(call, DROPOUT_RATIO);
    const Tensor *training = call_input(call, DROPOUT_TRAINING);
    if (!training || !tensor_get_int(training, 0))
        return 0;
    return ratio ? tensor_get_float(ratio, 0) : 0.5;
}

Status run_dropout(const KernelCall *call)
{
    const Tensor *x = &call->inputs[DROPOUT_X];
    const Tensor *mask = call_output(call, DROPOUT_OUT_MASK);
    double share = dropped_share(call);
    if (!(share >= 0 && share < 1))
        return FAIL(call->diag, STATUS_REJECTED, "the ratio is not from 0 to below 1");
    Random random = {call->seed};
    int64_t count = tensor_count(x);
    for (int64_t i = 0; i < count && (mask || share > 0); i++) {
        bool is_kept = random_unit(&random) >= share;
        if (mask)
            tensor_set_int(mask, i, is_kept);
        if (share > 0)
            tensor_set_float(&call->outputs[DROPOUT_OUT], i, tensor_get_float(x, i) * is_kept / (1 - share));
    }
    return share > 0 ? STATUS_OK : run_cast(call);
}
