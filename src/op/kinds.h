/* Every canonical operator, one row each: X(KIND, name, member of Op that holds its parameters, traits, sizing).
 *
 * An operator means what the ONNX operator of that name means in the newest opset, with the same operands in the
 * same order, unless its row says otherwise. Older spellings are decoded to that: an attribute that later became an
 * input is a literal operand. Bit i of |sizing| says that the output's shape depends on the elements of operand i. */
#ifndef REFOLD_OP_KINDS_H
#define REFOLD_OP_KINDS_H

// clang-format off
#define OP_KINDS(X) \
    X(OPAQUE, "Opaque", none, OP_IMPURE, 0) /* not decoded: kept, never rewritten */ \
    X(RESULT, "Result", none, OP_IMPURE, 0) /* reads a graph's outputs */ \
    X(CONSTANT, "Constant", none, 0, 0)     /* its output value holds the tensor */ \
    \
    X(IDENTITY, "Identity", none, OP_VIEW, 0) \
    X(RESHAPE, "Reshape", reshape, OP_VIEW, 0x2) \
    X(SQUEEZE, "Squeeze", squeeze, OP_VIEW, 0x2) \
    X(UNSQUEEZE, "Unsqueeze", unsqueeze, OP_VIEW, 0x2) \
    X(FLATTEN, "Flatten", along, OP_VIEW, 0) \
    X(MERGE_AXES, "MergeAxes", merge_axes, OP_VIEW, 0) /* x: axes first to last become one; a scalar gives [1] */ \
    \
    X(SHAPE, "Shape", shape, OP_READS_SHAPE, 0) \
    X(SIZE, "Size", none, OP_READS_SHAPE, 0) \
    X(PACK, "Pack", cast, OP_MOVES, 0) /* one-element integer tensors of any rank, as an int32 or int64 vector */ \
    X(CONSTANT_OF_SHAPE, "ConstantOfShape", none, 0, 0x1) /* shape, one-element fill value (always present) */ \
    X(RANGE, "Range", none, 0, 0x7) \
    X(EYE_LIKE, "EyeLike", eye, OP_READS_SHAPE, 0) \
    X(ONE_HOT, "OneHot", along, 0, 0x2) \
    X(RANDOM, "Random", random, OP_IMPURE, 0x1) /* shape: RandomNormal, RandomUniform */ \
    X(RANDOM_LIKE, "RandomLike", random, OP_IMPURE, 0) \
    \
    X(TRANSPOSE, "Transpose", transpose, OP_MOVES, 0) \
    X(CONCAT, "Concat", along, OP_MOVES, 0) \
    X(STACK, "Stack", along, OP_MOVES, 0) /* Concat along a new axis */ \
    X(SPLIT, "Split", split, OP_MOVES, 0x2) \
    X(SLICE, "Slice", slice, OP_MOVES, 0x1e) \
    X(SLICE_ASSIGN, "SliceAssign", slice, OP_MOVES, 0x1e) /* as Slice, then a value to broadcast into that part of x */ \
    X(EXPAND, "Expand", expand, OP_MOVES, 0x2) \
    X(TILE, "Tile", none, OP_MOVES, 0x2) \
    X(PAD, "Pad", pad, OP_MOVES, 0xa) \
    X(GATHER, "Gather", along, OP_MOVES, 0) \
    X(GATHER_ELEMENTS, "GatherElements", along, OP_MOVES, 0) \
    X(GATHER_ND, "GatherND", gather_nd, OP_MOVES, 0) \
    X(SCATTER_ELEMENTS, "ScatterElements", scatter, 0, 0) \
    X(SCATTER_ND, "ScatterND", scatter, 0, 0) \
    X(DEPTH_TO_SPACE, "DepthToSpace", blocks, OP_MOVES, 0) \
    X(SPACE_TO_DEPTH, "SpaceToDepth", blocks, OP_MOVES, 0) \
    X(TRILU, "Trilu", trilu, OP_MOVES, 0) \
    X(REVERSE_SEQUENCE, "ReverseSequence", reverse_sequence, OP_MOVES, 0) \
    \
    X(CAST, "Cast", cast, OP_ELEMENTWISE, 0) \
    X(CAST_LIKE, "CastLike", none, 0, 0) \
    X(ABS, "Abs", none, OP_ELEMENTWISE, 0) \
    X(NEG, "Neg", none, OP_ELEMENTWISE, 0) \
    X(SIGN, "Sign", none, OP_ELEMENTWISE, 0) \
    X(FLOOR, "Floor", none, OP_ELEMENTWISE, 0) \
    X(CEIL, "Ceil", none, OP_ELEMENTWISE, 0) \
    X(ROUND, "Round", none, OP_ELEMENTWISE, 0) \
    X(RECIPROCAL, "Reciprocal", none, OP_ELEMENTWISE, 0) \
    X(SQRT, "Sqrt", none, OP_ELEMENTWISE, 0) \
    X(EXP, "Exp", none, OP_ELEMENTWISE, 0) \
    X(LOG, "Log", none, OP_ELEMENTWISE, 0) \
    X(ERF, "Erf", none, OP_ELEMENTWISE, 0) \
    X(SIN, "Sin", none, OP_ELEMENTWISE, 0) \
    X(COS, "Cos", none, OP_ELEMENTWISE, 0) \
    X(TAN, "Tan", none, OP_ELEMENTWISE, 0) \
    X(ASIN, "Asin", none, OP_ELEMENTWISE, 0) \
    X(ACOS, "Acos", none, OP_ELEMENTWISE, 0) \
    X(ATAN, "Atan", none, OP_ELEMENTWISE, 0) \
    X(SINH, "Sinh", none, OP_ELEMENTWISE, 0) \
    X(COSH, "Cosh", none, OP_ELEMENTWISE, 0) \
    X(TANH, "Tanh", none, OP_ELEMENTWISE, 0) \
    X(ASINH, "Asinh", none, OP_ELEMENTWISE, 0) \
    X(ACOSH, "Acosh", none, OP_ELEMENTWISE, 0) \
    X(ATANH, "Atanh", none, OP_ELEMENTWISE, 0) \
    X(RELU, "Relu", none, OP_ELEMENTWISE, 0) \
    X(SIGMOID, "Sigmoid", none, OP_ELEMENTWISE, 0) \
    X(SOFTPLUS, "Softplus", none, OP_ELEMENTWISE, 0) \
    X(SOFTSIGN, "Softsign", none, OP_ELEMENTWISE, 0) \
    X(MISH, "Mish", none, OP_ELEMENTWISE, 0) \
    X(GELU, "Gelu", none, OP_ELEMENTWISE, 0) \
    X(GELU_TANH, "GeluTanh", none, OP_ELEMENTWISE, 0) \
    X(HARD_SWISH, "HardSwish", none, OP_ELEMENTWISE, 0) \
    X(HARD_SIGMOID, "HardSigmoid", activation, OP_ELEMENTWISE, 0) \
    X(LEAKY_RELU, "LeakyRelu", activation, OP_ELEMENTWISE, 0) \
    X(THRESHOLDED_RELU, "ThresholdedRelu", activation, OP_ELEMENTWISE, 0) \
    X(ELU, "Elu", activation, OP_ELEMENTWISE, 0) \
    X(CELU, "Celu", activation, OP_ELEMENTWISE, 0) \
    X(SELU, "Selu", activation, OP_ELEMENTWISE, 0)     /* beta is gamma */ \
    X(SHRINK, "Shrink", activation, OP_ELEMENTWISE, 0) /* alpha is lambd, beta is bias */ \
    X(SWISH, "Swish", activation, OP_ELEMENTWISE, 0) \
    X(SCALE, "Scale", scale, OP_ELEMENTWISE, 0) /* x * factor + bias, in x's type */ \
    X(NOT, "Not", none, OP_ELEMENTWISE, 0) \
    X(BITWISE_NOT, "BitwiseNot", none, OP_ELEMENTWISE, 0) \
    X(IS_NAN, "IsNaN", none, OP_ELEMENTWISE | OP_PREDICATE, 0) \
    X(IS_INF, "IsInf", is_inf, OP_ELEMENTWISE | OP_PREDICATE, 0) \
    X(CLIP, "Clip", none, OP_ELEMENTWISE, 0) \
    X(DROPOUT, "Dropout", none, OP_IMPURE, 0) /* one that cannot train and has no mask is decoded as Identity */ \
    \
    X(ADD, "Add", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(SUB, "Sub", broadcast, OP_BROADCASTING, 0) \
    X(MUL, "Mul", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(DIV, "Div", broadcast, OP_BROADCASTING, 0) \
    X(FLOOR_DIV, "FloorDiv", broadcast, OP_BROADCASTING, 0) \
    X(MOD, "Mod", broadcast, OP_BROADCASTING, 0)   /* with the divisor's sign */ \
    X(FMOD, "FMod", broadcast, OP_BROADCASTING, 0) /* with the dividend's sign */ \
    X(POW, "Pow", broadcast, OP_BROADCASTING, 0) \
    X(PRELU, "PRelu", broadcast, OP_BROADCASTING, 0) \
    X(MIN, "Min", broadcast, OP_BROADCASTING, 0) \
    X(MAX, "Max", broadcast, OP_BROADCASTING, 0) \
    X(SUM, "Sum", broadcast, OP_BROADCASTING, 0) \
    X(MEAN, "Mean", broadcast, OP_BROADCASTING, 0) \
    X(AND, "And", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(OR, "Or", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(XOR, "Xor", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(BITWISE_AND, "BitwiseAnd", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(BITWISE_OR, "BitwiseOr", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(BITWISE_XOR, "BitwiseXor", broadcast, OP_BROADCASTING | OP_COMMUTATIVE, 0) \
    X(SHIFT_LEFT, "ShiftLeft", broadcast, OP_BROADCASTING, 0) \
    X(SHIFT_RIGHT, "ShiftRight", broadcast, OP_BROADCASTING, 0) \
    X(EQUAL, "Equal", broadcast, OP_BROADCASTING | OP_PREDICATE | OP_COMMUTATIVE, 0) \
    X(NOT_EQUAL, "NotEqual", broadcast, OP_BROADCASTING | OP_PREDICATE | OP_COMMUTATIVE, 0) \
    X(LESS, "Less", broadcast, OP_BROADCASTING | OP_PREDICATE, 0) \
    X(LESS_OR_EQUAL, "LessOrEqual", broadcast, OP_BROADCASTING | OP_PREDICATE, 0) \
    X(GREATER, "Greater", broadcast, OP_BROADCASTING | OP_PREDICATE, 0) \
    X(GREATER_OR_EQUAL, "GreaterOrEqual", broadcast, OP_BROADCASTING | OP_PREDICATE, 0) \
    X(WHERE, "Where", broadcast, OP_BROADCASTING, 0) \
    \
    X(REDUCE_SUM, "ReduceSum", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_MEAN, "ReduceMean", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_MAX, "ReduceMax", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_MIN, "ReduceMin", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_PROD, "ReduceProd", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_L1, "ReduceL1", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_L2, "ReduceL2", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_SUM_SQUARE, "ReduceSumSquare", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_LOG_SUM, "ReduceLogSum", reduce, OP_REDUCES, 0x2) \
    X(REDUCE_LOG_SUM_EXP, "ReduceLogSumExp", reduce, OP_REDUCES, 0x2) \
    X(ARG_MAX, "ArgMax", arg, OP_DISCRETE, 0) \
    X(ARG_MIN, "ArgMin", arg, OP_DISCRETE, 0) \
    X(TOP_K, "TopK", top_k, OP_DISCRETE, 0x2) \
    X(CUM_SUM, "CumSum", cumulate, 0, 0) \
    X(CUM_PROD, "CumProd", cumulate, 0, 0) \
    X(SOFTMAX, "Softmax", softmax, 0, 0) \
    X(LOG_SOFTMAX, "LogSoftmax", softmax, 0, 0) \
    X(HARDMAX, "Hardmax", softmax, OP_DISCRETE, 0) \
    \
    X(BATCH_NORM, "BatchNormalization", norm, 0, 0) /* inference only */ \
    X(INSTANCE_NORM, "InstanceNormalization", norm, 0, 0) \
    X(GROUP_NORM, "GroupNormalization", norm, 0, 0) /* scale and bias per channel or per group, by their length */ \
    X(LAYER_NORM, "LayerNormalization", norm, 0, 0) /* the scale may be absent too */ \
    X(RMS_NORM, "RMSNormalization", norm, 0, 0) \
    X(LP_NORM, "LpNormalization", norm, 0, 0) \
    X(MEAN_VARIANCE_NORM, "MeanVarianceNormalization", none, 0, 0x2) /* x, axes */ \
    X(LRN, "LRN", lrn, 0, 0) \
    \
    X(MATMUL, "MatMul", matmul, OP_CONTRACTS, 0) \
    X(GEMM, "Gemm", matmul, OP_CONTRACTS, 0) \
    X(EINSUM, "Einsum", einsum, OP_CONTRACTS, 0) \
    X(CONV, "Conv", conv, OP_CONTRACTS, 0) \
    X(CONV_TRANSPOSE, "ConvTranspose", conv, OP_CONTRACTS, 0) \
    X(MAX_POOL, "MaxPool", pool, 0, 0) \
    X(AVERAGE_POOL, "AveragePool", pool, 0, 0) \
    X(LP_POOL, "LpPool", pool, 0, 0) \
    X(GLOBAL_MAX_POOL, "GlobalMaxPool", none, 0, 0) \
    X(GLOBAL_AVERAGE_POOL, "GlobalAveragePool", none, 0, 0) \
    X(ADAPTIVE_MAX_POOL, "AdaptiveMaxPool", pool, 0, 0) /* window.kernel is the output's spatial size */ \
    X(ADAPTIVE_AVERAGE_POOL, "AdaptiveAveragePool", pool, 0, 0) \
    X(RESIZE, "Resize", resize, 0, 0xe) \
    X(GRID_SAMPLE, "GridSample", grid_sample, 0, 0) \
    X(ROI_ALIGN, "RoiAlign", roi_align, 0, 0) \
    X(RNN, "RNN", recurrent, OP_CONTRACTS, 0) \
    X(GRU, "GRU", recurrent, OP_CONTRACTS, 0) \
    X(LSTM, "LSTM", recurrent, OP_CONTRACTS, 0) \
    X(ATTENTION, "Attention", attention, OP_CONTRACTS, 0) \
    X(ROTARY_EMBEDDING, "RotaryEmbedding", rotary, 0, 0) \
    \
    X(QUANTIZE, "QuantizeLinear", quantize, OP_QUANTIZED | OP_DISCRETE, 0) \
    X(DEQUANTIZE, "DequantizeLinear", quantize, OP_QUANTIZED, 0) \
    X(DYNAMIC_QUANTIZE, "DynamicQuantizeLinear", none, OP_QUANTIZED | OP_DISCRETE, 0) \
    X(MATMUL_INTEGER, "MatMulInteger", none, OP_QUANTIZED | OP_CONTRACTS, 0) \
    X(CONV_INTEGER, "ConvInteger", conv, OP_QUANTIZED | OP_CONTRACTS, 0) \
    X(QLINEAR_MATMUL, "QLinearMatMul", none, OP_QUANTIZED | OP_CONTRACTS | OP_DISCRETE, 0) \
    X(QLINEAR_CONV, "QLinearConv", conv, OP_QUANTIZED | OP_CONTRACTS | OP_DISCRETE, 0) \
    \
    X(NON_ZERO, "NonZero", none, OP_DATA_SIZED | OP_DISCRETE, 0) \
    X(COMPRESS, "Compress", optional_axis, OP_DATA_SIZED, 0) \
    X(UNIQUE, "Unique", optional_axis, OP_DATA_SIZED | OP_DISCRETE, 0) \
    X(NON_MAX_SUPPRESSION, "NonMaxSuppression", suppression, OP_DATA_SIZED | OP_DISCRETE, 0) \
    /* boxes [N,M,4], scores [N,C,M] -> rows [K,6] of label, score and box; int32 box indices [K,1]; int32 counts [N] */ \
    X(MULTICLASS_NMS, "MulticlassNms", multiclass_nms, OP_DATA_SIZED | OP_DISCRETE, 0) \
    /* emissions [B,T,N], transitions [N,N], lengths [B] -> scores [B], int64 paths [B, longest length] */ \
    X(VITERBI, "Viterbi", viterbi, OP_DATA_SIZED | OP_DISCRETE, 0) \
    \
    X(IF, "If", none, OP_CONTROL, 0) /* bodies: then, else */ \
    X(LOOP, "Loop", none, OP_CONTROL, 0) \
    X(SCAN, "Scan", scan, OP_CONTROL, 0) \
    /* Runs its own copy of a body, whose inputs are the operands: a local function, or an operator that a format \
     * defines by canonical ones. */ \
    X(CALL, "Call", call, OP_CONTROL, 0) \
    \
    X(SEQUENCE_EMPTY, "SequenceEmpty", cast, OP_SEQUENCE, 0) \
    X(SEQUENCE_CONSTRUCT, "SequenceConstruct", none, OP_SEQUENCE, 0) \
    X(SEQUENCE_INSERT, "SequenceInsert", none, OP_SEQUENCE, 0x4) \
    X(SEQUENCE_ERASE, "SequenceErase", none, OP_SEQUENCE, 0x2) \
    X(SEQUENCE_AT, "SequenceAt", none, OP_SEQUENCE, 0x2) \
    X(SEQUENCE_LENGTH, "SequenceLength", none, OP_SEQUENCE, 0) \
    X(SPLIT_TO_SEQUENCE, "SplitToSequence", sequence, OP_SEQUENCE, 0x2) \
    X(CONCAT_FROM_SEQUENCE, "ConcatFromSequence", sequence, OP_SEQUENCE, 0)
// clang-format on

#endif
