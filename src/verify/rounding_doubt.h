/* Whether trials that all agreed have shown the passes' changes in rounding to be harmless. */
#ifndef REFOLD_VERIFY_ROUNDING_DOUBT_H
#define REFOLD_VERIFY_ROUNDING_DOUBT_H

#include "verify/trial.h"

/* NULL if they have; else why not, as VerifyResult.rounding_doubt. */
const char *find_rounding_doubt(Arena *arena, const Comparer *comparer);

#endif
