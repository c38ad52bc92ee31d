/* Operators that make a tensor from a few numbers. */
#include "kernels/cpu/general.h"

static void fill(const Tensor *output, const Tensor *values, int64_t index)
{
    copy_span(whole_span(output), (Span){values, index, 0});
}

Status run_pack(const KernelCall *call)
{
    for (int i = 0; i < call->input_count; i++)
        tensor_set_int(&call->outputs[0], i, tensor_get_int(&call->inputs[i], 0));
    return STATUS_OK;
}

Status run_constant_of_shape(const KernelCall *call)
{
    fill(&call->outputs[0], &call->inputs[FILL_VALUE], 0);
    return STATUS_OK;
}

Status run_range(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int64_t count = tensor_count(output);
    if (dtype_is_float(output->dtype)) {
        double start = tensor_get_float(&call->inputs[RANGE_START], 0);
        double delta = tensor_get_float(&call->inputs[RANGE_DELTA], 0);
        for (int64_t i = 0; i < count; i++)
            tensor_set_float(output, i, start + (double)i * delta);
        return STATUS_OK;
    }
    uint64_t start = (uint64_t)tensor_get_int(&call->inputs[RANGE_START], 0);
    uint64_t delta = (uint64_t)tensor_get_int(&call->inputs[RANGE_DELTA], 0);
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(output, i, (int64_t)(start + (uint64_t)i * delta));
    return STATUS_OK;
}

Status run_eye_like(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int64_t width = output->dims[1];
    int64_t diagonal = call->op->eye.k;
    zero_span(whole_span(output));
    for (int64_t row = 0; row < output->dims[0]; row++)
        if (diagonal >= -row && diagonal < width - row)
            tensor_set_int(output, row * width + row + diagonal, 1);
    return STATUS_OK;
}

/* An index out of range leaves its whole line off. */
Status run_one_hot(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    const Tensor *values = &call->inputs[ONE_HOT_VALUES];
    AxisSplit split = split_at_axis(output, call->op->along.axis);
    fill(output, values, 0);
    for (int64_t i = 0; i < split.outer * split.inner; i++) {
        int64_t index = tensor_get_int(&call->inputs[ONE_HOT_INDICES], i);
        if (index < -split.length || index >= split.length)
            continue;
        int64_t hot = line_span(output, split, i).offset + (index < 0 ? index + split.length : index) * split.inner;
        copy_span((Span){output, hot, 1, 1}, (Span){values, 1, 1, 1});
    }
    return STATUS_OK;
}
