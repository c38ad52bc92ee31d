/* Hands a compiled kernel to the device, within the limits of both. */
#ifndef REFOLD_KERNELS_OPENCL_DISPATCH_H
#define REFOLD_KERNELS_OPENCL_DISPATCH_H

#include "kernels/opencl/launch.h"
#include "kernels/opencl/programs.h"

/* How many slices that much work takes, if none is to run long enough to trip a display's watchdog. */
int64_t count_slices(const Device *device, int64_t parts, int64_t part_cost);

/* Queues |groups| groups of the job's size. Fails, and sets Job.groups_too_large, if the kernel needs smaller ones. */
Status dispatch_kernel(const Launch *launch, const DeviceProgram *program, int64_t groups, int64_t group_cost);

#endif
