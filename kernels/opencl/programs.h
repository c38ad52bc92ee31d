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
    bool awaits_caching;
    Driver *driver;
} DeviceProgram;

/* From memory, the disk cache or the compiler. The program lasts as long as the device. */
Status program_get(Device *device, Diag *diag, KernelSource source, const char *definitions, DeviceProgram **program);

/* All that the compiler is given, in the device's scratch arena. */
const char *program_text(const Device *device, const DeviceProgram *program);

/* Caches a newly compiled program. PoCL generates machine code at the first launch, so that must come first. */
Status program_launched(Device *device, Diag *diag, DeviceProgram *program);

#endif
