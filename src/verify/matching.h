/* Whether two models have the same inputs and outputs. */
#ifndef REFOLD_VERIFY_MATCHING_H
#define REFOLD_VERIFY_MATCHING_H

#include "graph/graph.h"

typedef struct Matching {
    const char *objection; /* how the interfaces differ, or NULL */
    const char *name;      /* of the input or output concerned */
    int *input_sources;    /* for each input of the second model, that of the first with its name, or -1 */
    /* The second model lacks an input to which the first gives a default, so defaults must not be overridden. */
    bool froze_defaults;
    Strings dropped_inputs; /* of the first model */
} Matching;

/* Outputs must have the same names in the same order. Unless |exact|, inputs may be reordered, and one that has a
 * default or that nothing reads may be missing, as other optimizers have it. */
Matching matching_create(Arena *arena, const Model *first, const Model *second, bool exact);

#endif
