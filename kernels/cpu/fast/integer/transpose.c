/* A Transpose of levels that keeps the last axis in its place, as one of four-byte elements. */
#include "kernels/cpu/fast/integer/integer.h"
#include "kernels/cpu/fast/kernels.h"

static bool accepts_transpose(const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    IntList perm = call->op->transpose.perm;
    return dtype_is_8_bit(x->dtype) && perm.count > 0 && perm.items[perm.count - 1] == perm.count - 1 &&
           x->dims[x->rank - 1] % QUAD == 0;
}

static Tensor as_quads(const Tensor *levels)
{
    Tensor quads = *levels;
    quads.dtype = DTYPE_F32;
    quads.dims[quads.rank - 1] /= QUAD;
    return quads;
}

static void run_transpose(const IntegerLoops *loops, const KernelCall *call)
{
    Tensor x = as_quads(&call->inputs[0]);
    Tensor y = as_quads(&call->outputs[0]);
    KernelCall of_quads = *call;
    of_quads.inputs = &x;
    of_quads.outputs = &y;
    fast_transpose.run(loops->floats, &of_quads);
}

const IntegerKernel integer_transpose = {accepts_transpose, run_transpose};
