/* Short steps that expansions are built from. A size is an int64 vector of one element. The steps keep to what
 * old opsets have where they can, so that the bodies can be written out. */
#ifndef REFOLD_OP_EXPANSIONS_STEPS_H
#define REFOLD_OP_EXPANSIONS_STEPS_H

#include "op/expander.h"

#define ADD(e, a, b) APPLY(e, PLAIN(OP_ADD), a, b)
#define SUB(e, a, b) APPLY(e, PLAIN(OP_SUB), a, b)
#define MUL(e, a, b) APPLY(e, PLAIN(OP_MUL), a, b)
#define DIV(e, a, b) APPLY(e, PLAIN(OP_DIV), a, b)
#define LESS(e, a, b) APPLY(e, PLAIN(OP_LESS), a, b)
#define WHERE(e, condition, a, b) APPLY(e, PLAIN(OP_WHERE), condition, a, b)
#define CONCAT(e, axis, ...) APPLY(e, op_along(OP_CONCAT, axis), __VA_ARGS__)
#define UNSQUEEZE(e, x, ...) APPLY(e, PLAIN(OP_UNSQUEEZE), x, INT_VECTOR(e, __VA_ARGS__))
/* To these sizes and vectors of sizes, joined. */
#define RESHAPE(e, x, ...) APPLY(e, op_reshape(), x, CONCAT(e, 0, __VA_ARGS__))

/* Whether the node has an operand from |first| on. */
bool has_inputs_from(const Expander *e, int first);
/* Makes |y| the first output, and is true. */
bool give_result(Expander *e, Value *y);

Value *dim_along(Expander *e, Value *x, int64_t axis);
/* The dims from |start| to before |end|, as a vector and as one size. */
Value *dims_between(Expander *e, Value *x, int64_t start, int64_t end);
Value *span_between(Expander *e, Value *x, int64_t start, int64_t end);
/* A bool for apply_choice(). */
Value *has_rank(Expander *e, Value *x, int64_t rank);
/* 0, 1 and so on, below |size|. */
Value *count_below(Expander *e, Value *size);
/* As dim_along() and count_below(), for a size that is a scalar. */
Value *scalar_dim(Expander *e, Value *x, int64_t axis);
Value *count_below_scalar(Expander *e, Value *size);
/* An int64 tensor of ones. */
Value *ones_of_shape(Expander *e, Value *shape);
Value *slice_along(Expander *e, Value *x, int64_t axis, Value *start, Value *end);
Value *slice_front(Expander *e, Value *x, int64_t axis, Value *length);

Value *as_floats(Expander *e, Value *x);
Value *as_longs(Expander *e, Value *x);
/* These give |x| itself for a NULL addend, and for a factor of 1. */
Value *plus_optional(Expander *e, Value *x, Value *addend);
Value *times_number(Expander *e, Value *x, double factor);
/* The product of 8-bit matrices, as float32 and times |scale|. A zero point may be NULL. */
Value *scaled_integer_product(Expander *e, Value *a, Value *b, Value *a_zero, Value *b_zero, Value *scale);

/* Read the attributes of a pool and of a convolution. False for an unknown auto_pad. */
bool read_window(Expander *e, Window *window);
bool read_convolution(Expander *e, ConvParams *conv);

#endif
