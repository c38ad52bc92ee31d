/* Small questions that many rules ask. A true answer is proved for every size. */
#ifndef REFOLD_REWRITES_MATCH_H
#define REFOLD_REWRITES_MATCH_H

#include "passes/rewriter.h"

/* The operand in which a view has its target or its axes, if it has any. */
enum {
    VIEW_SIZES = RESHAPE_SHAPE
};

/* Axes, starts, pads and the like. */
typedef struct Integers {
    int count;
    int64_t items[2 * MAX_RANK];
} Integers;

/* The elements of an integer constant; false for any other value, NULL included, and for a long one. */
bool constant_integers(const Value *value, Integers *integers);

/* 0, 1 and so on: the axes that an operator takes when none are listed. At most MAX_RANK. */
Integers integers_below(int64_t count);

/* The element of a constant that has just one. */
bool constant_number(const Value *value, double *number);

/* Both take NULL. An optional operand that is known to be empty counts as left out. */
bool is_float_constant(const Value *value);
bool operand_is_given(const Value *operand);

/* Makes |axis| non-negative; false when it is out of range. */
bool resolve_axis(int64_t *axis, int rank);

/* Whether |value| is a tensor of known rank. */
bool has_shape(const Value *value);

/* With the facts applied. |value| must have a shape. */
Shape shape_of(Rewriter *rw, const Value *value);

bool dims_are_equal(Rewriter *rw, Dim a, Dim b);
bool dim_is_one(Rewriter *rw, Dim dim);
bool dim_is_at_least(Rewriter *rw, Dim dim, int64_t least);
bool shapes_are_equal(Rewriter *rw, const Shape *a, const Shape *b);
bool have_same_shape(Rewriter *rw, const Value *a, const Value *b);

/* The product of dims[begin] to dims[end - 1]. */
Dim shape_span(Rewriter *rw, const Shape *shape, int begin, int end);

/* |shape| with dims of 1 put in front, up to |rank|. */
Shape shape_extended(const Shape *shape, int rank);

/* Whether broadcasting alone takes |value| to |to|, as it does for leading dims of 1. */
bool extends_to(Rewriter *rw, const Value *value, const Shape *to);

/* The shape of a broadcasting node's operand, lined up with the node's result. False when a rank is unknown. */
bool aligned_operand_shape(Rewriter *rw, const Node *node, int index, Shape *shape);

/* The producer of |value|, or its sole producer, if it is of that kind. */
Node *producer_of_kind(const Value *value, OpKind kind);
Node *sole_producer_of_kind(const Value *value, OpKind kind);

/* The producer of |value| or, if that is a view, of the view's operand. */
Node *producer_behind_view(const Value *value);

/* A tensor whose first element is every element of |value|, or NULL. Follows fills through what only moves them. */
const Tensor *uniform_fill(const Value *value);

/* Whether every element of |value| equals |number|; zeros of either sign equal 0. */
bool is_filled_with(const Value *value, double number);

/* The operands, in the scratch arena, with room for |extra| more. */
Value **copy_operands(Rewriter *rw, const Node *node, int extra);

/* The one output of a drafted node that succeeds |ancestor|, or NULL. Operands may be absent. */
Value *draft_successor(Rewriter *rw, const Op *op, Value *const *inputs, int input_count, Node *ancestor);

/* Replaces all the root's outputs by those of a node of |op| on these operands. */
Outcome replace_with_node(Rewriter *rw, Node *root, const Op *op, Value *const *inputs, int input_count);

#endif
