#include <math.h>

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

const Expansion elementwise_expansions[] = {
    {"Square", square},
    {"Rsqrt", rsqrt},
    {.kind = OP_GELU, .build = gelu},
    {0},
};
