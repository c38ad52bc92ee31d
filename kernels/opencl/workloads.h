/* Where a device prefers general kernels, these decide when a specialized one has become worth compiling. Work is
 * estimated, never timed, so the same calls always get the same kernels. */
#ifndef REFOLD_KERNELS_OPENCL_WORKLOADS_H
#define REFOLD_KERNELS_OPENCL_WORKLOADS_H

#include "kernels/opencl/device.h"

enum {
    /* In simple operations, about a tenth of a second. Compiling takes longer, but later runs find it in the cache. */
    GENERAL_WORK_PER_UNIT = 400000000
};

/* The launches that one specialized kernel would serve. */
typedef struct Workload {
    const void *key;
    size_t key_size;
    int64_t work;   /* that a general kernel has done for them */
    Buffer *buffer; /* for that kernel's use; NULL at first */
} Workload;

/* |key| is copied. The workload lasts as long as the device. */
Workload *workload_of(Device *device, const void *key, size_t key_size);

/* Counts |work| more simple operations for the general kernel, and tells whether it should still do them. */
bool workload_stays_general(const Device *device, Workload *workload, int64_t work);

#endif
