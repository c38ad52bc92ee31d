/* Resize, one axis at a time, with the same tables as the CPU. */
#include "kernels/opencl/ops/ops.h"
#include "op/resample.h"

static View upload_weights(Job *job, DType dtype, const double *weights, int64_t count)
{
    Tensor table = tensor_allocate(job->scratch, dtype, &count, 1);
    for (int64_t i = 0; i < count; i++)
        tensor_set_float(&table, i, weights[i]);
    return job_upload(job, &table);
}

/* |output| is as for gather_by_table(). */
static View interpolate(Job *job, View x, int axis, const ResampledAxis *table, int64_t length, View output)
{
    DType dtype = working_type(x.tensor.dtype);
    job_require(job, dtype_is_float(dtype), "interpolated integers");
    if (!view_is_present(output))
        output = job_temporary_along(job, dtype, &x.tensor, axis, length);
    AxisSplit split = split_at_axis(&x.tensor, axis);
    int64_t entries = job_int(job, length * table->taps);
    ResampleArguments arguments = {job_divisor(job, split.inner), job_divisor(job, length),
                                   (int)tensor_count(&output.tensor), (int)split.length, (int)table->taps};
    Launch launch = launch_begin(job, KERNEL_SOURCE(resample));
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_buffer(&launch, job_upload(job, &(Tensor){DTYPE_I64, 1, {entries}, table->sources}));
    launch_add_buffer(&launch, upload_weights(job, dtype, table->weights, entries));
    launch_add_tensor(&launch, "X", x);
    launch_add_tensor(&launch, "Y", output);
    launch_items(&launch, arguments.count, table->taps + 2);
    return output;
}

static void extrapolate(Job *job, View inside, const ResampledAxis *tables, View y)
{
    Formula *formula = formula_begin(job, &y.tensor);
    Term result = formula_read(formula, inside);
    Term value = formula_float(formula, result.dtype, job->op->resize.extrapolation_value);
    for (int axis = 0; axis < y.tensor.rank; axis++) {
        View outside = job_upload(job, &(Tensor){DTYPE_BOOL, 1, {y.tensor.dims[axis]}, tables[axis].outside});
        result = COMPUTE(formula, result.dtype, "$0 ? $1 : $2",
                         formula_read(formula, view_along(outside, axis, y.tensor.rank)), value, result);
    }
    formula_write(formula, result, y);
}

void queue_resize(Job *job)
{
    const KernelCall *call = job->call;
    View x = job_input(job, RESIZE_X);
    View y = job_output(job, 0);
    if (!job_require(job, tensor_count(&x.tensor) > 0, "an empty image"))
        return;
    bool extrapolates = job->op->resize.coordinates == RESIZE_TF_CROP_AND_RESIZE;
    ResampledAxis tables[MAX_RANK];
    int last_axis = -1; /* the one whose pass writes the output */
    for (int axis = y.tensor.rank - 1; axis >= 0; axis--) {
        tables[axis] = resample_axis(job->scratch, job->op, call->inputs, call->input_count, &y.tensor, axis);
        if (!tables[axis].is_identity && !extrapolates)
            last_axis = axis;
    }
    for (int axis = y.tensor.rank - 1; axis >= 0; axis--) {
        const ResampledAxis *table = &tables[axis];
        View output = axis == last_axis ? y : (View){0};
        if (table->is_identity)
            continue;
        if (table->taps == 1 && (axis != last_axis || x.tensor.dtype == y.tensor.dtype))
            x = gather_by_table(job, x, axis, table->sources, y.tensor.dims[axis], output);
        else
            x = interpolate(job, x, axis, table, y.tensor.dims[axis], output);
    }
    if (extrapolates)
        extrapolate(job, x, tables, y);
    else if (last_axis < 0)
        copy_view(job, x, y);
}
