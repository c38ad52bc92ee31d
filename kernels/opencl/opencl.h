/* The OpenCL 1.2 backend. A build without OpenCL has these functions too, and finds no device. */
#ifndef REFOLD_KERNELS_OPENCL_OPENCL_H
#define REFOLD_KERNELS_OPENCL_OPENCL_H

#include "base/vector.h"
#include "kernels/kernel.h"

typedef struct DeviceInfo {
    const char *name, *platform, *driver;
    const char *type; /* "gpu", "cpu" or "other" */
    int compute_units;
    int64_t memory_bytes;
} DeviceInfo;

typedef VECTOR(DeviceInfo) DeviceList;

/* GPUs come first. Empty when there is no platform or no device. */
DeviceList opencl_devices(Arena *arena);

/* Opens that entry of opencl_devices() for as long as |arena| lasts. STATUS_DEVICE names a remedy. */
Status opencl_open(Arena *arena, Diag *diag, int index, Backend **backend);

bool opencl_has_kernel(OpKind kind);

#endif
