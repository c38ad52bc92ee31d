#include "kernels/cpu/fast/integer/integer.h"

#include "kernels/cpu/fast/chain.h"

static const IntegerKernel *const kernels[OP_COUNT] = {
    [OP_QUANTIZE] = &integer_quantize,
    [OP_DEQUANTIZE] = &integer_dequantize,
    [OP_DYNAMIC_QUANTIZE] = &integer_dynamic_quantize,
    [OP_MATMUL_INTEGER] = &integer_standard_matmul,
    [OP_QLINEAR_MATMUL] = &integer_standard_matmul,
    [OP_QUANTIZED_MATMUL] = &integer_matmul,
    [OP_QUANTIZED_CONV] = &integer_conv,
    [OP_QUANTIZED_ADD] = &integer_pair,
    [OP_QUANTIZED_MUL] = &integer_pair,
    [OP_QUANTIZED_GLOBAL_POOL] = &integer_global_pool,
    [OP_LOOKUP] = &integer_lookup,
    [OP_TRANSPOSE] = &integer_transpose,
    [OP_MATMUL_NBITS] = &integer_nbits,
    [OP_MATMUL_NBITS_INT8] = &integer_nbits,
    [OP_STORED_NBITS] = &integer_nbits,
};

bool integer_accepts(const KernelCall *call)
{
    const IntegerKernel *kernel = kernels[call->op->kind];
    if (!kernel || !call_output(call, 0) || tensor_count(&call->outputs[0]) == 0 || tensor_count(&call->inputs[0]) == 0)
        return false;
    if (call->fusion && !(kernel->fuses && call->outputs[0].dtype == DTYPE_F32 && chain_accepts_fusion(call->fusion)))
        return false;
    return !kernel->accepts || kernel->accepts(call);
}

bool integer_run(const IntegerLoops *loops, const KernelCall *call)
{
    if (!integer_accepts(call))
        return false;
    kernels[call->op->kind]->run(loops, call);
    return true;
}
