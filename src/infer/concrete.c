#include "infer/concrete.h"

#include "infer/rule.h"

static Status describe_operand(Infer *in, const Op *op, int operand, const Tensor *tensor)
{
    bool sizing = op_is_sizing_operand(op->kind, operand);
    if (sizing && !tensor->data && tensor_count(tensor) > 0)
        return FAIL(in->diag, STATUS_UNSUPPORTED, "the elements of operand %d are needed", operand);
    if (sizing && tensor_count(tensor) > MAX_CONTENTS && tensor_count(tensor) != in->output_count)
        return REJECT(in, "operand %d has too many elements for a list of axes or sizes", operand);
    Dim *dims = ARENA_ARRAY(in->scratch, Dim, tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        dims[axis].offset = tensor->dims[axis];
    Meta meta = {TYPE_TENSOR, tensor->dtype, true, tensor->rank, dims, .constant = sizing ? tensor : NULL};
    in->inputs[operand] = arena_copy(in->scratch, &meta, sizeof meta);
    return STATUS_OK;
}

static Status describe_output(Diag *diag, const Op *op, const Meta *meta, Tensor *output)
{
    if (meta->dtype == DTYPE_UNKNOWN)
        return FAIL(diag, STATUS_UNSUPPORTED, "the output has a type that we do not know");
    if (!meta->ranked)
        return FAIL(diag, STATUS_UNSUPPORTED, "the output's rank cannot be told");
    *output = (Tensor){.dtype = meta->dtype, .rank = meta->rank};
    int64_t known[MAX_RANK];
    for (int axis = 0; axis < meta->rank; axis++) {
        Dim dim = meta->dims[axis];
        bool open = dim_is_unknown(dim) && op_has_trait(op->kind, OP_DATA_SIZED);
        output->dims[axis] = open || !dim_is_constant(dim) ? -1 : dim.offset;
        known[axis] = open ? 1 : output->dims[axis];
    }
    size_t bytes;
    if (!tensor_checked_size(meta->dtype, known, meta->rank, &bytes))
        return FAIL(diag, STATUS_REJECTED, "the output's dims are negative or too large");
    return STATUS_OK;
}

Status infer_concrete(Arena *scratch, Diag *diag, const Op *op, const Tensor *inputs, int input_count, Tensor *outputs,
                      int output_count)
{
    if (op_has_trait(op->kind, OP_SEQUENCE))
        return FAIL(diag, STATUS_UNSUPPORTED, "%s does not work on tensors alone", op_name(op->kind));
    Infer in = {
        .scratch = scratch,
        .dims = dim_store_create(scratch), /* used only by arithmetic that overflows */
        .diag = diag,
        .inputs = ARENA_ARRAY(scratch, const Meta *, input_count),
        .outputs = ARENA_ARRAY(scratch, Meta, output_count),
        .input_count = input_count,
        .output_count = output_count,
    };
    for (int i = 0; i < input_count; i++)
        if (tensor_is_present(&inputs[i]))
            TRY(describe_operand(&in, op, i, &inputs[i]));
    TRY(infer_apply_rule(&in, op));
    for (int i = 0; i < output_count; i++)
        TRY(describe_output(diag, op, &in.outputs[i], &outputs[i]));
    return STATUS_OK;
}
