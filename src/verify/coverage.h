/* How many of the changed nodes ran. */
#ifndef REFOLD_VERIFY_COVERAGE_H
#define REFOLD_VERIFY_COVERAGE_H

#include "inputs/reachability.h"
#include "verify/pairing.h"

typedef struct Coverage {
    int64_t run;
    int64_t unreachable; /* by proof */
    int64_t missed;      /* the rest */
    const Node *first_missed;
} Coverage;

/* By node id in the second model: no input that the first model accepts gets there. The models are those of |pairing|.
 * Overwrites their metas with ones in |arena|. */
const bool *coverage_prove_unreachable(Arena *arena, const Pairing *pairing, Model *first, Model *second,
                                       Premises premises);

/* Both lists are by node id in the second model. |unreachable| may be NULL. */
Coverage coverage_measure(const Pairing *pairing, const bool *reached, const bool *unreachable);

#endif
