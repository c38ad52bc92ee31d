/* What an input's elements are used as, and so which values are valid for them. */
#ifndef REFOLD_INPUTS_ROLES_H
#define REFOLD_INPUTS_ROLES_H

#include "graph/graph.h"

/* A later role is the more demanding, and wins. */
typedef enum RoleKind {
    ROLE_DATA,
    ROLE_MASK,
    ROLE_COUNT,     /* a small positive number: a trip count, a size, a divisor */
    ROLE_INDEX,     /* below each limit */
    ROLE_POSITIONS, /* indices that should not repeat */
    ROLE_LENGTH,    /* from 1 to each limit */
    ROLE_PARTS,     /* add up to the limit */
    ROLE_AXES,      /* distinct axes of |subject| */
    ROLE_UNIT_AXES, /* distinct axes along which |subject| is 1 */
    ROLE_NEW_AXES,  /* distinct axes of |subject| once they are added to it */
    ROLE_EXPANSION, /* a shape that |subject| broadcasts to */
    ROLE_TARGET,    /* a shape with as many elements as |subject| */
} RoleKind;

enum {
    MAX_ROLE_FACTS = 4
};

typedef struct Role {
    RoleKind kind;
    Meta subject;
    const Node *reshape; /* one of the main graph, of whose target the elements make a part; or NULL */
    Dim limits[MAX_ROLE_FACTS];
    double landmarks[MAX_ROLE_FACTS]; /* constants that the elements are compared with */
    int limit_count, landmark_count;
} Role;

/* Follows |input| a bounded way through the graph, whose metas must be fresh. The dims belong to that analysis. */
Role role_of_input(const Value *input);

#endif
