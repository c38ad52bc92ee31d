/* Turns a model into the graph that `refold run` plans. That graph is never saved, so it may hold operators that no
 * file format has. */
#ifndef REFOLD_REWRITES_RUN_SPECIALIZE_H
#define REFOLD_REWRITES_RUN_SPECIALIZE_H

#include "graph/graph.h"

/* A copy of |model| in |arena|, with the same inputs and outputs in the same order. |model| must outlast it. Where some
 * node fails on every input, it is |model| itself, and a run will say what is wrong. */
const Model *specialize_model(Arena *arena, const Model *model, bool is_on_cpu);

#endif
