/* A decoded operator: all that infer-meta, rules and kernels know of a node. */
#ifndef REFOLD_OP_OP_H
#define REFOLD_OP_OP_H

#include "base/text.h"
#include "op/kinds.h"
#include "op/params.h"

typedef enum OpTrait {
    OP_IMPURE = 1 << 0,      /* equal inputs need not give equal outputs */
    OP_VIEW = 1 << 1,        /* output 0 is operand 0's elements, in order, under another shape */
    OP_MOVES = 1 << 2,       /* copies elements and computes none */
    OP_ELEMENTWISE = 1 << 3, /* maps each element of operand 0; any other operand is a scalar */
    OP_BROADCASTING = 1 << 4,
    OP_PREDICATE = 1 << 5, /* gives bool */
    OP_COMMUTATIVE = 1 << 6,
    OP_REDUCES = 1 << 7,     /* x, axes */
    OP_READS_SHAPE = 1 << 8, /* never reads its operand's elements */
    OP_CONTRACTS = 1 << 9,   /* sums products, so its work can far exceed its output */
    OP_QUANTIZED = 1 << 10,
    OP_DISCRETE = 1 << 11,   /* a rounding error in its input can change its output by a step */
    OP_DATA_SIZED = 1 << 12, /* only running it tells its output's shape */
    OP_CONTROL = 1 << 13,
    OP_SEQUENCE = 1 << 14,
} OpTrait;

#define OP_ENUMERATOR(kind, name, params, traits, sizing) OP_##kind,
typedef enum OpKind {
    OP_KINDS(OP_ENUMERATOR) OP_COUNT
} OpKind;
#undef OP_ENUMERATOR

/* Lists and strings are borrowed, usually from the model's arena. */
typedef struct Op {
    OpKind kind;
    union {
        AlongParams along;
        ReshapeParams reshape;
        SqueezeParams squeeze;
        UnsqueezeParams unsqueeze;
        MergeAxesParams merge_axes;
        ShapeParams shape;
        EyeParams eye;
        RandomParams random;
        TransposeParams transpose;
        SplitParams split;
        SliceParams slice;
        ExpandParams expand;
        PadParams pad;
        GatherNdParams gather_nd;
        ScatterParams scatter;
        BlocksParams blocks;
        TriluParams trilu;
        ReverseSequenceParams reverse_sequence;
        CastParams cast;
        ActivationParams activation;
        ScaleParams scale;
        IsInfParams is_inf;
        BroadcastParams broadcast;
        ReduceParams reduce;
        ArgParams arg;
        TopKParams top_k;
        CumulateParams cumulate;
        SoftmaxParams softmax;
        NormParams norm;
        LrnParams lrn;
        MatMulParams matmul;
        EinsumParams einsum;
        ConvParams conv;
        PoolParams pool;
        ResizeParams resize;
        GridSampleParams grid_sample;
        RoiAlignParams roi_align;
        RecurrentParams recurrent;
        AttentionParams attention;
        RotaryParams rotary;
        QuantizeParams quantize;
        OptionalAxisParams optional_axis;
        SuppressionParams suppression;
        MulticlassNmsParams multiclass_nms;
        ViterbiParams viterbi;
        ScanParams scan;
        CallParams call;
        SequenceParams sequence;
    };
} Op;

const char *op_name(OpKind kind);

/* Whether |kind| has any of |traits|. */
bool op_has_trait(OpKind kind, unsigned traits);

/* Whether the output's shape depends on the elements of that operand. */
bool op_is_sizing_operand(OpKind kind, int operand);

/* By kind and parameters. */
bool op_equal(const Op *a, const Op *b);
uint64_t op_hash(const Op *op);

/* The parameters that are not zero or empty, as "<axis=1, keepdims>"; nothing when there are none. */
void op_print_params(Text *text, const Op *op);

#endif
