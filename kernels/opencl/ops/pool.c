/* Pools with windows, and LRN, whose window lies across the channels. */
#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/window.h"

enum {
    LARGEST_GPU_WINDOW = 1 << 20 /* one work-item reads it all, and must end before a display's watchdog acts */
};

static bool is_adaptive(OpKind kind)
{
    return kind == OP_ADAPTIVE_MAX_POOL || kind == OP_ADAPTIVE_AVERAGE_POOL;
}

static WindowGeometry adaptive_geometry(const Tensor *x, const Tensor *y)
{
    WindowGeometry geometry = {.rank = x->rank - 2};
    for (int axis = 0; axis < geometry.rank; axis++) {
        geometry.input[axis] = x->dims[axis + 2];
        geometry.output[axis] = y->dims[axis + 2];
    }
    geometry.kernel_size = tensor_count(x) / tensor_count(y);
    return geometry;
}

static const char *lowest_finite(DType dtype)
{
    if (!dtype_is_float(dtype))
        return "IDENTITY";
    return dtype == DTYPE_F64 ? "(-DBL_MAX)" : "(-FLT_MAX)";
}

/* |indices| may be absent. */
static void pool(Job *job, const Op *op, View x, View y, View indices)
{
    WindowGeometry geometry = is_adaptive(op->kind) ? adaptive_geometry(&x.tensor, &y.tensor)
                                                    : window_geometry(op, &x.tensor, NULL, &y.tensor);
    PoolArguments arguments = {window_arguments(job, &geometry), (int)tensor_count(&y.tensor),
                               op->pool.count_include_pad, op->pool.column_major_indices, (float)op->pool.p};
    bool takes_max = op->kind == OP_MAX_POOL || op->kind == OP_ADAPTIVE_MAX_POOL;
    job_require(job, dtype_is_float(x.tensor.dtype) || (takes_max && dtype_is_integer(x.tensor.dtype)),
                "this element type");
    job_require(job, job->device->variant == VARIANT_CPU || geometry.kernel_size <= LARGEST_GPU_WINDOW,
                "a window this large");
    Launch launch = launch_begin(job, KERNEL_SOURCE(pool));
    define_combiner(&launch, takes_max ? COMBINE_MAX : COMBINE_SUM, x.tensor.dtype);
    launch_define(&launch, "LOWEST_FINITE", lowest_finite(x.tensor.dtype));
    launch_define_flag(&launch, "TAKES_MAX", takes_max);
    launch_define_flag(&launch, "TAKES_NORM", op->kind == OP_LP_POOL);
    launch_define_flag(&launch, "IS_ADAPTIVE", is_adaptive(op->kind));
    launch_define_flag(&launch, "HAS_INDICES", view_is_present(indices));
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_tensor(&launch, "X", x);
    launch_add_tensor(&launch, "Y", y);
    launch_add_buffer(&launch, view_is_present(indices) ? indices : y);
    launch_items(&launch, arguments.count, job_int(job, geometry.kernel_size) + WINDOW_COST);
}

void queue_pool(Job *job)
{
    View x = job_input(job, 0);
    View y = job_output(job, 0);
    View indices = job_output(job, POOL_OUT_INDICES);
    if (!view_is_present(y))
        y = job_temporary(job, x.tensor.dtype, &indices.tensor);
    pool(job, job->op, x, y, indices);
}

void queue_lrn(Job *job)
{
    const LrnParams *params = &job->op->lrn;
    AxisSplit split = split_at_axis(call_input(job->call, 0), 1);
    View x = VIEW_AS(job_input(job, 0), split.outer, 1, split.length, split.inner);
    DType dtype = working_type(x.tensor.dtype);
    const int64_t kernel[] = {params->size, 1}, pads[] = {(params->size - 1) / 2, 0, params->size / 2, 0};
    Op norm_pool = {.kind = OP_LP_POOL, .pool = {.window = {.kernel = {kernel, 2}, .pads = {pads, 4}}, .p = 2}};
    View norms = job_temporary(job, dtype, &x.tensor);
    pool(job, &norm_pool, x, norms, (View){0});

    Formula *formula = formula_begin(job, &x.tensor);
    Term element = formula_read(formula, x);
    Term norm = formula_read(formula, norms);
    Term alpha = formula_float(formula, dtype, (double)params->alpha / (double)params->size);
    Term beta = formula_float(formula, dtype, params->beta);
    Term bias = formula_float(formula, dtype, params->bias);
    formula_write(formula, COMPUTE(formula, dtype, "$0 / pow($4 + $2 * $1 * $1, $3)", element, norm, alpha, beta, bias),
                  view_reshape(job_output(job, 0), x.tensor.dims, x.tensor.rank));
}
