/* Matches what lies between the two products of an attention: scales, masks and the Softmax. */
#ifndef REFOLD_REWRITES_RUN_ATTENTION_SCORES_H
#define REFOLD_REWRITES_RUN_ATTENTION_SCORES_H

#include "op/attention.h"
#include "rewrites/run/specializer.h"

typedef struct Mask {
    Value *value;
    const Value *result; /* of applying it */
    bool is_inverted;
} Mask;

typedef struct Scores {
    const Node *product;         /* of the queries and the keys */
    Mask masks[ATTENTION_MASKS]; /* the last that is applied comes first */
    int mask_count;
    bool has_views;              /* they keep the last dim */
    bool has_hidden_score;       /* some mask holds bools */
    FusedAttentionParams params; /* only those that concern the scores are set */
} Scores;

/* Whether the left factor of the MatMul |mix| is such weights, and nothing else reads any step towards them. */
bool match_scores(Specializer *s, const Node *mix, Scores *match);

#endif
