/* Counts of a model's operators. Constants and implicit nodes are left out; bodies are included. */
#ifndef REFOLD_GRAPH_CENSUS_H
#define REFOLD_GRAPH_CENSUS_H

#include "graph/graph.h"

typedef struct OpCount {
    const char *type;
    int64_t count;
} OpCount;

typedef struct Census {
    VECTOR(OpCount) operators; /* sorted by type */
    int64_t nodes, views;
    int64_t shape_nodes; /* computed from shapes and constants alone */
} Census;

/* The result lives in |arena| and outlasts the model. */
Census census_take(Arena *arena, const Model *model);

#endif
