/* Proves that each view of a model succeeds, or says at which sizes it does not. Executes nothing. */
#ifndef REFOLD_CHECK_CHECK_H
#define REFOLD_CHECK_CHECK_H

#include "check/result.h"
#include "graph/graph.h"

typedef struct CheckOptions {
    bool strict; /* sizes may pass 31 bits, and a shared dim name counts only with |trust_dim_names| */
    bool trust_dim_names;
} CheckOptions;

/* |result| lives in |arena| and does not refer to the model. Overwrites the model's metas. */
void check_model(Arena *arena, Model *model, CheckOptions options, CheckResult *result);

#endif
