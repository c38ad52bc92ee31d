/* Copies of a model's graph, to edit and run, but not to save. */
#ifndef REFOLD_GRAPH_CLONE_H
#define REFOLD_GRAPH_CLONE_H

#include "graph/graph.h"

/* Nodes and values keep their ids, and constants that nothing reads are left out. Names, tensors and source records are
 * shared, so |model| must outlast the clone. */
Model *model_clone(Arena *arena, const Model *model);

#endif
