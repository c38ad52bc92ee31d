/* All that a build with REFOLD_OPENCL=OFF has of this backend. */
#include "kernels/opencl/opencl.h"

DeviceList opencl_devices(Arena *arena)
{
    (void)arena;
    return (DeviceList){0};
}

Status opencl_open(Arena *arena, Diag *diag, int index, Backend **backend)
{
    (void)arena;
    (void)index;
    *backend = NULL;
    return FAIL(diag, STATUS_DEVICE, "this build has no OpenCL; configure with -DREFOLD_OPENCL=ON, or use the CPU");
}

void opencl_watch(Backend *backend, Progress progress)
{
    (void)backend;
    (void)progress;
}

void opencl_allow_tuning(Backend *backend)
{
    (void)backend;
}

void opencl_prefer_general(Backend *backend)
{
    (void)backend;
}

bool opencl_has_kernel(OpKind kind)
{
    (void)kind;
    return false;
}
