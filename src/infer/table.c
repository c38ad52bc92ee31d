/* Each operator's rule and signature. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "infer/rules.h"

/* |operands| has a letter for each operand, in lower case where it may be absent; a final '*' repeats the last one.
 *
 *   These all have one type:       T anything   C computable   R float
 *   Each of these has its own:     A anything   N computable   F float   I integer   B bool */
typedef struct Signature {
    InferRule *rule;
    const char *operands;
    int optional_outputs; /* after the first */
} Signature;

/* Operators that are not listed follow the row of their trait. */
static const Signature elementwise = {infer_elementwise, "C"};
static const Signature broadcasting = {infer_broadcasting, "CC"};
static const Signature reducing = {infer_reduce, "Ci"};

static const Signature signatures[OP_COUNT] = {
    [OP_IDENTITY] = {infer_identity, "T"},
    [OP_RESHAPE] = {infer_reshape, "TI"},
    [OP_SQUEEZE] = {infer_squeeze, "Ti"},
    [OP_UNSQUEEZE] = {infer_unsqueeze, "TI"},
    [OP_FLATTEN] = {infer_flatten, "T"},
    [OP_MERGE_AXES] = {infer_merge_axes, "T"},

    [OP_SHAPE] = {infer_shape, "A"},
    [OP_SIZE] = {infer_size, "A"},
    [OP_PACK] = {infer_pack, "i*"},
    [OP_CONSTANT_OF_SHAPE] = {infer_constant_of_shape, "IA"},
    [OP_RANGE] = {infer_range, "CCC"},
    [OP_EYE_LIKE] = {infer_eye_like, "A"},
    [OP_ONE_HOT] = {infer_one_hot, "NNA"},
    [OP_RANDOM] = {infer_random, "I"},
    [OP_RANDOM_LIKE] = {infer_random_like, "A"},

    [OP_TRANSPOSE] = {infer_transpose, "T"},
    [OP_CONCAT] = {infer_concat, "T*"},
    [OP_STACK] = {infer_stack, "T*"},
    [OP_SPLIT] = {infer_split, "Ti", INT_MAX},
    [OP_SLICE] = {infer_slice, "TIIii"},
    [OP_SLICE_ASSIGN] = {infer_slice_assign, "TIIiiT"},
    [OP_EXPAND] = {infer_expand, "TI"},
    [OP_TILE] = {infer_tile, "TI"},
    [OP_PAD] = {infer_pad, "TIai"},
    [OP_GATHER] = {infer_gather, "TI"},
    [OP_GATHER_ELEMENTS] = {infer_gather_elements, "TI"},
    [OP_GATHER_ND] = {infer_gather_nd, "TI"},
    [OP_SCATTER_ELEMENTS] = {infer_scatter_elements, "TIT"},
    [OP_SCATTER_ND] = {infer_scatter_nd, "TIT"},
    [OP_DEPTH_TO_SPACE] = {infer_depth_to_space, "T"},
    [OP_SPACE_TO_DEPTH] = {infer_space_to_depth, "T"},
    [OP_TRILU] = {infer_trilu, "Ti"},
    [OP_REVERSE_SEQUENCE] = {infer_reverse_sequence, "TI"},

    [OP_CAST] = {infer_cast, "A"},
    [OP_CAST_LIKE] = {infer_cast_like, "AA"},
    [OP_CLIP] = {infer_elementwise, "Cnn"},
    [OP_DROPOUT] = {infer_dropout, "Cfb", 1},
    [OP_POW] = {infer_broadcasting, "CN"},
    [OP_MIN] = {infer_broadcasting, "C*"},
    [OP_MAX] = {infer_broadcasting, "C*"},
    [OP_SUM] = {infer_broadcasting, "C*"},
    [OP_MEAN] = {infer_broadcasting, "C*"},
    [OP_WHERE] = {infer_broadcasting, "BTT"},

    [OP_ARG_MAX] = {infer_arg, "C"},
    [OP_ARG_MIN] = {infer_arg, "C"},
    [OP_TOP_K] = {infer_top_k, "CI", 1},
    [OP_CUM_SUM] = {infer_cumulate, "CI"},
    [OP_CUM_PROD] = {infer_cumulate, "CI"},
    [OP_SOFTMAX] = {infer_softmax, "R"},
    [OP_LOG_SOFTMAX] = {infer_softmax, "R"},
    [OP_HARDMAX] = {infer_softmax, "R"},

    [OP_BATCH_NORM] = {infer_channel_norm, "RFFFF"},
    [OP_INSTANCE_NORM] = {infer_channel_norm, "RFF"},
    [OP_GROUP_NORM] = {infer_group_norm, "RFF"},
    [OP_LAYER_NORM] = {infer_layer_norm, "Rff", 2},
    [OP_RMS_NORM] = {infer_layer_norm, "RF"},
    [OP_LP_NORM] = {infer_lp_norm, "R"},
    [OP_MEAN_VARIANCE_NORM] = {infer_mean_variance_norm, "Ri"},
    [OP_LRN] = {infer_lrn, "R"},

    [OP_MATMUL] = {infer_matmul, "CC"},
    [OP_GEMM] = {infer_gemm, "CCc"},
    [OP_EINSUM] = {infer_einsum, "C*"},
    [OP_CONV] = {infer_conv, "RRr"},
    [OP_CONV_TRANSPOSE] = {infer_conv_transpose, "RRr"},
    [OP_MAX_POOL] = {infer_pool, "C", 1},
    [OP_AVERAGE_POOL] = {infer_pool, "R"},
    [OP_LP_POOL] = {infer_pool, "R"},
    [OP_GLOBAL_MAX_POOL] = {infer_global_pool, "C"},
    [OP_GLOBAL_AVERAGE_POOL] = {infer_global_pool, "R"},
    [OP_ADAPTIVE_MAX_POOL] = {infer_adaptive_pool, "C"},
    [OP_ADAPTIVE_AVERAGE_POOL] = {infer_adaptive_pool, "R"},
    [OP_RESIZE] = {infer_resize, "Cffi"},
    [OP_GRID_SAMPLE] = {infer_grid_sample, "CF"},
    [OP_ROI_ALIGN] = {infer_roi_align, "RRI"},
    [OP_RNN] = {infer_recurrent, "RRRrir", 1},
    [OP_GRU] = {infer_recurrent, "RRRrir", 1},
    [OP_LSTM] = {infer_recurrent, "RRRrirrr", 2},
    [OP_ATTENTION] = {infer_attention, "RRRnrri", 3},
    [OP_ROTARY_EMBEDDING] = {infer_rotary_embedding, "RRRi"},

    [OP_QUANTIZE] = {infer_quantize, "NNa"},
    [OP_DEQUANTIZE] = {infer_dequantize, "TFt"},
    [OP_DYNAMIC_QUANTIZE] = {infer_dynamic_quantize, "F", 2},
    [OP_MATMUL_INTEGER] = {infer_matmul_integer, "IIii"},
    [OP_CONV_INTEGER] = {infer_conv_integer, "IIii"},
    [OP_QLINEAR_MATMUL] = {infer_qlinear_matmul, "IFIIFIFI"},
    [OP_QLINEAR_CONV] = {infer_qlinear_conv, "IFIIFIFIi"},

    [OP_NON_ZERO] = {infer_non_zero, "N"},
    [OP_COMPRESS] = {infer_compress, "TB"},
    [OP_UNIQUE] = {infer_unique, "C", 3},
    [OP_NON_MAX_SUPPRESSION] = {infer_non_max_suppression, "RRiff"},
    [OP_MULTICLASS_NMS] = {infer_multiclass_nms, "RR", 2},
    [OP_VITERBI] = {infer_viterbi, "RRI", 1},

    [OP_SEQUENCE_EMPTY] = {infer_sequence_empty, ""},
    [OP_SEQUENCE_CONSTRUCT] = {infer_sequence_construct, "T*"},
    [OP_SEQUENCE_INSERT] = {infer_sequence_construct, "TTi"},
    [OP_SEQUENCE_ERASE] = {infer_sequence_erase, "Ti"},
    [OP_SEQUENCE_AT] = {infer_sequence_at, "TI"},
    [OP_SEQUENCE_LENGTH] = {infer_sequence_length, "T"},
    [OP_SPLIT_TO_SEQUENCE] = {infer_split_to_sequence, "Ti"},
    [OP_CONCAT_FROM_SEQUENCE] = {infer_concat_from_sequence, "T"},
};

static const Signature *signature_of(OpKind kind)
{
    if (signatures[kind].rule)
        return &signatures[kind];
    if (op_has_trait(kind, OP_ELEMENTWISE))
        return &elementwise;
    if (op_has_trait(kind, OP_BROADCASTING))
        return &broadcasting;
    return op_has_trait(kind, OP_REDUCES) ? &reducing : NULL;
}

/* |letter| is in upper case. |shared| is the type of the operands that have one type, once one was seen. */
static Status check_type(Infer *in, int operand, char letter, DType *shared)
{
    DType dtype = in->inputs[operand]->dtype;
    if (dtype == DTYPE_UNKNOWN || (in->analysis && letter != 'I'))
        return STATUS_OK; /* shapes follow whatever the other types are */
    if (strchr("TCR", letter)) {
        if (*shared != DTYPE_UNKNOWN && dtype != *shared)
            return REFUSE(in, "operand %d is %s, not %s", operand, dtype_name(dtype), dtype_name(*shared));
        *shared = dtype;
    }
    if (letter == 'T' || letter == 'A')
        return STATUS_OK;
    if (!dtype_is_computable(dtype))
        return FAIL(in->diag, STATUS_UNSUPPORTED, "operand %d is %s, which we cannot compute with", operand,
                    dtype_name(dtype));
    if (((letter == 'R' || letter == 'F') && !dtype_is_float(dtype)) || (letter == 'I' && !dtype_is_integer(dtype)) ||
        (letter == 'B' && dtype != DTYPE_BOOL))
        return REFUSE(in, "operand %d cannot be %s", operand, dtype_name(dtype));
    return STATUS_OK;
}

static Status check_operands(Infer *in, const Op *op, const char *letters)
{
    int listed = (int)strcspn(letters, "*");
    bool repeats = letters[listed] == '*';
    DType shared = DTYPE_UNKNOWN;
    for (int i = 0; i < listed || i < in->input_count; i++) {
        const Meta *meta = infer_input(in, i);
        if (i >= listed && !repeats) {
            if (meta)
                return REFUSE(in, "there are more than %d operands", listed);
            continue;
        }
        unsigned char letter = (unsigned char)letters[i < listed ? i : listed - 1];
        if (!meta && (isupper(letter) || (repeats && i < in->input_count)))
            return REFUSE(in, "operand %d is missing", i);
        if (meta && meta->kind > TYPE_TENSOR && op->kind != OP_IDENTITY && !op_has_trait(op->kind, OP_SEQUENCE))
            return REFUSE(in, "operand %d is not a tensor", i);
        if (meta)
            TRY(check_type(in, i, (char)toupper(letter), &shared));
    }
    return STATUS_OK;
}

Status infer_apply_rule(Infer *in, const Op *op)
{
    const Signature *signature = signature_of(op->kind);
    if (!signature)
        return FAIL(in->diag, STATUS_UNSUPPORTED, "%s has no infer-meta rule", op_name(op->kind));
    if (in->output_count < 1 || in->output_count - 1 > signature->optional_outputs)
        return REFUSE(in, "%s cannot have %d outputs", op_name(op->kind), in->output_count);
    TRY(check_operands(in, op, signature->operands));
    const Meta *first = infer_input(in, 0);
    for (int i = 0; i < in->output_count; i++)
        in->outputs[i] = (Meta){.kind = TYPE_TENSOR, .dtype = first ? first->dtype : DTYPE_UNKNOWN};
    return signature->rule(in, op, in->outputs);
}
