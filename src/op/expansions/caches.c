/* Operators that carry the state of a sequence from one run to the next. */
#include <string.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

/* |vector|, shaped to broadcast along |axis| of |like|, which is not -1. */
static Value *along_axis(Expander *e, Value *vector, Value *like, int64_t axis)
{
    Value *units = ones_of_shape(e, apply_shape(e, APPLY(e, op_shape(axis + 1, INT64_MAX), like)));
    return APPLY(e, PLAIN(OP_RESHAPE), vector, CONCAT(e, 0, INT_VECTOR(e, -1), units));
}

static bool tensor_scatter(Expander *e)
{
    enum {
        CACHE,
        UPDATE,
        STARTS
    };
    int64_t axis = int_attribute(e, "axis", -2);
    const char *mode = text_attribute(e, "mode", "linear");
    bool wraps = strcmp(mode, "circular") == 0;
    if (axis == 0 || axis < -MAX_RANK || axis > MAX_RANK || (!wraps && strcmp(mode, "linear") != 0))
        return false;
    Value *update = e->inputs[UPDATE];
    Value *positions = count_below_scalar(e, scalar_dim(e, update, axis));
    if (axis != -1)
        positions = along_axis(e, positions, update, axis);
    if (input_at(e, STARTS))
        positions = ADD(e, positions, along_axis(e, e->inputs[STARTS], update, 0));
    if (wraps)
        positions = APPLY(e, PLAIN(OP_MOD), positions, scalar_dim(e, e->inputs[CACHE], axis));
    Value *indices = APPLY(e, PLAIN(OP_EXPAND), positions, apply_shape(e, update));
    return give_result(e,
                       APPLY(e, ((Op){OP_SCATTER_ELEMENTS, .scatter.axis = axis}), e->inputs[CACHE], indices, update));
}

/* A product with the windows, since a Conv would need the number of channels before it is known. */
static bool causal_conv_with_state(Expander *e)
{
    enum {
        X,
        WEIGHTS,
        BIAS,
        PAST
    };
    int64_t dilation = int_attribute(e, "dilation", 1);
    const char *activation = text_attribute(e, "activation", "none");
    bool is_gated = strcmp(activation, "silu") == 0 || strcmp(activation, "swish") == 0;
    if (dilation < 1 || dilation > INT32_MAX || (!is_gated && strcmp(activation, "none") != 0))
        return false;
    Value *x = e->inputs[X];
    Value *weights = e->inputs[WEIGHTS];
    Value *past = input_at(e, PAST);
    Value *spacing = INT_VECTOR(e, dilation);
    if (!past) {
        Value *gaps = SUB(e, APPLY(e, op_shape(2, 3), weights), INT_VECTOR(e, 1));
        Value *shape = CONCAT(e, 0, APPLY(e, op_shape(0, 2), x), MUL(e, gaps, spacing));
        past = APPLY(e, PLAIN(OP_EXPAND), number_like(e, 0, x), shape);
    }
    Value *history = CONCAT(e, 2, past, x);
    Value *starts = UNSQUEEZE(e, count_below_scalar(e, scalar_dim(e, x, 2)), 1);
    Value *taps = MUL(e, count_below_scalar(e, scalar_dim(e, weights, 2)), spacing);
    Value *windows = APPLY(e, op_along(OP_GATHER, 2), history, ADD(e, starts, taps));
    Value *filters = APPLY(e, TRANSPOSE(e, 0, 2, 1), as_floats(e, weights));
    Value *y = APPLY(e, PLAIN(OP_MATMUL), as_floats(e, windows), filters);
    y = APPLY(e, PLAIN(OP_SQUEEZE), y, INT_VECTOR(e, 3));
    if (input_at(e, BIAS))
        y = ADD(e, y, UNSQUEEZE(e, as_floats(e, e->inputs[BIAS]), 1));
    if (is_gated)
        y = MUL(e, y, APPLY(e, PLAIN(OP_SIGMOID), y));
    set_output(e, 0, APPLY(e, PLAIN(OP_CAST_LIKE), y, x));
    Value *length = APPLY(e, op_shape(2, 3), x);
    set_output(e, 1, slice_along(e, history, 2, length, APPLY(e, op_shape(2, 3), history)));
    return true;
}

const Expansion cache_expansions[] = {
    {"TensorScatter", tensor_scatter},
    {"CausalConvWithState", causal_conv_with_state},
    {0},
};
