#include "op/channels_last.h"

static const struct {
    OpKind first, last;
} counterparts[] = {
    {OP_CONV, OP_CHANNELS_LAST_CONV},
    {OP_CONV_TRANSPOSE, OP_CHANNELS_LAST_CONV_TRANSPOSE},
    {OP_MAX_POOL, OP_CHANNELS_LAST_MAX_POOL},
    {OP_AVERAGE_POOL, OP_CHANNELS_LAST_AVERAGE_POOL},
    {OP_GLOBAL_AVERAGE_POOL, OP_CHANNELS_LAST_GLOBAL_AVERAGE_POOL},
    {OP_GROUP_NORM, OP_CHANNELS_LAST_GROUP_NORM},
};

OpKind channels_last_kind(OpKind kind)
{
    for (size_t i = 0; i < COUNT_OF(counterparts); i++) {
        if (counterparts[i].first == kind)
            return counterparts[i].last;
    }
    return OP_OPAQUE;
}

Op channels_first_op(const Op *op)
{
    Op ordinary = *op;
    for (size_t i = 0; i < COUNT_OF(counterparts); i++) {
        if (counterparts[i].last == op->kind)
            ordinary.kind = counterparts[i].first;
    }
    return ordinary;
}

Op transpose_to_channels_last(Arena *arena, int rank)
{
    int64_t *perm = ARENA_ARRAY(arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++)
        perm[channels_last_axis(axis, rank)] = axis;
    return (Op){OP_TRANSPOSE, .transpose = {{perm, rank}}};
}

Op transpose_to_channels_first(Arena *arena, int rank)
{
    int64_t *perm = ARENA_ARRAY(arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = channels_last_axis(axis, rank);
    return (Op){OP_TRANSPOSE, .transpose = {{perm, rank}}};
}

Tensor channels_first_shape(const Tensor *tensor)
{
    Tensor shape = {.dtype = tensor->dtype, .rank = tensor->rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = tensor->dims[channels_last_axis(axis, shape.rank)];
    return shape;
}

WindowGeometry channels_last_window(const Op *op, const Tensor *x, const Tensor *weights, const Tensor *output)
{
    Op ordinary = channels_first_op(op);
    Tensor x_shape = channels_first_shape(x);
    Tensor output_shape = channels_first_shape(output);
    return window_geometry(&ordinary, &x_shape, weights, &output_shape);
}
