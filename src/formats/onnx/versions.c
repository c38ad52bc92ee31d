#include "formats/onnx/versions.h"

#include <stdlib.h>

#include "formats/onnx/operators.h"

/* The opsets in which an operator got a new version. One that never changed is left out if it has a row in operators.c.
 *
 * A bare number adds at most the element types that are newer than opset 11, such as bfloat16. Marks after it say what
 * else changed:
 *   t  it takes more of the other types
 *   i  it stops taking integers as it did
 *   +  it has more attributes, inputs or choices, and what it had means the same
 *   !  a node means something else or is spelled otherwise
 *   -  it is withdrawn
 *   x  ONNX Runtime has no kernel for it from then on, whether or not the version is new */
typedef struct History {
    const char *name;
    const char *versions;
} History;

// clang-format off
static const History histories[] = {
    {"Abs", "1 6t 13"},
    {"Acos", "7 22"},
    {"Acosh", "9 22"},
    {"Add", "1 6t 7! 13 14t"},
    {"And", "1 7!"},
    {"ArgMax", "1 11 12+ 13"},
    {"ArgMin", "1 11 12+ 13"},
    {"Asin", "7 22"},
    {"Asinh", "9 22"},
    {"Atan", "7 22"},
    {"Atanh", "9 22"},
    {"Attention", "23 24+ 25+"},
    {"AveragePool", "1 7+ 10+ 11 19+ 22"},
    {"BatchNormalization", "1 6 7! 9! 14! 15+"},
    {"Bernoulli", "15 22x"},
    {"BitShift", "11 28t"},
    {"Cast", "1 6 9t 13 19+ 21 23 24+ 25 28"},
    {"CastLike", "15 19+ 21 23 24+ 25"},
    {"CausalConvWithState", "27 29+"},
    {"Ceil", "1 6 13"},
    {"Celu", "12 28t"},
    {"Clip", "1 6! 11! 12t 13"},
    {"Compress", "9 11 28"},
    {"Concat", "1 4!t 11 13"},
    {"Constant", "1 9t 11+ 12+ 13 19 21 23 24 25"},
    {"ConstantOfShape", "9 20 21 23 24 25"},
    {"Conv", "1 11 22"},
    {"ConvTranspose", "1 11 22"},
    {"Cos", "7 22"},
    {"Cosh", "9 22"},
    {"CumSum", "11 14t"},
    {"DFT", "17 20!"},
    {"DeformConv", "19 22"},
    {"DepthToSpace", "1 11+ 13 28"},
    {"DequantizeLinear", "10 13+ 19+t 21+t 23+ 24 25 28x"},
    {"DequantizePacked", "29"},
    {"Det", "11 22"},
    {"Div", "1 6t 7! 13 14t"},
    {"Dropout", "1 6 7! 10! 12! 13 22"},
    {"Einsum", "12 28"},
    {"Elu", "1 6 22"},
    {"Equal", "1 7! 11t 13 19t"},
    {"Erf", "9 13i"},
    {"Exp", "1 6 13"},
    {"Expand", "8 13"},
    {"EyeLike", "9 22"},
    {"Flatten", "1 9t 11 13 21 23 24 25"},
    {"Floor", "1 6 13"},
    {"GRU", "1 3! 7! 14+ 22"},
    {"Gather", "1 11 13"},
    {"GatherElements", "11 13"},
    {"GatherND", "11 12+ 13 29t"},
    {"Gemm", "1 6 7! 9t 11+ 13 29!"},
    {"GlobalAveragePool", "1 22"},
    {"GlobalLpPool", "1 2! 22x"},
    {"GlobalMaxPool", "1 22"},
    {"Greater", "1 7! 9t 13"},
    {"GreaterOrEqual", "12 16"},
    {"GridSample", "16 20! 22"},
    {"GroupNormalization", "18- 21!"},
    {"GroupedMatMul", "29"},
    {"HammingWindow", "17 29!"},
    {"HardSigmoid", "1 6 22"},
    {"HardSwish", "14 22"},
    {"Hardmax", "1 11 13!"},
    {"Identity", "1 13 14t 16t 19 21 23 24 25"},
    {"If", "1 11 13t 16t 19 21 23 24 25"},
    {"ImageDecoder", "20"},
    {"InstanceNormalization", "1 6 22"},
    {"IsInf", "10 20t"},
    {"IsNaN", "9 13 20"},
    {"LRN", "1 13"},
    {"LSTM", "1 7! 14+ 22"},
    {"LeakyRelu", "1 6 16"},
    {"Less", "1 7! 9t 13"},
    {"LessOrEqual", "12 16"},
    {"LinearAttention", "27 29+"},
    {"Log", "1 6 13"},
    {"LogSoftmax", "1 11 13!"},
    {"Loop", "1 11 13t 16t 19 21 23 24 25"},
    {"LpNormalization", "1 22"},
    {"LpPool", "1 2! 11 18+ 22"},
    {"MatMul", "1 9t 13"},
    {"Max", "1 6 8 12t 13"},
    {"MaxPool", "1 8+ 10+ 11 12t 22"},
    {"MaxRoiPool", "1 22x"},
    {"MaxUnpool", "9 11 22"},
    {"Mean", "1 6 8 13"},
    {"MeanVarianceNormalization", "9 13 29+"},
    {"Min", "1 6 8 12t 13"},
    {"Mish", "18 22"},
    {"Mod", "10 13 28+t"},
    {"Mul", "1 6t 7! 13 14t"},
    {"Multinomial", "7 22x"},
    {"Neg", "1 6t 13"},
    {"NegativeLogLikelihoodLoss", "12 13 22"},
    {"NonMaxSuppression", "10 11"},
    {"NonZero", "9 13"},
    {"OneHot", "9 11 28"},
    {"Optional", "15 28x"},
    {"OptionalGetElement", "15 18t 28x"},
    {"OptionalHasElement", "15 18+t 28x"},
    {"Or", "1 7!"},
    {"PRelu", "1 6 7! 9t 16"},
    {"Pack", "29"},
    {"Pad", "1 2! 11!t 13t 18+ 19+ 21 23 24 25"},
    {"Pow", "1 7! 12+t 13 15"},
    {"QLinearMatMul", "10 21+t"},
    {"QuantizeLinear", "10 13+ 19+ti 21+t 23+ 24 25 28x"},
    {"RNN", "1 7! 14+ 22"},
    {"RandomNormal", "1 22x"},
    {"RandomNormalLike", "1 22x"},
    {"RandomUniform", "1 22x"},
    {"RandomUniformLike", "1 22x"},
    {"Range", "11 27+t"},
    {"Reciprocal", "1 6 13"},
    {"ReduceL1", "1 11 13 18!"},
    {"ReduceL2", "1 11 13 18!"},
    {"ReduceLogSum", "1 11 13 18! 28i"},
    {"ReduceLogSumExp", "1 11 13 18! 28i"},
    {"ReduceMax", "1 11 12t 13 18! 20t"},
    {"ReduceMean", "1 11 13 18!"},
    {"ReduceMin", "1 11 12t 13 18! 20t"},
    {"ReduceProd", "1 11 13 18!"},
    {"ReduceSum", "1 11 13!"},
    {"ReduceSumSquare", "1 11 13 18!"},
    {"RegexFullMatch", "20"},
    {"Relu", "1 6 13 14t"},
    {"Reshape", "1 5!t 13 14+ 19 21 23 24 25"},
    {"Resize", "10 11!t 13! 18+ 19+"},
    {"ReverseSequence", "10 28"},
    {"RoiAlign", "10 16! 22x"},
    {"Round", "11 22"},
    {"Scan", "8 9!t 11 16 19 21 23 24 25"},
    {"Scatter", "9 11-"},
    {"ScatterElements", "11 13 16+ 18+ 29+"},
    {"ScatterND", "11 13 16+ 18+ 29+t"},
    {"Selu", "1 6! 22"},
    {"SequenceMap", "17"},
    {"Shape", "1 13 15+ 19 21 23 24 25"},
    {"Sigmoid", "1 6 13"},
    {"Sign", "9 13"},
    {"Sin", "7 22"},
    {"Sinh", "9 22"},
    {"Size", "1 13 19 21 23 24 25"},
    {"Slice", "1 10! 11 13"},
    {"Softmax", "1 11 13!"},
    {"SoftmaxCrossEntropyLoss", "12 13"},
    {"Softplus", "1 22"},
    {"Softsign", "1 22"},
    {"SpaceToDepth", "1 13 28+"},
    {"Split", "1 2!t 11 13! 18!"},
    {"SplitToSequence", "11 24"},
    {"Sqrt", "1 6 13"},
    {"Squeeze", "1 11 13! 21 23 24 25"},
    {"StringConcat", "20"},
    {"StringNormalizer", "10"},
    {"StringSplit", "20"},
    {"Sub", "1 6t 7! 13 14t"},
    {"Sum", "1 6 8 13"},
    {"Swish", "24 25x"},
    {"Tan", "7 22"},
    {"Tanh", "1 6 13"},
    {"TfIdfVectorizer", "9"},
    {"ThresholdedRelu", "10 22"},
    {"Tile", "1 6!t 13"},
    {"TopK", "1 10! 11+t 24"},
    {"Transpose", "1 13 21 23 24 25"},
    {"Unique", "11 28"},
    {"Unpack", "29"},
    {"Unsqueeze", "1 11 13! 21 23 24 25"},
    {"Upsample", "1 7!t 9! 10-"},
    {"Where", "9 16"},
    {"Xor", "1 7!"},
};
// clang-format on

typedef struct Version {
    int64_t opset;
    VersionChanges changes;
    bool is_withdrawn, lacks_kernel;
} Version;

static int compare_name(const void *name, const void *history)
{
    return strcmp(name, ((const History *)history)->name);
}

static const char *versions_of(const char *name)
{
    const History *history = bsearch(name, histories, COUNT_OF(histories), sizeof *histories, compare_name);
    return history ? history->versions : "";
}

/* Takes the next one off |text|. */
static bool next_version(const char **text, Version *version)
{
    if (!**text)
        return false;
    char *mark;
    *version = (Version){strtol(*text, &mark, 10), CHANGE_NEW_TYPES};
    for (; *mark && *mark != ' '; mark++) {
        version->is_withdrawn |= *mark == '-';
        version->lacks_kernel |= *mark == 'x';
        version->changes |= *mark == 't' ? CHANGE_MORE_TYPES : 0;
        version->changes |= *mark == 'i' ? CHANGE_NO_INTEGERS : 0;
        version->changes |= *mark == '+' ? CHANGE_MORE_FORMS : 0;
        version->changes |= *mark == '!' || *mark == '-' ? CHANGE_MEANING : 0;
    }
    *text = mark;
    return true;
}

/* Its opset is 0 when there is none. */
static Version version_in(const char *name, int64_t opset)
{
    const char *text = versions_of(name);
    const OnnxOperator *row = *text ? NULL : onnx_first_row(name);
    Version current = {row && row->opsets.first <= opset ? row->opsets.first : 0}, next;
    while (next_version(&text, &next) && next.opset <= opset)
        current = next;
    return opset <= NEWEST_OPSET ? current : (Version){0};
}

bool onnx_operator_is_usable(const char *name, int64_t opset, int64_t source_opset)
{
    Version version = version_in(name, opset);
    return version.opset && !version.is_withdrawn &&
           (!version.lacks_kernel || version_in(name, source_opset).opset == version.opset);
}

VersionChanges onnx_changes_between(const char *name, int64_t from, int64_t to)
{
    if (!version_in(name, from).opset || !version_in(name, to).opset)
        return CHANGE_MEANING;
    VersionChanges changes = 0;
    Version version;
    for (const char *text = versions_of(name); next_version(&text, &version);)
        if ((version.opset > from) != (version.opset > to))
            changes |= version.changes;
    return changes;
}

int64_t onnx_first_opset_with(DType dtype)
{
    static const int64_t first[DTYPE_COUNT] = {
        [DTYPE_BF16] = 13,       [DTYPE_F8E4M3FN] = 19, [DTYPE_F8E4M3FNUZ] = 19, [DTYPE_F8E5M2] = 19,
        [DTYPE_F8E5M2FNUZ] = 19, [DTYPE_U4] = 21,       [DTYPE_I4] = 21,         [DTYPE_F4E2M1] = 23,
        [DTYPE_F8E8M0] = 24,     [DTYPE_U2] = 25,       [DTYPE_I2] = 25,
    };
    return first[dtype];
}
