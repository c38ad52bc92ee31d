/* A decoded operator: all that infer-meta, rules and kernels know of a node. op/defs/ declares the operators. */
#ifndef REFOLD_OP_OP_H
#define REFOLD_OP_OP_H

#include "base/text.h"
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
    OP_DISCRETE = 1 << 11,   /* picks or counts, so that a rounding error in its input can change its choice */
    OP_DATA_SIZED = 1 << 12, /* only running it tells its output's shape */
    OP_CONTROL = 1 << 13,
    OP_SEQUENCE = 1 << 14,
    OP_MEASURES = 1 << 15,      /* gives its operand's dims, or their product */
    OP_COPIES_ONE = 1 << 16,    /* every element of the output is one of operand 0's */
    OP_IDEMPOTENT = 1 << 17,    /* a second application changes nothing */
    OP_DIVIDES = 1 << 18,       /* by operand 1, so that an integer 0 there fails */
    OP_LEADS_FUSION = 1 << 19,  /* a kernel may apply the elementwise operators after it on the way */
    OP_PACKS_WEIGHTS = 1 << 20, /* a CPU kernel may keep its own arrangement of a constant operand 1 */
    OP_STEP = 1 << 21,          /* a rounding error in its input can move any element by a step, not just break a tie */
    OP_NEVER_ROUNDS = 1 << 22,  /* each element of the output is copied, chosen or whole */
    OP_IEEE = 1 << 23,          /* IEEE 754 defines its result to the bit */
    OP_CARRIES_ERROR = 1 << 24, /* an error in an operand reaches the output at full size, however small that is */
    OP_MULTILINEAR = 1 << 25,   /* only adds, subtracts and multiplies its operands' elements */
    OP_MAPS_ROWS = 1 << 26,     /* treats each row along the last axis of operand 0 alike, and by itself */
    OP_DRAWS = 1 << 27,         /* random numbers, from the seed that the executor gives it */
    OP_MAPS_MATRICES = 1 << 28, /* maps each matrix in the last two axes of operand 0; any other operand is a scalar */
} OpTrait;

typedef enum OpKind {
#define OP(kind, name, traits, ...) OP_##kind,
#include "op/defs/all.def"
    OP_COUNT
} OpKind;

/* The indices of operands and outputs, such as SLICE_STEPS and TOP_K_OUT_INDICES. */
// clang-format off
#define OPERANDS(list, ...) enum {__VA_ARGS__};
#define OPERAND(name, ...) name,
#define OUTPUTS(required, ...) enum {__VA_ARGS__};
#include "op/defs/all.def"
// clang-format on

/* Lists and strings are borrowed, usually from the model's arena. */
typedef struct Op {
    OpKind kind;
    union {
#define PARAMS(member, Type, ...) Type member;
#include "op/defs/all.def"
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

/* The parameters that differ from |defaults|, or without those from zero, as "<axis=1, keepdims>"; perhaps nothing. */
void op_print_params(Text *text, const Op *op, const Op *defaults);

#endif
