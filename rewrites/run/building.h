/* Short ways for a pass to add a node with one output, or a number. Absent operands at the end are left off. */
#ifndef REFOLD_REWRITES_RUN_BUILDING_H
#define REFOLD_REWRITES_RUN_BUILDING_H

#include "rewrites/run/specializer.h"

/* The output of a new node that stands before |place| and is named after it. */
Value *add_before(Specializer *s, Node *place, const Op *op, Value *const *inputs, int input_count);
#define ADD_BEFORE(s, place, op, ...) \
    add_before(s, place, op, (Value *[]){__VA_ARGS__}, (int)COUNT_OF(((Value *[]){__VA_ARGS__})))

/* The same for a node that is like |node|, name included, but has other operands. */
Value *add_copy_before(Specializer *s, Node *place, const Node *node, Value *const *inputs);

/* Gives the readers of the first output of |node| that of a new node. */
void replace_by(Specializer *s, Node *node, const Op *op, Value *const *inputs, int input_count);

/* A constant scalar. */
Value *add_number(Specializer *s, DType dtype, double number);

#endif
