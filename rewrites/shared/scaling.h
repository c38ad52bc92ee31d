/* A product or quotient with a constant that may be moved into another constant. */
#ifndef REFOLD_REWRITES_SCALING_H
#define REFOLD_REWRITES_SCALING_H

#include "passes/rewriter.h"

typedef struct Scaling {
    Value *x;
    const Tensor *factors;
    int factor_index; /* among the node's operands */
    bool divides;
} Scaling;

/* False also for factors so large or small that they may be there to keep a value in range, and for the last step of a
 * GELU, without which runtimes no longer recognize it. |node| may be any node, or NULL. */
bool read_scaling(const Node *node, Scaling *scaling);

/* Likewise, by one number. */
bool read_uniform_scaling(const Node *node, Scaling *scaling);

double scaling_factor(const Scaling *scaling, int64_t index);

#endif
