/* Reading what a node may leave out. */
#ifndef REFOLD_OP_OPTIONAL_H
#define REFOLD_OP_OPTIONAL_H

#include "op/params.h"
#include "tensor/tensor.h"

/* |fallback| past the end of the list. */
static inline int64_t item_or(IntList list, int index, int64_t fallback)
{
    return index < list.count ? list.items[index] : fallback;
}

/* NULL when it is absent or past the end. */
static inline const Tensor *operand_at(const Tensor *operands, int count, int index)
{
    return index < count && tensor_is_present(&operands[index]) ? &operands[index] : NULL;
}

#endif
