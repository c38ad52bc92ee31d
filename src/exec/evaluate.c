#include "exec/evaluate.h"

#include <inttypes.h>

#include "exec/exec.h"
#include "infer/concrete.h"
#include "kernels/cpu/cpu.h"
#include "op/geometry.h"
#include "op/operands.h"

void measure_operand(const Op *op, const Tensor *x, const Tensor *output)
{
    if (op->kind == OP_SIZE) {
        tensor_set_int(output, 0, tensor_count(x));
        return;
    }
    int begin, end;
    shape_op_range(&op->shape, x->rank, &begin, &end);
    for (int axis = begin; axis < end; axis++)
        tensor_set_int(output, axis - begin, x->dims[axis]);
}

bool reads_unaligned(const Op *op, const Tensor *input, int index)
{
    const OpOperand *declared = op_operand(op->kind, index);
    return declared && declared->unaligned && (op_has_trait(op->kind, OP_MOVES) || input->dtype == DTYPE_F32);
}

static bool moves_only_unit_axes(IntList permutation, const Tensor *x)
{
    int last = -1;
    for (int i = 0; i < x->rank; i++) {
        int axis = permutation.count ? axis_index(permutation.items[i], x->rank) : x->rank - 1 - i;
        if (x->dims[axis] == 1)
            continue;
        if (axis < last)
            return false;
        last = axis;
    }
    return true;
}

bool acts_as_view(const Op *op, const Tensor *operand, const Tensor *output)
{
    if (op_has_trait(op->kind, OP_VIEW))
        return true;
    if (!dtype_is_computable(operand->dtype))
        return false;
    switch (op->kind) {
    case OP_TRANSPOSE:
        return moves_only_unit_axes(op->transpose.perm, operand);
    case OP_CONCAT:
    case OP_EXPAND:
    case OP_TILE:
        return tensor_count(operand) == tensor_count(output);
    case OP_CAST:
    case OP_CAST_LIKE:
        return operand->dtype == output->dtype;
    default:
        return false;
    }
}

bool call_has_work(const KernelCall *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (call_output(call, i) && tensor_count(&call->outputs[i]) != 0)
            return true;
    }
    return false;
}

static Status check_size(const KernelCall *call, int64_t max_bytes)
{
    int64_t left = max_bytes;
    for (int i = 0; i < call->output_count && left >= 0; i++)
        left -= (int64_t)tensor_bytes(&call->outputs[i]);
    if (left < 0)
        return FAIL(call->diag, STATUS_LIMIT, "the results would take more than %" PRId64 " bytes", max_bytes);
    return STATUS_OK;
}

static const Tensor *aligned_inputs(const KernelCall *call)
{
    Tensor *inputs = ARENA_ARRAY(call->scratch, Tensor, call->input_count);
    for (int i = 0; i < call->input_count; i++) {
        const Tensor *input = &call->inputs[i];
        size_t size = (size_t)dtype_size(input->dtype);
        bool usable = !size || (input->data && (uintptr_t)input->data % size == 0);
        inputs[i] = usable || reads_unaligned(call->op, input, i) ? *input : tensor_clone(call->scratch, input);
    }
    return inputs;
}

static Status evaluate_data_sized(Arena *results, KernelCall *call, int64_t max_bytes)
{
    call->inputs = aligned_inputs(call);
    TRY(cpu_run(call));
    TRY(check_size(call, max_bytes));
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = tensor_clone(results, &call->outputs[i]);
    return STATUS_OK;
}

static Status evaluate(Arena *results, KernelCall *call, int64_t max_bytes)
{
    const Op *op = call->op;
    TRY(infer_concrete(call->scratch, call->diag, op, call->inputs, call->input_count, call->outputs,
                       call->output_count));
    if (op_has_trait(op->kind, OP_VIEW)) {
        call->outputs[0].data = call->inputs[0].data;
        return STATUS_OK;
    }
    if (op_has_trait(op->kind, OP_DATA_SIZED))
        return evaluate_data_sized(results, call, max_bytes);
    TRY(check_size(call, max_bytes));
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i].data = arena_buffer(results, tensor_bytes(&call->outputs[i]));
    if (!call_has_work(call))
        return STATUS_OK;
    if (op_has_trait(op->kind, OP_MEASURES)) {
        measure_operand(op, &call->inputs[0], &call->outputs[0]);
        return STATUS_OK;
    }
    call->inputs = aligned_inputs(call);
    return cpu_run(call);
}

Status exec_evaluate(Arena *results, Diag *diag, const Op *op, const Tensor *inputs, int input_count, Tensor *outputs,
                     int output_count, int64_t max_bytes)
{
    KernelCall call = {
        .op = op,
        .inputs = inputs,
        .outputs = outputs,
        .input_count = input_count,
        .output_count = output_count,
        .scratch = arena_create(results),
        .diag = diag,
    };
    Status status = evaluate(results, &call, max_bytes);
    arena_destroy(call.scratch);
    return status;
}
