/* An open OpenCL device, as the files of this backend and their tests see it. */
#ifndef REFOLD_KERNELS_OPENCL_DEVICE_H
#define REFOLD_KERNELS_OPENCL_DEVICE_H

#include "base/map.h"
#include "kernels/opencl/driver.h"
#include "kernels/opencl/opencl.h"

/* How kernels share out their work. Either variant is correct on any device that can launch it. */
typedef enum Variant {
    VARIANT_CPU, /* a few work-items, each alone in its group, with long loops that the compiler vectorizes */
    VARIANT_GPU, /* groups of work-items that read neighbouring elements and share local memory */
} Variant;

/* What Tensor.data points to on this backend. */
typedef struct Buffer {
    cl_mem memory;
    size_t capacity;
    struct Buffer *next_spare;
} Buffer;

enum {
    SIZE_CLASSES = 256
};

typedef struct BufferPool {
    VECTOR(Buffer *) all;
    Buffer *spare[SIZE_CLASSES]; /* released, and ready for reuse */
    Buffer *vacant;              /* records whose memory went back to the driver */
    size_t spare_bytes;
    size_t upload_bytes; /* of the transfer area, that queued writes have yet to read */
} BufferPool;

/* The state of tuning.h. */
typedef struct Tuning {
    bool is_on;
    int untimed_choice; /* the candidate to take while it is off: the first, except in tests */
    double spent_ms;
    NameMap winners; /* by the contest's description */
} Tuning;

typedef struct Device {
    Backend backend;
    Arena *arena, *scratch;
    Driver *driver;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    uint64_t launches;

    Variant variant;
    /* Compiling costs more than running, as in a verification. Operators then keep to formula_write(), fold_write() and
     * the products, each of which has one general kernel. */
    bool prefers_general;
    int64_t most_general_work; /* see workloads.h */
    int group_size;     /* the most work-items in a group, which is 1 for VARIANT_CPU; launches go by Job.group_size */
    int compute_units;  /* at least 1 */
    int64_t slice_cost; /* the most simple operations in one launch on a GPU */
    size_t max_argument_bytes;
    size_t memory_bytes, max_buffer_bytes;
    bool has_double;
    bool has_half; /* arithmetic in float16, with subnormal numbers */
    Tuning tuning;

    BufferPool pool;
    Buffer *fault; /* one int, where kernels report bad element values */

    Table programs, workloads;
    const char *identity; /* names the device and its driver */
    const char *build_options;
    const char *cache_folder; /* NULL for no cache */
    int programs_compiled, programs_loaded;
} Device;

static inline Device *device_of(Backend *backend)
{
    return (Device *)backend;
}

/* Fills in |id|, the name and the limits for that entry of opencl_devices(). */
Status device_select(Device *device, Diag *diag, int index);

/* A task that waits until the queue is empty. */
Task device_drain(Device *device);

#endif
