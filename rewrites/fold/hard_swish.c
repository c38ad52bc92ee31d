/* The gate of MobileNets, which exporters spell out as Clip(x + 3, 0, 6) / 6. */
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/scaling.h"

static const Op hard_sigmoid = {.kind = OP_HARD_SIGMOID, .activation = {.alpha = 1.0F / 6, .beta = 0.5F}};

static bool is_a_sixth(double number)
{
    return fabs(number * 6 - 1) <= 1e-6;
}

static bool is_number(const Value *value, double number)
{
    double own = 0;
    return constant_number(value, &own) && own == number;
}

/* x, if |value| is Clip(x + 3, 0, 6). */
static Value *clipped_input(const Value *value)
{
    const Node *clip = sole_producer_of_kind(value, OP_CLIP);
    if (!clip || !is_number(node_input(clip, CLIP_MIN), 0) || !is_number(node_input(clip, CLIP_MAX), 6))
        return NULL;
    const Node *sum = producer_of_kind(node_input(clip, 0), OP_ADD);
    for (int i = 0; sum && i < 2; i++)
        if (is_number(node_input(sum, i), 3))
            return node_input(sum, 1 - i);
    return NULL;
}

/* x, if |value| is the whole gate of x. */
static Value *gated_input(const Value *value)
{
    const Node *gate = sole_producer_of_kind(value, OP_HARD_SIGMOID);
    return gate && is_a_sixth(gate->op.activation.alpha) && gate->op.activation.beta == 0.5F ? node_input(gate, 0)
                                                                                             : NULL;
}

/* x, if |product| multiplies x by what |input_of| traces back to x. */
static Value *self_gated(const Node *product, Value *(*input_of)(const Value *))
{
    for (int i = 0; product && product->op.kind == OP_MUL && i < 2; i++)
        if (input_of(node_input(product, i)) == node_input(product, 1 - i))
            return node_input(product, 1 - i);
    return NULL;
}

static Value *draft_hard_swish(Rewriter *rw, Value *x)
{
    Value *y = draft(rw, &(Op){.kind = OP_HARD_SWISH}, OPERANDS(x));
    return y ? y : draft(rw, &(Op){.kind = OP_MUL}, OPERANDS(x, draft(rw, &hard_sigmoid, OPERANDS(x))));
}

static Outcome fuse_hard_swish(Rewriter *rw, Node *root)
{
    Value *y = NULL;
    Value *x = self_gated(root, gated_input);
    Scaling scaling;
    if (x) {
        y = draft(rw, &(Op){.kind = OP_HARD_SWISH}, OPERANDS(x));
    } else if (read_uniform_scaling(root, &scaling) && is_a_sixth(scaling_factor(&scaling, 0))) {
        x = self_gated(sole_producer(scaling.x), clipped_input);
        y = x ? draft_hard_swish(rw, x) : draft(rw, &hard_sigmoid, OPERANDS(clipped_input(scaling.x)));
    }
    return have_same_shape(rw, y, root->outputs[0]) ? replace_if_cheaper(rw, y) : OUTCOME_DECLINED;
}

const Rule rule_fuse_hard_swish = {
    .name = "fuse-hard-swish",
    .summary = "Turns a spelled-out HardSigmoid or HardSwish into that operator",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_MUL, OP_DIV},
    .apply = fuse_hard_swish,
};
