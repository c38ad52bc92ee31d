/* One operator on its way to the device.
 *
 * The same code answers Backend.supports() and does the work: a dry run takes every step but touches no buffer. The
 * first failure or refusal is kept in the job and makes the later steps do nothing, so operators need not check. */
#ifndef REFOLD_KERNELS_OPENCL_JOB_H
#define REFOLD_KERNELS_OPENCL_JOB_H

#include "kernels/opencl/cl/arguments.h"
#include "kernels/opencl/device.h"
#include "kernels/opencl/view.h"

typedef struct Job {
    Device *device;
    const KernelCall *call;
    const Op *op;
    Arena *scratch;
    Diag *diag;
    bool dry_run;
    int group_size;         /* of every launch of this job, and GROUP_SIZE in its kernels */
    bool *groups_too_large; /* set when a kernel takes only smaller groups; the job then starts again with them */
    bool applied_fusion;
    Status status;
    VECTOR(void *) temporaries;
    Arena *step_scratch;
} Job;

typedef void (*QueueFunction)(Job *job);

/* STATUS_UNSUPPORTED when |queue| refuses the call, or is NULL. */
Status job_run(Device *device, const KernelCall *call, bool dry_run, QueueFunction queue);

/* A job within |job|, for one trip of a long loop. job_end() gives back its memory and returns its status. */
Job job_begin_step(Job *job);
Status job_end(Job *job);

static inline bool job_is_live(const Job *job)
{
    return !job->dry_run && job->status == STATUS_OK;
}

/* Absent views for absent operands and outputs. */
View job_input(const Job *job, int index);
View job_output(const Job *job, int index);

/* Refuses the call unless |condition| holds, and returns it. |what| completes "no OpenCL kernel takes ...". */
bool job_require(Job *job, bool condition, const char *what);

/* Kernels count in 32 bits. These refuse what does not fit. */
int job_int(Job *job, int64_t value);
Divisor job_divisor(Job *job, int64_t value);

/* The exponent of the least power of two that is at least |size|. */
int doublings_to_reach(int64_t size);

/* A dense, uninitialized tensor with the dims of |shape|, which lasts as long as the job. */
View job_temporary(Job *job, DType dtype, const Tensor *shape);

/* The same, with |length| in place of the dim at |axis|. */
View job_temporary_along(Job *job, DType dtype, const Tensor *shape, int axis, int64_t length);

/* A temporary copy of a tensor on the host. */
View job_upload(Job *job, const Tensor *host);

#endif
