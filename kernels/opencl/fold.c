#include "kernels/opencl/fold.h"

enum {
    LONGEST_SOLO_ROW = 8,
    LONGEST_WARP_ROW = 2048,
    WARP_SIZE = 32,
    ROW_COST = 32, /* of starting and finishing one */
};

static const char *extreme_value(Job *job, DType dtype, bool highest)
{
    if (dtype_is_float(dtype))
        return highest ? "INFINITY" : "(-INFINITY)";
    if (dtype == DTYPE_U64)
        return highest ? "ULONG_MAX" : "0";
    uint64_t bits = (uint64_t)(highest ? dtype_highest(dtype) : dtype_lowest(dtype));
    return arena_printf(job->scratch, "as_long(%lluUL)", (unsigned long long)bits);
}

void define_combiner(Launch *launch, Combiner combiner, DType dtype)
{
    /* Signed integers wrap only by way of an unsigned type. */
    static const struct {
        const char *floats, *integers, *identity;
    } combiners[] = {
        [COMBINE_SUM] = {"((a) + (b))", "((ulong)(a) + (ulong)(b))", "0"},
        [COMBINE_PRODUCT] = {"((a) * (b))", "((ulong)(a) * (ulong)(b))", "1"},
        [COMBINE_MAX] = {"MAXIMUM(a, b)", "MAXIMUM(a, b)"},
        [COMBINE_MIN] = {"MINIMUM(a, b)", "MINIMUM(a, b)"},
    };
    const char *identity = combiners[combiner].identity;
    job_require(launch->job, dtype_is_computable(dtype), "this element type");
    launch_define(launch, "COMBINE(a, b)",
                  dtype_is_float(dtype) ? combiners[combiner].floats : combiners[combiner].integers);
    launch_define(launch, "IDENTITY", identity ? identity : extreme_value(launch->job, dtype, combiner == COMBINE_MIN));
}

static Tensor folded_shape(const Tensor *shape, uint32_t axes)
{
    Tensor folded = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes >> axis & 1U)
            folded.dims[axis] = 1;
    return folded;
}

static int team_size(const Job *job, int64_t length)
{
    if (length <= LONGEST_SOLO_ROW)
        return 1;
    return length <= LONGEST_WARP_ROW ? WARP_SIZE : job->group_size;
}

void fold_write(Formula *formula, Term element, Fold fold, View destination)
{
    Job *job = formula->job;
    Tensor folded = folded_shape(&formula->shape, fold.axes);
    int64_t rows = tensor_count(&folded);
    int64_t length = rows ? tensor_count(&formula->shape) / rows : 0;
    FoldArguments arguments = {job_int(job, rows), job_int(job, length), team_size(job, length), fold.epsilon};

    bool on_gpu = job->device->variant == VARIANT_GPU;
    Launch launch = launch_begin(job, on_gpu ? KERNEL_SOURCE(fold_gpu) : KERNEL_SOURCE(fold_cpu));
    define_combiner(&launch, fold.combiner, element.dtype);
    launch_define(&launch, "FINISH", fold.finish ? fold.finish : "total");
    launch_add_value(&launch, &arguments, sizeof arguments);
    formula_bind(formula, &launch, element, view_as_scalar(destination), fold.axes); /* it is indexed by row */
    if (on_gpu)
        launch_groups(&launch, divide_up(rows, job->group_size / arguments.team),
                      length * (job->group_size / arguments.team));
    else
        launch_items(&launch, rows, length + ROW_COST);
}

View fold_evaluate(Formula *formula, Term element, Fold fold)
{
    Tensor folded = folded_shape(&formula->shape, fold.axes);
    View temporary = job_temporary(formula->job, working_type(element.dtype), &folded);
    fold_write(formula, element, fold, temporary);
    return temporary;
}

View fold_view(Job *job, View view, Fold fold)
{
    Formula *formula = formula_begin(job, &view.tensor);
    return fold_evaluate(formula, formula_read(formula, view), fold);
}
