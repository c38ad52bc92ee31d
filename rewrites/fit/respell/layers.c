/* Normalizations and recurrent layers. Halves are computed as floats. */
#include "rewrites/fit/respell/respell.h"

/* Whether Casts make |x| of something else than floats or halves. */
static bool is_cast_from_other_type(const Value *x)
{
    for (const Node *node = x->producer; node; node = x->producer) {
        if (node->op.kind != OP_CAST && node->op.kind != OP_CAST_LIKE && node->op.kind != OP_IDENTITY)
            break;
        x = node_input(node, 0);
        if (x->meta.dtype != DTYPE_F32 && x->meta.dtype != DTYPE_F16)
            return true;
    }
    return false;
}

/* With Pow, as exporters spell it, runtimes fuse the nodes again. ONNX Runtime then takes in a Cast before them too,
 * whatever its operand is, and fails to load the model. */
static bool row_norm(Expander *e)
{
    Value *x = widen_half(e, e->inputs[NORM_X]), *scale = input_at(e, NORM_SCALE), *bias = input_at(e, NORM_BIAS);
    int64_t first = e->op->norm.axis, listed[MAX_RANK];
    Value *shape = first >= 0 && !x->meta.ranked && e->output_count == 1 ? apply_shape(e, x) : NULL;
    bool may_fuse = !is_cast_from_other_type(x);
    if (shape) { /* the axes cannot be listed, so they become one */
        x = APPLY(e, op_along(OP_FLATTEN, first), x);
        first = -1;
    } else if (first >= 0) {
        first = resolved_axis(x, first) < 0 ? 0 : first - x->meta.rank;
    }
    if (first >= 0 || first < -MAX_RANK || e->op->norm.flat_weights)
        return false;
    for (int i = 0; i < -first; i++)
        listed[i] = first + i;
    Value *axes = literal_ints(e, listed, (int)-first);
    Op mean = {OP_REDUCE_MEAN, .reduce = {.keepdims = true}};
    if (e->op->kind == OP_LAYER_NORM) {
        Value *centre = APPLY(e, mean, x, axes);
        set_output(e, LAYER_NORM_OUT_MEAN, centre);
        x = PAIR(e, OP_SUB, x, centre);
    }
    Value *squares = may_fuse ? PAIR(e, OP_POW, x, scalar_like(e, 2, x)) : PAIR(e, OP_MUL, x, x);
    Value *variance = PAIR(e, OP_ADD, APPLY(e, mean, squares, axes), scalar_like(e, e->op->norm.epsilon, x));
    Value *deviation = APPLY(e, PLAIN(OP_SQRT), variance), *y = PAIR(e, OP_DIV, x, deviation);
    set_output(e, LAYER_NORM_OUT_INVERSE_DEVIATION, APPLY(e, PLAIN(OP_RECIPROCAL), deviation));
    if (shape)
        y = APPLY(e, op_reshape(), y, shape);
    if (scale)
        y = PAIR(e, OP_MUL, APPLY(e, PLAIN(OP_CAST_LIKE), y, scale), scale);
    return give(e, bias ? PAIR(e, OP_ADD, APPLY(e, PLAIN(OP_CAST_LIKE), y, bias), bias) : y);
}

static Value *filled_vector(Expander *e, int64_t count, double number, Value *like)
{
    return PAIR(e, OP_EXPAND, scalar_like(e, number, like), INT_VECTOR(e, count));
}

static bool group_norm_by_instances(Expander *e)
{
    Value *x = widen_half(e, e->inputs[NORM_X]);
    int64_t groups = e->op->norm.num_groups;
    int64_t weights = meta_constant_count(&e->inputs[NORM_SCALE]->meta);
    if (!x->meta.ranked || x->meta.rank < 2 || groups < 1 || weights < 0)
        return false;
    Value *length = PAIR(e, OP_DIV, size_along(e, x, 1), INT_VECTOR(e, groups));
    for (int axis = 2; axis < x->meta.rank; axis++)
        length = PAIR(e, OP_MUL, length, size_along(e, x, axis));
    Value *grouped = APPLY(e, op_reshape(), x, JOIN(e, 0, size_along(e, x, 0), INT_VECTOR(e, groups), length));
    Value *scale = widen_half(e, e->inputs[NORM_SCALE]), *bias = widen_half(e, e->inputs[NORM_BIAS]);
    Op norm = {OP_INSTANCE_NORM, .norm = {.epsilon = e->op->norm.epsilon}};
    if (weights == groups)
        return give(e, APPLY(e, op_reshape(), APPLY(e, norm, grouped, scale, bias), apply_shape(e, x)));
    grouped = APPLY(e, norm, grouped, filled_vector(e, groups, 1, x), filled_vector(e, groups, 0, x));
    Value *y = APPLY(e, op_reshape(), grouped, apply_shape(e, x));
    y = PAIR(e, OP_MUL, y, add_unit_axes(e, scale, 1, x->meta.rank - 2));
    return give(e, PAIR(e, OP_ADD, y, add_unit_axes(e, bias, 1, x->meta.rank - 2)));
}

static bool recurrent_with_time_first(Expander *e)
{
    static const int batched[] = {RECURRENT_X, RECURRENT_HIDDEN, RECURRENT_CELL};
    Op op = *e->op;
    if (!op.recurrent.batch_first)
        return false;
    op.recurrent.batch_first = false;
    for (size_t i = 0; i < COUNT_OF(batched); i++)
        if (input_at(e, batched[i]))
            e->inputs[batched[i]] = APPLY(e, TRANSPOSE(e, 1, 0, 2), e->inputs[batched[i]]);
    apply_again(e, op);
    for (int i = 0; i < e->output_count; i++)
        if (e->outputs[i])
            e->outputs[i] =
                APPLY(e, i == RECURRENT_OUT ? TRANSPOSE(e, 2, 0, 1, 3) : TRANSPOSE(e, 1, 0, 2), e->outputs[i]);
    return true;
}

const Respelling layer_respellings[] = {
    {OP_LAYER_NORM, row_norm},
    {OP_RMS_NORM, row_norm},
    {OP_GROUP_NORM, group_norm_by_instances},
    {OP_LSTM, recurrent_with_time_first},
    {OP_GRU, recurrent_with_time_first},
    {OP_RNN, recurrent_with_time_first},
    {0},
};
