/* Elementwise operators with one operand. */
#include <math.h>

#include "kernels/cpu/general.h"

/* NaN stays NaN. */
static double clamp_to_unit(double x)
{
    return x < 0 ? 0 : (x > 1 ? 1 : x);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double softplus(double x)
{
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double gelu_tanh(double x)
{
    return x * sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

// clang-format off
#define REAL_FUNCTIONS(X) \
    X(ABS, fabs(x)) \
    X(NEG, -x) \
    X(SIGN, isnan(x) ? x : (x > 0) - (x < 0)) \
    X(FLOOR, floor(x)) \
    X(CEIL, ceil(x)) \
    X(ROUND, rint(x)) \
    X(RECIPROCAL, 1 / x) \
    X(SQRT, sqrt(x)) \
    X(EXP, exp(x)) \
    X(EXPM1, expm1(x)) \
    X(LOG, log(x)) \
    X(LOG1P, log1p(x)) \
    X(ERF, erf(x)) \
    X(SIN, sin(x)) \
    X(COS, cos(x)) \
    X(TAN, tan(x)) \
    X(ASIN, asin(x)) \
    X(ACOS, acos(x)) \
    X(ATAN, atan(x)) \
    X(SINH, sinh(x)) \
    X(COSH, cosh(x)) \
    X(TANH, tanh(x)) \
    X(ASINH, asinh(x)) \
    X(ACOSH, acosh(x)) \
    X(ATANH, atanh(x)) \
    X(RELU, x < 0 ? 0 : x) \
    X(SIGMOID, sigmoid(x)) \
    X(SOFTPLUS, softplus(x)) \
    X(SOFTSIGN, x / (1 + fabs(x))) \
    X(MISH, x * tanh(softplus(x))) \
    X(GELU, x * 0.5 * erfc(-x * M_SQRT1_2)) \
    X(GELU_TANH, gelu_tanh(x)) \
    X(HARD_SWISH, x * clamp_to_unit(x / 6 + 0.5)) \
    X(HARD_SIGMOID, clamp_to_unit(op->activation.alpha * x + op->activation.beta)) \
    X(LEAKY_RELU, x < 0 ? op->activation.alpha * x : x) \
    X(THRESHOLDED_RELU, x > op->activation.alpha ? x : 0) \
    X(ELU, x < 0 ? op->activation.alpha * expm1(x) : x) \
    X(CELU, x < 0 ? op->activation.alpha * expm1(x / op->activation.alpha) : x) \
    X(SELU, op->activation.beta * (x > 0 ? x : op->activation.alpha * expm1(x))) \
    X(SHRINK, x < -op->activation.alpha ? x + op->activation.beta \
                                        : (x > op->activation.alpha ? x - op->activation.beta : 0)) \
    X(SWISH, x * sigmoid(op->activation.alpha * x)) \
    X(IS_NAN, isnan(x) != 0) \
    X(IS_INF, isinf(x) && (x > 0 ? op->is_inf.detect_positive : op->is_inf.detect_negative))

/* On the bits of an integer. Other functions of integers are those of reals, truncated. */
#define INTEGER_FUNCTIONS(X) \
    X(ABS, negative ? -x : x) \
    X(NEG, -x) \
    X(SIGN, negative ? UINT64_MAX : x != 0) \
    X(FLOOR, x) \
    X(CEIL, x) \
    X(ROUND, x) \
    X(RELU, negative ? 0 : x) \
    X(NOT, !x) \
    X(BITWISE_NOT, ~x)

#define DEFINE_REAL(kind, expression) \
    static void real_##kind(const Op *op, double *values, int64_t count) \
    { \
        (void)op; \
        for (int64_t i = 0; i < count; i++) { \
            double x = values[i]; \
            values[i] = (expression); \
        } \
    }

#define DEFINE_INTEGER(kind, expression) \
    static void integer_##kind(const void *context, Block *block, int64_t count) \
    { \
        bool is_signed = *(const Lane *)context == LANE_INTEGER; \
        for (int64_t i = 0; i < count; i++) { \
            uint64_t x = block->naturals[i]; \
            bool negative = is_signed && block->integers[i] < 0; \
            (void)negative; \
            block->naturals[i] = (expression); \
        } \
    }

#define LIST_REAL(kind, expression) [OP_##kind] = real_##kind,
#define LIST_INTEGER(kind, expression) [OP_##kind] = integer_##kind,
// clang-format on

REAL_FUNCTIONS(DEFINE_REAL)
INTEGER_FUNCTIONS(DEFINE_INTEGER)

typedef void RealFunction(const Op *op, double *values, int64_t count);

static RealFunction *const real_functions[OP_COUNT] = {REAL_FUNCTIONS(LIST_REAL)};
static BlockFunction *const integer_functions[OP_COUNT] = {INTEGER_FUNCTIONS(LIST_INTEGER)};

void apply_unary(const Op *op, double *values, int64_t count)
{
    real_functions[op->kind](op, values, count);
}

static void apply_to_block(const void *op, Block *block, int64_t count)
{
    apply_unary(op, block->reals, count);
}

Status run_unary(const KernelCall *call)
{
    OpKind kind = call->op->kind;
    Lane lane = lane_of(call->inputs[0].dtype);
    BlockMap map = {NULL, call->inputs, 1, call->outputs, LANE_REAL, apply_to_block, call->op};
    if (lane != LANE_REAL && integer_functions[kind])
        map = (BlockMap){NULL, call->inputs, 1, call->outputs, lane, integer_functions[kind], &lane};
    else if (!real_functions[kind])
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s elements", dtype_name(call->inputs[0].dtype));
    map_blocks(call, map);
    return STATUS_OK;
}
