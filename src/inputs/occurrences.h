/* Inputs in which the graph counts one value, as it counts the image tokens of a prompt. The count becomes a size. */
#ifndef REFOLD_INPUTS_OCCURRENCES_H
#define REFOLD_INPUTS_OCCURRENCES_H

#include "graph/graph.h"

typedef struct Occurrence {
    int64_t token;
    Dim total;      /* the symbol for what the graph counts */
    Dim candidates; /* the elements that it looks at */
    Dim copies;     /* how many of those each element of the input has become */
} Occurrence;

typedef VECTOR(Occurrence) Occurrences;

/* At most one for each token. The metas must be fresh, and belong to |dims|. */
Occurrences occurrences_find(Arena *arena, DimStore *dims, const Value *input);

#endif
