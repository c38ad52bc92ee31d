/* How many of the changed nodes ran. */
#ifndef REFOLD_VERIFY_COVERAGE_H
#define REFOLD_VERIFY_COVERAGE_H

#include "verify/pairing.h"

typedef struct Coverage {
    int64_t run;
    int64_t behind_sizes; /* in a body that was not entered, the way into which depends on the sizes alone */
    int64_t missed;       /* the rest */
    const Node *first_behind_sizes, *first_missed;
} Coverage;

/* |reached| is by node id in the second model. */
Coverage coverage_measure(Arena *arena, const Pairing *pairing, const bool *reached);

#endif
