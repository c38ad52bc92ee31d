/* What the executor hands to a kernel, and what a backend offers the executor. */
#ifndef REFOLD_KERNELS_KERNEL_H
#define REFOLD_KERNELS_KERNEL_H

#include "base/threads.h"
#include "op/op.h"
#include "tensor/tensor.h"

/* The operands have passed infer_concrete(), which also gave the outputs their shapes; a kernel never derives those
 * again. Views, Shape, Size, control flow and sequences never reach a kernel, nor does a call whose outputs are all
 * empty. Absent operands and outputs are zeroed Tensors, and trailing ones may be left off.
 *
 * On the CPU all data is aligned for its type. On a device |data| is a buffer from Backend.allocate(), except in sizing
 * operands, which stay on the host. */
typedef struct KernelCall {
    const Op *op;
    const Tensor *inputs;
    Tensor *outputs; /* the kernel of an OP_DATA_SIZED operator completes the dims and puts the data in |scratch| */
    int input_count, output_count;
    Threads *threads; /* may be NULL */
    Arena *scratch;   /* cleared soon after the call */
    Diag *diag;
} KernelCall;

/* A device that keeps tensors in its own memory. Work is queued in order; only download() and finish() wait. */
typedef struct Backend {
    const char *name; /* the device's */
    /* Looks at types, shapes and sizing operands only. The executor runs what is refused on the CPU. */
    bool (*supports)(struct Backend *backend, const KernelCall *call);
    Status (*run)(struct Backend *backend, const KernelCall *call);
    /* A buffer may be released while queued work still uses it. Those left over go with the backend. */
    Status (*allocate)(struct Backend *backend, Diag *diag, size_t size, void **buffer);
    void (*release)(struct Backend *backend, void *buffer);
    /* |host| may be unaligned, and may be reused as soon as the call returns. */
    Status (*upload)(struct Backend *backend, Diag *diag, void *buffer, const void *host, size_t size);
    Status (*download)(struct Backend *backend, Diag *diag, void *host, void *buffer, size_t size);
    /* Also reports, as STATUS_REJECTED, an index that queued work found out of range. */
    Status (*finish)(struct Backend *backend, Diag *diag);
} Backend;

/* NULL when absent. */
static inline const Tensor *call_input(const KernelCall *call, int index)
{
    return index < call->input_count && tensor_is_present(&call->inputs[index]) ? &call->inputs[index] : NULL;
}

static inline Tensor *call_output(const KernelCall *call, int index)
{
    return index < call->output_count && tensor_is_present(&call->outputs[index]) ? &call->outputs[index] : NULL;
}

#endif
