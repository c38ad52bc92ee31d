/* The operators that ONNX Runtime's optimizers, quantizers and model builders write. */
#include "formats/onnx/row_macros.h"

// clang-format off
#define CONTRIB(name, kind, ...) {name, kind, {1}, __VA_ARGS__, .domain = DOMAIN_MICROSOFT}
/* The least and the most inputs, and the most outputs. */
#define EXPANDED(name, least, most, results) \
    CONTRIB(name, OP_CALL, {PLAIN}, .inputs = {least, most}, .outputs = {1, results}, .expansion = "com.microsoft." name)
#define NBITS \
    REQUIRED("K", nbits.depth), REQUIRED("N", nbits.columns), FIELD("bits", nbits.bits, 4), \
    REQUIRED("block_size", nbits.block_size), FIXED("weight_prepacked", 0)

ATTRIBUTES(gather_blocks, FIELD("bits", gather_blocks.bits, 4), FIELD("block_size", gather_blocks.block_size, 128),
           FIELD("gather_axis", gather_blocks.gather_axis, 0), FIELD("quantize_axis", gather_blocks.quantize_axis, 1));
ATTRIBUTES(nbits, NBITS, FIELD("accuracy_level", nbits.accuracy_level, 0));
ATTRIBUTES(nbits_int8, NBITS, FIXED("accuracy_level", 4, .required = true));
ATTRIBUTES(norm, FIELD("axis", norm.axis, -1), FIELD("epsilon", norm.epsilon, 1e-5), FIXED("stash_type", DTYPE_F32));
ATTRIBUTES(quantize, FIELD("axis", quantize.axis, 1));

/* No rule may bring one of these into a model, so those that a standard operator is decoded to are only read. */
const OnnxOperator runtime_operators[] = {
    EXPANDED("Attention", 2, 7, 2),
    EXPANDED("BiasGelu", 2, 2, 1),
    CONTRIB("DequantizeLinear", OP_DEQUANTIZE, ONLY_AS_READ, quantize),
    EXPANDED("DynamicQuantizeLSTM", 3, 12, 3),
    EXPANDED("DynamicQuantizeMatMul", 3, 5, 1),
    EXPANDED("EmbedLayerNormalization", 1, 9, 3),
    EXPANDED("FastGelu", 1, 2, 1),
    EXPANDED("FusedConv", 2, 4, 1),
    EXPANDED("FusedGemm", 2, 3, 1),
    EXPANDED("FusedMatMul", 2, 2, 1),
    CONTRIB("GatherBlockQuantized", OP_GATHER_BLOCKS, {QUANTIZED}, gather_blocks),
    CONTRIB("Gelu", OP_GELU, ONLY_AS_READ),
    EXPANDED("GroupQueryAttention", 1, 17, 4),
    {"LayerNormalization", OP_LAYER_NORM, {1, 16}, ONLY_AS_READ, norm, .inputs = {2, 3}},
    EXPANDED("MatMulIntegerToFloat", 4, 7, 1),
    CONTRIB("MatMulNBits", OP_MATMUL_NBITS_INT8, {F32}, nbits_int8),
    CONTRIB("MatMulNBits", OP_MATMUL_NBITS, {F32}, nbits),
    EXPANDED("MultiHeadAttention", 3, 10, 4),
    EXPANDED("QAttention", 5, 9, 2),
    EXPANDED("QGemm", 6, 9, 1),
    EXPANDED("QLinearAdd", 2, 8, 1),
    EXPANDED("QLinearAveragePool", 2, 5, 1),
    EXPANDED("QLinearConcat", 5, VARIADIC, 1),
    EXPANDED("QLinearConv", 8, 9, 1),
    EXPANDED("QLinearGlobalAveragePool", 5, 5, 1),
    EXPANDED("QLinearLeakyRelu", 2, 5, 1),
    EXPANDED("QLinearMul", 2, 8, 1),
    EXPANDED("QLinearSigmoid", 2, 5, 1),
    EXPANDED("QLinearSoftmax", 2, 5, 1),
    EXPANDED("QLinearWhere", 9, 9, 1),
    CONTRIB("QuantizeLinear", OP_QUANTIZE, ONLY_AS_READ, quantize),
    EXPANDED("QuickGelu", 1, 1, 1),
    EXPANDED("RotaryEmbedding", 4, 4, 1),
    {"SimplifiedLayerNormalization", OP_RMS_NORM, {1}, ONLY_AS_READ, norm},
    EXPANDED("SkipLayerNormalization", 3, 5, 4),
    EXPANDED("SkipSimplifiedLayerNormalization", 3, 4, 4),
};
// clang-format on

const size_t runtime_operator_count = COUNT_OF(runtime_operators);
