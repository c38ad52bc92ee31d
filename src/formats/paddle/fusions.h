/* Paddle's predictor fuses patterns that it finds by operator type. A rule must not take them apart. */
#ifndef REFOLD_FORMATS_PADDLE_FUSIONS_H
#define REFOLD_FORMATS_PADDLE_FUSIONS_H

#include "graph/graph.h"

/* Pins the nodes of patterns that Paddle's own passes fuse, and the few others that it needs as they are written. */
void protect_fusions(Graph *graph);

/* Paddle's patterns do not match where a constant operand has other readers. */
bool needs_own_constants(const Node *node);

#endif
