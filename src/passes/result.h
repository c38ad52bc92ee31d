/* What the passes did, as plain data that outlasts the model. */
#ifndef REFOLD_PASSES_RESULT_H
#define REFOLD_PASSES_RESULT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef struct RuleCount {
    const char *rule;
    int64_t count;
} RuleCount;

/* A value of the result that a rule made, or whose node it gave another operand. */
typedef struct Change {
    const char *value, *rule;
    bool is_constant; /* else a node makes it */
} Change;

/* One node in a picture of a rewrite. */
typedef struct FoldStep {
    const char *type;  /* "Reshape" */
    const char *shape; /* of its output: "f32[batch,seq,768]" */
} FoldStep;

typedef VECTOR(FoldStep) FoldSteps;

/* The nodes before a rewrite or after it, in execution order. */
typedef struct FoldSide {
    const char *input_shape; /* of what enters |chain| */
    FoldSteps chain;         /* each reads the one before it; empty when no node is left */
    FoldSteps beside;        /* the other nodes, such as those that compute a Reshape's target */
} FoldSide;

/* A kind of rewrite: what one rule turned these operators into, shown by its first occurrence. */
typedef struct FoldKind {
    const char *rule;
    FoldSide before, after;
    int64_t count;
} FoldKind;

/* A node that stayed as it was, such as a view or a Shape. */
typedef struct Remainder {
    const char *node, *type, *reason;
} Remainder;

typedef struct PassResult {
    VECTOR(RuleCount) fired; /* in the order of the rule list */
    bool changed_rounding;   /* a rule that is not exact fired */
    bool rounded_constants;  /* a constant was folded that another runtime may round differently than ours */
    bool converted;          /* fitting made nodes that round differently, which the exact rules would not avoid */
    Strings fitting_notes;   /* whole sentences without their full stops */
    bool misses_opset;       /* fitting failed, and another opset may do */
    VECTOR(int) unmatched_when_empty; /* OpKinds: where such a node gives an empty tensor, the result may differ */
    Strings rounded_bodies;           /* for each branch or loop whose rounding changed, a value that it computes */
    VECTOR(Change) changes;
    Strings assumed_names;         /* with PassOptions.trust_dim_names: those that several input dims share */
    VECTOR(FoldKind) folds;        /* with PassOptions.explain */
    VECTOR(Remainder) unconverted; /* the nodes that --dtype left in their type */
    VECTOR(Remainder) remainders;  /* with PassOptions.explain */
} PassResult;

#endif
