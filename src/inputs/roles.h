/* What an input's elements are used as, and so which values are valid for them. */
#ifndef REFOLD_INPUTS_ROLES_H
#define REFOLD_INPUTS_ROLES_H

#include "graph/graph.h"
#include "op/operands.h"

enum {
    MAX_ROLE_FACTS = 4
};

typedef struct Role {
    OperandRole kind;    /* the most demanding */
    Meta subject;        /* operand 0 of the node that demands it */
    const Node *reshape; /* one of the main graph, of whose target the elements make a part; or NULL */
    Dim limits[MAX_ROLE_FACTS];
    double landmarks[MAX_ROLE_FACTS]; /* constants that the elements are compared with */
    int limit_count, landmark_count;
} Role;

/* Follows |input| a bounded way through the graph, whose metas must be fresh. The dims belong to that analysis. */
Role role_of_input(const Value *input);

#endif
