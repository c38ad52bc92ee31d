/* Puts what an expander builds into a graph. */
#ifndef REFOLD_GRAPH_EXPAND_H
#define REFOLD_GRAPH_EXPAND_H

#include "graph/graph.h"
#include "op/expansion.h"

/* Gives the new values names that nothing else in the model has. */
typedef struct Namer {
    const char *(*next)(void *context);
    void *context;
} Namer;

/* It lives in |scratch|, appends to |graph|, and has no inputs or outputs. */
Expander *expander_create(Arena *scratch, Graph *graph, Namer namer);

/* Gives |call| a body with an input for each operand. Once the outputs are set, call_close_body() ends it. */
Expander *call_open_body(Arena *scratch, Node *call, Namer namer);
void call_close_body(Expander *e);

/* Makes |composite|, which is borrowed, the meaning of |call|, whose outputs must have been added. False, and with no
 * body, when the expansion does not cover the node. */
bool call_expand(Arena *scratch, Node *call, const Composite *composite, Namer namer);

/* Such a node is no part of the file, so it counts for nothing by itself. */
bool node_is_in_expansion(const Node *node);

#endif
