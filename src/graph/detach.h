/* Freeing a graph from the records that it was read from, which take about as much memory as it does. */
#ifndef REFOLD_GRAPH_DETACH_H
#define REFOLD_GRAPH_DETACH_H

#include "graph/graph.h"

/* Copies what |model| borrows from |records| into its own arena, and clears every |source|. The model must not have
 * been analyzed yet, unless |records| is NULL and they all stay. The ONNX writer can then save what was decoded. */
void model_detach(Model *model, const Arena *records);

#endif
