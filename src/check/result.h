/* What `check` found, as plain data that outlasts the model. Strings may quote it. */
#ifndef REFOLD_CHECK_RESULT_H
#define REFOLD_CHECK_RESULT_H

#include <stdint.h>

#include "base/vector.h"

typedef enum Severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
} Severity;

typedef struct Finding {
    Severity severity;
    /* "never-runs", "baked-dim", "divisibility", "size-condition", "empty-input", "input-dependent-rank",
     * "stale-shape" or "unproved" */
    const char *kind;
    const char *node, *type; /* the label and the type of the first node concerned */
    const char *message;     /* "the graph runs only at seq = 9" */
    const char *failing;     /* sizes at which the node fails, as "batch=2, seq=3", or NULL */
    int64_t count;           /* nodes of which the same is true, this one included */
} Finding;

typedef struct CheckResult {
    int64_t views, proved_views; /* the others have a finding */
    int64_t errors, warnings, notes;
    VECTOR(Finding) findings; /* errors first, then warnings, each in the graph's order */
} CheckResult;

#endif
