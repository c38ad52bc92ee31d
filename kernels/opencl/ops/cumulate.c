/* CumSum and CumProd. */
#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"

/* The axis is an operand that only the device can see, so the kernel finds the lanes itself. */
void queue_cumulate(Job *job)
{
    View x = job_input(job, CUMULATE_X);
    const CumulateParams *params = &job->op->cumulate;
    CumulateArguments arguments = {
        (int)tensor_count(&x.tensor), x.tensor.rank, {0}, params->exclusive, params->reverse};
    if (!job_require(job, x.tensor.rank > 0 && x.tensor.rank <= MAX_GRID_RANK, "this rank"))
        return;
    for (int axis = 0; axis < x.tensor.rank; axis++)
        arguments.dims[axis] = (int)x.tensor.dims[axis];
    Launch launch = launch_begin(job, KERNEL_SOURCE(cumulate));
    define_combiner(&launch, job->op->kind == OP_CUM_SUM ? COMBINE_SUM : COMBINE_PRODUCT, x.tensor.dtype);
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_fault(&launch);
    launch_add_tensor(&launch, "AXIS", job_input(job, CUMULATE_AXIS));
    launch_add_tensor(&launch, "X", x);
    launch_add_buffer(&launch, job_output(job, 0));
    launch_items(&launch, arguments.count, 1);
}
