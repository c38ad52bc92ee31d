/* Mends sizes by running the model, which shows what the symbolic conditions miss: what follows an If, or an index that
 * is computed from a size. */
#ifndef REFOLD_VERIFY_REPAIR_H
#define REFOLD_VERIFY_REPAIR_H

#include "verify/draw.h"
#include "verify/runner.h"
#include "verify/solver.h"

typedef struct Mender {
    const InputSpace *space;
    Runner *runner; /* of that space's model, on the CPU */
    DrawStyle style;
    double budget; /* of work; each run takes its own */
    int runs_left;
    double max_growth; /* of the inputs, as a factor */
} Mender;

/* The work that all repairs for one model may take together. */
double repair_budget(const Model *model);

/* Changes |sizes| until the model runs, keeping what |wish| holds fixed, and its goal. STATUS_REJECTED when no change
 * helps or the allowance runs out; any other failure is fatal. */
Status repair_sizes(Arena *arena, Diag *diag, Mender *mender, const Wish *wish, Sizes sizes);

#endif
