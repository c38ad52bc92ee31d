#include "exec/evaluate.h"

#include <inttypes.h>

#include "exec/exec.h"
#include "infer/concrete.h"
#include "kernels/cpu/cpu.h"

bool measures_operand(const Op *op)
{
    return op->kind == OP_SHAPE || op->kind == OP_SIZE;
}

void measure_operand(const Op *op, const Tensor *x, const Tensor *output)
{
    if (op->kind == OP_SIZE) {
        tensor_set_int(output, 0, tensor_count(x));
        return;
    }
    int64_t start = op->shape.start < 0 ? op->shape.start + x->rank : op->shape.start;
    for (int64_t i = 0; i < tensor_count(output); i++)
        tensor_set_int(output, i, x->dims[(start < 0 ? 0 : start) + i]);
}

bool reads_unaligned(const Op *op, const Tensor *input, int index)
{
    if (op->kind == OP_MATMUL || op->kind == OP_GEMM)
        return index < 2 && input->dtype == DTYPE_F32;
    return op->kind == OP_GATHER && index == 0;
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
    if (measures_operand(op)) {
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
