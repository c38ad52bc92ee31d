/* Programs are built when first needed, and each holds one kernel. */
#ifndef REFOLD_KERNELS_OPENCL_PROGRAMS_H
#define REFOLD_KERNELS_OPENCL_PROGRAMS_H

#include "kernels/opencl/device.h"
#include "kernels/opencl/sources.h"

typedef struct DeviceProgram {
    KernelSource source;
    const char *definitions; /* the macros that specialize the source */
    cl_program handle;
    cl_kernel kernel;
    size_t largest_group; /* that the kernel can be launched with */
    struct Build *build;  /* the driver's thread may be at work on it; NULL once that has been awaited */
    bool is_newly_compiled;
    Driver *driver;
} DeviceProgram;

/* Starts to load or compile a program, unless it is in memory. It lasts as long as the device. */
DeviceProgram *program_prepare(Device *device, KernelSource source, const char *definitions);

/* The same, and waits for its kernel. */
Status program_get(Device *device, Diag *diag, KernelSource source, const char *definitions, DeviceProgram **program);

/* Caches a newly compiled program. PoCL generates machine code at the first launch, so that must come first. */
Status program_launched(Device *device, Diag *diag, DeviceProgram *program);

#endif
