#include "kernels/cpu/cpu.h"

#include "kernels/cpu/fast/fast.h"
#include "kernels/cpu/general.h"

/* The element types that a kernel takes. */
typedef enum Types {
    WIDENED,   /* the computable ones, with 16-bit floats made float32 for it */
    AS_GIVEN,  /* the computable ones */
    PACKED,    /* the computable ones, and integers narrower than a byte */
    ANY_BYTES, /* any that fills whole bytes */
} Types;

typedef struct Entry {
    Kernel *run;
    Types types;
} Entry;

/* Kinds that are not here go by their traits. */
static const Entry entries[OP_COUNT] = {
    [OP_PACK] = {run_pack, AS_GIVEN},
    [OP_CONSTANT_OF_SHAPE] = {run_constant_of_shape, ANY_BYTES},
    [OP_RANGE] = {run_range, AS_GIVEN},
    [OP_EYE_LIKE] = {run_eye_like, AS_GIVEN},
    [OP_ONE_HOT] = {run_one_hot, AS_GIVEN},
    [OP_DROPOUT] = {run_dropout, AS_GIVEN},

    [OP_TRANSPOSE] = {run_strided_copy, ANY_BYTES},
    [OP_SLICE] = {run_strided_copy, ANY_BYTES},
    [OP_EXPAND] = {run_strided_copy, ANY_BYTES},
    [OP_TILE] = {run_strided_copy, ANY_BYTES},
    [OP_DEPTH_TO_SPACE] = {run_strided_copy, ANY_BYTES},
    [OP_SPACE_TO_DEPTH] = {run_strided_copy, ANY_BYTES},
    [OP_SLICE_ASSIGN] = {run_slice_assign, ANY_BYTES},
    [OP_CONCAT] = {run_concat, ANY_BYTES},
    [OP_STACK] = {run_concat, ANY_BYTES},
    [OP_SPLIT] = {run_split, ANY_BYTES},
    [OP_PAD] = {run_pad, ANY_BYTES},
    [OP_TRILU] = {run_trilu, ANY_BYTES},
    [OP_REVERSE_SEQUENCE] = {run_reverse_sequence, ANY_BYTES},
    [OP_GATHER] = {run_gather, ANY_BYTES},
    [OP_GATHER_ELEMENTS] = {run_gather_elements, ANY_BYTES},
    [OP_GATHER_ND] = {run_gather_nd, ANY_BYTES},
    [OP_SCATTER_ELEMENTS] = {run_scatter_elements, AS_GIVEN},
    [OP_SCATTER_ND] = {run_scatter_nd, AS_GIVEN},

    [OP_CAST] = {run_cast, PACKED},
    [OP_CAST_LIKE] = {run_cast, PACKED},
    [OP_WHERE] = {run_where},
    [OP_CLIP] = {run_clip, AS_GIVEN},
    [OP_SCALE] = {run_scale},

    [OP_GLOBAL_MAX_POOL] = {run_reduce},
    [OP_GLOBAL_AVERAGE_POOL] = {run_reduce},
    [OP_ARG_MAX] = {run_arg},
    [OP_ARG_MIN] = {run_arg},
    [OP_TOP_K] = {run_top_k},
    [OP_CUM_SUM] = {run_cumulate},
    [OP_CUM_PROD] = {run_cumulate},
    [OP_SOFTMAX] = {run_softmax},
    [OP_LOG_SOFTMAX] = {run_softmax},
    [OP_HARDMAX] = {run_hardmax},

    [OP_BATCH_NORM] = {run_batch_norm},
    [OP_INSTANCE_NORM] = {run_group_norm},
    [OP_GROUP_NORM] = {run_group_norm},
    [OP_LAYER_NORM] = {run_layer_norm},
    [OP_RMS_NORM] = {run_layer_norm},
    [OP_LP_NORM] = {run_lp_norm},
    [OP_MEAN_VARIANCE_NORM] = {run_mean_variance_norm},
    [OP_LRN] = {run_lrn},

    [OP_MATMUL] = {run_matmul},
    [OP_GEMM] = {run_gemm},
    [OP_EINSUM] = {run_einsum},
    [OP_CONV] = {run_conv},
    [OP_CONV_TRANSPOSE] = {run_conv},
    [OP_MAX_POOL] = {run_pool},
    [OP_AVERAGE_POOL] = {run_pool},
    [OP_LP_POOL] = {run_pool},
    [OP_ADAPTIVE_MAX_POOL] = {run_pool},
    [OP_ADAPTIVE_AVERAGE_POOL] = {run_pool},
    [OP_RESIZE] = {run_resize},
    [OP_GRID_SAMPLE] = {run_grid_sample},
    [OP_ROI_ALIGN] = {run_roi_align},
    [OP_RNN] = {run_recurrent},
    [OP_GRU] = {run_recurrent},
    [OP_LSTM] = {run_recurrent},
    [OP_ATTENTION] = {run_attention},
    [OP_ROTARY_EMBEDDING] = {run_rotary_embedding},

    [OP_QUANTIZE] = {run_quantize, PACKED},
    [OP_DEQUANTIZE] = {run_dequantize, PACKED},
    [OP_DYNAMIC_QUANTIZE] = {run_dynamic_quantize},
    [OP_MATMUL_INTEGER] = {run_matmul_integer},
    [OP_CONV_INTEGER] = {run_conv_integer},
    [OP_QLINEAR_MATMUL] = {run_qlinear_matmul},
    [OP_QLINEAR_CONV] = {run_qlinear_conv},

    [OP_NON_ZERO] = {run_non_zero, AS_GIVEN},
    [OP_COMPRESS] = {run_compress, ANY_BYTES},
    [OP_UNIQUE] = {run_unique, AS_GIVEN},
    [OP_NON_MAX_SUPPRESSION] = {run_non_max_suppression, AS_GIVEN},
    [OP_MULTICLASS_NMS] = {run_multiclass_nms, AS_GIVEN},
    [OP_VITERBI] = {run_viterbi, AS_GIVEN},
};

static Entry find_entry(OpKind kind)
{
    if (entries[kind].run)
        return entries[kind];
    if (op_has_trait(kind, OP_ELEMENTWISE))
        return (Entry){run_unary};
    if (op_has_trait(kind, OP_BROADCASTING))
        return (Entry){run_binary};
    return (Entry){op_has_trait(kind, OP_REDUCES) ? run_reduce : NULL};
}

bool cpu_has_kernel(OpKind kind)
{
    return find_entry(kind).run != NULL;
}

static bool takes_type(Types types, DType dtype)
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
static Status check_types(Diag *diag, Types types, const Tensor *tensors, int count, bool *has_halves)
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
    Entry entry = find_entry(call->op->kind);
    if (!entry.run)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s", op_name(call->op->kind));
    if (!call_output(call, 0) && entry.run != run_recurrent)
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
