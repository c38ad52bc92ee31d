#include "kernels/cpu/fast/fast.h"

#include "kernels/cpu/fast/chain.h"
#include "kernels/cpu/fast/integer/integer.h"

static const FastKernel *const kernels[OP_COUNT] = {
    [OP_MATMUL] = &fast_matmul,
    [OP_GEMM] = &fast_matmul,
    [OP_CONV] = &fast_conv,
    [OP_CHANNELS_LAST_CONV] = &fast_channels_last_conv,
    [OP_CHANNELS_LAST_CONV_TRANSPOSE] = &fast_channels_last_conv,
    [OP_CHANNELS_LAST_MAX_POOL] = &fast_channels_last_pool,
    [OP_CHANNELS_LAST_AVERAGE_POOL] = &fast_channels_last_pool,
    [OP_CHANNELS_LAST_GLOBAL_AVERAGE_POOL] = &fast_channels_last_mean,
    [OP_CHANNELS_LAST_GROUP_NORM] = &fast_channels_last_group_norm,
    [OP_MAX_POOL] = &fast_pool,
    [OP_AVERAGE_POOL] = &fast_pool,
    [OP_GLOBAL_MAX_POOL] = &fast_reduce,
    [OP_GLOBAL_AVERAGE_POOL] = &fast_reduce,
    [OP_REDUCE_SUM] = &fast_reduce,
    [OP_REDUCE_MEAN] = &fast_reduce,
    [OP_REDUCE_MAX] = &fast_reduce,
    [OP_SOFTMAX] = &fast_softmax,
    [OP_BATCH_NORM] = &fast_batch_norm,
    [OP_LAYER_NORM] = &fast_layer_norm,
    [OP_RMS_NORM] = &fast_layer_norm,
    [OP_INSTANCE_NORM] = &fast_group_norm,
    [OP_GROUP_NORM] = &fast_group_norm,
    [OP_ATTENTION] = &fast_attention,
    [OP_FUSED_ATTENTION] = &fast_fused_attention,
    [OP_TRANSPOSE] = &fast_transpose,
};

static bool has_float_operands(const KernelCall *call)
{
    for (int i = 0; i < call->input_count; i++) {
        if (call_input(call, i) && call->inputs[i].dtype != DTYPE_F32 && !op_is_sizing_operand(call->op->kind, i))
            return false;
    }
    return true;
}

static const FastKernel *find_kernel(const KernelCall *call)
{
    const FastKernel *kernel = kernels[call->op->kind];
    if (!kernel)
        kernel = &fast_elementwise;
    else if (!kernel->checks_types && !has_float_operands(call))
        return NULL;
    if (!call_output(call, 0) || call->outputs[0].dtype != DTYPE_F32 || tensor_count(&call->outputs[0]) == 0)
        return NULL;
    if (call->fusion && !(kernel->fuses && chain_accepts_fusion(call->fusion)))
        return NULL;
    return !kernel->accepts || kernel->accepts(call) ? kernel : NULL;
}

bool fast_accepts(const KernelCall *call)
{
    return integer_accepts(call) || find_kernel(call) != NULL;
}

bool fast_run_variant(const Simd *simd, const KernelCall *call)
{
    const FastKernel *kernel = find_kernel(call);
    if (kernel)
        kernel->run(simd, call);
    return kernel != NULL;
}

bool fast_run(const KernelCall *call)
{
    return integer_run(integer_variant(0), call) || fast_run_variant(simd_variant(0), call);
}
