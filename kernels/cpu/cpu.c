#include "kernels/cpu/cpu.h"

#include "kernels/cpu/fast/fast.h"
#include "kernels/cpu/general.h"
#include "op/operands.h"

/* The element types that a kernel takes. */
typedef enum KernelTypes {
    WIDENED,   /* the computable ones, with 16-bit floats made float32 for it */
    AS_GIVEN,  /* the computable ones */
    PACKED,    /* the computable ones, and integers narrower than a byte */
    ANY_BYTES, /* any that fills whole bytes */
} KernelTypes;

typedef struct Entry {
    Kernel *run;
    KernelTypes types;
} Entry;

static const Entry entries[OP_COUNT] = {
#define OP(kind, name, traits, ...) [OP_##kind] = {__VA_ARGS__},
#define CPU(kernel, types) kernel, types
#include "op/defs/all.def"
};

bool cpu_has_kernel(OpKind kind)
{
    return entries[kind].run != NULL;
}

static bool takes_type(KernelTypes types, DType dtype)
{
    if (types == ANY_BYTES)
        return dtype_size(dtype) > 0;
    return dtype_is_computable(dtype) || (types == PACKED && unpacked_type(dtype) != dtype);
}

static bool is_half(DType dtype)
{
    return dtype == DTYPE_F16 || dtype == DTYPE_BF16;
}

/* Sets |has_halves| if it meets a 16-bit float. */
static Status check_types(Diag *diag, KernelTypes types, const Tensor *tensors, int count, bool *has_halves)
{
    for (int i = 0; i < count; i++) {
        if (tensor_is_present(&tensors[i]) && !takes_type(types, tensors[i].dtype))
            return FAIL(diag, STATUS_UNSUPPORTED, "no kernel for %s elements", dtype_name(tensors[i].dtype));
        *has_halves |= is_half(tensors[i].dtype);
    }
    return STATUS_OK;
}

static Status run_widened(const KernelCall *call)
{
    Tensor *inputs = arena_copy(call->scratch, call->inputs, (size_t)call->input_count * sizeof(Tensor));
    Tensor *outputs = arena_copy(call->scratch, call->outputs, (size_t)call->output_count * sizeof(Tensor));
    for (int i = 0; i < call->input_count; i++)
        if (is_half(inputs[i].dtype))
            inputs[i] = converted(call, &inputs[i], DTYPE_F32);
    for (int i = 0; i < call->output_count; i++)
        if (is_half(outputs[i].dtype))
            outputs[i] = scratch_tensor(call, DTYPE_F32, outputs[i].dims, outputs[i].rank);
    KernelCall wide = *call;
    wide.inputs = inputs;
    wide.outputs = outputs;
    TRY(cpu_run(&wide));
    for (int i = 0; i < call->output_count; i++)
        if (is_half(call->outputs[i].dtype))
            convert(call, &outputs[i], &call->outputs[i]);
    return STATUS_OK;
}

Status cpu_run(const KernelCall *call)
{
    Entry entry = entries[call->op->kind];
    if (!entry.run)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s", op_name(call->op->kind));
    if (!call_output(call, 0) && op_output_arity(call->op->kind).required > 0)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel leaves out the first output");
    if (fast_run(call))
        return STATUS_OK;
    bool has_halves = false;
    TRY(check_types(call->diag, entry.types, call->inputs, call->input_count, &has_halves));
    TRY(check_types(call->diag, entry.types, call->outputs, call->output_count, &has_halves));
    return has_halves && entry.types == WIDENED ? run_widened(call) : entry.run(call);
}

Status run_nested(const KernelCall *call, Op op, const Tensor *inputs, int input_count, const Tensor *output)
{
    if (tensor_count(output) == 0)
        return STATUS_OK;
    Tensor result = *output;
    return cpu_run(&(KernelCall){.op = &op,
                                 .inputs = inputs,
                                 .outputs = &result,
                                 .input_count = input_count,
                                 .output_count = 1,
                                 .threads = call->threads,
                                 .scratch = call->scratch,
                                 .diag = call->diag});
}

const Tensor *size_output(const KernelCall *call, int index, int64_t length)
{
    Tensor *output = call_output(call, index);
    if (!output)
        return NULL;
    for (int axis = 0; axis < output->rank; axis++)
        if (output->dims[axis] < 0)
            output->dims[axis] = length;
    *output = scratch_tensor(call, output->dtype, output->dims, output->rank);
    return output;
}
