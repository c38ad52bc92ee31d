/* Elementwise and broadcasting operators, as expressions in formulas. */
#include <string.h>

#include "kernels/opencl/ops/ops.h"
#include "op/operands.h"

/* By the type of operand 0. Unsigned integers and bool share the expression of signed ones unless they have their
 * own. The alpha and beta of an activation are $1 and $2. Integers go through ulong to wrap. */
typedef struct Expressions {
    const char *floats, *integers, *unsigned_integers;
} Expressions;

#define ANY_TYPE(expression)   \
    {                          \
        expression, expression \
    }

static const Expressions expressions[OP_COUNT] = {
    [OP_ABS] = {"fabs($0)", "abs($0)"},
    [OP_NEG] = {"-$0", "0 - (ulong)$0"},
    [OP_SIGN] = ANY_TYPE("$0 > 0 ? 1 : $0 < 0 ? -1 : $0 == 0 ? 0 : $0"),
    [OP_FLOOR] = {"floor($0)", "$0"},
    [OP_CEIL] = {"ceil($0)", "$0"},
    [OP_ROUND] = {"rint($0)", "$0"},
    [OP_RECIPROCAL] = {"1 / $0"},
    [OP_SQRT] = {"sqrt($0)"},
    [OP_EXP] = {"exp($0)"},
    [OP_EXPM1] = {"expm1($0)"},
    [OP_LOG] = {"log($0)"},
    [OP_LOG1P] = {"log1p($0)"},
    [OP_ERF] = {"erf_$T($0)"},
    [OP_SIN] = {"sin($0)"},
    [OP_COS] = {"cos($0)"},
    [OP_TAN] = {"tan($0)"},
    [OP_ASIN] = {"asin($0)"},
    [OP_ACOS] = {"acos($0)"},
    [OP_ATAN] = {"atan($0)"},
    [OP_SINH] = {"sinh($0)"},
    [OP_COSH] = {"cosh($0)"},
    [OP_TANH] = {"tanh_$T($0)"},
    [OP_ASINH] = {"asinh($0)"},
    [OP_ACOSH] = {"acosh($0)"},
    [OP_ATANH] = {"atanh($0)"},
    [OP_RELU] = ANY_TYPE("$0 < 0 ? 0 : $0"),
    [OP_SIGMOID] = {"1 / (1 + exp(-$0))"},
    [OP_SOFTPLUS] = {"softplus_$T($0)"},
    [OP_SOFTSIGN] = {"$0 / (1 + fabs($0))"},
    [OP_MISH] = {"$0 * tanh_$T(softplus_$T($0))"},
    [OP_GELU] = {"0.5f * $0 * (1 + erf_$T($0 * ($T)0.70710678118654752))"},
    [OP_GELU_TANH] = {"0.5f * $0 * (1 + tanh_$T(($T)0.79788456080286536 * ($0 + ($T)0.044715 * $0 * $0 * $0)))"},
    [OP_HARD_SWISH] = {"$0 * unit_clamp_$T($0 * (1 / ($T)6) + 0.5f)"},
    [OP_HARD_SIGMOID] = {"unit_clamp_$T($1 * $0 + $2)"},
    [OP_LEAKY_RELU] = {"$0 < 0 ? $1 * $0 : $0"},
    [OP_THRESHOLDED_RELU] = {"$0 > $1 ? $0 : 0"},
    [OP_ELU] = {"$0 < 0 ? $1 * expm1($0) : $0"},
    [OP_CELU] = {"$0 < 0 ? $1 * expm1($0 / $1) : $0"},
    [OP_SELU] = {"$2 * ($0 > 0 ? $0 : $1 * expm1($0))"},
    [OP_SHRINK] = {"$0 < -$1 ? $0 + $2 : $0 > $1 ? $0 - $2 : 0"},
    [OP_SWISH] = {"$0 / (1 + exp(-$1 * $0))"},
    [OP_NOT] = {NULL, "!$0"},
    [OP_BITWISE_NOT] = {NULL, "~$0"},
    [OP_IS_NAN] = {"$0 != $0", "0"},

    [OP_ADD] = {"$0 + $1", "(ulong)$0 + (ulong)$1"},
    [OP_SUB] = {"$0 - $1", "(ulong)$0 - (ulong)$1"},
    [OP_MUL] = {"$0 * $1", "(ulong)$0 * (ulong)$1"},
    [OP_DIV] = {"$0 / $1", "divide_signed(FAULT, $0, $1)", "divide_unsigned(FAULT, $0, $1)"},
    [OP_FLOOR_DIV] = {"divide_floor_$T($0, $1)", "divide_floor(FAULT, $0, $1)", "divide_unsigned(FAULT, $0, $1)"},
    [OP_MOD] = {"modulo_$T($0, $1)", "$0 - (ulong)divide_floor(FAULT, $0, $1) * $1",
                "$0 - divide_unsigned(FAULT, $0, $1) * $1"},
    [OP_FMOD] = {"fmod($0, $1)", "$0 - (ulong)divide_signed(FAULT, $0, $1) * $1",
                 "$0 - divide_unsigned(FAULT, $0, $1) * $1"},
    [OP_POW] = {"power_$T($0, $1)", "power_integer($0, $1)"},
    [OP_PRELU] = {"$0 < 0 ? $0 * $1 : $0", "$0 < 0 ? (ulong)$0 * (ulong)$1 : $0"},
    [OP_MIN] = ANY_TYPE("MINIMUM($0, $1)"),
    [OP_MAX] = ANY_TYPE("MAXIMUM($0, $1)"),
    [OP_SUM] = {"$0 + $1", "(ulong)$0 + (ulong)$1"},
    [OP_MEAN] = {"$0 + $1"}, /* queue_variadic() divides */
    [OP_AND] = ANY_TYPE("$0 && $1"),
    [OP_OR] = ANY_TYPE("$0 || $1"),
    [OP_XOR] = ANY_TYPE("!$0 != !$1"),
    [OP_BITWISE_AND] = {NULL, "$0 & $1"},
    [OP_BITWISE_OR] = {NULL, "$0 | $1"},
    [OP_BITWISE_XOR] = {NULL, "$0 ^ $1"},
    [OP_SHIFT_LEFT] = {NULL, "(ulong)$1 < 64 ? (ulong)$0 << $1 : 0"},
    [OP_SHIFT_RIGHT] = {NULL, "(long)$0 >> min((ulong)$1, 63UL)", "$1 < 64 ? (ulong)$0 >> $1 : 0"},
    [OP_EQUAL] = ANY_TYPE("$0 == $1"),
    [OP_NOT_EQUAL] = ANY_TYPE("$0 != $1"),
    [OP_LESS] = ANY_TYPE("$0 < $1"),
    [OP_LESS_OR_EQUAL] = ANY_TYPE("$0 <= $1"),
    [OP_GREATER] = ANY_TYPE("$0 > $1"),
    [OP_GREATER_OR_EQUAL] = ANY_TYPE("$0 >= $1"),
    [OP_WHERE] = ANY_TYPE("$0 ? $1 : $2"),
};

static const char *expression_for(OpKind kind, DType dtype)
{
    const Expressions *row = &expressions[kind];
    if (dtype_is_float(dtype))
        return row->floats;
    if (row->unsigned_integers && (dtype_is_unsigned(dtype) || dtype == DTYPE_BOOL))
        return row->unsigned_integers;
    return dtype_is_computable(dtype) ? row->integers : NULL;
}

static Term apply_cast(Formula *formula, DType dtype, Term x)
{
    job_require(formula->job, dtype_is_computable(dtype) && dtype_is_computable(x.dtype), "this element type");
    if (!dtype_is_float(x.dtype) || !dtype_is_integer(dtype))
        return COMPUTE(formula, dtype, "$0", x);
    return COMPUTE(formula, dtype,
                   dtype == DTYPE_U64 ? "$0 > 0 && $0 < 0x1p64f ? (ulong)$0 : integer_part($0)" : "integer_part($0)",
                   x);
}

/* An absent bound is the end of the type's range, so it makes an infinity finite. */
static Term apply_bound(Formula *formula, Term x, Term bound, bool is_upper)
{
    if (!bound.id && !dtype_is_float(x.dtype))
        return x;
    if (!bound.id)
        bound = formula_float(formula, x.dtype, (is_upper ? 1 : -1) * dtype_largest_finite(x.dtype));
    return COMPUTE(formula, x.dtype, is_upper ? "MINIMUM($1, $0)" : "MAXIMUM($1, $0)", x, bound);
}

static Term apply_scale(Formula *formula, const ScaleParams *scale, Term x)
{
    Term factor = formula_float(formula, x.dtype, scale->factor);
    Term bias = formula_float(formula, x.dtype, scale->bias);
    if (dtype_is_float(x.dtype))
        return COMPUTE(formula, x.dtype, scale->bias_first ? "($0 + $2) * $1" : "$0 * $1 + $2", x, factor, bias);
    return COMPUTE(formula, x.dtype, scale->bias_first ? "((ulong)$0 + $2) * $1" : "(ulong)$0 * $1 + $2", x, factor,
                   bias);
}

static Term apply_is_inf(Formula *formula, const IsInfParams *params, Term x)
{
    Term negative = formula_int(formula, DTYPE_I32, params->detect_negative);
    Term positive = formula_int(formula, DTYPE_I32, params->detect_positive);
    return COMPUTE(formula, DTYPE_BOOL, "($1 && $0 == -INFINITY) || ($2 && $0 == INFINITY)", x, negative, positive);
}

static Term apply_expression(Formula *formula, const Op *op, DType dtype, const Term *operands)
{
    const char *expression = expression_for(op->kind, operands[0].dtype);
    job_require(formula->job, expression != NULL, "this operator on this element type");
    if (!expression)
        return operands[0];
    if (!op_has_trait(op->kind, OP_ELEMENTWISE))
        return formula_compute(formula, dtype, expression, operands);
    Term alpha = strstr(expression, "$1") ? formula_float(formula, dtype, op->activation.alpha) : (Term){0};
    Term beta = strstr(expression, "$2") ? formula_float(formula, dtype, op->activation.beta) : (Term){0};
    return COMPUTE(formula, dtype, expression, operands[0], alpha, beta);
}

Term apply_operator(Formula *formula, const Op *op, DType dtype, const Term *operands)
{
    Term x = operands[0];
    switch (op->kind) {
    case OP_CAST:
    case OP_CAST_LIKE:
        return apply_cast(formula, dtype, x);
    case OP_CLIP:
        return apply_bound(formula, apply_bound(formula, x, operands[CLIP_MIN], false), operands[CLIP_MAX], true);
    case OP_SCALE:
        return apply_scale(formula, &op->scale, x);
    case OP_IS_INF:
        return apply_is_inf(formula, &op->is_inf, x);
    case OP_BITWISE_NOT:
        return dtype == DTYPE_BOOL ? COMPUTE(formula, dtype, "!$0", x) : apply_expression(formula, op, dtype, operands);
    case OP_POW:
        if (dtype_is_float(dtype) || !dtype_is_float(operands[POW_EXPONENT].dtype))
            return apply_expression(formula, op, dtype, operands);
        return apply_cast(formula, dtype,
                          COMPUTE(formula, DTYPE_F64, "power_double($0, $1)", x, operands[POW_EXPONENT]));
    default:
        return apply_expression(formula, op, dtype, operands);
    }
}

static Term fused_operand(Formula *formula, const Fusion *fusion, FusedOperand operand, const Term *results)
{
    if (operand.origin == FUSED_EXTRA)
        return formula_read(formula, view_of(&fusion->extras[operand.index]));
    return operand.origin == FUSED_RESULT ? results[operand.index] : (Term){0};
}

Term apply_fusion(Formula *formula, Term result)
{
    const Fusion *fusion = formula->job->call->fusion;
    if (!fusion)
        return result;
    formula->job->applied_fusion = true;
    Term results[MAX_FUSED_STEPS + 1] = {result};
    for (int i = 0; i < fusion->step_count; i++) {
        const FusedStep *step = &fusion->steps[i];
        Term operands[MAX_STEP_OPERANDS];
        for (int k = 0; k < MAX_STEP_OPERANDS; k++)
            operands[k] = fused_operand(formula, fusion, step->operands[k], results);
        bool is_binary = operands[1].id && !operands[2].id;
        bool is_variadic = op_operand_arity(step->op->kind).most == VARIADIC;
        job_require(formula->job, !is_variadic || (is_binary && step->op->kind != OP_MEAN), "this fusion");
        results[i + 1] = apply_operator(formula, step->op, step->dtype, operands);
    }
    return results[fusion->step_count];
}

/* Operand |index|, lined up to broadcast to the output. */
static View aligned_input(const Job *job, int index)
{
    View input = job_input(job, index);
    int rank = job->call->outputs[0].rank;
    if (!view_is_present(input) || input.tensor.rank == rank)
        return input;
    if (op_has_trait(job->op->kind, OP_BROADCASTING) && job->op->broadcast.anchored)
        return view_anchor(input, axis_index(job->op->broadcast.axis, rank), rank);
    return input.tensor.rank > rank ? view_as_scalar(input) : input; /* a bound of Clip may have any rank */
}

void queue_elementwise(Job *job)
{
    View y = job_output(job, 0);
    bool moves_bits = job->op->kind == OP_WHERE && !job->call->fusion;
    int count = job->op->kind == OP_CAST_LIKE ? 1 : MAX_STEP_OPERANDS;
    Formula *formula = formula_begin(job, &y.tensor);
    Term operands[MAX_STEP_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        operands[i] = formula_read(formula, moves_bits ? view_as_bits(aligned_input(job, i)) : aligned_input(job, i));
    if (moves_bits)
        y = view_as_bits(y);
    formula_write(formula, apply_fusion(formula, apply_operator(formula, job->op, y.tensor.dtype, operands)), y);
}

/* Two operands at a time, so that any number of them needs the same few programs. */
void queue_variadic(Job *job)
{
    View y = job_output(job, 0);
    int count = job->call->input_count;
    Formula *formula = formula_begin(job, &y.tensor);
    Term total = formula_read(formula, aligned_input(job, 0));
    for (int i = 1; i < count; i++) {
        if (i > 1) {
            View so_far = formula_evaluate(formula, total);
            formula = formula_begin(job, &y.tensor);
            total = formula_read(formula, so_far);
        }
        Term operands[MAX_STEP_OPERANDS] = {total, formula_read(formula, aligned_input(job, i))};
        total = apply_operator(formula, job->op, working_type(y.tensor.dtype), operands);
    }
    if (job->op->kind == OP_MEAN)
        total = COMPUTE(formula, y.tensor.dtype, "$0 / $1", total, formula_int(formula, DTYPE_I32, count));
    formula_write(formula, apply_fusion(formula, total), y);
}
