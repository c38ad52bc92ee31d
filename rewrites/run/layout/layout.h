/* Keeps images with their channels last from layer to layer, where the CPU's convolutions are fastest.
 *
 * The nodes are visited in order. A convolution is always made anew on the "twin" of its input, which is that tensor
 * with its channels last. Any other node is, if an operand was computed in that order. The old result is replaced by a
 * Transpose of the new one, which dies if all its readers take the twin instead. */
#ifndef REFOLD_REWRITES_RUN_LAYOUT_LAYOUT_H
#define REFOLD_REWRITES_RUN_LAYOUT_LAYOUT_H

#include "op/channels_last.h"
#include "rewrites/run/building.h"
#include "rewrites/run/patterns.h"

typedef struct Twin {
    Value *value;
    bool is_source; /* the channels-first value is made from it, and not the other way round */
} Twin;

typedef struct Layout {
    Specializer *s;
    Node *node;         /* being visited; new nodes go before it */
    VECTOR(Twin) twins; /* by value; it grows as needed */
} Layout;

/* The twin from which |value| is made, or NULL. |value| may be NULL. */
Value *layout_source(const Layout *layout, const Value *value);
/* The twin of a ranked value, made now if need be. */
Value *layout_twin(Layout *layout, Value *value);

/* Gives the readers of the node's output |index| the tensor whose twin is |twin|. */
void layout_replace(Layout *layout, int index, Value *twin);

/* The result of a new node. */
Value *layout_apply(Layout *layout, Op op, Value *const *inputs, int input_count);
#define LAYOUT_APPLY(layout, op, ...) \
    layout_apply(layout, op, (Value *[]){__VA_ARGS__}, (int)COUNT_OF(((Value *[]){__VA_ARGS__})))
/* A constant vector of int64. */
Value *layout_integers(Layout *layout, const int64_t *items, int count);
/* |x| with |count| more axes of length 1, from |first| on. */
Value *layout_unsqueeze(Layout *layout, Value *x, int first, int count);

/* A copy of the node's operands, with the twin for the first, and room for |count| if that is more. */
Value **layout_operands(Layout *layout, int count);
/* Replaces the node by |op|, whose outputs are the twins of the node's. */
void layout_remake(Layout *layout, const Op *op, Value *const *inputs, int input_count);

/* Each takes the nodes of its families, and leaves any other alone. */
void carry_windows(Layout *layout);
void carry_elementwise(Layout *layout);
void carry_along_axes(Layout *layout);
void carry_views(Layout *layout);

#endif
