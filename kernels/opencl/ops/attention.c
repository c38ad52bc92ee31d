/* Attention and FusedAttention. */
#include "kernels/opencl/ops/ops.h"

void queue_attention(Job *job)
{
    job_require(job, false, "attention");
}

void queue_fused_attention(Job *job)
{
    job_require(job, false, "attention");
}
