/* Proves that each view of a model succeeds, or says at which sizes it does not. Executes nothing. */
#ifndef REFOLD_VERIFY_CHECK_H
#define REFOLD_VERIFY_CHECK_H

#include "graph/graph.h"
#include "verify/result.h"

/* |result| lives in |arena| and does not refer to the model. Overwrites the model's metas. */
void check_model(Arena *arena, Model *model, bool strict, CheckResult *result);

#endif
