/* Stored tensors that may say how a node works: sizes, axes, pads, scales and bounds. Runtimes read them while they
 * load a model, and kernels trust them to match the shapes that were inferred. */
#ifndef REFOLD_FORMATS_STEERING_H
#define REFOLD_FORMATS_STEERING_H

#include "base/limits.h"
#include "tensor/tensor.h"

enum {
    MOST_STEERING_INTEGER_BYTES = 1 << 19,
    MOST_STEERING_OTHER_ELEMENTS = 2 * MAX_RANK,
};

static inline bool may_steer(DType dtype, size_t rank, size_t bytes)
{
    bool is_index = dtype == DTYPE_I64 || dtype == DTYPE_I32;
    return rank <= 1 &&
           bytes <= (is_index ? MOST_STEERING_INTEGER_BYTES : MOST_STEERING_OTHER_ELEMENTS * (size_t)dtype_size(dtype));
}

/* Gives such a tensor elements of its own, which stay the same if its file is overwritten. */
static inline void copy_if_steering(Arena *arena, Tensor *tensor)
{
    if (may_steer(tensor->dtype, (size_t)tensor->rank, tensor_bytes(tensor)))
        tensor->data = arena_copy(arena, tensor->data, tensor_bytes(tensor));
}

#endif
