/* Mends sizes by running the model, which shows what the symbolic conditions miss: what follows an If, or an index that
 * is computed from a size. */
#ifndef REFOLD_INPUTS_REPAIR_H
#define REFOLD_INPUTS_REPAIR_H

#include "inputs/draw.h"
#include "inputs/runner.h"
#include "inputs/solver.h"

typedef struct Repairer {
    Arena *arena;
    const InputSpace *space;
    ExecOptions options;
    Runner *runner; /* made when first needed */
    double budget;  /* of work, for all repairs together */
} Repairer;

/* Limits on one repair. */
typedef struct Allowance {
    int runs;
    double work;
    double growth; /* of the inputs, as a factor */
} Allowance;

extern const Allowance full_allowance;

/* |options| gives the threads and the progress callback. */
Repairer repairer_create(Arena *arena, const InputSpace *space, ExecOptions options);

/* Changes |sizes| until the model runs, keeping what |wish| holds fixed, and its goal. STATUS_REJECTED when no change
 * helps or the allowance runs out; any other failure is fatal. */
Status repair_sizes(Repairer *repairer, Diag *diag, const Wish *wish, DrawStyle style, Allowance allowance,
                    Sizes sizes);

#endif
