/* Conv and ConvTranspose. */
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/product.h"
#include "kernels/opencl/window.h"

static WindowGeometry geometry_of(const Job *job)
{
    return window_geometry(job->op, &job->call->inputs[CONV_X], &job->call->inputs[CONV_WEIGHTS],
                           &job->call->outputs[0]);
}

static Term add_bias(Formula *epilogue, Term sum)
{
    Job *job = epilogue->job;
    View bias = job_input(job, CONV_BIAS);
    job_require(job, dtype_is_float(epilogue->shape.dtype), "this element type");
    if (view_is_present(bias))
        sum = COMPUTE(epilogue, sum.dtype, "$0 + $1", sum,
                      formula_read(epilogue, view_along(bias, 1, epilogue->shape.rank)));
    return apply_fusion(epilogue, sum);
}

void queue_conv(Job *job)
{
    View y = job_output(job, 0);
    WindowGeometry geometry = geometry_of(job);
    Formula *epilogue = formula_begin(job, &y.tensor);
    Term result = add_bias(epilogue, product_sum(epilogue, y.tensor.dtype));
    product_of_windows(job_input(job, CONV_X), job_input(job, CONV_WEIGHTS), NULL, &geometry, epilogue, result, y);
}

/* In |epilogue|, "sum" is that of an output's shares. */
static void launch_overlap_add(View shares, const WindowGeometry *geometry, Formula *epilogue, Term result, View y)
{
    Job *job = epilogue->job;
    WindowArguments window = window_arguments(job, geometry);
    Launch launch = launch_begin(job, KERNEL_SOURCE(overlap_add));
    launch_define(&launch, "SUM", device_type(job, shares.tensor.dtype)->value);
    launch_add_value(&launch, &window, sizeof window);
    launch_add_buffer(&launch, shares);
    formula_bind(epilogue, &launch, result, y, 0);
    launch_items(&launch, tensor_count(&y.tensor), geometry->kernel_size + WINDOW_COST);
}

/* A product gives what each input pixel adds through each tap; every output then collects its share. */
void queue_conv_transpose(Job *job)
{
    View x = job_input(job, CONV_X);
    View weights = job_input(job, CONV_WEIGHTS);
    View y = job_output(job, 0);
    WindowGeometry geometry = geometry_of(job);
    int64_t groups = job->op->conv.group;
    int64_t images = x.tensor.dims[0];
    int64_t channels = x.tensor.dims[1] / groups;
    int64_t rows = tensor_span(&weights.tensor, 1, weights.tensor.rank);
    Tensor shape = {.rank = 4, .dims = {images, groups, rows, geometry.input_size}};
    View shares = job_temporary(job, working_type(x.tensor.dtype), &shape);
    Formula *plain = formula_begin(job, &shares.tensor);
    product_of_matrices(view_swap_axes(VIEW_AS(weights, groups, channels, rows), 1, 2),
                        VIEW_AS(x, images, groups, channels, geometry.input_size), plain,
                        product_sum(plain, x.tensor.dtype), shares);

    Formula *epilogue = formula_begin(job, &y.tensor);
    Term sum = formula_compute(epilogue, shares.tensor.dtype, "sum", NULL);
    if (!job->device->prefers_general) {
        launch_overlap_add(shares, &geometry, epilogue, add_bias(epilogue, sum), y);
        return;
    }
    View sums = job_temporary(job, sum.dtype, &y.tensor);
    launch_overlap_add(shares, &geometry, epilogue, sum, sums);
    Formula *biased = formula_begin(job, &y.tensor);
    formula_write(biased, add_bias(biased, formula_read(biased, sums)), y);
}
