/* How the operators of op/defs/channels_last.def relate to the ordinary ones, which have their channels first. */
#ifndef REFOLD_OP_CHANNELS_LAST_H
#define REFOLD_OP_CHANNELS_LAST_H

#include "op/geometry.h"

/* The counterpart of |kind|, or OP_OPAQUE if it has none. */
OpKind channels_last_kind(OpKind kind);
/* The ordinary operator that |op|, a channels-last one, stands for. */
Op channels_first_op(const Op *op);

/* Where |axis| of [N, C, ...] lies in [N, ..., C]. */
static inline int channels_last_axis(int axis, int rank)
{
    return axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1;
}

/* The Transposes from one order to the other. |rank| is at least 2. */
Op transpose_to_channels_last(Arena *arena, int rank);
Op transpose_to_channels_first(Arena *arena, int rank);

/* The type and the shape that |tensor| has with its channels first, without data. */
Tensor channels_first_shape(const Tensor *tensor);

/* As window_geometry(), for a channels-last operator. */
WindowGeometry channels_last_window(const Op *op, const Tensor *x, const Tensor *weights, const Tensor *output);

#endif
