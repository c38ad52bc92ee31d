/* The OpenCL 1.2 backend. A build without OpenCL has these functions too, and finds no device. */
#ifndef REFOLD_KERNELS_OPENCL_OPENCL_H
#define REFOLD_KERNELS_OPENCL_OPENCL_H

#include "base/progress.h"
#include "base/vector.h"
#include "kernels/kernel.h"

typedef struct DeviceInfo {
    const char *name, *platform, *driver;
    const char *type; /* "gpu", "cpu" or "other" */
    int compute_units;
    int64_t memory_bytes;
} DeviceInfo;

typedef struct DeviceList {
    DeviceInfo *items; /* a vector */
    size_t count, capacity;
    const char *failure; /* why the drivers could not be asked, or NULL */
} DeviceList;

/* GPUs come first, and devices that are too old last. Empty when there is no platform or no device. */
DeviceList opencl_devices(Arena *arena);

/* Opens that entry of opencl_devices() for as long as |arena| lasts. STATUS_DEVICE names a remedy. */
Status opencl_open(Arena *arena, Diag *diag, int index, Backend **backend);

/* Lets |progress| cancel a long wait for the device, which is then of no more use. */
void opencl_watch(Backend *backend, Progress progress);

/* For a model that will run again and again: lets a GPU time its kernels when it first meets a size. No bit changes. */
void opencl_allow_tuning(Backend *backend);

/* For a caller that runs a model only a few times, so that compiling costs more than running. The device then keeps to
 * a few general kernels, and starts to build the first in the background. */
void opencl_prefer_general(Backend *backend);

bool opencl_has_kernel(OpKind kind);

#endif
