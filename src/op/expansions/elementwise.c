#include <math.h>
#include <string.h>

#include "op/expansion.h"

static bool square(Expander *e)
{
    set_output(e, 0, APPLY(e, PLAIN(OP_MUL), e->inputs[0], e->inputs[0]));
    return true;
}

static bool rsqrt(Expander *e)
{
    set_output(e, 0, APPLY(e, PLAIN(OP_RECIPROCAL), APPLY(e, PLAIN(OP_SQRT), e->inputs[0])));
    return true;
}

static bool gelu(Expander *e)
{
    Value *x = e->inputs[0];
    Value *curve = APPLY(e, PLAIN(OP_ERF), APPLY(e, PLAIN(OP_DIV), x, number_like(e, M_SQRT2, x)));
    Value *gated = APPLY(e, PLAIN(OP_MUL), x, APPLY(e, PLAIN(OP_ADD), curve, number_like(e, 1, x)));
    set_output(e, 0, APPLY(e, PLAIN(OP_MUL), gated, number_like(e, 0.5, x)));
    return true;
}

/* tanh(x / 2) is (exp(x) - 1) / (exp(x) + 1), and keeps its digits near 0. */
static bool exp_minus_one(Expander *e)
{
    Value *x = e->inputs[0];
    Value *ratio = APPLY(e, PLAIN(OP_TANH), APPLY(e, PLAIN(OP_MUL), x, number_like(e, 0.5, x)));
    Value *sum = APPLY(e, PLAIN(OP_ADD), APPLY(e, PLAIN(OP_EXP), x), number_like(e, 1, x));
    set_output(e, 0, APPLY(e, PLAIN(OP_MUL), ratio, sum));
    return true;
}

/* The logarithm of the rounded sum, corrected by how much of x went into that. */
static bool log_of_one_plus(Expander *e)
{
    Value *x = e->inputs[0];
    Value *one = number_like(e, 1, x);
    Value *sum = APPLY(e, PLAIN(OP_ADD), x, one);
    Value *added = APPLY(e, PLAIN(OP_SUB), sum, one);
    Value *correction =
        APPLY(e, PLAIN(OP_WHERE), APPLY(e, PLAIN(OP_EQUAL), added, x), one, APPLY(e, PLAIN(OP_DIV), x, added));
    Value *y = APPLY(e, PLAIN(OP_MUL), APPLY(e, PLAIN(OP_LOG), sum), correction);
    set_output(e, 0, APPLY(e, PLAIN(OP_WHERE), APPLY(e, PLAIN(OP_EQUAL), sum, one), x, y));
    return true;
}

static bool gate_with(Expander *e, Op activation)
{
    set_output(e, 0, APPLY(e, PLAIN(OP_MUL), APPLY(e, activation, e->inputs[0]), e->inputs[1]));
    return true;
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
    Value *hits = APPLY(e, PLAIN(OP_LESS), APPLY(e, uniform, odds), APPLY(e, op_cast(DTYPE_F32), odds));
    set_output(e, 0, dtype ? APPLY(e, op_cast((DType)dtype), hits) : APPLY(e, PLAIN(OP_CAST_LIKE), hits, odds));
    return true;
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
