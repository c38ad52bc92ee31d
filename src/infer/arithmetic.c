/* The contents of small integer tensors, through the operators that compute. Bools are 0 and 1, and a comparison that
 * cannot be decided is an expression with those values. */
#include <math.h>

#include "infer/state.h"
#include "op/geometry.h"

Dim fit_element(Infer *in, Dim value, DType dtype)
{
    if (dim_is_unknown(value))
        return value;
    Bounds range = dim_bounds(in->dims, value);
    bool bounded = dim_is_constant(value) || (range.low != INT64_MIN && range.high != INT64_MAX);
    bool fits = bounded && range.low >= dtype_lowest(dtype) && range.high <= dtype_highest(dtype);
    return fits || (dtype == DTYPE_I64 && !infer_is_proof(in) && dim_is_moderate(value)) ? value : DIM_UNKNOWN;
}

static Dim negate_truth(Infer *in, Dim truth)
{
    return dim_sub(in->dims, DIM_ONE, truth);
}

static Dim absolute(Infer *in, Dim a)
{
    return dim_max(in->dims, a, dim_sub(in->dims, DIM_ZERO, a));
}

static Dim differs(Infer *in, Dim a, Dim b)
{
    Truth equal = dim_equal(in->dims, a, b);
    if (equal != TRUTH_UNKNOWN)
        return dim_constant(equal == TRUTH_NO);
    return infer_indicator(in, DIM_ONE, absolute(in, dim_sub(in->dims, a, b)));
}

static Dim divide(Infer *in, OpKind kind, Dim a, Dim b)
{
    if (dim_is(b, 0))
        return DIM_UNKNOWN;
    infer_recommend(in, REQUIRE_LESS_EQUAL, DIM_ONE, absolute(in, b));
    if (kind == OP_FLOOR_DIV)
        return dim_floor_div(in->dims, a, b);
    if (kind == OP_MOD)
        return dim_floor_mod(in->dims, a, b);
    Dim quotient = dim_trunc_div(in->dims, a, b);
    return kind == OP_DIV ? quotient : dim_sub(in->dims, a, dim_mul(in->dims, quotient, b));
}

static Dim if_exact_in_double(Dim dim)
{
    return dim.offset > -EXACT_IN_DOUBLE && dim.offset < EXACT_IN_DOUBLE ? dim : DIM_UNKNOWN;
}

static Dim power(Infer *in, Dim base, Dim exponent)
{
    if (dim_is(exponent, 1))
        return if_exact_in_double(base);
    return dim_is(exponent, 2) ? if_exact_in_double(dim_mul(in->dims, base, base)) : DIM_UNKNOWN;
}

static Dim combine_truths(Infer *in, OpKind kind, Dim a, Dim b)
{
    a = differs(in, a, DIM_ZERO);
    b = differs(in, b, DIM_ZERO);
    if (kind == OP_XOR)
        return differs(in, a, b);
    return kind == OP_AND ? dim_min(in->dims, a, b) : dim_max(in->dims, a, b);
}

static Dim combine(Infer *in, OpKind kind, Dim a, Dim b)
{
    if (dim_is_unknown(a) || dim_is_unknown(b))
        return DIM_UNKNOWN;
    switch (kind) {
    case OP_ADD:
    case OP_SUM:
    case OP_REDUCE_SUM:
        return dim_add(in->dims, a, b);
    case OP_SUB:
        return dim_sub(in->dims, a, b);
    case OP_MUL:
    case OP_REDUCE_PROD:
        return dim_mul(in->dims, a, b);
    case OP_DIV:
    case OP_FLOOR_DIV:
    case OP_MOD:
    case OP_FMOD:
        return divide(in, kind, a, b);
    case OP_POW:
        return power(in, a, b);
    case OP_MIN:
    case OP_REDUCE_MIN:
        return dim_min(in->dims, a, b);
    case OP_MAX:
    case OP_REDUCE_MAX:
        return dim_max(in->dims, a, b);
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return combine_truths(in, kind, a, b);
    case OP_EQUAL:
        return negate_truth(in, differs(in, a, b));
    case OP_NOT_EQUAL:
        return differs(in, a, b);
    case OP_LESS:
        return negate_truth(in, infer_indicator(in, b, a));
    case OP_LESS_OR_EQUAL:
        return infer_indicator(in, a, b);
    case OP_GREATER:
        return negate_truth(in, infer_indicator(in, a, b));
    case OP_GREATER_OR_EQUAL:
        return infer_indicator(in, b, a);
    default:
        return DIM_UNKNOWN;
    }
}

static Dim scale(Infer *in, const ScaleParams *params, Dim a)
{
    if (params->factor != floor(params->factor) || params->bias != floor(params->bias) ||
        fabs(params->factor) > INT32_MAX || fabs(params->bias) > INT32_MAX)
        return DIM_UNKNOWN;
    Dim factor = dim_constant((int64_t)params->factor);
    Dim bias = dim_constant((int64_t)params->bias);
    return params->bias_first ? dim_mul(in->dims, dim_add(in->dims, a, bias), factor)
                              : dim_add(in->dims, dim_mul(in->dims, a, factor), bias);
}

static Dim clip(Infer *in, Dim a)
{
    if (infer_input(in, CLIP_MIN))
        a = dim_max(in->dims, a, in->inputs[CLIP_MIN]->contents[0]);
    return infer_input(in, CLIP_MAX) ? dim_min(in->dims, a, in->inputs[CLIP_MAX]->contents[0]) : a;
}

static Dim map_element(Infer *in, const Op *op, Dim a)
{
    switch (op->kind) {
    case OP_CAST:
    case OP_CAST_LIKE:
        return in->outputs->dtype == DTYPE_BOOL ? differs(in, a, DIM_ZERO) : a;
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
        return a;
    case OP_NEG:
        return dim_sub(in->dims, DIM_ZERO, a);
    case OP_ABS:
        return absolute(in, a);
    case OP_SIGN:
        return dim_max(in->dims, dim_min(in->dims, a, DIM_ONE), dim_constant(-1));
    case OP_RELU:
        return dim_max(in->dims, a, DIM_ZERO);
    case OP_NOT:
        return negate_truth(in, differs(in, a, DIM_ZERO));
    case OP_SCALE:
        return scale(in, &op->scale, a);
    case OP_CLIP:
        return clip(in, a);
    default:
        return DIM_UNKNOWN;
    }
}

static Dim choose(Infer *in, Dim condition, Dim a, Dim b)
{
    if (dim_is_constant(condition))
        return condition.offset ? a : b;
    return dim_add(in->dims, b, dim_mul(in->dims, condition, dim_sub(in->dims, a, b)));
}

/* Element |index| of the output, as |operand| has it after broadcasting. */
static Dim broadcast_element(Infer *in, const Op *op, int operand, int64_t index)
{
    Tensor source = meta_as_tensor(in->inputs[operand]);
    Tensor output = meta_as_tensor(in->outputs);
    Walk walk = broadcast_walk(&op->broadcast, &source, 1, &output);
    int64_t offsets[WALK_OPERANDS];
    walk_offsets(&walk, index, offsets);
    return in->inputs[operand]->contents[offsets[0]];
}

static Dim compute_element(Infer *in, const Op *op, int64_t index)
{
    if (!op_has_trait(op->kind, OP_BROADCASTING))
        return map_element(in, op, in->inputs[0]->contents[index]);
    Dim result = broadcast_element(in, op, 0, index);
    if (op->kind == OP_WHERE)
        return choose(in, result, broadcast_element(in, op, WHERE_TRUE, index),
                      broadcast_element(in, op, WHERE_FALSE, index));
    for (int i = 1; i < in->input_count && in->inputs[i]; i++)
        result = combine(in, op->kind, result, broadcast_element(in, op, i, index));
    return result;
}

/* Whether the result is one of the operands' elements, or a bool, and so cannot wrap around. */
static bool cannot_overflow(const Infer *in, const Op *op)
{
    if (op->kind == OP_CAST || op->kind == OP_CAST_LIKE)
        return dtype_lowest(in->outputs->dtype) <= dtype_lowest(in->inputs[0]->dtype) &&
               dtype_highest(in->outputs->dtype) >= dtype_highest(in->inputs[0]->dtype);
    return op_has_trait(op->kind, OP_PREDICATE) || op->kind == OP_WHERE || op->kind == OP_MIN || op->kind == OP_MAX;
}

void compute_elementwise(Infer *in, const Op *op, Dim *contents)
{
    int read = op->kind == OP_CAST_LIKE ? 1 : in->input_count;
    for (int i = 0; i < read; i++)
        if (in->inputs[i] && (!in->inputs[i]->contents || meta_constant_count(in->inputs[i]) == 0))
            return;
    for (int64_t i = 0; i < meta_constant_count(in->outputs); i++) {
        contents[i] = compute_element(in, op, i);
        if (!cannot_overflow(in, op))
            contents[i] = fit_element(in, contents[i], in->outputs->dtype);
    }
}

void compute_reduction(Infer *in, const Op *op, Dim *contents)
{
    const Dim *x = in->inputs[REDUCE_X]->contents;
    bool sums = op->kind == OP_REDUCE_SUM;
    bool multiplies = op->kind == OP_REDUCE_PROD;
    bool selects = op->kind == OP_REDUCE_MIN || op->kind == OP_REDUCE_MAX;
    const Tensor *operands = x && (sums || multiplies || selects) ? infer_concrete_operands(in, op) : NULL;
    if (!operands)
        return;
    Reduction walks = reduction_geometry(operands, reduced_axes(op, operands, in->input_count));
    for (int64_t i = 0; i < walk_count(&walks.kept); i++) {
        int64_t kept[WALK_OPERANDS], reduced[WALK_OPERANDS];
        Dim result = selects ? DIM_UNKNOWN : dim_constant(multiplies);
        walk_offsets(&walks.kept, i, kept);
        for (int64_t j = 0; j < walk_count(&walks.reduced); j++) {
            walk_offsets(&walks.reduced, j, reduced);
            Dim element = x[kept[0] + reduced[0]];
            if (j == 0)
                result = selects ? element : if_exact_in_double(element);
            else if (selects)
                result = combine(in, op->kind, result, element);
            else
                result = if_exact_in_double(combine(in, op->kind, result, if_exact_in_double(element)));
        }
        contents[i] = fit_element(in, result, in->outputs->dtype);
    }
}
