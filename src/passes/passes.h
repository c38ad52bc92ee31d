/* Applies rules to a model until none fires. */
#ifndef REFOLD_PASSES_PASSES_H
#define REFOLD_PASSES_PASSES_H

#include "base/map.h"
#include "base/progress.h"
#include "graph/graph.h"
#include "passes/result.h"

typedef struct Rewriter Rewriter;

typedef enum Outcome {
    OUTCOME_DECLINED,
    OUTCOME_FIRED
} Outcome;

typedef enum Stage {
    STAGE_EARLY,
    STAGE_LATE,  /* weighs costs, so it waits until the early rules have been over the graph and merged what repeats */
    STAGE_PRUNE, /* runs once, last node first, before inference: a node that nothing reads must prove nothing */
} Stage;

typedef struct Rule {
    const char *name;        /* "merge-views" */
    const char *summary;     /* one line */
    bool changes_rounding;   /* the driver then keeps it from values that a step follows */
    bool changes_only_zeros; /* of that rounding: only the sign of a zero, which no step can tell */
    bool sees_pinned_roots;  /* to mend what edits around them have done; it must check node_is_open() for the rest */
    Stage stage;
    /* It is tried on nodes that have one of these traits or kinds (ended by OP_OPAQUE); with neither, on all. */
    unsigned root_traits;
    OpKind root_kinds[8];
    Outcome (*apply)(Rewriter *rw, Node *root);
} Rule;

typedef struct RuleList {
    const Rule *const *items;
    int count;
} RuleList;

typedef struct PassOptions {
    RuleList rules;               /* tried in this order; with none, the model is not touched */
    bool strict, trust_dim_names; /* see AnalysisOptions */
    bool exact;                   /* no constant is folded that some runtime would round differently */
    int64_t growth_budget;        /* bytes that folded constants may add; negative for 1% of the file or 4 KiB */
    Strings keep_nodes;           /* labels of nodes to leave alone; an unknown one is STATUS_BAD_USAGE */
    const NameMap *taken_names;   /* that no new value may get, beside those of the model; may be NULL */
    bool explain;
    Progress progress;
} PassOptions;

/* Rewrites |model| in place. |result| lives in |arena|. */
Status passes_run(Arena *arena, Diag *diag, Model *model, const PassOptions *options, PassResult *result);

/* Adds what a later run of |rules| did. Both results live in |arena|. */
void pass_result_append(Arena *arena, PassResult *result, const PassResult *later, RuleList rules);

#endif
