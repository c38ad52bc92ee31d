/* Normalizations, as means and elementwise steps. */
#include "op/expansion.h"
#include "op/expansions/steps.h"

static Value *mean_over(Expander *e, Value *x, Value *axes)
{
    Op mean = {OP_REDUCE_MEAN, .reduce = {.keepdims = true}};
    return APPLY(e, mean, x, axes);
}

/* |first| and the axes after it. Older opsets need them constant, which they can be without the rank when negative. */
static Value *axes_from(Expander *e, Value *x, int64_t first)
{
    if (first < 0 && first >= -MAX_RANK) {
        int64_t axes[MAX_RANK];
        for (int i = 0; i < -first; i++)
            axes[i] = first + i;
        return literal_ints(e, axes, (int)-first);
    }
    Value *rank = APPLY(e, PLAIN(OP_SIZE), apply_shape(e, x));
    return APPLY(e, PLAIN(OP_RANGE), literal_number(e, DTYPE_I64, (double)first), rank,
                 literal_number(e, DTYPE_I64, 1));
}

/* The statistics are floats whatever x is, since squares overflow in half precision. */
static bool layer_norm(Expander *e)
{
    const NormParams *norm = &e->op->norm;
    Value *x = as_floats(e, e->inputs[LAYER_NORM_X]);
    Value *axes = axes_from(e, x, norm->axis);
    Value *mean = mean_over(e, x, axes);
    Value *centered = SUB(e, x, mean);
    Value *variance = mean_over(e, MUL(e, centered, centered), axes);
    Value *epsilon = literal_number(e, DTYPE_F32, norm->epsilon);
    Value *deviation = APPLY(e, PLAIN(OP_SQRT), ADD(e, variance, epsilon));
    Value *y = APPLY(e, PLAIN(OP_CAST_LIKE), DIV(e, centered, deviation), e->inputs[LAYER_NORM_X]);
    for (int i = LAYER_NORM_SCALE; i <= LAYER_NORM_BIAS; i++) {
        Value *weight = input_at(e, i);
        if (weight && norm->flat_weights)
            weight = APPLY(e, op_reshape(), weight, APPLY(e, op_shape(norm->axis, INT64_MAX), x));
        if (weight)
            y = APPLY(e, PLAIN(i == LAYER_NORM_SCALE ? OP_MUL : OP_ADD), y, weight);
    }
    set_output(e, LAYER_NORM_OUT, y);
    set_output(e, LAYER_NORM_OUT_MEAN, mean);
    set_output(e, LAYER_NORM_OUT_INVERSE_DEVIATION, APPLY(e, PLAIN(OP_RECIPROCAL), deviation));
    return true;
}

static bool mean_variance_norm(Expander *e)
{
    IntList listed = ints_attribute(e, "axes", (IntList){(const int64_t[]){0, 2, 3}, 3});
    Value *axes = literal_ints(e, listed.items, listed.count);
    Value *x = as_floats(e, e->inputs[0]);
    Value *centered = SUB(e, x, mean_over(e, x, axes));
    Value *deviation = APPLY(e, PLAIN(OP_SQRT), mean_over(e, MUL(e, centered, centered), axes));
    Value *divisor = ADD(e, deviation, literal_number(e, DTYPE_F32, float_attribute(e, "epsilon", 1e-9)));
    return give_result(e, APPLY(e, PLAIN(OP_CAST_LIKE), DIV(e, centered, divisor), e->inputs[0]));
}

const Expansion normalization_expansions[] = {
    {"MeanVarianceNormalization", mean_variance_norm},
    {.kind = OP_LAYER_NORM, .build = layer_norm},
    {0},
};
