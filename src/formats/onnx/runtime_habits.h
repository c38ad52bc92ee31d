/* What ONNX Runtime does with the shapes that a file declares. */
#ifndef REFOLD_FORMATS_ONNX_RUNTIME_HABITS_H
#define REFOLD_FORMATS_ONNX_RUNTIME_HABITS_H

#include "graph/graph.h"

/* For a node's output. The runtime infers the shapes of its readers from it, and merges a chain of views into one
 * Reshape to the declared sizes if all are numbers. */
bool runtime_relies_on_shape(const Value *value, bool is_fully_static);

/* A node for which the runtime casts the float16 |input| to float32, or NULL. */
const Node *reader_that_widens(const Value *input);

/* Once it can see that both operands of an Add before a LayerNormalization have one shape, the runtime fuses the two,
 * and its CPU kernel for that is slower than they are apart. Says whether |value| is such an operand. */
bool invites_slow_fusion(const Value *value);

#endif
