/* What an infer-meta rule is written with. One rule serves both the analysis, whose dims are symbolic, and the
 * executor, whose dims are all constant. */
#ifndef REFOLD_INFER_RULE_H
#define REFOLD_INFER_RULE_H

#include "infer/analysis.h"
#include "op/disputes.h"

/* No tensor has a dim this large, whatever is assumed. */
#define BEYOND_ANY_SIZE ((int64_t)1 << 56)

#define DIM_ZERO dim_constant(0)
#define DIM_ONE dim_constant(1)
/* Among an output's dims or contents, one that cannot be expressed. Never an operand of arithmetic. The value is one
 * that no exporter has a use for, unlike the ends of int64; met in a model, it is merely not followed. */
#define DIM_UNKNOWN dim_constant(INT64_MIN + 0x5eed)

static inline bool dim_is_unknown(Dim dim)
{
    return dim_identical(dim, DIM_UNKNOWN);
}

typedef struct Infer {
    Arena *scratch;
    DimStore *dims;
    Diag *diag;
    const Meta **inputs; /* with the facts applied; NULL where absent */
    Meta *outputs;
    int input_count, output_count;
    Analysis *analysis; /* both are NULL for concrete tensors */
    const Node *node;
} Infer;

/* |out| is the first of the outputs. They arrive as tensors of unknown shape with the type of operand 0, so returning
 * early is always sound. The operands that the declaration demands are present. STATUS_REJECTED says that no
 * runtime can run the node. */
typedef Status InferRule(Infer *in, const Op *op, Meta *out);

/* Checks the operands against the declaration of |op| and applies its rule. */
Status infer_apply_rule(Infer *in, const Op *op);

/* ---- Failing ---- */

#define REJECT(in, ...) FAIL((in)->diag, STATUS_REJECTED, __VA_ARGS__)
/* For what our kernels cannot take but some runtime might: the analysis concludes nothing from it. */
#define REFUSE(in, ...) FAIL((in)->diag, (in)->analysis ? STATUS_UNSUPPORTED : STATUS_REJECTED, __VA_ARGS__)

/* ---- Conditions on sizes. |what| names the two sides, as in "the inner dims". ---- */

typedef Status InferCondition(Infer *in, RequirementKind kind, Dim a, Dim b, const char *what);

/* Holds wherever the node has run, so it becomes a fact. */
InferCondition infer_require;
/* Our kernels need it but some runtime may not, so it is recorded and never assumed. */
InferCondition infer_expect;
/* Nothing fails without it, but only sizes that meet it are worth running. */
void infer_recommend(Infer *in, RequirementKind kind, Dim a, Dim b);

/* For a shape that is open unless |dim| is at least |least|: whether to go on as if it were. */
bool infer_guess_at_least(Infer *in, Dim dim, int64_t least);

Status infer_broadcast(Infer *in, Dim a, Dim b, Dim *result);
/* Broadcasts |dims| into |shape|, aligned at their ends. */
Status infer_broadcast_into(Infer *in, Shape *shape, const Dim *dims, int rank);

/* These accept an absent or unranked operand. */
Status infer_expect_shape(Infer *in, int operand, const Shape *shape);
Status infer_expect_count(Infer *in, int operand, Dim count);
/* The operand can be broadcast to |dims| without changing them. */
Status infer_expect_stretch(Infer *in, int operand, const Dim *dims, int rank);

static inline bool infer_proves_equal(Infer *in, Dim a, Dim b)
{
    return dim_equal(in->dims, a, b) == TRUTH_YES;
}

static inline bool infer_proves_at_least(Infer *in, Dim dim, int64_t least)
{
    return dim_less_equal(in->dims, dim_constant(least), dim) == TRUTH_YES;
}

/* 1 where a <= b, else 0. */
Dim infer_indicator(Infer *in, Dim a, Dim b);
/* |b| is positive. */
Dim infer_ceil_div(Infer *in, Dim a, Dim b);

/* ---- Operands ---- */

/* NULL when absent. */
static inline const Meta *infer_input(const Infer *in, int operand)
{
    return operand < in->input_count ? in->inputs[operand] : NULL;
}

/* For an operand that must have this rank. An unranked one gets symbols for its dims. */
Status infer_ranked(Infer *in, int operand, int rank, const Dim **dims);

/* The number of elements of a ranked tensor. */
Dim infer_count(Infer *in, const Meta *meta);

/* Element |index| of an integer operand with constant dims; a symbol where nothing is known about it. */
Dim infer_element(Infer *in, int operand, int64_t index);

typedef struct DimList {
    Dim *items;
    int count;
} DimList;

/* The elements of a short integer operand; an absent one has none. False when even their number is unknown. */
bool infer_elements(Infer *in, int operand, DimList *list);
/* As infer_elements(), but false unless all are constant. |count| is then still their number, or else -1. */
bool infer_constants(Infer *in, int operand, IntList *list);

/* Bit i stands for axis i. */
typedef uint32_t AxisSet;

static inline bool axis_set_has(AxisSet set, int axis)
{
    return (set >> axis & 1U) != 0;
}

Status infer_axis(Infer *in, int64_t axis, int rank, int *index);
/* Allows repeats. */
Status infer_axis_set(Infer *in, IntList axes, int rank, AxisSet *set);
/* |count| distinct axes: those of |axes|, or the first ones when it is empty. */
Status infer_axis_list(Infer *in, IntList axes, int count, int rank, int indices[MAX_RANK]);

/* ---- Outputs ---- */

/* Past MAX_RANK they only count, and infer_set_shape() fails. */
void shape_push(Shape *shape, Dim dim);
void shape_append(Shape *shape, const Dim *dims, int count);
Shape shape_unknown(int rank);

#define SHAPE(...) (&(Shape){(int)COUNT_OF(((Dim[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR_SHAPE (&(Shape){0})

/* What DIM_UNKNOWN would become at |axis| of output 0, for a rule that has more to say about it. Stays DIM_UNKNOWN for
 * concrete tensors and for an absent output. */
Dim infer_output_symbol(Infer *in, int axis);

/* Requires the dims not to be negative. */
Status infer_set_shape(Infer *in, Meta *out, const Shape *shape);
/* For an output that the node may not have. */
Status infer_set_output(Infer *in, int output, DType dtype, const Shape *shape);
void infer_set_type(Infer *in, int output, DType dtype);
/* Gives |out| the shape of |like|, or its lack of one. */
Status infer_copy_shape(Meta *out, const Meta *like);

/* |ours|, unless op/disputes.h says that it is |disputed| and the tensors are not concrete. */
static inline Dim infer_unless_disputed(const Infer *in, bool disputed, Dim ours)
{
    return disputed && in->analysis ? DIM_UNKNOWN : ours;
}

/* Whether what is inferred must hold for all inputs, however empty or large. */
static inline bool infer_is_proof(const Infer *in)
{
    return in->analysis && !in->analysis->options.ordinary_sizes;
}

#endif
