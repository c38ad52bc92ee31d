/* What verification found, as plain data that outlasts the models. Strings may quote a model. */
#ifndef REFOLD_VERIFY_RESULT_H
#define REFOLD_VERIFY_RESULT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef enum Verdict {
    VERDICT_SKIPPED,    /* verification was not asked for */
    VERDICT_VERIFIED,   /* every changed node that a valid input reaches ran, and the models agreed */
    VERDICT_PARTIAL,    /* they agreed, but with stand-ins or with changed nodes that never ran */
    VERDICT_UNVERIFIED, /* nothing could be compared */
    VERDICT_DIFFERENT,
} Verdict;

/* The first disagreement. All but |detail| may be NULL. */
typedef struct Difference {
    const char *detail;  /* a whole sentence without its full stop: "value 't' differs at [0,3]: 0.25, then 1.5" */
    const char *value;   /* the first value that differs, or the output of the node that fails */
    const char *rule;    /* the rule that made that value */
    const char *inputs;  /* "input_ids: i64[2,3], sr = 8000" */
    const char *backend; /* as BackendReport.name */
} Difference;

typedef struct BackendReport {
    const char *kind;      /* "cpu" or "opencl" */
    const char *name;      /* "CPU", or the device's */
    int64_t trials;        /* sets of inputs on which the models agreed */
    bool compared_outputs; /* false when every run stopped short of them */
    bool identical;        /* every compared value was equal, with no tolerance */
    double max_error;      /* the largest difference in an output, relative to the scale of that output */
    /* The most in any one run. Both are 0 for the CPU. */
    int64_t device_nodes, fallback_nodes;
    Strings fallback_types;
} BackendReport;

typedef struct VerifyResult {
    Verdict verdict;
    const char *reason;    /* for partial and unverified: why, and which option would help; else NULL */
    Strings reason_lines;  /* the same in parts, which |reason| joins with semicolons */
    Difference difference; /* for different */
    /* Why the exact rules alone should be used, when the passes changed rounding; else NULL. It ends a sentence that
     * speaks of rules. */
    const char *rounding_doubt;
    VECTOR(BackendReport) backends;
    Strings trials; /* the sizes of each set of inputs that was compared: "batch=2, seq=3, sr=8000" */
    /* Nodes of the second model that the first lacks or gives other operands; how many of them ran; and how many stand
     * in branches that no valid input takes. */
    int64_t changed_nodes, changed_nodes_run, changed_nodes_unreachable;
    Strings stand_ins; /* the operator types that were stood in for, each once */
    Strings notes;     /* whole sentences without their full stops, such as that an output was flat on every input */
} VerifyResult;

#endif
