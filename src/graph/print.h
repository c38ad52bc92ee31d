/* The text form of a graph, for `inspect` and for tests. Names are escaped for a terminal. */
#ifndef REFOLD_GRAPH_PRINT_H
#define REFOLD_GRAPH_PRINT_H

#include "graph/graph.h"

typedef struct PrintOptions {
    const DimStore *dims;        /* when set, each output is followed by its meta */
    Op (*defaults)(OpKind kind); /* when set, the parameters that equal these are left out */
    /* For comparing graphs: inner values are numbered in order of appearance, large constants show a hash of their
     * elements, and operators have their canonical names. */
    bool canonical;
} PrintOptions;

/* A line for each node but Constants, such as "y: f32[N,12] = Reshape(x, [0,12])", with bodies indented, and a last one
 * that returns the outputs. Small constants stand in place of their names. */
void graph_print(Text *text, const Graph *graph, PrintOptions options);

#endif
