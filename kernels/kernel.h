/* What the executor hands to a kernel, and what a backend offers the executor. */
#ifndef REFOLD_KERNELS_KERNEL_H
#define REFOLD_KERNELS_KERNEL_H

#include "base/threads.h"
#include "op/op.h"
#include "tensor/tensor.h"

enum {
    MAX_FUSED_STEPS = 16,
    MAX_FUSED_EXTRAS = 16,
    MAX_STEP_OPERANDS = 3,
    PACKED_OPERAND = 1, /* the weights of an OP_PACKS_WEIGHTS operator */
};

typedef enum FusedOrigin {
    FUSED_ABSENT,
    FUSED_RESULT, /* index 0 is the call's own result, and index i + 1 that of step i */
    FUSED_EXTRA,  /* one of Fusion.extras */
} FusedOrigin;

typedef struct FusedOperand {
    FusedOrigin origin;
    int index;
} FusedOperand;

/* An operator that is OP_ELEMENTWISE or OP_BROADCASTING (never anchored), with a result of the call's output shape. */
typedef struct FusedStep {
    const Op *op;
    DType dtype; /* of its result */
    FusedOperand operands[MAX_STEP_OPERANDS];
} FusedStep;

/* Neighbours of a float32 operator that its kernel does on the way. The call's only output gets the last step's result,
 * which is float32 too. */
typedef struct Fusion {
    /* For MatMul: where not empty, the operand is read through a Transpose with this permutation, before the flags of
     * the operator apply. The call has the operand as it was before that Transpose. */
    IntList permutations[2];
    const FusedStep *steps;
    const Tensor *extras; /* they broadcast to the output, and are placed as the call's operands are */
    int step_count, extra_count;
} Fusion;

/* Where a CPU kernel may keep its own arrangement of PACKED_OPERAND, which is the same at every call with this cache.
 */
typedef struct WeightCache {
    Arena *arena;
    void *packed; /* starts NULL */
} WeightCache;

/* The operands have passed infer_concrete(), which also gave the outputs their shapes; a kernel never derives those
 * again. Views, OP_MEASURES, control flow and sequences never reach a kernel, nor does a call whose outputs are all
 * empty. Absent operands and outputs are zeroed Tensors, and trailing ones may be left off.
 *
 * On the CPU data is aligned for its type, except in operands that are declared |unaligned|. On a device |data| is a
 * buffer from Backend.allocate(), of at least one byte, except in sizing operands, which stay on the host. */
typedef struct KernelCall {
    const Op *op;
    const Tensor *inputs;
    Tensor *outputs; /* the kernel of an OP_DATA_SIZED operator completes the dims and puts the data in |scratch| */
    int input_count, output_count;
    Threads *threads; /* may be NULL */
    Arena *scratch;   /* cleared soon after the call */
    Diag *diag;
    const Fusion *fusion; /* NULL unless the backend agreed to it */
    WeightCache *weights; /* may be NULL */
    uint64_t seed;        /* for an OP_DRAWS operator */
} KernelCall;

/* A device that keeps tensors in its own memory. Work is queued in order; only download() and finish() wait. */
typedef struct Backend {
    const char *name; /* the device's */
    /* Looks at types, shapes and sizing operands only. The executor runs what is refused on the CPU. */
    bool (*supports)(struct Backend *backend, const KernelCall *call);
    /* Whether run() can do all of the call's fusion. It looks at types and shapes only, and may be NULL for never. */
    bool (*fuses)(struct Backend *backend, const KernelCall *call);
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
