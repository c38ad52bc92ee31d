/* The seeds of the nodes that draw random numbers. Each such node has a stream of seeds, one for each time that it
 * runs. The stream follows from the name of its output, so that it is the same in every run and on every device. */
#ifndef REFOLD_EXEC_STREAMS_H
#define REFOLD_EXEC_STREAMS_H

#include "graph/graph.h"

typedef struct Streams Streams;

/* With an |original|, each node gets the stream of the node there that it came from, even if a rewrite renamed it. */
Streams *streams_create(Arena *arena, const Model *model, const Model *original);

/* Starts every stream anew. */
void streams_rewind(Streams *streams);

uint64_t streams_next_seed(Streams *streams, const Node *node);

#endif
