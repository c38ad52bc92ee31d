#include "kernels/opencl/ops/ops.h"

void queue_top_k(Job *job)
{
    View x = job_input(job, TOP_K_X), values = job_output(job, 0), indices = job_output(job, TOP_K_OUT_INDICES);
    if (!view_is_present(values))
        values = job_temporary(job, x.tensor.dtype, &indices.tensor);
    if (!view_is_present(indices))
        indices = job_temporary(job, DTYPE_I64, &values.tensor);
    job_require(job, dtype_is_computable(x.tensor.dtype), "this element type");
    cl_int k = (cl_int)split_at_axis(&values.tensor, job->op->top_k.axis).length;
    Launch launch = launch_begin(job, KERNEL_SOURCE(top_k));
    launch_define_flag(&launch, "LARGEST", job->op->top_k.largest);
    launch_add_value(&launch, &k, sizeof k);
    launch_add_tensor(&launch, "X", x);
    launch_add_buffer(&launch, values);
    launch_add_buffer(&launch, indices);
    launch_lanes(&launch, split_at_axis(&x.tensor, job->op->top_k.axis));
}
