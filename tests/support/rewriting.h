/* Rewrites models in tests, and holds the result against the original without the help of src/verify. */
#ifndef REFOLD_TESTS_SUPPORT_REWRITING_H
#define REFOLD_TESTS_SUPPORT_REWRITING_H

#include "exec/exec.h"
#include "passes/passes.h"

/* Applies the rules to |model|, and returns what comes of saving and loading it. */
Model *rewrite_and_reload(Arena *arena, Model *model, const PassOptions *options, PassResult *result);

typedef struct Agreement {
    Backend *device;  /* NULL for the CPU */
    double tolerance; /* relative to the largest magnitude; 0 demands the same bits */
    const int64_t *sizes;
    int size_count;
} Agreement;

/* Runs both models with each of |sizes| for each dynamic dim, in all combinations. Returns NULL, or how they differ
 * where the first runs; that it never runs is a failure too. */
const char *find_disagreement(Arena *arena, const Model *first, const Model *second, const Agreement *agreement);

#endif
