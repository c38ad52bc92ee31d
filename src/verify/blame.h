/* Finds the rule behind a difference. */
#ifndef REFOLD_VERIFY_BLAME_H
#define REFOLD_VERIFY_BLAME_H

#include "graph/graph.h"
#include "passes/result.h"

/* The rule that made |value|, or else the nearest value that it comes from; NULL when none can be named. */
const char *blame_rule(Arena *scratch, const PassResult *passes, const Value *value);

#endif
