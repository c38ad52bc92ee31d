/* A channels-last operator as the ordinary one between two Transposes. */
#include "op/channels_last.h"
#include "kernels/cpu/fast/fast.h"
#include "kernels/cpu/general.h"

static Tensor channels_first_room(const KernelCall *call, const Tensor *tensor)
{
    Tensor shape = channels_first_shape(tensor);
    return scratch_tensor(call, shape.dtype, shape.dims, shape.rank);
}

Status run_channels_last(const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    const Tensor *output = &call->outputs[0];
    if (fast_byte_max_pool(call))
        return STATUS_OK;
    Tensor *inputs = ARENA_ARRAY(call->scratch, Tensor, call->input_count);
    inputs[0] = channels_first_room(call, x);
    for (int i = 1; i < call->input_count; i++) {
        if (call_input(call, i))
            inputs[i] = tensor_clone(call->scratch, &call->inputs[i]); /* it may be unaligned */
    }
    Tensor result = channels_first_room(call, output);
    TRY(run_nested(call, transpose_to_channels_first(call->scratch, x->rank), x, 1, &inputs[0]));
    TRY(run_nested(call, channels_first_op(call->op), inputs, call->input_count, &result));
    return run_nested(call, transpose_to_channels_last(call->scratch, x->rank), &result, 1, output);
}
