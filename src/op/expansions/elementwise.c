/* Elementwise operators, and gates made of them. */
#include <math.h>
#include <string.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

static bool square(Expander *e)
{
    return give_result(e, MUL(e, e->inputs[0], e->inputs[0]));
}

static bool rsqrt(Expander *e)
{
    return give_result(e, APPLY(e, PLAIN(OP_RECIPROCAL), APPLY(e, PLAIN(OP_SQRT), e->inputs[0])));
}

/* x is halved first, so that no step is larger than the result. */
static bool gelu(Expander *e)
{
    Value *x = e->inputs[0];
    Value *curve = APPLY(e, PLAIN(OP_ERF), DIV(e, x, number_like(e, M_SQRT2, x)));
    Value *gate = ADD(e, curve, number_like(e, 1, x));
    return give_result(e, MUL(e, times_number(e, x, 0.5), gate));
}

/* tanh(x / 2) is (exp(x) - 1) / (exp(x) + 1), and keeps its digits near 0. */
static bool exp_minus_one(Expander *e)
{
    Value *x = e->inputs[0];
    Value *ratio = APPLY(e, PLAIN(OP_TANH), MUL(e, x, number_like(e, 0.5, x)));
    Value *sum = ADD(e, APPLY(e, PLAIN(OP_EXP), x), number_like(e, 1, x));
    return give_result(e, MUL(e, ratio, sum));
}

/* The logarithm of the rounded sum, corrected by how much of x went into that. */
static bool log_of_one_plus(Expander *e)
{
    Value *x = e->inputs[0];
    Value *one = number_like(e, 1, x);
    Value *sum = ADD(e, x, one);
    Value *added = SUB(e, sum, one);
    Value *correction = WHERE(e, APPLY(e, PLAIN(OP_EQUAL), added, x), one, DIV(e, x, added));
    Value *y = MUL(e, APPLY(e, PLAIN(OP_LOG), sum), correction);
    return give_result(e, WHERE(e, APPLY(e, PLAIN(OP_EQUAL), sum, one), x, y));
}

static bool gate_with(Expander *e, Op activation)
{
    return give_result(e, MUL(e, APPLY(e, activation, e->inputs[0]), e->inputs[1]));
}

static bool swish_gate(Expander *e)
{
    return gate_with(e, (Op){OP_SWISH, .activation.alpha = (float)float_attribute(e, "alpha", 1)});
}

static bool gelu_gate(Expander *e)
{
    const char *approximation = text_attribute(e, "approximate", "none");
    if (strcmp(approximation, "tanh") == 0)
        return gate_with(e, PLAIN(OP_GELU_TANH));
    return strcmp(approximation, "none") == 0 && gate_with(e, PLAIN(OP_GELU));
}

static bool bernoulli(Expander *e)
{
    Value *odds = e->inputs[0];
    int64_t dtype = int_attribute(e, "dtype", DTYPE_UNKNOWN);
    double seed = float_attribute(e, "seed", NAN);
    if (dtype < DTYPE_UNKNOWN || dtype >= DTYPE_COUNT)
        return false;
    Op uniform = {OP_RANDOM_LIKE, .random = {.second = 1, .dtype = DTYPE_F32, .has_seed = !isnan(seed)}};
    uniform.random.seed = isnan(seed) ? 0 : (float)seed;
    Value *hits = LESS(e, APPLY(e, uniform, odds), as_floats(e, odds));
    return give_result(e, dtype ? APPLY(e, op_cast((DType)dtype), hits) : APPLY(e, PLAIN(OP_CAST_LIKE), hits, odds));
}

const Expansion elementwise_expansions[] = {
    {"SwiGLU", swish_gate},
    {"GeGLU", gelu_gate},
    {"Bernoulli", bernoulli},
    {.kind = OP_EXPM1, .build = exp_minus_one},
    {.kind = OP_LOG1P, .build = log_of_one_plus},
    {"Square", square},
    {"Rsqrt", rsqrt},
    {.kind = OP_GELU, .build = gelu},
    {0},
};
