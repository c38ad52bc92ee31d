#include "kernels/opencl/job.h"

#include <string.h>

static void require_fitting(Job *job, const Tensor *tensor)
{
    if (job_require(job, tensor_count(tensor) <= MAX_ELEMENTS, "sizes this large"))
        job_require(job, tensor_bytes(tensor) <= job->device->max_buffer_bytes,
                    "a tensor above the largest allocation");
}

static Status attempt(Job job, QueueFunction queue)
{
    const KernelCall *call = job.call;
    for (int i = 0; i < call->input_count; i++)
        require_fitting(&job, &call->inputs[i]);
    for (int i = 0; i < call->output_count; i++)
        require_fitting(&job, &call->outputs[i]);
    job_require(&job, queue != NULL, "this operator");
    if (queue && job.status == STATUS_OK)
        queue(&job);
    job_require(&job, !call->fusion || job.applied_fusion, "this fusion");
    return job_end(&job);
}

/* No operator changes its inputs, so one that was left half done can start again. */
Status job_run(Device *device, const KernelCall *call, bool dry_run, QueueFunction queue)
{
    Diag unheard;
    Diag *diag = dry_run ? &unheard : call->diag;
    for (int size = device->group_size;; size /= 2) {
        bool groups_too_large = false;
        Job job = {
            .device = device,
            .call = call,
            .op = call->op,
            .scratch = device->scratch,
            .diag = diag,
            .dry_run = dry_run,
            .group_size = size,
            .groups_too_large = &groups_too_large,
        };
        Status status = attempt(job, queue);
        if (!groups_too_large || size <= MIN_GROUP_SIZE)
            return status;
    }
}

Job job_begin_step(Job *job)
{
    if (!job->step_scratch)
        job->step_scratch = arena_create(job->scratch);
    return (Job){
        .device = job->device,
        .call = job->call,
        .op = job->op,
        .scratch = job->step_scratch,
        .diag = job->diag,
        .dry_run = job->dry_run,
        .group_size = job->group_size,
        .groups_too_large = job->groups_too_large,
        .status = job->status,
    };
}

Status job_end(Job *job)
{
    Backend *backend = &job->device->backend;
    for (size_t i = 0; i < job->temporaries.count; i++)
        backend->release(backend, job->temporaries.items[i]);
    arena_clear(job->scratch);
    return job->status;
}

View job_input(const Job *job, int index)
{
    return view_of(call_input(job->call, index));
}

View job_output(const Job *job, int index)
{
    return view_of(call_output(job->call, index));
}

bool job_require(Job *job, bool condition, const char *what)
{
    if (!condition && job->status == STATUS_OK)
        job->status = FAIL(job->diag, STATUS_UNSUPPORTED, "no OpenCL kernel takes %s", what);
    return condition;
}

int job_int(Job *job, int64_t value)
{
    return job_require(job, value >= -MAX_ELEMENTS && value <= MAX_ELEMENTS, "sizes this large") ? (int)value : 1;
}

int doublings_to_reach(int64_t size)
{
    int doublings = 0;
    for (int64_t rest = size - 1; rest > 0; rest /= 2)
        doublings++;
    return doublings;
}

Divisor job_divisor(Job *job, int64_t value)
{
    Divisor divisor = {.value = value > 0 ? job_int(job, value) : 1};
    divisor.shift = (unsigned)doublings_to_reach(divisor.value);
    uint64_t excess = ((uint64_t)1 << divisor.shift) - (uint64_t)divisor.value;
    divisor.multiplier = (unsigned)((excess << 32) / (uint64_t)divisor.value + 1);
    return divisor;
}

View job_temporary(Job *job, DType dtype, const Tensor *shape)
{
    Tensor tensor = tensor_describe(dtype, shape->dims, shape->rank);
    size_t size = 0;
    if (!job_require(job, tensor_checked_size(dtype, tensor.dims, tensor.rank, &size), "sizes this large"))
        memset(tensor.dims, 0, sizeof tensor.dims);
    require_fitting(job, &tensor);
    if (job_is_live(job))
        job->status = job->device->backend.allocate(&job->device->backend, job->diag, size, &tensor.data);
    if (job_is_live(job))
        VECTOR_PUSH(job->scratch, &job->temporaries, tensor.data);
    return view_of(&tensor);
}

View job_temporary_along(Job *job, DType dtype, const Tensor *shape, int axis, int64_t length)
{
    Tensor resized = *shape;
    resized.dims[axis] = length;
    return job_temporary(job, dtype, &resized);
}

View job_upload(Job *job, const Tensor *host)
{
    View copy = job_temporary(job, host->dtype, host);
    if (job_is_live(job))
        job->status = job->device->backend.upload(&job->device->backend, job->diag, copy.tensor.data, host->data,
                                                  tensor_bytes(host));
    return copy;
}
