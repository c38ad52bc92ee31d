/* Small questions that several passes ask. A true answer holds for every input that the model accepts. */
#ifndef REFOLD_REWRITES_RUN_PATTERNS_H
#define REFOLD_REWRITES_RUN_PATTERNS_H

#include "rewrites/run/specializer.h"

/* These four give NULL or false for NULL. */
Node *specializable_producer(const Value *value, OpKind kind);
/* The matrix whose two axes a Transpose swaps to make |value|. */
Value *transposed_matrix(const Value *value);
bool has_one_element(const Value *value);
bool has_rank_between(const Value *value, int least, int most);

/* Of the two operands of |node|, the one that is not |operand|. */
Value *operand_other_than(const Node *node, const Value *operand);

bool proves_equal(const Specializer *s, Dim a, Dim b);
bool proves_all_equal(const Specializer *s, const Dim *a, const Dim *b, int count);
/* 0 unless it is a positive constant. */
int64_t fixed_length(const Specializer *s, Dim dim);
/* Whether |value| is a tensor of that shape. */
bool has_dims(const Specializer *s, const Value *value, const Shape *shape);

#endif
